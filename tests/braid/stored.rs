//! A workspace that each format version wrote keeps opening, whole.

use std::{fs, path::PathBuf, thread};

use serde_json::json;

use crate::{scratch::Scratch, topics::Topic};

const KEY: &str = "the key of the stored workspaces";
const STORE: &str = ".braid/store.redb";

fn file(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/formats", name].iter().collect()
}

/// Writes the store of a new format version. It is run once, by hand, when there is one.
#[test]
#[ignore = "writes a file of the project"]
fn make() {
    let (scratch, topic, model) =
        (Scratch::new(), Topic::mocked(1), tiny_http::Server::http("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", model.server_addr());
    thread::spawn(move || {
        let answer = json!({ "choices": [{ "finish_reason": "stop", "message": { "content": r#"{"who": "Accounts"}"# } }] });
        model.incoming_requests().for_each(|request| {
            request.respond(tiny_http::Response::from_string(answer.to_string())).unwrap()
        });
    });
    let braid = |line: &str| {
        let mut command = scratch.command(&line.split(' ').collect::<Vec<_>>());
        let outcome = command
            .envs([("BRAID_KEY", KEY), ("BROKER", &topic.endpoint), ("MODEL", &endpoint)])
            .output()
            .unwrap();
        assert!(
            matches!(outcome.status.code(), Some(0 | 3)),
            "{line}: {}",
            String::from_utf8_lossy(&outcome.stderr)
        );
    };
    scratch.write("pipeline.toml", fs::read(file("pipeline.toml")).unwrap());
    let rich = r#"{"key": "a", "x": "Ünï", "n": 1, "price": 1.50, "share": 0.25, "day": "2026-03-01", "at": "2026-03-01T09:30:00Z", "extra": {"k": [1]}, "place": {"city": "Oslo"}, "tags": ["p", "q"]}"#;
    let many: String = (0..500)
        .map(|row| {
            format!("{{\"key\": \"row-{row:04}@example.com\", \"x\": \"row-{row:04}\", \"n\": {row}}}\n")
        })
        .collect();
    scratch.write(
        "rows/1.jsonl",
        format!("{rich}\n{{\"key\": \"b\", \"n\": \"bad\"}}\n{{\"key\": \"c\", \"n\": \"worse\"}}\n{many}"),
    );
    scratch
        .write("dump/1.csv", "key,x\nd,dumped\ne,lapsed\nf,kept\n")
        .write("notes/1.txt", "From Accounts\nTotal 12.50\n");
    let items = "CREATE TABLE items (key text, n int); INSERT INTO items VALUES ('t', 7)";
    rusqlite::Connection::open(scratch.path().join("shop.db")).unwrap().execute_batch(items).unwrap();
    topic.send(
        0,
        &[r#"{"key": "s", "n": 9}"#, r#"{"key": "row-0001@example.com", "gone": true}"#, "not JSON"],
    );
    ["apply pipeline.toml", "run --all", r#"correct Rows 1:2 {"key":"b","n":2}"#, "replay Rows", "compact"]
        .into_iter()
        .for_each(braid);
    scratch
        .write(
            "rows/2.jsonl",
            format!(
                "{{\"key\": \"a\", \"x\": \"a\", \"tags\": [\"q\"]}}\n{}",
                many.replace("\"n\": ", "\"n\": 1").replace("n\": 10}", "n\": 0}")
            ),
        )
        .write("dump/2.csv", "key,x\nd,dumped\nf,kept\n");
    braid("run Rows Dump");
    scratch.write("rows/3.jsonl", "{\"key\": \"undone\"}\n");
    ["run Rows", "undo 9", "pause Rows", "backup copy.redb"].into_iter().for_each(braid);
    let packed = zstd::encode_all(fs::File::open(scratch.path().join("copy.redb")).unwrap(), 19).unwrap();
    fs::File::create_new(file("1.redb.zst"))
        .and_then(|mut file| std::io::Write::write_all(&mut file, &packed))
        .unwrap();
}

#[test]
fn format_1_opens_with_its_records_history_rejects_and_secrets() {
    let scratch = Scratch::new();
    scratch
        .write(STORE, zstd::decode_all(fs::File::open(file("1.redb.zst")).unwrap()).unwrap())
        .ok(&["check", "--store"]);
    assert_eq!(
        scratch.rows("Thing", &["--filter", "id == 'a'"]),
        r#"a,a,1,1.50,0.25,2026-03-01,2026-03-01T09:30:00Z,"{""k"":[1]}","{""city"":""Oslo""}","[""q""]""#
    );
    let others = || scratch.rows("Thing", &["--filter", "!startsWith(id, 'row')", "--include", "n"]);
    assert_eq!(others(), "a,1 | b,2 | d, | f, | s,9 | t,7");
    assert_eq!(
        scratch.rows("Thing", &["--filter", "n == 1499", "--include", "x"]),
        "row-0499@example.com,row-0499"
    );
    assert_eq!([scratch.rows("Tag", &[]), scratch.rows("Note", &[])], ["a/q,q", "Accounts,12.50,Accounts"]);
    for (entity, id, origin) in
        [("Thing", "a", "done/1.jsonl"), ("Thing", "s", "offset 0"), ("Note", "Accounts", "notes/1.txt")]
    {
        assert!(scratch.ok(&["why", entity, id]).contains(origin), "{id}");
    }
    assert_eq!(scratch.expect(0, &["rejects", "--json"]).objects().len(), 2);
    assert!(scratch.ok(&["positions", "Table"]).contains('7'));
    assert!(scratch.call(&["status"]).out.contains("Copy"));

    let tested = scratch.command(&["check", "--connect"]).env("BRAID_KEY", KEY).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&tested).contains("connecting to 127.0.0.1:1 failed"));
    for step in [["redo", "9"], ["undo", "8"]] {
        scratch.call(&step);
    }
    scratch.ok(&["compact"]);
    assert_eq!(others(), "a,1 | b,2 | d, | e, | f, | s,9 | t,7 | undone,");
}
