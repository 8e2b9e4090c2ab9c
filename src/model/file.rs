//! The pipeline file: TOML in, and the same TOML out.

use std::{fmt, ops::Range};

use indexmap::IndexMap;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Collection, Definition, Delivery, Extractor, Pipeline, Role, Schema, System, Transform};
use crate::data::words;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    system: IndexMap<String, System>,
    collection: IndexMap<String, Collection>,
    source: IndexMap<String, Schema>,
    canonical: IndexMap<String, Schema>,
    entity: IndexMap<String, Schema>,
    transform: IndexMap<String, Transform>,
    extractor: IndexMap<String, Extractor>,
    delivery: IndexMap<String, Delivery>,
    shared: Option<Shared>,
    storage: Option<Storage>,
    packages: IndexMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shared {
    script: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Storage {
    system: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub message: String,
    pub line: Option<usize>,
    pub span: Option<Range<usize>>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        f.write_str(&self.message)
    }
}

impl From<String> for Invalid {
    fn from(message: String) -> Self {
        Self { message, line: None, span: None }
    }
}

/// Reads TOML, and says on which line a mistake is.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    toml::from_str(text).map_err(|error| Invalid {
        message: with_suggestion(error.message()),
        line: error
            .span()
            .and_then(|span| text.get(..span.start))
            .map(|before| before.matches('\n').count() + 1),
        span: error.span(),
    })
}

pub fn parse(text: &str) -> Result<Pipeline, Invalid> {
    let file: File = from_toml(text)?;
    let mut schemas = IndexMap::<String, Schema>::new();
    for (role, all) in
        [(Role::Source, file.source), (Role::Canonical, file.canonical), (Role::Entity, file.entity)]
    {
        for (name, schema) in all {
            if let Some(other) = schemas.insert(name.clone(), Schema { role, ..schema }) {
                return Err(format!(
                    "{role} `{name}` has the name of a {}; they share one namespace",
                    other.role
                )
                .into());
            }
        }
    }
    Ok(Pipeline {
        systems: file.system,
        collections: file.collection,
        schemas,
        transforms: file.transform,
        extractors: file.extractor,
        deliveries: file.delivery,
        storage: file.storage.map(|storage| storage.system),
        packages: file.packages,
        shared: file.shared.map(|shared| shared.script),
    })
}

/// serde lists every key or value that it would take. The nearest one is more use.
pub(super) fn with_suggestion(message: &str) -> String {
    let noun = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ => return message.replace("missing field", "missing key"),
    };
    let mut names = message.split('`').skip(1).step_by(2);
    let (typed, known) = (names.next().unwrap_or_default(), names.collect::<Vec<_>>());
    match words::nearest(typed, known.iter().copied()) {
        Some(_) => words::no_such(noun, typed, known),
        None => format!("no such {noun} `{typed}`; the {noun}s here are {}", known.join(", ")),
    }
}

pub fn print(pipeline: &Pipeline) -> String {
    let mut all: Vec<_> =
        pipeline.nodes().filter_map(|node| Some((pipeline.get(&node)?, node.name))).collect();
    all.sort_by_key(|(definition, _)| match definition {
        Definition::Schema(schema) => (definition.kind() as u8, Some(schema.role)),
        _ => (definition.kind() as u8, None),
    });
    let shared =
        pipeline.shared.as_deref().map(|script| section("shared", [(&"script".into(), &script.into())]));
    let storage =
        pipeline.storage.as_deref().map(|system| section("storage", [(&"system".into(), &system.into())]));
    let packages = toml::Table::try_from(&pipeline.packages)
        .ok()
        .filter(|table| !table.is_empty())
        .map(|table| section("packages", &table));
    all.iter()
        .map(|(definition, name)| print_one(name, definition))
        .chain([shared, storage, packages].into_iter().flatten())
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn print_one(name: &str, definition: &Definition) -> String {
    let table = match definition {
        Definition::System(system) => toml::Table::try_from(system),
        Definition::Collection(collection) => toml::Table::try_from(collection),
        Definition::Schema(schema) => toml::Table::try_from(schema),
        Definition::Extractor(extractor) => toml::Table::try_from(extractor),
        Definition::Delivery(delivery) => toml::Table::try_from(delivery),
        Definition::Transform(transform) => toml::Table::try_from(transform),
    };
    let table = table.expect("a definition holds only what TOML can");
    let path = format!("{}.{}", definition.noun(), key(name));
    let (sections, values): (Vec<_>, Vec<_>) =
        table.iter().partition(|(name, value)| value.is_table() && *name != "survivorship");
    let own = (!values.is_empty()).then(|| section(&path, values));
    let inner = sections
        .into_iter()
        .filter_map(|(name, value)| Some(section(&format!("{path}.{name}"), value.as_table()?)));
    own.into_iter().chain(inner).collect::<Vec<_>>().join("\n")
}

fn section<'a>(path: &str, entries: impl IntoIterator<Item = (&'a String, &'a toml::Value)>) -> String {
    let mut out = format!("[{path}]\n");
    entries.into_iter().for_each(|(name, value)| entry(&key(name), value, &mut out));
    out
}

/// A long nested field goes on one line per member, with dotted keys, which keeps the order.
fn entry(path: &str, value: &toml::Value, out: &mut String) {
    let line = match value {
        toml::Value::String(text) if suits_a_literal_block(text) => format!("{path} = '''\n{text}'''\n"),
        _ => format!("{path} = {value}\n"),
    };
    match value.as_table() {
        Some(table) if line.len() > 100 && table.values().any(holds_a_table) => {
            table.iter().for_each(|(name, value)| entry(&format!("{path}.{}", key(name)), value, out));
        }
        _ => out.push_str(&line),
    }
}

fn holds_a_table(value: &toml::Value) -> bool {
    value.is_table() || value.as_array().is_some_and(|items| items.iter().any(toml::Value::is_table))
}

fn suits_a_literal_block(text: &str) -> bool {
    let escaped = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.contains('\n') && !text.contains("'''") && !text.ends_with('\'') && !text.contains(escaped)
}

fn key(name: &str) -> String {
    let bare =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    // A JSON string is a TOML basic string, and is never spread over lines.
    if bare { name.into() } else { serde_json::Value::from(name).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERYTHING: &str = r#"[system.Exports]
kind = "folder"
root = "env:EXPORTS"

[collection.Orders]
was = ["Sales", "Invoices"]
system = "Exports"
path = "orders"
header = false
source = "Order"

[source.Order.fields]
"odd name" = { type = "date", alias = "Odd Name", required = true, format = "day-first" }
lines = { list = { fields = { sku = "string" } } }
address.fields.aRatherLongNameForTheStreet = "string"
address.fields.anotherRatherLongNameForTheCity = { type = "[string]", was = "town" }
last = "json"

[entity.Line]
persistence = "replace"
commit-size = 10

[entity.Line.fields]

[transform.Order-Line]
from = "Order"
to = "Line"
script = '''
fn transform(row) { #{ id: "it's" } }
'''

[transform.Order-Line.map]
"meta.created" = "`odd name`"
"#;

    #[test]
    fn printing_gives_back_the_file() {
        assert_eq!(print(&parse(EVERYTHING).unwrap()), EVERYTHING);
    }

    #[test]
    fn a_misspelt_key_gets_its_line_and_a_suggestion() {
        let refusal = parse(&EVERYTHING.replace("required", "requierd")).unwrap_err();
        assert_eq!(refusal.to_string(), "line 13: no such key `requierd`; did you mean `required`?");
    }
}
