//! All that can be done in Map & Clean Fields.

use super::{Body, Focus, TransformDialog as Dialog, targets};
use crate::{
    data::{Result, words},
    engine::Sample,
    expr::functions::FAMILIES,
    tui::{
        context::{Context, Outside, Tone},
        kit::{
            completion::{Completion, Suggestion},
            picker::{self, Item, Picker},
            screen::{Action, require},
            table::TableView,
            theme,
        },
    },
};

pub const ACTIONS: &[Action<Dialog>] = &[
    Action::new(&["tab"], "Complete", complete).footer("complete").when(completing),
    Action::new(&["down"], "Next suggestion", |dialog: &mut Dialog, _| dialog.completion.step(true)).when(completing),
    Action::new(&["up"], "Previous suggestion", |dialog: &mut Dialog, _| dialog.completion.step(false)).when(completing),
    Action::new(&["esc"], "Close the suggestions", |dialog: &mut Dialog, _| dialog.completion = Completion::default()).when(completing),
    Action::new(&["esc"], "List all fields again", end_search).when(|dialog, context| !completing(dialog, context) && matches!(&dialog.body, Body::Projection(each) if dialog.focus == Focus::Search || !each.search.text().is_empty())),
    Action::new(&["ctrl-s"], "Save", Dialog::save).footer("save").needs(has_target),
    Action::new(&["enter"], "Select target for transform", targets::choose).footer("select target").when(chooses_target),
    Action::new(&["enter"], "Next field", |dialog: &mut Dialog, _| dialog.step(true)).when(|dialog, context| !chooses_target(dialog, context) && !in_code(dialog, context)),
    Action::new(&["tab"], "Next field", |dialog: &mut Dialog, _| dialog.step(true)).when(|dialog, context| !completing(dialog, context) && !in_code(dialog, context)),
    Action::new(&["shift-tab"], "Previous field", |dialog, _| dialog.step(false)),
    Action::new(&["ctrl-a"], "Automap Fields", Dialog::automap).footer("automap").when(is_projection).needs(has_target),
    Action::new(&["ctrl-f"], "Functions Library", functions).footer("functions").needs(|dialog, _| require(!matches!(dialog.focus, Focus::Name | Focus::Target | Focus::Search), "select an expression first")),
    Action::new(&["ctrl-p"], "Preview Transform", preview_transform).footer("preview").needs(|dialog, context| has_target(dialog, context).and(has_rows(dialog, context))),
    Action::new(&["ctrl-o"], "Preview Source", |dialog: &mut Dialog, context| dialog.incoming_rows().into_iter().for_each(|sample| preview(&format!("Preview Source · {}", dialog.upstream.schema), sample, context)))
        .footer("source").needs(has_rows),
    Action::new(&["ctrl-t"], "Source & Target fields", toggle_fields).footer("fields").when(|dialog, context| !is_projection(dialog, context)),
    Action::new(&["esc"], "Show the result again", toggle_fields).when(shows_fields),
    Action::new(&["pagedown"], "Scroll the fields down", |dialog: &mut Dialog, _| scroll_fields(dialog, 8)).when(shows_fields),
    Action::new(&["pageup"], "Scroll the fields up", |dialog: &mut Dialog, _| scroll_fields(dialog, -8)).when(shows_fields),
    Action::new(&["ctrl-e"], "Use an existing transform", targets::use_existing).footer("use existing").when(|dialog, _| dialog.saved.is_none())
        .needs(|_, context| require(!context.pipeline().transforms.is_empty(), "there is none yet")),
    Action::new(&["ctrl-n"], "Show the next sample row", |dialog: &mut Dialog, _| dialog.step_row(1)).footer("next row").needs(has_rows),
    Action::new(&["ctrl-b"], "Show the previous sample row", |dialog: &mut Dialog, _| dialog.step_row(-1)).needs(has_rows),
    Action::new(&["ctrl-d"], "Clear the expression", |dialog: &mut Dialog, context| {
        dialog.expression().into_iter().for_each(|mapping| mapping.input.replace(""));
        dialog.typed(context);
    })
    .footer("clear").when(|dialog, context| matches!(dialog.focus, Focus::Each | Focus::Parent | Focus::Condition | Focus::Deletion) || (dialog.focus == Focus::Body && is_projection(dialog, context))),
    Action::new(&["ctrl-x"], "Clear all expressions", clear_all).when(is_projection).needs(has_target),
    Action::new(&["ctrl-l"], "Filter the target fields", |dialog: &mut Dialog, _| dialog.focus = Focus::Search).footer("filter").when(is_projection).needs(has_target),
    // No expression starts with a slash, so there it can be the usual key for filtering.
    Action::new(&["/"], "Filter the target fields", |dialog: &mut Dialog, _| dialog.focus = Focus::Search).when(|dialog, _| match &dialog.body {
        Body::Projection(each) => dialog.focus == Focus::Body && each.listed().get(each.cursor.at).is_none_or(|&at| each.mappings[at].input.text().is_empty()),
        Body::Script(_) => false,
    }),
    Action::new(&["ctrl-a"], "Select the whole script", |dialog: &mut Dialog, _| dialog.scripting().into_iter().for_each(|scripting| scripting.code.select_all())).when(in_code),
    Action::new(&["ctrl-g"], "Open in $EDITOR", open_editor).footer("$EDITOR").when(in_code),
    Action::new(&["ctrl-z"], "Undo", |dialog: &mut Dialog, context| dialog.rewind(true, context)).footer("undo").when(in_code),
    Action::new(&["ctrl-y"], "Redo", |dialog: &mut Dialog, context| dialog.rewind(false, context)).when(in_code),
];

