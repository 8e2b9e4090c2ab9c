//! Records as CSV or JSON Lines.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use super::{Reading, Table};
use crate::{
    data::{Column, Error, Field, Result, Value, json},
    parallel::Cancel,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    JsonLines,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exported {
    pub records: u64,
    /// Cells that got a `'` in front.
    pub guarded: u64,
}

impl Format {
    pub fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }
}

/// Unless it is `verbatim`, CSV gets a `'` before text that a spreadsheet would run as a formula.
pub fn write(
    reading: &Reading,
    format: Format,
    verbatim: bool,
    out: &mut dyn Write,
    cancel: &Cancel,
) -> Result<Exported> {
    let mut exported = Exported::default();
    let mut put = |(text, records, guarded): (String, usize, u64)| {
        exported =
            Exported { records: exported.records + records as u64, guarded: exported.guarded + guarded };
        out.write_all(text.as_bytes()).map_err(|cause| Error::io("cannot write the records", &cause))
    };
    put(header(reading.fields(), format, verbatim))?;
    reading.run(cancel, |table| render(table, format, verbatim), &mut put)?;
    Ok(exported)
}

/// Its text, no records, and how many cells got a `'`.
pub fn header(fields: &[Field], format: Format, verbatim: bool) -> (String, usize, u64) {
    let mut header = Csv { out: String::new(), verbatim, guarded: 0 };
    if format == Format::Csv {
        header.row(fields.iter().map(|field| (Value::Text(field.label()), true)));
    }
    (header.out, 0, header.guarded)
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

pub fn render(table: &Table, format: Format, verbatim: bool) -> (String, usize, u64) {
    let mut out = String::with_capacity(table.columns.iter().map(|column| column.bytes()).sum());
    if format == Format::JsonLines {
        let key = |label: &str| {
            let mut key = String::new();
            json::print_string(label, &mut key);
            key + ":"
        };
        let keys: Vec<String> = table.fields.iter().map(|field| key(field.label())).collect();
        for row in 0..table.rows {
            json::print_all(&mut out, ['{', '}'], keys.iter().zip(&table.columns), |(key, column), out| {
                out.push_str(key);
                json::print(column.get(row), out);
            });
            out.push('\n');
        }
        return (out, table.rows, 0);
    }
    // One look at a whole column usually shows that none of its cells needs a look of its own.
    let special = |column: &Column| {
        column
            .texts()
            .is_some_and(|texts| texts.joined().bytes().fold(false, |found, byte| found | is_special(byte)))
    };
    let careful: Vec<bool> = table.columns.iter().map(|column| special(column)).collect();
    let mut csv = Csv { out, verbatim, guarded: 0 };
    (0..table.rows).for_each(|row| {
        csv.row(table.columns.iter().map(|column| column.get(row)).zip(careful.iter().copied()))
    });
    (csv.out, table.rows, csv.guarded)
}

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
}

/// Null is nothing at all, and empty text is `""`.
struct Csv {
    out: String,
    verbatim: bool,
    guarded: u64,
}

impl Csv {
    #[inline]
    fn row<'a>(&mut self, cells: impl Iterator<Item = (Value<'a>, bool)>) {
        for (value, careful) in cells {
            match value {
                Value::Text(text) => self.text(text, careful, !self.verbatim && is_formula(text)),
                Value::Json(text) => self.text(text, true, false),
                Value::List(_) | Value::Object(_) => self.text(&value.to_string(), true, false),
                _ => value.print(&mut self.out),
            }
            self.out.push(',');
        }
        self.out.pop();
        self.out.push('\n');
    }

    #[inline]
    fn text(&mut self, text: &str, careful: bool, guard: bool) {
        if !(guard || text.is_empty() || (careful && text.bytes().any(is_special))) {
            return self.out.push_str(text);
        }
        self.guarded += u64::from(guard);
        self.out.push_str(if guard { "\"'" } else { "\"" });
        text.split_inclusive('"')
            .for_each(|piece| self.out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]));
        self.out.push('"');
    }
}

/// Phone numbers and handles start like formulas too, but cannot call or link to anything.
#[inline]
fn is_formula(text: &str) -> bool {
    let calls = |rest: &[u8]| {
        rest.iter()
            .position(u8::is_ascii_alphabetic)
            .is_some_and(|name| rest[name..].iter().any(|byte| b"(|!".contains(byte)))
    };
    match text.as_bytes().trim_ascii_start() {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => calls(rest),
        _ => false,
    }
}
