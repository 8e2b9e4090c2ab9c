//! One run of one collection, from choosing its files to recording how it ended.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::RecvTimeoutError;

use super::{
    FileState, FileStatus, Inlet, PATH, Plan,
    buffer::Destination,
    fingerprint,
    load::{Gauge, LOADS_PER_FILE, Loader},
    publish::{Publisher, account},
    survey,
};
use crate::{
    connector,
    data::{Error, Kind, Result, time, words},
    parallel::{self, Cancel},
    store::{Catalog, Compaction, FileEntry, Loaded, Progress, Run, RunState, Store, Transaction},
};

/// Small files share segments and a transaction, up to this many files or bytes.
const WAVE: (usize, u64) = (4096, 64 << 20);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only these, by path or by name. All when it is empty.
    pub files: Vec<String>,
    /// Read loaded files again, in place of what they gave before.
    pub reprocess: bool,
    pub dry_run: bool,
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
    let (name, started) = (&inlet.name, Instant::now());
    let (plan, collection) = (Plan::compile(&catalog.pipeline, name)?, catalog.collection_number(name)?);
    let destinations = plan
        .entities
        .iter()
        .map(|(name, target)| Destination::of(catalog, name, target))
        .collect::<Result<Vec<_>>>()?;
    let busy = || {
        Error::input(format!("collection `{name}` is already running"))
            .hint("wait for that run, or cancel it in the studio")
    };
    let lease = (!request.dry_run).then(|| store.lease(collection)?.ok_or_else(busy)).transpose()?;
    let mut run = Run {
        collection,
        name: name.clone(),
        started: time::now(),
        revision: catalog.revision,
        routes: plan.routes.clone(),
        ..Run::default()
    };
    let publisher = Publisher {
        catalog,
        plan: &plan,
        destinations: &destinations,
        mapping: fingerprint(&plan, catalog, name)?,
    };
    let ledger = if store.exists() { store.read()?.files(collection)? } else { BTreeMap::new() };
    let (statuses, listed) = survey(inlet, ledger, u64::MAX)
        .map_or_else(|error| (Vec::new(), Err(error)), |statuses| (statuses, Ok(())));
    let chosen = if listed.is_ok() {
        choose(&statuses, request, publisher.mapping, &mut run.notes)?
    } else {
        Vec::new()
    };
    run.loads = 0..LOADS_PER_FILE * chosen.len() as u64;
    if !request.dry_run {
        store.write(|transaction| {
            statuses.iter().try_for_each(|status| note_if_touched(transaction, collection, status))?;
            transaction.begin_run(&mut run, LOADS_PER_FILE * chosen.len() as u64, catalog)
        })?;
    }

    // Stopping this run must not stop others that share the caller's `cancel`.
    let (gauge, stop, number) = (Gauge::default(), Cancel::default(), run.number);
    let loader = Loader {
        inlet,
        plan: &plan,
        destinations: &destinations,
        store: (!request.dry_run).then_some((store, collection)),
        cancel: &stop,
        gauge: &gauge,
    };
    let total_bytes = chosen.iter().map(|status| status.file.size).sum();
    let watch = || {
        let progress = Progress {
            run: number,
            rows: gauge.rows.load(Ordering::Relaxed),
            bytes: gauge.bytes(),
            total_bytes,
            seconds: started.elapsed().as_secs_f64(),
        };
        lease.iter().for_each(|lease| lease.report(&progress));
        show(progress);
        if cancel.is_cancelled() || lease.as_ref().is_some_and(|lease| lease.asked_to_stop()) {
            stop.cancel();
        }
    };
    let outcome = every_so_often(watch, || {
        listed?;
        load_all(&loader, &publisher, &chosen, &mut run)?;
        // The records are safe by now, and the next run compacts what this one couldn't.
        let wrote = destinations.iter().filter(|_| run.files > 0 && !request.dry_run);
        let uncompacted = wrote
            .filter_map(|destination| store.compact(destination.number, Compaction::AsNeeded, &stop).err());
        let notes: Vec<_> = uncompacted.map(|error| format!("compacting stopped: {error}")).collect();
        run.notes.extend(notes);
        Ok(())
    });
    run.finished = Some(time::now());
    (run.state, run.error) = match outcome {
        Ok(()) => (if run.failed_files == 0 { RunState::Completed } else { RunState::Failed }, None),
        Err(Error { kind: Kind::Cancelled, .. }) => (RunState::Cancelled, None),
        Err(error) => (RunState::Failed, Some(error.to_string())),
    };
    if !request.dry_run {
        store.write(|transaction| transaction.end_run(&run))?;
    }
    Ok(run)
}

