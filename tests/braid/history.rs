//! Why, survivorship, diffs, undo, and erasing.

use serde_json::json;

use crate::scratch::{Scratch, TWO_FEEDS};

const CONTACTS: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.USContacts = { system = "Files", path = "us", source = "US" }
collection.EUContacts = { system = "Files", path = "eu", source = "EU" }
source.US.fields = { email = "string", phone = "string" }
source.EU.fields = { address = "string", telephone = "string" }
canonical.Any.fields = { email = "string", phone = "string", region = "string" }
transform.US-Any = { from = "US", to = "Any", map = { email = "email", phone = "phone", region = "'US'" } }
transform.EU-Any = { from = "EU", to = "Any", map = { email = "address", phone = "trim(telephone)", region = "'EU'" } }
transform.Any-Contact = { from = "Any", to = "Contact", map = { id = "email", phone = "phone", region = "region" } }
[entity.Contact.fields]
phone = "string"
region = "string"
"#;
const MERGED: &str = "alice,555-0101,US | bob,+44-555-0203,EU | carol,555-0103,US | derek,+33-555-0201,EU";

fn contacts() -> Scratch {
    let scratch = Scratch::with(CONTACTS);
    scratch
        .write("us/1.csv", "email,phone\nalice,555-0101\nbob,555-0102\ncarol,555-0103\n")
        .ok(&["run", "USContacts"]);
    scratch.write("eu/1.csv", "address,telephone\nderek,+33-555-0201\n\nbob,+44-555-0203\n");
    scratch
}

#[test]
fn a_dry_run_says_what_a_diff_will_and_leaves_no_trace() {
    let scratch = contacts();
    let foreseen =
        scratch.expect(0, &["run", "EUContacts", "--dry-run", "--json"]).objects()[0]["changes"][0].clone();
    assert_eq!(
        (
            scratch.ok(&["query", "Contact", "--count"]).trim(),
            scratch.expect(0, &["runs", "--json"]).objects().len()
        ),
        ("3", 1)
    );
    scratch.ok(&["run", "EUContacts"]);
    assert_eq!(scratch.expect(0, &["diff", "2", "--json"]).objects(), std::slice::from_ref(&foreseen));
    assert_eq!(
        ["created", "updated", "unchanged", "removed"].map(|count| foreseen[count].as_u64().unwrap()),
        [1, 1, 0, 0]
    );
    assert_eq!(foreseen["fields"], json!({ "phone": 1, "region": 1 }));
    assert_eq!(
        foreseen["examples"][0],
        json!({ "change": "updated", "id": "bob", "field": "phone", "old": "555-0102", "new": "+44-555-0203" })
    );
}

#[test]
fn a_small_run_is_compared_within_a_large_entity() {
    let (scratch, rows) =
        (Scratch::with(TWO_FEEDS), (0..20_000).map(|n| format!("k{n},a,{n}\n")).collect::<String>());
    scratch.write("A/1.csv", format!("key,x,n\n{rows}")).ok(&["run", "A"]);
    scratch.write("B/1.csv", "key,x,n\nk0,a,0\nk9999,b,9999\nk12345,a,1\nz,a,1\n").ok(&["run", "B"]);
    assert!(
        scratch
            .ok(&["diff", "2"])
            .starts_with("T: 1 created · 2 updated · 1 unchanged · 0 removed (updates by field: x 1, n 1)")
    );
}

