//! Folds merged contributions into records, one field at a time and only when it is asked for.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use super::lens::Lens;
use crate::{
    data::{Column, Error, Field, Pick, Result, Type, Value},
    expr::FieldPath,
    fold::{self, Cell, Rule},
    model::{META, NAME, Schema},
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

/// An entity at one moment. The scan's columns are its fields after the id, then the two timestamps, then any others.
pub struct Entity {
    pub fields: Vec<Field>,
    pub scan: Scan,
    pub lens: Lens,
    /// What the fields after the id are stored under.
    pub numbers: Vec<u64>,
    /// Whether it has a `name` that nobody declared and nothing has given a value.
    unused_name: bool,
    preserves_timestamps: bool,
    collections: HashMap<u64, String>,
}

impl Entity {
    pub fn open(snapshot: &Snapshot, catalog: &Catalog, name: &str) -> Result<Self> {
        Self::without(snapshot, catalog, name, snapshot.withdrawn(catalog.entity_numbers(name)?.number)?, &[])
    }

    /// As it is with other loads withdrawn, and with some more columns to read.
    pub fn without(
        snapshot: &Snapshot,
        catalog: &Catalog,
        name: &str,
        withdrawn: BTreeSet<u64>,
        extra: &[(u64, Type)],
    ) -> Result<Self> {
        let numbers = catalog.entity_numbers(name)?;
        let (mut segments, name_number) = (snapshot.segments(numbers.number)?, numbers.field(NAME)?);
        segments.retain(|_, info| !info.loads.is_subset(&withdrawn));
        let has_names = segments.values().any(|info| info.has(name_number));
        Self::scanned(catalog, name, has_names, extra, |wanted| snapshot.scan(segments, withdrawn, wanted))
    }

    /// `scan` reads the given columns of its segments.
    pub fn scanned(
        catalog: &Catalog,
        name: &str,
        has_names: bool,
        extra: &[(u64, Type)],
        scan: impl FnOnce(&[(u64, Type)]) -> Result<Scan>,
    ) -> Result<Self> {
        let (schema, numbers) = (catalog.pipeline.entity(name)?, catalog.entity_numbers(name)?);
        let fields = readable_fields(schema);
        let stored = &fields[1..fields.len() - 1];
        let mut wanted = stored
            .iter()
            .map(|field| Ok((numbers.field(&field.name)?, field.ty.clone())))
            .collect::<Result<Vec<_>>>()?;
        let stored: Vec<u64> = wanted.iter().map(|(number, _)| *number).collect();
        wanted.extend(
            [CREATED, UPDATED]
                .map(|number| (number, Type::DateTime))
                .into_iter()
                .chain(extra.iter().cloned()),
        );
        Ok(Self {
            lens: Lens::of(catalog, name, &stored)?,
            numbers: stored,
            unused_name: !has_names && !schema.fields.iter().any(|field| field.name == NAME),
            preserves_timestamps: schema.preserve_metadata_timestamps,
            collections: catalog.collections.iter().map(|(name, number)| (*number, name.clone())).collect(),
            scan: scan(&wanted)?,
            fields,
        })
    }

    /// Those between the id and `meta`.
    pub fn stored_fields(&self) -> &[Field] {
        &self.fields[1..self.fields.len() - 1]
    }

    /// Where one of the extra columns is among the scan's.
    pub fn extra(&self, nth: usize) -> usize {
        self.numbers.len() + 2 + nth
    }

    /// The fields that are shown after the id, unless others are asked for.
    pub fn usual_fields(&self) -> impl Iterator<Item = &str> {
        let stored = self.stored_fields().iter().map(|field| field.name.as_str());
        stored.filter(|name| !(self.unused_name && *name == NAME))
    }
}

/// The records of one range of ids.
pub struct Folded<'a> {
    entity: &'a Entity,
    merged: &'a Merged<'a>,
    lens: &'a Lens,
    is_delete: Option<Box<dyn Fn(Pick) -> bool + 'a>>,
    /// For each record one of its contributions, and where all are in `arranged` if it has several.
    records: Vec<(Pick, Range<u32>)>,
    arranged: Vec<Located>,
}

