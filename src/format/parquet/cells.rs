//! The Arrow types that Parquet is read as, and their values as braid's.

use std::fmt::Write;

use arrow_array::{Array, RecordBatch, cast::AsArray, types::*};
use arrow_schema::{DataType, TimeUnit};
use rust_decimal::Decimal;

use crate::{
    data::{Field, Type, Value, json, time},
    format::stated::{self, NANOS},
};

type ArrowField = arrow_schema::Field;

pub fn field(arrow: &ArrowField) -> Field {
    use DataType::*;
    let ty = match arrow.data_type() {
        Null => Type::Null,
        Boolean => Type::Boolean,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Type::Int,
        UInt64 | Decimal128(..) | Decimal256(..) => Type::Decimal,
        Float16 | Float32 | Float64 => Type::Double,
        Date32 => Type::Date,
        Timestamp(..) => Type::DateTime,
        List(item) => Type::list(field(item).ty),
        Struct(members) => Type::Object(members.iter().map(|member| field(member)).collect()),
        Map(..) => Type::Json,
        _ if is_json(arrow) => Type::Json,
        _ => Type::String,
    };
    Field::new(arrow.name(), ty)
}

fn is_json(field: &ArrowField) -> bool {
    field.extension_type_name() == Some("arrow.json")
}

/// One cell. What is nested comes as JSON, and what has to be read by a field's spelling as text.
#[inline]
pub fn value<'a>(field: &ArrowField, array: &'a dyn Array, row: usize, scratch: &'a mut String) -> Value<'a> {
    macro_rules! cell {
        ($ty:ty) => {
            array.as_primitive::<$ty>().value(row)
        };
    }
    let nanos = |count: i64, unit: &TimeUnit| i128::from(count) * NANOS[*unit as usize];
    scratch.clear();
    match array.data_type() {
        _ if array.is_null(row) => return Value::Null,
        DataType::Null => return Value::Null,
        DataType::Utf8 => {
            let text = array.as_string::<i32>().value(row);
            return if is_json(field) && crate::format::json::is_valid(text) {
                Value::Json(text)
            } else {
                Value::Text(text)
            };
        }
        DataType::Boolean => return Value::Boolean(array.as_boolean().value(row)),
        DataType::Int8 => return Value::Int(cell!(Int8Type).into()),
        DataType::Int16 => return Value::Int(cell!(Int16Type).into()),
        DataType::Int32 => return Value::Int(cell!(Int32Type).into()),
        DataType::Int64 => return Value::Int(cell!(Int64Type)),
        DataType::UInt8 => return Value::Int(cell!(UInt8Type).into()),
        DataType::UInt16 => return Value::Int(cell!(UInt16Type).into()),
        DataType::UInt32 => return Value::Int(cell!(UInt32Type).into()),
        DataType::UInt64 => return Value::Decimal(cell!(UInt64Type).into()),
        DataType::Float16 => return stated::double(stated::widened(cell!(Float16Type).into())),
        DataType::Float32 => return stated::double(stated::widened(cell!(Float32Type))),
        DataType::Float64 => return stated::double(cell!(Float64Type)),
        DataType::Date32 => return stated::date(cell!(Date32Type).into(), scratch),
        DataType::Decimal128(_, scale) => {
            match Decimal::try_from_i128_with_scale(cell!(Decimal128Type), *scale as u32) {
                Ok(decimal) => return Value::Decimal(decimal),
                Err(_) => return decimal(cell!(Decimal128Type), *scale, scratch),
            }
        }
        DataType::Decimal256(_, scale) => return decimal(cell!(Decimal256Type), *scale, scratch),
        DataType::Timestamp(unit, zone) => {
            let count = match unit {
                TimeUnit::Second => cell!(TimestampSecondType),
                TimeUnit::Millisecond => cell!(TimestampMillisecondType),
                TimeUnit::Microsecond => cell!(TimestampMicrosecondType),
                TimeUnit::Nanosecond => cell!(TimestampNanosecondType),
            };
            let micros = i64::try_from(nanos(count, unit) / 1_000)
                .ok()
                .filter(|_| *unit != TimeUnit::Nanosecond || count % 1_000 == 0);
            match micros.and_then(|micros| time::checked_instant(micros).ok()) {
                Some(micros) => return Value::DateTime(micros),
                None => stated::print_instant(nanos(count, unit), zone.is_some(), scratch),
            }
        }
        DataType::Duration(unit) => {
            let count = match unit {
                TimeUnit::Second => cell!(DurationSecondType),
                TimeUnit::Millisecond => cell!(DurationMillisecondType),
                TimeUnit::Microsecond => cell!(DurationMicrosecondType),
                TimeUnit::Nanosecond => cell!(DurationNanosecondType),
            };
            stated::print_clock(nanos(count, unit), scratch);
        }
        DataType::Time32(unit) => {
            stated::print_clock(nanos(cell!(Time32MillisecondType).into(), unit), scratch)
        }
        DataType::Time64(unit @ TimeUnit::Microsecond) => {
            stated::print_clock(nanos(cell!(Time64MicrosecondType), unit), scratch)
        }
        DataType::Time64(unit) => stated::print_clock(nanos(cell!(Time64NanosecondType), unit), scratch),
        DataType::Binary => stated::print_bytes(array.as_binary::<i32>().value(row), scratch),
        DataType::FixedSizeBinary(_) => {
            match apache_avro::Uuid::from_slice(array.as_fixed_size_binary().value(row)) {
                Ok(uuid) if field.extension_type_name() == Some("arrow.uuid") => {
                    _ = write!(scratch, "{uuid}")
                }
                _ => stated::print_bytes(array.as_fixed_size_binary().value(row), scratch),
            }
        }
        DataType::Interval(_) => {
            let Some(span) = array.as_primitive_opt::<IntervalDayTimeType>().map(|spans| spans.value(row))
            else {
                return Value::Null;
            };
            stated::print_clock(
                (i128::from(span.days) * 86_400_000 + i128::from(span.milliseconds)) * NANOS[1],
                scratch,
            );
        }
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
            print(field, array, row, scratch);
            return Value::Json(scratch);
        }
        other => unreachable!("Parquet's own types are never read as {other}"),
    }
    Value::Text(scratch)
}

