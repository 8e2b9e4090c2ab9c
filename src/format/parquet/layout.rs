//! Chooses the Arrow types that a file's columns are read as.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::Type as Physical,
    errors::Result,
    file::reader::ChunkReader,
};

/// Parquet's own types are few, and the writer's notes would bring back every layout that Arrow
/// has. So of those notes only the units of durations are kept.
pub fn read(file: &impl ChunkReader) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(file, options.clone())?;
    let noted = ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new()).ok();
    let mut leaves = plain.parquet_schema().columns().iter().map(|column| column.physical_type());
    let field = |(at, field): (usize, &FieldRef)| {
        let (own, noted) =
            (widened(field, &mut leaves), noted.as_ref().and_then(|noted| noted.schema().fields().get(at)));
        noted.filter(|noted| matches!(noted.data_type(), DataType::Duration(_))).cloned().unwrap_or(own)
    };
    let schema = Schema::new(plain.schema().fields().iter().enumerate().map(field).collect::<Vec<_>>());
    match schema.fields() == plain.schema().fields() {
        true => Ok(plain),
        false => {
            ArrowReaderMetadata::try_new(plain.metadata().clone(), options.with_schema(Arc::new(schema)))
        }
    }
}

/// Spark's INT96 instants reach the year 9999, and as nanoseconds they would wrap round after 2262.
fn widened(field: &FieldRef, leaves: &mut dyn Iterator<Item = Physical>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::List(item) => DataType::List(widened(item, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(widened(entries, leaves), *sorted),
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|member| widened(member, leaves)).collect())
        }
        _ if leaves.next() == Some(Physical::INT96) => {
            DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}
