//! The location that a job writes to.
//!
//! `_braid/manifest.json` says which jobs count. `_braid/JOB/` has a job's parcels, and its Parquet
//! files until they are moved to `ENTITY/`.

use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
};

use super::Manifest;
use crate::{
    connector::{Entry, File, FileSystem, Overwrite, join},
    data::{Error, Result},
    format::Content,
    parallel::{self, Flow},
};

pub const REJECTS: &str = "braid-rejects";
const OWN: &str = "_braid";
const MANIFEST: &str = "_braid/manifest.json";
const SUCCESS: &str = "_SUCCESS";

pub struct Output {
    pub system: Arc<dyn FileSystem>,
    pub root: String,
}

pub(super) fn parcels(job: &str, part: usize) -> String {
    format!("{OWN}/{job}/part-{part:05}.arrow")
}

pub(super) fn staged(job: &str, folder: &str, part: usize) -> String {
    format!("{OWN}/{job}/staged/{folder}/part-{part:05}.parquet")
}

/// By this file an executor knows that it sees the same location.
pub(super) fn marker(job: &str) -> String {
    format!("{OWN}/{job}/started")
}

pub(super) fn unwritable(cause: io::Error) -> Error {
    Error::io("cannot use a temporary file", &cause)
}

impl Output {
    fn file(&self, path: &str) -> Result<Option<File>> {
        Ok(self.system.entry(&join(&self.root, path))?.and_then(Entry::file))
    }

    /// With their paths from that folder.
    fn files(&self, folder: &str) -> Result<Vec<(String, File)>> {
        let folder = join(&self.root, folder);
        let files =
            self.system.entry(&folder)?.map(|_| self.system.walk(&folder)).transpose()?.unwrap_or_default();
        Ok(files.into_iter().map(|file| (file.path[folder.len() + 1..].to_owned(), file)).collect())
    }

    pub(super) fn open(&self, path: &str) -> Result<Option<Box<dyn Content>>> {
        self.file(path)?.map(|file| self.system.open(&file)).transpose()
    }

    /// Writes a file whole or not at all.
    pub(super) fn put<T>(&self, path: &str, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        let mut draft = BufWriter::new(
            tempfile::Builder::new().make(|path| std::fs::File::create_new(path)).map_err(unwritable)?,
        );
        let outcome = write(&mut draft)?;
        draft.flush().map_err(unwritable)?;
        self.system.upload(draft.get_ref().path(), &join(&self.root, path), Overwrite::Yes).map(|()| outcome)
    }

    pub fn is_manifest(path: &str) -> bool {
        path.ends_with(MANIFEST)
    }

    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let read = |content| {
            serde_json::from_reader(io::BufReader::new(content))
                .map_err(|cause| Error::input(format!("cannot read {MANIFEST}")).caused_by(cause))
        };
        self.open(MANIFEST)?.map(read).transpose()
    }

    fn put_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.put(MANIFEST, |out| {
            serde_json::to_writer(out, manifest).map_err(|cause| unwritable(cause.into()))
        })
    }

    /// Refuses a folder that has files already.
    pub fn claim(&self, folder: &str) -> Result<()> {
        match self.files(folder)?.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::input(format!("the output's folder `{folder}` has files that braid didn't write"))
                    .hint("use a new location"))
            }
        }
    }

    pub fn begin(&self, job: &str) -> Result<()> {
        self.put(&marker(job), |out| out.write_all(job.as_bytes()).map_err(unwritable))
    }

    /// Removes all that a job has written.
    pub fn abandon(&self, job: &str) -> Result<()> {
        self.files(&format!("{OWN}/{job}"))?.iter().try_for_each(|(_, file)| self.system.remove(&file.path))
    }

    /// Makes a job count, and puts its Parquet files in the place of those in `folders`. If that is
    /// cut short there is no `_SUCCESS`, and the next run writes them again.
    pub fn publish(&self, job: &str, mut manifest: Manifest, folders: &[&str], revision: u64) -> Result<()> {
        manifest.jobs.push(job.into());
        manifest.published = None;
        self.put_manifest(&manifest)?;
        self.system.remove(&join(&self.root, SUCCESS))?;
        for folder in folders {
            let fresh = self.files(&format!("{OWN}/{job}/staged/{folder}"))?;
            let is_stale =
                |name: &str| name.starts_with("part-") && fresh.iter().all(|(other, _)| other != name);
            self.files(folder)?
                .iter()
                .filter(|(name, _)| is_stale(name))
                .try_for_each(|(_, file)| self.system.remove(&file.path))?;
            let put_in_place = |(name, file): (String, File)| {
                let moved = self.system.move_file(&file, &join(&self.root, &format!("{folder}/{name}")))?;
                moved.ok_or_else(|| {
                    Error::input(format!("{} changed before it was in place", file.path)).hint("run again")
                })
            };
            parallel::ordered(fresh.into_iter().map(Ok), put_in_place, |_| Ok(Flow::More))?;
        }
        self.put(SUCCESS, |_| Ok(()))?;
        manifest.published = Some(revision);
        self.put_manifest(&manifest)?;
        self.system.remove(&join(&self.root, &marker(job)))
    }
}
