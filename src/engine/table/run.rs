//! One run of a table. What it reads is published as one file would be, together with its cursor.

use xxhash_rust::xxh3::Xxh3;

use super::TableInlet;
use crate::{
    connector::File,
    data::{Error, Kind, Result},
    engine::{
        FileState, FileStatus, Request,
        publish::Publisher,
        run::{self as runs, Runner},
        snapshot::Whole,
    },
    parallel::Cancel,
    store::{Catalog, Progress, Run, Store, Synced},
};

/// An error means that no run started. How a run that did start went is in its record.
pub fn run(
    store: &Store,
    catalog: &Catalog,
    inlet: &TableInlet,
    request: &Request,
    cancel: &Cancel,
    show: &(dyn Fn(Progress) + Sync),
) -> Result<Run> {
    if !request.files.is_empty() {
        return Err(Error::new(
            Kind::Usage,
            format!("`{}` reads a table, and has no files to choose", inlet.name),
        ));
    }
    runs::conduct(store, catalog, inlet, request, cancel, show, |runner, run| {
        if inlet.cursor.is_some() && runner.loader.plan.entities.values().any(|target| target.by_row_id) {
            return Err(Error::definition("rowId() cannot tell apart the rows that a cursor reads")
                .hint("map the table's key to the id"));
        }
        let last = store.read()?.last_run(run.collection, false)?;
        runner.begin(run, 1, |_| Ok(true))?;
        runner.plan_for(run, 0, 0);
        let outcome = runner.read_table(run);
        run.conclude(outcome);
        // A run that follows a failed one is kept, since it shows the recovery.
        let went_well = |run: &Run| run.error.is_none() && run.finished.is_some();
        let is_idle =
            request.scheduled && !run.wrote() && went_well(run) && last.as_ref().is_none_or(went_well);
        runner.end(run)?;
        if is_idle {
            store.write(|transaction| transaction.forget_run(run))?;
            run.number = 0;
        }
        Ok(())
    })
}

impl Runner<'_, TableInlet> {
    fn read_table(&self, run: &mut Run) -> Result<()> {
        let (inlet, snapshot) = (self.loader.inlet, self.store.read()?);
        let (state, entry) =
            (snapshot.state(run.collection)?, snapshot.files(run.collection)?.remove(inlet.origin()));
        let stored = inlet.own_cursor(state.cursor).filter(|_| !self.request.reprocess);
        let stored =
            stored.map(|cursor| snapshot.seen(run.collection).map(|seen| (cursor, seen))).transpose()?;
        drop(snapshot);

        let (mut session, selection) = inlet.open(self.loader.cancel)?;
        let mut increment =
            inlet.cursor.as_ref().map(|_| inlet.increment(&mut *session, &selection, stored)).transpose()?;
        run.warnings.extend(increment.as_mut().and_then(|increment| increment.warning.take()));
        let selects =
            increment.as_ref().map_or(vec![selection.all.clone()], |increment| increment.selects.clone());
        let mut content = Xxh3::new();
        let (reading, written) = self.loader.pump(usize::MAX, |jobs| {
            let reader = inlet.reader(&selection.stated);
            let (mut feed, mut rows) =
                (self.loader.feed(&reader, (inlet.origin(), 0), run.loads.start, None, jobs), 0);
            for select in &selects {
                session.read(select, &selection.stated, &mut |mut cells| {
                    increment.iter_mut().for_each(|increment| increment.sift(&mut cells));
                    cells.feed(&mut content);
                    let first = rows + 1;
                    rows += cells.len() as u64;
                    if cells.is_empty() { Ok(()) } else { feed.send(cells.into_chunk(first)) }
                })?;
            }
            Ok::<_, Error>(feed.reading)
        })?;
        drop(session);
        let mut tally = self.loader.conclude(&*reading?).map_err(|miss| miss.error)?;
        tally.content = content.digest128();

        let file =
            File { path: inlet.origin().into(), size: 0, modified: run.started, version: String::new() };
        let status = FileStatus {
            file,
            state: FileState::New,
            entry: entry.unwrap_or_default(),
            moved_from: None,
            delivery: 0,
        };
        let same = state.snapshot.filter(|(before, _)| *before == tally.content && increment.is_none());
        let is_loaded =
            status.entry.loaded.as_ref().is_some_and(|loaded| loaded.mapping == self.publisher.mapping);
        let (cursor, is_whole) =
            (increment.map(|increment| increment.finish()), inlet.cursor.is_none() || self.request.reprocess);
        let is_unchanged =
            same.is_some_and(|(_, has_withdrawn)| is_loaded && (has_withdrawn || !self.request.force));
        let mut synced = Synced { time: run.started, awaiting: 1, ..Synced::default() };
        if (is_unchanged && !self.request.reprocess) || (!is_whole && tally.counts.read == 0) {
            run.notes.push("no row is new or changed".into());
            // Its rejects are those that are waiting already.
            return self.record(|transaction| {
                transaction.change_state(run.collection, |state| {
                    state.synced = Some(Synced { awaiting: 0, ..synced })
                })?;
                cursor
                    .iter()
                    .try_for_each(|(cursor, seen)| transaction.put_cursor(run.collection, Some(cursor), seen))
            });
        }
        let (publisher, outcomes) =
            (Publisher { cursor: cursor.as_ref(), ..self.publisher }, vec![(&status, Ok(tally))]);
        if is_whole {
            let whole = Whole {
                is_repeat: same.is_some(),
                is_vetted: same.is_some_and(|(_, has_withdrawn)| has_withdrawn),
            };
            self.publish_whole(publisher, whole, run, &mut synced, outcomes, &written)?;
        } else {
            self.publish(publisher, run, &mut synced, &outcomes, &written)?;
        }
        self.compact(run);
        Ok(())
    }
}
