//! `apply`, `accept`, `dump` and `check`.

use std::path::Path;

use serde_json::json;

use super::{
    Status, args,
    output::{Output, tell},
};
use crate::{
    data::{Error, Result, words},
    parallel::Cancel,
    query::export::replace_file,
    workspace::{self, Applied, Caution, Workspace},
};

pub fn apply(workspace: &Workspace, args: &args::Apply, out: &mut Output) -> Result<Status> {
    let applied = workspace.apply(
        &args.file,
        args.prune,
        args.package.as_deref(),
        Caution { force: args.force, dry_run: args.dry_run },
    )?;
    let dropped = applied.losses.iter().map(|loss| ("dropped", loss));
    for (change, what) in applied.changes.iter().map(|(change, what)| (*change, what)).chain(dropped) {
        out.report(
            json!({ "change": change, "what": what }),
            &format!("{}{change} {what}", if args.dry_run { "would have " } else { "" }),
        )?;
    }
    super::changes::print(&applied.alterations, out)?;
    warn(&applied);
    match (applied.changes.is_empty(), args.dry_run) {
        (true, _) => tell("note", "nothing has changed"),
        (_, true) if !applied.losses.is_empty() && !args.force => {
            tell("note", "this was a dry run; dropping stored data will need --force")
        }
        (_, true) => tell("note", "this was a dry run, and nothing was saved"),
        _ => {}
    }
    Ok(Status::Done)
}

pub fn warn(applied: &Applied) {
    applied.warnings.iter().chain(&applied.unfinished).for_each(|warning| tell("warning", warning));
}

pub fn accept(workspace: &Workspace, collection: &str, dry_run: bool, out: &mut Output) -> Result<Status> {
    let (_, done) = workspace.accept_drift(collection, dry_run, &Cancel::default())?;
    out.report(json!({ "collection": collection, "accepted": done }), &done)?;
    if dry_run {
        tell("note", "this was a dry run, and nothing was saved");
    }
    Ok(Status::Done)
}

pub fn dump(workspace: &Workspace, path: Option<&Path>, out: &mut Output) -> Result<Status> {
    let text = workspace.dump(path)?;
    match path {
        Some(path) => replace_file(path, |file| {
            file.write_all(text.as_bytes())
                .map_err(|cause| Error::io("cannot write the pipeline file", &cause))
        })?,
        None => out.text(&text)?,
    }
    Ok(Status::Done)
}

pub fn check(workspace: &Workspace, file: Option<&Path>, connect: bool, out: &mut Output) -> Result<Status> {
    let pipeline = file.map_or_else(
        || workspace.catalog().map(|catalog| catalog.pipeline),
        |file| workspace.with_file(file),
    )?;
    let mut report = workspace::check(&pipeline);
    report.warnings.append(&mut report.unfinished);
    if let Some(file) = file.filter(|_| report.errors.is_empty()) {
        let losses = workspace.apply(file, false, None, Caution { force: true, dry_run: true })?.losses;
        report.warnings.extend(losses.iter().map(|loss| format!("applying it would drop {loss}")));
    }
    for (name, system) in pipeline.systems.iter().filter(|_| connect) {
        let found = match workspace.test(system) {
            Ok(found) => found,
            Err(error) => {
                report.errors.push(format!("system `{name}`: {error}"));
                continue;
            }
        };
        tell("note", &format!("system `{name}`: {found}"));
        for (name, collection) in
            pipeline.collections_of(name).filter(|(_, collection)| collection.is_table())
        {
            let fields = workspace
                .table_of(system, collection, [name; 2].map(String::as_str))
                .and_then(|table| table.fields(&Cancel::default()));
            report.errors.extend(fields.err().map(|error| format!("collection `{name}`: {error}")));
        }
        for (name, collection) in
            pipeline.collections_of(name).filter(|(_, collection)| collection.is_stream())
        {
            let partitions = workspace
                .tap_of(system, collection, [name; 2].map(String::as_str))
                .and_then(|tap| tap.broker.partitions(&tap.subscription));
            report.errors.extend(partitions.err().map(|error| format!("collection `{name}`: {error}")));
        }
    }
    for (level, messages) in [("error", &report.errors), ("warning", &report.warnings)] {
        for message in messages {
            match out.json {
                true => out.report(json!({ "level": level, "message": message }), "")?,
                false => tell(level, message),
            }
        }
    }
    let (definitions, errors, warnings) =
        (pipeline.nodes().count(), report.errors.len(), report.warnings.len());
    let summary = [(definitions, "definition"), (errors, "error"), (warnings, "warning")]
        .map(|(number, noun)| words::count(number, noun))
        .join(", ");
    out.report(json!({ "definitions": definitions, "errors": errors, "warnings": warnings }), &summary)?;
    Ok(if errors == 0 { Status::Done } else { Status::Failed })
}
