//! Collections that read a stream: connecting, running, and their positions.

use std::cell::Cell;

use super::{Workspace, from_environment};
use crate::{
    connector::{
        Access, Connector, registry,
        streams::{Partition, Seek, Subscription},
    },
    data::{
        Envelope, Error, Result,
        positions::{Next, Positions},
    },
    engine::{
        self, Plan, Request,
        stream::{Follower, Tap},
    },
    model::{Collection, Pipeline, System},
    parallel::Cancel,
    store::{Catalog, Progress, Run, Switch},
};

pub struct PartitionStatus {
    pub partition: Partition,
    pub next: Next,
}

impl PartitionStatus {
    /// How many offsets are left to read.
    pub fn lag(&self) -> Option<i64> {
        let (low, high) = self.partition.offsets?;
        Some((high - if let Next::Offset(next) = self.next { next } else { low }).max(0))
    }
}

impl Workspace {
    /// The check of the connection.
    pub fn streams(&self, system: &System) -> Result<Vec<String>> {
        match self.settings_of(system)? {
            (Connector { access: Access::Streams(open), .. }, settings) => open(&settings)?.streams(),
            (connector, _) => Err(Error::definition(format!("a {} has no streams", connector.kind))),
        }
    }

    /// A collection's own endpoint and credentials stand in for its system's.
    pub fn tap_of(&self, system: &System, collection: &Collection, names: [&str; 2]) -> Result<Tap> {
        let (mut system, mut own) = (system.clone(), collection.settings.clone());
        let declared = Connector::of(&system.kind).map_err(Error::definition)?.settings();
        system
            .settings
            .0
            .extend(own.0.extract_if(.., |key, _| declared.iter().any(|setting| setting.key == key)));
        let (Connector { access: Access::Streams(open), .. }, settings) = self.settings_of(&system)? else {
            return Err(Error::definition(format!("a {} has no streams", system.kind)));
        };
        Tap::new(
            names,
            open(&settings)?,
            registry::open(&settings)?,
            &from_environment(&own).map_err(Error::definition)?,
        )
    }

    pub fn tap(&self, catalog: &Catalog, name: &str) -> Result<Tap> {
        let collection = catalog.pipeline.collection(name)?;
        if !collection.is_stream() {
            return Err(Error::definition(format!(
                "collection `{name}` has neither a stream nor a cursor, and so no position"
            )));
        }
        let tap = self.tap_of(
            catalog.pipeline.system(&collection.system)?,
            collection,
            [name, catalog.first_name(name)],
        );
        tap.map_err(|error| error.within(format!("cannot use system `{}`", collection.system)))
    }

    pub(super) fn follow(
        &self,
        catalog: &Catalog,
        name: &str,
        request: &Request,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<Run> {
        let essence = |catalog: &Catalog| {
            let (pipeline, collection): (&Pipeline, _) =
                (&catalog.pipeline, catalog.pipeline.collection(name).ok()?);
            let mapping = Plan::compile(pipeline, name)
                .and_then(|plan| Ok((engine::fingerprint(&plan, catalog, name)?, plan.declared)))
                .ok()?;
            Some((
                mapping,
                collection.settings.clone(),
                pipeline.system(&collection.system).ok()?.settings.clone(),
            ))
        };
        let (seen, started) = (Cell::new(catalog.revision), essence(catalog));
        let number = catalog.collection_number(name)?;
        let is_outdated = || {
            let Ok(snapshot) = self.store.read() else { return false };
            // A pause can come in the instant before the run is there to be asked to stop.
            if request.scheduled
                && snapshot.state(number).is_ok_and(|state| state.switch == Some(Switch::Paused))
            {
                return true;
            }
            snapshot.revision().is_ok_and(|revision| revision != seen.get())
                && snapshot.catalog().is_ok_and(|now| {
                    essence(&now) != started || {
                        seen.set(now.revision);
                        false
                    }
                })
        };
        Follower {
            store: &self.store,
            catalog,
            tap: &self.tap(catalog, name)?,
            request,
            cancel,
            is_outdated: &is_outdated,
        }
        .run(show)
    }

    fn stored_positions(&self, catalog: &Catalog, tap: &Tap) -> Result<Positions> {
        Ok(self
            .store
            .read()?
            .state(catalog.collection_number(&tap.name)?)?
            .positions
            .remove(&tap.subscription.stream)
            .unwrap_or_default())
    }

    pub fn positions(&self, collection: &str) -> Result<Vec<PartitionStatus>> {
        let catalog = self.catalog()?;
        let tap = self.tap(&catalog, collection)?;
        let (partitions, mut stored) =
            (tap.broker.partitions(&tap.subscription)?, self.stored_positions(&catalog, &tap)?);
        Ok(partitions
            .into_iter()
            .map(|partition| PartitionStatus {
                next: stored.partitions.remove(&partition.id).unwrap_or_default().next,
                partition,
            })
            .collect())
    }

    /// Moves one partition or all of them, and gives each with where it was and where it is.
    pub fn seek(
        &self,
        collection: &str,
        partition: Option<&str>,
        seek: &Seek,
        dry_run: bool,
    ) -> Result<Vec<(String, Next, Next)>> {
        let catalog = self.catalog()?;
        let (tap, number) = (self.tap(&catalog, collection)?, catalog.collection_number(collection)?);
        let _lease = (!dry_run)
            .then(|| {
                self.store.lease_to_run(number, collection).map_err(|error| error.hint("pause it first"))
            })
            .transpose()?;
        let chosen = Subscription {
            partition: partition.map(String::from).or(tap.subscription.partition.clone()),
            ..tap.subscription.clone()
        };
        let (moved, before) = (tap.broker.locate(&chosen, seek)?, self.stored_positions(&catalog, &tap)?);
        let mut positions = match before.is_replaced {
            true => Positions { generation: before.generation + 1, ..Positions::default() },
            false => before.clone(),
        };
        // Shards that have expired are no longer there to be moved.
        positions.partitions.retain(|_, _| chosen.partition.is_some());
        positions.partitions.extend(moved.clone());
        if !dry_run {
            self.store.write(|transaction| {
                // The messages that will be read again would be rejected again, or be loaded.
                for (load, _) in transaction.waiting(number)? {
                    let delivery = transaction.load(load)?.and_then(|load| load.delivery).unwrap_or_default();
                    let comes_again = |message: &Envelope| {
                        (&delivery.path, delivery.nth) == (&chosen.stream, positions.generation)
                            && moved.get(&message.partition).is_some_and(|to| to.next.comes_to(message))
                    };
                    transaction.change_rejects(number, load, |pack| {
                        pack.retain(|reject| {
                            reject.is_settled || !reject.envelope.as_deref().is_some_and(comes_again)
                        });
                        Ok(())
                    })?;
                }
                transaction.change_state(number, |state| {
                    state.positions.insert(chosen.stream.clone(), positions);
                    state.stopped = None;
                })
            })?;
        }
        Ok(moved
            .into_iter()
            .map(|(id, to)| {
                (id.clone(), before.partitions.get(&id).cloned().unwrap_or_default().next, to.next)
            })
            .collect())
    }
}
