//! The function library. A function is one entry in its family's table; the type checker,
//! rhai, completion, the Functions Library and the reference page all read that entry.

mod conversion;
mod dates;
mod hashes;
mod lists;
mod lookup;
mod nulls;
mod numbers;
mod origin;
mod text;

use std::{fmt, ops::RangeInclusive};

pub use conversion::{TO_DOUBLE, conversion_to};
use jiff::tz::TimeZone;
use regex::Regex;

use super::Origin;
use crate::data::{Column, List, Type, Value, limits, messages::Messages, time};

pub const FAMILIES: &[(&str, &[Function])] = &[
    ("Text", text::FUNCTIONS),
    ("Numbers", numbers::FUNCTIONS),
    ("Dates", dates::FUNCTIONS),
    ("Conversion", conversion::FUNCTIONS),
    ("Nulls", nulls::FUNCTIONS),
    ("Lists and JSON", lists::FUNCTIONS),
    ("Hashes", hashes::FUNCTIONS),
    ("Origin", origin::FUNCTIONS),
    ("Other entities", lookup::FUNCTIONS),
];

pub const ROW_ID: &str = "rowId";
pub const LOOKUP: &str = "lookup";

pub fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, functions)| functions.iter())
}

pub fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub params: &'static [Param],
    pub returns: Returns,
    pub doc: &'static str,
    /// Expressions, each with its result as JSON. A test evaluates them all.
    pub examples: &'static [(&'static str, &'static str)],
    pub body: Body,
}

/// Works out one value. New text or a new list goes into the [`Call`], so nothing is allocated.
type Compute = for<'a> fn(Args<'a>, &'a mut Call<'_>) -> Result<Value<'a>, String>;

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Gives null, uncalled, when any argument is null.
    Strict(Compute),
    /// Sees nulls.
    Nullable(Compute),
    /// Skips nulls, which makes its result unfit for an id.
    Joins(Compute),
    /// Asks where the row came from.
    Origin(fn(Origin<'_>, usize, &mut String)),
    /// Asks about the message that the row came in, by its place among some. It is null for a row of a file.
    Message(for<'a> fn(&Messages, usize, Args<'a>, &'a mut String) -> Value<'a>),
    /// These two leave arguments unused, so the evaluator has to run them itself.
    Coalesce,
    Try,
    /// Its type is that of the entity which it names.
    Lookup,
}

#[derive(Clone, Debug)]
pub enum Returns {
    Type(Type),
    Texts,
    /// The type of the first argument.
    Same,
    /// The type of the first argument's items.
    Item,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// Ends in `?` if it can be left out, and in `…` if it can be repeated.
    pub name: &'static str,
    pub accepts: Accepts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    Any,
    /// Any type, as long as these arguments all share it.
    Alike,
    Text,
    /// Anything, as text.
    Printed,
    Pattern,
    Zone,
    Int,
    Number,
    Time,
    List,
    Numbers,
    TextOrList,
    /// Something that the first argument could hold.
    Item,
    Json,
}

impl Accepts {
    const fn named(self, name: &'static str) -> Param {
        Param { name, accepts: self }
    }

    pub fn takes(self, ty: &Type) -> bool {
        match (self, ty) {
            (_, Type::Null) | (Self::Any | Self::Alike | Self::Item, _) => true,
            (Self::Text | Self::Printed | Self::Pattern | Self::Zone | Self::TextOrList, Type::String) => {
                true
            }
            (Self::Int, Type::Int) | (Self::Json, Type::Json) => true,
            (Self::List | Self::TextOrList, Type::List(_)) => true,
            (Self::Numbers, Type::List(item)) => Self::Number.takes(item),
            (Self::Number, ty) => ty.is_number(),
            (Self::Time, ty) => ty.is_time(),
            _ => false,
        }
    }

    /// The type that an argument of type `ty` is converted to first, if any. `literal` is its
    /// text, where that can stand for a date.
    pub fn conversion(self, ty: &Type, literal: Option<&str>) -> Option<Type> {
        match (self, ty) {
            (Self::Printed, _) | (Self::Text | Self::Pattern | Self::Zone, Type::Json) => Some(Type::String),
            (Self::Json, ty) if ty.is_nested() => Some(Type::Json),
            (Self::Int, Type::Json) => Some(Type::Int),
            (Self::Number, Type::Json) => Some(Type::Decimal),
            (Self::Time, Type::Json) => Some(Type::DateTime),
            (Self::Time, Type::String) => literal.map(time::type_of),
            (Self::List, Type::Json) => Some(Type::list(Type::Json)),
            (Self::Numbers, Type::Json) => Some(Type::list(Type::Decimal)),
            _ => None,
        }
    }

    pub fn check_literal(self, text: &str) -> Result<(), String> {
        match self {
            Self::Pattern => compile_pattern(text).map(drop),
            Self::Zone => time::zone(text).map(drop),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Accepts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text | Self::Pattern | Self::Zone => "a string",
            Self::Int => "an int",
            Self::Number => "a number",
            Self::Time => "a date or datetime",
            Self::List => "a list",
            Self::Numbers => "a list of numbers",
            Self::TextOrList => "a string or a list",
            Self::Json => "JSON",
            Self::Any | Self::Alike | Self::Printed | Self::Item => "any value",
        })
    }
}

impl Function {
    pub fn signature(&self) -> String {
        format!(
            "{}({})",
            self.name,
            self.params.iter().map(|param| param.name).collect::<Vec<_>>().join(", ")
        )
    }

