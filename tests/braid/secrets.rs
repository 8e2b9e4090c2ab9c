//! A secret is encrypted in the store, and never printed.

use std::{fs, os::unix::fs::PermissionsExt};

use braid::connector::KINDS;

use crate::{
    scratch::{Scratch, Server, TWO_FEEDS},
    story::Studio,
};

/// Nothing listens at this endpoint.
const BUCKET: &str = r#"system.S = { kind = "s3", bucket = "b", endpoint = "http://127.0.0.1:1", access-key-id = "me", secret-access-key = "hunter2hunter2" }"#;

#[test]
fn a_secret_survives_dump_and_apply_and_is_never_in_the_clear() {
    let scratch = Scratch::new();
    let key = scratch.config.path().join("braid/key");
    scratch.write("pipeline.toml", BUCKET).ok(&["apply", "pipeline.toml", "--dry-run"]);
    assert!(!key.exists());
    scratch.apply(BUCKET);
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        memchr::memmem::find(&fs::read(scratch.path().join(".braid/store.redb")).unwrap(), b"hunter2")
            .is_none()
    );
    let dump = scratch.ok(&["dump"]);
    assert!(dump.contains(r#"secret-access-key = "(stored)""#), "{dump}");
    assert_eq!([scratch.apply(&dump), scratch.apply(BUCKET)], ["", ""]);
    assert_eq!(scratch.apply(&BUCKET.replace("hunter2", "other")), "updated system `S`\n");
    scratch.refuses(&["check", "--connect"], "connecting to 127.0.0.1:1 failed");

    Scratch::new()
        .write("pipeline.toml", dump)
        .refuses(&["apply", "pipeline.toml"], "give the secret itself, or env:NAME");
    let with_key = |key: &str| {
        String::from_utf8(
            scratch.command(&["check", "--connect"]).env("BRAID_KEY", key).output().unwrap().stderr,
        )
        .unwrap()
    };
    assert!(
        with_key("a key that is not the one").contains("was stored under a key that this user doesn't have")
    );
    assert!(with_key(&fs::read_to_string(key).unwrap()).contains("connecting to"));
}

#[test]
fn a_bucket_with_no_credentials_is_refused_before_any_request() {
    let scratch = Scratch::new();
    for (kind, missing) in [
        ("'s3', bucket = 'b'", "access-key-id"),
        ("'gcs', bucket = 'b'", "service-account-key"),
        ("'azure-blob', account = 'a', container = 'c'", "access-key"),
    ] {
        scratch
            .write("pipeline.toml", format!("system.S = {{ kind = {kind} }}"))
            .refuses(&["apply", "pipeline.toml"], &format!("`{missing}` is missing"));
    }
    scratch
        .write("pipeline.toml", BUCKET.replace("kind", "auth = 'anonymous', kind"))
        .refuses(&["apply", "pipeline.toml"], "is used only when `auth` is keys");
}

const MARKER: &str = "zQ7marker";

/// A system for each secret setting of each kind. Nothing listens at their endpoint.
const SYSTEMS: [&str; 11] = [
    "kind = 's3', bucket = 'b', AT, access-key-id = 'me', secret-access-key = 'SECRET', session-token = 'SECRET'",
    "kind = 'azure-blob', account = 'a', container = 'c', AT, access-key = 'SECRET123'",
    "kind = 'azure-blob', account = 'a', container = 'c', AT, auth = 'sas', sas-token = 'sig=SECRET'",
    r#"kind = 'gcs', bucket = 'b', AT, service-account-key = '{"private_key": "SECRET", "private_key_id": "i", "client_email": "a@example.com"}'"#,
    "kind = 'kafka', endpoint = '127.0.0.1:1', api-key = 'SECRET', api-secret = 'SECRET', key-password = 'SECRET', registry-url = 'http://127.0.0.1:1', registry-key = 'SECRET', registry-secret = 'SECRET'",
    "kind = 'event-hubs', connection-string = 'Endpoint=sb://127.0.0.1:1/;SharedAccessKeyName=me;SharedAccessKey=SECRET', registry-url = 'http://127.0.0.1:1', registry-key = 'SECRET', registry-secret = 'SECRET'",
    "kind = 'kinesis', region = 'r', AT, access-key-id = 'me', secret-access-key = 'SECRET', session-token = 'SECRET'",
    "kind = 'postgres', url = 'postgres://me:SECRET@127.0.0.1:1/d', password = 'SECRET'",
    "kind = 'mysql', url = 'mysql://me:SECRET@127.0.0.1:1/d', password = 'SECRET'",
    "kind = 'webhook', url = 'http://127.0.0.1:1/hooks/SECRET'",
    "kind = 'openai', AT, model = 'm', api-key = 'SECRET'",
];

#[test]
fn no_kind_of_secret_shows_in_a_message_a_screen_a_backup_or_the_store() {
    let mut pipeline = TWO_FEEDS.to_owned();
    for (at, system) in SYSTEMS.iter().enumerate() {
        pipeline += &format!(
            "system.Sys{at:02} = {{ {} }}\n",
            system.replace("AT", "endpoint = 'http://127.0.0.1:1'").replace("SECRET", MARKER)
        );
    }
    for kind in KINDS {
        for setting in kind.settings().iter().filter(|setting| setting.secret) {
            let is_planted = |system: &&str| {
                system.contains(&format!("'{}'", kind.kind))
                    && system.contains(&format!(" {} = ", setting.key))
            };
            assert!(SYSTEMS.iter().any(is_planted), "plant a marker in `{}` of {}", setting.key, kind.kind);
        }
    }
    pipeline += "collection.Table = { system = 'Sys07', table = 't', source = 'Row' }\n";
    pipeline += "delivery.Copy = { entity = 'T', system = 'Sys08', table = 't', when = 'manual' }\n";
    let (scratch, mut seen) = (Scratch::with(&pipeline), String::new());
    let in_urls = [
        "kind = 'sqlite', url = 'postgres://me:SECRET@h/d'",
        "kind = 's3', bucket = 'b', auth = 'anonymous', endpoint = 'http://me:SECRET@127.0.0.1:1'",
    ];
    for system in in_urls {
        seen += &scratch
            .write("pipeline.toml", format!("system.X = {{ {} }}", system.replace("SECRET", MARKER)))
            .expect(1, &["apply", "pipeline.toml"])
            .err;
    }
    fs::remove_file(scratch.path().join("pipeline.toml")).unwrap();
    for line in [
        "check --connect",
        "run --all",
        "deliver --all",
        "dump",
        "status",
        "status --json",
        "runs --json",
        "backup copy.redb",
    ] {
        let outcome = scratch.call(&line.split(' ').collect::<Vec<_>>());
        seen.extend([outcome.out, outcome.err]);
    }
    let mut studio = Studio::on(&scratch, &[], (120, 50), "Files");
    for at in 0..SYSTEMS.len() {
        for (keys, words) in
            [(&*format!("/Sys{at:02}\re"), "Location"), ("\r^R", "Authentication"), ("\r", "Save & Test")]
        {
            seen += &studio.press(keys, words).contents();
        }
        studio.press("^C", "add source");
    }
    for entry in walkdir::WalkDir::new(scratch.path()).into_iter().flatten() {
        seen += &String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default());
    }
    assert!(seen.contains("127.0.0.1:1") && !seen.contains(MARKER));
}

