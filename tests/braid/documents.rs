//! Entities from documents, by rules and by a model.

use std::{
    fs,
    io::Write,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::scratch::Scratch;

const INVOICE: &[u8] = include_bytes!("../../demo/contacts/inbox/invoices/INV-1001.pdf");
const NOTES: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.Docs = { system = "Files", path = "in", extractor = "X" }
entity.T.fields = { number = "string", total = "decimal" }
[extractor.X]
destination = "data-model"
entities.T.id = "number"
entities.T.rules = { number = { after = "Invoice no" }, total = { after = "Total due" } }
"#;

fn docx(body: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    write!(zip, "<w:document xmlns:w='w'><w:body>{body}</w:body></w:document>").unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn the_demos_invoices_become_records_that_say_where_each_value_stood() {
    let scratch = Scratch::new();
    scratch.ok(&["demo", "."]);
    assert_eq!(
        scratch.rows("Invoice", &["--include", "issued,customer,total"]),
        "INV-1001,2026-03-05,Mühle am Bach,1360.00 | INV-1002,2026-03-19,Søndre Sykkel,75.00 | INV-1003,2026-04-02,Mühle am Bach,87.00"
    );
    assert_eq!(
        scratch.rows("InvoiceLine", &["--include", "quantity,amount"]),
        "INV-1001/FL-200,40,740.00 | INV-1001/SC-010,2,620.00 | INV-1002/CH-114,12,75.00 | INV-1003/SV-300,3,87.00"
    );
    scratch.ok(&["compact"]);
    let why = scratch.ok(&["why", "Invoice", "INV-1001", "total"]);
    assert!(
        why.contains("INV-1001.pdf page 2: “Total due EUR 1,360.00”")
            && why.contains("after = \"Total due\""),
        "{why}"
    );
    assert_eq!(scratch.run(0, &["Invoices"])[0], 0);
    scratch.ok(&["dump", "-o", "again.toml"]);
    assert!(scratch.expect(0, &["apply", "again.toml"]).err.contains("nothing has changed"));
}

#[test]
fn every_kind_of_document_is_read_and_a_bad_one_is_a_reject_with_its_cause() {
    let scratch = Scratch::with(NOTES);
    let cell = |text: &str| format!("<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>");
    scratch
        .write("in/a.txt", b"INVOICE  NO. : A\xe9\r\nTotal due: 1.234,50 EUR\r\n")
        .write("in/b.md", "**Invoice no:** B\n\n| Total due | 2.00 |\n")
        .write("in/c.docx", docx(&format!("<w:p><w:r><w:t>Invoice n</w:t></w:r><w:r><w:t>o: C&amp;D</w:t></w:r></w:p><w:tbl><w:tr>{}{}</w:tr></w:tbl>", cell("Total due"), cell("3.00"))))
        .write("in/d.eml", "From: a@x.example\nSubject: Invoice no: D\nContent-Transfer-Encoding: quoted-printable\n\nTotal d=\nue 4.00\n")
        .write("in/e.PDF", INVOICE)
        .write("in/f.pdf", &INVOICE[..INVOICE.len() / 3])
        .write("in/g.pdf", include_bytes!("../documents/encrypted.pdf"))
        .write("in/h.pdf", include_bytes!("../documents/no-text.pdf"))
        .write("in/i.png", b"\x89PNG\r\n\x1a\n\0\0\0")
        .write("in/j.txt", "Bill J\nSum 5.00\n")
        .write("in/k.pdf", drawing_itself())
        .expect(3, &["run", "Docs"]);
    assert_eq!(
        scratch.rows("T", &["--include", "total"]),
        "Aé,1234.50 | B,2.00 | C&D,3.00 | D,4.00 | INV-1001,1360.00"
    );
    let rejects = scratch.expect(0, &["rejects", "--json"]).objects();
    let causes = ["damaged", "encrypted", "only images", "text recognition", "nothing was found", "crashed"];
    assert_eq!(rejects.len(), causes.len());
    rejects
        .iter()
        .zip(causes)
        .for_each(|(reject, cause)| assert!(reject["reason"].as_str().unwrap().contains(cause), "{reject}"));

    scratch.apply(&NOTES.replace(
        "{ after = \"Invoice no\" }",
        "[{ after = \"Invoice no\" }, { line = 1, regex = 'Bill (\\w+)' }]",
    ));
    assert!(scratch.expect(3, &["replay", "Docs"]).out.contains("6 read · 1 loaded"));
    assert!(scratch.ok(&["why", "T", "J", "number"]).contains("in/j.txt page 1: “Bill J”"));
}

/// A PDF whose one form draws itself, without end.
fn drawing_itself() -> String {
    let (resources, stream) = ("/Resources<</XObject<</F 4 0 R>>>>", "/Length 5>>\nstream\n/F Do\nendstream");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".into(),
        format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 5 0 R{resources}>>"),
        format!("<</Type/XObject/Subtype/Form/BBox[0 0 9 9]{resources}{stream}"),
        format!("<<{stream}"),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(objects) {
        table.push_str(&format!("{:010} 00000 n \n", file.len()));
        file.push_str(&format!("{number} 0 obj\n{object}\nendobj\n"));
    }
    format!(
        "{file}xref\n0 6\n0000000000 65535 f \n{table}trailer<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF",
        file.len()
    )
}

#[test]
fn each_kind_of_rule_finds_its_value() {
    let text = "Acme\nFax 05.10.20.95.10\nQty  Price  Due\n3  9.50  04/03/26\nSent March 14th, 2024\nSubtotal 7.00\nTotal qty 12\nTotal 20.00, VAT 19.00%\nTotal -3.10\n\
                Call +41 44 555 01 23 or see https://x.example/a.\nlast\n";
    let cases = [
        ("string", "{ line = -1 }", "last"),
        ("date", "{ after = 'Sent' }", "2024-03-14"),
        ("decimal", "{ below = 'price' }", "9.50"),
        ("date", "{ find = 'date', format = 'month-first' }", "2026-04-03"),
        ("date", "{ below = 'Due', format = 'day-first' }", "2026-03-04"),
        ("decimal", "{ after = 'total', find = 'amount' }", "20.00"),
        ("decimal", "{ after = 'total', find = 'amount', match = 'last' }", "-3.10"),
        ("string", "{ find = 'amount', match = 'largest' }", "20.00"),
        ("string", "{ find = 'phone', match = 'last' }", "+41 44 555 01 23"),
        ("string", "{ find = 'url' }", "https://x.example/a"),
        ("string", "[{ after = 'none' }, { line = 1, clean = 'upperCase(value)' }]", "ACME"),
    ];
    let each = |line: &dyn Fn(&str, &str) -> String| {
        (0..)
            .zip(cases)
            .map(|(at, (ty, rule, _))| format!("f{at} = {}\n", line(ty, rule)))
            .collect::<String>()
    };
    let head = &NOTES[..NOTES.find("entity.T").unwrap()];
    let pipeline = format!(
        "{head}[entity.T.fields]\n{}[extractor.X]\ndestination = 'data-model'\n[extractor.X.entities.T.rules]\n{}",
        each(&|ty, _| format!("'{ty}'")),
        each(&|_, rule| rule.into())
    );
    let scratch = Scratch::with(&pipeline);
    scratch.write("in/a.txt", text).ok(&["run", "Docs"]);
    assert_eq!(
        scratch.rows("T", &[]),
        format!("Docs/in/a.txt#000000001,{}", cases.map(|(.., value)| value).join(","))
    );

    scratch.apply(&pipeline.replace(", format = 'day-first'", ""));
    assert!(
        scratch.expect(3, &["run", "Docs", "--reprocess"]).err.contains("day-first"),
        "a date is never guessed"
    );
}

#[test]
fn by_default_each_run_adds_files_and_stores_no_records() {
    let scratch = Scratch::with(
        &NOTES.replace("destination = \"data-model\"", "").replace("\"in\"", "'{in,files}/**'"),
    );
    let files = |folder: &str| {
        let folder =
            fs::read_dir(scratch.path().join("files/__source_collection_extraction_dump__/T").join(folder));
        let mut paths: Vec<_> = folder.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect::<Vec<_>>()
    };
    scratch.write("in/a.pdf", INVOICE).ok(&["run", "Docs", "--dry-run"]);
    assert!(files("entities").is_empty());
    scratch.ok(&["run", "Docs"]);
    scratch.write("in/b.txt", "Invoice no: =1+1").ok(&["run", "Docs"]);
    scratch.ok(&["run", "Docs"]);
    assert_eq!(
        files("entities"),
        ["id,number,total\nINV-1001,INV-1001,1360.00\n", "id,number,total\n\"'=1+1\",\"'=1+1\",\n"]
    );
    assert!(files("maps")[0].ends_with("INV-1001,in/a.pdf,total,2,\"Total due EUR 1,360.00\",true\n"));
    assert_eq!(scratch.rows("T", &[]), "");
}

#[test]
fn an_amount_keeps_its_sign_however_it_is_written_and_a_larger_unit_is_refused() {
    let amounts = [
        ("-$5.00", "-5.00"),
        ("$-5.00", "-5.00"),
        ("(45.00)", "-45.00"),
        ("($1,045.00) net", "-1045.00"),
        ("12.50-", "-12.50"),
        ("−7.00", "-7.00"),
        ("-EUR 2,50", "-2.50"),
        ("$.99", "0.99"),
        ("- 3.00", "3.00"),
        ("-----4.00", "4.00"),
        ("....6.00", "6.00"),
        ("RM8.00 (paid)", "8.00"),
    ];
    for rule in ["after = 'Total due'", "after = 'Total due', find = 'amount'"] {
        let scratch = Scratch::with(&NOTES.replace("after = \"Total due\"", rule));
        for (at, (text, _)) in (10..).zip(amounts).chain([(99, ("$1.5 million", ""))]) {
            scratch.write(&format!("in/{at}.txt"), format!("Invoice no {at}\nTotal due: {text}\n"));
        }
        assert!(scratch.expect(3, &["run", "Docs"]).err.contains("1.5 million"));
        let expected: Vec<_> = (10..).zip(amounts).map(|(at, (_, value))| format!("{at},{value}")).collect();
        assert_eq!(scratch.rows("T", &["--include", "total"]), expected.join(" | "));
    }
}

#[test]
fn what_a_reader_sees_counts_and_a_damaged_replacement_takes_nothing_away() {
    let scratch = Scratch::with(&NOTES.replace("entities.T.id = \"number\"", ""));
    scratch.write("in/a.html", "<div style='display:none'>Total due: 0.00</div><p>Total due: 12.50</p>");
    scratch.write("in/b.pdf", include_bytes!("../documents/form.pdf")).ok(&["run", "Docs"]);
    scratch.write("in/b.pdf", "junk").expect(3, &["run", "Docs"]);
    assert_eq!(
        scratch.rows("T", &["--include", "total"]),
        "Docs/in/a.html#000000001,12.50 | Docs/in/b.pdf#000000001,77.00"
    );
}

#[test]
fn a_row_with_an_empty_cell_gives_no_neighbours_value() {
    let scratch = Scratch::with(
        &NOTES
            .replace("{ after = \"Invoice no\" }", "{ column = 2 }")
            .replace("id = \"number\"", "rows = '^AB.*'"),
    );
    assert!(
        scratch
            .write("in/a.txt", "AB-1  3  9.00\nAB-2     5.00\n")
            .expect(3, &["run", "Docs"])
            .err
            .contains("fewer cells")
    );
}

/// Answers each request as `reply` says, given its text and how many times that has come before.
fn stand_in(reply: fn(&str, usize) -> (u16, Value)) -> (Scratch, Arc<Mutex<Vec<String>>>) {
    let (server, asked) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let system = format!(
        "system.M = {{ kind = 'openai', endpoint = 'http://{}/v1', model = 'm', timeout = 1, piece-size = 100 }}",
        server.server_addr()
    );
    let seen = asked.clone();
    thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let schema = &body["response_format"]["json_schema"]["schema"];
            assert_eq!(
                schema.pointer("/properties/records/items").unwrap_or(schema)["required"],
                json!(["total"])
            );
            let (text, mut seen) =
                (body["messages"][1]["content"].as_str().unwrap().to_owned(), seen.lock().unwrap());
            let before = seen.iter().filter(|each| **each == text).count();
            seen.push(text.clone());
            thread::spawn(move || {
                let (status, body) = reply(&text, before);
                let _ = request
                    .respond(tiny_http::Response::from_string(body.to_string()).with_status_code(status));
            });
        }
    });
    (
        Scratch::with(&format!(
            "{system}{}model = 'M'",
            NOTES.replace("{ after = \"Total due\" }", "{ model = true }")
        )),
        asked,
    )
}

