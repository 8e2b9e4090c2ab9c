//! A collection's properties, with what was detected shown in place of each unset setting.

use super::nodes;
use crate::{
    data::words,
    engine,
    model::{Collection, Definition, Role, Setting},
    parallel::Cancel,
    tui::{
        context::Context,
        kit::form::{Field, Form},
    },
    workspace::{Save, Workspace},
};

pub fn open(name: &str, context: &mut Context) {
    let (catalog, name) = (context.catalog().clone(), name.to_owned());
    let detect = move |workspace: &Workspace| {
        let detected =
            workspace.sample(&catalog, &name, &[], &Cancel::default()).map(|sample| sample.detected);
        (detected.unwrap_or_default(), catalog.pipeline, name)
    };
    context.spawn(detect, |(detected, pipeline, name), context| {
        let collection = pipeline.collections[&name].clone();
        let setting = |setting: Setting| {
            let found = detected
                .iter()
                .find(|(key, _)| *key == setting.key)
                .map(|(_, value)| format!("{value} (detected)"));
            Field::setting(setting, collection.settings.get(setting.key).unwrap_or_default())
                .ghost(&found.unwrap_or_default())
        };
        let sources: Vec<String> =
            pipeline.with_role(Role::Source).map(|(name, _)| name.to_owned()).collect();
        let known = move |name: &str| {
            (name.is_empty() || sources.iter().any(|source| source == name))
                .then_some(())
                .ok_or_else(|| words::no_such("source", name, sources.iter().map(String::as_str)))
        };
        let mut fields: Vec<Field> = engine::collection_settings().into_iter().map(setting).collect();
        fields.splice(
            1..1,
            [
                Field::text("source", "Source", collection.source.as_deref().unwrap_or_default())
                    .hint("the schema of its rows")
                    .check(known),
                Field::text(
                    "description",
                    "Description",
                    collection.description.as_deref().unwrap_or_default(),
                ),
                Field::heading("Parsing and processing"),
            ],
        );
        let base = Save::over(&pipeline, &name, Definition::Collection(collection.clone()));
        context.open(Form::new(
            format!("Edit properties · {name}"),
            fields,
            "Save",
            move |values, context| {
                let mut collection = Collection {
                    description: values.optional("description"),
                    source: values.optional("source"),
                    ..collection.clone()
                };
                engine::collection_settings()
                    .iter()
                    .for_each(|setting| collection.settings.set(setting.key, values.get(setting.key)));
                nodes::save(Save { definition: Definition::Collection(collection), ..base.clone() }, context);
            },
        ));
    });
    context.hold_keys();
}
