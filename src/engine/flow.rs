//! Sends a batch of rows through transforms. It needs no workspace, and previews use it too.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Plan,
    each::{self, Parent},
    plan::{Branch, Next},
    stage::{Body, Stage},
};
use crate::{
    data::{Column, Counts, Fault, Reject, State, Texts, Value, limits, spelling::trimmed, words},
    expr::{Input, Misses, Origin},
    format::{Decoded, Mark},
    model::Otherwise,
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
    pub parents: Vec<Parent>,
}

impl Batch {
    pub fn of(columns: Vec<Column>, rows: usize) -> Self {
        Self {
            columns: columns.into_iter().map(Arc::new).collect(),
            sources: (0..rows as u32).collect(),
            live: vec![true; rows],
            deleted: Vec::new(),
            parents: Vec::new(),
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
    /// Source rows, each with a look-up that missed or a check that only counts.
    counted: Vec<(Arc<str>, u32)>,
    /// Started scripts by transform, which a worker keeps from one chunk to the next.
    pub runners: &'a mut HashMap<String, Runner>,
    pub cancel: &'a Cancel,
}

/// A batch that has reached an entity.
pub struct Arrival {
    pub entity: usize,
    pub route: usize,
    pub batch: Batch,
    /// If its rows are rosters, the lines of each.
    pub rosters: Option<Arc<Column>>,
}

/// What became of a chunk's rows.
pub struct Routed {
    pub arrivals: Vec<Arrival>,
    pub refusals: Vec<(usize, Refusal)>,
    pub counts: Counts,
    /// Tombstones whose id cannot be made from their key, which count as filtered.
    pub unmatched: u64,
    pub counted: BTreeMap<String, u64>,
    pub printed: Vec<String>,
}

impl Refusal {
    pub fn reject(self, row: u64, line: u64, raw: String) -> Reject {
        Reject {
            row,
            line,
            node: self.node,
            field: self.field,
            reason: self.reason,
            raw,
            ..Reject::default()
        }
    }
}

impl<'a> Passage<'a> {
    pub fn new(origin: Origin<'a>, runners: &'a mut HashMap<String, Runner>, cancel: &'a Cancel) -> Self {
        Self {
            origin,
            refusals: vec![None; origin.rows.len()],
            printed: Vec::new(),
            doubts: HashMap::new(),
            counted: Vec::new(),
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
        if !plan.forgives {
            self.settle_doubts(&arrivals);
        }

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
        arrivals.extend(each::rosters(&arrivals, |source| self.refusals[source as usize].is_none()));
        arrivals
            .iter()
            .filter(|arrival| arrival.rosters.is_some())
            .flat_map(|arrival| arrival.batch.sources.iter())
            .for_each(|&source| loaded[source as usize] = true);
        self.counted.retain(|(_, source)| self.refusals[*source as usize].is_none());
        self.counted.sort_unstable();
        self.counted.dedup();
        let counted = self
            .counted
            .chunk_by(|a, b| a.0 == b.0)
            .map(|rows| (rows[0].0.to_string(), rows.len() as u64))
            .collect();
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
            counted,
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
            for parent in &batch.parents {
                *only_deletes.entry(parent.source as usize).or_insert(true) &= parent.is_delete;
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
                    arrivals.push(Arrival { entity: *entity, route: *route, batch, rosters: None })
                }
                Next::Branches(branches) => self.along(branches, &batch, arrivals),
            }
        }
    }

    pub(super) fn count(&mut self, batch: &Batch, rows: Misses) {
        let rows = rows.into_iter().filter(|(row, _)| batch.live[*row] && !batch.is_delete(*row));
        self.counted.extend(rows.map(|(row, what)| (what, batch.sources[row])));
    }

    /// Has `work` see a batch's rows, with where they came from.
    pub(super) fn on<T>(&self, batch: &Batch, work: impl FnOnce(Input<'_>) -> T) -> T {
        let numbers: Vec<u64> =
            batch.sources.iter().map(|&source| self.origin.rows[source as usize]).collect();
        work(Input {
            columns: &batch.columns,
            rows: numbers.len(),
            origin: Some(Origin { rows: &numbers, ..self.origin }),
        })
    }

    pub fn through(&mut self, stage: &Stage, input: &Batch) -> Batch {
        let (mut batch, mut places) = (input.clone(), Vec::new());
        self.sift(stage, &mut batch, false);
        if let Some(each) = &stage.each {
            let reads = stage.own_reads();
            (batch, places) =
                self.spread(&stage.name, each, batch, |at| reads.iter().any(|path| path[0] == at));
            self.sift(stage, &mut batch, true);
        }
        self.map(stage, &mut batch, &mut places);
        if stage.is_entity {
            let faults = settle_ids(&mut batch.columns[0]);
            self.refuse(&mut batch, (&stage.target, None), &stage.targets[0].name, faults);
        }
        if !places.is_empty() {
            each::prefix_ids(&mut batch, &places);
        }
        let (skip, mut faults) = (usize::from(stage.is_entity), Vec::new());
        let columns = batch.columns[skip..].iter().map(|column| &**column);
        Fault::of_required(&stage.targets[skip..], columns, &[State::Null], &mut faults);
        self.refuse(&mut batch, (&stage.target, stage.vital.as_ref()), "", faults);
        self.check(stage, &mut batch);
        batch
    }

    /// Applies the conditions that are about a row as a whole, or those that are about an item of it.
    fn sift(&mut self, stage: &Stage, batch: &mut Batch, per_item: bool) {
        let [filter, delete_when] = [&stage.filter, &stage.delete_when]
            .map(|each| each.as_ref().filter(|each| stage.is_per_item(each) == per_item));
        if let Some(filter) = filter {
            let (keep, faults, misses) = self.on(batch, |rows| filter.test(rows));
            // A delete often has nothing but its key, and must not be lost for that.
            let rows = Input { columns: &batch.columns, rows: keep.len(), origin: None };
            let lacks =
                |row: usize| filter.reads().iter().any(|path| !rows.column(path).state(row).has_value());
            let passes: Vec<bool> = (0..keep.len()).map(|row| batch.is_delete(row) && lacks(row)).collect();
            self.count(batch, misses);
            self.refuse(
                batch,
                (&stage.name, None),
                "filter",
                faults.into_iter().filter(|fault| !passes[fault.row]),
            );
            batch
                .live
                .iter_mut()
                .zip(keep)
                .zip(passes)
                .for_each(|((live, keep), passes)| *live &= keep || passes);
        }
        if let Some(condition) = delete_when {
            let (deletes, mut faults, misses) = self.on(batch, |rows| condition.test(rows));
            faults.retain(|fault| !batch.is_delete(fault.row));
            self.count(batch, misses);
            self.refuse(batch, (&stage.name, None), "delete-when", faults);
            batch.deleted = deletes
                .into_iter()
                .enumerate()
                .map(|(row, deletes)| deletes || batch.is_delete(row))
                .collect();
        }
    }

    /// Gives the batch the stage's targets as its columns. `places` has nothing, or something for each row.
    fn map(&mut self, stage: &Stage, batch: &mut Batch, places: &mut Vec<usize>) {
        match &stage.body {
            Body::Projection(expressions) => {
                let evaluate = |rows: Input<'_>| {
                    expressions
                        .iter()
                        .map(|each| each.as_ref().map(|each| each.evaluate(rows)))
                        .collect::<Vec<_>>()
                };
                let outcomes = self.on(batch, evaluate);
                batch.columns.clear();
                for (target, outcome) in stage.targets.iter().zip(outcomes) {
                    let Some(outcome) = outcome else {
                        batch.columns.push(Arc::new(Column::empty(
                            &target.ty,
                            batch.live.len(),
                            State::Absent,
                        )));
                        continue;
                    };
                    self.refuse(batch, (&stage.name, stage.vital.as_ref()), &target.name, outcome.faults);
                    self.count(batch, outcome.misses);
                    batch.columns.push(outcome.column);
                }
            }
            Body::Script(script) => {
                let mut runner =
                    self.runners.remove(&stage.name).unwrap_or_else(|| script.start(self.cancel));
                let output = self.on(batch, |rows| runner.run(rows, &batch.live));
                self.runners.insert(stage.name.clone(), runner);
                self.refuse(batch, (&stage.name, None), "", output.faults);
                self.count(batch, output.misses);
                self.printed.extend(output.printed);
                let made_from = || output.made_from.iter().copied();
                *places = made_from().filter_map(|row| places.get(row).copied()).collect();
                (batch.columns, batch.live) = (output.columns, vec![true; output.made_from.len()]);
                batch.sources = made_from().map(|row| batch.sources[row]).collect();
                batch.deleted = made_from().filter_map(|row| batch.deleted.get(row).copied()).collect();
            }
        }
    }

    fn check(&mut self, stage: &Stage, batch: &mut Batch) {
        for (name, check, condition) in &stage.checks {
            let (holds, faults, misses) = self.on(batch, |rows| condition.test(rows));
            self.count(batch, misses);
            let failed: Vec<usize> =
                (0..holds.len()).filter(|&row| !holds[row] && !batch.is_delete(row)).collect();
            if check.otherwise == Otherwise::Count {
                let what: Arc<str> = format!("failed the check `{name}` of `{}`", stage.target).into();
                self.count(batch, failed.into_iter().map(|row| (row, what.clone())).collect());
                continue;
            }
            let fault = |row| {
                let broken =
                    faults.binary_search_by_key(&row, |fault| fault.row).map(|at| faults[at].reason.clone());
                Fault {
                    row,
                    field: String::new(),
                    reason: broken
                        .unwrap_or_else(|_| format!("it fails the check {}", check.when.replace('`', ""))),
                }
            };
            self.refuse(batch, (&stage.target, stage.vital.as_ref()), name, failed.into_iter().map(fault));
        }
    }
}

/// Trims the ids, and faults those that cannot be one.
pub(super) fn settle_ids(ids: &mut Arc<Column>) -> Vec<Fault> {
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
