//! What every system that holds streams can do.

use std::{collections::BTreeMap, time::Instant};

use crate::data::{
    Result, Type, Value,
    messages::Messages,
    positions::{Lag, Position, Positions},
    spelling::Spelling,
};

/// What a collection reads.
#[derive(Clone, Debug)]
pub struct Subscription {
    pub stream: String,
    /// All of them if None.
    pub partition: Option<String>,
    /// The consumer group that positions are shown to.
    pub group: String,
}

/// Where the user wants a partition to go on from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seek {
    Earliest,
    Latest,
    Offset(String),
    Time(i64),
}

impl std::str::FromStr for Seek {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim().to_lowercase().as_str(), Spelling::default().read(text, &Type::DateTime)) {
            ("earliest", _) => Ok(Self::Earliest),
            ("latest", _) => Ok(Self::Latest),
            (digits, _) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(Self::Offset(digits.into()))
            }
            (_, Ok(Value::DateTime(time))) => Ok(Self::Time(time)),
            _ => Err("write earliest, latest, an offset, or a time such as 2026-03-01T09:30Z".into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub id: String,
    /// The first offset that it holds, and the one after its last. A shard doesn't say.
    pub offsets: Option<(i64, i64)>,
}

pub trait Broker: Send + Sync {
    /// This is the check of the connection. Its error names the step that failed.
    fn streams(&self) -> Result<Vec<String>>;

    fn partitions(&self, subscription: &Subscription) -> Result<Vec<Partition>>;

    /// Up to `count` messages, with no effect on any position.
    fn preview(&self, subscription: &Subscription, count: usize) -> Result<Messages>;

    /// Where each of the subscription's partitions would go on from.
    fn locate(&self, subscription: &Subscription, seek: &Seek) -> Result<BTreeMap<String, Position>>;

    /// Fails, saying how much is missing, if it cannot go on exactly where `positions` say.
    fn subscribe(&self, subscription: &Subscription, positions: Positions) -> Result<Box<dyn Consumer>>;
}

/// How a consumer is doing.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub lag: BTreeMap<String, Lag>,
    /// Whether each partition has been read to what was its end.
    pub has_caught_up: bool,
    /// Why nothing is arriving, while it tries to mend that by itself.
    pub trouble: Option<String>,
    pub warning: Option<String>,
}

/// How much one poll may take.
#[derive(Clone, Copy)]
pub struct Room {
    pub until: Instant,
    pub messages: usize,
    pub bytes: usize,
}

impl Room {
    pub fn is_full(&self, messages: &Messages) -> bool {
        messages.len() >= self.messages || messages.bytes() >= self.bytes
    }
}

pub trait Consumer: Send {
    /// After an error, subscribing again goes on or says why it cannot. What came before it is in `into`.
    fn poll(&mut self, into: &mut Messages, room: Room) -> Result<()>;

    /// Just past all that has been polled.
    fn positions(&self) -> Positions;

    fn standing(&self) -> Standing;

    /// Shows other tools how far the stream has been stored. Nothing depends on it.
    fn publish(&mut self, _stored: &Positions) {}
}

/// The hint for every stream that cannot go on where it stopped.
pub const MOVE_ON: &str =
    "to go on without them, move the position: Positions in the studio, or `braid seek`";
