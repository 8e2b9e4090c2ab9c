//! What the values of one column say about its type and spelling.
//!
//! Each finding is a flag that can only be raised, so evidence from any parts of the input
//! adds up in any order.

use crate::data::{
    Type,
    number::{self, Mark},
    spelling::{self, Order},
    time::Written,
};

const VALUE: u32 = 1;
const NOT_BOOLEAN: u32 = 1 << 1;
const NOT_NUMBER: u32 = 1 << 2;
const NOT_DATE: u32 = 1 << 3;
const POINT_ONLY: u32 = 1 << 4;
const COMMA_ONLY: u32 = 1 << 5;
const HAS_POINT: u32 = 1 << 6;
const HAS_COMMA: u32 = 1 << 7;
/// A leading zero or plus, or too many digits: a code that only looks like a number.
const CODE: u32 = 1 << 8;
/// `12E45` and `555 010 999`, which are numbers only in the company of decimals.
const LIKELY_CODE: u32 = 1 << 9;
const DAY_ONLY: u32 = 1 << 10;
const MONTH_ONLY: u32 = 1 << 11;
const EITHER_ORDER: u32 = 1 << 12;
const HAS_TIME: u32 = 1 << 13;

#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    flags: u32,
    /// The numbers as read with a decimal point, and with a decimal comma.
    digits: [Digits; 2],
}

#[derive(Clone, Copy, Debug, Default)]
struct Digits {
    /// A bit for each number of decimals that was seen.
    scales: u64,
    exponent: bool,
    /// As in `1.10`, which a double would not tell from `1.1`.
    trailing_zero: bool,
    not_int: bool,
    not_double: bool,
    not_decimal: bool,
}

impl Digits {
    fn observe(&mut self, plain: &str) {
        let exponent = plain.contains(['e', 'E']);
        let scale = plain.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        self.exponent |= exponent;
        self.trailing_zero |= scale > 1 && !exponent && plain.ends_with('0');
        self.scales |= 1 << scale.min(63);
        self.not_int |= exponent || plain.contains('.');
        if exponent || plain.len() > 15 {
            self.not_int |= plain.parse::<i64>().is_err();
            self.not_double |= number::faithful_double(plain).is_none();
            self.not_decimal |= number::exact_decimal(plain).is_none();
        }
    }

    fn ty(self) -> Option<Type> {
        let constant_scale = self.scales.count_ones() == 1 && !self.exponent;
        match self {
            Self { not_int: false, .. } => Some(Type::Int),
            Self { not_decimal: false, .. } if constant_scale || self.trailing_zero || self.not_double => {
                Some(Type::Decimal)
            }
            Self { not_double: false, .. } => Some(Type::Double),
            _ => None,
        }
    }
}

impl Evidence {
    #[inline]
    fn has(self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Whether more values could change nothing, because the column is text.
    #[inline]
    pub fn is_text(self) -> bool {
        !self.flags & (NOT_BOOLEAN | NOT_NUMBER | NOT_DATE) == 0
    }

    /// What is known before any value is seen.
    pub fn given(mark: Option<Mark>) -> Self {
        Self {
            flags: mark.map_or(0, |mark| if mark == Mark::Point { POINT_ONLY } else { COMMA_ONLY }),
            ..Self::default()
        }
    }

    pub fn with_order(self, order: Option<Order>) -> Self {
        Self {
            flags: self.flags
                | order.map_or(0, |order| if order == Order::DayFirst { DAY_ONLY } else { MONTH_ONLY }),
            ..self
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.flags |= other.flags;
        for (own, other) in self.digits.iter_mut().zip(other.digits) {
            own.scales |= other.scales;
            own.exponent |= other.exponent;
            own.trailing_zero |= other.trailing_zero;
            own.not_int |= other.not_int;
            own.not_double |= other.not_double;
            own.not_decimal |= other.not_decimal;
        }
    }

    pub fn observe(&mut self, cell: &str) {
        let text = spelling::trimmed(cell);
        if spelling::is_missing(text) || text == "\\N" {
            return;
        }
        self.flags |= VALUE;
        self.flags |= match () {
            () if self.observe_date(text) => NOT_BOOLEAN | NOT_NUMBER,
            () if self.observe_number(text) => NOT_BOOLEAN | NOT_DATE,
            () if spelling::boolean(text).is_some() => NOT_NUMBER | NOT_DATE,
            () => NOT_BOOLEAN | NOT_NUMBER | NOT_DATE,
        };
    }

    /// A JSON string can be a date, but its digits stay text.
    pub fn observe_string(&mut self, text: &str) {
        let text = spelling::trimmed(text);
        if !self.has(NOT_DATE) && !spelling::is_missing(text) {
            self.flags |=
                VALUE | NOT_BOOLEAN | NOT_NUMBER | if self.observe_date(text) { 0 } else { NOT_DATE };
        }
    }

    /// A JSON number, which has only one spelling.
    pub fn observe_plain(&mut self, number: &str) {
        self.flags |= VALUE | NOT_BOOLEAN | NOT_DATE | POINT_ONLY | if is_code(number) { CODE } else { 0 };
        self.digits[0].observe(number);
    }

    fn observe_number(&mut self, text: &str) -> bool {
        if text.len() <= 15 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.flags |= if is_code(text) { CODE } else { 0 };
            self.digits.iter_mut().for_each(|digits| digits.scales |= 1);
            return true;
        }
        // With other than three digits after it, a point cannot stand between thousands.
        let whole = text.bytes().take_while(u8::is_ascii_digit).count();
        if let (1.., [b'.', fraction @ ..], ..=15) = (whole, &text.as_bytes()[whole..], text.len())
            && !matches!(fraction.len(), 0 | 3)
            && fraction.iter().all(u8::is_ascii_digit)
        {
            self.flags |= POINT_ONLY | HAS_POINT | if is_code(text) { CODE } else { 0 };
            let digits = &mut self.digits[0];
            digits.trailing_zero |= matches!(fraction, [_, .., b'0']);
            (digits.scales, digits.not_int) = (digits.scales | 1 << fraction.len(), true);
            return true;
        }
        let readings = [Mark::Point, Mark::Comma].map(|mark| number::plain(text, mark));
        let Some(plain) = readings.iter().flatten().next() else { return false };
        let raised = [
            (POINT_ONLY, readings[1].is_none()),
            (COMMA_ONLY, readings[0].is_none()),
            (HAS_POINT, text.contains('.')),
            (HAS_COMMA, text.contains(',')),
            (CODE, text.starts_with('+') || is_code(plain)),
            (LIKELY_CODE, text.contains([' ', 'e', 'E']) && !text.contains(['.', ',', '-', '+'])),
        ];
        self.flags |= raised.iter().filter(|(_, raised)| *raised).map(|(flag, _)| flag).sum::<u32>();
        for (digits, reading) in self.digits.iter_mut().zip(&readings) {
            reading.iter().for_each(|plain| digits.observe(plain));
        }
        true
    }

    fn observe_date(&mut self, text: &str) -> bool {
        let Some(written) = (text.len() >= 8).then(|| Written::read(text)).flatten() else { return false };
        self.flags |= if written.time.is_some() { HAS_TIME } else { 0 };
        self.flags |= match (written.day_first, written.month_first) {
            (Some(_), None) => DAY_ONLY,
            (None, _) => MONTH_ONLY,
            (one, other) if one != other => EITHER_ORDER,
            _ => 0,
        };
        true
    }

    /// The decimal mark, if the values show one and none of them contradicts it.
    pub fn mark(self) -> Option<Mark> {
        match (self.has(POINT_ONLY), self.has(COMMA_ONLY)) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            _ => None,
        }
    }

