//! Bytes to columns, for each file format.
//!
//! One thread cuts a file into [`Chunk`]s of whole rows. Any thread can then split a chunk into
//! [`Rows`] and decode those into columns, so one big file uses every core.

mod avro;
mod columns;
mod container;
mod csv;
mod evidence;
mod folders;
pub mod infer;
mod json;
pub mod messages;
mod options;
mod parquet;
mod shape;
mod source;
pub mod stated;
pub mod table;
mod text;
mod workbook;
mod xml;

use std::{borrow::Cow, collections::BTreeSet, ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use encoding_rs::Encoding;
pub use options::{Options, SETTINGS, TIMEZONE, glob};
pub use shape::Shape;
pub use source::{Content, unreadable};

use self::{container::Unpacked, folders::Folders, options::Format, text::Text};
use crate::data::{
    Column, Error, Fault, Field, Kind, Result, State, Type, json::Reader as JsonReader, spelling::Spelling,
};

/// Big enough to keep the hand-over between threads cheap, and small enough to stay in cache.
pub const CHUNK_BYTES: usize = 512 << 10;

/// Opens a file from its start.
pub type Open<'a> = &'a dyn Fn() -> Result<Box<dyn Content>>;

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
    let mut attempt = |encoding| {
        source::guarded(|| Reader::new(unpack()?, encoding, options, known))
            .and_then(|reader| read(Reader { folders: Folders::of(name), ..reader }))
    };
    match attempt(options.encoding.unwrap_or(encoding_rs::UTF_8)) {
        Err(error) if error.kind == Kind::Encoding && options.encoding.is_none() => match unpack()? {
            Unpacked::Text(input, _) => attempt(text::guess_encoding(input)?),
            _ => Err(error),
        },
        outcome => outcome,
    }
}

pub struct Reader {
    cutter: Cutter,
    folders: Folders,
    pub layout: Arc<Layout>,
    /// The collection's options, as they apply to this kind of file.
    pub options: Options,
    /// How the file is being read, as settings and their values.
    pub detected: Vec<(&'static str, String)>,
}

enum Cutter {
    Text(Box<Text>, json::Scanner, xml::Scanner),
    Parquet(parquet::Batches),
    /// A database cuts its own rows.
    None,
}

/// What was found out about a file from its start.
pub enum Layout {
    Delimited(csv::Layout),
    Json(json::Layout),
    Xml(xml::Layout),
    /// Its rows come as JSON Lines.
    Avro(Arc<[Field]>),
    Parquet(Arc<[Field]>),
    Table(Arc<[table::Stated]>),
}

/// Whole rows of a file, as text or as a batch.
#[derive(Default)]
pub struct Chunk {
    text: String,
    batch: Option<RecordBatch>,
    table: Option<table::Cells>,
    first_line: u64,
    line_breaks: u64,
    is_last: bool,
    /// Where the rows are, if finding the chunk's end meant finding them.
    spans: Option<Vec<Range<usize>>>,
}

impl Reader {
    fn new(
        unpacked: Unpacked,
        encoding: &'static Encoding,
        options: &Options,
        known: &[Field],
    ) -> Result<Self> {
        let (text, layout, detected, options) = match unpacked {
            Unpacked::Parquet(content) => {
                let (batches, fields) = parquet::Batches::open(content)?;
                let (cutter, layout) = (Cutter::Parquet(batches), Arc::new(Layout::Parquet(fields)));
                return Ok(Self {
                    cutter,
                    folders: Folders::default(),
                    layout,
                    options: options.clone(),
                    detected: vec![("format", "parquet".into())],
                });
            }
            Unpacked::Avro(input) => {
                let (lines, fields) = avro::as_json_lines(input)?;
                (
                    Text::new(lines, encoding_rs::UTF_8),
                    Layout::Avro(fields),
                    vec![("format", "avro".into())],
                    options.clone(),
                )
            }
            Unpacked::Workbook(content, kind) => {
                let ((cells, sheets), options) =
                    (workbook::as_csv(content, kind, options, known)?, options.for_a_sheet());
                let mut text = Text::new(cells, encoding_rs::UTF_8);
                text.fill(CHUNK_BYTES)?;
                let layout = csv::Layout::detect(&mut text, &options, known)?;
                let header = layout.detected().into_iter().filter(|(key, _)| *key == "header");
                let detected = header.chain([("format", "workbook".into())]).chain(sheets).collect();
                (text, Layout::Delimited(layout), detected, options)
            }
            Unpacked::Text(input, name) => {
                let mut text = Text::new(input, encoding);
                let (layout, mut detected) = Layout::of_text(&mut text, &name, options, known)?;
                detected.push(("encoding", text.encoding().name().to_lowercase()));
                (text, layout, detected, options.clone())
            }
        };
        let cutter = Cutter::Text(Box::new(text), json::Scanner::default(), xml::Scanner::default());
        Ok(Self { cutter, folders: Folders::default(), layout: Arc::new(layout), options, detected })
    }

