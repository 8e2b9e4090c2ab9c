//! Rows of a database, which come in the types that it states.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{CHUNK_BYTES, Chunk, Decoded, Layout, Options, Reader, columns::Matched, infer::Profile, stated};
use crate::data::{
    Column, Fault, Field, Result, State, Type, Value, convert, json, spelling::Spelling, time,
};

const MOST_ROWS: usize = 8192;

/// A column of a table or a query.
#[derive(Clone, Debug)]
pub struct Stated {
    pub name: String,
    pub ty: Type,
    /// Whether its times are as a clock showed them, in no stated zone.
    pub is_wall_time: bool,
}

/// Some rows, filled cell by cell.
pub struct Cells {
    stated: Arc<[Stated]>,
    columns: Vec<Column>,
    nested: Vec<Option<json::Reader>>,
    /// By column and row, the values that their column's type cannot hold. Their cells are null.
    unfit: BTreeMap<(usize, usize), String>,
    bytes: usize,
}

impl Stated {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, is_wall_time: false }
    }

    /// A source's fields for some columns. Those whose names are no identifiers get an alias.
    pub fn fields(all: &[Self]) -> Result<Vec<Field>> {
        let fields: Vec<_> = all.iter().map(|each| Field::new(&each.name, each.ty.clone())).collect();
        Ok(Profile::of_fields(&fields).conclude()?.fields)
    }
}

impl Cells {
    pub fn new(stated: &Arc<[Stated]>) -> Self {
        Self {
            stated: stated.clone(),
            columns: stated.iter().map(|each| Column::new(&each.ty)).collect(),
            nested: stated
                .iter()
                .map(|each| each.ty.is_nested().then(|| json::Reader::new(&each.ty)))
                .collect(),
            unfit: BTreeMap::new(),
            bytes: 0,
        }
    }

    /// Gives the rows so far, and starts again with room for as many.
    pub fn take(&mut self) -> Self {
        let mut next = Self::new(&self.stated);
        next.columns = self.stated.iter().map(|each| Column::with_capacity(&each.ty, self.len())).collect();
        std::mem::replace(self, next)
    }

    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MOST_ROWS || self.bytes + 8 * self.len() * self.columns.len() >= CHUNK_BYTES
    }

    /// Adds a value of the column's own type, or null.
    #[inline]
    pub fn push(&mut self, column: usize, value: Value<'_>) {
        self.columns[column].push(value);
    }

    /// Adds a value as the database prints it.
    #[inline]
    pub fn push_text(&mut self, column: usize, text: &str) {
        self.bytes += text.len();
        let (ty, cells) = (&self.stated[column].ty, &mut self.columns[column]);
        let fits = match &self.nested[column] {
            None if *ty == Type::String => return cells.push(Value::Text(text)),
            None => Spelling::default().read(text, ty).map(|value| cells.push(value)).is_ok(),
            Some(reader) => reader.read(text, cells, &mut BTreeSet::new()).is_ok(),
        };
        if !fits {
            self.push_unfit(column, text.into());
        }
    }

    pub fn push_bytes(&mut self, column: usize, bytes: &[u8]) {
        let mut text = String::new();
        stated::print_bytes(bytes, &mut text);
        self.push_text(column, &text);
    }

    pub fn push_double(&mut self, column: usize, double: f64) {
        match stated::double(double) {
            value @ Value::Double(_) => self.push(column, value),
            Value::Null => self.push_unfit(column, "NaN".into()),
            infinite => self.push_unfit(column, infinite.to_string()),
        }
    }

    pub fn push_unfit(&mut self, column: usize, text: String) {
        self.unfit.insert((column, self.columns[column].len()), text);
        self.columns[column].push_empty(State::Null);
    }

    /// What its column's type cannot hold comes as text.
    pub fn get(&self, column: usize, row: usize) -> Value<'_> {
        match self.columns[column].get(row) {
            Value::Null => self.unfit.get(&(column, row)).map_or(Value::Null, |text| Value::Text(text)),
            value => value,
        }
    }

    pub fn retain(&mut self, rows: &[u32]) {
        self.columns = self.columns.iter().map(|column| column.take(rows)).collect();
        let moved = |((column, row), text)| Some(((column, rows.binary_search(&(row as u32)).ok()?), text));
        self.unfit = std::mem::take(&mut self.unfit).into_iter().filter_map(moved).collect();
    }

    /// Feeds all that the rows hold to a hash.
    pub fn feed(&self, hash: &mut impl std::hash::Hasher) {
        self.columns.iter().for_each(|column| column.feed(hash));
        std::hash::Hash::hash(&self.unfit, hash);
    }

    /// A row as JSON, which is how a reject keeps it.
    pub fn print_row(&self, row: usize) -> String {
        let mut out = String::new();
        json::print_all(&mut out, ['{', '}'], self.stated.iter().enumerate(), |(at, column), out| {
            json::print_string(&column.name, out);
            out.push(':');
            match self.get(at, row) {
                Value::DateTime(wall) if column.is_wall_time => {
                    json::print_string(Value::DateTime(wall).to_string().trim_end_matches('Z'), out)
                }
                value => json::print(value, out),
            }
        });
        out
    }

    /// `first_row` counts from 1.
    pub fn into_chunk(self, first_row: u64) -> Chunk {
        Chunk { first_line: first_row, table: Some(self), ..Chunk::default() }
    }
}

