//! The one API that the command line and the studio both call. It never prints or prompts.

mod alerts;
mod automap;
mod branch;
mod change;
mod check;
mod deliveries;
pub mod demo;
mod documents;
mod drift;
mod edit;
mod erase;
#[cfg(test)]
mod faults;
mod health;
mod history;
mod import;
mod losses;
mod rejects;
mod renames;
mod samples;
mod scheduler;
mod schema;
mod secrets;
mod spark;
mod status;
mod streams;
mod suggest;
mod tables;
mod undo;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use automap::automap;
pub use change::{Applied, Caution};
pub use check::{Report, check, collection_settings, delivery_settings};
pub use deliveries::DeliveryStatus;
pub use documents::SampleDocument;
pub use edit::{Save, locate};
pub use erase::Erased;
pub use health::CollectionStatus;
pub use history::{Activity, FileOutcome};
pub use import::Import;
pub use rejects::{Cause, Chosen, WaitingReject};
pub use scheduler::{Host, News, Scheduler};
pub use schema::json_schema;
pub use status::{CollectionFiles, Overview};
pub use streams::PartitionStatus;
pub use suggest::suggest;

use crate::{
    connector::{self, Access, Connector, FileSystem, chat::Chat, webhook},
    data::{Error, Kind, Result, time, words},
    engine::{self, Inlet, Request},
    expr::Library,
    model::{Collection, Destination, Pipeline, Settings, System},
    parallel::{Cancel, Flow},
    query::{
        Profile, Query, Reading, Records,
        conflicts::{self, Conflict},
        why::{self, Why},
    },
    store::{Catalog, Compaction, Progress, Run, Store, Verdict},
};

pub struct Workspace {
    folder: PathBuf,
    store: Store,
    /// Whether definitions change only by `apply`.
    pub is_locked: bool,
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
        let is_locked = std::env::var("BRAID_MODE").is_ok_and(|mode| mode.eq_ignore_ascii_case("production"));
        Ok(Self { store: Store::at(&folder), folder, is_locked })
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

    fn check_unlocked(&self) -> Result<()> {
        let locked = || {
            Error::definition("definitions are locked, since BRAID_MODE is production")
                .hint("change the pipeline file, and apply it")
        };
        if self.is_locked { Err(locked()) } else { Ok(()) }
    }

    /// A system's settings as its connector needs them: from the environment, decrypted, and checked.
    fn settings_of(&self, system: &System) -> Result<(&'static Connector, Settings)> {
        let (connector, mut settings) =
            (Connector::of(&system.kind).map_err(Error::definition)?, system.settings.clone());
        secrets::open(&system.kind, &mut settings)?;
        let mut settings = from_environment(&settings).map_err(Error::definition)?;
        edit::relocate(&system.kind, &mut settings, |path| locate(&self.folder, path))?;
        let declared = connector.settings();
        let unused: Vec<_> =
            declared.iter().filter(|setting| setting.applies(&settings, &declared) == Some(false)).collect();
        unused.iter().for_each(|setting| settings.set(setting.key, ""));
        settings.check(&declared, &[]).map_err(Error::definition).map(|()| (connector, settings))
    }

    pub fn connect(&self, system: &System) -> Result<Arc<dyn FileSystem>> {
        match self.settings_of(system)? {
            (Connector { access: Access::Files(open), .. }, settings) => open(&settings),
            (connector, _) => Err(Error::definition(format!("a {} holds no files", connector.kind))),
        }
    }

    /// Uses a system in the smallest way that shows it to work, and says what that showed.
    pub fn test(&self, system: &System) -> Result<String> {
        let (connector, settings) = self.settings_of(system)?;
        match connector.access {
            Access::Files(open) => {
                let files = open(&settings)?;
                files
                    .entry("")
                    .and_then(|_| files.browse(""))
                    .map(|entries| format!("its root holds {}", words::count(entries.len(), "item")))
            }
            Access::Streams(open) => open(&settings)?
                .streams()
                .map(|streams| format!("it has {}", words::count(streams.len(), "stream"))),
            Access::Tables(_) => self
                .tables(system, &Cancel::default())
                .map(|tables| format!("it has {}", words::count(tables.len(), "table"))),
            Access::Model => Chat::open(&settings)?.test(),
            Access::Alerts => webhook::send(
                &settings,
                "braid: this is a test, and nothing needs attention",
                serde_json::json!({ "test": true }),
            )
            .map(|()| "it took a test message".into()),
        }
    }

    pub fn inlet(&self, catalog: &Catalog, name: &str) -> Result<Inlet> {
        self.inlet_of(&catalog.pipeline, name, catalog.first_name(name), catalog.pipeline.collection(name)?)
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
        let mut inlet = Inlet::new(name, first_name, system, &settings)?;
        inlet.holds_documents = collection.holds_documents();
        Ok(inlet)
    }

