//! A row for each item of a list, and the rosters by which a parent withdraws the lines it no longer has.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    flow::{Arrival, Batch, Passage, settle_ids},
    stage::Each,
};
use crate::{
    data::{Column, State, Texts, Type, Value},
    store::{parent_prefix, roster_entry},
};

/// A row that says which lines its parent has.
#[derive(Clone)]
pub struct Parent {
    pub source: u32,
    pub prefix: String,
    pub is_delete: bool,
}

impl Passage<'_> {
    /// Also gives, for each row that it makes, its place among the parents, if the stage has them. Only the fields that
    /// are read are repeated, since repeating the list itself would take the square of its length.
    pub(super) fn spread(
        &mut self,
        transform: &str,
        each: &Each,
        mut batch: Batch,
        is_read: impl Fn(usize) -> bool,
    ) -> (Batch, Vec<usize>) {
        let mut lists = self.on(&batch, |rows| each.list.evaluate(rows));
        let names = each.parent.as_ref().map(|parent| self.on(&batch, |rows| parent.evaluate(rows)));
        // The delete of a parent takes all its lines, whichever they were.
        let has_items = |batch: &Batch, row| each.parent.is_none() || !batch.is_delete(row);
        lists.faults.retain(|fault| has_items(&batch, fault.row));
        self.refuse(&mut batch, (transform, None), "each", lists.faults);
        self.count(&batch, lists.misses);
        let names = names.map(|mut names| {
            names.faults.extend(settle_ids(&mut names.column));
            self.refuse(&mut batch, (transform, None), "parent", names.faults);
            self.count(&batch, names.misses);
            names.column
        });

        let (mut items, mut indexes) = (Column::new(&each.fields[each.inputs].ty), Vec::new());
        let (mut from, mut parents, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for row in batch.live_rows() {
            let at = row as usize;
            if let Some(names) =
                names.as_ref().filter(|_| batch.is_delete(at) || lists.column.state(at).is_provided())
            {
                let prefix = parent_prefix(&names.get(at).to_string());
                parents.push(Parent { source: batch.sources[at], prefix, is_delete: batch.is_delete(at) });
            }
            let (Value::List(list), true) = (lists.column.get(at), has_items(&batch, at)) else { continue };
            for (index, item) in (0..).zip(list.iter()) {
                items.push(item);
                indexes.push(index);
                from.push(row);
                places.extend(parents.len().checked_sub(1));
            }
        }
        let repeated = |(at, column): (usize, &Arc<Column>)| match is_read(at) {
            true => column.take(&from),
            false => Column::empty(column.ty(), from.len(), State::Absent),
        };
        let columns = batch
            .columns
            .iter()
            .enumerate()
            .map(repeated)
            .chain([items, Column::from_words(Type::Int, indexes)]);
        let spread = Batch {
            sources: from.iter().map(|&row| batch.sources[row as usize]).collect(),
            deleted: from.iter().filter_map(|&row| batch.deleted.get(row as usize).copied()).collect(),
            parents,
            ..Batch::of(columns.collect(), from.len())
        };
        (spread, places)
    }
}

/// Puts each line's parent in front of its id.
pub(super) fn prefix_ids(batch: &mut Batch, places: &[usize]) {
    let mut ids = Texts::default();
    for (row, &place) in places.iter().enumerate() {
        ids.push_with(|out| {
            out.push_str(&batch.parents[place].prefix);
            batch.columns[0].get(row).print(out);
        });
    }
    batch.columns[0] = Arc::new(Column::from_texts(ids));
}

/// One roster for each parent of each source row that `stands`, whichever transforms its lines came through.
pub(super) fn rosters(arrivals: &[Arrival], stands: impl Fn(u32) -> bool) -> Vec<Arrival> {
    let mut entities = BTreeMap::<usize, (&Arrival, BTreeMap<(u32, &str), Vec<i64>>)>::new();
    for arrival @ Arrival { batch, .. } in arrivals.iter().filter(|arrival| !arrival.batch.parents.is_empty())
    {
        let (_, rosters) = entities.entry(arrival.entity).or_insert((arrival, BTreeMap::new()));
        for parent in batch.parents.iter().filter(|parent| stands(parent.source)) {
            rosters.entry((parent.source, &parent.prefix)).or_default();
        }
        for row in batch.live_rows().into_iter().map(|row| row as usize).filter(|&row| !batch.is_delete(row))
        {
            let Value::Text(id) = batch.columns[0].get(row) else { continue };
            let prefix = id.split_inclusive('/').next().unwrap_or(id);
            rosters.entry((batch.sources[row], prefix)).or_default().push(roster_entry(id));
        }
    }
    let arrive = |(like, rosters): (&Arrival, BTreeMap<(u32, &str), Vec<i64>>)| {
        let (mut ids, mut lines, rows) =
            (Texts::default(), Column::new(&Type::list(Type::Int)), rosters.len());
        for ((_, prefix), entries) in &rosters {
            ids.push(prefix);
            lines.push(Value::List(crate::data::List::of(&Column::from_words(Type::Int, entries.clone()))));
        }
        let absent =
            like.batch.columns[1..].iter().map(|column| Column::empty(column.ty(), rows, State::Absent));
        let batch = Batch {
            sources: rosters.keys().map(|(source, _)| *source).collect(),
            deleted: vec![true; rows],
            ..Batch::of(std::iter::once(Column::from_texts(ids)).chain(absent).collect(), rows)
        };
        Arrival { entity: like.entity, route: like.route, batch, rosters: Some(Arc::new(lines)) }
    };
    entities.into_values().map(arrive).collect()
}
