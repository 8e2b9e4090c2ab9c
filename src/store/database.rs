//! The redb file: opening it beside other processes, its tables, and its transactions.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError, mpsc},
    thread,
    time::Duration,
};

use redb::{
    ConcurrencyMode, Database, DatabaseError, Key, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    ReadableTable, TableDefinition, WriteTransaction,
};
use serde::{Serialize, de::DeserializeOwned};

use super::segment::{checked, sealed};
use crate::{
    data::{Error, Kind, Result, time},
    parallel::Cancel,
};

const FORMAT_VERSION: u64 = 1;
/// redb's default is 1 GiB. Segments are read once and in order, so a cache does little for them.
const CACHE_BYTES: usize = 8 << 20;

/// How long a write waits before it says so.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) type Bytes = &'static [u8];

/// `format`, `clock`, `revision`, and the last number given out of each kind.
pub(super) const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");
pub(super) const CATALOG: TableDefinition<(), Bytes> = TableDefinition::new("catalog");
/// Revision → the pipeline file, for each revision that a run has used.
pub(super) const REVISIONS: TableDefinition<u64, &str> = TableDefinition::new("revisions");
/// (entity, segment) → what it holds.
pub(super) const SEGMENTS: TableDefinition<(u64, u64), Bytes> = TableDefinition::new("segments");
/// (lease, segment), for segments that are written and not yet listed.
pub(super) const UNLISTED: TableDefinition<(u64, u64), ()> = TableDefinition::new("unlisted");
/// (segment, stream, page) → bytes.
pub(super) const PAGES: TableDefinition<(u64, u8, u32), Bytes> = TableDefinition::new("pages");
pub(super) const LOADS: TableDefinition<u64, Bytes> = TableDefinition::new("loads");
/// (entity, load, the run that withdrew it) → that run's collection, and whether the withdrawal holds.
pub(super) const WITHDRAWN: TableDefinition<(u64, u64, u64), (u64, bool)> = TableDefinition::new("withdrawn");
/// Collection → its oldest run that can be undone. It only ever rises.
pub(super) const KEPT: TableDefinition<u64, u64> = TableDefinition::new("kept");
/// (collection, path) → the ledger's entry.
pub(super) const FILES: TableDefinition<(u64, &str), Bytes> = TableDefinition::new("files");
/// Collection → what is remembered between its runs.
pub(super) const STATES: TableDefinition<u64, Bytes> = TableDefinition::new("states");
pub(super) const RUNS: TableDefinition<u64, Bytes> = TableDefinition::new("runs");
/// (collection, run) → whether the run wrote anything.
pub(super) const COLLECTION_RUNS: TableDefinition<(u64, u64), bool> = TableDefinition::new("collection-runs");
/// (collection, load, first row) → some rejects.
pub(super) const REJECTS: TableDefinition<(u64, u64, u64), Bytes> = TableDefinition::new("rejects");
/// (collection, load) → how many of its rejects are waiting.
pub(super) const WAITING: TableDefinition<(u64, u64), u64> = TableDefinition::new("waiting");

/// A hash of a request → what the model answered.
pub(super) const ANSWERS: TableDefinition<u128, Bytes> = TableDefinition::new("answers");

/// (collection, page) → the hashes of a table's rows that are within its look-back.
pub(super) const SEEN: TableDefinition<(u64, u64), Bytes> = TableDefinition::new("seen");
/// Delivery → what is remembered about its copy.
pub(super) const COPIES: TableDefinition<u64, Bytes> = TableDefinition::new("copies");

/// Does the same with each table.
macro_rules! each_table {
    ($table:ident => $action:expr) => {
        each_table!($table => $action; COUNTERS, CATALOG, REVISIONS, SEGMENTS, UNLISTED, PAGES, LOADS, WITHDRAWN, KEPT,
            FILES, STATES, RUNS, COLLECTION_RUNS, REJECTS, WAITING, ANSWERS, SEEN, COPIES)
    };
    ($table:ident => $action:expr; $($each:ident),*) => { $({ let $table = $each; $action; })* };
}

/// Methods that read, for a snapshot and a transaction alike.
macro_rules! readable {
    ($($method:item)*) => {
        impl super::Snapshot { $($method)* }
        impl super::Transaction { $($method)* }
    };
}
pub(super) use readable;

macro_rules! store_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(cause: $error) -> Self {
                match redb::Error::from(cause) {
                    redb::Error::Corrupted(what) => {
                        damaged(&format!("redb's check of its pages failed: {what}"))
                    }
                    redb::Error::Io(cause)
                        if matches!(cause.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData) =>
                    {
                        damaged("its file is cut short, or is no store")
                    }
                    cause => Error::new(Kind::Store, "cannot use the store").caused_by(cause),
                }
            }
        }
    )*};
}
store_errors!(DatabaseError, redb::TransactionError, redb::TableError, redb::StorageError, redb::CommitError);

