//! Reads what is new in a table, by a column that rises.
//!
//! Each run starts a look-back before the cursor, since values tie and commits come out of order.
//! The rows that the run before saw there are known by their hashes, and left out.

use std::sync::Arc;

use rust_decimal::prelude::ToPrimitive;
use xxhash_rust::xxh3::xxh3_64;

use super::TableInlet;
use crate::{
    connector::sql::{Dialect, Relation, Selection, Session},
    data::{Error, Result, Type, Value, spelling::Spelling, time},
    format::table::{Cells, Stated},
    model::tables::LookBack,
    parallel::Cancel,
    store::Cursor,
};

const DAY: i128 = time::DAY as i128;

/// One run's way through a table.
pub struct Increment {
    /// The statements that give the rows, in order.
    pub selects: Vec<String>,
    pub cursor: Cursor,
    pub warning: Option<String>,
    column: usize,
    /// Rows from here on may be read again by the next run.
    remembered_from: i128,
    before: Vec<u64>,
    seen: Vec<u64>,
}

/// A cursor's value, rounded down. Text counts only if it sorts as the time that it stands for.
fn position(value: Value<'_>) -> Option<i128> {
    match value {
        Value::Int(int) => Some(int.into()),
        Value::Double(double) => Some(double.floor() as i128),
        Value::Decimal(decimal) => decimal.floor().to_i128(),
        Value::Text(text) if text.get(4..5) == Some("-") && text.get(7..8) == Some("-") => {
            position(Spelling::default().read(text, &Type::DateTime).ok()?)
        }
        _ => value.as_instant().map(Into::into),
    }
}

/// The cursor's column, as SQL sees it.
struct Rising<'a> {
    stated: &'a Stated,
    dialect: Dialect,
    name: String,
}

impl Rising<'_> {
    fn is_time(&self) -> bool {
        !self.stated.ty.is_number()
    }

    /// Times that are kept as text have any separator and offset, so only their days can be compared.
    fn is_coarse(&self) -> bool {
        matches!(self.stated.ty, Type::String | Type::Date)
            || (self.is_time() && self.dialect == Dialect::Sqlite)
    }

    fn literal(&self, at: i128) -> String {
        let instant = at.clamp(-719_162 * DAY, 2_932_896 * DAY) as i64;
        match () {
            () if !self.is_time() => at.to_string(),
            () if self.is_coarse() => self.dialect.literal(Value::Date(instant.div_euclid(time::DAY))),
            () => self.dialect.literal(Value::DateTime(instant)),
        }
    }

    /// The largest value. One in the future is a slip, which would hide every change until then.
    fn newest(&self, session: &mut dyn Session, from: &str) -> Result<Option<i128>> {
        let (Self { name, .. }, now) = (self, i128::from(time::now()));
        let until = self.literal(now + if self.is_coarse() { DAY } else { 0 });
        let past = if self.is_time() { format!(" WHERE {name} < {until}") } else { String::new() };
        let stated: Arc<[Stated]> = [self.stated.clone(), self.stated.clone()].into();
        let mut newest = None;
        session.read(
            &format!("SELECT max({name}), min({name}) FROM {from}{past}"),
            &stated,
            &mut |cells| {
                let is_sound = |value: Value<'_>| match value {
                    Value::Text(text)
                        if self.dialect == Dialect::Sqlite || self.stated.ty == Type::String =>
                    {
                        self.is_time() && (text.is_empty() || position(value).is_some())
                    }
                    _ => true,
                };
                newest = position(cells.get(0, 0));
                [0, 1]
                    .into_iter()
                    .all(|end| is_sound(cells.get(end, 0)))
                    .then_some(())
                    .ok_or_else(|| unsound(&self.stated.name))
            },
        )?;
        Ok(newest)
    }
}

fn unsound(column: &str) -> Error {
    Error::input(format!("the values of `{column}` don't all sort as numbers or as times"))
        .hint("a cursor is a number, a time, or text that starts like 2026-03-01")
}

impl TableInlet {
    pub(super) fn cursor_column(&self, selection: &Selection) -> Result<Option<usize>> {
        let Some(name) = &self.cursor else { return Ok(None) };
        let at = selection.column(name).map_err(|error| error.within("the `cursor` is wrong"))?;
        let ty = &selection.stated[at].ty;
        (ty.is_number() || ty.is_time() || *ty == Type::String)
            .then_some(Some(at))
            .ok_or_else(|| unsound(name))
    }

    fn cursor_subject(&self) -> (String, String) {
        let (Relation::Table(relation) | Relation::Query(relation)) = &self.relation;
        (relation.clone(), self.cursor.clone().unwrap_or_default())
    }

    /// A stored cursor, unless it was for another table or column.
    pub fn own_cursor(&self, stored: Option<Cursor>) -> Option<Cursor> {
        stored.filter(|cursor| cursor.of == self.cursor_subject())
    }

