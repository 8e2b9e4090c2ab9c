//! What becomes of rows: the counts, and the rows that could not be loaded.

use std::{fmt, ops::AddAssign};

use serde::{Deserialize, Serialize};

use super::{Column, Field, State, words::grouped};

/// Why one row of a batch has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub row: usize,
    /// Empty when the row as a whole is at fault.
    pub field: String,
    pub reason: String,
}

impl Fault {
    /// Adds a fault for each cell of a required field that is in one of the `lacking` states.
    /// A member of an object is required only where the object has a value.
    pub fn of_required<'a>(
        fields: &[Field],
        columns: impl IntoIterator<Item = &'a Column>,
        lacking: &[State],
        faults: &mut Vec<Self>,
    ) {
        for (field, column) in fields.iter().zip(columns) {
            if field.required && lacking.iter().any(|state| column.any(*state)) {
                let rows = (0..column.len()).filter(|&row| lacking.contains(&column.state(row)));
                faults.extend(rows.map(|row| Self {
                    row,
                    field: field.name.clone(),
                    reason: "it is required, and has no value".into(),
                }));
            }
            let mut inner = Vec::new();
            Self::of_required(field.ty.fields(), column.members(), lacking, &mut inner);
            let inner = inner.into_iter().filter(|fault| column.state(fault.row).has_value());
            faults.extend(
                inner.map(|fault| Self { field: format!("{}.{}", field.name, fault.field), ..fault }),
            );
        }
    }
}

/// A row that was not loaded, kept as it came.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reject {
    /// Its place among the rows of its file, from 1.
    pub row: u64,
    pub line: u64,
    pub node: String,
    pub field: String,
    pub reason: String,
    pub raw: String,
    /// For a row that came in a message. Its `line` is then 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Box<Envelope>>,
    /// What `raw` was, if someone has corrected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
    /// The last replay that loaded or filtered it, and whether that stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_settled: bool,
}

/// All of a message but its value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub partition: String,
    pub offset: String,
    pub time: Option<i64>,
    pub key: Option<String>,
    pub headers: Vec<(String, String)>,
    /// When it was read, which is its place among its collection's rows.
    pub received: i64,
    /// How many rows before it came from the same offset.
    pub nth: u32,
    pub is_delete: bool,
}

impl Reject {
    /// Where and why it failed, without the values that differ from row to row.
    pub fn cause(&self) -> String {
        let mut parts: Vec<_> = self.reason.split('`').collect();
        parts.iter_mut().skip(1).step_by(2).for_each(|value| *value = "…");
        format!(
            "{}{}{}: {}",
            self.node,
            if self.field.is_empty() { "" } else { "." },
            self.field,
            parts.join("`")
        )
    }

    pub fn place(&self) -> String {
        self.envelope.as_ref().map_or_else(
            || format!("line {}", self.line),
            |message| format!("partition {} offset {}", message.partition, message.offset),
        )
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.field.is_empty() { "" } else { "." };
        write!(f, "{}, {}{dot}{}: {}", self.place(), self.node, self.field, self.reason)
    }
}

/// Every row read ends as exactly one of the other three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub read: u64,
    pub loaded: u64,
    pub filtered: u64,
    pub rejected: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.loaded += other.loaded;
        self.filtered += other.filtered;
        self.rejected += other.rejected;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} read · {} loaded", grouped(self.read), grouped(self.loaded))?;
        if self.filtered > 0 {
            write!(f, " · {} filtered", grouped(self.filtered))?;
        }
        write!(f, " · {} rejected", grouped(self.rejected))
    }
}
