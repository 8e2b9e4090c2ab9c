//! The reference pages, which are made from the code's own tables.

use std::fs;

use braid::{
    connector::KINDS,
    model::Setting,
    workspace::{collection_settings, delivery_settings},
};
use serde_json::Value;

use crate::{docs::page, scratch::Scratch};

#[track_caller]
fn is_up_to_date(name: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(page(name), text).unwrap();
    }
    assert!(
        fs::read_to_string(page(name)).unwrap() == text,
        "run `UPDATE_DOCS=1 cargo test` to rewrite docs/{name}"
    );
}

fn table<const N: usize>(
    title: &str,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let row =
        |cells: [String; N]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let rows: String = rows.into_iter().map(row).collect();
    let header = format!("\n{}|{}\n", row(header.map(String::from)), "---|".repeat(N));
    format!("\n## {title}\n{}{rows}", if rows.is_empty() { "" } else { &header })
}

#[test]
fn functions() {
    let mut text = "# Functions\n\nThis page is made from the function table, as `braid functions` is. `?` marks an argument that can be\nleft out, and `…` one that can be repeated. Results are shown as JSON.\n".to_owned();
    let functions = Scratch::new().expect(0, &["functions", "--json"]).objects();
    let row = |function: &Value| {
        let example = &function["examples"][0];
        let [signature, doc, expression, result] =
            [&function["signature"], &function["doc"], &example["expression"], &example["result"]]
                .map(|part| part.as_str().unwrap());
        [format!("`{signature}`"), doc.into(), format!("`{expression}` → `{result}`")]
    };
    for family in functions.chunk_by(|a, b| a["family"] == b["family"]) {
        text += &table(
            family[0]["family"].as_str().unwrap(),
            ["function", "gives", "example"],
            family.iter().map(row),
        );
    }
    is_up_to_date("reference/functions.md", &text);
}

#[test]
fn keys() {
    let mut text = "# Keys\n\nThis page is made from the action tables. A key that is listed twice does what suits the selection.\n[Your own keys](../studio.md#your-own-keys-and-colours) go by these names of actions.\n".to_owned();
    for (screen, bindings) in braid::tui::bindings() {
        let mut actions = indexmap::IndexMap::<_, indexmap::IndexSet<_>>::new();
        bindings.into_iter().for_each(|(keys, label)| {
            actions.entry(label).or_default().extend(keys.iter().map(|key| format!("`{key}`")))
        });
        text += &table(
            screen,
            ["keys", "action"],
            actions.into_iter().map(|(label, keys)| [Vec::from_iter(keys).join(" "), label.into()]),
        );
    }
    is_up_to_date("reference/keys.md", &text);
}

#[test]
fn settings() {
    let row = |setting: &Setting| {
        let choices = setting.choices.iter().map(|(value, meaning)| format!("<br>`{value}`: {meaning}"));
        let only = setting.only_with.map(|(key, values)| format!("with `{key}` {}", values.join(" or ")));
        let notes =
            [setting.required.then(|| "required".into()), setting.secret.then(|| "secret".into()), only];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        [
            format!("`{}`", setting.key),
            format!("{}: {}{}", setting.label, setting.help, choices.collect::<String>()),
            notes.join(", "),
        ]
    };
    let section = |title: &str, settings: &[Setting]| {
        table(title, ["key", "meaning", "notes"], settings.iter().map(row))
    };
    let mut text = "# Settings\n\nThis page is made from the connectors' tables. Of several choices, the first is the default.\nA stream's collection can also have any setting of its system.\n".to_owned();
    KINDS.iter().for_each(|kind| {
        text += &section(&format!("System `{}`: {}", kind.kind, kind.label), &kind.settings())
    });
    for (kind, title) in
        [("folder", "A collection of files"), ("kafka", "A stream"), ("sqlite", "A table or a query")]
    {
        let connector = KINDS.iter().find(|each| each.kind == kind).unwrap();
        let mut own = collection_settings(connector);
        own.retain(|setting| connector.settings().iter().all(|shared| shared.key != setting.key));
        text += &section(title, &own);
    }
    text += &section("A delivery to a table", &delivery_settings(true));
    text += &section("A delivery to a file", &delivery_settings(false));
    is_up_to_date("reference/settings.md", &text);
}

#[test]
fn commands() {
    let mut text = "# Commands and options\n\nThis page is made from the same table as `braid --help` and `braid man`.\n".to_owned();
    for command in braid::cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let help = command
            .clone()
            .bin_name(format!("braid {}", command.get_name()))
            .disable_help_flag(true)
            .render_help()
            .to_string();
        let help: Vec<_> = help.lines().map(str::trim_end).collect();
        text += &format!("\n## {}\n\n```text\n{}\n```\n", command.get_name(), help.join("\n"));
    }
    is_up_to_date("reference/commands.md", &text);
}

#[test]
fn the_man_page_and_the_completions_know_each_option() {
    let scratch = Scratch::new();
    assert!(scratch.ok(&["man"]).contains("\\-\\-until\\-idle"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(scratch.ok(&["completions", shell]).contains("until-idle"), "{shell}");
    }
}

#[test]
fn the_json_schema_has_the_keys_that_the_pipeline_file_takes() {
    let scratch = Scratch::new();
    let schema: Value = serde_json::from_str(&scratch.ok(&["schema"])).unwrap();
    let places = [
        ("", ""),
        ("source.S.", "/definitions/schema"),
        ("source.S.fields.f.", "/definitions/field/anyOf/1"),
        ("source.S.checks.c.", "/definitions/schema/properties/checks/additionalProperties"),
        ("transform.T.", "/properties/transform/additionalProperties"),
        ("extractor.E.", "/properties/extractor/additionalProperties"),
        (
            "extractor.E.entities.S.",
            "/properties/extractor/additionalProperties/properties/entities/additionalProperties",
        ),
        ("extractor.E.entities.S.rules.f.", "/definitions/rule"),
    ];
    for (path, pointer) in places {
        let refusal =
            scratch.write("odd.toml", format!("{path}qqqqqqqqqq = 1")).expect(1, &["check", "odd.toml"]).err;
        let mut taken: Vec<_> =
            refusal.split("keys here are ").nth(1).expect(&refusal).trim().split(", ").collect();
        let mut known: Vec<_> =
            schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys().collect();
        taken.sort();
        known.sort();
        assert_eq!(known, taken, "{path}");
    }
}
