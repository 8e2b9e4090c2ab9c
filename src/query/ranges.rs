//! The ids that a filter could match, so that only those are read.

use crate::{
    expr::syntax::{Shape, Tree},
    model::ID,
    store::KeyRange,
};

pub fn of_filter(filter: &Tree) -> KeyRange {
    let is_id = |tree: &Tree| matches!(&tree.shape, Shape::Field(name) if name == ID);
    let text = |tree: &Tree| if let Shape::Text(text) = &tree.shape { Some(text.clone()) } else { None };
    let range = match (&filter.shape, filter.children().as_slice()) {
        (Shape::Infix("&&", _), [left, right]) => Some(of_filter(left).intersect(of_filter(right))),
        (Shape::Infix("||", _), [left, right]) => {
            let (left, right) = (of_filter(left), of_filter(right));
            Some(KeyRange {
                start: left.start.min(right.start),
                end: left.end.zip(right.end).map(|(a, b)| a.max(b)),
            })
        }
        (Shape::Infix(operator, _), [left, right]) if is_id(left) => {
            text(right).and_then(|id| compared(operator, id))
        }
        (Shape::Infix("==", _), [left, right]) if is_id(right) => {
            text(left).and_then(|id| compared("==", id))
        }
        (Shape::Call(name, _), [id, prefix]) if name.text == "startsWith" && is_id(id) => {
            text(prefix).map(|prefix| KeyRange { end: past_prefix(&prefix), start: prefix })
        }
        _ => None,
    };
    range.unwrap_or_default()
}

/// The first text after `id`.
pub fn just_after(id: &str) -> String {
    format!("{id}\0")
}

fn compared(operator: &str, id: String) -> Option<KeyRange> {
    let (start, end) = match operator {
        "==" => return Some(KeyRange::only(&id)),
        ">=" => (id, None),
        ">" => (just_after(&id), None),
        "<" => (String::new(), Some(id)),
        "<=" => (String::new(), Some(just_after(&id))),
        _ => return None,
    };
    Some(KeyRange { start, end })
}

/// The first text after all that start with `prefix`.
fn past_prefix(prefix: &str) -> Option<String> {
    let mut end = prefix.trim_end_matches(char::MAX).to_owned();
    let next = (end.pop()?..=char::MAX).nth(1)?;
    end.push(next);
    Some(end)
}
