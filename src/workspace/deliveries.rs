//! Copies of entities elsewhere: how each stands, and bringing them up to date.

use super::{Workspace, from_environment};
use crate::{
    connector::Connector,
    data::{Error, Result, time},
    engine::deliver::{self, Courier, Delivered, Outlet, Terms},
    model::schedule::{self, Schedule},
    parallel::Cancel,
    store::{Catalog, Progress, Snapshot},
};

/// A copy that could not be written is tried again after this long.
const RETRY: i64 = 60 * time::SECOND;
/// While a stream changes an entity all the time, delivering takes at most one part in so many.
const REST: i64 = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeliveryStatus {
    pub running: Option<Progress>,
    /// Whether the entity may have changed since.
    pub is_behind: bool,
    /// When it was last brought up to date, and what that did.
    pub last: Option<(i64, String)>,
    pub failure: Option<String>,
    pub awaits_consent: bool,
    pub is_scheduled: bool,
    /// When it is to be delivered with nobody asking.
    pub due: Option<i64>,
}

impl DeliveryStatus {
    pub fn word(&self) -> &'static str {
        match () {
            () if self.running.is_some() => "delivering",
            () if self.awaits_consent => "needs a yes",
            () if self.failure.is_some() => "failed",
            () if self.last.is_none() => "new",
            () if self.is_behind => "behind",
            () => "current",
        }
    }
}

impl Workspace {
    pub fn delivery_status(&self, catalog: &Catalog, name: &str) -> Result<DeliveryStatus> {
        self.delivery_status_in(&self.store.read()?, catalog, name)
    }

    pub(super) fn delivery_status_in(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        name: &str,
    ) -> Result<DeliveryStatus> {
        let (number, delivery) = (catalog.delivery_number(name)?, catalog.pipeline.delivery(name)?);
        let (state, mut timing) = (snapshot.copy_state(number)?, delivery.settings.clone());
        let is_behind = state.basis != Some(deliver::basis(snapshot, catalog, name)?);
        timing.0.retain(|key, _| [schedule::SCHEDULE.key, schedule::ZONE.key].contains(&key.as_str()));
        let schedule = from_environment(&timing).and_then(|timing| Schedule::of(&timing));
        let next = match (&schedule, &state.last) {
            _ if delivery.is_manual() || !is_behind => None,
            (Ok(_), None) => Some(0),
            (Ok(Some(schedule)), Some((started, ..))) => schedule.after(*started).next(),
            (Ok(None), Some((started, took, _))) => Some(started + REST * took.max(&(time::SECOND / REST))),
            (Err(_), _) => None,
        };
        Ok(DeliveryStatus {
            running: self.store.progress(number),
            due: next.map(|next| state.failure.as_ref().map_or(next, |(failed, _)| next.max(failed + RETRY))),
            is_scheduled: !matches!(schedule, Ok(None)),
            failure: schedule.err().or(state.failure.map(|(_, why)| why)),
            last: state.last.map(|(started, _, done)| (started, done)),
            awaits_consent: state.awaits_consent,
            is_behind,
        })
    }

    pub fn deliver(&self, name: &str, terms: Terms, cancel: &Cancel) -> Result<Delivered> {
        let catalog = self.catalog()?;
        let delivery = catalog.pipeline.delivery(name)?;
        let system = catalog.pipeline.system(&delivery.system)?;
        let settings = from_environment(&delivery.settings).map_err(Error::definition);
        let outlet = || match (&settings, Connector::of(&system.kind).is_ok_and(Connector::has_tables)) {
            (Err(error), _) => Err(error.clone()),
            (_, true) => self.database(system).map(Outlet::Tables),
            (_, false) => self.connect(system).map(Outlet::Files),
        };
        let settings = settings.as_ref().unwrap_or(&delivery.settings);
        let courier = Courier { store: &self.store, catalog: &catalog, name, settings, terms, cancel };
        courier.deliver(outlet).map_err(|error| error.within(format!("cannot deliver `{name}`")))
    }

    /// Those that follow their entity's changes, and are behind.
    pub fn deliveries_behind(&self) -> Result<Vec<(String, DeliveryStatus)>> {
        let (catalog, mut behind) = (self.catalog()?, Vec::new());
        for (name, _) in catalog.pipeline.deliveries.iter().filter(|(_, each)| each.follows_changes()) {
            behind.extend(
                Some(self.delivery_status(&catalog, name)?)
                    .filter(|status| status.is_behind)
                    .map(|status| (name.clone(), status)),
            );
        }
        Ok(behind)
    }
}
