//! SQLite, in which a type belongs to each value and not to its column.

use std::{path::Path, sync::Arc};

use rusqlite::{
    Connection, OpenFlags,
    types::{Null, ValueRef},
};

use super::{Dialect, Intent, Session};
use crate::{
    connector::{Access, Connector},
    data::{Column, Error, Result, Type, Value, time},
    format::table::{Cells, Stated},
    model::{Setting, Settings},
    parallel::Cancel,
};

/// So many rows show what a column holds, where its declared type doesn't.
const SAMPLED: usize = 1000;

pub const CONNECTOR: Connector = Connector {
    kind: "sqlite",
    label: "SQLite",
    help: "A database file on this machine",
    destination: &[Setting::new("url", "File", "The database's path").required().local_path().checked(
        |path| {
            (!path.contains(":/") || path.find(":/") == Some(1))
                .then_some(())
                .ok_or_else(|| "write a file's path; a server has the kind postgres or mysql".into())
        },
    )],
    authentication: (&[], "A file needs no credentials. It is opened with your own permissions."),
    access: Access::Tables(connect),
};

struct Sqlite {
    connection: Connection,
    path: String,
}

fn explain(error: rusqlite::Error) -> Error {
    match error {
        _ if error.sqlite_error_code() == Some(rusqlite::ErrorCode::OperationInterrupted) => {
            Error::cancelled()
        }
        rusqlite::Error::SqlInputError { msg, .. } => Error::input("the database refused").caused_by(msg),
        _ => Error::input("the database refused").caused_by(error),
    }
}

fn connect(settings: &Settings, intent: Intent, cancel: &Cancel) -> Result<Box<dyn Session>> {
    let path = settings.get("url").unwrap_or_default().to_owned();
    let (flags, begin) = match intent {
        Intent::Read if !Path::new(&path).exists() => {
            return Err(Error::input(format!("there is no file {path}")).hint("correct the system's `url`"));
        }
        Intent::Read => (OpenFlags::SQLITE_OPEN_READ_ONLY, "PRAGMA query_only = true; BEGIN"),
        Intent::Write => {
            (OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, "BEGIN IMMEDIATE")
        }
    };
    let (mut connection, cancel) = (
        Connection::open_with_flags(&path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX).map_err(explain)?,
        cancel.clone(),
    );
    connection.progress_handler(10_000, Some(move || cancel.is_cancelled())).map_err(explain)?;
    connection.execute_batch(begin).map_err(explain)?;
    Ok(Box::new(Sqlite { connection, path }))
}

/// None where the declared type leaves it open. Programs keep times as text or as numbers.
fn declared(name: &str) -> Option<Type> {
    let name = name.to_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    Some(match () {
        () if has(&["JSON"]) => Type::Json,
        () if has(&["BOOL"]) => Type::Boolean,
        () if has(&["CHAR", "CLOB", "TEXT", "BLOB", "UUID"]) => Type::String,
        () if has(&["INT"]) => Type::Int,
        () if has(&["REAL", "FLOA", "DOUB"]) => Type::Double,
        () if has(&["DEC", "NUM", "MONEY"]) => Type::Decimal,
        () => return None,
    })
}

