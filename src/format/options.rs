//! The settings with which a collection overrides what would be detected.

use encoding_rs::Encoding;
use globset::{GlobBuilder, GlobMatcher};

use crate::{
    data::{State, number::Mark, spelling::Spelling, time},
    model::{Setting, Settings, names},
};

pub const TIMEZONE: Setting =
    Setting::new("timezone", "Time zone", "of times with no offset; UTC unless set")
        .checked(|text| time::zone(text).map(drop));

pub const SETTINGS: &[Setting] = &[
    Setting::new(
        "format",
        "Format",
        "for text: csv, json, jsonl or xml. Other formats show by their content",
    )
    .checked(|text| Format::parse(text).map(drop)),
    Setting::new("encoding", "Encoding", "such as utf-8, windows-1252 or utf-16le")
        .checked(|text| encoding(text).map(drop)),
    Setting::new("delimiter", "Delimiter", "one character, or tab").checked(|text| character(text).map(drop)),
    Setting::new("quote", "Quote", "one character, or none").checked(|text| quote(text).map(drop)),
    Setting::new("header", "Header", "the line that it is on, or false for none")
        .checked(|text| Header::parse(text).map(drop)),
    Setting::new("footer", "Footer", "false if closing notes and totals are records too")
        .checked(|text| switch(text).map(drop)),
    Setting::new(
        "sheet",
        "Sheet",
        "of a workbook, or * for all with the same header; unless set, the one with the source's columns",
    ),
    Setting::new("member", "Zip member", "the name or a glob of the one file to read in a zip")
        .checked(|text| glob(text).map(drop)),
    Setting::new(
        "record-path",
        "Record path",
        "the keys or elements down to the records, such as data.items, or . for the top",
    ),
    Setting::new(
        "nulls",
        "Null spellings",
        "more texts that mean no value in any column, with commas between",
    ),
    Setting::new("decimal", "Decimal mark", "point or comma, for fields that have no format")
        .checked(|text| mark(text).map(drop)),
    TIMEZONE,
    Setting::new("empty", "Empty cells", "null withdraws an earlier value; absent leaves it")
        .checked(|text| empty(text).map(drop)),
];

#[derive(Clone, Debug)]
pub struct Options {
    pub(super) format: Option<Format>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<u8>,
    pub(super) header: Option<Header>,
    pub(super) keeps_footer: bool,
    pub(super) sheet: Option<String>,
    pub(super) member: Option<GlobMatcher>,

    pub(super) record_path: Option<Vec<String>>,
    /// What holds for every field whose own format doesn't say otherwise.
    pub spelling: Spelling,
    pub(super) empty: State,
}

impl Options {
    /// For the CSV that a sheet is turned into.
    pub(super) fn for_a_sheet(&self) -> Self {
        Self {
            format: Some(Format::Csv),
            delimiter: Some(b','),
            quote: Some(b'"'),
            spelling: Spelling { mark: Some(Mark::Point), ..self.spelling.clone() },
            ..self.clone()
        }
    }

    pub fn from_settings(settings: &Settings) -> Result<Self, String> {
        let keys = |path: &str| path.split('.').filter(|key| !key.is_empty()).map(String::from).collect();
        Ok(Self {
            format: settings.parsed("format", Format::parse)?,
            encoding: settings.parsed("encoding", encoding)?,
            delimiter: settings.parsed("delimiter", character)?,
            quote: settings.parsed("quote", quote)?.unwrap_or(Some(b'"')),
            header: settings.parsed("header", Header::parse)?,
            keeps_footer: settings.parsed("footer", switch)? == Some(false),
            sheet: settings.get("sheet").map(String::from),
            member: settings.parsed("member", glob)?,

            record_path: settings.get("record-path").map(keys),
            spelling: Spelling {
                mark: settings.parsed("decimal", mark)?,
                zone: settings.parsed("timezone", time::zone)?,
                nulls: settings.get("nulls").into_iter().flat_map(names::listed).collect(),
                ..Spelling::default()
            },
            empty: settings.parsed("empty", empty)?.unwrap_or(State::Null),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    JsonLines,
    Xml,
}

impl Format {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "jsonl" => Ok(Self::JsonLines),
            "xml" => Ok(Self::Xml),
            _ => Err("write csv, json, jsonl or xml; other formats show by their content".into()),
        }
    }

    /// The content decides, because names lie. The name only settles what the content leaves open.
    pub fn of(name: &str, head: &str) -> Self {
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let opens = |bracket, then: &[char]| {
            head.strip_prefix(bracket).is_some_and(|rest: &str| rest.trim_start().starts_with(then))
        };
        match extension.as_str() {
            _ if head.starts_with("<?xml") => Self::Xml,
            _ if head.starts_with('<')
                && (extension == "xml" || head.contains("</"))
                && !matches!(extension.as_str(), "csv" | "tsv") =>
            {
                Self::Xml
            }
            "jsonl" | "ndjson" if !opens('[', &['{']) && !opens('{', &['"']) => Self::JsonLines,
            "jsonl" | "ndjson"
                if head.lines().next().is_some_and(|line| line.starts_with('{') && line.trim().len() > 1) =>
            {
                Self::JsonLines
            }
            "json" => Self::Json,
            _ if opens('{', &['"', '}']) || opens('[', &['{', ']']) => Self::Json,
            _ => Self::Csv,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    None,
    OnLine(u64),
}

impl Header {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "false" | "none" | "0" => Ok(Self::None),
            "true" => Ok(Self::OnLine(1)),
            _ => text.parse().map(Self::OnLine).map_err(|_| "write a line number, or false".into()),
        }
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| format!("no such encoding `{label}`"))
}

fn character(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] if !matches!(byte, b'\n' | b'\r') => Ok(*byte),
        _ => Err("write one ASCII character, or tab".into()),
    }
}

pub fn glob(text: &str) -> Result<GlobMatcher, String> {
    GlobBuilder::new(text)
        .case_insensitive(true)
        .build()
        .map(|glob| glob.compile_matcher())
        .map_err(|error| error.to_string())
}

fn switch(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "write true or false".into())
}

fn quote(text: &str) -> Result<Option<u8>, String> {
    if text == "none" { Ok(None) } else { character(text).map(Some) }
}

fn empty(text: &str) -> Result<State, String> {
    match text {
        "null" => Ok(State::Null),
        "absent" => Ok(State::Absent),
        _ => Err("write null or absent".into()),
    }
}

fn mark(text: &str) -> Result<Mark, String> {
    match text.to_lowercase().as_str() {
        "point" | "." => Ok(Mark::Point),
        "comma" | "," => Ok(Mark::Comma),
        _ => Err("write point or comma".into()),
    }
}
