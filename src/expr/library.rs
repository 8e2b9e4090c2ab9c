//! What a transform can reach beyond its row: other entities, and the workspace's shared functions.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Origin, Outcome};
use crate::data::{Column, Type, Value, words};

/// An entity that can be looked up. Its records are read only if something does.
#[derive(Debug)]
pub struct Directory {
    pub name: String,
    /// What a run says of the rows that missed.
    pub miss: Arc<str>,
    /// An object, whose first field is the id.
    pub ty: Type,
    is_wanted: AtomicBool,
    /// In the order of their ids.
    records: OnceLock<Column>,
}

/// Rows whose look-ups found nothing, each with what a run says of that.
pub type Misses = Vec<(usize, Arc<str>)>;

pub trait Shared: Send + Sync + fmt::Debug {
    fn text(&self) -> &str;

    /// Each function's name, and its number of parameters.
    fn signatures(&self) -> &[(String, usize)];

    /// Notes that the entities which they look up are wanted.
    fn want_entities(&self);

    /// The results are JSON, which goes into a field of any type that it fits.
    fn call(
        self: Arc<Self>,
        name: &str,
        args: &[Arc<Column>],
        rows: usize,
        origin: Option<Origin<'_>>,
    ) -> Outcome;
}

#[derive(Clone, Debug, Default)]
pub struct Library {
    pub entities: BTreeMap<String, Arc<Directory>>,
    pub shared: Option<Arc<dyn Shared>>,
}

impl Directory {
    pub fn new(name: &str, ty: Type) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            miss: format!("looked up an id that `{name}` doesn't have").into(),
            ty,
            is_wanted: AtomicBool::new(false),
            records: OnceLock::new(),
        })
    }

    pub fn fill(&self, records: Column) {
        let _ = self.records.set(records);
    }

    pub fn records(&self) -> Option<&Column> {
        self.records.get()
    }

    /// A key is trimmed, as ids are.
    pub fn find(&self, key: Value<'_>) -> Option<usize> {
        let (Value::Text(key), ids) = (key, self.records()?.members().first()?.texts()?) else { return None };
        Some(ids.partition_point(|id| id < key.trim()))
            .filter(|&at| at < ids.len() && ids.get(at) == key.trim())
    }
}

impl Library {
    pub fn entity(&self, name: &str) -> Result<Arc<Directory>, String> {
        let found = self.entities.get(name).ok_or_else(|| match self.entities.is_empty() {
            true => "only a transform or a check can look up an entity".into(),
            false => words::no_such("entity", name, self.entities.keys().map(String::as_str)),
        })?;
        found.is_wanted.store(true, Ordering::Relaxed);
        Ok(found.clone())
    }

    /// The entities that something has been compiled to look up.
    pub fn wanted(&self) -> impl Iterator<Item = &Arc<Directory>> {
        self.entities.values().filter(|directory| directory.is_wanted.load(Ordering::Relaxed))
    }
}
