//! Values of formats that state their types. One that braid's type cannot hold stays text, whole.

use std::fmt::{Display, Write};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::data::{Value, time};

/// The nanoseconds in a second, a millisecond, a microsecond and a nanosecond.
pub const NANOS: [i128; 4] = [1_000_000_000, 1_000_000, 1_000, 1];

/// Data frames write a missing number as NaN.
pub fn double(double: f64) -> Value<'static> {
    match double {
        _ if double.is_finite() => Value::Double(double),
        _ if double.is_nan() => Value::Null,
        _ => Value::Text(if double > 0.0 { "Infinity" } else { "-Infinity" }),
    }
}

/// By way of its digits, so that 0.1 doesn't become 0.10000000149.
pub fn widened(float: f32) -> f64 {
    ryu::Buffer::new().format(float).parse().unwrap_or(float.into())
}

pub fn date(days: i64, scratch: &mut String) -> Value<'_> {
    time::checked_date(days).map(Value::Date).unwrap_or_else(|_| {
        let _ = write!(scratch, "{days} days from 1970");
        Value::Text(scratch)
    })
}

pub fn print_instant(nanos: i128, in_utc: bool, out: &mut String) {
    let day = i128::from(time::DAY) * 1_000;
    let days = i64::try_from(nanos.div_euclid(day)).unwrap_or(i64::MAX);
    date(days, &mut String::new()).print(out);
    out.push('T');
    print_clock(nanos.rem_euclid(day), out);
    out.extend(in_utc.then_some('Z'));
}

/// A time of day, or a length of time.
pub fn print_clock(nanos: i128, out: &mut String) {
    let (seconds, fraction) = (nanos.abs() / NANOS[0], nanos.abs() % NANOS[0]);
    let _ = write!(
        out,
        "{}{:02}:{:02}:{:02}",
        if nanos < 0 { "-" } else { "" },
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    if fraction > 0 {
        let _ = write!(out, ".{fraction:09}");
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// Closing zeros are left out only where a decimal has no room for them.
pub fn print_decimal(digits: impl Display, scale: i64, out: &mut String) {
    let digits = digits.to_string();
    let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
    let Ok(scale @ 1..=100) = usize::try_from(scale) else {
        let _ = if scale == 0 {
            write!(out, "{sign}{digits}")
        } else {
            write!(out, "{sign}{digits}e{}", scale.saturating_neg())
        };
        return;
    };
    let padded = format!("{digits:0>width$}", width = scale + 1);
    let (whole, mut fraction) = padded.split_at(padded.len() - scale);
    if padded.len() > 28 {
        fraction = fraction.trim_end_matches('0');
    }
    out.extend([sign, whole, if fraction.is_empty() { "" } else { "." }, fraction]);
}

pub fn print_bytes(bytes: &[u8], out: &mut String) {
    BASE64_STANDARD.encode_string(bytes, out);
}
