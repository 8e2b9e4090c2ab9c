//! Compares a collection's files with the ledger.

use std::{collections::HashMap, fmt, thread};

use super::{Inlet, meter::Meter};
use crate::{
    connector::File,
    data::{Result, time},
    parallel,
    store::{Archival, FileEntry, Ledger, Synced},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    New,
    Changed,
    /// This version was tried, and could not be loaded.
    Failed,
    Loaded,
    /// Loaded, and moved to the archive folder.
    Archived,
    /// Loaded once, and no longer there. Its rows stay.
    Gone,
}

impl FileState {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::New | Self::Changed)
    }

    /// Whether it is among the files at the collection's path.
    pub fn is_listed(self) -> bool {
        !matches!(self, Self::Archived | Self::Gone)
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
    /// How many files that had its path have been archived or moved away before it.
    pub delivery: u32,
}

impl FileStatus {
    /// Where it was delivered, which its rows go on being known by.
    pub fn origin(&self) -> &str {
        if let Some(Archival::From { path, .. }) = &self.entry.archival { path } else { &self.file.path }
    }

    pub fn is_undone(&self) -> bool {
        matches!(self.state, FileState::Loaded | FileState::Archived)
            && self.entry.loaded.as_ref().is_some_and(|loaded| loaded.is_undone)
    }

    /// Whether it was loaded through other definitions than those with this fingerprint.
    pub fn is_stale(&self, mapping: u64) -> bool {
        matches!(self.state, FileState::Loaded | FileState::Archived)
            && self.entry.loaded.as_ref().is_some_and(|loaded| loaded.mapping != mapping && !loaded.is_undone)
    }
}

/// Each file's state, in the order that a run takes them, and then the files that are archived or gone.
///
/// A file that has been touched is read to see whether its content changed, if it has at most
/// `compare_bytes`. A larger one counts as changed.
pub fn survey(
    inlet: &Inlet,
    ledger: impl FnOnce() -> Result<Ledger> + Send,
    compare_bytes: u64,
) -> Result<Vec<FileStatus>> {
    let (files, mut ledger) = thread::scope(|scope| {
        let ledger = parallel::spawn(scope, ledger);
        inlet.files().and_then(|files| Ok((files, parallel::join(ledger)?)))
    })?;
    let content_of = |file: &File| Meter::default().content(&*inlet.system, file).ok();
    let mut deliveries = HashMap::<String, u32>::new();
    for entry in ledger.values() {
        let archived = if let Some(Archival::From { path, delivery }) = &entry.archival {
            Some((path, delivery))
        } else {
            None
        };
        for (path, delivery) in entry.vacated.iter().chain(archived) {
            let next = deliveries.entry(path.clone()).or_default();
            *next = (delivery + 1).max(*next);
        }
    }
    let delivery = |path: &str, entry: &FileEntry| match entry.archival {
        Some(Archival::From { delivery, .. }) => delivery,
        _ => deliveries.get(path).copied().unwrap_or(0),
    };
    let status = |file: File| {
        let entry = ledger.remove(&file.path).unwrap_or_default();
        let state = match (&entry.loaded, &entry.failure) {
            (_, Some(failure)) if failure.version == file.version => FileState::Failed,
            (None, _) => FileState::New,
            (Some(loaded), _) if loaded.version == file.version => FileState::Loaded,
            (Some(loaded), _)
                if loaded.size == file.size
                    && file.size <= compare_bytes
                    && content_of(&file) == Some(loaded.content) =>
            {
                FileState::Loaded
            }
            _ => FileState::Changed,
        };
        FileStatus { delivery: delivery(&file.path, &entry), file, state, entry, moved_from: None }
    };
    let mut all: Vec<_> = files.into_iter().map(status).collect();
    // Moving a file keeps its time. The same bytes with a new time are a new delivery.
    let mut gone = HashMap::<_, Vec<_>>::new();
    for (path, loaded) in ledger
        .iter()
        .filter(|(_, entry)| entry.archival.is_none())
        .filter_map(|(path, entry)| Some((path, entry.loaded.as_ref()?)))
    {
        gone.entry((loaded.size, loaded.modified)).or_default().push((path.clone(), loaded.content));
    }
    for status in
        all.iter_mut().filter(|status| status.state == FileState::New && status.file.size <= compare_bytes)
    {
        let Some(alike) = gone.get_mut(&(status.file.size, status.file.modified)) else { continue };
        let content = content_of(&status.file);
        if let Some((path, _)) =
            alike.iter().position(|(_, known)| Some(*known) == content).map(|at| alike.swap_remove(at))
        {
            (status.state, status.entry) = (FileState::Loaded, ledger.remove(&path).unwrap_or_default());
            let nth = delivery(&path, &status.entry);
            status.entry.vacated.insert(path.clone(), nth);
            status.moved_from = Some(path);
        }
    }
    let listed = all.len();
    all.extend(ledger.into_iter().filter_map(|(path, entry)| {
        let loaded = entry.loaded.as_ref()?;
        let file =
            File { path, size: loaded.size, modified: loaded.modified, version: loaded.version.clone() };
        let state = if matches!(entry.archival, Some(Archival::From { .. })) {
            FileState::Archived
        } else {
            FileState::Gone
        };
        Some(FileStatus { delivery: delivery(&file.path, &entry), file, state, entry, moved_from: None })
    }));
    all[listed..]
        .sort_unstable_by(|a, b| (a.file.modified, &a.file.path).cmp(&(b.file.modified, &b.file.path)));
    Ok(all)
}

/// What a survey comes to.
pub fn summary(statuses: &[FileStatus]) -> Synced {
    let count =
        |counts: fn(FileState) -> bool| statuses.iter().filter(|status| counts(status.state)).count() as u64;
    Synced {
        time: time::now(),
        files: count(FileState::is_listed),
        awaiting: count(FileState::is_pending),
        failed: count(|state| state == FileState::Failed),
        first_failed: statuses
            .iter()
            .find(|status| status.state == FileState::Failed)
            .map(|status| status.file.path.clone()),
        error: None,
    }
}
