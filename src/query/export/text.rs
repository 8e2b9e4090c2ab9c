//! Records as CSV or JSON Lines.

use super::Format;
use crate::{
    data::{Column, Field, Value, json},
    query::Table,
};

/// Its text, no records, and how many cells got a `'`.
pub fn header(fields: &[Field], format: Format, verbatim: bool) -> (String, usize, u64) {
    let mut header = Csv { out: String::new(), verbatim, guarded: 0 };
    if format == Format::Csv {
        header.row(fields.iter().map(|field| (Value::Text(field.label()), true)));
    }
    (header.out, 0, header.guarded)
}

pub fn render(table: &Table, format: Format, verbatim: bool) -> (String, usize, u64) {
    let mut out = String::with_capacity(table.columns.iter().map(|column| column.bytes()).sum());
    if format == Format::JsonLines {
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
        return (out, table.rows, 0);
    }
    // One look at a whole column usually shows that none of its cells needs a look of its own.
    let special = |column: &Column| {
        column
            .texts()
            .is_some_and(|texts| texts.joined().bytes().fold(false, |found, byte| found | is_special(byte)))
    };
    let careful: Vec<bool> = table.columns.iter().map(|column| special(column)).collect();
    let mut csv = Csv { out, verbatim, guarded: 0 };
    (0..table.rows).for_each(|row| {
        csv.row(table.columns.iter().map(|column| column.get(row)).zip(careful.iter().copied()))
    });
    (csv.out, table.rows, csv.guarded)
}

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
}

/// Null is nothing at all, and empty text is `""`.
struct Csv {
    out: String,
    verbatim: bool,
    guarded: u64,
}

impl Csv {
    #[inline]
    fn row<'a>(&mut self, cells: impl Iterator<Item = (Value<'a>, bool)>) {
        for (value, careful) in cells {
            match value {
                Value::Text(text) => self.text(text, careful, !self.verbatim && is_formula(text)),
                Value::Json(text) => self.text(text, true, false),
                Value::List(_) | Value::Object(_) => self.text(&value.to_string(), true, false),
                _ => value.print(&mut self.out),
            }
            self.out.push(',');
        }
        self.out.pop();
        self.out.push('\n');
    }

    #[inline]
    fn text(&mut self, text: &str, careful: bool, guard: bool) {
        if !(guard || text.is_empty() || (careful && text.bytes().any(is_special))) {
            return self.out.push_str(text);
        }
        self.guarded += u64::from(guard);
        self.out.push_str(if guard { "\"'" } else { "\"" });
        text.split_inclusive('"')
            .for_each(|piece| self.out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]));
        self.out.push('"');
    }
}

/// Phone numbers and handles start like formulas too, but cannot call or link to anything.
#[inline]
fn is_formula(text: &str) -> bool {
    let calls = |rest: &[u8]| {
        rest.iter()
            .position(u8::is_ascii_alphabetic)
            .is_some_and(|name| rest[name..].iter().any(|byte| b"(|!".contains(byte)))
    };
    match text.as_bytes().trim_ascii_start() {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => calls(rest),
        _ => false,
    }
}
