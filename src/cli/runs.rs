//! The commands that change stored data: `run`, `replay`, `import` and `compact`.

use std::io::Write;

use indicatif::{BinaryBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::{
    Status, args, changes, definitions, history,
    output::{Output, tell},
    report,
};
use crate::{
    data::{Error, Kind, Result, words},
    engine::{Plan, Request, Spark, lookups},
    model::Pipeline,
    parallel::Cancel,
    store::{Progress, Run, RunState},
    workspace::{Chosen, Import, Workspace, locate},
};

pub fn run(workspace: &Workspace, args: args::Run, out: &mut Output) -> Result<Status> {
    let pipeline = workspace.catalog()?.pipeline;
    let runs = |name: &String| !pipeline.collections[name].is_virtual();
    let collections = if args.all {
        lookups::in_order(&pipeline).into_iter().filter(runs).collect()
    } else {
        args.collections
    };
    // A slip in the last name should not come to light after the first has run for an hour.
    collections.iter().filter(|_| !args.all).try_for_each(|name| Plan::compile(&pipeline, name).map(drop))?;
    let (mut request, cancel) = (
        Request {
            files: args.files,
            reprocess: args.reprocess,
            retry: args.retry,
            dry_run: args.dry_run,
            force: args.force,
            examples: Some(args::EXAMPLES),
            ..Request::default()
        },
        cancel_on_signal(),
    );
    if let (args::Engine::Spark, Some(output)) = (args.engine, &args.output) {
        // A folder is meant from where the command is typed.
        let output = if output.contains(':') {
            output.clone()
        } else {
            locate(".".as_ref(), output)?.display().to_string()
        };
        let master = args.master.unwrap_or_else(|| "local[*]".into());
        let spark = Spark { master, output, options: args.spark_options, binary: args.executor_binary };
        let mut runs = with_progress("Spark", |show| {
            workspace.run_on_spark(&collections, &spark, &request, &cancel, show)
        })?;
        // They share one job, and so its error.
        runs.iter_mut().rev().skip(1).for_each(|run| run.error = None);
        return Ok(runs.iter().map(|run| conclude(run, out)).max().unwrap_or(Status::Done));
    }
    if args.output.is_some()
        || args.master.is_some()
        || args.executor_binary.is_some()
        || !args.spark_options.is_empty()
    {
        return Err(Error::new(Kind::Usage, "these options are for Spark").hint("add --engine spark"));
    }
    let (mut status, mut altered) = (Status::Done, Vec::new());
    for (at, name) in collections.iter().enumerate() {
        if cancel.is_cancelled() {
            return Ok(Status::Failed);
        }
        // A stream that went on for ever would keep the collections after it from running.
        request.until_idle = args.until_idle || args.all || at + 1 < collections.len();
        let mut goes_on = true;
        while goes_on {
            let mut run = with_progress(name, |show| workspace.run(name, &request, &cancel, show));
            if let Ok(run) = &mut run {
                run.warnings.extend(stale_lookups(&pipeline, name, &altered));
                altered.extend(
                    run.changes.iter().filter(|each| each.altered() > 0).map(|each| each.entity.clone()),
                );
            }
            goes_on = run.as_ref().is_ok_and(|run| run.is_cut);
            status = status.max(run.map_or_else(|error| report(&error), |run| conclude(&run, out)));
        }
    }
    Ok(status)
}

/// A warning for each entity that a collection looks up, and that an earlier dry run would have altered.
fn stale_lookups(pipeline: &Pipeline, collection: &str, altered: &[String]) -> Vec<String> {
    if altered.is_empty() {
        return Vec::new();
    }
    let Ok(plan) = Plan::compile(pipeline, collection) else { return Vec::new() };
    let stale = plan.library.wanted().map(|each| &each.name).filter(|name| altered.contains(name));
    stale
        .map(|name| {
            format!(
                "look-ups saw `{name}` as it is stored, without the changes above, so a real run may differ"
            )
        })
        .collect()
}

pub fn replay(workspace: &Workspace, args: args::Replay, out: &mut Output) -> Result<Status> {
    let request = Request { dry_run: args.dry_run, examples: Some(args::EXAMPLES), ..Request::default() };
    Ok(conclude(&workspace.replay(&args.collection, &Chosen(args.only), &request, &cancel_on_signal())?, out))
}

pub fn import(workspace: &Workspace, args: args::Import, out: &mut Output) -> Result<Status> {
    let [file] = <[_; 1]>::try_from(args.paths).map_err(|_| {
        Error::new(Kind::Usage, "import takes one path")
            .hint("put a glob in quotes, so that it also covers files that come later")
    })?;
    let import =
        Import { file, entity: args.entity, id: args.id, settings: args.settings.0, dry_run: args.dry_run };
    let (applied, run) =
        with_progress(&import.entity, |show| workspace.import(&import, &cancel_on_signal(), show))?;
    definitions::warn(&applied);
    Ok(conclude(&run, out))
}

pub fn compact(workspace: &Workspace, out: &mut Output) -> Result<Status> {
    let compacted = workspace.compact(&cancel_on_signal())?;
    let line = format!(
        "the store took {}, and now takes {}",
        BinaryBytes(compacted.before),
        BinaryBytes(compacted.after)
    );
    out.report(json!({ "bytesBefore": compacted.before, "bytesAfter": compacted.after }), &line)?;
    if !compacted.shrunk {
        tell(
            "note",
            "another process has the store open, so the freed space stays in the file, where later runs use it",
        );
    }
    Ok(Status::Done)
}

/// The first Ctrl-C or SIGTERM lets the work end tidily, and the second ends the process.
pub fn cancel_on_signal() -> Cancel {
    // Signals belong to the process, so all that it does shares the one flag.
    static CANCEL: std::sync::LazyLock<Cancel> = std::sync::LazyLock::new(|| {
        let cancel = Cancel::default();
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            let _ = signal_hook::flag::register_conditional_default(signal, cancel.flag());
            let _ = signal_hook::flag::register(signal, cancel.flag());
        }
        cancel
    });
    CANCEL.clone()
}

