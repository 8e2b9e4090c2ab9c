//! Amazon Kinesis Data Streams.

mod aggregate;
mod api;
mod consumer;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};

use self::{api::Api, consumer::Shards};
use super::{
    Access, Connector,
    bucket::kinds::{AMBIENT, AUTH, AWS_KEYS, ENDPOINT, check_name},
    streams::{Broker, Consumer, Partition, Room, Seek, Subscription},
};
use crate::{
    data::{
        Error, Result,
        messages::Messages,
        positions::{Next, Position, Positions},
        time, words,
    },
    model::Setting,
};

pub const CONNECTOR: Connector = Connector {
    kind: "kinesis",
    label: "Amazon Kinesis",
    help: "The data streams of one AWS region",
    destination: &[
        Setting::new("region", "Region", "Such as eu-west-1").required().checked(check_name),
        Setting { help: "A URL, only for a private endpoint or an emulator", ..ENDPOINT },
    ],
    authentication: (
        &[
            AUTH.among(&[("keys", "An access key and its secret"), AMBIENT]),
            AWS_KEYS[0],
            AWS_KEYS[1],
            AWS_KEYS[2],
        ],
        "",
    ),
    access: Access::Streams(|settings| Ok(Arc::new(Region(Arc::new(Api::new(settings)?))))),
};

#[derive(Clone)]
struct Region(Arc<Api>);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Shard {
    shard_id: String,
    parent_shard_id: Option<String>,
    adjacent_parent_shard_id: Option<String>,
}

impl Region {
    /// Those that still hold records, closed ones too.
    fn shards(&self, Subscription { stream, partition, .. }: &Subscription) -> Result<Vec<Shard>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            shards: Vec<Shard>,
            next_token: Option<String>,
        }
        let (mut shards, mut request) = (Vec::new(), Some(json!({ "StreamName": stream })));
        while let Some(body) = request {
            let page: Page = self.0.ask("ListShards", body)?;
            shards.extend(page.shards);
            request = page.next_token.map(|token| json!({ "NextToken": token }));
        }
        let Some(only) = partition else { return Ok(shards) };
        let is_named = |shard: &&Shard| {
            shard.shard_id == *only
                || only.parse().is_ok_and(|number: u64| shard.shard_id == format!("shardId-{number:012}"))
        };
        let unknown = || {
            Error::input(format!(
                "the stream `{stream}` has no shard `{only}`, but {}",
                words::some_of(shards.iter().map(|shard| &shard.shard_id))
            ))
        };
        shards.iter().find(is_named).map(|shard| vec![shard.clone()]).ok_or_else(unknown)
    }
}

impl Broker for Region {
    fn streams(&self) -> Result<Vec<String>> {
        let (mut names, mut request) = (Vec::new(), Some(json!({})));
        while let Some(body) = request {
            let page: Value = self.0.ask("ListStreams", body)?;
            let listed: Vec<_> = page["StreamNames"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect();
            request = listed
                .last()
                .filter(|_| page["HasMoreStreams"] == true)
                .map(|last| json!({ "ExclusiveStartStreamName": last }));
            names.extend(listed);
        }
        Some(names).filter(|names| !names.is_empty()).ok_or_else(|| {
            Error::input("signing in worked, but the region has no streams").hint("check `region`")
        })
    }

    fn partitions(&self, subscription: &Subscription) -> Result<Vec<Partition>> {
        Ok(self
            .shards(subscription)?
            .into_iter()
            .map(|shard| Partition { id: shard.shard_id, offsets: None })
            .collect())
    }

    /// The oldest messages, since a shard cannot be read from its end backwards.
    fn preview(&self, subscription: &Subscription, count: usize) -> Result<Messages> {
        let (mut shards, mut read) =
            (Shards::open(self.clone(), subscription, Positions::default())?, Messages::default());
        let deadline = Instant::now() + Duration::from_secs(5);
        while read.len() < count && !shards.standing().has_caught_up && Instant::now() < deadline {
            shards.poll(
                &mut read,
                Room { until: Instant::now() + Duration::from_millis(10), messages: count, bytes: 64 << 20 },
            )?;
        }
        Ok(read.newest(count))
    }

    fn locate(&self, subscription: &Subscription, seek: &Seek) -> Result<BTreeMap<String, Position>> {
        let shards = self.shards(subscription)?;
        let next = match seek {
            Seek::Earliest => Next::Earliest,
            Seek::Latest => Next::Time(time::now()),
            Seek::Time(time) => Next::Time((*time).min(time::now())),
            Seek::Offset(_) if shards.len() > 1 => {
                return Err(
                    Error::input("a sequence number belongs to one shard").hint("name the partition too")
                );
            }
            Seek::Offset(sequence) => Next::AtSequence(sequence.clone()),
        };
        // Asking for an iterator shows whether the shard has such a number.
        shards.iter().filter(|_| matches!(seek, Seek::Offset(_))).try_for_each(|shard| {
            self.0
                .ask::<Value>(
                    "GetShardIterator",
                    consumer::iterator_request(&subscription.stream, &shard.shard_id, &next),
                )
                .map(drop)
        })?;
        // So that a pause of more than the retention is noticed.
        let position = Position { read_to: matches!(seek, Seek::Latest).then(time::now), ..next.into() };
        Ok(shards.into_iter().map(|shard| (shard.shard_id, position.clone())).collect())
    }

    fn subscribe(&self, subscription: &Subscription, positions: Positions) -> Result<Box<dyn Consumer>> {
        Ok(Box::new(Shards::open(self.clone(), subscription, positions)?))
    }
}
