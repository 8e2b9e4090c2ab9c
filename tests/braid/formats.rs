//! XML, Parquet and Avro, and the settings that apply to every format.

use std::sync::Arc;

use arrow_array::{builder::*, *};
use serde_json::json;

use crate::{files::gzip, scratch::Scratch};

fn imported(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.write(name, content).ok(&[&["import", name, "--entity", "T"], flags].concat());
    let records = scratch.ok(&["query", "T", "--format", "jsonl"]).trim().replace('"', "'");
    (scratch, records)
}

#[test]
fn xml_records_are_found_however_they_are_wrapped() {
    let (one, two) = (
        "<item id='1'><who>Zoë &amp; Jo</who><n>7</n></item>",
        "<item><id>2</id><who><![CDATA[<b>]]></who><n/></item>",
    );
    let both = "{'id':'1','who':'Zoë & Jo','n':7}\n{'id':'2','who':'<b>','n':null}";
    let latin = format!("<?xml version='1.0' encoding='ISO-8859-15'?><a>{one}{two}</a>");
    let documents: [Vec<u8>; 5] = [
        format!("<list>{one}<!-- <item> -->{two}</list>").into(),
        format!("<?xml version='1.0'?>\n<export><head><by>me</by></head><body><items count='2'>{one}{two}</items></body></export>").into(),
        format!("<x:list xmlns:x='urn:x'>{one}{two}</x:list>").replace("item", "x:item").replace("who", "x:who").into(),
        encoding_rs::ISO_8859_15.encode(&latin).0.into(),
        gzip(format!("<list>{one}{two}</list>").as_bytes()),
    ];
    for document in documents {
        assert_eq!(imported("in.xml", &document, &[]).1, both, "{}", String::from_utf8_lossy(&document));
    }
    for only in [one.to_owned(), format!("<items>{one}</items>"), format!("<data>{one}</data>")] {
        assert_eq!(imported("in.xml", only, &[]).1, both.lines().next().unwrap());
    }
}

#[test]
fn an_xml_element_is_a_list_or_has_parts_if_it_does_in_any_record() {
    let orders = "<orders><order id='1'><sum>5</sum><line>a</line></order><order id='2'><sum in='EUR'>6</sum><line>b</line><line>c</line></order></orders>";
    let (scratch, records) = imported("in.xml", orders, &[]);
    assert_eq!(
        records,
        "{'id':'1','sum':{'value':5},'line':['a']}\n{'id':'2','sum':{'in':'EUR','value':6},'line':['b','c']}"
    );
    scratch.write("in.xml", "<orders>\n<order id='3'><sum>1</sum><sum>2</sum></order>\n<order id='4'><line>&secret;</line></order></orders>");
    assert_eq!(scratch.run(3, &["In"]), [2, 0, 0, 2]);
    let rejects = scratch.ok(&["rejects"]);
    assert!(
        rejects.contains("line 2, InRow: `sum` is there 2 times")
            && rejects.contains("`&secret;` is not one of XML's own"),
        "{rejects}"
    );
    scratch.write("in.xml", "<orders><order id='5'/><order id='6'>").refuses(&["run", "In"], "cut short");
    scratch.write("in.xml", "<html><body>Sign in</body></html>").refuses(&["run", "In"], "a web page");
}

#[test]
fn a_long_xml_file_keeps_every_record_and_its_line() {
    let items: String = (0..30_000)
        .map(|id| {
            format!("<i id='{id}'><n>{}</n><t>a &lt; b</t></i>\n", if id == 29_999 { "x" } else { "1" })
        })
        .collect();
    let (scratch, _) = imported("in.xml", "<r><i id='0'><n>1</n><t>a</t></i><i id='1'/></r>", &[]);
    assert_eq!(scratch.write("in.xml", format!("<r>\n{items}</r>")).run(3, &["In"]), [30_000, 29_999, 0, 1]);
    assert_eq!(scratch.expect(0, &["rejects", "--json"]).objects()[0]["line"], 30_001);
}

fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_values_keep_their_types_and_digits() {
    let mut tags = ListBuilder::new(StringBuilder::new());
    tags.extend([Some([Some("a"), Some("b")]), None]);
    let file = parquet(vec![
        ("id", Arc::new(UInt64Array::from(vec![1, u64::MAX]))),
        (
            "Unit price",
            Arc::new(Decimal128Array::from(vec![Some(-5), None]).with_precision_and_scale(38, 2).unwrap()),
        ),
        ("ratio", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        ("wall", Arc::new(TimestampMillisecondArray::from(vec![Some(0), None]))),
        ("fine", Arc::new(TimestampNanosecondArray::from(vec![1_000, 1_001]).with_timezone("UTC"))),
        ("code", Arc::new(StringArray::from(vec![Some("2024-01-01"), None]))),
        ("tags", Arc::new(tags.finish())),
    ]);
    let expected = "{'id':'1','Unit price':-0.05,'ratio':0.1,'wall':'1969-12-31T23:00:00Z','fine':'1970-01-01T00:00:00.000001Z','code':'2024-01-01','tags':['a','b']}\n\
        {'id':'18446744073709551615','Unit price':null,'ratio':null,'wall':null,'fine':'1970-01-01T00:00:00.000001001Z','code':null,'tags':null}";
    for content in [file.clone(), gzip(&file)] {
        assert_eq!(imported("in.data", content, &["--timezone", "Europe/Paris"]).1, expected);
    }
    let scratch = Scratch::new();
    scratch
        .write("in.parquet", &file[..file.len() - 9])
        .refuses(&["import", "in.parquet", "--entity", "T"], "the Parquet file cannot be read");
}

#[test]
fn parquet_is_converted_to_the_declared_types_and_a_touched_file_is_not_loaded_again() {
    let scratch = Scratch::with(crate::scratch::TWO_FEEDS);
    let file = |n: &str| {
        parquet(vec![
            ("KEY", Arc::new(Int32Array::from(vec![1, 2]))),
            ("n", Arc::new(StringArray::from(vec![" 7", n]))),
            ("more", Arc::new(BooleanArray::from(vec![true; 2]))),
        ])
    };
    let run = &scratch.write("A/1.parquet", file("x")).expect(3, &["run", "A", "--json"]).objects()[0];
    assert_eq!((&run["unknownColumns"], &run["missingColumns"]), (&json!(["more"]), &json!(["x"])));
    assert_eq!(
        scratch.expect(0, &["rejects", "--json"]).objects()[0]["raw"],
        r#"{"KEY":2,"n":"x","more":true}"#
    );
    assert_eq!(scratch.write("A/1.parquet", file("x")).run(0, &["A"]), [0; 4]);
    assert_eq!(scratch.write("A/1.parquet", file("8")).run(0, &["A"]), [2, 2, 0, 0]);
    assert_eq!(scratch.rows("T", &[]), "1,,7 | 2,,8");
}

#[test]
fn avro_values_come_out_plain() {
    use apache_avro::{Schema, Writer, types::Value as Avro};
    let fields = json!([
        { "name": "id", "type": "long" },
        { "name": "fee", "type": ["null", { "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 }] },
        { "name": "at", "type": { "type": "long", "logicalType": "timestamp-millis" } },
        { "name": "next", "type": ["null", "Row"] },
    ]);
    let schema = Schema::parse(json!({ "type": "record", "name": "Row", "fields": fields })).unwrap();
    let (null, some) = (Avro::Union(0, Box::new(Avro::Null)), |value| Avro::Union(1, Box::new(value)));
    let row = |id, fee, next| {
        Avro::Record(
            ["id", "fee", "at", "next"]
                .map(String::from)
                .into_iter()
                .zip([Avro::Long(id), fee, Avro::TimestampMillis(1_500), next])
                .collect(),
        )
    };
    let mut writer = Writer::new(&schema, Vec::new()).unwrap();
    writer
        .append_value(row(
            1,
            some(Avro::Decimal(apache_avro::Decimal::new([0x9d]).unwrap())),
            some(row(2, null.clone(), null)),
        ))
        .unwrap();
    let file = writer.into_inner().unwrap();
    let (scratch, records) = imported("in.avro", &file, &[]);
    assert_eq!(
        records,
        "{'id':'1','fee':-0.99,'at':'1970-01-01T00:00:01.5Z','next':{'id':2,'fee':null,'at':'1970-01-01T00:00:01.5Z','next':null}}"
    );
    scratch
        .write("in.avro", &file[..file.len() - 20])
        .refuses(&["run", "In"], "the Avro data cannot be read");
}

#[test]
fn null_spellings_and_the_decimal_mark_apply_to_every_text_format() {
    for content in [
        "id;n;t\n1;1.234;k.A.\n2;k.A.;x\n",
        "<r><i id='1' n='1.234' t='k.A.'/><i id='2' n='k.A.' t='x'/></r>",
    ] {
        assert_eq!(
            imported("in.txt", content, &["--nulls", "k.A., none", "--decimal", "comma"]).1,
            "{'id':'1','n':1234,'t':null}\n{'id':'2','n':null,'t':'x'}"
        );
    }
    assert_eq!(
        imported("in.json", r#"[{"id": 1, "n": "none"}, {"id": 2, "n": 5}]"#, &["--nulls", "none"]).1,
        "{'id':'1','n':null}\n{'id':'2','n':5}"
    );
}

#[test]
fn a_first_row_of_text_that_recurs_below_is_data() {
    let (scratch, _) = imported("in.csv", "Oslo,Norway\nBergen,Norway\nLund,Sweden\nBodø,Norway\n", &[]);
    assert_eq!(scratch.ok(&["query", "T", "--count"]), "4\n");
}

#[test]
fn the_sheet_with_the_sources_columns_is_read_and_a_labelled_cover_is_not()
-> Result<(), rust_xlsxwriter::XlsxError> {
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().set_name("About")?.write_row_matrix(
        0,
        0,
        [["Report", "Stock"], ["Owner", "Sales"]],
    )?;
    book.add_worksheet().set_name("Data")?.write_row_matrix(0, 0, [["key", "x", "n"], ["a", "b", "1"]])?;
    let scratch = Scratch::with(crate::scratch::TWO_FEEDS);
    scratch
        .write("A/1.xlsx", book.save_to_buffer()?)
        .refuses(&["import", "A/1.xlsx", "--entity", "U"], "may be only a cover");
    scratch.ok(&["run", "A"]);
    assert_eq!(scratch.rows("T", &[]), "a,b,1");
    Ok(())
}

#[test]
fn folders_named_for_a_column_give_it_and_a_stray_note_gives_none() {
    let scratch = Scratch::new();
    let file = |id: i32| {
        parquet(vec![
            ("id", Arc::new(Int32Array::from(vec![id]))),
            ("took", Arc::new(DurationSecondArray::from(vec![3_600]))),
        ])
    };
    scratch
        .write("in/README", "Put files here\n")
        .write("in/year=2024/city=S%C3%A3o Paulo/0.parquet", file(1))
        .write("in/year=2025/city=__HIVE_DEFAULT_PARTITION__/0.parquet", file(2));
    scratch.ok(&["import", "in", "--entity", "T"]);
    assert_eq!(
        scratch.ok(&["query", "T", "--format", "csv"]),
        "id,took,year,city\n1,01:00:00,2024,São Paulo\n2,01:00:00,2025,\n"
    );
}

#[test]
fn sparks_timestamps_reach_the_year_9999() -> parquet::errors::Result<()> {
    use parquet::{
        data_type::Int96Type, file::writer::SerializedFileWriter, schema::parser::parse_message_type,
    };
    let mut writer = SerializedFileWriter::new(
        Vec::new(),
        Arc::new(parse_message_type("message m { required int96 until; }")?),
        Default::default(),
    )?;
    let mut group = writer.next_row_group()?;
    let mut column = group.next_column()?.unwrap();
    column.typed::<Int96Type>().write_batch(&[vec![0, 0, 5_373_484].into()], None, None)?;
    column.close().and_then(|()| group.close())?;
    assert!(imported("in.parquet", writer.into_inner()?, &[]).1.ends_with("'until':'9999-12-31T00:00:00Z'}"));
    Ok(())
}

#[test]
fn xml_as_systems_export_it_loses_nothing() {
    let invoice = "<Invoice><ID>7</ID><Note>A <b>big</b> one</Note><Line><n>1</n></Line><Line><n>2</n></Line></Invoice>";
    assert_eq!(
        imported("in.xml", invoice, &[]).1,
        "{'id':'7','Note':{'b':'big','value':'A big one'},'Line':[{'n':1},{'n':2}]}"
    );
    let dump = "<dump><schema><e a='1'/><e a='2'/></schema><table><row><field name='id'>1</field><field name='n'>5</field></row><row><field name='id'>2</field></row></table></dump>";
    let (scratch, records) = imported("in.xml", dump, &[]);
    assert_eq!(records, "{'id':'1','n':5}\n{'id':'2','n':null}");
    assert_eq!(scratch.write("in.xml", "<dump at='noon'><count>0</count></dump>").run(0, &["In"]), [0; 4]);
    assert_eq!(
        scratch.write("in.xml", "<r><b><o id='3' n='1'/></b><b><o id='4' n='1'/></b></r>").run(0, &["In"]),
        [2, 2, 0, 0]
    );
}

#[test]
fn sheets_with_the_same_columns_are_all_read_or_asked_about() -> Result<(), rust_xlsxwriter::XlsxError> {
    let (mut book, zeros) =
        (rust_xlsxwriter::Workbook::new(), rust_xlsxwriter::Format::new().set_num_format("00000"));
    for (month, id) in [("Jan", "a"), ("Feb", "b")] {
        book.add_worksheet()
            .set_name(month)?
            .write(0, 0, format!("Sales in {month}"))?
            .write_row(2, 0, ["id", "zip"])?
            .write(3, 0, id)?
            .write_with_format(3, 1, 501, &zeros)?;
    }
    let (scratch, records) = imported("in.xlsx", book.save_to_buffer()?, &["--sheet", "*"]);
    assert_eq!(records, "{'id':'a','zip':'00501'}\n{'id':'b','zip':'00501'}");
    scratch.refuses(&["import", "in.xlsx", "--entity", "U"], "`Jan`, `Feb` have the same columns");
    Ok(())
}
