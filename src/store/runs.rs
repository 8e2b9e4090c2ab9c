//! The history of runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
};

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::{
    Catalog, Snapshot, Transaction,
    database::{COLLECTION_RUNS, KEPT, REVISIONS, RUNS, decode, encode, get, readable, under},
};
use crate::{
    data::{Changes, Counts, Error, Kind, Result, time, words},
    model::{Pipeline, file},
    parallel::Flow,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    #[default]
    Running,
    Completed,
    /// The run, or at least one of its files.
    Failed,
    Cancelled,
    /// Its process died.
    Interrupted,
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// 0 if it is not kept: a dry run, or a scheduled one that found nothing to do.
    pub number: u64,
    pub collection: u64,
    /// What the collection was called at the time.
    pub name: String,
    pub state: RunState,
    pub scheduled: bool,
    pub is_stream: bool,
    /// Whether it read rejects again, and no files or messages.
    pub is_replay: bool,
    pub is_undone: bool,
    /// Where its records went, if it ran on Spark and so stored none here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The later runs that read some of its files again.
    pub reprocessed_by: BTreeSet<u64>,
    /// For a snapshot: the place before which it withdrew its feed's loads, and from which entities.
    pub cutoff: Option<(i64, Vec<u64>)>,
    /// How many of its collection's runs that wrote something can be undone, this one included.
    pub keeps: usize,
    /// How many rows failed each check that only counts, and missed in each look-up.
    pub counted: BTreeMap<String, u64>,
    /// For a dry run, what it would do to each entity.
    #[serde(skip)]
    pub changes: Vec<Changes>,
    /// Whether it is a stream's, and ended only so that the next can begin.
    #[serde(skip)]
    pub is_cut: bool,
    pub started: i64,
    pub finished: Option<i64>,
    /// The rows of the files that were published.
    pub counts: Counts,
    pub files: u64,
    pub failed_files: u64,
    /// The first of the files that failed.
    pub failures: Vec<FailedFile>,
    /// Why the run as a whole failed.
    pub error: Option<String>,
    /// Where and why the first row was rejected.
    pub first_reject: Option<String>,
    /// Columns that the source has no field for, and fields that a file had no column for.
    pub unknown: BTreeSet<String>,
    pub missing: BTreeSet<String>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// What scripts printed.
    pub log: Vec<String>,
    /// The revision of the definitions that it used.
    pub revision: u64,
    /// The chains of transforms that its contributions' routes stand for.
    pub routes: Vec<Vec<String>>,
    /// The numbers that were set aside for its loads.
    pub loads: Range<u64>,
}

impl Run {
    pub fn wrote(&self) -> bool {
        if self.is_replay {
            self.counts.read > self.counts.rejected
        } else {
            self.output.is_none() && (self.files > 0 || self.counts.read > 0)
        }
    }

    /// Its state, unless it is undone.
    pub fn standing(&self) -> String {
        if self.is_undone { "undone".into() } else { self.state.to_string() }
    }

    pub fn add_counted(&mut self, counted: &BTreeMap<String, u64>) {
        counted.iter().for_each(|(what, rows)| *self.counted.entry(what.clone()).or_default() += rows);
    }

    pub fn conclude(&mut self, outcome: Result<()>) {
        self.finished = Some(time::now());
        (self.state, self.error) = match outcome {
            Ok(()) => (if self.failed_files == 0 { RunState::Completed } else { RunState::Failed }, None),
            Err(Error { kind: Kind::Cancelled, .. }) => (RunState::Cancelled, None),
            Err(error) => (RunState::Failed, Some(error.to_string())),
        };
    }

    pub fn seconds(&self) -> Option<f64> {
        self.finished.map(|finished| (finished - self.started) as f64 / 1e6)
    }

