//! Brings one copy of an entity up to date.

use std::{
    collections::hash_map::RandomState,
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use xxhash_rust::xxh3::xxh3_64;

use super::{run::every_so_often, table::Database};
use crate::{
    connector::{
        self, FileSystem, Overwrite,
        sql::{
            Intent,
            copy::{Copy, Written},
        },
    },
    data::{Error, Kind, Result, time, words},
    model::{Settings, delivery},
    parallel::Cancel,
    query::{
        Delta, Query, Reading, Records, Table,
        export::{self, Format},
    },
    store::{Catalog, CopyState, LiveLoads, Progress, Snapshot, Store},
};

pub enum Outlet {
    Files(Arc<dyn FileSystem>),
    Tables(Database),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// A person has said yes to writing over what braid didn't make.
    pub force: bool,
    /// Compare every record, in case someone else has changed the copy.
    pub full: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivered {
    File { records: u64 },
    Table(Written),
}

impl std::fmt::Display for Delivered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::File { records } => write!(f, "{} written", words::count(records, "record")),
            Self::Table(Written { inserted, updated, deleted }) => {
                let [inserted, updated, deleted] = [inserted, updated, deleted].map(words::grouped);
                write!(f, "{inserted} inserted · {updated} updated · {deleted} deleted")
            }
        }
    }
}

/// All that a copy's content depends on: a hash of the definitions, and the loads.
pub fn basis(snapshot: &Snapshot, catalog: &Catalog, name: &str) -> Result<(u64, LiveLoads)> {
    let delivery = catalog.pipeline.delivery(name)?;
    let (schema, numbers) =
        (catalog.pipeline.entity(&delivery.entity)?, catalog.entity_numbers(&delivery.entity)?);
    let feeds: Vec<_> = catalog.feeds().into_iter().filter(|(collection, feed)| collection != feed).collect();
    let definitions =
        (schema, numbers, feeds, &delivery.settings, catalog.pipeline.system(&delivery.system)?);
    Ok((xxh3_64(&serde_json::to_vec(&definitions).unwrap_or_default()), snapshot.live_loads(numbers.number)?))
}

impl Terms {
    /// A dry run needs no yes.
    fn may_take_over(self) -> bool {
        self.force || self.dry_run
    }
}

pub struct Courier<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub name: &'a str,
    /// With no `env:` left in them.
    pub settings: &'a Settings,
    pub terms: Terms,
    pub cancel: &'a Cancel,
}

fn needs_consent(what: String) -> Error {
    Error::new(Kind::DataLoss, what).hint("choose another name; or count what would change with `braid deliver NAME --dry-run`, and say yes with --force")
}

