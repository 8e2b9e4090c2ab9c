//! Reads text as a number, a date or a boolean, given how its source spells them.

use jiff::tz::TimeZone;

use super::{
    Column, Field, Type, Value,
    number::{self, Mark},
    time::{self, Written},
    words::quoted,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// What is known about how values are spelled. Where something isn't, a value that could be
/// read two ways is refused.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub mark: Option<Mark>,
    pub order: Option<Order>,
    pub pattern: Option<String>,
    /// Whether the file gives cause to doubt the above, so that only values with one reading pass.
    pub in_doubt: bool,
    /// For times with no offset. UTC when there is none.
    pub zone: Option<TimeZone>,
    /// Texts that stand for no value, whatever the type.
    pub nulls: Vec<String>,
}

pub const DAY_FIRST: &str = "day-first";
pub const MONTH_FIRST: &str = "month-first";
pub const DECIMAL_POINT: &str = "decimal-point";
pub const DECIMAL_COMMA: &str = "decimal-comma";

/// Whether `text` stands for "no value" in a column of numbers, dates or booleans.
#[inline]
pub fn is_missing(text: &str) -> bool {
    matches!(text, "" | "-" | "NA" | "N/A" | "n/a" | "#N/A" | "NULL" | "null" | "Null")
}

pub fn boolean(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// Quicker than `str::trim` for the usual cell, which has nothing to trim.
#[inline]
pub fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

fn has_two_readings(text: &str) -> bool {
    let differ = |a: Option<_>, b: Option<_>| a.zip(b).is_some_and(|(a, b): (i64, i64)| a != b);
    let [point, comma] = [Mark::Point, Mark::Comma].map(|mark| number::plain(text, mark));
    point.zip(comma).is_some_and(|(point, comma)| point != comma)
        || Written::read(text).is_some_and(|date| differ(date.day_first, date.month_first))
}

impl Spelling {
    /// The spelling that a field's `format` stands for.
    pub fn of(ty: &Type, format: Option<&str>) -> Result<Self, String> {
        let mut spelling = Self::default();
        let ty = ty.innermost();
        match format {
            None => {}
            Some(DAY_FIRST) if ty.is_time() => spelling.order = Some(Order::DayFirst),
            Some(MONTH_FIRST) if ty.is_time() => spelling.order = Some(Order::MonthFirst),
            Some(DECIMAL_POINT) if ty.is_number() => spelling.mark = Some(Mark::Point),
            Some(DECIMAL_COMMA) if ty.is_number() => spelling.mark = Some(Mark::Comma),
            Some(pattern) if ty.is_time() => {
                let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                let printed = jiff::fmt::strtime::format(pattern, &sample).ok();
                if printed.and_then(|text| Written::read_as(&text, pattern)).is_none() {
                    return Err(format!(
                        "a date's format is `{DAY_FIRST}`, `{MONTH_FIRST}`, or a pattern with a year, \
                         a month and a day, such as `%d/%m/%y`"
                    ));
                }
                spelling.pattern = Some(pattern.into());
            }
            Some(_) if ty.is_number() => {
                return Err(format!("a number's format is `{DECIMAL_POINT}` or `{DECIMAL_COMMA}`"));
            }
            Some(_) => return Err("only dates and numbers have a format".into()),
        }
        Ok(spelling)
    }

    /// How a field is spelled, given that this is how its file is.
    pub fn for_field(&self, field: &Field) -> Self {
        let own = Self::of(&field.ty, field.format.as_deref()).unwrap_or_default();
        Self { mark: own.mark.or(self.mark), zone: self.zone.clone(), nulls: self.nulls.clone(), ..own }
    }

    #[inline]
    pub fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == trimmed(text))
    }

    /// Reads text into a column of any type that isn't nested.
    #[inline(always)]
    pub fn push(&self, text: &str, column: &mut Column) -> Result<(), String> {
        match self.usual_word(text.as_bytes(), column.ty()) {
            Some(word) => column.push_word(word),
            None => column.push(self.read(text, column.ty())?),
        }
        Ok(())
    }

    /// A number or a time as programs write them, which needs none of the care that others do.
    #[inline(always)]
    fn usual_word(&self, text: &[u8], ty: &Type) -> Option<i64> {
        (self.nulls.is_empty() && !self.in_doubt && self.pattern.is_none()).then_some(())?;
        match ty {
            Type::Int | Type::Double if self.mark != Some(Mark::Comma) => number::usual_word(text, ty),
            Type::Date => Written::read_usual(text).filter(|written| written.time.is_none())?.day_first,
            Type::DateTime => Written::read_usual(text)
                .and_then(|written| Some(written.day_first? * time::DAY + written.time?)),
            _ => None,
        }
    }

    /// Reads text that is no JSON. For a string that is the text itself.
    #[inline]
    pub fn read<'a>(&self, text: &'a str, ty: &Type) -> Result<Value<'a>, String> {
        if self.is_null(text) {
            return Ok(Value::Null);
        }
        if *ty == Type::String {
            return Ok(Value::Text(text));
        }
        match trimmed(text) {
            text if is_missing(text) => Ok(Value::Null),
            text if self.in_doubt && has_two_readings(text) => Err(format!(
                "{} can be read two ways, and the file's other values contradict the field's format",
                quoted(text)
            )),
            text if ty.is_number() => number::read(text, ty, self.mark),
            text if ty.is_time() => self.read_time(text, ty),
            text if *ty == Type::Boolean => {
                let among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
                let yes = among(["true", "yes", "y", "t", "1"]);
                let known = yes || among(["false", "no", "n", "f", "0"]);
                known
                    .then_some(Value::Boolean(yes))
                    .ok_or_else(|| format!("{} is not true or false", quoted(text)))
            }
            text => Err(format!("{} is not a {ty}", quoted(text))),
        }
    }

    fn read_time(&self, text: &str, ty: &Type) -> Result<Value<'static>, String> {
        let refuse = |why: &str| format!("{} {why}", quoted(text));
        let by_pattern = self.pattern.as_ref().and_then(|pattern| Written::read_as(text, pattern));
        // Beside a pattern, only what can be read one way is let through.
        let unpatterned =
            || Written::read(text).filter(|w| self.pattern.is_none() || w.day_first == w.month_first);
        let written = by_pattern.or_else(unpatterned).ok_or_else(|| match &self.pattern {
            Some(pattern) => refuse(&format!("is not a {ty} like `{pattern}`")),
            None => refuse(&format!("is not a {ty}; if it is spelled another way, set the field's format")),
        })?;
        let day = match (self.order, written.day_first, written.month_first) {
            (Some(Order::DayFirst), day, _) => day.ok_or_else(|| refuse("is not a day-first date"))?,
            (Some(Order::MonthFirst), _, day) => day.ok_or_else(|| refuse("is not a month-first date"))?,
            (None, Some(one), Some(other)) if one != other => {
                let fix = format!("set the field's format to `{DAY_FIRST}` or `{MONTH_FIRST}`");
                return Err(refuse(&format!("could have the day or the month first; {fix}")));
            }
            (None, one, other) => one.or(other).ok_or_else(|| refuse("is not a date"))?,
        };
        let wall = day * time::DAY + written.time.unwrap_or(0);
        if *ty == Type::Date {
            let midnight = (wall == day * time::DAY).then_some(Value::Date(day));
            return midnight.ok_or_else(|| refuse("has a time of day; use datetime"));
        }
        let instant = match (written.offset, &self.zone) {
            (Some(offset), _) => wall - offset * time::SECOND,
            (None, Some(zone)) => time::from_wall(wall, zone),
            (None, None) => wall,
        };
        time::checked_instant(instant).map(Value::DateTime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, ty: Type, format: Option<&str>) -> Result<String, String> {
        Spelling::of(&ty, format)?.read(text, &ty).map(|value| value.to_string())
    }

    #[test]
    fn dates_are_read_in_every_clear_spelling() {
        let spellings = [
            "2024-03-25",
            "2024/3/25",
            "25.03.2024",
            "3/25/2024",
            "25 Mar 2024",
            "25-MAR-2024",
            "March 25, 2024",
            "2024-03-25 00:00:00",
        ];
        for text in spellings {
            assert_eq!(read(text, Type::Date, None).as_deref(), Ok("2024-03-25"), "{text}");
        }
        assert_eq!(read("03/04/2024", Type::Date, Some(DAY_FIRST)).as_deref(), Ok("2024-04-03"));
        assert_eq!(read("3/4/24", Type::Date, Some("%m/%d/%y")).as_deref(), Ok("2024-03-04"));
        assert!(read("03/04/2024", Type::Date, None).is_err_and(|why| why.contains(DAY_FIRST)));
        assert!(read("01.03.26", Type::Date, Some("%d.%m.%Y")).is_err());
        assert!(read("2023-02-29", Type::Date, None).is_err());
        assert!(read("2024-03-25 10:00", Type::Date, None).is_err());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(5000))]
        #[test]
        fn the_quick_way_reads_what_the_careful_way_does(text in "-?[0-9.]{1,17}|[0-9]{4}-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-6]0:[0-6]0Z)?") {
            for ty in [Type::Int, Type::Double, Type::Date, Type::DateTime] {
                let (mut column, spelling) = (Column::new(&ty), Spelling::default());
                let quick = spelling.push(&text, &mut column).map(|()| column.get(0).to_string()).ok();
                assert_eq!(quick, spelling.read(&text, &ty).map(|value| value.to_string()).ok());
                let valid = text.parse::<jiff::civil::Date>().ok().filter(|day| day.year() > 0 && text.len() == 10);
                assert!(ty != Type::Date || text.len() != 10 || quick == valid.map(|day| day.to_string()));
            }
        }
    }

    #[test]
    fn instants_come_out_in_utc_and_lose_nothing() {
        for (text, expected) in [
            ("2024-03-10T02:00:00+05:30", "2024-03-09T20:30:00Z"),
            ("3/25/2024 12:05 AM", "2024-03-25T00:05:00Z"),
            ("1969-12-31 23:59:59.250 UTC", "1969-12-31T23:59:59.25Z"),
            ("9999-12-31T23:59:59.9999990Z", "9999-12-31T23:59:59.999999Z"),
        ] {
            assert_eq!(read(text, Type::DateTime, None).as_deref(), Ok(expected));
        }
        assert!(read("2024-01-01T00:00:00.0000001Z", Type::DateTime, None).is_err());
    }
}
