//! Rejects, kept in compressed packs under the load that they belong to.

use std::ops::Range;

use redb::ReadableTable;

use super::{
    Snapshot, Transaction,
    codec::{self, Cursor, Effort},
    database::{LOADS, REJECTS, WAITING, decode, encode, under},
    segment::{sealed, undecodable, unsealed},
};
use crate::{
    data::{Reject, Result},
    parallel::Flow,
};

impl Snapshot {
    /// The loads of a collection that have rejects waiting, and how many each has.
    pub fn waiting(&self, collection: u64) -> Result<Vec<(u64, u64)>> {
        let table = self.0.open_table(WAITING)?;
        table
            .range(under(collection))?
            .map(|entry| Ok(entry.map(|(key, count)| (key.value().1, count.value()))?))
            .collect()
    }

    /// Hands over a load's rejects in the order of their rows.
    pub fn rejects(
        &self,
        collection: u64,
        load: u64,
        mut take: impl FnMut(Reject) -> Result<Flow>,
    ) -> Result<Flow> {
        for entry in self.0.open_table(REJECTS)?.range((collection, load, 0)..(collection, load + 1, 0))? {
            let bytes = unsealed(entry?.1.value().to_vec())?;
            for reject in decode::<Vec<Reject>>(
                &Cursor(&bytes).frame().and_then(|frame| frame.expand()).ok_or_else(undecodable)?,
            )? {
                if take(reject)? == Flow::Enough {
                    return Ok(Flow::Enough);
                }
            }
        }
        Ok(Flow::More)
    }
}

impl Transaction {
    /// They stay out of sight until their load is published.
    pub fn put_rejects(&self, collection: u64, load: u64, rejects: &[Reject]) -> Result<()> {
        let Some(first) = rejects.first() else { return Ok(()) };
        let mut bytes = Vec::new();
        codec::put_frame(&encode(&rejects), Effort::Quick, &mut bytes);
        self.0.open_table(REJECTS)?.insert((collection, load, first.row), sealed(bytes).as_slice())?;
        Ok(())
    }

    /// Puts a load's rejects out of sight, where an undo can still find them.
    pub fn withdraw_rejects(&self, collection: u64, load: u64) -> Result<()> {
        self.0.open_table(WAITING)?.remove((collection, load))?;
        Ok(())
    }

    /// Removes the rejects of a load, unless they are still waiting.
    pub(super) fn release_rejects(&self, collection: u64, load: u64) -> Result<()> {
        if self.0.open_table(WAITING)?.get((collection, load))?.is_none() {
            self.0
                .open_table(REJECTS)?
                .retain_in((collection, load, 0)..(collection, load + 1, 0), |_, _| false)?;
        }
        Ok(())
    }

    /// Removes the rejects of those of `loads` that were never published.
    pub(super) fn sweep_rejects(&self, collection: u64, loads: Range<u64>) -> Result<()> {
        let published = self.0.open_table(LOADS)?;
        let range = (collection, loads.start, 0)..(collection, loads.end, 0);
        Ok(self
            .0
            .open_table(REJECTS)?
            .retain_in(range, |(_, load, _), _| !matches!(published.get(load), Ok(None)))?)
    }
}
