//! Kinesis, against kinesalite.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::{unique, variable};
use crate::{
    scratch::{Scratch, Server, eventually},
    story::{Studio, tell_the_stream_story},
    topics::{ONE_STREAM, row},
};

/// Its calls are made by curl.
struct Stream(String);

impl Stream {
    fn new() -> Self {
        let stream = Self(unique(&Scratch::new()));
        stream.change("CreateStream", json!({ "ShardCount": 1 }));
        stream
    }

    fn call(&self, operation: &str, mut body: Value) -> Value {
        body["StreamName"] = self.0.as_str().into();
        let output = Command::new("curl")
            .args(["-sS", "--aws-sigv4", "aws:amz:us-east-1:kinesis", "-u", "tester:tester-secret"])
            .args(["-H", "content-type: application/x-amz-json-1.1"])
            .args(["-H", &format!("x-amz-target: Kinesis_20131202.{operation}")])
            .args(["-d", &body.to_string(), &variable("KINESIS")])
            .output()
            .unwrap();
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        assert!(output.status.success() && reply["__type"].is_null(), "{operation}: {reply}");
        reply
    }

    fn change(&self, operation: &str, body: Value) {
        self.call(operation, body);
        eventually("the stream is active", || {
            self.call("DescribeStream", json!({}))["StreamDescription"]["StreamStatus"] == "ACTIVE"
        });
    }

    fn split(&self) {
        let middle = (1_u128 << 127).to_string();
        self.change(
            "SplitShard",
            json!({ "ShardToSplit": "shardId-000000000000", "NewStartingHashKey": middle }),
        );
    }

    fn put<T: AsRef<[u8]>>(&self, records: impl IntoIterator<Item = (String, T)>) {
        let records: Vec<_> = records
            .into_iter()
            .map(|(key, data)| json!({ "PartitionKey": key, "Data": BASE64_STANDARD.encode(data) }))
            .collect();
        assert_eq!(self.call("PutRecords", json!({ "Records": records }))["FailedRecordCount"], 0);
    }

    fn workspace(&self) -> Scratch {
        Scratch::with(&format!(
            "system.Broker = {{ kind = 'kinesis', region = 'us-east-1', endpoint = '{}', access-key-id = 'tester', secret-access-key = 'tester-secret' }}\n{}",
            variable("KINESIS"),
            ONE_STREAM.replace("$TOPIC", &self.0)
        ))
    }
}

#[test]
#[ignore = "needs .ci/with-services"]
fn the_story_with_a_shard_split_on_the_way() {
    let (stream, calls) = (Stream::new(), std::cell::Cell::new(0));
    let produce = |lines: &str| {
        if calls.replace(calls.get() + 1) == 1 {
            stream.split();
        }
        stream.put(lines.lines().map(|line| (line.to_owned(), line)));
    };
    let connect = |studio: &mut Studio| {
        studio
            .press("jjjjjj\r", "Region")
            .press(&format!("\rus-east-1\t{}\r", variable("KINESIS")), "Secret access key");
        studio.press("\rtester\rtester-secret\r", "(hidden)");
    };
    tell_the_stream_story(&stream.0, &connect, &produce);
}

#[test]
#[ignore = "needs .ci/with-services"]
fn a_keys_records_keep_their_order_through_a_split_and_a_merge() {
    let stream = Stream::new();
    let round = |n: i64| stream.put((0..40).map(|key| (key.to_string(), row(&key.to_string(), n))));
    let (following, late) = (stream.workspace(), stream.workspace());
    let server = Server::start(&following, &[]);
    (1..=5).for_each(round);
    stream.split();
    round(6);
    stream.change(
        "MergeShards",
        json!({ "ShardToMerge": "shardId-000000000001", "AdjacentShardToMerge": "shardId-000000000002" }),
    );
    round(7);
    let is_last = |scratch: &Scratch| scratch.ok(&["query", "T", "--count", "--filter", "n == 7"]) == "40\n";
    eventually("the last round is stored", || is_last(&following));
    server.stop();
    assert_eq!(late.run(0, &["S", "--until-idle"]), [280, 280, 0, 0]);
    assert_eq!(late.run(0, &["S", "--until-idle"]), [0; 4]);
    assert!(is_last(&late));
}

#[test]
#[ignore = "needs .ci/with-services"]
fn records_that_the_producer_library_packed_are_unpacked_and_a_new_stream_of_the_same_name_is_noticed() {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let record = |data: String| field(3, &[vec![8, 0], field(3, data.as_bytes())].concat());
    let body = [field(1, b"key"), record(row("a", 1)), record(row("b", 2))].concat();
    let stream = Stream::new();
    stream.put([("key".into(), [&[0xf3, 0x89, 0x9a, 0xc2], &body[..], &Md5::digest(&body)].concat())]);
    let scratch = stream.workspace();
    assert_eq!(scratch.run(0, &["S", "--until-idle"]), [2, 2, 0, 0]);

    stream.call("DeleteStream", json!({}));
    eventually("it is gone", || !stream.call("ListStreams", json!({})).to_string().contains(&stream.0));
    // The time that a stream was made is given in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    stream.change("CreateStream", json!({ "ShardCount": 1 }));
    scratch.refuses(&["run", "S", "--until-idle"], "has been made anew");
}
