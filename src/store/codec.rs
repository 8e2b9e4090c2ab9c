//! Columns as bytes. Decoding trusts nothing, and gives None for bytes that we didn't write.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::affixes;
use crate::data::{Column, State, Texts, Type, Values};

/// How hard to squeeze. A load is in a hurry, and an explicit compaction isn't.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Quick,
    Small,
    /// For a column that compressing has been seen to do little for.
    None,
}

const STORED: u8 = 0;
const LZ4: u8 = 1;
const ZSTD: u8 = 2;
/// Powers of ten by which doubles such as 19.99 become small whole numbers.
const SCALES: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];

/// Appends a frame: how it is compressed, its length before and after, and its bytes.
pub fn put_frame(raw: &[u8], effort: Effort, out: &mut Vec<u8>) {
    let start = out.len() + 17;
    if effort == Effort::None {
        out.push(STORED);
        out.extend([(raw.len() as u64).to_le_bytes(); 2].as_flattened());
        return out.extend_from_slice(raw);
    }
    out.resize(start + lz4_flex::block::get_maximum_output_size(raw.len()), 0);
    let (method, packed) = match effort {
        Effort::Quick | Effort::None => (LZ4, lz4_flex::block::compress_into(raw, &mut out[start..]).ok()),
        Effort::Small => (ZSTD, zstd::bulk::compress_to_buffer(raw, &mut out[start..], 3).ok()),
    };
    let (method, length) =
        packed.filter(|length| *length < raw.len()).map_or((STORED, raw.len()), |length| (method, length));
    out.truncate(start + length);
    if method == STORED {
        out[start..].copy_from_slice(raw);
    }
    out[start - 17] = method;
    out[start - 16..start - 8].copy_from_slice(&(raw.len() as u64).to_le_bytes());
    out[start - 8..start].copy_from_slice(&(length as u64).to_le_bytes());
}

/// Bytes that are read from the front.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    method: u8,
    raw_length: usize,
    bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn expand(self) -> Option<Cow<'a, [u8]>> {
        // Neither method packs tighter than this, so damage cannot ask for much memory.
        (self.raw_length / 50_000 <= self.bytes.len()).then_some(())?;
        match self.method {
            STORED => Some(self.bytes.into()),
            LZ4 => lz4_flex::block::decompress(self.bytes, self.raw_length).ok().map(Cow::from),
            ZSTD => zstd::bulk::decompress(self.bytes, self.raw_length).ok().map(Cow::from),
            _ => None,
        }
    }

    /// `ids` are those of its block's rows, unless it is those itself.
    pub fn column(self, ty: &Type, rows: usize, ids: Option<&Texts>) -> Option<Column> {
        Cursor(&self.expand()?).column(ty, rows, ids)
    }
}

/// Writes one column's frames, block after block.
pub struct Packer {
    effort: Effort,
    raw: Vec<u8>,
}

impl Packer {
    pub fn new(effort: Effort) -> Self {
        Self { effort, raw: Vec::new() }
    }

    pub fn put(&mut self, column: &Column, ids: Option<&Texts>, out: &mut Vec<u8>) {
        column_bytes(column, ids, &mut self.raw);
        self.finish(column.len(), out);
    }

    /// As `put` of some of the rows, without copying their texts first.
    pub fn put_rows(&mut self, column: &Column, rows: &[u32], ids: Option<&Texts>, out: &mut Vec<u8>) {
        let Some(texts) = column.texts() else { return self.put(&column.take(rows), ids, out) };
        put_states(&rows.iter().map(|&row| column.state(row as usize)).collect::<Vec<_>>(), &mut self.raw);
        let picked: Vec<_> = rows.iter().map(|&row| texts.onward(row as usize)).collect();
        // Touching every text before reading any lets the waits for memory overlap.
        std::hint::black_box(
            picked
                .iter()
                .fold(0, |all, (_, bytes)| all ^ bytes.first().unwrap_or(&0) ^ bytes.get(31).unwrap_or(&0)),
        );
        affixes::put(&picked, ids, &mut self.raw);
        self.finish(rows.len(), out);
    }

