//! The command line. Data goes to standard output, and messages to standard error.

mod args;
mod changes;
mod definitions;
mod deliveries;
mod functions;
mod history;
mod manual;
mod metrics;
mod output;
mod records;
mod rejects;
mod runs;
mod serve;
mod stages;
mod status;
mod streams;
mod studio;
mod table;
mod upkeep;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::{
    args::{Args, Command},
    output::{Output, tell},
};
use crate::{
    data::{Error, Kind, Result},
    extract::pdf,
    store::Switch,
    tui::Start,
    workspace::Workspace,
};

/// The exit status. Of several, the later one here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    DoneWithRejects,
    Failed,
    WrongUsage,
}

/// The commands and their options.
pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|command| command == pdf::COMMAND) {
        return pdf::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    // On Linux this path still leads to the program after an upgrade has replaced its file.
    let own = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    own.into_iter().for_each(pdf::isolate_in);
    let usual = std::panic::take_hook();
    // redb takes its own pages on trust, and panics at one that has been overwritten.
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().contains("redb-") => {
            let error = Error::new(Kind::Store, "the store is damaged")
                .caused_by(format!("redb: {}", panic.payload_as_str().unwrap_or_default()));
            report(&error.hint("`braid restore` brings back a backup"));
            std::process::exit(1);
        }
        _ => usual(panic),
    }));
    ExitCode::from(match execute(Args::parse()).unwrap_or_else(|error| report(&error)) {
        Status::Done => 0,
        Status::Failed => 1,
        Status::WrongUsage => 2,
        Status::DoneWithRejects => 3,
    })
}

fn report(error: &Error) -> Status {
    if error.kind == Kind::ClosedPipe {
        return Status::Done;
    }
    tell("error", &error.message);
    error.cause.iter().for_each(|cause| tell("cause", cause));
    error.hint.iter().for_each(|hint| tell("hint", hint));
    if error.kind == Kind::Usage { Status::WrongUsage } else { Status::Failed }
}

fn execute(Args { workspace, json, command }: Args) -> Result<Status> {
    let workspace = Workspace::at(&workspace)?;
    let command = match command {
        None => return studio::open(workspace, Start::default()),
        Some(command) => command,
    };
    if !matches!(command, Command::Open(_)) {
        workspace.on_wait(|words| tell("note", words));
    }
    let mut out = Output::new(json);
    let (changes_records, is_apply) = (command.changes_records(), matches!(command, Command::Apply(_)));
    let status = match command {
        Command::Open(typed) => return studio::on_file(workspace, &typed),
        Command::Stage { job, stage } => return stages::run(&job, &stage),
        Command::Demo { folder } => studio::demo(&folder),
        Command::Schema => manual::schema(&mut out),
        Command::Completions { shell } => manual::completions(shell, &mut out),
        Command::Man => manual::man(&mut out),
        Command::Apply(args) => definitions::apply(&workspace, &args, &mut out),
        Command::Dump { output } => definitions::dump(&workspace, output.as_deref(), &mut out),
        Command::Check { store: true, .. } => upkeep::check(&workspace, &mut out),
        Command::Backup { file, force } => upkeep::back_up(&workspace, &file, force, &mut out),
        Command::Restore { file, force } => upkeep::restore(&workspace, &file, force, &mut out),
        Command::Check { file, connect, .. } => {
            definitions::check(&workspace, file.as_deref(), connect, &mut out)
        }
        Command::Import(args) => runs::import(&workspace, args, &mut out),
        Command::Run(args) => runs::run(&workspace, args, &mut out),
        Command::Deliver(args) => deliveries::deliver(&workspace, args, &mut out),
        Command::Compact => runs::compact(&workspace, &mut out),
        Command::Query(args) => records::query(&workspace, args, &mut out),
        Command::Sync { collections } => status::sync(&workspace, &collections, &mut out),
        Command::Accept { collection, dry_run } => {
            definitions::accept(&workspace, &collection, dry_run, &mut out)
        }
        Command::Serve { listen } => serve::serve(&workspace, listen.as_deref(), json),
        Command::Start { collections } => status::switch(&workspace, &collections, Switch::Started, &mut out),
        Command::Pause { collections } => status::switch(&workspace, &collections, Switch::Paused, &mut out),
        Command::Positions { collection } => streams::positions(&workspace, &collection, &mut out),
        Command::Seek(args) => streams::seek(&workspace, &args, &mut out),
        Command::Status => status::status(&workspace, &mut out),
        Command::Runs { run, collection, limit } => {
            history::runs(&workspace, run, collection.as_deref(), limit, &mut out)
        }
        Command::Why { entity, id, field } => why::why(&workspace, &entity, &id, field.as_deref(), &mut out),
        Command::Conflicts { entity, field, limit } => {
            why::conflicts(&workspace, &entity, field.as_deref(), limit, &mut out)
        }
        Command::Diff { run, limit } => changes::diff(&workspace, run, limit, &mut out),
        Command::Undo(args) => changes::turn(&workspace, &args, true, &mut out),
        Command::Redo(args) => changes::turn(&workspace, &args, false, &mut out),
        Command::Erase { entity, id, dry_run } => changes::erase(&workspace, &entity, &id, dry_run, &mut out),
        Command::Rejects(args) => rejects::list(&workspace, args, &mut out),
        Command::Correct { collection, reject, row } => {
            rejects::correct(&workspace, &collection, &reject, &row, &mut out)
        }
        Command::Replay(args) => runs::replay(&workspace, args, &mut out),
        Command::Dismiss(args) => rejects::dismiss(&workspace, args, &mut out),
        Command::Functions { search } => functions::list(search.as_deref(), &mut out),
    };
    // A reader that has gone doesn't change how the work went.
    match out.finish() {
        Err(error) if error.kind != Kind::ClosedPipe => Err(error),
        _ if changes_records => Ok(status?.max(deliveries::follow_up(&workspace, !is_apply)?)),
        _ => status,
    }
}
