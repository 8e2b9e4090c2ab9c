//! An entity's records in two states, compared. Both are folded from one reading of the contributions.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    lens::Lens,
    records::{Entity, Folded},
};
use crate::{
    data::{Change, Changes, Column, Example, Result, Value},
    parallel::{Cancel, Flow},
    store::{Catalog, KeyRange, Load, Merged, Snapshot, segment::Segment},
};

/// What tells the state after from the state before.
#[derive(Default)]
pub struct Difference<'a> {
    /// The loads that don't count before, and after.
    pub withdrawn: [BTreeSet<u64>; 2],
    /// What a run that isn't published has written.
    pub segments: Vec<Arc<Segment>>,
    pub loads: HashMap<u64, Load>,
    /// The definitions afterwards, and the entity's name there.
    pub definitions: Option<(&'a Catalog, &'a str)>,
    /// If only the ids matter, no record counts as updated.
    pub ids_only: bool,
    /// How many records to show of each kind.
    pub examples: usize,
}

struct Comparison {
    entity: Entity,
    lenses: [Lens; 2],
    /// The loads that count on one side alone. None if every record may differ.
    differing: Option<BTreeSet<u64>>,
    ids_only: bool,
    examples: usize,
}

impl Difference<'_> {
    /// Whether an entity's stored contributions could make other records under other definitions.
    pub fn has_other_rules((old, old_name): (&Catalog, &str), (new, name): (&Catalog, &str)) -> Result<bool> {
        let (before, after) = (old.entity_numbers(old_name)?, new.entity_numbers(name)?);
        let kept: BTreeSet<u64> = after.fields.values().copied().collect();
        let kept: Vec<u64> = before.fields.values().copied().filter(|number| kept.contains(number)).collect();
        let ([before, after], feeding) =
            ([Lens::of(old, old_name, &kept)?, Lens::of(new, name, &kept)?], old.pipeline.feeding(old_name));
        let mut feeding =
            feeding.map(|(name, _)| old.collections[name]).filter(|number| after.feeds.contains_key(number));
        let is_regrouped = |number| {
            after.feeds[&number] != before.feeds[&number] && after.feeds.contains_key(&before.feeds[&number])
        };
        Ok(before.rules != after.rules || feeding.any(is_regrouped))
    }

    pub fn changes(
        self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        name: &str,
        cancel: &Cancel,
    ) -> Result<Changes> {
        let [mut before, after] = self.withdrawn;
        before.extend(
            self.loads
                .keys()
                .copied()
                .chain(self.segments.iter().flat_map(|each| each.info.loads.iter().copied())),
        );
        let (neither, differing) = (&before & &after, &before ^ &after);
        let mut entity = Entity::without(snapshot, catalog, name, neither.clone(), &[])?;
        entity.scan = entity.scan.with_drafts(&self.segments, self.loads);
        let later = self
            .definitions
            .map_or(Ok(entity.lens.clone()), |(catalog, name)| Lens::of(catalog, name, &entity.numbers))?;
        let differing = (later == entity.lens).then_some(differing);
        differing.iter().for_each(|loads| entity.scan.focus_on(loads));
        let lenses = [
            Lens { hidden: &before - &neither, ..entity.lens.clone() },
            Lens { hidden: &after - &neither, ..later },
        ];

        let fields = entity.stored_fields().iter().map(|field| (field.name.clone(), 0)).collect();
        let (mut all, mut shown) = (Changes { entity: name.into(), fields, ..Changes::default() }, [0; 3]);
        let comparison =
            Comparison { entity, lenses, differing, ids_only: self.ids_only, examples: self.examples };
        let compare = |merged: Merged<'_>| cancel.check().and_then(|()| comparison.compare(&merged));
        let add = |part: Changes| {
            (all.created, all.removed) = (all.created + part.created, all.removed + part.removed);
            (all.updated, all.unchanged) = (all.updated + part.updated, all.unchanged + part.unchanged);
            all.fields.iter_mut().zip(part.fields).for_each(|((_, total), (_, more))| *total += more);
            for record in part.examples.chunk_by(|a, b| a.id == b.id) {
                let shown = &mut shown[record[0].change as usize];
                all.examples.extend_from_slice(if *shown < self.examples { record } else { &[] });
                *shown += 1;
            }
            Ok(Flow::More)
        };
        if comparison.differing.as_ref().is_none_or(|loads| !loads.is_empty()) {
            comparison.entity.scan.each(&KeyRange::default(), false, compare, add)?;
        }
        all.fields.retain(|(_, count)| *count > 0);
        all.examples.sort_by_key(|example| example.change);
        Ok(all)
    }
}

impl Comparison {
    fn compare(&self, merged: &Merged<'_>) -> Result<Changes> {
        let (mut changes, [before, after]) = (Changes::default(), &self.lenses);
        let histories = merged.histories(&before.feeds)?;
        let regrouped = (before.feeds != after.feeds).then(|| merged.histories(&after.feeds)).transpose()?;
        let later = regrouped.as_ref().unwrap_or(&histories);
        let mut sides =
            [Folded::empty(&self.entity, before, merged)?, Folded::empty(&self.entity, after, merged)?];
        for ((any, all), (_, regrouped)) in histories.ids.iter().zip(&later.ids) {
            let all = histories.several(all);
            let may_differ = match &self.differing {
                Some(loads) if all.is_empty() => loads.contains(&merged.load_of(*any)?),
                Some(loads) => all.iter().any(|each| loads.contains(&each.at.1)),
                None => true,
            };
            if !may_differ {
                continue;
            }
            let (change, count, side) =
                match [sides[0].push(*any, all)?, sides[1].push(*any, later.several(regrouped))?] {
                    [true, false] => (Change::Removed, &mut changes.removed, 0),
                    [false, true] => (Change::Created, &mut changes.created, 1),
                    [true, true] if all.is_empty() || self.ids_only => {
                        changes.unchanged += 1;
                        sides.iter_mut().for_each(Folded::pop);
                        continue;
                    }
                    _ => continue,
                };
            *count += 1;
            sides[side].pop();
            if *count <= self.examples as u64 {
                changes.examples.push(Example {
                    change,
                    id: merged.id(*any)?.into(),
                    field: None,
                    old: None,
                    new: None,
                });
            }
        }
        self.compare_values(&sides, changes)
    }

    /// Each side has the records that are on both.
    fn compare_values(&self, [before, after]: &[Folded<'_>; 2], mut changes: Changes) -> Result<Changes> {
        let reads: Vec<_> = (0..=self.entity.stored_fields().len()).map(|at| vec![at]).collect();
        let (old, new) = (before.columns(&reads)?, after.columns(&reads)?);
        changes.fields = vec![(String::new(), 0); reads.len() - 1];
        for row in 0..before.len() {
            let mut is_updated = false;
            for (at, field) in (1..)
                .zip(self.entity.stored_fields())
                .filter(|(at, _)| !old[*at].get(row).same(new[*at].get(row)))
            {
                (is_updated, changes.fields[at - 1].1) = (true, changes.fields[at - 1].1 + 1);
                let text = |column: &Column| {
                    Some(column.get(row)).filter(|value| !value.is_null()).as_ref().map(Value::to_string)
                };
                changes.examples.extend((changes.updated < self.examples as u64).then(|| Example {
                    change: Change::Updated,
                    id: old[0].get(row).to_string(),
                    field: Some(field.name.clone()),
                    old: text(&old[at]),
                    new: text(&new[at]),
                }));
            }
            *(if is_updated { &mut changes.updated } else { &mut changes.unchanged }) += 1;
        }
        Ok(changes)
    }
}
