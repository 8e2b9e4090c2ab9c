//! A collection that reads a database: its settings resolved, and its rows.

mod cursor;
mod run;
mod virtual_table;

use std::sync::Arc;

pub use run::run;
pub use virtual_table::VirtualTable;

use super::{
    Sample, TOLERANCE,
    inlet::tolerance,
    load::{Intake, Terms},
};
use crate::{
    connector::sql::{Connect, Intent, Relation, Selection, Session},
    data::{Error, Field, Result},
    format::{
        self, Options, Reader,
        table::{Cells, Stated},
    },
    model::{
        Setting, Settings, feeds, schedule,
        tables::{self, LookBack},
    },
    parallel::Cancel,
};

/// Those that say what is read.
pub const SELECTING: [Setting; 5] =
    [tables::TABLE, tables::QUERY, tables::MODE, tables::CURSOR, tables::LOOK_BACK];
pub const PROCESSING: [Setting; 4] = [format::TIMEZONE, TOLERANCE, feeds::FEED, feeds::KEEP_RUNS];

pub fn settings() -> Vec<Setting> {
    [&SELECTING[..], &[schedule::SCHEDULE, schedule::ZONE, schedule::EXPECT_EVERY], &PROCESSING].concat()
}

/// A system that holds tables, with its settings resolved.
#[derive(Clone)]
pub struct Database(pub Connect, pub Settings);

impl Database {
    pub fn open(&self, intent: Intent, cancel: &Cancel) -> Result<Box<dyn Session>> {
        self.0(&self.1, intent, cancel)
    }
}

#[derive(Clone)]
pub struct TableInlet {
    pub name: String,
    first_name: String,
    database: Database,
    relation: Relation,
    cursor: Option<String>,
    look_back: Option<LookBack>,
    options: Options,
    tolerance: f64,
}

impl Intake for TableInlet {
    fn terms(&self) -> Terms<'_> {
        Terms {
            name: &self.name,
            first_name: &self.first_name,
            options: &self.options,
            tolerance: self.tolerance,
        }
    }
}

impl TableInlet {
    /// `settings` have no `env:` left in them.
    pub fn new([name, first_name]: [&str; 2], database: Database, settings: &Settings) -> Result<Self> {
        let invalid = |why| Error::definition(format!("collection `{name}`: {why}"));
        let given = |setting: Setting| settings.get(setting.key).map(String::from);
        tables::check(settings).map_err(invalid)?;
        Ok(Self {
            name: name.into(),
            first_name: first_name.into(),
            database,
            relation: given(tables::TABLE)
                .map_or_else(|| Relation::Query(given(tables::QUERY).unwrap_or_default()), Relation::Table),
            cursor: given(tables::CURSOR),
            look_back: settings.parsed(tables::LOOK_BACK.key, LookBack::parse).map_err(invalid)?,
            options: Options::from_settings(settings).map_err(invalid)?,
            tolerance: tolerance(settings).map_err(invalid)?,
        })
    }

    /// What stands where a file's path would.
    pub fn origin(&self) -> &str {
        if let Relation::Table(name) = &self.relation { name } else { "query" }
    }

    fn open(&self, cancel: &Cancel) -> Result<(Box<dyn Session>, Selection)> {
        let mut session = self.database.open(Intent::Read, cancel)?;
        session.select(&self.relation).map(|selection| (session, selection))
    }

    fn reader(&self, stated: &Arc<[Stated]>) -> Reader {
        Reader::of_table(stated, &self.options)
    }

    /// The fields that the database's own types make. This is also the check that it can be read.
    pub fn fields(&self, cancel: &Cancel) -> Result<Vec<Field>> {
        let (_, selection) = self.open(cancel)?;
        self.cursor_column(&selection)?;
        Stated::fields(&selection.stated)
    }

    /// Its first rows, by a source's fields or else by its own.
    pub fn sample(&self, source: Option<(&str, &[Field])>, cancel: &Cancel) -> Result<Sample> {
        let (mut session, Selection { from, stated, .. }) = self.open(cancel)?;
        let (own, mut first) = (Stated::fields(&stated)?, None);
        session.read(
            &format!("SELECT * FROM {from} LIMIT {}", super::SAMPLE_ROWS),
            &stated,
            &mut |cells| {
                first.get_or_insert(cells);
                Ok(())
            },
        )?;
        let (reader, (source, fields)) = (self.reader(&stated), source.unwrap_or((&self.name, &own)));
        let rows = reader.layout.split(first.unwrap_or_else(|| Cells::new(&stated)).into_chunk(1));
        Sample::of_rows(self.terms(), self.origin(), &reader, &rows, (source, &fields.into()))
    }
}
