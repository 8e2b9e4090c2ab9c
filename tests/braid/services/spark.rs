//! Runs on a Spark cluster with two real executors, beside the embedded engine.

use std::{
    fs,
    process::{Command, Stdio},
};

use super::buckets::{connect, s3, upload};
use crate::{
    scratch::{Outcome, Scratch, TWO_FEEDS, eventually},
    story::Studio,
};

const PIPELINE: &str = r#"
collection.A = { system = "Files", path = "A", source = "Row" }
collection.B = { system = "Files", path = "B", source = "Row" }
source.Row.fields = { key = "string", x = "string", price = "decimal", tags = "string" }
canonical.Any.fields = { key = "string", x = "string", price = "decimal", tags = "[string]" }
entity.T.fields = { x = { type = "string", survivorship = { prefer = ["A"] } }, price = "decimal" }
entity.Last = { persistence = "replace", fields = { x = "string", price = "decimal" } }
entity.Tag.fields = { tag = "string" }
entity.Line.fields = { key = "string" }
transform.In = { from = "Row", to = "Any", map = { key = "key", x = "x", price = "price", tags = "split(tags, ' ')" } }
transform.Merged = { from = "Any", to = "T", delete-when = "x == 'gone'", map = { id = "key", x = "x", price = "price" } }
transform.Scripted = { from = "Any", to = "Last", filter = "exists(tags)", script = "fn transform(row) { #{ id: row.key, x: row.x, price: row.price } }" }
transform.Tags = { from = "Any", to = "Tag", each = "tags", parent = "key", map = { id = "item", tag = "item" } }
transform.Lines = { from = "Row", to = "Line", map = { id = "rowId()", key = "key" } }
"#;

/// Rows with quoted line breaks, repeated ids, deletes and rejects, and one with a long decimal.
fn rows(seed: usize, count: usize) -> String {
    let row = |row: usize| {
        let x =
            if row % 97 == seed { "gone".into() } else { format!("\"{seed}\n{row} {}\"", "·".repeat(60)) };
        let price = match row % 5_000 {
            7 => "bad".into(),
            _ if row == 11 => "0.123456".into(),
            _ if row.is_multiple_of(3) => String::new(),
            _ => format!("{row}.{seed}"),
        };
        format!(
            "k{},{x},{price},{}\n",
            (row * 7 + seed) % (count * 2 / 3),
            if row.is_multiple_of(9) { format!("t{seed} u{}", row % 4) } else { String::new() }
        )
    };
    format!("key,x,price,tags\n{}", (0..count).map(row).collect::<String>())
}

