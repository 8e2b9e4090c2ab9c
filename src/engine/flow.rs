//! Sends a batch of rows through transforms. It needs no workspace, and previews use it too.

use std::{collections::HashMap, sync::Arc};

use super::{
    plan::{Branch, Next},
    stage::{Body, Stage},
};
use crate::{
    data::{Column, Fault, State, Texts, Value, limits, spelling::trimmed, words},
    expr::{Input, Origin},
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
}

impl Batch {
    pub fn of(columns: Vec<Column>, rows: usize) -> Self {
        Self {
            columns: columns.into_iter().map(Arc::new).collect(),
            sources: (0..rows as u32).collect(),
            live: vec![true; rows],
        }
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

impl Passage<'_> {
    /// Rejects the rows of `batch` that have faults, unless they have already left it.
    pub fn refuse(
        &mut self,
        batch: &mut Batch,
        node: &str,
        field: &str,
        faults: impl IntoIterator<Item = Fault>,
    ) {
        for fault in faults.into_iter().filter(|fault| std::mem::take(&mut batch.live[fault.row])) {
            let field = if fault.field.is_empty() { field.into() } else { fault.field };
            self.refusals[batch.sources[fault.row] as usize]
                .get_or_insert_with(|| Box::new(Refusal { node: node.into(), field, reason: fault.reason }));
        }
    }

    pub fn along(&mut self, branches: &[Branch], batch: &Batch, arrivals: &mut Vec<Arrival>) {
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
            self.refuse(&mut batch, &stage.name, "filter", faults);
            batch.live.iter_mut().zip(keep).for_each(|(live, keep)| *live &= keep);
        }
        match &stage.body {
            Body::Projection(expressions) => {
                for (target, expression) in stage.targets.iter().zip(expressions) {
                    let Some(outcome) = expression.as_ref().map(|expression| expression.evaluate(rows))
                    else {
                        batch.columns.push(Arc::new(Column::empty(&target.ty, rows.rows, State::Absent)));
                        continue;
                    };
                    self.refuse(&mut batch, &stage.name, &target.name, outcome.faults);
                    batch.columns.push(outcome.column);
                }
            }
            Body::Script(script) => {
                let runner =
                    self.runners.entry(stage.name.clone()).or_insert_with(|| script.start(self.cancel));
                let output = runner.run(rows, &batch.live);
                self.refuse(&mut batch, &stage.name, "", output.faults);
                self.printed.extend(output.printed);
                let sources = output.made_from.iter().map(|&row| input.sources[row]).collect();
                batch = Batch { columns: output.columns, sources, live: vec![true; output.made_from.len()] };
            }
        }
        if stage.is_entity {
            let faults = settle_ids(&mut batch.columns[0]);
            self.refuse(&mut batch, &stage.target, &stage.targets[0].name, faults);
        }
        let (skip, mut faults) = (usize::from(stage.is_entity), Vec::new());
        let columns = batch.columns[skip..].iter().map(|column| &**column);
        Fault::of_required(&stage.targets[skip..], columns, &[State::Null], &mut faults);
        self.refuse(&mut batch, &stage.target, "", faults);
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
