//! What the operators do with two values.

use std::{cmp::Ordering, fmt};

use crate::data::{Column, Type, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Index,
}

use Operator::*;

const SYMBOLS: [(&str, Operator); 11] = [
    ("+", Add),
    ("-", Subtract),
    ("*", Multiply),
    ("/", Divide),
    ("%", Remainder),
    ("==", Equal),
    ("!=", Unequal),
    ("<", Less),
    ("<=", AtMost),
    (">", Greater),
    (">=", AtLeast),
];

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SYMBOLS.iter().find(|(_, operator)| operator == self).map_or("[]", |(symbol, _)| symbol))
    }
}

impl Operator {
    pub fn of(symbol: &str) -> Self {
        SYMBOLS.iter().find(|(known, _)| *known == symbol).map_or(Index, |(_, operator)| *operator)
    }

    pub fn is_arithmetic(self) -> bool {
        matches!(self, Add | Subtract | Multiply | Divide | Remainder)
    }

    /// The result's type when both sides are of type `ty`.
    pub fn result(self, ty: &Type) -> Option<Type> {
        match (self, ty) {
            (Equal | Unequal, _) => Some(Type::Boolean),
            (Less | AtMost | Greater | AtLeast, ty) => (!ty.is_nested()).then_some(Type::Boolean),
            (Divide, Type::Int) => Some(Type::Double),
            (Add, Type::String) | (_, Type::Null) => Some(ty.clone()),
            (_, ty) => ty.is_number().then(|| ty.clone()),
        }
    }

    /// `scratch` holds the result when that is new text.
    #[inline]
    pub fn apply<'a>(
        self,
        left: Value<'a>,
        right: Value<'a>,
        scratch: &'a mut String,
    ) -> Result<Value<'a>, String> {
        let ordered = |test: fn(Ordering) -> bool| Ok(Value::Boolean(left.compare(right).is_some_and(test)));
        match (self, left, right) {
            (Equal, ..) => Ok(Value::Boolean(left.same(right))),
            (Unequal, ..) => Ok(Value::Boolean(!left.same(right))),
            (Less, ..) => ordered(Ordering::is_lt),
            (AtMost, ..) => ordered(Ordering::is_le),
            (Greater, ..) => ordered(Ordering::is_gt),
            (AtLeast, ..) => ordered(Ordering::is_ge),
            (_, Value::Null, _) | (_, _, Value::Null) => Ok(Value::Null),
            (Index, container, index) => Ok(item(container, index)),
            (_, Value::Text(left), Value::Text(right)) => {
                scratch.clear();
                scratch.extend([left, right]);
                Ok(Value::Text(scratch))
            }
            _ => self.calculate(left, right),
        }
    }

    /// For pairs of values of one type, as columns keep them. None unless every result is a value.
    pub fn on_words(self, ty: &Type, pairs: impl Iterator<Item = (i64, i64)>) -> Option<Column> {
        let double = |word: i64| f64::from_bits(word as u64);
        let words: Vec<i64> = match (self, ty) {
            (Add | Subtract | Multiply | Divide, Type::Double) => {
                pairs.map(|(a, b)| self.of_doubles(double(a), double(b)).to_bits() as i64).collect()
            }
            (Equal | Unequal | Less | AtMost | Greater | AtLeast, _) => {
                let order = |(a, b): (i64, i64)| {
                    if *ty == Type::Double { double(a).partial_cmp(&double(b)) } else { Some(a.cmp(&b)) }
                };
                let holds = [-1, 0, 1].map(|left| {
                    i64::from(matches!(
                        self.apply(Value::Int(left), Value::Int(0), &mut String::new()),
                        Ok(Value::Boolean(true))
                    ))
                });
                return Some(Column::from_words(
                    Type::Boolean,
                    pairs
                        .map(|pair| order(pair).map_or(0, |order| holds[(order as i8 + 1) as usize]))
                        .collect(),
                ));
            }
            _ => return None,
        };
        words.iter().all(|&word| double(word).is_finite()).then(|| Column::from_words(Type::Double, words))
    }

    #[inline(always)]
    fn of_doubles(self, a: f64, b: f64) -> f64 {
        match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            _ => a % b,
        }
    }

    #[inline]
    pub fn calculate(self, left: Value<'_>, right: Value<'_>) -> Result<Value<'static>, String> {
        if matches!(self, Divide | Remainder) && right.same(Value::Int(0)) {
            return Err("division by zero".into());
        }
        let overflow = || format!("{left} {self} {right} overflows");
        match (left, right, left.as_decimal().zip(right.as_decimal())) {
            (Value::Int(a), Value::Int(b), _) => match self {
                Add => a.checked_add(b).map(Value::Int),
                Subtract => a.checked_sub(b).map(Value::Int),
                Multiply => a.checked_mul(b).map(Value::Int),
                Divide => Some(Value::Double(a as f64 / b as f64)),
                _ => Some(Value::Int(a.wrapping_rem(b))),
            },
            (_, _, Some((a, b))) => match self {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                Divide => a.checked_div(b),
                _ => a.checked_rem(b),
            }
            .map(Value::Decimal),
            _ => left.as_double().zip(right.as_double()).and_then(|(a, b)| {
                let result = self.of_doubles(a, b);
                result.is_finite().then_some(Value::Double(result))
            }),
        }
        .ok_or_else(overflow)
    }
}

/// An item of a list, or a member or item of JSON. What isn't there is null.
pub fn item<'a>(container: Value<'a>, index: Value<'_>) -> Value<'a> {
    let found = match (container, index) {
        (Value::List(list), Value::Int(index)) => return list.at(index),
        (Value::Json(text), Value::Text(key)) => {
            json::children(text).into_iter().rfind(|(name, _)| name.as_deref() == Some(key))
        }
        (Value::Json(text), Value::Int(index)) if text.starts_with('[') => {
            let (mut items, steps) = (json::children(text).into_iter(), index.unsigned_abs() as usize);
            if index < 0 { items.nth_back(steps - 1) } else { items.nth(steps) }
        }
        _ => None,
    };
    found.map_or(Value::Null, |(_, value)| value)
}
