//! Looking after the store: `check --store`, `backup` and `restore`.

use std::path::Path;

use serde_json::json;

use super::{Status, output::Output, runs::cancel_on_signal};
use crate::{
    data::{Result, words},
    store::Verdict,
    workspace::Workspace,
};

fn report(done: &str, Verdict { segments, contributions, .. }: Verdict, out: &mut Output) -> Result<Status> {
    let line = format!(
        "{done}: {} in {}",
        words::count(contributions, "stored row"),
        words::count(segments, "segment")
    );
    out.report(json!({ "storedRows": contributions, "segments": segments }), &line).map(|()| Status::Done)
}

pub fn check(workspace: &Workspace, out: &mut Output) -> Result<Status> {
    report("the store is sound", workspace.check_store(&cancel_on_signal())?.passed()?, out)
}

pub fn back_up(workspace: &Workspace, file: &Path, force: bool, out: &mut Output) -> Result<Status> {
    report(
        &format!("wrote and checked {}", file.display()),
        workspace.back_up(file, force, &cancel_on_signal())?,
        out,
    )
}

pub fn restore(workspace: &Workspace, file: &Path, force: bool, out: &mut Output) -> Result<Status> {
    report(&format!("restored {}", file.display()), workspace.restore(file, force, &cancel_on_signal())?, out)
}