pub(super) fn damaged(what: &str) -> Error {
    Error::new(Kind::Store, "the store is damaged")
        .caused_by(what)
        .hint("`braid restore` brings back a backup")
}

/// Small records are JSON, so that a later version can add to them and still read these. They end
/// with a checksum, since redb doesn't check its own when it reads.
pub(super) fn encode(record: &impl Serialize) -> Vec<u8> {
    sealed(serde_json::to_vec(record).expect("stored records have only text keys"))
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(checked(bytes)?).map_err(|cause| damaged(&cause.to_string()))
}

pub(super) fn get<K: Key + 'static, T: DeserializeOwned>(
    table: &impl ReadableTable<K, Bytes>,
    key: K::SelfType<'_>,
) -> Result<Option<T>> {
    table.get(key)?.map(|bytes| decode(bytes.value())).transpose()
}

/// Every key that starts with `first`.
pub(super) fn under(first: u64) -> std::ops::RangeInclusive<(u64, u64)> {
    (first, 0)..=(first, u64::MAX)
}

/// A workspace's store. It is opened when first needed, and for writing only when written to,
/// because that waits for other writers and commits on closing.
pub struct Store {
    folder: PathBuf,
    handles: Mutex<Handles>,
    /// Called when it has waited long for another writer.
    pub on_wait: OnceLock<Box<dyn Fn() + Send + Sync>>,
    #[cfg(test)]
    pub disk: Option<Arc<Mutex<super::failing::Disk>>>,
}

impl Drop for Store {
    fn drop(&mut self) {
        let writer = self.handles().writer.take();
        writer.into_iter().for_each(|writer| self.patiently(|| drop(writer)));
    }
}

pub(super) fn folder_for_owner(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and has no need to.
    fs::File::open(folder).map_or(Ok(()), |folder| folder.sync_all())
}

#[derive(Default)]
struct Handles {
    reader: Option<Arc<ReadOnlyDatabase>>,
    writer: Option<Arc<Database>>,
}

/// The store at one moment. While it lives, the pages that writers free cannot be reused, so
/// never keep one while waiting for a person or a pipe.
pub struct Snapshot(pub(super) ReadTransaction);

pub struct Transaction(pub(super) WriteTransaction);

pub(super) fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn check_version(snapshot: ReadTransaction) -> Result<()> {
    match snapshot.open_table(COUNTERS)?.get("format")?.map(|version| version.value()) {
        Some(FORMAT_VERSION) => Ok(()),
        Some(newer) => Err(Error::new(
            Kind::Store,
            format!("the store has format {newer}, and this braid reads format {FORMAT_VERSION}"),
        )
        .hint("install a newer braid")),
        None => Err(damaged("it has no format version")),
    }
}

