//! Dates and instants: the spellings that are read, and the one that is printed.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp, civil::DateTime, fmt::strtime::BrokenDownTime, tz::TimeZone};

use super::Type;

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// 0001-01-01 to 9999-12-31.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date as it was written. Both readings are the same unless it is like `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub day_first: Option<i64>,
    pub month_first: Option<i64>,
    /// Microseconds into the day.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

impl Written {
    /// Year first, day and month in either order, or a month's name; then perhaps a time.
    #[inline]
    pub fn read(text: &str) -> Option<Self> {
        Self::read_usual(text.as_bytes()).or_else(|| Self::read_any(text))
    }

    /// `2026-03-01` and `2026-03-01T09:30:00Z`, which nearly all are.
    #[inline(always)]
    pub fn read_usual(text: &[u8]) -> Option<Self> {
        let pair = |tens: u8, ones: u8| {
            (tens.is_ascii_digit() && ones.is_ascii_digit())
                .then(|| i64::from((tens - b'0') * 10 + (ones - b'0')))
        };
        let [a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] = *text else { return None };
        let day = Some(day_of(pair(a, b)? * 100 + pair(c, d)?, pair(e, f)?, pair(g, h)?)?);
        let time = match *rest {
            [] => None,
            [b'T', a, b, b':', c @ ..b'6', d, b':', e @ ..b'6', f, b'Z'] => {
                Some(((pair(a, b).filter(|hour| *hour < 24)? * 60 + pair(c, d)?) * 60 + pair(e, f)?) * SECOND)
            }
            _ => return None,
        };
        Some(Self { day_first: day, month_first: day, time, offset: time.map(|_| 0) })
    }

    fn read_any(text: &str) -> Option<Self> {
        let mut scan = Scan(text.as_bytes());
        let (day_first, month_first) = scan.date()?;
        day_first.or(month_first)?;
        let mut written = Self { day_first, month_first, time: None, offset: None };
        if !scan.0.is_empty() {
            scan.skip(b"T ,");
            written.time = Some(scan.time()?);
            scan.skip(b" ");
            if !scan.0.is_empty() {
                written.offset = Some(scan.offset()?);
            }
        }
        scan.0.is_empty().then_some(written)
    }

    /// Reads `text` by a strftime pattern.
    pub fn read_as(text: &str, pattern: &str) -> Option<Self> {
        let parts = BrokenDownTime::parse(pattern, text).ok()?;
        let (wall, offset) = match parts.timestamp() {
            Some(instant) => (instant.as_microsecond(), Some(0)),
            None => {
                let zone = parts.iana_time_zone().map(TimeZone::get).transpose().ok()?;
                // `%Y` would take the 26 of `01.03.26` for the year 26.
                let in_full =
                    |at: &DateTime| at.year() >= 1000 || text.contains(&format!("{:04}", at.year()));
                let civil = parts.to_datetime().ok().filter(|at| at.nanosecond() == 0 && in_full(at))?;
                let in_zone = zone.and_then(|zone| Some(zone.to_offset(zone.to_timestamp(civil).ok()?)));
                (from_civil(civil), parts.offset().or(in_zone).map(|offset| offset.seconds().into()))
            }
        };
        let day = Some(checked_date(wall.div_euclid(DAY)).ok()?);
        Some(Self { day_first: day, month_first: day, time: Some(wall.rem_euclid(DAY)), offset })
    }
}

struct Scan<'a>(&'a [u8]);

impl Scan<'_> {
    /// A run of digits, and how long it was.
    #[inline]
    fn digits(&mut self) -> Option<(i64, usize)> {
        let (mut number, mut length) = (0, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0
            && length < 18
        {
            (number, length, self.0) = (number * 10 + i64::from(digit - b'0'), length + 1, rest);
        }
        (length > 0).then_some((number, length))
    }

    #[inline]
    fn number(&mut self, lengths: std::ops::RangeInclusive<usize>) -> Option<i64> {
        self.digits().filter(|(_, length)| lengths.contains(length)).map(|(number, _)| number)
    }

    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        bytes.contains(&first).then(|| self.0 = rest)?;
        Some(first)
    }

    #[inline]
    fn skip(&mut self, bytes: &[u8]) {
        while self.one_of(bytes).is_some() {}
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn month_name(&mut self) -> Option<i64> {
        let month = MONTHS.iter().position(|name| {
            self.word(name) || (*name == "september" && self.word("sept")) || self.word(&name[..3])
        })?;
        Some(month as i64 + 1)
    }

    #[inline]
    fn date(&mut self) -> Option<(Option<i64>, Option<i64>)> {
        let both = |day| Some((day, day));
        let Some((first, length)) = self.digits() else {
            let month = self.month_name()?;
            self.skip(b" .-/");
            let day = self.number(1..=2)?;
            self.skip(b" ,-/");
            return both(day_of(self.number(4..=4)?, month, day));
        };
        let gap = self.one_of(b"-/. ")?;
        if length == 4 && gap != b' ' {
            let month = self.number(1..=2).or_else(|| self.month_name())?;
            self.one_of(&[gap])?;
            return both(day_of(first, month, self.number(1..=2)?));
        }
        (length <= 2).then(|| self.skip(b" "))?;
        if let Some(month) = self.month_name() {
            self.skip(b" .,-/");
            return both(day_of(self.number(4..=4)?, month, first));
        }
        let second = self.number(1..=2).filter(|_| gap != b' ')?;
        self.one_of(&[gap])?;
        self.skip(b" ");
        let year = self.number(4..=4)?;
        Some((day_of(year, second, first), day_of(year, first, second)))
    }

    #[inline]
    fn time(&mut self) -> Option<i64> {
        let mut hour = self.number(1..=2)?;
        self.one_of(b":")?;
        let minute = self.number(2..=2)?;
        let second = if self.one_of(b":").is_some() { self.number(2..=2)? } else { 0 };
        let mut micros = 0;
        if self.one_of(b".,").is_some() {
            let (fraction, length) = self.digits()?;
            let scale = 10_i64.pow(length.abs_diff(6) as u32);
            // Digits past the microsecond would be lost, so they must be zeros.
            micros = if length <= 6 {
                fraction * scale
            } else {
                (fraction % scale == 0).then(|| fraction / scale)?
            };
        }
        self.skip(b" ");
        if let Some(half) = ["am", "pm"].iter().position(|half| self.word(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as i64)?;
        }
        (hour < 24 && minute < 60 && second < 60)
            .then_some((hour * 3600 + minute * 60 + second) * SECOND + micros)
    }

    fn offset(&mut self) -> Option<i64> {
        if (self.word("z") || self.word("utc") || self.word("gmt")) && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.digits()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 1 | 2) if self.one_of(b":").is_some() => (hours, self.number(2..=2)?),
            (hours, 1 | 2) => (hours, 0),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
    }
}

