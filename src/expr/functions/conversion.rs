//! Functions that change a value's type. A value that doesn't fit rejects its row.

use super::{Accepts, Args, BOOLEAN, Body, DOUBLE, Function, INT, Param, Returns, STRING, VALUE};
use crate::data::{Type, Value, convert, spelling::Spelling};

const FORMATTED: &[Param] = &[VALUE, Accepts::Text.named("format?")];

pub const TO_DOUBLE: Function = Function {
    name: "toDouble",
    params: FORMATTED,
    returns: DOUBLE,
    doc: "The nearest double. The format is `decimal-point` or `decimal-comma`.",
    examples: &[("toDouble('1.249,90')", "1249.9"), ("toDouble(1.0 / 3)", "0.3333333333333333")],
    body: Body::Strict(|args, _| {
        let exact = || to(args, &Type::Double).or_else(|_| to(args, &Type::Decimal));
        let number = if args.get(0).ty().is_number() { args.get(0) } else { exact()? };
        Ok(number.as_double().map_or(Value::Null, Value::Double))
    }),
};

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "toString",
        params: &[Accepts::Printed.named("value")],
        returns: STRING,
        doc: "The value as text.",
        examples: &[("toString(42)", r#""42""#)],
        body: Body::Strict(|args, _| Ok(args.get(0))),
    },
    Function {
        name: "toInt",
        params: FORMATTED,
        returns: INT,
        doc: "A whole number. One with a fraction has to be rounded first.",
        examples: &[("toInt('12,000')", "12000"), ("toInt(round(2.6))", "3")],
        body: Body::Strict(|args, _| to(args, &Type::Int)),
    },
    TO_DOUBLE,
    Function {
        name: "toDecimal",
        params: FORMATTED,
        returns: Returns::Type(Type::Decimal),
        doc: "An exact decimal. The format is `decimal-point` or `decimal-comma`.",
        examples: &[("toDecimal('1,234', 'decimal-comma')", "1.234")],
        body: Body::Strict(|args, _| to(args, &Type::Decimal)),
    },
    Function {
        name: "toBoolean",
        params: &[VALUE],
        returns: BOOLEAN,
        doc: "Reads true or false, yes or no, y or n, t or f, and 1 or 0.",
        examples: &[("toBoolean('Yes')", "true")],
        body: Body::Strict(|args, _| to(args, &Type::Boolean)),
    },
    Function {
        name: "toDate",
        params: &[VALUE],
        returns: Returns::Type(Type::Date),
        doc: "A date, from text in any clear spelling, or from an instant in UTC.",
        examples: &[("toDate('1 Mar 2026')", r#""2026-03-01""#)],
        body: Body::Strict(|args, _| match args.get(0) {
            Value::DateTime(micros) => Ok(Value::Date(micros.div_euclid(crate::data::time::DAY))),
            _ => to(args, &Type::Date),
        }),
    },
    Function {
        name: "toDateTime",
        params: &[VALUE],
        returns: Returns::Type(Type::DateTime),
        doc: "An instant, from text in any clear spelling, or from a date.",
        examples: &[("toDateTime('2026-03-01 10:30+01:00')", r#""2026-03-01T09:30:00Z""#)],
        body: Body::Strict(|args, _| to(args, &Type::DateTime)),
    },
];

fn to<'a>(args: Args<'a>, ty: &Type) -> Result<Value<'a>, String> {
    match args.get(0) {
        Value::Text(text) => Spelling::of(ty, args.optional_text(1))?.read(text, ty),
        other => convert::scalar(other, ty),
    }
}

/// The name of the function that converts to `ty`.
pub fn conversion_to(ty: &Type) -> Option<&'static str> {
    FUNCTIONS
        .iter()
        .find(|function| matches!(&function.returns, Returns::Type(to) if to == ty))
        .map(|function| function.name)
}
