//! `serve`: the scheduler, with a line for each run.

use std::{io::Write, thread};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use super::{Status, history, metrics, output::tell};
use crate::{
    data::{Error, Result, time, words},
    workspace::{Host, News, Scheduler, Workspace},
};

pub fn serve(workspace: &Workspace, listen: Option<&str>, json: bool) -> Result<Status> {
    let overview = workspace.catalog().and_then(|_| workspace.overview())?;
    let (scheduler, server) = (Scheduler::new(Host::Server), listen.map(metrics::listen).transpose()?);
    let mut signals =
        Signals::new([SIGINT, SIGTERM]).map_err(|cause| Error::io("cannot listen for signals", &cause))?;
    let listening = signals.handle();
    let schedules = overview.collections.values().filter(|status| status.next_run.is_some()).count();
    let streams =
        overview.collections.values().filter(|status| status.is_stream && !status.is_paused()).count();
    tell(
        "note",
        &format!(
            "serving {} and {} in {}",
            words::count(schedules, "schedule"),
            words::count(streams, "stream"),
            workspace.folder().display()
        ),
    );
    server
        .iter()
        .for_each(|server| tell("note", &format!("metrics are at http://{}/metrics", server.server_addr())));
    thread::scope(|scope| {
        // The first signal lets the runs end tidily, and the second ends the process.
        scope.spawn(|| {
            let mut signals = signals.forever();
            signals.next().into_iter().for_each(|_| scheduler.stop());
            signals.for_each(|signal| _ = signal_hook::low_level::emulate_default_handler(signal));
        });
        server.iter().for_each(|server| _ = scope.spawn(|| metrics::answer(server, workspace)));
        let served = scheduler.serve(workspace, &|news| log(&news, json));
        listening.close();
        server.iter().for_each(tiny_http::Server::unblock);
        served
    })?;
    tell("note", "stopped");
    Ok(Status::Done)
}

/// Runs go on whether or not anyone still reads this.
fn log(news: &News, json: bool) {
    let now = history::instant(time::now());
    let line = match (news, json) {
        (News::Ran(run), true) => words::inert_json(&history::as_json(run).to_string()).into_owned(),
        (News::Ran(run), false) => {
            // Remarks on a run that did nothing would repeat with every one of them.
            let remarks = run
                .remarks()
                .into_iter()
                .filter(|(label, _)| run.number > 0 && *label != "print")
                .map(|(label, remark)| format!("; {label}: {remark}"));
            words::printable(&format!(
                "{now} {}{}",
                history::summary(run),
                remarks.take(5).collect::<String>()
            ))
            .into()
        }
        (News::Delivered(name, delivered), true) => super::deliveries::as_json(name, *delivered).to_string(),
        (News::Delivered(name, delivered), false) => format!("{now} {name}: {delivered}"),
        (News::Trouble(error), _) => return tell("error", &format!("{now} {error}")),
    };
    let _ = writeln!(std::io::stdout(), "{line}");
}
