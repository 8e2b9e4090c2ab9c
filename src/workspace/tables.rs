//! Collections that read a database: connecting, their cursors, and virtual tables.

use super::{Workspace, from_environment};
use crate::{
    connector::{Access, Connector, sql::Intent},
    data::{Error, Result},
    engine::table::{Database, TableInlet, VirtualTable},
    model::{Collection, System},
    parallel::Cancel,
    query::Query,
    store::{Catalog, Cursor},
};

impl Workspace {
    pub(super) fn database(&self, system: &System) -> Result<Database> {
        match self.settings_of(system)? {
            (Connector { access: Access::Tables(connect), .. }, settings) => Ok(Database(*connect, settings)),
            (connector, _) => Err(Error::definition(format!("a {} has no tables", connector.kind))),
        }
    }

    /// The tables and views. This is the check of the connection.
    pub fn tables(&self, system: &System, cancel: &Cancel) -> Result<Vec<String>> {
        Ok(self
            .database(system)?
            .open(Intent::Read, cancel)?
            .tables()?
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    pub fn table_of(&self, system: &System, collection: &Collection, names: [&str; 2]) -> Result<TableInlet> {
        let settings = from_environment(&collection.settings).map_err(Error::definition)?;
        let database = self
            .database(system)
            .map_err(|error| error.within(format!("cannot use system `{}`", collection.system)))?;
        TableInlet::new(names, database, &settings)
    }

    pub fn table(&self, catalog: &Catalog, name: &str) -> Result<TableInlet> {
        let collection = catalog.pipeline.collection(name)?;
        self.table_of(
            catalog.pipeline.system(&collection.system)?,
            collection,
            [name, catalog.first_name(name)],
        )
    }

    pub fn virtual_table(&self, name: &str, query: &Query, cancel: &Cancel) -> Result<VirtualTable> {
        VirtualTable::open(self.table(&self.catalog()?, name)?, query, cancel)
    }

    /// None until a run has found a row.
    pub fn cursor(&self, name: &str) -> Result<Option<Cursor>> {
        let catalog = self.catalog()?;
        let stored = self.store.read()?.state(catalog.collection_number(name)?)?.cursor;
        Ok(self.table(&catalog, name)?.own_cursor(stored).filter(|cursor| cursor.at > i128::MIN))
    }

    /// Has the next run start at `earliest`, `latest` or a value. Gives where the cursor was, and where it is.
    pub fn move_cursor(&self, name: &str, to: &str, dry_run: bool) -> Result<[Option<Cursor>; 2]> {
        let catalog = self.catalog()?;
        let number = catalog.collection_number(name)?;
        let _lease = (!dry_run).then(|| self.store.lease_to_run(number, name)).transpose()?;
        let (before, moved) =
            (self.cursor(name)?, self.table(&catalog, name)?.cursor_at(to, &Cancel::default())?);
        (!dry_run)
            .then(|| self.store.write(|transaction| transaction.put_cursor(number, moved.as_ref(), &[])))
            .transpose()?;
        Ok([before, moved])
    }
}
