//! Parcels that have been set aside in a temporary file, to be read as an entity is.

use std::{
    collections::{BTreeSet, HashMap},
    io::BufReader,
    sync::Arc,
};

use super::{
    Manifest, Output, output,
    parcel::{self, Label, Notice},
};
use crate::{
    data::{Error, Reject, Result, Type, Value},
    model::NAME,
    query::{Query, Reading, Table},
    store::{Catalog, Scratch, segment::Segment},
};

pub struct Gathered {
    pub catalog: Catalog,
    pub manifest: Manifest,
    /// How many bytes of segments it holds.
    pub bytes: u64,
    pub(super) notice: Notice,
    scratch: Arc<Scratch>,
    segments: HashMap<u64, Vec<Arc<Segment>>>,
    rejects: Vec<(u64, Reject)>,
}

impl Gathered {
    pub fn new(catalog: Catalog, manifest: Manifest) -> Self {
        Self {
            catalog,
            manifest,
            bytes: 0,
            notice: Notice::default(),
            scratch: Arc::default(),
            segments: HashMap::new(),
            rejects: Vec::new(),
        }
    }

    pub(super) fn take(&mut self, label: Label, bytes: &[u8]) -> Result<()> {
        match label {
            Label::Segment(entity, info) => {
                if self
                    .manifest
                    .entities
                    .get(&entity)
                    .is_some_and(|kept| !info.loads.is_subset(&kept.withdrawn))
                {
                    self.segments.entry(entity).or_default().push(self.scratch.adopt(info, bytes)?);
                    self.bytes += bytes.len() as u64;
                }
            }
            Label::Rejects(load, pack) => self.rejects.extend(pack.into_iter().map(|reject| (load, reject))),
            Label::Notice(Notice { void, columns }) => {
                self.notice.void.extend(void);
                self.notice.add(columns);
            }
            Label::Tallies(_) => {}
        }
        Ok(())
    }

    /// Takes what the jobs that count have kept for a part.
    pub fn take_kept(&mut self, output: &Output, part: usize) -> Result<()> {
        for path in self.manifest.jobs.iter().map(|job| output::parcels(job, part)).collect::<Vec<_>>() {
            let content = output.open(&path)?.ok_or_else(|| {
                Error::input(format!("the output has lost {path}")).hint("use a new location")
            })?;
            parcel::read(BufReader::with_capacity(1 << 20, content), part, |label, bytes| {
                self.take(label, bytes)
            })?;
        }
        Ok(())
    }

    pub fn query(&self, entity: &str, query: &Query) -> Result<Reading> {
        let numbers = self.catalog.entity_numbers(entity)?;
        let kept = self
            .manifest
            .entities
            .get(&numbers.number)
            .ok_or_else(|| Error::input(format!("the output has no `{entity}`")))?;
        let withdrawn: BTreeSet<u64> = kept.withdrawn.union(&self.notice.void).copied().collect();
        let segments = self.segments.get(&numbers.number).cloned().unwrap_or_default();
        let has_names = self.notice.columns.contains_key(&numbers.field(NAME)?);
        Reading::of_segments(
            &self.catalog,
            entity,
            (segments, has_names),
            self.manifest.loads.clone(),
            withdrawn,
            query,
        )
    }

    pub(super) fn rejects(&self) -> Table {
        let is_current = self.manifest.is_current();
        let mut rejects: Vec<_> = self
            .rejects
            .iter()
            .filter(|(load, _)| is_current(*load) && !self.notice.void.contains(load))
            .collect();
        rejects.sort_by_key(|(load, reject)| (*load, reject.row));
        let fields = ["collection", "file", "line", "node", "field", "reason", "row"]
            .map(|name| (name, if name == "line" { Type::Int } else { Type::String }));
        Table::of(fields, rejects, |(load, reject), put| {
            let load = &self.manifest.loads[load];
            let collection = self.catalog.collection_name(load.collection).unwrap_or_default();
            let [collection, file, node, field, reason, row] =
                [collection, &load.path, &reject.node, &reject.field, &reject.reason, &reject.raw]
                    .map(Value::Text);
            put([collection, file, Value::Int(reject.line as i64), node, field, reason, row]);
        })
    }
}
