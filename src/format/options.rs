//! The settings with which a collection overrides what would be detected.

use encoding_rs::Encoding;
use globset::{GlobBuilder, GlobMatcher};
use jiff::tz::TimeZone;

use crate::{
    data::{State, time},
    model::{Setting, Settings},
};

pub const SETTINGS: &[Setting] = &[
    Setting {
        check: |text| Format::parse(text).map(drop),
        ..Setting::new("format", "Format", "csv, json or jsonl")
    },
    Setting {
        check: |text| encoding(text).map(drop),
        ..Setting::new("encoding", "Encoding", "such as utf-8, windows-1252 or utf-16le")
    },
    Setting {
        check: |text| character(text).map(drop),
        ..Setting::new("delimiter", "Delimiter", "one character, or tab")
    },
    Setting {
        check: |text| quote(text).map(drop),
        ..Setting::new("quote", "Quote", "one character, or none")
    },
    Setting {
        check: |text| Header::parse(text).map(drop),
        ..Setting::new("header", "Header", "the line that it is on, or false for none")
    },
    Setting {
        check: |text| switch(text).map(drop),
        ..Setting::new("footer", "Footer", "false if closing notes and totals are records too")
    },
    Setting::new("sheet", "Sheet", "of a workbook; the first that has cells unless set"),
    Setting {
        check: |text| glob(text).map(drop),
        ..Setting::new("member", "Zip member", "the name or a glob of the one file to read in a zip")
    },
    Setting::new(
        "record-path",
        "Record path",
        "the keys down to the array of records, such as data.items, or . for the top",
    ),
    Setting {
        check: |text| time::zone(text).map(drop),
        ..Setting::new("timezone", "Time zone", "of times with no offset; UTC unless set")
    },
    Setting {
        check: |text| empty(text).map(drop),
        ..Setting::new("empty", "Empty cells", "null withdraws an earlier value; absent leaves it")
    },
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
    /// Whether numbers are known to have a decimal point.
    pub(super) has_points: bool,
    pub(super) record_path: Option<Vec<String>>,
    pub(super) zone: Option<TimeZone>,
    pub(super) empty: State,
}

impl Options {
    /// For the CSV that a sheet is turned into.
    pub(super) fn for_a_sheet(&self) -> Self {
        Self {
            format: Some(Format::Csv),
            delimiter: Some(b','),
            quote: Some(b'"'),
            has_points: true,
            ..self.clone()
        }
    }

    pub fn from_settings(settings: &Settings) -> Result<Self, String> {
        fn get<T>(
            settings: &Settings,
            key: &str,
            parse: fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, String> {
            settings.get(key).map(parse).transpose().map_err(|why| format!("`{key}`: {why}"))
        }
        let keys = |path: &str| path.split('.').filter(|key| !key.is_empty()).map(String::from).collect();
        Ok(Self {
            format: get(settings, "format", Format::parse)?,
            encoding: get(settings, "encoding", encoding)?,
            delimiter: get(settings, "delimiter", character)?,
            quote: get(settings, "quote", quote)?.unwrap_or(Some(b'"')),
            header: get(settings, "header", Header::parse)?,
            keeps_footer: get(settings, "footer", switch)? == Some(false),
            sheet: settings.get("sheet").map(String::from),
            member: get(settings, "member", glob)?,
            has_points: false,
            record_path: settings.get("record-path").map(keys),
            zone: get(settings, "timezone", time::zone)?,
            empty: get(settings, "empty", empty)?.unwrap_or(State::Null),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    JsonLines,
}

impl Format {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "jsonl" => Ok(Self::JsonLines),
            _ => Err("write csv, json or jsonl".into()),
        }
    }

    /// The content decides, because names lie. The name only settles what the content leaves open.
    pub fn of(name: &str, head: &str) -> Self {
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let opens = |bracket, then: &[char]| {
            head.strip_prefix(bracket).is_some_and(|rest: &str| rest.trim_start().starts_with(then))
        };
        match extension.as_str() {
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

fn glob(text: &str) -> Result<GlobMatcher, String> {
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
