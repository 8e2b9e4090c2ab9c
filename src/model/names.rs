//! What nodes and fields may be called, and good names made from other text.

use std::collections::HashSet;

use heck::{ToLowerCamelCase, ToUpperCamelCase};

use super::{ID, META, Role};
use crate::data::{Field, Type, limits, spelling::Spelling};

pub fn check_node(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    match name.chars().next() {
        None => Err("give it a name".into()),
        Some(_) if name.len() > 200 => Err("a name is at most 200 bytes long".into()),
        Some(first) if first != '-' && name.chars().all(allowed) => Ok(()),
        Some(_) => Err("a name has only letters, digits, `_` and `-`, and doesn't start with `-`".into()),
    }
}

pub fn check_broker(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(char::is_alphanumeric) && !name.starts_with(char::is_numeric);
    is_plain.then_some(()).ok_or_else(|| {
        "a streaming system's name has only letters and digits, and doesn't start with a digit".into()
    })
}

pub fn check_stream(name: &str) -> Result<(), String> {
    is_identifier(name).then_some(()).ok_or_else(|| {
        "a stream's name has only letters, digits and `_`, and doesn't start with a digit".into()
    })
}

pub fn check_description(text: &str) -> Result<(), String> {
    (text.chars().count() < 500)
        .then_some(())
        .ok_or_else(|| "a description has fewer than 500 characters".into())
}

/// Whether an expression can name the field without backticks.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !matches!(name, "true" | "false" | "null")
}

/// The name for a column or key: its own text if that is an identifier, else in camelCase.
pub fn for_field(header: &str) -> String {
    if is_identifier(header) {
        return header.into();
    }
    let camel = header.to_lower_camel_case();
    if is_identifier(&camel) { camel } else { format!("field{}", header.to_upper_camel_case()) }
}

/// A node's name from a file's or a folder's.
pub fn for_node(text: &str, fallback: &str) -> String {
    let mut chars = text.chars();
    let name = match chars.next() {
        Some(first) if text.chars().all(char::is_alphanumeric) => first.to_uppercase().chain(chars).collect(),
        _ => text.to_upper_camel_case(),
    };
    if name.len() <= 60 && check_node(&name).is_ok() { name } else { fallback.into() }
}

/// `name`, or else the first of `name_2`, `name_3`… that isn't taken.
pub fn unused(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut candidates = std::iter::once(name.to_owned()).chain((2..).map(|n| format!("{name}_{n}")));
    candidates.find(|candidate| !taken(candidate)).expect("there are more numbers than names")
}

/// What is left of a name when case and separators don't count.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Notes a rename in a `was` list.
pub fn record_rename(was: &mut Vec<String>, from: &str, to: &str) {
    was.retain(|name| name != from && name != to);
    was.push(from.into());
}

/// A field that cannot be saved: its position at each level of nesting, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadField {
    pub path: Vec<usize>,
    pub reason: String,
}

pub fn check_fields(role: Role, fields: &[Field]) -> Result<(), BadField> {
    check_level(role, fields, &mut Vec::new())
}

fn check_level(role: Role, fields: &[Field], path: &mut Vec<usize>) -> Result<(), BadField> {
    let (mut names, mut labels) = (HashSet::new(), HashSet::new());
    let of_record = role == Role::Entity && path.is_empty();
    if of_record && !fields.iter().any(|field| field.name == ID) {
        labels.insert(ID);
    }
    for (index, field) in fields.iter().enumerate() {
        path.push(index);
        let name = field.name.as_str();
        let reason = if name.is_empty() {
            Some("a field needs a name".into())
        } else if index >= limits::FIELDS || path.len() > limits::NESTING {
            Some(format!(
                "there are at most {} fields, nested {} deep",
                crate::data::words::grouped(limits::FIELDS as u64),
                limits::NESTING
            ))
        } else if name.contains(|c: char| c.is_control() || c == '`') || name.trim() != name {
            Some(format!("field `{name}`: a name has no backticks, control characters or outer spaces"))
        } else if !names.insert(name) {
            Some(format!("two fields are called `{name}`"))
        } else if role != Role::Canonical && !labels.insert(field.label()) {
            Some(format!("two fields go by `{}`; change an alias", field.label()))
        } else if field.survivorship.is_some() && (!of_record || name == ID) {
            Some(format!("field `{name}`: only an entity's own fields, after its id, have a `survivorship`"))
        } else if of_record && name == ID && field.ty != Type::String {
            Some("an entity's `id` is always a string".into())
        } else if of_record && name.split('.').next() == Some(META) {
            Some(format!("`{META}` is kept for a record's timestamps and collections"))
        } else {
            Spelling::of(&field.ty, field.format.as_deref()).err().map(|why| format!("field `{name}`: {why}"))
        };
        if let Some(reason) = reason {
            return Err(BadField { path: path.clone(), reason });
        }
        check_level(role, field.ty.fields(), path)?;
        path.pop();
    }
    Ok(())
}

/// The names in a list with commas between.
pub fn listed(text: &str) -> impl Iterator<Item = String> {
    text.split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty())
}
