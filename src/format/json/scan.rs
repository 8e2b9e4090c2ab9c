//! Finds the records of a JSON document as it streams past.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};

use crate::{
    data::{Error, Result},
    format::{Chunk, text::Text},
};

/// Where in the document the last chunk ended.
#[derive(Default)]
pub struct Scanner {
    /// How many of the wrapping objects are open.
    wrappers: usize,
    in_records: bool,
    found_records: bool,
}

enum Stop {
    /// The window ends within a value.
    Short,
    Invalid(usize, String),
}

impl Scanner {
    pub fn cut(&mut self, text: &mut Text, bytes: usize, path: &[String]) -> Result<Option<Chunk>> {
        let mut spans = Vec::new();
        let chunk = text.cut(bytes, |text, window, last| {
            let invalid = |at, why: &str| {
                Error::input(format!("the JSON is invalid on line {}: {why}", text.line_at(at)))
            };
            let mut at = 0;
            loop {
                at += window.as_bytes()[at..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_whitespace() || **byte == b',')
                    .count();
                match self.step(window, at, path, &mut spans, last) {
                    Ok(next) => at = next,
                    Err(Stop::Invalid(at, why)) => return Err(invalid(at, &why)),
                    Err(Stop::Short)
                        if last && (at < window.len() || self.in_records || self.wrappers > 0) =>
                    {
                        return Err(invalid(window.len(), "the file is cut short"));
                    }
                    Err(Stop::Short) => return Ok(Some(at)),
                }
            }
        })?;
        if chunk.is_none() && !path.is_empty() && !self.found_records {
            return Err(Error::input(format!("the file has no array at `{}`", path.join(".")))
                .hint("correct the collection's `record-path`"));
        }
        Ok(chunk.map(|chunk| Chunk { spans: Some(spans), ..chunk }))
    }

    /// Passes one bracket, member or record, and returns where it ends.
    fn step(
        &mut self,
        window: &str,
        at: usize,
        path: &[String],
        spans: &mut Vec<Range<usize>>,
        last: bool,
    ) -> Result<usize, Stop> {
        let rest = &window.as_bytes()[at..];
        let mut jiter = Jiter::new(rest);
        let stop = |error: JiterError| match error.error_type {
            JiterErrorType::JsonError(
                JsonErrorType::EofWhileParsingList
                | JsonErrorType::EofWhileParsingObject
                | JsonErrorType::EofWhileParsingString
                | JsonErrorType::EofWhileParsingValue,
            ) => Stop::Short,
            // A window can end in the middle of `true`, `1e5` or an escape.
            _ if !last && error.index + 12 >= rest.len() => Stop::Short,
            other => Stop::Invalid(at + error.index, other.to_string()),
        };
        // A number that ends with the window may go on in the next.
        let whole =
            |length: usize| if length == rest.len() && !last { Err(Stop::Short) } else { Ok(at + length) };
        match *rest.first().ok_or(Stop::Short)? {
            b']' if self.in_records => self.in_records = false,
            b'[' if !self.in_records && path.is_empty() => self.in_records = true,
            first if self.in_records || (path.is_empty() && first == b'{') => {
                jiter.next_skip().map_err(stop)?;
                let end = whole(jiter.current_index())?;
                spans.push(at..end);
                return Ok(end);
            }
            b'{' if self.wrappers == 0 => self.wrappers = 1,
            b'}' if self.wrappers > 0 => self.wrappers -= 1,
            b'"' if self.wrappers > 0 => {
                let on_path = jiter.next_str().map_err(stop)? == path[self.wrappers - 1];
                let colon = jiter.peek().map(|_| jiter.current_index()).map_err(stop)?;
                if rest[colon] != b':' {
                    return Err(Stop::Invalid(at + colon, "expected `:`".into()));
                }
                let value = rest.len() - rest[colon + 1..].trim_ascii_start().len();
                match (*rest.get(value).ok_or(Stop::Short)?, self.wrappers == path.len()) {
                    (b'[', true) if on_path => (self.in_records, self.found_records) = (true, true),
                    (b'{', false) if on_path => self.wrappers += 1,
                    _ => {
                        let mut jiter = Jiter::new(&rest[value..]);
                        jiter
                            .next_skip()
                            .map_err(|error| stop(JiterError { index: value + error.index, ..error }))?;
                        return whole(value + jiter.current_index());
                    }
                }
                return Ok(at + value + 1);
            }
            _ => return Err(Stop::Invalid(at, "expected an object, or an array of objects".into())),
        }
        Ok(at + 1)
    }
}
