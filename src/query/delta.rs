//! The records that differ from those which a copy was made of.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Reading, Table,
    lens::Lens,
    records::{Entity, Folded},
};
use crate::{
    data::{Column, Result, Texts},
    parallel::{Cancel, Flow},
    store::{Catalog, KeyRange, LiveLoads, Located, Merged, Snapshot},
};

pub struct Delta {
    reading: Reading,
    earlier: LiveLoads,
    /// The loads that counted then or count now but not both, and those that have grown.
    differing: BTreeSet<u64>,
    /// None if compaction may have thinned those loads, so that what the copy holds cannot be told.
    before: Option<Lens>,
}

impl Delta {
    /// `reading` is of the whole entity. None if what has been withdrawn since is no longer there to look at.
    pub fn since(
        snapshot: &Snapshot,
        catalog: &Catalog,
        name: &str,
        earlier: &LiveLoads,
    ) -> Result<Option<Self>> {
        let number = catalog.entity_numbers(name)?.number;
        let (now, gone) = (snapshot.live_loads(number)?, snapshot.gone(number)?);
        let differs = |load: &&u64| earlier.get(load) != now.get(load);
        let differing: BTreeSet<u64> = earlier.keys().chain(now.keys()).filter(differs).copied().collect();
        let stored: BTreeSet<u64> =
            snapshot.segments(number)?.into_values().flat_map(|info| info.loads).collect();
        if !differing.is_subset(&stored) || !differing.is_disjoint(&gone) {
            return Ok(None);
        }
        let mut is_exact = true;
        for &number in &differing {
            let load = snapshot.load(number)?.unwrap_or_default();
            is_exact &= !load.is_stream && load.run >= snapshot.oldest_kept(load.collection)?;
        }
        let withdrawn = snapshot.withdrawn(number)?;
        let mut entity = Entity::without(snapshot, catalog, name, &withdrawn - &differing, &[])?;
        entity.scan.focus_on(&differing);
        entity.lens.hidden = &withdrawn & &differing;
        let added = differing.iter().filter(|load| !earlier.contains_key(load)).copied().collect();
        let before = is_exact.then(|| Lens { hidden: added, ..entity.lens.clone() });
        let reading = Reading { entity, ..Reading::open(snapshot, catalog, name, &Default::default())? };
        Ok(Some(Self { reading, earlier: earlier.clone(), differing, before }))
    }

    /// Hands over the records that are new or may have changed, and the ids that have gone.
    pub fn each(
        &self,
        cancel: &Cancel,
        mut take: impl FnMut(Table, Arc<Column>) -> Result<()>,
    ) -> Result<()> {
        if self.differing.is_empty() {
            return Ok(());
        }
        let compare = |merged: Merged<'_>| cancel.check().and_then(|()| self.compare(&merged));
        let scan = &self.reading.entity.scan;
        scan.each(&KeyRange::default(), false, compare, |(records, gone)| {
            take(records, gone).map(|()| Flow::More)
        })
    }

    fn is_news(&self, contribution: &Located) -> bool {
        let load = &contribution.at.1;
        let delivered_until = self.earlier.get(load).copied().flatten();
        self.differing.contains(load)
            && (self.reading.entity.lens.hidden.contains(load)
                || delivered_until.is_none_or(|time| contribution.load.time >= time))
    }

    fn compare(&self, merged: &Merged<'_>) -> Result<(Table, Arc<Column>)> {
        let Reading { entity, fields, shown, .. } = &self.reading;
        let (histories, mut arranger) =
            (merged.histories(&entity.lens.feeds)?, merged.arranger(&entity.lens.feeds));
        let mut after = Folded::empty(entity, &entity.lens, merged)?;
        let mut before = self.before.as_ref().map(|lens| Folded::empty(entity, lens, merged)).transpose()?;
        // For each record that there is now, where it is among those that there were.
        let (mut earlier, mut gone) = (Vec::new(), Texts::default());
        for (any, all) in &histories.ids {
            let all = histories.several(all);
            let is_touched = match all.is_empty() {
                true => {
                    self.differing.contains(&merged.load_of(*any)?) && self.is_news(&arranger.locate(*any)?)
                }
                false => all.iter().any(|each| self.is_news(each)),
            };
            if !is_touched {
                continue;
            }
            let was = before
                .as_mut()
                .map(|before| before.push(*any, all).map(|was| was.then(|| before.len() - 1)))
                .transpose()?;
            if after.push(*any, all)? {
                earlier.push(was.flatten());
            } else if was != Some(None) {
                gone.push(merged.id(*any)?);
            }
        }
        let columns = |folded| self.reading.evaluate(folded, &shown.iter().collect::<Vec<_>>());
        let (new, old) =
            (Table::new(fields.clone(), columns(&after)?), before.as_ref().map(columns).transpose()?);
        let has_changed = |&row: &u32| {
            let Some((old, was)) = old.as_ref().zip(earlier[row as usize]) else { return true };
            old.iter().zip(&new.columns).any(|(old, new)| !old.get(was).is_identical(new.get(row as usize)))
        };
        let changed: Vec<u32> = (0..new.rows as u32).filter(has_changed).collect();
        Ok((new.take(&changed), Arc::new(Column::from_texts(gone))))
    }
}