    /// LZ4 is slow where it finds only short matches. Once it has saved so little, it is left out.
    fn finish(&mut self, rows: usize, out: &mut Vec<u8>) {
        let (before, raw) = (out.len(), self.raw.len());
        put_frame(&self.raw, self.effort, out);
        let saved = raw.saturating_sub(out.len() - before);
        if self.effort == Effort::Quick && rows >= 256 && saved < raw / 2 && saved < 8 * rows {
            self.effort = Effort::None;
        }
        self.raw.clear();
    }
}

fn state_byte(state: &State) -> u8 {
    (*state as u8).saturating_sub(State::Partial as u8)
}

fn put_states(states: &[State], out: &mut Vec<u8>) {
    let gaps = states.iter().fold(false, |gaps, state| gaps | !state.has_value());
    out.push(gaps.into());
    if gaps {
        out.extend(states.iter().map(state_byte));
    }
}

fn column_bytes(column: &Column, ids: Option<&Texts>, out: &mut Vec<u8>) {
    put_states(column.states(), out);
    values_bytes(column, ids, out);
}

fn values_bytes(column: &Column, ids: Option<&Texts>, out: &mut Vec<u8>) {
    match column.values() {
        Values::Text(texts) => {
            affixes::put(&(0..texts.len()).map(|row| texts.onward(row)).collect::<Vec<_>>(), ids, out)
        }
        Values::Words(words) if *column.ty() == Type::Double => {
            let whole = |scale: f64| {
                words.iter().map(move |&bits| {
                    (f64::from_bits(bits as u64) * scale + 0.5_f64.copysign(f64::from_bits(bits as u64)))
                        as i64
                })
            };
            let exact = |scale: f64| {
                whole(scale).zip(words).all(|(whole, &bits)| (whole as f64 / scale).to_bits() == bits as u64)
            };
            let fitting = SCALES.iter().position(|&scale| exact(scale));
            out.push(fitting.map_or(u8::MAX, |at| at as u8));
            put_words(&fitting.map_or_else(|| words.clone(), |at| whole(SCALES[at]).collect()), out);
        }
        Values::Words(words) => put_words(words, out),
        Values::Decimals(decimals) => {
            let parts: [fn(&Decimal) -> i64; 3] =
                [|d| d.scale().into(), |d| d.mantissa() as i64, |d| (d.mantissa() >> 64) as i64];
            parts.iter().for_each(|part| put_words(&decimals.iter().map(part).collect::<Vec<_>>(), out));
        }
        Values::List { ends, items } => {
            put_words(&ends.iter().map(|&end| end as i64).collect::<Vec<_>>(), out);
            // A byte for each item, so that damage cannot ask for more items than there are bytes.
            out.push(1);
            out.extend(items.states().iter().map(state_byte));
            values_bytes(items, None, out);
        }
        Values::Object(members) => members.iter().for_each(|member| column_bytes(member, ids, out)),
    }
}

