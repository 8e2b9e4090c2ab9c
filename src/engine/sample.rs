//! The first rows of a collection, and what transforms make of them.

use std::{collections::HashMap, sync::Arc};

use super::{
    Each, Inlet, Reread, Rereader, Stage,
    flow::{Batch, Passage, Refusal},
    load::{Intake, Terms},
    plan,
    stream::{Tap, Unpacked},
};
use crate::{
    connector::File,
    data::{
        Error, Fault, Field, Result, Type,
        messages::{Carriers, Messages},
        words,
    },
    expr::{Input, Library, Origin},
    format::{Decoder, Reader, Rows},
    model::Pipeline,
    parallel::Cancel,
    query::Table,
};

pub const SAMPLE_ROWS: usize = 25;

#[derive(Clone)]
pub struct Sample {
    pub fields: Arc<[Field]>,
    pub path: String,
    /// How the file was read, as settings and their values.
    pub detected: Vec<(&'static str, String)>,
    pub printed: Vec<String>,
    names: [String; 2],
    batch: Batch,
    numbers: Vec<u64>,
    /// Where each row is, in words.
    places: Vec<String>,
    carriers: Option<Arc<Carriers>>,
    refusals: Vec<Option<Box<Refusal>>>,
    /// The source's name and its bad cells, which count only if the first transform reads them.
    misread: Option<(String, Vec<Fault>)>,
}

/// A row that is not among a sample's rows, or is there with a bad cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fate {
    pub place: String,
    /// None if it was filtered out, or is a delete.
    pub rejected: Option<String>,
}

impl Sample {
    /// Reads the start of the first of `files` that has rows.
    pub fn of_source(inlet: &Inlet, files: &[File], source: &str, fields: &[Field]) -> Result<Self> {
        let (mut failure, fields): (_, Arc<[Field]>) = (None, fields.into());
        for file in files {
            let read = inlet.read(file, &fields, |mut reader| {
                let mut rows = None;
                while rows.is_none()
                    && let Some(chunk) = reader.next_chunk(256 << 10)?
                {
                    rows = Some(reader.layout.split(chunk)).filter(|rows| !rows.is_empty());
                }
                let Some(mut rows) = rows else { return Ok(None) };
                rows.truncate(SAMPLE_ROWS);
                Self::of_rows(inlet.terms(), &file.path, &reader, &rows, (source, &fields)).map(Some)
            });
            match read {
                Ok(Some(sample)) => return Ok(sample),
                Ok(None) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| Error::input(format!("`{}` has no rows yet", inlet.name))))
    }

    pub(super) fn of_rows(
        terms: Terms<'_>,
        path: &str,
        reader: &Reader,
        rows: &Rows,
        (source, fields): (&str, &Arc<[Field]>),
    ) -> Result<Self> {
        let decoded = Decoder::new(reader, fields, fields.clone()).decode(rows);
        if !rows.is_empty()
            && !decoded.unknown.is_empty()
            && decoded.columns.iter().all(|column| !column.is_provided())
        {
            return Err(Error::input(format!(
                "it has {}, and none of the fields of `{source}`",
                words::some_of(&decoded.unknown)
            )));
        }
        Ok(Self {
            fields: fields.clone(),
            path: path.into(),
            detected: reader.detected.clone(),
            printed: Vec::new(),
            names: [terms.name, terms.first_name].map(String::from),
            batch: Batch::of(decoded.columns, rows.len()),
            numbers: (1..=rows.len() as u64).collect(),
            places: rows.lines().iter().map(|line| format!("line {line}")).collect(),
            carriers: None,
            refusals: vec![None; rows.len()],
            misread: Some((source.into(), decoded.faults)),
        })
    }

    pub fn of_messages(tap: &Tap, messages: Messages, source: &str, fields: &[Field]) -> Result<Self> {
        let fields: Arc<[Field]> = fields.into();
        let Unpacked { decoded, of_rows } = tap.unpack(&messages, &fields, &fields)?;
        let (rows, carriers) = (of_rows.len(), Carriers::new(messages, 1, of_rows));
        let places = (1..=rows as u64)
            .map(|row| carriers.message(row))
            .map(|message| format!("partition {} offset {}", message.partition, message.offset))
            .collect();
        let mut batch = Batch::of(decoded.columns, rows);
        decoded.marks.iter().for_each(|(row, _)| batch.live[*row] = false);
        let faults = decoded.faults.into_iter().filter(|fault| batch.live[fault.row]).collect();
        Ok(Self {
            fields,
            path: tap.subscription.stream.clone(),
            detected: Vec::new(),
            printed: Vec::new(),
            names: [tap.name.clone(), tap.first_name.clone()],
            batch,
            numbers: (1..=rows as u64).collect(),
            places,
            carriers: Some(Arc::new(carriers)),
            refusals: vec![None; rows],
            misread: Some((source.into(), faults)),
        })
    }

    pub fn of_rejects(reader: &Rereader, reread: Reread<'_>, source: &str, fields: &[Field]) -> Self {
        let (fields, rows): (Arc<[Field]>, _) = (fields.into(), reread.rejects.len());
        let decoded = reread.decode(reader, &fields, &fields);
        Self {
            fields,
            path: reread.delivery.path,
            detected: Vec::new(),
            printed: Vec::new(),
            names: [reader.name.clone(), reader.first_name.clone()],
            batch: Batch::of(decoded.columns, rows),
            numbers: reread.numbers,
            places: reread.rejects.iter().map(|reject| reject.place()).collect(),
            carriers: reread.carriers,
            refusals: vec![None; rows],
            misread: Some((source.into(), decoded.faults)),
        }
    }

