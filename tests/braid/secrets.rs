//! A secret is encrypted in the store, and never printed.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::scratch::Scratch;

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
