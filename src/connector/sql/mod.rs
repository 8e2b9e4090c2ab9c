//! SQL databases: what each kind has to be able to do, and what a collection selects from one.

mod address;
pub mod copy;
mod dialect;
pub mod filter;
mod mysql;
mod postgres;
mod sqlite;

use std::{collections::HashSet, sync::Arc};

pub use dialect::Dialect;
pub use mysql::CONNECTOR as MYSQL;
pub use postgres::CONNECTOR as POSTGRES;
pub use sqlite::CONNECTOR as SQLITE;

use crate::{
    data::{Column, Error, Result, Type, Value, limits, words},
    format::table::{Cells, Stated},
    model::Settings,
    parallel::Cancel,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// The session sees one snapshot, and the server refuses any write.
    Read,
    /// Nothing lasts before a COMMIT.
    Write,
}

pub type Connect = fn(&Settings, Intent, &Cancel) -> Result<Box<dyn Session>>;

/// One connection, within one transaction. Dropping it rolls that back.
pub trait Session {
    fn dialect(&self) -> Dialect;

    /// Tells this database from others, and holds no secret.
    fn place(&self) -> String;

    /// Runs one statement, and says how many rows it changed.
    fn execute(&mut self, statement: &str) -> Result<u64>;

    fn describe(&mut self, select: &str) -> Result<Arc<[Stated]>>;

    /// Hands over rows as they come. `stated` is what `describe` gave for the same columns.
    fn read(
        &mut self,
        select: &str,
        stated: &Arc<[Stated]>,
        take: &mut dyn FnMut(Cells) -> Result<()>,
    ) -> Result<()>;

    /// `into` is a table with a list of its columns.
    fn insert(&mut self, into: &str, columns: &[Arc<Column>]) -> Result<()>;
}

/// A table or a view: its schema unless that is the default one, and its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName(pub Option<String>, pub String);

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.1)
    }
}

/// What a collection reads.
#[derive(Clone, Debug)]
pub enum Relation {
    Table(String),
    Query(String),
}

/// A relation that has been found to exist.
pub struct Selection {
    /// All of it, in its own order.
    pub all: String,
    /// What can follow FROM.
    pub from: String,
    pub table: Option<TableName>,
    pub stated: Arc<[Stated]>,
}

impl dyn Session + '_ {
    /// The rows of a small result, with every value as text.
    pub fn texts(&mut self, select: &str) -> Result<Vec<Vec<Option<String>>>> {
        let (stated, mut rows) = (self.describe(select)?, Vec::new());
        self.read(select, &stated, &mut |cells| {
            let text = |value: Value<'_>| (!value.is_null()).then(|| value.to_string());
            rows.extend(
                (0..cells.len()).map(|row| (0..stated.len()).map(|at| text(cells.get(at, row))).collect()),
            );
            Ok(())
        })?;
        Ok(rows)
    }

    /// The first column of a small result.
    pub fn list(&mut self, select: &str) -> Result<Vec<String>> {
        Ok(self.texts(select)?.into_iter().filter_map(|row| row.into_iter().next()?).collect())
    }

    /// The tables and views that this user can see.
    pub fn tables(&mut self) -> Result<Vec<TableName>> {
        let rows = self.texts(self.dialect().list_tables())?;
        let named = |row: Vec<Option<String>>| <[_; 2]>::try_from(row).ok();
        Ok(rows
            .into_iter()
            .filter_map(named)
            .filter_map(|[schema, name]| Some(TableName(schema, name?)))
            .collect())
    }

    /// The table that a user means by a name, who need not know how it is capitalised.
    pub fn locate(&mut self, typed: &str) -> Result<(TableName, Vec<String>)> {
        let tables = self.tables()?;
        let names: Vec<String> = tables.iter().map(ToString::to_string).collect();
        let alike: Vec<_> = (0..names.len()).filter(|&at| names[at].eq_ignore_ascii_case(typed)).collect();
        let found = names.iter().position(|name| name == typed).or((alike.len() == 1).then(|| alike[0]));
        let written = || match typed.split_once('.').filter(|_| self.dialect() != Dialect::Sqlite) {
            Some((schema, name)) => TableName(Some(schema.into()), name.into()),
            None => TableName(None, typed.into()),
        };
        Ok((found.map_or_else(written, |at| tables[at].clone()), names))
    }

    pub fn select(&mut self, relation: &Relation) -> Result<Selection> {
        let (all, from, table) = match relation {
            Relation::Table(typed) => {
                let (table, known) = self.locate(typed)?;
                if table.0.is_none() && !known.contains(&table.1) {
                    return Err(Error::input(words::no_such(
                        "table",
                        typed,
                        known.iter().map(String::as_str),
                    )));
                }
                let from = self.dialect().table(&table);
                (format!("SELECT * FROM {from}"), from, Some(table))
            }
            Relation::Query(query) => {
                let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
                (query.to_owned(), format!("({query}\n) AS selected"), None)
            }
        };
        // Only one statement that gives rows can stand after FROM.
        let stated = self.describe(&format!("SELECT * FROM {from}"))?;
        let mut names = HashSet::new();
        match stated.iter().find(|column| !names.insert(&column.name)) {
            Some(twin) => Err(Error::input(format!("two columns are called `{}`", twin.name))
                .hint("give one of them another name with AS")),
            None if !(1..=limits::FIELDS).contains(&stated.len()) => {
                Err(Error::input(format!("it has to have from 1 to {} columns", limits::FIELDS)))
            }
            None => Ok(Selection { all, from, table, stated }),
        }
    }

    pub fn count(&mut self, from: &str) -> Result<u64> {
        let (stated, mut count) = ([Stated::new("rows", Type::Int)].into(), 0);
        self.read(&format!("SELECT count(*) FROM {from}"), &stated, &mut |cells| {
            count = if let Value::Int(rows) = cells.get(0, 0) { rows.unsigned_abs() } else { 0 };
            Ok(())
        })?;
        Ok(count)
    }
}

impl Selection {
    /// A column's place, by its name in any case.
    pub fn column(&self, name: &str) -> Result<usize> {
        let names = || self.stated.iter().map(|column| column.name.as_str());
        let found = names()
            .position(|each| each == name)
            .or(names().position(|each| each.eq_ignore_ascii_case(name)));
        found.ok_or_else(|| Error::input(words::no_such("column", name, names())))
    }
}
