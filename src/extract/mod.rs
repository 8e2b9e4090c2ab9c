//! Documents to text, and text to the records of entities.

mod asking;
pub mod document;
mod finders;
pub mod lowering;
pub mod pdf;
mod rules;

use std::{ops::Range, sync::Arc};

pub use asking::Model;
use indexmap::IndexMap;
use regex::Regex;
pub use rules::Found;
use rules::{Compiled, Row};
use serde::{Deserialize, Serialize};

use crate::{
    data::{Error, Field, Result, json},
    model::{Extraction, Extractor, ID, Pipeline, Schema},
};

const QUOTE_BYTES: usize = 240;

/// Where in its document a value stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// None for a model's value that is not in the text.
    pub page: Option<usize>,
    pub quote: String,
    /// Which of the field's rules gave it.
    pub rule: usize,
}

/// What was found of one record, by field.
pub type Record = Vec<Option<Found>>;

/// An extractor that is ready to read texts.
pub struct Reader {
    pub entities: Vec<EntityReader>,
    model: Option<Arc<dyn Model>>,
}

pub struct EntityReader {
    pub name: String,
    description: Option<String>,
    many: bool,
    rows: Option<Regex>,
    pub fields: Vec<(Field, Vec<Compiled>)>,
}

impl EntityReader {
    pub fn compile(name: &str, extraction: &Extraction, schema: &Schema) -> Result<Self, String> {
        let rows = extraction
            .rows
            .as_deref()
            .map(rules::regex)
            .transpose()
            .map_err(|why| format!("`rows`: {why}"))?;
        let (all, mut fields) = (schema.all_fields(), Vec::new());
        for (name, rules) in &extraction.rules {
            let field = &all[Field::position(&all, name)?];
            if field.name == ID || field.ty.is_nested() {
                return Err(format!(
                    "`{name}` cannot have a rule; rules give plain values, from which `id` makes the id"
                ));
            }
            let compiled =
                rules.0.iter().map(|rule| Compiled::of(rule, field, rows.as_ref())).collect::<Result<_, _>>();
            fields.push((field.clone(), compiled.map_err(|why| format!("the rule for `{name}`: {why}"))?));
        }
        let reader = Self {
            name: name.into(),
            description: schema.description.clone(),
            many: extraction.many,
            rows,
            fields,
        };
        match reader.many && reader.rows.is_none() && !reader.asks_model() {
            true => Err("`many` needs `rows`, or a field that is left to the model".into()),
            false => Ok(reader),
        }
    }

    pub fn asks_model(&self) -> bool {
        self.fields.iter().flat_map(|(_, rules)| rules).any(|rule| rule.asks_model)
    }

    /// With no model, the rules that ask one find nothing.
    pub fn records(&self, text: &str, model: Option<&dyn Model>) -> Result<Vec<Record>> {
        let ask = |within: Range<usize>, many| match model.filter(|_| self.asks_model()) {
            Some(model) => asking::ask(model, self, text, within, many),
            None => Ok(Vec::new()),
        };
        // What a rule finds in the document as a whole is the same for each of its records.
        let mut shared: Vec<Vec<Option<Option<Found>>>> =
            self.fields.iter().map(|(_, rules)| vec![None; rules.len()]).collect();
        let cells = |row: Range<usize>| rules::columns(text, row).len();
        let widest = std::cell::LazyCell::new(|| {
            self.rows
                .iter()
                .flat_map(|rows| rows.find_iter(text))
                .map(|row| cells(row.range()))
                .max()
                .unwrap_or(0)
        });
        let mut record = |row: Option<Row<'_>>,
                          within: Range<usize>,
                          mut answer: Option<Record>|
         -> Result<Record> {
            let mut record = Vec::new();
            for (at, (_, rules)) in self.fields.iter().enumerate() {
                let mut found = None;
                for (nth, rule) in rules.iter().enumerate() {
                    let candidate = match &row {
                            _ if rule.asks_model => {
                                // The model is asked only once the rules before it have found nothing.
                                if answer.is_none() {
                                    answer = Some(ask(within.clone(), false)?.pop().unwrap_or_default());
                                }
                                answer
                                    .as_ref()
                                    .and_then(|answer| answer.get(at).cloned().flatten())
                                    .and_then(|found| rule.settle(found))
                            }
                            Some(row) if rule.is_per_row() => rule.find(text, Some(row)).map(|mut found| {
    if rule.counts_cells() && cells(within.clone()) < *widest {
        found.fault = Some("a row has fewer cells than others, so its columns cannot be counted; use groups of `rows`".into());
    }
    found
}),
                            _ => shared[at][nth].get_or_insert_with(|| rule.find(text, None)).clone(),
                        };
                    if let Some(candidate) = candidate {
                        found = Some(Found { rule: nth, ..candidate });
                        break;
                    }
                }
                record.push(found);
            }
            Ok(record)
        };
        let records: Result<Vec<_>> = match &self.rows {
            Some(rows) => rows
                .captures_iter(text)
                .filter(|row| !row[0].trim().is_empty())
                .map(|row| {
                    let within = row.get_match().range();
                    record(Some(row), within, None)
                })
                .collect(),
            None if self.many => {
                ask(0..text.len(), true)?.into_iter().map(|answer| record(None, 0..0, Some(answer))).collect()
            }
            None => record(None, 0..text.len(), None).map(|record| vec![record]),
        };
        Ok(records?.into_iter().filter(|record| record.iter().any(Option::is_some)).collect())
    }

