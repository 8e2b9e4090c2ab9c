//! What a run has changed, and taking it back.

use super::Workspace;
use crate::{
    data::{Changes, Error, Result},
    parallel::Cancel,
    query::Difference,
    store::{Run, Transaction},
};

impl Workspace {
    /// A run that wrote something, and is recent enough for what it replaced to be kept.
    fn kept_run(&self, number: u64) -> Result<Run> {
        let (run, snapshot) = (self.past_run(number)?, self.store.read()?);
        let catalog = snapshot.catalog()?;
        let refuse = |why: String| Err(Error::input(format!("run {number} {why}")));
        match catalog.collection_name(run.collection) {
            None => refuse(format!("is of `{}`, which has been deleted", run.name)),
            Some(_) if !run.wrote() => refuse("wrote nothing".into()),
            Some(name) if number < snapshot.oldest_kept(run.collection)? => {
                refuse(format!("is too old: what it takes to undo it is gone, since it fell out of the `keep-runs` of `{name}`")).map_err(|error| error.hint("to keep more from now on, raise the collection's `keep-runs`"))
            }
            Some(name) => Ok(Run { name: name.into(), ..run }),
        }
    }

    /// The records as they would be without a run, against how they are with it. `backwards` gives the reverse.
    pub fn diff(
        &self,
        number: u64,
        backwards: bool,
        examples: usize,
        cancel: &Cancel,
    ) -> Result<Vec<Changes>> {
        let (run, snapshot, mut all) = (self.kept_run(number)?, self.store.read()?, Vec::new());
        let (catalog, loads) = (snapshot.catalog()?, snapshot.loads(run.loads.clone())?);
        for (name, numbers) in &catalog.entities {
            let mut withdrawn = snapshot.withdrawn_around(&run, numbers.number)?;
            let is_reached = loads.iter().any(|load| load.entities.contains(&numbers.number))
                || !withdrawn[1].is_subset(&withdrawn[0]);
            withdrawn.rotate_left(backwards.into());
            let difference = Difference { withdrawn, examples, ..Difference::default() };
            all.extend(
                is_reached.then(|| difference.changes(&snapshot, &catalog, name, cancel)).transpose()?,
            );
        }
        Ok(all)
    }

    /// Undoes a run, or redoes it.
    pub fn turn(&self, number: u64, undo: bool, dry_run: bool) -> Result<Run> {
        let Run { collection, name, is_stream, .. } = self.kept_run(number)?;
        let paused = |error: Error| if is_stream { error.hint("pause it first") } else { error };
        let lease = self.store.lease_to_run(collection, &name).map_err(paused)?;
        self.kept_run(number)?;
        let turn = |transaction: &Transaction| {
            let run = transaction.run(number)?.unwrap_or_default();
            if run.is_undone == undo {
                return Err(Error::input(format!(
                    "run {number} is {}",
                    if undo { "undone already" } else { "not undone" }
                )));
            }
            for &later in &run.reprocessed_by {
                if transaction.run(later)?.is_some_and(|later| !later.is_undone) {
                    return Err(Error::input(format!(
                        "run {later} has read the files of run {number} again"
                    ))
                    .hint(format!("undo run {later} first")));
                }
            }
            let run = Run { is_undone: undo, ..run };
            run.is_replay.then(|| turn_rejects(transaction, &run)).transpose()?;
            transaction.turn(&run).map(|()| run)
        };
        let mut run = if dry_run { self.store.rehearse(turn) } else { self.store.write(turn) }?;
        drop(lease);
        run.warnings = (!dry_run)
            .then(|| self.alert(&self.catalog()?, &name))
            .and_then(Result::err)
            .map(|error| error.to_string())
            .into_iter()
            .collect();
        Ok(run)
    }
}

/// The rows of a replay that is undone are waiting again.
fn turn_rejects(transaction: &Transaction, run: &Run) -> Result<()> {
    let (loads, mut turned) = (transaction.with_replays(run.loads.clone())?, 0);
    let origins: std::collections::BTreeSet<u64> =
        loads.iter().filter_map(|(_, load)| load.follows).collect();
    for origin in origins {
        transaction.change_rejects(run.collection, origin, |pack| {
            for reject in pack.iter_mut().filter(|reject| reject.replayed == Some(run.number)) {
                (reject.is_settled, turned) = (!run.is_undone, turned + 1);
            }
            Ok(())
        })?;
    }
    match run.is_undone || turned == run.counts.read - run.counts.rejected {
        true => Ok(()),
        false => Err(Error::input(format!(
            "some rows of run {} have since been replayed, corrected or dismissed",
            run.number
        ))
        .hint("replay what is waiting")),
    }
}
