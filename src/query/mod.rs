//! Reading records: the one path behind `braid query`, exports and the studio's grid.

pub mod conflicts;
mod delta;
mod diff;
pub mod export;
mod lens;
mod profile;
mod ranges;
mod records;
pub mod retype;
mod sort;
mod table;
mod trace;
mod view;
pub mod why;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

pub use delta::Delta;
pub use diff::Difference;
pub use profile::Profile;
pub use table::Table;
pub use view::View;

use self::records::{Entity, Folded};
use crate::{
    data::{Column, Error, Field, Kind, Result, Type},
    expr::{Expression, Input, Mistake, syntax},
    parallel::{Cancel, Flow},
    store::{Catalog, KeyRange, Load, Merged, Scan, Snapshot, segment::Segment},
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub filter: Option<String>,
    /// The fields to show after the id. All of them when this is empty.
    pub include: Vec<String>,
    pub order_by: Option<String>,
    pub descending: bool,
    pub limit: Option<u64>,
}

/// A query that has been checked against an entity, at one moment.
pub struct Reading {
    entity: Entity,
    filter: Option<Expression>,
    order: Option<Expression>,
    shown: Vec<Expression>,
    fields: Arc<[Field]>,
    range: KeyRange,
    descending: bool,
    limit: u64,
}

/// What can be counted, printed and exported: an entity's records, or a virtual table's rows.
pub trait Records {
    fn fields(&self) -> &Arc<[Field]>;

    fn count(&self, cancel: &Cancel) -> Result<u64>;

    /// Has `render` turn runs of records into something, on all cores, and hands those to `take` in order.
    fn run<T: Send>(
        &self,
        cancel: &Cancel,
        render: impl Fn(&Table) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<()>;
}

/// Something that gives records in the order of a text key.
trait Ordered {
    /// `work` gets each run of records, or just a column of their keys, and the share of the
    /// whole that is done.
    fn each<T: Send>(
        &self,
        range: &KeyRange,
        keys_only: bool,
        work: impl Fn(Table, f64) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<Flow>,
    ) -> Result<()>;
}

fn usage(option: &str, why: impl std::fmt::Display) -> Error {
    Error::new(Kind::Usage, format!("{option}: {why}"))
}

/// A dotted path is a nested field, unless a field has that very name.
fn field_expression(name: &str, fields: &[Field]) -> Result<(Field, Expression), String> {
    let whole = fields
        .iter()
        .find(|field| field.name == name)
        .or_else(|| fields.iter().find(|field| field.label() == name));
    let text = match whole {
        Some(field) => syntax::reference(&field.name),
        None => name.split('.').map(syntax::reference).collect::<Vec<_>>().join("."),
    };
    let expression = Expression::compile(&text, fields, None).map_err(|mistake| mistake.message)?;
    Ok((whole.cloned().unwrap_or_else(|| Field::new(name, expression.ty().clone())), expression))
}

impl Query {
    /// The fields that a query of this entity can name.
    pub fn fields(catalog: &Catalog, entity: &str) -> Result<Vec<Field>> {
        catalog.pipeline.entity(entity).map(records::readable_fields)
    }

    pub fn check_filter(text: &str, fields: &[Field]) -> Result<Expression, Mistake> {
        let filter = Expression::compile(text, fields, Some(&Type::Boolean))?;
        match filter.reads_origin() {
            true => Err(Mistake::new(
                0..text.len(),
                "a record has no one row or file; `meta.collections` says where it came from",
            )),
            false => Ok(filter),
        }
    }

    pub fn check_field(name: &str, fields: &[Field]) -> Result<(), String> {
        field_expression(name, fields).map(drop)
    }
}

impl Reading {
    pub fn open(snapshot: &Snapshot, catalog: &Catalog, entity: &str, query: &Query) -> Result<Self> {
        Self::of(Entity::open(snapshot, catalog, entity)?, query)
    }

    /// Of segments that are not in the store. They come with whether any segment of the entity has a `name`.
    pub fn of_segments(
        catalog: &Catalog,
        entity: &str,
        (segments, has_names): (Vec<Arc<Segment>>, bool),
        loads: HashMap<u64, Load>,
        withdrawn: BTreeSet<u64>,
        query: &Query,
    ) -> Result<Self> {
        let scan = |wanted: &[_]| Ok(Scan::new(Vec::new(), withdrawn, wanted).with_drafts(&segments, loads));
        Self::of(Entity::scanned(catalog, entity, has_names, &[], scan)?, query)
    }

