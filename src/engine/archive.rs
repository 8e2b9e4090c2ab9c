//! Moves loaded files to the collection's archive folder.
//!
//! The ledger notes where each is going before it moves, so a run that is killed loses track of none.

use std::collections::HashSet;

use super::{FileState, FileStatus, Inlet};
use crate::{
    connector::{self, Entry, File},
    data::Result,
    model::names,
    parallel::Cancel,
    store::{Archival, FileEntry, Loaded, Store},
};

const FILES_PER_TRANSACTION: usize = 512;

pub struct Archive<'a> {
    pub store: &'a Store,
    pub inlet: &'a Inlet,
    pub collection: u64,
}

impl Archive<'_> {
    /// Records the moves that a killed run made and didn't record. True if there were any to settle.
    pub fn recover(&self, statuses: &[FileStatus]) -> Result<bool> {
        let mut moves = Vec::new();
        for status in statuses.iter().filter(|status| status.state != FileState::Loaded) {
            if let Some(Archival::To(to)) = &status.entry.archival {
                moves.push((status, self.inlet.system.entry(to)?.and_then(Entry::file)));
            }
        }
        self.record(&moves).map(|()| !moves.is_empty())
    }

    /// Moves those of `statuses` that are loaded.
    pub fn move_loaded(&self, statuses: &[FileStatus], folder: &str, cancel: &Cancel) -> Result<()> {
        let mut taken: HashSet<String> = statuses.iter().map(|status| status.file.path.clone()).collect();
        let loaded: Vec<_> = statuses.iter().filter(|status| status.state == FileState::Loaded).collect();
        for batch in loaded.chunks(FILES_PER_TRANSACTION) {
            let places = batch
                .iter()
                .map(|status| self.place_for(status, folder, &mut taken))
                .collect::<Result<Vec<_>>>()?;
            self.store.write(|transaction| {
                batch.iter().zip(&places).try_for_each(|(status, to)| {
                    let entry =
                        FileEntry { archival: Some(Archival::To(to.clone())), ..status.entry.clone() };
                    transaction.put_file(self.collection, &status.file.path, &entry)
                })
            })?;
            let mut moves = Vec::new();
            let outcome = batch.iter().zip(&places).try_for_each(|(status, to)| {
                cancel
                    .check()
                    .and_then(|()| self.inlet.system.move_file(&status.file, to))
                    .map(|moved| moves.push((*status, moved)))
            });
            self.record(&moves).and(outcome)?;
        }
        Ok(())
    }

    /// Its path below the collection's folder, within the archive. Nothing there is written over.
    fn place_for(&self, status: &FileStatus, folder: &str, taken: &mut HashSet<String>) -> Result<String> {
        if let Some(Archival::To(to)) = &status.entry.archival {
            return Ok(to.clone());
        }
        let path = connector::join(folder, self.inlet.below_folder(&status.file.path));
        let name = path.rfind('/').map_or(0, |slash| slash + 1);
        let (stem, extensions) = path.split_at(path[name..].find('.').map_or(path.len(), |dot| name + dot));
        loop {
            let place =
                names::unused(stem, |stem| taken.contains(&format!("{stem}{extensions}"))) + extensions;
            taken.insert(place.clone());
            if self.inlet.system.entry(&place)?.is_none() {
                return Ok(place);
            }
        }
    }

    /// Each file comes with what it is in the archive, or with None if it stayed.
    fn record(&self, moves: &[(&FileStatus, Option<File>)]) -> Result<()> {
        if moves.is_empty() {
            return Ok(());
        }
        self.store.write(|transaction| {
            moves.iter().try_for_each(|(FileStatus { file, entry, delivery, .. }, moved)| {
                let Some((moved, loaded)) = moved.as_ref().zip(entry.loaded.as_ref()) else {
                    return transaction.put_file(
                        self.collection,
                        &file.path,
                        &FileEntry { archival: None, ..entry.clone() },
                    );
                };
                transaction.move_file(self.collection, &file.path, &moved.path, loaded)?;
                let loaded = Some(Loaded { version: moved.version.clone(), ..loaded.clone() });
                let archival = Some(Archival::From { path: file.path.clone(), delivery: *delivery });
                transaction.put_file(
                    self.collection,
                    &moved.path,
                    &FileEntry { loaded, failure: None, archival, vacated: entry.vacated.clone() },
                )
            })
        })
    }
}