    fn inlet_to_run(&self, catalog: &Catalog, name: &str, dry_run: bool, cancel: &Cancel) -> Result<Inlet> {
        let (mut inlet, pipeline) = (self.inlet(catalog, name)?, &catalog.pipeline);
        inlet.documents = self.extraction(pipeline, name, dry_run, cancel)?;
        if let Some((_, extractor)) = pipeline
            .extractor_of(name)
            .filter(|(_, each)| each.destination == Destination::External && !dry_run)
        {
            inlet.storage = Some((
                self.storage(pipeline)?,
                connector::clean(extractor.root()).map_err(Error::definition)?,
            ));
        }
        Ok(inlet)
    }

    /// Runs a collection, and tells the webhooks what that has changed.
    pub fn run(
        &self,
        collection: &str,
        request: &Request,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<Run> {
        if let Some(spark) = &request.spark {
            return self
                .run_on_spark(&[collection.into()], spark, request, cancel, show)
                .map(|mut runs| runs.remove(0));
        }
        let catalog = self.catalog()?;
        let number = catalog.collection_number(collection)?;
        let mut outcome = match catalog.pipeline.collection(collection)? {
            own if own.is_stream() => self.follow(&catalog, collection, request, cancel, show),
            own if own.is_table() => self
                .table(&catalog, collection)
                .and_then(|inlet| engine::table::run(&self.store, &catalog, &inlet, request, cancel, show)),
            _ => self
                .inlet_to_run(&catalog, collection, request.dry_run, cancel)
                .and_then(|inlet| engine::run(&self.store, &catalog, &inlet, request, cancel, show)),
        };
        if request.dry_run {
            return outcome;
        }
        // With nobody there to see that it didn't start, the collection has to show it.
        if let Some(error) =
            outcome.as_ref().err().filter(|error| request.scheduled && error.kind != Kind::Busy)
        {
            self.store.write(|transaction| {
                transaction.change_state(number, |state| state.sync_failed(time::now(), error.to_string()))
            })?;
        }
        if let (Err(error), Ok(run)) = (self.alert(&catalog, collection), &mut outcome) {
            run.warnings.push(error.to_string());
        }
        outcome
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

    /// Of the records that `filter` keeps.
    pub fn profile(
        &self,
        entity: &str,
        field: &str,
        filter: Option<String>,
        cancel: &Cancel,
    ) -> Result<Profile> {
        let (snapshot, query) =
            (self.store.read()?, Query { filter, include: vec![field.into()], ..Query::default() });
        let open = |query| Reading::open(&snapshot, &snapshot.catalog()?, entity, query);
        let ordered = Query { order_by: Some(field.into()), ..query.clone() };
        Profile::of(&open(&query)?, &open(&ordered)?, cancel)
    }

    pub fn why(&self, entity: &str, id: &str, field: Option<&str>) -> Result<Why> {
        let snapshot = self.store.read()?;
        why::why(&snapshot, &snapshot.catalog()?, entity, id, field)
    }

    pub fn conflicts(
        &self,
        entity: &str,
        field: Option<&str>,
        cancel: &Cancel,
        take: impl FnMut(Conflict) -> Result<Flow>,
    ) -> Result<()> {
        let snapshot = self.store.read()?;
        conflicts::conflicts(&snapshot, &snapshot.catalog()?, entity, field, cancel, take)
    }

    /// Reads the entities that have been compiled into look-ups.
    pub fn look_up(&self, catalog: &Catalog, library: &Library, cancel: &Cancel) -> Result<()> {
        engine::lookups::fill(library, &self.store, catalog, cancel)
    }

    /// How many records an entity has. Many can be counted with one reading of the definitions.
    pub fn count(&self, catalog: &Catalog, entity: &str, cancel: &Cancel) -> Result<u64> {
        Reading::open(&self.store.read()?, catalog, entity, &Query::default())?.count(cancel)
    }

    /// Has `tell` called whenever a write has waited long for another.
    pub fn on_wait(&self, tell: impl Fn(&str) + Send + Sync + 'static) {
        let words = "waiting for another writer to finish; if a braid is suspended, resume it or end it";
        self.store.on_wait.get_or_init(|| Box::new(move || tell(words)));
    }

    pub fn check_store(&self, cancel: &Cancel) -> Result<Verdict> {
        self.store.verify(cancel)
    }

    pub fn back_up(&self, to: &Path, overwrite: bool, cancel: &Cancel) -> Result<Verdict> {
        self.store.back_up(&edit::absolute(to)?, overwrite, cancel)
    }

    pub fn restore(&self, from: &Path, overwrite: bool, cancel: &Cancel) -> Result<Verdict> {
        self.store.restore(from, overwrite, cancel)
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
        self.store.write(|transaction| transaction.release_rejects())?;
        let shrunk = self.store.shrink()?;
        Ok(Compacted { before, after: self.store.bytes(), shrunk })
    }
}
