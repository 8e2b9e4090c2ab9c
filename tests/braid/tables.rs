//! Reading a database and delivering to one, with SQLite, which needs no server.

use rusqlite::Connection;

use crate::scratch::{Scratch, Server, TWO_FEEDS, eventually};

const SHOP: &str = r#"
system.Shop = { kind = "sqlite", url = "shop.db" }
system.Files = { kind = "folder", root = "." }
collection.Items = { system = "Shop", table = "Items", source = "Row" }
collection.Fixes = { system = "Files", path = "fixes", source = "Row" }
source.Row.fields = { key = "string", x = "string", n = "int", at = "datetime" }
entity.T.fields = { x = "string", n = "int" }
transform.Row-T = { from = "Row", to = "T", map = { id = "key", x = "x", n = "n" } }
"#;
const COPY: &str = r#"
system.Out = { kind = "sqlite", url = "shop.db" }
delivery.Copy = { entity = "T", system = "Out", table = "the `copy`" }
"#;

fn sql(scratch: &Scratch, statements: &str) {
    Connection::open(scratch.path().join("shop.db")).unwrap().execute_batch(statements).unwrap();
}

fn select(scratch: &Scratch, row: &str, from: &str) -> String {
    let select = format!("SELECT coalesce(group_concat({row}, ' | ' ORDER BY id), '') FROM {from}");
    Connection::open(scratch.path().join("shop.db"))
        .unwrap()
        .query_row(&select, [], |row| row.get(0))
        .unwrap_or_default()
}

fn copy(scratch: &Scratch) -> String {
    select(scratch, "id || ',' || coalesce(x, '') || ',' || coalesce(n, '')", "\"the `copy`\"")
}

fn shop(settings: &str) -> Scratch {
    let scratch = Scratch::with(&SHOP.replace("table = \"Items\"", &format!("table = \"Items\"{settings}")));
    sql(
        &scratch,
        "CREATE TABLE items (key TEXT PRIMARY KEY, x TEXT, n INTEGER, at DATETIME);
         INSERT INTO items VALUES ('a', 'Ann', 1, '2026-03-01 09:00:00'), ('b', 'bob', 2, '2026-03-01 09:00:00'),
         ('c', NULL, 3, NULL)",
    );
    scratch
}

#[test]
fn a_whole_table_is_a_snapshot_and_an_unchanged_one_loads_nothing() {
    let scratch = shop("");
    assert_eq!(scratch.run(0, &["Items"]), [3, 3, 0, 0]);
    scratch.write("fixes/1.csv", "key,x\na,Anna\n").ok(&["run", "Fixes"]);
    assert_eq!(scratch.run(0, &["Items"]), [0; 4]);
    assert_eq!(scratch.rows("T", &[]), "a,Anna,1 | b,bob,2 | c,,3");
    sql(&scratch, "DELETE FROM items WHERE key = 'b'");
    scratch.ok(&["run", "Items", "--dry-run"]);
    assert_eq!(scratch.run(0, &["Items"]), [2, 2, 0, 0]);
    assert_eq!(scratch.rows("T", &[]), "a,Ann,1 | c,,3");
    scratch.ok(&["undo", "4"]);
    assert_eq!(scratch.rows("T", &[]), "a,Anna,1 | b,bob,2 | c,,3");
    sql(&scratch, "DELETE FROM items");
    scratch.refuses(&["run", "Items"], "nothing was published");
}

#[test]
fn a_cursor_misses_no_tie_and_no_late_row_and_repeats_none() {
    let scratch = shop(", cursor = \"at\"");
    assert_eq!(scratch.run(0, &["Items"]), [3, 3, 0, 0]);
    scratch.write("fixes/1.csv", "key,x\na,Anna\n").ok(&["run", "Fixes"]);
    sql(
        &scratch,
        "INSERT INTO items VALUES ('tie', 't', 4, '2026-03-01T09:00:00'), ('late', 'l', 5, '2026-03-01 08:30:00'),
         ('none', 'n', 6, NULL), ('slip', 's', 7, '2999-01-01 00:00:00')",
    );
    assert_eq!(scratch.run(0, &["Items"]), [4, 4, 0, 0]);
    assert_eq!(scratch.run(0, &["Items"]), [0; 4]);
    assert_eq!(scratch.rows("T", &["--limit", "1"]), "a,Anna,1");
    assert_eq!(scratch.ok(&["positions", "Items"]), "at: 2026-03-01T09:00:00Z\n");

    sql(
        &scratch,
        "UPDATE items SET x = 'Bob', at = '2026-04-01 00:00:00' WHERE key = 'b'; DELETE FROM items WHERE key = 'tie'",
    );
    assert_eq!(scratch.run(0, &["Items"]), [1, 1, 0, 0]);
    scratch.ok(&["seek", "Items", "earliest"]);
    assert_eq!(scratch.run(0, &["Items"])[0], 6);
    assert_eq!(scratch.ok(&["query", "T", "--count"]), "7\n");
    scratch.ok(&["run", "Items", "--reprocess"]);
    assert_eq!(scratch.ok(&["query", "T", "--count"]), "6\n");
}

