//! Messages to rows. Whatever its media type, each row becomes a JSON object, and is read as one.

mod debezium;
mod delimited;
mod framing;

use std::{borrow::Cow, sync::Arc};

pub use framing::{Registry, SchemaId};

use self::framing::Schemas;
use super::{
    Decoded, Mark, Options,
    infer::{Inferred, Profile},
    json,
};
use crate::{
    data::{
        Error, Fault, Field, Result, State, Type, Value,
        json::{Reader, children},
        messages::Messages,
    },
    model::{Setting, Settings},
};

pub const JSON: &str = "application/json";
pub const CSV: &str = "text/csv";
pub const AVRO: &str = "application/avro";

pub const MEDIA_TYPE: Setting = Setting::new("media-type", "Media Type", "of each message's value").among(&[
    (JSON, "An object, or an array of them"),
    (CSV, "One row or several, with the source's fields in order or under a header"),
    (AVRO, "With its schema in the system's schema registry"),
]);
pub const ENVELOPE: Setting = Setting::new("envelope", "Envelope", "around each row")
    .among(&[
        ("none", "Each message is the row itself"),
        ("debezium", "Change events, which update and delete records"),
    ])
    .only_with("media-type", &[JSON, AVRO]);
pub const SETTINGS: &[Setting] = &[MEDIA_TYPE, ENVELOPE];
/// Those settings of files that apply to messages too.
pub const SHARED: [&str; 7] = ["delimiter", "quote", "header", "nulls", "decimal", "timezone", "empty"];

pub struct Unpacker {
    media_type: String,
    is_debezium: bool,
    options: Options,
    schemas: Option<Schemas>,
}

pub struct Row<'a> {
    /// Its place among the messages.
    pub message: u32,
    /// An object, or why there is none.
    pub json: Result<Cow<'a, str>, String>,
    pub mark: Option<Mark>,
}

impl Unpacker {
    pub fn new(settings: &Settings, registry: Option<Arc<dyn Registry>>) -> Result<Self, String> {
        let media_type = settings.get(MEDIA_TYPE.key).unwrap_or(JSON).to_owned();
        if media_type == AVRO && registry.is_none() {
            return Err("Avro messages need a schema registry; give the system a `registry-url`".into());
        }
        let schemas = registry.filter(|_| media_type == AVRO).map(Schemas::new);
        Ok(Self {
            media_type,
            is_debezium: settings.get(ENVELOPE.key) == Some("debezium"),
            options: Options::from_settings(settings)?,
            schemas,
        })
    }

    /// Turns the keys that a registry's serializer has framed into text. It fails only if the registry does.
    pub fn unframe_keys(&self, messages: &mut Messages) -> Result<()> {
        let mut keys = Vec::new();
        match &self.schemas {
            Some(schemas) => schemas.read_all(messages, framing::KEY, |at, read| {
                keys.extend(read.ok().map(|(json, _)| (at, json)))
            })?,
            None if self.is_debezium => keys.extend((0..messages.len()).filter_map(|at| {
                Some((at, text(framing::unframed(messages.get(at).key?)).ok()?.to_owned()))
            })),
            None => {}
        }
        for (at, json) in keys {
            let key = if self.is_debezium { debezium::key(&json) } else { json };
            messages.set_key(at, serde_json::from_str::<String>(&key).unwrap_or(key).as_bytes());
        }
        Ok(())
    }

