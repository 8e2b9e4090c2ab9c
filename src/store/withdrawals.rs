//! Which loads count. Reprocessing, snapshots and undo all come down to this.

use std::collections::{BTreeMap, BTreeSet};

use redb::ReadableTable;

use super::{
    Load, Run, Snapshot, Transaction,
    database::{KEPT, WITHDRAWN, readable},
};
use crate::data::Result;

/// No entity has this number. What is withdrawn from it are a load's rejects.
pub const ITS_REJECTS: u64 = 0;

/// One run's hiding of one load from one entity. A load counts while none of these holds.
#[derive(Clone, Copy, Debug)]
pub struct Withdrawal {
    pub load: u64,
    /// 0 if nothing can bring the load back.
    pub run: u64,
    /// The run's.
    pub collection: u64,
    /// False while the run is undone.
    pub holds: bool,
}

impl Withdrawal {
    pub fn by(run: &Run, load: u64) -> Self {
        Self { load, run: run.number, collection: run.collection, holds: !run.is_undone }
    }

    pub fn for_good(load: u64) -> Self {
        Self { load, run: 0, collection: 0, holds: true }
    }
}

readable!(
    pub fn withdrawals(&self, entity: u64) -> Result<Vec<Withdrawal>> {
        let (table, mut all) = (self.0.open_table(WITHDRAWN)?, Vec::new());
        for entry in table.range((entity, 0, 0)..(entity + 1, 0, 0))? {
            let ((_, load, run), (collection, holds)) =
                entry.map(|(key, value)| (key.value(), value.value()))?;
            all.push(Withdrawal { load, run, collection, holds });
        }
        Ok(all)
    }

    /// The loads that don't count.
    pub fn withdrawn(&self, entity: u64) -> Result<BTreeSet<u64>> {
        Ok(self.withdrawals(entity)?.into_iter().filter(|each| each.holds).map(|each| each.load).collect())
    }

    /// The oldest of a collection's runs that can be undone or redone.
    pub fn oldest_kept(&self, collection: u64) -> Result<u64> {
        Ok(self.0.open_table(KEPT)?.get(collection)?.map_or(1, |run| run.value()))
    }

    /// The withdrawn loads that nothing can bring back.
    pub fn gone(&self, entity: u64) -> Result<BTreeSet<u64>> {
        let (mut gone, mut oldest) = (BTreeSet::new(), BTreeMap::new());
        for Withdrawal { load, run, collection, .. } in
            self.withdrawals(entity)?.into_iter().filter(|each| each.holds)
        {
            let kept =
                oldest.get(&collection).map_or_else(|| self.oldest_kept(collection), |kept| Ok(*kept))?;
            oldest.insert(collection, kept);
            gone.extend((run < kept).then_some(load));
        }
        Ok(gone)
    }

    /// Some loads, each followed by those that replayed its rejects, which stand and fall with it.
    pub fn with_replays(&self, numbers: impl IntoIterator<Item = u64>) -> Result<Vec<(u64, Load)>> {
        let mut all = Vec::new();
        for number in numbers {
            let Some(load) = self.load(number)? else { continue };
            let replays = self.with_replays(load.replays.clone())?;
            all.push((number, load));
            all.extend(replays);
        }
        Ok(all)
    }
);

impl Snapshot {
    /// The loads that would not count without a run, and those that would not count with it.
    pub fn withdrawn_around(&self, run: &Run, entity: u64) -> Result<[BTreeSet<u64>; 2]> {
        let own: BTreeSet<u64> =
            self.with_replays(run.loads.clone())?.into_iter().map(|(number, _)| number).collect();
        let (its, others): (Vec<_>, Vec<_>) =
            self.withdrawals(entity)?.into_iter().partition(|each| each.run == run.number);
        let others = || others.iter().filter(|each| each.holds).map(|each| each.load);
        let replaced = its.iter().map(|each| each.load).filter(|load| !own.contains(load));
        Ok([others().chain(own.iter().copied()).collect(), others().chain(replaced).collect()])
    }
}

impl Transaction {
    pub fn withdraw(
        &self,
        entity: u64,
        Withdrawal { load, run, collection, holds }: Withdrawal,
    ) -> Result<()> {
        self.0.open_table(WITHDRAWN)?.insert((entity, load, run), (collection, holds))?;
        Ok(())
    }

    /// Withdraws a load, with its replays and its rejects, from those of its entities that `from` picks.
    pub fn withdraw_load(&self, withdrawal: Withdrawal, from: impl Fn(u64) -> bool) -> Result<()> {
        for (number, load) in self.with_replays([withdrawal.load])? {
            let entities = load.entities.into_iter().filter(|entity| from(*entity));
            let rejects =
                (load.counts.rejected > 0 || !load.corrected_lines.is_empty()).then_some(ITS_REJECTS);
            entities
                .chain(rejects)
                .try_for_each(|entity| self.withdraw(entity, Withdrawal { load: number, ..withdrawal }))?;
        }
        Ok(())
    }

    /// Has whatever could withdraw `from` withdraw `to` as well.
    pub fn share_fate(&self, from: u64, to: u64, entities: &[u64]) -> Result<()> {
        for &entity in entities {
            let mut table = self.0.open_table(WITHDRAWN)?;
            let found = table.range((entity, from, 0)..(entity, from + 1, 0))?;
            let found = found.map(|entry| entry.map(|(key, value)| (key.value().2, value.value())));
            for (run, value) in found.collect::<Result<Vec<_>, _>>()? {
                table.insert((entity, to, run), value)?;
            }
        }
        Ok(())
    }

    pub(super) fn forget_withdrawals(&self, entity: u64, load: u64) -> Result<()> {
        Ok(self.0.open_table(WITHDRAWN)?.retain_in((entity, load, 0)..(entity, load + 1, 0), |_, _| false)?)
    }

    /// Undoes a run or redoes it, as its `is_undone` says.
    pub fn turn(&self, run: &Run) -> Result<()> {
        let own = self.with_replays(run.loads.clone())?;
        let numbers: BTreeSet<u64> = own.iter().map(|(number, _)| *number).collect();
        let entities: Vec<u64> = self.catalog()?.entities.values().map(|numbers| numbers.number).collect();
        for &entity in entities.iter().chain(&[ITS_REJECTS]) {
            for Withdrawal { load, .. } in
                self.withdrawals(entity)?.into_iter().filter(|each| each.run == run.number)
            {
                match numbers.contains(&load) {
                    true => _ = self.0.open_table(WITHDRAWN)?.remove((entity, load, run.number))?,
                    false => self.withdraw(entity, Withdrawal::by(run, load))?,
                }
            }
        }
        self.put_run(run)?;
        for (number, load) in own.iter().filter(|(_, load)| load.run == run.number) {
            if run.is_undone {
                let withdrawal = Withdrawal { holds: true, ..Withdrawal::by(run, *number) };
                self.withdraw_load(withdrawal, |entity| entities.contains(&entity))?;
            }
            self.restate_file(load)?;
        }
        Ok(())
    }
}