/// The smallest word, then what the others add to it: all lowest bytes first, for as many bytes
/// as the largest needs. Equal words take no room.
pub(super) fn put_words(words: &[i64], out: &mut Vec<u8>) {
    let (least, most) =
        words.iter().fold((i64::MAX, i64::MIN), |(least, most), &word| (least.min(word), most.max(word)));
    let width = if words.is_empty() { 0 } else { 8 - (most.wrapping_sub(least) as u64).leading_zeros() / 8 };
    out.extend(least.to_le_bytes());
    out.push(width as u8);
    for byte in 0..width {
        out.extend(words.iter().map(|word| (word.wrapping_sub(least) >> (8 * byte)) as u8));
    }
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn word(&mut self) -> Option<i64> {
        Some(i64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    pub fn length(&mut self) -> Option<usize> {
        self.word()?.try_into().ok()
    }

    pub fn frame(&mut self) -> Option<Frame<'a>> {
        let (method, raw_length, length) = (self.byte()?, self.length()?, self.length()?);
        Some(Frame { method, raw_length, bytes: self.take(length)? })
    }

    pub fn words(&mut self, rows: usize) -> Option<Vec<i64>> {
        let (least, width) = (self.word()?, self.byte().filter(|width| *width <= 8)?);
        let mut words = vec![least; rows];
        for byte in 0..width {
            let plane = self.take(rows)?;
            words
                .iter_mut()
                .zip(plane)
                .for_each(|(word, &part)| *word = word.wrapping_add(i64::from(part) << (8 * byte)));
        }
        Some(words)
    }

    fn column(&mut self, ty: &Type, rows: usize, ids: Option<&Texts>) -> Option<Column> {
        (rows <= u32::MAX as usize).then_some(())?;
        let state = |byte: &u8| [State::Full, State::Null, State::Absent][usize::from(*byte).min(2)];
        let states = if self.byte()? == 0 {
            vec![State::Full; rows]
        } else {
            self.take(rows)?.iter().map(state).collect()
        };
        let values = match ty {
            Type::String | Type::Json => Values::Text(affixes::read(self, rows, ids)?),
            Type::Double => {
                let (scale, mut words) = (SCALES.get(usize::from(self.byte()?)), self.words(rows)?);
                if let Some(scale) = scale {
                    words.iter_mut().for_each(|word| *word = (*word as f64 / scale).to_bits() as i64);
                }
                Values::Words(words)
            }
            Type::Decimal => {
                let (scales, lows, highs) = (self.words(rows)?, self.words(rows)?, self.words(rows)?);
                let decimal = |row: usize| {
                    let mantissa = i128::from(highs[row]) << 64 | i128::from(lows[row] as u64);
                    Decimal::try_from_i128_with_scale(mantissa, scales[row].try_into().ok()?).ok()
                };
                Values::Decimals((0..rows).map(decimal).collect::<Option<_>>()?)
            }
            Type::List(item) => {
                let ends: Vec<usize> =
                    self.words(rows)?.into_iter().map(|end| end.try_into().ok()).collect::<Option<_>>()?;
                let count = ends.last().copied().unwrap_or(0);
                let items =
                    (ends.is_sorted() && count <= self.0.len()).then(|| self.column(item, count, None))??;
                Values::List { ends, items: Box::new(items) }
            }
            Type::Object(fields) => Values::Object(
                fields.iter().map(|field| self.column(&field.ty, rows, ids)).collect::<Option<_>>()?,
            ),
            _ => Values::Words(self.words(rows)?),
        };
        Some(Column::from_parts(ty.clone(), states, values))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::data::{Field, json};

    fn any_row() -> impl Strategy<Value = String> {
        let double = prop_oneof![
            prop::num::f64::NORMAL,
            (-9999..9999).prop_map(|cents| f64::from(cents) / 100.0),
            Just(-0.0)
        ];
        (any::<i64>(), double, "-?[1-9][0-9]{0,20}\\.[0-9]{1,7}", r#"(,"tags":(null|\[\]|\["é",null\]))?"#)
            .prop_map(|(int, double, decimal, tags)| {
                format!(r#"{{"int":{int},"double":{double:?},"decimal":{decimal}{tags}}}"#)
            })
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn a_column_reads_back_as_it_was_written(rows in prop::collection::vec(any_row(), 0..5), small: bool) {
            let fields = [("int", Type::Int), ("double", Type::Double), ("decimal", Type::Decimal), ("tags", Type::list(Type::String))];
            let ty = Type::Object(fields.map(|(name, ty)| Field::new(name, ty)).into());
            let (mut column, mut bytes) = (Column::new(&ty), Vec::new());
            rows.iter().for_each(|row| json::Reader::new(&ty).read(row, &mut column, &mut BTreeSet::new()).unwrap());
            Packer::new(if small { Effort::Small } else { Effort::Quick }).put(&column, None, &mut bytes);
            prop_assert_eq!(Cursor(&bytes).frame().unwrap().column(&ty, rows.len(), None), Some(column)); }

        #[test]
        fn texts_that_start_alike_read_back(rows in prop::collection::vec(("(é{20})?[aéè]{0,3}", "[éè]{0,2}", 0..3), 0..9)) {
            let (mut ids, mut texts, mut bytes) = (Texts::default(), Texts::default(), Vec::new());
            for (id, end, kept) in &rows {
                ids.push(id);
                texts.push(&[if *kept > 0 { id.as_str() } else { "" }, end].concat());
            }
            let column = Column::from_texts(texts);
            Packer::new(Effort::None).put(&column, Some(&ids), &mut bytes);
            prop_assert_eq!(Cursor(&bytes).frame().unwrap().column(&Type::String, rows.len(), Some(&ids)), Some(column));
        }
    }
}
