//! What is the same for every node: saving, renaming and deleting.

use super::changes;
use crate::{
    data::{Kind, Result},
    model::{Node, NodeKind, names},
    tui::{
        canvas::Canvas,
        context::{Context, Tone},
        kit::{
            form::{Field, Form},
            picker,
        },
    },
    workspace::{Applied, Caution, Overview, Save, Workspace},
};

/// Refuses a name that is malformed, or that another node of its kind has.
pub fn name_check(
    kind: NodeKind,
    own: Option<&str>,
    context: &Context,
) -> impl Fn(&str) -> Result<(), String> + use<> {
    let taken: Vec<String> = context
        .pipeline()
        .names(kind)
        .into_iter()
        .filter(|name| Some(*name) != own)
        .map(String::from)
        .collect();
    move |name| {
        if taken.iter().any(|taken| taken == name) {
            Err(format!("`{name}` is taken"))
        } else {
            names::check_node(name)
        }
    }
}

/// `name`, made free if it isn't.
pub fn free_name(kind: NodeKind, name: &str, context: &Context) -> String {
    names::unused(name, |name| context.pipeline().names(kind).contains(&name))
}

/// Takes on an edit, which can then be undone.
pub fn adopt(applied: Applied, done: String, context: &mut Context) {
    context.edits.note(&applied);
    show(applied, done, context);
}

/// Shows the new definitions at once, and says what happened.
pub fn show(applied: Applied, done: String, context: &mut Context) {
    match applied.warnings.first() {
        Some(warning) => context.say(Tone::Warning, format!("{done}, but {warning}")),
        None => context.say(Tone::Good, done),
    }
    context.adopt(Overview { catalog: applied.catalog, ..context.monitor.overview.clone() });
    context.refresh();
}

/// Saves from the present dialog, closes it, and selects the next thing to do.
pub fn save(save: Save, context: &mut Context) {
    let is_new = save.original.is_none();
    save_then(save, context, move |node, context| match is_new {
        true => lead_on(node, context),
        false => {
            context.tell(Context::base(), move |canvas: &mut Canvas, context| canvas.show(&node, context))
        }
    });
}

/// Selects the next thing to do after `node`.
pub fn lead_on(node: Node, context: &mut Context) {
    context.tell(Context::base(), move |canvas: &mut Canvas, context| canvas.lead_on_from(&node, context));
}

/// Where it cannot be saved, the dialog stays open and says why.
pub fn save_then(save: Save, context: &mut Context, then: impl FnOnce(Node, &mut Context) + 'static) {
    if save.original.is_none() || !matches!(save.definition.kind(), NodeKind::Schema | NodeKind::Collection) {
        return attempt(save, Caution::default(), context, Box::new(then));
    }
    // Other rules or feeds make other records, and the user sees which before they are saved.
    let rehearse =
        move |workspace: &Workspace| (workspace.save(&save, Caution { force: true, dry_run: true }), save);
    context.spawn(rehearse, move |(outcome, save), context| {
        let altered: Vec<_> = outcome
            .into_iter()
            .flat_map(|applied| applied.alterations)
            .filter(|changes| changes.altered() > 0)
            .collect();
        let title = format!("Saving {} changes records", save.name);
        let go_ahead =
            context.later(move |(), context| attempt(save, Caution::default(), context, Box::new(then)));
        match altered.is_empty() {
            true => go_ahead((), context),
            false => changes::show(
                title,
                Vec::new(),
                &altered,
                Some(("saves it", Box::new(|context| go_ahead((), context)))),
                context,
            ),
        }
    });
    context.hold_keys();
}

type Saved = Box<dyn FnOnce(Node, &mut Context)>;

fn attempt(save: Save, caution: Caution, context: &mut Context, then: Saved) {
    let work = move |workspace: &Workspace| (workspace.save(&save, caution), save);
    context.spawn(work, move |(outcome, save), context| match outcome {
        Ok(applied) => {
            adopt(applied, format!("Saved {} {}", save.definition.noun(), save.name), context);
            context.close();
            then(save.definition.kind().named(save.name), context);
        }
        Err(error) if error.kind == Kind::Conflict => picker::confirm(
            context,
            "Save over another change?",
            &format!("{error}."),
            "Save mine over it",
            move |context| {
                attempt(Save { overwrite: true, ..save }, caution, context, then);
            },
        ),
        Err(error) if error.kind == Kind::DataLoss => {
            let message = format!(
                "Saving drops, for good:\n{}{}",
                error.cause.unwrap_or_default(),
                error.hint.map_or("", |_| "\nAfterwards, executing with All files fills the field anew.")
            );
            picker::confirm(context, "Drop stored data?", &message, "Drop it and save", move |context| {
                attempt(save, Caution { force: true, ..caution }, context, then)
            });
        }
        Err(error) => context.refuse(error),
    });
    context.hold_keys();
}

