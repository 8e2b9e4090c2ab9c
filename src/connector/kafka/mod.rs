//! Kafka, and Event Hubs through its Kafka endpoint.

mod client;
mod consumer;
mod diagnosis;
mod settings;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList, consumer::Consumer as _, error::RDKafkaErrorCode as Code,
};
pub use settings::{EVENT_HUBS, KAFKA};

use self::{client::Client, consumer::Topic};
use super::streams::{Broker, Consumer, Partition, Room, Seek, Subscription};
use crate::data::{
    Error, Kind, Result,
    messages::Messages,
    positions::{Next, Position, Positions},
    words,
};

const REPLY_WITHIN: Duration = Duration::from_secs(5);

/// Its configuration holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Cluster {
    config: ClientConfig,
    endpoint: String,
    is_event_hubs: bool,
}

/// Each partition's first offset, and the one after its last.
type Bounds = BTreeMap<i32, (i64, i64)>;

impl Cluster {
    fn ids(
        &self,
        client: &Client,
        Subscription { stream, partition, .. }: &Subscription,
    ) -> Result<Vec<i32>> {
        let metadata = self.metadata(client, Some(stream))?;
        let topic = metadata.topics().first();
        let ids: Vec<i32> = match topic.and_then(|topic| topic.error()).map(Code::from) {
            None => {
                topic.iter().flat_map(|topic| topic.partitions()).map(|partition| partition.id()).collect()
            }
            Some(Code::TopicAuthorizationFailed) => {
                return Err(self.refused(&format!("read the topic `{stream}`")));
            }
            Some(code @ (Code::UnknownTopicOrPartition | Code::InvalidTopic)) => {
                // A broker that is starting says this too, so it is worth trying again.
                let kind = if code == Code::InvalidTopic { Kind::Input } else { Kind::Unavailable };
                return Err(Error::new(
                    kind,
                    words::no_such(
                        "topic",
                        stream,
                        self.streams().unwrap_or_default().iter().map(String::as_str),
                    ),
                ));
            }
            Some(code) => {
                return Err(Error::new(Kind::Unavailable, format!("the topic `{stream}` is not ready"))
                    .caused_by(code));
            }
        };
        match partition {
            Some(only) => {
                let unknown = || {
                    Error::input(format!(
                        "the topic `{stream}` has no partition {only}; it has {}, from 0",
                        ids.len()
                    ))
                };
                ids.iter().find(|id| id.to_string() == *only).map(|id| vec![*id]).ok_or_else(unknown)
            }
            None => Ok(ids),
        }
    }

    /// For each partition, the offset of its start, its end, or a time in milliseconds. One request asks for all.
    fn offsets(
        &self,
        client: &Client,
        topic: &str,
        ids: &[i32],
        at: Offset,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let asked = list(topic, ids.iter().map(|id| (*id, at)));
        let failed = |error| {
            client.listen();
            self.explain(client, topic, &error)
        };
        let found = client.offsets_for_times(asked, REPLY_WITHIN).map_err(failed)?;
        let offset = |found: rdkafka::topic_partition_list::TopicPartitionListElem<'_>| {
            found
                .error()
                .map_err(failed)
                .map(|()| (found.partition(), found.offset().to_raw().filter(|offset| *offset >= 0)))
        };
        found.elements().into_iter().map(offset).collect()
    }

    fn bounds(&self, client: &Client, subscription: &Subscription) -> Result<Bounds> {
        let (ids, topic) = (self.ids(client, subscription)?, &subscription.stream);
        let (lows, highs) = (
            self.offsets(client, topic, &ids, Offset::Beginning)?,
            self.offsets(client, topic, &ids, Offset::End)?,
        );
        let unready = || Error::new(Kind::Unavailable, format!("the topic `{topic}` is not ready"));
        ids.iter()
            .map(|id| {
                Ok((
                    *id,
                    lows.get(id)
                        .copied()
                        .flatten()
                        .zip(highs.get(id).copied().flatten())
                        .ok_or_else(unready)?,
                ))
            })
            .collect()
    }
}

fn list(topic: &str, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    offsets.into_iter().for_each(|(id, offset)| _ = list.add_partition_offset(topic, id, offset));
    list
}

