//! Segments in a temporary file, for a sort, a dry run or a part of a Spark job.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use super::segment::{Block, Info, Segment, Shelf, Stream, packed};
use crate::data::{Error, Result};

#[derive(Default)]
pub struct Scratch(Mutex<ScratchFile>);

#[derive(Default)]
struct ScratchFile {
    file: Option<File>,
    /// Where each segment's streams start.
    starts: Vec<[u64; 3]>,
}

fn failed(cause: io::Error) -> Error {
    Error::io("cannot use a temporary file", &cause).hint("free some space in TMPDIR, or point it elsewhere")
}

impl Shelf for Scratch {
    fn read(&self, segment: u64, stream: Stream, range: Range<u64>) -> Result<Vec<u8>> {
        let scratch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = scratch.file.as_ref().expect("a segment was written before it is read");
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let start = SeekFrom::Start(scratch.starts[segment as usize][stream as usize] + range.start);
        file.seek(start).and_then(|_| file.read_exact(&mut bytes)).map_err(failed)?;
        Ok(bytes)
    }
}

impl Scratch {
    pub fn write(self: &Arc<Self>, info: Info, blocks: &[Block]) -> Result<Arc<Segment>> {
        let (info, bytes) = packed(info, blocks);
        self.adopt(info, &bytes)
    }

    /// Takes a segment that has been [`packed`].
    pub fn adopt(self: &Arc<Self>, info: Info, bytes: &[u8]) -> Result<Arc<Segment>> {
        let mut scratch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut append = || {
            let file = match &mut scratch.file {
                Some(file) => file,
                unopened => unopened.insert(tempfile::tempfile()?),
            };
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| start)
        };
        let (start, number) = (append().map_err(failed)?, scratch.starts.len() as u64);
        scratch.starts.push([start, start + info.bytes[0], start + info.bytes[0] + info.bytes[1]]);
        drop(scratch);
        Segment::open(self.clone(), number, info).map(Arc::new)
    }
}