    pub fn order(self) -> Option<Order> {
        match (self.has(DAY_ONLY), self.has(MONTH_ONLY)) {
            (true, false) => Some(Order::DayFirst),
            (false, true) => Some(Order::MonthFirst),
            _ => None,
        }
    }

    /// The decimal mark that all of a file's columns of numbers agree on.
    pub fn shared_mark<'a>(columns: impl IntoIterator<Item = &'a Self>) -> Option<Mark> {
        let numbers = columns.into_iter().filter(|column| !column.has(NOT_NUMBER | CODE));
        Self { flags: numbers.fold(0, |flags, column| flags | column.flags), ..Self::default() }.mark()
    }

    /// Whether these are numbers like `1,234` or `1.234`, and none of them shows which mark is which.
    pub fn undecided_mark(self) -> Option<Mark> {
        let open = !self.has(NOT_NUMBER | CODE | POINT_ONLY | COMMA_ONLY) && self.has(HAS_POINT | HAS_COMMA);
        open.then_some(if self.has(HAS_COMMA) { Mark::Comma } else { Mark::Point })
    }

    /// The type that the column would have, if something said whether days or months come first.
    pub fn undecided_date(self) -> Option<Type> {
        (self.has(EITHER_ORDER) && !self.has(NOT_DATE | DAY_ONLY | MONTH_ONLY)).then(|| self.date_type())
    }

    fn date_type(self) -> Type {
        if self.has(HAS_TIME) { Type::DateTime } else { Type::Date }
    }

    /// Whether the values are digits that would not survive as numbers.
    pub fn is_coded(self) -> bool {
        self.has(CODE)
    }

    /// The type that every value survives, and the format that it takes.
    pub fn verdict(self, shared_mark: Option<Mark>) -> (Type, Option<&'static str>) {
        let verdict = match () {
            () if !self.has(VALUE) => None,
            () if !self.has(NOT_BOOLEAN) => Some((Type::Boolean, None)),
            () if !self.has(NOT_NUMBER | CODE) => self.number_verdict(shared_mark),
            () if self.has(NOT_DATE) => None,
            () => match self.order() {
                Some(Order::DayFirst) => Some((self.date_type(), Some(spelling::DAY_FIRST))),
                Some(Order::MonthFirst) => Some((self.date_type(), Some(spelling::MONTH_FIRST))),
                None => (!self.has(DAY_ONLY | EITHER_ORDER)).then(|| (self.date_type(), None)),
            },
        };
        verdict.unwrap_or((Type::String, None))
    }

    fn number_verdict(self, shared_mark: Option<Mark>) -> Option<(Type, Option<&'static str>)> {
        let mark = match self.mark() {
            None if self.has(POINT_ONLY) => return None,
            None => shared_mark.or((!self.has(HAS_COMMA)).then_some(Mark::Point))?,
            Some(mark) => mark,
        };
        let digits = self.digits[usize::from(mark == Mark::Comma)];
        let format = match mark {
            Mark::Comma if self.has(HAS_POINT | HAS_COMMA) => Some(spelling::DECIMAL_COMMA),
            Mark::Point if self.has(HAS_COMMA) => Some(spelling::DECIMAL_POINT),
            _ => None,
        };
        (!self.has(LIKELY_CODE) || digits.scales > 1).then_some((digits.ty()?, format))
    }
}

fn is_code(plain: &str) -> bool {
    let digits = plain.trim_start_matches('-');
    let too_long = digits.len() > 18
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && plain.parse::<i64>().is_err();
    too_long || matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
}
