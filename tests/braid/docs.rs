//! The manual and the demo say what is true.

use std::{fs, path::PathBuf};

use crate::scratch::Scratch;

fn page(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "docs", name].iter().collect()
}

#[test]
fn the_function_reference_is_up_to_date() {
    let mut text = "# Functions\n\nThis page is made from the function table, as `braid functions` is. `?` marks an argument that can be\nleft out, and `…` one that can be repeated. Results are shown as JSON.\n".to_owned();
    let functions = Scratch::new().expect(0, &["functions", "--json"]).objects();
    for family in functions.chunk_by(|a, b| a["family"] == b["family"]) {
        text += &format!(
            "\n## {}\n\n| function | gives | example |\n|---|---|---|\n",
            family[0]["family"].as_str().unwrap()
        );
        for function in family {
            let example = &function["examples"][0];
            let [signature, doc, expression, result] =
                [&function["signature"], &function["doc"], &example["expression"], &example["result"]]
                    .map(|part| part.as_str().unwrap());
            text += &format!("| `{signature}` | {doc} | `{expression}` → `{result}` |\n");
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(page("functions.md"), &text).unwrap();
    }
    assert!(
        fs::read_to_string(page("functions.md")).unwrap() == text,
        "run `UPDATE_DOCS=1 cargo test` to rewrite docs/functions.md"
    );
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
