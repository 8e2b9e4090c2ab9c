//! One sheet of a workbook, as CSV. Titles, headers and types are then found as for any table.

use std::{
    fs::File,
    io::{BufReader, Seek},
};

use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};

use super::{Options, container::Unpacked};
use crate::data::{Error, Result, words};

/// A sheet may claim any width. Up to this one, its rows are filled up to it.
const PADDED_COLUMNS: u32 = 1024;

#[derive(Clone, Copy)]
pub enum Kind {
    Xls,
    Xlsx,
    Xlsb,
    Ods,
}

impl Kind {
    pub fn of_zip(has: impl Fn(&str) -> bool) -> Option<Self> {
        let kinds = [
            (["xl/workbook.xml"; 2], Self::Xlsx),
            (["xl/workbook.bin"; 2], Self::Xlsb),
            (["content.xml", "META-INF/manifest.xml"], Self::Ods),
        ];
        kinds.into_iter().find(|(names, _)| names.iter().all(|name| has(name))).map(|(_, kind)| kind)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::input("the workbook cannot be read").caused_by(cause)
}

/// The sheet that is named, or else the first visible one with anything in it.
pub fn as_csv(file: File, kind: Kind, options: &Options) -> Result<Unpacked> {
    // A damaged workbook can make its reader panic, and that must fail only this file.
    let convert = std::panic::AssertUnwindSafe(|| convert(file, kind, options));
    std::panic::catch_unwind(convert).unwrap_or_else(|_| Err(unreadable("it is damaged")))
}

fn convert(mut file: File, kind: Kind, options: &Options) -> Result<Unpacked> {
    file.rewind().map_err(unreadable)?;
    let file = BufReader::new(file);
    let mut workbook = match kind {
        Kind::Xls => Sheets::Xls(Xls::new(file).map_err(unreadable)?),
        Kind::Xlsx => Sheets::Xlsx(Xlsx::new(file).map_err(unreadable)?),
        Kind::Xlsb => Sheets::Xlsb(Xlsb::new(file).map_err(unreadable)?),
        Kind::Ods => Sheets::Ods(Ods::new(file).map_err(unreadable)?),
    };
    let sheets: Vec<_> = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .cloned()
        .collect();
    let visible = || sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let candidates: Vec<_> = match &options.sheet {
        Some(name) => {
            let unknown = || {
                Error::input(format!(
                    "the workbook has no sheet `{name}`, but {}",
                    words::some_of(sheets.iter().map(|sheet| &sheet.name))
                ))
            };
            vec![
                sheets
                    .iter()
                    .find(|sheet| sheet.name.trim().to_lowercase() == name.to_lowercase())
                    .ok_or_else(unknown)?,
            ]
        }
        None => visible().collect(),
    };
    let mut table = Table::new()?;
    let mut name = String::new();
    let mut candidates = candidates.into_iter();
    for sheet in candidates.by_ref() {
        name.clone_from(&sheet.name);
        copy_sheet(&mut workbook, &name, &mut table)?;
        if table.row.is_some() {
            break;
        }
    }
    // One column may be a list or a cover note. With a table behind it, only the user knows which.
    if !table.has_columns {
        for sheet in candidates {
            let mut later = Table::new()?;
            copy_sheet(&mut workbook, &sheet.name, &mut later)?;
            if later.has_columns {
                let doubt = format!("sheet `{name}` may be only a cover for the table on `{}`", sheet.name);
                return Err(
                    Error::input(doubt).hint("name the one to read with `sheet`, or --sheet on import")
                );
            }
        }
    }
    Ok(Unpacked {
        input: Box::new(table.finish()?),
        name: String::new(),
        sheet: Some((name, visible().count())),
    })
}

fn copy_sheet(workbook: &mut Sheets<BufReader<File>>, name: &str, table: &mut Table) -> Result<()> {
    // Cell by cell where that can be done, since a range takes memory for every empty cell too.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
        table.width = cells.dimensions().end.1 + 1;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            table.put(cell.get_position(), &cell.get_value().clone().into())?;
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(name).map_err(unreadable)?;
    let (top, left) = range.start().unwrap_or_default();
    table.width = left + range.width() as u32;
    range
        .used_cells()
        .try_for_each(|(row, column, value)| table.put((top + row as u32, left + column as u32), value))
}

/// Cells, given row by row, on their way into a temporary file. A row keeps its number as its line.
struct Table {
    out: csv::Writer<File>,
    width: u32,
    /// The row in hand, and how many of its cells have been written.
    row: Option<u32>,
    cells: u32,
    /// Whether any row has more than one value.
    has_columns: bool,
}

impl Table {
    fn new() -> Result<Self> {
        let out = csv::WriterBuilder::new()
            .flexible(true)
            .buffer_capacity(256 << 10)
            .from_writer(tempfile::tempfile().map_err(unreadable)?);
        Ok(Self { out, width: 0, row: None, cells: 0, has_columns: false })
    }

    fn put(&mut self, (row, column): (u32, u32), value: &Data) -> Result<()> {
        if matches!(value, Data::Empty) {
            return Ok(());
        }
        if self.row.is_some_and(|current| (row, column) < (current, self.cells))
            || row > 1 << 24
            || column > 1 << 14
        {
            return Err(unreadable("its cells are out of order"));
        }
        (self.row.unwrap_or(0)..row).try_for_each(|_| self.end_row())?;
        (self.cells..column).try_for_each(|_| self.out.write_field("")).map_err(unreadable)?;
        self.has_columns |= self.row == Some(row);
        (self.row, self.cells) = (Some(row), column + 1);
        self.out.write_field(shown(value).as_bytes()).map_err(unreadable)
    }

    fn end_row(&mut self) -> Result<()> {
        let missing = if self.cells > 0 && self.width <= PADDED_COLUMNS {
            self.width.saturating_sub(self.cells)
        } else {
            0
        };
        self.cells = 0;
        self.out.write_record(std::iter::repeat_n("", missing as usize)).map_err(unreadable)
    }

    fn finish(mut self) -> Result<File> {
        self.end_row()?;
        let mut file = self.out.into_inner().map_err(unreadable)?;
        file.rewind().map(|()| file).map_err(unreadable)
    }
}

/// A cell as a spreadsheet shows it when it has no number format.
fn shown(value: &Data) -> std::borrow::Cow<'_, str> {
    match value {
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => return text.into(),
        // A spreadsheet has 15 digits. The rest is what binary arithmetic leaves behind.
        Data::Float(number) => Some(number.to_string())
            .filter(|text| text.len() <= 15)
            .unwrap_or_else(|| format!("{number:.14e}").parse().unwrap_or(*number).to_string()),
        Data::DateTime(time) if time.is_duration() || (0.0..1.0).contains(&time.as_f64()) => {
            let seconds = (time.as_f64().abs() * 86_400.0).round() as u64;
            format!(
                "{}{:02}:{:02}:{:02}",
                if time.as_f64() < 0.0 { "-" } else { "" },
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
        },
        other => other.to_string(),
    }
    .into()
}
