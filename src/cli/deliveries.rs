//! `deliver`, and the deliveries that follow other commands.

use std::time::Duration;

use serde_json::json;

use super::{
    Status, args,
    output::{Output, tell},
    report,
    runs::cancel_on_signal,
};
use crate::{
    data::{Kind, Result},
    engine::deliver::{Delivered, Terms},
    parallel::Cancel,
    workspace::Workspace,
};

pub fn as_json(name: &str, delivered: Delivered) -> serde_json::Value {
    match delivered {
        Delivered::File { records } => json!({ "delivery": name, "records": records }),
        Delivered::Table(written) => {
            json!({ "delivery": name, "inserted": written.inserted, "updated": written.updated, "deleted": written.deleted })
        }
    }
}

/// A delivery that is under way elsewhere may have begun before the latest change, so this waits for it.
fn in_turn(workspace: &Workspace, name: &str, terms: Terms, cancel: &Cancel) -> Result<Delivered> {
    let mut has_told = false;
    loop {
        match workspace.deliver(name, terms, cancel) {
            Err(error) if error.kind == Kind::Busy => cancel.check()?,
            outcome => return outcome,
        }
        if !std::mem::replace(&mut has_told, true) {
            tell("note", &format!("waiting for another process, which is delivering `{name}`"));
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

pub fn deliver(workspace: &Workspace, args: args::Deliver, out: &mut Output) -> Result<Status> {
    let pipeline = workspace.catalog()?.pipeline;
    let names = if args.all { pipeline.deliveries.keys().cloned().collect() } else { args.deliveries };
    names.iter().try_for_each(|name| pipeline.delivery(name).map(drop))?;
    let (terms, cancel) =
        (Terms { force: args.force, full: args.full, dry_run: args.dry_run }, cancel_on_signal());
    let mut deliver = |name: &String| {
        let delivered = in_turn(workspace, name, terms, &cancel)?;
        out.report(
            as_json(name, delivered),
            &format!("{name}: {delivered}{}", if args.dry_run { " (dry run)" } else { "" }),
        )
    };
    let statuses =
        names.iter().map(|name| deliver(name).map_or_else(|error| report(&error), |()| Status::Done));
    Ok(statuses.max().unwrap_or(Status::Done))
}

/// Brings up to date the copies that follow their entities. `begins` also makes those that are new.
pub fn follow_up(workspace: &Workspace, begins: bool) -> Result<Status> {
    let mut behind = workspace.deliveries_behind()?;
    behind.retain(|(_, status)| begins || status.last.is_some());
    let (mut status, cancel) = (Status::Done, cancel_on_signal());
    for (name, _) in behind.iter().take_while(|_| !cancel.is_cancelled()) {
        match in_turn(workspace, name, Terms::default(), &cancel) {
            Ok(delivered) => tell("note", &format!("delivered {name}: {delivered}")),
            Err(error) => status = report(&error),
        }
    }
    Ok(status)
}