    /// All there is to say besides the counts, each with a label for how much it matters.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let unlisted = self.failed_files.saturating_sub(self.failures.len() as u64);
        let failures = self
            .failures
            .iter()
            .map(|failure| format!("{} was not loaded: {}", failure.path, failure.reason));
        let errors =
            self.error.iter().cloned().chain(failures).chain(
                (unlisted > 0).then(|| format!("{} failed too", words::count(unlisted, "other file"))),
            );
        let drift =
            [(&self.unknown, "the source has no field for"), (&self.missing, "a file has no column for")];
        let drift = drift
            .into_iter()
            .filter(|(names, _)| !names.is_empty())
            .map(|(names, what)| format!("{what} {}", words::some_of(names)));
        let labelled = errors
            .map(|error| ("error", error))
            .chain(self.first_reject.iter().map(|reject| ("reject", reject.clone())))
            .chain(
                drift
                    .chain(
                        self.counted
                            .iter()
                            .map(|(what, rows)| format!("{} {what}", words::count(*rows, "row"))),
                    )
                    .chain(self.warnings.iter().cloned())
                    .map(|warning| ("warning", warning)),
            );
        labelled
            .chain(self.notes.iter().map(|note| ("note", note.clone())))
            .chain(self.log.iter().map(|line| ("print", line.clone())))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedFile {
    pub path: String,
    pub reason: String,
}

readable!(
    pub fn run(&self, number: u64) -> Result<Option<Run>> {
        get(&self.0.open_table(RUNS)?, number)
    }

    /// Hands over a collection's runs, from the newest down.
    pub fn runs_of(&self, collection: u64, mut take: impl FnMut(Run) -> Flow) -> Result<()> {
        for entry in self.0.open_table(COLLECTION_RUNS)?.range(under(collection))?.rev() {
            if self.run(entry?.0.value().1)?.is_some_and(|run| take(run) == Flow::Enough) {
                break;
            }
        }
        Ok(())
    }
);

impl Snapshot {
    /// The definitions as a run used them.
    pub fn definitions_of(&self, run: &Run) -> Result<Pipeline> {
        let text = self
            .0
            .open_table(REVISIONS)?
            .get(run.revision)?
            .map(|text| text.value().to_owned())
            .unwrap_or_default();
        file::parse(&text).map_err(|why| super::database::damaged(&why.to_string()))
    }

    /// Newest first.
    pub fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        self.0.open_table(RUNS)?.iter()?.rev().take(limit).map(|entry| decode(entry?.1.value())).collect()
    }

    /// A collection's newest run, or its newest that wrote something.
    pub fn last_run(&self, collection: u64, that_wrote: bool) -> Result<Option<Run>> {
        for entry in self.0.open_table(COLLECTION_RUNS)?.range(under(collection))?.rev() {
            let (key, wrote) = entry?;
            if wrote.value() || !that_wrote {
                return self.run(key.value().1);
            }
        }
        Ok(None)
    }
}

impl Transaction {
    /// Numbers a run and `loads` loads for it, after clearing up behind one that was killed.
    /// The caller holds the collection's lease.
    pub fn begin_run(&self, run: &mut Run, loads: u64, catalog: &Catalog) -> Result<()> {
        let last = self
            .0
            .open_table(COLLECTION_RUNS)?
            .range(under(run.collection))?
            .next_back()
            .transpose()?
            .map(|(key, _)| key.value().1);
        let last: Option<Run> = last.map(|last| get(&self.0.open_table(RUNS)?, last)).transpose()?.flatten();
        if let Some(killed) = last.filter(|last| last.state == RunState::Running) {
            self.end_run(&Run { state: RunState::Interrupted, ..killed })?;
        }
        let first = self.take_numbers("load", loads)?;
        run.keeps = catalog.pipeline.collection(&run.name)?.keep_runs();
        (run.number, run.loads) = (self.take_numbers("run", 1)?, first..first + loads);
        let mut revisions = self.0.open_table(REVISIONS)?;
        if revisions.get(catalog.revision)?.is_none() {
            revisions.insert(catalog.revision, file::print(&catalog.pipeline).as_str())?;
        }
        self.put_run(run)
    }

    pub fn put_run(&self, run: &Run) -> Result<()> {
        self.0.open_table(RUNS)?.insert(run.number, encode(run).as_slice())?;
        let mut runs = self.0.open_table(COLLECTION_RUNS)?;
        let had_written =
            runs.insert((run.collection, run.number), run.wrote())?.is_some_and(|wrote| wrote.value());
        if run.wrote() && !had_written {
            let mut writers = runs
                .range(under(run.collection))?
                .rev()
                .filter(|entry| !matches!(entry, Ok((_, wrote)) if !wrote.value()));
            let oldest = writers
                .nth(run.keeps.max(1))
                .transpose()?
                .map_or(1, |(key, _)| key.value().1 + 1)
                .max(self.oldest_kept(run.collection)?);
            self.0.open_table(KEPT)?.insert(run.collection, oldest)?;
        }
        Ok(())
    }

    /// Takes a run that found nothing to do out of the history.
    pub fn forget_run(&self, run: &Run) -> Result<()> {
        self.0.open_table(RUNS)?.remove(run.number)?;
        self.0.open_table(COLLECTION_RUNS)?.remove((run.collection, run.number))?;
        Ok(())
    }

    /// Records how a run ended, and removes whatever it wrote and didn't publish.
    pub fn end_run(&self, run: &Run) -> Result<()> {
        self.sweep_segments(run.collection)?;
        self.sweep_rejects(run.collection, run.loads.clone())?;
        self.put_run(run)
    }
}
