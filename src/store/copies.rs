//! What is remembered about each delivery's copy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Transaction,
    database::{COPIES, encode, get, readable},
};
use crate::data::Result;

/// The loads that count for an entity. A stream's grows, so it has the time of its last message.
pub type LiveLoads = BTreeMap<u64, Option<i64>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CopyState {
    /// What the comment of a table that this delivery created says.
    pub mark: String,
    /// The file or the table that it may write, having made it or been allowed to.
    pub place: Option<String>,
    /// The columns that it made there, with their types.
    pub columns: BTreeMap<String, String>,
    /// What the copy was last made from: a hash of the fields, the rules and the target, and the loads.
    /// None while it is in doubt what the copy holds.
    pub basis: Option<(u64, LiveLoads)>,
    /// When it was last brought up to date, how many microseconds that took, and what it did.
    pub last: Option<(i64, i64, String)>,
    /// When the last try failed, and why.
    pub failure: Option<(i64, String)>,
    /// Whether that try lacked a person's yes.
    pub awaits_consent: bool,
}

readable!(
    pub fn copy_state(&self, delivery: u64) -> Result<CopyState> {
        get(&self.0.open_table(COPIES)?, delivery).map(Option::unwrap_or_default)
    }

    pub fn live_loads(&self, entity: u64) -> Result<LiveLoads> {
        let (withdrawn, mut live) = (self.withdrawn(entity)?, LiveLoads::new());
        for info in self.segments(entity)?.into_values() {
            for &number in info.loads.difference(&withdrawn) {
                let time = live.entry(number).or_default();
                if info.span.is_some() && time.is_none() {
                    *time = self.load(number)?.filter(|load| load.is_stream).map(|load| load.time);
                }
            }
        }
        Ok(live)
    }
);

impl Transaction {
    pub fn change_copy_state(&self, delivery: u64, change: impl FnOnce(&mut CopyState)) -> Result<()> {
        let mut state = self.copy_state(delivery)?;
        change(&mut state);
        self.0.open_table(COPIES)?.insert(delivery, encode(&state).as_slice())?;
        Ok(())
    }

    /// Has each next delivery compare every record, after a change that no load accounts for.
    pub fn doubt_copies(&self) -> Result<()> {
        let deliveries = self.catalog()?.deliveries;
        deliveries
            .into_values()
            .try_for_each(|number| self.change_copy_state(number, |state| state.basis = None))
    }

    pub fn drop_copy_state(&self, delivery: u64) -> Result<()> {
        self.0.open_table(COPIES)?.remove(delivery)?;
        Ok(())
    }
}
