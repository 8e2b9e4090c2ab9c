//! How an entity's records differ between two states.

use std::fmt;

use serde::Serialize;

use super::words::grouped;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub entity: String,
    pub created: u64,
    pub updated: u64,
    /// Of the records that the difference has a say in.
    pub unchanged: u64,
    pub removed: u64,
    /// How many of the updated records differ in each field.
    pub fields: Vec<(String, u64)>,
    /// The first few of each kind.
    pub examples: Vec<Example>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Updated,
    Removed,
    Created,
}

/// One field of one record. A value is None where it is null, or there is no record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Example {
    pub change: Change,
    pub id: String,
    pub field: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Change {
    pub fn word(self) -> &'static str {
        ["updated", "removed", "created"][self as usize]
    }
}

impl Changes {
    pub fn altered(&self) -> u64 {
        self.created + self.updated + self.removed
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [created, updated, unchanged, removed] =
            [self.created, self.updated, self.unchanged, self.removed].map(grouped);
        write!(
            f,
            "{}: {created} created · {updated} updated · {unchanged} unchanged · {removed} removed",
            self.entity
        )?;
        let fields: Vec<_> =
            self.fields.iter().map(|(name, count)| format!("{name} {}", grouped(*count))).collect();
        if fields.is_empty() { Ok(()) } else { write!(f, " (updates by field: {})", fields.join(", ")) }
    }
}
