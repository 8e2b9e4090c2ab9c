//! The pipeline file's JSON Schema, from which editors complete keys and values.

use serde_json::{Value, json};

use super::check::{collection_settings, delivery_settings};
use crate::{
    connector::{Connector, KINDS},
    model::Setting,
};

const TYPES: [&str; 8] = ["string", "int", "double", "decimal", "boolean", "date", "datetime", "json"];

fn text(about: &str) -> Value {
    json!({ "type": "string", "description": about })
}

fn switch(about: &str) -> Value {
    json!({ "type": "boolean", "description": about })
}

fn shared(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn table(properties: Value) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn by_name(each: Value) -> Value {
    json!({ "type": "object", "additionalProperties": each })
}

/// A definition with keys of its own, of which `required` have to be there, and with settings.
fn node(mut own: Value, required: &[&str], settings: &[Setting]) -> Value {
    (own["was"], own["description"]) = (shared("was"), text("what it is for"));
    for setting in settings {
        let choices: Vec<_> = setting.choices.iter().map(|(value, _)| *value).collect();
        own[setting.key] = json!({
            "type": ["string", "integer", "number", "boolean"],
            "description": format!("{}: {}", setting.label, setting.help),
            "examples": choices,
        });
    }
    let mut node = table(own);
    node["required"] = required.into();
    node
}

pub fn json_schema() -> Value {
    let system = |connector: &Connector| {
        node(
            json!({ "kind": { "const": connector.kind, "description": connector.help } }),
            &["kind"],
            &connector.settings(),
        )
    };
    let collection = json!({
        "system": text("the system that it reads"),
        "source": text("the schema of its rows"),
        "extractor": text("what reads its documents"),
        "unstructured": switch("whether its files are documents"),
    });
    let schema = json!({
        "persistence": { "enum": ["merge", "replace"] },
        "preserve-metadata-timestamps": switch("take meta.created and meta.updated from the rows"),
        "commit-size": { "type": "integer", "minimum": 1 },
        "merge-include": { "type": "array", "items": text("a field that later rows may change") },
        "survivorship": shared("survivorship"),
        "fields": by_name(shared("field")),
        "checks": by_name(table(json!({ "when": text("a condition"), "otherwise": { "enum": ["reject", "count"] } }))),
    });
    let transform = json!({
        "from": text("a source or a canonical"),
        "to": text("a canonical or an entity"),
        "each": text("a list, for each of whose items there is a row"),
        "parent": text("what the items belong to"),
        "filter": text("only the rows for which this is true"),
        "delete-when": text("a row for which this is true deletes its record"),
        "script": text("rhai, with a function transform(row)"),
        "map": by_name(json!({ "type": ["string", "object"], "description": "an expression" })),
    });
    let extraction = json!({
        "id": text("an expression"),
        "many": switch("ask the model for a list of records"),
        "rows": text("a regular expression, for each of whose matches there is a record"),
        "rules": by_name(json!({ "anyOf": [shared("rule"), { "type": "array", "items": shared("rule") }] })),
    });
    let extractor = json!({
        "model": text("a system of the kind openai"),
        "load-name": text("the name of its load on the canvas"),
        "destination": { "enum": ["external", "data-model"] },
        "root-url": text("the folder that external files go to"),
        "entities": by_name(table(extraction)),
    });
    let rule = json!({
        "after": text("a label on the same line"),
        "below": text("a label on the line above"),
        "line": { "type": "integer" },
        "group": text("a named group of `rows`"),
        "column": { "type": "integer" },
        "model": switch("leave it to the language model"),
        "regex": text("a regular expression"),
        "find": { "enum": ["date", "amount", "email", "phone", "url"] },
        "match": { "enum": ["first", "last", "largest"] },
        "clean": text("an expression on what was found"),
        "format": text("how a date or a number is written"),
    });
    let field = json!({
        "type": shared("type"),
        "alias": text("its name in files"),
        "description": text("what it holds"),
        "required": switch("reject a row that lacks it"),
        "format": text("how a date or a number is written"),
        "survivorship": shared("survivorship"),
        "was": shared("was"),
        "list": shared("field"),
        "fields": by_name(shared("field")),
    });
    let mut file = table(json!({
        "system": by_name(json!({ "anyOf": KINDS.iter().map(system).collect::<Vec<_>>() })),
        "collection": by_name(node(collection, &["system"], &KINDS.iter().flat_map(collection_settings).collect::<Vec<_>>())),
        "source": by_name(shared("schema")),
        "canonical": by_name(shared("schema")),
        "entity": by_name(shared("schema")),
        "transform": by_name(node(transform, &["from", "to"], &[])),
        "extractor": by_name(node(extractor, &[], &[])),
        "delivery": by_name(node(
            json!({ "entity": text("the entity to copy"), "system": text("where the copy is kept") }),
            &["entity", "system"],
            &[true, false].map(delivery_settings).concat(),
        )),
        "shared": table(json!({ "script": text("rhai functions that every transform can call") })),
        "storage": table(json!({ "system": text("where extracted files go") })),
        "packages": by_name(text("the package that this definition came with")),
    }));
    file["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    file["title"] = "A braid pipeline file".into();
    file["definitions"] = json!({
        "was": { "type": ["string", "array"], "items": { "type": "string" }, "description": "its earlier names" },
        "type": { "anyOf": [{ "enum": TYPES }, { "type": "string", "pattern": "^\\[.*\\]$" }] },
        "field": { "anyOf": [shared("type"), table(field)] },
        "schema": node(schema, &[], &[]),
        "rule": table(rule),
        "survivorship": { "anyOf": [
            { "enum": ["latest", "longest", "max", "min"] },
            table(json!({ "prefer": { "type": "array", "items": text("a feed or a collection") }, "newest": text("a date field") })),
        ] },
    });
    file
}