fn completing(dialog: &Dialog, _: &Context) -> bool {
    dialog.completion.is_open()
}

fn is_projection(dialog: &Dialog, _: &Context) -> bool {
    matches!(dialog.body, Body::Projection(_))
}

fn in_code(dialog: &Dialog, context: &Context) -> bool {
    dialog.focus == Focus::Body && !is_projection(dialog, context)
}

fn chooses_target(dialog: &Dialog, _: &Context) -> bool {
    dialog.focus == Focus::Target || dialog.target.is_none()
}

fn has_target(dialog: &Dialog, _: &Context) -> Result<(), &'static str> {
    require(dialog.target.is_some(), "select a target first")
}

fn has_rows(dialog: &Dialog, _: &Context) -> Result<(), &'static str> {
    require(dialog.sample().is_some(), "no rows reach this transform yet")
}

fn complete(dialog: &mut Dialog, context: &mut Context) {
    let completion = std::mem::take(&mut dialog.completion);
    completion.chosen().into_iter().for_each(|chosen| dialog.insert(completion.typed, chosen, context));
}

fn end_search(dialog: &mut Dialog, _: &mut Context) {
    if let Body::Projection(projection) = &mut dialog.body {
        projection.cursor.at = projection.listed().get(projection.cursor.at).copied().unwrap_or(0);
        projection.search.replace("");
    }
    dialog.focus = Focus::Body;
}

fn toggle_fields(dialog: &mut Dialog, _: &mut Context) {
    dialog
        .scripting()
        .into_iter()
        .for_each(|scripting| scripting.fields_from = scripting.fields_from.xor(Some(0)));
}

fn shows_fields(dialog: &Dialog, context: &Context) -> bool {
    !completing(dialog, context)
        && matches!(&dialog.body, Body::Script(scripting) if scripting.fields_from.is_some())
}

fn scroll_fields(dialog: &mut Dialog, lines: isize) {
    dialog
        .scripting()
        .and_then(|scripting| scripting.fields_from.as_mut())
        .into_iter()
        .for_each(|from| *from = from.saturating_add_signed(lines));
}

fn clear_all(_: &mut Dialog, context: &mut Context) {
    let clear = context.reply(|dialog: &mut Dialog, (), context| {
        if let Body::Projection(projection) = &mut dialog.body {
            projection.mappings.iter_mut().for_each(|mapping| mapping.input.replace(""));
        }
        dialog.edited = true;
        dialog.check_all(context);
    });
    picker::confirm(context, "Clear all expressions?", "", "Clear them", |context| clear((), context));
}

fn functions(_: &mut Dialog, context: &mut Context) {
    let all: Vec<_> = FAMILIES
        .iter()
        .flat_map(|(family, functions)| functions.iter().map(move |function| (*family, function)))
        .collect();
    let items = all.iter().map(|(family, function)| {
        let examples: String =
            function.examples.iter().take(2).map(|(text, result)| format!("\n  {text} → {result}")).collect();
        Item { about: format!("{}{examples}", function.doc), ..Item::new(function.signature(), *family) }
    });
    let items = items.collect();
    let insert = context.reply(move |dialog: &mut Dialog, at: usize, context| {
        dialog.insert(0, &Suggestion::function(all[at].1), context)
    });
    context.open(Picker::new("Expression Function Library", items, insert));
}

fn preview(title: &str, sample: &Sample, context: &mut Context) {
    let (rejected, filtered): (Vec<_>, Vec<_>) =
        sample.fates().into_iter().partition(|fate| fate.rejected.is_some());
    let filtered = if filtered.is_empty() {
        String::new()
    } else {
        format!(" {} filtered out or deleting.", words::count(filtered.len(), "row"))
    };
    let rejected = rejected
        .into_iter()
        .map(|fate| (format!("✗ {}, {}", fate.place, fate.rejected.unwrap_or_default()), theme::BAD));
    let above = std::iter::once((format!("The first rows of {}.{filtered}", sample.path), theme::DIM))
        .chain(rejected)
        .collect();
    context.open(TableView::new(title, above, sample.table().provided()));
}

fn preview_transform(dialog: &mut Dialog, context: &mut Context) {
    let (Some(sample), Some(stage)) = (dialog.incoming_rows().cloned(), dialog.stage_or_refuse(context))
    else {
        return;
    };
    let title = format!("Preview Transform · {}", stage.target);
    let show = context.reply(move |_: &mut Dialog, sample: Result<Sample>, context| match sample {
        Ok(sample) => preview(&title, &sample, context),
        Err(error) => context.refuse(error),
    });
    let (catalog, library) = (context.catalog().clone(), dialog.library.clone());
    let work = move |workspace: &crate::workspace::Workspace, cancel: &_| {
        workspace.look_up(&catalog, &library, cancel).map(|()| sample.through(&stage, cancel))
    };
    dialog.previewing.start(context, work, show);
    context.hold_keys();
}

fn open_editor(dialog: &mut Dialog, context: &mut Context) {
    let text = dialog.scripting().map(|scripting| scripting.code.text()).unwrap_or_default();
    let then = Box::new(context.reply(|dialog: &mut Dialog, edited: Result<String>, context| match edited {
        Ok(text) => {
            dialog.scripting().into_iter().for_each(|scripting| scripting.code.replace(&text));
            dialog.typed(context);
        }
        Err(error) => context.say(Tone::Bad, error),
    }));
    context.outside(Outside::Edit { text, extension: ".rhai", then });
}