fn on_spark(scratch: &Scratch, output: &str, more: &[&str]) -> Command {
    let own = [
        "run",
        "--all",
        "--json",
        "--engine",
        "spark",
        "--master",
        "local-cluster[2,1,1024]",
        "--output",
        output,
    ];
    let mut command = scratch.command(
        &[
            &own,
            more,
            &[
                "--",
                "--conf",
                "spark.ui.enabled=false",
                "--conf",
                "spark.eventLog.enabled=true",
                "--conf",
                "spark.eventLog.compress=false",
                "--conf",
            ],
        ]
        .concat(),
    );
    command
        .arg(format!("spark.eventLog.dir={}", scratch.config.path().display()))
        .env("SPARK_LOCAL_IP", "127.0.0.1");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn counts(outcome: &Outcome) -> Vec<[u64; 5]> {
    outcome
        .objects()
        .iter()
        .map(|run| {
            ["files", "read", "loaded", "filtered", "rejected"].map(|count| run[count].as_u64().unwrap())
        })
        .collect()
}

/// DuckDB compares each entity in `folder` with the embedded engine's.
fn assert_same_records(scratch: &Scratch, folder: &str) {
    for entity in ["T", "Last", "Tag", "Line"] {
        scratch.ok(&["query", entity, "-o", "own.parquet"]);
        let (own, other) = ("FROM 'own.parquet'", format!("FROM '{folder}/{entity}/*.parquet'"));
        let query = format!(
            "SELECT (SELECT count(*) > 9 {own}), count(*) FROM (({own} EXCEPT ALL {other}) UNION ALL ({other} EXCEPT ALL {own}))"
        );
        let python = Command::new("python3")
            .args(["-c", "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall()[0])", &query])
            .current_dir(scratch.path())
            .output();
        assert_eq!(Outcome::from(python.unwrap()).out, "(True, 0)\n", "{entity}");
    }
}

/// The id and the parent of each process whose command line has these words.
fn processes(words: &str) -> Vec<(u32, u32)> {
    let process = |entry: fs::DirEntry| {
        let (line, facts) = (
            fs::read(entry.path().join("cmdline")).ok()?,
            fs::read_to_string(entry.path().join("stat")).ok()?,
        );
        let parent = facts.rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()?;
        String::from_utf8_lossy(&line)
            .replace('\0', " ")
            .contains(words)
            .then_some((entry.file_name().to_str()?.parse().ok()?, parent))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}

/// Kills an executor of the job that `braid` started, once a task is done and another is under way.
fn kill_an_executor(scratch: &Scratch, braid: u32) {
    let ancestors = |id| {
        let parents: std::collections::HashMap<_, _> = processes("").into_iter().collect();
        std::iter::successors(Some(id), |id| parents.get(id).copied()).collect::<Vec<_>>()
    };
    let has_progress = || {
        let reports = fs::read_dir(scratch.path().join(".braid/leases"))
            .unwrap()
            .flatten()
            .filter_map(|entry| fs::read(entry.path()).ok());
        reports
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .any(|text| text.contains("\"bytes\":") && !text.contains("\"bytes\":0"))
    };
    eventually("a task was done", has_progress);
    eventually("an executor was killed", || {
        let lines = processes("job.json ")
            .into_iter()
            .map(|(id, _)| ancestors(id))
            .find(|line| line.contains(&braid));
        let executor = processes("CoarseGrainedExecutorBackend")
            .into_iter()
            .find(|(id, _)| lines.iter().flatten().any(|each| each == id));
        assert_eq!(
            processes("tester-secret").iter().filter(|(id, _)| ancestors(*id).contains(&braid)).count(),
            0
        );
        executor.is_some_and(|(id, _)| {
            Command::new("kill").args(["-9", &id.to_string()]).status().unwrap().success()
        })
    });
}

#[test]
#[ignore = "needs services"]
fn spark_gives_what_the_embedded_engine_does_though_an_executor_is_killed() {
    let scratch = Scratch::new();
    let (system, spark) =
        (s3(&scratch), |more: &[&str]| Outcome::from(on_spark(&scratch, "out", more).output().unwrap()));
    let files = connect(&scratch, &system);
    scratch.apply(&format!("system.Files = {{ {system} }}{PIPELINE}"));
    for (path, seed, count) in [("A/1.csv", 1, 120_000), ("A/2.csv", 2, 900), ("B/1.csv", 3, 9_000)] {
        upload(&scratch, &*files, path, &rows(seed, count));
    }
    let child = on_spark(&scratch, "out", &[]).spawn().unwrap();
    kill_an_executor(&scratch, child.id());
    let first = Outcome::from(child.wait_with_output().unwrap());
    assert_eq!(
        (first.status, counts(&first)),
        (3, counts(&scratch.expect(3, &["run", "--all", "--json"]))),
        "{}",
        first.err
    );
    assert_same_records(&scratch, "out");
    let log = fs::read_to_string(scratch.path().join(".braid/spark.log")).unwrap();
    assert!(log.contains("Lost executor") && !log.contains("tester-secret"));
    let events = walkdir::WalkDir::new(scratch.config.path())
        .into_iter()
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path()).ok());
    assert!(
        events.collect::<String>().contains(r#""spark.executorEnv.BRAID_SECRETS":"*********(redacted)""#)
    );

    // A failed job leaves the output as it was.
    upload(&scratch, &*files, "B/2.csv", "key,x\nk1,\"never closed\n");
    let failed = spark(&[]);
    assert!(
        failed.status == 1 && failed.err.contains("B/2.csv") && failed.err.contains("never closed"),
        "{}",
        failed.err
    );
    assert_same_records(&scratch, "out");

    // A later run reads only a changed file and a new one, which is not in UTF-8.
    ["B/2.csv", "A/2.csv"].into_iter().for_each(|path| files.remove(path).unwrap());
    upload(&scratch, &*files, "A/2.csv", &rows(4, 600));
    let latin = encoding_rs::WINDOWS_1252
        .encode(&(rows(5, 9_000).replace('·', "-") + "last,Grüße aus Köln,1,\n"))
        .0
        .into_owned();
    files
        .upload(
            &scratch.write("latin", latin).path().join("latin"),
            "B/3.csv",
            braid::connector::Overwrite::Never,
        )
        .unwrap();
    let later = spark(&[]);
    assert_eq!(counts(&later), counts(&scratch.expect(3, &["run", "--all", "--json"])), "{}", later.err);
    assert_eq!(counts(&later).iter().map(|run| run[1]).sum::<u64>(), 9_601);
    assert_same_records(&scratch, "out");
    assert_eq!(counts(&spark(&[])), [[0; 5]; 2]);

    Studio::on(&scratch, &[], (140, 40), "Files")
        .press("/T\r", "Spark's result")
        .press("S", "T, from Spark · record 1 of");
}

#[test]
#[ignore = "needs services"]
fn spark_writes_to_a_bucket_and_a_binary_that_cannot_run_is_named() {
    let scratch = Scratch::new();
    let system = s3(&scratch);
    scratch.apply(&format!("{TWO_FEEDS}system.Lake = {{ {system} }}"));
    scratch
        .write("A/1.csv", "key,n\na,1\nb,bad\n")
        .write("B/1.csv", "key,x\na,x\n")
        .write("other", "\x7fELF for another processor");
    let unsuited =
        Outcome::from(on_spark(&scratch, "Lake:out", &["--executor-binary", "other"]).output().unwrap());
    assert!(
        unsuited.status == 1 && unsuited.err.contains("this braid cannot run on an executor"),
        "{}",
        unsuited.err
    );
    assert_eq!(connect(&scratch, &system).walk("").unwrap(), []);

    assert_eq!(on_spark(&scratch, "Lake:out", &[]).output().unwrap().status.code(), Some(3));
    scratch.apply(
        "collection.Records = { system = 'Lake', path = 'out/T', source = 'Out' }
        collection.Rejects = { system = 'Lake', path = 'out/braid-rejects', source = 'Bad' }
        source.Out.fields = { id = 'string', x = 'string', n = 'int' }
        source.Bad.fields = { file = 'string', row = 'string', line = 'int' }
        transform.Out = { from = 'Out', to = 'T', map = { id = 'id', x = 'x', n = 'n' } }
        transform.Bad = { from = 'Bad', to = 'T', map = { id = 'file', x = 'row', n = 'line' } }",
    );
    scratch.ok(&["run", "Records", "Rejects"]);
    assert_eq!(scratch.rows("T", &[]), "A/1.csv,\"b,bad\",3 | a,x,1");
}
