//! Avro values as JSON, with the types that their schema states.

use std::{
    fmt::Write as _,
    io::{BufReader, Write},
    sync::Arc,
};

use apache_avro::{
    Reader, Schema,
    reader::datum::GenericDatumReader,
    schema::{NamesRef, ResolvedSchema},
    types::Value as Avro,
};
use num_bigint::BigInt;

use super::{
    source::{self, Input},
    stated::{self, NANOS},
};
use crate::data::{Error, Field, Result, Type, json, limits};

/// Past this depth a value stays JSON, which also ends a schema that refers to itself.
const DEEPEST: usize = 8;

fn unreadable(cause: apache_avro::Error) -> Error {
    Error::input("the Avro data cannot be read").caused_by(cause)
}

/// A damaged length must not be believed. The library takes these limits once for the process.
fn set_limits() {
    apache_avro::util::max_allocation_bytes(4 * limits::ROW_BYTES);
    apache_avro::util::max_decode_recursion_depth(limits::NESTING);
}

/// A container file's records, one to a line, and their fields.
pub fn as_json_lines(input: Input) -> Result<(Input, Arc<[Field]>)> {
    set_limits();
    let records = Reader::new(BufReader::with_capacity(128 << 10, input)).map_err(unreadable)?;
    let schema = records.writer_schema().clone();
    let Type::Object(fields) =
        type_of(&schema, ResolvedSchema::new(&schema).map_err(unreadable)?.get_names(), &mut Vec::new())
    else {
        return Err(Error::input("the Avro file holds values that are not records"));
    };
    let copy = move |out: &mut dyn Write| {
        let (mut line, resolved) = (String::new(), ResolvedSchema::new(&schema).map_err(unreadable)?);
        records.into_iter().try_for_each(|record| {
            line.clear();
            print(&record.map_err(unreadable)?, &schema, resolved.get_names(), &mut line);
            line.push('\n');
            out.write_all(line.as_bytes()).map_err(source::unreadable)
        })
    };
    Ok((source::piped(copy)?, fields))
}

/// The schema that a message was written with, after those that it refers to.
pub struct Writer(Vec<Schema>);

/// Reads bare values of one schema.
pub struct Datums<'a> {
    schema: &'a Schema,
    resolved: ResolvedSchema<'a>,
    reader: GenericDatumReader<'a>,
}

impl Writer {
    pub fn parse(texts: &[String]) -> Result<Self, String> {
        set_limits();
        let (own, referred) = texts.split_last().ok_or("there is no schema")?;
        let (own, referred) = Schema::parse_str_with_list(own, referred)
            .map_err(|cause| format!("its schema is not valid Avro: {cause}"))?;
        Ok(Self(referred.into_iter().chain([own]).collect()))
    }

    pub fn datums(&self) -> Result<Datums<'_>, String> {
        let (schema, all) =
            (self.0.last().expect("a writer has its own schema"), || self.0.iter().collect::<Vec<_>>());
        let open = || {
            Ok(Datums {
                schema,
                resolved: ResolvedSchema::new_with_schemata(all())?,
                reader: GenericDatumReader::builder(schema).writer_schemata(all())?.build()?,
            })
        };
        open().map_err(|cause: apache_avro::Error| format!("its schema is not valid Avro: {cause}"))
    }
}

impl Datums<'_> {
    pub fn ty(&self) -> Type {
        type_of(self.schema, self.resolved.get_names(), &mut Vec::new())
    }

    pub fn as_json(&self, mut datum: &[u8]) -> Result<String, String> {
        let value = self
            .reader
            .read_value(&mut datum)
            .map_err(|cause| format!("it doesn't fit its Avro schema: {cause}"))?;
        let mut json = String::new();
        print(&value, self.schema, self.resolved.get_names(), &mut json);
        datum.is_empty().then_some(json).ok_or_else(|| "it has more bytes than its Avro schema reads".into())
    }
}

/// `within` are the records that this value is part of.
fn type_of<'a>(schema: &'a Schema, names: &'a NamesRef<'a>, within: &mut Vec<&'a Schema>) -> Type {
    match schema {
        Schema::Null => Type::Null,
        Schema::Boolean => Type::Boolean,
        Schema::Int | Schema::Long => Type::Int,
        Schema::Float | Schema::Double => Type::Double,
        Schema::Decimal(_) | Schema::BigDecimal => Type::Decimal,
        Schema::Date => Type::Date,
        Schema::TimestampMillis
        | Schema::TimestampMicros
        | Schema::TimestampNanos
        | Schema::LocalTimestampMillis
        | Schema::LocalTimestampMicros
        | Schema::LocalTimestampNanos => Type::DateTime,
        Schema::Map(_) | Schema::Duration(_) => Type::Json,
        Schema::Array(array) => Type::list(type_of(&array.items, names, within)),
        Schema::Ref { name } => names.get(name).map_or(Type::Json, |named| type_of(named, names, within)),
        Schema::Union(union) => {
            let types = union.variants().iter().map(|variant| type_of(variant, names, within));
            types
                .reduce(|one, other| {
                    one.common(&other)
                        .filter(|_| one != Type::Json && other != Type::Json)
                        .unwrap_or(Type::Json)
                })
                .unwrap_or(Type::Null)
        }
        Schema::Record(_)
            if within.len() > DEEPEST || within.iter().any(|outer| std::ptr::eq(*outer, schema)) =>
        {
            Type::Json
        }
        Schema::Record(record) => {
            within.push(schema);
            let fields = record
                .fields
                .iter()
                .map(|field| Field::new(&field.name, type_of(&field.schema, names, within)))
                .collect();
            within.pop();
            Type::Object(fields)
        }
        Schema::Bytes
        | Schema::String
        | Schema::Enum(_)
        | Schema::Fixed(_)
        | Schema::Uuid(_)
        | Schema::TimeMillis
        | Schema::TimeMicros => Type::String,
    }
}

