//! Extracted records as CSV files, with maps that say where each value stood.

use std::io::Write;

use indexmap::IndexMap;

use super::{Plan, flow::Arrival};
use crate::{
    connector::{self, FileSystem},
    data::{Error, Field, Result, Type, Value, time},
    extract::{Evidence, lowering::EVIDENCE},
    query::{
        Table,
        export::{self, Format},
    },
};

const MAP: [(&str, Type); 6] = [
    ("id", Type::String),
    ("document", Type::String),
    ("field", Type::String),
    ("page", Type::Int),
    ("quote", Type::String),
    ("found", Type::Boolean),
];

/// Whether a file is one that a run has written, and so no document.
pub fn is_own(path: &str) -> bool {
    static NAME: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"/(entities|maps)/[0-9]{8}T[0-9]{6}Z-[0-9]+\.csv$").expect("it is valid")
    });
    NAME.is_match(path)
}

/// The rows of each entity's two files.
pub struct Batches<'a> {
    plan: &'a Plan,
    rows: Vec<[String; 2]>,
}

impl<'a> Batches<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, rows: vec![Default::default(); plan.entities.len()] }
    }

    /// The id and the fields that have rules, and where each is among the entity's targets.
    fn columns(&self, entity: usize) -> (Vec<usize>, Vec<Field>) {
        let targets = self.plan.entities[entity].fields.iter().cloned().enumerate();
        let extracted = self.plan.declared[entity].ty.innermost().fields();
        targets
            .filter(|(at, field)| {
                *at == 0 || (field.name != EVIDENCE && extracted.iter().any(|each| each.name == field.name))
            })
            .unzip()
    }

    pub fn push(&mut self, Arrival { entity, batch, .. }: &Arrival, document: &str) {
        let ((places, fields), live) = (self.columns(*entity), batch.live_rows());
        let records =
            Table::new(fields.into(), places.into_iter().map(|at| batch.columns[at].clone()).collect())
                .take(&live);
        let evidence = &batch.columns
            [Field::position(&self.plan.entities[*entity].fields, EVIDENCE).expect("lowering adds it")];
        let links = live.iter().map(|&row| row as usize).flat_map(|row| {
            let fields: IndexMap<String, Evidence> =
                serde_json::from_str(&evidence.get(row).to_string()).unwrap_or_default();
            fields.into_iter().map(move |(field, evidence)| (row, field, evidence))
        });
        let map = Table::of(MAP, links, |(row, field, Evidence { page, quote, .. }), put| {
            let number = page.map_or(Value::Null, |page| Value::Int(page as i64));
            put([
                batch.columns[0].get(*row),
                Value::Text(document),
                Value::Text(field),
                number,
                Value::Text(quote),
                Value::Boolean(page.is_some()),
            ])
        });
        for (rows, table) in self.rows[*entity].iter_mut().zip([records, map]) {
            rows.push_str(&export::render(&table, Format::Csv, false).0);
        }
    }

    /// `number` tells these files from any others of the same second.
    pub fn write(&self, storage: &dyn FileSystem, root: &str, number: u64) -> Result<()> {
        let name = format!("{}-{number:06}.csv", time::to_civil(time::now()).strftime("%Y%m%dT%H%M%SZ"));
        for (at, entity) in
            self.plan.entities.keys().enumerate().filter(|(at, _)| !self.rows[*at][0].is_empty())
        {
            let headers = [self.columns(at).1, MAP.map(|(name, ty)| Field::new(name, ty)).into()];
            // The map comes first, so that whoever sees records can trace them.
            for ((folder, fields), rows) in
                ["entities", "maps"].into_iter().zip(headers).zip(&self.rows[at]).rev()
            {
                let (header, folder) = (
                    export::header(&fields, Format::Csv, false).0,
                    connector::join(root, &format!("{entity}/{folder}")),
                );
                let draft = tempfile::NamedTempFile::new()
                    .and_then(|mut file| write!(file, "{header}{rows}").map(|()| file));
                let draft = draft.map_err(|cause| Error::io("cannot write a temporary file", &cause))?;
                if storage.is_local() && storage.entry(&folder)?.is_none() {
                    storage.create_folder(&folder)?;
                }
                storage.upload(
                    draft.path(),
                    &connector::join(&folder, &name),
                    connector::Overwrite::Never,
                )?;
            }
        }
        Ok(())
    }
}