fn says(content: &str, finish: &str) -> (u16, Value) {
    (
        200,
        json!({ "choices": [{ "finish_reason": finish, "message": { "content": content } }], "usage": { "prompt_tokens": 10, "completion_tokens": 2 } }),
    )
}

#[test]
fn a_model_is_retried_checked_against_the_text_and_not_asked_twice() {
    let (scratch, asked) =
        stand_in(|text, before| match (text.split_whitespace().nth(2).unwrap_or_default(), before) {
            ("limited", 0) => (429, json!({})),
            ("limited", 1) => (503, json!({})),
            ("slow", 0) => (thread::sleep(Duration::from_secs(3)), says("", "stop")).1,
            ("cut", _) => says("{\"total\":", "length"),
            ("prose", _) => says("It is 7.", "stop"),
            ("misfit", _) => says("{\"sum\":\"7\"}", "stop"),
            ("invented", _) => says("{\"total\":\"8\"}", "stop"),
            _ if text.contains("7.50") => says("{\"total\":\"7.50\"}", "stop"),
            _ => says("{\"total\":null}", "stop"),
        });
    for name in ["limited", "slow", "cut", "prose", "misfit", "invented"] {
        scratch.write(&format!("in/{name}.txt"), format!("Invoice no: {name}\nPay 7.50 by the 18th"));
    }
    scratch.write("in/long.txt", format!("Invoice no: long\n{}\u{c}Pay 7.50\n", "and so on\n".repeat(12)));
    let told = scratch.expect(3, &["run", "Docs"]).err;
    assert!(told.contains("answered 8 requests, read 80 tokens and wrote 16"), "{told}");
    assert_eq!(
        scratch.rows("T", &["--include", "total"]),
        "invented,8 | limited,7.50 | long,7.50 | slow,7.50"
    );
    assert!(scratch.ok(&["why", "T", "invented", "total"]).contains("not found in the text"));
    assert!(scratch.ok(&["why", "T", "long", "total"]).contains("page 2: “Pay 7.50”"));
    let rejects = scratch.ok(&["rejects", "--json"]);
    ["cut off", "not JSON", "lacks `total`"]
        .iter()
        .for_each(|cause| assert!(rejects.contains(cause), "{rejects}"));

    asked.lock().unwrap().clear();
    scratch.expect(3, &["run", "Docs", "--reprocess"]);
    assert_eq!(asked.lock().unwrap().len(), 3, "only what failed is asked again");
}

