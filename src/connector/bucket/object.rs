//! One version of one object, read in ranges.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    time::Duration,
};

use futures::TryStreamExt;
use object_store::{GetOptions, path::Path};
use tokio::task::JoinHandle;

use super::{ANSWER_WITHIN, Bucket};
use crate::{
    connector::File,
    data::{Error, Kind, Result},
};

/// A range starts small, which suits previews and jumps, and doubles while reading goes straight on.
const RANGE_BYTES: Range<u64> = (1 << 20)..(8 << 20);
/// How many times in a row a range is asked for again without any of it arriving.
const RESUMES: u32 = 5;

pub struct Object {
    version: Version,
    size: u64,
    at: u64,
    /// The range in hand, and where it starts.
    held: (u64, Vec<u8>),
    ahead: Option<Fetch>,
}

#[derive(Clone)]
struct Version {
    bucket: Bucket,
    location: Path,
    tag: Option<String>,
}

struct Fetch(Range<u64>, JoinHandle<Result<Vec<u8>>>);

impl Drop for Fetch {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl Version {
    async fn fetch(self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut bytes, mut fruitless) = (Vec::with_capacity((range.end - range.start) as usize), 0);
        loop {
            let had = bytes.len();
            let outcome = self.fetch_rest(range.start + had as u64..range.end, &mut bytes).await;
            fruitless = if bytes.len() > had { 0 } else { fruitless + 1 };
            match outcome {
                _ if bytes.len() as u64 == range.end - range.start => return Ok(bytes),
                Err(error) if error.kind != Kind::Unavailable || fruitless > RESUMES => return Err(error),
                Ok(()) => return Err(Error::input("the store sent another length than was asked for")),
                Err(_) => tokio::time::sleep(Duration::from_millis(50 << fruitless)).await,
            }
        }
    }

    async fn fetch_rest(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> Result<()> {
        let (bucket, options) = (
            &self.bucket,
            GetOptions { if_match: self.tag.clone(), range: Some(range.into()), ..GetOptions::default() },
        );
        let mut body = bucket
            .answer(2 * ANSWER_WITHIN, "read", bucket.store.get_opts(&self.location, options))
            .await?
            .into_stream();
        while let Some(piece) = bucket.answer(2 * ANSWER_WITHIN, "read", body.try_next()).await? {
            bytes.extend_from_slice(&piece);
        }
        Ok(())
    }
}

impl Object {
    pub fn open(bucket: Bucket, location: Path, file: &File) -> Self {
        let version =
            Version { bucket, location, tag: file.version.starts_with('"').then(|| file.version.clone()) };
        let mut object = Self { version, size: file.size, at: 0, held: (0, Vec::new()), ahead: None };
        object.ahead = Some(object.start(0, RANGE_BYTES.start));
        object
    }

    fn start(&self, from: u64, length: u64) -> Fetch {
        let range = from..self.size.min(from + length.clamp(RANGE_BYTES.start, RANGE_BYTES.end));
        Fetch(range.clone(), self.version.bucket.runtime.handle().spawn(self.version.clone().fetch(range)))
    }

    fn hold_next(&mut self) -> io::Result<()> {
        let goes_on = self.at > 0 && self.at == self.held.0 + self.held.1.len() as u64;
        let mut fetch = self
            .ahead
            .take()
            .filter(|ahead| ahead.0.contains(&self.at))
            .unwrap_or_else(|| self.start(self.at, 0));
        self.ahead = (goes_on && fetch.0.end < self.size)
            .then(|| self.start(fetch.0.end, 2 * (fetch.0.end - fetch.0.start)));
        self.held =
            (fetch.0.start, self.version.bucket.runtime.wait(&mut fetch.1)?.map_err(io::Error::other)?);
        Ok(())
    }
}

impl Read for Object {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.at >= self.size {
            return Ok(0);
        }
        if !(self.held.0..self.held.0 + self.held.1.len() as u64).contains(&self.at) {
            self.hold_next()?;
        }
        (&self.held.1[(self.at - self.held.0) as usize..])
            .read(into)
            .inspect(|length| self.at += *length as u64)
    }
}

impl Seek for Object {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
