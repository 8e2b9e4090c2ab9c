//! Suggests an expression for each target of a projection.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::{automap, renames::follow_expression};
use crate::{
    data::{Column, Field, Type, Value, convert},
    expr::{Expression, syntax},
    model::{ID, Pipeline, names::folded},
    query::Table,
};

/// Words in a target's name, and what the values that belong there look like.
static LOOKS: LazyLock<[(&[&str], Regex); 3]> = LazyLock::new(|| {
    let looks: [(&[&str], _); 3] = [
        (&["mail"], r"^[^@\s]+@[^@\s]+\.[^@\s]+$"),
        (&["phone", "mobile"], r"^(\+\d|\(?\d{2,5}[) /-])[\d() ./-]{4,}\d$"),
        (&["url", "website", "homepage"], r"^(https?://|www\.)\S+$"),
    ];
    looks.map(|(words, pattern)| (words, Regex::new(pattern).expect("the pattern is valid")))
});

fn look_of(column: &Column) -> Option<usize> {
    let texts: Vec<&str> = (0..column.len())
        .filter_map(|row| if let Value::Text(text) = column.get(row) { Some(text) } else { None })
        .collect();
    LOOKS.iter().position(|(_, pattern)| {
        texts.iter().filter(|text| pattern.is_match(text)).count() * 3 > texts.len() * 2
    })
}

/// The one input that suits `target` best, by what its values look like and then by a name that
/// holds the target's. Where two suit it alike, there is none.
fn resembling<'a>(target: &Field, free: &[&'a Field], rows: &Table) -> Option<&'a Field> {
    let name = folded(&target.name);
    let wanted = LOOKS
        .iter()
        .position(|(words, _)| words.iter().any(|word| name.ends_with(word) || name.starts_with(word)));
    let score = |input: &Field| {
        let column =
            rows.fields.iter().position(|field| field.name == input.name).map(|at| &rows.columns[at]);
        let (look, own) = (column.and_then(|column| look_of(column)), folded(input.label()));
        let is_within =
            |long: &str, short: &str| short.len() >= 4 && (long.starts_with(short) || long.ends_with(short));
        let by_look = look.is_some() && look == wanted && target.ty == Type::String;
        let by_name = is_within(&own, &name) && (look == wanted || look.is_none());
        (2 * u8::from(by_look) + u8::from(by_name)) * u8::from(convert::implicit(&input.ty, &target.ty))
    };
    let best = free.iter().map(|input| score(input)).max().filter(|best| *best > 0)?;
    let mut suited = free.iter().filter(|input| score(input) == best);
    suited.next().copied().filter(|_| suited.next().is_none())
}

/// By target. `rows` are some rows of `inputs`.
///
/// Where another transform already leads to the same schema, its expressions are carried over to
/// these fields, so that both make their ids in the same way.
pub fn suggest(pipeline: &Pipeline, inputs: &[Field], rows: &Table, to: &str) -> HashMap<String, String> {
    let Ok(schema) = pipeline.schema(to) else { return HashMap::new() };
    let (targets, mut pairs) = (schema.all_fields(), automap(inputs, to, schema));
    let mut free: Vec<&Field> =
        inputs.iter().filter(|input| pairs.iter().all(|(_, used)| *used != Some(input))).collect();
    for (target, (_, input)) in
        targets.iter().zip(&mut pairs).filter(|(target, _)| schema.fields.contains(target))
    {
        if input.is_none() && target.name != ID {
            *input = resembling(target, &free, rows);
            free.retain(|other| Some(*other) != *input);
        }
    }
    let pairs: HashMap<_, _> =
        pairs.into_iter().filter_map(|(target, input)| Some((target, input?))).collect();
    let mut suggested: HashMap<_, _> =
        pairs.iter().map(|(target, input)| (target.clone(), syntax::reference(&input.name))).collect();
    for sibling in pipeline.transforms.values().filter(|each| each.to == to) {
        let theirs = pipeline.schema(&sibling.from).map_or(&[][..], |from| &from.fields);
        let counterpart = |field: &Field| {
            let (target, _) = sibling.map.iter().find(|(target, text)| {
                **text == syntax::reference(&field.name) && pairs.contains_key(*target)
            })?;
            Some((vec![field.name.clone()], pairs[target].name.clone()))
        };
        let renames = theirs.iter().filter_map(counterpart).collect();
        for target in &targets {
            let Some(mut text) = sibling.map.get(&target.name).cloned() else { continue };
            follow_expression(&mut text, &renames);
            // A constant, such as a region, is what sets the other source apart.
            let reads_fields = Expression::compile(&text, &[], None).is_err();
            if reads_fields && Expression::compile(&text, inputs, Some(&target.ty)).is_ok() {
                suggested.entry(target.name.clone()).or_insert(text);
            }
        }
    }
    suggested
}
