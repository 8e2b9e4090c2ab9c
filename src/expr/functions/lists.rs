//! Functions on lists and JSON.

use std::{
    cmp::Ordering,
    collections::{BTreeSet, HashSet},
};

use super::{Accepts, Args, Body, Call, Function, Param, Returns, STRING, TEXT, fits};
use crate::{
    data::{Column, Type, Value, convert, json},
    expr::operators::{self, Operator},
};

const LIST: Param = Accepts::List.named("list");
const JSON: Param = Accepts::Json.named("json");

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "first",
        params: &[LIST],
        returns: Returns::Item,
        doc: "The first item, or null if there is none.",
        examples: &[("first(['a', 'b'])", r#""a""#)],
        body: Body::Strict(|args, _| Ok(args.items(0).next().unwrap_or(Value::Null))),
    },
    Function {
        name: "last",
        params: &[LIST],
        returns: Returns::Item,
        doc: "The last item, or null if there is none.",
        examples: &[("last(split('a b c', ' '))", r#""c""#)],
        body: Body::Strict(|args, _| Ok(args.items(0).next_back().unwrap_or(Value::Null))),
    },
    Function {
        name: "join",
        params: &[LIST, Accepts::Text.named("separator")],
        returns: STRING,
        doc: "The items that aren't null, as one text.",
        examples: &[("join(['Bob', null, 'Brown'], ' ')", r#""Bob Brown""#)],
        body: Body::Strict(|args, call| {
            fits(args.items(0).count().saturating_mul(args.text(1).len()))?;
            call.text(|out| {
                for (index, item) in args.items(0).filter(|item| !item.is_null()).enumerate() {
                    out.push_str(if index > 0 { args.text(1) } else { "" });
                    item.print(out);
                }
            })
        }),
    },
    Function {
        name: "sum",
        params: &[Accepts::Numbers.named("list")],
        returns: Returns::Item,
        doc: "The total of the numbers that aren't null. It is null when there are none.",
        examples: &[("sum([1.50, 2])", "3.50")],
        body: Body::Strict(|args, _| {
            let mut numbers = args.items(0).filter(|item| !item.is_null());
            let first = numbers.next().unwrap_or(Value::Null);
            numbers.try_fold(first, |total, number| Operator::Add.calculate(total, number))
        }),
    },
    Function {
        name: "distinct",
        params: &[LIST],
        returns: Returns::Same,
        doc: "The list without repeats.",
        examples: &[("distinct([2, 1, 2])", "[2,1]")],
        body: Body::Strict(|args, call| {
            let mut seen = HashSet::new();
            relist(args, call, args.items(0).filter(|item| seen.insert((item.is_null(), item.to_string()))))
        }),
    },
    Function {
        name: "sorted",
        params: &[LIST],
        returns: Returns::Same,
        doc: "The list in ascending order, with nulls last.",
        examples: &[("sorted([3, null, 1])", "[1,3,null]")],
        body: Body::Strict(|args, call| {
            let mut items: Vec<_> = args.items(0).collect();
            items
                .sort_by(|a, b| a.is_null().cmp(&b.is_null()).then(a.compare(*b).unwrap_or(Ordering::Equal)));
            relist(args, call, items)
        }),
    },
    Function {
        name: "reversed",
        params: &[LIST],
        returns: Returns::Same,
        doc: "The list from its last item to its first.",
        examples: &[("reversed([1, 2])", "[2,1]")],
        body: Body::Strict(|args, call| relist(args, call, args.items(0).rev())),
    },
    Function {
        name: "withoutNulls",
        params: &[LIST],
        returns: Returns::Same,
        doc: "The items that aren't null.",
        examples: &[("withoutNulls(['a', null])", r#"["a"]"#)],
        body: Body::Strict(|args, call| relist(args, call, args.items(0).filter(|item| !item.is_null()))),
    },
    Function {
        name: "parseJson",
        params: &[TEXT],
        returns: Returns::Type(Type::Json),
        doc: "Reads text as JSON. Reach into the result with `.key` and `[0]`.",
        examples: &[(r#"parseJson('{"a": [1, 2]}').a[1]"#, "2")],
        body: Body::Strict(|args, call| {
            let parsed = call.list.insert(Column::new(&Type::Json));
            json::Reader::default()
                .read(args.text(0), parsed, &mut BTreeSet::new())
                .map_err(|misfit| misfit.reason)?;
            Ok(parsed.get(0))
        }),
    },
    Function {
        name: "toJson",
        params: &[Accepts::Any.named("value")],
        returns: STRING,
        doc: "The value as JSON text.",
        examples: &[("toJson({ok: true})", r#""{\"ok\":true}""#)],
        body: Body::Strict(|args, call| call.text(|out| json::print(args.get(0), out))),
    },
    Function {
        name: "jsonGet",
        params: &[JSON, Accepts::Text.named("path")],
        returns: STRING,
        doc: "The value at a dotted path, as text, or null if there is none.",
        examples: &[(r#"jsonGet(parseJson('{"a": [{"b": "x"}]}'), 'a.0.b')"#, r#""x""#)],
        body: Body::Strict(|args, call| {
            let step = |value, key: &str| match (value, key.parse()) {
                (Value::Json(text), Ok(index)) if text.starts_with('[') => {
                    operators::item(value, Value::Int(index))
                }
                _ => operators::item(value, Value::Text(key)),
            };
            let found = call.list.insert(Column::new(&Type::String));
            convert::push(args.text(1).split('.').fold(args.get(0), step), found)?;
            Ok(found.get(0))
        }),
    },
    Function {
        name: "jsonKeys",
        params: &[JSON],
        returns: Returns::Texts,
        doc: "The keys of an object, in order.",
        examples: &[("jsonKeys({b: 1, a: 2})", r#"["b","a"]"#)],
        body: Body::Strict(|args, call| {
            let members = json::children(args.text(0));
            call.list(&Type::String, members.iter().filter_map(|(key, _)| key.as_deref().map(Value::Text)))
        }),
    },
];

/// A list of the same type as the first argument.
fn relist<'a>(
    args: Args<'a>,
    call: &'a mut Call<'_>,
    items: impl IntoIterator<Item = Value<'a>>,
) -> Result<Value<'a>, String> {
    match args.get(0) {
        Value::List(list) => call.list(list.item_type(), items),
        other => Ok(other),
    }
}
