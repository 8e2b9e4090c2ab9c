//! How an entity's contributions become its records: which loads count, the feeds, and each field's rule.

use std::collections::BTreeSet;

use crate::{
    data::{Field, Result, Survivorship},
    fold::Rule,
    model::{Persistence, Schema},
    store::{Catalog, Feeds},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lens {
    pub rules: Vec<Rule>,
    pub feeds: Feeds,
    /// Loads that the scan reads, and that don't count here.
    pub hidden: BTreeSet<u64>,
}

pub fn survivorship(schema: &Schema, field: &Field) -> Survivorship {
    field.survivorship.as_ref().or(schema.survivorship.as_ref()).cloned().unwrap_or_default()
}

impl Lens {
    /// For the fields that are stored under these numbers, which may be those of another catalog.
    pub fn of(catalog: &Catalog, entity: &str, stored: &[u64]) -> Result<Self> {
        let (pipeline, numbers, feeds) =
            (&catalog.pipeline, catalog.entity_numbers(entity)?, catalog.feeds());
        let (schema, mut rules) = (pipeline.entity(entity)?, vec![Rule::Latest; stored.len()]);
        let places: std::collections::HashMap<&u64, usize> = stored.iter().zip(0..).collect();
        let place = |name: &str| places.get(numbers.fields.get(name)?).copied();
        let feed =
            |name: &String| feeds.get(catalog.collections.get(pipeline.feed(name).next()?.0)?).copied();
        for field in schema.all_fields() {
            let Some(at) = place(&field.name) else { continue };
            rules[at] = match (schema.persistence, &schema.merge_include, survivorship(schema, &field)) {
                (Persistence::Replace, ..) => Rule::Last,
                (_, Some(changing), _) if !changing.contains(&field.name) => Rule::First,
                (.., Survivorship::Latest) => Rule::Latest,
                (.., Survivorship::Prefer(names)) => Rule::Prefer(names.iter().filter_map(feed).collect()),
                (.., Survivorship::Newest(date)) => place(&date).map_or(Rule::Latest, Rule::Newest),
                (.., Survivorship::Longest) => Rule::Longest,
                (.., Survivorship::Max) => Rule::Max,
                (.., Survivorship::Min) => Rule::Min,
            };
        }
        Ok(Self { rules, feeds, hidden: BTreeSet::new() })
    }
}
