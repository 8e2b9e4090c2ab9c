//! Changes of type. None of them loses anything: a value that doesn't fit is a fault.

use std::collections::BTreeSet;

use super::{Column, Fault, Field, State, Type, Value, json, number, spelling::Spelling, time, words};

/// Whether a value of type `from` may be mapped to a field of type `to` with no function.
pub fn implicit(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Null | Json, _) | (_, String | Json) | (Date, DateTime) => true,
        (Int | Double | Decimal, Double | Decimal) => true,
        (List(from), List(to)) => implicit(from, to),
        (Object(from), Object(to)) => members_fit(from, to, implicit),
        _ => from == to,
    }
}

/// Whether every possible value of type `from` survives as a `to`.
pub fn certain(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Null, _) | (_, String | Json) | (Date, DateTime) | (Int, Decimal) => true,
        (List(from), List(to)) => certain(from, to),
        (Object(from), Object(to)) => members_fit(from, to, certain),
        _ => from == to,
    }
}

fn members_fit(from: &[Field], to: &[Field], fits: fn(&Type, &Type) -> bool) -> bool {
    from.iter().all(|from| counterpart(to, &from.name).is_some_and(|at| fits(&from.ty, &to[at].ty)))
}

fn counterpart(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name == name)
}

/// Converts every cell. One that doesn't fit becomes null, and a fault.
pub fn column(from: &Column, to: &Type, faults: &mut Vec<Fault>) -> Column {
    let mut converted = Column::with_capacity(to, from.len());
    for (row, &state) in from.states().iter().enumerate() {
        if !state.has_value() {
            converted.push_empty(state);
        } else if let Err(reason) = push(from.get(row), &mut converted) {
            converted.push_empty(State::Null);
            faults.push(Fault { row, field: String::new(), reason });
        } else if state == State::Partial && converted.state(row).has_value() {
            converted.set_state(row, state);
        }
    }
    converted
}

/// Adds `value` to a column of any type, or nothing if it doesn't fit.
pub fn push(value: Value<'_>, column: &mut Column) -> Result<(), String> {
    match (value, column.ty().clone()) {
        (Value::Null, _) => column.push_empty(State::Null),
        (Value::Json(text), ty) if ty != Type::Json => {
            let mut unknown = BTreeSet::new();
            json::Reader::new(&ty).read(text, column, &mut unknown).map_err(|misfit| misfit.reason)?;
            if !unknown.is_empty() {
                column.resize(column.len() - 1, State::Absent);
                return Err(format!("the object has no field for {}", words::some_of(unknown)));
            }
        }
        (_, Type::String) => column.push_text_with(|out| value.print(out)),
        (_, Type::Json) => column.push_text_with(|out| json::print(value, out)),
        (Value::List(list), Type::List(_)) => {
            column.push_nested(|items| list.iter().try_for_each(|item| push(item, &mut items[0])))?;
        }
        (Value::Object(object), Type::Object(fields)) => {
            column.push_nested(|members| {
                for (field, value) in object.iter().filter_map(|(field, value)| Some((field, value?))) {
                    let at = counterpart(&fields, &field.name);
                    let at = at.ok_or_else(|| format!("the object has no field for `{}`", field.name))?;
                    push(value, &mut members[at])?;
                }
                Ok::<_, String>(())
            })?;
        }
        (_, ty) => column.push(scalar(value, &ty)?),
    }
    Ok(())
}

/// Converts to a number, a date or a boolean.
pub fn scalar(value: Value<'_>, to: &Type) -> Result<Value<'static>, String> {
    Ok(match (value, to) {
        (Value::Null, _) => Value::Null,
        (Value::Int(int), Type::Int) => Value::Int(int),
        (Value::Int(int), Type::Decimal) => Value::Decimal(int.into()),
        (Value::Int(int), Type::Double) if int.unsigned_abs() <= 1 << 53 => Value::Double(int as f64),
        (Value::Double(double), Type::Double) => Value::finite(double)?,
        (Value::Decimal(decimal), Type::Decimal) => Value::Decimal(decimal),
        (Value::Boolean(boolean), Type::Boolean) => Value::Boolean(boolean),
        (Value::Boolean(boolean), Type::Int) => Value::Int(boolean.into()),
        (Value::Int(int @ (0 | 1)), Type::Boolean) => Value::Boolean(int == 1),
        (Value::Int(_) | Value::Double(_) | Value::Decimal(_), _) if to.is_number() => {
            number::from_plain(&value.to_string(), to)?
        }
        (Value::Date(days), Type::Date) => Value::Date(days),
        (Value::Date(days), Type::DateTime) => Value::DateTime(days * time::DAY),
        (Value::DateTime(micros), Type::DateTime) => Value::DateTime(micros),
        (Value::DateTime(micros), Type::Date) if micros % time::DAY == 0 => Value::Date(micros / time::DAY),
        (Value::Text(text), _) if *to != Type::String => scalar(Spelling::default().read(text, to)?, to)?,
        (Value::Json(_), _) if *to != Type::Json => {
            let mut column = Column::new(to);
            push(value, &mut column)?;
            scalar(column.get(0), to)?
        }
        _ => {
            return Err(format!(
                "the {} {} does not fit the type {to}",
                value.ty(),
                words::quoted(&value.to_string())
            ));
        }
    })
}
