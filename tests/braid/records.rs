//! How rows become records, and what a run promises.

use crate::scratch::{Scratch, TWO_FEEDS};

fn loaded(a: &str, b: &str) -> Scratch {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", a).write("B/1.csv", b).ok(&["run", "A", "B"]);
    scratch
}

fn with_entity_setting(setting: &str) -> String {
    format!("{TWO_FEEDS}entity.T.{setting}")
}

#[test]
fn a_null_withdraws_only_its_own_collections_value_and_absence_changes_nothing() {
    let scratch = loaded("key,x,n\nk,a,1\n", "key,x,n\nk,b,\n");
    assert_eq!(scratch.rows("T", &[]), "k,b,1");
    scratch.write("B/2.jsonl", r#"{"key": "k", "n": 5}"#).ok(&["run", "B"]);
    assert_eq!(scratch.rows("T", &[]), "k,b,5");
    scratch.write("B/3.jsonl", r#"{"key": "k", "x": null}"#).ok(&["run", "B"]);
    assert_eq!(scratch.rows("T", &[]), "k,a,5");
}

#[test]
fn persistence_settings_change_the_records_at_once_and_lose_nothing() {
    let scratch = loaded("key,x,n\nk,a,1\n", "key,x\nk,b\n");
    scratch.apply(&with_entity_setting("persistence = 'replace'"));
    assert_eq!(scratch.rows("T", &[]), "k,b,");
    scratch.apply(&with_entity_setting("merge-include = ['n']"));
    assert_eq!(scratch.rows("T", &[]), "k,a,1");
    scratch.apply(TWO_FEEDS);
    assert_eq!(scratch.rows("T", &["--include", "x,n,meta.collections"]), r#"k,b,1,"[""A"",""B""]""#);
}

#[test]
fn mapped_timestamps_count_only_while_they_are_preserved() {
    let mapped = TWO_FEEDS.replace("id = \"key\"", "id = \"key\", meta.created = \"fromEpochSeconds(n)\"");
    let scratch = Scratch::with(&mapped);
    scratch.write("A/1.csv", "key,n\nk,60\nk,120\n").ok(&["run", "A"]);
    assert_eq!(scratch.rows("T", &["--filter", "meta.created < '2000-01-01'"]), "");
    scratch.apply(&format!("{mapped}entity.T.preserve-metadata-timestamps = true"));
    assert_eq!(scratch.rows("T", &["--include", "meta.created"]), "k,1970-01-01T00:01:00Z");
}

#[test]
fn a_run_takes_new_and_changed_files_and_touching_one_loads_nothing() {
    let scratch = loaded("key,x\nk,a\nl,a\n", "key\n");
    assert_eq!(scratch.write("A/1.csv", "key,x\nk,a\nl,a\n").run(0, &["A"]), [0; 4]);
    assert_eq!(scratch.write("A/1.csv", "key,x\nk,b\nm,b\n").run(0, &["A"]), [2, 2, 0, 0]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "k,b | l,a | m,b");
}

#[test]
fn a_file_that_is_moved_is_not_loaded_again() {
    let scratch = loaded("key,x\nk,stale\n", "key\n");
    scratch.write("A/done/2.csv", "key,x\nk,corrected\n").ok(&["run", "A"]);
    std::fs::rename(scratch.path().join("A/1.csv"), scratch.path().join("A/done/1.csv")).unwrap();
    assert_eq!([scratch.run(0, &["A"])[0], scratch.run(0, &["A", "--reprocess"])[0]], [0, 2]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "k,corrected");
}

#[test]
fn reprocessing_leaves_no_orphans_and_files_keep_their_order() {
    let scratch = loaded("key,x\nK,january\n", "key,x\nother,b\n");
    scratch.write("A/2.csv", "key,x\nk,february\n").ok(&["run", "A"]);
    scratch.apply(&TWO_FEEDS.replace("id = \"key\"", "id = \"lowerCase(key)\""));
    assert!(scratch.expect(0, &["run", "A"]).err.contains("the mapping has changed since 2 files loaded"));
    scratch.ok(&["run", "A", "--reprocess", "--file", "1.csv"]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "k,february | other,b");
}

#[test]
fn compaction_keeps_what_reprocessing_a_later_file_would_uncover() {
    let scratch = Scratch::with(TWO_FEEDS);
    for month in 1..=15 {
        scratch
            .write(
                &format!("A/{month}.csv"),
                format!("key,n\n{},{month}\n", if month <= 3 { "k" } else { "other" }),
            )
            .ok(&["run", "A"]);
    }
    scratch.ok(&["compact"]);
    scratch.apply(&TWO_FEEDS.replace("map = {", "filter = 'n != 3', map = {"));
    scratch.ok(&["run", "A", "--reprocess", "--file", "3.csv"]);
    assert_eq!(scratch.rows("T", &["--include", "n"]), "k,2 | other,15");
}

#[test]
fn with_row_ids_a_changed_file_replaces_its_earlier_version_even_after_a_rename() {
    let by_row = TWO_FEEDS.replace("id = \"key\"", "id = \"rowId()\"");
    let scratch = Scratch::with(&by_row);
    scratch.write("A/1.csv", "x\na\nb\n").ok(&["run", "A"]);
    scratch.apply(&by_row.replace("collection.A = {", "collection.C = { was = 'A',"));
    scratch.write("A/1.csv", "x\nc\n").ok(&["run", "C"]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "A/A/1.csv#000000001,c");
}

const FAN_OUT: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.A = { system = "Files", path = "A", source = "Row" }
source.Row.fields = { a = "string", b = "string", n = "int", unread = "date" }
canonical.Shared.fields = { key = "string", n = "int" }
entity.Plain.fields = { n = "int" }
entity.Inverse.fields = { n = "double" }
transform.In = { from = "Row", to = "Shared", filter = "a != 'skip'", map = { key = "concat(a, '-', b)", n = "n" } }
transform.ToPlain = { from = "Shared", to = "Plain", map = { id = "key", n = "n" } }
transform.ToInverse = { from = "Shared", to = "Inverse", map = { id = "upperCase(key)", n = "1 / n" } }
"#;

#[test]
fn a_bad_row_is_kept_with_its_cause_and_reaches_no_branch() {
    let scratch = Scratch::with(FAN_OUT);
    scratch.write("A/1.csv", "a,b,n,unread\np,q,4,soon\nskip,q,1,\np,zero,0,\np,,2,\n\np,r,many,\n");
    assert_eq!(scratch.run(3, &["A"]), [5, 1, 1, 3]);
    assert_eq!([scratch.rows("Plain", &[]), scratch.rows("Inverse", &[])], ["p-q,4", "P-Q,0.25"]);
    insta::assert_snapshot!(scratch.ok(&["rejects"]), @r"
    1:3  A: A/1.csv, line 4, ToInverse.n: division by zero
        p,zero,0,
    1:4  A: A/1.csv, line 5, Plain.id: a part of the id `p-` is null, so different rows could share it
        p,,2,
    1:5  A: A/1.csv, line 7, Row.n: `many` is not a number
        p,r,many,
    ");
    scratch.apply(&FAN_OUT.replace("1 / n", "try(1 / n, null)"));
    scratch.run(3, &["A", "--reprocess"]);
    assert_eq!(scratch.expect(0, &["rejects", "--json"]).objects().len(), 2);
}

#[test]
fn a_file_that_fails_stores_nothing_and_the_others_load() {
    let scratch = Scratch::with(TWO_FEEDS);
    let mostly_bad = format!("key,n\nbad,1\n{}", "k,x\n".repeat(101));
    let long = format!("key,x\n{}k,\"open\n", "quote,some text\n".repeat(50_000));
    scratch
        .write("A/1.csv", "key\ngood\n")
        .write("A/2.csv", mostly_bad)
        .write("A/3.csv", long)
        .write("A/4.csv", "x,n\na,1\n");
    let err = scratch.expect(1, &["run", "A"]).err;
    for cause in [
        "2.csv was not loaded: 101 of its 102 rows",
        "3.csv was not loaded: the quote that opens on line 50002",
        "4.csv was not loaded: there is no column `key`",
    ] {
        assert!(err.contains(cause), "{err}");
    }
    assert_eq!((scratch.rows("T", &[]), scratch.ok(&["rejects"])), ("good,,".into(), String::new()));
    scratch.ok(&["compact"]);
    assert_eq!(scratch.rows("T", &[]), "good,,");
}

#[test]
fn a_dry_run_counts_and_leaves_no_trace() {
    let scratch = Scratch::with(TWO_FEEDS);
    assert_eq!(scratch.write("A/1.csv", "key,n\nk,1\nl,x\n").run(3, &["A", "--dry-run"]), [2, 1, 0, 1]);
    assert_eq!(
        [scratch.rows("T", &[]), scratch.ok(&["runs", "--json"]), scratch.ok(&["rejects"])],
        ["", "", ""]
    );
}

#[test]
fn a_small_commit_size_gives_the_same_records() {
    let rows: String = (0..50).map(|row| format!("k{},{row}\n", row % 7)).collect();
    let [usual, small] = [TWO_FEEDS.into(), with_entity_setting("commit-size = 3")].map(|pipeline| {
        let scratch = Scratch::with(&pipeline);
        scratch.write("A/1.csv", format!("key,n\n{rows}")).ok(&["run", "A"]);
        scratch.rows("T", &["--include", "n"])
    });
    assert_eq!([usual, small], ["k0,49 | k1,43 | k2,44 | k3,45 | k4,46 | k5,47 | k6,48"; 2]);
}
