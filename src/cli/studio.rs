//! The ways into the studio: as the workspace is, on the demo, and on a file.

use std::{io::IsTerminal, path::Path};

use super::{Status, output::tell, runs::cancel_on_signal};
use crate::{
    connector::WILDCARDS,
    data::{Error, Kind, Result, words},
    engine::Plan,
    model::{NodeKind, names},
    tui::{self, Start},
    workspace::{Import, Workspace, demo},
};

const TOUR: &str = "Try it: Enter runs a collection. On Billing, ! shows a reject and u undoes its run. End goes to Contact, where v shows the records and C a conflict.";

fn on_terminal() -> Result<()> {
    match std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        true => Ok(()),
        false => Err(Error::new(Kind::Usage, "the studio needs a terminal")
            .hint("`braid --help` lists the commands that don't")),
    }
}

pub fn open(workspace: Workspace, start: Start) -> Result<Status> {
    on_terminal().and_then(|()| tui::open(workspace, start)).map(|()| Status::Done)
}

pub fn demo(folder: &Path) -> Result<Status> {
    let workspace = demo::open(folder)?;
    if on_terminal().is_err() {
        tell(
            "note",
            &format!("the demo is ready; on a terminal, `braid demo {}` opens it", folder.display()),
        );
        return Ok(Status::Done);
    }
    let _shop = demo::Shop::open(&workspace)?;
    open(
        workspace,
        Start { selected: Some(NodeKind::Collection.named("Support")), greeting: Some(TOUR.into()) },
    )
}

/// `typed` is what stood in the place of a command.
pub fn on_file(workspace: Workspace, typed: &[String]) -> Result<Status> {
    let file = Path::new(&typed[0]);
    if !file.exists() && !typed[0].contains(WILDCARDS) {
        let commands = super::command();
        let commands = commands.get_subcommands().map(clap::Command::get_name);
        return Err(Error::new(Kind::Usage, words::no_such("command or file", &typed[0], commands))
            .hint("`braid --help` lists the commands"));
    }
    if typed.len() > 1 {
        return Err(Error::new(Kind::Usage, "the studio opens on one path")
            .hint("put options before it, and a glob in quotes"));
    }
    on_terminal()?;
    tell("note", &format!("reading {}…", file.display()));
    let entity = names::for_node(&file.file_stem().unwrap_or_default().to_string_lossy(), "Record");
    let import = Import { file: file.into(), entity, ..Import::default() };
    let (applied, collection) = workspace.infer_branch(&import, &cancel_on_signal())?;
    let by_row = Plan::compile(&applied.catalog.pipeline, &collection)?
        .entities
        .values()
        .any(|target| target.by_row_id);
    let keyed = by_row.then(|| {
        " Its ids are row numbers; to merge it with other sources, give `id` a key in the projection.".into()
    });
    let remarks: String =
        applied.warnings.iter().take(1).map(|warning| format!(" But {warning}.")).chain(keyed).collect();
    let greeting = match applied.changes.is_empty() {
        true => format!("This is the branch of {}.", file.display()),
        false => format!("This branch was inferred for {}. Enter loads it.{remarks}", file.display()),
    };
    open(
        workspace,
        Start { selected: Some(NodeKind::Collection.named(collection)), greeting: Some(greeting) },
    )
}
