//! Gathers a worker's contributions to one entity, and turns them into a segment.

use std::{collections::BTreeSet, sync::Arc};

use super::{flow::Arrival, plan::Target};
use crate::{
    data::{Column, Pick, Result, Type, sort_texts},
    fold::{self, Contribution, Standing},
    model::{META_CREATED, META_UPDATED},
    store::{
        Catalog,
        segment::{Block, CREATED, Effort, LINE_OFFSET, LOAD, Layout, ROUTE, ROW, Rows, Sources, UPDATED},
    },
};

/// A few repeats of an id are worth keeping as history. More than this are thinned at once.
const KEPT_REPEATS: usize = 8;

/// An entity as the store knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub number: u64,
    /// The origin, then the plan's targets after the id.
    pub layout: Layout,
    pub commit_size: usize,
    single_route: bool,
}

impl Destination {
    pub fn of(catalog: &Catalog, name: &str, target: &Target) -> Result<Self> {
        let numbers = catalog.entity_numbers(name)?;
        let mut layout: Layout = [LOAD, ROW, LINE_OFFSET, ROUTE].map(|number| (number, Type::Int)).into();
        for field in &target.fields[1..] {
            let number = match field.name.as_str() {
                META_CREATED => CREATED,
                META_UPDATED => UPDATED,
                name => numbers.field(name)?,
            };
            layout.push((number, field.ty.clone()));
        }
        let commit_size =
            catalog.pipeline.entity(name)?.commit_size.map_or(usize::MAX, |rows| rows.get() as usize);
        Ok(Self { number: numbers.number, layout, commit_size, single_route: target.routes == 1 })
    }
}

pub struct Encoded {
    pub layout: Layout,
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

    /// `numbers` and `lines` are those of the chunk's rows.
    pub fn push(
        &mut self,
        Arrival { route, batch, .. }: Arrival,
        load: u64,
        numbers: &[u64],
        lines: &[u64],
        unbroken: bool,
    ) {
        let live = batch.live_rows();
        if live.is_empty() {
            return;
        }
        // Where most rows were filtered out, copying the rest costs less than keeping all.
        let sparse = live.len() * 2 < batch.live.len();
        let kept = |column: Arc<Column>| if sparse { Arc::new(column.take(&live)) } else { column };
        let origin = |word: &dyn Fn(usize) -> u64| {
            Arc::new(Column::from_words(
                Type::Int,
                batch.sources.iter().map(|&source| word(source as usize) as i64).collect(),
            ))
        };
        let origins = [
            origin(&|_| load),
            origin(&|at| numbers[at]),
            origin(&|at| lines[at].wrapping_sub(numbers[at])),
            origin(&|_| route as u64),
        ];

        let columns = origins
            .into_iter()
            .chain(batch.columns[1..].iter().cloned())
            .map(|column| Some(column).filter(|column| column.is_provided()).map(kept));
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
        self.unbroken.push(unbroken && self.destination.single_route);
        self.loads.insert(load);
    }

    /// Empties the buffer. None if there was nothing in it.
    pub fn encode(&mut self) -> Option<Encoded> {
        let Self { destination, batches, unbroken, picks, loads, .. } =
            std::mem::replace(self, Self::new(self.destination));
        let texts: Vec<_> = batches.iter().filter_map(|batch| batch.ids.texts()).collect();
        let sorted = sort_texts(
            &picks.iter().map(|pick| texts[pick.source as usize].get(pick.row as usize)).collect::<Vec<_>>(),
        );
        let provides = |pick: &Pick, at: usize| {
            batches[pick.source as usize].columns[at]
                .as_ref()
                .is_some_and(|column| column.state(pick.row as usize).is_provided())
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
                    fold::needed(run, destination.layout.len(), provides).into_iter().map(|at| run[at].at),
                );
            }
        }
        let used: Vec<usize> = (0..destination.layout.len())
            .filter(|&at| batches.iter().any(|batch| batch.columns[at].is_some()))
            .collect();
        let layout: Layout = used.iter().map(|&at| destination.layout[at].clone()).collect();
        let blocks =
            Sources::of(&batches, used).encode(&layout, &ordered, destination.commit_size, Effort::Quick);
        (!blocks.is_empty()).then_some(Encoded { layout, loads, blocks })
    }
}
