//! `import`.

use crate::scratch::Scratch;

#[test]
fn a_column_id_that_is_not_the_id_is_kept() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,code\n7,AD\n").ok(&["import", "a.csv", "--entity", "T", "--id", "code"]);
    assert_eq!(scratch.ok(&["query", "T", "--json"]), "{\"id\":\"AD\",\"sourceId\":7,\"code\":\"AD\"}\n");
}

#[test]
fn a_second_file_adds_a_branch_and_widens_what_it_must() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,n,zip\nk,1,60614\n").write("b.csv", "ID,N,Zip,extra\nl,1.5,02139,x\n");
    for file in ["a.csv", "b.csv"] {
        scratch.ok(&["import", file, "--entity", "T"]);
    }
    assert_eq!(scratch.rows("T", &[]), "k,1,60614, | l,1.5,02139,x");
}

#[test]
fn the_same_path_again_reuses_its_branch() {
    let scratch = Scratch::new();
    let import = |content: &str| {
        scratch.write("a.csv", content).expect(0, &["import", "a.csv", "--entity", "T", "--json"]).objects()
            [0]["read"]
            .clone()
    };
    assert_eq!([import("x\na\nb\n"), import("x\na\nb\n"), import("x,y\nc,1\n")], [2, 0, 1]);
    assert_eq!(scratch.rows("T", &[]), "A/a.csv#000000001,c,1");
    assert_eq!(scratch.ok(&["dump"]).matches("[collection.").count(), 1);
}

#[test]
fn a_file_that_goes_to_a_second_entity_leaves_the_first_alone() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,x\n1,old\n").write("b.csv", "id,x\n1,new\n");
    for (file, entity) in [("a.csv", "E"), ("b.csv", "E"), ("a.csv", "F")] {
        scratch.ok(&["import", file, "--entity", entity]);
    }
    assert_eq!([scratch.rows("E", &[]), scratch.rows("F", &[])], ["1,new", "1,old"]);
    scratch.ok(&["import", "a.csv", "--entity", "F", "--id", "x"]);
    assert_eq!(scratch.rows("F", &[]), "old,old,1");
}

#[test]
fn columns_find_their_fields_however_they_are_spelled_and_none_is_lost() {
    let scratch = Scratch::new();
    scratch
        .write("a.jsonl", r#"{"id": 1, "First Name": "Ann", "n": 1, "N": 2}"#)
        .write("b.csv", "id,first_name\n2,Bob\n");
    for file in ["a.jsonl", "a.jsonl", "b.csv"] {
        scratch.ok(&["import", file, "--entity", "T"]);
    }
    assert_eq!(scratch.ok(&["query", "T", "--format", "csv"]), "id,First Name,n,N\n1,Ann,1,2\n2,Bob,,\n");
}

#[test]
fn a_refusal_or_a_dry_run_leaves_no_workspace() {
    let scratch = Scratch::new();
    scratch.write("empty.csv", "").refuses(&["import", "empty.csv", "--entity", "T"], "the file is empty");
    scratch
        .write("open.csv", "a,b\n1,\"x\n")
        .refuses(&["import", "open.csv", "--entity", "T"], "never closed");
    scratch.write("a.csv", "a,b\n1,2\n").expect(2, &["import", "a.csv", "--entity", "T", "--id", "c +"]);
    assert!(scratch.ok(&["import", "a.csv", "--entity", "T", "--dry-run"]).contains("1 loaded"));
    assert!(!scratch.path().join(".braid").exists());
}
