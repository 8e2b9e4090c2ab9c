//! How records differ: before a run, before an undo, or before a change of rules.

use crate::{
    data::{Changes, Type, Value},
    engine::Request,
    query::Table,
    store::Run,
    tui::{
        context::{Context, Tone},
        kit::{
            screen::Action,
            table::{About, TableView},
            theme,
            viewer::Prose,
        },
    },
};

const EXAMPLES: usize = 200;

type GoAhead = Box<dyn FnOnce(&mut Context)>;

/// What is done if the user goes ahead, where there is something to do.
pub struct Proposal(Option<GoAhead>);

impl About for Proposal {
    const ACTIONS: &'static [Action<TableView<Self>>] = &[
        Action::new(&["ctrl-s"], "Go ahead", |view: &mut TableView<Self>, context| {
            context.close();
            view.about.0.take().into_iter().for_each(|go_ahead| go_ahead(context));
        })
        .footer("go ahead")
        .when(|view, _| view.about.0.is_some()),
        TableView::OPEN,
        TableView::COPY,
    ];
}

/// `then` has the words for going ahead, and what that does.
pub fn show(
    title: String,
    mut above: Prose,
    all: &[Changes],
    then: Option<(&str, GoAhead)>,
    context: &mut Context,
) {
    above.extend(all.iter().map(|changes| (changes.to_string(), theme::STRONG)));
    let examples =
        all.iter().flat_map(|changes| changes.examples.iter().map(|example| (&changes.entity, example)));
    let fields = ["id", "change", "field", "old", "new", "entity"].map(|name| (name, Type::String));
    let table = Table::of(fields, examples, |(entity, example), put| {
        let blank = if example.field.is_some() { Value::Null } else { Value::Text(" ") };
        let [field, old, new] = [&example.field, &example.old, &example.new]
            .map(|text| text.as_deref().map_or(blank, Value::Text));
        put([
            Value::Text(&example.id),
            Value::Text(example.change.word()),
            field,
            old,
            new,
            Value::Text(entity),
        ]);
    });
    let is_cut = all
        .iter()
        .any(|changes| changes.examples.chunk_by(|a, b| a.id == b.id).count() < changes.altered() as usize);
    above.extend(is_cut.then(|| ("These are the first of each kind.".into(), theme::DIM)));
    above.extend(
        then.as_ref()
            .map(|(words, _)| (format!("^S {words}. Esc leaves everything as it is."), theme::ACCENT)),
    );
    context.open(TableView::about(Proposal(then.map(|(_, go_ahead)| go_ahead)), title, above, table));
}

pub fn diff(run: &Run, context: &mut Context) {
    let (number, title) = (run.number, format!("Diff of run {} · {}", run.number, run.name));
    context.await_work(
        "Comparing…",
        move |workspace, cancel| workspace.diff(number, false, EXAMPLES, cancel),
        move |all, context| {
            show(
                title,
                vec![("The records without this run, against those with it.".into(), theme::DIM)],
                &all,
                None,
                context,
            )
        },
    );
}

/// Undoes a run, or redoes one that is undone, once the user has seen what that does.
pub fn turn(run: &Run, context: &mut Context) {
    let (number, undo) = (run.number, !run.is_undone);
    let (verb, words, done) =
        if undo { ("Undo", "undoes it", "undone") } else { ("Redo", "redoes it", "redone") };
    let title = format!("{verb} run {number} · {}", run.name);
    let go_ahead = move |context: &mut Context| {
        context.await_work(
            "",
            move |workspace, _| workspace.turn(number, undo, false),
            move |run, context| {
                context.say(Tone::Good, format!("Run {number} of {} is {done}", run.name));
                context.refresh();
            },
        );
    };
    context.await_work(
        "Comparing…",
        move |workspace, cancel| {
            workspace.turn(number, undo, true).and_then(|_| workspace.diff(number, undo, EXAMPLES, cancel))
        },
        move |all, context| show(title, Vec::new(), &all, Some((words, Box::new(go_ahead))), context),
    );
}

/// Going ahead runs it, and closes the dialog that asked.
pub fn dry_run(collection: &str, request: Request, context: &mut Context) {
    let (name, rehearsed) =
        (collection.to_owned(), Request { dry_run: true, examples: Some(EXAMPLES), ..request.clone() });
    let closes = context.me::<()>().0 != Context::BASE;
    let go_ahead = context.later(move |name: String, context| {
        context.start_run(&name, request);
        closes.then(|| context.close());
    });
    context.await_work(
        "Trying the run…",
        move |workspace, cancel| workspace.run(&name, &rehearsed, cancel, &|_| {}),
        |run, context| {
            let (title, above) =
                (format!("Dry run · {}", run.name), super::reports::summary(&run, run.counts.to_string()));
            show(
                title,
                above,
                &run.changes,
                Some(("runs it", Box::new(move |context| go_ahead(run.name, context)))),
                context,
            )
        },
    );
}
