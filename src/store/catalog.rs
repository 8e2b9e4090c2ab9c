//! The definitions, and the numbers that data is stored under so that names can change.

use std::collections::BTreeMap;

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::{
    Snapshot, Transaction,
    database::{Bytes, CATALOG, COUNTERS, damaged, encode, get},
    segment::FIRST_FIELD,
};
use crate::{
    data::{Error, Result},
    model::{Pipeline, file},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// Goes up with every change.
    pub revision: u64,
    #[serde(with = "pipeline_file")]
    pub pipeline: Pipeline,
    pub collections: BTreeMap<String, u64>,
    /// The name that each collection started with.
    pub first_names: BTreeMap<u64, String>,
    pub entities: BTreeMap<String, EntityNumbers>,
    pub deliveries: BTreeMap<String, u64>,
    last_number: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntityNumbers {
    pub number: u64,
    pub fields: BTreeMap<String, u64>,
}

/// Each collection's feed, which has the number of its oldest collection.
pub type Feeds = BTreeMap<u64, u64>;

impl Catalog {
    pub fn feeds(&self) -> Feeds {
        let mut oldest = BTreeMap::new();
        for (name, &number) in &self.collections {
            oldest
                .entry(self.pipeline.feed_of(name))
                .and_modify(|first: &mut u64| *first = number.min(*first))
                .or_insert(number);
        }
        self.collections.iter().map(|(name, number)| (*number, oldest[self.pipeline.feed_of(name)])).collect()
    }

    /// A number that nothing has had before.
    pub fn new_number(&mut self) -> u64 {
        self.last_number = (self.last_number + 1).max(FIRST_FIELD);
        self.last_number
    }

    pub fn collection_number(&self, name: &str) -> Result<u64> {
        self.pipeline.collection(name)?;
        self.collections.get(name).copied().ok_or_else(|| unnumbered(name))
    }

    pub fn delivery_number(&self, name: &str) -> Result<u64> {
        self.pipeline.delivery(name)?;
        self.deliveries.get(name).copied().ok_or_else(|| unnumbered(name))
    }

    /// What a collection was first called.
    pub fn first_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.collections
            .get(name)
            .and_then(|number| self.first_names.get(number))
            .map_or(name, String::as_str)
    }

    pub fn collection_name(&self, number: u64) -> Option<&str> {
        self.collections.iter().find(|(_, each)| **each == number).map(|(name, _)| name.as_str())
    }

    pub fn entity_numbered(&self, number: u64) -> Option<(&String, &EntityNumbers)> {
        self.entities.iter().find(|(_, numbers)| numbers.number == number)
    }

    pub fn entity_numbers(&self, name: &str) -> Result<&EntityNumbers> {
        self.pipeline.entity(name)?;
        self.entities.get(name).ok_or_else(|| unnumbered(name))
    }
}

impl EntityNumbers {
    pub fn field(&self, name: &str) -> Result<u64> {
        self.fields.get(name).copied().ok_or_else(|| unnumbered(name))
    }
}

fn unnumbered(name: &str) -> Error {
    damaged(&format!("`{name}` has no number in the catalog"))
}

/// Definitions are stored as their pipeline file, which every later version has to read anyway.
mod pipeline_file {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::{Pipeline, file};

    pub fn serialize<S: Serializer>(pipeline: &Pipeline, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&file::print(pipeline))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Pipeline, D::Error> {
        file::parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

fn read(table: &impl ReadableTable<(), Bytes>) -> Result<Catalog> {
    get(table, ()).map(Option::unwrap_or_default)
}

impl Snapshot {
    /// The catalog's revision, without the work of reading it.
    pub fn revision(&self) -> Result<u64> {
        Ok(self.0.open_table(COUNTERS)?.get("revision")?.map_or(0, |revision| revision.value()))
    }

    pub fn catalog(&self) -> Result<Catalog> {
        read(&self.0.open_table(CATALOG)?)
    }
}

impl Transaction {
    pub fn revision(&self) -> Result<u64> {
        Ok(self.0.open_table(COUNTERS)?.get("revision")?.map_or(0, |revision| revision.value()))
    }

    pub fn catalog(&self) -> Result<Catalog> {
        read(&self.0.open_table(CATALOG)?)
    }

    pub fn put_catalog(&self, catalog: &Catalog) -> Result<()> {
        // What cannot be read back would lock the user out of everything.
        let unreadable =
            |why| Error::definition("the definitions cannot be written as a pipeline file").caused_by(why);
        file::parse(&file::print(&catalog.pipeline)).map_err(unreadable)?;
        self.0.open_table(CATALOG)?.insert((), encode(catalog).as_slice())?;
        self.0.open_table(COUNTERS)?.insert("revision", catalog.revision)?;
        Ok(())
    }
}
