//! Streams, against a Kafka cluster that lives in the test.

use std::{thread, time::Duration};

use apache_avro::{Schema, types::Value as Avro};
use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};
use serde_json::json;

use crate::{
    scratch::{Scratch, Server, eventually},
    topics::{ONE_STREAM, Topic, WAIT, row},
};

fn drain(scratch: &Scratch, status: i32) -> [u64; 4] {
    scratch.run(status, &["S", "--until-idle"])
}

fn with(setting: &str) -> String {
    ONE_STREAM.replace("source = \"Row\"", &format!("source = \"Row\", {setting}"))
}

#[test]
fn each_message_is_read_once_from_the_earliest_and_the_group_is_shown_how_far() {
    let topic = Topic::mocked(2);
    topic.send(0, &[row("a", 1), row("a", 2)]).send(1, &[row("b", 3)]);
    let scratch = topic.workspace(ONE_STREAM);
    assert_eq!(scratch.run(0, &["S", "--dry-run"]), [3, 3, 0, 0]);
    assert_eq!(drain(&scratch, 0), [3, 3, 0, 0]);
    topic.send(1, &[format!("[{},{}]", row("b", 4), row("c", 5))]);
    assert_eq!(drain(&scratch, 0), [2, 2, 0, 0]);
    assert_eq!(drain(&scratch, 0), [0, 0, 0, 0]);
    assert_eq!(scratch.rows("T", &[]), "a,2 | b,4 | c,5");

    let group: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &topic.endpoint)
        .set("group.id", "braid-S")
        .create()
        .unwrap();
    let mut asked = TopicPartitionList::new();
    asked.add_partition_range(&topic.name, 0, 1);
    let shown = group.committed_offsets(asked, WAIT).unwrap();
    assert_eq!(shown.elements().iter().map(|each| each.offset()).collect::<Vec<_>>(), [Offset::Offset(2); 2]);
}

