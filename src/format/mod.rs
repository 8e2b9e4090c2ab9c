//! Bytes to columns, for each file format.
//!
//! One thread cuts a file into [`Chunk`]s of whole rows. Any thread can then split a chunk into
//! [`Rows`] and decode those into columns, so one big file uses every core.

mod container;
mod csv;
mod evidence;
pub mod infer;
mod json;
mod options;
mod text;
mod workbook;

use std::{collections::BTreeSet, io::Read, ops::Range, sync::Arc};

pub use options::{Options, SETTINGS};

use self::{container::Unpacked, options::Format, text::Text};
use crate::data::{Column, Error, Fault, Field, Kind, Result, State};
use encoding_rs::Encoding;

/// Big enough to keep the hand-over between threads cheap, and small enough to stay in cache.
pub const CHUNK_BYTES: usize = 512 << 10;

/// Opens a file from its start.
pub type Open<'a> = &'a dyn Fn() -> Result<Box<dyn Read + Send>>;

/// Has `read` read a file. If it turns out not to be UTF-8, `read` is called once more, with the
/// encoding that the whole file suggests.
///
/// `known` are the source's fields, which help to find the header or the records.
pub fn with_reader<T>(
    open: Open<'_>,
    name: &str,
    options: &Options,
    known: &[Field],
    mut read: impl FnMut(Reader) -> Result<T>,
) -> Result<T> {
    let unpack = || container::unpack(open()?, name, options);
    let mut attempt = |encoding| Reader::new(unpack()?, encoding, options, known).and_then(&mut read);
    match attempt(options.encoding.unwrap_or(encoding_rs::UTF_8)) {
        Err(error) if error.kind == Kind::Encoding && options.encoding.is_none() => {
            attempt(text::guess_encoding(unpack()?.input)?)
        }
        outcome => outcome,
    }
}

pub struct Reader {
    text: Text,
    pub layout: Arc<Layout>,
    records: json::Scanner,
    sheet: Option<(String, usize)>,
}

/// What was found out about a file from its start.
pub enum Layout {
    Delimited(csv::Layout),
    Json(json::Layout),
}

/// Whole rows of a file, as text.
pub struct Chunk {
    text: String,
    first_line: u64,
    line_breaks: u64,
    is_last: bool,
    /// Where the rows are, if finding the chunk's end meant finding them.
    spans: Option<Vec<Range<usize>>>,
}

impl Reader {
    fn new(
        Unpacked { input, name, sheet }: Unpacked,
        encoding: &'static Encoding,
        options: &Options,
        known: &[Field],
    ) -> Result<Self> {
        let options = &if sheet.is_some() { options.for_a_sheet() } else { options.clone() };
        let mut text = Text::new(input, if sheet.is_some() { encoding_rs::UTF_8 } else { encoding });
        text.fill(CHUNK_BYTES)?;
        let head = text.buffer().trim_start();
        if head.bytes().take(4096).any(|byte| byte == 0) || head.starts_with("<?xml") {
            return Err(Error::input("the file is not delimited text, JSON or a workbook")
                .hint("if it is UTF-16 with no byte-order mark, set the collection's `encoding`"));
        }
        let layout = match options.format.unwrap_or_else(|| Format::of(&name, head)) {
            Format::Csv => Layout::Delimited(csv::Layout::detect(&mut text, options, known)?),
            format => Layout::Json(json::Layout::detect(&text, format, options, known)?),
        };
        Ok(Self { text, layout: Arc::new(layout), records: json::Scanner::default(), sheet })
    }

    /// The next chunk, of about `bytes` unless one row is longer.
    pub fn next_chunk(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        match &*self.layout {
            Layout::Delimited(layout) => layout.cut(&mut self.text, bytes),
            Layout::Json(layout) => layout.cut(&mut self.text, bytes, &mut self.records),
        }
    }

