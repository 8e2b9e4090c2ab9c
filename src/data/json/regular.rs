//! Objects as programs write them: the declared keys, in the declared order, with nothing wrong.
//!
//! Each key is then one comparison of bytes. At the first surprise this gives up, and the general
//! reader starts the row again.

use std::collections::BTreeSet;

use jiter::Jiter;

use super::{Notes, Reader};
use crate::data::{Column, Type, number};

#[inline(always)]
fn after_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

/// Where a string's closing quote is, unless an escape or a control character comes first.
#[inline(always)]
fn plain_string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    use wide::u8x16;
    while let Some(&block) = bytes.get(at..)?.first_chunk::<16>() {
        let (block, each) = (u8x16::from(block), u8x16::splat);
        let stops =
            block.simd_eq(each(b'"')) | block.simd_eq(each(b'\\')) | block.min(each(0x1f)).simd_eq(block);
        at += stops.to_bitmask().trailing_zeros().min(16) as usize;
        if stops.any() {
            break;
        }
    }
    at += bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?;
    (bytes[at] == b'"').then_some(at)
}

/// Where a number ends that has no exponent.
#[inline(always)]
fn plain_number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let first = start + usize::from(bytes[start] == b'-');
    let whole =
        Some(digits(first)).filter(|&end| end == first + 1 || (end > first && bytes[first] != b'0'))?;
    let end = if bytes.get(whole) == Some(&b'.') {
        Some(digits(whole + 1)).filter(|&end| end > whole + 1)?
    } else {
        whole
    };
    (!matches!(bytes.get(end), Some(b'e' | b'E'))).then_some(end)
}

impl Reader {
    /// Adds the object that starts at `at`, and says where it ends. If it gives up, it has added nothing.
    pub(super) fn regular_object(&self, text: &str, mut at: usize, column: &mut Column) -> Option<usize> {
        let bytes = text.as_bytes();
        (bytes.get(at) == Some(&b'{') && matches!(column.ty(), Type::Object(_))).then_some(())?;
        let mut fill = |columns: &mut [Column]| {
            let mut members = self.members.iter();
            loop {
                at = after_spaces(bytes, at + 1);
                let rest = bytes.get(at..)?;
                let member = members.find(|member| member.opening.is_start_of(rest))?;
                at = after_spaces(bytes, at + member.opening.text.len());
                at = member.reader.regular_value(text, at, member.column.map(|place| &mut columns[place]))?;
                match bytes.get(at)? {
                    b',' => {}
                    b'}' => return Some(()),
                    _ => return None,
                }
            }
        };
        column.push_nested(|columns| fill(columns).ok_or(())).ok().map(|()| at + 1)
    }

    /// With no column, it passes over the value.
    #[inline(always)]
    fn regular_value(&self, text: &str, at: usize, column: Option<&mut Column>) -> Option<usize> {
        let bytes = text.as_bytes();
        match (bytes.get(at)?, column) {
            (b'"', Some(column))
                if !column.ty().is_nested()
                    && let Some(end) = plain_string_end(bytes, at + 1) =>
            {
                self.spelling.push(&text[at + 1..end], column).ok()?;
                Some(end + 1)
            }
            (b'-' | b'0'..=b'9', column)
                if column.as_ref().is_none_or(|column| column.ty().is_number())
                    && let Some(end) = plain_number_end(bytes, at) =>
            {
                if let Some(column) = column {
                    match number::usual_word(&bytes[at..end], column.ty()) {
                        Some(word) => column.push_word(word),
                        None => column.push(number::from_plain(&text[at..end], column.ty()).ok()?),
                    }
                }
                Some(end)
            }
            (b'{', Some(column)) if matches!(column.ty(), Type::Object(_)) => {
                self.regular_object(text, at, column)
            }
            (b't' | b'f', Some(column)) if *column.ty() == Type::Boolean => {
                let word = ["false", "true"].into_iter().find(|word| text[at..].starts_with(word))?;
                column.push_word((word == "true").into());
                Some(at + word.len())
            }
            (_, column) => self.other_value(&text[at..], column).map(|length| at + length),
        }
    }

    fn other_value(&self, text: &str, column: Option<&mut Column>) -> Option<usize> {
        let (mut jiter, mut unknown) = (Jiter::new(text.as_bytes()), BTreeSet::new());
        let (peek, mut notes) = (jiter.peek().ok()?, Notes { unknown: &mut unknown, misfits: Vec::new() });
        match column {
            Some(column) => self.value(&mut jiter, peek, text, column, &mut notes).ok()?,
            None => jiter.known_skip(peek).ok()?,
        }
        (notes.misfits.is_empty() && unknown.is_empty()).then(|| jiter.current_index())
    }
}

/// A key in quotes with its colon, and the same as one masked word if it is short.
#[derive(Clone, Debug)]
pub(super) struct Opening {
    text: String,
    word: Option<(u128, u128)>,
}

impl Opening {
    pub fn of(key: &str) -> Self {
        let (mut text, mut word) = (String::new(), [0; 16]);
        super::print_string(key, &mut text);
        text.push(':');
        let is_short =
            word.get_mut(..text.len()).map(|start| start.copy_from_slice(text.as_bytes())).is_some();
        Self {
            word: is_short.then(|| (u128::from_le_bytes(word), u128::MAX >> (128 - 8 * text.len()))),
            text,
        }
    }

    #[inline(always)]
    fn is_start_of(&self, bytes: &[u8]) -> bool {
        match (self.word, bytes.first_chunk()) {
            (Some((word, mask)), Some(start)) => u128::from_le_bytes(*start) & mask == word,
            _ => bytes.starts_with(self.text.as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::Field;

    const VALUE: &str =
        r#"(-?(0|7|012|1\.5|2\.|1e3|9{20})|"(a|é{9}|7|\\n|\t)?"|null|true|\[1\]|\{"n": ?[1x]\}|\{\})"#;

    proptest! {
        #![proptest_config(crate::seeded(3000))]
        #[test]
        fn it_reads_what_the_general_reader_does(members in prop::collection::vec(("[sndobN]", VALUE), 1..4), end in "[},]?") {
            let inner = Type::Object([Field::new("n", Type::Int)].into());
            let fields = [("s", Type::String), ("n", Type::Int), ("d", Type::Double), ("o", inner), ("b", Type::Boolean)];
            let ty = Type::Object(fields.map(|(name, ty)| Field::new(name, ty)).into());
            let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
            let read = |text: &str| {
                let (mut column, mut unknown) = (Column::new(&ty), BTreeSet::new());
                let misfits = Reader::new(&ty).read_what_fits(text, &mut column, &mut unknown).map(|misfits| misfits.len());
                (misfits.ok(), unknown, column)
            };
            // A tab before it is a surprise.
            let text = format!("{{{}}}{end}", members.join(", "));
            prop_assert_eq!(read(&text), read(&format!("\t{text}")));
        }
    }
}
