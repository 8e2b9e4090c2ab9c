//! The first rows of a file, and what they suggest about its delimiter and its header.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{Cells, Dialect};
use crate::{
    data::{Result, Type, limits, number::Mark, spelling},
    format::{
        evidence::Evidence,
        text::{Text, line_breaks},
    },
    model::names,
};

const SAMPLE_BYTES: usize = 32 << 10;
/// How many rows can stand above a header that is not pointed out.
const TITLE_ROWS: usize = 30;

/// The start of a file, read with one delimiter.
pub struct Sample {
    pub dialect: Dialect,
    pub spans: Vec<Range<usize>>,
    lines: Vec<u64>,
    /// How many columns on the left are empty throughout.
    margin: usize,
    pub cells: Cells,
    /// The commonest number of cells in a row, and how many rows have it.
    pub usual: (usize, usize),
}

impl Sample {
    pub fn read(text: &mut Text, dialect: Dialect) -> Result<Self> {
        let mut bytes = SAMPLE_BYTES;
        let head = loop {
            text.fill(bytes)?;
            let head = &text.buffer()[..text.buffer().floor_char_boundary(bytes)];
            let all = text.ended() && head.len() == text.buffer().len();
            match dialect.last_row_end(head) {
                (_, None) if all => break head,
                (Some(end), _)
                    if bytes >= 32 * SAMPLE_BYTES || line_breaks(&head[..end]) > TITLE_ROWS as u64 =>
                {
                    break &head[..end];
                }
                (end, _) if all || bytes > limits::ROW_BYTES => break &head[..end.unwrap_or(0)],
                _ => bytes *= 4,
            }
        };
        let (spans, cells) = dialect.split(head, |_, _| false);
        let mut widths = HashMap::<usize, usize>::new();
        (0..cells.len()).for_each(|row| *widths.entry(cells.row(row).len()).or_default() += 1);
        // Titles and notes are one cell wide, and in a short file they can outnumber the rows.
        let usual = widths
            .into_iter()
            .max_by_key(|&(width, rows)| (width > 1 && rows > 1 && rows * 8 > cells.len(), rows, width));
        let mut line = (0, 0);
        let lines = spans
            .iter()
            .map(|span| {
                line = (line.0 + line_breaks(&head[line.1..span.start]), span.start);
                line.0
            })
            .collect();
        let margin = (0..cells.len())
            .filter_map(|row| cells.row(row).position(|cell| !cell.trim().is_empty()))
            .min()
            .unwrap_or(0);
        Ok(Self { dialect, margin, lines, spans, usual: usual.unwrap_or_default(), cells })
    }

    /// The right delimiter shows the names that are expected, or else gives a header and rows of one width.
    pub fn merit(&self, labels: &HashSet<String>) -> impl Ord + use<> {
        let (width, rows) = self.usual;
        let first = self.first_of_table();
        let quotes_in_header =
            first < self.cells.len() && self.cells.row(first).any(|cell| cell.ends_with('"'));
        let headed =
            first < self.cells.len() && self.cells.row(first).len() > 1 && !self.looks_like_data(first);
        let named = self.named_header(labels).map_or(0, |(_, matches)| matches);
        (named, width > 1 && !quotes_in_header, headed, rows * 10 / self.cells.len().max(1), width)
    }

    /// The row that has most of the expected names, and how many it has.
    pub fn named_header(&self, labels: &HashSet<String>) -> Option<(usize, usize)> {
        let matches = |row| {
            self.cells
                .row(row)
                .map(names::folded)
                .filter(|cell| !cell.is_empty() && labels.contains(cell))
                .collect::<HashSet<_>>()
                .len()
        };
        let rows = 0..self.cells.len().min(TITLE_ROWS).min(labels.len() * TITLE_ROWS);
        rows.rev()
            .map(|row| (row, matches(row)))
            .max_by_key(|(_, matches)| *matches)
            // One name could be a value that happens to match, and the rows above it would be lost.
            .filter(|&(row, matches)| {
                matches > 1 || (matches == 1 && (row <= self.first_of_table() || self.cells.width(row) == 1))
            })
    }

    /// The first row that is no title.
    pub fn first_of_table(&self) -> usize {
        let (rows, widths) =
            (self.cells.len().min(TITLE_ROWS), (0..self.cells.len()).map(|row| self.cells.width(row)));
        let table = widths.filter(|width| *width <= self.usual.0).max().unwrap_or(0);
        (0..rows)
            .find(|&row| !self.is_narrow_title(row, table) && !self.is_wide_title(row, table))
            .unwrap_or(0)
    }

