//! The one API that the command line and the studio both call. It never prints or prompts.

mod automap;
mod branch;
mod change;
mod check;
pub mod demo;
mod edit;
mod import;
mod renames;
mod status;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use automap::automap;
pub use change::{Applied, Caution};
pub use check::{Report, check};
pub use edit::{Save, locate};
pub use import::Import;
pub use status::{CollectionFiles, CollectionStatus, Overview, WaitingReject};

use crate::{
    connector::{Connector, FileSystem},
    data::{Error, Result},
    engine::{self, Inlet, Request, Sample},
    model::{Collection, Pipeline, Settings, System},
    parallel::Cancel,
    query::{Query, Reading},
    store::{Catalog, Compaction, Progress, Run, Store},
};

pub struct Workspace {
    folder: PathBuf,
    store: Store,
}

/// The size of the store before and after compacting.
pub struct Compacted {
    pub before: u64,
    pub after: u64,
    /// False if the store was in use, so that freed space stays in the file for later runs.
    pub shrunk: bool,
}

fn from_environment(settings: &Settings) -> Result<Settings, String> {
    settings.resolved(|name| std::env::var(name).ok())
}

impl Workspace {
    /// Nothing is created until something is saved.
    pub fn at(folder: &Path) -> Result<Self> {
        let folder = edit::absolute(folder)?;
        Ok(Self { store: Store::at(&folder), folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where a change by any process shows up.
    pub fn store_folder(&self) -> &Path {
        self.store.folder()
    }

    pub fn exists(&self) -> bool {
        self.store.exists()
    }

    pub fn catalog(&self) -> Result<Catalog> {
        self.store.read()?.catalog()
    }

    fn pipeline_or_empty(&self) -> Result<Pipeline> {
        Ok(if self.exists() { self.catalog()?.pipeline } else { Pipeline::default() })
    }

    pub fn connect(&self, system: &System) -> Result<Arc<dyn FileSystem>> {
        let connector = Connector::of(&system.kind).map_err(Error::definition)?;
        let mut settings = from_environment(&system.settings).map_err(Error::definition)?;
        edit::relocate(&system.kind, &mut settings, |path| locate(&self.folder, path))?;
        (connector.open)(&settings)
    }

    /// Connects, and counts what is at the root.
    pub fn test(&self, system: &System) -> Result<usize> {
        let files = self.connect(system)?;
        files.entry("").and_then(|_| files.browse("")).map(|entries| entries.len())
    }

    pub fn inlet(&self, catalog: &Catalog, name: &str) -> Result<Inlet> {
        let first_name = catalog.collections.get(name).and_then(|number| catalog.first_names.get(number));
        self.inlet_of(
            &catalog.pipeline,
            name,
            first_name.map_or(name, String::as_str),
            catalog.pipeline.collection(name)?,
        )
    }

    fn inlet_of(
        &self,
        pipeline: &Pipeline,
        name: &str,
        first_name: &str,
        collection: &Collection,
    ) -> Result<Inlet> {
        let system = self
            .connect(pipeline.system(&collection.system)?)
            .map_err(|error| error.within(format!("cannot use system `{}`", collection.system)))?;
        let settings = from_environment(&collection.settings)
            .map_err(|why| Error::definition(format!("collection `{name}`: {why}")))?;
        Inlet::new(name, first_name, system, &settings)
    }

    pub fn run(
        &self,
        collection: &str,
        request: &Request,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<Run> {
        let catalog = self.catalog()?;
        engine::run(&self.store, &catalog, &self.inlet(&catalog, collection)?, request, cancel, show)
    }

    /// Asks a collection's run to stop, in whichever process it is.
    pub fn cancel(&self, collection: &str) -> Result<()> {
        self.store.ask_to_stop(self.catalog()?.collection_number(collection)?)
    }

    /// The reading holds the store as it is now, so drop it before waiting for anyone.
    pub fn query(&self, entity: &str, query: &Query) -> Result<Reading> {
        let snapshot = self.store.read()?;
        Reading::open(&snapshot, &snapshot.catalog()?, entity, query)
    }

    /// How many records an entity has. Many can be counted with one reading of the definitions.
    pub fn count(&self, catalog: &Catalog, entity: &str, cancel: &Cancel) -> Result<u64> {
        Reading::open(&self.store.read()?, catalog, entity, &Query::default())?.count(cancel)
    }

    /// A collection's first rows, after the transforms of `route`. With no source yet, they are
    /// read by fields that are inferred on the spot.
    pub fn sample(
        &self,
        catalog: &Catalog,
        collection: &str,
        route: &[String],
        cancel: &Cancel,
    ) -> Result<Sample> {
        let (inlet, pipeline) = (self.inlet(catalog, collection)?, &catalog.pipeline);
        let sample = match &pipeline.collection(collection)?.source {
            Some(source) => Sample::of_source(&inlet, source, &pipeline.schema(source)?.fields),
            None => {
                let newest_first: Vec<_> = inlet.files()?.into_iter().rev().collect();
                Sample::of_source(
                    &inlet,
                    collection,
                    &engine::infer(&inlet, &newest_first, &[], 1, cancel)?.fields,
                )
            }
        };
        sample?.along(pipeline, route, cancel)
    }

    pub fn compact(&self, cancel: &Cancel) -> Result<Compacted> {
        let (catalog, before) = (self.catalog()?, self.store.bytes());
        for numbers in catalog.entities.values() {
            self.store.write(|transaction| transaction.release(numbers.number))?;
            if !self.store.compact(numbers.number, Compaction::Full, cancel)? {
                return Err(Error::input("another process is compacting the store")
                    .hint("try again when it has finished"));
            }
        }
        let shrunk = self.store.shrink()?;
        Ok(Compacted { before, after: self.store.bytes(), shrunk })
    }
}
