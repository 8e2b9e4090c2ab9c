//! Which files a run takes, what becomes of them, and what `status` says about it.

use serde_json::json;

use crate::scratch::{Scratch, TWO_FEEDS};

pub fn with_settings(settings: &str) -> String {
    TWO_FEEDS.replace(r#"path = "A","#, &format!(r#"path = "A", {settings},"#))
}

#[test]
fn a_file_that_fails_is_tried_again_once_it_changes_or_on_request() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/bad.csv", "key,x,n\n\"a,1,1\n").write("A/good.csv", "key,x,n\nb,2,2\n");
    assert_eq!(scratch.run(1, &["A"]), [1, 1, 0, 0]);
    assert!(scratch.expect(0, &["run", "A"]).err.contains("after failing earlier: `A/bad.csv`"));
    assert!(scratch.expect(1, &["status"]).out.contains("! A: 1 file could not be loaded: `A/bad.csv`"));
    scratch.refuses(&["run", "A", "--retry"], "never closed");
    scratch.refuses(&["run", "A", "--file", "bad.csv"], "never closed");
    assert_eq!(scratch.write("A/bad.csv", "key,x,n\na,1,1\n").run(0, &["A"]), [1, 1, 0, 0]);
    assert_eq!(scratch.expect(0, &["status", "--json"]).objects()[0]["state"], "ok");
}

#[test]
fn sync_counts_the_files_that_match_and_loads_none() {
    let scratch = Scratch::with(&with_settings(r#"pattern = "*.csv""#));
    scratch
        .write("A/1.CSV", "key\na\n")
        .write("A/deep/2.csv", "key\nb\n")
        .write("A/notes.txt", "hello")
        .write("A/3.csv.part", "key\nc\n");
    assert_eq!(scratch.ok(&["sync", "A"]), "A: 2 files, 2 to load, 0 failed\n");
    assert_eq!(scratch.expect(0, &["status", "--json"]).objects()[0]["awaitingFiles"], 2);
    assert_eq!(scratch.rows("T", &[]), "");
}

#[test]
fn archived_files_keep_their_rows_and_their_order_and_can_be_reprocessed() {
    let pipeline = with_settings(r#"archive = "A/done""#).replace(r#"id = "key""#, r#"id = "rowId()""#);
    let scratch = Scratch::with(&pipeline);
    for day in ["mon", "tue"] {
        assert_eq!(
            scratch.write("A/eu/daily.csv", format!("key,x,n\na,{day},1\n")).run(0, &["A"]),
            [1, 1, 0, 0]
        );
    }
    scratch.write("A/bad.csv", "key,x,n\n\"").expect(1, &["run", "A"]);
    let is_there = |path: &str| scratch.path().join(path).exists();
    assert_eq!(
        ["A/eu/daily.csv", "A/done/eu/daily.csv", "A/done/eu/daily_2.csv", "A/bad.csv"].map(is_there),
        [false, true, true, true]
    );
    assert_eq!(
        scratch.rows("T", &[]),
        "A/A/eu/daily.csv#000000001,mon,1 | A/A/eu/daily.csv~2#000000001,tue,1"
    );

    std::fs::remove_file(scratch.path().join("A/bad.csv")).unwrap();
    scratch.apply(&pipeline.replace(r#"x = "x""#, r#"x = "upperCase(x)""#));
    assert_eq!(scratch.run(0, &["A", "--reprocess"]), [2, 2, 0, 0]);
    assert_eq!(
        scratch.rows("T", &[]),
        "A/A/eu/daily.csv#000000001,MON,1 | A/A/eu/daily.csv~2#000000001,TUE,1"
    );
    scratch.apply(&with_settings(r#"archive = "A/done""#));
    scratch.ok(&["run", "A", "--reprocess"]);
    assert_eq!(scratch.rows("T", &[]), "a,tue,1");
    scratch
        .write("pipeline.toml", with_settings(r#"archive = "A""#))
        .refuses(&["apply", "pipeline.toml"], "lies within `archive`");
}

#[test]
fn a_file_that_could_not_be_archived_is_moved_by_the_next_run_and_not_loaded_again() {
    let scratch = Scratch::with(&with_settings(r#"archive = "done""#));
    scratch
        .write("done", "in the way")
        .write("A/1.csv", "key,x,n\na,b,1\n")
        .refuses(&["run", "A"], "not all could be archived");
    std::fs::remove_file(scratch.path().join("done")).unwrap();
    assert_eq!(scratch.run(0, &["A"]), [0; 4]);
    assert!(scratch.path().join("done/1.csv").exists() && !scratch.path().join("A/1.csv").exists());
}

#[test]
fn drift_stays_in_view_until_it_is_accepted() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", "key,x,n,Due date\na,b,1,2024-03-25\n").ok(&["run", "A"]);
    scratch.write("A/2.csv", "key,x\nc,d\n").ok(&["run", "A"]);
    let attention =
        json!({ "drift": "the source has no field for `Due date`, and a file has no column for `n`" });
    assert_eq!(scratch.expect(1, &["status", "--json"]).objects()[0]["attention"], attention);
    scratch.ok(&["accept", "A", "--dry-run"]);
    scratch.expect(1, &["status"]);
    scratch.ok(&["accept", "A"]);
    assert!(scratch.ok(&["dump"]).contains(r#"dueDate = { type = "date", alias = "Due date" }"#));
    scratch.ok(&["status"]);
}

#[test]
fn import_takes_a_folder_or_a_glob_and_later_finds_what_is_new() {
    let scratch = Scratch::new();
    scratch
        .write("in/a/1.csv", "id,n\n1,1\n")
        .write("in/b/2.csv", "ID;n;x\n2;2,5;y\n")
        .write("in/b/3.json", r#"{"id": 3}"#);
    scratch.ok(&["import", "in/*/*.csv", "--entity", "Some"]);
    scratch.ok(&["import", "in", "--entity", "All"]);
    assert_eq!(
        [scratch.rows("Some", &[]), scratch.rows("All", &[])],
        ["1,1, | 2,2.5,y", "1,1, | 2,2.5,y | 3,,"]
    );
    assert_eq!(scratch.write("in/c/4.csv", "id,n\n4,4\n").run(0, &["In"]), [1, 1, 0, 0]);
    scratch.refuses(&["import", "in/*.xml", "--entity", "None"], "no file is there");
    assert!(
        scratch
            .expect(2, &["import", "in/a/1.csv", "in/b/2.csv", "--entity", "Two"])
            .err
            .contains("in quotes")
    );
}

#[test]
fn a_single_file_that_has_been_archived_is_not_missed() {
    let scratch =
        Scratch::with(&TWO_FEEDS.replace(r#"path = "A","#, r#"path = "A/daily.csv", archive = "done","#));
    scratch.write("A/daily.csv", "key,x,n\na,b,1\n").ok(&["run", "A"]);
    assert_eq!(scratch.run(0, &["A"]), [0; 4]);
    let shared = TWO_FEEDS.replace(r#"path = "B","#, r#"path = "A", archive = "done","#);
    assert!(
        scratch
            .write("pipeline.toml", shared)
            .expect(0, &["apply", "pipeline.toml"])
            .err
            .contains("`B` archives files that `A` reads too")
    );
}
