//! Where a run's segments go before they are published, and what publishing them would change.

use std::sync::Arc;

use super::{
    Request,
    buffer::{Destination, Encoded},
};
use crate::{
    data::{Changes, Reject, Result},
    parallel::Cancel,
    query::Difference,
    store::{
        Catalog, Run, Scratch, SegmentWriter, Store, Transaction,
        segment::{Info, Segment},
    },
};

/// A dry run's number and its loads' start here, where no real one will get to.
pub const REHEARSED: u64 = 1 << 60;

#[derive(Clone)]
pub enum Sink<'a> {
    /// With the collection's number.
    Store(&'a Store, u64),
    /// For a dry run that compares.
    Scratch(Arc<Scratch>),
    Nowhere,
    Pipe(&'a dyn Pipe),
}

/// Takes what a run with no store makes.
pub trait Pipe: Sync {
    fn segment(&self, entity: u64, encoded: Encoded) -> Result<()>;
    fn rejects(&self, load: u64, pack: Vec<Reject>) -> Result<()>;
}

pub struct Written {
    /// Its entity's number.
    pub entity: u64,
    pub number: u64,
    pub info: Info,
    draft: Option<Arc<Segment>>,
}

impl<'a> Sink<'a> {
    pub fn of(store: &'a Store, collection: u64, request: &Request) -> Self {
        match (request.dry_run, request.examples) {
            (false, _) => Self::Store(store, collection),
            (true, Some(_)) => Self::Scratch(Arc::default()),
            (true, None) => Self::Nowhere,
        }
    }

    pub fn put(&self, destination: &Destination, encoded: Encoded) -> Result<Option<Written>> {
        let entity = destination.number;
        if let Self::Pipe(pipe) = self {
            return pipe.segment(entity, encoded).map(|()| None);
        }
        let Encoded { layout, loads, blocks, .. } = encoded;
        match self {
            Self::Nowhere | Self::Pipe(_) => Ok(None),
            Self::Scratch(scratch) => {
                let draft = scratch.write(Info { layout, loads, ..Info::default() }, &blocks)?;
                Ok(Some(Written {
                    entity,
                    number: draft.number,
                    info: draft.info.clone(),
                    draft: Some(draft),
                }))
            }
            Self::Store(store, collection) => {
                let mut writer = SegmentWriter::new(*collection, layout);
                writer.info.loads = loads;
                let largest = blocks.iter().map(|block| block.rows).max().unwrap_or(1);
                let mut commits = blocks.chunks((destination.commit_size / largest).max(1));
                let last = commits.next_back().unwrap_or_default();
                commits
                    .try_for_each(|blocks| store.write(|transaction| writer.append(transaction, blocks)))?;
                let number = store.write(|transaction| {
                    writer.append(transaction, last).and_then(|()| writer.finish(transaction))
                })?;
                Ok(Some(Written { entity, number, info: writer.info, draft: None }))
            }
        }
    }
}

/// A run that is yet to be published.
pub struct Rehearsal<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub destinations: &'a [Destination],
    pub written: &'a [Written],
}

impl Rehearsal<'_> {
    /// Has `publish` record the run's loads in a transaction that is thrown away, and sees what that would do to
    /// each entity.
    pub fn differences(
        &self,
        run: &Run,
        publish: impl FnOnce(&Transaction, &mut Run) -> Result<()>,
    ) -> Result<Vec<(&str, Difference<'static>)>> {
        let mut run = Run { number: if run.number == 0 { REHEARSED } else { run.number }, ..run.clone() };
        let mut all = self.store.rehearse(|transaction| {
            let entities =
                || self.catalog.entities.iter().map(|(name, numbers)| (name.as_str(), numbers.number));
            let before =
                entities().map(|(_, entity)| transaction.withdrawn(entity)).collect::<Result<Vec<_>>>()?;
            publish(transaction, &mut run)?;
            let (loads, mut all) = (transaction.with_replays(run.loads.clone())?, Vec::new());
            for ((name, entity), before) in entities().zip(before) {
                let after = transaction.withdrawn(entity)?;
                if after != before || self.destinations.iter().any(|destination| destination.number == entity)
                {
                    all.push((
                        name,
                        Difference {
                            withdrawn: [before, after],
                            loads: loads.iter().cloned().collect(),
                            ..Difference::default()
                        },
                    ));
                }
            }
            Ok(all)
        })?;
        let snapshot = self.store.read()?;
        for (name, difference) in &mut all {
            for written in
                self.written.iter().filter(|written| written.entity == self.catalog.entities[*name].number)
            {
                let failed = written.info.loads.iter().filter(|load| !difference.loads.contains_key(load));
                difference.withdrawn[1].extend(failed);
                let stored = || snapshot.open([(written.number, written.info.clone())]);
                difference
                    .segments
                    .extend(written.draft.clone().map_or_else(stored, |draft| Ok(vec![draft]))?);
            }
        }
        Ok(all)
    }

    pub fn changes(
        &self,
        run: &Run,
        examples: usize,
        cancel: &Cancel,
        publish: impl FnOnce(&Transaction, &mut Run) -> Result<()>,
    ) -> Result<Vec<Changes>> {
        let (differences, snapshot) = (self.differences(run, publish)?, self.store.read()?);
        differences
            .into_iter()
            .map(|(name, difference)| {
                Difference { examples, ..difference }.changes(&snapshot, self.catalog, name, cancel)
            })
            .collect()
    }
}
