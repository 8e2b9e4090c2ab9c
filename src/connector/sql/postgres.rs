//! PostgreSQL, read and written with COPY.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use tokio_postgres::{
    Client, Config,
    config::SslMode,
    types::{Kind as Family, Type as Native},
};

use super::{
    Dialect, Intent, Session,
    address::{self, Address, Driver, Tls},
};
use crate::{
    connector::{Access, Connector},
    data::{Column, Error, Result, Type, Value, time},
    format::{
        stated,
        table::{Cells, Stated},
    },
    model::{Setting, Settings},
    parallel::Cancel,
};

const SCHEMES: &[&str] = &["postgres", "postgresql"];
/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i64 = 10_957;
/// The signature, the flags and the length of the extensions, of which there are none.
const HEADER_BYTES: usize = 19;

pub const CONNECTOR: Connector = Connector {
    kind: "postgres",
    label: "PostgreSQL",
    help: "Tables, views and queries, and a place to deliver records to",
    destination: &[Setting::new("url", "URL", "Such as postgres://user:password@host:5432/database")
        .required()
        .secret()
        .checked(|text| address::parse(text, SCHEMES).map(drop))],
    authentication: (address::AUTHENTICATION, ""),
    access: Access::Tables(connect),
};

struct Postgres {
    client: Client,
    address: Address,
    tls: postgres_native_tls::MakeTlsConnector,
    driver: Driver,
}

