//! Texts without the start that they share with their neighbour or with their row's id.
//!
//! Rows are sorted by id, and an id is usually made of the row's own fields. So this saves about
//! what a general compressor would, in a fraction of its time.

use wide::u8x32;

use super::codec::{Cursor, put_words};
use crate::data::Texts;

const WHOLE: u8 = 0;
const AFTER_NEIGHBOUR: u8 = 1;
const AFTER_ID: u8 = 2;
const SAMPLED: usize = 32;

/// A text as [`Texts::onward`] gives it.
type Text<'a> = (usize, &'a [u8]);

#[inline(always)]
fn shared_start((length, one): Text<'_>, (other_length, other): Text<'_>) -> usize {
    let (most, mut at) = (length.min(other_length), 0);
    while let Some((&one, &other)) = one[at..].first_chunk::<32>().zip(other[at..].first_chunk::<32>()) {
        let alike = u8x32::from(one).simd_eq(u8x32::from(other)).to_bitmask().trailing_ones() as usize;
        at += alike;
        if alike < 32 || at >= most {
            return at.min(most);
        }
    }
    at + one[at..most].iter().zip(&other[at..]).take_while(|(one, other)| one == other).count()
}

/// `ids` has one for each text, if there are any.
pub fn put(texts: &[Text<'_>], ids: Option<&Texts>, out: &mut Vec<u8>) {
    let shared = |way: u8, row: usize| match (way, ids) {
        (AFTER_NEIGHBOUR, _) if row > 0 => shared_start(texts[row], texts[row - 1]),
        (AFTER_ID, Some(ids)) => shared_start(texts[row], ids.onward(row)),
        _ => 0,
    };
    // Each start's length takes a byte, and not much is gained under two.
    let sampled = || (0..texts.len()).step_by(texts.len().div_ceil(SAMPLED).max(1));
    let saved =
        |way: &u8| sampled().map(|row| if *way == WHOLE { 2 } else { shared(*way, row) }).sum::<usize>();
    let way = [AFTER_ID, AFTER_NEIGHBOUR, WHOLE].into_iter().max_by_key(saved).unwrap_or(WHOLE);
    let starts: Vec<i64> = if way == WHOLE {
        vec![0; texts.len()]
    } else {
        (0..texts.len()).map(|row| shared(way, row) as i64).collect()
    };
    out.push(way);
    put_words(&starts, out);
    let lengths: Vec<i64> = texts.iter().map(|(length, _)| *length as i64).collect();
    put_words(&lengths, out);
    let mut end = out.len();
    out.resize(end + (lengths.iter().sum::<i64>() - starts.iter().sum::<i64>()) as usize, 0);
    for ((length, bytes), start) in texts.iter().zip(starts.into_iter().map(|start| start as usize)) {
        copy(&bytes[start..], &mut out[end..], length - start);
        end += length - start;
    }
}

/// Copies `length` bytes. A fixed number costs no call, and what is too much is written over next.
#[inline(always)]
fn copy(from: &[u8], into: &mut [u8], length: usize) -> Option<()> {
    match (from.first_chunk::<32>(), into.first_chunk_mut::<32>()) {
        (Some(from), Some(into)) if length <= 32 => *into = *from,
        _ => into.get_mut(..length)?.copy_from_slice(from.get(..length)?),
    }
    Some(())
}

pub fn read(cursor: &mut Cursor<'_>, rows: usize, ids: Option<&Texts>) -> Option<Texts> {
    let (way, starts, lengths) = (cursor.byte()?, cursor.words(rows)?, cursor.words(rows)?);
    let sum =
        |words: &[i64]| words.iter().try_fold(0_usize, |sum, &word| sum.checked_add(word.try_into().ok()?));
    let total = sum(&lengths)?;
    let mut rests = cursor.take(total.checked_sub(sum(&starts)?)?)?;
    if way == WHOLE {
        return Texts::from_lengths(simdutf8::basic::from_utf8(rests).ok()?.into(), &lengths);
    }
    let ids = if way == AFTER_ID { Some(ids.filter(|ids| ids.len() == rows)?) } else { None };
    // No text is longer than all that there is to make it of, so damage cannot ask for much memory.
    let longest = rests.len() + ids.map_or(0, |ids| ids.joined().len());
    (total <= longest.saturating_mul(rows).min(u32::MAX as usize)).then_some(())?;
    let (mut all, mut before, mut end) = (vec![0; total + 32], 0, 0);
    for (row, (&start, &length)) in starts.iter().zip(&lengths).enumerate() {
        let (start, rest) = (start as usize, usize::try_from(length - start).ok()?);
        match ids {
            Some(ids) => {
                copy(Some(ids.onward(row)).filter(|(length, _)| start <= *length)?.1, &mut all[end..], start)?
            }
            None if start > end - before => return None,
            None if start <= 32 => all.copy_within(before..before + 32, end),
            None => all.copy_within(before..before + start, end),
        }
        copy(rests, &mut all[end + start..], rest)?;
        (rests, before, end) = (rests.get(rest..)?, end, end + start + rest);
    }
    Texts::from_lengths(simdutf8::basic::from_utf8(&all[..total]).ok()?.into(), &lengths)
}
