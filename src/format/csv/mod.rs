//! Delimited text.

mod bind;
mod detect;
mod sample;
mod scan;
mod split;

pub use bind::Binding;
pub use split::Cells;

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use crate::data::{number::Mark, spelling::Order};

pub struct Layout {
    dialect: Dialect,
    /// One for each column, made distinct.
    pub names: Vec<String>,
    /// The header's cells as they stand, or nothing if there is no header.
    header: Vec<String>,
    header_line: Option<u64>,
    /// Whether lines that start with `#` stood above the header, and so may stand below it.
    has_comments: bool,
    /// Whether a space follows each delimiter, as when a file is typed by hand.
    is_spaced: bool,
    keeps_footer: bool,
    /// What the first rows say about each column.
    sample: Vec<Evidence>,
}

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    quote: Option<u8>,
}

pub fn has_open_quote(text: &str, delimiter: u8, quote: Option<u8>) -> bool {
    Dialect { delimiter, quote }.last_row_end(text).1.is_some()
}

/// A layout as it is stored with a file's rejects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    delimiter: u8,
    quote: Option<u8>,
    is_made_up: bool,
    /// Each column's name, and what the file showed of its numbers and dates.
    pub columns: Vec<(String, Option<Mark>, Option<Order>)>,
    /// What held for the whole file.
    pub decimal: Option<Mark>,
}

impl Header {
    pub fn as_layout(&self) -> Layout {
        let names: Vec<String> = self.columns.iter().map(|(name, ..)| name.clone()).collect();
        Layout {
            dialect: Dialect { delimiter: self.delimiter, quote: self.quote },
            header: if self.is_made_up { Vec::new() } else { names.clone() },
            names,
            header_line: None,
            has_comments: false,
            is_spaced: false,
            keeps_footer: true,
            sample: self
                .columns
                .iter()
                .map(|(_, mark, order)| Evidence::given(*mark).with_order(*order))
                .collect(),
        }
    }
}

impl Layout {
    pub fn as_header(&self, decimal: Option<Mark>) -> Header {
        let columns = self
            .names
            .iter()
            .zip(&self.sample)
            .map(|(name, shown)| (name.clone(), shown.mark(), shown.order()))
            .collect();
        Header {
            delimiter: self.dialect.delimiter,
            quote: self.dialect.quote,
            is_made_up: self.header.is_empty(),
            columns,
            decimal,
        }
    }

    /// A column with no header is dropped unless it has data.
    pub fn is_unnamed(&self, column: usize) -> bool {
        self.header.get(column).is_none_or(|cell| cell.trim().is_empty())
    }

    pub fn detected(&self) -> Vec<(&'static str, String)> {
        let delimiter = match self.dialect.delimiter {
            b'\t' => "tab".into(),
            ..b' ' => "none".into(),
            other => char::from(other).to_string(),
        };
        let header = self.header_line.map_or("false".into(), |line| line.to_string());
        let mark =
            Evidence::shared_mark(&self.sample).map(|mark| ("decimal", format!("{mark:?}").to_lowercase()));
        [
            ("format", "csv".into()),
            ("delimiter", delimiter),
            ("quote", self.dialect.quote.map_or("none".into(), |quote| char::from(quote).into())),
            ("header", header),
        ]
        .into_iter()
        .chain(mark)
        .collect()
    }
}
