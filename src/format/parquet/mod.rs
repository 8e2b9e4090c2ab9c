//! Parquet, read a batch of rows at a time.

mod bind;
mod cells;
mod layout;

use std::{
    io::{self, BufReader, Read, Seek, SeekFrom},
    sync::{Arc, Mutex, PoisonError},
};

use arrow_array::RecordBatch;
pub use bind::{Binding, unfit_columns};
use bytes::Bytes;
pub use cells::print_row;
use parquet::{
    arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder},
    file::reader::{ChunkReader, Length},
};

use super::{
    CHUNK_BYTES, Chunk,
    source::{self, Content},
};
use crate::data::{Error, Field, Result, limits};

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::input("the Parquet file cannot be read").caused_by(cause)
}

pub struct Batches {
    reader: ParquetRecordBatchReader,
    rows_read: u64,
}

impl Batches {
    pub fn open(mut content: Box<dyn Content>) -> Result<(Self, Arc<[Field]>)> {
        let size = content.seek(SeekFrom::End(0)).map_err(source::unreadable)?;
        let file = Shared { content: Arc::new(Mutex::new(content)), size, at: 0 };
        let metadata = layout::read(&file).map_err(unreadable)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let fields: Arc<[Field]> =
            builder.schema().fields().iter().map(|field| cells::field(field)).collect();
        if fields.len() > limits::FIELDS {
            return Err(Error::input(format!("the file has over {} columns", limits::FIELDS)));
        }
        let widest = builder
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.total_byte_size() / group.num_rows().max(1))
            .max();
        let row_bytes = usize::try_from(widest.unwrap_or(0)).unwrap_or(0).max(8 * fields.len()).max(1);
        let reader =
            builder.with_batch_size((CHUNK_BYTES / row_bytes).clamp(1, 8192)).build().map_err(unreadable)?;
        Ok((Self { reader, rows_read: 0 }, fields))
    }

    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let batch: Option<RecordBatch> =
            source::guarded(|| self.reader.next().transpose().map_err(unreadable))?;
        Ok(batch.map(|batch| {
            let first_line = self.rows_read + 1;
            self.rows_read += batch.num_rows() as u64;
            Chunk { first_line, batch: Some(batch), ..Chunk::default() }
        }))
    }
}

/// One of several places in a file, since each column is read from its own.
#[derive(Clone)]
struct Shared {
    content: Arc<Mutex<Box<dyn Content>>>,
    size: u64,
    at: u64,
}

impl Read for Shared {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut content = self.content.lock().unwrap_or_else(PoisonError::into_inner);
        content.seek(SeekFrom::Start(self.at))?;
        content.read(into).inspect(|length| self.at += *length as u64)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Self>;

    fn get_read(&self, at: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { at, ..self.clone() }))
    }

    fn get_bytes(&self, at: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if length as u64 > self.size.saturating_sub(at) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        Self { at, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
