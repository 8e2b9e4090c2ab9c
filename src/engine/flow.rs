//! Sends a batch of rows through transforms. It needs no workspace, and previews use it too.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Plan,
    plan::{Branch, Next},
    stage::{Body, Stage},
};
use crate::{
    data::{Column, Counts, Fault, Reject, State, Texts, Value, limits, spelling::trimmed, words},
    expr::{Input, Origin},
    format::{Decoded, Mark},
    parallel::Cancel,
    script::Runner,
};

/// Rows on their way. One that is filtered or rejected stays in place, so that nothing is copied.
#[derive(Clone)]
pub struct Batch {
    pub columns: Vec<Arc<Column>>,
    /// For each row, the row of the file's chunk that it was made from.
    pub sources: Arc<[u32]>,
    pub live: Vec<bool>,
    /// Which rows are deletes. It is empty if none is.
    pub deleted: Vec<bool>,
}

impl Batch {
    pub fn of(columns: Vec<Column>, rows: usize) -> Self {
        Self {
            columns: columns.into_iter().map(Arc::new).collect(),
            sources: (0..rows as u32).collect(),
            live: vec![true; rows],
            deleted: Vec::new(),
        }
    }

    /// Rows as they were decoded, with those left out that are no data.
    pub fn of_decoded(columns: Vec<Column>, rows: usize, marks: &[(usize, Mark)]) -> Self {
        let mut batch = Self::of(columns, rows);
        for &(row, mark) in marks {
            batch.deleted.resize(rows, false);
            (batch.live[row], batch.deleted[row]) = (mark != Mark::Skipped, mark != Mark::Skipped);
        }
        batch
    }

    pub fn is_delete(&self, row: usize) -> bool {
        self.deleted.get(row) == Some(&true)
    }

    pub fn live_rows(&self) -> Vec<u32> {
        (0..).zip(&self.live).filter(|(_, live)| **live).map(|(row, _)| row).collect()
    }
}

/// Where a source row failed, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub node: String,
    pub field: String,
    pub reason: String,
}

/// One chunk's passage through the transforms.
pub struct Passage<'a> {
    pub origin: Origin<'a>,
    /// For each source row, the first thing that went wrong with it.
    pub refusals: Vec<Option<Box<Refusal>>>,
    pub printed: Vec<String>,
    /// By source row, what went wrong that doesn't matter if the row turns out to be a delete.
    doubts: HashMap<usize, Box<Refusal>>,
    /// Started scripts by transform, which a worker keeps from one chunk to the next.
    pub runners: &'a mut HashMap<String, Runner>,
    pub cancel: &'a Cancel,
}

/// A batch that has reached an entity.
pub struct Arrival {
    pub entity: usize,
    pub route: usize,
    pub batch: Batch,
}

/// What became of a chunk's rows.
pub struct Routed {
    pub arrivals: Vec<Arrival>,
    pub refusals: Vec<(usize, Refusal)>,
    pub counts: Counts,
    /// Tombstones whose id cannot be made from their key, which count as filtered.
    pub unmatched: u64,
    pub printed: Vec<String>,
}

impl Refusal {
    pub fn reject(self, row: u64, line: u64, raw: String) -> Reject {
        Reject { row, line, node: self.node, field: self.field, reason: self.reason, raw, envelope: None }
    }
}

impl<'a> Passage<'a> {
    pub fn new(origin: Origin<'a>, runners: &'a mut HashMap<String, Runner>, cancel: &'a Cancel) -> Self {
        Self {
            origin,
            refusals: vec![None; origin.rows.len()],
            printed: Vec::new(),
            doubts: HashMap::new(),
            runners,
            cancel,
        }
    }