fn decimal(digits: impl std::fmt::Display, scale: i8, scratch: &mut String) -> Value<'_> {
    stated::print_decimal(digits, scale.into(), scratch);
    crate::data::number::exact_decimal(scratch).map_or(Value::Text(scratch), Value::Decimal)
}

/// Whether a column's times are as a clock showed them, in no stated zone.
pub fn is_wall_time(field: &ArrowField) -> bool {
    matches!(field.data_type(), DataType::Timestamp(_, None))
}

fn print(field: &ArrowField, array: &dyn Array, row: usize, out: &mut String) {
    let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match array.data_type() {
        _ if array.is_null(row) => out.push_str("null"),
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            json::print_all(out, ['[', ']'], span(list.value_offsets()), |at, out| {
                print(item, list.values(), at, out)
            });
        }
        DataType::Struct(members) => print_members(members, array.as_struct().columns(), row, out),
        DataType::Map(..) => {
            let (map, mut scratch) = (array.as_map(), String::new());
            let (key, item) = map.entries_fields();
            json::print_all(out, ['{', '}'], span(map.value_offsets()), |at, out| {
                json::print_string(&value(key, map.keys(), at, &mut scratch).to_string(), out);
                out.push(':');
                print(item, map.values(), at, out);
            });
        }
        _ => match value(field, array, row, &mut String::new()) {
            Value::DateTime(micros) if is_wall_time(field) => {
                out.push('"');
                stated::print_instant(i128::from(micros) * 1_000, false, out);
                out.push('"');
            }
            other => json::print(other, out),
        },
    }
}

fn print_members(
    fields: &arrow_schema::Fields,
    columns: &[arrow_array::ArrayRef],
    row: usize,
    out: &mut String,
) {
    json::print_all(out, ['{', '}'], fields.iter().zip(columns), |(field, column), out| {
        json::print_string(field.name(), out);
        out.push(':');
        print(field, column, row, out);
    });
}

/// A row as JSON, which is how a reject keeps it.
pub fn print_row(batch: &RecordBatch, row: usize) -> String {
    let mut out = String::new();
    print_members(batch.schema_ref().fields(), batch.columns(), row, &mut out);
    out
}