    /// Most titles are narrower than the table. So is the header of one column whose values have commas.
    fn is_narrow_title(&self, row: usize, table: usize) -> bool {
        let (width, mut later) = (self.cells.width(row), row + 1..self.cells.len().min(TITLE_ROWS + 1));
        let Some(next) = later.find(|&next| self.cells.width(next) > width).filter(|_| width < table) else {
            return false;
        };
        let gap_follows = (row..next).any(|row| self.blank_after(row));
        if width > self.margin + 1 {
            let sparse = width * 2 <= table || gap_follows || self.cells.row(row).len() < table;
            return sparse
                && (next..self.cells.len().min(row + 4)).any(|next| self.is_header(next, table))
                && (self.has_typed_column() || gap_follows);
        }
        let is_prose =
            self.cells.row(next).skip(1).all(|cell| cell.starts_with(' ')) && !self.has_typed_column();
        gap_follows
            || !(is_prose
                || (self.looks_like_data(next) && !self.cells.get(row, self.margin).trim().contains(' ')))
    }

    fn blank_after(&self, row: usize) -> bool {
        self.lines[row + 1] > self.lines[row] + 1
            && !self.cells.row(row).any(|cell| cell.contains(['\n', '\r']))
    }

    /// One that is as wide as the table shows by being a poor header with a good one below it.
    fn is_wide_title(&self, row: usize, table: usize) -> bool {
        let (next, first) = (row + 1, self.cells.get(row, 0));
        let is_comment = first.starts_with("# ")
            && self.cells.row(row).len() > 1
            && !self.cells.get(row, 1).trim().is_empty()
            && self.cells.get(row, 1).starts_with(' ');
        let is_poor = self
            .cells
            .row(row)
            .take(table)
            .skip(self.margin + 1)
            .any(|cell| cell.trim().is_empty() || type_of(cell) != Type::String);
        let heads_values = |column| {
            let below = self.evidence(column, next + 1..self.cells.len()).verdict(Some(Mark::Point)).0;
            below != Type::String && !spelling::is_missing(self.cells.get(next, column).trim())
        };
        next + 1 < self.cells.len()
            && (is_comment
                || (is_poor
                    && next + 2 < self.cells.len()
                    && self.is_header(next, table)
                    && (0..table).any(heads_values)))
    }

    fn is_header(&self, row: usize, table: usize) -> bool {
        self.cells.width(row) >= table
            && self
                .cells
                .row(row)
                .take(table)
                .skip(self.margin)
                .all(|cell| !spelling::is_missing(cell.trim()) && type_of(cell) == Type::String)
    }

    fn has_typed_column(&self) -> bool {
        self.cells
            .len()
            .checked_sub(1)
            .is_some_and(|last| self.cells.row(last).any(|cell| type_of(cell) != Type::String))
    }

    /// Whether a row has numbers, dates or addresses wherever the rows below do. Years are common headers.
    pub fn looks_like_data(&self, row: usize) -> bool {
        let (kind, below) =
            (|ty: &Type| (ty.is_number(), ty.is_time()), row + 1..self.cells.len().min(row + 50));
        let kinds =
            self.cells.row(row).enumerate().map(|(column, cell)| {
                (cell.trim(), kind(&self.evidence(column, below.clone()).verdict(None).0))
            });
        let typed: Vec<_> = kinds
            .filter(|(cell, kind)| (kind.0 || kind.1) && !spelling::is_missing(cell) && *cell != "\\N")
            .collect();
        let is_year = |cell: &str| cell.parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
        let is_address = |cell: &str| {
            !cell.contains(' ')
                && (cell.contains("://")
                    || cell
                        .split_once('@')
                        .is_some_and(|(name, host)| !name.is_empty() && host.contains('.')))
        };
        typed.iter().all(|(cell, below)| kind(&type_of(cell)) == *below)
            && (typed.iter().any(|(cell, _)| !is_year(cell))
                || self.cells.row(row).any(|cell| is_address(cell.trim())))
    }

    /// Whether a cell of a row comes again in its column, as a value would and a header wouldn't.
    pub fn recurs_below(&self, row: usize) -> bool {
        let same = |other: usize| {
            self.cells
                .row(row)
                .zip(self.cells.row(other))
                .filter(|(own, other)| own == other && !own.trim().is_empty())
                .count()
        };
        let counts: Vec<usize> = (row + 1..self.cells.len())
            .map(same)
            .filter(|same| (1..self.cells.width(row)).contains(same))
            .collect();
        // Once can be chance, as in a column `type` with the value `type`.
        counts.len() > 1 && counts.len() * 5 >= self.cells.len() - row && !self.has_typed_column()
    }

    pub fn evidence(&self, column: usize, rows: Range<usize>) -> Evidence {
        let mut evidence = Evidence::default();
        rows.for_each(|row| evidence.observe(self.cells.get(row, column)));
        evidence
    }
}

fn type_of(cell: &str) -> Type {
    let mut evidence = Evidence::default();
    evidence.observe(cell);
    evidence.undecided_date().unwrap_or_else(|| evidence.verdict(Some(Mark::Point)).0)
}
