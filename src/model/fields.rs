//! How fields are written in the pipeline file: a type's name, or a table when there is more to say.

use std::fmt;

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Error as _, value::MapAccessDeserializer},
};

use super::definitions::is_default;
use crate::data::{Field, Survivorship, Type};

pub fn serialize<S: Serializer>(fields: &[Field], serializer: S) -> Result<S::Ok, S::Error> {
    entries(fields).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Field>, D::Error> {
    IndexMap::deserialize(deserializer).map(named)
}

/// A field without its name.
struct Entry(Field);

fn entries(fields: &[Field]) -> IndexMap<String, Entry> {
    fields.iter().map(|field| (field.name.clone(), Entry(field.clone()))).collect()
}

fn named(entries: IndexMap<String, Entry>) -> Vec<Field> {
    entries.into_iter().map(|(name, Entry(field))| Field { name, ..field }).collect()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    #[serde(rename = "type")]
    ty: Option<String>,
    alias: Option<String>,
    description: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    required: bool,
    format: Option<String>,
    survivorship: Option<Survivorship>,
    #[serde(with = "was", skip_serializing_if = "Vec::is_empty")]
    was: Vec<String>,
    list: Option<Box<Entry>>,
    fields: Option<IndexMap<String, Entry>>,
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Field { name, ty, alias, description, required, format, survivorship, was } = self.0.clone();
        let mut table = Table { alias, description, required, format, survivorship, was, ..Table::default() };
        match &ty {
            Type::Object(fields) => table.fields = Some(entries(fields)),
            Type::List(item) if matches!(item.innermost(), Type::Object(_)) => {
                table.list = Some(Box::new(Self(Field::new("", (**item).clone()))));
            }
            _ if self.0 == Field::new(name, ty.clone()) => return serializer.collect_str(&ty),
            _ => table.ty = Some(ty.to_string()),
        }
        table.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> de::Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a type such as "string", or a table such as { type = "string" }"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Entry, E> {
        text.parse().map(|ty| Entry(Field::new("", ty))).map_err(E::custom)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
        let Table { ty, alias, description, required, format, survivorship, was, list, fields } =
            Table::deserialize(MapAccessDeserializer::new(map))?;
        let ty = match (ty, list, fields) {
            (Some(name), None, None) => name.parse().map_err(A::Error::custom)?,
            (None, Some(item), None) => Type::list(item.0.ty),
            (None, None, Some(fields)) => Type::Object(named(fields).into()),
            _ => return Err(A::Error::custom("a field has exactly one of `type`, `list` and `fields`")),
        };
        Ok(Entry(Field { name: String::new(), ty, alias, description, required, format, survivorship, was }))
    }
}

/// A projection's `map`. TOML reads `meta.created = "…"` as a table within it.
pub fn mappings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, String>, D::Error> {
    let mut mappings = IndexMap::new();
    for (target, value) in toml::Table::deserialize(deserializer)? {
        let flat: Vec<_> = match value {
            toml::Value::Table(table) => {
                table.into_iter().map(|(key, value)| (format!("{target}.{key}"), value)).collect()
            }
            other => vec![(target, other)],
        };
        for (target, value) in flat {
            let unquoted = || D::Error::custom(format!("the expression for `{target}` must be in quotes"));
            let expression = value.as_str().ok_or_else(unquoted)?.to_owned();
            mappings.insert(target, expression);
        }
    }
    Ok(mappings)
}

/// `was = "old"`, or a list after several renames.
pub mod was {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name, or a list of names")]
    enum Names {
        One(String),
        Several(Vec<String>),
    }

    pub fn serialize<S: Serializer>(names: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        match names {
            [name] => name.serialize(serializer),
            _ => names.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
        Ok(match Names::deserialize(deserializer)? {
            Names::One(name) => vec![name],
            Names::Several(names) => names,
        })
    }
}
