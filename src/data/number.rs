//! Numbers as people write them, read without losing a digit.

use std::borrow::Cow;

use rust_decimal::Decimal;

use super::{Type, Value, words::quoted};

/// The character before the decimals. The other of the two may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Point,
    Comma,
}

/// `text` as a program would write it, if it is a number when `mark` is the decimal mark.
pub fn plain(text: &str, mark: Mark) -> Option<Cow<'_, str>> {
    if is_plain(text) && (mark == Mark::Point || !text.contains('.')) {
        return Some(Cow::Borrowed(text));
    }
    let (decimal, grouping) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let (sign, rest) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = rest.split_once(decimal).map_or((rest, None), |(w, f)| (w, Some(f)));
    let mut out = String::from(sign);
    match whole.chars().find(|c| !c.is_ascii_digit()) {
        Some(gap) if gap == grouping || " '’\u{a0}\u{202f}".contains(gap) => {
            let groups: Vec<&str> = whole.split(gap).collect();
            let [first, middle @ .., last] = groups.as_slice() else { return None };
            // Indian grouping has pairs in the middle, and only ever uses commas.
            let fits = |group: &&str| group.len() == 3 || (group.len() == 2 && gap == ',');
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (leads && middle.iter().all(fits) && last.len() == 3).then(|| out.extend(groups))?;
        }
        Some('e' | 'E') | None => out.push_str(whole),
        Some(_) => return None,
    }
    if let Some(fraction) = fraction {
        out.extend([".", fraction]);
    }
    is_plain(&out).then_some(Cow::Owned(out))
}

/// An optional sign, digits with at most one point, and an optional exponent.
#[inline]
fn is_plain(text: &str) -> bool {
    let unsigned = |bytes: &[u8]| usize::from(matches!(bytes.first(), Some(b'-' | b'+')));
    let bytes = &text.as_bytes()[unsigned(text.as_bytes())..];
    let (mut digits, mut points) = (0, 0);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits += 1,
            b'.' => points += 1,
            b'e' | b'E' => {
                let exponent = &bytes[at + 1..];
                let exponent = &exponent[unsigned(exponent)..];
                let whole = (1..=3).contains(&exponent.len()) && exponent.iter().all(u8::is_ascii_digit);
                return whole && digits > 0 && points <= 1;
            }
            _ => return false,
        }
    }
    digits > 0 && points <= 1
}

/// Reads a number of type `ty`. With no `mark`, a value has to show which mark it uses.
#[inline]
pub fn read(text: &str, ty: &Type, mark: Option<Mark>) -> Result<Value<'static>, String> {
    if let (Type::Int, Some(int)) = (ty, (*ty == Type::Int).then(|| text.parse().ok()).flatten()) {
        return Ok(Value::Int(int));
    }
    let ambiguous = || {
        let fix = "set the field's format to `decimal-point` or `decimal-comma`";
        Err(format!("{} could have thousands or decimals; {fix}", quoted(text)))
    };
    let number = match mark {
        Some(Mark::Point) if *ty != Type::Int && is_plain(text) => Some(Cow::Borrowed(text)),
        Some(mark) => plain(text, mark),
        // A lone point is how programs write decimals, so only a whole number casts doubt on it.
        None if *ty != Type::Int && is_plain(text) => Some(Cow::Borrowed(text)),
        None => match (plain(text, Mark::Point), plain(text, Mark::Comma)) {
            (Some(point), Some(comma)) if point != comma => {
                if *ty != Type::Int || !text.contains(',') {
                    return ambiguous();
                }
                Some(point)
            }
            (point, comma) => point.or(comma),
        },
    };
    match (number, mark) {
        (Some(number), _) => from_plain(&number, ty),
        (None, Some(Mark::Comma)) if plain(text, Mark::Point).is_some() => {
            Err(format!("{} is not a number with a decimal comma", quoted(text)))
        }
        (None, _) => Err(format!("{} is not a number", quoted(text))),
    }
}

/// A few digits with perhaps a sign and a point, as a column of ints or doubles keeps them. None for all else.
#[inline(always)]
pub fn usual_word(text: &[u8], ty: &Type) -> Option<i64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut whole, mut decimals) = (0_i64, None);
    (digits.len() < POWERS.len() && digits.last()?.is_ascii_digit()).then_some(())?;
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(digits.len() - at - 1),
            _ => return None,
        }
    }
    let sign = if digits.len() < text.len() { -1 } else { 1 };
    match (ty, decimals) {
        (Type::Int, None) => Some(sign * whole),
        // Both are exact as doubles, so their quotient is the nearest double.
        (Type::Double, _) => {
            Some((sign as f64 * (whole as f64 / POWERS[decimals.unwrap_or(0)])).to_bits() as i64)
        }
        _ => None,
    }
}

