//! Finds where rows and cells end.

use std::ops::Range;

use super::{Dialect, Layout};
use crate::{
    data::{
        Error, Result, Texts,
        number::{self, Mark},
    },
    format::{
        Chunk,
        text::{Text, last_line_end, line_breaks},
    },
    model::names,
};

/// The cells of some rows, without their quotes.
#[derive(Default)]
pub struct Cells {
    text: String,
    /// For each row, where its cells start, and then where another would. One byte stands between two cells.
    pub(super) bounds: Vec<u32>,
    /// The cells of each row.
    pub(super) rows: Vec<Range<usize>>,
    /// The file's last row, if it adds up the others.
    pub total: Option<usize>,
}

impl Cells {
    /// No rows yet, which will be pieces of `text`.
    pub(super) fn of_text(text: &str) -> Self {
        let mut own = String::with_capacity(text.len() * 5 / 4);
        own.push_str(text);
        Self {
            text: own,
            bounds: Vec::with_capacity(text.len() / 8),
            rows: Vec::with_capacity(text.len() / 64),
            total: None,
        }
    }

    pub(super) fn push_row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        let first = self.bounds.len();
        for cell in cells {
            self.bounds.push(self.text.len() as u32);
            self.text.push_str(cell);
            self.text.push(',');
        }
        self.rows.push(first..self.bounds.len());
        self.bounds.push(self.text.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// A cell past the end of a short row is empty.
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> &str {
        let Range { start, end } = self.rows[row];
        if start + column < end {
            &self.text[self.bounds[start + column] as usize..self.bounds[start + column + 1] as usize - 1]
        } else {
            ""
        }
    }

    pub fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.rows[row].len()).map(move |column| self.get(row, column))
    }

    /// The number of cells up to the last one with something in it.
    #[inline]
    pub fn width(&self, row: usize) -> usize {
        self.row(row)
            .rposition(|cell| {
                cell.starts_with(|c: char| c.is_ascii_graphic()) || !cell.trim_start().is_empty()
            })
            .map_or(0, |last| last + 1)
    }

    /// Whether a row is no record of a table with so many columns.
    #[inline]
    pub fn is_misfit(&self, row: usize, columns: usize) -> bool {
        (self.rows[row].len() > columns && self.width(row) > columns) || self.total == Some(row)
    }

    pub fn column(&self, column: usize, rows: usize) -> Texts {
        let length = |row: &Range<usize>| {
            self.bounds[row.start..=row.end].get(column..column + 2).map_or(0, |ends| ends[1] - ends[0] - 1)
        };
        let mut texts =
            Texts::with_capacity(rows, self.rows[..rows].iter().map(length).sum::<u32>() as usize);
        (0..rows).for_each(|row| texts.push(self.get(row, column)));
        texts
    }
}

impl Dialect {
    /// Where each row of `text` is, and its cells. Blank rows, and those that `skip` picks, are left out.
    pub fn split(self, text: &str, skip: impl Fn(&Cells, usize) -> bool) -> (Vec<Range<usize>>, Cells) {
        let (mut spans, mut cells) = self.scan(text);
        let kept: Vec<bool> =
            (0..cells.len()).map(|row| cells.width(row) > 0 && !skip(&cells, row)).collect();
        let (mut keep_row, mut keep_span) = (kept.iter(), kept.iter());
        cells.rows.retain(|_| keep_row.next() == Some(&true));
        spans.retain(|_| keep_span.next() == Some(&true));
        (spans, cells)
    }

    /// Without the one space after each delimiter, which would hide a quote that follows it.
    fn unspaced(self, text: &str) -> String {
        let (delimiter, quote) = (char::from(self.delimiter), self.quote.map(char::from));
        let (mut quoted, mut may_open, mut after_delimiter) = (false, true, false);
        let keep = |&c: &char| {
            let dropped = std::mem::replace(&mut after_delimiter, c == delimiter && !quoted) && c == ' ';
            let toggles = Some(c) == quote && (quoted || may_open);
            quoted ^= toggles;
            may_open = dropped || toggles || after_delimiter || c == '\n' || c == '\r';
            !dropped
        };
        text.chars().filter(keep).collect()
    }

