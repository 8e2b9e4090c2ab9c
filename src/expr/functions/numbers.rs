//! Functions on numbers.

use std::cmp::Ordering;

use rust_decimal::RoundingStrategy;

use super::{Accepts, Args, Body, DOUBLE, Function, INT, Param, Returns};
use crate::{
    data::{Value, number},
    expr::operators::Operator,
};

const NUMBER: Param = Accepts::Number.named("number");
const ROUNDING: &[Param] = &[NUMBER, Accepts::Int.named("places?")];

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "abs",
        params: &[NUMBER],
        returns: Returns::Same,
        doc: "The number without its sign.",
        examples: &[("abs(-2.50)", "2.50")],
        body: Body::Strict(|args, _| match args.get(0).compare(Value::Int(0)) {
            Some(Ordering::Less) => Operator::Subtract.calculate(Value::Int(0), args.get(0)),
            _ => Ok(args.get(0)),
        }),
    },
    Function {
        name: "sign",
        params: &[NUMBER],
        returns: INT,
        doc: "-1, 0 or 1.",
        examples: &[("sign(-7.5)", "-1")],
        body: Body::Strict(|args, _| {
            Ok(args.get(0).compare(Value::Int(0)).map_or(Value::Null, |order| Value::Int(order as i64)))
        }),
    },
    Function {
        name: "round",
        params: ROUNDING,
        returns: Returns::Same,
        doc: "Rounds to `places` decimals, none unless told otherwise. A half goes away from zero.",
        examples: &[("round(2.5)", "3"), ("round(toDouble(1.005), 2)", "1.01"), ("round(1250, -2)", "1300")],
        body: Body::Strict(|args, _| rounded(args, RoundingStrategy::MidpointAwayFromZero)),
    },
    Function {
        name: "floor",
        params: ROUNDING,
        returns: Returns::Same,
        doc: "Rounds down.",
        examples: &[("floor(-2.5)", "-3")],
        body: Body::Strict(|args, _| rounded(args, RoundingStrategy::ToNegativeInfinity)),
    },
    Function {
        name: "ceil",
        params: ROUNDING,
        returns: Returns::Same,
        doc: "Rounds up.",
        examples: &[("ceil(2.01, 1)", "2.1")],
        body: Body::Strict(|args, _| rounded(args, RoundingStrategy::ToPositiveInfinity)),
    },
    Function {
        name: "trunc",
        params: ROUNDING,
        returns: Returns::Same,
        doc: "Rounds toward zero.",
        examples: &[("trunc(-2.9)", "-2")],
        body: Body::Strict(|args, _| rounded(args, RoundingStrategy::ToZero)),
    },
    Function {
        name: "min",
        params: &[Accepts::Alike.named("value…")],
        returns: Returns::Same,
        doc: "The smallest of the values that aren't null. It also works on text and dates.",
        examples: &[("min(3, null, 2)", "2")],
        body: Body::Nullable(|args, _| extreme(args, Ordering::Less)),
    },
    Function {
        name: "max",
        params: &[Accepts::Alike.named("value…")],
        returns: Returns::Same,
        doc: "The largest of the values that aren't null. It also works on text and dates.",
        examples: &[("max(1, 2.5)", "2.5")],
        body: Body::Nullable(|args, _| extreme(args, Ordering::Greater)),
    },
    Function {
        name: "pow",
        params: &[NUMBER, Accepts::Number.named("exponent")],
        returns: DOUBLE,
        doc: "The number raised to a power.",
        examples: &[("pow(2, 10)", "1024")],
        body: Body::Strict(|args, _| Value::finite(double(args, 0).powf(double(args, 1)))),
    },
    Function {
        name: "sqrt",
        params: &[NUMBER],
        returns: DOUBLE,
        doc: "The square root.",
        examples: &[("sqrt(2.25)", "1.5")],
        body: Body::Strict(|args, _| Value::finite(double(args, 0).sqrt())),
    },
    Function {
        name: "exp",
        params: &[NUMBER],
        returns: DOUBLE,
        doc: "e raised to the number.",
        examples: &[("exp(0)", "1")],
        body: Body::Strict(|args, _| Value::finite(double(args, 0).exp())),
    },
    Function {
        name: "ln",
        params: &[NUMBER],
        returns: DOUBLE,
        doc: "The natural logarithm.",
        examples: &[("ln(1)", "0")],
        body: Body::Strict(|args, _| Value::finite(double(args, 0).ln())),
    },
    Function {
        name: "log10",
        params: &[NUMBER],
        returns: DOUBLE,
        doc: "The logarithm to base 10.",
        examples: &[("log10(1000)", "3")],
        body: Body::Strict(|args, _| Value::finite(double(args, 0).log10())),
    },
];

fn double(args: Args<'_>, at: usize) -> f64 {
    args.get(at).as_double().unwrap_or(f64::NAN)
}

fn extreme(args: Args<'_>, wanted: Ordering) -> Result<Value<'_>, String> {
    args.0.iter().filter(|value| !value.is_null()).try_fold(Value::Null, |best, &value| {
        match value.compare(best) {
            None if !best.is_null() => Err(format!("{} and {} have no order", best.ty(), value.ty())),
            Some(order) if order != wanted => Ok(best),
            _ => Ok(value),
        }
    })
}

/// Rounds the digits that the number prints as, so that a double's 1.005 goes to 1.01.
fn rounded(args: Args<'_>, strategy: RoundingStrategy) -> Result<Value<'_>, String> {
    let (value, places) = (args.get(0), args.int(1));
    let digits = match value {
        Value::Double(double) if double.abs() >= 1e28 => return Ok(value),
        // Too small for a decimal, and rounded like any other number that small.
        Value::Double(double) => number::exact_decimal(ryu::Buffer::new().format(double))
            .or_else(|| number::exact_decimal(&format!("{:.28}", double.abs().max(1e-28).copysign(double)))),
        _ => value.as_decimal(),
    };
    let rounded = digits.and_then(|digits| match u32::try_from(places) {
        Ok(places) => Some(digits.round_dp_with_strategy(places, strategy)),
        Err(_) => {
            let unit = number::exact_decimal(&format!("1e{}", places.unsigned_abs()))?;
            digits.checked_div(unit)?.round_dp_with_strategy(0, strategy).checked_mul(unit)
        }
    });
    let result =
        rounded.map(|rounded| if rounded.is_zero() { rounded.abs() } else { rounded }).and_then(|rounded| {
            match value {
                Value::Int(_) => rounded.try_into().ok().map(Value::Int),
                Value::Double(_) => Some(Value::Double(number::nearest_double(rounded))),
                _ => Some(Value::Decimal(rounded)),
            }
        });
    result.ok_or_else(|| format!("rounding {value} to {places} places overflows"))
}
