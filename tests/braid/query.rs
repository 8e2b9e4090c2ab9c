//! `query`.

use std::{io::Read, process::Stdio};

use crate::scratch::{Scratch, TWO_FEEDS};

/// 30,000 records in several segments. `n` is the id's number, scrambled, and null for the first.
fn large() -> Scratch {
    let scratch = Scratch::with(TWO_FEEDS);
    for part in 0..3 {
        let rows: String = (0..30_000)
            .filter(|id| id % 3 == part)
            .map(|id| {
                format!(
                    "k{id:05},{}\n",
                    if id == 0 { String::new() } else { (id * 7919 % 30_000 - 15_000).to_string() }
                )
            })
            .collect();
        scratch.write(&format!("A/{part}.csv"), format!("key,n\n{rows}")).ok(&["run", "A"]);
    }
    scratch
}

#[test]
fn records_are_filtered_ordered_and_limited_across_segments() {
    let scratch = large();
    let numbers = |options: &[&str]| -> Vec<Option<i64>> {
        scratch
            .expect(0, &[&["query", "T", "--json"], options].concat())
            .objects()
            .iter()
            .map(|record| record["n"].as_i64())
            .collect()
    };
    let ascending: Vec<_> = (-14_999..15_000).map(Some).chain([None]).collect();
    assert_eq!(numbers(&["--order-by", "n"]), ascending);
    assert_eq!(numbers(&["--order-by", "n", "--desc", "--limit", "2"]), [Some(14_999), Some(14_998)]);
    assert_eq!(scratch.rows("T", &["--desc", "--limit", "2", "--include", "id"]), "k29999 | k29998");
    for (filter, count) in [
        ("startsWith(id, 'k1') && id <= 'k10004'", "5\n"),
        ("id == 'k00007' || id > 'k29997'", "3\n"),
        ("n < 0", "14999\n"),
        ("id == 'nobody'", "0\n"),
    ] {
        assert_eq!(scratch.ok(&["query", "T", "--count", "--filter", filter]), count, "{filter}");
    }

    let mut child =
        scratch.command(&["query", "T"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0), "a closed pipe ends quietly");
}

#[test]
fn text_stays_text_in_every_format() {
    let scratch = Scratch::with(TWO_FEEDS);
    let values = ["=1+1", "+44 (0) 20", "@SUM(A1)", "a,\"b\"\nc", "\x1b[2J", ""];
    let rows: Vec<_> = values
        .iter()
        .zip(0..)
        .map(|(x, key)| serde_json::json!({ "key": key, "x": x }).to_string())
        .collect();
    scratch.write("A/1.jsonl", rows.join("\n")).ok(&["run", "A"]);
    let cells = |options: &[&str]| -> Vec<String> {
        let text = scratch.ok(&[&["query", "T", "--format", "csv"], options].concat());
        csv::Reader::from_reader(text.as_bytes())
            .records()
            .map(|record| record.unwrap()[1].to_owned())
            .collect()
    };
    assert_eq!(cells(&["--verbatim"]), values);
    assert_eq!(cells(&[])[..3], ["'=1+1", "+44 (0) 20", "'@SUM(A1)"]);
    assert!(scratch.ok(&["query", "T"]).contains("␛[2J"));
}

#[test]
fn a_mistake_gets_the_nearest_name() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.refuses(&["query", "Row"], "`Row` is a source, which stores no records");
    scratch.refuses(&["query", "t"], "did you mean `T`?");
    assert!(
        scratch.expect(2, &["query", "T", "--filter", "nme == 'a'"]).err.contains("did you mean `name`?")
    );
}
