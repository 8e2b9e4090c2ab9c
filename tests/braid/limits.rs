//! Each limit of the manual, just below and just above, under a cap on memory and time.

use std::{
    fs,
    io::Write,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use crate::scratch::{Scratch, TWO_FEEDS};

const MOST_KIB: u64 = 1 << 20;
const MOST_TIME: Duration = Duration::from_secs(120);

/// Kills a command that passes a cap, and asserts its status and some words of its message.
#[track_caller]
fn capped(scratch: &Scratch, args: &[&str], (status, words): (i32, &str)) {
    let (said, started) = (scratch.path().join("said"), Instant::now());
    let mut child =
        scratch.command(args).stdout(Stdio::null()).stderr(fs::File::create(&said).unwrap()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let facts = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = facts
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            .unwrap_or(0);
        if MOST_KIB < peak || started.elapsed() > MOST_TIME {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(10));
    }
    let said = fs::read_to_string(said).unwrap();
    assert!(child.wait().unwrap().code() == Some(status) && said.contains(words), "{args:?}: {:.600}", said);
}

/// `file` makes an input of a given size, which loads at `limit`.
#[track_caller]
fn in_a_file(
    pipeline: &str,
    name: &str,
    limit: usize,
    file: impl Fn(usize) -> Vec<u8>,
    refusal: (i32, &str),
) {
    for (size, outcome) in [(limit, (0, "")), (limit + 1, refusal)] {
        capped(Scratch::with(pipeline).write(&format!("A/{name}"), file(size)), &["run", "A"], outcome);
    }
}

#[track_caller]
fn in_definitions(limit: usize, pipeline: impl Fn(usize) -> String, words: &str) {
    for (size, outcome) in [(limit, (0, "")), (limit + 1, (1, words))] {
        capped(Scratch::new().write("pipeline.toml", pipeline(size)), &["apply", "pipeline.toml"], outcome);
    }
}

fn listed(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(between)
}

#[test]
#[ignore = "takes a minute"]
fn the_size_of_a_row() {
    // A row's end may take four bytes more.
    let row = |bytes| {
        format!("key,x\nk,{}\n", "x".repeat(if bytes > 64 << 20 { bytes + 4 } else { bytes - 2 })).into()
    };
    in_a_file(TWO_FEEDS, "1.csv", 64 << 20, row, (1, "longer than 64 MiB"));
}

#[test]
fn the_size_of_an_id() {
    in_a_file(TWO_FEEDS, "1.csv", 4096, |bytes| format!("key,n\n{},1\n", "k".repeat(bytes)).into(), (3, "4"));
}

#[test]
fn fields_and_columns() {
    let file = |count| {
        format!(
            "key,{}\nk,{}\n",
            listed(count - 1, ",", |at| format!("c{at}")),
            listed(count - 1, ",", |at| at.to_string())
        )
        .into()
    };
    in_a_file(TWO_FEEDS, "1.csv", 10_000, file, (1, "10,000"));
    in_definitions(
        10_000,
        |count| format!("[source.S.fields]\n{}", listed(count, "\n", |at| format!("f{at} = 'int'"))),
        "10,000",
    );
}

#[test]
fn nesting() {
    let nested = |depth, open: &str, middle, close: &str| {
        format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
    };
    let with_json = TWO_FEEDS.replace("x = \"string\"", "x = \"json\"");
    in_a_file(
        &with_json,
        "1.jsonl",
        128,
        |depth| format!("{{\"key\": \"k\", \"x\": {}}}\n", nested(depth, "[", "1", "]")).into(),
        (3, "128"),
    );
    in_definitions(
        128,
        |depth| TWO_FEEDS.replace("x = \"x\"", &format!("x = \"{}\"", nested(depth, "trim(", "x", ")"))),
        "128",
    );
    let link = |at| {
        format!(
            "canonical.C{next}.fields = {{}}\ntransform.T{at} = {{ from = 'C{at}', to = 'C{next}' }}",
            next = at + 1
        )
    };
    in_definitions(128, |length| format!("source.C0.fields = {{}}\n{}", listed(length, "\n", link)), "128");
}

#[test]
fn routes() {
    let fork =
        |at| format!("canonical.C{at}.fields = {{}}\ntransform.T{at} = {{ from = 'S', to = 'C{at}' }}");
    in_definitions(
        1_000,
        |count| format!("source.S.fields = {{}}\n{}", listed(count, "\n", fork)),
        "1000 routes",
    );
}

#[test]
#[ignore = "takes a minute"]
fn an_archive_that_expands() {
    // Stored bytes that cannot be packed set how far the blank lines after them expand the whole.
    let archive = |times: usize| {
        let noise = listed(2_000, "", |at| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes())));
        let start = zstd::encode_all(format!("key,x\nk,{noise}\n").as_bytes(), 19).unwrap();
        let blank = zstd::encode_all(&vec![b'\n'; start.len() * times][..], 19).unwrap();
        [start, blank].concat()
    };
    capped(Scratch::with(TWO_FEEDS).write("A/1.csv.zst", archive(1_000)), &["run", "A"], (0, ""));
    capped(
        Scratch::with(TWO_FEEDS).write("A/1.csv.zst", archive(1_200)),
        &["run", "A"],
        (1, "expands more than 1,000 times"),
    );

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("a.csv", zip::write::SimpleFileOptions::default().compression_level(Some(9))).unwrap();
    (0..400).for_each(|_| zip.write_all(&[b'\n'; 1 << 20]).unwrap());
    capped(
        Scratch::with(TWO_FEEDS).write("A/1.zip", zip.finish().unwrap().into_inner()),
        &["run", "A"],
        (1, "expands more than 1,000 times"),
    );
}

#[test]
#[ignore = "takes a minute"]
fn scripts() {
    let cases = [
        ("let n = 0; for i in 0..SIZE { n += 1; }", 333_000, 334_000, "1,000,000 steps"),
        ("down(SIZE);", 44, 49, "Stack overflow"),
        ("let a = []; a.pad(SIZE, 0);", 1_000_000, 1_000_001, "too large"),
        ("let s = \"\"; s.pad(SIZE << 10, 'x');", 63 << 10, 65 << 10, "too large"),
    ];
    for (body, below, above, words) in cases {
        for (size, outcome) in [(below, (0, "")), (above, (3, words))] {
            let body = body.replace("SIZE", &size.to_string());
            let script = format!(
                "script = '''fn down(n) {{ if n > 0 {{ down(n - 1) }} }} fn transform(row) {{ {body} #{{ id: row.key }} }}'''"
            );
            let scratch =
                Scratch::with(&TWO_FEEDS.replace(r#"map = { id = "key", x = "x", n = "n" }"#, &script));
            capped(scratch.write("A/1.csv", "key,x,n\nk,x,1\n"), &["run", "A"], outcome);
        }
    }
}
