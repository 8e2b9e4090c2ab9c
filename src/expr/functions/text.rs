//! Functions on text. Positions and lengths count characters, from 0.

use super::{Accepts, Args, BOOLEAN, Body, Call, Function, INT, Param, Returns, STRING, TEXT, fits};
use crate::data::{Type, Value};

const PART: Param = Accepts::Text.named("part");
const PATTERN: Param = Accepts::Pattern.named("pattern");
const COUNT: Param = Accepts::Int.named("count");
const PADDING: &[Param] =
    &[Accepts::Printed.named("value"), Accepts::Int.named("width"), Accepts::Text.named("fill?")];

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "concat",
        params: &[Accepts::Any.named("value…")],
        returns: STRING,
        doc: "Joins values as text. It skips nulls, and is null when every field that it reads is.",
        examples: &[("concat('order-', 7)", r#""order-7""#), ("concat('a', null, 'b')", r#""ab""#)],
        body: Body::Joins(|args, call| call.text(|out| args.0.iter().for_each(|value| value.print(out)))),
    },
    Function {
        name: "lowerCase",
        params: &[TEXT],
        returns: STRING,
        doc: "The text in lower case.",
        examples: &[("lowerCase('Bob@Éxample.com')", r#""bob@éxample.com""#)],
        body: Body::Strict(|args, call| {
            recase(args.text(0), call, str::make_ascii_lowercase, str::to_lowercase)
        }),
    },
    Function {
        name: "upperCase",
        params: &[TEXT],
        returns: STRING,
        doc: "The text in upper case.",
        examples: &[("upperCase('straße')", r#""STRASSE""#)],
        body: Body::Strict(|args, call| {
            recase(args.text(0), call, str::make_ascii_uppercase, str::to_uppercase)
        }),
    },
    Function {
        name: "titleCase",
        params: &[TEXT],
        returns: STRING,
        doc: "Starts each word with a capital, and puts the rest in lower case.",
        examples: &[("titleCase('NEW york-city')", r#""New York-City""#)],
        body: Body::Strict(|args, call| {
            call.text(|out| {
                for word in args.text(0).split_inclusive(|c: char| c.is_whitespace() || c == '-') {
                    let mut chars = word.chars();
                    out.extend(chars.next().into_iter().flat_map(char::to_uppercase));
                    out.push_str(&chars.as_str().to_lowercase());
                }
            })
        }),
    },
    Function {
        name: "trim",
        params: &[TEXT],
        returns: STRING,
        doc: "Drops white space from both ends.",
        examples: &[("trim('  a b ')", r#""a b""#)],
        body: Body::Strict(|args, _| Ok(Value::Text(args.text(0).trim()))),
    },
    Function {
        name: "trimStart",
        params: &[TEXT],
        returns: STRING,
        doc: "Drops white space from the start.",
        examples: &[("trimStart('  a ')", r#""a ""#)],
        body: Body::Strict(|args, _| Ok(Value::Text(args.text(0).trim_start()))),
    },
    Function {
        name: "trimEnd",
        params: &[TEXT],
        returns: STRING,
        doc: "Drops white space from the end.",
        examples: &[("trimEnd(' a  ')", r#"" a""#)],
        body: Body::Strict(|args, _| Ok(Value::Text(args.text(0).trim_end()))),
    },
    Function {
        name: "squeeze",
        params: &[TEXT],
        returns: STRING,
        doc: "Trims the text, and turns each run of white space inside it into one space.",
        examples: &[("squeeze(' a   b ')", r#""a b""#)],
        body: Body::Strict(|args, call| {
            call.text(|out| {
                args.text(0).split_whitespace().for_each(|word| out.extend([word, " "]));
                out.pop();
            })
        }),
    },
    Function {
        name: "digits",
        params: &[TEXT],
        returns: STRING,
        doc: "Keeps the digits 0-9 and drops everything else.",
        examples: &[("digits('(555) 010-99')", r#""55501099""#), ("digits(null)", "null")],
        body: Body::Strict(|args, call| {
            call.text(|out| out.extend(args.text(0).chars().filter(char::is_ascii_digit)))
        }),
    },
    Function {
        name: "length",
        params: &[Accepts::TextOrList.named("value")],
        returns: INT,
        doc: "The number of characters in a text, or of items in a list.",
        examples: &[("length('naïve')", "5"), ("length([1, 2])", "2")],
        body: Body::Strict(|args, _| {
            Ok(Value::Int((args.text(0).chars().count() + args.items(0).count()) as i64))
        }),
    },
    Function {
        name: "substring",
        params: &[TEXT, Accepts::Int.named("start"), Accepts::Int.named("end?")],
        returns: STRING,
        doc: "The characters from `start` up to, but without, `end`. The first is 0, and a negative position counts from the end.",
        examples: &[("substring('pipeline', 0, 4)", r#""pipe""#), ("substring('pipeline', -4)", r#""line""#)],
        body: Body::Strict(|args, _| {
            let text = args.text(0);
            let end = args.optional_int(2).map_or(text.len(), |end| offset(text, end));
            Ok(Value::Text(text.get(offset(text, args.int(1))..end).unwrap_or_default()))
        }),
    },
    Function {
        name: "left",
        params: &[TEXT, COUNT],
        returns: STRING,
        doc: "The first `count` characters.",
        examples: &[("left('02139-4307', 5)", r#""02139""#)],
        body: Body::Strict(|args, _| {
            Ok(Value::Text(&args.text(0)[..offset(args.text(0), args.int(1).max(0))]))
        }),
    },
    Function {
        name: "right",
        params: &[TEXT, COUNT],
        returns: STRING,
        doc: "The last `count` characters.",
        examples: &[("right('02139-4307', 4)", r#""4307""#), ("right('abc', 0)", r#""""#)],
        body: Body::Strict(|args, _| {
            let text = if args.int(1) > 0 { &args.text(0)[offset(args.text(0), -args.int(1))..] } else { "" };
            Ok(Value::Text(text))
        }),
    },
    Function {
        name: "before",
        params: &[TEXT, PART],
        returns: STRING,
        doc: "What comes before the first `part`, or null if there is none.",
        examples: &[("before('bob@example.com', '@')", r#""bob""#)],
        body: Body::Strict(|args, _| {
            Ok(args.text(0).split_once(args.text(1)).map_or(Value::Null, |(text, _)| Value::Text(text)))
        }),
    },
    Function {
        name: "after",
        params: &[TEXT, PART],
        returns: STRING,
        doc: "What comes after the first `part`, or null if there is none.",
        examples: &[("after('bob@example.com', '@')", r#""example.com""#)],
        body: Body::Strict(|args, _| {
            Ok(args.text(0).split_once(args.text(1)).map_or(Value::Null, |(_, text)| Value::Text(text)))
        }),
    },
    Function {
        name: "replace",
        params: &[TEXT, PART, Accepts::Text.named("with")],
        returns: STRING,
        doc: "Replaces every `part`.",
        examples: &[("replace('a-b-c', '-', '')", r#""abc""#)],
        body: Body::Strict(|args, call| {
            let (text, part, with) = (args.text(0), args.text(1), args.text(2));
            if part.is_empty() || !text.contains(part) {
                return Ok(Value::Text(text));
            }
            fits(text.matches(part).count().saturating_mul(with.len()))?;
            call.text(|out| *out = text.replace(part, with))
        }),
    },
    Function {
        name: "split",
        params: &[TEXT, Accepts::Text.named("separator")],
        returns: Returns::Texts,
        doc: "The pieces between separators, as a list.",
        examples: &[("split('a,b', ',')", r#"["a","b"]"#), ("split('Bob Brown', ' ')[-1]", r#""Brown""#)],
        body: Body::Strict(|args, call| {
            let pieces = args
                .text(0)
                .split(args.text(1))
                .filter(|piece| !piece.is_empty() || !args.text(1).is_empty());
            call.list(&Type::String, pieces.map(Value::Text))
        }),
    },
    Function {
        name: "contains",
        params: &[Accepts::TextOrList.named("value"), Accepts::Item.named("part")],
        returns: BOOLEAN,
        doc: "Whether a text has `part` in it, or a list has it as an item.",
        examples: &[("contains('pipeline', 'pel')", "true"), ("contains(['US', 'EU'], 'UK')", "false")],
        body: Body::Strict(|args, _| {
            Ok(Value::Boolean(match (args.get(0), args.optional_text(1)) {
                (Value::Text(text), Some(part)) => text.contains(part),
                _ => args.items(0).any(|item| item.same(args.get(1))),
            }))
        }),
    },
    Function {
        name: "startsWith",
        params: &[TEXT, PART],
        returns: BOOLEAN,
        doc: "Whether the text starts with `part`.",
        examples: &[("startsWith('+44-555', '+44')", "true")],
        body: Body::Strict(|args, _| Ok(Value::Boolean(args.text(0).starts_with(args.text(1))))),
    },
    Function {
        name: "endsWith",
        params: &[TEXT, PART],
        returns: BOOLEAN,
        doc: "Whether the text ends with `part`.",
        examples: &[("endsWith('a.eu', '.com')", "false")],
        body: Body::Strict(|args, _| Ok(Value::Boolean(args.text(0).ends_with(args.text(1))))),
    },
    Function {
        name: "indexOf",
        params: &[TEXT, PART],
        returns: INT,
        doc: "The position of the first `part`, from 0, or -1 if there is none.",
        examples: &[("indexOf('éa-b', '-')", "2"), ("indexOf('ab', '-')", "-1")],
        body: Body::Strict(|args, _| {
            let before = args.text(0).split_once(args.text(1));
            Ok(Value::Int(before.map_or(-1, |(text, _)| text.chars().count() as i64)))
        }),
    },
    Function {
        name: "padLeft",
        params: PADDING,
        returns: STRING,
        doc: "Fills the start up to `width` characters, with spaces unless told otherwise.",
        examples: &[("padLeft(501, 5, '0')", r#""00501""#)],
        body: Body::Strict(|args, call| {
            padding(args).and_then(|fill| call.text(|out| out.extend(fill.chain(args.text(0).chars()))))
        }),
    },
    Function {
        name: "padRight",
        params: PADDING,
        returns: STRING,
        doc: "Fills the end up to `width` characters, with spaces unless told otherwise.",
        examples: &[("padRight('ab', 4)", r#""ab  ""#)],
        body: Body::Strict(|args, call| {
            padding(args).and_then(|fill| call.text(|out| out.extend(args.text(0).chars().chain(fill))))
        }),
    },
    Function {
        name: "matches",
        params: &[TEXT, PATTERN],
        returns: BOOLEAN,
        doc: "Whether a regular expression matches anywhere in the text.",
        examples: &[(r"matches('AB-12', '^[A-Z]+-\d+$')", "true")],
        body: Body::Strict(|args, call| {
            Ok(Value::Boolean(call.pattern(args.text(1))?.0.is_match(args.text(0))))
        }),
    },
    Function {
        name: "regexExtract",
        params: &[TEXT, PATTERN, Accepts::Int.named("group?")],
        returns: STRING,
        doc: "What a regular expression first matches: its first group if it has one, else the whole match. Null if there is none.",
        examples: &[
            (r"regexExtract('order 1234', '(\d+)')", r#""1234""#),
            (r"regexExtract('a=1', '(\w)=(\d)', 2)", r#""1""#),
        ],
        body: Body::Strict(|args, call| {
            let (pattern, _) = call.pattern(args.text(1))?;
            let group = args
                .optional_int(2)
                .map_or(Some(usize::from(pattern.captures_len() > 1)), |group| group.try_into().ok());
            let group = group
                .filter(|group| *group < pattern.captures_len())
                .ok_or("the pattern has no such group")?;
            let found = pattern.captures(args.text(0)).and_then(|groups| groups.get(group));
            Ok(found.map_or(Value::Null, |found| Value::Text(found.as_str())))
        }),
    },
    Function {
        name: "regexReplace",
        params: &[TEXT, PATTERN, Accepts::Text.named("with")],
        returns: STRING,
        doc: "Replaces every match of a regular expression. `${1}` in `with` stands for the first group.",
        examples: &[(r"regexReplace('Brown, Bob', '(\w+), (\w+)', '${2} ${1}')", r#""Bob Brown""#)],
        body: Body::Strict(|args, call| {
            let (text, (pattern, out)) = (args.text(0), call.pattern(args.text(1))?);
            let mut copied = 0;
            for groups in pattern.captures_iter(text) {
                let found = groups.get_match();
                out.push_str(&text[copied..found.start()]);
                groups.expand(args.text(2), out);
                copied = found.end();
                fits(out.len())?;
            }
            out.push_str(&text[copied..]);
            Ok(Value::Text(out))
        }),
    },
];

#[inline]
fn recase<'a>(
    text: &str,
    call: &'a mut Call<'_>,
    ascii: impl Fn(&mut str),
    unicode: impl Fn(&str) -> String,
) -> Result<Value<'a>, String> {
    call.text(|out| {
        if text.is_ascii() {
            out.push_str(text);
            ascii(out);
        } else {
            *out = unicode(text);
        }
    })
}

/// The byte at which a character starts. Positions past either end stop there.
fn offset(text: &str, position: i64) -> usize {
    let (mut starts, steps) = (text.char_indices().map(|(at, _)| at), position.unsigned_abs() as usize);
    if position < 0 {
        starts.nth_back(steps - 1).unwrap_or(0)
    } else {
        starts.nth(steps).unwrap_or(text.len())
    }
}

fn padding(args: Args<'_>) -> Result<impl Iterator<Item = char>, String> {
    let missing = usize::try_from(args.int(1)).unwrap_or(0).saturating_sub(args.text(0).chars().count());
    fits(missing).map(|()| args.optional_text(2).unwrap_or(" ").chars().cycle().take(missing))
}