impl<'a> Folded<'a> {
    pub fn empty(entity: &'a Entity, lens: &'a Lens, merged: &'a Merged<'a>) -> Result<Self> {
        let is_delete = merged.deletes()?.map(|is_delete| Box::new(is_delete) as Box<dyn Fn(Pick) -> bool>);
        Ok(Self { entity, merged, lens, is_delete, records: Vec::new(), arranged: Vec::new() })
    }

    pub fn new(entity: &'a Entity, merged: &'a Merged<'a>) -> Result<Self> {
        let (mut folded, histories) =
            (Self::empty(entity, &entity.lens, merged)?, merged.histories(&entity.lens.feeds)?);
        if folded.is_delete.is_none() {
            return Ok(Self { records: histories.ids, arranged: histories.arranged, ..folded });
        }
        histories
            .ids
            .iter()
            .try_for_each(|(any, all)| folded.push(*any, histories.several(all)).map(drop))
            .map(|()| folded)
    }

    /// Adds an id's record, if it has one. `several` is empty if `any` is its only contribution.
    pub fn push(&mut self, any: Pick, several: &[Located]) -> Result<bool> {
        let (start, hidden) = (self.arranged.len(), &self.lens.hidden);
        let stands = if several.is_empty() {
            (hidden.is_empty() || !hidden.contains(&self.merged.load_of(any)?))
                && self.is_delete.as_ref().is_none_or(|is_delete| !is_delete(any))
        } else {
            self.arranged.extend(several.iter().filter(|each| !hidden.contains(&each.at.1)));
            self.is_delete.iter().for_each(|is_delete| {
                fold::apply_deletes(&mut self.arranged, start, |(pick, _)| is_delete(*pick))
            });
            self.arranged.len() > start
        };
        self.records.extend(stands.then_some((any, start as u32..self.arranged.len() as u32)));
        Ok(stands)
    }

    pub fn pop(&mut self) {
        self.records.pop();
    }

    /// Each record's standing contributions, if it has had several.
    pub fn histories(&self) -> impl Iterator<Item = &[Located]> {
        self.records.iter().map(|(_, all)| self.several(all))
    }

    /// Says what each contribution gave for a column.
    pub fn cells<'c>(sources: Vec<Option<&'c Column>>) -> impl Fn(&(Pick, u64)) -> Cell<'c> {
        move |(pick, _)| {
            let (column, row) = ((*sources.get(pick.source as usize)?)?, pick.row as usize);
            column.state(row).is_provided().then(|| column.get(row))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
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
            _ => self.field(at - 1, &field.ty, &self.lens.rules[at - 1]),
        };
        fields.iter().enumerate().map(|field| column(field).map(Arc::new)).collect()
    }

    fn several(&self, all: &Range<u32>) -> &[Located] {
        &self.arranged[all.start as usize..all.end as usize]
    }

    fn field(&self, wanted: usize, ty: &Type, rule: &Rule) -> Result<Column> {
        let sources = self.merged.column(wanted)?;
        let cells = Self::cells(sources.clone());
        let dates =
            Self::cells(if let Rule::Newest(date) = rule { self.merged.column(*date)? } else { Vec::new() });
        let pick = |(only, all): &(Pick, Range<u32>)| match all.is_empty() {
            true => *only,
            false => {
                fold::choose(self.several(all), rule, &cells, &dates).map_or(Pick::NONE, |chosen| chosen.at.0)
            }
        };
        Ok(Column::gather(ty, &sources, &self.records.iter().map(pick).collect::<Vec<_>>()))
    }

    fn meta(&self, ty: &Type) -> Result<Column> {
        let mapped = |at: usize, rule| {
            self.entity
                .preserves_timestamps
                .then(|| self.field(self.lens.rules.len() + at, &Type::DateTime, rule))
                .transpose()
        };
        let mapped = [mapped(0, &Rule::First)?, mapped(1, &Rule::Latest)?];
        let (mut meta, mut arranger) = (Column::new(ty), self.merged.arranger(&self.lens.feeds));
        for (record, (only, all)) in self.records.iter().enumerate() {
            let single = all.is_empty().then(|| arranger.locate(*only)).transpose()?;
            let loads = || single.iter().chain(self.several(all)).map(|each| each.load);
            let own = [loads().map(|load| load.place).min(), loads().map(|load| load.time).max()];
            let collections: BTreeSet<_> =
                loads().filter_map(|load| self.entity.collections.get(&load.collection)).collect();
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
