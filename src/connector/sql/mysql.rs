//! MySQL and MariaDB.

use std::sync::Arc;

use mysql_async::{
    Conn, OptsBuilder, SslOpts, Value as Native,
    consts::{ColumnFlags, ColumnType},
    prelude::Queryable,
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

const SCHEMES: &[&str] = &["mysql", "mariadb"];
const BINARY: u16 = 63;
/// Well under the smallest `max_allowed_packet` that servers come with.
const STATEMENT_BYTES: usize = 512 << 10;

pub const CONNECTOR: Connector = Connector {
    kind: "mysql",
    label: "MySQL or MariaDB",
    help: "Tables, views and queries, and a place to deliver records to",
    destination: &[Setting::new("url", "URL", "Such as mysql://user:password@host:3306/database")
        .required()
        .secret()
        .checked(|text| address::parse(text, SCHEMES).map(drop))],
    authentication: (address::AUTHENTICATION, ""),
    access: Access::Tables(connect),
};

struct MySql {
    connection: Option<Conn>,
    address: Address,
    driver: Driver,
}

fn connect(settings: &Settings, intent: Intent, cancel: &Cancel) -> Result<Box<dyn Session>> {
    let (address, driver) = (Address::of(settings, SCHEMES, 3306)?, Driver::new(cancel)?);
    let tls = SslOpts::default()
        .with_root_certs(address.authorities()?.into_iter().map(Into::into).collect())
        .with_disable_built_in_roots(address.tls == Tls::Authority)
        .with_danger_accept_invalid_certs(address.tls == Tls::Unverified)
        .with_danger_skip_domain_validation(address.tls != Tls::Verified);
    let options = OptsBuilder::default()
        .ip_or_hostname(&address.host)
        .tcp_port(address.port)
        .socket(Some(&address.host).filter(|host| host.starts_with('/')))
        // It would otherwise reconnect to the path that the server names, which here may be another server's.
        .prefer_socket(false)
        .user(address.user.as_ref())
        .pass(address.password.as_ref())
        .db_name(address.database.as_ref())
        .tcp_keepalive(Some(address::KEEPALIVE))
        .ssl_opts((address.tls != Tls::Off).then_some(tls));
    let connection = driver.sign_in(&address, async {
        Conn::new(options).await.map_err(|error| match error {
            mysql_async::Error::Server(refusal) => address.turned_down(&refusal.message),
            error => address.unreached(&error),
        })
    })?;
    let mut session = MySql { connection: Some(connection), address, driver };
    // The server drops a reader that keeps it waiting, as a slow script can.
    session.execute("SET NAMES utf8mb4, time_zone = '+00:00', net_write_timeout = 3600, autocommit = 0")?;
    let begin: &[_] = match intent {
        Intent::Read => &[
            "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT",
        ],
        Intent::Write => &["SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"],
    };
    begin.iter().try_for_each(|statement| session.execute(statement).map(drop))?;
    Ok(Box::new(session))
}

fn describe(column: &mysql_async::Column) -> Stated {
    use ColumnType::*;
    let ty = match column.column_type() {
        MYSQL_TYPE_LONGLONG if column.flags().contains(ColumnFlags::UNSIGNED_FLAG) => Type::Decimal,
        MYSQL_TYPE_BIT if column.column_length() == 1 => Type::Boolean,
        // BOOLEAN is TINYINT(1), which can hold 2.
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR => Type::Int,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_BIT => Type::Decimal,
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Type::Double,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Type::Date,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Type::DateTime,
        MYSQL_TYPE_JSON => Type::Json,
        _ => Type::String,
    };
    Stated { is_wall_time: column.column_type() == MYSQL_TYPE_DATETIME, ..Stated::new(column.name_str(), ty) }
}

fn push(value: &Native, (at, ty): (usize, &Type), column: &mysql_async::Column, cells: &mut Cells) {
    match *value {
        Native::NULL => cells.push(at, Value::Null),
        Native::Int(int) if *ty == Type::Int => cells.push(at, Value::Int(int)),
        Native::Int(int) => cells.push_text(at, itoa::Buffer::new().format(int)),
        Native::UInt(int) => cells.push_text(at, itoa::Buffer::new().format(int)),
        Native::Float(float) if *ty == Type::Double => cells.push_double(at, stated::widened(float)),
        Native::Double(double) if *ty == Type::Double => cells.push_double(at, double),
        Native::Float(_) | Native::Double(_) => cells.push_text(at, &value.as_sql(true)),
        Native::Date(year, month, day, hour, minute, second, micros) => {
            let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
            match (time::day_of(year.into(), month.into(), day.into()).filter(|_| year > 0), ty) {
                (Some(days), Type::Date) => cells.push(at, Value::Date(days)),
                (Some(days), Type::DateTime) => cells
                    .push(at, Value::DateTime(days * time::DAY + seconds * time::SECOND + i64::from(micros))),
                _ => cells.push_unfit(at, value.as_sql(true).replace('\'', "")),
            }
        }
        Native::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let hours = i128::from(days) * 24 + i128::from(hours);
            let seconds = (hours * 60 + i128::from(minutes)) * 60 + i128::from(seconds);
            let (nanos, mut text) = ((seconds * 1_000_000 + i128::from(micros)) * 1_000, String::new());
            stated::print_clock(if is_negative { -nanos } else { nanos }, &mut text);
            cells.push_text(at, &text);
        }
        Native::Bytes(ref bytes) if column.column_type() == ColumnType::MYSQL_TYPE_BIT => {
            cells.push_text(at, &bytes.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)).to_string())
        }
        Native::Bytes(ref bytes) => match simdutf8::basic::from_utf8(bytes) {
            Ok(text) if *ty != Type::String || column.character_set() != BINARY => cells.push_text(at, text),
            _ => cells.push_bytes(at, bytes),
        },
    }
}

