//! The bytes by which a message names its schema in a registry, and those schemas.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use indexmap::{IndexMap, IndexSet};

use crate::{
    data::{
        Result, Type,
        messages::{Message, Messages},
    },
    format::avro::Writer,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(apache_avro::Uuid),
}

pub trait Registry: Send + Sync {
    /// A schema's text, after those that it refers to. None if there is no such schema.
    fn schema(&self, id: SchemaId) -> Result<Option<Vec<String>>>;
}

/// The header that can name a part's schema, and the part.
type Part = (&'static str, for<'a> fn(Message<'a>) -> Option<&'a [u8]>);
pub const KEY: Part = ("__key_schema_id", |message| message.key);
pub const VALUE: Part = ("__value_schema_id", |message| message.value);

fn split(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            rest.split_first_chunk().map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest))
        }
        (1, rest) => rest
            .split_first_chunk()
            .map(|(guid, rest)| (SchemaId::Guid(apache_avro::Uuid::from_bytes(*guid)), rest)),
        _ => None,
    }
}

/// JSON can be framed too, and no text starts with these bytes.
pub fn unframed(bytes: &[u8]) -> &[u8] {
    split(bytes).map_or(bytes, |(_, rest)| rest)
}

/// A message's place, and unless it names none, its schema and its bytes.
type Framed<'a> = (usize, Option<(SchemaId, &'a [u8])>);

fn framed(messages: &Messages, (header, part): Part) -> Vec<Framed<'_>> {
    let framed = |at: usize| {
        let bytes = part(messages.get(at))?;
        let named = messages.header(at, header).and_then(split).map(|(id, _)| (id, bytes));
        Some((at, named.or_else(|| split(bytes).filter(|_| bytes[0] == 0))))
    };
    (0..messages.len()).filter_map(framed).collect()
}

type Known = Arc<Result<(Writer, Arc<str>), String>>;

pub struct Schemas {
    registry: Arc<dyn Registry>,
    known: Mutex<HashMap<SchemaId, Known>>,
}

impl Schemas {
    pub fn new(registry: Arc<dyn Registry>) -> Self {
        Self { registry, known: Mutex::default() }
    }

    fn get(&self, id: SchemaId) -> Result<Known> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(schema) = known.get(&id) {
            return Ok(schema.clone());
        }
        let unknown = match id {
            SchemaId::Number(number) => format!("the registry has no schema {number}"),
            SchemaId::Guid(guid) => format!("the registry has no schema {guid}"),
        };
        let parse = |texts: Vec<String>| {
            Writer::parse(&texts).map(|writer| (writer, texts.last().map_or("", String::as_str).into()))
        };
        let schema = Arc::new(self.registry.schema(id)?.ok_or(unknown).and_then(parse));
        // One that is missing may yet be registered.
        known.extend(schema.is_ok().then(|| (id, schema.clone())));
        Ok(schema)
    }

    fn all_of(&self, parts: &[Framed<'_>]) -> Result<IndexMap<SchemaId, Known>> {
        let ids: IndexSet<_> = parts.iter().filter_map(|(_, framed)| framed.map(|(id, _)| id)).collect();
        ids.into_iter().map(|id| Ok((id, self.get(id)?))).collect()
    }

    /// Hands over a part of each message that has it, as JSON and with its schema's text.
    pub fn read_all(
        &self,
        messages: &Messages,
        part: Part,
        mut take: impl FnMut(usize, Result<(String, Arc<str>), String>),
    ) -> Result<()> {
        let parts = framed(messages, part);
        let schemas = self.all_of(&parts)?;
        let open = |known| -> Result<_, String> {
            Result::as_ref(known)
                .map_err(Clone::clone)
                .and_then(|(writer, text): &(Writer, Arc<str>)| Ok((writer.datums()?, text)))
        };
        let readers: HashMap<_, _> = schemas.iter().map(|(id, known)| (*id, open(known))).collect();
        for (at, framed) in parts {
            let read = framed
                .ok_or_else(|| "it doesn't start as Avro from a schema registry does".to_owned())
                .and_then(|(id, datum)| {
                    let (datums, text) = readers[&id].as_ref().map_err(Clone::clone)?;
                    Ok((datums.as_json(datum)?, Arc::clone(text)))
                });
            take(at, read);
        }
        Ok(())
    }

    /// The type of each schema that the values have.
    pub fn types(&self, messages: &Messages) -> Result<Vec<Type>> {
        let schemas = self.all_of(&framed(messages, VALUE))?;
        Ok(schemas
            .values()
            .filter_map(|known| Some(Result::as_ref(known).ok()?.0.datums().ok()?.ty()))
            .collect())
    }
}
