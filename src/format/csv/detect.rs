//! Works out a file's delimiter and header from its first rows.

use std::collections::{HashMap, HashSet};

use super::{Dialect, Layout, sample::Sample};
use crate::{
    data::{Error, Field, Result, limits, words},
    format::{Options, evidence::Evidence, options::Header, text::Text},
    model::names,
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// No text has this in it, so with it as the delimiter each line is one cell.
const NO_DELIMITER: u8 = 0x1f;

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

        let labels: HashSet<_> = known.iter().flat_map(Field::spellings).map(names::folded).collect();
        let mut samples = Vec::new();
        for delimiter in options.delimiter.or(hinted).map_or(DELIMITERS.to_vec(), |given| vec![given]) {
            if samples.is_empty() || text.buffer().as_bytes().contains(&delimiter) {
                samples.push(Sample::read(text, Dialect { delimiter, quote: options.quote })?);
            }
        }
        let mut sample = samples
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
                    !known.iter().any(|field| field.label() == "column_1")
                        && !sample.looks_like_data(first)
                        && !sample.recurs_below(first)
                }
            };
        // Under a header of one cell, a comma is part of a value.
        if has_header && sample.cells.row(first).len() == 1 && options.delimiter.or(hinted).is_none() {
            sample = Sample::read(text, Dialect { delimiter: NO_DELIMITER, ..sample.dialect })?;
        }
        let first = first.min(sample.cells.len().saturating_sub(1));
        let has_comments = (0..first).any(|row| sample.cells.get(row, 0).starts_with('#'));
        let is_spaced = has_header
            && sample.usual.0 > 1
            && sample.cells.row(first).len() > 1
            && sample.cells.row(first).skip(1).all(|cell| cell.starts_with(' '));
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
        let given = Evidence::given(options.spelling.mark);
        let evidence = (0..width)
            .map(|column| {
                let mut evidence = sample.evidence(column, data..sample.cells.len());
                evidence.merge(given);
                evidence
            })
            .collect();
        Ok(Self {
            dialect: sample.dialect,
            names: distinct_names(&header, width),
            header,
            header_line,
            has_comments,
            is_spaced,
            keeps_footer: options.keeps_footer,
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
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let name_of = |column: usize| {
        let cell = header.get(column).map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
        let base = cell.map_or_else(|| format!("column_{}", column + 1), String::from);
        // A made-up name must not take one that a later column has in writing.
        let is_free = |name: &String| {
            !taken.contains(&name.to_lowercase())
                && (Some(name.as_str()) == cell || !written.contains(&name.to_lowercase()))
        };
        let repeats = repeats.entry(base.to_lowercase()).or_insert(1_usize);
        let numbered = std::iter::from_fn(|| {
            *repeats += 1;
            Some(format!("{base}_{repeats}"))
        });
        let name =
            std::iter::once(base.clone()).chain(numbered).find(is_free).expect("the numbers never end");
        taken.insert(name.to_lowercase());
        name
    };
    (0..width).map(name_of).collect()
}