    /// How the file is being read, as settings and their values.
    pub fn detected(&self) -> Vec<(&'static str, String)> {
        let mut detected = match &*self.layout {
            Layout::Delimited(layout) => layout.detected(),
            Layout::Json(layout) => layout.detected(),
        };
        match &self.sheet {
            Some((name, sheets)) => {
                detected.retain(|(key, _)| *key == "header");
                detected.extend((*sheets > 1).then(|| ("sheet", name.clone())));
            }
            None => detected.push(("encoding", self.text.encoding().name().to_lowercase())),
        }
        detected
    }
}

/// The rows of one chunk, without the blank ones.
pub struct Rows {
    chunk: Chunk,
    spans: Vec<Range<usize>>,
    cells: csv::Cells,
}

impl Layout {
    pub fn split(&self, mut chunk: Chunk) -> Rows {
        let (spans, cells) = match self {
            Self::Delimited(layout) => layout.split(&mut chunk),
            Self::Json(_) => {
                (chunk.spans.take().unwrap_or_else(|| json::lines(&chunk.text)), csv::Cells::default())
            }
        };
        Rows { chunk, spans, cells }
    }
}

impl Rows {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn raw(&self, row: usize) -> &str {
        &self.chunk.text[self.spans[row].clone()]
    }

    pub fn truncate(&mut self, rows: usize) {
        self.spans.truncate(rows);
    }

    /// The line on which each row starts.
    pub fn lines(&self) -> Vec<u64> {
        let Chunk { text, first_line, line_breaks, .. } = &self.chunk;
        let ends_a_line = |span: &Range<usize>| matches!(text.as_bytes().get(span.end), Some(b'\n' | b'\r'));
        if *line_breaks == self.len() as u64 && self.spans.iter().all(ends_a_line) {
            return (*first_line..).take(self.len()).collect();
        }
        let (mut line, mut counted) = (*first_line, 0);
        let line_of = |span: &Range<usize>| {
            line += text::line_breaks(&text[std::mem::replace(&mut counted, span.start)..span.start]);
            line
        };
        self.spans.iter().map(line_of).collect()
    }
}

/// Turns the rows of one file into the columns of a source.
pub struct Decoder {
    pub layout: Arc<Layout>,
    wanted: Arc<[Field]>,
    binding: Binding,
}

enum Binding {
    Delimited(csv::Binding),
    Json(crate::data::json::Reader),
}

pub struct Decoded {
    pub columns: Vec<Column>,
    pub faults: Vec<Fault>,
    /// Columns and keys with values that the source has no field for.
    pub unknown: BTreeSet<String>,
}

impl Decoder {
    /// Only the `wanted` part of the `declared` fields is converted.
    pub fn new(layout: Arc<Layout>, declared: &[Field], wanted: Arc<[Field]>, options: &Options) -> Self {
        let binding = match &*layout {
            Layout::Delimited(layout) => {
                Binding::Delimited(csv::Binding::new(layout, declared, &wanted, options))
            }
            Layout::Json(_) => Binding::Json(crate::data::json::Reader::of_fields(
                declared,
                &wanted,
                options.zone.as_ref(),
                "",
            )),
        };
        Self { layout, wanted, binding }
    }

    /// The declared fields that the file has no column for. JSON has no header to tell by.
    pub fn missing(&self) -> &[String] {
        match &self.binding {
            Binding::Delimited(binding) => &binding.missing,
            Binding::Json(_) => &[],
        }
    }

    pub fn decode(&self, rows: &Rows) -> Decoded {
        let mut decoded = match &self.binding {
            Binding::Delimited(binding) => binding.decode(&rows.cells, rows.len(), &self.wanted),
            Binding::Json(reader) => json::decode(reader, rows, &self.wanted),
        };
        Fault::of_required(
            &self.wanted,
            &decoded.columns,
            &[State::Null, State::Absent],
            &mut decoded.faults,
        );
        decoded
    }
}

#[cfg(test)]
mod tests;