    /// Takes rows all the way to their entities. One that fails on any branch arrives at none.
    pub fn route(mut self, plan: &Plan, Decoded { columns, faults, marks, .. }: Decoded) -> Routed {
        let rows = self.origin.rows.len();
        let (mut batch, mut arrivals) = (Batch::of_decoded(columns, rows, &marks), Vec::new());
        self.refuse(&mut batch, (&plan.source, plan.vital.as_ref()), "", faults);
        self.along(&plan.branches, &batch, &mut arrivals);
        self.settle_doubts(&arrivals);

        let (mut loaded, mut is_tombstone) = (vec![false; rows], vec![false; rows]);
        marks.iter().for_each(|&(row, mark)| is_tombstone[row] = mark == Mark::Tombstone);
        for Arrival { batch, entity, .. } in &mut arrivals {
            // A tombstone's `rowId()` is its own, and no record's.
            let by_row_id = plan.entities[*entity].by_row_id;
            for (live, source) in
                batch.live.iter_mut().zip(batch.sources.iter().map(|&source| source as usize))
            {
                *live &= self.refusals[source].is_none() && !(by_row_id && is_tombstone[source]);
                loaded[source] |= *live;
            }
        }
        let unmatched = marks.iter().filter(|(row, _)| is_tombstone[*row] && !loaded[*row]).count() as u64;
        let refusals: Vec<_> = self
            .refusals
            .into_iter()
            .enumerate()
            .filter(|(row, _)| !is_tombstone[*row])
            .filter_map(|(row, why)| Some((row, *why?)))
            .collect();
        let (read, loaded, rejected) =
            (rows as u64, loaded.iter().filter(|&&loaded| loaded).count() as u64, refusals.len() as u64);
        Routed {
            arrivals,
            refusals,
            counts: Counts { read, loaded, filtered: read - loaded - rejected, rejected },
            unmatched,
            printed: self.printed,
        }
    }

    /// A doubt counts unless its row arrives as a delete, and only so.
    fn settle_doubts(&mut self, arrivals: &[Arrival]) {
        let mut only_deletes = HashMap::new();
        for Arrival { batch, .. } in arrivals.iter().filter(|_| !self.doubts.is_empty()) {
            for row in batch.live_rows().into_iter().map(|row| row as usize) {
                *only_deletes.entry(batch.sources[row] as usize).or_insert(true) &= batch.is_delete(row);
            }
        }
        for (source, doubt) in
            self.doubts.drain().filter(|(source, _)| only_deletes.get(source) != Some(&true))
        {
            self.refusals[source].get_or_insert(doubt);
        }
    }

    /// Rejects the rows of `batch` that have faults, unless they have already left it. The node comes
    /// with those of its fields that a delete needs, if a row could be one.
    pub fn refuse(
        &mut self,
        batch: &mut Batch,
        (node, vital): (&str, Option<&HashSet<String>>),
        field: &str,
        faults: impl IntoIterator<Item = Fault>,
    ) {
        for fault in faults {
            if !batch.live[fault.row] {
                continue;
            }
            let (source, field) = (
                batch.sources[fault.row] as usize,
                if fault.field.is_empty() { field.into() } else { fault.field },
            );
            let is_spared = |vital: &HashSet<String>| {
                !field.is_empty()
                    && !vital.contains(&field)
                    && !vital.contains(field.split('.').next().unwrap_or_default())
            };
            let is_doubt = vital.is_some_and(is_spared);
            let refusal = Box::new(Refusal { node: node.into(), field, reason: fault.reason });
            if is_doubt {
                self.doubts.entry(source).or_insert(refusal);
            } else {
                batch.live[fault.row] = false;
                self.refusals[source].get_or_insert(refusal);
            }
        }
    }

    fn along(&mut self, branches: &[Branch], batch: &Batch, arrivals: &mut Vec<Arrival>) {
        for Branch { stage, next } in branches {
            let batch = self.through(stage, batch);
            match next {
                Next::Entity { entity, route } => {
                    arrivals.push(Arrival { entity: *entity, route: *route, batch })
                }
                Next::Branches(branches) => self.along(branches, &batch, arrivals),
            }
        }
    }