    /// Every message gives at least one row. It fails only if the registry does.
    pub fn rows<'a>(&self, messages: &'a Messages, declared: &[Field]) -> Result<Vec<Row<'a>>> {
        let mut decoded: Vec<_> = Vec::new();
        self.schemas.iter().try_for_each(|schemas| {
            schemas.read_all(messages, framing::VALUE, |_, read| decoded.push(read))
        })?;
        let (mut rows, mut decoded, mut changes) =
            (Vec::with_capacity(messages.len()), decoded.into_iter(), debezium::Changes::default());
        for at in 0..messages.len() {
            let (message, before) = (messages.get(at), rows.len());
            let mut push = |json, mark| rows.push(Row { message: at as u32, json, mark });
            let key_object = || {
                message
                    .key
                    .and_then(|key| text(key).ok())
                    .filter(|key| key.starts_with('{') && json::is_valid(key))
            };
            let Some(value) = message.value else {
                push(Ok(key_object().unwrap_or("{}").into()), Some(Mark::Tombstone));
                continue;
            };
            let (value, schema) = match decoded.next() {
                Some(Ok((json, schema))) => (Ok(Cow::Owned(json)), Some(schema)),
                Some(Err(why)) => (Err(why), None),
                None => (text(framing::unframed(value)).map(Cow::Borrowed), None),
            };
            match value {
                Ok(rows) if self.media_type == CSV => delimited::as_objects(&rows, declared, &self.options)
                    .into_iter()
                    .for_each(|row| push(row.map(Cow::Owned), None)),
                Ok(event) if self.is_debezium => {
                    match changes.unwrap(&event, schema.as_deref(), key_object()) {
                        Ok((row, mark)) => push(Ok(row.into()), mark),
                        Err(why) => push(Err(why), None),
                    }
                }
                Ok(array) if array.starts_with('[') && json::is_valid(&array) => {
                    children(&array).into_iter().for_each(|(_, item)| {
                        push(
                            Ok(if let Value::Json(item) = item { item } else { "null" }.to_owned().into()),
                            None,
                        )
                    });
                }
                other => push(other, None),
            }
            if rows.len() == before {
                rows.push(Row { message: at as u32, json: Ok("{}".into()), mark: Some(Mark::Skipped) });
            }
        }
        Ok(rows)
    }

    /// Only the `wanted` part of the `declared` fields is converted.
    pub fn decode(&self, rows: &[Row<'_>], declared: &[Field], wanted: &Arc<[Field]>) -> Decoded {
        let reader = Reader::of_fields(declared, wanted, &self.options.spelling, "");
        let mut decoded = json::decode(
            &reader,
            rows.iter().map(|row| row.json.as_deref().map(Cow::Borrowed).map_err(Clone::clone)),
            wanted,
        );
        Fault::of_required(wanted, &decoded.columns, &[State::Null, State::Absent], &mut decoded.faults);
        decoded.marks = rows.iter().enumerate().filter_map(|(at, row)| Some((at, row.mark?))).collect();
        if !decoded.marks.is_empty() {
            // A key may have parts that no row has, and they are no change of the columns.
            decoded.unknown.retain(|name| {
                rows.iter().any(|row| {
                    row.mark.is_none()
                        && row
                            .json
                            .as_ref()
                            .is_ok_and(|json| json.contains(name.rsplit('.').next().unwrap_or(name)))
                })
            });
        }
        decoded
    }

    pub fn infer(&self, messages: &Messages, known: &[Field]) -> Result<Inferred> {
        let rows = self.rows(messages, known)?;
        let data = || rows.iter().filter(|row| row.mark.is_none());
        let mut profile = Profile::of_objects(
            data().filter_map(|row| row.json.as_deref().ok()),
            &self.options.spelling,
            self.media_type == CSV,
        );
        if let (Some(schemas), false) = (&self.schemas, self.is_debezium) {
            profile = Profile::of_types(
                schemas.types(messages)?.iter().filter(|ty| matches!(ty, Type::Object(_))),
                data().count() as u64,
            );
        }
        match (profile.conclude()?, data().next()) {
            (inferred, Some(first)) if inferred.fields.is_empty() => {
                let why = first.json.as_ref().err().map_or("they are not JSON objects", String::as_str);
                Err(Error::input(format!("the messages cannot be read as {}", self.media_type))
                    .caused_by(why)
                    .hint("check the collection's `media-type`"))
            }
            (inferred, _) => Ok(inferred),
        }
    }
}

fn text(bytes: &[u8]) -> Result<&str, String> {
    let text = simdutf8::basic::from_utf8(bytes).map_err(|_| "the message is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').trim_start_matches(['\n', '\r', ' ']))
}