impl Store {
    pub fn at(workspace: &Path) -> Self {
        Self {
            folder: workspace.join(".braid"),
            handles: Mutex::default(),
            on_wait: OnceLock::new(),
            #[cfg(test)]
            disk: None,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.join("store.redb")
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    fn handles(&self) -> std::sync::MutexGuard<'_, Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read(&self) -> Result<Snapshot> {
        if let Some(writer) = self.handles().writer.clone() {
            return Ok(Snapshot(writer.begin_read()?));
        }
        Ok(Snapshot(match self.reader()? {
            Some(reader) => reader.begin_read()?,
            None => self.writer()?.begin_read()?,
        }))
    }

    /// None if a writer was killed, and so one is needed to repair the file.
    fn reader(&self) -> Result<Option<Arc<ReadOnlyDatabase>>> {
        if let Some(reader) = &self.handles().reader {
            return Ok(Some(reader.clone()));
        }
        if !self.exists() {
            let workspace = self.folder.parent().unwrap_or(&self.folder).display();
            return Err(Error::definition(format!("there is no workspace in {workspace}")).hint(
                "start one with `braid`, `braid apply FILE` or `braid import FILE`, or point to one with -w",
            ));
        }
        let reader = match self.patiently(|| builder().open_read_only(self.path())) {
            Err(DatabaseError::RepairAborted) => return Ok(None),
            opened => Arc::new(opened?),
        };
        check_version(reader.begin_read()?)?;
        Ok(Some(self.handles().reader.insert(reader).clone()))
    }

    fn writer(&self) -> Result<Arc<Database>> {
        if let Some(writer) = &self.handles().writer {
            return Ok(writer.clone());
        }
        if !self.exists() {
            self.create()?;
        }
        // Opening for writing changes the file, so a newer format has to be noticed before.
        self.reader()?;
        let writer = Arc::new(self.open(ConcurrencyMode::MultiWriter)?);
        check_version(writer.begin_read()?)?;
        Ok(self.handles().writer.get_or_insert(writer).clone())
    }

    /// Builds the file under another name, so that no process ever sees half of one.
    fn create(&self) -> Result<()> {
        let failed = |cause: io::Error| Error::io(format!("cannot create {}", self.folder.display()), &cause);
        self.create_folder().map_err(failed)?;
        let draft = tempfile::NamedTempFile::new_in(&self.folder).map_err(failed)?.into_temp_path();
        let database = builder().create(&draft)?;
        let transaction = database.begin_write()?;
        transaction.open_table(COUNTERS)?.insert("format", FORMAT_VERSION)?;
        each_table!(table => transaction.open_table(table)?);
        transaction.commit()?;
        database.close()?;
        match draft.persist_noclobber(self.path()) {
            Err(lost) if !self.exists() => Err(failed(lost.error)),
            _ => sync_folder(&self.folder).map_err(failed),
        }
    }

    pub(super) fn create_folder(&self) -> io::Result<()> {
        folder_for_owner(&self.folder)?;
        fs::create_dir_all(self.leases()).and_then(|()| fs::write(self.folder.join(".gitignore"), "*\n"))
    }

    fn open(&self, mode: ConcurrencyMode) -> Result<Database, DatabaseError> {
        #[cfg(test)]
        if let Some(disk) = &self.disk {
            return builder()
                .set_concurrency_mode(mode)
                .create_with_backend(super::failing::Backend::open(&self.path(), disk));
        }
        builder().set_concurrency_mode(mode).open(self.path())
    }

    /// Does something that waits for other writers, and says so if that takes long.
    pub(super) fn patiently<T>(&self, waits: impl FnOnce() -> T) -> T {
        let Some(tell) = self.on_wait.get() else { return waits() };
        let (waiting, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                (ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout)).then(tell)
            });
            (waits(), drop(waiting)).0
        })
    }

    fn begin(&self) -> Result<Transaction> {
        self.patiently(|| Ok(Transaction(self.writer()?.begin_write()?)))
    }

    pub(super) fn in_use() -> Error {
        Error::input("another process has the store open").hint("close the studio and stop `serve` first")
    }

    /// Runs `change` as one durable transaction. If it fails, nothing is changed.
    pub fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let attempt = || {
            let transaction = self.begin()?;
            let outcome = change(&transaction)?;
            transaction.0.commit()?;
            Ok(outcome)
        };
        // After an I/O error a handle fails for good, so the next use opens another.
        attempt()
            .inspect_err(|error: &Error| drop(self.handles().writer.take_if(|_| error.kind == Kind::Store)))
    }

    /// Runs `change` in a transaction that is then thrown away.
    pub fn rehearse<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        change(&self.begin()?)
    }

    /// The file, with every other process kept out. None if one has it open.
    pub(super) fn alone(&self) -> Result<Option<Database>> {
        self.reader()?;
        *self.handles() = Handles::default();
        match self.open(ConcurrencyMode::ExclusiveWriter) {
            Err(DatabaseError::DatabaseAlreadyOpen) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    /// Gives free pages back to the file system. False if another process has the store open.
    pub fn shrink(&self) -> Result<bool> {
        let Some(mut database) = self.alone()? else { return Ok(false) };
        let failed = |cause| Error::new(Kind::Store, "cannot shrink the store").caused_by(cause);
        database.compact(redb::CompactionMode::Balanced).map(|_| true).map_err(failed)
    }

    pub fn bytes(&self) -> u64 {
        fs::metadata(self.path()).map_or(0, |metadata| metadata.len())
    }
}

impl Snapshot {
    /// Writes all that it holds into a new file.
    pub(super) fn copy_to(&self, path: &Path, cancel: &Cancel) -> Result<()> {
        let to = builder().create(path)?;
        let transaction = to.begin_write()?;
        each_table!(table => {
            let mut copy = transaction.open_table(table)?;
            for entry in self.0.open_table(table)?.iter()? {
                let (key, value) = cancel.check().and(Ok(entry?))?;
                copy.insert(key.value(), value.value())?;
            }
        });
        transaction.commit()?;
        Ok(to.close()?)
    }
}

impl Transaction {
    /// Takes the next `count` numbers of a kind, which start at 1, and returns the first.
    pub(super) fn take_numbers(&self, kind: &str, count: u64) -> Result<u64> {
        let mut counters = self.0.open_table(COUNTERS)?;
        let last = counters.get(kind)?.map_or(0, |last| last.value());
        counters.insert(kind, last + count)?;
        Ok(last + 1)
    }

    /// Has all later times come after this one.
    pub fn pass_time(&self, time: i64) -> Result<()> {
        let next = self.take_numbers("clock", 0)?;
        self.take_numbers("clock", (time.unsigned_abs() + 1).saturating_sub(next)).map(drop)
    }

    /// The first of `count` microseconds that are later than any taken before, even if the
    /// system's clock has been set back.
    pub fn take_times(&self, count: u64) -> Result<i64> {
        let next = self.take_numbers("clock", 0)?;
        let first = next.max(time::now().unsigned_abs());
        self.take_numbers("clock", first - next + count).map(|_| first as i64)
    }
}