#[test]
fn an_undone_run_stays_undone_until_it_is_redone_or_asked_for() {
    let scratch = contacts();
    scratch.ok(&["run", "EUContacts"]);
    assert!(
        scratch.ok(&["undo", "2", "--dry-run"]).contains("0 created · 1 updated · 0 unchanged · 1 removed")
    );
    assert_eq!(scratch.rows("Contact", &[]), MERGED);
    scratch.ok(&["undo", "2"]);
    scratch.refuses(&["undo", "2"], "undone already");
    assert_eq!(scratch.run(0, &["EUContacts"]), [0; 4]);
    assert_eq!(scratch.run(0, &["EUContacts", "--reprocess"]), [0; 4]);
    assert_eq!(scratch.rows("Contact", &[]), "alice,555-0101,US | bob,555-0102,US | carol,555-0103,US");
    scratch.ok(&["redo", "2"]);
    assert_eq!(scratch.rows("Contact", &[]), MERGED);

    scratch.ok(&["undo", "2"]);
    scratch.ok(&["run", "EUContacts", "--file", "1.csv"]);
    assert_eq!(scratch.rows("Contact", &[]), MERGED);
    scratch.refuses(&["redo", "2"], "run 5 has read the files of run 2 again");
    scratch.refuses(&["undo", "3"], "wrote nothing");
    scratch.refuses(&["undo", "9"], "no such run 9");
}