#[test]
fn without_the_key_the_data_is_usable_and_the_secret_can_be_given_again() {
    let scratch = Scratch::with(&format!("{TWO_FEEDS}{BUCKET}"));
    fs::remove_file(scratch.config.path().join("braid/key")).unwrap();
    scratch.write("A/1.csv", "key,n\na,1\n").ok(&["run", "A"]);
    assert_eq!(scratch.rows("T", &[]), "a,,1");
    scratch.refuses(&["check", "--connect"], "was stored under a key");
    scratch.apply(BUCKET);
    scratch.refuses(&["check", "--connect"], "connecting to");
}

#[test]
fn control_characters_in_data_never_reach_the_terminal() {
    let (scratch, wicked) = (Scratch::with(TWO_FEEDS), "\x1b]0;title\x07\u{9b}2J\u{202e}");
    scratch
        .write(
            &format!("A/{wicked}.csv"),
            format!("key,x,n,{wicked}\nk,{wicked},1,1\n{wicked},x,{wicked},1\n"),
        )
        .write("B/1.csv", "key,x\nk,other\n");
    for line in [
        "run --all",
        "query T",
        "why T k",
        "conflicts T",
        "rejects",
        "rejects --by-cause",
        "runs 1",
        "diff 1",
        "status",
    ] {
        for form in ["", " --json"] {
            let outcome = scratch.call(&format!("{line}{form}").split(' ').collect::<Vec<_>>());
            let all = [outcome.out, outcome.err].concat();
            assert!(
                !all.is_empty() && !all.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
                "{line}{form}: {all:?}"
            );
        }
    }
    Studio::on(&scratch, &[], (120, 30), "␛]0;title␇");
}

#[test]
fn a_link_leads_out_of_a_root_only_if_that_is_allowed() {
    let (scratch, outside) = (
        Scratch::with(&TWO_FEEDS.replace("path = \"A\",", "path = \"A\", archive = 'done',")),
        Scratch::new(),
    );
    outside.write("private/1.csv", "key,x\nk,private\n");
    scratch.write("A/own.csv", "key,x\nown,1\n");
    std::os::unix::fs::symlink(outside.path().join("private"), scratch.path().join("A/link")).unwrap();
    scratch.refuses(&["run", "A"], "leads out of the system's root");
    assert!(scratch.rows("T", &[]) == "own,1," && outside.path().join("private/1.csv").exists());
    scratch.apply(&TWO_FEEDS.replace("root = ", "links = 'anywhere', root = "));
    scratch.ok(&["run", "A", "--retry"]);
    assert_eq!(scratch.rows("T", &[]), "k,private, | own,1,");
}

#[test]
fn serve_opens_no_network_socket_unless_it_is_asked_to() {
    let scratch =
        Scratch::with(&TWO_FEEDS.replace("path = \"A\",", "path = \"A\", schedule = 'every 1 second',"));
    let sockets = |args: &[&str], nth: usize| {
        let server = Server::start(scratch.write(&format!("A/{nth}.csv"), format!("key,n\nk,{nth}\n")), args);
        crate::scratch::eventually("it ran", || scratch.rows("T", &[]) == format!("k,,{nth}"));
        let own = fs::read_dir(format!("/proc/{}/fd", server.0.id()))
            .unwrap()
            .flatten()
            .filter_map(|fd| fs::read_link(fd.path()).ok());
        let own: Vec<_> = own.map(|target| target.display().to_string()).collect();
        let all = ["tcp", "tcp6", "udp", "udp6"]
            .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
            .concat();
        let columns = all.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        columns
            .filter(|each| own.contains(&format!("socket:[{}]", each[9])))
            .map(|each| each[1][..8].to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(sockets(&[], 1), [""; 0]);
    assert_eq!(sockets(&["--listen", "0"], 2), ["0100007F"]);
}
