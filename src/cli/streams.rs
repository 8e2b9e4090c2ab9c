//! `positions` and `seek`.

use serde_json::json;

use super::{
    Status, args,
    output::{Output, tell},
    table::Printer,
};
use crate::{
    data::{Error, Kind, Result},
    store::Cursor,
    workspace::Workspace,
};

fn shown(cursor: Option<Cursor>) -> String {
    cursor.map_or("earliest".into(), |cursor| cursor.to_string())
}

pub fn positions(workspace: &Workspace, collection: &str, out: &mut Output) -> Result<Status> {
    let catalog = workspace.catalog()?;
    if let Some(column) =
        catalog.pipeline.collection(collection)?.settings.get(crate::model::tables::CURSOR.key)
    {
        let position = shown(workspace.cursor(collection)?);
        return out
            .report(json!({ "cursor": column, "position": position }), &format!("{column}: {position}"))
            .map(|()| Status::Done);
    }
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
    if workspace.catalog()?.pipeline.collection(&args.collection)?.is_table() {
        let [from, to] = workspace.move_cursor(&args.collection, &args.to, args.dry_run)?.map(shown);
        out.report(json!({ "from": from, "to": to }), &format!("cursor: from {from} to {to}"))?;
    } else {
        let seek = args.to.parse().map_err(|why: String| Error::new(Kind::Usage, why))?;
        for (id, from, to) in
            workspace.seek(&args.collection, args.partition.as_deref(), &seek, args.dry_run)?
        {
            out.report(
                json!({ "partition": id, "from": from.to_string(), "to": to.to_string() }),
                &format!("partition {id}: from {from} to {to}"),
            )?;
        }
    }
    if args.dry_run {
        tell("note", "this was a dry run, and nothing was moved");
    }
    Ok(Status::Done)
}
