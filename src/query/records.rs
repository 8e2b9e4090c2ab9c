//! Folds merged contributions into records, one field at a time and only when it is asked for.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use crate::{
    data::{Column, Error, Field, Pick, Result, State, Type, Value},
    expr::FieldPath,
    fold::{self, Rule},
    model::{META, NAME, Persistence, Schema},
    store::{
        Catalog, Located, Merged, Scan, Snapshot,
        segment::{CREATED, UPDATED},
    },
};

/// An entity's fields, from `id` to `meta`.
pub fn readable_fields(schema: &Schema) -> Vec<Field> {
    let meta =
        [("created", Type::DateTime), ("updated", Type::DateTime), ("collections", Type::list(Type::String))];
    let mut fields = schema.all_fields();
    fields.push(Field::new(META, Type::Object(meta.map(|(name, ty)| Field::new(name, ty)).into())));
    fields
}

/// An entity at one moment. The scan's columns are its fields after the id, then the two timestamps.
pub struct Entity {
    pub fields: Vec<Field>,
    pub scan: Scan,
    rules: Vec<Rule>,
    /// Whether it has a `name` that nobody declared and nothing has given a value.
    unused_name: bool,
    preserves_timestamps: bool,
    collections: HashMap<u64, String>,
}

impl Entity {
    pub fn open(snapshot: &Snapshot, catalog: &Catalog, name: &str) -> Result<Self> {
        let (schema, numbers) = (catalog.pipeline.entity(name)?, catalog.entity_numbers(name)?);
        let fields = readable_fields(schema);
        let stored = &fields[1..fields.len() - 1];
        let mut wanted = stored
            .iter()
            .map(|field| Ok((numbers.field(&field.name)?, field.ty.clone())))
            .collect::<Result<Vec<_>>>()?;
        wanted.extend([CREATED, UPDATED].map(|number| (number, Type::DateTime)));
        let rule = |field: &Field| match (schema.persistence, &schema.merge_include) {
            (Persistence::Replace, _) => Rule::Last,
            (_, Some(changing)) if !changing.contains(&field.name) => Rule::First,
            _ => Rule::Latest,
        };
        let segments = snapshot.live_segments(numbers.number)?;
        let name_number = numbers.field(NAME)?;
        let has_names =
            segments.values().any(|info| info.layout.iter().any(|(number, _)| *number == name_number));
        Ok(Self {
            rules: stored.iter().map(rule).collect(),
            unused_name: !has_names && !schema.fields.iter().any(|field| field.name == NAME),
            preserves_timestamps: schema.preserve_metadata_timestamps,
            collections: catalog.collections.iter().map(|(name, number)| (*number, name.clone())).collect(),
            scan: snapshot.scan(
                segments,
                snapshot.withdrawn(numbers.number)?.into_keys().collect(),
                &wanted,
            )?,
            fields,
        })
    }

    /// The fields that are shown after the id, unless others are asked for.
    pub fn usual_fields(&self) -> impl Iterator<Item = &str> {
        let stored = self.fields[1..self.fields.len() - 1].iter().map(|field| field.name.as_str());
        stored.filter(|name| !(self.unused_name && *name == NAME))
    }
}

/// The records of one range of ids.
pub struct Folded<'a> {
    entity: &'a Entity,
    merged: &'a Merged<'a>,
    /// For each record one of its contributions, and where all are in `arranged` if it has several.
    records: Vec<(Pick, Range<u32>)>,
    arranged: Vec<Located>,
}

