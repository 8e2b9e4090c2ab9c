//! Delimited text.

mod bind;
mod detect;
mod sample;
mod split;

pub use bind::Binding;
pub use split::Cells;

use super::evidence::Evidence;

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

impl Layout {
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
