//! Reads one topic from exact offsets, and stops where it cannot.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rdkafka::{
    Offset,
    consumer::{CommitMode, Consumer as _},
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{BorrowedMessage, Headers, Message as _},
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Bounds, Cluster, REPLY_WITHIN, client::Client, list};
use crate::{
    connector::streams::{Consumer, MOVE_ON, Room, Standing, Subscription},
    data::{
        Error, Kind, Result,
        messages::{self, Message, Messages},
        positions::{Lag, Next, Position, Positions},
        words,
    },
};

/// Event Hubs takes at most four commits a second.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);

pub struct Topic {
    cluster: Cluster,
    client: Client,
    subscription: Subscription,
    /// As they were given, which may include partitions that are not being read.
    base: Positions,
    partitions: BTreeMap<i32, Partition>,
    /// The positions that are stored, and the last that the group was told, with when that was.
    stored: Vec<(i32, Offset)>,
    published: (Vec<(i32, Offset)>, Option<Instant>),
}

struct Partition {
    name: String,
    next: i64,
    /// Its end when reading began.
    end: i64,
    witness: Option<(i64, u64)>,
    /// Where its last message is in the batch in hand.
    last: Option<usize>,
}

fn hash(message: Message<'_>) -> u64 {
    xxh3_64_with_seed(
        message.value.unwrap_or_default(),
        xxh3_64(message.key.unwrap_or_default()) ^ message.time.unwrap_or(0) as u64,
    )
}

#[inline]
fn message<'a>(read: &'a BorrowedMessage<'_>, partition: &'a str) -> Message<'a> {
    let time = read.timestamp().to_millis().and_then(|millis| millis.checked_mul(1000));
    Message {
        partition,
        offset: messages::Offset::Number(read.offset()),
        time,
        key: read.key(),
        value: read.payload(),
    }
}

/// For positions that were moved and not read up to: a message beside each, by which to know the topic again.
pub fn witnesses(
    cluster: &Cluster,
    client: &Client,
    topic: &str,
    bounds: &Bounds,
    offsets: &BTreeMap<i32, i64>,
) -> Result<BTreeMap<i32, (i64, u64)>> {
    // The last offset can be the end of a transaction, which is no message.
    let starts = bounds
        .iter()
        .filter(|(_, (low, high))| low < high)
        .map(|(id, (low, _))| (*id, Offset::Offset((offsets[id] - 2).max(*low))));
    let (mut left, mut found, deadline): (BTreeMap<_, _>, _, _) =
        (starts.collect(), BTreeMap::new(), Instant::now() + REPLY_WITHIN);
    client.assign(&list(topic, left.clone())).map_err(|error| cluster.explain(client, topic, &error))?;
    while !left.is_empty() && Instant::now() < deadline {
        let id = match client.poll(Duration::from_millis(50)) {
            Some(Ok(read)) => {
                found.entry(read.partition()).or_insert((read.offset(), hash(message(&read, ""))));
                read.partition()
            }
            Some(Err(KafkaError::PartitionEOF(id))) => id,
            _ => continue,
        };
        let _ = client.pause(&list(topic, left.remove_entry(&id)));
    }
    Ok(found)
}

fn replaced(topic: &str, sign: String) -> Error {
    Error::new(
        Kind::Replaced,
        format!(
            "the topic `{topic}` has been made anew or cut back, so whatever the old one still had is missing"
        ),
    )
    .caused_by(sign)
    .hint(MOVE_ON)
}

