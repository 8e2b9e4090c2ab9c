use proptest::prelude::*;

use super::*;
use crate::model::Settings;

/// Each row's line and raw text, read in chunks of about `bytes`.
fn rows_of(name: &str, text: &str, settings: &[(&str, &str)], bytes: usize) -> Result<Vec<(u64, String)>> {
    let settings =
        Settings(settings.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect());
    let open = || -> Result<Box<dyn Content>> { Ok(Box::new(std::io::Cursor::new(text.to_owned()))) };
    with_reader(&open, name, &Options::from_settings(&settings).unwrap(), &[], |mut reader| {
        let mut all = Vec::new();
        while let Some(chunk) = reader.next_chunk(bytes)? {
            let rows = reader.layout.split(chunk);
            all.extend(
                rows.lines().into_iter().enumerate().map(|(row, line)| (line, rows.raw(row).into_owned())),
            );
        }
        Ok(all)
    })
}

#[test]
fn rows_know_their_lines_whatever_ends_them() {
    let rows = rows_of("a.csv", "id,note\r\n1,\"two\nlines\"\r\r\n2,x\r3,y", &[], CHUNK_BYTES).unwrap();
    assert_eq!(rows, [(2, "1,\"two\nlines\"".into()), (5, "2,x".into()), (6, "3,y".into())]);
}

proptest! {
    #![proptest_config(crate::seeded(2_000))]

    #[test]
    fn delimited_text_is_cut_the_same_at_any_chunk_size(text in "[aé,\"\n\r ]{0,60}", bytes in 1..20_usize) {
        let settings = [("delimiter", ","), ("header", "false"), ("footer", "false")];
        prop_assert_eq!(rows_of("a.csv", &text, &settings, bytes), rows_of("a.csv", &text, &settings, CHUNK_BYTES));
    }

    #[test]
    fn json_is_cut_the_same_at_any_chunk_size(
        records in prop::collection::vec(r#"\{"a": ?(true|-1\.5e10|"é\\u00e9\]"|\[\{\}\])\}|12345"#, 0..6),
        gap in ",|, |,\r\n",
        bytes in 1..30_usize,
    ) {
        let text = format!(r#"{{"total": 12345, "page" : {{"items": [{}], "next": null}}}}"#, records.join(&gap));
        let settings = [("record-path", "page.items")];
        let rows = rows_of("a.json", &text, &settings, bytes).unwrap();
        prop_assert_eq!(rows.iter().map(|(_, raw)| raw).collect::<Vec<_>>(), records.iter().collect::<Vec<_>>());
        prop_assert_eq!(rows, rows_of("a.json", &text, &settings, CHUNK_BYTES).unwrap());
    }

    #[test]
    fn no_text_panics_the_detection(text in "(sep=)?[1aé,;\t\"\n\r{}\\[\\]: ]{0,40}") {
        if let Ok(rows) = rows_of("a.txt", &text, &[], 7) {
            prop_assert!(rows.iter().all(|(_, raw)| text.replace(' ', "").contains(&raw.replace(' ', ""))));
        }
    }
}
