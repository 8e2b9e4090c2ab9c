//! Works out a file's delimiter and header from its first rows.

use std::collections::{HashMap, HashSet};

use super::{Cells, Dialect, Layout};
use crate::{
    data::{Error, Field, Result, Type, limits, words},
    format::{
        Options,
        evidence::Evidence,
        options::Header,
        text::{Text, line_breaks},
    },
    model::names,
};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: usize = 32 << 10;
/// How many rows can stand above a header that is not pointed out.
const TITLE_ROWS: usize = 30;

/// The start of a file, read with one delimiter.
struct Sample {
    dialect: Dialect,
    spans: Vec<std::ops::Range<usize>>,
    cells: Cells,
    /// The commonest number of cells in a row, and how many rows have it.
    usual: (usize, usize),
}

impl Layout {
    /// Leaves `text` at the first row of data.
    pub fn detect(text: &mut Text, options: &Options, known: &[Field]) -> Result<Self> {
        let first_line = text.buffer().split(['\n', '\r']).next().unwrap_or_default();
        let hinted = match first_line.trim_matches('"').as_bytes() {
            [s, e, p, b'=', delimiter, rest @ ..]
                if [*s, *e, *p].eq_ignore_ascii_case(b"sep")
                    && delimiter.is_ascii()
                    && rest.iter().all(|b| b == delimiter) =>
            {
                Some(*delimiter)
            }
            _ => None,
        };
        let skipped = match options.header {
            Some(Header::OnLine(line)) => start_of_line(text.buffer(), line),
            _ => 0,
        };
        text.take(skipped.max(hinted.map_or(0, |_| first_line.len())));

        let labels: HashSet<_> =
            known.iter().flat_map(|field| [field.label(), &field.name]).map(names::folded).collect();
        let mut samples = Vec::new();
        for delimiter in options.delimiter.or(hinted).map_or(DELIMITERS.to_vec(), |given| vec![given]) {
            if samples.is_empty() || text.buffer().as_bytes().contains(&delimiter) {
                samples.push(Sample::read(text, Dialect { delimiter, quote: options.quote })?);
            }
        }
        let sample = samples
            .into_iter()
            .rev()
            .max_by_key(|sample| sample.merit(&labels))
            .expect("there is a delimiter");
        let first = match options.header {
            Some(_) => 0,
            None => sample.named_header(&labels).map_or_else(|| sample.first_of_table(), |(row, _)| row),
        };
        let has_header = first < sample.cells.len()
            && match options.header {
                Some(header) => header != Header::None,
                None if sample.named_header(&labels).is_some() => true,
                None => {
                    !known.iter().any(|field| field.label() == "column_1") && !sample.looks_like_data(first)
                }
            };
        let header: Vec<String> =
            if has_header { sample.cells.row(first).map(String::from).collect() } else { Vec::new() };
        let width = if has_header { header.len() } else { sample.usual.0.max(known.len()) };
        if width > limits::FIELDS {
            return Err(Error::input(format!(
                "the file has {}, and the limit is {}",
                words::count(width, "column"),
                words::grouped(limits::FIELDS as u64)
            )));
        }
        let span = sample.spans.get(first).cloned().unwrap_or_default();
        let header_line = has_header.then(|| text.line_at(span.start));
        text.take(if has_header { span.end } else { span.start });
        let data = first + usize::from(has_header);
        let evidence = (0..width).map(|column| sample.evidence(column, data..sample.cells.len())).collect();
        Ok(Self {
            dialect: sample.dialect,
            names: distinct_names(&header, width),
            header,
            header_line,
            sample: evidence,
        })
    }
}

fn start_of_line(text: &str, line: u64) -> usize {
    let ends = text
        .match_indices(['\n', '\r'])
        .map(|(at, _)| at + 1)
        .filter(|&end| !text[end - 1..].starts_with("\r\n"));
    std::iter::once(0).chain(ends).nth(line.saturating_sub(1) as usize).unwrap_or(text.len())
}

fn distinct_names(header: &[String], width: usize) -> Vec<String> {
    let written: HashSet<_> = header.iter().map(|cell| cell.trim().to_lowercase()).collect();
    let mut taken = HashSet::new();
    let name_of = |column: usize| {
        let cell = header.get(column).map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
        let base = cell.map_or_else(|| format!("column_{}", column + 1), String::from);
        // A made-up name must not take one that a later column has in writing.
        let name = names::unused(&base, |name| {
            let lower = name.to_lowercase();
            taken.contains(&lower) || (Some(name) != cell && written.contains(&lower))
        });
        taken.insert(name.to_lowercase());
        name
    };
    (0..width).map(name_of).collect()
}

impl Sample {
    fn read(text: &mut Text, dialect: Dialect) -> Result<Self> {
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
        Ok(Self { dialect, spans, usual: usual.unwrap_or_default(), cells })
    }

    /// The right delimiter shows the names that are expected, or else gives a header and rows of one width.
    fn merit(&self, labels: &HashSet<String>) -> impl Ord + use<> {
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
    fn named_header(&self, labels: &HashSet<String>) -> Option<(usize, usize)> {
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
            .filter(|(_, matches)| *matches > 0)
    }

    /// The first row that is no title. A title is narrower than the table, and mostly empty.
    fn first_of_table(&self) -> usize {
        let rows = self.cells.len().min(TITLE_ROWS);
        let table = (0..self.cells.len())
            .map(|row| self.cells.width(row))
            .filter(|width| *width <= self.usual.0)
            .max()
            .unwrap_or(0);
        let is_header = |row: usize| {
            self.cells.width(row) >= table && self.cells.row(row).all(|cell| type_of(cell) == Type::String)
        };
        let is_title = |row: usize| {
            let width = self.cells.width(row);
            let gap_follows =
                self.spans.get(row + 1).is_some_and(|next| next.start - self.spans[row].end > 2);
            width < table
                && (width == 1
                    || ((width * 2 <= table || gap_follows || self.cells.row(row).len() < table)
                        && (row + 1..rows.min(row + 4)).any(is_header)
                        && self.has_typed_column()))
        };
        (0..rows).find(|&row| !is_title(row)).unwrap_or(0)
    }

    fn has_typed_column(&self) -> bool {
        self.cells
            .len()
            .checked_sub(1)
            .is_some_and(|last| self.cells.row(last).any(|cell| type_of(cell) != Type::String))
    }

    /// Whether a row has numbers and dates wherever the rows below do. Years are common headers.
    fn looks_like_data(&self, row: usize) -> bool {
        let kind = |ty: &Type| (ty.is_number(), ty.is_time());
        let below = |column| self.evidence(column, row + 1..self.cells.len().min(row + 50)).verdict(None).0;
        let typed: Vec<_> = self
            .cells
            .row(row)
            .enumerate()
            .map(|(column, cell)| (cell.trim(), kind(&below(column))))
            .filter(|(_, kind)| kind.0 || kind.1)
            .collect();
        let is_year = |cell: &str| cell.parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
        typed.iter().all(|(cell, below)| kind(&type_of(cell)) == *below)
            && typed.iter().any(|(cell, _)| !is_year(cell))
    }

    fn evidence(&self, column: usize, rows: std::ops::Range<usize>) -> Evidence {
        let mut evidence = Evidence::default();
        rows.for_each(|row| evidence.observe(self.cells.get(row, column)));
        evidence
    }
}

fn type_of(cell: &str) -> Type {
    let mut evidence = Evidence::default();
    evidence.observe(cell);
    evidence.undecided_date().unwrap_or_else(|| evidence.verdict(Some(crate::data::number::Mark::Point)).0)
}