#[test]
fn where_row_ids_make_a_version_replace_the_last_an_undo_brings_only_that_back() {
    let scratch = Scratch::with(
        &TWO_FEEDS
            .replace(r#"id = "key""#, r#"id = "rowId()""#)
            .replace("\"A\", s", "\"A\", keep-runs = 2, s"),
    );
    let load = |rows: &str| scratch.write("A/1.csv", format!("key,x,n\n{rows}")).ok(&["run", "A"]);
    let count = || scratch.ok(&["query", "T", "--count"]);
    load("a,a,1\nb,b,2\nc,c,3\n");
    load("a,a,1\nb,b,2\n");
    scratch.ok(&["undo", "2"]);
    assert_eq!(count(), "3\n");
    load("a,a,1\n");
    assert_eq!(count(), "1\n");
    scratch.refuses(&["undo", "1"], "fell out of the `keep-runs`");
}

#[test]
fn why_gives_the_rule_the_origin_the_expressions_of_the_time_and_what_was_beaten() {
    let scratch = contacts();
    scratch.ok(&["run", "EUContacts"]);
    let preferring = CONTACTS.replace("trim(telephone)", "telephone").replace(
        "\nphone = \"string\"",
        "\nphone = { type = 'string', survivorship = { prefer = ['USContacts'] } }",
    );
    assert_eq!(
        scratch.ok(&["conflicts", "Contact", "phone", "--json"]),
        "{\"id\":\"bob\",\"field\":\"phone\",\"value\":\"+44-555-0203\",\"held\":{\"USContacts\":\"555-0102\",\"EUContacts\":\"+44-555-0203\"}}\n"
    );
    let said = scratch.write("p.toml", &preferring).ok(&["apply", "p.toml", "--dry-run"]);
    assert!(said.contains("0 created · 1 updated") && said.contains("+44-555-0203  555-0102"), "{said}");
    scratch.apply(&preferring);
    assert!(scratch.rows("Contact", &[]).contains("bob,555-0102,EU"));
    assert_eq!(scratch.apply(&scratch.ok(&["dump"])), "");

    let why = &scratch.expect(0, &["why", "Contact", "bob", "phone", "--json"]).objects()[0];
    assert_eq!([&why["value"], &why["rule"]], ["555-0102", "prefer USContacts"]);
    let beaten = &why["claims"][1];
    assert_eq!(
        json!(["verdict", "run", "collection", "file", "line"].map(|key| &beaten[key])),
        json!(["beaten", 2, "EUContacts", "eu/1.csv", 4])
    );
    assert_eq!(
        beaten["steps"][0],
        json!({ "transform": "EU-Any", "target": "phone", "expression": "trim(telephone)" })
    );
    scratch.refuses(&["why", "Contact", "Bop"], "did you mean `bob`?");
    scratch.refuses(&["why", "Contact", "bob", "phon"], "did you mean `phone`?");
    scratch
        .write("p.toml", preferring.replace("['USContacts']", "['USContact']"))
        .refuses(&["apply", "p.toml"], "did you mean `USContacts`?");
}

#[test]
fn a_new_type_is_taken_if_every_stored_value_survives_it() {
    let scratch = Scratch::with(TWO_FEEDS);
    scratch.write("A/1.csv", "key,x,n\na,7,1\nb,007,2\n").ok(&["run", "A"]);
    let retyped = |field: &str, from: &str, to: &str| {
        TWO_FEEDS.replace(&format!("{field} = \"{from}\""), &format!("{field} = \"{to}\""))
    };
    scratch.write("p.toml", retyped("x", "string", "int"));
    scratch.refuses(
        &["apply", "p.toml"],
        "the 2 values of `T.x`, since 1 stored value would not survive as int, such as `007` in `b`",
    );
    scratch.apply(&retyped("n", "int", "double"));
    assert_eq!(scratch.ok(&["query", "T", "--filter", "n / 2 == 0.5", "--count"]), "1\n");
    scratch.apply(TWO_FEEDS);
    assert_eq!(scratch.rows("T", &[]), "a,7,1 | b,007,2");
}

#[test]
fn an_erased_id_leaves_no_byte_of_itself_and_takes_nothing_else() {
    let scratch = Scratch::with(&TWO_FEEDS.replace(r#"id = "key""#, r#"id = "lowerCase(key)""#));
    // Rows like these don't compress, so their bytes can be found.
    let secrets = ["qzjx7wkv", "Vb3n9Tq1LmZ", "hG5pW2yRc8", "uK4eD6sNa0"];
    scratch
        .write(
            "A/1.csv",
            format!(
                "key,x,n\n{0},{1},1\nother,kept,2\nQZJX7WKV,x,{2}\nthird,{0},?\n",
                secrets[0], secrets[1], secrets[2]
            ),
        )
        .expect(3, &["run", "A"]);
    scratch.write("B/1.csv", format!("key,x,n\n{},{},3\n", secrets[0], secrets[3])).ok(&["run", "B"]);
    scratch.ok(&["undo", "2"]);
    let found = || {
        let files = walkdir::WalkDir::new(scratch.path().join(".braid"))
            .into_iter()
            .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
        let bytes = files.collect::<Vec<_>>().concat();
        secrets.map(|secret| memchr::memmem::find(&bytes, secret.as_bytes()).is_some())
    };
    assert_eq!(
        scratch.ok(&["erase", "T", secrets[0], "--dry-run"]),
        "would have erased 2 stored rows and 1 reject\n"
    );
    assert_eq!(found(), [true; 4]);
    scratch.ok(&["erase", "T", secrets[0]]);
    assert_eq!(found(), [true, false, false, false], "the id is still a value in another record's reject");
    scratch.ok(&["erase", "T", "third"]);
    assert_eq!(found(), [false; 4]);
    scratch.ok(&["redo", "2"]);
    assert_eq!(scratch.rows("T", &[]), "other,kept,2");
    scratch.refuses(&["erase", "T", "othr"], "did you mean `other`?");
}

#[test]
fn a_file_that_takes_the_path_of_a_moved_one_has_row_ids_of_its_own() {
    let scratch = Scratch::with(&TWO_FEEDS.replace("id = \"key\"", "id = \"rowId()\""));
    for (round, moved) in ["A/old.csv", "A/older.csv", "A/oldest.csv"].into_iter().enumerate() {
        scratch.write("A/f.csv", format!("key,x,n\na,a,{round}\n")).ok(&["run", "A"]);
        std::fs::rename(scratch.path().join("A/f.csv"), scratch.path().join(moved)).unwrap();
        scratch.ok(&["run", "A"]);
    }
    assert_eq!(
        scratch.rows("T", &[]),
        "A/A/f.csv#000000001,a,0 | A/A/f.csv~2#000000001,a,1 | A/A/f.csv~3#000000001,a,2"
    );
}
