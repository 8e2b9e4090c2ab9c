//! Records as a file of any format.

pub mod arrow;
pub mod parquet;
mod text;
mod workbook;

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

pub use text::{header, render};

use super::Records;
use crate::{
    data::{Error, Result},
    parallel::Cancel,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
    Workbook,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exported {
    pub records: u64,
    /// Cells that got a `'` in front.
    pub guarded: u64,
}

impl Format {
    pub fn of_name(path: &Path) -> Result<Self, String> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "parquet" => Ok(Self::Parquet),
            "xlsx" => Ok(Self::Workbook),
            _ => Err("end the name in .csv, .jsonl, .parquet or .xlsx".into()),
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::JsonLines)
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::io("cannot write the records", &cause)
}

/// Unless it is `verbatim`, CSV gets a `'` before text that a spreadsheet would run as a formula.
pub fn write(
    reading: &impl Records,
    format: Format,
    verbatim: bool,
    out: &mut dyn Write,
    cancel: &Cancel,
) -> Result<Exported> {
    let whole = |records| Exported { records, guarded: 0 };
    match format {
        Format::Parquet => return parquet::write(reading, out, cancel).map(whole),
        Format::Workbook => return workbook::write(reading, out, cancel).map(whole),
        Format::Csv | Format::JsonLines => {}
    }
    let mut exported = Exported::default();
    let mut put = |(text, records, guarded): (String, usize, u64)| {
        exported =
            Exported { records: exported.records + records as u64, guarded: exported.guarded + guarded };
        out.write_all(text.as_bytes()).map_err(unwritable)
    };
    put(header(reading.fields(), format, verbatim))?;
    reading.run(cancel, |table| render(table, format, verbatim), &mut put)?;
    Ok(exported)
}

/// Has `write` fill a file that takes the place of `path` only once it is whole.
pub fn replace_file<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let failed = |cause: io::Error| Error::io(format!("cannot write {}", path.display()), &cause);
    // A link is followed, and a device or a pipe is written to as it is.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write(&mut File::options().write(true).open(path).map_err(failed)?);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft)).map_err(failed)?;
    existing
        .into_iter()
        .try_for_each(|metadata| draft.as_file().set_permissions(metadata.permissions()))
        .map_err(failed)?;
    let outcome = write(draft.as_file_mut())?;
    draft.persist(path).map(|_| outcome).map_err(|refused| failed(refused.error))
}