impl Topic {
    pub fn open(
        cluster: &Cluster,
        client: Client,
        subscription: &Subscription,
        bounds: Bounds,
        mut base: Positions,
    ) -> Result<Self> {
        let (topic, identity) = (&subscription.stream, client.client().fetch_cluster_id(REPLY_WITHIN));
        if let Some((before, now)) =
            base.identity.as_ref().zip(identity.as_ref()).filter(|(before, now)| before != now)
        {
            return Err(Error::new(
                Kind::Replaced,
                format!("the position is in the cluster {before}, and this is the cluster {now}"),
            )
            .hint(format!("correct the endpoint, or {MOVE_ON}")));
        }
        let gone = base.partitions.keys().find(|name| {
            subscription.partition.is_none() && name.parse().is_ok_and(|id: i32| !bounds.contains_key(&id))
        });
        gone.map_or(Ok(()), |name| Err(replaced(topic, format!("it no longer has partition {name}"))))?;
        let (mut partitions, mut starts, mut gaps) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (id, (low, high)) in bounds {
            let Position { next, witness, .. } = base
                .partitions
                .get(&id.to_string())
                .cloned()
                .unwrap_or_else(|| if base.covers_all { Next::Offset(0) } else { Next::Earliest }.into());
            let next = if let Next::Offset(next) = next { next } else { low };
            if next > high {
                return Err(replaced(
                    topic,
                    format!("partition {id} was read up to offset {next}, and now ends at {high}"),
                ));
            }
            gaps.extend((next < low).then_some((id, next, low)));
            // The last message is read again, to see that it is the same one.
            starts.push((
                id,
                Offset::Offset(
                    witness
                        .map(|(offset, _)| offset)
                        .filter(|offset| (low..next).contains(offset))
                        .unwrap_or(next),
                ),
            ));
            partitions.insert(id, Partition { name: id.to_string(), next, end: high, witness, last: None });
        }
        if !gaps.is_empty() {
            let (missing, ranges) = (
                gaps.iter().map(|(_, next, low)| low - next).sum::<i64>(),
                gaps.iter().map(|(id, next, low)| format!("offsets {next} to {} of partition {id}", low - 1)),
            );
            let message = format!(
                "retention has removed up to {} of `{topic}` that had not been read",
                words::count(missing, "message")
            );
            let hint = format!(
                "{MOVE_ON}, to `earliest` with `--partition {}`{}",
                gaps[0].0,
                if gaps.len() > 1 { " and so on" } else { "" }
            );
            return Err(Error::input(message).caused_by(ranges.collect::<Vec<_>>().join(", ")).hint(hint));
        }
        client.assign(&list(topic, starts)).map_err(|error| cluster.explain(&client, topic, &error))?;
        (base.identity, base.covers_all) = (identity.or(base.identity), subscription.partition.is_none());
        Ok(Self {
            cluster: cluster.clone(),
            client,
            subscription: subscription.clone(),
            base,
            partitions,
            stored: Vec::new(),
            published: (Vec::new(), None),
        })
    }

    fn take(&mut self, into: &mut Messages, room: Room) -> Result<()> {
        let topic = &self.subscription.stream;
        while !room.is_full(into) {
            // Reading the clock costs more than a message does, so it waits until there is none.
            let polled = self.client.poll(Duration::ZERO).or_else(|| {
                room.until.checked_duration_since(Instant::now()).and_then(|left| self.client.poll(left))
            });
            let read = match polled {
                None => return Ok(()),
                Some(Ok(read)) => read,
                Some(Err(KafkaError::PartitionEOF(id))) => {
                    let was_behind = self
                        .partitions
                        .get_mut(&id)
                        .is_some_and(|partition| std::mem::take(&mut partition.end) > 0);
                    if was_behind && self.partitions.values().all(|partition| partition.end == 0) {
                        break;
                    }
                    continue;
                }
                Some(Err(error)) => match error.rdkafka_error_code() {
                    // The client mends these by itself.
                    Some(
                        Code::BrokerTransportFailure
                        | Code::AllBrokersDown
                        | Code::Resolve
                        | Code::SSL
                        | Code::Authentication
                        | Code::GroupAuthorizationFailed,
                    ) => continue,
                    _ => return Err(self.cluster.explain(&self.client, topic, &error)),
                },
            };
            let Some(partition) = self.partitions.get_mut(&read.partition()) else { continue };
            let message = message(&read, &partition.name);
            if partition
                .witness
                .is_some_and(|(offset, known)| offset == read.offset() && known != hash(message))
            {
                let sign = format!(
                    "offset {} of partition {} holds another message than it did",
                    read.offset(),
                    partition.name
                );
                return Err(replaced(topic, sign));
            }
            if read.offset() < partition.next {
                continue;
            }
            into.push(message);
            read.headers()
                .into_iter()
                .flat_map(Headers::iter)
                .for_each(|header| into.push_header(header.key, header.value.unwrap_or_default()));
            (partition.next, partition.last) = (read.offset() + 1, Some(into.len() - 1));
            if into.len().is_multiple_of(256) && Instant::now() >= room.until {
                break;
            }
        }
        Ok(())
    }

