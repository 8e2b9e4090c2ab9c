//! The records in which feeds hold different values for a field.

use super::records::{Entity, Folded};
use crate::{
    data::{Error, Field, Result, Value},
    fold,
    parallel::{Cancel, Flow},
    store::{Catalog, KeyRange, Merged, Snapshot},
};

#[derive(Clone, Debug)]
pub struct Conflict {
    pub id: String,
    pub field: String,
    /// The record's.
    pub value: Option<String>,
    /// Each feed, with what it holds.
    pub held: Vec<(String, String)>,
}

impl Conflict {
    pub fn held_in_words(&self) -> String {
        self.held.iter().map(|(feed, value)| format!("{feed}: {value}")).collect::<Vec<_>>().join(" · ")
    }
}

/// Hands them over by id, for one field or for all.
pub fn conflicts(
    snapshot: &Snapshot,
    catalog: &Catalog,
    name: &str,
    field: Option<&str>,
    cancel: &Cancel,
    mut take: impl FnMut(Conflict) -> Result<Flow>,
) -> Result<()> {
    let entity = Entity::open(snapshot, catalog, name)?;
    let only =
        field.map(|name| Field::position(entity.stored_fields(), name)).transpose().map_err(Error::input)?;
    let feed =
        |number| catalog.pipeline.feed_of(catalog.collection_name(number).unwrap_or_default()).to_owned();
    let find = |merged: Merged<'_>| {
        cancel.check()?;
        let (mut folded, mut found) = (Folded::new(&entity, &merged)?, Vec::new());
        folded.retain(
            &folded
                .histories()
                .map(|all| all.iter().any(|each| each.load.feed != all[0].load.feed))
                .collect::<Vec<_>>(),
        );
        for (at, field) in entity
            .stored_fields()
            .iter()
            .enumerate()
            .filter(|(at, _)| !folded.is_empty() && only.is_none_or(|only| only == *at))
        {
            let (cells, columns) =
                (Folded::cells(merged.column(at)?), folded.columns(&[vec![0], vec![at + 1]])?);
            for (row, all) in folded.histories().enumerate() {
                let held = || {
                    fold::held(all, &cells).filter_map(|(_, each)| Some((each.load.feed, cells(&each.at)?)))
                };
                if held().zip(held().skip(1)).any(|((_, one), (_, other))| !one.same(other)) {
                    let value = Some(columns[at + 1].get(row))
                        .filter(|value| !value.is_null())
                        .as_ref()
                        .map(Value::to_string);
                    let held = held().map(|(number, value)| (feed(number), value.to_string())).collect();
                    found.push((
                        row,
                        Conflict {
                            id: columns[0].get(row).to_string(),
                            field: field.name.clone(),
                            value,
                            held,
                        },
                    ));
                }
            }
        }
        found.sort_by_key(|(row, _)| *row);
        Ok(found)
    };
    entity.scan.each(&KeyRange::default(), false, find, |found| {
        found
            .into_iter()
            .map(|(_, conflict)| take(conflict))
            .find(|flow| !matches!(flow, Ok(Flow::More)))
            .unwrap_or(Ok(Flow::More))
    })
}
