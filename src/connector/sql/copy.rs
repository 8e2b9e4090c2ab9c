//! A table that is kept equal to an entity.
//!
//! Rows go to temporary tables first. The server then changes only those that differ, in the
//! session's one transaction.

use std::{collections::BTreeMap, sync::Arc};

use xxhash_rust::xxh3::xxh3_64;

use super::{Dialect, Session, TableName};
use crate::data::{Column, Error, Field, Kind, Result, Type, Value, convert, words};

const STAGED: &str = "braid_staged";
const GONE: &str = "braid_gone";
/// PostgreSQL cuts a longer name short, with only a notice.
const NAME_BYTES: usize = 63;

/// What a delivery did to its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Written {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

pub struct Copy<'a> {
    session: &'a mut dyn Session,
    name: TableName,
    /// The table and its columns, quoted. The id is the first.
    table: String,
    columns: Vec<String>,
    /// None if the table isn't there.
    comment: Option<String>,
    /// Whether it had no rows, so that there is nothing to compare with.
    pub is_empty: bool,
    written: Written,
    /// In a table that someone else made: the places of array columns, and of those that could round,
    /// each with its field and a sum over what was sent.
    arrays: Vec<usize>,
    watched: Vec<(usize, Field, u64)>,
}

/// The same for a number however many zeros it ends in.
fn fingerprint(value: Value<'_>, ty: &Type) -> u64 {
    let value = match convert::scalar(value, ty).unwrap_or(value) {
        Value::Decimal(decimal) => Value::Decimal(decimal.normalize()),
        other => other,
    };
    xxh3_64(value.to_string().as_bytes())
}

