//! Hashes and counts the bytes of a file as they are read.

use std::{
    io::{self, Read, Seek, SeekFrom},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use xxhash_rust::xxh3::Xxh3;

use crate::{
    connector::{File, FileSystem},
    data::{Error, Result},
    format::{self, Content},
};

/// One pass over a file.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Pass>>);

#[derive(Default)]
struct Pass {
    hash: Xxh3,
    /// How much of the file's start the hash covers.
    hashed: u64,
    bytes: u64,
    fault: Option<Error>,
}

struct Metered {
    content: Box<dyn Content>,
    at: u64,
    meter: Meter,
}

impl Meter {
    pub fn around(&self, content: Box<dyn Content>) -> Box<dyn Content> {
        Box::new(Metered { content, at: 0, meter: self.clone() })
    }

    pub fn bytes(&self) -> u64 {
        self.pass().bytes
    }

    /// What went wrong in getting the bytes, which a format's reader may have put down to the format.
    pub fn fault(&self) -> Option<Error> {
        self.pass().fault.clone()
    }

    /// The hash of the whole file. What a format skipped, or read out of order, is read now.
    pub fn content(&self, system: &dyn FileSystem, file: &File) -> Result<u128> {
        let hashed = self.pass().hashed;
        if hashed < file.size {
            let mut rest = io::BufReader::with_capacity(256 << 10, self.around(system.open(file)?));
            rest.seek(SeekFrom::Start(hashed))
                .and_then(|_| io::copy(&mut rest, &mut io::sink()))
                .map_err(format::unreadable)?;
        }
        Ok(self.pass().hash.digest128())
    }

    fn pass(&self) -> MutexGuard<'_, Pass> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Metered {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let (read, mut pass) = (self.content.read(into), self.meter.pass());
        let length =
            read.map_err(|cause| io::Error::other(pass.fault.insert(format::unreadable(cause)).clone()))?;
        let fresh = pass
            .hashed
            .checked_sub(self.at)
            .and_then(|seen| into[..length].get(seen.try_into().ok()?..))
            .unwrap_or_default();
        pass.hash.update(fresh);
        (pass.hashed, pass.bytes, self.at) =
            (pass.hashed + fresh.len() as u64, pass.bytes + length as u64, self.at + length as u64);
        Ok(length)
    }
}

impl Seek for Metered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.content.seek(to).inspect(|at| self.at = *at)
    }
}
