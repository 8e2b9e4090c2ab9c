//! What a change of definitions does to the data that is stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    data::{Changes, Result, convert, words},
    expr::syntax,
    parallel::Cancel,
    query::{Difference, Query, Reading, Records, retype},
    store::{Catalog, Snapshot, Transaction},
};

/// How many records a change of rules is shown with.
const EXAMPLES: usize = 5;

/// Gives a new number, and so no values, to each retyped field whose stored values would not all survive.
/// Says why, by its old number.
pub fn check_retypes(snapshot: &Snapshot, old: &Catalog, new: &mut Catalog) -> Result<BTreeMap<u64, String>> {
    let mut reasons = BTreeMap::new();
    for (name, after) in new.entities.clone() {
        let Some((old_name, before)) = old.entity_numbered(after.number) else { continue };
        let types: BTreeMap<_, _> = old
            .pipeline
            .entity(old_name)?
            .all_fields()
            .into_iter()
            .map(|field| (before.fields[&field.name], field.ty))
            .collect();
        let segments = snapshot.segments(after.number)?;
        for field in new.pipeline.entity(&name)?.all_fields() {
            let number = after.field(&field.name)?;
            let Some(from) = types.get(&number).filter(|from| from.bare() != field.ty.bare()) else {
                continue;
            };
            let mut stored =
                segments.values().flat_map(|info| &info.layout).filter(|(each, _)| *each == number);
            if stored.all(|(_, stored)| stored.bare() == from.bare() && convert::certain(from, &field.ty)) {
                continue;
            }
            if let (count @ 1.., examples) = retype::misfits(snapshot, after.number, number, from, &field.ty)?
            {
                reasons.insert(
                    number,
                    format!(
                        ", since {} would not survive as {}, such as {}",
                        words::count(count, "stored value"),
                        field.ty,
                        examples.join(", ")
                    ),
                );
                let fresh = new.new_number();
                new.entities
                    .entry(name.clone())
                    .and_modify(|numbers| _ = numbers.fields.insert(field.name.clone(), fresh));
            }
        }
    }
    Ok(reasons)
}

/// Drops the data whose number `new` no longer has, and says what that was.
pub fn drop_unowned(
    transaction: &Transaction,
    snapshot: &Snapshot,
    old: &Catalog,
    new: &Catalog,
    reasons: &BTreeMap<u64, String>,
) -> Result<Vec<String>> {
    let mut losses = Vec::new();
    for (name, before) in &old.entities {
        let count = |filter| {
            Reading::open(snapshot, old, name, &Query { filter, ..Query::default() })?
                .count(&Cancel::default())
        };
        let segments = transaction.segments(before.number)?;
        let Some((_, after)) = new.entity_numbered(before.number) else {
            losses.extend(
                (!segments.is_empty())
                    .then(|| count(None))
                    .transpose()?
                    .map(|count| format!("the {} of entity `{name}`", words::count(count, "record"))),
            );
            transaction.drop_entity(before.number)?;
            continue;
        };
        let stored: BTreeSet<_> =
            segments.values().flat_map(|info| &info.layout).map(|(number, _)| number).collect();
        let kept: BTreeSet<_> = after.fields.values().collect();
        for (field, number) in
            before.fields.iter().filter(|(_, number)| stored.contains(number) && !kept.contains(number))
        {
            let values = words::count(count(Some(format!("exists({})", syntax::reference(field))))?, "value");
            losses.push(format!(
                "the {values} of `{name}.{field}`{}",
                reasons.get(number).map_or("", String::as_str)
            ));
        }
    }
    for &number in
        old.deliveries.values().filter(|number| !new.deliveries.values().any(|kept| kept == *number))
    {
        transaction.drop_copy_state(number)?;
    }
    let entities: Vec<u64> = new.entities.values().map(|numbers| numbers.number).collect();
    for (name, &number) in
        old.collections.iter().filter(|(_, number)| new.collection_name(**number).is_none())
    {
        let loads = transaction.loads_of(number)?.into_iter().filter(|(_, load)| load.counts.read > 0);
        let paths: BTreeSet<_> = loads.map(|(_, load)| load.path).collect();
        losses.extend((!paths.is_empty()).then(|| {
            format!(
                "what collection `{name}` loaded from {}, and its rejects",
                words::count(paths.len(), "file")
            )
        }));
        transaction.drop_collection(number, &entities)?;
    }
    Ok(losses)
}

/// What other rules or feeds do to the records, for each entity that they alter.
pub fn alterations(snapshot: &Snapshot, old: &Catalog, new: &Catalog) -> Result<Vec<Changes>> {
    let mut all = Vec::new();
    for (name, numbers) in &old.entities {
        let Some((new_name, _)) = new.entity_numbered(numbers.number) else { continue };
        if Difference::has_other_rules((old, name), (new, new_name))? {
            let withdrawn = snapshot.withdrawn(numbers.number)?;
            let difference = Difference {
                withdrawn: [withdrawn.clone(), withdrawn],
                definitions: Some((new, new_name)),
                examples: EXAMPLES,
                ..Difference::default()
            };
            all.push(difference.changes(snapshot, old, name, &Cancel::default())?);
        }
    }
    Ok(all)
}