    pub fn through(&mut self, stage: &Stage, input: &Batch) -> Batch {
        let numbers: Vec<u64> =
            input.sources.iter().map(|&source| self.origin.rows[source as usize]).collect();
        let rows = Input {
            columns: &input.columns,
            rows: numbers.len(),
            origin: Some(Origin { rows: &numbers, ..self.origin }),
        };
        let mut batch = Batch { columns: Vec::new(), ..input.clone() };
        if let Some(filter) = &stage.filter {
            let (keep, faults) = filter.test(rows);
            // A delete often has nothing but its key, and must not be lost for that.
            let passes = |row: usize| {
                input.is_delete(row)
                    && filter.reads().iter().any(|path| !rows.column(path).state(row).has_value())
            };
            self.refuse(
                &mut batch,
                (&stage.name, None),
                "filter",
                faults.into_iter().filter(|fault| !passes(fault.row)),
            );
            batch
                .live
                .iter_mut()
                .zip(keep)
                .enumerate()
                .for_each(|(row, (live, keep))| *live &= keep || passes(row));
        }
        if let Some(condition) = &stage.delete_when {
            let (deletes, faults) = condition.test(rows);
            self.refuse(
                &mut batch,
                (&stage.name, None),
                "delete-when",
                faults.into_iter().filter(|fault| !input.is_delete(fault.row)),
            );
            batch.deleted = deletes
                .into_iter()
                .enumerate()
                .map(|(row, deletes)| deletes || input.is_delete(row))
                .collect();
        }
        match &stage.body {
            Body::Projection(expressions) => {
                for (target, expression) in stage.targets.iter().zip(expressions) {
                    let Some(outcome) = expression.as_ref().map(|expression| expression.evaluate(rows))
                    else {
                        batch.columns.push(Arc::new(Column::empty(&target.ty, rows.rows, State::Absent)));
                        continue;
                    };
                    self.refuse(
                        &mut batch,
                        (&stage.name, stage.vital.as_ref()),
                        &target.name,
                        outcome.faults,
                    );
                    batch.columns.push(outcome.column);
                }
            }
            Body::Script(script) => {
                let runner =
                    self.runners.entry(stage.name.clone()).or_insert_with(|| script.start(self.cancel));
                let output = runner.run(rows, &batch.live);
                self.refuse(&mut batch, (&stage.name, None), "", output.faults);
                self.printed.extend(output.printed);
                let sources = output.made_from.iter().map(|&row| input.sources[row]).collect();
                batch = Batch {
                    columns: output.columns,
                    sources,
                    live: vec![true; output.made_from.len()],
                    deleted: output
                        .made_from
                        .iter()
                        .filter_map(|&row| batch.deleted.get(row).copied())
                        .collect(),
                };
            }
        }
        if stage.is_entity {
            let faults = settle_ids(&mut batch.columns[0]);
            self.refuse(&mut batch, (&stage.target, None), &stage.targets[0].name, faults);
        }
        let (skip, mut faults) = (usize::from(stage.is_entity), Vec::new());
        let columns = batch.columns[skip..].iter().map(|column| &**column);
        Fault::of_required(&stage.targets[skip..], columns, &[State::Null], &mut faults);
        self.refuse(&mut batch, (&stage.target, stage.vital.as_ref()), "", faults);
        batch
    }
}

/// Trims the ids, and faults those that cannot be one.
fn settle_ids(ids: &mut Arc<Column>) -> Vec<Fault> {
    let (mut faults, mut padded) = (Vec::new(), false);
    let text = |row| if let Value::Text(text) = ids.get(row) { text } else { "" };
    for row in 0..ids.len() {
        let id = trimmed(text(row));
        padded |= id.len() != text(row).len();
        let reason = match ids.state(row) {
            _ if id.is_empty() => "the id has no value".into(),
            State::Partial => {
                format!("a part of the id {} is null, so different rows could share it", words::quoted(id))
            }
            _ if id.len() > limits::ID_BYTES => {
                format!("the id is longer than {} KiB", limits::ID_BYTES >> 10)
            }
            _ => continue,
        };
        faults.push(Fault { row, field: String::new(), reason });
    }
    if padded {
        let mut texts = Texts::default();
        (0..ids.len()).for_each(|row| texts.push(text(row).trim()));
        *ids = Arc::new(Column::from_texts(texts));
    }
    faults
}