/// The bar draws itself only on a terminal.
fn with_progress<T>(name: &str, work: impl FnOnce(&(dyn Fn(Progress) + Sync)) -> T) -> T {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}%  {msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(1000)
        .with_style(style.clone())
        .with_prefix(name.to_owned())
        .with_finish(ProgressFinish::AndClear);
    work(&|progress| {
        if let Some(live) = &progress.live {
            let state =
                live.trouble.as_ref().map_or(format!("{} rows/s", words::grouped(live.rate())), |why| {
                    format!("reconnecting: {}", words::printable(why))
                });
            bar.set_style(
                ProgressStyle::with_template("{prefix}  {wide_msg}").expect("the template is valid"),
            );
            return bar.set_message(format!("{} · {state}", words::count(progress.rows, "row")));
        }
        if progress.total_bytes == 0 {
            bar.set_style(
                ProgressStyle::with_template("{prefix}  {wide_msg}").expect("the template is valid"),
            );
        } else {
            bar.set_style(style.clone());
        }
        if progress.rows > 0 {
            bar.set_message(format!(
                "{} · {} rows/s",
                words::count(progress.rows, "row"),
                words::grouped(progress.rows_per_second() as u64)
            ));
        }
        bar.set_position((progress.share() * 1000.0) as u64);
    })
}

fn conclude(run: &Run, out: &mut Output) -> Status {
    // The next collection is run whether or not anyone still reads this.
    let _ = out.report(history::as_json(run), &history::summary(run));
    let _ = changes::print(if out.json { &[] } else { &run.changes }, out).map(|()| out.flush());
    run.remarks().iter().for_each(|(label, remark)| tell(label, remark));
    if run.counts.rejected > 1 && run.number > 0 && run.output.is_none() {
        tell("hint", &format!("`braid rejects {}` lists them all", run.name));
    }
    match run.state {
        RunState::Completed if run.counts.rejected == 0 => Status::Done,
        RunState::Completed => Status::DoneWithRejects,
        _ => Status::Failed,
    }
}
