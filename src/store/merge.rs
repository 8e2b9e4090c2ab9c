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
    histories::prefix_of,
    listing::Pages,
    segment::{DELETED, Info, LOAD, Layout, ROSTER, ROW, Segment, Sources, Stream, TIME, undecodable},
};
use crate::{
    data::{Column, Error, Pick, Result, Sorted, Texts, Type, Value, convert, sort_texts},
    parallel::{self, Flow},
};

/// How many blocks start in one range. The first ranges are smaller, so a first page comes quickly.
const RANGE_BLOCKS: usize = 20;

/// The ids from `start` up to, but without, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: String,
    pub end: Option<String>,
}

impl KeyRange {
    pub fn only(id: &str) -> Self {
        Self { start: id.into(), end: Some(format!("{id}\0")) }
    }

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
    segments: Vec<Arc<Segment>>,
    /// The load, the row, the time, whether it is a delete and its roster come first.
    layout: Layout,
    hidden: BTreeSet<u64>,
    /// For each segment, whether it has hidden loads, and where it has each wanted column.
    plans: Vec<(bool, Vec<Option<usize>>)>,
    loads: Option<ReadOnlyTable<u64, Bytes>>,
    /// The loads of a run that isn't published.
    drafts: HashMap<u64, Load>,
    /// For each segment, whether it is among those to whose ids the scan keeps.
    focus: Option<Vec<bool>>,
    pub(super) has_rosters: bool,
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
    /// Put in order only when that is asked for.
    sorted: OnceLock<Sorted>,
    start: &'a str,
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
        Ok(Scan { loads: Some(self.0.open_table(LOADS)?), ..Scan::new(self.open(segments)?, hidden, wanted) })
    }

    pub fn open(&self, segments: impl IntoIterator<Item = (u64, Info)>) -> Result<Vec<Arc<Segment>>> {
        let shelf = Arc::new(Pages(self.0.open_table(PAGES)?));
        segments
            .into_iter()
            .map(|(number, info)| Segment::open(shelf.clone(), number, info).map(Arc::new))
            .collect()
    }
}

impl Scan {
    const ORIGIN_COLUMNS: usize = 5;

    pub fn new(segments: Vec<Arc<Segment>>, hidden: BTreeSet<u64>, wanted: &[(u64, Type)]) -> Self {
        let layout = [
            &[
                (LOAD, Type::Int),
                (ROW, Type::Int),
                (TIME, Type::Int),
                (DELETED, Type::Boolean),
                (ROSTER, Type::list(Type::Int)),
            ],
            wanted,
        ]
        .concat();
        let plan = |segment: &Arc<Segment>| {
            let stored: HashMap<u64, usize> =
                segment.info.layout.iter().map(|(number, _)| *number).zip(0..).collect();
            (
                !segment.info.loads.is_disjoint(&hidden),
                layout.iter().map(|(number, _)| stored.get(number).copied()).collect(),
            )
        };
        let (plans, has_rosters) =
            (segments.iter().map(plan).collect(), segments.iter().any(|segment| segment.info.has(ROSTER)));
        Self {
            plans,
            segments,
            layout,
            hidden,
            loads: None,
            drafts: HashMap::new(),
            focus: None,
            has_rosters,
        }
    }

    /// Also reads the segments of a run that isn't published, which has these loads.
    pub fn with_drafts(self, segments: &[Arc<Segment>], drafts: HashMap<u64, Load>) -> Self {
        let all = [&self.segments, segments].concat();
        Self {
            loads: self.loads,
            drafts,
            ..Self::new(all, self.hidden, &self.layout[Self::ORIGIN_COLUMNS..])
        }
    }