    /// The next chunk, of about `bytes` unless one row is longer.
    pub fn next_chunk(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        match (&mut self.cutter, &*self.layout) {
            (Cutter::Parquet(batches), _) => batches.next_chunk(),
            (Cutter::None, _) => Ok(None),
            (Cutter::Text(text, ..), Layout::Delimited(layout)) => layout.cut(text, bytes),
            (Cutter::Text(text, scanner, _), Layout::Json(layout)) => layout.cut(text, bytes, scanner),
            (Cutter::Text(text, _, scanner), Layout::Xml(layout)) => layout.cut(text, bytes, scanner),
            (Cutter::Text(text, scanner, _), _) => json::Layout::Lines.cut(text, bytes, scanner),
        }
    }
}

/// The rows of one chunk, without the blank ones.
pub struct Rows {
    chunk: Chunk,
    spans: Vec<Range<usize>>,
    cells: csv::Cells,
}

impl Layout {
    fn of_text(
        text: &mut Text,
        name: &str,
        options: &Options,
        known: &[Field],
    ) -> Result<(Self, Vec<(&'static str, String)>)> {
        text.fill(CHUNK_BYTES)?;
        let head = text.buffer().trim_start();
        if text.buffer().get(257..262) == Some("ustar") {
            return Err(
                Error::input("the file is a tar archive").hint("unpack it into the collection's folder")
            );
        }
        if head.bytes().take(4096).any(|byte| byte == 0) || head.starts_with("%PDF-") {
            return Err(Error::input(
                "the file is not delimited text, JSON, XML, a workbook, Parquet or Avro",
            )
            .hint("if it is UTF-16 with no byte-order mark, set the collection's `encoding`"));
        }
        let (detected, layout) = match options.format.unwrap_or_else(|| Format::of(name, head)) {
            Format::Csv => csv::Layout::detect(text, options, known)
                .map(|layout| (layout.detected(), Self::Delimited(layout)))?,
            Format::Xml => xml::Layout::detect(head, options, known)
                .map(|layout| (layout.detected(), Self::Xml(layout)))?,
            format => json::Layout::detect(text, format, options, known)
                .map(|layout| (layout.detected(), Self::Json(layout)))?,
        };
        Ok((layout, detected))
    }

    pub fn split(&self, mut chunk: Chunk) -> Rows {
        let (spans, cells) = match self {
            Self::Delimited(layout) => layout.split(&mut chunk),
            _ => (chunk.spans.take().unwrap_or_else(|| json::lines(&chunk.text)), csv::Cells::default()),
        };
        Rows { chunk, spans, cells }
    }

    /// Of the columns whose type the file states, those with a value that the type cannot hold.
    fn unfit_columns(&self, rows: &Rows) -> Vec<usize> {
        match (self, &rows.chunk.batch) {
            (Self::Parquet(fields), Some(batch)) => parquet::unfit_columns(batch, fields),
            (Self::Avro(fields), _) => {
                let doubtful: Arc<[Field]> = fields
                    .iter()
                    .filter(|field| !matches!(field.ty.innermost(), Type::String | Type::Int | Type::Null))
                    .cloned()
                    .collect();
                let reader = JsonReader::of_fields(fields, &doubtful, &Default::default(), "");
                let faults =
                    json::decode(&reader, (0..rows.len()).map(|row| Ok(rows.raw(row))), &doubtful).faults;
                faults
                    .iter()
                    .flat_map(|fault| {
                        Field::position(fields, fault.field.split('.').next().unwrap_or_default())
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Rows {
    pub fn len(&self) -> usize {
        match (&self.chunk.batch, &self.chunk.table) {
            (Some(batch), _) => batch.num_rows(),
            (_, Some(cells)) => cells.len(),
            _ => self.spans.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A row as it came, or as JSON if it didn't come as text.
    pub fn raw(&self, row: usize) -> Cow<'_, str> {
        match (&self.chunk.batch, &self.chunk.table) {
            (Some(batch), _) => parquet::print_row(batch, row).into(),
            (_, Some(cells)) => cells.print_row(row).into(),
            _ => self.text(row).into(),
        }
    }

    fn text(&self, row: usize) -> &str {
        &self.chunk.text[self.spans[row].clone()]
    }

    pub fn truncate(&mut self, rows: usize) {
        self.spans.truncate(rows);
        self.chunk.batch = self.chunk.batch.take().map(|batch| batch.slice(0, rows.min(batch.num_rows())));
    }

    /// The line on which each row starts.
    pub fn lines(&self) -> Vec<u64> {
        let Chunk { text, first_line, line_breaks, batch, table, .. } = &self.chunk;
        let ends_a_line = |span: &Range<usize>| matches!(text.as_bytes().get(span.end), Some(b'\n' | b'\r'));
        if batch.is_some()
            || table.is_some()
            || (*line_breaks == self.len() as u64 && self.spans.iter().all(ends_a_line))
        {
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
    folders: (Folders, Spelling),
    missing: Vec<String>,
}

enum Binding {
    Delimited(csv::Binding),
    Json(JsonReader),
    Xml(JsonReader, Vec<Field>),
    Parquet(parquet::Binding),
    Table(table::Binding),
}

pub struct Decoded {
    pub columns: Vec<Column>,
    pub faults: Vec<Fault>,
    /// Columns and keys with values that the source has no field for.
    pub unknown: BTreeSet<String>,
    /// The rows that are something else than data, which only messages can be.
    pub marks: Vec<(usize, Mark)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Delete,
    /// A message with a key and no value. It is a delete if an id can be made of that.
    Tombstone,
    /// It says nothing about any record.
    Skipped,
}

impl Decoder {
    /// Only the `wanted` part of the `declared` fields is converted.
    pub fn new(
        Reader { layout, options, folders, .. }: &Reader,
        declared: &[Field],
        wanted: Arc<[Field]>,
    ) -> Self {
        Self::of(layout.clone(), options, folders, declared, wanted)
    }

    fn of(
        layout: Arc<Layout>,
        options: &Options,
        folders: &Folders,
        declared: &[Field],
        wanted: Arc<[Field]>,
    ) -> Self {
        let keyed = || JsonReader::of_fields(declared, &wanted, &options.spelling, "");
        let binding = match &*layout {
            Layout::Delimited(layout) => {
                Binding::Delimited(csv::Binding::new(layout, declared, &wanted, options))
            }
            Layout::Parquet(fields) => {
                Binding::Parquet(parquet::Binding::new(fields, declared, &wanted, &options.spelling))
            }
            Layout::Table(stated) => {
                Binding::Table(table::Binding::new(stated, declared, &wanted, &options.spelling))
            }
            Layout::Json(_) | Layout::Avro(_) => Binding::Json(keyed()),
            Layout::Xml(_) => Binding::Xml(keyed(), declared.into()),
        };
        let missing: &[String] = match &binding {
            Binding::Delimited(binding) => &binding.missing,
            Binding::Parquet(binding) => &binding.missing,
            Binding::Table(binding) => &binding.missing,
            Binding::Json(_) | Binding::Xml(..) => &[],
        };
        let in_folders: Vec<_> =
            declared.iter().filter(|field| folders.value(field).is_some()).map(|field| &field.name).collect();
        let missing = missing.iter().filter(|name| !in_folders.contains(name)).cloned().collect();
        Self { layout, wanted, binding, folders: (folders.clone(), options.spelling.clone()), missing }
    }

    /// The declared fields that the file has no column for. JSON and XML have no header to tell by.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    pub fn decode(&self, rows: &Rows) -> Decoded {
        let mut decoded = match &self.binding {
            Binding::Delimited(binding) => binding.decode(&rows.cells, rows.len(), &self.wanted),
            Binding::Parquet(binding) => {
                binding.decode(rows.chunk.batch.as_ref().expect("Parquet comes in batches"), &self.wanted)
            }
            Binding::Table(binding) => {
                binding.decode(rows.chunk.table.as_ref().expect("a table comes as cells"), &self.wanted)
            }
            Binding::Json(reader) => {
                json::decode(reader, (0..rows.len()).map(|row| Ok(rows.raw(row))), &self.wanted)
            }
            Binding::Xml(reader, declared) => {
                let record =
                    |row| xml::Element::parse(rows.text(row))?.as_json(declared, reader).map(Cow::from);
                json::decode(reader, (0..rows.len()).map(record), &self.wanted)
            }
        };
        self.folders.0.fill(&self.wanted, &mut decoded.columns, &self.folders.1, &mut decoded.faults);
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
