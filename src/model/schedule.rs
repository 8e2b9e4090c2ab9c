//! When a collection runs: a cron pattern, or "every 5 minutes".

use croner::{
    Cron,
    parser::{CronParser, Seconds},
};
use jiff::{Span, SpanRelativeTo, Timestamp, tz::TimeZone};

use super::{Setting, Settings};
use crate::data::time;

pub const SCHEDULE: Setting =
    Setting::new("schedule", "Schedule", "a cron pattern such as */15 * * * *, or every 5 minutes")
        .checked(|text| Times::parse(text).map(drop));
pub const ZONE: Setting = Setting::new("schedule-timezone", "Time zone", "of the schedule; UTC unless set")
    .checked(|text| time::zone(text).map(drop));
pub const EXPECT_EVERY: Setting = Setting::new(
    "expect-every",
    "Expect data every",
    "such as 1 day; it needs attention once nothing has arrived for that long",
)
.checked(|text| period(text).map(drop));

#[derive(Clone, Debug)]
pub struct Schedule {
    times: Times,
    pub zone: TimeZone,
    /// As it was written, with its zone.
    pub text: String,
}

#[derive(Clone, Debug)]
enum Times {
    Cron(Box<Cron>),
    /// In microseconds.
    Every(i64),
}

/// "5 minutes", "2h" or "day", in microseconds.
pub fn period(text: &str) -> Result<i64, String> {
    let text = text.trim().to_lowercase();
    let counted = if text.starts_with(|c: char| c.is_ascii_digit()) { text } else { format!("1 {text}") };
    let length = counted
        .parse::<Span>()
        .ok()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let micros = length
        .map(|length| length.as_secs().saturating_mul(time::SECOND))
        .filter(|micros| (1..=3660 * time::DAY).contains(micros));
    micros.ok_or_else(|| "write a number of seconds, minutes, hours, days or weeks, such as 5 minutes".into())
}

impl Times {
    fn parse(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        match (lower.strip_prefix("every "), lower.as_str()) {
            (Some(length), _) => period(length).map(Self::Every),
            (_, "hourly" | "daily" | "weekly" | "monthly") => Self::parse(&format!("@{lower}")),
            _ => {
                let cron = CronParser::builder().seconds(Seconds::Optional).build().parse(text.trim());
                let times = Self::Cron(Box::new(cron.map_err(|why| {
                    format!("write a cron pattern, or the like of `every 5 minutes` ({why})")
                })?));
                times.after(0, &TimeZone::UTC).map(|_| times).ok_or_else(|| "there is no such day".into())
            }
        }
    }

    fn after(&self, instant: i64, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::Cron(cron) => {
                let from = Timestamp::from_second(instant.div_euclid(time::SECOND))
                    .ok()?
                    .to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&from, false).ok()?.timestamp().as_microsecond())
            }
            // Counted from a midnight, so that every process finds the same times.
            Self::Every(period) => {
                let wall = time::to_wall(instant, zone);
                let next = (wall.div_euclid(*period) + 1) * period;
                // Short periods go on evenly when the clocks change, and long ones keep their time of day.
                let by_clock = Some(time::from_wall(next, zone))
                    .filter(|next| *period > 3600 * time::SECOND && *next > instant);
                Some(by_clock.unwrap_or(instant + next - wall))
            }
        }
    }
}

impl Schedule {
    /// None for a collection that is run by hand.
    pub fn of(settings: &Settings) -> Result<Option<Self>, String> {
        let zone = settings.parsed(ZONE.key, time::zone)?.unwrap_or(TimeZone::UTC);
        let text =
            [SCHEDULE.key, ZONE.key].iter().filter_map(|key| settings.get(key)).collect::<Vec<_>>().join(" ");
        Ok(settings.parsed(SCHEDULE.key, Times::parse)?.map(|times| Self { times, zone, text }))
    }

    /// Its times after an instant.
    pub fn after(&self, instant: i64) -> impl Iterator<Item = i64> {
        std::iter::successors(Some(instant), |&last| self.times.after(last, &self.zone)).skip(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;

    fn next_three(schedule: &str, zone: &str, from: &str) -> String {
        let settings =
            Settings([(SCHEDULE.key.into(), schedule.into()), (ZONE.key.into(), zone.into())].into());
        let (schedule, from) =
            (Schedule::of(&settings).unwrap().unwrap(), from.parse::<Timestamp>().unwrap());
        schedule
            .after(from.as_microsecond())
            .take(3)
            .map(|at| Value::DateTime(at).to_string()[5..16].to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn times_follow_the_zone_across_a_change_of_the_clocks() {
        assert_eq!(
            next_three("0 9 * * *", "Europe/Paris", "2026-03-27T12:00Z"),
            "03-28T08:00 03-29T07:00 03-30T07:00"
        );
        assert_eq!(
            next_three("every day", "Europe/Paris", "2026-03-27T12:00Z"),
            "03-27T23:00 03-28T23:00 03-29T22:00"
        );
        assert_eq!(
            next_three("30 2 * * *", "Europe/Paris", "2026-10-24T12:00Z"),
            "10-25T00:30 10-26T01:30 10-27T01:30"
        );
        assert_eq!(
            next_three("Every 30 Minutes", "Europe/Paris", "2026-10-25T00:10Z"),
            "10-25T00:30 10-25T01:00 10-25T01:30"
        );
    }

    #[test]
    fn a_schedule_that_would_never_fire_is_refused() {
        for text in ["0 0 30 2 *", "every 0 minutes", "every month", "sometimes", "* * *"] {
            assert!(Times::parse(text).is_err(), "{text}");
        }
    }
}