/// Reads a number that is written as in JSON.
#[inline]
pub fn from_plain(number: &str, ty: &Type) -> Result<Value<'static>, String> {
    let misfit = |why: &str| format!("{} {why}", quoted(number));
    match ty {
        Type::Int => number.parse().map(Value::Int).or_else(|_| match exact_decimal(number) {
            Some(decimal) if !decimal.is_integer() => Err(misfit("is not a whole number")),
            decimal => {
                let int = decimal.and_then(|decimal| i64::try_from(decimal).ok());
                int.map(Value::Int).ok_or_else(|| misfit("does not fit a 64-bit int"))
            }
        }),
        Type::Double => faithful_double(number)
            .map(Value::Double)
            .ok_or_else(|| misfit("does not fit a double; use decimal or string")),
        _ => exact_decimal(number)
            .map(Value::Decimal)
            .ok_or_else(|| misfit("does not fit a decimal of 28 digits")),
    }
}

pub fn exact_decimal(number: &str) -> Option<Decimal> {
    let Some((digits, exponent)) = number.split_once(['e', 'E']) else {
        return Decimal::from_str_exact(number).ok();
    };
    let digits = Decimal::from_str_exact(digits).ok()?;
    let scale = i64::from(digits.scale()) - i64::from(exponent.parse::<i32>().ok()?);
    let zeros = 10_i128.checked_pow(u32::try_from((-scale).max(0)).ok()?)?;
    let mantissa = digits.mantissa().checked_mul(zeros)?;
    Decimal::try_from_i128_with_scale(mantissa, u32::try_from(scale.max(0)).ok()?).ok()
}

/// The double that `number` spells, unless reading it would change a digit.
#[inline]
pub fn faithful_double(number: &str) -> Option<f64> {
    let double: f64 = number.parse().ok()?;
    if number.len() <= 15 && double.is_normal() {
        return Some(double);
    }
    let written = significant_digits(number);
    let kept = |printed: &str| significant_digits(printed) == written;
    let faithful = double.is_finite()
        && (kept(ryu::Buffer::new().format_finite(double))
            || kept(&format!("{double:.*e}", written.len().saturating_sub(1).min(800))));
    faithful.then_some(double)
}

fn significant_digits(number: &str) -> Vec<u8> {
    let mantissa = number.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let mut digits: Vec<u8> = mantissa.filter(u8::is_ascii_digit).skip_while(|&d| d == b'0').collect();
    while digits.pop_if(|digit| *digit == b'0').is_some() {}
    digits
}

/// By way of its digits, because dividing the mantissa can miss the nearest double.
pub fn nearest_double(decimal: Decimal) -> f64 {
    decimal.array_string().as_ref().parse().expect("a decimal prints as a valid float")
}

/// The shortest form that reads back the same.
pub fn print_double(double: f64, out: &mut String) {
    // Most are prices and the like, whose few digits are quicker to find as a whole number.
    let cents = (double * 100.0 + 0.5_f64.copysign(double)) as i64;
    if cents != 0 && cents.unsigned_abs() < 1 << 48 && cents as f64 / 100.0 == double {
        let (whole, tenths, last) =
            (cents.abs() / 100, (cents.abs() / 10 % 10) as u8, (cents.abs() % 10) as u8);
        out.extend((cents < 0).then_some('-'));
        out.push_str(itoa::Buffer::new().format(whole));
        out.extend(['.', char::from(b'0' + tenths), char::from(b'0' + last)]);
        return out.truncate(
            out.len()
                - if last > 0 {
                    0
                } else if tenths > 0 {
                    1
                } else {
                    3
                },
        );
    }
    let mut buffer = ryu::Buffer::new();
    let printed = buffer.format(double);
    out.push_str(printed.strip_suffix(".0").unwrap_or(printed));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_print_as_the_standard_library_prints_them() {
        for double in (-1100..1100).map(|cents| f64::from(cents) / 100.0).chain([0.1 + 0.2, 1234567890123.45])
        {
            assert_eq!(Value::Double(double).to_string(), double.to_string());
        }
    }

    #[test]
    fn reads_what_is_clear_and_refuses_what_is_not() {
        let read = |text, ty, mark| read(text, &ty, mark).map(|value| value.to_string());
        for (text, ty, expected) in [
            ("1,234.50", Type::Decimal, "1234.50"),
            ("1.249,90", Type::Decimal, "1249.90"),
            ("1 249,9", Type::Double, "1249.9"),
            ("12,34,567", Type::Int, "1234567"),
            ("12,000", Type::Int, "12000"),
            ("7.0", Type::Int, "7"),
            ("−1.5E-3", Type::Decimal, "-0.0015"),
            ("0.10000000000000001", Type::Double, "0.1"),
        ] {
            assert_eq!(read(text, ty, None).as_deref(), Ok(expected));
        }
        assert_eq!(read("1.234", Type::Double, Some(Mark::Comma)).as_deref(), Ok("1234"));
        for (text, ty, why) in [
            ("1,234", Type::Double, "thousands or decimals"),
            ("12.000", Type::Int, "thousands or decimals"),
            ("1.5", Type::Int, "not a whole number"),
            ("9223372036854775808", Type::Int, "does not fit"),
            ("9007199254740993", Type::Double, "does not fit"),
            ("1e999", Type::Double, "does not fit"),
            ("1e-999", Type::Double, "does not fit"),
            ("NaN", Type::Double, "not a number"),
            ("1,23,4", Type::Int, "not a number"),
        ] {
            assert!(read(text, ty, None).is_err_and(|reason| reason.contains(why)), "{text}");
        }
    }
}
