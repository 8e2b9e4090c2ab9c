//! What passes between the stages, as an Arrow stream with a batch for each parcel.
//!
//! Contributions travel as whole segments, which are already sorted by id and compressed. Spark
//! sees only which part a parcel is for.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Read, Write},
    sync::{Arc, LazyLock},
};

use arrow_array::{
    Int64Array, LargeBinaryArray, LargeStringArray, RecordBatch, cast::AsArray, types::Int64Type,
};
use arrow_ipc::{reader::StreamReader, writer::StreamWriter};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::{
    data::{Error, Reject, Result},
    engine::Tally,
    query::export::arrow::Digits,
    store::segment::Info,
};

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let fields =
        [("part", DataType::Int64), ("label", DataType::LargeUtf8), ("bytes", DataType::LargeBinary)];
    Arc::new(Schema::new(Vec::from(fields.map(|(name, ty)| Field::new(name, ty, false)))))
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Label {
    /// The parcel's bytes are a segment of this entity.
    Segment(u64, Info),
    Rejects(u64, Vec<Reject>),
    Notice(Notice),
    /// What came of a share of each of some files.
    Tallies(Vec<Tally>),
}

/// What every part has to know of a task.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Notice {
    /// Readings that were given up, because the file's encoding was mistaken.
    pub void: BTreeSet<u64>,
    /// By number, the columns that have values, so that all parts get the same Parquet schema.
    pub columns: BTreeMap<u64, Digits>,
}

impl Notice {
    pub fn add(&mut self, columns: impl IntoIterator<Item = (u64, Digits)>) {
        for (number, digits) in columns {
            let known = self.columns.entry(number).or_default();
            *known = known.and(digits);
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::input("a stream of parcels is broken").caused_by(cause)
}

pub struct Writer<W: Write>(StreamWriter<W>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        StreamWriter::try_new(out, &SCHEMA).map(Self).map_err(broken)
    }

    pub fn put(&mut self, part: usize, label: &Label, bytes: &[u8]) -> Result<()> {
        let label = LargeStringArray::from(vec![serde_json::to_string(label).map_err(broken)?]);
        let columns = vec![
            Arc::new(Int64Array::from(vec![part as i64])) as _,
            Arc::new(label) as _,
            Arc::new(LargeBinaryArray::from_vec(vec![bytes])) as _,
        ];
        RecordBatch::try_new(SCHEMA.clone(), columns).and_then(|batch| self.0.write(&batch)).map_err(broken)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.finish().and_then(|()| self.0.flush()).map_err(broken)
    }
}

/// Hands over each parcel, and checks that it is for `part`.
pub fn read(input: impl Read, part: usize, mut take: impl FnMut(Label, &[u8]) -> Result<()>) -> Result<()> {
    for batch in StreamReader::try_new(input, None).map_err(broken)? {
        let batch = batch.map_err(broken)?;
        if batch.schema() != *SCHEMA
            || batch.num_rows() != 1
            || batch.column(0).as_primitive::<Int64Type>().value(0) != part as i64
        {
            return Err(broken(format!("a parcel is not for part {part}")));
        }
        let label = serde_json::from_str(batch.column(1).as_string::<i64>().value(0)).map_err(broken)?;
        take(label, batch.column(2).as_binary::<i64>().value(0))?;
    }
    Ok(())
}
