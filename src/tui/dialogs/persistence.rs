//! Entity Persistence Configuration.

use std::num::NonZeroU32;

use super::nodes;
use crate::{
    data,
    model::{Definition, Persistence, Schema, names},
    tui::{
        context::Context,
        kit::form::{Field, Form},
    },
    workspace::Save,
};

const MODES: [(&str, &str); 2] = [
    (
        "Merge",
        "Each field takes the latest value that any collection holds. A change applies at once, with no re-run.",
    ),
    ("Replace", "A record is its last row, whole. A change applies at once, with no re-run."),
];

pub fn open(name: &str, context: &mut Context) {
    let schema = context.pipeline().schemas[name].clone();
    let known = schema.all_fields();
    let fields = vec![
        Field::choice("mode", "Persistence", MODES.into(), usize::from(schema.persistence == Persistence::Replace)),
        Field::heading("Advanced Options"),
        Field::switch("preserve", "Preserve metadata timestamps", schema.preserve_metadata_timestamps)
            .hint("Space switches it. Use what transforms map to meta.created and meta.updated, in place of the times of the runs."),
        Field::text("commit", "Commit size", &schema.commit_size.map(|rows| rows.to_string()).unwrap_or_default())
            .ghost("automatic")
            .hint("The most rows in one storage transaction. A file still appears whole or not at all.")
            .check(|text| (text.is_empty() || text.parse::<NonZeroU32>().is_ok()).then_some(()).ok_or("write a number of rows, from 1 up".into())),
        Field::text("include", "Merge include", &schema.merge_include.clone().unwrap_or_default().join(", "))
            .ghost("all fields")
            .hint("The only fields that later rows may change, with commas between. The others stay as the first row gave them.")
            .check(move |text| names::listed(text).try_for_each(|name| data::Field::position(&known, &name).map(drop))),
    ];
    let base = Save::over(context.pipeline(), name, Definition::Schema(schema.clone()));
    context.open(Form::new(
        format!("Entity Persistence Configuration · {name}"),
        fields,
        "Save",
        move |values, context| {
            let schema = Schema {
                persistence: if values.get("mode") == MODES[0].0 {
                    Persistence::Merge
                } else {
                    Persistence::Replace
                },
                preserve_metadata_timestamps: values.optional("preserve").is_some(),
                commit_size: values.get("commit").parse().ok(),
                // The form shows an empty list like no list, and leaving it alone must not change which it is.
                merge_include: values
                    .optional("include")
                    .map(|text| names::listed(&text).collect())
                    .or(schema.merge_include.clone().filter(Vec::is_empty)),
                ..schema.clone()
            };
            nodes::save(Save { definition: Definition::Schema(schema), ..base.clone() }, context);
        },
    ));
}
