//! Tells the webhooks when a collection starts or stops needing attention.

use std::collections::BTreeSet;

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

/// The webhooks that know something else than what is so.
pub(super) fn uninformed<'a>(
    catalog: &'a Catalog,
    status: &CollectionStatus,
) -> Vec<(&'a String, &'a System)> {
    let webhooks = catalog
        .pipeline
        .systems
        .iter()
        .filter(|(_, system)| Connector::of(&system.kind).is_ok_and(Connector::takes_alerts));
    webhooks
        .filter(|(name, _)| status.state.alerted.get(*name).into_iter().flatten().ne(status.concerns.keys()))
        .collect()
}

impl Workspace {
    /// What a webhook has been told is noted only once it has taken the message, so the next call tries again.
    pub(super) fn alert(&self, catalog: &Catalog, collection: &str) -> Result<()> {
        if uninformed(catalog, &self.status(catalog, collection)?).is_empty() {
            return Ok(());
        }
        let lease = (0..LEASE_TRIES).find_map(|_| self.store.lease(LEASE).transpose()).transpose()?;
        let _lease = lease
            .ok_or_else(|| Error::input("no alert was sent, since another process is still sending one"))?;
        let (status, number) = (self.status(catalog, collection)?, catalog.collection_number(collection)?);
        let now: BTreeSet<Concern> = status.concerns.keys().copied().collect();
        let tell = |(name, system): (&String, &System)| {
            let before = status.state.alerted.get(name).cloned().unwrap_or_default();
            let (begun, ended) = (&now - &before, &before - &now);
            let news = begun
                .iter()
                .map(|concern| status.concerns[concern].as_str())
                .chain(ended.iter().map(|concern| recovery(*concern)));
            let verdict = if now.is_empty() { "has recovered" } else { "needs attention" };
            let workspace = self.folder.file_name().unwrap_or_default().to_string_lossy();
            let text = format!(
                "braid: {collection} in {workspace} {verdict}: {}",
                news.collect::<Vec<_>>().join("; ")
            );
            let details = json!({ "workspace": workspace, "collection": collection, "begun": begun, "ended": ended, "attention": status.concerns });
            let sent =
                self.settings_of(system).and_then(|(_, settings)| webhook::send(&settings, &text, details));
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
        Concern::Failure => "nothing is failing any more",
        Concern::Late => "it is no longer late",
        Concern::Rejects => "no rejects are waiting",
        Concern::Drift => "its columns match its source",
    }
}