fn connect(settings: &Settings, intent: Intent, cancel: &Cancel) -> Result<Box<dyn Session>> {
    let (address, driver) = (Address::of(settings, SCHEMES, 5432)?, Driver::new(cancel)?);
    let mut config = Config::new();
    config
        .host(&address.host)
        .port(address.port)
        .application_name("braid")
        .keepalives_idle(address::KEEPALIVE)
        .keepalives_interval(address::KEEPALIVE / 3)
        .ssl_mode(if address.tls == Tls::Off { SslMode::Disable } else { SslMode::Require });
    address.user.iter().for_each(|user| _ = config.user(user));
    address.password.iter().for_each(|password| _ = config.password(password));
    address.database.iter().for_each(|database| _ = config.dbname(database));
    address.options.iter().for_each(|options| _ = config.options(options));
    let mut tls = native_tls::TlsConnector::builder();
    tls.danger_accept_invalid_certs(address.tls == Tls::Unverified)
        .disable_built_in_roots(address.tls == Tls::Authority)
        .danger_accept_invalid_hostnames(address.tls != Tls::Verified);
    let tls = native_tls::Certificate::stack_from_pem(&address.authorities()?.unwrap_or_default())
        .and_then(|all| all.into_iter().fold(&mut tls, |tls, each| tls.add_root_certificate(each)).build())
        .map(postgres_native_tls::MakeTlsConnector::new)
        .map_err(|cause| Error::input("cannot set up TLS").caused_by(cause))?;
    let (client, connection) = driver.sign_in(&address, async {
        config.connect(tls.clone()).await.map_err(|error| match error.as_db_error() {
            Some(refusal) => address.turned_down(refusal.message()),
            None => address.unreached(&error),
        })
    })?;
    driver.runtime.spawn(connection);
    let session = Postgres { client, address, tls, driver };
    // The first query fixes the snapshot, after which a transaction cannot be made writable. Scans
    // that share their position would give an unchanged table in another order.
    let begin = format!(
        "BEGIN {}; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; \
         SET LOCAL standard_conforming_strings = on; SET LOCAL synchronize_seqscans = off; SELECT 1",
        if intent == Intent::Read { "ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "" }
    );
    session.wait(session.client.batch_execute(&begin))?;
    Ok(Box::new(session))
}

/// How a column's values cross the wire.
#[derive(Clone, Copy)]
enum Wire {
    Boolean,
    Int,
    Oid,
    Float,
    Date,
    Time,
    Bytes,
    /// After this cast, which `{}` in it stands in.
    Text(&'static str),
}

fn wire(native: &Native) -> (Wire, Type) {
    match *native {
        Native::BOOL => (Wire::Boolean, Type::Boolean),
        Native::INT2 | Native::INT4 | Native::INT8 => (Wire::Int, Type::Int),
        Native::OID => (Wire::Oid, Type::Int),
        Native::FLOAT4 | Native::FLOAT8 => (Wire::Float, Type::Double),
        Native::DATE => (Wire::Date, Type::Date),
        Native::TIMESTAMP | Native::TIMESTAMPTZ => (Wire::Time, Type::DateTime),
        Native::BYTEA => (Wire::Bytes, Type::String),
        Native::TEXT | Native::VARCHAR => (Wire::Text("{}"), Type::String),
        Native::NUMERIC | Native::MONEY => (Wire::Text("{}::numeric::text"), Type::Decimal),
        Native::JSON | Native::JSONB => (Wire::Text("{}::text"), Type::Json),
        _ => match native.kind() {
            Family::Domain(base) => wire(base),
            Family::Array(item) => (Wire::Text("to_json({})::text"), Type::list(wire(item).1)),
            Family::Composite(_) => (Wire::Text("to_json({})::text"), Type::Json),
            _ => (Wire::Text("{}::text"), Type::String),
        },
    }
}

fn whole(bytes: &[u8]) -> Option<i64> {
    match bytes.len() {
        2 => Some(i16::from_be_bytes(bytes.try_into().ok()?).into()),
        4 => Some(i32::from_be_bytes(bytes.try_into().ok()?).into()),
        _ => Some(i64::from_be_bytes(bytes.try_into().ok()?)),
    }
}

fn endless(count: i64, most: i64) -> String {
    match count {
        _ if count == most => "infinity".into(),
        _ if count == -most - 1 => "-infinity".into(),
        _ => "a time outside the years 1 to 9999".into(),
    }
}

/// Reads one row of COPY's binary format. None if it is not one.
fn push_row(mut row: &[u8], wires: &[Wire], cells: &mut Cells) -> Option<()> {
    if whole(row.split_off(..2)?)? < 0 {
        return Some(());
    }
    for (at, wire) in wires.iter().enumerate() {
        let Ok(length) = usize::try_from(whole(row.split_off(..4)?)?) else {
            cells.push(at, Value::Null);
            continue;
        };
        let bytes = row.split_off(..length)?;
        match wire {
            Wire::Text(_) => cells.push_text(at, simdutf8::basic::from_utf8(bytes).ok()?),
            Wire::Int => cells.push(at, Value::Int(whole(bytes)?)),
            Wire::Oid => cells.push(at, Value::Int(u32::from_be_bytes(bytes.try_into().ok()?).into())),
            Wire::Boolean => cells.push(at, Value::Boolean(bytes != [0])),
            Wire::Bytes => cells.push_bytes(at, bytes),
            Wire::Float => cells.push_double(
                at,
                match bytes.try_into() {
                    Ok(single) => stated::widened(f32::from_be_bytes(single)),
                    Err(_) => f64::from_be_bytes(bytes.try_into().ok()?),
                },
            ),
            Wire::Date => match time::checked_date(whole(bytes)? + EPOCH_DAYS) {
                Ok(days) => cells.push(at, Value::Date(days)),
                Err(_) => cells.push_unfit(at, endless(whole(bytes)?, i32::MAX.into())),
            },
            Wire::Time => match time::checked_instant(whole(bytes)?.saturating_add(EPOCH_DAYS * time::DAY)) {
                Ok(micros) => cells.push(at, Value::DateTime(micros)),
                Err(_) => cells.push_unfit(at, endless(whole(bytes)?, i64::MAX)),
            },
        }
    }
    Some(())
}

/// Rows in COPY's text format, which suits whatever types a table has.
fn print_rows(columns: &[Arc<Column>], rows: std::ops::Range<usize>) -> Result<String> {
    let (mut out, mut text) = (String::new(), String::new());
    for row in rows {
        for column in columns {
            text.clear();
            column.get(row).print(&mut text);
            match column.get(row) {
                Value::Null => out.push_str("\\N"),
                _ if !text.bytes().any(|byte| byte < b' ' || byte == b'\\') => out.push_str(&text),
                _ if text.contains('\0') => {
                    return Err(Error::input(format!(
                        "the record `{}` has a NUL character, which PostgreSQL cannot store",
                        columns[0].get(row)
                    ))
                    .hint("take it out in the mapping"));
                }
                _ => out.push_str(
                    &text
                        .replace('\\', "\\\\")
                        .replace('\t', "\\t")
                        .replace('\n', "\\n")
                        .replace('\r', "\\r"),
                ),
            }
            out.push('\t');
        }
        out.pop();
        out.push('\n');
    }
    Ok(out)
}

impl Postgres {
    fn explain(&self, error: &tokio_postgres::Error) -> Error {
        match error.as_db_error() {
            Some(refusal) if refusal.severity() == "FATAL" => self.address.broken(refusal.message()),
            Some(refusal) => {
                // The rest of this line quotes the value.
                let column =
                    refusal.where_().and_then(|place| place.split_once(", column ")?.1.split_once(':'));
                Error::input(column.map_or("the database refused".into(), |(name, _)| {
                    format!("the database refused a value of `{name}`")
                }))
                .caused_by(refusal.message())
            }
            None => self.address.broken(error),
        }
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.finish(async { work.await.map_err(|error| self.explain(&error)) })
    }

    /// The server would go on with a query that nobody waits for.
    fn finish<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.driver.wait(work).inspect_err(|error| {
            if error.kind == crate::data::Kind::Cancelled {
                let token = self.client.cancel_token();
                self.driver.runtime.block_on(async {
                    _ = tokio::time::timeout(address::KEEPALIVE / 15, token.cancel_query(self.tls.clone()))
                        .await
                });
            }
        })
    }
}

impl Session for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn place(&self) -> String {
        self.address.place()
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.wait(self.client.execute(statement, &[]))
    }

    fn describe(&mut self, select: &str) -> Result<Arc<[Stated]>> {
        let stated = |column: &tokio_postgres::Column| Stated {
            is_wall_time: *column.type_() == Native::TIMESTAMP,
            ..Stated::new(column.name(), wire(column.type_()).1)
        };
        Ok(self.wait(self.client.prepare(select))?.columns().iter().map(stated).collect())
    }

    fn read(
        &mut self,
        select: &str,
        stated: &Arc<[Stated]>,
        take: &mut dyn FnMut(Cells) -> Result<()>,
    ) -> Result<()> {
        let prepared = self.wait(self.client.prepare(select))?;
        let (wires, types): (Vec<_>, Vec<_>) =
            prepared.columns().iter().map(|column| wire(column.type_())).unzip();
        if !types.iter().eq(stated.iter().map(|column| &column.ty)) {
            return Err(Error::input("the columns changed while they were read"));
        }
        let names: Vec<_> = (0..wires.len()).map(|at| format!("c{at}")).collect();
        let cast = |(wire, name): (&Wire, &String)| {
            if let Wire::Text(cast) = wire { cast.replace("{}", name) } else { name.clone() }
        };
        let casts: Vec<_> = wires.iter().zip(&names).map(cast).collect();
        let copy = format!(
            "COPY (SELECT {} FROM ({select}\n) AS copied({})) TO STDOUT (FORMAT binary)",
            casts.join(", "),
            names.join(", ")
        );
        self.finish(async {
            let mut rows = pin!(self.client.copy_out(&copy).await.map_err(|error| self.explain(&error))?);
            let (mut cells, mut skipped) = (Cells::new(stated), HEADER_BYTES);
            // The protocol promises one row in each message.
            while let Some(row) = rows.try_next().await.map_err(|error| self.explain(&error))? {
                row.get(std::mem::take(&mut skipped)..)
                    .and_then(|row| push_row(row, &wires, &mut cells))
                    .ok_or_else(|| Error::input("the server sent a row that cannot be read"))?;
                cells.is_full().then(|| take(cells.take())).transpose()?;
            }
            if cells.is_empty() { Ok(()) } else { take(cells) }
        })
    }

    fn insert(&mut self, into: &str, columns: &[Arc<Column>]) -> Result<()> {
        let (rows, explain) = (columns[0].len(), |error| self.explain(&error));
        self.finish(async {
            let mut sink =
                pin!(self.client.copy_in(&format!("COPY {into} FROM STDIN")).await.map_err(explain)?);
            for start in (0..rows).step_by(1024) {
                sink.send(Bytes::from(print_rows(columns, start..rows.min(start + 1024))?))
                    .await
                    .map_err(explain)?;
            }
            sink.finish().await.map(drop).map_err(explain)
        })
    }
}
