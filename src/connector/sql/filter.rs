//! A filter of braid's as a condition in SQL, with the same meaning for nulls and for letter case.

use jiff::tz::TimeZone;

use super::Dialect;
use crate::{
    data::{Field, Type, Value, spelling::Spelling, time},
    expr::syntax::{Shape, Tree},
    format::table::Stated,
};

/// The columns that a filter can name. `fields` has one for each of `stated`.
pub struct Columns<'a> {
    pub dialect: Dialect,
    pub fields: &'a [Field],
    pub stated: &'a [Stated],
    pub zone: Option<&'a TimeZone>,
}

const KNOWN: &str =
    "comparisons, && || !, + - *, exists, contains, startsWith, endsWith, lowerCase and upperCase";

impl Columns<'_> {
    fn column(&self, tree: &Tree) -> Option<&Stated> {
        let Shape::Field(name) = &tree.shape else { return None };
        Some(&self.stated[Field::position(self.fields, name).ok()?])
    }

    /// A column in the form in which it sorts as its values do in braid.
    pub fn ordered(&self, column: &Stated) -> String {
        let name = self.dialect.name(&column.name);
        match &column.ty {
            ty if ty.is_time() && self.dialect == Dialect::Sqlite => format!("julianday({name})"),
            ty if *ty == Type::String || ty.is_nested() => self.dialect.exact_text(&name),
            _ => name,
        }
    }

    /// One side of a comparison. Text beside a time is read as one.
    fn operand(&self, tree: &Tree, other: &Tree) -> Result<String, String> {
        match (&tree.shape, self.column(other).filter(|column| column.ty.is_time())) {
            (Shape::Text(text), Some(column)) => {
                let instant =
                    Spelling::default().read(text, &Type::DateTime)?.as_instant().unwrap_or_default();
                let zone = self.zone.filter(|_| column.is_wall_time);
                let literal = self
                    .dialect
                    .literal(Value::DateTime(zone.map_or(instant, |zone| time::to_wall(instant, zone))));
                Ok(match self.dialect {
                    Dialect::Postgres => format!("{literal}::timestamptz"),
                    Dialect::MySql => format!("CAST({literal} AS DATETIME(6))"),
                    Dialect::Sqlite => format!("julianday({literal})"),
                })
            }
            _ => self.condition(tree),
        }
    }

    /// A comparison with null comes out as null, which counts as false.
    pub fn condition(&self, tree: &Tree) -> Result<String, String> {
        let dialect = self.dialect;
        let unknown = || format!("a virtual table's filter runs in its database, and can use only {KNOWN}");
        Ok(match (&tree.shape, tree.children().as_slice()) {
            (Shape::Null, _) => "NULL".into(),
            (Shape::Boolean(boolean), _) => boolean.to_string(),
            (Shape::Number(digits), _) => digits.clone(),
            (Shape::Text(text), _) => dialect.text(text),
            (Shape::Field(_), _) => self.ordered(self.column(tree).ok_or_else(unknown)?),
            (Shape::Prefix("!", _), [inner]) => format!("({} IS NOT TRUE)", self.condition(inner)?),
            (Shape::Prefix("-", _), [inner]) => format!("(- {})", self.condition(inner)?),
            (Shape::Infix(operator, _), [left, right]) => {
                let is_given = |tree: &Tree| matches!(tree.shape, Shape::Text(_) | Shape::Number(_));
                let (one, other) = (self.operand(left, right)?, self.operand(right, left)?);
                match *operator {
                    // Only this form can use an index.
                    "==" if is_given(left) || is_given(right) => format!("({one} = {other})"),
                    "==" => dialect.same(&one, &other),
                    "!=" => format!("(NOT {})", dialect.same(&one, &other)),
                    "&&" => format!("({one} AND {other})"),
                    "||" => format!("({one} OR {other})"),
                    "<" | "<=" | ">" | ">=" | "+" | "-" | "*" => format!("({one} {operator} {other})"),
                    _ => return Err(unknown()),
                }
            }
            (Shape::Call(name, _), arguments) => {
                let arguments =
                    arguments.iter().map(|each| self.condition(each)).collect::<Result<Vec<_>, _>>()?;
                let find = if dialect == Dialect::Postgres { "strpos" } else { "instr" };
                // Bytes have no case.
                let letters = |text: &str| match dialect {
                    Dialect::Postgres => format!("({text})::text COLLATE \"default\""),
                    Dialect::MySql => format!("CONVERT({text} USING utf8mb4)"),
                    Dialect::Sqlite => text.into(),
                };
                match (name.text.as_str(), arguments.as_slice()) {
                    ("exists", [value]) => format!("({value} IS NOT NULL)"),
                    ("contains", [text, part]) => format!("({find}({text}, {part}) > 0)"),
                    ("startsWith", [text, part]) => format!("({find}({text}, {part}) = 1)"),
                    ("endsWith", [text, part]) => {
                        format!("(substr({text}, length({text}) - length({part}) + 1) = {part})")
                    }
                    ("lowerCase", [text]) => dialect.exact_text(&format!("lower({})", letters(text))),
                    ("upperCase", [text]) => dialect.exact_text(&format!("upper({})", letters(text))),
                    _ => return Err(unknown()),
                }
            }
            _ => return Err(unknown()),
        })
    }
}