impl<'a> Folded<'a> {
    pub fn new(entity: &'a Entity, merged: &'a Merged<'a>) -> Result<Self> {
        let (mut records, mut arranged, mut known) = (Vec::new(), Vec::new(), BTreeMap::new());
        let deletes = merged.deletes()?;
        for group in merged.groups() {
            let (any, start) = (group.clone().next().unwrap_or(Pick::NONE), arranged.len());
            let mut stands = deletes.as_ref().is_none_or(|is_delete| !is_delete(any));
            if group.len() > 1 {
                merged.arrange(group, &mut known, &mut arranged)?;
                deletes.iter().for_each(|is_delete| {
                    fold::apply_deletes(&mut arranged, start, |(pick, _)| is_delete(*pick))
                });
                stands = arranged.len() > start;
            }
            records.extend(stands.then_some((any, start as u32..arranged.len() as u32)));
        }
        Ok(Self { entity, merged, records, arranged })
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn retain(&mut self, keep: &[bool]) {
        let mut keep = keep.iter();
        self.records.retain(|_| keep.next() == Some(&true));
    }

    pub fn reverse(&mut self) {
        self.records.reverse();
    }

    /// A column for each field. Only those that `reads` names have rows.
    pub fn columns(&self, reads: &[FieldPath]) -> Result<Vec<Arc<Column>>> {
        let (fields, read) = (&self.entity.fields, reads.iter().map(|path| path[0]).collect::<BTreeSet<_>>());
        let column = |(at, field): (usize, &Field)| match at {
            _ if !read.contains(&at) || self.records.is_empty() => Ok(Column::new(&field.ty)),
            0 => Ok(Column::gather(
                &field.ty,
                &self.merged.ids()?,
                &self.records.iter().map(|(any, _)| *any).collect::<Vec<_>>(),
            )),
            _ if at == fields.len() - 1 => self.meta(&field.ty),
            _ => self.field(at - 1, &field.ty, self.entity.rules[at - 1]),
        };
        fields.iter().enumerate().map(|field| column(field).map(Arc::new)).collect()
    }

    fn several(&self, all: &Range<u32>) -> &[Located] {
        &self.arranged[all.start as usize..all.end as usize]
    }

    fn field(&self, wanted: usize, ty: &Type, rule: Rule) -> Result<Column> {
        let sources = self.merged.column(wanted)?;
        let state = |(pick, _): &(Pick, u64)| {
            sources[pick.source as usize].map_or(State::Absent, |column| column.state(pick.row as usize))
        };
        let pick = |(only, all): &(Pick, Range<u32>)| match all.is_empty() {
            true => *only,
            false => fold::choose(self.several(all), rule, state).map_or(Pick::NONE, |chosen| chosen.at.0),
        };
        Ok(Column::gather(ty, &sources, &self.records.iter().map(pick).collect::<Vec<_>>()))
    }

    fn meta(&self, ty: &Type) -> Result<Column> {
        let mapped = |at: usize, rule| {
            self.entity
                .preserves_timestamps
                .then(|| self.field(self.entity.rules.len() + at, &Type::DateTime, rule))
                .transpose()
        };
        let mapped = [mapped(0, Rule::First)?, mapped(1, Rule::Latest)?];
        let (mut meta, mut known, mut single) = (Column::new(ty), BTreeMap::new(), Vec::new());
        for (record, (only, all)) in self.records.iter().enumerate() {
            single.clear();
            self.merged.arrange(all.is_empty().then_some(*only).into_iter(), &mut known, &mut single)?;
            let loads = || single.iter().chain(self.several(all)).map(|each| each.load);
            let own = [loads().map(|load| load.place).min(), loads().map(|load| load.time).max()];
            let collections: BTreeSet<_> =
                loads().filter_map(|load| self.entity.collections.get(&load.feed)).collect();
            meta.push_nested(|members| {
                for (at, own) in own.into_iter().enumerate() {
                    let mapped =
                        mapped[at].as_ref().map(|column| column.get(record)).filter(|value| !value.is_null());
                    members[at].push(mapped.or(own.map(Value::DateTime)).unwrap_or(Value::Null));
                }
                members[2].push_nested(|items| {
                    collections.iter().for_each(|name| items[0].push(Value::Text(name)));
                    Ok::<_, Error>(())
                })
            })?;
        }
        Ok(meta)
    }
}
