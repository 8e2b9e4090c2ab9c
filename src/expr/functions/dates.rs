//! Functions on dates and instants. Where no time zone is given, it is UTC.

use jiff::{Span, Timestamp, civil::DateTime, fmt::strtime};

use super::{Accepts, Args, Body, Call, Function, INT, Param, Returns, STRING, TEXT};
use crate::data::{
    Type, Value,
    spelling::Spelling,
    time::{self, DAY, SECOND},
};

const TIME: Param = Accepts::Time.named("time");
const ZONE: Param = Accepts::Zone.named("zone?");
const FORMAT: Param = Accepts::Text.named("format");
const COUNT: Param = Accepts::Int.named("count");
const BETWEEN: &[Param] = &[Accepts::Time.named("from"), Accepts::Time.named("to")];
const DATE: Returns = Returns::Type(Type::Date);
const DATETIME: Returns = Returns::Type(Type::DateTime);

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "now",
        params: &[],
        returns: DATETIME,
        doc: "The present instant.",
        examples: &[("now() > '2020-01-01'", "true")],
        body: Body::Strict(|_, _| Ok(Value::DateTime(time::now()))),
    },
    Function {
        name: "today",
        params: &[ZONE],
        returns: DATE,
        doc: "The present date.",
        examples: &[("today('Asia/Tokyo') > '2020-01-01'", "true")],
        body: Body::Strict(|args, call| {
            Ok(Value::Date(time::to_wall(time::now(), &call.zone(args.optional_text(0))?).div_euclid(DAY)))
        }),
    },
    Function {
        name: "makeDate",
        params: &[Accepts::Int.named("year"), Accepts::Int.named("month"), Accepts::Int.named("day")],
        returns: DATE,
        doc: "A date from its parts.",
        examples: &[("makeDate(2026, 3, 1)", r#""2026-03-01""#)],
        body: Body::Strict(|args, _| {
            let (year, month, day) = (args.int(0), args.int(1), args.int(2));
            time::day_of(year, month, day)
                .map(Value::Date)
                .ok_or_else(|| format!("there is no date {year}-{month}-{day}"))
        }),
    },
    Function {
        name: "parseDate",
        params: &[TEXT, FORMAT],
        returns: DATE,
        doc: "Reads a date by a format: `day-first`, `month-first` or a strftime pattern.",
        examples: &[
            ("parseDate('01.03.26', '%d.%m.%y')", r#""2026-03-01""#),
            ("parseDate('03/04/2026', 'day-first')", r#""2026-04-03""#),
        ],
        body: Body::Strict(|args, call| parse(args, call, &Type::Date)),
    },
    Function {
        name: "parseDateTime",
        params: &[TEXT, FORMAT, ZONE],
        returns: DATETIME,
        doc: "Reads an instant by a format. A time with no offset is in `zone`.",
        examples: &[(
            "parseDateTime('01/07/2026 09:30', '%d/%m/%Y %H:%M', 'Europe/Paris')",
            r#""2026-07-01T07:30:00Z""#,
        )],
        body: Body::Strict(|args, call| parse(args, call, &Type::DateTime)),
    },
    Function {
        name: "formatDate",
        params: &[TIME, FORMAT, ZONE],
        returns: STRING,
        doc: "Writes a date or an instant by a strftime pattern.",
        examples: &[("formatDate('2026-03-01T23:30:00Z', '%d %b %H:%M', 'Asia/Tokyo')", r#""02 Mar 08:30""#)],
        body: Body::Strict(|args, call| {
            let (wall, zone) = (wall(args, call, 2)?, call.zone(args.optional_text(2))?);
            let instant = Timestamp::from_microsecond(instant(args, 0))
                .ok()
                .filter(|_| args.get(0).ty() == Type::DateTime);
            let printed = match instant {
                Some(instant) => strtime::format(args.text(1), &instant.to_zoned_datetime(zone)),
                None => strtime::format(args.text(1), wall),
            };
            let printed = printed.map_err(|error| error.to_string())?;
            call.text(|out| *out = printed)
        }),
    },
    Function {
        name: "dateOf",
        params: &[TIME, ZONE],
        returns: DATE,
        doc: "The date on which an instant falls.",
        examples: &[("dateOf('2026-03-01T23:30:00Z', 'Asia/Tokyo')", r#""2026-03-02""#)],
        body: Body::Strict(|args, call| {
            time::checked_date(time::from_civil(wall(args, call, 1)?).div_euclid(DAY)).map(Value::Date)
        }),
    },
    Function {
        name: "fromZone",
        params: &[TIME, Accepts::Zone.named("zone")],
        returns: DATETIME,
        doc: "Takes a time that was read as UTC for what a clock in `zone` showed.",
        examples: &[("fromZone('2026-01-15 09:00', 'America/New_York')", r#""2026-01-15T14:00:00Z""#)],
        body: Body::Strict(|args, call| {
            time::checked_instant(time::from_wall(instant(args, 0), &call.zone(args.optional_text(1))?))
                .map(Value::DateTime)
        }),
    },
    Function {
        name: "year",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The year.",
        examples: &[("year('2026-03-01')", "2026")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.year().into()))),
    },
    Function {
        name: "month",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The month, from 1 to 12.",
        examples: &[("month('2026-03-01')", "3")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.month().into()))),
    },
    Function {
        name: "day",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The day of the month.",
        examples: &[("day('2026-03-09')", "9"), ("day('2026-03-01', 'America/New_York')", "1")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.day().into()))),
    },
    Function {
        name: "dayOfWeek",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The day of the week, from 1 for Monday to 7 for Sunday.",
        examples: &[("dayOfWeek('2026-03-01')", "7")],
        body: Body::Strict(|args, call| {
            wall(args, call, 1).map(|at| Value::Int(at.weekday().to_monday_one_offset().into()))
        }),
    },
    Function {
        name: "hour",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The hour, from 0 to 23.",
        examples: &[("hour('2026-03-01T09:30:00Z', 'Europe/Paris')", "10")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.hour().into()))),
    },
    Function {
        name: "minute",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The minute.",
        examples: &[("minute('2026-03-01T09:30:00Z')", "30")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.minute().into()))),
    },
    Function {
        name: "second",
        params: &[TIME, ZONE],
        returns: INT,
        doc: "The second.",
        examples: &[("second('2026-03-01T09:30:05Z')", "5")],
        body: Body::Strict(|args, call| wall(args, call, 1).map(|at| Value::Int(at.second().into()))),
    },
    Function {
        name: "addDays",
        params: &[TIME, COUNT],
        returns: Returns::Same,
        doc: "Moves a date or an instant by whole days.",
        examples: &[("addDays('2026-03-01', -1)", r#""2026-02-28""#)],
        body: Body::Strict(|args, _| like(args.get(0), moved(args, DAY)?)),
    },
    Function {
        name: "addMonths",
        params: &[TIME, COUNT],
        returns: Returns::Same,
        doc: "Moves by calendar months, to the month's last day if it is shorter.",
        examples: &[("addMonths(toDate('2026-01-31'), 1)", r#""2026-02-28""#)],
        body: Body::Strict(|args, _| {
            let moved = Span::new()
                .try_months(args.int(1))
                .and_then(|months| time::to_civil(instant(args, 0)).checked_add(months));
            like(args.get(0), time::from_civil(moved.map_err(|_| time::out_of_range())?))
        }),
    },
    Function {
        name: "addSeconds",
        params: &[TIME, COUNT],
        returns: DATETIME,
        doc: "Moves an instant by seconds.",
        examples: &[("addSeconds('2026-03-01T09:30:00Z', 90)", r#""2026-03-01T09:31:30Z""#)],
        body: Body::Strict(|args, _| moved(args, SECOND).map(Value::DateTime)),
    },
    Function {
        name: "startOfMonth",
        params: &[TIME, ZONE],
        returns: DATE,
        doc: "The first day of the month.",
        examples: &[("startOfMonth('2026-03-17')", r#""2026-03-01""#)],
        body: Body::Strict(|args, call| {
            time::checked_date(time::from_civil(wall(args, call, 1)?.first_of_month()).div_euclid(DAY))
                .map(Value::Date)
        }),
    },
    Function {
        name: "daysBetween",
        params: BETWEEN,
        returns: INT,
        doc: "The whole days from one time to another.",
        examples: &[("daysBetween('2026-02-27', '2026-03-01')", "2")],
        body: Body::Strict(|args, _| Ok(Value::Int((instant(args, 1) - instant(args, 0)) / DAY))),
    },
    Function {
        name: "secondsBetween",
        params: BETWEEN,
        returns: INT,
        doc: "The whole seconds from one time to another.",
        examples: &[("secondsBetween('2026-03-01 09:00', '2026-03-01 09:02')", "120")],
        body: Body::Strict(|args, _| Ok(Value::Int((instant(args, 1) - instant(args, 0)) / SECOND))),
    },
    Function {
        name: "epochSeconds",
        params: &[TIME],
        returns: INT,
        doc: "Seconds since 1970 began.",
        examples: &[("epochSeconds('1970-01-02')", "86400")],
        body: Body::Strict(|args, _| Ok(Value::Int(instant(args, 0).div_euclid(SECOND)))),
    },
    Function {
        name: "epochMillis",
        params: &[TIME],
        returns: INT,
        doc: "Milliseconds since 1970 began.",
        examples: &[("epochMillis('1970-01-01T00:00:01Z')", "1000")],
        body: Body::Strict(|args, _| Ok(Value::Int(instant(args, 0).div_euclid(1000)))),
    },
    Function {
        name: "fromEpochSeconds",
        params: &[COUNT],
        returns: DATETIME,
        doc: "The instant so many seconds after 1970 began.",
        examples: &[("fromEpochSeconds(1772357400)", r#""2026-03-01T09:30:00Z""#)],
        body: Body::Strict(|args, _| {
            time::checked_instant(args.int(0).saturating_mul(SECOND)).map(Value::DateTime)
        }),
    },
    Function {
        name: "fromEpochMillis",
        params: &[COUNT],
        returns: DATETIME,
        doc: "The instant so many milliseconds after 1970 began.",
        examples: &[("fromEpochMillis(1772357400250)", r#""2026-03-01T09:30:00.25Z""#)],
        body: Body::Strict(|args, _| {
            time::checked_instant(args.int(0).saturating_mul(1000)).map(Value::DateTime)
        }),
    },
];

fn instant(args: Args<'_>, at: usize) -> i64 {
    args.get(at).as_instant().unwrap_or_default()
}

/// The first argument on a clock in the zone that another names. A date is the same everywhere.
fn wall(args: Args<'_>, call: &mut Call<'_>, zone_at: usize) -> Result<DateTime, String> {
    Ok(time::to_civil(match args.get(0) {
        Value::DateTime(micros) => time::to_wall(micros, &call.zone(args.optional_text(zone_at))?),
        _ => instant(args, 0),
    }))
}

fn moved(args: Args<'_>, unit: i64) -> Result<i64, String> {
    time::checked_instant(instant(args, 0).saturating_add(args.int(1).saturating_mul(unit)))
}

/// An instant, as a date if `model` is one.
fn like(model: Value<'_>, micros: i64) -> Result<Value<'static>, String> {
    let micros = time::checked_instant(micros)?;
    Ok(if matches!(model, Value::Date(_)) {
        Value::Date(micros.div_euclid(DAY))
    } else {
        Value::DateTime(micros)
    })
}

fn parse<'a>(args: Args<'a>, call: &mut Call<'_>, ty: &Type) -> Result<Value<'a>, String> {
    let zone = Some(call.zone(args.optional_text(2))?);
    Spelling { zone, ..Spelling::of(ty, args.optional_text(1))? }.read(args.text(0), ty)
}
