//! How far a table has been read, and the rows near there that need not be loaded again.

use std::fmt;

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::{
    Snapshot, Transaction,
    database::SEEN,
    segment::{sealed, unsealed},
};
use crate::data::{Result, Value};

const HASHES_PER_PAGE: usize = 8000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The table or the query, and the column. For any other it means nothing.
    pub of: (String, String),
    /// The database, likewise.
    pub place: String,
    pub is_time: bool,
    /// The largest value so far, rounded down: a whole number, or microseconds.
    pub at: i128,
    /// Where someone moved it to. No look-back reaches before that.
    pub start: Option<i128>,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_time { Value::DateTime(self.at as i64).fmt(f) } else { self.at.fmt(f) }
    }
}

impl Snapshot {
    /// The hashes of the rows that were within the look-back, in order.
    pub fn seen(&self, collection: u64) -> Result<Vec<u64>> {
        let mut hashes = Vec::new();
        for page in self.0.open_table(SEEN)?.range(super::database::under(collection))? {
            let bytes = unsealed(page?.1.value().to_vec())?;
            hashes.extend(bytes.as_chunks().0.iter().map(|hash| u64::from_le_bytes(*hash)));
        }
        Ok(hashes)
    }
}

impl Transaction {
    pub fn put_cursor(&self, collection: u64, cursor: Option<&Cursor>, seen: &[u64]) -> Result<()> {
        let mut pages = self.0.open_table(SEEN)?;
        pages.retain_in(super::database::under(collection), |_, _| false)?;
        for (page, hashes) in (0..).zip(seen.chunks(HASHES_PER_PAGE)) {
            let bytes = sealed(hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect());
            pages.insert((collection, page), bytes.as_slice())?;
        }
        self.change_state(collection, |state| state.cursor = cursor.cloned())
    }
}
