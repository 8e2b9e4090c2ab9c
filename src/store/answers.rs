//! What language models have answered, by a hash of the request.

use serde_json::Value;

use super::{
    Snapshot, Transaction,
    database::{ANSWERS, encode, get},
};
use crate::data::Result;

impl Snapshot {
    pub fn answer(&self, request: u128) -> Result<Option<Value>> {
        get(&self.0.open_table(ANSWERS)?, request)
    }
}

impl Transaction {
    pub fn put_answer(&self, request: u128, answer: &Value) -> Result<()> {
        self.0.open_table(ANSWERS)?.insert(request, encode(answer).as_slice())?;
        Ok(())
    }

    pub fn forget_answers(&self, picks: impl Fn(&str) -> bool) -> Result<()> {
        Ok(self.0.open_table(ANSWERS)?.retain(|_, answer| !picks(&String::from_utf8_lossy(answer)))?)
    }
}
