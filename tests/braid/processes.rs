//! Several processes on one workspace, and runs that are killed.

use std::{
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::scratch::{Scratch, TWO_FEEDS};

const ROWS: usize = 3_000;

/// Each 10 rows are a transaction, so a run spends long enough writing to be caught at it.
fn slow_to_write() -> Scratch {
    let scratch = Scratch::with(&format!("{TWO_FEEDS}entity.T.commit-size = 10"));
    scratch.write("B/1.csv", "key,x\nk0,earlier\nonly,earlier\n").ok(&["run", "B"]);
    let rows: String = (0..ROWS)
        .map(|row| format!("k{row},{}\n", if row % 500 == 7 { "bad".into() } else { row.to_string() }))
        .collect();
    scratch.write("A/1.csv", format!("key,n\n{rows}"));
    scratch
}

fn start_run(scratch: &Scratch) -> Child {
    scratch.command(&["run", "A"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[cfg(unix)]
fn signal(child: &Child, name: &str) {
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

/// A run that is stopped while it is under way, for as long as the test needs.
#[cfg(unix)]
fn frozen_run() -> (Scratch, Child) {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let scratch = slow_to_write();
        let (mut child, leases) = (start_run(&scratch), scratch.path().join(".braid/leases"));
        let reported = || {
            std::fs::read_dir(&leases)
                .unwrap()
                .any(|entry| entry.unwrap().path().extension().is_some_and(|end| end == "progress"))
        };
        while !reported() && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        if child.try_wait().unwrap().is_none() {
            signal(&child, "STOP");
            // Stopped in the instant of a commit, it could keep a reader waiting, so then try again.
            let mut probe = scratch
                .command(&["runs", "2", "--json"])
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let answered = (0..200).any(|_| {
                probe.try_wait().unwrap().is_some() || (thread::sleep(Duration::from_millis(10)), false).1
            });
            let _ = probe.kill();
            if answered
                && String::from_utf8(probe.wait_with_output().unwrap().stdout)
                    .unwrap()
                    .contains(r#""state":"running","read":0"#)
            {
                return (scratch, child);
            }
        }
        let _ = (child.kill(), child.wait());
        assert!(Instant::now() < deadline, "no run was caught under way");
    }
}

#[cfg(unix)]
#[test]
fn while_a_run_writes_a_query_sees_none_of_it_and_a_second_run_is_refused() {
    let (scratch, mut child) = frozen_run();
    assert_eq!(scratch.rows("T", &[]), "k0,earlier, | only,earlier,");
    scratch.refuses(&["run", "A"], "already running");
    signal(&child, "CONT");
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(scratch.ok(&["query", "T", "--count"]).trim(), (ROWS - 6 + 1).to_string());
}

#[cfg(unix)]
#[test]
fn a_run_that_is_killed_under_way_shows_as_interrupted_and_has_stored_nothing() {
    let (scratch, mut child) = frozen_run();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(scratch.expect(0, &["runs", "2", "--json"]).objects()[0]["state"], "interrupted");
    assert_eq!(scratch.rows("T", &[]), "k0,earlier, | only,earlier,");
    assert_eq!(scratch.run(3, &["A"]), [ROWS as u64, ROWS as u64 - 6, 0, 6]);
}
