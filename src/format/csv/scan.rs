//! Finds the rows and cells of delimited text.
//!
//! A row with no quote is cut at its delimiters, which are looked for 64 bytes at a time. The csv
//! crate reads every other row.

use std::ops::Range;

use csv_core::ReadRecordResult;
use wide::u8x16;

use super::{Cells, Dialect};

/// Reads rows that have quotes, and keeps its buffers from one to the next.
struct Unquoter {
    reader: csv_core::Reader,
    output: Vec<u8>,
    ends: Vec<usize>,
}

impl Unquoter {
    /// Adds the first row of `input` to `cells`, with its text after all other, and says how much it took.
    fn read(&mut self, input: &[u8], cells: &mut Cells) -> usize {
        let (mut read, mut written, mut ended) = (0, 0, 0);
        self.reader.reset();
        loop {
            let (result, taken, given, more) =
                self.reader.read_record(&input[read..], &mut self.output[written..], &mut self.ends[ended..]);
            (read, written, ended) = (read + taken, written + given, ended + more);
            match result {
                ReadRecordResult::OutputFull => self.output.resize(2 * self.output.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
        }
        let text = simdutf8::basic::from_utf8(&self.output[..written])
            .expect("only ASCII was taken out of valid text");
        let mut start = 0;
        cells.push_row(self.ends[..ended].iter().map(|&end| &text[std::mem::replace(&mut start, end)..end]));
        read
    }
}

impl Dialect {
    /// A bit for each of the first 64 bytes that is a delimiter, and one for each line break or quote.
    #[inline(always)]
    fn marks(self, bytes: &[u8]) -> (u64, u64) {
        let mut padded = [b'a'; 64];
        let block = bytes.first_chunk::<64>().unwrap_or_else(|| {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        });
        let (mut delimiters, mut stops) = (0, 0);
        for (nth, &lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let is = |byte| u8x16::from(lane).simd_eq(u8x16::splat(byte));
            delimiters |= u64::from(is(self.delimiter).to_bitmask()) << (16 * nth);
            stops |= u64::from((is(b'\n') | is(b'\r') | is(self.quote.unwrap_or(b'\n'))).to_bitmask())
                << (16 * nth);
        }
        (delimiters & u64::MAX.checked_shr(64_u32.saturating_sub(bytes.len() as u32)).unwrap_or(0), stops)
    }

    /// Where each row of `text` is, without its line break, and its cells. Empty lines are left out.
    pub(super) fn scan(self, text: &str) -> (Vec<Range<usize>>, Cells) {
        let (bytes, mut spans, mut unquoter) = (text.as_bytes(), Vec::with_capacity(text.len() / 64), None);
        let mut cells = Cells::of_text(text);
        let mut start = 0;
        while start < bytes.len() {
            let (first, mut end) = (cells.bounds.len(), start);
            cells.bounds.push(start as u32);
            while end < bytes.len() {
                let (mut delimiters, stops) = self.marks(&bytes[end..]);
                delimiters &= stops.wrapping_sub(1) & !stops;
                while delimiters != 0 {
                    cells.bounds.push(end as u32 + delimiters.trailing_zeros() + 1);
                    delimiters &= delimiters - 1;
                }
                end = bytes.len().min(end + stops.trailing_zeros() as usize);
                if stops != 0 {
                    break;
                }
            }
            if bytes.get(end).is_some_and(|byte| !matches!(byte, b'\n' | b'\r')) {
                cells.bounds.truncate(first);
                let unquoter = unquoter.get_or_insert_with(|| Unquoter {
                    reader: csv_core::ReaderBuilder::new()
                        .delimiter(self.delimiter)
                        .quote(bytes[end])
                        .build(),
                    output: vec![0; 1024],
                    ends: vec![0; 64],
                });
                end = start + unquoter.read(&bytes[start..], &mut cells);
                spans.push(start..start + text[start..end].trim_end_matches(['\n', '\r']).len());
                start = end;
                continue;
            }
            if end > start {
                cells.rows.push(first..cells.bounds.len());
                cells.bounds.push(end as u32 + 1);
                spans.push(start..end);
            }
            start = end + 1;
        }
        (spans, cells)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(3000))]
        #[test]
        fn the_cells_are_those_that_the_csv_crate_finds(text in "([aé,\"\n\r]|x{30}|,{20}){0,30}", quotes: bool) {
            let (_, cells) = Dialect { delimiter: b',', quote: quotes.then_some(b'"') }.scan(&text);
            let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).quoting(quotes).from_reader(text.as_bytes());
            let expected: Vec<Vec<String>> = reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect();
            prop_assert_eq!((0..cells.len()).map(|row| cells.row(row).collect::<Vec<_>>()).collect::<Vec<_>>(), expected);
        }
    }
}
