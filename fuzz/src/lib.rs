//! What has to hold for any bytes that are given to braid's own parsers.

use std::{collections::BTreeSet, io::Cursor, sync::Arc};

use braid::{
    data::{
        Column, Field, Kind, Pick, Result, Type, Value,
        messages::{Message, Messages, Offset},
    },
    expr::{Expression, Input},
    format::{
        self, CHUNK_BYTES, Content, Options,
        messages::{AVRO, CSV, JSON, Registry, SchemaId, Unpacker},
    },
    model::Settings,
    parallel::Flow,
    store::{
        KeyRange, Merged, Scan, Scratch,
        segment::{Effort, FIRST_FIELD, Info, Rows, Sources},
    },
};

const ROWS: usize = 12;

fn settings(pairs: &[(&str, &str)]) -> Settings {
    Settings(pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
}

fn fields() -> Arc<[Field]> {
    let types = [Type::String, Type::Int, Type::Double, Type::Decimal, Type::DateTime, Type::list(Type::Int)];
    ["s", "n", "d", "m", "t", "l"].into_iter().zip(types).map(|(name, ty)| Field::new(name, ty)).collect()
}

fn columns() -> Vec<Arc<Column>> {
    let column = |field: &Field| {
        let (mut column, items) = (Column::new(&field.ty), Column::from_words(Type::Int, vec![1, 2]));
        for row in 0..ROWS as i64 {
            let (text, number) =
                (format!("{row:02}é@example.com"), [0, -1, i64::MAX, i64::MIN][row as usize % 4]);
            column.push(match field.ty {
                Type::String => Value::Text(&text),
                _ if row == 5 => Value::Null,
                Type::Int => Value::Int(number),
                Type::Double => Value::Double(number as f64 / 3.0),
                Type::Decimal => Value::Decimal(number.into()),
                Type::DateTime => Value::DateTime(row << 48),
                _ => Value::List(braid::data::List::of(&items)),
            });
        }
        Arc::new(column)
    };
    fields().iter().map(column).collect()
}

/// It is refused at a place within its text, or has a value for each row.
pub fn expression(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match Expression::compile(&text, &fields(), None) {
        Err(mistake) => assert!(mistake.span.start <= text.len()),
        Ok(expression) if expression.reads_origin() => {}
        Ok(expression) => assert_eq!(
            expression.evaluate(Input { columns: &columns(), rows: ROWS, origin: None }).column.len(),
            ROWS
        ),
    }
}

/// Delimited text has the same rows wherever it is cut. The first byte says how small the chunks are.
pub fn chunks(bytes: &[u8]) {
    let Some((size, text)) = bytes.split_first() else { return };
    let given = [
        ("format", "csv"),
        ("encoding", "utf-8"),
        ("delimiter", ","),
        ("header", "false"),
        ("footer", "false"),
    ];
    let options = Options::from_settings(&settings(&given)).unwrap();
    let open = || -> Result<Box<dyn Content>> { Ok(Box::new(Cursor::new(text.to_vec()))) };
    let rows = |size: usize| {
        format::with_reader(&open, "a.csv", &options, &[], |mut reader| {
            let mut all = Vec::new();
            while let Some(chunk) = reader.next_chunk(size)? {
                let rows = reader.layout.split(chunk);
                all.extend(
                    rows.lines()
                        .into_iter()
                        .enumerate()
                        .map(|(row, line)| (line, rows.raw(row).into_owned())),
                );
            }
            Ok(all)
        })
    };
    assert_eq!(rows(1 + usize::from(*size) % 40).ok(), rows(CHUNK_BYTES).ok());
}

/// A block that has been changed, with a checksum to match, is decoded or called damaged. Each
/// three bytes are a place and a change.
pub fn block(bytes: &[u8]) {
    let (columns, layout): (_, Vec<_>) =
        (columns(), (FIRST_FIELD..).zip(fields().iter().map(|field| field.ty.clone())).collect());
    let rows = [Rows { ids: columns[0].clone(), columns: columns.into_iter().map(Some).collect() }];
    let picks: Vec<_> = (0..ROWS).map(|row| Pick::new(0, row)).collect();
    let effort = if bytes.len() % 3 == 1 { Effort::Small } else { Effort::Quick };
    let mut blocks = Sources::of(&rows, 0..layout.len()).encode(&layout, &picks, usize::MAX, effort);
    for &[high, low, change] in bytes.as_chunks().0 {
        let stream = if high < 64 { &mut blocks[0].ids } else { &mut blocks[0].values };
        let (body, checksum) = stream.split_last_chunk_mut().unwrap();
        body[usize::from(u16::from_be_bytes([high, low])) % body.len()] ^= change;
        *checksum = xxhash_rust::xxh3::xxh3_64(body).to_le_bytes();
    }
    let segment =
        Arc::<Scratch>::default().write(Info { layout: layout.clone(), ..Info::default() }, &blocks).unwrap();
    let print = |merged: Merged<'_>| {
        let cells = merged.groups().flatten().flat_map(|pick| (0..layout.len()).map(move |at| (pick, at)));
        cells
            .map(|(pick, at)| Ok(merged.cell(pick, at)?.map(|value| value.to_string())))
            .collect::<Result<Vec<_>>>()
    };
    let outcome =
        Scan::new(vec![segment], BTreeSet::new(), &layout)
            .each(&KeyRange::default(), false, print, |_| Ok(Flow::More));
    assert!(outcome.is_ok() || (bytes.len() >= 3 && outcome.is_err_and(|error| error.kind == Kind::Store)));
}

struct OneSchema;

impl Registry for OneSchema {
    fn schema(&self, id: SchemaId) -> Result<Option<Vec<String>>> {
        let fields = r#"[{"name": "s", "type": ["null", "string"]}, {"name": "l", "type": {"type": "array", "items": "long"}}]"#;
        Ok((id == SchemaId::Number(0))
            .then(|| vec![format!(r#"{{"type": "record", "name": "R", "fields": {fields}}}"#)]))
    }
}

/// A message of any bytes gives rows or rejects, and never stops its stream. The first byte picks its kind.
pub fn message(bytes: &[u8]) {
    let Some((kind, value)) = bytes.split_first() else { return };
    let given = [
        ("media-type", [JSON, CSV, AVRO][usize::from(kind % 3)]),
        ("envelope", ["none", "debezium"][usize::from(kind % 6 == 3)]),
    ];
    let (unpacker, mut messages, fields) =
        (Unpacker::new(&settings(&given), Some(Arc::new(OneSchema))).unwrap(), Messages::default(), fields());
    messages.push(Message {
        partition: "0",
        offset: Offset::Number(0),
        time: None,
        key: Some(value),
        value: Some(value),
    });
    unpacker.unframe_keys(&mut messages).unwrap();
    let rows = unpacker.rows(&messages, &fields).unwrap();
    assert!(unpacker.decode(&rows, &fields, &fields).columns.iter().all(|column| column.len() == rows.len()));
}
