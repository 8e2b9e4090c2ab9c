//! Makes files visible: their segments, their ledger entries and the run's counts, in one transaction.

use super::{
    FileState, FileStatus, Plan,
    buffer::Destination,
    load::Miss,
    sink::Written,
    snapshot::{self, Cutoffs, Whole},
    tally::Tally,
};
use crate::{
    data::{Counts, Error, Result},
    store::{
        Catalog, CollectionState, Cursor, FailedFile, Failure, FileEntry, Load, Loaded, Run, Synced,
        Transaction, Withdrawal,
    },
};

/// How much of each kind of detail a run's record keeps.
pub const DETAILS: usize = 100;

#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    /// The definitions as they were when the run started.
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    pub destinations: &'a [Destination],
    pub mapping: u64,
    /// For a snapshot: its delivery, and whether it withdraws what it lacks.
    pub whole: Option<(Whole, bool)>,
    /// For a table: how far it has been read, and the rows within its look-back.
    pub cursor: Option<&'a (Cursor, Vec<u64>)>,
}

pub type Outcome<'a> = (&'a FileStatus, super::load::Outcome);

/// Adds what came of some files to a run's record, and to the counts of its listing.
pub fn account(run: &mut Run, synced: &mut Synced, outcomes: &[Outcome<'_>]) {
    for (status, outcome) in outcomes {
        synced.awaiting -= u64::from(status.state.is_pending());
        synced.failed =
            synced.failed + u64::from(outcome.is_err()) - u64::from(status.state == FileState::Failed);
        synced.first_failed.take_if(|path| *path == status.file.path);
        synced.first_failed =
            synced.first_failed.take().or_else(|| outcome.is_err().then(|| status.file.path.clone()));

        match outcome {
            Ok(tally) => tally.add_to(run, &status.file.path),
            Err(Miss { error, .. }) => {
                run.failed_files += 1;
                run.failures.extend(
                    (run.failures.len() < DETAILS)
                        .then(|| FailedFile { path: status.file.path.clone(), reason: error.to_string() }),
                );
            }
        }
    }
}

/// Notes what the files say about the collection as a whole.
fn remember(state: &mut CollectionState, run: &Run, outcomes: &[Outcome<'_>]) {
    let mut added = Counts::default();
    outcomes.iter().flat_map(|(_, outcome)| outcome).for_each(|tally| added += tally.counts);
    state.note_rows(run.number, added);
    for (status, tally) in
        outcomes.iter().filter_map(|(status, outcome)| Some((status, outcome.as_ref().ok()?)))
    {
        state.arrived = state.arrived.max(
            (tally.counts.read > 0
                && status.entry.loaded.as_ref().is_none_or(|loaded| loaded.content != tally.content))
            .then_some(run.started),
        );
        state.unknown.extend(
            tally
                .unknown
                .iter()
                .take((10 * DETAILS).saturating_sub(state.unknown.len()))
                .map(|column| (column.clone(), status.file.path.clone())),
        );
        state.missing.clone_from(&run.missing);
    }
}

impl<'a> Publisher<'a> {
    /// With no fingerprint, snapshot or cursor.
    pub fn new(catalog: &'a Catalog, plan: &'a Plan, destinations: &'a [Destination]) -> Self {
        Self { catalog, plan, destinations, mapping: 0, whole: None, cursor: None }
    }

    pub fn publish(
        &self,
        transaction: &Transaction,
        run: &mut Run,
        synced: &Synced,
        outcomes: &[Outcome<'_>],
        written: &[Written],
    ) -> Result<()> {
        self.check_definitions(transaction, run)?;
        let first_time = transaction.take_times(outcomes.len() as u64)?;
        let (cutoffs, mut cutoff) = (Cutoffs::of(transaction, self.catalog, run.collection)?, first_time);
        for (time, (status, outcome)) in (first_time..).zip(outcomes) {
            let version = status.file.version.clone();
            let entry = match outcome {
                Ok(tally) => {
                    let place = self.put_load(transaction, run, status, tally, time)?;
                    cutoffs.apply(transaction, tally.load, place)?;
                    cutoff = cutoff.min(place);
                    let Tally { load, content, counts, .. } = *tally;
                    FileEntry {
                        loaded: Some(Loaded {
                            load,
                            version,
                            size: status.file.size,
                            modified: status.file.modified,
                            content,
                            mapping: self.mapping,
                            counts,
                            is_undone: false,
                        }),
                        failure: None,
                        ..status.entry.clone()
                    }
                }
                Err(Miss { error, is_lasting }) => FileEntry {
                    failure: Some(Failure {
                        version,
                        revision: is_lasting.then_some(run.revision),
                        reason: error.to_string(),
                    }),
                    ..status.entry.clone()
                },
            };
            transaction.put_file(run.collection, &status.file.path, &entry)?;
        }
        // A segment can hold rows of files that failed, beside those of files that didn't.
        let published: std::collections::BTreeSet<u64> =
            outcomes.iter().flat_map(|(_, outcome)| outcome).map(|tally| tally.load).collect();
        for Written { entity, number, info, .. } in
            written.iter().filter(|segment| !segment.info.loads.is_disjoint(&published))
        {
            transaction.list_segment(run.collection, *entity, *number, info)?;
            info.loads
                .difference(&published)
                .try_for_each(|failed| transaction.withdraw(*entity, Withdrawal::for_good(*failed)))?;
        }
        if self.whole.is_some_and(|(_, withdraws)| withdraws) {
            run.cutoff =
                Some((cutoff, self.destinations.iter().map(|destination| destination.number).collect()));
            snapshot::cut_off(transaction, self.catalog, run)?;
        }
        let digest =
            snapshot::digest(outcomes.iter().flat_map(|(_, outcome)| outcome).map(|tally| tally.content));
        transaction.change_state(run.collection, |state| {
            state.snapshot = self
                .whole
                .map(|(whole, withdraws)| (digest, withdraws || whole.is_vetted))
                .or(state.snapshot);
            state.synced = Some(synced.clone());
            remember(state, run, outcomes)
        })?;
        self.cursor
            .iter()
            .try_for_each(|(cursor, seen)| transaction.put_cursor(run.collection, Some(cursor), seen))?;
        transaction.put_run(run)
    }

    /// Lets go of what has just become too old to be brought back.
    pub fn release(&self, transaction: &Transaction) -> Result<()> {
        self.destinations.iter().try_for_each(|destination| transaction.release(destination.number))?;
        transaction.release_rejects()
    }

    /// Records a load, withdraws those that it replaces, and gives its place.
    fn put_load(
        &self,
        transaction: &Transaction,
        run: &mut Run,
        status: &FileStatus,
        tally: &Tally,
        time: i64,
    ) -> Result<i64> {
        let (loaded, mut place, mut has_older) = (status.entry.loaded.as_ref(), time, false);
        let is_again = |loaded: &&Loaded| {
            loaded.content == tally.content && self.whole.is_none_or(|(whole, _)| whole.is_repeat)
        };
        for (number, earlier) in
            loaded.filter(is_again).map_or(Ok(Vec::new()), |loaded| transaction.readings(loaded.load))?
        {
            transaction.withdraw_load(Withdrawal::by(run, number), |_| true)?;
            (place, has_older) = (earlier.place, earlier.follows.is_some());
            let Some(mut its_run) = transaction.run(earlier.run)? else { continue };
            if its_run.reprocessed_by.insert(run.number) {
                transaction.put_run(&its_run)?;
            }
        }
        let by_row_id =
            self.plan.entities.values().zip(self.destinations).filter(|(target, _)| target.by_row_id);
        let (by_row_id, oldest): (Vec<u64>, _) = (
            by_row_id.map(|(_, destination)| destination.number).collect(),
            transaction.oldest_kept(run.collection)?,
        );
        if has_older
            && self.whole.is_none()
            && by_row_id.len() < self.destinations.len()
            && run.notes.len() < DETAILS
        {
            run.notes.push(format!("rows from earlier versions of {} stay as they were mapped then; undoing their runs removes them", status.file.path));
        }
        // A document that is a reject has given nothing to take the place of its earlier version.
        let is_empty_handed = self.plan.lowered.is_some() && tally.counts.rejected > 0;
        let mut next = loaded.filter(|_| !by_row_id.is_empty() && !is_empty_handed).map(|loaded| loaded.load);
        // The version before may be undone, and the one before that must not count again then.
        while let Some((number, earlier)) = next
            .map(|number| transaction.load(number))
            .transpose()?
            .flatten()
            .and_then(|load| Some((next?, load)))
        {
            transaction.withdraw_load(Withdrawal::by(run, number), |entity| by_row_id.contains(&entity))?;
            let is_final = earlier.run < oldest
                && earlier.counts.loaded > 0
                && transaction.run(earlier.run)?.is_none_or(|run| !run.is_undone);
            next = earlier.follows.filter(|_| !is_final);
        }
        let load = Load {
            collection: run.collection,
            run: run.number,
            path: status.file.path.clone(),
            place,
            time,
            counts: tally.counts,
            entities: self.destinations.iter().map(|destination| destination.number).collect(),
            mapping: self.mapping,
            is_increment: self.cursor.is_some(),
            follows: loaded.map(|loaded| loaded.load),
            delivery: tally.delivery.clone(),
            corrected_lines: tally.corrected.clone(),
            ..Load::default()
        };
        if tally.delivery.is_some() {
            transaction.add_waiting(run.collection, tally.load, tally.counts.rejected as i64)?;
        }
        transaction.put_load(tally.load, &load).map(|()| place)
    }

    /// Renames and new fields don't matter, since data is stored under numbers.
    pub fn check_definitions(&self, transaction: &Transaction, run: &Run) -> Result<()> {
        let changed = |what: String| Err(Error::definition(format!("{what} during the run")));
        if transaction.revision()? == self.catalog.revision {
            return Ok(());
        }
        let now = transaction.catalog()?;
        if now.collection_name(run.collection).is_none() {
            return changed(format!("collection `{}` was deleted", run.name));
        }
        for (name, destination) in self.plan.entities.keys().zip(self.destinations) {
            let Some((present_name, numbers)) = now.entity_numbered(destination.number) else {
                return changed(format!("entity `{name}` was deleted"));
            };
            let before = self.catalog.entity_numbers(name)?;
            for field in now.pipeline.entity(present_name)?.all_fields() {
                let number = numbers.field(&field.name)?;
                let retyped = match destination.layout.iter().find(|(stored, _)| *stored == number) {
                    Some((_, ty)) => ty.bare() != field.ty.bare(),
                    None => before
                        .fields
                        .get(&field.name)
                        .is_some_and(|old| !numbers.fields.values().any(|kept| kept == old)),
                };
                if retyped {
                    return changed(format!("`{name}.{}` changed its type", field.name));
                }
            }
        }
        Ok(())
    }
}
