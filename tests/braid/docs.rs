//! The manual and the demo say what is true.

use std::{fs, path::PathBuf, process::Command};

use crate::{
    scratch::{Scratch, Server},
    topics::Topic,
};

pub fn page(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "docs", name].iter().collect()
}

fn blocks<'a>(text: &'a str, fence: &str) -> Vec<&'a str> {
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(fence)?.strip_prefix('\n'))
        .collect()
}

/// A page's commands run on the pipeline files that it shows, or else on the demo.
#[test]
fn the_pipeline_files_and_commands_of_the_manual_work() {
    let topic = Topic::mocked(1);
    topic.mock.iter().for_each(|broker| broker.create_topic("telemetry", 1, 1).unwrap());
    let broker = format!("endpoint = '{}'\nsecurity = 'plaintext'", topic.endpoint);
    let far_broker = "endpoint = \"broker.example.com:9092\"\napi-key = \"env:KAFKA_KEY\"\napi-secret = \"env:KAFKA_SECRET\"";
    let pages =
        fs::read_dir(page("")).unwrap().map(|entry| entry.unwrap().path()).chain([page("../README.md")]);
    let mut commands = 0;
    for path in pages.filter(|path| path.is_file()) {
        let text = fs::read_to_string(&path).unwrap().replace(far_broker, &broker);
        let files = blocks(&text, "toml");
        let workspace = || {
            let scratch = Scratch::new();
            files.iter().for_each(|file| _ = scratch.apply(file));
            files.is_empty().then(|| scratch.ok(&["demo", "."]));
            scratch.write("contacts.csv", "name,email,phone,city\nJo Roy,jo@example.com,555-0102,Oslo\n");
            scratch
        };
        (!files.is_empty()).then(workspace);
        for block in blocks(&text, "sh") {
            let scratch = workspace();
            for line in block.lines().filter(|line| line.starts_with("braid ")) {
                let words = shell_words(line);
                let words: Vec<_> = words.iter().skip(1).map(String::as_str).collect();
                if words[0] == "serve" {
                    let mut server = Server::start(&scratch, &words[1..]);
                    std::thread::sleep(std::time::Duration::from_millis(300));
                    assert!(server.0.try_wait().unwrap().is_none(), "{line}");
                } else if !words.contains(&"spark") {
                    let outcome = scratch.call(&words);
                    assert!(matches!(outcome.status, 0 | 3), "{}: {line}\n{}", path.display(), outcome.err);
                }
                commands += 1;
            }
        }
    }
    assert!(commands > 20);
}

/// The words of a command as the shell splits them, up to any redirection.
fn shell_words(line: &str) -> Vec<String> {
    let line = line.split(" > ").next().unwrap();
    let printed = Command::new("sh").args(["-c", &format!("printf '%s\\n' {line}")]).output().unwrap().stdout;
    String::from_utf8(printed).unwrap().lines().map(String::from).collect()
}

#[test]
fn the_manuals_pipeline_file_runs() {
    let manual = fs::read_to_string(page("pipeline-file.md")).unwrap();
    let scratch = Scratch::with(manual.split("```toml").nth(1).unwrap().split("```").next().unwrap());
    let order = r#"[{"Order no.": "7", "placed": "03/04/2026", "customer": {"city": "Oslo"}, "lines": [{"sku": "a", "price": 1.50}], "tags": []}]"#;
    scratch.write("inbox/orders/1.json", order).ok(&["run", "Orders"]);
    assert_eq!(
        [scratch.rows("Order", &[]), scratch.rows("OrderLine", &[])],
        ["7,2026-04-03,Oslo", "7/a,1.50"]
    );
}

#[test]
fn the_demo_has_merged_records_a_reject_and_a_collection_left_to_run() {
    let scratch = Scratch::new();
    scratch.ok(&["demo", "."]);
    assert_eq!(scratch.expect(0, &["rejects", "--json"]).objects()[0]["field"], "Saldo");
    assert_eq!(scratch.run(0, &["Support"]), [3, 3, 0, 0]);
    scratch.ok(&["demo", "."]);
    assert_eq!(
        scratch.rows("Contact", &["--filter", "name == 'Café Morgenrot'"]),
        "post@morgenrot.example,Café Morgenrot,+49 555 0119,Köln,,86.40,1"
    );
    scratch.write("mine/notes.txt", "").refuses(&["demo", "mine"], "is not empty");
}
