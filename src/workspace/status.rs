//! How things stand: the workspace as a whole, and a collection's files.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{CollectionStatus, Workspace};
use crate::{
    data::{Error, Result, time},
    engine::{self, FileStatus, Plan},
    store::{Catalog, Run},
};

const RECENT_RUNS: usize = 50;

/// All that the canvas shows and that needs no outside system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub catalog: Catalog,
    pub collections: HashMap<String, CollectionStatus>,
    pub deliveries: HashMap<String, super::DeliveryStatus>,
    /// Newest first.
    pub runs: Vec<Run>,
    /// For each entity, a number that changes when its records may have.
    pub versions: HashMap<String, u64>,
}

#[derive(Clone, Debug, Default)]
pub struct CollectionFiles {
    pub files: Vec<FileStatus>,
    /// How many were loaded through definitions that have changed since.
    pub stale: usize,
    /// Whether a piece of its branch is missing, so that it cannot run.
    pub unfinished: bool,
}

impl Workspace {
    pub fn overview(&self) -> Result<Overview> {
        if !self.exists() {
            return Ok(Overview::default());
        }
        let snapshot = self.store.read()?;
        let mut overview = Overview {
            catalog: snapshot.catalog()?,
            runs: self.settled(snapshot.runs(RECENT_RUNS)?)?,
            ..Overview::default()
        };
        for name in overview.catalog.collections.keys() {
            overview.collections.insert(name.clone(), self.status_in(&snapshot, &overview.catalog, name)?);
        }
        for name in overview.catalog.deliveries.keys() {
            overview
                .deliveries
                .insert(name.clone(), self.delivery_status_in(&snapshot, &overview.catalog, name)?);
        }
        for (name, numbers) in &overview.catalog.entities {
            let mut hash = DefaultHasher::new();
            (
                numbers.number,
                snapshot.live_segments(numbers.number)?.keys().collect::<Vec<_>>(),
                snapshot.withdrawn(numbers.number)?,
            )
                .hash(&mut hash);
            overview.versions.insert(name.clone(), hash.finish());
        }
        Ok(overview)
    }

    /// Lists a collection's files. One that was touched is read to compare it, up to `compare_bytes`.
    /// A stream or a table has none, and is only checked to be there.
    pub fn files(&self, catalog: &Catalog, collection: &str, compare_bytes: u64) -> Result<CollectionFiles> {
        let own = catalog.pipeline.collection(collection)?;
        if own.is_table() {
            let unfinished = !own.is_virtual() && Plan::compile(&catalog.pipeline, collection).is_err();
            let fields = self.table(catalog, collection)?.fields(&Default::default());
            return fields.map(|_| CollectionFiles { unfinished, ..CollectionFiles::default() });
        }
        if own.is_stream() {
            let tap = self.tap(catalog, collection)?;
            let unfinished = Plan::compile(&catalog.pipeline, collection).is_err();
            return tap
                .broker
                .partitions(&tap.subscription)
                .map(|_| CollectionFiles { unfinished, ..CollectionFiles::default() });
        }
        let ledger = || self.store.read()?.files(catalog.collection_number(collection)?);
        let files = engine::survey(&self.inlet(catalog, collection)?, ledger, compare_bytes)?;
        let mapping = Plan::compile(&catalog.pipeline, collection)
            .and_then(|plan| engine::fingerprint(&plan, catalog, collection));
        let unfinished = mapping.is_err();
        let stale =
            mapping.map_or(0, |mapping| files.iter().filter(|status| status.is_stale(mapping)).count());
        Ok(CollectionFiles { files, stale, unfinished })
    }

    /// Lists a collection's files without loading any, and records what it found.
    pub fn sync(&self, collection: &str) -> Result<CollectionFiles> {
        let catalog = self.catalog()?;
        if !catalog.pipeline.collection(collection)?.reads_files() {
            return Err(Error::definition(format!("`{collection}` reads no files"))
                .hint("`braid positions` shows what is left to read"));
        }
        let (number, files) =
            (catalog.collection_number(collection)?, self.files(&catalog, collection, u64::MAX));
        self.store.write(|transaction| {
            transaction.change_state(number, |state| match &files {
                Ok(files) => state.synced = Some(engine::summary(&files.files)),
                Err(error) => state.sync_failed(time::now(), error.to_string()),
            })
        })?;
        files
    }
}
