//! Debezium's change events: the row after each change, with its logical types decoded.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use num_bigint::BigInt;

use crate::{
    data::{
        Value,
        json::{self, children},
    },
    format::{
        Mark,
        stated::{self, NANOS},
    },
};

/// Stands for a large value that didn't change, and that the database didn't repeat.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// Each column's logical type, and its scale if it is a decimal.
type Logical = HashMap<String, (String, i64)>;

/// Remembers the last schema, since every message repeats it.
#[derive(Default)]
pub struct Changes {
    schema: String,
    logical: Logical,
}

fn member<'a>(members: &[(Option<String>, Value<'a>)], name: &str) -> Option<&'a str> {
    members.iter().find_map(|(key, value)| {
        if let (true, Value::Json(json)) = (key.as_deref() == Some(name), value) { Some(*json) } else { None }
    })
}

/// Kafka Connect's JSON can have its schema beside it.
fn with_schema(json: &str) -> (&str, Option<&str>) {
    let members = children(json);
    match member(&members, "payload") {
        Some(payload)
            if members.len() == 2 && members.iter().any(|(key, _)| key.as_deref() == Some("schema")) =>
        {
            (payload, member(&members, "schema"))
        }
        _ => (json, None),
    }
}

/// A message's key, without its schema.
pub fn key(json: &str) -> String {
    let (payload, schema) = with_schema(json);
    schema
        .filter(|_| payload.starts_with('{'))
        .map_or(payload.into(), |schema| decoded(payload, &logical_types(schema)))
}

impl Changes {
    /// `avro_schema` is that of an event that came as Avro.
    pub fn unwrap(
        &mut self,
        event: &str,
        avro_schema: Option<&str>,
        key: Option<&str>,
    ) -> Result<(String, Option<Mark>), String> {
        let (payload, schema) = with_schema(event);
        let (schema, members) = (avro_schema.or(schema).unwrap_or_default(), children(payload));
        if self.schema != schema {
            (self.schema, self.logical) = (schema.into(), logical_types(schema));
        }
        let row = |name| member(&members, name).map(|row| decoded(row, &self.logical));
        match member(&members, "op").map(|op| op.trim_matches('"')) {
            Some("c" | "r" | "u") => Ok((row("after").ok_or("the change event has no `after`")?, None)),
            Some("d") => Ok((
                row("before").or(key.map(String::from)).ok_or("the delete has no `before`, and no key")?,
                Some(Mark::Delete),
            )),
            Some("m") => Ok(("{}".into(), Some(Mark::Skipped))),
            Some("t") => Err("the table was truncated, which deletes no records here".into()),
            _ => Err("it is not a Debezium change event, which has an `op`".into()),
        }
    }
}

/// Reads Kafka Connect's own form of a schema, and Avro's, in which these are notes on the types.
fn logical_types(schema: &str) -> Logical {
    use serde_json::Value as Json;
    fn columns(schema: &Json) -> Option<&Vec<Json>> {
        let variants = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        std::iter::once(schema).chain(variants).find_map(|schema| schema["fields"].as_array())
    }
    fn name_of(field: &Json) -> Option<&str> {
        field["field"].as_str().or(field["name"].as_str())
    }
    fn logical(ty: &Json) -> Option<(String, i64)> {
        let own = ty["connect.name"]
            .as_str()
            .or(ty["name"].as_str())
            .filter(|name| name.starts_with("io.debezium.") || name.starts_with("org.apache.kafka."));
        let scale = ty["parameters"]["scale"].as_str().and_then(|scale| scale.parse().ok()).unwrap_or(0);
        let inner = || {
            ty.as_array()
                .into_iter()
                .flatten()
                .chain([&ty["type"], &ty["items"]])
                .filter(|inner| inner.is_object() || inner.is_array())
                .find_map(logical)
        };
        // What has a logical type of Avro's own is decoded already.
        own.filter(|_| ty["logicalType"].is_null())
            .map(|name| (name.rsplit('.').next().unwrap_or(name).into(), scale))
            .or_else(inner)
    }
    let schema: Json = serde_json::from_str(schema).unwrap_or_default();
    let own = columns(&schema).map_or(&[][..], Vec::as_slice);
    let of_row =
        own.iter().filter(|field| matches!(name_of(field), Some("before" | "after"))).find_map(columns);
    of_row
        .map_or(own, Vec::as_slice)
        .iter()
        .filter_map(|column| Some((name_of(column)?.into(), logical(column)?)))
        .collect()
}

fn is_unavailable(json: &str) -> bool {
    let text = json.trim_matches(['[', ']', '"', ' ']);
    text == UNAVAILABLE
        || (text.len() == 40
            && BASE64_STANDARD.decode(text).is_ok_and(|bytes| bytes == UNAVAILABLE.as_bytes()))
}

fn decoded(row: &str, logical: &Logical) -> String {
    if !row.starts_with('{') {
        return row.into();
    }
    let (columns, mut out) = (
        children(row)
            .into_iter()
            .filter(|(_, value)| !matches!(value, Value::Json(json) if is_unavailable(json))),
        String::new(),
    );
    json::print_all(&mut out, ['{', '}'], columns, |(name, value), out| {
        let name = name.unwrap_or_default();
        json::print_string(&name, out);
        out.push(':');
        print(value, logical.get(&name), out);
    });
    out
}

fn print(value: Value<'_>, logical: Option<&(String, i64)>, out: &mut String) {
    let (Value::Json(json), Some((name, scale))) = (value, logical) else { return json::print(value, out) };
    if json.starts_with('[') {
        return json::print_all(out, ['[', ']'], children(json), |(_, item), out| print(item, logical, out));
    }
    let digits = |json: &str| {
        serde_json::from_str::<String>(json)
            .ok()
            .and_then(|text| BASE64_STANDARD.decode(text).ok())
            .map(|bytes| BigInt::from_signed_bytes_be(&bytes))
    };
    let unit = NANOS[if name.starts_with("Nano") {
        3
    } else if name.starts_with("Micro") {
        2
    } else {
        1
    }];
    let (members, mut text) = (children(json), String::new());
    let own_scale = member(&members, "scale").and_then(|scale| scale.parse().ok());
    match (
        name.trim_start_matches("Nano").trim_start_matches("Micro"),
        json.parse::<i64>(),
        digits(member(&members, "value").unwrap_or(json)),
    ) {
        ("Decimal" | "VariableScaleDecimal", _, Some(digits)) => {
            return stated::print_decimal(digits, own_scale.unwrap_or(*scale), out);
        }
        ("Date", Ok(days), _) => stated::date(days, &mut String::new()).print(&mut text),
        // These are what a clock showed, so the collection's time zone applies.
        ("Timestamp", Ok(count), _) => stated::print_instant(i128::from(count) * unit, false, &mut text),
        ("Time" | "Duration", Ok(count), _) => stated::print_clock(i128::from(count) * unit, &mut text),
        _ => return out.push_str(json),
    }
    json::print_string(&text, out);
}
