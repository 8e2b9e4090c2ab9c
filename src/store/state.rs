//! What is remembered about a collection between its runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Transaction,
    database::{STATES, encode, get, readable},
};
use crate::data::{Counts, Result, positions::Positions};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CollectionState {
    /// None until someone has started or paused it.
    pub switch: Option<Switch>,
    /// A schedule, and the time up to which it has been served.
    pub served: Option<(String, i64)>,
    pub synced: Option<Synced>,
    pub added: i64,
    /// When new data was last loaded.
    pub arrived: Option<i64>,
    /// Columns that the source had no field for, each with a file that has it.
    pub unknown: BTreeMap<String, String>,
    /// The fields that the latest files had no column for, and those that are accepted to be missing.
    pub missing: BTreeSet<String>,
    pub optional: BTreeSet<String>,
    /// What each webhook was last told needs attention, with how bad each was then.
    pub alerted: BTreeMap<String, BTreeMap<Concern, u64>>,
    /// How many times rejects have come after a run with none, and the last run that had any.
    pub reject_spells: (u64, Option<u64>),
    /// Of all its runs.
    pub totals: Counts,
    /// By the name of the stream, so that reading another for a while loses nothing.
    pub positions: BTreeMap<String, Positions>,
    /// How far its table has been read.
    pub cursor: Option<super::Cursor>,
    /// Why its stream has stopped, and waits for a person.
    pub stopped: Option<String>,
    /// A hash of the files of its last snapshot, and whether that withdrew what they lack.
    pub snapshot: Option<(u128, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    Started,
    Paused,
}

/// A reason that a collection needs attention, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Concern {
    Stopped,
    Failure,
    Late,
    Rejects,
    Drift,
}

/// What a listing of the files found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Synced {
    pub time: i64,
    pub files: u64,
    /// New or changed.
    pub awaiting: u64,
    pub failed: u64,
    pub first_failed: Option<String>,
    /// Why there is no listing. The counts are then those of the one before.
    pub error: Option<String>,
}

impl Concern {
    pub const ALL: [Self; 5] = [Self::Stopped, Self::Failure, Self::Late, Self::Rejects, Self::Drift];

    pub fn word(self) -> &'static str {
        ["stopped", "failed", "late", "rejects", "drift"][self as usize]
    }
}

impl CollectionState {
    pub fn note_rows(&mut self, run: u64, counts: Counts) {
        self.totals += counts;
        match (counts.rejected, self.reject_spells) {
            (1.., (spells, last)) => self.reject_spells = (spells + u64::from(last.is_none()), Some(run)),
            (0, (spells, last)) if counts.read > 0 && last != Some(run) => {
                self.reject_spells = (spells, None)
            }
            _ => {}
        }
    }

    pub fn sync_failed(&mut self, time: i64, error: String) {
        self.synced = Some(Synced { time, error: Some(error), ..self.synced.take().unwrap_or_default() });
    }
}

readable!(
    pub fn state(&self, collection: u64) -> Result<CollectionState> {
        get(&self.0.open_table(STATES)?, collection).map(Option::unwrap_or_default)
    }
);

impl Transaction {
    pub fn change_state<T>(
        &self,
        collection: u64,
        change: impl FnOnce(&mut CollectionState) -> T,
    ) -> Result<T> {
        let mut table = self.0.open_table(STATES)?;
        let mut state = get(&table, collection)?.unwrap_or_default();
        let outcome = change(&mut state);
        table.insert(collection, encode(&state).as_slice())?;
        Ok(outcome)
    }
}
