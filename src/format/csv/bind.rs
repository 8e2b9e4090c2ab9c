//! Converts a file's cells to the types of a source's fields.

use std::collections::BTreeSet;

use super::{Cells, Layout};
use crate::{
    data::{Column, Fault, Field, State, Type, Values, json, spelling::Spelling, words},
    format::{Decoded, Options, columns::Matched, evidence::Evidence},
};

pub struct Binding {
    /// For each wanted field, its column and how its values are spelled.
    columns: Vec<Option<(usize, Spelling)>>,
    /// The columns that no field takes, and whether each has a header.
    unknown: Vec<(usize, String, bool)>,
    pub missing: Vec<String>,
    width: usize,
    empty: State,
}

impl Binding {
    pub fn new(layout: &Layout, declared: &[Field], wanted: &[Field], options: &Options) -> Self {
        let Matched { columns: column_of, unknown, missing } =
            Matched::of(&layout.names, layout.header.is_empty(), declared);
        let numbers = declared
            .iter()
            .filter(|field| field.ty.is_number())
            .filter_map(|field| column_of.get(&field.name));
        let shared_mark = Evidence::shared_mark(numbers.map(|&column| &layout.sample[column]));
        let bind = |field: &Field| {
            let column = *column_of.get(&field.name)?;
            let mut spelling = options.spelling.for_field(field);
            let shown = layout.sample[column];
            spelling.in_doubt = spelling.mark.zip(shown.mark()).is_some_and(|(set, shown)| set != shown)
                || spelling.order.zip(shown.order()).is_some_and(|(set, shown)| set != shown);
            spelling.mark = spelling.mark.or(layout.sample[column].mark()).or(shared_mark);
            spelling.order = spelling.order.or(layout.sample[column].order());
            Some((column, spelling))
        };
        Self {
            columns: wanted.iter().map(bind).collect(),
            unknown: unknown
                .into_iter()
                .map(|column| (column, layout.names[column].clone(), !layout.is_unnamed(column)))
                .collect(),
            missing,
            width: layout.names.len(),
            empty: options.empty,
        }
    }

    pub fn decode(&self, cells: &Cells, rows: usize, wanted: &[Field]) -> Decoded {
        let misfit = |row| {
            Fault {
            row,
            field: String::new(),
            reason: match cells.total == Some(row) {
true => "the last row looks like a total; if it is a record, set the collection's `footer` to false".into(),
false => format!("the row has {}, and the header has {}; a value may need quotes", words::count(cells.width(row), "cell"), self.width),
},
        }
        };
        let mut faults: Vec<_> =
            (0..rows).filter(|&row| cells.is_misfit(row, self.width)).map(misfit).collect();
        let convert = |(field, binding): (&Field, &Option<(usize, Spelling)>)| match binding {
            None => Column::empty(&field.ty, rows, State::Absent),
            Some((column, spelling)) if field.ty == Type::String && spelling.nulls.is_empty() => {
                self.texts(cells, *column, rows)
            }
            Some((column, spelling)) => {
                self.typed((0..rows).map(|row| cells.get(row, *column)), field, spelling, &mut faults)
            }
        };
        let columns = wanted.iter().zip(&self.columns).map(convert).collect();
        let has_data = |column| (0..rows).any(|row| !cells.get(row, column).trim().is_empty());
        let unknown = self.unknown.iter().filter(|(column, _, named)| *named || has_data(*column));
        Decoded {
            columns,
            faults,
            unknown: unknown.map(|(_, name, _)| name.clone()).collect(),
            marks: Vec::new(),
        }
    }

    fn texts(&self, cells: &Cells, column: usize, rows: usize) -> Column {
        let texts = cells.column(column, rows);
        let state = |row| match texts.get(row) {
            "" => self.empty,
            "\\N" => State::Null,
            _ => State::Full,
        };
        Column::from_parts(Type::String, (0..rows).map(state).collect(), Values::Text(texts))
    }

    fn typed<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = &'a str>,
        field: &Field,
        spelling: &Spelling,
        faults: &mut Vec<Fault>,
    ) -> Column {
        let mut column = Column::with_capacity(&field.ty, cells.len());
        let nested = field.ty.is_nested().then(|| json::Reader::new(&field.ty));
        for (row, cell) in cells.enumerate() {
            let pushed = match (cell, &nested) {
                ("" | "\\N", _) => {
                    column.push_empty(if cell.is_empty() { self.empty } else { State::Null });
                    continue;
                }
                (_, Some(reader)) => {
                    reader.read(cell, &mut column, &mut BTreeSet::new()).map_err(|misfit| misfit.reason)
                }
                (_, None) => spelling.push(cell, &mut column),
            };
            if let Err(reason) = pushed {
                column.push_empty(State::Null);
                faults.push(Fault { row, field: field.name.clone(), reason });
            }
        }
        column
    }
}
