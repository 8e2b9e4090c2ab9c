//! Reads a stream's shards, each only once those that it was split or merged from are finished.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use indicatif::HumanDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Region, Shard, aggregate, api::EXPIRED};
use crate::{
    connector::streams::{Consumer, MOVE_ON, Room, Standing, Subscription},
    data::{
        Error, Kind, Result,
        messages::{Message, Messages, Offset},
        positions::{Lag, Next, Position, Positions},
        time,
    },
};

/// A shard takes five calls a second from all its readers together.
const PAUSE: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A reply can have 10 MiB.
const CALLS_AT_ONCE: usize = 4;
/// How exactly the time that a shard has been read to is kept. Each change of it is a commit.
const GRAIN: i64 = 300 * time::SECOND;

pub struct Shards {
    region: Region,
    subscription: Subscription,
    retention: i64,
    shards: Vec<Shard>,
    positions: Positions,
    readers: BTreeMap<String, Reader>,
}

struct Reader {
    iterator: Option<String>,
    due: Instant,
    seconds_behind: Option<u64>,
    opened: i64,
    has_caught_up: bool,
    /// Whether it has been well within the retention, so that falling behind that loses records.
    has_been_near: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    records: Vec<Record>,
    next_shard_iterator: Option<String>,
    #[serde(default)]
    millis_behind_latest: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    sequence_number: String,
    approximate_arrival_timestamp: Option<f64>,
    data: String,
    partition_key: Option<String>,
}

pub fn iterator_request(stream: &str, shard: &str, next: &Next) -> Value {
    let (kind, start) = match next {
        Next::AtSequence(sequence) => {
            ("AT_SEQUENCE_NUMBER", Some(("StartingSequenceNumber", json!(sequence))))
        }
        Next::AfterSequence(sequence) => {
            ("AFTER_SEQUENCE_NUMBER", Some(("StartingSequenceNumber", json!(sequence))))
        }
        Next::Time(time) => ("AT_TIMESTAMP", Some(("Timestamp", json!((time / 1000) as f64 / 1e3)))),
        Next::Earliest | Next::Offset(_) | Next::Finished => ("TRIM_HORIZON", None),
    };
    let mut request = json!({ "StreamName": stream, "ShardId": shard, "ShardIteratorType": kind });
    start.into_iter().for_each(|(key, value)| request[key] = value);
    request
}

impl Shards {
    pub fn open(region: Region, subscription: &Subscription, mut positions: Positions) -> Result<Self> {
        let stream = &subscription.stream;
        let summary = region.0.ask::<Value>("DescribeStreamSummary", json!({ "StreamName": stream }))?["StreamDescriptionSummary"].take();
        let created = summary["StreamCreationTimestamp"].to_string();
        if positions.identity.replace(created.clone()).is_some_and(|before| before != created) {
            return Err(Error::new(
                Kind::Replaced,
                format!(
                    "the stream `{stream}` has been made anew, so whatever the old one still had is missing"
                ),
            )
            .hint(MOVE_ON));
        }
        let retention =
            summary["RetentionPeriodHours"].as_i64().unwrap_or(24).saturating_mul(3600 * time::SECOND);
        let mut shards = Self {
            region,
            subscription: subscription.clone(),
            retention,
            shards: Vec::new(),
            positions,
            readers: BTreeMap::new(),
        };
        shards.list().and_then(|()| shards.check_retention()).map(|()| shards)
    }

    fn list(&mut self) -> Result<()> {
        self.shards = self.region.shards(&self.subscription)?;
        self.start_readers();
        Ok(())
    }

    fn is_finished(&self, id: &str) -> bool {
        self.positions.partitions.get(id).is_some_and(|position| position.next == Next::Finished)
    }

    /// A parent that is no longer listed has expired, and counts as finished.
    fn start_readers(&mut self) {
        let is_open =
            |id: &String| self.shards.iter().any(|shard| shard.shard_id == *id) && !self.is_finished(id);
        let is_ready = |shard: &&Shard| {
            is_open(&shard.shard_id)
                && ![&shard.parent_shard_id, &shard.adjacent_parent_shard_id]
                    .into_iter()
                    .flatten()
                    .any(is_open)
        };
        for shard in self.shards.iter().filter(is_ready).cloned().collect::<Vec<_>>() {
            // A child holds nothing from before its parents' ends.
            let read_to = shard
                .parent_shard_id
                .as_ref()
                .and_then(|parent| self.positions.partitions.get(parent)?.read_to);
            self.positions
                .partitions
                .entry(shard.shard_id.clone())
                .or_insert(Position { read_to, ..Position::default() });
            self.readers.entry(shard.shard_id).or_insert(Reader {
                iterator: None,
                due: Instant::now(),
                seconds_behind: None,
                opened: time::now(),
                has_caught_up: false,
                has_been_near: false,
            });
        }
    }

