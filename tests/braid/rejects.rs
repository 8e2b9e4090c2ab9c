//! What can be done with rejects.

use crate::scratch::{Scratch, TWO_FEEDS};

fn keys(scratch: &Scratch, key: &str) -> Vec<String> {
    scratch
        .expect(0, &["rejects", "--json"])
        .objects()
        .iter()
        .map(|reject| reject[key].as_str().unwrap().into())
        .collect()
}

#[test]
fn they_are_grouped_by_cause_and_one_cause_is_replayed_exported_or_dismissed() {
    let pipeline = format!("{TWO_FEEDS}entity.T.checks.small = {{ when = 'n < 10' }}");
    let scratch = Scratch::with(&pipeline);
    scratch
        .write("A/1.csv", "key;x;n\na;first;11\nb;=b;two\nc;c;three\nd;d;12\ne;e;99\na;second;1\n")
        .expect(3, &["run", "A"]);
    let causes = scratch.expect(0, &["rejects", "--by-cause", "--json"]).objects();
    assert_eq!(causes.iter().map(|cause| cause["rejects"].as_u64().unwrap()).collect::<Vec<_>>(), [3, 2]);
    let [large, words] = [0, 1].map(|at| causes[at]["cause"].as_str().unwrap());

    std::fs::remove_file(scratch.path().join("A/1.csv")).unwrap();
    scratch.apply(&pipeline.replace("n < 10", "n < 20"));
    assert!(
        scratch
            .expect(3, &["replay", "A", "--only", large, "--dry-run"])
            .out
            .contains("1 created · 0 updated · 1 unchanged")
    );
    assert!(
        scratch.expect(3, &["replay", "A", "--only", large]).out.contains("3 read · 2 loaded · 1 rejected")
    );
    assert_eq!(scratch.rows("T", &[]), "a,second,1 | d,d,12", "a replayed row never overrides a newer one");

    scratch.ok(&["rejects", "--only", words, "-o", "out.csv"]);
    assert_eq!(std::fs::read_to_string(scratch.path().join("out.csv")).unwrap().lines().count(), 3);
    assert_eq!(scratch.ok(&["dismiss", "A", "--only", words]), "dismissed 2 rejects\n");
    scratch.refuses(&["dismiss", "A", "--only", words], "no such waiting reject or cause");
    assert_eq!(keys(&scratch, "raw"), ["e;e;99"]);
    scratch.ok(&["undo", "2"]);
    assert_eq!((scratch.rows("T", &[]).as_str(), keys(&scratch, "raw").len()), ("a,second,1", 3));
}

#[test]
fn a_corrected_row_is_read_as_its_file_was() {
    let scratch =
        Scratch::with(&TWO_FEEDS.replace("\"int\"", "\"decimal\"").replace("x = \"string\"", "x = \"date\""));
    scratch.write("A/1.csv", "Prices\n\nn;x;key\n2,50;25/03/2024;a\n1;1;b;c\n");
    scratch
        .write("B/1.xml", "<r><p key='c'><n>1</n></p><p key='d'><n>?</n></p></r>")
        .expect(3, &["run", "--all"]);
    let keys = keys(&scratch, "key");
    scratch.ok(&["correct", "A", &keys[0], "1;\"open"]);
    assert!(scratch.expect(3, &["replay", "A"]).err.contains("not one row"));
    scratch.ok(&["correct", "A", &keys[0], "1.234;03/04/2024;b"]);
    scratch.ok(&["correct", "B", &keys[1], "<p key='d'><n>4</n></p>"]);
    ["A", "B"].into_iter().for_each(|collection| _ = scratch.ok(&["replay", collection]));
    assert_eq!(scratch.rows("T", &[]), "a,2024-03-25,2.50 | b,2024-04-03,1234 | c,,1 | d,,4");
    assert!(scratch.ok(&["why", "T", "b", "n"]).contains("A/1.csv line 5, as corrected"));
    scratch.ok(&["status"]);
}

#[test]
fn a_correction_outlives_the_next_reading_and_completes_a_snapshot() {
    let scratch = Scratch::with(&TWO_FEEDS.replace("path = \"A\",", "path = \"A\", snapshot = \"newest\","));
    scratch.write("A/1.csv", "key,x,n\na,a,1\nb,b,1\nc,c,1\nd,d,1\n").ok(&["run", "A"]);
    scratch.write("A/2.csv", "key,x,n\nd,early,?\na,a,2\nb,b,bad\nd,late,2\n").expect(3, &["run", "A"]);
    let waiting = keys(&scratch, "key");
    scratch.ok(&["correct", "A", &waiting[0], "d,early,5"]);
    scratch.ok(&["correct", "A", &waiting[1], "b,b,2"]);
    scratch.ok(&["replay", "A"]);
    for _ in 0..2 {
        assert!(scratch.ok(&["run", "A", "--reprocess"]).contains("4 read · 4 loaded · 0 rejected"));
        assert_eq!(scratch.rows("T", &[]), "a,a,2 | b,b,2 | d,late,2");
    }
    assert!(scratch.ok(&["why", "T", "b", "n"]).contains("A/2.csv line 4, as corrected"));
    assert!(!scratch.ok(&["why", "T", "a", "n"]).contains("as corrected"));

    let small = format!("{TWO_FEEDS}entity.T.checks.small = {{ when = 'n < 5' }}");
    scratch.apply(&small.replace("path = \"A\",", "path = \"A\", snapshot = \"newest\","));
    scratch.expect(3, &["run", "A", "--reprocess"]);
    assert_eq!(keys(&scratch, "raw"), ["d,early,5"]);
}

#[test]
fn erasing_leaves_nothing_of_a_dismissed_reject_or_of_a_file_that_failed() {
    let is_stored = |scratch: &Scratch| {
        let bytes = std::fs::read(scratch.path().join(".braid/store.redb")).unwrap();
        bytes.windows(6).any(|bytes| bytes == b"SECRET")
    };
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", "key,x,n\nalice,a,SECRET\nbob,b,1\n").expect(3, &["run", "A"]);
    scratch.ok(&["dismiss", "A", "--all"]);
    scratch.refuses(&["erase", "T", "alice"], "alice");
    assert!(!is_stored(&scratch));

    scratch.write("A/2.csv", format!("key,x,n\n{}", "bob,b,SECRET\n".repeat(150))).call(&["run", "A"]);
    assert!(is_stored(&scratch));
    scratch.ok(&["erase", "T", "bob"]);
    assert!(!is_stored(&scratch));
}