fn array_literal(value: Value<'_>) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::List(list) => format!("{{{}}}", list.iter().map(array_literal).collect::<Vec<_>>().join(",")),
        item => format!("\"{}\"", item.to_string().replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

impl<'a> Copy<'a> {
    pub fn find(session: &'a mut dyn Session, name: &str, fields: &[Field]) -> Result<Self> {
        let ((name, _), dialect) = (session.locate(name)?, session.dialect());
        if let Some(long) = fields
            .iter()
            .map(Field::label)
            .chain([name.1.as_str()])
            .find(|name| dialect == Dialect::Postgres && name.len() > NAME_BYTES)
        {
            return Err(Error::definition(format!(
                "`{long}` is longer than the {NAME_BYTES} bytes of a name in PostgreSQL"
            ))
            .hint("shorten it, or give the field an alias"));
        }
        Ok(Self {
            comment: session.list(&dialect.find_comment(&name))?.pop(),
            table: dialect.table(&name),
            columns: fields.iter().map(|field| dialect.name(field.label())).collect(),
            is_empty: true,
            written: Written::default(),
            arrays: Vec::new(),
            watched: Vec::new(),
            session,
            name,
        })
    }

    pub fn place(&self) -> String {
        format!("{} {}", self.session.place(), self.name)
    }

    pub fn exists(&self) -> bool {
        self.comment.is_some()
    }

    pub fn bears(&self, mark: &str) -> bool {
        self.comment.as_ref().is_some_and(|comment| comment.contains(mark))
    }

    /// The type that each field's column gets.
    pub fn types(&self, fields: &[Field]) -> BTreeMap<String, String> {
        let dialect = self.session.dialect();
        fields.iter().map(|field| (field.label().into(), dialect.column_type(&field.ty).into())).collect()
    }

    /// Creates the table, or gives it the columns that it needs. `made` are those that braid made
    /// before, and no other is ever dropped. True if anything changed.
    pub fn prepare(
        &mut self,
        fields: &[Field],
        made: &BTreeMap<String, String>,
        mark: &str,
        may_alter: bool,
    ) -> Result<bool> {
        let (dialect, table, types) = (self.session.dialect(), &self.table, self.types(fields));
        let column = |field: &Field| format!("{} {}", dialect.name(field.label()), types[field.label()]);
        if !self.exists() {
            let id = format!("{} {}", self.columns[0], dialect.id_type());
            let columns: Vec<_> = [id].into_iter().chain(fields[1..].iter().map(column)).collect();
            let statements = dialect.create(table, &columns.join(", "), mark);
            return statements
                .iter()
                .try_for_each(|each| self.session.execute(each).map(drop))
                .map(|()| true);
        }
        let present = self.session.describe(&format!("SELECT * FROM {table} LIMIT 0"))?;
        let has = |name: &str| {
            let is_same = |other: &str| {
                other == name || (dialect != Dialect::Postgres && other.eq_ignore_ascii_case(name))
            };
            present.iter().any(|column| is_same(&column.name))
        };
        if !has(fields[0].label()) {
            return Err(Error::input(format!(
                "the table `{}` has no column `{}` for the id",
                self.name,
                fields[0].label()
            ))
            .hint("give the entity's `id` that column's name as its alias, or deliver to another table"));
        }
        let outdated: Vec<_> = made
            .keys()
            .filter(|name| has(name) && types.get(*name) != made.get(*name))
            .map(String::as_str)
            .collect();
        let lacking: Vec<_> =
            fields.iter().filter(|field| !has(field.label()) || outdated.contains(&field.label())).collect();
        if !lacking.is_empty() && !may_alter {
            let names = words::some_of(lacking.iter().map(|field| field.label()));
            return Err(Error::new(
                Kind::DataLoss,
                format!("braid didn't create `{}`, which has no column for {names}", self.name),
            )
            .hint("add what is missing, or let braid do so by delivering with --force"));
        }
        let drops =
            outdated.iter().map(|name| format!("ALTER TABLE {table} DROP COLUMN {}", dialect.name(name)));
        let adds = lacking.iter().map(|field| format!("ALTER TABLE {table} ADD COLUMN {}", column(field)));
        drops.chain(adds).try_for_each(|statement| self.session.execute(&statement).map(drop))?;
        let is_foreign = !self.bears(mark);
        self.is_empty =
            !is_foreign && self.session.list(&format!("SELECT 1 FROM {table} LIMIT 1"))?.is_empty();
        for (at, field) in fields.iter().enumerate().filter(|_| is_foreign) {
            let is_array = present
                .iter()
                .any(|column| column.name == field.label() && matches!(column.ty, Type::List(_)));
            self.arrays.extend(is_array.then_some(at));
            self.watched.extend((field.ty.is_number() || field.ty.is_time()).then(|| (at, field.clone(), 0)));
        }
        // These come before any row is written, because MySQL commits at each of them.
        for (stage, columns) in [(STAGED, self.columns.join(", ")), (GONE, self.columns[0].clone())] {
            let kept = if dialect == Dialect::Postgres { "ON COMMIT DROP" } else { "" };
            self.session.execute(&format!(
                "CREATE TEMPORARY TABLE {stage} {kept} AS SELECT {columns} FROM {table} LIMIT 0"
            ))?;
        }
        if dialect != Dialect::Postgres {
            self.session.execute(&format!("CREATE INDEX {STAGED}_id ON {STAGED} ({})", self.columns[0]))?;
        }
        Ok(!lacking.is_empty())
    }

    /// Records as they are to be.
    pub fn put(&mut self, columns: &[Arc<Column>]) -> Result<()> {
        let rows = columns[0].len() as u64;
        self.written.inserted += if self.is_empty { rows } else { 0 };
        let into =
            format!("{} ({})", if self.is_empty { &self.table } else { STAGED }, self.columns.join(", "));
        for (at, field, sum) in &mut self.watched {
            *sum = (0..columns[*at].len())
                .fold(*sum, |sum, row| sum.wrapping_add(fingerprint(columns[*at].get(row), &field.ty)));
        }
        let mut columns = columns.to_vec();
        for &at in &self.arrays {
            let mut literals = Column::new(&Type::String);
            for list in (0..columns[at].len()).map(|row| columns[at].get(row)) {
                if let Value::List(_) = list {
                    literals.push(Value::Text(&array_literal(list)))
                } else {
                    convert::push(list, &mut literals).map_err(Error::input)?
                }
            }
            columns[at] = Arc::new(literals);
        }
        if rows > 0 { self.session.insert(&into, &columns) } else { Ok(()) }
    }

    /// Databases round to a column's precision in silence, so what was sent is read back.
    fn check_exact(&mut self) -> Result<()> {
        for (at, field, sent) in &self.watched {
            let (select, mut kept) = (format!("SELECT {} FROM {STAGED}", self.columns[*at]), 0_u64);
            let stated = self.session.describe(&select)?;
            self.session.read(&select, &stated, &mut |cells| {
                kept = (0..cells.len())
                    .fold(kept, |sum, row| sum.wrapping_add(fingerprint(cells.get(0, row), &field.ty)));
                Ok(())
            })?;
            if kept != *sent {
                return Err(Error::input(format!(
                    "the column `{}` of `{}` would round some values",
                    field.label(),
                    self.name
                ))
                .hint("give it a more precise type, or round them in the mapping"));
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, ids: Arc<Column>) -> Result<()> {
        if ids.is_empty() {
            Ok(())
        } else {
            self.session.insert(&format!("{GONE} ({})", self.columns[0]), &[ids])
        }
    }

    /// Brings the table in line with what was put and removed. If that was `everything`, all other rows go.
    pub fn settle(&mut self, everything: bool) -> Result<Written> {
        if self.is_empty {
            return Ok(self.written);
        }
        self.check_exact()?;
        let (dialect, table, id) = (self.session.dialect(), &self.table, &self.columns[0]);
        let (all, others) = (self.columns.join(", "), &self.columns[1..]);
        if dialect == Dialect::Postgres {
            self.session.execute(&format!("ANALYZE {STAGED} ({id}), {GONE}"))?;
        }
        let matches = format!("{STAGED}.{id} = {table}.{id}");
        let deleted = self.session.execute(&match (everything, dialect) {
            (true, _) => {
                format!("DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {STAGED} WHERE {matches})")
            }
            (false, Dialect::MySql) => format!("DELETE {table} FROM {GONE} JOIN {table} USING ({id})"),
            (false, _) => format!("DELETE FROM {table} WHERE {id} IN (SELECT {id} FROM {GONE})"),
        })?;
        let exact = |of: &str, column: &String| match dialect {
            // As text, its doubles would lose digits.
            Dialect::Sqlite => format!("{of}.{column} COLLATE BINARY"),
            _ => dialect.exact_text(&format!("{of}.{column}")),
        };
        let same: Vec<_> =
            others.iter().map(|each| dialect.same(&exact(table, each), &exact(STAGED, each))).collect();
        let set = |own: &str| {
            others.iter().map(|each| format!("{own}{each} = {STAGED}.{each}")).collect::<Vec<_>>().join(", ")
        };
        // A list keeps the statement shallow, however many columns there are.
        let differs = format!("FALSE IN ({})", same.join(", "));
        let updated = match dialect {
            _ if others.is_empty() => 0,
            Dialect::MySql => self.session.execute(&format!(
                "UPDATE {STAGED} JOIN {table} ON {matches} SET {} WHERE {differs}",
                set(&format!("{table}."))
            ))?,
            _ => self.session.execute(&format!(
                "UPDATE {table} SET {} FROM {STAGED} WHERE {matches} AND {differs}",
                set("")
            ))?,
        };
        let inserted = self.session.execute(&format!(
            "INSERT INTO {table} ({all}) SELECT {all} FROM {STAGED} WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {matches})"
        ))?;
        Ok(Written { inserted, updated, deleted })
    }

    pub fn commit(self) -> Result<()> {
        self.session.execute("COMMIT").map(drop)
    }
}
