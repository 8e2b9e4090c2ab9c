//! What happened: a collection's runs, and a run's files.

use jiff::{Timestamp, tz::TimeZone};
use ratatui::style::Style;

use super::{
    changes,
    rejects::{self, Scope},
};
use crate::{
    data::{Counts, Result, Type, Value},
    query::Table,
    store::Run,
    tui::{
        context::{Context, Tone},
        kit::{
            screen::{Action, require},
            table::{About, TableView},
            theme,
            viewer::{Page, Prose},
        },
    },
    workspace::FileOutcome,
};

const RUNS_SHOWN: usize = 2_000;
pub const TO_THE_SECOND: &str = "%Y-%m-%d %H:%M:%S";

/// An instant on the user's own clock.
pub fn clock(micros: i64, pattern: &str) -> String {
    clock_in(micros, &TimeZone::system(), pattern)
}

pub fn clock_in(micros: i64, zone: &TimeZone, pattern: &str) -> String {
    Timestamp::from_microsecond(micros)
        .map(|at| at.to_zoned_datetime(zone.clone()).strftime(pattern).to_string())
        .unwrap_or_default()
}

fn remark_style(label: &str) -> Style {
    match label {
        "error" => theme::BAD,
        "reject" | "warning" => theme::WARNING,
        _ => theme::PLAIN,
    }
}

fn numbers(counts: Counts) -> [Value<'static>; 4] {
    [counts.read, counts.loaded, counts.filtered, counts.rejected].map(|count| Value::Int(count as i64))
}

/// The runs that a table lists, or the one whose files it does.
pub struct Runs {
    runs: Vec<Run>,
    /// The collection, if they are listed.
    listed: Option<String>,
    /// Of all records, when the runs were read.
    version: Option<u64>,
}

fn selected(view: &TableView<Runs>) -> Option<&Run> {
    view.about.runs.get(if view.about.listed.is_some() { view.row() } else { 0 })
}

pub fn can_turn(run: Option<&Run>) -> Result<(), &'static str> {
    require(run.is_some_and(Run::wrote), "no run that wrote something is selected")
}

impl About for Runs {
    const ACTIONS: &'static [Action<TableView<Self>>] = &[
        Action::new(&["enter"], "Open the run", |view: &mut TableView<Self>, context| {
            selected(view).into_iter().for_each(|each| run(each, context))
        })
        .footer("open")
        .when(|view, _| view.about.listed.is_some())
        .needs(TableView::has_rows),
        TableView::OPEN.when(|view: &TableView<Self>, _| view.about.listed.is_none()),
        Action::new(&["d"], "Diff", |view: &mut TableView<Self>, context| {
            selected(view).into_iter().for_each(|run| changes::diff(run, context))
        })
        .footer("diff")
        .needs(|view, _| can_turn(selected(view))),
        Action::new(&["u"], "Undo or redo", |view: &mut TableView<Self>, context| {
            selected(view).into_iter().for_each(|run| changes::turn(run, context))
        })
        .footer("undo or redo")
        .needs(|view, _| can_turn(selected(view))),
        TableView::COPY,
    ];

    fn changed(view: &mut TableView<Self>, context: &mut Context) {
        let now = Some(context.monitor.overview.versions.values().fold(0, |all, version| all ^ version));
        if std::mem::replace(&mut view.about.version, now) == now {
            return;
        }
        let (listed, number) = (view.about.listed.clone(), selected(view).map_or(0, |run| run.number));
        let show = context.reply(|view: &mut TableView<Self>, runs: Result<Vec<Run>>, _| {
            let Ok(runs) = runs else { return };
            view.about.listed.is_some().then(|| view.show(Vec::new(), table_of(&runs)));
            view.about.runs = runs;
        });
        context.spawn(
            move |workspace| {
                listed.map_or_else(
                    || workspace.past_run(number).map(|run| vec![run]),
                    |name| workspace.runs(Some(&name), RUNS_SHOWN),
                )
            },
            show,
        );
    }
}

