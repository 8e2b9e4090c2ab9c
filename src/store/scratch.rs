//! Segments in a temporary file, for a sort or a dry run.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use super::segment::{Block, Index, Info, Segment, Shelf, Stream};
use crate::data::{Error, Result};

#[derive(Default)]
pub struct Scratch(Mutex<ScratchFile>);

#[derive(Default)]
struct ScratchFile {
    file: Option<File>,
    /// Where each segment's ids and values start.
    starts: Vec<[u64; 2]>,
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
        let mut index = Index::default();
        blocks.iter().for_each(|block| index.push(block));
        let mut scratch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut append = || {
            let file = match &mut scratch.file {
                Some(file) => file,
                unopened => unopened.insert(tempfile::tempfile()?),
            };
            let ids = file.seek(SeekFrom::End(0))?;
            blocks.iter().try_for_each(|block| file.write_all(&block.ids))?;
            let values = file.stream_position()?;
            blocks.iter().try_for_each(|block| file.write_all(&block.values)).map(|()| [ids, values])
        };
        let starts = append().map_err(failed)?;
        scratch.starts.push(starts);
        let info = Info { rows: blocks.iter().map(|block| block.rows as u64).sum(), ..info };
        Ok(Arc::new(Segment { shelf: self.clone(), number: scratch.starts.len() as u64 - 1, info, index }))
    }
}
