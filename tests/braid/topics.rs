//! A topic to produce to, on any broker.

use std::time::Duration;

use rdkafka::{
    ClientConfig,
    message::{Header, OwnedHeaders},
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
};

use crate::scratch::Scratch;

pub const WAIT: Duration = Duration::from_secs(60);

/// A collection `S` that feeds the entity `T`. It has no system, and `$TOPIC` for its stream.
pub const ONE_STREAM: &str = r#"
collection.S = { system = "Broker", stream = "$TOPIC", source = "Row" }
source.Row.fields = { key = "string", n = "int" }
entity.T.fields = { n = "int" }
transform.Row-T = { from = "Row", to = "T", map = { id = "key", n = "n" } }
"#;

pub struct Topic {
    pub name: String,
    pub endpoint: String,
    pub producer: BaseProducer,
    pub mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Topic {
    pub fn at(endpoint: &str, name: &str, properties: &[(&str, &str)]) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", endpoint).set("enable.idempotence", "true");
        properties.iter().for_each(|(property, value)| _ = config.set(*property, *value));
        Self { name: name.into(), endpoint: endpoint.into(), producer: config.create().unwrap(), mock: None }
    }

    /// On a cluster within this process.
    pub fn mocked(partitions: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("events", partitions, 1).unwrap();
        let topic = Self::at(&mock.bootstrap_servers(), "events", &[("enable.idempotence", "false")]);
        Self { mock: Some(mock), ..topic }
    }

    pub fn pipeline(&self, rest: &str) -> String {
        let system = format!(
            "system.Broker = {{ kind = 'kafka', security = 'plaintext', endpoint = '{}' }}",
            self.endpoint
        );
        format!("{system}\n{}", rest.replace("$TOPIC", &self.name))
    }

    pub fn workspace(&self, rest: &str) -> Scratch {
        Scratch::with(&self.pipeline(rest))
    }

    /// Queues a message, which has the header `origin`.
    pub fn queue(&self, partition: i32, key: Option<&[u8]>, value: Option<&[u8]>) {
        let headers = OwnedHeaders::new().insert(Header { key: "origin", value: Some("till") });
        let mut record = BaseRecord { key, payload: value, ..BaseRecord::to(&self.name) }
            .partition(partition)
            .headers(headers);
        while let Err((_, returned)) = self.producer.send(record) {
            self.producer.poll(Duration::from_millis(20));
            record = returned;
        }
    }

    pub fn flush(&self) -> &Self {
        self.producer.flush(WAIT).unwrap();
        self
    }

    pub fn send<T: AsRef<[u8]>>(&self, partition: i32, values: &[T]) -> &Self {
        values.iter().for_each(|value| self.queue(partition, None, Some(value.as_ref())));
        self.flush()
    }

    pub fn send_keyed(&self, key: &str, value: Option<&str>) -> &Self {
        self.queue(0, Some(key.as_bytes()), value.map(str::as_bytes));
        self.flush()
    }
}

pub fn row(key: &str, n: i64) -> String {
    format!(r#"{{"key":"{key}","n":{n}}}"#)
}