pub fn runs(collection: &str, context: &mut Context) {
    let (name, listed) = (collection.to_owned(), Some(collection.to_owned()));
    let title = format!("Runs · {collection}");
    context.await_work(
        "",
        move |workspace, _| workspace.runs(Some(&name), RUNS_SHOWN),
        |runs, context| {
            let table = table_of(&runs);
            context.open(TableView::about(Runs { runs, listed, version: None }, title, Vec::new(), table));
        },
    );
}

fn table_of(runs: &[Run]) -> Table {
    let fields = [
        ("run", Type::Int),
        ("started", Type::String),
        ("state", Type::String),
        ("files", Type::Int),
        ("failed", Type::Int),
        ("read", Type::Int),
        ("loaded", Type::Int),
        ("filtered", Type::Int),
        ("rejected", Type::Int),
        ("by", Type::String),
    ];
    Table::of(fields, runs, |run, put| {
        let ([read, loaded, filtered, rejected], [number, files, failed]) = (
            numbers(run.counts),
            [run.number, run.files, run.failed_files].map(|count| Value::Int(count as i64)),
        );
        put([
            number,
            Value::Text(&clock(run.started, TO_THE_SECOND)),
            Value::Text(&run.standing()),
            files,
            failed,
            read,
            loaded,
            filtered,
            rejected,
            Value::Text(if run.scheduled {
                "schedule"
            } else if run.is_replay {
                "replay"
            } else {
                "hand"
            }),
        ]);
    })
}

/// A first line, and then all that there is to say about a run.
pub fn summary(run: &Run, first: String) -> Prose {
    let remarks =
        run.remarks().into_iter().map(|(label, text)| (format!("{label}: {text}"), remark_style(label)));
    std::iter::once((first, theme::PLAIN)).chain(remarks).collect()
}

/// How it went, above its files.
pub fn run(run: &Run, context: &mut Context) {
    let took = run.seconds().map(|seconds| format!(" in {seconds:.2} s")).unwrap_or_default();
    let above = summary(
        run,
        format!("Started {}, {}{took}. {}", clock(run.started, TO_THE_SECOND), run.standing(), run.counts),
    );
    let (run, collection) =
        (run.clone(), context.catalog().collection_name(run.collection).map(String::from));
    context.await_work(
        "",
        move |workspace, _| workspace.files_of_run(&run).map(|files| (files, run)),
        |(files, run), context| {
            let fields = [
                ("file", Type::String),
                ("read", Type::Int),
                ("loaded", Type::Int),
                ("filtered", Type::Int),
                ("rejected", Type::Int),
                ("state", Type::String),
            ];
            let table = Table::of(fields, &files, |file, put| {
                let [read, loaded, filtered, rejected] =
                    file.result.as_ref().map_or([Value::Null; 4], |counts| numbers(*counts));
                put([
                    Value::Text(&file.path),
                    read,
                    loaded,
                    filtered,
                    rejected,
                    Value::Text(
                        &file
                            .result
                            .as_ref()
                            .map_or_else(|why| format!("failed: {why}"), |_| "completed".into()),
                    ),
                ]);
            });
            let about = Runs { runs: vec![run.clone()], listed: None, version: None };
            context.open(
                TableView::about(about, format!("Run {} · {}", run.number, run.name), above, table)
                    .leading_to(move |row, context| match (&files[row], &collection) {
                        (FileOutcome { path, result: Err(why) }, _) => {
                            context.open(Page::new(path, vec![("failed".into(), why.clone(), theme::BAD)]))
                        }
                        (FileOutcome { path, result: Ok(counts) }, Some(name)) if counts.rejected > 0 => {
                            rejects::open(name, Scope::File(run.number, path.clone()), context)
                        }
                        (FileOutcome { path, .. }, _) => {
                            context.say(Tone::Good, format!("{path} has no rejects to show"))
                        }
                    }),
            );
        },
    );
}
