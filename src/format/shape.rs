//! What has to be known about a file to read one of its rows again, by itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Chunk, Decoded, Decoder, Layout, Options, Rows, csv, folders::Folders, json, xml};
use crate::data::{Fault, Field};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// Parquet, Avro and messages keep their rejects as JSON too.
    #[default]
    Json,
    Xml,
    Delimited(csv::Header),
}

impl Decoder {
    pub fn shape(&self) -> Shape {
        match &*self.layout {
            Layout::Delimited(layout) => Shape::Delimited(layout.as_header(self.folders.1.mark)),
            Layout::Xml(_) => Shape::Xml,
            _ => Shape::Json,
        }
    }
}

impl Shape {
    /// Gives exactly one row for each text, as a file at `path` would have.
    pub fn decode(
        &self,
        texts: &[&str],
        path: &str,
        options: &Options,
        declared: &[Field],
        wanted: &Arc<[Field]>,
    ) -> Decoded {
        let (mut rows, mut options) = (
            Rows { chunk: Chunk::default(), spans: Vec::new(), cells: csv::Cells::default() },
            options.clone(),
        );
        for text in texts {
            rows.spans.push(rows.chunk.text.len()..rows.chunk.text.len() + text.len());
            rows.chunk.text.push_str(text);
        }
        let mut faults = Vec::new();
        let layout = match self {
            Self::Json => Layout::Json(json::Layout::Lines),
            Self::Xml => Layout::Xml(xml::Layout::default()),
            Self::Delimited(header) => {
                let (layout, reason) =
                    (header.as_layout(), "the text is not one row; check its quotes and line breaks");
                options.spelling.mark = options.spelling.mark.or(header.decimal);
                rows.cells = layout.split_each(texts, |row| {
                    faults.push(Fault { row, field: String::new(), reason: reason.into() })
                });
                Layout::Delimited(layout)
            }
        };
        let mut decoded =
            Decoder::of(Arc::new(layout), &options, &Folders::of(path), declared, wanted.clone())
                .decode(&rows);
        decoded.faults.splice(..0, faults);
        decoded
    }
}