impl Session for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn place(&self) -> String {
        self.path.clone()
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.connection.execute(statement, []).map(|rows| rows as u64).map_err(explain)
    }

    fn describe(&mut self, select: &str) -> Result<Arc<[Stated]>> {
        let mut statement = self.connection.prepare(select).map_err(explain)?;
        let columns: Vec<_> = statement
            .columns()
            .map(|column| (column.name().to_owned(), column.decl_type().unwrap_or_default().to_uppercase()))
            .collect();
        let open: Vec<usize> = (0..columns.len()).filter(|&at| declared(&columns[at].1).is_none()).collect();
        let (mut seen, mut rows) = (vec![Type::Null; columns.len()], statement.raw_query());
        for _ in 0..if open.is_empty() { 0 } else { SAMPLED } {
            let Some(row) = rows.next().map_err(explain)? else { break };
            for &at in &open {
                let is_time = ["DATE", "STAMP"].iter().any(|word| columns[at].1.contains(word));
                let ty = match row.get_ref(at).map_err(explain)? {
                    ValueRef::Null => Type::Null,
                    ValueRef::Integer(_) => Type::Int,
                    ValueRef::Real(_) => Type::Double,
                    ValueRef::Text(text) if is_time && columns[at].1 == "DATE" => {
                        time::type_of(&String::from_utf8_lossy(text))
                    }
                    ValueRef::Text(_) if is_time => Type::DateTime,
                    _ => Type::String,
                };
                seen[at] = seen[at].common(&ty).unwrap_or(Type::String);
            }
        }
        let stated = |((name, written), seen): ((String, String), Type)| {
            let unseen = match written.as_str() {
                "DATE" => Type::Date,
                "DATETIME" | "TIMESTAMP" => Type::DateTime,
                _ => Type::String,
            };
            Stated::new(name, declared(&written).unwrap_or(if seen == Type::Null { unseen } else { seen }))
        };
        Ok(columns.into_iter().zip(seen).map(stated).collect())
    }

    fn read(
        &mut self,
        select: &str,
        stated: &Arc<[Stated]>,
        take: &mut dyn FnMut(Cells) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare(select).map_err(explain)?;
        let (mut rows, mut cells) = (statement.raw_query(), Cells::new(stated));
        while let Some(row) = rows.next().map_err(explain)? {
            for (at, column) in stated.iter().enumerate() {
                match (row.get_ref(at).map_err(explain)?, &column.ty) {
                    (ValueRef::Null, _) => cells.push(at, Value::Null),
                    (ValueRef::Integer(int), Type::Int) => cells.push(at, Value::Int(int)),
                    (ValueRef::Integer(int), _) => cells.push_text(at, itoa::Buffer::new().format(int)),
                    (ValueRef::Real(real), Type::Double) => cells.push_double(at, real),
                    (ValueRef::Real(real), _) => cells.push_text(at, &real.to_string()),
                    (ValueRef::Blob(bytes), _) => cells.push_bytes(at, bytes),
                    (ValueRef::Text(bytes), ty) => match simdutf8::basic::from_utf8(bytes) {
                        // It is read later, as the collection spells times and in its zone.
                        Ok(text) if ty.is_time() => cells.push_unfit(at, text.into()),
                        Ok(text) => cells.push_text(at, text),
                        Err(_) => {
                            return Err(Error::input(format!(
                                "the column `{}` has text that is not UTF-8",
                                column.name
                            ))
                            .hint("read it as a BLOB in a `query`"));
                        }
                    },
                }
            }
            cells.is_full().then(|| take(cells.take())).transpose()?;
        }
        if cells.is_empty() { Ok(()) } else { take(cells) }
    }

    fn insert(&mut self, into: &str, columns: &[Arc<Column>]) -> Result<()> {
        let insert = format!("INSERT INTO {into} VALUES ({})", vec!["?"; columns.len()].join(", "));
        let mut statement = self.connection.prepare(&insert).map_err(explain)?;
        for row in 0..columns[0].len() {
            for (place, column) in (1_usize..).zip(columns) {
                let bound = match column.get(row) {
                    Value::Null => statement.raw_bind_parameter(place, Null),
                    Value::Int(int) => statement.raw_bind_parameter(place, int),
                    Value::Double(double) => statement.raw_bind_parameter(place, double),
                    Value::Boolean(boolean) => statement.raw_bind_parameter(place, boolean),
                    Value::Text(text) | Value::Json(text) => statement.raw_bind_parameter(place, text),
                    other => statement.raw_bind_parameter(place, other.to_string()),
                };
                bound.map_err(explain)?;
            }
            statement.raw_execute().map_err(explain)?;
        }
        Ok(())
    }
}
