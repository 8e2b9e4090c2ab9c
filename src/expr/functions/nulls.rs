//! Functions about values that are missing or cannot be worked out.

use super::{Accepts, BOOLEAN, Body, Function, Returns, TEXT, VALUE};
use crate::data::Value;

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "coalesce",
        params: &[Accepts::Alike.named("value…")],
        returns: Returns::Same,
        doc: "The first value that isn't null.",
        examples: &[("coalesce(null, 'unknown')", r#""unknown""#), ("coalesce(1, 1 % 0)", "1")],
        body: Body::Coalesce,
    },
    Function {
        name: "exists",
        params: &[VALUE],
        returns: BOOLEAN,
        doc: "Whether the value isn't null.",
        examples: &[("exists('')", "true"), ("exists(null)", "false")],
        body: Body::Nullable(|args, _| Ok(Value::Boolean(!args.get(0).is_null()))),
    },
    Function {
        name: "isBlank",
        params: &[TEXT],
        returns: BOOLEAN,
        doc: "Whether the text is null, empty or only white space.",
        examples: &[("isBlank('  ')", "true")],
        body: Body::Nullable(|args, _| Ok(Value::Boolean(args.text(0).trim().is_empty()))),
    },
    Function {
        name: "nullIf",
        params: &[Accepts::Alike.named("value"), Accepts::Alike.named("marker…")],
        returns: Returns::Same,
        doc: "Null if the value equals one of the markers, else the value.",
        examples: &[("nullIf('n/a', 'n/a', '?')", "null"), ("nullIf(5, -1)", "5")],
        body: Body::Nullable(|args, _| {
            let marked = args.0[1..].iter().any(|marker| marker.same(args.get(0)));
            Ok(if marked { Value::Null } else { args.get(0) })
        }),
    },
    Function {
        name: "try",
        params: &[Accepts::Alike.named("value"), Accepts::Alike.named("fallback")],
        returns: Returns::Same,
        doc: "The value, or the fallback where working it out would reject the row. A script uses rhai's own `try` and `catch`.",
        examples: &[("try(toInt('many'), 0)", "0")],
        body: Body::Try,
    },
];
