//! A run of a stream.
//!
//! One thread polls messages into batches, a worker per core digests them, and this thread commits
//! them in order. One more compacts what they leave. Every channel is bounded.

mod board;
mod commit;
mod digest;
mod intake;
pub mod tap;

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded, unbounded};
pub use digest::Unpacked;
pub use tap::Tap;

use self::{
    board::Board,
    commit::Committer,
    digest::{Digest, Digester, Job},
    intake::{Intake, PATIENCE},
};
use super::{
    Plan, Request,
    buffer::Destination,
    publish::Publisher,
    run::every_so_often,
    sink::{REHEARSED, Rehearsal, Sink},
};
use crate::{
    data::{Error, Kind, Result, time, words},
    parallel::{self, Cancel},
    store::{Catalog, Compaction, Progress, Run, Store},
};

/// A run is cut after this long, so that it is a unit that can be undone.
const LONGEST_RUN: Duration = Duration::from_secs(3600);
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The most that one compaction takes on, with a backlog and without.
const COMPACTED_BYTES: [u64; 2] = [4 << 20, 256 << 20];

#[derive(Clone, Copy)]
pub struct Follower<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub tap: &'a Tap,
    pub request: &'a Request,
    pub cancel: &'a Cancel,
    /// Whether the definitions that it runs by have changed.
    pub is_outdated: &'a dyn Fn() -> bool,
}

