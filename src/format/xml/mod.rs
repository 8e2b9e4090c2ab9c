//! XML with one element for each record. Attributes and child elements are its fields.

mod detect;
mod element;

use std::ops::Range;

pub use element::{Element, TEXT};
use encoding_rs::Encoding;
use quick_xml::{Reader, events::Event};

use super::{Chunk, text::Text};
use crate::data::{Error, Result, limits};

/// In a path, it stands for an element of any name.
const ANY: &str = "*";

#[derive(Default)]
pub struct Layout {
    /// The elements from below the root down to the records. With none, the root is the one record.
    path: Vec<String>,
}

/// Where in the document the last chunk ended.
#[derive(Default)]
pub struct Scanner {
    /// The elements that are open.
    open: Vec<String>,
    found_records: bool,
    /// Whether any element that holds others has been passed over.
    passed_others: bool,
}

/// What the declaration at the start of a document says, if that is not UTF-8 or UTF-16.
pub fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let head = head.starts_with(b"<?xml").then(|| String::from_utf8_lossy(&head[..head.len().min(200)]))?;
    let Ok(Event::Decl(declaration)) = Reader::from_str(&head).read_event() else { return None };
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())
        .filter(|found| found.output_encoding() != encoding_rs::UTF_8)
}

impl Layout {
    pub fn detected(&self) -> Vec<(&'static str, String)> {
        vec![
            ("format", "xml".into()),
            ("record-path", if self.path.is_empty() { ".".into() } else { self.path.join(".") }),
        ]
    }

    fn is_record(&self, open: &[String], name: &str) -> bool {
        let names = open
            .iter()
            .map(String::as_str)
            .chain([name])
            .skip(1)
            .map(|name| name.rsplit(':').next().unwrap_or(name));
        open.len() == self.path.len()
            && self.path.iter().zip(names).all(|(step, name)| step == ANY || step.eq_ignore_ascii_case(name))
    }

    pub fn cut(&self, text: &mut Text, bytes: usize, scanner: &mut Scanner) -> Result<Option<Chunk>> {
        let mut spans = Vec::new();
        let chunk = text.cut(bytes, |text, window, last| {
            let invalid =
                |(at, why)| Error::input(format!("the XML is invalid on line {}: {why}", text.line_at(at)));
            self.scan(window, last, scanner, &mut spans).map(Some).map_err(invalid)
        })?;
        if chunk.is_none() && !scanner.found_records && scanner.passed_others {
            return Err(Error::input(format!("the file has no element at `{}`", self.path.join(".")))
                .hint("correct the collection's `record-path`"));
        }
        Ok(chunk.map(|chunk| Chunk { spans: Some(spans), ..chunk }))
    }

    /// Notes the whole records in `window`, and returns how much of it is done with.
    fn scan(
        &self,
        window: &str,
        last: bool,
        scanner: &mut Scanner,
        spans: &mut Vec<Range<usize>>,
    ) -> Result<usize, (usize, String)> {
        let mut reader = Reader::from_str(window);
        // The elements around the records opened in an earlier window.
        (reader.config_mut().check_end_names, reader.config_mut().allow_unmatched_ends) = (false, true);
        reader.config_mut().allow_dangling_amp = true;
        let (mut done, mut depth) = (0, 0);
        loop {
            let (event, end) = (reader.read_event(), reader.buffer_position() as usize);
            match (event, depth) {
                (Ok(Event::Eof), 0) if scanner.open.is_empty() => return Ok(done),
                (Ok(Event::Eof) | Err(_), _) if !last => return Ok(done),
                (Ok(Event::Eof), _) => return Err((window.len(), "the file is cut short".into())),
                (Err(error), _) => return Err((reader.error_position() as usize, error.to_string())),
                (Ok(Event::Start(_)), 1..) => depth += 1,
                (Ok(Event::End(_)), 2..) => depth -= 1,
                (Ok(Event::Start(tag)), 0) if self.is_record(&scanner.open, tag.name().as_ref()) => depth = 1,
                (Ok(Event::Empty(tag)), 0) if !self.is_record(&scanner.open, tag.name().as_ref()) => {}
                (Ok(Event::End(_)), 1) | (Ok(Event::Empty(_)), 0) => {
                    spans.push(done..end);
                    (depth, scanner.found_records) = (0, true);
                }
                (Ok(Event::Start(_)), 0) if scanner.open.len() >= limits::NESTING => {
                    return Err((done, element::too_deep()));
                }
                (Ok(Event::Start(tag)), 0) => {
                    scanner.passed_others |= scanner.open.len() > self.path.len();
                    scanner.open.push(tag.name().as_ref().into());
                }
                (Ok(Event::End(tag)), 0)
                    if scanner.open.last().is_some_and(|open| open == tag.name().as_ref()) =>
                {
                    _ = scanner.open.pop()
                }
                (Ok(Event::End(tag)), 0) => {
                    return Err((done, format!("`</{}>` closes nothing that is open there", tag.name())));
                }
                _ => {}
            }
            if depth == 0 {
                done = end;
            }
        }
    }
}
