//! `apply`, `dump` and `check`.

use crate::scratch::{Scratch, TWO_FEEDS};

fn loaded() -> Scratch {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", "key,x,n\nk,a,1\n").write("B/1.csv", "key,x\nl,b\n").ok(&["run", "--all"]);
    scratch
}

#[test]
fn applying_a_dump_changes_nothing_wherever_it_is_kept() {
    let scratch = loaded();
    scratch.write("elsewhere/dump.toml", scratch.ok(&["dump"])).ok(&["dump", "-o", "here.toml"]);
    assert_eq!(
        [scratch.ok(&["apply", "elsewhere/dump.toml"]), scratch.ok(&["apply", "here.toml"])],
        ["", ""]
    );
    assert!(std::fs::read_to_string(scratch.path().join("here.toml")).unwrap().contains("root = \".\""));
}

#[test]
fn line_ends_are_not_part_of_a_script() {
    let scripted = "transform.S = { from = 'Row', to = 'T', script = '''\nfn transform(row) {\n#{ id: row.key }\n}\n''' }\n";
    let scratch = loaded();
    assert!(scratch.apply(scripted).contains("`S`"));
    assert_eq!(scratch.apply(&scripted.replace('\n', "\r\n")), "");
}

#[test]
fn an_invalid_file_is_refused_whole_with_the_cause_and_creates_no_workspace() {
    for (from, to, why) in [
        ("path = \"A\"", "pth = \"A\"", "no such key `pth`; did you mean `path`?"),
        ("path = \"A\"", "path = \"../A\"", "stays within it"),
        ("n = \"int\" }\nentity", "n = \"integer\" }\nentity", "line 5: no such type `integer`"),
        ("n = \"n\"", "n = \"x\"", "n = x: expected int, but this is string; use toInt()"),
        ("to = \"T\"", "to = \"Row\"", "has to lead to a canonical or an entity"),
        ("kind = \"folder\"", "kind = \"foldr\"", "did you mean `folder`?"),
        (
            "entity.T",
            "canonical.C.fields = {}\ntransform.Loop = { from = 'C', to = 'C' }\nentity.T",
            "cycle: C → C",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write("p.toml", TWO_FEEDS.replace(from, to)).refuses(&["apply", "p.toml"], why);
        scratch.refuses(&["check", "p.toml"], why);
        scratch.refuses(&["dump"], "there is no workspace");
    }
}

#[test]
fn an_unfinished_branch_is_saved_and_its_run_names_the_missing_piece() {
    let scratch =
        Scratch::with(&TWO_FEEDS.replace("id = \"key\", ", "").replace("\"B\", source = \"Row\"", "\"B\""));
    scratch.refuses(&["run", "A"], "doesn't map `id`");
    scratch.refuses(&["run", "B"], "it has no source");
}

#[test]
fn data_follows_a_rename_and_a_wider_type() {
    let scratch = loaded();
    let renamed = "entity.U = { was = 'T', fields = { y = { type = 'string', was = 'x' }, x = 'string', n = 'decimal' } }";
    assert!(scratch.apply(renamed).contains("renamed entity `T` to `U`"));
    assert_eq!(scratch.apply(renamed), "");
    scratch.write("A/2.csv", "key,x\nm,c\n").ok(&["run", "A"]);
    assert_eq!(scratch.rows("U", &[]), "k,a,,1 | l,b,, | m,c,,");
}

#[test]
fn expressions_and_scripts_follow_a_renamed_field() {
    let script = "transform.Again = { from = 'Row', to = 'T', script = 'fn transform(row) { #{ id: row.key, x: `${row.x}!` } }' }";
    let scratch = Scratch::with(&format!("{TWO_FEEDS}{script}"));
    scratch
        .apply("source.Row.fields = { key = 'string', 'an x' = { type = 'string', was = 'x' }, n = 'int' }");
    let dump = scratch.ok(&["dump"]);
    assert!(dump.contains("x = \"`an x`\"") && dump.contains(r#"x: `${row["an x"]}!`"#), "{dump}");
}

#[test]
fn a_renamed_source_field_still_finds_its_column_and_its_key() {
    let scratch = loaded();
    scratch.apply("source.Row.fields = { key = 'string', y = { type = 'string', was = 'x' }, n = 'int' }");
    scratch.write("A/2.jsonl", r#"{"key": "m", "x": "c"}"#).ok(&["run", "A", "--reprocess"]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "k,a | l,b | m,c");
}

#[test]
fn a_rename_that_a_script_may_not_follow_gets_a_warning() {
    let script = "transform.Again = { from = 'Row', to = 'T', script = 'fn transform(row) { let r = row; #{ id: r.key, x: r.x } }' }";
    let scratch = Scratch::with(&format!("{TWO_FEEDS}{script}"));
    scratch.write(
        "p.toml",
        "source.Row.fields = { key = 'string', y = { type = 'string', was = 'x' }, n = 'int' }",
    );
    assert!(
        scratch.expect(0, &["apply", "p.toml"]).err.contains("`Again` may still use the old name of `x`")
    );
}

#[test]
fn dropping_stored_data_needs_force() {
    let without_b: String =
        TWO_FEEDS.lines().filter(|line| !line.starts_with("collection.B")).collect::<Vec<_>>().join("\n");
    for (pipeline, loss, left) in [
        (TWO_FEEDS.replace("n = \"int\"", "n = \"date\""), "the 1 value of `T.n`", "k,a, | l,b,"),
        (without_b, "what collection `B` loaded from 1 file", "k,a,1"),
    ] {
        let scratch = loaded();
        scratch.write("p.toml", pipeline).refuses(&["apply", "p.toml", "--prune"], loss);
        assert!(scratch.ok(&["apply", "p.toml", "--prune", "--dry-run"]).contains(loss));
        assert_eq!(scratch.rows("T", &[]), "k,a,1 | l,b,");
        scratch.ok(&["apply", "p.toml", "--prune", "--force"]);
        assert_eq!(scratch.rows("T", &[]), left);
    }
}

#[test]
fn a_setting_can_come_from_the_environment() {
    let scratch = Scratch::with(&TWO_FEEDS.replace("root = \".\"", "root = \"env:BRAID_TEST_ROOT\""));
    scratch.write("deep/A/1.csv", "key\nk\n").refuses(&["run", "A"], "BRAID_TEST_ROOT, which is not set");
    assert!(scratch.command(&["run", "A"]).env("BRAID_TEST_ROOT", "deep").output().unwrap().status.success());
    assert!(scratch.ok(&["dump"]).contains("env:BRAID_TEST_ROOT"));
}

#[test]
fn what_spark_cannot_do_is_refused_before_a_job_starts() {
    let scratch = Scratch::with(&TWO_FEEDS.replace("path = \"B\",", "path = \"B\", snapshot = 'newest',"));
    scratch.write("A/1.csv", "key,n\na,1\n").write("mine/T/notes.txt", "mine");
    let on_spark = |more: &[&'static str]| [&["run", "--engine", "spark", "--output"], more].concat();
    scratch
        .refuses(&on_spark(&["out", "A", "B"]), "`B` cannot run on Spark, which doesn't support snapshots");
    scratch.refuses(&on_spark(&["mine", "A"]), "has files that braid didn't write");
    scratch.refuses(&on_spark(&["out", "A", "--master", "spark://127.0.0.1:1"]), "doesn't answer");
    let without =
        scratch.command(&on_spark(&["out", "A"])).env("SPARK_HOME", scratch.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&without.stderr).contains("install Spark 4"));
}
