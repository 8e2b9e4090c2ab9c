//! `status`, `sync`, `start` and `pause`.

use serde_json::json;

use super::{
    Status,
    history::instant,
    output::{Output, tell},
    report,
    table::Printer,
};
use crate::{
    data::{Result, words},
    engine,
    store::{Catalog, Switch},
    workspace::{CollectionStatus, Workspace},
};

fn as_json(name: &str, status: &CollectionStatus) -> serde_json::Value {
    let synced = status.state.synced.as_ref();
    json!({
        "collection": name,
        "state": status.word(),
        "attention": status.concerns,
        "unalerted": status.unalerted,
        "schedule": status.schedule,
        "mode": status.mode(),
        "paused": status.is_paused(),
        "lastRun": status.last_run.as_ref().map(|run| instant(run.started)),
        "lastSynced": synced.map(|synced| instant(synced.time)),
        "lastArrival": status.state.arrived.map(instant),
        "nextRun": status.next_run.map(instant),
        "awaitingFiles": synced.map(|synced| synced.awaiting),
        "failedFiles": synced.map(|synced| synced.failed),
        "rejects": status.rejects,
        "lag": status.live().map(|live| &live.lag),
    })
}

pub fn status(workspace: &Workspace, out: &mut Output) -> Result<Status> {
    let catalog = workspace.catalog()?;
    let statuses = catalog
        .pipeline
        .collections
        .keys()
        .map(|name| Ok((name, workspace.status(&catalog, name)?)))
        .collect::<Result<Vec<_>>>()?;
    if out.json {
        statuses.iter().try_for_each(|(name, status)| out.report(as_json(name, status), ""))?;
    } else {
        let mut table = Printer::new(
            ["collection", "state", "mode", "last synced", "last arrival", "next run"]
                .map(|title| (title, false)),
        );
        for (name, status) in &statuses {
            let [synced, arrived, next] = [
                status.state.synced.as_ref().map(|synced| synced.time),
                status.state.arrived,
                status.next_run,
            ]
            .map(|time| time.map(instant).unwrap_or_default());
            let missed =
                if status.is_overdue() || (status.next_run.is_some() && status.state.served.is_none()) {
                    " (nothing is serving it)"
                } else {
                    ""
                };
            out.text(&table.push(vec![
                (*name).clone(),
                status.word().into(),
                status.mode(),
                synced,
                arrived,
                next + missed,
            ]))?;
        }
        out.text(&table.finish())?;
        for (name, status) in &statuses {
            status.concerns.values().try_for_each(|concern| out.line(&format!("! {name}: {concern}")))?;
            status.unalerted.iter().try_for_each(|webhook| {
                out.line(&format!("! {name}: `{webhook}` has not taken the latest alert"))
            })?;
        }
    }
    let all_delivered = deliveries(workspace, &catalog, out)?;
    Ok(
        if all_delivered
            && statuses.iter().all(|(_, status)| status.concerns.is_empty() && !status.is_overdue())
        {
            Status::Done
        } else {
            Status::Failed
        },
    )
}

/// False if any has failed.
fn deliveries(workspace: &Workspace, catalog: &Catalog, out: &mut Output) -> Result<bool> {
    let (mut table, mut failures) = (
        Printer::new(["delivery", "state", "to", "last delivered", "with"].map(|title| (title, false))),
        Vec::new(),
    );
    let mut text = String::new();
    for (name, delivery) in &catalog.pipeline.deliveries {
        let status = workspace.delivery_status(catalog, name)?;
        let (last, done) = status.last.clone().map(|(time, done)| (instant(time), done)).unzip();
        if out.json {
            out.report(json!({ "delivery": name, "state": status.word(), "lastDelivered": last, "error": status.failure }), "")?;
        }
        text.push_str(&table.push(vec![
            name.clone(),
            status.word().into(),
            delivery.target().into(),
            last.unwrap_or_default(),
            done.unwrap_or_default(),
        ]));
        failures.extend(status.failure.map(|why| format!("! {name}: {why}")));
    }
    if !out.json && !catalog.deliveries.is_empty() {
        out.text(&format!("\n{text}{}", table.finish()))?;
        failures.iter().try_for_each(|line| out.line(line))?;
    }
    Ok(failures.is_empty())
}

pub fn sync(workspace: &Workspace, collections: &[String], out: &mut Output) -> Result<Status> {
    let mut sync = |name: &String| {
        let synced = engine::summary(&workspace.sync(name)?.files);
        let object = json!({ "collection": name, "files": synced.files, "awaitingFiles": synced.awaiting, "failedFiles": synced.failed });
        out.report(
            object,
            &format!(
                "{name}: {}, {} to load, {} failed",
                words::count(synced.files, "file"),
                words::grouped(synced.awaiting),
                words::grouped(synced.failed)
            ),
        )
    };
    Ok(collections
        .iter()
        .map(|name| sync(name).map_or_else(|error| report(&error), |()| Status::Done))
        .max()
        .unwrap_or(Status::Done))
}

pub fn switch(
    workspace: &Workspace,
    collections: &[String],
    switch: Switch,
    out: &mut Output,
) -> Result<Status> {
    for name in collections {
        let status = workspace.switch(name, switch)?;
        out.report(
            as_json(name, &status),
            &format!(
                "{name} is {}{}",
                if status.is_paused() { "paused" } else { "started" },
                status
                    .next_run
                    .map(|next| format!(", and is next due at {}", instant(next)))
                    .unwrap_or_default()
            ),
        )?;
    }
    if switch == Switch::Started {
        tell("note", "it runs while `braid serve` or the studio does");
    }
    Ok(Status::Done)
}
