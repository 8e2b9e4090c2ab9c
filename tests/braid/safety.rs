//! Kills, crowds, damage and backups, through the real binary.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    scratch::{Outcome, Scratch, Server, TWO_FEEDS, eventually},
    story::Studio,
};

const STORE: &str = ".braid/store.redb";

fn chance(seed: u64, below: u64) -> u64 {
    xxh3_64(&seed.to_le_bytes()) % below.max(1)
}

/// 2,000 rows, half of whose ids the file before has too, and one of which is rejected.
fn rows(nth: u64) -> String {
    let row = |row: u64| format!("k{row},{:x},{nth}\n", chance(row ^ nth << 32, u64::MAX));
    format!("key,x,n\n{}bad,,bad\n", (nth * 1_000..nth * 1_000 + 2_000).map(row).collect::<String>())
}

fn contents(scratch: &Scratch) -> (String, usize) {
    (scratch.rows("T", &[]), scratch.expect(0, &["rejects", "--json"]).objects().len())
}

/// Gives how many commands were killed before they had ended.
fn kill_at_random(seed: u64, rounds: u64) -> u64 {
    let (troubled, calm, mut killed) = (Scratch::with(TWO_FEEDS), Scratch::with(TWO_FEEDS), 0);
    let last_run = |scratch: &Scratch| {
        let runs = scratch.expect(0, &["runs", "--json"]).objects();
        runs.iter()
            .filter(|run| run["loaded"] != 0)
            .filter_map(|run| run["run"].as_u64())
            .max()
            .unwrap()
            .to_string()
    };
    for round in 0..rounds {
        let collection = ["A", "B"][round as usize % 2];
        let command = |scratch: &Scratch| match round % 5 {
            2 => vec!["compact".to_owned()],
            3 => vec!["undo".into(), last_run(scratch)],
            4 => ["run", collection, "--reprocess"].map(String::from).into(),
            _ => {
                scratch.write(&format!("{collection}/{round}.csv"), rows(round));
                vec!["run".into(), collection.into()]
            }
        };
        let (before, words, started) = (contents(&calm), command(&calm), Instant::now());
        calm.call(&words.iter().map(String::as_str).collect::<Vec<_>>());
        let (took, after, words) = (started.elapsed(), contents(&calm), command(&troubled));
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        for attempt in 0..3 {
            let mut child =
                troubled.command(&words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            thread::sleep(Duration::from_micros(chance(
                seed << 32 | round << 8 | attempt,
                took.as_micros() as u64,
            )));
            child.kill().unwrap();
            let (has_ended, left) = (child.wait().unwrap().code().is_some(), contents(&troubled));
            killed += u64::from(!has_ended);
            assert!(
                left == after || (!has_ended && (left == before || round % 5 == 4)),
                "{words:?} in round {round} of seed {seed}"
            );
            troubled.ok(&["check", "--store"]);
        }
        troubled.call(&words);
        assert!(contents(&troubled) == after, "{words:?} in round {round} of seed {seed} gave other records");
    }
    killed
}

#[test]
fn a_few_kills_lose_nothing() {
    assert!(kill_at_random(0, 5) > 0);
}

#[test]
#[ignore = "takes minutes"]
fn five_hundred_kills_lose_nothing() {
    let (mut killed, mut seed) = (0, 0);
    while killed < 500 {
        seed += 1;
        killed += kill_at_random(seed, 10);
    }
}

#[test]
fn the_studio_serve_and_commands_share_a_workspace_while_some_are_killed() {
    let scheduled = TWO_FEEDS.replace("path = \"B\",", "path = \"B\", schedule = \"every 1 second\",");
    let (scratch, calm) = (Scratch::with(&scheduled), Scratch::with(TWO_FEEDS));
    let (mut studio, mut server) =
        (Studio::on(&scratch, &[], (120, 30), "Files"), Server::start(&scratch, &[]));
    for round in 0..6 {
        for each in [&scratch, &calm] {
            each.write(&format!("A/{round}.csv"), rows(round))
                .write(&format!("B/{round}.csv"), rows(100 + round));
        }
        let commands: [&[&str]; 4] =
            [&["run", "A"], &["compact"], &["query", "T"], &["backup", "copy.redb", "--force"]];
        let mut crowd = commands
            .map(|words| scratch.command(words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        thread::sleep(Duration::from_millis(chance(round, 150)));
        crowd[round as usize % 2].kill().unwrap();
        if round == 3 {
            server = Server::start(&scratch, &[]);
        }
        let ends = crowd.map(|mut child| child.wait().unwrap());
        assert!(ends[2].success() && ends[3].success(), "a reader was held up in round {round}");
    }
    drop(server);
    for each in [&scratch, &calm] {
        each.call(&["run", "--all"]);
    }
    assert!(contents(&scratch) == contents(&calm));
    studio.wait_for("14,000 records");
    scratch.ok(&["check", "--store"]);
}

#[test]
fn a_writer_that_stands_still_makes_writers_say_so_and_holds_up_no_reader() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", "key,n\na,1\n").write("B/1.csv", "key,n\nb,2\n").ok(&["run", "A"]);
    let other = redb::Database::builder()
        .set_concurrency_mode(redb::ConcurrencyMode::MultiWriter)
        .open(scratch.path().join(STORE))
        .unwrap();
    let unfinished = other.begin_write().unwrap();
    let mut run =
        scratch.command(&["run", "B"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(said.next().unwrap().unwrap().contains("waiting for another writer"));
    assert_eq!(scratch.rows("T", &[]), "a,,1");
    scratch.ok(&["backup", "copy.redb"]);
    drop(unfinished);
    assert!(run.wait().unwrap().success());
    assert_eq!(scratch.rows("T", &[]), "a,,1 | b,,2");
}

#[test]
fn a_changed_byte_is_reported_or_changes_nothing() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", rows(0)).expect(3, &["run", "A"]);
    scratch.ok(&["compact"]);
    let (path, records) = (scratch.path().join(STORE), scratch.ok(&["query", "T", "--format", "csv"]));
    let sound = fs::read(&path).unwrap();
    let (used, mut reported): (Vec<usize>, _) =
        ((0..sound.len()).filter(|&at| sound[at] != 0 && sound[at] != 0xff).collect(), 0);
    for seed in 0..40 {
        let mut bytes = sound.clone();
        bytes[used[chance(seed, used.len() as u64) as usize]] ^= 1 << (seed % 8);
        fs::write(&path, bytes).unwrap();
        let read = scratch.call(&["query", "T", "--format", "csv"]);
        if read.out != records {
            assert!(
                read.status == 1 && read.err.contains("store") && records.starts_with(&read.out),
                "seed {seed}: {}",
                read.err
            );
            scratch.refuses(&["check", "--store"], "store");
            reported += 1;
        }
    }
    assert!(reported > 0);
}

#[test]
fn a_backup_restores_records_history_and_rejects_and_a_bad_one_changes_nothing() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", rows(0)).expect(3, &["run", "A"]);
    let before = contents(&scratch);
    scratch.ok(&["backup", "copy.redb"]);
    scratch.refuses(&["backup", "copy.redb"], "already exists");
    scratch.write("A/2.csv", rows(1)).expect(3, &["run", "A"]);
    let (after, copy) = (contents(&scratch), fs::read(scratch.path().join("copy.redb")).unwrap());
    scratch.refuses(&["restore", "copy.redb"], "already has a store");
    for bad in [&copy[..copy.len() / 8], b"", b"not a store"] {
        scratch.write("bad.redb", bad).refuses(&["restore", "bad.redb", "--force"], "no sound backup");
    }
    assert!(contents(&scratch) == after);

    let studio = Studio::on(&scratch, &[], (80, 24), "Files");
    scratch.refuses(&["restore", "copy.redb", "--force"], "has the store open");
    studio.quit();
    let overwritten = |page: usize| [&copy[..page << 12], &[0xff; 4096], &copy[(page + 1) << 12..]].concat();
    for damaged in (0..12).map(overwritten).chain([Vec::new()]) {
        scratch.write(STORE, damaged).ok(&["restore", "copy.redb", "--force"]);
    }
    scratch.write(STORE, &copy[..5_000]).refuses(&["check", "--store"], "the store is damaged");
    scratch.ok(&["restore", "copy.redb", "--force"]);
    assert!(contents(&scratch) == before);
    scratch.expect(3, &["run", "A"]);
    assert!(contents(&scratch) == after);
    scratch.ok(&["-w", "elsewhere", "restore", "copy.redb"]);
    assert!(scratch.ok(&["-w", "elsewhere", "why", "T", "k7"]).contains("A/1.csv"));
    for path in [".braid", STORE, "copy.redb", "elsewhere/.braid", "elsewhere/.braid/store.redb"] {
        assert_eq!(
            fs::metadata(scratch.path().join(path)).unwrap().permissions().mode() & 0o077,
            0,
            "{path}"
        );
    }
}

#[test]
fn a_file_that_is_changed_or_removed_while_it_is_read_loads_nothing() {
    // The script keeps the run within the file for long enough.
    let slow = TWO_FEEDS.replace(
        r#"map = { id = "key", x = "x", n = "n" }"#,
        "script = 'fn transform(row) { for i in 0..100 {} #{ id: row.key, n: row.n } }'",
    );
    let file = |n| {
        format!(
            "key,x,n\n{}",
            (0..12_000).map(|row| format!("k{row},{},{n}\n", "x".repeat(900))).collect::<String>()
        )
    };
    for is_removed in [false, true] {
        let scratch = Scratch::with(&slow);
        let child = scratch
            .write("A/1.csv", file(1))
            .command(&["run", "A"])
            .env("BRAID_THREADS", "1")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let is_open = || {
            fs::read_dir(format!("/proc/{}/fd", child.id()))
                .unwrap()
                .flatten()
                .any(|fd| fs::read_link(fd.path()).is_ok_and(|path| path.ends_with("1.csv")))
        };
        eventually("the file was opened", is_open);
        let path = scratch.path().join("A/1.csv");
        if is_removed {
            fs::remove_file(path)
        } else {
            fs::File::options().write(true).open(path).and_then(|file| file.set_len(6 << 20))
        }
        .unwrap();
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert!(outcome.status == 1 && outcome.err.contains("changed while it was read"), "{}", outcome.err);
        assert_eq!(scratch.rows("T", &[]), "");
        scratch.ok(&["check", "--store"]);
        assert_eq!(scratch.write("A/1.csv", file(2)).run(0, &["A"]), [12_000, 12_000, 0, 0]);
    }
}

#[test]
fn compacting_gives_space_back() {
    let scratch = Scratch::with(TWO_FEEDS);
    let size = || fs::metadata(scratch.path().join(STORE)).unwrap().len();
    scratch.write("A/1.csv", (0..60).map(rows).collect::<String>()).expect(3, &["run", "A"]);
    let before = size();
    scratch.write("none.toml", "").ok(&["apply", "none.toml", "--prune", "--force"]);
    scratch.ok(&["compact"]);
    assert!(size() < before / 2, "{} of {before} bytes are left", size());
}
