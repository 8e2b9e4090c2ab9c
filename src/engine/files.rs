//! Compares a collection's files with the ledger.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::{self, Read},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use xxhash_rust::xxh3::Xxh3;

use super::Inlet;
use crate::{connector::File, data::Result, store::FileEntry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    New,
    Changed,
    /// This version was tried, and could not be loaded.
    Failed,
    Loaded,
    /// Loaded once, and no longer there. Its rows stay.
    Gone,
}

impl FileState {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::New | Self::Changed | Self::Failed)
    }
}

impl fmt::Display for FileState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug)]
pub struct FileStatus {
    pub file: File,
    pub state: FileState,
    pub entry: FileEntry,
    /// Where it was when it was loaded, if it has been moved since.
    pub moved_from: Option<String>,
}

impl FileStatus {
    /// Whether it was loaded through other definitions than those with this fingerprint.
    pub fn is_stale(&self, mapping: u64) -> bool {
        self.state == FileState::Loaded
            && self.entry.loaded.as_ref().is_some_and(|loaded| loaded.mapping != mapping)
    }
}

/// Each file's state, in the order that a run takes them, and then the files that are gone.
///
/// A file that has been touched is read to see whether its content changed, if it has at most
/// `compare_bytes`. A larger one counts as changed.
pub fn survey(
    inlet: &Inlet,
    mut ledger: BTreeMap<String, FileEntry>,
    compare_bytes: u64,
) -> Result<Vec<FileStatus>> {
    let status = |file: File| {
        let entry = ledger.remove(&file.path).unwrap_or_default();
        let state = match (&entry.loaded, &entry.failure) {
            (_, Some(failure)) if failure.version == file.version => FileState::Failed,
            (None, _) => FileState::New,
            (Some(loaded), _) if loaded.version == file.version => FileState::Loaded,
            (Some(loaded), _)
                if loaded.size == file.size
                    && file.size <= compare_bytes
                    && content_of(inlet, &file) == Some(loaded.content) =>
            {
                FileState::Loaded
            }
            _ => FileState::Changed,
        };
        FileStatus { file, state, entry, moved_from: None }
    };
    let mut all: Vec<_> = inlet.files()?.into_iter().map(status).collect();
    // Moving a file keeps its time. The same bytes with a new time are a new delivery.
    let mut gone = HashMap::<_, Vec<_>>::new();
    for (path, loaded) in ledger.iter().filter_map(|(path, entry)| Some((path, entry.loaded.as_ref()?))) {
        gone.entry((loaded.size, loaded.modified)).or_default().push((path.clone(), loaded.content));
    }
    for status in
        all.iter_mut().filter(|status| status.state == FileState::New && status.file.size <= compare_bytes)
    {
        let Some(alike) = gone.get_mut(&(status.file.size, status.file.modified)) else { continue };
        let content = content_of(inlet, &status.file);
        if let Some((path, _)) =
            alike.iter().position(|(_, known)| Some(*known) == content).map(|at| alike.swap_remove(at))
        {
            (status.state, status.entry, status.moved_from) =
                (FileState::Loaded, ledger.remove(&path).unwrap_or_default(), Some(path));
        }
    }
    all.extend(ledger.into_iter().filter_map(|(path, entry)| {
        let file = File { path, size: entry.loaded.as_ref()?.size, modified: 0, version: String::new() };
        Some(FileStatus { file, state: FileState::Gone, entry, moved_from: None })
    }));
    Ok(all)
}

fn content_of(inlet: &Inlet, file: &File) -> Option<u128> {
    let meter = Meter::default();
    io::copy(
        &mut io::BufReader::with_capacity(256 << 10, meter.around(inlet.system.open(file).ok()?)),
        &mut io::sink(),
    )
    .ok()?;
    Some(meter.content())
}

/// Hashes and counts the bytes of a file as they are read.
#[derive(Clone, Default)]
pub(super) struct Meter {
    hash: Arc<Mutex<Xxh3>>,
    pub bytes: Arc<AtomicU64>,
}

struct Metered(Box<dyn Read + Send>, Meter);

impl Meter {
    /// Starts afresh, since a file may be read more than once.
    pub fn around(&self, input: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        self.hash().reset();
        self.bytes.store(0, Ordering::Relaxed);
        Box::new(Metered(input, self.clone()))
    }

    pub fn content(&self) -> u128 {
        self.hash().digest128()
    }

    fn hash(&self) -> std::sync::MutexGuard<'_, Xxh3> {
        self.hash.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Metered {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(into)?;
        self.1.hash().update(&into[..length]);
        self.1.bytes.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