    /// Where the last whole row of `text` ends, and where a quote opens that is still open at
    /// its end. A quote opens only at the start of a cell, as it does for the parser.
    pub fn last_row_end(self, text: &str) -> (Option<usize>, Option<usize>) {
        let bytes = text.as_bytes();
        let mut quotes =
            self.quote.into_iter().flat_map(|quote| memchr::memchr_iter(quote, bytes)).peekable();
        // The stretches outside quotes, of which only the last few are ever looked at.
        let (mut outside, mut from, mut open) = (Vec::new(), 0, None);
        while let Some(at) = quotes.next() {
            if open.is_none() {
                if at == 0 || [self.delimiter, b'\n', b'\r'].contains(&bytes[at - 1]) {
                    outside.push(from..at);
                    open = Some(at);
                }
            } else if quotes.next_if_eq(&(at + 1)).is_none() {
                (open, from) = (None, at + 1);
            }
        }
        outside.extend(open.is_none().then_some(from..bytes.len()));
        (outside.into_iter().rev().find_map(|range| last_line_end(bytes, range)), open)
    }
}

fn is_sentence(text: &str) -> bool {
    let words = text.split_whitespace().count();
    words >= 5
        || (words >= 2 && text.contains(':'))
        || (words >= 3 && text.contains(|c: char| c.is_ascii_digit()))
}

impl Layout {
    pub fn cut(&self, text: &mut Text, bytes: usize) -> Result<Option<Chunk>> {
        text.cut(bytes, |text, window, last| match (self.dialect.last_row_end(window), last) {
            ((_, Some(open)), true) => Err(Error::input(format!(
                "the quote that opens on line {} is never closed",
                text.line_at(open)
            ))
            .hint("close it, or set the collection's `quote` to none if quotes are ordinary characters")),
            (_, true) => Ok(Some(window.len())),
            ((end, _), false) => Ok(end),
        })
    }

    pub fn split(&self, chunk: &mut Chunk) -> (Vec<Range<usize>>, Cells) {
        if self.is_spaced {
            chunk.text = self.dialect.unspaced(&chunk.text);
        }
        let (mut spans, mut cells) = self.dialect.split(&chunk.text, |cells, row| {
            let first = cells.get(row, 0);
            // Exports that were joined end to end repeat their header.
            let repeats_header = self.header.len() > 1
                && first == self.header[0]
                && cells.row(row).map(str::trim).eq(self.header.iter().map(|cell| cell.trim()));
            repeats_header
                || (self.has_comments
                    && first.starts_with('#')
                    && (first.starts_with("# ") || cells.width(row) == 1))
        });
        if chunk.is_last && !self.keeps_footer && self.names.len() > 1 {
            let rows = self.rows_before_notes(&chunk.text, &spans, &cells);
            spans.truncate(rows);
            cells.rows.truncate(rows);
            cells.total = rows.checked_sub(1).filter(|&last| self.is_total(&cells, last));
        }
        (spans, cells)
    }

    /// A row for each text. One that is no row, or several, is reported and left empty.
    pub fn split_each(&self, texts: &[&str], mut misfit: impl FnMut(usize)) -> Cells {
        let mut all = Cells::default();
        for (at, text) in texts.iter().enumerate() {
            let (_, cells) = self.dialect.split(text, |_, _| false);
            if cells.len() == 1 && self.dialect.last_row_end(text).1.is_none() {
                all.push_row(cells.row(0));
            } else {
                misfit(at);
                all.push_row(std::iter::empty());
            }
        }
        all
    }

    /// Notes close a file, below a blank line, each as a sentence with no delimiter in it. Whatever
    /// could be a short row is left to be one.
    fn rows_before_notes(&self, text: &str, spans: &[Range<usize>], cells: &Cells) -> usize {
        let alone = |row: usize| (cells.row(row).len() == 1).then(|| cells.get(row, 0).trim());
        let is_note = |row: &usize| alone(*row).is_some_and(is_sentence);
        let rows = cells.len() - usize::from(cells.len().checked_sub(1).and_then(alone) == Some("```"));
        let after_a_gap = |&row: &usize| line_breaks(&text[spans[row - 1].end..spans[row].start]) > 1;
        (1..rows).rev().take(10).take_while(is_note).filter(after_a_gap).last().unwrap_or(rows)
    }

    /// A last row of only that word, numbers and empty cells.
    fn is_total(&self, cells: &Cells, row: usize) -> bool {
        const WORDS: [&str; 8] =
            ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "totaal", "totale"];
        let mut filled = cells.row(row).map(str::trim).filter(|cell| !cell.is_empty()).peekable();
        let is_number =
            |cell: &str| [Mark::Point, Mark::Comma].iter().any(|mark| number::plain(cell, *mark).is_some());
        row > 0
            && filled.next().is_some_and(|word| WORDS.contains(&names::folded(word).as_str()))
            && filled.peek().is_some()
            && filled.all(is_number)
    }
}
