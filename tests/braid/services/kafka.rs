//! Kafka and Event Hubs, against Apache Kafka.

use std::{
    io::Write,
    net::TcpListener,
    process::{Command, Stdio},
    time::Duration,
};

use futures::executor::block_on;
use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    producer::{BaseRecord, Producer},
};

use super::{unique, variable};
use crate::{
    scratch::{Scratch, Server, eventually},
    story::{Studio, tell_the_stream_story},
    topics::{ONE_STREAM, Topic, WAIT, row},
};

fn admin() -> AdminClient<DefaultClientContext> {
    ClientConfig::new().set("bootstrap.servers", variable("KAFKA")).create().unwrap()
}

fn create(name: &str, partitions: i32) -> Topic {
    let (new, topic) = (
        NewTopic::new(name, partitions, TopicReplication::Fixed(1)),
        Topic::at(&variable("KAFKA"), name, &[]),
    );
    eventually("the topic is made", || {
        block_on(admin().create_topics([&new], &AdminOptions::new())).unwrap()[0].is_ok()
    });
    eventually("it has leaders", || {
        topic.producer.client().fetch_watermarks(name, partitions - 1, WAIT).is_ok()
    });
    topic
}

pub fn new_topic(partitions: i32) -> Topic {
    create(&unique(&Scratch::new()), partitions)
}

fn file(name: &str) -> String {
    format!("{}/{name}", variable("KAFKA_FOLDER"))
}

fn sasl(key: &str, secret: &str) -> String {
    format!(
        "kind = 'kafka', endpoint = '{}', ca-file = '{}', api-key = '{key}', api-secret = '{secret}'",
        variable("KAFKA_SASL"),
        file("ca.pem")
    )
}

fn workspace(system: &str, topic: &str) -> Scratch {
    Scratch::with(&format!("system.Broker = {{ {system} }}\n{}", ONE_STREAM.replace("$TOPIC", topic)))
}

#[test]
#[ignore = "needs .ci/with-services"]
fn the_story_over_sasl_and_tls_with_messages_from_kafkas_own_producer() {
    let topic = new_topic(3);
    let produce = |lines: &str| {
        let mut producer = Command::new("java")
            .args(["-cp", &format!("{}/*", variable("KAFKA_LIBS")), "org.apache.kafka.tools.ConsoleProducer"])
            .args([
                "--bootstrap-server",
                &topic.endpoint,
                "--topic",
                &topic.name,
                "--compression-codec",
                "lz4",
            ])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        producer.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
        assert!(producer.wait().unwrap().success());
    };
    let connect = |studio: &mut Studio| {
        studio.press("jjjj\r", "Endpoint").press(&format!("\r{}\r", variable("KAFKA_SASL")), "ApiSecret");
        studio.press("\rtester\rtester-secret\r", "(hidden)").press("\r", "is not trusted");
        studio.press("b", "CA certificate").press(&format!("{}\r", file("ca.pem")), "(hidden)");
    };
    tell_the_stream_story(&topic.name, &connect, &produce);
}

