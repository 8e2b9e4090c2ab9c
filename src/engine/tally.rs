//! What came of one file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::publish::DETAILS;
use crate::{
    data::{Counts, Error, Reject, Result, words},
    store::{Delivery, Run},
};

/// Fewer rejects than this never fail a file.
const TOLERATED_REJECTS: u64 = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub load: u64,
    pub content: u128,
    pub counts: Counts,
    pub unknown: BTreeSet<String>,
    pub missing: Vec<String>,
    pub printed: Vec<String>,
    pub first_reject: Option<Reject>,
    pub counted: BTreeMap<String, u64>,
    /// The lines that were loaded as someone had corrected them.
    pub corrected: BTreeSet<u64>,
    /// Only if it has rejects, or corrections.
    #[serde(skip)]
    pub delivery: Option<Box<Delivery>>,
}

impl Tally {
    /// Adds what came of some more of the file's rows.
    pub fn absorb(&mut self, more: Self) {
        (self.load, self.content) = (self.load.max(more.load), self.content.max(more.content));
        self.counts += more.counts;
        self.corrected.extend(more.corrected);
        more.counted.into_iter().for_each(|(what, rows)| *self.counted.entry(what).or_default() += rows);
        self.unknown.extend(more.unknown.into_iter().take(DETAILS));
        self.unknown = std::mem::take(&mut self.unknown).into_iter().take(DETAILS).collect();
        self.missing = std::mem::take(&mut self.missing).max(more.missing);
        self.printed.extend(more.printed.into_iter().take(DETAILS.saturating_sub(self.printed.len())));
        self.first_reject =
            self.first_reject.take().into_iter().chain(more.first_reject).min_by_key(|reject| reject.row);
    }

    pub fn check_tolerance(&self, tolerance: f64) -> Result<()> {
        let Counts { read, rejected, .. } = self.counts;
        let is_too_many = rejected > TOLERATED_REJECTS && rejected as f64 > tolerance * read as f64;
        let Some(first) = self.first_reject.as_ref().filter(|_| is_too_many) else { return Ok(()) };
        let message = format!(
            "{} of its {} were rejected, the first at {first}",
            words::grouped(rejected),
            words::count(read, "row")
        );
        Err(Error::input(message).hint(
            "fix that, leave such rows out with a transform's filter, or raise the collection's `tolerance`",
        ))
    }

    pub fn add_to(&self, run: &mut Run, path: &str) {
        run.counts += self.counts;
        run.files += 1;
        run.add_counted(&self.counted);
        run.first_reject =
            run.first_reject.take().or_else(|| Some(format!("{path}, {}", self.first_reject.as_ref()?)));
        run.unknown.extend(self.unknown.iter().take(DETAILS.saturating_sub(run.unknown.len())).cloned());
        run.missing.extend(self.missing.iter().cloned());
        run.log.extend(self.printed.iter().take(DETAILS.saturating_sub(run.log.len())).cloned());
    }
}