/// Noting that a file was touched or moved spares the next run reading it to compare.
fn note_if_touched(
    transaction: &Transaction,
    collection: u64,
    FileStatus { file, state, entry, moved_from }: &FileStatus,
) -> Result<()> {
    let touched = |loaded: &&Loaded| {
        *state == FileState::Loaded && (loaded.version != file.version || moved_from.is_some())
    };
    let Some(loaded) = entry.loaded.as_ref().filter(touched) else { return Ok(()) };
    moved_from.iter().try_for_each(|from| transaction.move_file(collection, from, &file.path, loaded))?;
    let loaded = Loaded { version: file.version.clone(), modified: file.modified, ..loaded.clone() };
    transaction.put_file(collection, &file.path, &FileEntry { loaded: Some(loaded), failure: None })
}

/// Calls `watch` from another thread, at once and then regularly, for as long as `work` takes.
fn every_so_often<T>(watch: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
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

fn load_all(
    loader: &Loader<'_>,
    publisher: &Publisher<'_>,
    mut files: &[&FileStatus],
    run: &mut Run,
) -> Result<()> {
    let mut loads = run.loads.clone();
    while !files.is_empty() {
        let mut bytes = 0;
        let count = files.iter().take(WAVE.0).take_while(|status| {
            bytes += status.file.size;
            bytes <= WAVE.1
        });
        let wave = files.split_off(..count.count().max(1)).expect("the wave is among the files");
        let (tallies, written) =
            loader.load(&wave.iter().map(|status| &status.file).collect::<Vec<_>>(), &mut loads)?;
        let (outcomes, mut after): (Vec<_>, _) = (wave.iter().copied().zip(tallies).collect(), run.clone());
        account(&mut after, &outcomes);
        if let Some((store, _)) = loader.store {
            store.write(|transaction| publisher.publish(transaction, &after, &outcomes, &written))?;
        }
        *run = after;
    }
    Ok(())
}

/// The files to read, in order. What is passed over goes into `notes`.
fn choose<'a>(
    statuses: &'a [FileStatus],
    request: &Request,
    mapping: u64,
    notes: &mut Vec<String>,
) -> Result<Vec<&'a FileStatus>> {
    let mut named = HashSet::new();
    let present: BTreeSet<&str> = statuses
        .iter()
        .filter(|status| status.state != FileState::Gone)
        .map(|status| status.file.path.as_str())
        .collect();
    for asked in &request.files {
        let cleaned = connector::clean(asked).unwrap_or_else(|_| asked.clone());
        // A name alone will do, and so will a path from somewhere above the system's root.
        let ends =
            |long: &str, short: &str| long.strip_suffix(short).is_some_and(|before| before.ends_with('/'));
        let matches: Vec<&str> = match present.get(cleaned.as_str()) {
            Some(path) => vec![path],
            None => {
                present.iter().copied().filter(|path| ends(path, &cleaned) || ends(&cleaned, path)).collect()
            }
        };
        match matches.as_slice() {
            [path] => named.insert(*path),
            [] => {
                return Err(Error::input(words::no_such("file", asked, present.iter().copied()))
                    .hint(format!("it has to be within the collection's `{}`", PATH.key)));
            }
            several => return Err(Error::input(format!("`{asked}` could be {}", words::some_of(several)))),
        };
    }
    let considered = statuses
        .iter()
        .filter(|status| request.files.is_empty() || named.contains(status.file.path.as_str()));
    let (chosen, left): (Vec<_>, Vec<_>) = considered.partition(|status| {
        status.state.is_pending() || (request.reprocess && status.state == FileState::Loaded)
    });
    let (gone, loaded): (Vec<&FileStatus>, Vec<_>) =
        left.into_iter().partition(|status| status.state == FileState::Gone);
    if request.reprocess && !gone.is_empty() {
        notes.push(format!(
            "rows stay from files that are gone: {}",
            words::some_of(gone.iter().map(|status| &status.file.path))
        ));
    }
    match loaded.iter().filter(|status| status.is_stale(mapping)).count() {
        0 if chosen.is_empty() && loaded.is_empty() => notes.push("there are no files".into()),
        0 if chosen.is_empty() => notes.push("no file is new or changed".into()),
        0 => {}
        stale => notes.push(format!(
            "the mapping has changed since {} loaded; reprocess to apply it",
            words::count(stale, "file")
        )),
    }
    Ok(chosen)
}
