//! Which files have been loaded, and the loads that contributions point to.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::{
    Feeds, Snapshot, Transaction, Withdrawal,
    database::{
        COLLECTION_RUNS, FILES, KEPT, LOADS, REJECTS, STATES, WAITING, decode, encode, get, readable, under,
    },
};
use crate::{
    data::{Counts, Result},
    fold::Standing,
    format::Shape,
};

/// A collection's entries by path.
pub type Ledger = HashMap<String, FileEntry>;

/// One reading of one version of one file, or all that one run read of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
    /// A hash of the definitions that it went through.
    pub mapping: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stream: bool,
    /// Whether it is what a cursor found new in a table, which later loads add to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_increment: bool,
    /// The file's load before this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    /// If it has rejects: all that it takes to read them again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Box<Delivery>>,
    /// The loads that its rejects have gone into. They have its place and its time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<u64>,
    /// Whether it is a replay of rows that someone has corrected.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_corrected: bool,
    /// The lines that it took as they had been corrected after an earlier reading.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub corrected_lines: BTreeSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// Where it came, and how many had come there before.
    pub path: String,
    pub nth: u32,
    pub shape: Shape,
}

impl Load {
    pub fn standing(&self, feeds: &Feeds) -> Standing {
        Standing {
            feed: *feeds.get(&self.collection).unwrap_or(&self.collection),
            collection: self.collection,
            place: self.place,
            time: self.time,
        }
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
    /// The paths that it has been moved away from, and which delivery it was at each. The next file there is another.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vacated: BTreeMap<String, u32>,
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
    /// Whether every run that read this version is undone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub version: String,
    /// The revision of the definitions under which it is sure to fail again. None if it may not.
    pub revision: Option<u64>,
    pub reason: String,
}

readable!(
    pub fn load(&self, number: u64) -> Result<Option<Load>> {
        get(&self.0.open_table(LOADS)?, number)
    }

    /// Whether a load is of the latest version of its file.
    pub fn is_current(&self, number: u64) -> Result<bool> {
        let Some(load) = self.load(number)? else { return Ok(false) };
        let entry: Option<FileEntry> =
            get(&self.0.open_table(FILES)?, (load.collection, load.path.as_str()))?;
        let latest =
            entry.and_then(|entry| entry.loaded).map(|loaded| self.load(loaded.load)).transpose()?.flatten();
        Ok(load.is_stream || load.is_increment || latest.is_some_and(|latest| latest.place == load.place))
    }

    /// A load, and the earlier ones of the same version of its file.
    pub fn readings(&self, number: u64) -> Result<Vec<(u64, Load)>> {
        let (mut readings, mut next) = (Vec::<(u64, Load)>::new(), Some(number));
        while let Some(number) = next
            && let Some(load) = self
                .load(number)?
                .filter(|load| readings.first().is_none_or(|(_, last)| last.place == load.place))
        {
            next = load.follows;
            readings.push((number, load));
        }
        Ok(readings)
    }
);

impl Snapshot {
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
}

impl Transaction {
    pub fn put_load(&self, number: u64, load: &Load) -> Result<()> {
        self.0.open_table(LOADS)?.insert(number, encode(load).as_slice())?;
        Ok(())
    }

    /// Brings the entry of a load's file up to date, after an undo or a redo.
    pub(super) fn restate_file(&self, Load { collection, path, .. }: &Load) -> Result<()> {
        let mut entry: FileEntry =
            get(&self.0.open_table(FILES)?, (*collection, path.as_str()))?.unwrap_or_default();
        let Some(loaded) = &mut entry.loaded else { return Ok(()) };
        loaded.is_undone = true;
        for (_, reading) in self.readings(loaded.load)? {
            if self.run(reading.run)?.is_some_and(|run| !run.is_undone) {
                (loaded.is_undone, loaded.mapping, loaded.counts) = (false, reading.mapping, reading.counts);
                break;
            }
        }
        self.put_file(*collection, path, &entry)
    }

    pub fn put_file(&self, collection: u64, path: &str, entry: &FileEntry) -> Result<()> {
        self.0.open_table(FILES)?.insert((collection, path), encode(entry).as_slice())?;
        Ok(())
    }

    /// Notes that a file which was loaded has been moved.
    pub fn move_file(&self, collection: u64, from: &str, to: &str, loaded: &Loaded) -> Result<()> {
        self.0.open_table(FILES)?.remove((collection, from))?;
        let readings = self.readings(loaded.load)?.into_iter().map(|(number, _)| number);
        self.with_replays(readings)?
            .into_iter()
            .try_for_each(|(number, load)| self.put_load(number, &Load { path: to.into(), ..load }))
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
                .try_for_each(|entity| self.withdraw(*entity, Withdrawal::for_good(number)))?;
        }
        self.0.open_table(KEPT)?.insert(collection, u64::MAX)?;
        entities.iter().try_for_each(|entity| self.release(*entity))?;
        self.0.open_table(FILES)?.retain_in((collection, "")..(collection + 1, ""), |_, _| false)?;
        self.0.open_table(REJECTS)?.retain_in((collection, 0, 0)..(collection + 1, 0, 0), |_, _| false)?;
        self.0.open_table(WAITING)?.retain_in(under(collection), |_, _| false)?;
        self.put_cursor(collection, None, &[])?;
        self.0.open_table(STATES)?.remove(collection)?;
        Ok(self.0.open_table(COLLECTION_RUNS)?.retain_in(under(collection), |_, _| false)?)
    }
}
