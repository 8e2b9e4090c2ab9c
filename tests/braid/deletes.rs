//! Snapshots, feeds, and the lines of a parent.

use crate::scratch::{Scratch, TWO_FEEDS};

fn with_dump(kind: &str) -> Scratch {
    Scratch::with(
        &TWO_FEEDS
            .replace("\"A\", s", &format!("\"A\", snapshot = '{kind}', s"))
            .replace("\"B\", s", "\"B\", feed = 'A', s"),
    )
}

fn file(scratch: &Scratch, path: &str, rows: &str) {
    scratch.write(path, format!("key,x,n\n{}\n", rows.replace(' ', "\n")));
}

#[test]
fn a_dump_and_its_deltas_are_one_source() {
    let scratch = with_dump("newest");
    file(&scratch, "A/0.csv", "z,stale,0");
    file(&scratch, "A/1.csv", "a,dump,1 b,dump,1 c,dump,1");
    file(&scratch, "B/1.csv", "a,,2 d,delta,2");
    scratch.ok(&["run", "--all"]);
    assert_eq!(scratch.rows("T", &[]), "a,,2 | b,dump,1 | c,dump,1 | d,delta,2");
    scratch.ok(&["run", "A", "--reprocess"]);
    assert_eq!(scratch.rows("T", &["--limit", "1"]), "a,,2", "the dump keeps its place before the delta");

    file(&scratch, "A/2.csv", "a,new,3 b,new,3");
    assert!(
        scratch.ok(&["run", "A", "--dry-run"]).contains("0 created · 2 updated · 0 unchanged · 2 removed")
    );
    scratch.ok(&["run", "A"]);
    scratch.ok(&["run", "B", "--reprocess"]);
    assert_eq!(scratch.rows("T", &[]), "a,new,3 | b,new,3");
    scratch.ok(&["undo", "4"]);
    assert_eq!(scratch.rows("T", &[]), "a,,2 | b,dump,1 | c,dump,1 | d,delta,2");
    assert_eq!(scratch.run(0, &["A"]), [0; 4]);
    scratch.expect(2, &["run", "A", "--file", "2.csv"]);
}

#[test]
fn a_snapshot_in_doubt_withdraws_nothing_unless_it_is_forced() {
    let (scratch, ids) =
        (with_dump("all"), |scratch: &Scratch| scratch.rows("T", &["--include", "id"]).replace(" | ", ""));
    file(&scratch, "A/1.csv", "a,x,1 b,x,1 c,x,1");
    file(&scratch, "A/2.csv", "d,x,1");
    scratch.ok(&["run", "A"]);

    scratch.write("A/2.csv", "key,x,n\n\"never closed");
    file(&scratch, "A/1.csv", "a,x,1 b,x,1 c,x,1 e,x,1");
    scratch.refuses(&["run", "A"], "a snapshot needs all of its files");
    assert_eq!(ids(&scratch), "abcd");
    std::fs::remove_file(scratch.path().join("A/2.csv")).unwrap();
    scratch.ok(&["run", "A"]);
    assert_eq!(ids(&scratch), "abce");

    file(&scratch, "A/1.csv", "a,x,2");
    scratch.refuses(&["run", "A"], "lacks 3 of its feed's 4 ids");
    file(&scratch, "A/1.csv", "a,x,1 b,x,? f,x,1");
    assert!(scratch.expect(3, &["run", "A"]).err.contains("nothing was withdrawn"));
    assert_eq!(ids(&scratch), "abcef");
    scratch.expect(3, &["run", "A", "--force"]);
    assert_eq!(
        (ids(&scratch).as_str(), scratch.expect(0, &["rejects", "--json"]).objects().len()),
        ("af", 1)
    );

    std::fs::remove_file(scratch.path().join("A/1.csv")).unwrap();
    scratch.ok(&["run", "A"]);
    assert_eq!(ids(&scratch), "af");
}

#[test]
fn an_orders_lines_become_records_and_a_removed_line_goes() {
    let projection = r#"map = { id = "item.sku", at = "index", status = "status" }"#;
    let script =
        r#"script = "fn transform(row) { #{ id: row.item.sku, at: row.index, status: row.status } }""#;
    for body in [projection, script] {
        let scratch = Scratch::with(&format!(
            r#"
system.Files = {{ kind = "folder", root = "." }}
collection.A = {{ system = "Files", path = "A", source = "Order" }}
source.Order.fields = {{ number = "string", status = "string", lines.list.fields = {{ sku = "string" }} }}
entity.Line.fields = {{ at = "int", status = "string" }}
transform.Lines = {{ from = "Order", to = "Line", each = "lines", parent = "number", delete-when = "status == 'void'", {body} }}
"#
        ));
        let order = |number: &str, status: &str, skus: &[&str]| {
            let lines: Vec<_> = skus.iter().map(|sku| serde_json::json!({ "sku": sku })).collect();
            format!("{}\n", serde_json::json!({ "number": number, "status": status, "lines": lines }))
        };
        let many: Vec<String> = (0..9_000).map(|sku| format!("s{sku}")).collect();
        let many = order("big", "new", &many.iter().map(String::as_str).collect::<Vec<_>>());
        scratch.write(
            "A/1.jsonl",
            [
                order("1", "new", &["a", "b"]),
                order("1/a", "new", &["c"]),
                order("2", "new", &["a"]),
                order("3", "new", &["a"]),
                many,
            ]
            .concat(),
        );
        scratch.ok(&["run", "A"]);
        let later = [
            order("1", "paid", &["b"]),
            order("2", "new", &[]),
            order("big", "new", &["s8999"]),
            "{\"number\":\"3\",\"status\":\"void\"}\n{\"number\":\"1/a\"}".into(),
        ];
        assert_eq!(scratch.write("A/2.jsonl", later.concat()).run(0, &["A"]), [5, 4, 1, 0]);
        assert_eq!(scratch.rows("Line", &[]), "1%2Fa/c,0,new | 1/b,0,paid | big/s8999,0,new");
        assert_eq!(scratch.rows("Line", &["--filter", "id >= 'big/s5'", "--desc"]), "big/s8999,0,new");
        assert!(scratch.expect(0, &["why", "Line", "1/a"]).err.contains("has been deleted"));
    }
}
