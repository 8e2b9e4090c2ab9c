//! Records as Parquet.

use std::io::Write;

use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::{
    arrow::{self, Digits},
    unwritable,
};
use crate::{
    data::{Error, Result},
    parallel::Cancel,
    query::{Records, Table},
};

const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 32 << 20;

/// It takes a pass of its own to find the scale that holds every decimal exactly.
fn digits(records: &impl Records, cancel: &Cancel) -> Result<Vec<Digits>> {
    let mut most = vec![Digits::default(); records.fields().len()];
    if records.fields().iter().any(|field| arrow::has_decimals(&field.ty)) {
        let measure =
            |table: &Table| table.columns.iter().map(|column| Digits::of(column)).collect::<Vec<_>>();
        records.run(cancel, measure, |found| {
            most.iter_mut().zip(found).for_each(|(most, found)| *most = most.and(found));
            Ok(())
        })?;
    }
    Ok(most)
}

/// Returns how many records there were.
pub fn write(records: &impl Records, out: &mut dyn Write, cancel: &Cancel) -> Result<u64> {
    write_with(records, &digits(records, cancel)?, out, cancel)
}

/// With room for so many digits in each field's decimals.
pub fn write_with(
    records: &impl Records,
    digits: &[Digits],
    out: &mut dyn Write,
    cancel: &Cancel,
) -> Result<u64> {
    let failed = |cause| Error::input("cannot write the records as Parquet").caused_by(cause);
    let schema = arrow::schema(records.fields(), digits);
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(64 << 10)
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_max_row_group_bytes(Some(GROUP_BYTES));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build())).map_err(failed)?;
    let mut count = 0;
    records.run(
        cancel,
        |table| arrow::batch(table, &schema),
        |batch| {
            let batch = batch?;
            count += batch.num_rows() as u64;
            writer.write(&batch).map_err(failed)?;
            out.write_all(&std::mem::take(writer.inner_mut())).map_err(unwritable)
        },
    )?;
    out.write_all(&writer.into_inner().map_err(failed)?).map_err(unwritable).map(|()| count)
}
