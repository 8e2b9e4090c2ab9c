//! Rejects, kept in compressed packs under the load that they belong to.

use std::ops::Range;

use redb::ReadableTable;

use super::{
    Transaction,
    codec::{self, Cursor, Effort},
    database::{LOADS, REJECTS, WAITING, decode, encode, readable, under},
    segment::{sealed, undecodable, unsealed},
    withdrawals::ITS_REJECTS,
};
use crate::{
    data::{Reject, Result},
    parallel::Flow,
};

fn unpack(bytes: &[u8]) -> Result<Vec<Reject>> {
    let bytes = unsealed(bytes.to_vec())?;
    decode(&Cursor(&bytes).frame().and_then(|frame| frame.expand()).ok_or_else(undecodable)?)
}

fn of_load(collection: u64, load: u64) -> Range<(u64, u64, u64)> {
    (collection, load, 0)..(collection, load + 1, 0)
}

readable!(
    /// The loads of a collection that have or had rejects, withdrawn ones too, and how many of each are unsettled.
    pub fn with_rejects(&self, collection: u64) -> Result<Vec<(u64, u64)>> {
        let table = self.0.open_table(WAITING)?;
        table
            .range(under(collection))?
            .map(|entry| Ok(entry.map(|(key, count)| (key.value().1, count.value()))?))
            .collect()
    }

    /// The loads of a collection that have rejects waiting, and how many each has.
    pub fn waiting(&self, collection: u64) -> Result<Vec<(u64, u64)>> {
        let mut loads = self.with_rejects(collection)?;
        let withdrawn = if loads.is_empty() { Default::default() } else { self.withdrawn(ITS_REJECTS)? };
        loads.retain(|(load, count)| *count > 0 && !withdrawn.contains(load));
        Ok(loads)
    }

    /// Hands over a load's rejects, settled ones too, some at a time and in the order of their rows.
    pub fn rejects(
        &self,
        collection: u64,
        load: u64,
        mut take: impl FnMut(Vec<Reject>) -> Result<Flow>,
    ) -> Result<Flow> {
        for entry in self.0.open_table(REJECTS)?.range(of_load(collection, load))? {
            if take(unpack(entry?.1.value())?)? == Flow::Enough {
                return Ok(Flow::Enough);
            }
        }
        Ok(Flow::More)
    }
);

impl Transaction {
    /// They stay out of sight until they are counted as waiting.
    pub fn put_rejects(&self, collection: u64, load: u64, rejects: &[Reject]) -> Result<()> {
        let Some(first) = rejects.first() else { return Ok(()) };
        let mut bytes = Vec::new();
        codec::put_frame(&encode(&rejects), Effort::Quick, &mut bytes);
        self.0.open_table(REJECTS)?.insert((collection, load, first.row), sealed(bytes).as_slice())?;
        Ok(())
    }

    pub fn add_waiting(&self, collection: u64, load: u64, more: i64) -> Result<()> {
        let mut table = self.0.open_table(WAITING)?;
        let before = table.get((collection, load))?.map_or(0, |count| count.value());
        table.insert((collection, load), before.saturating_add_signed(more))?;
        Ok(())
    }

    /// Has `change` alter or remove a load's rejects, some at a time.
    pub fn change_rejects(
        &self,
        collection: u64,
        load: u64,
        mut change: impl FnMut(&mut Vec<Reject>) -> Result<()>,
    ) -> Result<()> {
        let keys = self
            .0
            .open_table(REJECTS)?
            .range(of_load(collection, load))?
            .map(|entry| Ok(entry?.0.value()))
            .collect::<Result<Vec<_>>>()?;
        let waiting = |pack: &[Reject]| pack.iter().filter(|reject| !reject.is_settled).count() as i64;
        for key in keys {
            let before =
                self.0.open_table(REJECTS)?.get(key)?.map_or(Ok(Vec::new()), |pack| unpack(pack.value()))?;
            let mut pack = before.clone();
            change(&mut pack)?;
            if pack != before {
                self.0.open_table(REJECTS)?.remove(key)?;
                self.put_rejects(collection, load, &pack)?;
                self.add_waiting(collection, load, waiting(&pack) - waiting(&before))?;
            }
        }
        Ok(())
    }

    /// Removes the rejects of the loads that are gone for good.
    pub fn release_rejects(&self) -> Result<()> {
        for number in self.gone(ITS_REJECTS)? {
            if let Some(load) = self.load(number)? {
                self.0.open_table(REJECTS)?.retain_in(of_load(load.collection, number), |_, _| false)?;
                self.0.open_table(WAITING)?.remove((load.collection, number))?;
            }
            self.forget_withdrawals(ITS_REJECTS, number)?;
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
