//! How things stand: runs, files and rejects.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::Workspace;
use crate::{
    data::{Error, Reject, Result, words},
    engine::{self, FileState, FileStatus, Plan},
    parallel::Flow,
    store::{Catalog, Progress, Run, RunState},
};

const RECENT_RUNS: usize = 50;

/// All that the canvas shows and that needs no outside system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub catalog: Catalog,
    pub collections: HashMap<String, CollectionStatus>,
    /// Newest first.
    pub runs: Vec<Run>,
    /// For each entity, a number that changes when its records may have.
    pub versions: HashMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CollectionStatus {
    pub running: Option<Progress>,
    pub last_run: Option<Run>,
    /// The last run that loaded any file.
    pub last_load: Option<Run>,
    /// Those of its files as they are now, and not of earlier versions.
    pub rejects: u64,
}

#[derive(Clone, Debug, Default)]
pub struct CollectionFiles {
    pub files: Vec<FileStatus>,
    /// How many were loaded through definitions that have changed since.
    pub stale: usize,
    /// Whether a piece of its branch is missing, so that it cannot run.
    pub unfinished: bool,
}

impl CollectionFiles {
    pub fn count(&self, state: impl Fn(FileState) -> bool) -> usize {
        self.files.iter().filter(|status| state(status.state)).count()
    }
}

#[derive(Clone, Debug)]
pub struct WaitingReject {
    pub collection: String,
    pub run: u64,
    pub path: String,
    /// Whether a later version of its file has been loaded since.
    pub outdated: bool,
    pub reject: Reject,
}

impl WaitingReject {
    /// Its file, for a person to read.
    pub fn file(&self) -> String {
        format!("{}{}", self.path, if self.outdated { " (an earlier version)" } else { "" })
    }
}

impl Workspace {
    pub fn overview(&self) -> Result<Overview> {
        if !self.exists() {
            return Ok(Overview::default());
        }
        let snapshot = self.store.read()?;
        let mut overview = Overview {
            catalog: snapshot.catalog()?,
            runs: self.settled(snapshot.runs(RECENT_RUNS)?)?,
            ..Overview::default()
        };
        for (name, &number) in &overview.catalog.collections {
            let last_run = self.settled(snapshot.last_run(number, false)?.into_iter().collect())?.pop();
            let running = last_run
                .as_ref()
                .filter(|run| run.state == RunState::Running)
                .map(|_| self.store.progress(number).unwrap_or_default());
            let mut rejects = 0;
            for (load, count) in snapshot.waiting(number)? {
                rejects += if snapshot.is_current(load)? { count } else { 0 };
            }
            overview.collections.insert(
                name.clone(),
                CollectionStatus { running, last_run, last_load: snapshot.last_run(number, true)?, rejects },
            );
        }
        for (name, numbers) in &overview.catalog.entities {
            let mut hash = DefaultHasher::new();
            (
                numbers.number,
                snapshot.live_segments(numbers.number)?.keys().collect::<Vec<_>>(),
                snapshot.withdrawn(numbers.number)?,
            )
                .hash(&mut hash);
            overview.versions.insert(name.clone(), hash.finish());
        }
        Ok(overview)
    }

    /// A run whose process died could not say so itself.
    fn settled(&self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        for run in runs
            .iter_mut()
            .filter(|run| run.state == RunState::Running && self.store.progress(run.collection).is_none())
        {
            // It may also have ended properly, just after the snapshot was taken.
            *run = self
                .store
                .read()?
                .run(run.number)?
                .filter(|now| now.state != RunState::Running)
                .unwrap_or(Run { state: RunState::Interrupted, ..run.clone() });
        }
        Ok(runs)
    }

    /// Newest first.
    pub fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        self.settled(self.store.read()?.runs(limit)?)
    }

    pub fn past_run(&self, number: u64) -> Result<Run> {
        let snapshot = self.store.read()?;
        let last = snapshot.runs(1)?.first().map_or(0, |run| run.number);
        let unknown = || {
            Error::input(format!(
                "no such run {number}; there {} been {}",
                if last == 1 { "has" } else { "have" },
                words::count(last, "run")
            ))
        };
        self.settled(snapshot.run(number)?.into_iter().collect())?.pop().ok_or_else(unknown)
    }

    /// Lists a collection's files. One that was touched is read to compare it, up to `compare_bytes`.
    pub fn files(&self, catalog: &Catalog, collection: &str, compare_bytes: u64) -> Result<CollectionFiles> {
        let ledger = self.store.read()?.files(catalog.collection_number(collection)?)?;
        let files = engine::survey(&self.inlet(catalog, collection)?, ledger, compare_bytes)?;
        let mapping = Plan::compile(&catalog.pipeline, collection)
            .and_then(|plan| engine::fingerprint(&plan, catalog, collection));
        let unfinished = mapping.is_err();
        let stale =
            mapping.map_or(0, |mapping| files.iter().filter(|status| status.is_stale(mapping)).count());
        Ok(CollectionFiles { files, stale, unfinished })
    }

    /// Hands over the waiting rejects of one collection or of all, file by file.
    pub fn rejects(
        &self,
        collection: Option<&str>,
        mut take: impl FnMut(WaitingReject) -> Result<Flow>,
    ) -> Result<()> {
        let snapshot = self.store.read()?;
        let catalog = snapshot.catalog()?;
        for name in collection.map_or_else(
            || catalog.pipeline.collections.keys().map(String::as_str).collect(),
            |name| vec![name],
        ) {
            let number = catalog.collection_number(name)?;
            for (load, _) in snapshot.waiting(number)? {
                let Some(origin) = snapshot.load(load)? else { continue };
                let outdated = !snapshot.is_current(load)?;
                let waiting = |reject| WaitingReject {
                    collection: name.into(),
                    run: origin.run,
                    path: origin.path.clone(),
                    outdated,
                    reject,
                };
                if snapshot.rejects(number, load, |reject| take(waiting(reject)))? == Flow::Enough {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
