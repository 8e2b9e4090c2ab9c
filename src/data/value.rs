//! One value, borrowed from wherever it lives: how it compares and how it prints.

use std::{cmp::Ordering, fmt};

use rust_decimal::Decimal;

use super::{Column, Field, Type, json, number, time};

/// A view of one cell. It owns nothing, so reading a column through it allocates nothing.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Text(&'a str),
    Int(i64),
    Double(f64),
    Decimal(Decimal),
    Boolean(bool),
    /// Days since 1970-01-01.
    Date(i64),
    /// Microseconds since 1970-01-01T00:00:00Z.
    DateTime(i64),
    /// Valid, compact JSON other than `null`.
    Json(&'a str),
    List(List<'a>),
    Object(Object<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    pub(super) items: &'a Column,
    pub(super) start: usize,
    pub(super) end: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    pub(super) column: &'a Column,
    pub(super) row: usize,
}

impl<'a> List<'a> {
    /// A whole column, seen as one list.
    pub fn of(items: &'a Column) -> Self {
        Self { items, start: 0, end: items.len() }
    }

    pub fn item_type(self) -> &'a Type {
        self.items.ty()
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator {
        (self.start..self.end).map(|row| self.items.get(row))
    }

    /// A negative index counts from the end. Past either end is null.
    pub fn at(self, index: i64) -> Value<'a> {
        let from = if index < 0 { self.end } else { self.start };
        let row = isize::try_from(index).ok().and_then(|index| from.checked_add_signed(index));
        let row = row.filter(|row| (self.start..self.end).contains(row));
        row.map_or(Value::Null, |row| self.items.get(row))
    }
}

impl<'a> Object<'a> {
    /// Each field with its value, or with None where it is absent.
    pub fn iter(self) -> impl Iterator<Item = (&'a Field, Option<Value<'a>>)> {
        let members = self.column.ty().fields().iter().zip(self.column.members());
        members.map(move |(field, member)| {
            (field, member.state(self.row).is_provided().then(|| member.get(self.row)))
        })
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Text(_) => Type::String,
            Self::Int(_) => Type::Int,
            Self::Double(_) => Type::Double,
            Self::Decimal(_) => Type::Decimal,
            Self::Boolean(_) => Type::Boolean,
            Self::Date(_) => Type::Date,
            Self::DateTime(_) => Type::DateTime,
            Self::Json(_) => Type::Json,
            Self::List(list) => Type::list(list.item_type().clone()),
            Self::Object(object) => object.column.ty().clone(),
        }
    }

    /// A double that has left the finite range is a fault, never a value.
    pub fn finite(number: f64) -> Result<Self, String> {
        let finite = number.is_finite().then_some(Self::Double(number));
        finite.ok_or_else(|| "the result is not a finite number".into())
    }

    /// The nearest double to any number.
    pub fn as_double(self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(int as f64),
            Self::Double(double) => Some(double),
            Self::Decimal(decimal) => Some(number::nearest_double(decimal)),
            _ => None,
        }
    }

    pub fn as_decimal(self) -> Option<Decimal> {
        match self {
            Self::Int(int) => Some(int.into()),
            Self::Decimal(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// A date counts as its first instant in UTC.
    pub fn as_instant(self) -> Option<i64> {
        match self {
            Self::Date(days) => Some(days * time::DAY),
            Self::DateTime(micros) => Some(micros),
            _ => None,
        }
    }

    /// None when either is null, or the two have no order.
    pub fn compare(self, other: Value<'_>) -> Option<Ordering> {
        use Value::*;
        match (self, other) {
            (Text(a), Text(b)) | (Json(a), Json(b)) => Some(a.cmp(b)),
            (Int(a), Int(b)) => Some(a.cmp(&b)),
            (Boolean(a), Boolean(b)) => Some(a.cmp(&b)),
            (Double(_), _) | (_, Double(_)) => self.as_double()?.partial_cmp(&other.as_double()?),
            (Int(_) | Decimal(_), _) => Some(self.as_decimal()?.cmp(&other.as_decimal()?)),
            (Date(_) | DateTime(_), _) => Some(self.as_instant()?.cmp(&other.as_instant()?)),
            _ => None,
        }
    }

    /// Equality in which null is a value like any other.
    pub fn same(self, other: Value<'_>) -> bool {
        match (self, other) {
            (Self::Null, Value::Null) => true,
            (Self::List(a), Value::List(b)) => {
                a.iter().len() == b.iter().len() && a.iter().zip(b.iter()).all(|(a, b)| a.same(b))
            }
            (Self::Object(a), Value::Object(b)) => a
                .iter()
                .zip(b.iter())
                .all(|((_, a), (_, b))| a.unwrap_or(Value::Null).same(b.unwrap_or(Value::Null))),
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    /// Whether it is also written the same, as 1.5 and 1.50 are not.
    pub fn is_identical(self, other: Value<'_>) -> bool {
        match (self, other) {
            (Self::Decimal(a), Value::Decimal(b)) => a == b && a.scale() == b.scale(),
            (Self::List(_) | Self::Object(_), _) => self.to_string() == other.to_string(),
            _ => self.same(other),
        }
    }

    /// Appends the value as text. Null appends nothing.
    #[inline]
    pub fn print(self, out: &mut String) {
        match self {
            Self::Null => {}
            Self::Text(text) | Self::Json(text) => out.push_str(text),
            Self::Int(int) => out.push_str(itoa::Buffer::new().format(int)),
            Self::Double(double) => number::print_double(double, out),
            Self::Decimal(decimal) => out.push_str(decimal.array_string().as_ref()),
            Self::Boolean(boolean) => out.push_str(if boolean { "true" } else { "false" }),
            Self::Date(days) => time::print_date(days, out),
            Self::DateTime(micros) => time::print_instant(micros, out),
            Self::List(_) | Self::Object(_) => json::print(self, out),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.print(&mut text);
        f.write_str(&text)
    }
}
