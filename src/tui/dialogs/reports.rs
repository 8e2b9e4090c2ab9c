//! What happened: one run, a collection's files, and its rejects.

use jiff::{Timestamp, tz::TimeZone};
use ratatui::style::Style;

use crate::{
    data::{Result, Type, Value, words},
    engine::FileStatus,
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
    workspace::Workspace,
};

const REJECTS_SHOWN: usize = 5_000;

/// An instant on the user's own clock.
pub fn clock(micros: i64, pattern: &str) -> String {
    Timestamp::from_microsecond(micros)
        .map(|at| at.to_zoned_datetime(TimeZone::system()).strftime(pattern).to_string())
        .unwrap_or_default()
}

fn remark_style(label: &str) -> Style {
    match label {
        "error" => theme::BAD,
        "reject" | "warning" => theme::WARNING,
        _ => theme::PLAIN,
    }
}

pub fn run(run: &Run, context: &mut Context) {
    let facts = [
        ("collection", run.name.clone()),
        ("state", run.state.to_string()),
        ("started", clock(run.started, "%Y-%m-%d %H:%M:%S")),
        ("took", run.seconds().map(|seconds| format!("{seconds:.2} s")).unwrap_or_default()),
        ("files", words::grouped(run.files)),
        ("rows", run.counts.to_string()),
    ];
    let entries =
        facts.into_iter().chain(run.remarks()).map(|(label, text)| (label.into(), text, remark_style(label)));
    context.open(Page::new(format!("Run {}", run.number), entries.collect()));
}

/// Reads something in the background, and then opens it as a table.
fn open_table(
    context: &mut Context,
    read: impl FnOnce(&Workspace) -> Result<Table> + Send + 'static,
    view: impl FnOnce(Table) -> TableView + 'static,
) {
    context.spawn(read, |table, context| match table {
        Ok(table) => context.open(view(table)),
        Err(error) => context.say(Tone::Bad, error),
    });
    context.hold_keys();
}

pub fn status(collection: &str, context: &mut Context) {
    let above = match context
        .monitor
        .overview
        .collections
        .get(collection)
        .and_then(|status| status.last_run.as_ref())
    {
        Some(run) => {
            let summary = format!(
                "Last run: {} at {}, {}. {}",
                run.number,
                clock(run.started, "%Y-%m-%d %H:%M"),
                run.state,
                run.counts
            );
            std::iter::once((summary, theme::PLAIN))
                .chain(
                    run.remarks()
                        .into_iter()
                        .map(|(label, text)| (format!("{label}: {text}"), remark_style(label))),
                )
                .collect()
        }
        None => vec![("It has not run yet.".into(), theme::DIM)],
    };
    let (catalog, name, title) =
        (context.catalog().clone(), collection.to_owned(), format!("View Run Status · {collection}"));
    let read = move |workspace: &Workspace| {
        let fields = [
            ("file", Type::String),
            ("state", Type::String),
            ("read", Type::Int),
            ("loaded", Type::Int),
            ("filtered", Type::Int),
            ("rejected", Type::Int),
            ("why it failed", Type::String),
        ];
        Ok(Table::of(
            fields,
            workspace.files(&catalog, &name, u64::MAX)?.files,
            |FileStatus { file, state, entry, .. }, put| {
                let counts = entry
                    .loaded
                    .as_ref()
                    .filter(|_| !state.is_pending())
                    .map(|loaded| loaded.counts)
                    .map(|counts| [counts.read, counts.loaded, counts.filtered, counts.rejected]);
                let [read, loaded, filtered, rejected] =
                    counts.map_or([Value::Null; 4], |counts| counts.map(|count| Value::Int(count as i64)));
                let failure =
                    entry.failure.as_ref().map_or(Value::Null, |failure| Value::Text(&failure.reason));
                put([
                    Value::Text(&file.path),
                    Value::Text(&state.to_string()),
                    read,
                    loaded,
                    filtered,
                    rejected,
                    failure,
                ]);
            },
        ))
    };
    open_table(context, read, |table| TableView::new(title, above, table));
}

pub fn rejects(collection: &str, context: &mut Context) {
    let (name, title) = (collection.to_owned(), format!("Rejects · {collection}"));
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
        workspace.rejects(Some(&name), |reject| {
            rejects.push(reject);
            Ok(if rejects.len() < REJECTS_SHOWN { Flow::More } else { Flow::Enough })
        })?;
        let fields = [
            ("line", Type::Int),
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
                Value::Int(reject.line as i64),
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