    /// A row for each item, as the transform's expressions see it.
    pub fn spread(&self, each: &Each) -> Self {
        let (mut runners, cancel) = (HashMap::new(), Cancel::default());
        let (batch, _) = Passage::new(self.origin(&self.numbers), &mut runners, &cancel).spread(
            "",
            each,
            self.batch.clone(),
            |_| true,
        );
        Self { fields: each.fields.as_slice().into(), batch, ..self.clone() }
    }

    /// The rows after each of the named transforms in turn.
    /// `fill` reads the entities that they look up.
    pub fn along(
        self,
        pipeline: &Pipeline,
        route: &[String],
        cancel: &Cancel,
        fill: impl Fn(&Library) -> Result<()>,
    ) -> Result<Self> {
        let library = plan::library(pipeline)?;
        route.iter().try_fold(self, |sample, name| {
            let stage = plan::stage(pipeline, name, &sample.fields, &library)?;
            fill(&library).map(|()| sample.through(&stage, cancel))
        })
    }

    pub fn through(&self, stage: &Stage, cancel: &Cancel) -> Self {
        let mut runners = HashMap::new();
        let mut passage = Passage::new(self.origin(&self.numbers), &mut runners, cancel);
        passage.refusals.clone_from(&self.refusals);
        let mut batch = self.batch.clone();
        if let Some((source, faults)) = &self.misread {
            let wanted = plan::prune(&self.fields, &stage.reads());
            passage.refuse(
                &mut batch,
                (source, None),
                "",
                faults.iter().filter(|fault| is_among(&wanted, &fault.field)).cloned(),
            );
        }
        let mut batch = passage.through(stage, &batch);
        let Passage { mut refusals, printed, .. } = passage;
        // A delete has no values to show, and needs none.
        for row in (0..batch.live.len()).filter(|&row| batch.is_delete(row)).collect::<Vec<_>>() {
            (batch.live[row], refusals[batch.sources[row] as usize]) = (false, None);
        }
        batch
            .live
            .iter_mut()
            .zip(batch.sources.iter())
            .for_each(|(live, &source)| *live &= refusals[source as usize].is_none());
        Self { fields: stage.targets.clone(), batch, refusals, printed, misread: None, ..self.clone() }
    }

    fn origin<'a>(&'a self, rows: &'a [u64]) -> Origin<'a> {
        Origin {
            collection: &self.names[0],
            first_name: &self.names[1],
            path: &self.path,
            delivery: 0,
            rows,
            carriers: self.carriers.as_ref(),
        }
    }

    pub fn rows(&self) -> usize {
        self.batch.live_rows().len()
    }

    /// What became of one row of an earlier sample: the rows made from it, or why it was rejected.
    pub fn made_from(&self, earlier: &Self, row: usize) -> Result<Table, String> {
        let source = earlier.batch.live_rows().get(row).map(|&row| earlier.batch.sources[row as usize]);
        match source.and_then(|source| self.refusals[source as usize].as_ref()) {
            Some(refusal) => Err(explain(&refusal.field, &refusal.reason)),
            None => {
                let made: Vec<u32> = self
                    .batch
                    .live_rows()
                    .into_iter()
                    .filter(|&row| Some(self.batch.sources[row as usize]) == source)
                    .collect();
                Ok(Table::new(self.fields.clone(), self.batch.columns.clone()).take(&made))
            }
        }
    }

    /// The rows that have come this far.
    pub fn table(&self) -> Table {
        Table::new(self.fields.clone(), self.batch.columns.clone()).take(&self.batch.live_rows())
    }

    /// Has `evaluate` work on the rows of [`Sample::table`].
    pub fn with_input<T>(&self, evaluate: impl FnOnce(Input<'_>) -> T) -> T {
        let numbers: Vec<u64> = self
            .batch
            .live_rows()
            .iter()
            .map(|&row| self.numbers[self.batch.sources[row as usize] as usize])
            .collect();
        evaluate(Input {
            columns: &self.table().columns,
            rows: numbers.len(),
            origin: Some(self.origin(&numbers)),
        })
    }

    pub fn fates(&self) -> Vec<Fate> {
        let arrived: Vec<u32> =
            self.batch.live_rows().iter().map(|&row| self.batch.sources[row as usize]).collect();
        let fate = |(source, place): (usize, &String)| {
            let misread =
                self.misread.iter().flat_map(|(_, faults)| faults).find(|fault| fault.row == source);
            let refused =
                self.refusals[source].as_ref().map(|refusal| explain(&refusal.field, &refusal.reason));
            let rejected = refused.or(misread.map(|fault| explain(&fault.field, &fault.reason)));
            (rejected.is_some() || !arrived.contains(&(source as u32)))
                .then(|| Fate { place: place.clone(), rejected })
        };
        self.places.iter().enumerate().filter_map(fate).collect()
    }
}

fn explain(field: &str, reason: &str) -> String {
    if field.is_empty() { reason.into() } else { format!("{field}: {reason}") }
}

/// Whether a dotted name leads to one of `fields`. The empty name is the row as a whole.
fn is_among(fields: &[Field], name: &str) -> bool {
    let leads = |field: &Field| match name
        .strip_prefix(field.name.as_str())
        .map(|rest| (rest, rest.strip_prefix('.')))
    {
        Some(("", _)) => true,
        Some((_, Some(inner))) => !matches!(field.ty, Type::Object(_)) || is_among(field.ty.fields(), inner),
        _ => false,
    };
    name.is_empty() || fields.iter().any(leads)
}
