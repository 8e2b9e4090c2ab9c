//! Rows as aligned text.

use unicode_width::UnicodeWidthStr;

use crate::data::words::printable;

/// One long cell should not push all later columns off the screen.
const WIDEST: usize = 60;

/// Columns are as wide as the first rows need, so that any number of rows can follow.
struct Layout {
    widths: Vec<usize>,
    right: Vec<bool>,
}

impl Layout {
    /// `right` says which columns hold numbers.
    fn fitting(rows: &[Vec<String>], right: Vec<bool>) -> Self {
        let width = |column: usize| {
            rows.iter().map(|row| printable(&row[column]).width()).max().unwrap_or(0).min(WIDEST)
        };
        Self { widths: (0..right.len()).map(width).collect(), right }
    }

    fn print(&self, rows: &[Vec<String>]) -> String {
        let mut out = String::new();
        for row in rows {
            for ((cell, width), right) in
                row.iter().map(|cell| printable(cell)).zip(&self.widths).zip(&self.right)
            {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                out.extend(if *right { [&padding, &*cell, "  "] } else { [&*cell, &padding, "  "] });
            }
            out.truncate(out.trim_end_matches(' ').len());
            out.push('\n');
        }
        out
    }
}

/// Takes rows as they come, and prints them in batches under one header.
pub struct Printer {
    pending: Vec<Vec<String>>,
    right: Vec<bool>,
    layout: Option<Layout>,
}

impl Printer {
    const MEASURED_ROWS: usize = 1000;

    /// Each column's title, and whether it holds numbers.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let (header, right) = columns.into_iter().map(|(title, right)| (title.to_owned(), right)).unzip();
        Self { pending: vec![header], right, layout: None }
    }

    pub fn headless(columns: usize) -> Self {
        Self { pending: Vec::new(), right: vec![false; columns], layout: None }
    }

    /// The text that is ready to be written, if any.
    pub fn push(&mut self, row: Vec<String>) -> String {
        self.pending.push(row);
        if self.pending.len() > Self::MEASURED_ROWS { self.finish() } else { String::new() }
    }

    pub fn finish(&mut self) -> String {
        let rows = std::mem::take(&mut self.pending);
        self.layout.get_or_insert_with(|| Layout::fitting(&rows, self.right.clone())).print(&rows)
    }
}
