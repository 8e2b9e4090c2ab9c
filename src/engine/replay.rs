//! A run that sends waiting rejects through the definitions as they are now.
//!
//! Those that pass go into loads with the place and the time of their file's, so they stand where they would have stood.

use std::collections::{BTreeMap, HashMap};

use super::{
    Plan, Request,
    buffer::{Buffer, Destination, Provenance},
    flow::Refusal,
    publish::{DETAILS, Publisher},
    reread::{Reread, Rereader},
    sink::{REHEARSED, Rehearsal, Sink, Written},
    snapshot::Cutoffs,
};
use crate::{
    data::{Counts, Error, Reject, Result},
    parallel::{Cancel, Flow},
    script::Runner,
    store::{Catalog, Compaction, Load, Run, Store, Transaction},
};

const BUFFER_BYTES: usize = 32 << 20;

/// What came of one load's rejects.
#[derive(Default)]
struct Replayed {
    /// By row: why it is still a reject, or None if it has passed.
    rows: HashMap<u64, Option<Refusal>>,
    /// The loads of those that passed as they were, and of those that were corrected.
    loads: BTreeMap<u64, Load>,
}

struct Replay<'a> {
    publisher: Publisher<'a>,
    reader: &'a Rereader,
    sink: Sink<'a>,
    cancel: &'a Cancel,
    buffers: Vec<Buffer<'a>>,
    runners: HashMap<String, Runner>,
    written: Vec<Written>,
    replayed: BTreeMap<u64, Replayed>,
}

/// `is_chosen` picks among the waiting rejects, given each one's load.
pub fn replay(
    store: &Store,
    catalog: &Catalog,
    reader: &Rereader,
    request: &Request,
    is_chosen: impl Fn(u64, &Reject) -> bool,
    cancel: &Cancel,
) -> Result<Run> {
    let (plan, collection) =
        (Plan::ready(store, catalog, &reader.name)?, catalog.collection_number(&reader.name)?);
    if plan.is_external {
        return Err(Error::input(format!(
            "the records of `{}` go to files, which a replay doesn't write",
            reader.name
        ))
        .hint("run the document again, with --reprocess --file"));
    }
    let destinations = Destination::all(catalog, &plan)?;
    let _lease = (!request.dry_run).then(|| store.lease_to_run(collection, &reader.name)).transpose()?;
    let loads = store.read()?.waiting(collection)?;
    let mut run = Run {
        is_replay: true,
        loads: REHEARSED..REHEARSED + 2 * loads.len() as u64,
        ..plan.new_run(catalog, &reader.name, request)?
    };
    if !request.dry_run {
        store.write(|transaction| transaction.begin_run(&mut run, 2 * loads.len() as u64, catalog))?;
    }
    let mut replay = Replay {
        publisher: Publisher::new(catalog, &plan, &destinations),
        reader,
        sink: Sink::of(store, collection, request),
        cancel,
        buffers: destinations.iter().map(Buffer::new).collect(),
        runners: HashMap::new(),
        written: Vec::new(),
        replayed: BTreeMap::new(),
    };
    let (mut after, snapshot) = (run.clone(), store.read()?);
    let mut read_and_publish = || {
        for (first, (number, _)) in run.loads.clone().step_by(2).zip(&loads) {
            let load = snapshot.load(*number)?.unwrap_or_default();
            snapshot.rejects(collection, *number, |mut pack| {
                pack.retain(|reject| !reject.is_settled && is_chosen(*number, reject));
                let (corrected, plain): (Vec<_>, Vec<_>) =
                    pack.into_iter().partition(|reject| reject.original.is_some());
                replay.read(&mut after, (*number, &load), first, &plain)?;
                replay.read(&mut after, (*number, &load), first + 1, &corrected).map(|()| Flow::More)
            })?;
        }
        replay.flush()?;
        match (request.dry_run, request.examples) {
            (false, _) => store.write(|transaction| replay.publish(transaction, &after, &replay.written)),
            (true, None) => Ok(()),
            (true, Some(examples)) => {
                let rehearsal =
                    Rehearsal { store, catalog, destinations: &destinations, written: &replay.written };
                rehearsal
                    .changes(&after, examples, cancel, |transaction, run| {
                        replay.publish(transaction, run, &[])
                    })
                    .map(|changes| after.changes = changes)
            }
        }
    };
    let outcome = read_and_publish();
    drop(snapshot);
    run = if outcome.is_ok() { after } else { run };
    run.conclude(outcome);
    if !request.dry_run {
        store.write(|transaction| transaction.end_run(&run))?;
        destinations.iter().try_for_each(|destination| {
            store.compact(destination.number, Compaction::AsNeeded, cancel).map(drop)
        })?;
    }
    Ok(run)
}

