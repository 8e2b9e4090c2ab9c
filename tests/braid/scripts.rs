//! Transformers in rhai.

use crate::scratch::Scratch;

fn pipeline(body: &str) -> String {
    format!(
        r#"
system.Files = {{ kind = "folder", root = "." }}
collection.A = {{ system = "Files", path = "A", source = "Row" }}
source.Row.fields = {{ key = "string", x = "string", due = "date", tags = "[string]" }}
entity.T.fields = {{ x = "string", due = "date", extra = "json" }}
transform.Script = {{ from = "Row", to = "T", script = '''fn transform(row) {{ {body} }}''' }}
"#
    )
}

#[test]
fn a_script_makes_any_number_of_rows_and_calls_the_expression_functions() {
    let scratch = Scratch::with(&pipeline(
        r#"if row.key == "skip" { return (); }
        if row.due < "2000-01-01" { throw "too old"; }
        print(row.key);
        row.tags.map(|tag| #{ id: concat(row.key, "/", tag), x: upperCase(trim(row.x)), due: addDays(row.due, 1), extra: #{ n: [1, 2.5] } })"#,
    ));
    let rows = [
        r#"{"key":"k","x":" a ","due":"2026-02-28","tags":["p","q"]}"#,
        r#"{"key":"skip"}"#,
        r#"{"key":"old","due":"1999-01-01"}"#,
    ];
    assert_eq!(scratch.write("A/1.jsonl", rows.join("\n")).run(3, &["A"]), [3, 1, 1, 1]);
    assert_eq!(
        scratch.rows("T", &["--include", "x,due,extra.n"]),
        r#"k/p,A,2026-03-01,"[1,2.5]" | k/q,A,2026-03-01,"[1,2.5]""#
    );
    assert!(scratch.ok(&["rejects"]).contains("line 3, Script: too old (script line 2)"));
    assert!(scratch.ok(&["runs", "1"]).contains("print: k"));
}

#[test]
fn an_absent_field_leaves_the_stored_value_and_a_null_withdraws_it() {
    let scratch = Scratch::with(&pipeline("#{ id: row.key, x: row.x }"));
    let rows =
        [r#"{"key":"k","x":"a"}"#, r#"{"key":"k"}"#, r#"{"key":"l","x":"a"}"#, r#"{"key":"l","x":null}"#];
    scratch.write("A/1.jsonl", rows.join("\n")).ok(&["run", "A"]);
    assert_eq!(scratch.rows("T", &["--include", "x"]), "k,a | l,");
}

#[test]
fn a_script_gives_what_the_same_projection_would() {
    let common = "system.Files = { kind = 'folder', root = '.' }
collection.A = { system = 'Files', path = 'A', source = 'Row' }
source.Row.fields = { key = 'string', a = 'string', b = 'string', p = 'decimal', o = { fields = { x = 'string', y = 'int' } } }
entity.T.fields = { both = 'string', x = 'string', taxed = 'decimal', cheap = 'boolean' }
[transform.In]\nfrom = 'Row'\nto = 'T'\n";
    let projection = r#"map = { id = "key", both = "concat(a, ' ', b)", x = "o.x", taxed = "p * 1.25", cheap = "p < 19.99" }"#;
    let script = r#"script = 'fn transform(row) { #{ id: row.key, both: concat(row.a, " ", row.b), x: row.o.x, taxed: row.p * 1.25, cheap: row.p < 19.99 } }'"#;
    let rows = [
        r#"{"key":"k","a":"A","b":"B","p":1,"o":{"x":"X","y":1}}"#,
        r#"{"key":"k","a":"A","b":"B","p":1,"o":{"y":2}}"#,
        r#"{"key":"k","p":0.10,"o":{}}"#,
        r#"{"key":"l","a":null,"b":null,"p":20,"o":{"x":null,"y":1}}"#,
    ];
    for transform in [projection, script] {
        let scratch = Scratch::with(&format!("{common}{transform}"));
        scratch.write("A/1.jsonl", rows.join("\n")).ok(&["run", "A"]);
        assert_eq!(scratch.rows("T", &[]), "k,A B,X,0.1250,true | l,,,25.00,false", "{transform}");
    }
}

#[test]
fn mistakes_that_show_in_the_text_are_refused_when_it_is_applied() {
    for (body, why) in [
        ("#{ id: row.kye }", "no such field `kye`; did you mean `key`?"),
        ("#{ id: row.key, dew: 1 }", "no such field `dew`"),
        ("let x = row.x; x.trim(); #{ id: x }", "trim returns new text"),
        ("eval(\"1\")", "eval"),
        ("#{ id: ", "script line 1"),
    ] {
        Scratch::new().write("p.toml", pipeline(body)).refuses(&["apply", "p.toml"], why);
    }
}

#[test]
fn a_script_that_misbehaves_rejects_its_row() {
    for (body, why) in [
        ("loop {}", "over 1,000,000 steps"),
        ("transform(row)", "Stack overflow"),
        ("let s = \"x\"; loop { s += s; }", "too large"),
        ("sleep(100)", "cannot sleep"),
        ("let r = row; r.nope", "no such field `nope`"),
        ("let m = #{ id: row.key }; m.nope = 1; m", "no such field `nope`"),
        ("#{ id: concat(row.key, row.x) }", "is null, so different rows could share it"),
        ("#{ id: row.key + \"-\" + row.x }", "is null, so different rows could share it"),
        ("#{ id: `${row.key}-${row.x}` }", "is null, so different rows could share it"),
        ("let s = \"x\"; for i in 0..24 { s += s; } loop { sha512(s); }", "over 5 seconds"),
        (
            "let s = \"x\"; for i in 0..24 { s += s; } let f = || 1; for i in 0..400 { let g = f; let t = s + i; f = || [g, t]; }",
            "on one row",
        ),
        ("42", "returns a map"),
    ] {
        let scratch = Scratch::with(&pipeline(body));
        let err = scratch.write("A/1.csv", "key,x\nk,\n").expect(3, &["run", "A"]).err;
        assert!(err.contains(why), "{body}: {err}");
    }
}
