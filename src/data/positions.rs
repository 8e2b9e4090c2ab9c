//! How far a stream has been read. It is stored in the same transaction as the rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Positions {
    /// Tells this stream from another of its name: a cluster's id, or the time that it was created.
    pub identity: Option<String>,
    /// Whether all partitions have been followed, so that a new one has to be read from its very start.
    pub covers_all: bool,
    /// Whether the stream has turned out to be another than the one that these positions are in.
    pub is_replaced: bool,
    /// How many times that has been so. Offsets start again each time.
    pub generation: u32,
    pub partitions: BTreeMap<String, Position>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub next: Next,
    /// The offset and a hash of the last message that was read, which a topic made anew would not have.
    pub witness: Option<(i64, u64)>,
    /// The time up to which a shard has been read, since its sequence numbers show no gap.
    pub read_to: Option<i64>,
}

/// The next message to read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Next {
    /// The oldest that is there.
    #[default]
    Earliest,
    Offset(i64),
    AtSequence(String),
    AfterSequence(String),
    Time(i64),
    /// The shard is closed, and has been read to its end.
    Finished,
}

impl std::fmt::Display for Next {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Earliest => f.write_str("earliest"),
            Self::Offset(offset) => offset.fmt(f),
            Self::AtSequence(sequence) => f.write_str(sequence),
            Self::AfterSequence(sequence) => write!(f, "after {sequence}"),
            Self::Time(time) => super::Value::DateTime(*time).fmt(f),
            Self::Finished => f.write_str("finished"),
        }
    }
}

impl Next {
    /// Whether going on from here reads a message that was read before, as far as that is sure.
    pub fn comes_to(&self, message: &super::Envelope) -> bool {
        // Sequence numbers are too long for any integer, and have no leading zeros.
        let order =
            |offset: &str| (message.offset.len(), message.offset.as_str()).cmp(&(offset.len(), offset));
        let is_retained = message.time.is_some_and(|time| time > super::time::now() - super::time::DAY);
        match self {
            Self::Offset(offset) => order(&offset.to_string()).is_ge(),
            Self::AtSequence(sequence) => order(sequence).is_ge(),
            Self::Time(time) => is_retained && message.time >= Some(*time),
            Self::Earliest => is_retained,
            Self::AfterSequence(_) | Self::Finished => false,
        }
    }
}

impl From<Next> for Position {
    fn from(next: Next) -> Self {
        Self { next, ..Self::default() }
    }
}

/// How far behind a partition is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lag {
    /// At most this many messages, since some offsets hold none.
    Offsets(u64),
    Seconds(u64),
}

impl std::fmt::Display for Lag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Offsets(offsets) => f.write_str(&super::words::grouped(*offsets)),
            Self::Seconds(seconds) => write!(f, "{} s", super::words::grouped(*seconds)),
        }
    }
}
