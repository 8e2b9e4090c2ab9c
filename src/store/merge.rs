//! Reads many segments as one, a range of ids at a time.
//!
//! Ranges are independent, so they are merged on all cores. A block that straddles two ranges is
//! shared between them, and each of its columns is decoded once, when first asked for.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::{Arc, OnceLock},
};

use redb::ReadOnlyTable;

use super::{
    Load, Snapshot,
    codec::Cursor,
    database::{Bytes, LOADS, PAGES, damaged, get},
    listing::Pages,
    segment::{DELETED, Info, LOAD, Layout, ROW, Segment, Shelf, Sources, Stream, TIME, undecodable},
};
use crate::{
    data::{Column, Error, Pick, Result, Sorted, Texts, Type, convert, sort_texts},
    fold::{self, Contribution, Standing},
    parallel::{self, Flow},
};

/// How many blocks start in one range. The first ranges are smaller, so a first page comes quickly.
const RANGE_BLOCKS: usize = 12;

/// The ids from `start` up to, but without, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: String,
    pub end: Option<String>,
}

impl KeyRange {
    pub fn intersect(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.into_iter().chain(other.end).min() }
    }

    /// The places in this range, of things that reach from `first` to `last`.
    fn overlap(&self, first: &Texts, last: &Texts) -> Range<usize> {
        let start = last.partition_point(|id| id < self.start.as_str());
        start..self.end.as_deref().map_or(first.len(), |end| first.partition_point(|id| id < end)).max(start)
    }
}

/// Some segments, and the columns that are wanted from them.
pub struct Scan {
    shelf: Arc<dyn Shelf>,
    segments: Vec<Arc<Segment>>,
    /// The load, the row, the time and whether it is a delete come first.
    layout: Layout,
    hidden: BTreeSet<u64>,
    /// For each segment, whether it has hidden loads, and where it has each wanted column.
    plans: Vec<(bool, Vec<Option<usize>>)>,
    loads: Option<ReadOnlyTable<u64, Bytes>>,
}

struct Block {
    segment: usize,
    number: usize,
    ids: OnceLock<Result<Column>>,
    values: OnceLock<Result<Vec<u8>>>,
    columns: Vec<OnceLock<Result<Column>>>,
}

/// The contributions in one range of ids, grouped by id.
pub struct Merged<'a> {
    scan: &'a Scan,
    blocks: Vec<Arc<Block>>,
    picks: Vec<Pick>,
    sorted: Sorted,
    /// The share of the scan that is done once this range is, from 0 to 1.
    pub progress: f64,
}

impl Snapshot {
    /// A scan of `segments` that leaves out the `hidden` loads.
    pub fn scan(
        &self,
        segments: impl IntoIterator<Item = (u64, Info)>,
        hidden: BTreeSet<u64>,
        wanted: &[(u64, Type)],
    ) -> Result<Scan> {
        let shelf = Arc::new(Pages(self.0.open_table(PAGES)?));
        let segments = segments
            .into_iter()
            .map(|(number, info)| Segment::open(&*shelf, number, info).map(Arc::new))
            .collect::<Result<_>>()?;
        Ok(Scan { loads: Some(self.0.open_table(LOADS)?), ..Scan::new(shelf, segments, hidden, wanted) })
    }
}

impl Scan {
    const ORIGIN_COLUMNS: usize = 4;

    pub fn new(
        shelf: Arc<dyn Shelf>,
        segments: Vec<Arc<Segment>>,
        hidden: BTreeSet<u64>,
        wanted: &[(u64, Type)],
    ) -> Self {
        let layout =
            [&[(LOAD, Type::Int), (ROW, Type::Int), (TIME, Type::Int), (DELETED, Type::Boolean)], wanted]
                .concat();
        let plan = |segment: &Arc<Segment>| {
            let stored: HashMap<u64, usize> =
                segment.info.layout.iter().map(|(number, _)| *number).zip(0..).collect();
            (
                !segment.info.loads.is_disjoint(&hidden),
                layout.iter().map(|(number, _)| stored.get(number).copied()).collect(),
            )
        };
        Self { plans: segments.iter().map(plan).collect(), shelf, segments, layout, hidden, loads: None }
    }

    pub fn load(&self, number: u64) -> Result<Load> {
        let load = self.loads.as_ref().map(|loads| get(loads, number)).transpose()?;
        load.flatten().ok_or_else(|| damaged(&format!("load {number} is not in the catalog")))
    }

