//! Where a transform's rows go, and starting from a transform that exists.

use super::{TransformDialog, edit};
use crate::{
    data::words,
    model::Role,
    tui::{
        context::Context,
        dialogs::schema,
        kit::picker::{Item, Picker},
    },
};

pub fn choose(dialog: &mut TransformDialog, context: &mut Context) {
    let pipeline = context.pipeline();
    let targets: Vec<_> = pipeline.schemas.iter().filter(|(_, schema)| schema.role != Role::Source).collect();
    let existing = targets.iter().map(|(name, schema)| Item {
        unavailable: pipeline
            .downstream(name)
            .contains(dialog.upstream.schema.as_str())
            .then_some("its rows come back here, which would be a cycle"),
        ..Item::new(*name, format!("{}, {}", schema.role, words::count(schema.fields.len(), "field")))
    });
    let items = std::iter::once(Item::new("Create new target", "")).chain(existing).collect();
    let names: Vec<String> = targets.iter().map(|(name, _)| (*name).clone()).collect();
    let picked =
        context.reply(move |dialog: &mut TransformDialog, at: usize, context| match at.checked_sub(1) {
            Some(at) => dialog.set_target(names[at].clone(), context),
            None => create(dialog, context),
        });
    context.open(Picker::new("Select target for transform", items, picked));
}

fn create(dialog: &TransformDialog, context: &mut Context) {
    let items = vec![
        Item::new("Entity", "stores records under an id").key("e"),
        Item::new("Canonical", "a shared model that several sources map into").key("c"),
    ];
    let (me, inputs) = (context.me(), dialog.inputs.clone());
    context.open(Picker::menu("Choose Target Type", items, move |at, context| {
        let chosen = move |name, context: &mut Context| {
            context.tell(me, |dialog: &mut TransformDialog, context| dialog.set_target(name, context))
        };
        schema::target([Role::Entity, Role::Canonical][at], &inputs, context, chosen);
    }));
}

/// One that starts at the same node is opened. Any other is copied, since a transform has one source.
pub fn use_existing(dialog: &mut TransformDialog, context: &mut Context) {
    let transforms = context.pipeline().transforms.clone();
    let what = |from: &str| if from == dialog.upstream.schema { "open it" } else { "start from a copy" };
    let items = transforms
        .iter()
        .map(|(name, each)| Item::new(name, format!("to {}; {}", each.to, what(&each.from))))
        .collect();
    let picked = context.reply(move |dialog: &mut TransformDialog, at: usize, context| {
        let Some((name, transform)) =
            transforms.get_index(at).filter(|(name, _)| context.pipeline().transforms.contains_key(*name))
        else {
            return;
        };
        if transform.from == dialog.upstream.schema {
            context.close();
            return edit(name, dialog.upstream.rows.clone(), context);
        }
        dialog.load(transform, context);
        dialog.edited = true;
    });
    context.open(Picker::new("Use an existing transform", items, picked));
}
