//! A collection's rejects, by cause and one by one, and all that can be done about them.

use super::{schema, transform};
use crate::{
    data::{Result, Type, Value, words},
    engine::Request,
    parallel::Flow,
    query::Table,
    tui::{
        context::{Context, Slot, Tone},
        kit::{
            editor::Editor,
            form::{Field, Form},
            picker,
            screen::{Action, require},
            table::{About, TableView},
            theme,
            viewer::Page,
        },
        work::verdict,
    },
    workspace::{self, Chosen, WaitingReject, Workspace},
};

const SHOWN: usize = 5_000;

#[derive(Clone, PartialEq)]
pub enum Scope {
    Causes,
    /// By its key.
    Cause(String),
    /// What one run made of one file.
    File(u64, String),
}

/// One of the table's rows: its key, how many rejects it stands for, and the first of them.
type Row = (String, u64, WaitingReject);

pub struct Rejects {
    collection: String,
    scope: Scope,
    rows: Vec<Row>,
    /// How many there were, and when the last run had ended, when they were read.
    read_at: Option<(u64, Option<i64>)>,
    slot: Slot,
}

type View = TableView<Rejects>;

pub fn open(collection: &str, scope: Scope, context: &mut Context) {
    let title = format!("Rejects · {}", if let Scope::File(_, path) = &scope { path } else { collection });
    let about = Rejects {
        collection: collection.into(),
        scope,
        rows: Vec::new(),
        read_at: None,
        slot: Slot::default(),
    };
    context.open(TableView::about(about, title, Vec::new(), Table::default()));
}

fn read(workspace: &Workspace, collection: &str, scope: &Scope) -> Result<(Vec<Row>, Table)> {
    if *scope == Scope::Causes {
        let mut causes = workspace.causes(Some(collection))?;
        causes.truncate(SHOWN);
        let table = Table::of([("rejects", Type::Int), ("cause", Type::String)], &causes, |cause, put| {
            put([Value::Int(cause.count as i64), Value::Text(&cause.text)])
        });
        return Ok((causes.into_iter().map(|cause| (cause.key, cause.count, cause.first)).collect(), table));
    }
    let (mut rejects, chosen) =
        (Vec::new(), Chosen(if let Scope::Cause(key) = scope { vec![key.clone()] } else { Vec::new() }));
    workspace.rejects(Some(collection), &chosen, |waiting| {
        rejects.extend(Some(waiting).filter(|waiting| !matches!(scope, Scope::File(run, path) if (*run, path) != (waiting.run, &waiting.path))));
        Ok(if rejects.len() < SHOWN { Flow::More } else { Flow::Enough })
    })?;
    let table = WaitingReject::table(&rejects);
    Ok((rejects.into_iter().map(|waiting| (waiting.key(), 1, waiting)).collect(), table))
}

fn reload(view: &mut View, context: &mut Context) {
    let (collection, scope) = (view.about.collection.clone(), view.about.scope.clone());
    let show = context.reply(|view: &mut View, read: Result<(Vec<Row>, Table)>, context| {
        let Ok((rows, table)) = read.map_err(|error| context.refuse(error)) else { return };
        let advice = match rows.len() {
            0 if view.about.scope == Scope::Causes && context.status_of(&view.about.collection).state.synced.is_some_and(|synced| synced.failed > 0) => {
"A file has failed as a whole, and so has kept no rejects. On its collection, i says why, and the transform's preview shows the rows."
}
0 if view.about.scope == Scope::Causes => "No rejects are waiting.",
0 => "None of these is waiting any more.",
            SHOWN => "These are the first; x exports them all.",
            _ => "Fix the mapping or correct the row, and then replay. A replayed row stands where it would have stood.",
        };
        view.about.rows = rows;
        view.show(vec![(advice.into(), theme::DIM)], table);
    });
    view.about.slot.start(context, move |workspace, _| read(workspace, &collection, &scope), show);
}

/// The selected row's rejects, or all that the dialog is about; and how many they are.
fn chosen(view: &View, all: bool) -> (Chosen, u64) {
    let rows = if all { &view.about.rows[..] } else { &view.about.rows[view.row()..=view.row()] };
    let keys = match &view.about.scope {
        Scope::Causes if all => Vec::new(),
        Scope::Cause(key) if all => vec![key.clone()],
        _ => rows.iter().map(|(key, ..)| key.clone()).collect(),
    };
    (Chosen(keys), rows.iter().map(|(_, count, _)| count).sum())
}

fn selected(view: &View) -> WaitingReject {
    view.about.rows[view.row()].2.clone()
}

fn replay(collection: String, chosen: Chosen, context: &mut Context) {
    context.await_work(
        "Replaying…",
        move |workspace, cancel| workspace.replay(&collection, &chosen, &Request::default(), cancel),
        |run, context| {
            let (tone, words) = verdict(&run);
            context.say(tone, words);
            context.refresh();
        },
    );
}

fn dismiss(view: &mut View, all: bool, context: &mut Context) {
    let ((chosen, count), collection) = (chosen(view, all), view.about.collection.clone());
    let reloaded = context.reply(|view: &mut View, count: u64, context| {
        context.say(Tone::Good, format!("Dismissed {}", words::count(count, "reject")));
        context.refresh();
        reload(view, context);
    });
    let title = format!(
        "Dismiss {}{}?",
        if all && count == SHOWN as u64 { "at least " } else { "" },
        words::count(count, "reject")
    );
    picker::confirm(
        context,
        &title,
        "They are removed for good, and never loaded.",
        "Dismiss",
        move |context| {
            context.await_work(
                "",
                move |workspace, _| workspace.dismiss(&collection, &chosen, false),
                reloaded,
            )
        },
    );
}

