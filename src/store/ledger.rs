//! Which files have been loaded, and the loads that contributions point to.

use std::{collections::HashMap, ops::Range};

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::{
    Snapshot, Transaction,
    database::{COLLECTION_RUNS, FILES, LOADS, REJECTS, STATES, WAITING, decode, encode, get, under},
};
use crate::{
    data::{Counts, Result},
    fold::Standing,
};

/// A collection's entries by path.
pub type Ledger = HashMap<String, FileEntry>;

/// One reading of one version of one file, or all that one run read of a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub collection: u64,
    pub run: u64,
    pub path: String,
    /// When this version was first published. Reprocessing keeps it.
    pub place: i64,
    pub time: i64,
    pub counts: Counts,
    /// The entities that its run could reach.
    pub entities: Vec<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stream: bool,
}

impl Load {
    pub fn standing(&self) -> Standing {
        Standing { feed: self.collection, place: self.place, time: self.time }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    /// The last version that loaded.
    pub loaded: Option<Loaded>,
    /// Why the last try since then failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archival: Option<Archival>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Archival {
    /// It is about to be moved here. A run that finds this finishes the move.
    To(String),
    /// It was loaded from here, as the first delivery under that name or a later one.
    From { path: String, delivery: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    pub load: u64,
    /// What the listing said. While that stays the same, the file needn't be read to compare it.
    pub version: String,
    pub size: u64,
    pub modified: i64,
    /// XXH3-128 of its bytes.
    pub content: u128,
    /// A hash of the definitions that it went through.
    pub mapping: u64,
    pub counts: Counts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub version: String,
    /// The revision of the definitions under which it is sure to fail again. None if it may not.
    pub revision: Option<u64>,
    pub reason: String,
}

impl Snapshot {
    /// Whether a load is the latest of its file.
    pub fn is_current(&self, number: u64) -> Result<bool> {
        let Some(load) = self.load(number)? else { return Ok(false) };
        let entry: Option<FileEntry> =
            get(&self.0.open_table(FILES)?, (load.collection, load.path.as_str()))?;
        Ok(load.is_stream || entry.and_then(|entry| entry.loaded).is_some_and(|loaded| loaded.load == number))
    }

    pub fn files(&self, collection: u64) -> Result<Ledger> {
        let table = self.0.open_table(FILES)?;
        let entries = table.range((collection, "")..(collection + 1, ""))?;
        entries
            .map(|entry| {
                entry
                    .map_err(Into::into)
                    .and_then(|(key, entry)| Ok((key.value().1.into(), decode(entry.value())?)))
            })
            .collect()
    }

    /// Those of a range of loads that were published.
    pub fn loads(&self, numbers: Range<u64>) -> Result<Vec<Load>> {
        self.0.open_table(LOADS)?.range(numbers)?.map(|entry| decode(entry?.1.value())).collect()
    }

    pub fn load(&self, number: u64) -> Result<Option<Load>> {
        get(&self.0.open_table(LOADS)?, number)
    }
}

impl Transaction {
    pub fn load(&self, number: u64) -> Result<Option<Load>> {
        get(&self.0.open_table(LOADS)?, number)
    }

    /// Records a load, and makes its rejects visible.
    pub fn put_load(&self, number: u64, load: &Load) -> Result<()> {
        self.0.open_table(LOADS)?.insert(number, encode(load).as_slice())?;
        if load.counts.rejected > 0 {
            self.0.open_table(WAITING)?.insert((load.collection, number), load.counts.rejected)?;
        }
        Ok(())
    }

    pub fn put_file(&self, collection: u64, path: &str, entry: &FileEntry) -> Result<()> {
        self.0.open_table(FILES)?.insert((collection, path), encode(entry).as_slice())?;
        Ok(())
    }

    /// Notes that a file which was loaded has been moved.
    pub fn move_file(&self, collection: u64, from: &str, to: &str, loaded: &Loaded) -> Result<()> {
        self.0.open_table(FILES)?.remove((collection, from))?;
        if let Some(load) = self.load(loaded.load)? {
            self.0
                .open_table(LOADS)?
                .insert(loaded.load, encode(&Load { path: to.into(), ..load }).as_slice())?;
        }
        Ok(())
    }

    /// The loads of a collection, with their numbers.
    pub fn loads_of(&self, collection: u64) -> Result<Vec<(u64, Load)>> {
        let mut loads = Vec::new();
        for entry in self.0.open_table(LOADS)?.iter()? {
            let (number, load) = entry?;
            loads.extend(
                Some((number.value(), decode::<Load>(load.value())?))
                    .filter(|(_, load)| load.collection == collection),
            );
        }
        Ok(loads)
    }

    /// Withdraws all that a collection gave to `entities`, and forgets its files and rejects.
    pub fn drop_collection(&self, collection: u64, entities: &[u64]) -> Result<()> {
        for (number, load) in self.loads_of(collection)? {
            load.entities
                .iter()
                .filter(|entity| entities.contains(entity))
                .try_for_each(|entity| self.withdraw(*entity, number, 0))?;
        }
        entities.iter().try_for_each(|entity| self.release(*entity))?;
        self.0.open_table(FILES)?.retain_in((collection, "")..(collection + 1, ""), |_, _| false)?;
        self.0.open_table(REJECTS)?.retain_in((collection, 0, 0)..(collection + 1, 0, 0), |_, _| false)?;
        self.0.open_table(WAITING)?.retain_in(under(collection), |_, _| false)?;
        self.0.open_table(STATES)?.remove(collection)?;
        Ok(self.0.open_table(COLLECTION_RUNS)?.retain_in(under(collection), |_, _| false)?)
    }
}