/// The schema is needed for the scale of decimals.
fn print(value: &Avro, schema: &Schema, names: &NamesRef<'_>, out: &mut String) {
    let quoted = |out: &mut String, print: &dyn Fn(&mut String)| {
        out.push('"');
        print(out);
        out.push('"');
    };
    let instant = |out: &mut String, count: i64, unit: i128, in_utc| {
        quoted(out, &|out| stated::print_instant(i128::from(count) * unit, in_utc, out))
    };
    let member = |key: &str, value, schema, out: &mut String| {
        json::print_string(key, out);
        out.push(':');
        print(value, schema, names, out);
    };
    match (value, schema) {
        (_, Schema::Ref { name }) => {
            print(value, names.get(name).map_or(&Schema::Null, |named| named), names, out)
        }
        (Avro::Union(at, value), Schema::Union(union)) => {
            print(value, union.variants().get(*at as usize).unwrap_or(&Schema::Null), names, out)
        }
        (Avro::Record(fields), Schema::Record(record)) => {
            json::print_all(
                out,
                ['{', '}'],
                fields.iter().zip(&record.fields),
                |((key, value), field), out| member(key, value, &field.schema, out),
            );
        }
        (Avro::Map(entries), Schema::Map(map)) => {
            let sorted: std::collections::BTreeMap<_, _> = entries.iter().collect();
            json::print_all(out, ['{', '}'], sorted, |(key, value), out| member(key, value, &map.types, out));
        }
        (Avro::Array(items), Schema::Array(array)) => {
            json::print_all(out, ['[', ']'], items, |item, out| print(item, &array.items, names, out))
        }
        (Avro::Decimal(digits), Schema::Decimal(decimal)) => {
            stated::print_decimal(BigInt::from(digits.clone()), decimal.scale as i64, out)
        }
        (Avro::BigDecimal(decimal), _) => _ = write!(out, "{decimal}"),
        (Avro::Boolean(boolean), _) => _ = write!(out, "{boolean}"),
        (Avro::Int(int), _) => out.push_str(itoa::Buffer::new().format(*int)),
        (Avro::Long(int), _) => out.push_str(itoa::Buffer::new().format(*int)),
        (Avro::Float(float), _) => print_double(stated::widened(*float), out),
        (Avro::Double(double), _) => print_double(*double, out),
        (Avro::String(text) | Avro::Enum(_, text), _) => json::print_string(text, out),
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => {
            quoted(out, &|out| stated::print_bytes(bytes, out))
        }
        (Avro::Uuid(uuid), _) => _ = write!(out, "\"{uuid}\""),
        (Avro::Date(days), _) => json::print(stated::date((*days).into(), &mut String::new()), out),
        (Avro::TimeMillis(count), _) => {
            quoted(out, &|out| stated::print_clock(i128::from(*count) * NANOS[1], out))
        }
        (Avro::TimeMicros(count), _) => {
            quoted(out, &|out| stated::print_clock(i128::from(*count) * NANOS[2], out))
        }
        (Avro::TimestampMillis(count), _) => instant(out, *count, NANOS[1], true),
        (Avro::TimestampMicros(count), _) => instant(out, *count, NANOS[2], true),
        (Avro::TimestampNanos(count), _) => instant(out, *count, NANOS[3], true),
        (Avro::LocalTimestampMillis(count), _) => instant(out, *count, NANOS[1], false),
        (Avro::LocalTimestampMicros(count), _) => instant(out, *count, NANOS[2], false),
        (Avro::LocalTimestampNanos(count), _) => instant(out, *count, NANOS[3], false),
        (Avro::Duration(span), _) => {
            let (months, days, millis) =
                (u32::from(span.months()), u32::from(span.days()), u32::from(span.millis()));
            let _ = write!(out, r#"{{"months":{months},"days":{days},"millis":{millis}}}"#);
        }
        // A value always has its schema's shape, so this is only ever null.
        (
            Avro::Null | Avro::Union(..) | Avro::Record(_) | Avro::Map(_) | Avro::Array(_) | Avro::Decimal(_),
            _,
        ) => out.push_str("null"),
    }
}

/// With its point, so that a whole one isn't taken for an integer.
fn print_double(double: f64, out: &mut String) {
    if double.is_finite() {
        out.push_str(ryu::Buffer::new().format_finite(double))
    } else {
        json::print(stated::double(double), out)
    }
}
