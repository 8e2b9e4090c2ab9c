//! Leases, and the small files beside them through which processes see and stop each other's runs.
//!
//! A lease is a lock on a file, so it dies with its process.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    path::PathBuf,
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::data::{Error, Kind, Result, positions::Lag};

/// The right to run one collection, to compact, or to send alerts.
pub struct Lease {
    path: PathBuf,
    lock: File,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// 0 while it is still finding out what there is to do.
    pub run: u64,
    pub rows: u64,
    pub bytes: u64,
    pub total_bytes: u64,
    pub seconds: f64,
    /// The files that it has yet to start on, and those that it has started on and not published.
    pub awaiting: u64,
    pub computing: u64,
    pub live: Option<Live>,
}

/// How a stream is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// The rows of each of the last seconds, the newest last.
    pub rates: Vec<u64>,
    pub lag: BTreeMap<String, Lag>,
    /// Why it is reconnecting, if it is.
    pub trouble: Option<String>,
    pub rejects: Vec<String>,
}

impl Live {
    /// The rows of the last whole second.
    pub fn rate(&self) -> u64 {
        self.rates.last().copied().unwrap_or(0)
    }
}

impl Progress {
    pub fn share(&self) -> f64 {
        (self.bytes as f64 / self.total_bytes.max(1) as f64).min(1.0)
    }

    pub fn rows_per_second(&self) -> f64 {
        self.rows as f64 / self.seconds.max(0.001)
    }

    pub fn seconds_left(&self) -> Option<f64> {
        (self.bytes > 0).then(|| self.seconds * (1.0 - self.share()) / self.share())
    }
}

impl Store {
    pub(super) fn leases(&self) -> PathBuf {
        self.folder().join("leases")
    }

    fn lease_path(&self, number: u64) -> PathBuf {
        self.leases().join(number.to_string())
    }

    /// None if someone else holds it.
    pub fn lease(&self, number: u64) -> Result<Option<Lease>> {
        let path = self.lease_path(number);
        let failed = |cause: std::io::Error| Error::io(format!("cannot lock {}", path.display()), &cause);
        let lock = fs::create_dir_all(self.leases())
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .map_err(failed)?;
        // Someone who only looks holds the lock for a moment.
        for _ in 0..20 {
            match lock.try_lock() {
                Ok(()) => {
                    let lease = Lease { path, lock };
                    lease.clear();
                    return Ok(Some(lease));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
        }
        Ok(None)
    }

    pub fn lease_to_run(&self, collection: u64, name: &str) -> Result<Lease> {
        let busy = || {
            Error::new(Kind::Busy, format!("collection `{name}` is already running"))
                .hint("wait for that run, or cancel it in the studio")
        };
        self.lease(collection)?.ok_or_else(busy)
    }

    /// How far the holder of a lease has got, or None if nobody holds it.
    pub fn progress(&self, number: u64) -> Option<Progress> {
        let path = self.lease_path(number);
        let held = matches!(File::open(&path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
        held.then(|| {
            fs::read(path.with_extension("progress"))
                .ok()
                .and_then(|bytes| super::database::decode(&bytes).ok())
                .unwrap_or_default()
        })
    }

    pub fn ask_to_stop(&self, number: u64) -> Result<()> {
        fs::write(self.lease_path(number).with_extension("stop"), "")
            .map_err(|cause| Error::io("cannot ask the run to stop", &cause))
    }
}

impl Lease {
    /// Progress is a courtesy, so a failure to show it fails nothing.
    pub fn report(&self, progress: &Progress) {
        let draft = self.path.with_extension("draft");
        let _ = fs::write(&draft, super::database::encode(progress))
            .and_then(|()| fs::rename(draft, self.path.with_extension("progress")));
    }

    pub fn asked_to_stop(&self) -> bool {
        self.path.with_extension("stop").exists()
    }

    fn clear(&self) {
        for extension in ["stop", "progress"] {
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
    }
}

impl Drop for Lease {
    /// Unlocks first, so that whoever is woken by the files going finds the lease free.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
        let _ = fs::remove_file(self.path.with_extension("progress"));
    }
}