#[test]
#[ignore = "needs .ci/with-services"]
fn scram_a_client_certificate_and_a_connection_string_sign_in() {
    let topic = new_topic(1);
    topic.send(0, &[row("a", 1)]);
    let (authority, server) = (file("ca.pem"), variable("KAFKA_SASL"));
    for system in [
        format!("{}, mechanism = 'scram-sha-512'", sasl("tester", "scram-secret")),
        format!(
            "kind = 'kafka', security = 'ssl', endpoint = '{}', ca-file = '{authority}', certificate-file = '{}', key-file = '{}'",
            variable("KAFKA_TLS"),
            file("client.pem"),
            file("client.key")
        ),
        format!(
            "kind = 'event-hubs', ca-file = '{authority}', connection-string = 'Endpoint=sb://{server}/;SharedAccessKeyName=listen;SharedAccessKey=tester-secret'"
        ),
    ] {
        assert_eq!(workspace(&system, &topic.name).run(0, &["S", "--until-idle"]), [1, 1, 0, 0]);
    }
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_connection_that_fails_names_its_step() {
    let (good, server) = (sasl("tester", "tester-secret"), variable("KAFKA_SASL"));
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let plain = format!("kind = 'kafka', security = 'plaintext', endpoint = '{server}'");
    let anonymous = format!(
        "kind = 'kafka', security = 'ssl', endpoint = '{}', ca-file = '{}'",
        variable("KAFKA_TLS"),
        file("ca.pem")
    );
    let _listed = new_topic(1);
    for (system, words) in [
        (good.replace(&server, &closed), "connecting to 127.0.0.1"),
        (good.replace(&server, &variable("KAFKA")), "the TLS handshake"),
        (good.replace(&format!("ca-file = '{}',", file("ca.pem")), ""), "is not trusted"),
        (good.replace("127.0.0.1", "localhost"), "another name"),
        (anonymous, "wants a client certificate"),
        (plain, "check that `security` suits that port"),
        (sasl("tester", "mistyped"), "check the API key and its secret"),
        (format!("{good}, mechanism = 'scram-sha-256'"), "choose a `mechanism`"),
        (sasl("outsider", "outsider-secret"), "Describe"),
    ] {
        let said = workspace(&system, "any").expect(1, &["check", "--connect"]);
        let said = format!("{}{}", said.out, said.err);
        assert!(said.contains(words) && !said.contains("tester-secret"), "expected `{words}` in: {said}");
    }
}

#[test]
#[ignore = "needs .ci/with-services"]
fn aborted_transactions_are_not_read_and_leave_no_lag() {
    let name = new_topic(1).name;
    let topic =
        Topic::at(&variable("KAFKA"), &name, &[("transactional.id", &name), ("compression.type", "zstd")]);
    topic.producer.init_transactions(WAIT).unwrap();
    for (key, commits) in [("a", true), ("b", false), ("c", true), ("d", false)] {
        topic.producer.begin_transaction().unwrap();
        topic.send(0, &[row(key, 1)]);
        if commits {
            topic.producer.commit_transaction(WAIT)
        } else {
            topic.producer.abort_transaction(WAIT)
        }
        .unwrap();
    }
    let scratch = topic.workspace(ONE_STREAM);
    eventually("the last marker is passed", || {
        scratch.ok(&["run", "S", "--until-idle"]);
        scratch.expect(0, &["positions", "S", "--json"]).objects()[0]["position"] == "8"
    });
    assert_eq!(scratch.rows("T", &[]), "a,1 | c,1");
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_position_that_retention_has_passed_stops_the_stream_until_it_is_moved() {
    let topic = new_topic(1);
    let scratch = topic.send(0, &[row("a", 1)]).workspace(ONE_STREAM);
    scratch.ok(&["run", "S", "--until-idle"]);
    topic.send(0, &[row("b", 2), row("c", 3), row("d", 4)]);
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&topic.name, 0, Offset::Offset(3)).unwrap();
    block_on(admin().delete_records(&before, &AdminOptions::new())).unwrap();
    scratch.refuses(&["run", "S", "--until-idle"], "retention has removed up to 2 messages");
    assert!(scratch.expect(1, &["status"]).out.contains("retention"));
    scratch.ok(&["seek", "S", "earliest"]);
    scratch.ok(&["run", "S", "--until-idle"]);
    assert_eq!(scratch.rows("T", &[]), "a,1 | d,4");
    scratch.ok(&["status"]);
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_topic_that_was_made_anew_stops_the_stream_however_long_it_has_grown() {
    for (length, is_moved) in [(1, false), (5, false), (5, true)] {
        let topic = new_topic(1);
        let scratch = topic
            .send(0, &[row("a", 1), row("b", 2)])
            .workspace(&ONE_STREAM.replace("\"key\", n", "\"rowId()\", n"));
        scratch.ok(&["run", "S", "--until-idle"]);
        is_moved.then(|| scratch.ok(&["seek", "S", "latest"]));
        block_on(admin().delete_topics(&[&topic.name], &AdminOptions::new())).unwrap();
        create(&topic.name, 1).send(0, &vec![row("c", 3); length]);
        scratch.refuses(&["run", "S", "--until-idle"], "has been made anew");
        scratch.ok(&["seek", "S", "earliest"]);
        scratch.ok(&["run", "S", "--until-idle"]);
        assert_eq!(scratch.ok(&["query", "T", "--count"]).trim(), (2 + length).to_string());
    }
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_partition_that_is_added_is_followed_from_its_start() {
    let topic = new_topic(1);
    let scratch = topic.send(0, &[row("a", 1)]).workspace(ONE_STREAM);
    let server = Server::start(&scratch, &[]);
    eventually("the first is read", || scratch.rows("T", &[]) == "a,1");
    block_on(admin().create_partitions([&NewPartitions::new(&topic.name, 2)], &AdminOptions::new())).unwrap();
    let producer = Topic::at(&topic.endpoint, &topic.name, &[]);
    eventually("it has a leader", || {
        producer.producer.client().fetch_watermarks(&topic.name, 1, Duration::from_secs(1)).is_ok()
    });
    producer.send(1, &[row("b", 2)]);
    eventually("the second is read", || scratch.rows("T", &[]) == "a,1 | b,2");
    server.stop();
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_position_moves_to_a_time() {
    let (topic, now) = (new_topic(1), jiff::Timestamp::now().as_millisecond());
    for (key, hours_ago) in [("a", 3), ("b", 1)] {
        let value = row(key, 1);
        let record =
            BaseRecord::<(), _>::to(&topic.name).payload(&value).timestamp(now - hours_ago * 3_600_000);
        topic.producer.send(record).unwrap();
    }
    let scratch = topic.flush().workspace(ONE_STREAM);
    scratch.ok(&["seek", "S", &jiff::Timestamp::from_millisecond(now - 7_200_000).unwrap().to_string()]);
    scratch.ok(&["run", "S", "--until-idle"]);
    assert_eq!(scratch.rows("T", &[]), "b,1");
}
