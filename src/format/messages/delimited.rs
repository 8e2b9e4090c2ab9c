//! The rows of a CSV message, as JSON objects of text.

use crate::{
    data::{Field, State, Type, json, number::Mark, words},
    format::{Options, evidence::Evidence, options::Header},
    model::names::folded,
};

fn split(text: &str, delimiter: u8, options: &Options) -> Vec<csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(text.len().max(1))
        .delimiter(delimiter)
        .quoting(options.quote.is_some())
        .quote(options.quote.unwrap_or(b'"'));
    builder
        .from_reader(text.as_bytes())
        .records()
        .flatten()
        .filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
        .collect()
}

fn is_header(rows: &[csv::StringRecord], declared: &[Field], options: &Options) -> bool {
    let is_name = |cell: &str| {
        let mut evidence = Evidence::default();
        evidence.observe(cell);
        !cell.trim().is_empty()
            && evidence.verdict(Some(Mark::Point)).0 == Type::String
            && !evidence.is_coded()
    };
    let is_known =
        |cell: &&str| declared.iter().flat_map(Field::spellings).any(|name| folded(name) == folded(cell));
    match (options.header, rows) {
        (Some(header), _) => header != Header::None,
        (None, [first, _, ..]) if declared.is_empty() => first.iter().all(is_name),
        (None, [first, ..]) => first.iter().filter(is_known).count() * 2 > first.len(),
        (None, []) => false,
    }
}

pub fn as_objects(text: &str, declared: &[Field], options: &Options) -> Vec<Result<String, String>> {
    let candidates = options.delimiter.map_or(b",;\t|".to_vec(), |given| vec![given]);
    let readings = candidates
        .into_iter()
        .enumerate()
        .filter(|(nth, delimiter)| *nth == 0 || (declared.len() != 1 && text.as_bytes().contains(delimiter)));
    let merit =
        |rows: &Vec<csv::StringRecord>| rows.first().map(|row| (row.len() == declared.len(), row.len()));
    let readings: Vec<_> =
        readings.map(|(_, delimiter)| (split(text, delimiter, options), delimiter)).collect();
    let (rows, delimiter) =
        readings.into_iter().rev().max_by_key(|(rows, _)| merit(rows)).unwrap_or_default();
    if crate::format::csv::has_open_quote(text, delimiter, options.quote) {
        return vec![Err("a quote is never closed".into())];
    }
    let (header, rows) = rows.split_at(usize::from(is_header(&rows, declared, options)).min(rows.len()));
    let names: Vec<String> = match header.first() {
        Some(header) => header.iter().map(|name| name.trim().into()).collect(),
        None if declared.is_empty() => (1..=rows.iter().map(|row| row.len()).max().unwrap_or(0))
            .map(|column| format!("column_{column}"))
            .collect(),
        None => declared.iter().map(|field| field.label().into()).collect(),
    };
    let object = |row: &csv::StringRecord| {
        if row.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(format!(
                "the row has {}, and {} expected; a value may need quotes",
                words::count(row.len(), "cell"),
                names.len()
            ));
        }
        let cells = names
            .iter()
            .zip(row.iter().chain(std::iter::repeat("")))
            .filter(|(_, cell)| !cell.is_empty() || options.empty == State::Null);
        let mut out = String::new();
        json::print_all(&mut out, ['{', '}'], cells, |(name, cell), out| {
            json::print_string(name, out);
            out.push(':');
            if matches!(cell, "" | "\\N") { out.push_str("null") } else { json::print_string(cell, out) }
        });
        Ok(out)
    };
    rows.iter().map(object).collect()
}