impl Broker for Cluster {
    fn streams(&self) -> Result<Vec<String>> {
        let metadata = self.metadata(&Client::new(&self.config, None)?, None)?;
        let mut topics: Vec<String> = metadata
            .topics()
            .iter()
            .map(|topic| topic.name().to_owned())
            .filter(|name| !name.starts_with("__"))
            .collect();
        topics.sort();
        // A cluster leaves out the topics that a key may not see, and gives no error.
        let hidden = || Error {
            message: "signing in worked, but there is no topic that these credentials have permission to see"
                .into(),
            ..self.refused("")
        };
        Some(topics).filter(|topics| !topics.is_empty()).ok_or_else(hidden)
    }

    fn partitions(&self, subscription: &Subscription) -> Result<Vec<Partition>> {
        let bounds = self.bounds(&Client::new(&self.config, None)?, subscription)?;
        Ok(bounds
            .into_iter()
            .map(|(id, offsets)| Partition { id: id.to_string(), offsets: Some(offsets) })
            .collect())
    }

    /// The newest messages, shared out among the partitions.
    fn preview(&self, subscription: &Subscription, count: usize) -> Result<Messages> {
        let client = Client::new(&self.config, Some(&subscription.group))?;
        let mut bounds: Vec<_> = self.bounds(&client, subscription)?.into_iter().collect();
        bounds.sort_by_key(|(_, (low, high))| high - low);
        let (mut left, partitions) = (count as i64, bounds.len());
        let start = |(nth, (id, (low, high))): (usize, &(i32, (i64, i64)))| {
            let share = (left / (partitions - nth) as i64).min(high - low);
            left -= share;
            // The last offset can be the end of a transaction, which is no message.
            (id.to_string(), Next::Offset((high - share - i64::from(share > 0)).max(*low)).into())
        };
        let positions =
            Positions { partitions: bounds.iter().enumerate().map(start).collect(), ..Positions::default() };
        let (mut topic, mut read, deadline) = (
            Topic::open(self, client, subscription, bounds.into_iter().collect(), positions)?,
            Messages::default(),
            Instant::now() + REPLY_WITHIN,
        );
        let room = |until| Room { until, messages: count + partitions, bytes: 64 << 20 };
        while !topic.standing().has_caught_up && Instant::now() < deadline && !room(deadline).is_full(&read) {
            topic.poll(&mut read, room(Instant::now() + Duration::from_millis(10)))?;
        }
        Ok(read.newest(count))
    }

    fn locate(&self, subscription: &Subscription, seek: &Seek) -> Result<BTreeMap<String, Position>> {
        let client = Client::new(&self.config, Some(&subscription.group))?;
        let bounds = self.bounds(&client, subscription)?;
        let by_time = match seek {
            Seek::Time(time) => self.offsets(
                &client,
                &subscription.stream,
                &bounds.keys().copied().collect::<Vec<_>>(),
                Offset::Offset((time / 1000).max(0)),
            )?,
            _ => BTreeMap::new(),
        };
        let offset = |(id, (low, high)): (i32, (i64, i64))| {
            let offset = match seek {
                Seek::Earliest => low,
                Seek::Latest => high,
                Seek::Time(_) => by_time.get(&id).copied().flatten().unwrap_or(high),
                Seek::Offset(text) => {
                    text.parse().ok().filter(|offset| (low..=high).contains(offset)).ok_or_else(|| {
                        Error::input(format!("partition {id} has offsets from {low} to {high}"))
                    })?
                }
            };
            Ok((id, offset))
        };
        let offsets = bounds.clone().into_iter().map(offset).collect::<Result<BTreeMap<_, _>>>()?;
        let mut witnesses = consumer::witnesses(self, &client, &subscription.stream, &bounds, &offsets)?;
        let position = |(id, offset): (i32, i64)| {
            (id.to_string(), Position { witness: witnesses.remove(&id), ..Next::Offset(offset).into() })
        };
        Ok(offsets.into_iter().map(position).collect())
    }

    fn subscribe(&self, subscription: &Subscription, positions: Positions) -> Result<Box<dyn Consumer>> {
        let client = Client::new(&self.config, Some(&subscription.group))?;
        let bounds = self.bounds(&client, subscription)?;
        Ok(Box::new(Topic::open(self, client, subscription, bounds, positions)?))
    }
}
