//! Records as an Excel workbook. What a cell cannot hold as a number or a date becomes text, whole.

use std::io::{self, Seek, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::unwritable;
use crate::{
    data::{Error, Result, Value, time, words},
    parallel::Cancel,
    query::{Records, Table},
};

/// One row of the sheet is the header.
const MOST_RECORDS: u64 = (1 << 20) - 1;
/// Excel keeps 15 digits of a number.
const TOO_PRECISE: u128 = 10_u128.pow(15);
/// The serial number of 1970-01-01, and of 1900-03-01, before which Excel's calendar is wrong.
const EPOCH: f64 = 25_569.0;
const FIRST_TRUE_DAY: f64 = 61.0;

fn put(
    sheet: &mut Worksheet,
    row: u32,
    column: u16,
    value: Value<'_>,
    [date, instant]: &[Format; 2],
) -> Result<(), XlsxError> {
    let serial = value
        .as_instant()
        .map(|micros| micros as f64 / time::DAY as f64 + EPOCH)
        .filter(|day| *day >= FIRST_TRUE_DAY);
    let fits =
        value.as_decimal().is_none_or(|number| number.normalize().mantissa().unsigned_abs() < TOO_PRECISE);
    match (value, serial, value.as_double().filter(|_| fits)) {
        (Value::Null, ..) => return Ok(()),
        (Value::Boolean(boolean), ..) => sheet.write_boolean(row, column, boolean),
        (Value::Date(_), Some(day), _) => sheet.write_number_with_format(row, column, day, date),
        (_, Some(day), _) => sheet.write_number_with_format(row, column, day, instant),
        (.., Some(number)) => sheet.write_number(row, column, number),
        _ => sheet.write_string(row, column, value.to_string()),
    }
    .map(drop)
}

/// Returns how many records there were.
pub fn write(records: &impl Records, out: &mut dyn Write, cancel: &Cancel) -> Result<u64> {
    let count = records.count(cancel)?;
    if count > MOST_RECORDS {
        return Err(Error::input(format!(
            "a sheet holds {}, and there are {}",
            words::count(MOST_RECORDS, "record"),
            words::grouped(count)
        ))
        .hint("filter them, or write Parquet or CSV"));
    }
    let failed = |cause: XlsxError| Error::input("cannot write the workbook").caused_by(cause);
    let formats = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"].map(|pattern| Format::new().set_num_format(pattern));
    let (mut workbook, bold, mut row) = (Workbook::new(), Format::new().set_bold(), 0);
    let sheet = workbook
        .use_zip_large_file(count > MOST_RECORDS / 2)
        .add_worksheet_with_constant_memory()
        .map_err(failed)?;
    sheet.set_freeze_panes(1, 0).map_err(failed)?;
    for (column, field) in (0..).zip(records.fields().iter()) {
        let width = (field.label().chars().count() + 2).clamp(if field.ty.is_number() { 12 } else { 20 }, 50);
        sheet.set_column_width(column, width as f64).map_err(failed)?;
        sheet.write_string_with_format(0, column, field.label(), &bold).map_err(failed)?;
    }
    records.run(cancel, Table::clone, |table| {
        for at in 0..table.rows {
            row += 1;
            for ((place, column), field) in (0..).zip(&table.columns).zip(table.fields.iter()) {
                put(sheet, row, place, column.get(at), &formats).map_err(|cause| {
                    Error::input(format!(
                        "cannot write the `{}` of `{}`",
                        field.label(),
                        table.columns[0].get(at)
                    ))
                    .caused_by(cause)
                })?;
            }
        }
        Ok(())
    })?;
    let mut file = tempfile::tempfile().map_err(unwritable)?;
    workbook.save_to_writer(&mut file).map_err(failed)?;
    file.rewind().and_then(|()| io::copy(&mut file, out)).map_err(unwritable).map(|_| row.into())
}
