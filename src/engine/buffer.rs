//! Gathers a worker's contributions to one entity, and turns them into a segment.

use std::{collections::BTreeSet, sync::Arc};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    flow::Arrival,
    plan::{Plan, Target},
};
use crate::{
    data::{
        Column, Pick, Result, State, Texts, Type, Value,
        messages::{Carriers, Offset},
        sort_texts,
    },
    extract::lowering,
    fold::{self, Contribution, Standing},
    model::{META_CREATED, META_UPDATED},
    query::export::arrow::Digits,
    store::{
        Catalog, prefix_of,
        segment::{
            Block, CREATED, DELETED, EVIDENCE, Effort, LINE_OFFSET, LOAD, Layout, PARTITION, ROSTER, ROUTE,
            ROW, Rows, SEQUENCE, Sources, TIME, UPDATED,
        },
    },
};

/// A few repeats of an id are worth keeping as history. More than this are thinned at once.
const KEPT_REPEATS: usize = 8;

const ORIGIN: [(u64, Type); 8] = [
    (LOAD, Type::Int),
    (ROW, Type::Int),
    (LINE_OFFSET, Type::Int),
    (ROUTE, Type::Int),
    (DELETED, Type::Boolean),
    (TIME, Type::Int),
    (PARTITION, Type::String),
    (SEQUENCE, Type::String),
];
const DELETED_AT: usize = 4;

/// Where a chunk's rows came from.
pub struct Provenance<'a> {
    pub load: u64,
    pub numbers: &'a [u64],
    /// For a stream, the offsets.
    pub lines: &'a [u64],
    /// Whether the rows follow each other with no reject between, so that they can be thinned.
    pub is_unbroken: bool,
    /// When each row's message was received, and the messages.
    pub stream: Option<(&'a dyn Fn(usize) -> i64, &'a Carriers)>,
}

/// An entity as the store knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub number: u64,
    /// The origin, then the plan's targets after the id.
    pub layout: Layout,
    pub commit_size: usize,
    /// Whether nothing else can stand between the rows that follow each other in one batch.
    is_thinned: bool,
    pub parts: Parts,
}

/// How ids are divided, for a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub count: usize,
    pub by_parent: bool,
}

impl Parts {
    const ONE: Self = Self { count: 1, by_parent: false };

    fn of(self, id: &str) -> usize {
        (xxh3_64(if self.by_parent { prefix_of(id) } else { id }.as_bytes()) % self.count as u64) as usize
    }
}

impl Destination {
    /// One for each of a plan's entities, or none if its records go to files.
    pub fn all(catalog: &Catalog, plan: &Plan) -> Result<Vec<Self>> {
        plan.entities
            .iter()
            .filter(|_| !plan.is_external)
            .map(|(name, target)| Self::of(catalog, name, target))
            .collect()
    }

    fn of(catalog: &Catalog, name: &str, target: &Target) -> Result<Self> {
        let numbers = catalog.entity_numbers(name)?;
        let mut layout: Layout = ORIGIN.into_iter().chain([(ROSTER, Type::list(Type::Int))]).collect();
        for field in &target.fields[1..] {
            let number = match field.name.as_str() {
                META_CREATED => CREATED,
                META_UPDATED => UPDATED,
                lowering::EVIDENCE => EVIDENCE,
                name => numbers.field(name)?,
            };
            layout.push((number, field.ty.clone()));
        }
        let commit_size =
            catalog.pipeline.entity(name)?.commit_size.map_or(usize::MAX, |rows| rows.get() as usize);
        Ok(Self {
            number: numbers.number,
            layout,
            commit_size,
            is_thinned: target.routes == 1 && !target.has_parents,
            parts: Parts::ONE,
        })
    }
}

pub struct Encoded {
    pub part: usize,
    pub layout: Layout,
    /// Of each column, if there are several parts.
    pub digits: Vec<Digits>,
    pub loads: BTreeSet<u64>,
    pub blocks: Vec<Block>,
}

pub struct Buffer<'a> {
    destination: &'a Destination,
    batches: Vec<Rows>,
    /// For each batch, whether its rows follow each other in their file with no reject between.
    unbroken: Vec<bool>,
    picks: Vec<Pick>,
    loads: BTreeSet<u64>,
    bytes: usize,
}