impl Courier<'_> {
    /// How it went is remembered, whichever way that was. `outlet` can fail too.
    pub fn deliver(&self, outlet: impl FnOnce() -> Result<Outlet>) -> Result<Delivered> {
        let (number, started) = (self.catalog.delivery_number(self.name)?, time::now());
        let busy = || Error::new(Kind::Busy, "it is being delivered already");
        let (lease, rows) = (self.store.lease(number)?.ok_or_else(busy)?, AtomicU64::new(0));
        let report = || lease.report(&Progress { rows: rows.load(Ordering::Relaxed), ..Progress::default() });
        let attempt = || match outlet()? {
            Outlet::Files(files) => self.write_file(&*files, number),
            Outlet::Tables(database) => self.write_table(&database, number, &rows),
        };
        let outcome = every_so_often(report, attempt);
        self.remember(number, |state| match &outcome {
            Ok((delivered, basis)) => {
                state.last = Some((started, time::now() - started, delivered.to_string()));
                (state.basis, state.failure, state.awaits_consent) = (Some(basis.clone()), None, false);
            }
            Err(error) if error.kind == Kind::Cancelled => {}
            Err(error) => {
                (state.failure, state.awaits_consent) =
                    (Some((time::now(), error.to_string())), error.kind == Kind::DataLoss)
            }
        })?;
        outcome.map(|(delivered, _)| delivered)
    }

    fn remember(&self, number: u64, change: impl FnOnce(&mut CopyState)) -> Result<()> {
        if self.terms.dry_run {
            Ok(())
        } else {
            self.store.write(|transaction| transaction.change_copy_state(number, change))
        }
    }

    fn entity(&self) -> &str {
        &self.catalog.pipeline.deliveries[self.name].entity
    }

    fn write_file(&self, files: &dyn FileSystem, number: u64) -> Result<(Delivered, (u64, LiveLoads))> {
        let path = connector::clean(self.settings.get(delivery::PATH.key).unwrap_or_default())
            .map_err(Error::definition)?;
        let format = Format::of_name(path.as_ref()).map_err(Error::definition)?;
        let place = Some(files.place(&path));
        let is_own = self.store.read()?.copy_state(number)?.place == place;
        if !is_own && !self.terms.may_take_over() && files.entry(&path).is_ok_and(|entry| entry.is_some()) {
            return Err(needs_consent(format!("`{path}` is there already, and would be written over")));
        }
        let snapshot = self.store.read()?;
        let (reading, basis) = (
            Reading::open(&snapshot, self.catalog, self.entity(), &Query::default())?,
            basis(&snapshot, self.catalog, self.name)?,
        );
        drop(snapshot);
        if self.terms.dry_run {
            return Ok((Delivered::File { records: reading.count(self.cancel)? }, basis));
        }
        let folder =
            tempfile::tempdir().map_err(|cause| Error::io("cannot make a temporary folder", &cause))?;
        let (draft, verbatim) =
            (folder.path().join("draft"), self.settings.get(delivery::VERBATIM.key) == Some("true"));
        let records =
            export::replace_file(&draft, |out| export::write(&reading, format, verbatim, out, self.cancel))?
                .records;
        drop(reading);
        self.remember(number, |state| (state.place, state.basis) = (place, None))?;
        files.upload(&draft, &path, Overwrite::Yes).map(|()| (Delivered::File { records }, basis))
    }

    fn write_table(
        &self,
        database: &Database,
        number: u64,
        rows: &AtomicU64,
    ) -> Result<(Delivered, (u64, LiveLoads))> {
        let (mut session, snapshot) = (database.open(Intent::Write, self.cancel)?, self.store.read()?);
        let (mut state, basis) = (snapshot.copy_state(number)?, basis(&snapshot, self.catalog, self.name)?);
        let reading = Reading::open(&snapshot, self.catalog, self.entity(), &Query::default())?;
        if state.mark.is_empty() {
            state.mark = format!("Kept by braid, {:016x}", RandomState::new().hash_one(time::now()));
            self.remember(number, |stored| stored.mark.clone_from(&state.mark))?;
        }
        let (table, fields) = (self.settings.get(delivery::TABLE.key).unwrap_or_default(), reading.fields());
        let mut copy = Copy::find(&mut *session, table, fields)?;
        let (place, is_own) = (Some(copy.place()), !copy.exists() || copy.bears(&state.mark));
        // A yes was for the table that stood there then, and not for one in the place of braid's own.
        let is_known = state.place == place && (is_own || state.columns.is_empty());
        if !is_own && !is_known && !self.terms.may_take_over() {
            return Err(needs_consent(format!(
                "braid didn't create the table `{table}`, whose rows would be replaced by those of `{}`",
                self.entity()
            )));
        }
        if self.terms.dry_run && !copy.exists() {
            return Ok((
                Delivered::Table(Written { inserted: reading.count(self.cancel)?, ..Written::default() }),
                basis,
            ));
        }
        let made = if is_own && is_known { state.columns } else { Default::default() };
        let is_altered = copy.prepare(fields, &made, &state.mark, is_own || self.terms.may_take_over())?;
        let earlier = state.basis.filter(|(definitions, _)| *definitions == basis.0 && is_known);
        let delta = earlier
            .filter(|_| !is_altered && !copy.is_empty && !self.terms.full)
            .map(|(_, loads)| Delta::since(&snapshot, self.catalog, self.entity(), &loads))
            .transpose()?
            .flatten();
        drop(snapshot);
        let put = |copy: &mut Copy<'_>, records: Table| {
            rows.fetch_add(records.rows as u64, Ordering::Relaxed);
            copy.put(&records.columns)
        };
        match &delta {
            Some(delta) => delta.each(self.cancel, |records, gone| {
                put(&mut copy, records).and_then(|()| copy.remove(gone))
            })?,
            None => reading.run(self.cancel, Table::clone, |records| put(&mut copy, records))?,
        }
        let (columns, everything) =
            (if is_own { copy.types(&fields[1..]) } else { Default::default() }, delta.is_none());
        drop((delta, reading));
        let written = copy.settle(everything)?;
        if !self.terms.dry_run {
            // If the answer to the commit is lost, the next delivery must assume nothing.
            self.remember(number, |state| state.basis = None)?;
            copy.commit()?;
            self.remember(number, |state| (state.place, state.columns) = (place, columns))?;
        }
        Ok((Delivered::Table(written), basis))
    }
}