#[test]
fn a_used_up_quota_stops_the_run_and_rejects_nothing() {
    let (scratch, asked) = stand_in(|_, _| (429, json!({ "error": { "code": "insufficient_quota" } })));
    scratch.write("in/a.txt", "Invoice no: a").refuses(&["run", "Docs"], "quota is used up");
    assert_eq!(
        (asked.lock().unwrap().len(), scratch.expect(0, &["rejects", "--json"]).objects().len()),
        (1, 0)
    );
}

#[test]
fn a_model_finds_many_records_which_merge_with_those_of_another_branch() {
    let (scratch, _) = stand_in(|_, _| says(r#"{"records":[{"total":"1.50"},{"total":2}]}"#, "stop"));
    let rows = "
        collection.Rows = { system = 'Files', path = 'rows', source = 'Row' }
        source.Row.fields = { key = 'string', name = 'string' }
        transform.Row-T = { from = 'Row', to = 'T', map = { id = 'key', name = 'name' } }";
    let pipeline = scratch
        .ok(&["dump"])
        .replace("id = \"number\"", "many = true, id = 'concat(number, toString(index))'");
    scratch.apply(&format!("{rows}\n{}", pipeline.replace("T.many = true, id", "T.many = true\nT.id")));
    scratch
        .write("in/a.txt", "Invoice no: A\n1.50 and 2")
        .write("rows/1.csv", "key,name\nA1,second\n")
        .ok(&["run", "--all"]);
    assert_eq!(scratch.rows("T", &["--include", "total,name"]), "A0,1.50, | A1,2,second");
}
