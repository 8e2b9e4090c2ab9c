//! A file's bytes as text, a buffer at a time, with a count of the lines taken so far.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding};

use super::{
    Chunk,
    source::{Input, unreadable},
    xml,
};
use crate::data::{Error, Kind, Result, limits};

const READ_BYTES: u64 = 128 << 10;

pub struct Text {
    input: Input,
    decoder: encoding_rs::Decoder,
    raw: Vec<u8>,
    buffer: String,
    ended: bool,
    /// The line on which the buffer starts.
    line: u64,
}

fn read_some(input: &mut dyn Read, into: &mut Vec<u8>) -> Result<bool> {
    into.clear();

    Ok((input.take(READ_BYTES).read_to_end(into).map_err(unreadable)? as u64) < READ_BYTES)
}

pub fn guess_encoding(mut input: Input) -> Result<&'static Encoding> {
    let (mut detector, mut raw) = (EncodingDetector::new(Iso2022JpDetection::Deny), Vec::new());
    loop {
        let ended = read_some(&mut input, &mut raw)?;
        if let Some(declared) = xml::declared_encoding(&raw) {
            return Ok(declared);
        }
        detector.feed(&raw, ended);
        if ended {
            return Ok(detector.guess(None, Utf8Detection::Allow));
        }
    }
}

/// LF, CRLF and a lone CR each end a line.
pub fn line_breaks(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// Where the last whole line within `range` ends. A CR at the very end may be half of a CRLF.
pub fn last_line_end(bytes: &[u8], range: std::ops::Range<usize>) -> Option<usize> {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', &bytes[range.clone()]).rev().map(|at| range.start + at);
    breaks
        .into_iter()
        .find(|&at| bytes[at] == b'\n' || bytes.get(at + 1).is_some_and(|next| *next != b'\n'))
        .map(|at| at + 1)
}

impl Text {
    /// A byte-order mark overrides `encoding`.
    pub fn new(input: Input, encoding: &'static Encoding) -> Self {
        Self {
            input,
            decoder: encoding.new_decoder(),
            raw: Vec::new(),
            buffer: String::new(),
            ended: false,
            line: 1,
        }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    pub fn buffer(&self) -> &str {
        &self.buffer
    }

    /// Whether the buffer holds all that is left.
    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn line_at(&self, at: usize) -> u64 {
        self.line + line_breaks(&self.buffer[..self.buffer.floor_char_boundary(at)])
    }

    /// Reads until the buffer holds `bytes`, or the file ends.
    pub fn fill(&mut self, bytes: usize) -> Result<()> {
        while self.buffer.len() < bytes && !self.ended {
            self.ended = read_some(&mut self.input, &mut self.raw)?;
            let most = self.decoder.max_utf8_buffer_length_without_replacement(self.raw.len());
            self.buffer.reserve(most.expect("one read is small"));
            let (result, _) =
                self.decoder.decode_to_string_without_replacement(&self.raw, &mut self.buffer, self.ended);
            if result != DecoderResult::InputEmpty {
                let (line, name) = (self.line_at(self.buffer.len()), self.encoding().name());
                return Err(Error::new(Kind::Encoding, format!("line {line} is not valid {name}"))
                    .hint("set the collection's `encoding`"));
            }
        }
        Ok(())
    }

    /// Takes the longest run of whole rows that `find` sees in about `bytes` of the buffer.
    ///
    /// `find` is told whether that is the end of the file. While it finds no whole row it is
    /// shown twice as much, up to the limit for a row.
    pub fn cut(
        &mut self,
        mut bytes: usize,
        mut find: impl FnMut(&Self, &str, bool) -> Result<Option<usize>>,
    ) -> Result<Option<Chunk>> {
        loop {
            self.fill(bytes)?;
            let window = &self.buffer[..self.buffer.floor_char_boundary(bytes)];
            let last = self.ended && window.len() == self.buffer.len();
            match find(self, window, last)? {
                Some(end) if end > 0 => return Ok(Some(self.take(end))),
                _ if last => return Ok(None),
                _ if bytes > limits::ROW_BYTES => {
                    let message = format!(
                        "the row on line {} is longer than {} MiB",
                        self.line,
                        limits::ROW_BYTES >> 20
                    );
                    return Err(Error::input(message)
                        .hint("look there for a quote or a bracket that is never closed"));
                }
                _ => bytes = (bytes * 2).min(limits::ROW_BYTES + 4),
            }
        }
    }

    pub fn take(&mut self, end: usize) -> Chunk {
        let text = self.buffer[..end].to_owned();
        self.buffer.drain(..end);
        // The LF that completes a CRLF will be counted with the next chunk.
        let split_pair = text.ends_with('\r') && self.buffer.starts_with('\n');
        let line_breaks = line_breaks(&text) - u64::from(split_pair);
        self.line += line_breaks;
        Chunk {
            text,
            first_line: self.line - line_breaks,
            line_breaks,
            is_last: self.ended && self.buffer.is_empty(),
            ..Chunk::default()
        }
    }
}