impl MySql {
    fn wait<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<Result<T>>) -> Result<T> {
        let (connection, address) =
            (self.connection.as_mut().expect("it is there until it is dropped"), &self.address);
        self.driver.wait(async {
            work(connection).await.map_err(|error| match error {
                mysql_async::Error::Server(refusal) => {
                    Error::input("the database refused").caused_by(refusal.message)
                }
                mysql_async::Error::Io(cause) => address.broken(cause),
                other => Error::input("the statement cannot be sent").caused_by(other),
            })?
        })
    }
}

impl Drop for MySql {
    /// A server counts connections that end with no goodbye, and logs each.
    fn drop(&mut self) {
        let goodbye = async {
            _ = tokio::time::timeout(address::KEEPALIVE / 100, self.connection.take()?.disconnect()).await;
            Some(())
        };
        self.driver.runtime.block_on(goodbye);
    }
}

impl Session for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn place(&self) -> String {
        self.address.place()
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.wait(async |connection| {
            connection.query_drop(statement).await.map(|()| Ok(connection.affected_rows()))
        })
    }

    fn describe(&mut self, select: &str) -> Result<Arc<[Stated]>> {
        self.wait(async |connection| {
            Ok(Ok(connection.prep(select).await?.columns().iter().map(describe).collect()))
        })
    }

    /// A prepared statement is always a single one, which plain text need not be.
    fn read(
        &mut self,
        select: &str,
        stated: &Arc<[Stated]>,
        take: &mut dyn FnMut(Cells) -> Result<()>,
    ) -> Result<()> {
        self.wait(async |connection| {
            let (mut rows, mut cells) = (connection.exec_iter(select, ()).await?, Cells::new(stated));
            if rows.columns_ref().len() != stated.len() {
                return Ok(Err(Error::input("the columns changed while they were read")));
            }
            while let Some(row) = rows.next().await? {
                for (at, column) in row.columns_ref().iter().enumerate() {
                    push(row.as_ref(at).unwrap_or(&Native::NULL), (at, &stated[at].ty), column, &mut cells);
                }
                if let Some(Err(error)) = cells.is_full().then(|| take(cells.take())) {
                    return Ok(Err(error));
                }
            }
            Ok(if cells.is_empty() { Ok(()) } else { take(cells) })
        })
    }

    fn insert(&mut self, into: &str, columns: &[Arc<Column>]) -> Result<()> {
        let (rows, mut values) = (columns[0].len(), String::new());
        for row in 0..rows {
            values.push_str(if values.is_empty() { "(" } else { ",(" });
            for column in columns {
                Dialect::MySql.print(column.get(row), &mut values);
                values.push(',');
            }
            values.pop();
            values.push(')');
            if values.len() > STATEMENT_BYTES || row + 1 == rows {
                self.execute(&format!("INSERT INTO {into} VALUES {}", std::mem::take(&mut values)))?;
            }
        }
        Ok(())
    }
}
