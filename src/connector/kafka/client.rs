//! A librdkafka consumer, with what it reports in the background kept for whoever asks.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rdkafka::{
    ClientConfig, ClientContext, Statistics, TopicPartitionList,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
};

use crate::data::{Error, Result};

/// Closing waits for commits that a broker which has gone will never answer.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Reports {
    /// The last failure of a connection, and its reason.
    pub failure: Option<(RDKafkaErrorCode, String)>,
    /// Each partition's end, and whether its broker is connected.
    pub partitions: BTreeMap<i32, (i64, bool)>,
    pub commit_error: Option<String>,
}

#[derive(Default)]
pub struct Listener(Mutex<Reports>);

impl Listener {
    fn reports(&self) -> MutexGuard<'_, Reports> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Listener {
    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        // "All brokers are down" follows every other failure, and says less.
        if let Some(code @ (BrokerTransportFailure | Resolve | SSL | Authentication)) =
            error.rdkafka_error_code()
        {
            self.reports().failure = Some((code, reason.into()));
        }
    }

    fn stats(&self, statistics: Statistics) {
        let is_up = |id: i32| {
            statistics.brokers.values().any(|broker| broker.nodeid == id && id >= 0 && broker.state == "UP")
        };
        let partitions = statistics
            .topics
            .values()
            .flat_map(|topic| topic.partitions.values())
            .filter(|partition| partition.partition >= 0 && !partition.unknown);
        self.reports().partitions = partitions
            .map(|partition| (partition.partition, (partition.ls_offset, is_up(partition.broker))))
            .collect();
    }
}

impl ConsumerContext for Listener {
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        self.reports().commit_error = result.err().map(|error| error.to_string());
    }
}

pub struct Client(Option<BaseConsumer<Listener>>);

impl Client {
    /// Partitions are assigned, and no group is joined. One has to be named all the same.
    pub fn new(base: &ClientConfig, group: Option<&str>) -> Result<Self> {
        let mut config = base.clone();
        group.into_iter().for_each(|group| _ = config.set("group.id", group));
        let properties = [
            // The positions are braid's own, and one that is out of range is an error and never a silent jump.
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_committed"),
            ("check.crcs", "true"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.max.bytes", "8388608"),
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", "250"),
            ("reconnect.backoff.max.ms", "2000"),
            ("socket.connection.setup.timeout.ms", "4000"),
            ("topic.metadata.refresh.interval.ms", "5000"),
            ("statistics.interval.ms", "500"),
        ];
        properties.into_iter().for_each(|(property, value)| _ = config.set(property, value));
        let unusable = |error| match error {
            KafkaError::ClientCreation(why) => {
                Error::definition("the certificates or keys cannot be used").caused_by(why)
            }
            // Any other error quotes the value, which may be a secret.
            _ => Error::definition("a setting has a character that Kafka's client doesn't take"),
        };
        config.create_with_context(Listener::default()).map(|consumer| Self(Some(consumer))).map_err(unusable)
    }

    /// Takes in what has been reported. With no time at all, a poll would end at the first line of the log.
    pub fn listen(&self) {
        while self.poll(Duration::from_millis(10)).is_some() {}
    }

    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.context().reports()
    }
}

impl std::ops::Deref for Client {
    type Target = BaseConsumer<Listener>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("it is there until it is dropped")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let (consumer, (closing, closed)) = (self.0.take(), crossbeam_channel::bounded::<()>(0));
        std::thread::spawn(move || {
            // Left to its own `drop`, it would look only every 100 ms.
            for consumer in consumer.iter().filter(|consumer| consumer.close_queue().is_ok()) {
                while !consumer.closed() {
                    consumer.poll(Duration::from_millis(1));
                }
            }
            drop((consumer, closing))
        });
        let _ = closed.recv_timeout(CLOSE_WITHIN);
    }
}