    fn print(
        &self,
        record: &Record,
        text: &str,
        pages: &[usize],
        out: &mut String,
    ) -> Result<(), (String, String)> {
        let mut evidence = IndexMap::new();
        out.push('{');
        for ((field, rules), found) in self.fields.iter().zip(record) {
            json::print_string(&field.name, out);
            out.push(':');
            let Some(found) = found else {
                out.push_str("null,");
                continue;
            };
            json::print(
                rules[found.rule]
                    .value(found)
                    .map_err(|why| (format!("{}.{}", self.name, field.name), why))?,
                out,
            );
            out.push(',');
            let page = found.span.as_ref().map(|span| 1 + pages.partition_point(|end| *end < span.start));
            let quote = found.span.clone().map(|span| quote(text, span)).unwrap_or_default();
            evidence.insert(&field.name, Evidence { page, quote, rule: found.rule });
        }
        out.push_str(&format!("\"{}\":", lowering::EVIDENCE));
        json::print_string(&serde_json::json!(evidence).to_string(), out);
        out.push('}');
        Ok(())
    }
}

/// The line that a value stands in, or as much of it as is near.
fn quote(text: &str, span: Range<usize>) -> String {
    let from = text.ceil_char_boundary(span.start.saturating_sub(QUOTE_BYTES / 2));
    let to = text.floor_char_boundary(from + QUOTE_BYTES);
    let end = span.end.min(to);
    let start = text[from..span.start].rfind(document::LINE_ENDS).map_or(from, |at| from + at + 1);
    let end = text[end..to].find(document::LINE_ENDS).map_or(to, |at| end + at);
    text[start..end].split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Why a document gives no records.
pub enum Miss {
    /// The field, if one is at fault, and the reason.
    Rejected(String, String),
    /// The model cannot be used just now, which is no fault of the document.
    Outage(Error),
}

impl Reader {
    pub fn compile(
        pipeline: &Pipeline,
        extractor: &Extractor,
        model: Option<Arc<dyn Model>>,
    ) -> Result<Self, String> {
        let compile = |(name, extraction): (&String, &Extraction)| {
            let schema = pipeline.schema(name).map_err(|error| error.message)?;
            EntityReader::compile(name, extraction, schema).map_err(|why| format!("entity `{name}`: {why}"))
        };
        Ok(Self { entities: extractor.entities.iter().map(compile).collect::<Result<_, _>>()?, model })
    }

    pub fn model(&self) -> Option<&dyn Model> {
        self.model.as_deref()
    }

    /// A document as one JSON row of the [lowered](lowering) source.
    pub fn row(&self, text: &str) -> Result<String, Miss> {
        let whole = |reason: &str| Miss::Rejected(String::new(), reason.into());
        if text.trim().is_empty() {
            return Err(whole(
                "no text could be read from it; replace the file, or correct this with its text",
            ));
        }
        let pages: Vec<usize> = text.match_indices(document::PAGE_END).map(|(at, _)| at).collect();
        let (mut out, mut count) = (String::new(), 0);
        for entity in &self.entities {
            let records = entity.records(text, self.model()).map_err(|error| match error.kind {
                crate::data::Kind::Input => Miss::Rejected(entity.name.clone(), error.to_string()),
                _ => Miss::Outage(error),
            })?;
            out.push(if out.is_empty() { '{' } else { ',' });
            json::print_string(&entity.name, &mut out);
            out.push_str(":[");
            for (at, record) in records.iter().enumerate() {
                out.push_str(if at > 0 { "," } else { "" });
                entity
                    .print(record, text, &pages, &mut out)
                    .map_err(|(field, why)| Miss::Rejected(field, why))?;
            }
            out.push(']');
            count += records.len();
        }
        out.push('}');
        if count == 0 { Err(whole("nothing was found in it")) } else { Ok(out) }
    }
}