    pub fn arity(&self) -> RangeInclusive<usize> {
        let repeats = self.params.last().is_some_and(|last| last.name.ends_with('…'));
        let required = self.params.iter().filter(|param| !param.name.ends_with('?')).count();
        required..=if repeats { usize::MAX } else { self.params.len() }
    }

    /// The parameter for an argument of a call that has the right number of them.
    pub fn param(&self, position: usize) -> Param {
        self.params[position.min(self.params.len() - 1)]
    }

    /// `args` must be of the types that the parameters take.
    #[inline]
    pub fn apply<'a>(&self, args: &'a [Value<'a>], call: &'a mut Call<'_>) -> Result<Value<'a>, String> {
        match self.body {
            Body::Strict(_) if args.iter().any(|arg| arg.is_null()) => Ok(Value::Null),
            Body::Strict(compute) | Body::Nullable(compute) | Body::Joins(compute) => {
                compute(Args(args), call)
            }
            Body::Origin(print) => {
                let (origin, row) =
                    (call.origin.ok_or("only a row that is being read has an origin")?, call.row);
                call.text(|out| print(origin, row, out))
            }
            Body::Message(read) => {
                let origin = call.origin.ok_or("only a row that is being read has an origin")?;
                call.text.clear();
                Ok(origin.carriers.map_or(Value::Null, |carriers| {
                    read(
                        &carriers.messages,
                        carriers.locate(origin.rows[call.row]).0,
                        Args(args),
                        &mut call.text,
                    )
                }))
            }
            Body::Lookup => Ok(Value::Null),
            Body::Coalesce | Body::Try => {
                Ok(args.iter().copied().find(|arg| !arg.is_null()).unwrap_or(Value::Null))
            }
        }
    }
}

/// The arguments of one call. Their types have been checked, so the getters cannot miss.
#[derive(Clone, Copy)]
pub struct Args<'a>(&'a [Value<'a>]);

impl<'a> Args<'a> {
    fn get(self, at: usize) -> Value<'a> {
        self.0.get(at).copied().unwrap_or(Value::Null)
    }

    fn optional_text(self, at: usize) -> Option<&'a str> {
        if let Value::Text(text) | Value::Json(text) = self.get(at) { Some(text) } else { None }
    }

    fn text(self, at: usize) -> &'a str {
        self.optional_text(at).unwrap_or_default()
    }

    fn optional_int(self, at: usize) -> Option<i64> {
        if let Value::Int(int) = self.get(at) { Some(int) } else { None }
    }

    fn int(self, at: usize) -> i64 {
        self.optional_int(at).unwrap_or_default()
    }

    fn items(self, at: usize) -> impl DoubleEndedIterator<Item = Value<'a>> {
        let list = if let Value::List(list) = self.get(at) { Some(list) } else { None };
        list.into_iter().flat_map(List::iter)
    }
}

/// What a function keeps from one row to the next.
#[derive(Default)]
pub struct Call<'a> {
    pub origin: Option<Origin<'a>>,
    pub row: usize,
    text: String,
    list: Option<Column>,
    patterns: Vec<Regex>,
    zone: Option<(String, TimeZone)>,
}

impl Call<'_> {
    /// Lends what has been kept to a call about other rows.
    pub fn about<'b>(self, origin: Option<Origin<'b>>) -> Call<'b> {
        Call {
            origin,
            row: self.row,
            text: self.text,
            list: self.list,
            patterns: self.patterns,
            zone: self.zone,
        }
    }

    #[inline]
    fn text(&mut self, write: impl FnOnce(&mut String)) -> Result<Value<'_>, String> {
        self.text.clear();
        write(&mut self.text);
        fits(self.text.len()).map(|()| Value::Text(&self.text))
    }

    fn list<'v>(
        &mut self,
        item: &Type,
        items: impl IntoIterator<Item = Value<'v>>,
    ) -> Result<Value<'_>, String> {
        let list = self.list.insert(Column::new(item));
        items.into_iter().for_each(|item| list.push(item));
        Ok(Value::List(List::of(list)))
    }

    /// The compiled pattern, and the buffer for a result.
    fn pattern(&mut self, pattern: &str) -> Result<(&Regex, &mut String), String> {
        let at = match self.patterns.iter().position(|known| known.as_str() == pattern) {
            Some(at) => at,
            None => {
                self.patterns.truncate(31);
                self.patterns.push(compile_pattern(pattern)?);
                self.patterns.len() - 1
            }
        };
        self.text.clear();
        Ok((&self.patterns[at], &mut self.text))
    }

    /// UTC when there is no name.
    fn zone(&mut self, name: Option<&str>) -> Result<TimeZone, String> {
        match (name, &self.zone) {
            (None, _) => Ok(TimeZone::UTC),
            (Some(name), Some((known, zone))) if known == name => Ok(zone.clone()),
            (Some(name), _) => Ok(self.zone.insert((name.into(), time::zone(name)?)).1.clone()),
        }
    }
}

fn fits(bytes: usize) -> Result<(), String> {
    let too_long = || format!("the text would be longer than {} MiB", limits::ROW_BYTES >> 20);
    (bytes <= limits::ROW_BYTES).then_some(()).ok_or_else(too_long)
}

fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let drawing = error.to_string();
        format!(
            "invalid pattern: {}",
            drawing.lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}

const STRING: Returns = Returns::Type(Type::String);
const INT: Returns = Returns::Type(Type::Int);
const DOUBLE: Returns = Returns::Type(Type::Double);
const BOOLEAN: Returns = Returns::Type(Type::Boolean);
const TEXT: Param = Accepts::Text.named("text");
const VALUE: Param = Accepts::Any.named("value");
