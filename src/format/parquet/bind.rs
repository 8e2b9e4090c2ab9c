//! Converts a batch's columns to the types of a source's fields.

use std::collections::BTreeSet;

use arrow_array::{Array, RecordBatch, cast::AsArray};
use arrow_schema::DataType;

use super::cells;
use crate::{
    data::{
        Column, Fault, Field, State, Texts, Type, Value, Values, convert, json, spelling::Spelling, time,
    },
    format::{Decoded, columns::Matched},
};

pub struct Binding {
    /// For each wanted field, its column and how that is read.
    columns: Vec<Option<(usize, Spelling, json::Reader)>>,
    unknown: BTreeSet<String>,
    pub missing: Vec<String>,
}

impl Binding {
    pub fn new(stated: &[Field], declared: &[Field], wanted: &[Field], spelling: &Spelling) -> Self {
        let names: Vec<String> = stated.iter().map(|field| field.name.clone()).collect();
        let Matched { columns, unknown, missing } = Matched::of(&names, false, declared);
        let whole = json::Reader::of_fields(declared, wanted, spelling, "");
        let bind = |field: &Field| {
            Some((
                *columns.get(&field.name)?,
                spelling.for_field(field),
                whole.member(field.label())?.1.clone(),
            ))
        };
        Self {
            columns: wanted.iter().map(bind).collect(),
            unknown: unknown.into_iter().map(|at| names[at].clone()).collect(),
            missing,
        }
    }

    pub fn decode(&self, batch: &RecordBatch, wanted: &[Field]) -> Decoded {
        let (rows, mut faults, mut unknown) = (batch.num_rows(), Vec::new(), self.unknown.clone());
        let convert = |(field, binding): (&Field, &Option<(usize, Spelling, json::Reader)>)| {
            let Some((at, spelling, nested)) = binding else {
                return Column::empty(&field.ty, rows, State::Absent);
            };
            let (arrow, array, ty) = (batch.schema_ref().field(*at), batch.column(*at), &field.ty);
            if let Some(column) = copied(array, ty).filter(|_| spelling.nulls.is_empty()) {
                return column;
            }
            let (mut column, mut scratch) = (Column::with_capacity(ty, rows), String::new());
            let (is_same, zone) = (
                cells::field(arrow).ty == *ty,
                spelling.zone.as_ref().filter(|_| cells::is_wall_time(arrow) && *ty != Type::Date),
            );
            for row in 0..rows {
                let pushed = match (cells::value(arrow, array, row, &mut scratch), zone) {
                    (Value::Text(text), _) if !ty.is_nested() => {
                        spelling.read(text, ty).map(|value| column.push(value))
                    }
                    (Value::Text(text), _) if *ty == Type::Json && !crate::format::json::is_valid(text) => {
                        convert::push(Value::Text(text), &mut column)
                    }
                    (Value::Text(text) | Value::Json(text), _) => {
                        nested.read(text, &mut column, &mut unknown).map_err(|misfit| misfit.reason)
                    }
                    (Value::DateTime(wall), Some(zone)) => {
                        convert::push(Value::DateTime(time::from_wall(wall, zone)), &mut column)
                    }
                    (value, _) if is_same => {
                        column.push(value);
                        Ok(())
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
        Decoded { columns, faults, unknown, marks: Vec::new() }
    }
}

/// Texts and 64-bit integers are laid out as braid lays them out, so they are copied whole.
fn copied(array: &dyn Array, ty: &Type) -> Option<Column> {
    let values = match (array.data_type(), ty) {
        (DataType::Utf8, Type::String) => {
            let (texts, bounds) = (array.as_string::<i32>(), array.as_string::<i32>().value_offsets());
            let all = simdutf8::basic::from_utf8(
                texts.value_data().get(*bounds.first()? as usize..*bounds.last()? as usize)?,
            )
            .ok()?;
            Values::Text(Texts::from_lengths(
                all.into(),
                &bounds.windows(2).map(|pair| i64::from(pair[1] - pair[0])).collect::<Vec<_>>(),
            )?)
        }
        (DataType::Int64, Type::Int) if array.null_count() == 0 => {
            Values::Words(array.as_primitive::<arrow_array::types::Int64Type>().values().to_vec())
        }
        _ => return None,
    };
    let states = match array.nulls() {
        Some(nulls) => nulls.iter().map(|valid| if valid { State::Full } else { State::Null }).collect(),
        None => vec![State::Full; array.len()],
    };
    Some(Column::from_parts(ty.clone(), states, values))
}

/// The columns with a value that has more digits than their type holds.
pub fn unfit_columns(batch: &RecordBatch, stated: &[Field]) -> Vec<usize> {
    let is_unfit = |&at: &usize| {
        let (ty, mut scratch) = (&stated[at].ty, String::new());
        let (reader, mut column) = (json::Reader::new(ty), Column::new(ty));
        !matches!(ty.innermost(), Type::String | Type::Int | Type::Boolean | Type::Json | Type::Null)
            && (0..batch.num_rows()).any(|row| {
                match cells::value(batch.schema_ref().field(at), batch.column(at), row, &mut scratch) {
                    Value::Json(text) => reader.read(text, &mut column, &mut BTreeSet::new()).is_err(),
                    other => matches!(other, Value::Text(_)),
                }
            })
    };
    (0..stated.len()).filter(is_unfit).collect()
}