fn correct(view: &mut View, context: &mut Context) {
    let waiting = selected(view);
    let (title, advice) = (
        format!("Correct the row · {}", waiting.key()),
        format!("{}, {}\nSaving replays it.", waiting.file(), waiting.reject),
    );
    context.open(Editor::new(title, advice, &waiting.reject.raw.clone(), move |text, context| {
        let (collection, key) = (waiting.collection.clone(), waiting.key());
        context.await_work(
            "",
            move |workspace, _| workspace.correct(&collection, &key, &text).map(|()| (collection, key)),
            |(collection, key), context| {
                context.close();
                replay(collection, Chosen(vec![key]), context);
            },
        );
    }));
}

/// A cell that doesn't fit its type is the source's matter, and anything else a transform's.
fn go_to_cause(view: &mut View, context: &mut Context) {
    let (waiting, catalog) = (selected(view), context.catalog().clone());
    let reject = waiting.reject.clone();
    if catalog.pipeline.extractor_of(&waiting.collection).is_some() {
        super::extractor::open(&waiting.collection, context);
        return context.say(Tone::Warning, &reject);
    }
    if catalog
        .pipeline
        .collections
        .get(&waiting.collection)
        .is_some_and(|each| each.source.as_ref() == Some(&reject.node))
    {
        schema::edit(&reject.node, Some(&waiting.collection), context);
        return context.say(Tone::Warning, &reject);
    }
    context.await_work(
        "",
        move |workspace, cancel| workspace.reject_in_transform(&catalog, &waiting, cancel),
        move |(name, sample), context| {
            transform::edit_on(&name, sample, &reject.field, context);
            context.say(Tone::Warning, &reject);
        },
    );
}

fn export(view: &mut View, context: &mut Context) {
    let (collection, chosen, folder) =
        (view.about.collection.clone(), chosen(view, true).0, context.workspace.folder().to_owned());
    let file = Field::text("file", "File", "")
        .or(&format!("{collection}-rejects.csv"))
        .hint("All that this list is about, as CSV or JSON Lines.");
    context.open(Form::new("Export rejects", vec![file], "Export", move |values, context| {
        let (collection, chosen, folder, name) =
            (collection.clone(), chosen.clone(), folder.clone(), values.get("file").to_owned());
        let write = move |workspace: &Workspace, _: &_| {
            let path = workspace::locate(&folder, &name)?;
            if path.exists() {
                return Err(crate::data::Error::input(format!("{} is there already", path.display()))
                    .hint("choose another name"));
            }
            workspace
                .export_rejects(Some(&collection), &chosen, &path)
                .map(|count| format!("Exported {} to {}", words::count(count, "reject"), path.display()))
        };
        context.await_work("Exporting…", write, |done, context| {
            context.say(Tone::Good, done);
            context.close();
        });
    }));
}

fn is_idle(view: &View, context: &Context) -> Result<(), &'static str> {
    view.has_rows(context).and(require(
        !context.is_running(&view.about.collection),
        "the collection is running; pause it, or wait",
    ))
}

impl About for Rejects {
    const ACTIONS: &'static [Action<View>] = &[
        Action::new(&["enter"], "Open", |view: &mut View, context| match &view.about.scope {
            Scope::Causes => {
                open(&view.about.collection, Scope::Cause(view.about.rows[view.row()].0.clone()), context)
            }
            _ => context.open(Page::of_row(&WaitingReject::table(&[selected(view)]), 0)),
        })
        .footer("open")
        .needs(View::has_rows),
        Action::new(&["e"], "Go to where it failed, with this row", go_to_cause)
            .footer("fix the mapping")
            .needs(View::has_rows),
        Action::new(&["c"], "Correct the row", correct)
            .footer("correct")
            .when(|view, _| view.about.scope != Scope::Causes)
            .needs(is_idle),
        Action::new(&["r"], "Replay the selected", |view: &mut View, context| {
            replay(view.about.collection.clone(), chosen(view, false).0, context)
        })
        .footer("replay")
        .needs(is_idle),
        Action::new(&["R"], "Replay all of these", |view: &mut View, context| {
            replay(view.about.collection.clone(), chosen(view, true).0, context)
        })
        .footer("replay all")
        .needs(|view, context| is_idle(view, context).and(view.shows_all(context))),
        Action::new(&["d"], "Dismiss the selected", |view: &mut View, context| dismiss(view, false, context))
            .footer("dismiss")
            .needs(View::has_rows),
        Action::new(&["D"], "Dismiss all of these", |view: &mut View, context| dismiss(view, true, context))
            .needs(View::shows_all),
        Action::new(&["x"], "Export all of these", export).footer("export").needs(View::shows_all),
        TableView::COPY,
    ];

    fn changed(view: &mut View, context: &mut Context) {
        let status = context.status_of(&view.about.collection);
        let now = Some((status.rejects, status.last_run.and_then(|run| run.finished)));
        // A stream can add rejects sooner than they can be read, so a reading is left to finish.
        if view.about.read_at != now && !(view.about.slot.is_busy() && status.running.is_some()) {
            reload(view, context);
            std::mem::replace(&mut view.about.read_at, now).is_none().then(|| context.hold_keys());
        }
    }
}
