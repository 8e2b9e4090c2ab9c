//! JSON: one record a line, records in an array, or records one after another.

mod scan;

use std::{borrow::Cow, collections::BTreeSet, ops::Range, sync::Arc};

use jiter::{Jiter, JiterResult, Peek};
pub use scan::Scanner;

use super::{
    Chunk, Decoded, Options,
    options::Format,
    text::{Text, last_line_end},
};
use crate::{
    data::{Column, Error, Fault, Field, Result, State, Type, json, words},
    model::ID,
};

/// How many objects deep a wrapper is searched for its records.
const WRAPPER_DEPTH: usize = 4;

pub enum Layout {
    /// A broken line is then one bad row, and not the end of the file.
    Lines,
    /// The keys that lead to the array of records. With none, the records are at the top.
    Document(Vec<String>),
}

impl Layout {
    pub fn detect(text: &Text, format: Format, options: &Options, known: &[Field]) -> Result<Self> {
        let head = text.buffer().trim_start();
        let path = match &options.record_path {
            Some(path) => path.clone(),
            None if format == Format::JsonLines => Vec::new(),
            None => wrapped_records(head, known)?,
        };
        let is_record = |line: &str| line.starts_with('{') && is_valid(line);
        let mut first_lines = head.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(3);
        let by_line = format == Format::JsonLines
            || (head.starts_with('{') && !starts_pretty_printed(head) && first_lines.any(is_record));
        Ok(if by_line && path.is_empty() { Self::Lines } else { Self::Document(path) })
    }

    pub fn detected(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Lines => vec![("format", "jsonl".into())],
            Self::Document(path) if path.is_empty() => vec![("format", "json".into())],
            Self::Document(path) => vec![("format", "json".into()), ("record-path", path.join("."))],
        }
    }

    pub fn cut(&self, text: &mut Text, bytes: usize, scanner: &mut Scanner) -> Result<Option<Chunk>> {
        match self {
            Self::Lines => text.cut(bytes, |_, window, last| {
                Ok(if last { Some(window.len()) } else { last_line_end(window.as_bytes(), 0..window.len()) })
            }),
            Self::Document(path) => scanner.cut(text, bytes, path),
        }
    }
}

pub fn is_valid(json: &str) -> bool {
    let mut jiter = Jiter::new(json.as_bytes());
    jiter.next_skip().and_then(|()| jiter.finish()).is_ok()
}

/// Whether the first value is sound, and is spread over lines.
fn starts_pretty_printed(head: &str) -> bool {
    let mut jiter = Jiter::new(head.as_bytes());
    jiter.next_skip().is_ok() && head[..jiter.current_index()].contains(['\n', '\r'])
}

/// The lines that aren't blank.
pub fn lines(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    ends.map(|end| std::mem::replace(&mut start, end + 1)..end)
        .filter(|span| !text[span.clone()].trim_start().is_empty())
        .collect()
}

/// An array of objects within the first object: the keys that lead to it, and those of its first item.
#[derive(Default)]
struct Candidate {
    path: Vec<String>,
    keys: Vec<String>,
}

/// Where the records are, if the file's first object only wraps them.
fn wrapped_records(head: &str, known: &[Field]) -> Result<Vec<String>> {
    let (mut jiter, mut top, mut arrays, mut empty) =
        (Jiter::new(head.as_bytes()), Candidate::default(), Vec::new(), Vec::new());
    // An error is the end of the sample, or else will be reported with its line when it is read.
    let whole = head.starts_with('{') && survey(&mut jiter, &mut top, &mut arrays, &mut empty).is_ok();
    let matches = |candidate: &Candidate| {
        known
            .iter()
            .filter(|field| candidate.keys.iter().any(|key| key.eq_ignore_ascii_case(field.label())))
            .count()
    };
    let best = arrays
        .iter()
        .rev()
        .max_by_key(|candidate| matches(candidate))
        .filter(|best| matches(best) > matches(&top));
    let alone = !whole || jiter.finish().is_ok();
    let is_record = matches(&top) > 0 || !alone || top.keys.iter().any(|key| key.eq_ignore_ascii_case(ID));
    match (best, arrays.as_slice()) {
        (Some(best), _) => Ok(best.path.clone()),
        // A reply with no results.
        (None, []) if !is_record && !known.is_empty() => Ok(empty.into_iter().next().unwrap_or_default()),
        (None, []) => Ok(Vec::new()),
        _ if is_record => Ok(Vec::new()),
        (None, [only]) => Ok(only.path.clone()),
        (None, several) => Err(Error::input(format!(
            "the records could be in {}",
            words::some_of(several.iter().map(|array| array.path.join(".")))
        ))
        .hint("set the collection's `record-path` to one of them, or to `.` if the object is one record")),
    }
}

fn survey(
    jiter: &mut Jiter,
    object: &mut Candidate,
    arrays: &mut Vec<Candidate>,
    empty: &mut Vec<Vec<String>>,
) -> JiterResult<()> {
    let mut next = jiter.next_object()?.map(String::from);
    while let Some(key) = next {
        let path = [object.path.as_slice(), std::slice::from_ref(&key)].concat();
        object.keys.push(key);
        match jiter.peek()? {
            Peek::Object if path.len() < WRAPPER_DEPTH => {
                survey(jiter, &mut Candidate { path, keys: Vec::new() }, arrays, empty)?
            }
            Peek::Array if path.len() <= WRAPPER_DEPTH => {
                let mut items = jiter.clone();
                match items.known_array()? {
                    Some(Peek::Object) => {
                        // As deep as can be, so that only its own keys are noted.
                        let mut first =
                            Candidate { path: vec![String::new(); WRAPPER_DEPTH], keys: Vec::new() };
                        let surveyed = survey(&mut items, &mut first, &mut Vec::new(), &mut Vec::new());
                        arrays.push(Candidate { path, keys: first.keys });
                        surveyed?;
                    }
                    Some(_) => {}
                    None => empty.push(path),
                }
                jiter.next_skip()?;
            }
            _ => jiter.next_skip()?,
        }
        next = jiter.next_key()?.map(String::from);
    }
    Ok(())
}

/// `records` gives each row as JSON, or says why it can't.
pub fn decode<'a>(
    reader: &json::Reader,
    records: impl ExactSizeIterator<Item = Result<Cow<'a, str>, String>>,
    wanted: &Arc<[Field]>,
) -> Decoded {
    let mut columns = Column::with_capacity(&Type::Object(wanted.clone()), records.len());
    let (mut faults, mut unknown) = (Vec::new(), BTreeSet::new());
    for (row, record) in records.enumerate() {
        let read = match record {
            Ok(raw) if raw.starts_with('{') || raw.trim_start().starts_with('{') => {
                reader.read_what_fits(&raw, &mut columns, &mut unknown).map_err(|misfit| misfit.reason)
            }
            Ok(_) => Err("a record has to be a JSON object".into()),
            Err(reason) => Err(reason),
        };
        match read {
            // The rest of the row is kept, since a delete needs only its id.
            Ok(misfits) => faults.extend(misfits.into_iter().map(|json::Misfit { field, reason }| Fault {
                row,
                field,
                reason,
            })),
            Err(reason) => {
                columns.push_empty(State::Null);
                faults.push(Fault { row, field: String::new(), reason });
            }
        }
    }
    Decoded { columns: columns.into_members(), faults, unknown, marks: Vec::new() }
}
