//! Matches a file's named columns with a source's fields.

use std::collections::HashMap;

use crate::{data::Field, model::names};

pub struct Matched {
    /// The column of each field that has one.
    pub columns: HashMap<String, usize>,
    /// The columns that no field takes.
    pub unknown: Vec<usize>,
    /// The fields that have no column.
    pub missing: Vec<String>,
}

impl Matched {
    /// Columns with made-up names go by their position, unless the fields have those names.
    pub fn of(headers: &[String], are_made_up: bool, declared: &[Field]) -> Self {
        let mut free: HashMap<&str, usize> = headers.iter().map(String::as_str).zip(0..).collect();
        let mut bound: Vec<_> = declared.iter().map(|field| free.remove(field.label())).collect();
        // `First Name` also finds `firstName`.
        let loosenings: [fn(&str) -> String; 2] = [|name| name.trim().to_lowercase(), names::folded];
        let mut left: Vec<usize> = free.into_values().collect();
        left.sort_unstable();
        for loosen in loosenings.into_iter().filter(|_| bound.contains(&None)).collect::<Vec<_>>() {
            let mut free: HashMap<_, _> =
                left.iter().rev().map(|&column| (loosen(&headers[column]), column)).collect();
            free.remove("");
            for (column, field) in bound.iter_mut().zip(declared).filter(|(column, _)| column.is_none()) {
                *column = field.spellings().find_map(|name| free.remove(&loosen(name)));
            }
            let taken: std::collections::HashSet<_> = bound.iter().flatten().collect();
            left.retain(|column| !taken.contains(column));
        }
        if are_made_up && bound.iter().all(Option::is_none) {
            bound
                .iter_mut()
                .zip(left.drain(..declared.len().min(headers.len())))
                .for_each(|(bound, column)| *bound = Some(column));
        }
        let fields = || declared.iter().map(|field| field.name.clone()).zip(&bound);
        Self {
            columns: fields().filter_map(|(name, column)| Some((name, (*column)?))).collect(),
            unknown: left,
            missing: fields().filter(|(_, column)| column.is_none()).map(|(name, _)| name).collect(),
        }
    }
}
