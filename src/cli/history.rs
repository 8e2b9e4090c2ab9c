//! `runs`.

use serde_json::json;

use super::{Status, output::Output, table::Printer};
use crate::{
    data::{Counts, Result, Value, time, words},
    store::Run,
    workspace::Workspace,
};

pub fn as_json(run: &Run) -> serde_json::Value {
    let (Counts { read, loaded, filtered, rejected }, instant) =
        (run.counts, |micros| Value::DateTime(micros).to_string());
    json!({
        "run": (run.number > 0).then_some(run.number), "collection": run.name, "state": run.state,
        "read": read, "loaded": loaded, "filtered": filtered, "rejected": rejected,
        "files": run.files, "failedFiles": run.failed_files, "failures": run.failures, "error": run.error,
        "unknownColumns": run.unknown, "missingColumns": run.missing, "warnings": run.warnings, "notes": run.notes, "log": run.log,
        "scheduled": run.scheduled, "replay": run.is_replay, "undone": run.is_undone, "counted": run.counted, "output": run.output,
        "changes": run.changes.iter().map(super::changes::as_json).collect::<Vec<_>>(),
        "started": instant(run.started), "finished": run.finished.map(instant),
    })
}

pub fn summary(run: &Run) -> String {
    match run.number {
        0 if run.scheduled => {
            format!("{}: {}", run.name, run.notes.first().map_or("nothing to load", String::as_str))
        }
        0 => format!("{}: {} (dry run, {})", run.name, run.counts, run.state),
        number => format!("{}: {} (run {number}, {})", run.name, run.counts, run.state),
    }
}

/// To the second.
pub fn instant(micros: i64) -> String {
    Value::DateTime(micros - micros % time::SECOND).to_string()
}

/// The files of a run, each with its rows.
fn files(workspace: &Workspace, run: &Run, out: &mut Output) -> Result<()> {
    let loaded: Vec<_> = workspace
        .files_of_run(run)?
        .into_iter()
        .filter_map(|file| Some((file.path, file.result.ok()?)))
        .collect();
    if out.json {
        let mut object = as_json(run);
        object["loadedFiles"] =
            loaded.iter().map(|(path, counts)| json!({ "path": path, "rows": counts })).collect();
        return out.report(object, "");
    }
    loaded.iter().try_for_each(|(path, counts)| out.line(&format!("file: {path}: {counts}")))?;
    run.remarks().iter().try_for_each(|(label, remark)| out.line(&format!("{label}: {remark}")))
}

pub fn runs(
    workspace: &Workspace,
    number: Option<u64>,
    collection: Option<&str>,
    limit: Option<usize>,
    out: &mut Output,
) -> Result<Status> {
    let runs = number.map_or_else(
        || workspace.runs(collection, limit.unwrap_or(usize::MAX)),
        |number| workspace.past_run(number).map(|run| vec![run]),
    )?;
    if out.json {
        return runs
            .iter()
            .rev()
            .try_for_each(|run| {
                if number.is_some() { files(workspace, run, out) } else { out.report(as_json(run), "") }
            })
            .map(|()| Status::Done);
    }
    let titles = [
        "run",
        "collection",
        "state",
        "started",
        "seconds",
        "files",
        "read",
        "loaded",
        "filtered",
        "rejected",
    ];
    let mut table =
        Printer::new(titles.into_iter().enumerate().map(|(at, title)| (title, at == 0 || at > 3)));
    for run in runs.iter().rev() {
        let started = instant(run.started);
        let seconds = run.seconds().map(|seconds| format!("{seconds:.2}")).unwrap_or_default();
        let counts =
            [run.files, run.counts.read, run.counts.loaded, run.counts.filtered, run.counts.rejected]
                .map(words::grouped);
        out.text(
            &table.push(
                [run.number.to_string(), run.name.clone(), run.standing(), started, seconds]
                    .into_iter()
                    .chain(counts)
                    .collect(),
            ),
        )?;
    }
    out.text(&table.finish())?;
    runs.iter().filter(|_| number.is_some()).try_for_each(|run| files(workspace, run, out))?;
    Ok(Status::Done)
}
