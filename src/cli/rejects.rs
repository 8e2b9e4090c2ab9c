//! `rejects`, `correct` and `dismiss`.

use serde_json::json;

use super::{
    Status, args,
    output::{Output, tell},
    table::Printer,
};
use crate::{
    data::{Result, words},
    parallel::Flow,
    workspace::{Chosen, WaitingReject, Workspace},
};

pub fn list(workspace: &Workspace, args: args::Rejects, out: &mut Output) -> Result<Status> {
    let (collection, chosen, limit) =
        (args.collection.as_deref(), Chosen(args.only), args.limit.unwrap_or(u64::MAX));
    if workspace.first_chosen(collection, &chosen)?.is_none() && args.output.is_none() {
        tell("note", "no rejects are waiting");
    } else if args.by_cause {
        causes(workspace, collection, out)?;
    } else if let Some(path) = args.output {
        let count = workspace.export_rejects(collection, &chosen, &path)?;
        tell("note", &format!("wrote {} to {}", words::count(count, "reject"), path.display()));
    } else {
        let mut shown = 0;
        workspace.rejects(collection, &chosen, |waiting| {
            shown += 1;
            if shown > limit { Ok(Flow::Enough) } else { print(&waiting, out).map(|()| Flow::More) }
        })?;
    }
    Ok(Status::Done)
}

fn print(waiting: &WaitingReject, out: &mut Output) -> Result<()> {
    let WaitingReject { collection, run, path, outdated, reject, .. } = waiting;
    let (message, in_file) = (reject.envelope.as_ref(), reject.envelope.is_none());
    let object = json!({
        "key": waiting.key(), "cause": waiting.cause_key(), "collection": collection, "run": run,
        "file": in_file.then_some(path), "line": in_file.then_some(reject.line), "stream": message.map(|_| path),
        "partition": message.map(|message| &message.partition), "offset": message.map(|message| &message.offset),
        "node": reject.node, "field": (!reject.field.is_empty()).then_some(&reject.field),
        "reason": reject.reason, "raw": reject.raw, "original": reject.original, "outdated": outdated,
    });
    out.report(object, &format!("{}  {collection}: {}, {reject}", waiting.key(), waiting.file()))?;
    if out.json {
        Ok(())
    } else {
        out.line(&format!("    {}", &reject.raw[..reject.raw.floor_char_boundary(400)]))
    }
}

fn causes(workspace: &Workspace, collection: Option<&str>, out: &mut Output) -> Result<()> {
    let mut table =
        Printer::new([("cause", false), ("rejects", true), ("collection", false), ("why", false)]);
    for cause in workspace.causes(collection)? {
        let collection = cause.first.collection.clone();
        let text = match out.json {
            true => format!(
                "{}\n",
                json!({ "cause": cause.key, "rejects": cause.count, "collection": collection, "why": cause.text, "first": cause.first.key() })
            ),
            false => table.push(vec![cause.key, words::grouped(cause.count), collection, cause.text]),
        };
        out.text(&text)?;
    }
    if out.json { Ok(()) } else { out.text(&table.finish()) }
}

pub fn dismiss(workspace: &Workspace, args: args::Dismiss, out: &mut Output) -> Result<Status> {
    let count = workspace.dismiss(&args.collection, &Chosen(args.only), args.dry_run)?;
    let line = format!(
        "{}dismissed {}",
        if args.dry_run { "would have " } else { "" },
        words::count(count, "reject")
    );
    out.report(json!({ "collection": args.collection, "dismissed": count }), &line).map(|()| Status::Done)
}

pub fn correct(
    workspace: &Workspace,
    collection: &str,
    key: &str,
    row: &str,
    out: &mut Output,
) -> Result<Status> {
    workspace.correct(collection, key, row)?;
    out.report(json!({ "collection": collection, "corrected": key }), &format!("corrected {key}"))?;
    tell("hint", &format!("`braid replay {collection} --only {key}` loads it"));
    Ok(Status::Done)
}