impl Reader {
    /// It only describes the rows, which come as [`Cells`].
    pub fn of_table(stated: &Arc<[Stated]>, options: &Options) -> Self {
        Self {
            cutter: super::Cutter::None,
            folders: Default::default(),
            layout: Arc::new(Layout::Table(stated.clone())),
            options: options.clone(),
            detected: Vec::new(),
        }
    }
}

pub struct Binding {
    /// For each wanted field, its column and how that is read.
    columns: Vec<Option<(usize, Spelling)>>,
    unknown: BTreeSet<String>,
    pub missing: Vec<String>,
}

impl Binding {
    pub fn new(stated: &[Stated], declared: &[Field], wanted: &[Field], spelling: &Spelling) -> Self {
        let names: Vec<String> = stated.iter().map(|column| column.name.clone()).collect();
        let Matched { columns, unknown, missing } = Matched::of(&names, false, declared);
        let bind = |field: &Field| Some((*columns.get(&field.name)?, spelling.for_field(field)));
        Self {
            columns: wanted.iter().map(bind).collect(),
            unknown: unknown.into_iter().map(|at| names[at].clone()).collect(),
            missing,
        }
    }

    pub fn decode(&self, cells: &Cells, wanted: &[Field]) -> Decoded {
        let mut faults = Vec::new();
        let convert = |(field, binding): (&Field, &Option<(usize, Spelling)>)| {
            let Some((at, spelling)) = binding else {
                return Column::empty(&field.ty, cells.len(), State::Absent);
            };
            let (ty, stated) = (&field.ty, &cells.stated[*at]);
            let zone = spelling.zone.as_ref().filter(|_| stated.is_wall_time && *ty != Type::Date);
            let all_fit = cells.unfit.range((*at, 0)..(at + 1, 0)).next().is_none();
            if stated.ty == *ty && all_fit && zone.is_none() && spelling.nulls.is_empty() {
                return cells.columns[*at].clone();
            }
            let (mut column, reader) = (Column::with_capacity(ty, cells.len()), json::Reader::new(ty));
            for row in 0..cells.len() {
                let pushed = match (cells.get(*at, row), zone) {
                    (Value::Text(text), _) if !ty.is_nested() => {
                        spelling.read(text, ty).map(|value| column.push(value))
                    }
                    (Value::Text(text) | Value::Json(text), _) if ty.is_nested() => {
                        reader.read(text, &mut column, &mut BTreeSet::new()).map_err(|misfit| misfit.reason)
                    }
                    (Value::DateTime(wall), Some(zone)) => {
                        convert::push(Value::DateTime(time::from_wall(wall, zone)), &mut column)
                    }
                    (value, _) => convert::push(value, &mut column),
                };
                if let Err(reason) = pushed {
                    column.push_empty(State::Null);
                    faults.push(Fault { row, field: field.name.clone(), reason });
                }
            }
            column
        };
        let columns = wanted.iter().zip(&self.columns).map(convert).collect();
        Decoded { columns, faults, unknown: self.unknown.clone(), marks: Vec::new() }
    }
}
