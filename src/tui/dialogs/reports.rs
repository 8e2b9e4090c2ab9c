//! What happened: a collection's runs, a run's files, and their rejects.

use jiff::{Timestamp, tz::TimeZone};
use ratatui::style::Style;

use crate::{
    data::{Counts, Result, Type, Value},
    parallel::Flow,
    query::Table,
    store::Run,
    tui::{
        context::{Context, Tone},
        kit::{
            theme,
            viewer::{Page, TableView},
        },
    },
    workspace::{FileOutcome, Workspace},
};

const REJECTS_SHOWN: usize = 5_000;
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

/// Reads something in the background, and then opens it as a table.
fn open_table<T: Send + 'static>(
    context: &mut Context,
    read: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    view: impl FnOnce(T) -> TableView + 'static,
) {
    context.spawn(read, |read, context| match read {
        Ok(read) => context.open(view(read)),
        Err(error) => context.say(Tone::Bad, error),
    });
    context.hold_keys();
}

fn numbers(counts: Counts) -> [Value<'static>; 4] {
    [counts.read, counts.loaded, counts.filtered, counts.rejected].map(|count| Value::Int(count as i64))
}

pub fn runs(collection: &str, context: &mut Context) {
    let (name, title) = (collection.to_owned(), format!("Runs · {collection}"));
    open_table(
        context,
        move |workspace| workspace.runs(Some(&name), RUNS_SHOWN),
        |runs| {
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
            let table = Table::of(fields, &runs, |run, put| {
                let ([read, loaded, filtered, rejected], [number, files, failed]) = (
                    numbers(run.counts),
                    [run.number, run.files, run.failed_files].map(|count| Value::Int(count as i64)),
                );
                put([
                    number,
                    Value::Text(&clock(run.started, TO_THE_SECOND)),
                    Value::Text(&run.state.to_string()),
                    files,
                    failed,
                    read,
                    loaded,
                    filtered,
                    rejected,
                    Value::Text(if run.scheduled { "schedule" } else { "hand" }),
                ]);
            });
            TableView::new(title, Vec::new(), table).leading_to(move |row, context| run(&runs[row], context))
        },
    );
}

/// How it went, above its files.
pub fn run(run: &Run, context: &mut Context) {
    let took = run.seconds().map(|seconds| format!(" in {seconds:.2} s")).unwrap_or_default();
    let summary =
        format!("Started {}, {}{took}. {}", clock(run.started, TO_THE_SECOND), run.state, run.counts);
    let remarks =
        run.remarks().into_iter().map(|(label, text)| (format!("{label}: {text}"), remark_style(label)));
    let above = std::iter::once((summary, theme::PLAIN)).chain(remarks).collect();
    let (run, collection) =
        (run.clone(), context.catalog().collection_name(run.collection).map(String::from));
    open_table(
        context,
        move |workspace| workspace.files_of_run(&run).map(|files| (files, run)),
        |(files, run)| {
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
            TableView::new(format!("Run {} · {}", run.number, run.name), above, table).leading_to(
                move |row, context| match (&files[row], &collection) {
                    (FileOutcome { path, result: Err(why) }, _) => {
                        context.open(Page::new(path, vec![("failed".into(), why.clone(), theme::BAD)]))
                    }
                    (FileOutcome { path, result: Ok(counts) }, Some(name)) if counts.rejected > 0 => {
                        rejects(name, Some((run.number, path.clone())), context)
                    }
                    (FileOutcome { path, .. }, _) => {
                        context.say(Tone::Good, format!("{path} has no rejects to show"))
                    }
                },
            )
        },
    );
}

/// All that are waiting, or those that one run made of one file.
pub fn rejects(collection: &str, of_file: Option<(u64, String)>, context: &mut Context) {
    let (name, title) = (
        collection.to_owned(),
        format!("Rejects · {}", of_file.as_ref().map_or(collection, |(_, path)| path)),
    );
    let mut advice = "Fix the file or the mapping, then execute the pipeline again.".to_owned();
    if context
        .monitor
        .overview
        .collections
        .get(collection)
        .is_some_and(|status| status.rejects > REJECTS_SHOWN as u64)
    {
        advice += &format!(" These are the first; `braid rejects {collection}` lists them all.");
    }
    let read = move |workspace: &Workspace| {
        let mut rejects = Vec::new();
        workspace.rejects(
            Some(&name),
            of_file.as_ref().map(|(run, path)| (*run, path.as_str())),
            |reject| {
                rejects.push(reject);
                Ok(if rejects.len() < REJECTS_SHOWN { Flow::More } else { Flow::Enough })
            },
        )?;
        let fields = [
            ("at", Type::String),
            ("field", Type::String),
            ("reason", Type::String),
            ("file", Type::String),
            ("node", Type::String),
            ("row", Type::String),
        ];
        Ok(Table::of(fields, rejects, |waiting, put| {
            let (reject, file) = (&waiting.reject, waiting.file());
            let field = Some(reject.field.as_str())
                .filter(|field| !field.is_empty())
                .map_or(Value::Null, Value::Text);
            put([
                Value::Text(&reject.place()),
                field,
                Value::Text(&reject.reason),
                Value::Text(&file),
                Value::Text(&reject.node),
                Value::Text(&reject.raw),
            ]);
        }))
    };
    open_table(context, read, |table| TableView::new(title, vec![(advice, theme::DIM)], table));
}