    fn commit(&mut self) {
        if self.stored != self.published.0 {
            let _ = self
                .client
                .commit(&list(&self.subscription.stream, self.stored.iter().copied()), CommitMode::Async);
            self.published = (self.stored.clone(), Some(Instant::now()));
        }
    }
}

impl Consumer for Topic {
    fn poll(&mut self, into: &mut Messages, room: Room) -> Result<()> {
        let outcome = self.take(into, room);
        // The client's own position also passes the ends of transactions, which are no messages.
        let passed = self.client.position().ok().filter(|_| outcome.is_ok()).unwrap_or_default();
        for (id, partition) in &mut self.partitions {
            partition.witness = partition
                .last
                .take()
                .map(|at| (partition.next - 1, hash(into.get(at))))
                .or(partition.witness);
            partition.next = partition.next.max(
                passed
                    .find_partition(&self.subscription.stream, *id)
                    .and_then(|found| found.offset().to_raw())
                    .unwrap_or(0),
            );
        }
        if self.published.1.is_none_or(|last| last.elapsed() >= PUBLISH_EVERY) {
            self.commit();
        }
        let is_wanted = |id: &i32| self.subscription.partition.is_none() && !self.partitions.contains_key(id);
        let added: Vec<i32> = self.client.reports().partitions.keys().copied().filter(is_wanted).collect();
        if !added.is_empty()
            && self
                .client
                .incremental_assign(&list(
                    &self.subscription.stream,
                    added.iter().map(|id| (*id, Offset::Offset(0))),
                ))
                .is_ok()
        {
            self.partitions.extend(added.into_iter().map(|id| {
                (id, Partition { name: id.to_string(), next: 0, end: 0, witness: None, last: None })
            }));
        }
        outcome
    }

    fn positions(&self) -> Positions {
        let mut positions = self.base.clone();
        let position = |partition: &Partition| {
            (
                partition.name.clone(),
                Position { next: Next::Offset(partition.next), witness: partition.witness, read_to: None },
            )
        };
        positions.partitions.extend(self.partitions.values().map(position));
        positions
    }

    fn standing(&self) -> Standing {
        let reports = self.client.reports();
        let lag = |(id, partition): (&i32, &Partition)| {
            let end = reports.partitions.get(id).map_or(0, |(end, _)| *end).max(partition.end);
            (partition.name.clone(), Lag::Offsets((end - partition.next).max(0).unsigned_abs()))
        };
        let is_cut_off =
            self.partitions.keys().any(|id| reports.partitions.get(id).is_some_and(|(_, is_up)| !is_up));
        let warning = |why| {
            format!(
                "the group `{}` could not be shown the position, so lag tools are behind: {why}",
                self.subscription.group
            )
        };
        Standing {
            lag: self.partitions.iter().map(lag).collect(),
            has_caught_up: self.partitions.values().all(|partition| partition.next >= partition.end),
            trouble: reports
                .failure
                .as_ref()
                .filter(|_| is_cut_off)
                .map(|(_, reason)| reason.split(" (after ").next().unwrap_or(reason).into()),
            warning: reports.commit_error.as_ref().filter(|_| !is_cut_off).map(warning),
        }
    }

    fn publish(&mut self, stored: &Positions) {
        let offset = |(id, partition): (&i32, &Partition)| match stored.partitions.get(&partition.name)?.next
        {
            Next::Offset(offset) => Some((*id, Offset::Offset(offset))),
            _ => None,
        };
        self.stored = self.partitions.iter().filter_map(offset).collect();
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        self.commit();
    }
}
