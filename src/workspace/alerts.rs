//! Tells the webhooks when a collection starts or stops needing attention.

use std::collections::BTreeMap;

use serde_json::json;

use super::{CollectionStatus, Workspace};
use crate::{
    connector::{Connector, webhook},
    data::{Error, Result},
    model::System,
    store::{Catalog, Concern},
};

/// No collection has this number. Its holder is the one process that sends.
const LEASE: u64 = 1;
/// Each try waits a tenth of a second, and a holder gives a webhook up after eight.
const LEASE_TRIES: usize = 100;

/// How bad each concern is. A rise is news: one more file that failed, one more column, or rejects after a clean run.
fn levels(status: &CollectionStatus) -> BTreeMap<Concern, u64> {
    let state = &status.state;
    let level = |concern| match concern {
        Concern::Failure => {
            state.synced.as_ref().map_or(0, |synced| synced.failed + u64::from(synced.error.is_some()))
        }
        Concern::Rejects => state.reject_spells.0,
        Concern::Drift => (state.unknown.len() + state.missing.len()) as u64,
        Concern::Stopped | Concern::Late => 0,
    };
    status.concerns.keys().map(|concern| (*concern, level(*concern))).collect()
}

/// The webhooks that know something else than what is so.
pub(super) fn uninformed<'a>(
    catalog: &'a Catalog,
    status: &CollectionStatus,
) -> Vec<(&'a String, &'a System)> {
    let now = levels(status);
    let webhooks = catalog
        .pipeline
        .systems
        .iter()
        .filter(|(_, system)| Connector::of(&system.kind).is_ok_and(Connector::takes_alerts));
    webhooks.filter(|(name, _)| *status.state.alerted.get(*name).unwrap_or(&BTreeMap::new()) != now).collect()
}

impl Workspace {
    /// What a webhook has been told is noted only once it has taken the message, so the next call tries again.
    pub(super) fn alert(&self, catalog: &Catalog, collection: &str) -> Result<()> {
        if self.status(catalog, collection)?.unalerted.is_empty() {
            return Ok(());
        }
        let lease = (0..LEASE_TRIES).find_map(|_| self.store.lease(LEASE).transpose()).transpose()?;
        let _lease = lease
            .ok_or_else(|| Error::input("no alert was sent, since another process is still sending one"))?;
        let (status, number) = (self.status(catalog, collection)?, catalog.collection_number(collection)?);
        let now = levels(&status);
        let tell = |(name, system): (&String, &System)| {
            let before = status.state.alerted.get(name).cloned().unwrap_or_default();
            let begun: Vec<_> = now
                .iter()
                .filter(|(concern, level)| before.get(concern) < Some(level))
                .map(|(concern, _)| concern)
                .collect();
            let ended: Vec<_> = before.keys().filter(|concern| !now.contains_key(concern)).collect();
            let news = status
                .concerns
                .values()
                .map(String::as_str)
                .chain(ended.iter().map(|concern| recovery(**concern)));
            let verdict = if now.is_empty() {
                "has recovered"
            } else if begun.is_empty() {
                "still needs attention"
            } else {
                "needs attention"
            };
            let workspace = self.folder.file_name().unwrap_or_default().to_string_lossy();
            let text = format!(
                "braid: {collection} in {workspace} {verdict}: {}",
                news.collect::<Vec<_>>().join("; ")
            );
            let details = json!({ "workspace": workspace, "collection": collection, "begun": begun, "ended": ended, "attention": status.concerns });
            let send = || {
                self.settings_of(system).and_then(|(_, settings)| webhook::send(&settings, &text, details))
            };
            let sent = if begun.is_empty() && ended.is_empty() { Ok(()) } else { send() };
            sent.map_err(|error| error.within(format!("cannot alert `{name}`")))?;
            self.store.write(|transaction| {
                transaction.change_state(number, |state| _ = state.alerted.insert(name.clone(), now.clone()))
            })
        };
        uninformed(catalog, &status).into_iter().map(tell).collect::<Vec<_>>().into_iter().collect()
    }
}

fn recovery(concern: Concern) -> &'static str {
    match concern {
        Concern::Stopped => "its stream is no longer stopped",
        Concern::Failure => "nothing is failing any more",
        Concern::Late => "it is no longer late",
        Concern::Rejects => "no rejects are waiting",
        Concern::Drift => "its columns match its source",
    }
}