#[test]
fn a_value_that_its_type_cannot_hold_rejects_its_row_and_can_be_replayed() {
    let scratch = shop(", cursor = \"at\"");
    sql(&scratch, "UPDATE items SET n = 'many' WHERE key = 'b'");
    assert_eq!(scratch.run(3, &["Items"]), [3, 2, 0, 1]);
    sql(&scratch, "UPDATE items SET x = 'Anna' WHERE key = 'a'");
    scratch.ok(&["run", "Items"]);
    assert!(scratch.ok(&["rejects"]).contains("`many` is not a number"), "{}", scratch.ok(&["rejects"]));
    scratch.apply("transform.Row-T = { from = \"Row\", to = \"T\", map = { id = \"key\", x = \"x\" } }");
    scratch.ok(&["replay", "Items"]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "a,Anna | b,bob | c,");
}

#[test]
fn a_query_cannot_write() {
    let scratch = shop("");
    for query in [
        "DELETE FROM items RETURNING *",
        "SELECT * FROM items; DELETE FROM items",
        "SELECT 1); DELETE FROM items; --",
    ] {
        scratch.apply(&format!(
            "collection.Items = {{ system = \"Shop\", query = \"{query}\", source = \"Row\" }}"
        ));
        scratch.refuses(&["run", "Items"], "the database refused");
    }
    assert_eq!(select(&scratch, "id", "(SELECT key AS id FROM items)"), "a | b | c");
}

#[test]
fn a_virtual_table_is_queried_where_it_is_and_never_runs() {
    let scratch = shop(", mode = \"virtual\"");
    let keys = |options: &[&str]| scratch.rows("Items", &[&["--include", "key"], options].concat());
    assert_eq!(keys(&["--filter", "x != 'bob'"]), "a | c");
    assert_eq!(
        keys(&["--filter", "!(x == 'Bob') && at >= '2026-03-01T09:00Z'", "--desc", "--limit", "1"]),
        "b"
    );
    assert_eq!(keys(&["--filter", "x == '\\' OR 1=1 --' || endsWith(x, 'nn')"]), "a");
    assert_eq!(keys(&["--order-by", "x", "--desc"]), "b | a | c");
    scratch.refuses(&["run", "Items"], "no transform runs on it");
    assert!(scratch.expect(2, &["query", "Items", "--filter", "isBlank(x)"]).err.contains("can use only"));
}

#[test]
fn a_table_follows_runs_undos_rules_and_fields_with_only_what_changed() {
    let scratch = Scratch::with(&format!("{TWO_FEEDS}{COPY}"));
    let told = |args: &[&str]| {
        let err = scratch.expect(0, args).err;
        assert_eq!(copy(&scratch), scratch.rows("T", &["--include", "x,n"]), "{args:?}");
        err
    };
    scratch
        .write("A/1.csv", "key,x,n\na,it's,1\nb,B,2\nc,C,3\n")
        .write("B/1.csv", "key,x,n\nb,B,2\nc,longer,3\nd,D,4\n");
    assert!(told(&["run", "A"]).contains("3 inserted · 0 updated"));
    assert!(told(&["run", "B"]).contains("1 inserted · 1 updated · 0 deleted"));
    assert!(told(&["undo", "2"]).contains("0 inserted · 1 updated · 1 deleted"));
    told(&["redo", "2"]);
    scratch.write("rule.toml", "entity.T.fields = { x = { type = \"string\", survivorship = { prefer = [\"A\"] } }, n = \"int\", y = \"date\" }");
    assert!(told(&["apply", "rule.toml"]).contains("0 inserted · 1 updated · 0 deleted"));
    assert!(told(&["erase", "T", "a"]).contains("1 deleted"));
    sql(&scratch, "UPDATE \"the `copy`\" SET x = 'meddled'");
    assert_eq!(scratch.ok(&["deliver", "Copy", "--full"]), "Copy: 0 inserted · 3 updated · 0 deleted\n");
    sql(&scratch, "DROP TABLE \"the `copy`\"");
    told(&["deliver", "Copy"]);
}

#[test]
fn a_copy_that_fell_behind_catches_up_across_compaction() {
    let pipeline = TWO_FEEDS
        .replace("path = \"A\"", "path = \"A\", keep-runs = 1")
        .replace("map = {", "delete-when = \"n == 0\", map = {");
    let scratch =
        Scratch::with(&format!("{pipeline}{}", COPY.replace("table =", "when = \"manual\", table =")));
    for (at, rows) in ["a,1,1\nb,1,1", "a,2,1", "a,1,1\nb,,0", "c,1,1", "d,1,1"].iter().enumerate() {
        scratch.write("A/rows.csv", format!("key,x,n\n{rows}\n")).ok(&["run", "A"]);
        (at == 1).then(|| scratch.ok(&["deliver", "Copy"]));
    }
    assert_eq!(copy(&scratch), "a,2,1 | b,1,1");
    scratch.ok(&["compact"]);
    scratch.ok(&["deliver", "Copy"]);
    assert_eq!(copy(&scratch), "a,1,1 | c,1,1 | d,1,1");
}

