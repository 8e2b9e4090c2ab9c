//! A collection that delivers everything each time, and so withdraws what its feed gave before.

use std::collections::BTreeSet;

use super::{FileState, FileStatus, Inlet, Request, choice, sink::Rehearsal};
use crate::{
    data::{Error, Kind, Result, words},
    parallel::{Cancel, Flow},
    query::Difference,
    store::{Catalog, Run, Transaction, Withdrawal},
};

/// One delivery of everything.
#[derive(Clone, Copy)]
pub struct Whole {
    /// Whether these very files were the last one too, so that they keep their place.
    pub is_repeat: bool,
    /// Whether that one has already withdrawn what they lack.
    pub is_vetted: bool,
}

pub fn digest(contents: impl Iterator<Item = u128>) -> u128 {
    contents.fold(0, u128::wrapping_add)
}

/// All of the files or none. `last` is what the collection remembers of its last snapshot.
pub fn choose<'a>(
    inlet: &Inlet,
    statuses: &'a [FileStatus],
    request: &Request,
    last: Option<(u128, bool)>,
    run: &mut Run,
) -> Result<(Vec<&'a FileStatus>, Option<Whole>)> {
    if !request.files.is_empty() {
        return Err(Error::new(
            Kind::Usage,
            format!("`{}` is a snapshot, whose files are read all together", run.name),
        ));
    }
    let (files, earlier): (Vec<_>, Vec<_>) = statuses.iter().partition(|status| status.state.is_listed());
    if files.is_empty() && request.reprocess {
        return Ok((
            earlier
                .into_iter()
                .filter(|status| status.state == FileState::Archived && !status.is_undone())
                .collect(),
            None,
        ));
    }
    let loaded = files.iter().map(|status| {
        status
            .entry
            .loaded
            .as_ref()
            .filter(|_| status.state == FileState::Loaded)
            .map(|loaded| loaded.content)
    });
    let same = loaded
        .collect::<Option<Vec<_>>>()
        .and_then(|contents| last.filter(|(before, _)| *before == digest(contents.into_iter())));
    let is_outrun = |newest: &&FileStatus| {
        inlet.keeps_newest && earlier.iter().any(|other| other.file.modified > newest.file.modified)
    };
    let (remarks, why) = match same {
        _ if files.is_empty() => (&mut run.notes, "there are no files"),
        Some((_, has_withdrawn)) if !request.reprocess && (has_withdrawn || !request.force) => {
            (&mut run.notes, "no file is new, changed or gone")
        }
        _ if !request.force && files.iter().any(is_outrun) => (
            &mut run.warnings,
            "the newest file is older than one that was loaded; --force takes it all the same",
        ),
        _ if files.iter().any(|status| choice::is_unsettled(inlet, status, request, run.started)) => {
            (&mut run.notes, "a file changed in the last minute, so the snapshot will be taken later")
        }
        _ if !request.retry
            && !request.reprocess
            && files.iter().any(|status| choice::would_fail_again(status, run.revision)) =>
        {
            (&mut run.warnings, "the snapshot is left until its failed file is changed or retried")
        }
        _ => {
            run.notes.extend(
                files
                    .iter()
                    .any(|status| status.is_undone())
                    .then(|| "files of a run that was undone are in the snapshot again".into()),
            );
            return Ok((
                files,
                Some(Whole {
                    is_repeat: same.is_some(),
                    is_vetted: same.is_some_and(|(_, has_withdrawn)| has_withdrawn),
                }),
            ));
        }
    };
    remarks.push(why.into());
    Ok((Vec::new(), None))
}

fn feed_of(catalog: &Catalog, collection: u64) -> Vec<u64> {
    let feeds = catalog.feeds();
    feeds
        .iter()
        .filter(|(_, feed)| Some(*feed) == feeds.get(&collection))
        .map(|(member, _)| *member)
        .collect()
}

/// Withdraws what the run's feed gave before its cutoff.
pub fn cut_off(transaction: &Transaction, catalog: &Catalog, run: &Run) -> Result<()> {
    let (Some((cutoff, entities)), feed, mut loads) =
        (&run.cutoff, feed_of(catalog, run.collection), BTreeSet::new())
    else {
        return Ok(());
    };
    for &entity in entities {
        loads.extend(transaction.segments(entity)?.into_values().flat_map(|info| info.loads));
    }
    for &collection in &feed {
        loads.extend(transaction.with_rejects(collection)?.into_iter().map(|(load, _)| load));
    }
    for number in loads {
        if transaction
            .load(number)?
            .is_some_and(|load| feed.contains(&load.collection) && load.place < *cutoff)
        {
            transaction.withdraw_load(Withdrawal::by(run, number), |entity| entities.contains(&entity))?;
        }
    }
    Ok(())
}

/// The snapshots that have a say over a load which is given an earlier place in a collection's feed.
pub struct Cutoffs(Vec<Run>);

impl Cutoffs {
    pub fn of(transaction: &Transaction, catalog: &Catalog, collection: u64) -> Result<Self> {
        let mut runs = Vec::new();
        for member in feed_of(catalog, collection) {
            if transaction.state(member)?.snapshot.is_some() {
                let oldest = transaction.oldest_kept(member)?;
                transaction.runs_of(member, |run| {
                    let is_final = run.cutoff.is_some() && run.number < oldest && !run.is_undone;
                    runs.extend(run.cutoff.is_some().then_some(run));
                    if is_final { Flow::Enough } else { Flow::More }
                })?;
            }
        }
        Ok(Self(runs))
    }

    pub fn apply(&self, transaction: &Transaction, load: u64, place: i64) -> Result<()> {
        for run in &self.0 {
            let Some((_, entities)) = run.cutoff.as_ref().filter(|(cutoff, _)| place < *cutoff) else {
                continue;
            };
            transaction.withdraw_load(Withdrawal::by(run, load), |entity| entities.contains(&entity))?;
        }
        Ok(())
    }
}

/// Refuses a snapshot that lacks over half of its feed's ids, since it is more likely cut short than right.
pub fn guard(
    rehearsal: &Rehearsal<'_>,
    run: &Run,
    cancel: &Cancel,
    publish: impl FnOnce(&Transaction, &mut Run) -> Result<()>,
) -> Result<()> {
    let Rehearsal { store, catalog, .. } = rehearsal;
    let (differences, snapshot, feed) =
        (rehearsal.differences(run, publish)?, store.read()?, feed_of(catalog, run.collection));
    for (name, mut difference) in
        differences.into_iter().filter(|(_, each)| each.withdrawn[0] != each.withdrawn[1])
    {
        for load in
            snapshot.segments(catalog.entities[name].number)?.into_values().flat_map(|info| info.loads)
        {
            if snapshot.load(load)?.is_none_or(|load| !feed.contains(&load.collection)) {
                difference.withdrawn.iter_mut().for_each(|side| _ = side.insert(load));
            }
        }
        let changes =
            Difference { ids_only: true, ..difference }.changes(&snapshot, catalog, name, cancel)?;
        if changes.removed > changes.unchanged {
            let (removed, all) =
                (words::grouped(changes.removed), words::count(changes.removed + changes.unchanged, "id"));
            return Err(Error::input(format!(
                "nothing was published, since the snapshot lacks {removed} of its feed's {all} in `{name}`"
            ))
            .hint("check that nothing is missing from it; if so, run it with --force"));
        }
    }
    Ok(())
}