    /// Merges the ids in `range`, has `work` do each part on some core, and hands the results to
    /// `take` in order.
    pub fn each<T: Send>(
        &self,
        range: &KeyRange,
        descending: bool,
        work: impl Fn(Merged<'_>) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<Flow>,
    ) -> Result<()> {
        let parts = self.parts(range, descending);
        let (count, mut held) = (parts.len(), HashMap::<(usize, usize), Arc<Block>>::new());
        let jobs = parts.into_iter().enumerate().map(|(done, part)| {
            let places = self.segments.iter().enumerate().flat_map(|(segment, each)| {
                part.overlap(&each.index.first, &each.index.last).map(move |number| (segment, number))
            });
            let fresh = |(segment, number)| {
                let columns = self.layout.iter().map(|_| OnceLock::new()).collect();
                Arc::new(Block { segment, number, ids: OnceLock::new(), values: OnceLock::new(), columns })
            };
            let blocks: Vec<_> =
                places.map(|place| held.remove(&place).unwrap_or_else(|| fresh(place))).collect();
            held = blocks.iter().map(|block| ((block.segment, block.number), block.clone())).collect();
            Ok((part, blocks, (done + 1) as f64 / count as f64))
        });
        parallel::ordered(jobs, |(part, blocks, progress)| work(self.merge(&part, blocks, progress)?), take)
    }

    fn parts(&self, range: &KeyRange, descending: bool) -> Vec<KeyRange> {
        let inner_starts = self.segments.iter().flat_map(|segment| {
            let index = &segment.index;
            range.overlap(&index.first, &index.last).skip(1).map(|block| index.first.get(block))
        });
        let openings = self
            .segments
            .iter()
            .filter(|segment| !segment.index.first.is_empty())
            .map(|segment| segment.index.first.get(0));
        let within =
            |id: &&str| *id > range.start.as_str() && range.end.as_deref().is_none_or(|end| *id < end);
        let mut starts: Vec<&str> = inner_starts.chain(openings).filter(within).collect();
        starts.sort_unstable_by(|a, b| if descending { b.cmp(a) } else { a.cmp(b) });
        // Segments that open at the same ids are all needed for the first range anyway.
        let (mut cuts, mut at, mut step) =
            (Vec::new(), if descending { 0 } else { self.segments.len().min(RANGE_BLOCKS) }, 2);
        while let Some(cut) = starts.get(at) {
            cuts.push(*cut);
            (at, step) = (at + step, (step * 2).min(RANGE_BLOCKS));
        }
        cuts.sort_unstable();
        cuts.dedup();
        let ends = cuts.iter().map(|cut| Some((*cut).to_owned())).chain([range.end.clone()]);
        let starts = [range.start.as_str()].into_iter().chain(cuts.iter().copied());
        let mut parts: Vec<_> =
            starts.zip(ends).map(|(start, end)| KeyRange { start: start.into(), end }).collect();
        if descending {
            parts.reverse();
        }
        parts
    }

    fn merge(&self, part: &KeyRange, mut blocks: Vec<Arc<Block>>, progress: f64) -> Result<Merged<'_>> {
        let rows_of = |block: &Block| {
            self.ids(block)?.texts().map(|ids| part.overlap(ids, ids)).ok_or_else(undecodable)
        };
        blocks.retain(|block| rows_of(block).map_or(true, |rows| !rows.is_empty()));
        let (mut picks, mut ids) = (Vec::new(), Vec::new());
        for (source, block) in blocks.iter().enumerate() {
            let texts = self.ids(block)?.texts().ok_or_else(undecodable)?;
            let loads = if self.plans[block.segment].0 { self.column(block, 0)? } else { None };
            for row in rows_of(block)?
                .filter(|&row| loads.is_none_or(|loads| !self.hidden.contains(&(loads.words()[row] as u64))))
            {
                picks.push(Pick::new(source, row));
                ids.push(texts.get(row));
            }
        }
        let sorted = sort_texts(&ids);
        Ok(Merged { scan: self, blocks, picks, sorted, progress })
    }

