//! Values on their way into and out of rhai.

use rhai::{Array, Dynamic, ImmutableString, Map};

use crate::data::{Column, Field, Type, Value, convert, json, limits, number};

/// A date or an instant.
#[derive(Clone, Copy)]
pub struct Moment(pub Value<'static>);

pub fn to_dynamic(value: Value<'_>) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Text(text) => text.into(),
        Value::Int(int) => int.into(),
        Value::Double(double) => double.into(),
        Value::Decimal(decimal) => decimal.into(),
        Value::Boolean(boolean) => boolean.into(),
        Value::Date(days) => Dynamic::from(Moment(Value::Date(days))),
        Value::DateTime(micros) => Dynamic::from(Moment(Value::DateTime(micros))),
        Value::List(list) => Dynamic::from_array(list.iter().map(to_dynamic).collect()),
        Value::Object(object) => Dynamic::from_map(
            object
                .iter()
                .map(|(field, value)| (field.name.as_str().into(), value.map_or(Dynamic::UNIT, to_dynamic)))
                .collect(),
        ),
        Value::Json(text) => from_json(text),
    }
}

fn from_json(text: &str) -> Dynamic {
    let children = || {
        json::children(text)
            .into_iter()
            .map(|(key, value)| (key.unwrap_or_default().into(), to_dynamic(value)))
    };
    match text.as_bytes().first() {
        Some(b'{') => Dynamic::from_map(children().collect()),
        Some(b'[') => Dynamic::from_array(children().map(|(_, item)| item).collect()),
        Some(b'"') => serde_json::from_str::<String>(text).unwrap_or_default().into(),
        Some(b't' | b'f') => (text == "true").into(),
        // The narrowest type that keeps every digit.
        _ => (text.parse().ok().map(Dynamic::from_int))
            .or_else(|| number::faithful_double(text).map(Dynamic::from_float))
            .or_else(|| number::exact_decimal(text).map(Dynamic::from_decimal))
            .unwrap_or_else(|| text.into()),
    }
}

/// A script's value, in a form that can be seen as a [`Value`].
pub enum Held {
    Plain(Value<'static>),
    Text(ImmutableString),
    Column(Column),
}

impl Held {
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::Text(text) => Value::Text(text),
            Self::Column(column) => column.get(0),
        }
    }
}

pub fn hold(dynamic: &Dynamic) -> Result<Held, String> {
    if let Some(held) = scalar(dynamic) {
        return held;
    }
    let item_type = |item: &Dynamic| scalar(item)?.ok().map(|held| held.value().ty());
    let shared =
        |items: &Array| items.iter().try_fold(Type::Null, |shared, item| shared.common(&item_type(item)?));
    let list = dynamic.as_array_ref().ok().map(|items| Type::list(shared(&items).unwrap_or(Type::Json)));
    let mut column = Column::new(&list.unwrap_or(Type::Json));
    push(dynamic, &mut column, false, 0).map(|()| Held::Column(column))
}

/// None for an array or a map.
fn scalar(dynamic: &Dynamic) -> Option<Result<Held, String>> {
    if let Ok(text) = dynamic.as_immutable_string_ref() {
        return Some(Ok(Held::Text(text.clone())));
    }
    let plain = (dynamic.as_int().ok().map(Value::Int))
        .or_else(|| dynamic.as_unit().ok().map(|()| Value::Null))
        .or_else(|| dynamic.as_bool().ok().map(Value::Boolean))
        .or_else(|| dynamic.as_decimal().ok().map(Value::Decimal))
        .or_else(|| dynamic.read_lock::<Moment>().map(|moment| moment.0));
    match (plain, dynamic.as_float(), dynamic.as_char()) {
        (Some(value), ..) => Some(Ok(Held::Plain(value))),
        (_, Ok(double), _) => Some(Value::finite(double).map(Held::Plain)),
        (_, _, Ok(character)) => Some(Ok(Held::Text(character.to_string().into()))),
        _ if dynamic.is_array() || dynamic.is_map() => None,
        _ => Some(Err(format!("a {} cannot be stored", dynamic.type_name()))),
    }
}

/// Adds a script's value to a column of any type, or nothing if it doesn't fit. With a `gap` in the
/// input, a member that is `()` is absent and not null.
pub fn push(dynamic: &Dynamic, column: &mut Column, gap: bool, depth: usize) -> Result<(), String> {
    if depth > limits::NESTING {
        return Err(format!("the value nests more than {} deep", limits::NESTING));
    }
    if let Some(held) = scalar(dynamic) {
        let held = held?;
        return match (held.value(), column.ty()) {
            (value @ Value::Text(_), Type::String)
            | (value @ Value::Int(_), Type::Int)
            | (value @ Value::Double(_), Type::Double) => {
                column.push(value);
                Ok(())
            }
            (value, _) => convert::push(value, column),
        };
    }
    let (items, members) = (dynamic.read_lock::<Array>(), dynamic.read_lock::<Map>());
    match (column.ty().clone(), items, members) {
        (Type::List(_), Some(items), _) => column
            .push_nested(|into| items.iter().try_for_each(|item| push(item, &mut into[0], gap, depth + 1))),
        (Type::Object(fields), _, Some(members)) => column.push_nested(|into| {
            members.iter().filter(|(_, value)| !(gap && value.is_unit())).try_for_each(|(key, value)| {
                push(value, &mut into[Field::position(&fields, key)?], gap, depth + 1)
            })
        }),
        (Type::Json | Type::String, items, members) => {
            let mut parts = Column::new(&Type::Json);
            let values = items
                .iter()
                .flat_map(|items| items.iter())
                .chain(members.iter().flat_map(|members| members.values()));
            values.into_iter().try_for_each(|value| push(value, &mut parts, gap, depth + 1))?;
            let mut keys = members.iter().flat_map(|members| members.keys());
            column.push_text_with(|out| {
                json::print_all(
                    out,
                    if members.is_some() { ['{', '}'] } else { ['[', ']'] },
                    0..parts.len(),
                    |at, out| {
                        if let Some(key) = keys.next() {
                            json::print_string(key, out);
                            out.push(':');
                        }
                        json::print(parts.get(at), out);
                    },
                );
            });
            Ok(())
        }
        (ty, items, _) => {
            Err(format!("expected {ty}, but this is {}", if items.is_some() { "an array" } else { "a map" }))
        }
    }
}
