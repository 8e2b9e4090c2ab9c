//! Messages from a stream, laid end to end, and the rows that came from them.

use std::{fmt, ops::Range};

/// A message's place in its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset<'a> {
    Number(i64),
    /// Kinesis has decimal numbers of up to 129 digits.
    Sequence(&'a str),
}

impl fmt::Display for Offset<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Sequence(sequence) => f.write_str(sequence),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub partition: &'a str,
    pub offset: Offset<'a>,
    pub time: Option<i64>,
    pub key: Option<&'a [u8]>,
    /// None for a tombstone.
    pub value: Option<&'a [u8]>,
}

#[derive(Clone, Debug, Default)]
pub struct Messages {
    bytes: Vec<u8>,
    /// Partitions, sequence numbers, and the names of headers.
    text: String,
    entries: Vec<Entry>,
    /// Each header's message, name and value, in the order of the messages.
    headers: Vec<(usize, Range<usize>, Range<usize>)>,
}

#[derive(Clone, Debug)]
struct Entry {
    partition: Range<usize>,
    offset: Result<i64, Range<usize>>,
    time: Option<i64>,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
}

impl Messages {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + self.text.len()
    }

    fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    fn keep_text(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    pub fn push(&mut self, Message { partition, offset, time, key, value }: Message<'_>) {
        let offset = match offset {
            Offset::Number(number) => Ok(number),
            Offset::Sequence(sequence) => Err(self.keep_text(sequence)),
        };
        let (partition, key, value) =
            (self.keep_text(partition), key.map(|key| self.keep(key)), value.map(|value| self.keep(value)));
        self.entries.push(Entry { partition, offset, time, key, value });
    }

    /// Gives the last message a header.
    pub fn push_header(&mut self, name: &str, value: &[u8]) {
        let header = (self.len() - 1, self.keep_text(name), self.keep(value));
        self.headers.push(header);
    }

    pub fn set_key(&mut self, at: usize, key: &[u8]) {
        self.entries[at].key = Some(self.keep(key));
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Message<'_> {
        let Entry { partition, offset, time, key, value } = self.entries[at].clone();
        let offset = offset.map_or_else(|sequence| Offset::Sequence(&self.text[sequence]), Offset::Number);
        Message {
            partition: &self.text[partition],
            offset,
            time,
            key: key.map(|key| &self.bytes[key]),
            value: value.map(|value| &self.bytes[value]),
        }
    }

    /// Only the `count` that have the latest times, in the order of those.
    pub fn newest(&self, count: usize) -> Self {
        let (mut order, mut newest): (Vec<usize>, _) = ((0..self.len()).collect(), Self::default());
        order.sort_by_key(|&at| self.entries[at].time);
        for &at in &order[order.len().saturating_sub(count)..] {
            newest.push(self.get(at));
            self.headers(at).for_each(|(name, value)| newest.push_header(name, value));
        }
        newest
    }

    pub fn headers(&self, at: usize) -> impl DoubleEndedIterator<Item = (&str, &[u8])> {
        let [start, end] =
            [at, at + 1].map(|bound| self.headers.partition_point(|(message, ..)| *message < bound));
        self.headers[start..end]
            .iter()
            .map(|(_, name, value)| (&self.text[name.clone()], &self.bytes[value.clone()]))
    }

    /// Of several with one name, the last.
    pub fn header(&self, at: usize, name: &str) -> Option<&[u8]> {
        self.headers(at).rfind(|(each, _)| *each == name).map(|(_, value)| value)
    }
}

/// Bytes as their text, or in Base64 if they are no text, so that two keys never look alike.
pub fn as_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    use base64::Engine;
    str::from_utf8(bytes).map_or_else(|_| base64::prelude::BASE64_STANDARD.encode(bytes).into(), Into::into)
}

/// Some messages, and which of them each of a batch's rows came from.
#[derive(Debug, Default)]
pub struct Carriers {
    pub messages: Messages,
    /// The number of the batch's first row.
    first_row: u64,
    /// For each row its message, and how many rows before it have the same offset.
    rows: Vec<(u32, u32)>,
}

impl Carriers {
    /// `of_rows` gives each row's message.
    pub fn new(messages: Messages, first_row: u64, of_rows: Vec<u32>) -> Self {
        // Only the records that Kinesis's producer packs share a place with another message.
        let is_same_place = |a: u32, b: u32| {
            let place = |at: u32| (messages.get(at as usize).offset, messages.get(at as usize).partition);
            a == b || (messages.entries[b as usize].offset.is_err() && place(a) == place(b))
        };
        let mut rows: Vec<(u32, u32)> = Vec::with_capacity(of_rows.len());
        for at in of_rows {
            rows.push((
                at,
                rows.last().filter(|(before, _)| is_same_place(*before, at)).map_or(0, |(_, nth)| nth + 1),
            ));
        }
        Self { messages, first_row, rows }
    }

    /// For rows that each have a message to themselves, and keep the place that they had in their offset.
    pub fn of_single_rows(messages: Messages, nths: impl Iterator<Item = u32>) -> Self {
        Self { messages, first_row: 0, rows: (0..).zip(nths).collect() }
    }

    /// By its row's place in the batch.
    #[inline]
    pub fn nth_message(&self, at: usize) -> Message<'_> {
        self.messages.get(self.rows[at].0 as usize)
    }

    /// The place of a row's message among the messages, and the row's place among those of its offset.
    pub fn locate(&self, row: u64) -> (usize, u32) {
        let (at, nth) = self.rows[(row - self.first_row) as usize];
        (at as usize, nth)
    }

    #[inline(always)]
    pub fn message(&self, row: u64) -> Message<'_> {
        self.messages.get(self.locate(row).0)
    }
}