impl Replay<'_> {
    fn read(&mut self, run: &mut Run, (of, load): (u64, &Load), into: u64, rejects: &[Reject]) -> Result<()> {
        let Some(first) = rejects.first() else { return Ok(()) };
        let reread = Reread::of(load, rejects);
        let routed = reread.route(self.reader, self.publisher.plan, &mut self.runners, self.cancel);
        self.cancel.check()?;
        let numbers: Vec<_> = rejects.iter().map(|reject| reject.row).collect();
        let line = |reject: &Reject| {
            reject
                .envelope
                .as_ref()
                .map_or(reject.line, |envelope| envelope.offset.parse().unwrap_or(reject.row))
        };
        let received = |at: usize| rejects[at].envelope.as_ref().map_or(0, |envelope| envelope.received);
        let provenance = Provenance {
            load: into,
            numbers: &numbers,
            lines: &rejects.iter().map(line).collect::<Vec<_>>(),
            is_unbroken: false,
            stream: reread.carriers.as_deref().map(|carriers| (&received as _, carriers)),
        };
        routed
            .arrivals
            .into_iter()
            .for_each(|arrival| self.buffers[arrival.entity].push(arrival, &provenance));

        let (replayed, Counts { loaded, filtered, .. }) =
            (self.replayed.entry(of).or_default(), routed.counts);
        replayed.rows.extend(numbers.iter().map(|row| (*row, None)));
        for (at, refusal) in routed.refusals {
            let still = || Reject {
                envelope: rejects[at].envelope.clone(),
                ..refusal.clone().reject(0, rejects[at].line, String::new())
            };
            run.first_reject.get_or_insert_with(|| format!("{}, {}", load.path, still()));
            replayed.rows.insert(numbers[at], Some(refusal));
        }
        if loaded + filtered > 0 {
            let entities = self.publisher.destinations.iter().map(|destination| destination.number).collect();
            let (is_corrected, counts, follows) = (first.original.is_some(), Counts::default(), Some(of));
            let new = || Load {
                entities,
                is_corrected,
                counts,
                follows,
                delivery: None,
                replays: Vec::new(),
                corrected_lines: Default::default(),
                ..load.clone()
            };
            replayed.loads.entry(into).or_insert_with(new).counts +=
                Counts { read: loaded + filtered, loaded, filtered, rejected: 0 };
        }
        run.counts += routed.counts;
        run.add_counted(&routed.counted);
        run.log.extend(routed.printed.into_iter().take(DETAILS.saturating_sub(run.log.len())));
        if self.buffers.iter().map(Buffer::bytes).sum::<usize>() > BUFFER_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        for (buffer, destination) in self.buffers.iter_mut().zip(self.publisher.destinations) {
            let written =
                buffer.encode().pop().map(|encoded| self.sink.put(destination, encoded)).transpose()?;
            self.written.extend(written.flatten());
        }
        Ok(())
    }

    fn publish(&self, transaction: &Transaction, run: &Run, written: &[Written]) -> Result<()> {
        self.publisher.check_definitions(transaction, run)?;
        let cutoffs = Cutoffs::of(transaction, self.publisher.catalog, run.collection)?;
        for (&of, Replayed { rows, loads }) in &self.replayed {
            for (&number, load) in loads {
                let mut origin = transaction.load(of)?.unwrap_or_default();
                origin.replays.push(number);
                transaction.put_load(of, &origin)?;
                transaction.put_load(number, &Load { run: run.number, ..load.clone() })?;
                transaction.share_fate(of, number, &load.entities)?;
                cutoffs.apply(transaction, number, load.place)?;
            }
            transaction.change_rejects(run.collection, of, |pack| {
                for reject in pack {
                    match rows.get(&reject.row).cloned() {
                        Some(Some(Refusal { node, field, reason })) => {
                            (reject.node, reject.field, reject.reason) = (node, field, reason)
                        }
                        Some(None) => (reject.is_settled, reject.replayed) = (true, Some(run.number)),
                        None => {}
                    }
                }
                Ok(())
            })?;
        }
        written.iter().try_for_each(|each| {
            transaction.list_segment(run.collection, each.entity, each.number, &each.info)
        })?;
        transaction.put_run(run)
    }
}