    fn of(entity: Entity, query: &Query) -> Result<Self> {
        let all = &entity.fields;
        let filter = query.filter.as_deref().filter(|text| !text.trim().is_empty());
        let named = query.include.iter().filter(|name| **name != all[0].name).map(String::as_str);
        let names: Vec<&str> =
            if query.include.is_empty() { entity.usual_fields().collect() } else { named.collect() };
        let (fields, shown): (Vec<_>, Vec<_>) = [all[0].name.as_str()]
            .into_iter()
            .chain(names)
            .map(|name| field_expression(name, all))
            .collect::<Result<_, _>>()
            .map_err(|why| usage("include", why))?;
        let order = query
            .order_by
            .as_deref()
            .filter(|name| *name != all[0].name)
            .map(|name| field_expression(name, all));
        Ok(Self {
            filter: filter
                .map(|text| Query::check_filter(text, all))
                .transpose()
                .map_err(|mistake| usage("filter", mistake.message))?,
            order: order.transpose().map_err(|why| usage("order by", why))?.map(|(_, expression)| expression),
            range: filter
                .and_then(|text| syntax::parse(text).ok())
                .map(|tree| ranges::of_filter(&tree))
                .unwrap_or_default(),
            fields: fields.into(),
            descending: query.descending,
            limit: query.limit.unwrap_or(u64::MAX),
            shown,
            entity,
        })
    }

    fn run_over<T: Send>(
        &self,
        records: &impl Ordered,
        cancel: &Cancel,
        render: impl Fn(&Table) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let (mut left, unlimited) = (self.limit, self.limit == u64::MAX);
        // Under a limit, only whoever takes the records knows where to stop.
        let work = |table: Table, _| {
            cancel.check().map(|()| if unlimited { Ok(render(&table)) } else { Err(table) })
        };
        records.each(&KeyRange::default(), false, work, |rendered| {
            take(rendered.unwrap_or_else(|table| {
                let rows: Vec<u32> = (0..left.min(table.rows as u64) as u32).collect();
                left -= rows.len() as u64;
                render(&table.take(&rows))
            }))?;
            Ok(if left > 0 { Flow::More } else { Flow::Enough })
        })
    }

    /// All the records as one table, which is for a query with a limit.
    pub fn collect(&self, cancel: &Cancel) -> Result<Table> {
        let mut all = Table::empty(self.fields.clone());
        self.run(cancel, Table::clone, |table| {
            all.append(&table, 0..table.rows);
            Ok(())
        })?;
        Ok(all)
    }

    /// Why there is nothing to say about an id, with the nearest that there is.
    pub fn no_such_id(&self, entity: &str, id: &str) -> Error {
        why::no_such_id(&self.entity, entity, id).unwrap_or_else(|error| error)
    }

    fn matching<'a>(&'a self, merged: &'a Merged<'a>) -> Result<Folded<'a>> {
        let mut folded = Folded::new(&self.entity, merged)?;
        if let Some(filter) = &self.filter {
            let columns = folded.columns(filter.reads())?;
            let (keep, faults, _) =
                filter.test(Input { columns: &columns, rows: folded.len(), origin: None });
            if let Some(fault) = faults.first() {
                let id = folded.columns(&[vec![0]])?[0].get(fault.row).to_string();
                return Err(Error::input(format!("the filter fails on the record `{id}`"))
                    .caused_by(&fault.reason)
                    .hint("put the part that can fail in try(…)"));
            }
            folded.retain(&keep);
        }
        Ok(folded)
    }

    fn evaluate(&self, folded: &Folded<'_>, expressions: &[&Expression]) -> Result<Vec<Arc<Column>>> {
        let reads: Vec<_> =
            expressions.iter().flat_map(|expression| expression.reads().iter().cloned()).collect();
        let columns = folded.columns(&reads)?;
        Ok(expressions
            .iter()
            .map(|expression| {
                expression.evaluate(Input { columns: &columns, rows: folded.len(), origin: None }).column
            })
            .collect())
    }
}

impl Records for Reading {
    fn fields(&self) -> &Arc<[Field]> {
        &self.fields
    }

    fn count(&self, cancel: &Cancel) -> Result<u64> {
        let mut total = 0;
        let count = |merged: Merged<'_>| {
            cancel.check()?;
            Ok(if self.filter.is_some() || merged.deletes()?.is_some() {
                self.matching(&merged)?.len()
            } else {
                merged.distinct()
            })
        };
        self.entity.scan.each(&self.range, false, count, |count| {
            total += count as u64;
            Ok(if total < self.limit { Flow::More } else { Flow::Enough })
        })?;
        Ok(total.min(self.limit))
    }

    fn run<T: Send>(
        &self,
        cancel: &Cancel,
        render: impl Fn(&Table) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        match self.order {
            Some(_) => self.run_over(&sort::Spill::of(self, cancel, &mut |_| {})?, cancel, render, take),
            None => self.run_over(self, cancel, render, take),
        }
    }
}

impl Ordered for Reading {
    fn each<T: Send>(
        &self,
        range: &KeyRange,
        keys_only: bool,
        work: impl Fn(Table, f64) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<Flow>,
    ) -> Result<()> {
        let shown: Vec<_> = self.shown.iter().take(if keys_only { 1 } else { usize::MAX }).collect();
        let part = |merged: Merged<'_>| {
            let mut folded = self.matching(&merged)?;
            if self.descending {
                folded.reverse();
            }
            let columns = self.evaluate(&folded, &shown)?;
            work(Table::new(self.fields.clone(), columns), merged.progress)
        };
        self.entity.scan.each(&self.range.clone().intersect(range.clone()), self.descending, part, take)
    }
}
