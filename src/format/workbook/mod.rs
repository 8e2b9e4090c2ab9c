//! One sheet of a workbook, as CSV. Titles, headers and types are then found as for any table.

mod sheets;

use std::io::{BufReader, Seek, Write};

use calamine::{Data, DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};

use super::{
    Options,
    source::{self, Content, Input},
};
use crate::{
    data::{Error, Field, Result, Value, words},
    parallel::Flow,
};

/// A sheet may claim any width. Up to this one, its rows are filled up to it.
const PADDED_COLUMNS: u32 = 1024;

type Workbook = Sheets<BufReader<Box<dyn Content>>>;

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

type Detected = Vec<(&'static str, String)>;

/// Also says which sheet is read, if the workbook has others.
pub fn as_csv(
    mut file: Box<dyn Content>,
    kind: Kind,
    options: &Options,
    known: &[Field],
) -> Result<(Input, Detected)> {
    file.rewind().map_err(unreadable)?;
    let file = BufReader::with_capacity(64 << 10, file);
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
    let visible: Vec<_> = sheets
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.as_str())
        .collect();
    let chosen = match (options.sheet.as_deref().filter(|name| *name != sheets::ALL), visible.as_slice()) {
        (Some(name), _) => {
            let named = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == name.to_lowercase());
            let others = || words::some_of(sheets.iter().map(|sheet| &sheet.name));
            vec![(
                named
                    .ok_or_else(|| {
                        Error::input(format!("the workbook has no sheet `{name}`, but {}", others()))
                    })?
                    .name
                    .clone(),
                0,
            )]
        }
        (None, []) => return Err(Error::input("the workbook has no visible sheet")),
        (None, [only]) => vec![((*only).to_owned(), 0)],
        (None, several) => sheets::choose(&mut workbook, several, known, options.sheet.is_some())?,
    };
    let detected = [("sheet", chosen[0].0.clone()), ("sheets", words::some_of(&visible))]
        .into_iter()
        .filter(|_| visible.len() > 1)
        .collect();
    let copy = move |out: &mut dyn Write| {
        for (name, first_row) in chosen {
            let mut table = Table {
                out: csv::WriterBuilder::new().flexible(true).from_writer(&mut *out),
                width: 0,
                row: None,
                cells: 0,
            };
            each_cell(&mut workbook, &name, |(row, column), width, text| {
                table.width = width;
                row.checked_sub(first_row)
                    .map_or(Ok(()), |row| table.put((row, column), text))
                    .map(|()| Flow::More)
            })?;
            table.end_row()?;
            table.out.flush().map_err(unreadable)?;
        }
        Ok(())
    };
    Ok((source::piped(copy)?, detected))
}

/// Hands over each cell that has a value, row by row, with its position and the sheet's width.
fn each_cell(
    workbook: &mut Workbook,
    name: &str,
    mut take: impl FnMut((u32, u32), u32, &str) -> Result<Flow>,
) -> Result<()> {
    // Cell by cell where that can be done, since a range takes memory for every empty cell too.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
        let (width, mut flow) = (cells.dimensions().end.1.saturating_add(1), Flow::More);
        // A code such as 00501 is often a number with a format of zeros.
        let zeros = |style: &calamine::Style| {
            style
                .number_format
                .as_ref()
                .map(|format| &format.format_code)
                .filter(|code| code.bytes().all(|byte| byte == b'0'))
                .map_or(0, |code| code.len())
        };
        let padding: Vec<usize> = cells.styles().iter().map(zeros).collect();
        while flow == Flow::More
            && let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)?
        {
            flow = match cell.get_value() {
                DataRef::Float(number) if number.fract() == 0.0 && (0.0..1e15).contains(number) => match (
                    itoa::Buffer::new().format(*number as u64),
                    padding.get(style).copied().unwrap_or(0),
                ) {
                    (digits, length) if digits.len() < length => {
                        take(cell.get_position(), width, &format!("{digits:0>length$}"))?
                    }
                    (digits, _) => take(cell.get_position(), width, digits)?,
                },
                DataRef::Empty => Flow::More,
                DataRef::SharedString(text) => take(cell.get_position(), width, text)?,
                DataRef::String(text) => take(cell.get_position(), width, text)?,
                other => take(cell.get_position(), width, &shown(&other.clone().into()))?,
            };
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(name).map_err(unreadable)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        if take((top + row as u32, left + column as u32), left + range.width() as u32, &shown(value))?
            == Flow::Enough
        {
            break;
        }
    }
    Ok(())
}

/// Cells, given row by row, on their way out as CSV. A row keeps its number as its line.
struct Table<'a> {
    out: csv::Writer<&'a mut dyn Write>,
    width: u32,
    /// The row in hand, and how many of its cells have been written.
    row: Option<u32>,
    cells: u32,
}

impl Table<'_> {
    fn put(&mut self, (row, column): (u32, u32), text: &str) -> Result<()> {
        if self.row.is_some_and(|current| (row, column) < (current, self.cells))
            || row > 1 << 24
            || column > 1 << 14
        {
            return Err(unreadable("its cells are out of order"));
        }
        (self.row.unwrap_or(0)..row).try_for_each(|_| self.end_row())?;
        (self.cells..column).try_for_each(|_| self.out.write_field("")).map_err(unreadable)?;

        (self.row, self.cells) = (Some(row), column + 1);
        self.out.write_field(text).map_err(unreadable)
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
}

/// A cell as a spreadsheet shows it when it has no number format.
fn shown(value: &Data) -> std::borrow::Cow<'_, str> {
    match value {
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => return text.into(),
        // A spreadsheet has 15 digits. The rest is what binary arithmetic leaves behind.
        Data::Float(number) => Some(Value::Double(*number).to_string())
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
