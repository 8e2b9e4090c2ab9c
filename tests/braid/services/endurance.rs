//! A million messages, while braid and the broker are killed. No other test can run meanwhile.

use std::{collections::BTreeMap, process::Command, thread, time::Duration};

use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};

use super::{kafka::new_topic, variable};
use crate::{
    scratch::{Server, eventually},
    topics::{ONE_STREAM, row},
};

const KILLS: i64 = 50;
const EACH_ROUND: i64 = 20_000;

#[test]
#[ignore = "needs .ci/with-services"]
fn every_message_counts_once_through_fifty_kills_and_two_restarts_of_the_broker() {
    let (topic, mut random) = (new_topic(4), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let scratch = topic.workspace(&ONE_STREAM.replace("to = \"T\"", "to = \"T\", delete-when = 'n < 0'"));
    let (mut expected, mut broken) = (BTreeMap::new(), 0);
    for round in 0..KILLS {
        let server = Server::start(&scratch, &[]);
        for n in round * EACH_ROUND..(round + 1) * EACH_ROUND {
            let (id, fate) = (random.random_range(0..300_000), random.random_range(0..1_000));
            let key = format!("{id:06}");
            let value = match fate {
                0 => "{".into(),
                1..20 => row(&key, -1),
                _ => row(&key, n),
            };
            topic.queue(id % 4, None, Some(value.as_bytes()));
            match fate {
                0 => broken += 1,
                1..20 => _ = expected.remove(&key),
                _ => _ = expected.insert(key, n),
            }
        }
        topic.flush();
        if round % 17 == 16 {
            let broker = std::fs::read_to_string(format!("{}/pid", variable("KAFKA_FOLDER"))).unwrap();
            assert!(Command::new("kill").args(["-9", broker.trim()]).status().unwrap().success());
            // The same server has to find the broker again.
            let key = format!("after {round}");
            topic.send(0, &[row(&key, 0)]);
            eventually("it has reconnected", || {
                scratch.rows("T", &["--filter", &format!("id == '{key}'")]).contains(&key)
            });
            expected.insert(key, 0);
        }
        thread::sleep(Duration::from_millis(random.random_range(0..700)));
        drop(server);
    }
    scratch.call(&["run", "S", "--until-idle"]);

    let runs = scratch.expect(0, &["runs", "--json", "--limit", "1000"]).objects();
    let total = |count: &str| runs.iter().map(|run| run[count].as_i64().unwrap()).sum::<i64>();
    let sent = KILLS * EACH_ROUND + 2;
    assert_eq!(["read", "loaded", "rejected"].map(total), [sent, sent - broken, broken]);
    assert!(runs.iter().filter(|run| run["state"] == "interrupted" && run["read"] != 0).count() > 10);
    assert_eq!(
        scratch.expect(0, &["rejects", "S", "--json", "--limit", "10000"]).objects().len() as i64,
        broken
    );
    let expected: Vec<_> = expected.iter().map(|(key, n)| format!("{key},{n}")).collect();
    assert!(scratch.rows("T", &[]) == expected.join(" | "), "the records are not those that were produced");
}
