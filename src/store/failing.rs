//! A disk that fails at a chosen operation, for tests.

use std::{
    fs, io,
    ops::Bound,
    path::Path,
    sync::{Arc, Mutex},
};

use redb::{BackendError, StorageBackend, backends::FileBackend};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One operation fails.
    IoError,
    /// Half of one write is done, and no later one.
    FullDisk,
    /// Nothing more is done, and all that wasn't synced is lost.
    PowerCut,
    /// The same, but any of the sectors that weren't synced have reached the disk.
    Reordering,
}

const SECTOR: usize = 512;

#[derive(Debug)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

#[derive(Debug)]
pub struct Disk {
    fault: Fault,
    fails_at: u64,
    /// The writes, resizings and syncs so far.
    pub operations: u64,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

impl Disk {
    pub fn new(file: &Path, fault: Fault, fails_at: u64) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            fault,
            fails_at,
            operations: 0,
            synced: fs::read(file).unwrap(),
            unsynced: Vec::new(),
        }))
    }

    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        match self.fault {
            _ if self.operations <= self.fails_at => Ok(()),
            Fault::IoError if self.operations > self.fails_at + 1 => Ok(()),
            Fault::FullDisk => Err(io::ErrorKind::StorageFull.into()),
            _ => Err(io::Error::other("the disk has failed")),
        }
    }

    fn persist(&mut self, reaches_disk: impl Fn(usize) -> bool) {
        for (nth, change) in std::mem::take(&mut self.unsynced).into_iter().enumerate() {
            match change {
                Change::Write(at, bytes) if reaches_disk(nth) => {
                    self.synced.resize(self.synced.len().max(at + bytes.len()), 0);
                    self.synced[at..at + bytes.len()].copy_from_slice(&bytes);
                }
                Change::Resize(length) if reaches_disk(nth) => self.synced.resize(length, 0),
                _ => {}
            }
        }
    }

    /// Leaves in `file` what the next start of the machine would find.
    pub fn restart(&mut self, file: &Path) {
        let (fault, seed) = (self.fault, self.fails_at);
        if matches!(fault, Fault::PowerCut | Fault::Reordering) {
            self.persist(|nth| {
                fault == Fault::Reordering
                    && xxh3_64(&[seed, nth as u64].map(u64::to_le_bytes).concat()).is_multiple_of(2)
            });
            fs::write(file, &self.synced).unwrap();
        }
    }
}

#[derive(Debug)]
pub struct Backend(FileBackend, Arc<Mutex<Disk>>);

impl Backend {
    pub fn open(path: &Path, disk: &Arc<Mutex<Disk>>) -> Self {
        Self(FileBackend::new(fs::File::options().read(true).write(true).open(path).unwrap()), disk.clone())
    }
}

macro_rules! locks {
    ($($method:ident -> $answer:ty),*) => {$(
        fn $method(&self, start: Bound<u64>, end: Bound<u64>) -> Result<$answer, BackendError> {
            self.0.$method(start, end)
        }
    )*};
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut disk = self.1.lock().unwrap();
        disk.operate()?;
        disk.unsynced.push(Change::Resize(length as usize));
        self.0.set_len(length)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let mut disk = self.1.lock().unwrap();
        disk.operate()?;
        disk.persist(|_| true);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        let mut disk = self.1.lock().unwrap();
        if let Err(cause) = disk.operate() {
            if disk.fault == Fault::FullDisk && disk.operations == disk.fails_at + 1 {
                self.0.write(offset, &bytes[..bytes.len() / 2 / SECTOR * SECTOR])?;
            }
            return Err(cause.into());
        }
        let sectors = bytes.chunks(SECTOR).enumerate();
        disk.unsynced.extend(
            sectors.map(|(nth, sector)| Change::Write(offset as usize + nth * SECTOR, sector.into())),
        );
        self.0.write(offset, bytes)
    }

    fn close(&self) -> Result<(), BackendError> {
        self.0.close()
    }

    locks!(try_lock_range -> bool, try_lock_shared_range -> bool, lock_range -> (), lock_shared_range -> (), unlock_range -> (), query_lock_range -> bool);
}