    /// Kinesis goes on from its oldest record without a word, so only the clock can tell.
    fn check_retention(&self) -> Result<()> {
        let is_followed =
            |id: &String| self.subscription.partition.is_none() || self.readers.contains_key(id);
        let unfinished = self
            .positions
            .partitions
            .iter()
            .filter(|(id, position)| position.next != Next::Finished && is_followed(id));
        match unfinished
            .filter_map(|(id, position)| Some((time::now() - self.retention - position.read_to?, id)))
            .max()
        {
            Some((lost, id)) if lost > 0 => {
                let span = HumanDuration(Duration::from_micros(lost.unsigned_abs()));
                Err(Error::input(format!(
                    "retention has removed up to {span} of `{}` that had not been read, in {id}",
                    self.subscription.stream
                ))
                .hint(MOVE_ON))
            }
            _ => Ok(()),
        }
    }

    async fn fetch(&self, id: &str, limit: usize) -> Result<Reply> {
        let api = &self.region.0;
        let records = |iterator: String| {
            api.call("GetRecords", json!({ "ShardIterator": iterator, "Limit": limit.clamp(1, 10_000) }))
        };
        if let Some(iterator) = &self.readers[id].iterator {
            match records(iterator.clone()).await {
                Err(error) if error.cause.as_deref() == Some(EXPIRED) => {}
                reply => return reply,
            }
        }
        let opened: Value = api
            .call(
                "GetShardIterator",
                iterator_request(&self.subscription.stream, id, &self.positions.partitions[id].next),
            )
            .await?;
        records(opened["ShardIterator"].as_str().unwrap_or_default().into()).await
    }

    fn take(&mut self, id: &str, reply: Reply, into: &mut Messages) {
        for record in &reply.records {
            let data = BASE64_STANDARD.decode(&record.data).unwrap_or_else(|_| record.data.clone().into());
            let time =
                record.approximate_arrival_timestamp.map(|seconds| (seconds * 1e3).round() as i64 * 1000);
            for (key, value) in aggregate::unpack(&data)
                .unwrap_or_else(|| vec![(record.partition_key.as_ref().map(String::as_bytes), &data)])
            {
                into.push(Message {
                    partition: id,
                    offset: Offset::Sequence(&record.sequence_number),
                    time,
                    key,
                    value: Some(value),
                });
            }
        }
        let position = self.positions.partitions.entry(id.into()).or_default();
        reply
            .records
            .last()
            .into_iter()
            .for_each(|last| position.next = Next::AfterSequence(last.sequence_number.clone()));
        let reached = time::now() - (reply.millis_behind_latest as i64).saturating_mul(1000);
        // A first read of old records is behind by about the whole retention, and has missed nothing.
        let has_been_near = self.readers.get_mut(id).is_some_and(|reader| {
            reader.has_been_near |= reached > time::now() - self.retention * 9 / 10;
            reader.has_been_near
        });
        let least = if has_been_near { i64::MIN } else { time::now() - self.retention + GRAIN };
        position.read_to = Some((reached - reached % GRAIN).max(least));
        let Some(iterator) = reply.next_shard_iterator else {
            position.next = Next::Finished;
            self.readers.remove(id);
            return;
        };
        let is_idle = reply.millis_behind_latest == 0 && reply.records.is_empty();
        // A busy shard is never idle. One that has taken a record since it was opened was not closed then.
        let newest = reply
            .records
            .last()
            .and_then(|last| last.approximate_arrival_timestamp)
            .map(|seconds| (seconds * 1e6) as i64);
        self.readers.entry(id.into()).and_modify(|reader| {
            (reader.iterator, reader.due) = (Some(iterator), Instant::now() + PAUSE[usize::from(is_idle)]);
            (reader.seconds_behind, reader.has_caught_up) = (
                Some(reply.millis_behind_latest / 1000),
                reader.has_caught_up
                    || is_idle
                    || (reply.millis_behind_latest == 0 && newest > Some(reader.opened)),
            );
        });
    }
}

impl Consumer for Shards {
    fn poll(&mut self, into: &mut Messages, room: Room) -> Result<()> {
        while !room.is_full(into) && Instant::now() < room.until {
            let mut due: Vec<_> = self.readers.iter().map(|(id, reader)| (reader.due, id.clone())).collect();
            due.sort();
            std::thread::sleep(
                due.first()
                    .map_or(room.until, |(time, _)| room.until.min(*time))
                    .saturating_duration_since(Instant::now()),
            );
            due.retain(|(time, _)| *time <= Instant::now());
            due.truncate(CALLS_AT_ONCE);
            self.check_retention()?;
            let limit = (room.messages - into.len()).div_ceil(due.len().max(1));
            let replies = self
                .region
                .0
                .runtime
                .wait(futures::future::join_all(due.iter().map(|(_, id)| self.fetch(id, limit))));
            let open = self.readers.len();
            due.iter()
                .zip(replies)
                .try_for_each(|((_, id), reply)| reply.map(|reply| self.take(id, reply, into)))?;
            if self.readers.len() < open {
                self.list()?;
            }
        }
        Ok(())
    }

    fn positions(&self) -> Positions {
        self.positions.clone()
    }

    fn standing(&self) -> Standing {
        Standing {
            lag: self.readers.iter().filter_map(|(id, reader)| Some((id.clone(), Lag::Seconds(reader.seconds_behind?)))).collect(),
            has_caught_up: self.readers.values().all(|reader| reader.has_caught_up),
            trouble: None,
            warning: self.readers.is_empty().then(|| "the shard is closed, and has been read to its end; read all partitions to follow its children".into()),
        }
    }
}
