//! Records as CSV or JSON Lines.

use std::borrow::Cow;

use super::Format;
use crate::{
    data::{Column, Field, State, Texts, Type, Value, copy_short, json},
    query::Table,
};

/// Some lines, how many records they are, and how many cells got a `'`.
pub type Rendered = (Vec<u8>, usize, u64);

pub fn header(fields: &[Field], format: Format, verbatim: bool) -> Rendered {
    let label = |field: &Field| Column::repeat(&Type::String, Value::Text(field.label()), 1);
    let labels: Vec<_> = fields.iter().map(label).collect();
    let (line, guarded) = csv(labels.iter(), usize::from(format == Format::Csv), verbatim);
    (line, 0, guarded)
}

pub fn render(table: &Table, format: Format, verbatim: bool) -> Rendered {
    if format != Format::JsonLines {
        let (lines, guarded) = csv(table.columns.iter().map(|column| &**column), table.rows, verbatim);
        return (lines, table.rows, guarded);
    }
    let mut out = String::with_capacity(table.columns.iter().map(|column| column.bytes()).sum());
    let key = |label: &str| {
        let mut key = String::new();
        json::print_string(label, &mut key);
        key + ":"
    };
    let keys: Vec<String> = table.fields.iter().map(|field| key(field.label())).collect();
    for row in 0..table.rows {
        json::print_all(&mut out, ['{', '}'], keys.iter().zip(&table.columns), |(key, column), out| {
            out.push_str(key);
            json::print(column.get(row), out);
        });
        out.push('\n');
    }
    (out.into(), table.rows, 0)
}

/// Each column is made ready by itself, so that the lines need only copying.
fn csv<'a>(columns: impl Iterator<Item = &'a Column>, rows: usize, verbatim: bool) -> (Vec<u8>, u64) {
    let mut guarded = 0;
    let columns: Vec<_> =
        columns.filter(|_| rows > 0).map(|column| cells(column, verbatim, &mut guarded)).collect();
    let columns: Vec<&Texts> = columns.iter().map(|cells| &**cells).collect();
    let (mut out, mut end) = (vec![0; columns.iter().map(|cells| cells.joined().len() + rows).sum()], 0);
    for row in (0..rows).filter(|_| !columns.is_empty()) {
        for cells in &columns {
            let (length, bytes) = cells.onward(row);
            copy_short(bytes, &mut out[end..], length);
            out[end + length] = b',';
            end += length + 1;
        }
        out[end - 1] = b'\n';
    }
    out.truncate(end);
    (out, guarded)
}

/// Null is nothing at all, and empty text is `""`.
fn cells<'a>(column: &'a Column, verbatim: bool, guarded: &mut u64) -> Cow<'a, Texts> {
    // One look at a whole column usually shows that none of its cells needs quotes.
    let may_be_special = column
        .texts()
        .is_none_or(|texts| texts.joined().bytes().fold(false, |found, byte| found | is_special(byte)));
    let is_ready = |texts: &&Texts| {
        let is_plain = |(row, state): (usize, &State)| {
            let text = texts.bytes(row);
            state.has_value() != text.is_empty() && (verbatim || !is_formula(text))
        };
        !may_be_special && column.states().iter().enumerate().all(is_plain)
    };
    if let Some(texts) = column.texts().filter(is_ready) {
        return Cow::Borrowed(texts);
    }
    let mut cells = Texts::with_capacity(column.len(), column.bytes() + 4 * column.len());
    for row in 0..column.len() {
        cells.push_with(|out| match column.get(row) {
            Value::Text(text) => {
                let guard = !verbatim && is_formula(text.as_bytes());
                *guarded += u64::from(guard);
                put_text(text, may_be_special, guard, out);
            }
            nested @ (Value::Json(_) | Value::List(_) | Value::Object(_)) => {
                put_text(&nested.to_string(), true, false, out)
            }
            other => other.print(out),
        });
    }
    Cow::Owned(cells)
}

#[inline]
fn put_text(text: &str, may_be_special: bool, guard: bool, out: &mut String) {
    if !(guard
        || text.is_empty()
        || (may_be_special && text.bytes().fold(false, |found, byte| found | is_special(byte))))
    {
        return out.push_str(text);
    }
    out.push_str(if guard { "\"'" } else { "\"" });
    text.split_inclusive('"')
        .for_each(|piece| out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]));
    out.push('"');
}

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
}

/// Phone numbers and handles start like formulas too, but cannot call or link to anything.
#[inline]
fn is_formula(text: &[u8]) -> bool {
    let calls = |rest: &[u8]| {
        rest.iter()
            .position(u8::is_ascii_alphabetic)
            .is_some_and(|name| rest[name..].iter().any(|byte| b"(|!".contains(byte)))
    };
    match text.trim_ascii_start() {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => calls(rest),
        _ => false,
    }
}
