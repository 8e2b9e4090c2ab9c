//! `diff`, `undo`, `redo` and `erase`, and how changes to records are printed.

use serde_json::json;

use super::{
    Status,
    output::{Output, tell},
    table::Printer,
};
use crate::{
    data::{Changes, Result, words},
    parallel::Cancel,
    workspace::Workspace,
};

pub fn as_json(changes: &Changes) -> serde_json::Value {
    let Changes { entity, created, updated, unchanged, removed, fields, examples } = changes;
    let fields: serde_json::Map<_, _> =
        fields.iter().map(|(name, count)| (name.clone(), json!(count))).collect();
    json!({ "entity": entity, "created": created, "updated": updated, "unchanged": unchanged, "removed": removed, "fields": fields, "examples": examples })
}

pub fn print(all: &[Changes], out: &mut Output) -> Result<()> {
    for changes in all {
        out.report(as_json(changes), &changes.to_string())?;
        if !out.json && !changes.examples.is_empty() {
            let mut table =
                Printer::new(["  change", "id", "field", "old", "new"].map(|title| (title, false)));
            for example in &changes.examples {
                let shown = |value: &Option<String>| {
                    example.field.as_ref().map_or(String::new(), |_| value.clone().unwrap_or("∅".into()))
                };
                let (change, field) =
                    (format!("  {}", example.change.word()), example.field.clone().unwrap_or_default());
                out.text(&table.push(vec![
                    change,
                    example.id.clone(),
                    field,
                    shown(&example.old),
                    shown(&example.new),
                ]))?;
            }
            out.text(&table.finish())?;
        }
    }
    Ok(())
}

pub fn diff(workspace: &Workspace, run: u64, limit: usize, out: &mut Output) -> Result<Status> {
    print(&workspace.diff(run, false, limit, &Cancel::default())?, out).map(|()| Status::Done)
}

pub fn turn(workspace: &Workspace, args: &super::args::Turn, undo: bool, out: &mut Output) -> Result<Status> {
    let run = workspace.turn(args.run, undo, args.dry_run)?;
    if args.dry_run {
        print(&workspace.diff(args.run, undo, super::args::EXAMPLES, &Cancel::default())?, out)?;
        tell("note", "this was a dry run, and nothing was changed");
        return Ok(Status::Done);
    }
    let line = format!("run {} of {} is {}", run.number, run.name, if undo { "undone" } else { "redone" });
    out.report(json!({ "run": run.number, "collection": run.name, "undone": undo }), &line)?;
    run.warnings.iter().for_each(|warning| tell("warning", warning));
    Ok(Status::Done)
}

pub fn erase(
    workspace: &Workspace,
    entity: &str,
    id: &str,
    dry_run: bool,
    out: &mut Output,
) -> Result<Status> {
    let erased = workspace.erase(entity, id, dry_run)?;
    let (rows, rejects) = (words::count(erased.rows, "stored row"), words::count(erased.rejects, "reject"));
    let line = format!("{}erased {rows} and {rejects}", if dry_run { "would have " } else { "" });
    out.report(json!({ "entity": entity, "rows": erased.rows, "rejects": erased.rejects }), &line)?;
    tell("note", "the sources and exports are as they were, so reading a source again would bring it back");
    Ok(Status::Done)
}