#[test]
fn what_braid_did_not_create_is_left_alone_without_a_yes() {
    let file = "delivery.File = { entity = \"T\", system = \"Files\", path = \"out.csv\" }";
    let scratch = Scratch::with(&format!("{TWO_FEEDS}{COPY}{file}"));
    sql(
        &scratch,
        "CREATE TABLE \"the `copy`\" (id TEXT, x TEXT, mine TEXT); INSERT INTO \"the `copy`\" VALUES ('a', 'old', 'kept'), ('z', 'z', 'z')",
    );
    scratch
        .write("out.csv", "precious")
        .write("A/1.csv", "key,x,n\na,A,1\n")
        .refuses(&["run", "A"], "braid didn't create");
    scratch.ok(&["deliver", "--all", "--force", "--dry-run"]);
    assert_eq!(select(&scratch, "x || mine", "\"the `copy`\""), "oldkept | zz");
    assert_eq!(std::fs::read_to_string(scratch.path().join("out.csv")).unwrap(), "precious");
    assert!(scratch.expect(1, &["status"]).out.contains("needs a yes"));
    scratch.ok(&["deliver", "--all", "--force"]);
    scratch.write("A/2.csv", "key,x,n\na,B,2\n").ok(&["run", "A"]);
    assert_eq!(select(&scratch, "x || n || mine", "\"the `copy`\""), "B2kept");
    assert_eq!(std::fs::read_to_string(scratch.path().join("out.csv")).unwrap(), "id,x,n\na,B,2\n");
}

#[test]
fn serve_delivers_on_a_schedule() {
    let scratch = Scratch::with(&format!(
        "{TWO_FEEDS}{}",
        COPY.replace("table =", "schedule = \"every 1 second\", table =")
    ));
    scratch.write("A/1.csv", "key,x,n\na,A,1\n").ok(&["run", "A"]);
    assert_eq!(copy(&scratch), "");
    let server = Server::start(&scratch, &[]);
    eventually("it is delivered", || copy(&scratch) == "a,A,1");
    scratch.ok(&["undo", "1"]);
    eventually("the undo is delivered", || scratch.ok(&["status"]).contains("1 deleted"));
    assert!(server.stop().contains("Copy: 1 inserted"));
}

#[test]
fn parquet_and_workbooks_read_back_with_their_types_and_aliases() {
    let scratch = Scratch::new();
    let rows = r#"{"id":"a","Net Price":1.5,"big":9007199254740993,"day":"2026-03-01","at":"2026-03-01T09:30:00Z","ok":true,"text":"=1+1","tags":["x"],"to":{"n":1}}
{"id":"b","Net Price":-1234567890123456789012.125,"big":1,"day":"1850-01-01","at":null,"ok":false,"text":"007","tags":[],"to":null}"#;
    scratch.write("in.jsonl", rows).ok(&["import", "in.jsonl", "--entity", "T"]);
    for (file, entity) in [("t.parquet", "P"), ("t.xlsx", "X")] {
        scratch.ok(&["query", "T", "-o", file]);
        scratch.ok(&["import", file, "--entity", entity]);
    }
    assert_eq!(scratch.rows("P", &[]), scratch.rows("T", &[]).replace("1.5,", "1.500,"));
    let typed = ["--verbatim", "--include", "big,day,at,ok,text"];
    assert_eq!(scratch.rows("X", &typed), scratch.rows("T", &typed));
}

#[test]
fn a_cursor_of_milliseconds_looks_an_hour_back_and_holds_for_one_database() {
    let pipeline = SHOP.replace("table = \"Items\",", "table = \"Items\", cursor = \"n\",");
    let scratch = Scratch::with(&pipeline);
    sql(&scratch, "CREATE TABLE Items (key text, n int); INSERT INTO Items VALUES ('a', 1800000000000)");
    scratch.ok(&["run", "Items"]);
    sql(
        &scratch,
        "INSERT INTO Items VALUES ('late', 1799999000000), ('old', 5); VACUUM INTO 'OTHER'"
            .replace("OTHER", &scratch.path().join("other.db").to_string_lossy())
            .as_str(),
    );
    assert_eq!(scratch.run(0, &["Items"])[1], 1);
    scratch.apply(&pipeline.replace("shop.db", "other.db"));
    assert_eq!(scratch.run(0, &["Items"])[1], 3);
}
