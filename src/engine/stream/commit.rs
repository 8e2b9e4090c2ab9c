//! Stores batches in the order that they came: rows, rejects and positions, in one transaction.

use super::{Board, digest::Digest};
use crate::{
    data::{Counts, Error, Result, words},
    engine::{
        buffer::Encoded,
        publish::{DETAILS, Publisher},
        sink::{Sink, Written},
    },
    store::{CollectionState, Delivery, Load, Run, SegmentWriter, Store, Transaction},
};

/// So many rejects in a row are no accident, and stop the stream.
const MOST_IN_A_ROW: u64 = 10_000;
const REJECTS_PER_PACK: usize = 2_048;

pub struct Committer<'a> {
    /// None for a dry run.
    pub store: Option<&'a Store>,
    /// Where a dry run's rows go, and those that have gone there.
    pub drafts: (Sink<'a>, Vec<Written>),
    pub publisher: Publisher<'a>,
    pub board: &'a Board,
    pub stream: &'a str,
    pub run: Run,
    pub unmatched: u64,
    /// The row of the last reject, and how many ended with it in a row.
    pub streak: (u64, u64),
}

impl Committer<'_> {
    pub fn commit(&mut self, digests: &mut [Digest]) -> Result<()> {
        for digest in digests.iter_mut().filter(|_| self.store.is_none()) {
            for (segment, destination) in digest.segments.drain(..).zip(self.publisher.destinations) {
                self.drafts.1.extend(
                    segment.map(|encoded| self.drafts.0.put(destination, encoded)).transpose()?.flatten(),
                );
            }
        }
        let digests = &*digests;
        let Some(last) = digests.last() else { return Ok(()) };
        let (mut run, mut added) = (self.run.clone(), Counts::default());
        for digest in digests {
            added += digest.counts;
            run.add_counted(&digest.counted);
            run.first_reject = run.first_reject.or_else(|| digest.rejects.first().map(ToString::to_string));
            run.unknown
                .extend(digest.unknown.iter().take(DETAILS.saturating_sub(run.unknown.len())).cloned());
            run.log.extend(digest.printed.iter().take(DETAILS.saturating_sub(run.log.len())).cloned());
        }
        run.counts += added;
        let remember = |state: &mut CollectionState| {
            state.positions.insert(self.stream.into(), last.positions.clone());
            (state.arrived, state.stopped, state.synced) =
                (state.arrived.max((added.read > 0).then_some(last.received)), None, None);
            state.note_rows(run.number, added);
            let unknown = digests
                .iter()
                .flat_map(|digest| &digest.unknown)
                .take((10 * DETAILS).saturating_sub(state.unknown.len()));
            state.unknown.extend(unknown.map(|column| (column.clone(), self.stream.into())));
        };
        self.store.iter().try_for_each(|store| {
            store.write(|transaction| {
                self.publisher.check_definitions(transaction, &run)?;
                digests.iter().try_for_each(|digest| self.put_rows(transaction, digest))?;
                let delivery = Delivery {
                    path: self.stream.into(),
                    nth: last.positions.generation,
                    ..Delivery::default()
                };
                let load =
                    Load { time: last.received, delivery: Some(Box::new(delivery)), ..self.load(&run) };
                if added.rejected > 0 {
                    transaction.add_waiting(run.collection, run.loads.start, added.rejected as i64)?;
                }
                transaction.put_load(run.loads.start, &load).and_then(|()| transaction.put_run(&run))?;
                if !self.run.wrote() {
                    self.publisher.release(transaction)?;
                }
                transaction
                    .pass_time(last.received)
                    .and_then(|()| transaction.change_state(run.collection, remember))
            })
        })?;
        self.run = run;
        let mut longest = None;
        for digest in digests {
            // A dry run must not show its positions to the consumer group.
            self.board.note_commit(
                self.store.map(|_| digest.positions.clone()),
                digest.counts.read,
                &digest.rejects,
            );
            self.unmatched += digest.unmatched;
            for reject in &digest.rejects {
                self.streak =
                    (reject.row, if reject.row == self.streak.0 + 1 { self.streak.1 + 1 } else { 1 });
                longest = longest.or((self.streak.1 >= MOST_IN_A_ROW).then_some(reject));
            }
        }
        let stop = |reject: &crate::data::Reject| {
            let field = Some(&reject.field)
                .filter(|field| !field.is_empty())
                .map(|field| format!(".{field}"))
                .unwrap_or_default();
            let message = format!(
                "{} in a row were rejected, at {}{field}",
                words::count(MOST_IN_A_ROW, "message"),
                reject.node
            );
            Error::input(message)
                .hint("see the rejects, fix the mapping or the media type, and start it again")
        };
        longest.map(stop).map_or(Ok(()), Err)
    }

    pub fn load(&self, run: &Run) -> Load {
        Load {
            collection: run.collection,
            run: run.number,
            path: self.stream.into(),
            place: run.started,
            counts: run.counts,
            entities: self.publisher.destinations.iter().map(|destination| destination.number).collect(),
            is_stream: true,
            ..Load::default()
        }
    }

    fn put_rows(&self, transaction: &Transaction, digest: &Digest) -> Result<()> {
        let (collection, load) = (self.run.collection, self.run.loads.start);
        for (segment, destination) in digest.segments.iter().zip(self.publisher.destinations) {
            let Some(Encoded { layout, loads, blocks, .. }) = segment else { continue };
            let mut writer = SegmentWriter::new(collection, layout.clone());
            (writer.info.loads, writer.info.span) = (loads.clone(), Some((digest.received, digest.received)));
            let number = writer.append(transaction, blocks).and_then(|()| writer.finish(transaction))?;
            transaction.list_segment(collection, destination.number, number, &writer.info)?;
        }
        digest
            .rejects
            .chunks(REJECTS_PER_PACK)
            .try_for_each(|pack| transaction.put_rejects(collection, load, pack))
    }
}