    /// Says that only the ids of these loads matter. Where they are few, the others are passed over.
    pub fn focus_on(&mut self, loads: &BTreeSet<u64>) {
        let focus: Vec<bool> =
            self.segments.iter().map(|segment| !segment.info.loads.is_disjoint(loads)).collect();
        let rows = |kept: bool| {
            self.segments
                .iter()
                .zip(&focus)
                .filter(|(_, each)| **each == kept)
                .map(|(segment, _)| segment.info.rows)
                .sum::<u64>()
        };
        self.focus = (!self.has_rosters && rows(true) * 16 < rows(false)).then_some(focus);
    }

    pub fn load(&self, number: u64) -> Result<Load> {
        let load = self.loads.as_ref().map(|loads| get(loads, number)).transpose()?;
        load.flatten()
            .or_else(|| self.drafts.get(&number).cloned())
            .ok_or_else(|| damaged(&format!("load {number} is not in the catalog")))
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
        let parts = self
            .parts(&KeyRange { start: self.cut_before(&range.start).into(), ..range.clone() }, descending);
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
        parallel::ordered(
            jobs,
            |(part, blocks, progress)| work(self.merge(&part, &range.start, blocks, progress)?),
            take,
        )
    }

    /// A parent's rosters and its lines are read together.
    fn cut_before<'a>(&self, id: &'a str) -> &'a str {
        if self.has_rosters { prefix_of(id) } else { id }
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
        let mut starts: Vec<&str> =
            inner_starts.chain(openings).map(|id| self.cut_before(id)).filter(within).collect();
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

    fn merge<'a>(
        &'a self,
        part: &KeyRange,
        start: &'a str,
        mut blocks: Vec<Arc<Block>>,
        progress: f64,
    ) -> Result<Merged<'a>> {
        let rows_of = |block: &Block| {
            self.ids(block)?.texts().map(|ids| part.overlap(ids, ids)).ok_or_else(undecodable)
        };
        let is_aside = |block: &Block| self.focus.as_ref().is_some_and(|focus| !focus[block.segment]);
        blocks.retain(|block| is_aside(block) || rows_of(block).map_or(true, |rows| !rows.is_empty()));
        blocks.sort_by_key(|block| is_aside(block));
        let (mut picks, mut sought) = (Vec::<Pick>::new(), None);
        let all: Vec<_> = blocks.iter().map(|block| &**block).collect();
        let id =
            |pick: &Pick| Some(self.ids(all[pick.source as usize]).ok()?.texts()?.get(pick.row as usize));
        for (source, block) in blocks.iter().enumerate() {
            let sought = is_aside(block).then(|| {
                &*sought.get_or_insert_with(|| picks.iter().filter_map(id).collect::<BTreeSet<&str>>())
            });
            if sought.is_some_and(BTreeSet::is_empty) {
                break;
            }
            let texts = self.ids(block)?.texts().ok_or_else(undecodable)?;
            let loads = if self.plans[block.segment].0 { self.column(block, 0)? } else { None };
            let equal_to = |id: &&str| {
                texts.partition_point(|each| each < *id)..texts.partition_point(|each| each <= *id)
            };
            let ranges = match sought {
                Some(sought) => {
                    sought.range(texts.get(0)..=texts.get(texts.len() - 1)).map(equal_to).collect()
                }
                None => vec![rows_of(block)?],
            };
            for rows in ranges {
                let is_shown = |&row: &usize| {
                    loads.is_none_or(|loads| !self.hidden.contains(&(loads.words()[row] as u64)))
                };
                picks.extend(rows.filter(is_shown).map(|row| Pick::new(source, row)));
            }
        }
        Ok(Merged { scan: self, blocks, picks, sorted: OnceLock::new(), start, progress })
    }

    fn ids<'b>(&self, block: &'b Block) -> Result<&'b Column> {
        let segment = &self.segments[block.segment];
        let decode = || {
            let bytes = segment.read(Stream::Ids, block.number)?;
            Cursor(&bytes)
                .frame()
                .and_then(|frame| frame.column(&Type::String, segment.rows_in(block.number), None))
                .ok_or_else(undecodable)
        };
        block.ids.get_or_init(decode).as_ref().map_err(Error::clone)
    }

    fn column<'b>(&self, block: &'b Block, at: usize) -> Result<Option<&'b Column>> {
        let Some(position) = self.plans[block.segment].1[at] else { return Ok(None) };
        let segment = &self.segments[block.segment];
        let decode = || {
            let bytes = block.values.get_or_init(|| segment.read(Stream::Values, block.number));
            let mut cursor = Cursor(bytes.as_ref().map_err(Error::clone)?);
            let frame = std::iter::from_fn(|| cursor.frame()).nth(position);
            let (stored, wanted) = (&segment.info.layout[position].1, &self.layout[at].1);
            let ids = self.ids(block)?.texts();
            let column = frame
                .and_then(|frame| frame.column(stored, segment.rows_in(block.number), ids))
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

impl Merged<'_> {
    pub fn scan(&self) -> &Scan {
        self.scan
    }

    /// Where the range that was asked for starts.
    pub(super) fn start(&self) -> &str {
        self.start
    }

    /// For each contribution. Their blocks' ids were decoded to pick them.
    fn each_id(&self) -> Vec<&[u8]> {
        let texts: Vec<_> = self.blocks.iter().map(|block| block.ids.get()?.as_ref().ok()?.texts()).collect();
        self.picks
            .iter()
            .map(|pick| texts[pick.source as usize].map_or(&[][..], |ids| ids.bytes(pick.row as usize)))
            .collect()
    }

    /// How many ids there are, which takes no order.
    pub fn distinct(&self) -> usize {
        self.each_id().into_iter().collect::<hashbrown::HashSet<_>>().len()
    }

    /// Each id's contributions, in the order of the ids.
    pub fn groups(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = Pick> + Clone> {
        self.sorted
            .get_or_init(|| sort_texts(&self.each_id()))
            .groups()
            .map(|group| group.iter().map(|&at| self.picks[at as usize]))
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

    pub fn id(&self, pick: Pick) -> Result<&str> {
        Ok(self
            .scan
            .ids(&self.blocks[pick.source as usize])?
            .texts()
            .ok_or_else(undecodable)?
            .get(pick.row as usize))
    }

    /// One cell of a wanted column, which leaves the other blocks as they are. None if it is absent.
    pub fn cell(&self, pick: Pick, wanted: usize) -> Result<Option<Value<'_>>> {
        self.cell_at(pick, wanted + Scan::ORIGIN_COLUMNS)
    }

    #[inline]
    fn cell_at(&self, pick: Pick, at: usize) -> Result<Option<Value<'_>>> {
        let (column, row) = (self.scan.column(&self.blocks[pick.source as usize], at)?, pick.row as usize);
        Ok(column.filter(|column| column.state(row).is_provided()).map(|column| column.get(row)))
    }

    #[inline]
    fn word(&self, pick: Pick, at: usize) -> Result<Option<i64>> {
        Ok(if let Some(Value::Int(word)) = self.cell_at(pick, at)? { Some(word) } else { None })
    }

    pub fn load_of(&self, pick: Pick) -> Result<u64> {
        let Segment { info, .. } = &*self.scan.segments[self.blocks[pick.source as usize].segment];
        match info.loads.first().filter(|_| info.loads.len() == 1) {
            Some(only) => Ok(*only),
            None => Ok(self.word(pick, 0)?.ok_or_else(undecodable)? as u64),
        }
    }

    pub(super) fn row_of(&self, pick: Pick) -> Result<u64> {
        Ok(self.word(pick, 1)?.ok_or_else(undecodable)? as u64)
    }

    pub(super) fn time_of(&self, pick: Pick) -> Result<Option<i64>> {
        self.word(pick, 2)
    }

    pub(super) fn roster_cell(&self, pick: Pick) -> Result<Value<'_>> {
        Ok(self.cell_at(pick, 4)?.unwrap_or(Value::Null))
    }
}
