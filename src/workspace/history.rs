//! What has happened: runs, their files, and rows over time.

use super::Workspace;
use crate::{
    data::{Counts, Error, Result, words},
    parallel::Flow,
    store::{Run, RunState},
};

/// What one run made of one file.
pub struct FileOutcome {
    pub path: String,
    /// Its rows, or why it failed.
    pub result: Result<Counts, String>,
}

/// Rows by the time at which their run started.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub from: i64,
    pub step: i64,
    pub counts: Vec<Counts>,
}

impl Workspace {
    /// A run whose process died could not say so itself.
    pub(super) fn settled(&self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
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

    /// Of one collection or of all, the newest first.
    pub fn runs(&self, collection: Option<&str>, limit: usize) -> Result<Vec<Run>> {
        let snapshot = self.store.read()?;
        let Some(collection) = collection else { return self.settled(snapshot.runs(limit)?) };
        let mut runs = Vec::new();
        snapshot.runs_of(snapshot.catalog()?.collection_number(collection)?, |run| {
            runs.extend((runs.len() < limit).then_some(run));
            if runs.len() < limit { Flow::More } else { Flow::Enough }
        })?;
        self.settled(runs)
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

    /// Those that failed, and then those that loaded.
    pub fn files_of_run(&self, run: &Run) -> Result<Vec<FileOutcome>> {
        let failed = run
            .failures
            .iter()
            .map(|failure| FileOutcome { path: failure.path.clone(), result: Err(failure.reason.clone()) });
        let loaded = self
            .store
            .read()?
            .loads(run.loads.clone())?
            .into_iter()
            .map(|load| FileOutcome { path: load.path, result: Ok(load.counts) });
        Ok(failed.chain(loaded).collect())
    }

    /// The rows of some collections in `steps` periods, the last of which holds `now`.
    pub fn activity(&self, collections: &[u64], now: i64, step: i64, steps: usize) -> Result<Activity> {
        let (snapshot, from) = (self.store.read()?, (now.div_euclid(step) + 1 - steps as i64) * step);
        let mut counts = vec![Counts::default(); steps];
        for &collection in collections {
            snapshot.runs_of(collection, |run| {
                let Ok(at) = usize::try_from((run.started - from).div_euclid(step)) else {
                    return Flow::Enough;
                };
                counts.get_mut(at).into_iter().for_each(|counts| *counts += run.counts);
                Flow::More
            })?;
        }
        Ok(Activity { from, step, counts })
    }
}