    fn rising<'a>(&self, dialect: Dialect, selection: &'a Selection) -> Result<(usize, Rising<'a>)> {
        let lacking =
            || Error::definition(format!("`{}` has no `cursor`, so each run reads all of it", self.name));
        let column = self.cursor_column(selection)?.ok_or_else(lacking)?;
        let stated = &selection.stated[column];
        Ok((column, Rising { stated, dialect, name: dialect.name(&stated.name) }))
    }

    /// The cursor that `earliest`, `latest` or a value stands for.
    pub fn cursor_at(&self, text: &str, cancel: &Cancel) -> Result<Option<Cursor>> {
        let (mut session, selection) = self.open(cancel)?;
        let (_, rising) = self.rising(session.dialect(), &selection)?;
        let ty = if rising.is_time() { Type::DateTime } else { Type::Decimal };
        let at = match text.trim().to_lowercase().as_str() {
            "earliest" => None,
            "latest" => rising.newest(&mut *session, &selection.from)?.map(|newest| newest + 1),
            _ => position(Spelling::default().read(text, &ty).map_err(|_| {
                Error::input(format!(
                    "write earliest, latest, or a {}",
                    if rising.is_time() { "time such as 2026-03-01T09:30Z" } else { "number" }
                ))
            })?),
        };
        Ok(at.map(|at| Cursor {
            of: self.cursor_subject(),
            place: session.place(),
            is_time: rising.is_time(),
            at,
            start: Some(at),
        }))
    }

    /// `stored` is where the run before ended, with the rows that it saw there.
    pub(super) fn increment(
        &self,
        session: &mut dyn Session,
        selection: &Selection,
        stored: Option<(Cursor, Vec<u64>)>,
    ) -> Result<Increment> {
        let (column, rising) = self.rising(session.dialect(), selection)?;
        let (is_time, name, from) = (rising.is_time(), &rising.name, &selection.from);
        let newest = rising.newest(session, from)?;
        let usual = LookBack::usual(is_time, newest.unwrap_or(0));
        let look_back = match (self.look_back.unwrap_or(usual), is_time) {
            (LookBack::Number(0), _) => 0,
            (LookBack::Number(number), false) => i128::from(number),
            (LookBack::Time(micros), true) => micros.into(),
            (_, true) => {
                return Err(Error::definition(
                    "the cursor is a time, so `look-back` is one too, such as 10 minutes",
                ));
            }
            (_, false) => return Err(Error::definition("the cursor is a number, so `look-back` is one too")),
        };
        let slack = if rising.is_coarse() { DAY } else { 0 };
        let floor = |cursor: &Cursor| {
            cursor.at.saturating_sub(look_back + slack).max(cursor.start.unwrap_or(i128::MIN))
        };
        let (stored, before) =
            stored.filter(|(cursor, _)| cursor.is_time == is_time && cursor.place == session.place()).unzip();
        let stored = stored.filter(|cursor| cursor.at > i128::MIN);
        let cursor = Cursor {
            of: self.cursor_subject(),
            place: session.place(),
            is_time,
            at: newest.max(stored.as_ref().map(|cursor| cursor.at)).unwrap_or(i128::MIN),
            start: stored.as_ref().and_then(|cursor| cursor.start),
        };
        let fell = |stored: &&Cursor| {
            !is_time && newest.is_some_and(|newest| newest < stored.at.saturating_sub(look_back + 1))
        };
        let warning = stored.as_ref().filter(fell).map(|stored| {
            format!("every row is behind the cursor, {stored}; if the table was filled anew, run it with --reprocess")
        });
        let condition =
            stored.map_or("IS NOT NULL".into(), |stored| format!(">= {}", rising.literal(floor(&stored))));
        Ok(Increment {
            // Of several rows for one id, the one with the largest cursor has to come last.
            selects: vec![
                format!("SELECT * FROM {from} WHERE {name} IS NULL"),
                format!("SELECT * FROM {from} WHERE {name} {condition} ORDER BY {name}"),
            ],
            remembered_from: floor(&cursor).saturating_sub(2 * slack),
            before: before.unwrap_or_default(),
            seen: Vec::new(),
            column,
            cursor,
            warning,
        })
    }
}

impl Increment {
    /// Takes out the rows that the run before has loaded as they are.
    pub fn sift(&mut self, cells: &mut Cells) {
        let is_new = |&row: &u32| {
            let is_kept =
                position(cells.get(self.column, row as usize)).is_none_or(|at| at >= self.remembered_from);
            if !is_kept && self.before.is_empty() {
                return true;
            }
            let hash = xxh3_64(cells.print_row(row as usize).as_bytes());
            self.seen.extend(is_kept.then_some(hash));
            self.before.binary_search(&hash).is_err()
        };
        let new: Vec<u32> = (0..cells.len() as u32).filter(is_new).collect();
        if new.len() < cells.len() {
            cells.retain(&new);
        }
    }

    /// The cursor, and the hashes of the rows that the next run may read again.
    pub fn finish(mut self) -> (Cursor, Vec<u64>) {
        self.seen.sort_unstable();
        (self.cursor, self.seen)
    }
}