#[test]
fn a_bad_message_is_a_reject_with_its_place_and_the_stream_goes_on() {
    let topic = Topic::mocked(2);
    topic.send(1, &[row("a", 1).as_bytes(), b"{\"key\":", b"\xff\xfe", br#"{"key":"b","n":"many"}"#, b"7"]);
    topic.send(1, &[row("c", 3)]);
    let scratch = topic.workspace(ONE_STREAM);
    assert_eq!(drain(&scratch, 3), [6, 2, 0, 4]);
    assert_eq!(scratch.rows("T", &[]), "a,1 | c,3");
    let places: Vec<_> = scratch
        .expect(0, &["rejects", "S", "--json"])
        .objects()
        .iter()
        .map(|reject| format!("{}@{}", reject["partition"], reject["offset"]).replace('"', ""))
        .collect();
    assert_eq!(places, ["1@1", "1@2", "1@3", "1@4"]);
    scratch.ok(&["seek", "S", "2", "--partition", "1"]);
    assert_eq!(drain(&scratch, 3), [4, 1, 0, 3]);
    let rejects = scratch.expect(0, &["rejects", "S", "--json"]).objects();
    assert_eq!(rejects.len(), 4, "those that were read again are there once");

    // Neither comes after the message for `c` that followed them.
    for (reject, text) in rejects.iter().zip([row("a", 5), row("c", 6)]) {
        scratch.ok(&["correct", "S", reject["key"].as_str().unwrap(), &text]);
    }
    scratch.expect(3, &["replay", "S"]);
    assert_eq!(scratch.rows("T", &[]), "a,5 | c,3");
    assert!(scratch.ok(&["why", "T", "a"]).contains("events partition 1 offset 1, as corrected"));
    scratch.ok(&["dismiss", "S", "--all"]);
    scratch.ok(&["status"]);
}

#[test]
fn aliases_dots_keys_and_headers_reach_the_mapping() {
    let topic = Topic::mocked(1);
    topic.send_keyed("k1", Some(r#"{"device id":"d1","place":{"city":"Oslo"}}"#));
    let scratch = topic.workspace(
        r#"
collection.S = { system = "Broker", stream = "$TOPIC", source = "Row" }
source.Row.fields = { device = { type = "string", alias = "device id" }, place = { fields = { city = "string" } } }
entity.T.fields = { device = "string", city = "string", origin = "string", place = "string", isRecent = "boolean" }
[transform.Row-T]
from = "Row"
to = "T"
map.id = "messageKey()"
map.device = "device"
map.city = "place.city"
map.origin = "messageHeader('origin')"
map.place = "concat(messagePartition(), '@', messageOffset())"
map.isRecent = "year(messageTime()) > 2020"
"#,
    );
    drain(&scratch, 0);
    assert_eq!(scratch.rows("T", &[]), "k1,d1,Oslo,till,0@0,true");
}

#[test]
fn csv_messages_come_with_or_without_a_header_and_with_any_separator() {
    let topic = Topic::mocked(1);
    topic.send(0, &["a,1", "b;2\r\nc;3\r\n", "N,Key\n4,d", "\"e,f\",5", "g,6,7", "\"h,8\ni,9"]);
    let scratch = topic.workspace(&with("media-type = 'text/csv'"));
    assert_eq!(drain(&scratch, 3), [7, 5, 0, 2]);
    assert_eq!(scratch.rows("T", &[]), "a,1 | b,2 | c,3 | d,4 | \"e,f\",5");
}

#[test]
fn avro_is_read_by_the_schema_that_each_message_names() {
    let schemas = [
        json!({ "type": "record", "name": "R", "fields": [{ "name": "key", "type": "string" }] }),
        json!({ "type": "record", "name": "R", "fields": [
            { "name": "n", "type": ["null", "long"] }, { "name": "key", "type": "string" }] }),
    ];
    let framed = |id: u8, fields: Vec<(&str, Avro)>| {
        let record = Avro::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect());
        let schema = Schema::parse(schemas[usize::from(id)].clone()).unwrap();
        let writer = apache_avro::writer::datum::GenericDatumWriter::builder(&schema).build().unwrap();
        [vec![0, 0, 0, 0, id], writer.write_value_to_vec(record).unwrap()].concat()
    };
    let topic = Topic::mocked(1);
    topic.send(
        0,
        &[
            framed(0, vec![("key", "a".into())]),
            framed(1, vec![("n", Avro::Union(1, Box::new(Avro::Long(2)))), ("key", "b".into())]),
            vec![0, 0, 0, 0, 9, 2, b'c'],
            row("d", 4).into_bytes(),
        ],
    );
    let registry = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("registry-url = 'http://{}', security", registry.server_addr());
    thread::spawn(move || {
        for request in registry.incoming_requests() {
            let id: usize = request.url().strip_prefix("/schemas/ids/").unwrap().parse().unwrap();
            let (status, body) = schemas.get(id).map_or((404, json!({ "error_code": 40403 })), |schema| {
                (200, json!({ "schema": schema.to_string() }))
            });
            request
                .respond(tiny_http::Response::from_string(body.to_string()).with_status_code(status))
                .unwrap();
        }
    });
    let scratch =
        Scratch::with(&topic.pipeline(&with("media-type = 'application/avro'")).replace("security", &url));
    assert_eq!(drain(&scratch, 3), [4, 2, 0, 2]);
    assert_eq!(scratch.rows("T", &[]), "a, | b,2");
    assert!(scratch.ok(&["rejects", "S"]).contains("the registry has no schema 9"));
}

#[test]
fn change_events_update_and_delete_with_their_logical_types_decoded() {
    let columns = json!([
        { "field": "key", "type": "string" },
        { "field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": { "scale": "2" } },
        { "field": "day", "type": "int32", "name": "io.debezium.time.Date" },
        { "field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp" },
        { "field": "notes", "type": "string" },
    ]);
    let event = |op: &str, side: &str, row: serde_json::Value| {
        let schema = json!({ "type": "struct", "fields": [{ "field": "after", "type": "struct", "fields": columns }] });
        json!({ "schema": schema, "payload": { "op": op, side: row } }).to_string()
    };
    let topic = Topic::mocked(1);
    topic.send(
        0,
        &[
            event("r", "after", json!({ "key": "a", "price": "AQ==", "notes": "long" })),
            event("c", "after", json!({ "key": "b" })),
            event(
                "u",
                "after",
                json!({ "key": "a", "price": "/y4=", "day": 19_000, "at": 1_700_000_000_000_001_i64,
                    "notes": "__debezium_unavailable_value" }),
            ),
            event("d", "before", json!({ "key": "b" })),
        ],
    );
    topic.send_keyed(r#"{"key":"b"}"#, None);
    let scratch = topic.workspace(
        r#"
collection.S = { system = "Broker", stream = "$TOPIC", source = "Row", envelope = "debezium" }
source.Row.fields = { key = "string", price = "decimal", day = "date", at = "datetime", notes = "string" }
entity.T.fields = { price = "decimal", day = "date", at = "datetime", notes = "string" }
transform.Row-T = { from = "Row", to = "T", map = { id = "key", price = "price", day = "day", at = "at", notes = "notes" } }
"#,
    );
    assert_eq!(drain(&scratch, 0), [5, 5, 0, 0]);
    assert_eq!(scratch.rows("T", &[]), "a,-2.10,2022-01-08,2023-11-14T22:13:20.000001Z,long");
}

#[test]
fn a_tombstone_deletes_only_where_the_key_gives_the_id() {
    let topic = Topic::mocked(1);
    topic.send_keyed("a", Some(&row("a", 1))).send_keyed("b", Some(&row("b", 2)));
    let (by_key, by_value) = (
        topic.workspace(&ONE_STREAM.replace("id = \"key\"", "id = \"messageKey()\"")),
        topic.workspace(ONE_STREAM),
    );
    drain(&by_key, 0);
    topic.send_keyed("a", None);
    assert_eq!(drain(&by_key, 0), [1, 1, 0, 0]);
    assert_eq!(by_key.rows("T", &[]), "b,2");
    assert_eq!(by_key.ok(&["query", "T", "--count"]), "1\n");
    topic.send_keyed("a", Some(r#"{"key":"a"}"#));
    drain(&by_key, 0);
    assert_eq!(by_key.rows("T", &[]), "a, | b,2", "what came before the delete stays withdrawn");

    let said = by_value.expect(0, &["run", "S", "--until-idle"]);
    assert!(format!("{}{}", said.out, said.err).contains("1 tombstone counted as filtered"));
    assert_eq!(by_value.rows("T", &[]), "a,1 | b,2");
}

#[test]
fn delete_when_withdraws_one_feed_and_needs_only_the_id() {
    let topic = Topic::mocked(1);
    topic.send(0, &[row("a", 1), row("b", 2), row("c", 3)]);
    topic.send(0, &[r#"{"key":"a","gone":true,"n":"?"}"#, r#"{"key":"b","gone":true}"#]);
    let scratch = topic.workspace(
        r#"
system.Files = { kind = "folder", root = "." }
collection.F = { system = "Files", path = "F", source = "Row" }
collection.S = { system = "Broker", stream = "$TOPIC", source = "Row" }
source.Row.fields = { key = "string", n = "int", gone = "boolean" }
canonical.C.fields = { key = "string", n = "int" }
entity.T.fields = { n = "int" }
transform.Row-C = { from = "Row", to = "C", delete-when = "gone", map = { key = "key", n = "n" } }
transform.C-T = { from = "C", to = "T", map = { id = "key", n = "n" } }
"#,
    );
    scratch.write("F/1.csv", "key,n,gone\nb,20,\nd,40,\nd,,true\n").ok(&["run", "F"]);
    assert_eq!(drain(&scratch, 0), [5, 5, 0, 0]);
    assert_eq!(scratch.rows("T", &[]), "b,20 | c,3");
    scratch.ok(&["compact"]);
    assert_eq!(scratch.rows("T", &[]), "b,20 | c,3");
}

#[test]
fn a_position_is_shown_and_moved() {
    let topic = Topic::mocked(2);
    topic.send(0, &[row("a", 1), row("b", 2), row("c", 3)]).send(1, &[row("d", 4)]);
    let scratch = topic.workspace(ONE_STREAM);
    let lags = || -> Vec<_> {
        scratch
            .expect(0, &["positions", "S", "--json"])
            .objects()
            .iter()
            .map(|each| each["lag"].as_i64())
            .collect()
    };
    assert_eq!(lags(), [Some(3), Some(1)]);
    scratch.ok(&["seek", "S", "latest"]);
    scratch.ok(&["seek", "S", "2", "--partition", "0"]);
    assert_eq!(lags(), [Some(1), Some(0)]);
    scratch.refuses(&["seek", "S", "9", "--partition", "0"], "offsets from 0 to 3");
    drain(&scratch, 0);
    assert_eq!(scratch.rows("T", &[]), "c,3");
    scratch.ok(&["seek", "S", "earliest"]);
    assert_eq!(drain(&scratch, 0), [4, 4, 0, 0]);
}

#[test]
fn one_partition_can_be_read_alone() {
    let topic = Topic::mocked(2);
    topic.send(0, &[row("a", 1)]).send(1, &[row("b", 2)]);
    let scratch = topic.workspace(&with("partition = 1"));
    drain(&scratch, 0);
    assert_eq!(scratch.rows("T", &[]), "b,2");
    topic.workspace(&with("partition = 5")).refuses(&["run", "S", "--until-idle"], "no partition");
}

#[test]
fn a_started_stream_outlasts_its_broker_a_changed_mapping_and_its_server() {
    let topic = Topic::mocked(1);
    let (scratch, mock) = (topic.workspace(ONE_STREAM), topic.mock.as_ref().unwrap());
    let arrives = |key: &str, n: i64, stored: i64| {
        topic.send(0, &[row(key, n)]);
        eventually("the message is stored", || scratch.rows("T", &[]).contains(&format!("{key},{stored}")));
    };
    scratch.ok(&["start", "S"]);
    let server = Server::start(&scratch, &[]);
    arrives("a", 1, 1);
    scratch.refuses(&["seek", "S", "earliest"], "pause it first");

    mock.broker_down(1).unwrap();
    eventually("it shows as reconnecting", || scratch.call(&["status"]).out.contains("econnecting"));
    mock.broker_up(1).unwrap();
    arrives("b", 2, 2);

    scratch.apply(&topic.pipeline(&ONE_STREAM.replace("n = \"n\"", "n = \"n * 10\"")));
    eventually("a new run has begun", || scratch.expect(0, &["runs", "--json"]).objects().len() > 1);
    arrives("c", 3, 30);
    server.stop();

    let server = Server::start(&scratch, &[]);
    arrives("d", 4, 40);
    scratch.ok(&["pause", "S"]);
    eventually("it has paused", || scratch.call(&["seek", "S", "latest"]).status == 0);
    topic.send(0, &[row("e", 5)]);
    thread::sleep(Duration::from_millis(700));
    server.stop();
    assert_eq!(scratch.rows("T", &[]), "a,1 | b,2 | c,30 | d,40");
    let runs = scratch.expect(0, &["runs", "--json"]).objects();
    assert_eq!(runs.iter().map(|run| run["read"].as_u64().unwrap()).sum::<u64>(), 4);
}

#[test]
fn a_stream_of_nothing_but_rejects_stops() {
    let topic = Topic::mocked(1);
    topic.send(0, &vec!["not JSON"; 10_000]);
    topic
        .workspace(ONE_STREAM)
        .refuses(&["run", "S", "--until-idle"], "10,000 messages in a row were rejected");
}
