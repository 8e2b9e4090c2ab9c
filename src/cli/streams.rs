//! `positions` and `seek`.

use serde_json::json;

use super::{
    Status, args,
    output::{Output, tell},
    table::Printer,
};
use crate::{data::Result, workspace::Workspace};

pub fn positions(workspace: &Workspace, collection: &str, out: &mut Output) -> Result<Status> {
    let mut table = Printer::new([
        ("partition", false),
        ("position", true),
        ("earliest", true),
        ("latest", true),
        ("lag", true),
    ]);
    for status in workspace.positions(collection)? {
        let (id, (earliest, latest)) = (&status.partition.id, status.partition.offsets.unzip());
        if out.json {
            out.report(json!({ "partition": id, "position": status.next.to_string(), "earliest": earliest, "latest": latest, "lag": status.lag() }), "")?;
        } else {
            let numbers = [earliest, latest, status.lag()]
                .map(|number| number.map(|number| number.to_string()).unwrap_or_default());
            out.text(
                &table.push([id.clone(), status.next.to_string()].into_iter().chain(numbers).collect()),
            )?;
        }
    }
    (!out.json).then(|| out.text(&table.finish())).transpose().map(|_| Status::Done)
}

pub fn seek(workspace: &Workspace, args: &args::Seek, out: &mut Output) -> Result<Status> {
    for (id, from, to) in
        workspace.seek(&args.collection, args.partition.as_deref(), &args.to, args.dry_run)?
    {
        out.report(
            json!({ "partition": id, "from": from.to_string(), "to": to.to_string() }),
            &format!("partition {id}: from {from} to {to}"),
        )?;
    }
    if args.dry_run {
        tell("note", "this was a dry run, and nothing was moved");
    }
    Ok(Status::Done)
}