impl Follower<'_> {
    /// An error means that no run started. Being stopped is how a stream's run ends well.
    pub fn run(&self, show: &(dyn Fn(Progress) + Sync)) -> Result<Run> {
        let (Self { store, catalog, tap, request, cancel, .. }, name) = (*self, &self.tap.name);
        if request.reprocess || !request.files.is_empty() {
            return Err(Error::new(Kind::Usage, format!("`{name}` is a stream, and has no files"))
                .hint("to read messages again, move its position with `braid seek`"));
        }
        let (plan, collection) = (Plan::ready(store, catalog, name)?, catalog.collection_number(name)?);
        let destinations = Destination::all(catalog, &plan)?;
        let lease = (!request.dry_run).then(|| store.lease_to_run(collection, name)).transpose()?;
        let mut run =
            Run { is_stream: true, loads: REHEARSED..REHEARSED + 1, ..plan.new_run(catalog, name, request)? };
        let begin = |transaction: &crate::store::Transaction| {
            transaction.begin_run(&mut run, 1, catalog).and_then(|()| transaction.take_times(1))
        };
        let began = if request.dry_run { time::now() } else { store.write(begin)? };

        let (board, stop, number, shown) =
            (Board::new(), Cancel::default(), run.number, Mutex::new((Progress::default(), None::<Instant>)));
        let watch = || {
            let (progress, mut shown) =
                (board.progress(number), shown.lock().unwrap_or_else(PoisonError::into_inner));
            if progress != shown.0 && shown.1.is_none_or(|last| last.elapsed() >= LOOK_EVERY) {
                lease.iter().for_each(|lease| lease.report(&progress));
                *shown = (progress.clone(), Some(Instant::now()));
                show(progress);
            }
            if cancel.is_cancelled() || lease.as_ref().is_some_and(|lease| lease.asked_to_stop()) {
                stop.cancel();
            }
        };
        let intake = Intake {
            tap,
            board: &board,
            stop: &stop,
            positions: store
                .read()?
                .state(collection)?
                .positions
                .remove(&tap.subscription.stream)
                .unwrap_or_default(),
            last_received: began,
            most_messages: destinations
                .iter()
                .map(|destination| destination.commit_size)
                .min()
                .unwrap_or(usize::MAX),
            until_idle: request.until_idle || request.dry_run,
            is_patient: request.scheduled,
        };
        let (digester, publisher) = (
            Digester { tap, plan: &plan, destinations: &destinations, load: run.loads.start },
            Publisher::new(catalog, &plan, &destinations),
        );
        let mut committer = Committer {
            store: (!request.dry_run).then_some(store),
            drafts: (Sink::of(store, collection, request), Vec::new()),
            publisher,
            board: &board,
            stream: &tap.subscription.stream,
            run,
            unmatched: 0,
            streak: (0, 0),
        };
        let outcome = every_so_often(watch, || self.pump(intake, &digester, &mut committer));
        if let Some(examples) = request.examples.filter(|_| request.dry_run && outcome.is_ok()) {
            let (rehearsal, load) = (
                Rehearsal { store, catalog, destinations: &destinations, written: &committer.drafts.1 },
                committer.load(&committer.run),
            );
            committer.run.changes =
                rehearsal.changes(&committer.run, examples, cancel, |transaction, run| {
                    transaction.put_load(run.loads.start, &load)
                })?;
        }
        self.conclude(committer, outcome)
    }

    fn pump(
        &self,
        mut intake: Intake<'_>,
        digester: &Digester<'_>,
        committer: &mut Committer<'_>,
    ) -> Result<()> {
        let (board, stop, patience, workers, store) =
            (intake.board, intake.stop, intake.patience(), parallel::cores(), committer.store);
        thread::scope(|scope| {
            let ((jobs, queued), (order, in_order), (committed, commits)) =
                (unbounded::<(Job, crossbeam_channel::Sender<_>)>(), bounded(workers), bounded(1));
            for queued in std::iter::repeat_n(queued, workers) {
                parallel::spawn(scope, move || {
                    let mut runners = HashMap::new();
                    for (job, reply) in queued {
                        let _ = reply.send(digester.digest(job, &mut runners, |unpack| {
                            intake::persist(board, stop, patience, unpack)
                        }));
                    }
                });
            }
            let compactor = parallel::spawn(scope, move || {
                let mut entities =
                    commits.iter().flat_map(|()| digester.destinations).map(|destination| destination.number);
                entities.try_for_each(|entity| {
                    store.iter().try_for_each(|store| {
                        store
                            .compact(
                                entity,
                                Compaction::Recent(COMPACTED_BYTES[usize::from(!board.is_behind())]),
                                stop,
                            )
                            .map(drop)
                    })
                })
            });
            let reader = parallel::spawn(scope, move || {
                let ((start, mut first_row), mut consumer) = (bounded(1), None);
                let _ = start.send(1);
                let outcome = intake.run(&mut consumer, |batch| {
                    let ((next_row, following), (reply, digest)) = (bounded(1), bounded(1));
                    order.send(digest).is_ok()
                        && jobs
                            .send((
                                Job {
                                    batch,
                                    first_row: std::mem::replace(&mut first_row, following),
                                    next_row,
                                },
                                reply,
                            ))
                            .is_ok()
                });
                (outcome, consumer)
            });
            let committing = self.commit_all(in_order, committer, stop, || _ = committed.try_send(()));
            stop.cancel();
            drop(committed);
            let (reading, consumer) = parallel::join(reader);
            consumer
                .into_iter()
                .zip(board.stored())
                .for_each(|(mut consumer, stored)| consumer.publish(&stored));
            let uncompacted = parallel::join(compactor).err().filter(|error| error.kind != Kind::Cancelled);
            committer.run.notes.extend(uncompacted.map(|error| format!("compacting stopped: {error}")));
            committing.and(reading)
        })
    }

    /// Until the reader has ended, and all that it took is stored.
    fn commit_all(
        &self,
        in_order: Receiver<Receiver<Result<Digest>>>,
        committer: &mut Committer<'_>,
        stop: &Cancel,
        committed: impl Fn(),
    ) -> Result<()> {
        let (started, mut looked, mut reported, mut next) = (Instant::now(), Instant::now(), None, None);
        loop {
            if looked.elapsed() >= LOOK_EVERY {
                looked = Instant::now();
                if !self.request.until_idle
                    && !self.request.dry_run
                    && !stop.is_cancelled()
                    && (started.elapsed() >= LONGEST_RUN || (self.is_outdated)())
                {
                    committer.run.is_cut = true;
                    stop.cancel();
                }
                self.report_trouble(committer, &mut reported)?;
            }
            let waited = match next.take().map_or_else(|| in_order.recv_timeout(LOOK_EVERY), Ok) {
                Ok(waited) => waited,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            let mut outcomes = match waited.recv_timeout(LOOK_EVERY) {
                Ok(outcome) => vec![outcome],
                Err(RecvTimeoutError::Timeout) => {
                    next = Some(waited);
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::input("a worker failed unexpectedly"));
                }
            };
            // Those that are ready share the commit, unless an entity limits its size.
            let may_share = committer
                .publisher
                .destinations
                .iter()
                .all(|destination| destination.commit_size == usize::MAX);
            while may_share
                && outcomes.len() < 4
                && next.is_none()
                && let Ok(waited) = in_order.try_recv()
            {
                match waited.try_recv() {
                    Ok(outcome) => outcomes.push(outcome),
                    Err(_) => next = Some(waited),
                }
            }
            let failure = outcomes.iter().find_map(|outcome| outcome.as_ref().err().cloned());
            committer.commit(&mut outcomes.into_iter().map_while(Result::ok).collect::<Vec<_>>())?;
            committed();
            failure.map_or(Ok(()), Err)?;
        }
    }

    /// A broker that has been away for long shows in the collection's status, and so in alerts.
    fn report_trouble(&self, committer: &Committer<'_>, reported: &mut Option<bool>) -> Result<()> {
        let (trouble, is_connected) =
            (committer.board.lasting_trouble(PATIENCE), committer.board.is_connected());
        let Some(store) = committer.store.filter(|_| {
            (trouble.is_some() || is_connected) && reported.replace(is_connected) != Some(is_connected)
        }) else {
            return Ok(());
        };
        store.write(|transaction| {
            transaction.change_state(committer.run.collection, |state| match trouble {
                Some(trouble) => state.sync_failed(time::now(), format!("it is reconnecting: {trouble}")),
                None => (state.synced, state.stopped) = (None, None),
            })
        })
    }

    fn conclude(
        &self,
        Committer { mut run, board, unmatched, stream, .. }: Committer<'_>,
        outcome: Result<()>,
    ) -> Result<Run> {
        // A batch that was refused for a changed entity is read again by the next run.
        run.is_cut |= outcome.as_ref().is_err_and(|error| error.kind == Kind::Definition)
            && !self.request.until_idle
            && (self.is_outdated)();
        let failure = outcome
            .err()
            .filter(|error| error.kind != Kind::Cancelled && !(run.is_cut && error.kind == Kind::Definition));
        run.is_cut &= failure.is_none() && !self.cancel.is_cancelled();
        run.warnings.extend(board.warning());
        run.notes.extend((unmatched > 0).then(|| {
            format!(
                "{} counted as filtered, since the id cannot be made from the key alone",
                words::count(unmatched, "tombstone")
            )
        }));
        run.conclude(failure.clone().map_or(Ok(()), Err));
        if !self.request.dry_run {
            self.store.write(|transaction| {
                transaction.change_state(run.collection, |state| match &failure {
                    Some(error) if error.kind != Kind::Unavailable && error.kind != Kind::Store => {
                        state.stopped = Some(error.to_string());
                        state.positions.entry(stream.into()).or_default().is_replaced |=
                            error.kind == Kind::Replaced;
                    }
                    None if board.is_connected() => (state.synced, state.stopped) = (None, None),
                    _ => {}
                })?;
                transaction.end_run(&run)
            })?;
        }
        Ok(run)
    }
}