    fn ids<'b>(&self, block: &'b Block) -> Result<&'b Column> {
        let segment = &self.segments[block.segment];
        let decode = || {
            let bytes = segment.read(&*self.shelf, Stream::Ids, block.number)?;
            Cursor(&bytes)
                .frame()
                .and_then(|frame| frame.column(&Type::String, segment.rows_in(block.number)))
                .ok_or_else(undecodable)
        };
        block.ids.get_or_init(decode).as_ref().map_err(Error::clone)
    }

    fn column<'b>(&self, block: &'b Block, at: usize) -> Result<Option<&'b Column>> {
        let Some(position) = self.plans[block.segment].1[at] else { return Ok(None) };
        let segment = &self.segments[block.segment];
        let decode = || {
            let bytes = block.values.get_or_init(|| segment.read(&*self.shelf, Stream::Values, block.number));
            let mut cursor = Cursor(bytes.as_ref().map_err(Error::clone)?);
            let frame = std::iter::from_fn(|| cursor.frame()).nth(position);
            let (stored, wanted) = (&segment.info.layout[position].1, &self.layout[at].1);
            let column = frame
                .and_then(|frame| frame.column(stored, segment.rows_in(block.number)))
                .ok_or_else(undecodable)?;
            // The field has been widened since, or has notes that a segment doesn't keep.
            let mut faults = Vec::new();
            let column =
                if stored == wanted { column } else { convert::column(&column, wanted, &mut faults) };
            faults.first().map_or(Ok(column), |fault| Err(damaged(&fault.reason)))
        };
        block.columns[at].get_or_init(decode).as_ref().map(Some).map_err(Error::clone)
    }
}

/// A contribution, with the number of its load.
pub type Located = Contribution<(Pick, u64)>;

impl Merged<'_> {
    /// Each id's contributions, in the order of the ids.
    pub fn groups(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = Pick> + Clone> {
        self.sorted.groups().map(|group| group.iter().map(|&at| self.picks[at as usize]))
    }

    pub fn ids(&self) -> Result<Vec<Option<&Column>>> {
        self.blocks.iter().map(|block| self.scan.ids(block).map(Some)).collect()
    }

    /// One of the wanted columns, as the sources that picks point into.
    pub fn column(&self, wanted: usize) -> Result<Vec<Option<&Column>>> {
        self.sources_of(wanted + Scan::ORIGIN_COLUMNS)
    }

    fn sources_of(&self, at: usize) -> Result<Vec<Option<&Column>>> {
        self.blocks.iter().map(|block| self.scan.column(block, at)).collect()
    }

    pub(super) fn sources(&self) -> Result<Sources<'_>> {
        let wanted = 0..self.scan.layout.len() - Scan::ORIGIN_COLUMNS;
        Ok(Sources { ids: self.ids()?, columns: wanted.map(|at| self.column(at)).collect::<Result<_>>()? })
    }

    /// Says which contributions are deletes. None if none can be.
    pub fn deletes(&self) -> Result<Option<impl Fn(Pick) -> bool>> {
        let columns = self.sources_of(3)?;
        Ok(columns.iter().any(Option::is_some).then_some(move |pick: Pick| {
            columns[pick.source as usize].is_some_and(|column| column.state(pick.row as usize).has_value())
        }))
    }

    /// Appends one id's contributions, arranged for folding. `known` remembers the loads.
    pub fn arrange(
        &self,
        group: impl Iterator<Item = Pick>,
        known: &mut std::collections::BTreeMap<u64, Standing>,
        into: &mut Vec<Located>,
    ) -> Result<()> {
        let start = into.len();
        for pick in group {
            let word = |at| {
                Ok::<_, Error>(
                    self.scan.column(&self.blocks[pick.source as usize], at)?.ok_or_else(undecodable)?.words()
                        [pick.row as usize] as u64,
                )
            };
            let number = word(0)?;
            let load = match known.get(&number) {
                Some(standing) => *standing,
                None => *known.entry(number).or_insert(self.scan.load(number)?.standing()),
            };
            let times = self
                .scan
                .column(&self.blocks[pick.source as usize], 2)?
                .filter(|times| times.state(pick.row as usize).has_value());
            let load = times.map(|times| times.words()[pick.row as usize]).map_or(load, |time| Standing {
                place: time,
                time,
                ..load
            });
            into.push(Contribution { load, row: word(1)?, at: (pick, number) });
        }
        fold::arrange(&mut into[start..]);
        Ok(())
    }
}