/// The type of a date in quotes.
pub fn type_of(text: &str) -> Type {
    if Written::read(text.trim()).is_some_and(|written| written.time.is_none()) {
        Type::Date
    } else {
        Type::DateTime
    }
}

/// The day's number, if the calendar has such a day.
#[inline]
pub fn day_of(year: i64, month: i64, day: i64) -> Option<i64> {
    const BEFORE: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let (month, is_leap) = (
        usize::try_from(month).ok().filter(|month| (1..=12).contains(month))?,
        (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0)),
    );
    let before = |month: usize| BEFORE[month] + i64::from(is_leap & (month > 1));
    let past = (1..=9999).contains(&year).then(|| year - 1)?;
    (1..=before(month) - before(month - 1))
        .contains(&day)
        .then(|| DAYS.start() + past * 365 + past / 4 - past / 100 + past / 400 + before(month - 1) + day - 1)
}

pub fn checked_date(days: i64) -> Result<i64, String> {
    DAYS.contains(&days).then_some(days).ok_or_else(out_of_range)
}

pub fn checked_instant(micros: i64) -> Result<i64, String> {
    checked_date(micros.div_euclid(DAY)).map(|_| micros)
}

pub fn out_of_range() -> String {
    "the date is outside the years 1 to 9999".into()
}

/// What a clock in UTC shows at an instant.
pub fn to_civil(micros: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(micros))
}

pub fn from_civil(civil: DateTime) -> i64 {
    civil.duration_since(EPOCH).as_micros() as i64
}

/// What a clock in `zone` shows at an instant.
pub fn to_wall(micros: i64, zone: &TimeZone) -> i64 {
    // jiff's instants end a day before its calendar, and 9999-12-31 is a common "never".
    let instant = Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX);
    micros + i64::from(zone.to_offset(instant).seconds()) * SECOND
}

/// The instant at which a clock in `zone` shows `wall`. Of two such instants it is the first.
pub fn from_wall(wall: i64, zone: &TimeZone) -> i64 {
    match zone.to_timestamp(to_civil(wall)) {
        Ok(instant) => instant.as_microsecond(),
        Err(_) => wall - (to_wall(wall, zone) - wall),
    }
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| format!("no such time zone `{name}`; write it like `Europe/Paris`"))
}

pub fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

#[inline]
pub fn print_date(days: i64, out: &mut String) {
    let date =
        EPOCH.date().saturating_add(SignedDuration::from_hours(days.clamp(*DAYS.start(), *DAYS.end()) * 24));
    let year = i64::from(date.year());
    print_pairs(
        out,
        [("", year / 100), ("", year % 100), ("-", date.month().into()), ("-", date.day().into())],
    );
}

pub fn print_instant(micros: i64, out: &mut String) {
    print_date(micros.div_euclid(DAY), out);
    let (seconds, fraction) = (micros.rem_euclid(DAY) / SECOND, micros.rem_euclid(SECOND));
    print_pairs(out, [("T", seconds / 3600), (":", seconds / 60 % 60), (":", seconds % 60)]);
    if fraction > 0 {
        let _ = write!(out, ".{fraction:06}");
        out.truncate(out.trim_end_matches('0').len());
    }
    out.push('Z');
}

/// Exports print millions of dates, and this is several times quicker than `write!`.
#[inline]
fn print_pairs<const N: usize>(out: &mut String, pairs: [(&str, i64); N]) {
    for (before, pair) in pairs {
        out.push_str(before);
        out.push(char::from((b'0' + (pair / 10) as u8) & 0x7f));
        out.push(char::from((b'0' + (pair % 10) as u8) & 0x7f));
    }
}
