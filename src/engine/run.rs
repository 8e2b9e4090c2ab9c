//! One run of one collection, from choosing its files to recording how it ended.

use std::{
    sync::{Mutex, PoisonError, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::RecvTimeoutError;

use super::{
    FileState, FileStatus, Inlet, Plan,
    archive::Archive,
    buffer::Destination,
    choice,
    corrections::Corrections,
    fingerprint,
    load::{Gauge, Intake, Loader, Share},
    publish::{Outcome, Publisher, account},
    read::LOADS_PER_FILE,
    sink::{REHEARSED, Rehearsal, Sink, Written},
    snapshot::{self, Whole},
    summary, survey,
};
use crate::{
    data::{Kind, Result, words},
    parallel::{self, Cancel},
    store::{Catalog, Compaction, FileEntry, Ledger, Loaded, Progress, Run, Store, Synced, Transaction},
};

/// Small files share segments and a transaction, up to this many files or bytes.
const WAVE: (usize, u64) = (4096, 64 << 20);
/// Documents are held until their wave is whole, and those that a model reads take long.
const DOCUMENT_WAVE: usize = 2048;
const ASKED_WAVE: usize = 64;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only these, by path or by name. All when it is empty.
    pub files: Vec<String>,
    /// Read loaded files again, in place of what they gave before.
    pub reprocess: bool,
    /// Try the files that failed again, even though nothing has changed.
    pub retry: bool,
    /// A schedule asks, and no person. Such a run is not kept if it finds nothing to do.
    pub scheduled: bool,
    /// Stop a stream once it has caught up.
    pub until_idle: bool,
    pub dry_run: bool,
    /// Has a dry run say what it would change, with so many records of each kind.
    pub examples: Option<usize>,
    /// Have a snapshot withdraw what it lacks, even with rejects or if that is most of it.
    pub force: bool,
    /// Run there, and not in this process.
    pub spark: Option<Spark>,
}

#[derive(Clone, Debug)]
pub struct Spark {
    pub master: String,
    /// `SYSTEM:PATH`, or a folder.
    pub output: String,
    /// For `spark-submit`.
    pub options: Vec<String>,
    /// A build of braid for the executors, if this one doesn't suit them.
    pub binary: Option<std::path::PathBuf>,
}

/// An error means that no run started. How a run that did start went is in its record.
pub fn run(
    store: &Store,
    catalog: &Catalog,
    inlet: &Inlet,
    request: &Request,
    cancel: &Cancel,
    show: &(dyn Fn(Progress) + Sync),
) -> Result<Run> {
    conduct(store, catalog, inlet, request, cancel, show, |runner, run| runner.run(run))
}

/// Gives `work` what every run needs: a plan, the collection's lease, and someone to report its progress.
pub(super) fn conduct<I: Intake>(
    store: &Store,
    catalog: &Catalog,
    inlet: &I,
    request: &Request,
    cancel: &Cancel,
    show: &(dyn Fn(Progress) + Sync),
    work: impl FnOnce(&Runner<'_, I>, &mut Run) -> Result<()>,
) -> Result<Run> {
    let (name, started) = (inlet.terms().name, Instant::now());
    let (plan, collection) = (Plan::ready(store, catalog, name)?, catalog.collection_number(name)?);
    let destinations = Destination::all(catalog, &plan)?;
    let lease = (!request.dry_run).then(|| store.lease_to_run(collection, name)).transpose()?;
    let mut run = plan.new_run(catalog, name, request)?;
    let publisher = Publisher {
        mapping: fingerprint(&plan, catalog, name)?,
        ..Publisher::new(catalog, &plan, &destinations)
    };
    // Stopping this run must not stop others that share the caller's `cancel`.
    let (gauge, stop) = (Gauge::default(), Cancel::default());
    let loader = Loader {
        inlet,
        plan: &plan,
        destinations: &destinations,
        sink: Sink::of(store, collection, request),
        cancel: &stop,
        gauge: &gauge,
        share: Share::WHOLE,
    };
    let planned = Mutex::new(Progress::default());
    let watch = || {
        let (planned, begun) = (
            planned.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            gauge.started.load(Ordering::Relaxed),
        );
        let progress = Progress {
            rows: gauge.rows.load(Ordering::Relaxed),
            bytes: gauge.bytes(),
            seconds: started.elapsed().as_secs_f64(),
            awaiting: planned.awaiting.saturating_sub(begun),
            computing: begun.saturating_sub(gauge.published.load(Ordering::Relaxed)),
            ..planned
        };
        lease.iter().for_each(|lease| lease.report(&progress));
        show(progress);
        if cancel.is_cancelled() || lease.as_ref().is_some_and(|lease| lease.asked_to_stop()) {
            stop.cancel();
        }
    };
    let runner = Runner { store, collection, loader, publisher, request, planned: &planned };
    every_so_often(watch, || work(&runner, &mut run)).map(|()| run)
}

pub(super) struct Runner<'a, I = Inlet> {
    pub store: &'a Store,
    pub collection: u64,
    pub loader: Loader<'a, I>,
    pub publisher: Publisher<'a>,
    pub request: &'a Request,
    planned: &'a Mutex<Progress>,
}

impl<I: Intake> Runner<'_, I> {
    /// A dry run records nothing.
    pub fn record(&self, change: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        if self.request.dry_run { Ok(()) } else { self.store.write(change) }
    }

    /// Numbers the run and its loads, unless `note` finds that it isn't worth keeping.
    pub fn begin(
        &self,
        run: &mut Run,
        loads: u64,
        note: impl FnOnce(&Transaction) -> Result<bool>,
    ) -> Result<()> {
        run.loads = REHEARSED..REHEARSED + loads;
        self.record(|transaction| {
            if note(transaction)? {
                transaction.begin_run(run, loads, self.publisher.catalog)
            } else {
                Ok(())
            }
        })
    }

    pub fn plan_for(&self, run: &Run, awaiting: u64, total_bytes: u64) {
        *self.planned.lock().unwrap_or_else(PoisonError::into_inner) =
            Progress { run: run.number, total_bytes, awaiting, ..Progress::default() };
    }

    pub fn end(&self, run: &Run) -> Result<()> {
        if run.number > 0 { self.store.write(|transaction| transaction.end_run(run)) } else { Ok(()) }
    }

    /// The records are safe by now, and the next run does what this one couldn't.
    pub fn compact(&self, run: &mut Run) {
        for destination in self.loader.destinations.iter().filter(|_| run.files > 0 && !self.request.dry_run)
        {
            let stopped =
                self.store.compact(destination.number, Compaction::AsNeeded, self.loader.cancel).err();
            run.notes.extend(stopped.map(|error| format!("compacting stopped: {error}")));
        }
    }

    fn rehearsal<'b>(&'b self, written: &'b [Written]) -> Rehearsal<'b> {
        Rehearsal {
            store: self.store,
            catalog: self.publisher.catalog,
            destinations: self.publisher.destinations,
            written,
        }
    }

    pub fn publish(
        &self,
        publisher: Publisher<'_>,
        run: &mut Run,
        synced: &mut Synced,
        outcomes: &[Outcome<'_>],
        written: &[Written],
    ) -> Result<()> {
        let mut after = run.clone();
        account(&mut after, synced, outcomes);
        if !self.request.dry_run {
            self.store.write(|transaction| {
                publisher
                    .publish(transaction, &mut after, synced, outcomes, written)
                    .and_then(|()| publisher.release(transaction))
            })?;
        } else if let Some(examples) = self.request.examples {
            let publish = |transaction: &Transaction, run: &mut Run| {
                publisher.publish(transaction, run, synced, outcomes, &[])
            };
            after.changes = self.rehearsal(written).changes(&after, examples, self.loader.cancel, publish)?;
        }
        *run = after;
        self.loader.gauge.published.fetch_add(outcomes.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    pub fn publish_whole(
        &self,
        publisher: Publisher<'_>,
        whole: Whole,
        run: &mut Run,
        synced: &mut Synced,
        mut outcomes: Vec<Outcome<'_>>,
        written: &[Written],
    ) -> Result<()> {
        if outcomes.iter().any(|(_, outcome)| outcome.is_err()) {
            outcomes.retain(|(_, outcome)| outcome.is_err());
            run.warnings.push("nothing was published, since a snapshot needs all of its files".into());
            return self.publish(publisher, run, synced, &outcomes, &[]);
        }
        let rejected: u64 =
            outcomes.iter().flat_map(|(_, outcome)| outcome).map(|tally| tally.counts.rejected).sum();
        let withdraws = rejected == 0 || self.request.force;
        let publisher = Publisher { whole: Some((whole, withdraws)), ..publisher };
        if withdraws && !whole.is_vetted && !self.request.force {
            let publish = |transaction: &Transaction, run: &mut Run| {
                publisher.publish(transaction, run, synced, &outcomes, &[])
            };
            snapshot::guard(&self.rehearsal(written), run, self.loader.cancel, publish)?;
        }
        run.warnings.extend((!withdraws && !whole.is_vetted).then(|| {
            format!("nothing was withdrawn, since the snapshot has {}; fix and reprocess it, or run it with --force", words::count(rejected, "reject"))
        }));
        self.publish(publisher, run, synced, &outcomes, written)
    }
}

impl Runner<'_> {
    fn archive(&self) -> Archive<'_> {
        Archive { store: self.store, inlet: self.loader.inlet, collection: self.collection }
    }

    fn run(&self, run: &mut Run) -> Result<()> {
        let (statuses, listed) =
            self.list().map_or_else(|error| (Vec::new(), Err(error)), |statuses| (statuses, Ok(())));
        let (inlet, catalog) = (self.loader.inlet, self.publisher.catalog);
        let (chosen, whole) = match (&listed, catalog.pipeline.collection(&run.name)?.snapshot()) {
            (Err(_), _) => (Vec::new(), None),
            (_, Some(_)) => snapshot::choose(
                inlet,
                &statuses,
                self.request,
                self.store.read()?.state(run.collection)?.snapshot,
                run,
            )?,
            (_, None) => (choice::choose(inlet, &statuses, self.request, self.publisher.mapping, run)?, None),
        };
        let (mut synced, loads) = (summary(&statuses), LOADS_PER_FILE * chosen.len() as u64);
        // A run that follows a failed one is kept, since it shows the recovery.
        let went_well = |last: Run| last.error.is_none() && last.finished.is_some();
        let is_idle = self.request.scheduled
            && listed.is_ok()
            && chosen.is_empty()
            && self.store.read()?.last_run(run.collection, false)?.is_none_or(went_well);
        let collection = run.collection;
        self.begin(run, loads, |transaction| {
            statuses.iter().try_for_each(|status| note_if_touched(transaction, collection, status))?;
            transaction.change_state(collection, |state| match &listed {
                Ok(()) => state.synced = Some(synced.clone()),
                Err(error) => state.sync_failed(synced.time, error.to_string()),
            })?;
            Ok(!is_idle)
        })?;
        self.plan_for(run, chosen.len() as u64, chosen.iter().map(|status| status.file.size).sum());
        let outcome = listed
            .and_then(|()| self.load_all(&chosen, whole, run, &mut synced))
            .and_then(|()| self.tidy_up(&statuses, run));
        run.conclude(outcome);
        run.notes.extend(inlet.documents.as_ref().and_then(|reader| reader.model()?.usage()));
        // Only archiving can fail in a run that had nothing to load, and that has to show.
        if run.number == 0 && run.error.is_some() && !self.request.dry_run {
            self.store.write(|transaction| transaction.begin_run(run, 0, self.publisher.catalog))?;
        }
        self.end(run)
    }

    fn survey(&self) -> Result<Vec<FileStatus>> {
        let (store, collection) = (self.store, self.collection);
        survey(
            self.loader.inlet,
            || if store.exists() { store.read()?.files(collection) } else { Ok(Ledger::new()) },
            u64::MAX,
        )
    }

    fn list(&self) -> Result<Vec<FileStatus>> {
        let mut statuses = self.survey()?;
        if !self.request.dry_run && self.archive().recover(&statuses)? {
            statuses = self.survey()?;
        }
        if self.request.reprocess {
            choice::find_archived(self.loader.inlet, &mut statuses)?;
        }
        Ok(statuses)
    }

    /// A snapshot is published all at once, and a dry run is compared all at once.
    fn load_all(
        &self,
        mut files: &[&FileStatus],
        whole: Option<Whole>,
        run: &mut Run,
        synced: &mut Synced,
    ) -> Result<()> {
        let (mut loads, mut outcomes, mut written) = (run.loads.clone(), Vec::new(), Vec::new());
        while !files.is_empty() {
            let mut bytes = 0;
            let most =
                self.loader.inlet.documents.as_ref().map_or(WAVE.0, |reader| {
                    if reader.model().is_some() { ASKED_WAVE } else { DOCUMENT_WAVE }
                });
            let count = files.iter().take(most).take_while(|status| {
                bytes += status.file.size;
                bytes <= WAVE.1
            });
            let wave = files.split_off(..count.count().max(1)).expect("the wave is among the files");
            let corrections = Corrections::of(self.store, self.collection, wave)?;
            let (mut tallies, segments) = match &self.loader.inlet.documents {
                Some(reader) => self.loader.load_documents(reader, wave, &corrections, &mut loads)?,
                None => {
                    let firsts = std::iter::from_fn(|| {
                        loads.nth(LOADS_PER_FILE as usize - 1).map(|last| last + 1 - LOADS_PER_FILE)
                    });
                    self.loader.load_rows(wave, corrections, firsts)?
                }
            };
            let outage = tallies
                .pop_if(|last| last.as_ref().is_err_and(|miss| miss.error.kind == Kind::Unavailable))
                .and_then(Result::err);
            outcomes.extend(wave.iter().copied().zip(tallies));
            written.extend(segments);
            if whole.is_none() && !self.request.dry_run {
                self.publish(
                    self.publisher,
                    run,
                    synced,
                    &std::mem::take(&mut outcomes),
                    &std::mem::take(&mut written),
                )?;
            }
            outage.map_or(Ok(()), |miss| Err(miss.error))?;
        }
        match whole {
            Some(whole) => self.publish_whole(self.publisher, whole, run, synced, outcomes, &written),
            None if self.request.dry_run => self.publish(self.publisher, run, synced, &outcomes, &written),
            None => Ok(()),
        }
    }

    fn tidy_up(&self, statuses: &[FileStatus], run: &mut Run) -> Result<()> {
        self.compact(run);
        if self.request.dry_run {
            return Ok(());
        }
        match &self.loader.inlet.archive {
            Some(folder)
                if run.files > 0 || statuses.iter().any(|status| status.state == FileState::Loaded) =>
            {
                let moved = self
                    .survey()
                    .and_then(|statuses| self.archive().move_loaded(&statuses, folder, self.loader.cancel));
                moved.map_err(|error| error.within("the files are loaded, but not all could be archived"))
            }
            _ => Ok(()),
        }
    }
}

/// Noting that a file was touched or moved spares the next run reading it to compare.
fn note_if_touched(
    transaction: &Transaction,
    collection: u64,
    FileStatus { file, state, entry, moved_from, .. }: &FileStatus,
) -> Result<()> {
    let touched = |loaded: &&Loaded| {
        *state == FileState::Loaded && (loaded.version != file.version || moved_from.is_some())
    };
    let Some(loaded) = entry.loaded.as_ref().filter(touched) else { return Ok(()) };
    moved_from.iter().try_for_each(|from| transaction.move_file(collection, from, &file.path, loaded))?;
    let loaded = Loaded { version: file.version.clone(), modified: file.modified, ..loaded.clone() };
    transaction.put_file(
        collection,
        &file.path,
        &FileEntry { loaded: Some(loaded), failure: None, ..entry.clone() },
    )
}

/// Calls `watch` from another thread, at once and then regularly, for as long as `work` takes.
pub(super) fn every_so_often<T>(watch: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, ended) = crossbeam_channel::bounded::<()>(0);
        parallel::spawn(scope, move || {
            watch();
            while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                watch();
            }
        });
        work()
    })
}