pub fn rename(node: &Node, context: &mut Context) {
    let Some(definition) = context.pipeline().get(node) else { return };
    let title = format!("Rename {} {}", definition.noun(), node.name);
    let original = Save::over(context.pipeline(), &node.name, definition);
    let name = Field::text("name", "New name", "")
        .or(&node.name)
        .hint("What refers to it follows, and so does its data.")
        .check(name_check(node.kind, Some(&node.name), context));
    context.open(Form::new(title, vec![name], "Rename", move |values, context| {
        save(Save { name: values.get("name").into(), ..original.clone() }, context)
    }));
}

pub fn duplicate(collection: &str, context: &mut Context) {
    let name = Field::text("name", "New collection", "")
        .or(&free_name(NodeKind::Collection, collection, context))
        .hint("It gets copies of the source and its transforms, and leads to the same targets.")
        .check(name_check(NodeKind::Collection, None, context));
    let (title, collection) = (format!("Duplicate the branch of {collection}"), collection.to_owned());
    context.open(Form::new(title, vec![name], "Duplicate", move |values, context| {
        let (collection, copy) = (collection.clone(), values.get("name").to_owned());
        let node = NodeKind::Collection.named(&copy);
        context.await_work(
            "",
            move |workspace, _| workspace.duplicate(&collection, &copy),
            |applied, context| {
                adopt(
                    applied,
                    format!("Added {}, which reads the same data until you change that", node.name),
                    context,
                );
                context.close();
                lead_on(node, context);
            },
        );
    }));
}

/// Finds out what would go, and asks.
pub fn delete(node: &Node, context: &mut Context) {
    let (node, rehearsed) = (node.clone(), node.clone());
    context.spawn(
        move |workspace| workspace.delete(&rehearsed, Caution { force: true, dry_run: true }),
        move |outcome, context| {
            let applied = match outcome {
                Ok(applied) => applied,
                Err(error) => return context.refuse(error),
            };
            let described = context.pipeline().describe(&node);
            let others = applied
                .changes
                .iter()
                .filter(|(change, what)| *change == "removed" && *what != described)
                .map(|(_, what)| what);
            let runs = std::iter::once(node.clone())
                .chain(context.pipeline().dependents(&node))
                .filter(|each| each.kind == NodeKind::Collection && context.is_running(&each.name));
            let runs: Vec<_> =
                runs.map(|each| format!("the run of `{}` that is under way", each.name)).collect();
            let also: String =
                others.chain(&applied.losses).chain(&runs).map(|what| format!("\n• {what}")).collect();
            let message = if also.is_empty() {
                "Nothing else goes with it.".into()
            } else {
                format!("These go with it, for good:{also}")
            };
            let (title, name, is_entity) = (
                format!("Delete {described}?"),
                node.name.clone(),
                context.pipeline().entity(&node.name).is_ok() && node.kind == NodeKind::Schema,
            );
            // Data that arrives while the user decides is not covered by their yes.
            let caution = Caution { force: !applied.losses.is_empty(), dry_run: false };
            let delete = move |context: &mut Context| {
                let (node, done) = (node.clone(), format!("Deleted {}", described.replace('`', "")));
                context.spawn(
                    move |workspace| workspace.delete(&node, caution),
                    |outcome, context| match outcome {
                        Ok(applied) => {
                            adopt(applied, done, context);
                            context.close();
                        }
                        Err(error) => context.refuse(error),
                    },
                );
                context.hold_keys();
            };
            if !is_entity {
                return picker::confirm(context, &title, &message, "Delete it", delete);
            }
            let hint = format!("Type {name} to confirm.");
            let typed = Field::text("name", "Its name", "")
                .hint(&hint)
                .check(move |typed| (typed == name).then_some(()).ok_or_else(|| format!("type {name}")));
            context.open(Form::new(
                title,
                vec![Field::note("", &message), typed],
                "Delete",
                move |_, context| delete(context),
            ));
        },
    );
    context.hold_keys();
}
