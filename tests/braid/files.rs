//! Files as people save them.

use std::io::{Read, Write};

use crate::scratch::Scratch;

const CLEAN: &str = "id,Full name,price,due\n1,Zoë,1234.50,2024-03-25\n2,\"Roy, Jo\",0.35,2024-04-03\n";

const DECLARED: &str = r#"
system.Files = { kind = "folder", root = "." }
collection.A = { system = "Files", path = "in.*", source = "Row" }
source.Row.fields = { id = "string", who = { type = "string", alias = "Full name" }, price = "decimal", due = "date" }
entity.T.fields = { who = "string", price = "decimal", due = "date" }
transform.Row-T = { from = "Row", to = "T", map = { id = "id", who = "who", price = "price", due = "due" } }
"#;

fn imported(name: &str, content: impl AsRef<[u8]>) -> String {
    let scratch = Scratch::new();
    scratch.write(name, content).ok(&["import", name, "--entity", "T"]);
    scratch.ok(&["query", "T", "--format", "jsonl"])
}

#[test]
fn every_spelling_of_a_table_gives_the_same_records_inferred_or_declared() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings: Vec<Vec<u8>> = vec![
        CLEAN.into(),
        utf16,
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        format!("Price list,,,\nExported today, by hand\n\n{}", CLEAN.replace("25\n", "25,\n\n,,,\n")).into(),
        CLEAN.replace("\n2,", "\nid,Full name,price,due\n2,").into(),
        format!("Prices,2024,,\n{CLEAN}\nGenerated on Monday by the shop\n").into(),
        format!("# prices, as of today\n{}", CLEAN.replace("\n2,", "\n# checked\n2,")).into(),
        "id, Full name, price, due\n1, Zoë, 1234.50, 2024-03-25\n2, \"Roy, Jo\", 0.35, 2024-04-03\n".into(),
        "sep=;\nid;Full name;price;due\n1;Zoë;1.234,50;25.03.2024\n2;Roy, Jo;0,35;03.04.2024\n".into(),
        " ID \tFULL NAME\tPrice\tDue\n 1\tZoë\t\"1,234.50\"\t3/25/2024\n2 \tRoy, Jo\t 0.35\t4/3/2024".into(),
        "id|Full name|price|due\n1|Zoë|1234.50|25 Mar 2024\n2|Roy, Jo|0.35|April 3, 2024\n".into(),
        r#"{"total": 2, "data": [{"id": 1, "Full name": "Zo\u00eb", "price": 1234.50, "due": "2024-03-25"}, {"id": 2, "Full name": "Roy, Jo", "price": 0.35, "due": "2024-04-03"}]}"#.into(),
    ];
    for content in spellings {
        let (inferred, declared) = (Scratch::new(), Scratch::with(DECLARED));
        inferred.write("in.txt", &content).ok(&["import", "in.txt", "--entity", "T"]);
        declared.write("in.txt", &content).ok(&["run", "A"]);
        let expected = r#"1,Zoë,1234.50,2024-03-25 | 2,"Roy, Jo",0.35,2024-04-03"#;
        assert_eq!(
            [inferred.rows("T", &[]), declared.rows("T", &[])],
            [expected; 2],
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn inference_picks_a_type_only_if_every_value_survives_it() {
    let table = "id,zip,phone,big,lot,open,count,when,,\n1,60614,+1555,9223372036854775808,1e5,TRUE,NA,03/04/2024,x,\n2,02139,+44,1,12E45,false,7,05/06/2024,,\n";
    insta::assert_snapshot!(imported("t.csv", table), @r#"
    {"id":"1","zip":"60614","phone":"+1555","big":"9223372036854775808","lot":"1e5","open":true,"count":null,"when":"03/04/2024","column_9":"x"}
    {"id":"2","zip":"02139","phone":"+44","big":"1","lot":"12E45","open":false,"count":7,"when":"05/06/2024","column_9":null}
    "#);
}

#[test]
fn what_shows_only_late_in_a_file_still_counts() {
    let rows: String = (0..60_000).map(|row| format!("{row},{row},plain text\n")).collect();
    let scratch = Scratch::new();
    scratch.write(
        "t.csv",
        encoding_rs::WINDOWS_1252.encode(&format!("id,code,note\n{rows}last,007,crème brûlée\n")).0,
    );
    scratch.ok(&["import", "t.csv", "--entity", "T"]);
    assert_eq!(scratch.rows("T", &["--filter", "id == 'last'"]), "last,007,crème brûlée");
    assert_eq!(scratch.ok(&["query", "T", "--count"]), "60001\n");
}

#[test]
fn nested_json_keeps_its_shape_and_its_digits() {
    let record = r#"{"id":"a","unit price":4.1,"size":{"w":9007199254740993},"parts":[{"sku":"L-1"}],"tags":[],"mixed":[1,"a"]}"#;
    assert_eq!(imported("t.json", format!("[\n  {record}\n]")).trim(), record);
}

#[test]
fn a_file_with_no_header_loses_no_row() {
    assert_eq!(
        imported("t.csv", "Oslo,59.91\nLima,-12.05\nBern,46.95\n").matches("\"column_2\":").count(),
        3
    );
}

#[test]
fn the_header_is_told_from_titles_and_from_data() {
    for (table, expected) in [
        ("name\nSmith, John\nDoe, Jane\nCher\n", r#"name "Smith, John" "Doe, Jane" Cher"#),
        ("amount\n1,5\n2,75\n3,1\n", "amount 1.5 2.75 3.1"),
        ("Report,2024\nn,name\n1,Ann\n2,Bob\n", "n,name 1,Ann 2,Bob"),
        ("Report\nname,city\nAnn,Oslo\n", "name,city Ann,Oslo"),
        ("name,,\nAnn,5,6\nBob,7,8\n", "name,column_2,column_3 Ann,5,6 Bob,7,8"),
        ("country,2019,2020\nChad,5,6\nPeru,7,8\n", "country,2019,2020 Chad,5,6 Peru,7,8"),
        (
            "name,city\nAnn Lee,Oslo\n\nBob Brown,\nMary Jane Roy\n",
            "name,city Ann Lee,Oslo Bob Brown, Mary Jane Roy,",
        ),
        ("1,Ann,NA\n2,Bob,3\n3,Cy,4\n", "column_1,column_2,column_3 1,Ann, 2,Bob,3 3,Cy,4"),
        ("a@x.example\nb@x.example\n", "column_1 a@x.example b@x.example"),
        ("version,a;b\n1.10,x\n1.1,y\n", "version,a;b 1.10,x 1.1,y"),
        ("a;b\n1.230;1,234\n2.345;5,678\n", r#"a,b 1.230,"1,234" 2.345,"5,678""#),
    ] {
        let scratch = Scratch::new();
        scratch.write("t.csv", table).ok(&["import", "t.csv", "--entity", "T"]);
        let printed = scratch.ok(&["query", "T", "--format", "csv"]);
        assert_eq!(
            printed.lines().map(|line| line.split_once(',').unwrap().1).collect::<Vec<_>>().join(" "),
            expected
        );
    }
}

#[test]
fn a_closing_total_is_rejected_unless_there_is_no_footer() {
    let scratch = Scratch::with(DECLARED);
    let err =
        scratch.write("in.csv", "id,Full name,price\n1,a,5\n2,b,6\nTotal,,11\n").expect(3, &["run", "A"]).err;
    assert!(err.contains("line 4, Row: the last row looks like a total"), "{err}");
    scratch.apply(&DECLARED.replace("path =", "footer = false, path ="));
    assert_eq!(scratch.run(0, &["A", "--reprocess"]), [3, 3, 0, 0]);
}

#[test]
fn a_file_that_contradicts_a_fields_format_is_not_misread() {
    let scratch = Scratch::with(&DECLARED.replacen(
        "due = \"date\"",
        "due = { type = 'date', format = 'day-first' }",
        1,
    ));
    assert_eq!(
        scratch.write("in.csv", "id,due\n1,03/04/2024\n2,03/25/2024\n3,2024-01-02\n").run(3, &["A"]),
        [3, 1, 0, 2]
    );
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_packed_file_reads_like_the_file_in_it() {
    let (clean, legacy) = (CLEAN.as_bytes(), encoding_rs::WINDOWS_1252.encode(CLEAN).0);
    let joined = [gzip(&clean[..30]), gzip(&clean[30..])].concat();
    let from_a_mac = zip(&[("__MACOSX/._t.csv", b"\0\x05"), ("out/t.csv.gz", &gzip(clean))]);
    for packed in [joined, gzip(&legacy), zstd::encode_all(clean, 1).unwrap(), from_a_mac] {
        assert_eq!(imported("t.bin", packed), imported("t.csv", CLEAN));
    }
}

#[test]
fn an_archive_that_is_cut_short_unclear_or_endless_fails_with_the_cause() {
    let (scratch, two) =
        (Scratch::with(DECLARED), zip(&[("a.csv", CLEAN.as_bytes()), ("notes.txt", b"hello")]));
    let whole = gzip(CLEAN.as_bytes());
    let blank_lines = zstd::encode_all(std::io::repeat(b'\n').take(200 << 20), 1).unwrap();
    for (packed, why) in [
        (&whole[..whole.len() - 12], "reading stopped"),
        (&blank_lines, "expands more than 1,000 times"),
        (&two, "holds `a.csv`, `notes.txt`"),
    ] {
        scratch.write("in.bin", packed).refuses(&["run", "A"], why);
    }
    scratch.apply(&DECLARED.replace("path =", "member = '*.csv', path ="));
    assert_eq!(scratch.run(0, &["A"]), [2, 2, 0, 0]);
}

#[test]
fn a_cover_sheet_is_not_taken_for_the_data() -> Result<(), rust_xlsxwriter::XlsxError> {
    let (mut workbook, scratch) = (rust_xlsxwriter::Workbook::new(), Scratch::new());
    workbook.add_worksheet().set_name("Notes")?.write_column(0, 0, ["id", "a"])?;
    scratch.write("list.xlsx", workbook.save_to_buffer()?).ok(&["import", "list.xlsx", "--entity", "List"]);
    workbook.add_worksheet().set_name("Data")?.write_row_matrix(0, 0, [["id", "x"], ["k", "1"]])?;
    scratch.write("in.xlsx", workbook.save_to_buffer()?);
    scratch.refuses(
        &["import", "in.xlsx", "--entity", "T"],
        "`Notes` may be only a cover for the table on `Data`",
    );
    scratch.ok(&["import", "in.xlsx", "--entity", "T", "--sheet", "Data"]);
    assert_eq!([scratch.rows("List", &[]), scratch.rows("T", &[])], ["a", "k,1"]);
    Ok(())
}

#[test]
fn a_sheet_reads_as_it_is_shown_with_its_own_row_numbers() -> Result<(), rust_xlsxwriter::XlsxError> {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let (mut workbook, day) = (Workbook::new(), Format::new().set_num_format("d/m/yy"));
    workbook.add_worksheet().set_name("Empty")?;
    let sheet = workbook.add_worksheet().set_name("Prices")?;
    sheet.write(0, 1, "Price list")?.write_row(2, 1, ["id", "Full name", "price", "due"])?;
    sheet.write(3, 1, 1)?.write(3, 2, "007")?.write(3, 3, 0.1 + 0.2)?.write_with_format(
        3,
        4,
        &ExcelDateTime::from_ymd(2024, 4, 3)?,
        &day,
    )?;
    sheet.write(4, 1, 2)?.write(4, 2, "Roy, Jo")?.write(4, 3, 1.234)?;
    workbook.add_worksheet().set_name("Later")?.write_row(0, 0, ["id", "price"])?.write_row(
        3,
        0,
        ["3", "free"],
    )?;

    let (inferred, declared) = (Scratch::new(), Scratch::with(DECLARED));
    let err = inferred
        .write("in.xlsx", workbook.save_to_buffer()?)
        .expect(0, &["import", "in.xlsx", "--entity", "T"])
        .err;
    assert!(err.contains("only `Prices` is read"), "{err}");
    declared.write("in.xlsx", workbook.save_to_buffer()?).ok(&["run", "A"]);
    assert_eq!(
        [inferred.rows("T", &[]), declared.rows("T", &[])],
        [r#"1,007,0.3,2024-04-03 | 2,"Roy, Jo",1.234,"#; 2]
    );
    declared.apply(&DECLARED.replace("path =", "sheet = 'later', path ="));
    assert!(
        declared
            .expect(3, &["run", "A", "--reprocess"])
            .err
            .contains("line 4, Row.price: `free` is not a number")
    );
    Ok(())
}

#[test]
fn an_ambiguous_value_is_rejected_with_the_setting_that_settles_it() {
    let scratch = Scratch::with(DECLARED);
    let err = scratch.write("in.csv", "id,due\n1,03/04/2024\n").expect(3, &["run", "A"]).err;
    assert!(
        err.contains(
            "line 2, Row.due: `03/04/2024` could have the day or the month first; set the field's format"
        ),
        "{err}"
    );
}

#[test]
fn a_broken_line_of_json_is_one_reject_and_a_broken_array_fails_by_name() {
    let scratch = Scratch::with(DECLARED);
    assert_eq!(
        scratch.write("in.jsonl", "{\"id\": 1}\n{\"id\": \"2\n{\"id\": 3}\n").run(3, &["A"]),
        [3, 2, 0, 1]
    );
    scratch
        .write("in.json", "[{\"id\": 4},\n{\"id\": 5")
        .refuses(&["run", "A"], "in.json was not loaded: the JSON is invalid on line 2");
    assert_eq!(scratch.rows("T", &["--include", "id"]), "1 | 3");
}

#[test]
fn columns_that_differ_from_the_source_are_reported() {
    let scratch = Scratch::with(DECLARED);
    let run = &scratch
        .write("in.csv", "id,Full name,price,colour\n1,a,2,red\n")
        .expect(0, &["run", "A", "--json"])
        .objects()[0];
    assert_eq!((&run["unknownColumns"][0], &run["missingColumns"][0]), (&"colour".into(), &"due".into()));
}