impl<'a> Buffer<'a> {
    pub fn new(destination: &'a Destination) -> Self {
        Self {
            destination,
            batches: Vec::new(),
            unbroken: Vec::new(),
            picks: Vec::new(),
            loads: BTreeSet::new(),
            bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(
        &mut self,
        Arrival { route, batch, rosters, .. }: Arrival,
        &Provenance { load, numbers, lines, is_unbroken: unbroken, stream }: &Provenance<'_>,
    ) {
        let live = batch.live_rows();
        if live.is_empty() {
            return;
        }
        // Where most rows were filtered out, copying the rest costs less than keeping all.
        let sparse = live.len() * 2 < batch.live.len();
        let kept = |column: Arc<Column>| {
            if sparse && column.len() > 1 { Arc::new(column.take(&live)) } else { column }
        };
        let origin = |word: &dyn Fn(usize) -> u64| {
            let words = batch.sources.iter().map(|&source| word(source as usize) as i64);
            let first = word(batch.sources[0] as usize) as i64;
            Arc::new(Column::from_words(
                Type::Int,
                if words.clone().all(|word| word == first) { vec![first] } else { words.collect() },
            ))
        };
        let constant = |word: u64| Arc::new(Column::from_words(Type::Int, vec![word as i64]));
        let origins = [
            constant(load),
            origin(&|at| numbers[at]),
            origin(&|at| lines[at].wrapping_sub(numbers[at])),
            constant(route as u64),
        ];
        let deleted = batch.deleted.contains(&true).then(|| {
            let mut column = Column::repeat(&Type::Boolean, Value::Boolean(true), batch.deleted.len());
            (0..column.len())
                .filter(|&row| !batch.deleted[row])
                .for_each(|row| column.set_state(row, State::Absent));
            Arc::new(column)
        });
        let texts = |text: for<'m> fn(crate::data::messages::Message<'m>) -> Option<&'m str>| {
            let mut texts = Texts::default();
            batch.sources.iter().try_for_each(|&source| {
                text(stream?.1.nth_message(source as usize)).map(|text| texts.push(text))
            })?;
            Some(Arc::new(Column::from_texts(texts)))
        };
        let of_messages = [
            stream.map(|(time, _)| origin(&|at| time(at) as u64)),
            texts(|message| Some(message.partition)),
            texts(
                |message| if let Offset::Sequence(sequence) = message.offset { Some(sequence) } else { None },
            ),
        ];
        let columns = origins
            .map(Some)
            .into_iter()
            .chain([deleted])
            .chain(of_messages)
            .chain([rosters])
            .chain(batch.columns[1..].iter().cloned().map(Some))
            .map(|column| column.filter(|column| column.is_provided()).map(kept));
        let rows = Rows { ids: kept(batch.columns[0].clone()), columns: columns.collect() };
        let source = self.batches.len();
        self.picks.extend(
            live.iter()
                .enumerate()
                .map(|(at, &row)| Pick::new(source, if sparse { at } else { row as usize })),
        );
        // Each column also has a fixed cost, which is most of what a small file takes.
        self.bytes += rows.bytes() + 256 * rows.columns.len();
        self.batches.push(rows);
        self.unbroken.push(unbroken && self.destination.is_thinned);
        self.loads.insert(load);
    }

    /// Empties the buffer, into a segment for each part that has rows.
    pub fn encode(&mut self) -> Vec<Encoded> {
        let Self { destination, batches, unbroken, picks, loads, .. } =
            std::mem::replace(self, Self::new(self.destination));
        let texts: Vec<_> = batches.iter().filter_map(|batch| batch.ids.texts()).collect();
        let sorted = sort_texts(
            &picks
                .iter()
                .map(|pick| texts[pick.source as usize].bytes(pick.row as usize))
                .collect::<Vec<_>>(),
        );
        let provides = |pick: &Pick, at: usize| {
            batches[pick.source as usize].columns[at]
                .as_ref()
                .is_some_and(|column| column.state((pick.row as usize).min(column.len() - 1)).is_provided())
        };
        let mut ordered = Vec::with_capacity(picks.len());
        for group in sorted.groups() {
            let group = group.iter().map(|&at| picks[at as usize]);
            if group.len() <= KEPT_REPEATS {
                ordered.extend(group);
                continue;
            }
            let repeats: Vec<_> =
                group.map(|at| Contribution { load: Standing::default(), row: at.row.into(), at }).collect();
            for run in repeats.chunk_by(|a, b| a.at.source == b.at.source && unbroken[a.at.source as usize]) {
                ordered.extend(
                    fold::needed(run, destination.layout.len(), provides, |pick| provides(pick, DELETED_AT))
                        .into_iter()
                        .map(|at| run[at].at),
                );
            }
        }
        let used: Vec<usize> = (0..destination.layout.len())
            .filter(|&at| batches.iter().any(|batch| batch.columns[at].is_some()))
            .collect();
        let layout: Layout = used.iter().map(|&at| destination.layout[at].clone()).collect();
        let (sources, mut parts) = (Sources::of(&batches, used), vec![Vec::new(); destination.parts.count]);
        let mut digits = Vec::new();
        if let [only] = &mut parts[..] {
            *only = ordered;
        } else {
            let id = |pick: &Pick| texts[pick.source as usize].get(pick.row as usize);
            ordered.into_iter().for_each(|pick| parts[destination.parts.of(id(&pick))].push(pick));
            let of_column = |columns: &Vec<Option<&Column>>| {
                columns.iter().flatten().map(|column| Digits::of(column)).fold(Digits::default(), Digits::and)
            };
            digits = sources.columns.iter().map(of_column).collect();
        }
        let parts: Vec<&[Pick]> = parts.iter().map(Vec::as_slice).collect();
        let mut blocks =
            sources.encode_parts(&layout, &parts, destination.commit_size, Effort::Quick).into_iter();
        let segment = |(part, picks): (usize, &&[Pick])| {
            let mut left = picks.len();
            let own = std::iter::from_fn(|| {
                (left > 0).then(|| blocks.next()).flatten().inspect(|block| left -= block.rows)
            });
            Encoded {
                part,
                layout: layout.clone(),
                digits: digits.clone(),
                loads: loads.clone(),
                blocks: own.collect(),
            }
        };
        parts.iter().enumerate().filter(|(_, picks)| !picks.is_empty()).map(segment).collect()
    }
}
