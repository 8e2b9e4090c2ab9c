//! Segments in redb: writing them unlisted, listing them, and taking them away.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use redb::{ReadOnlyTable, ReadableTable};

use super::{
    Transaction,
    database::{Bytes, PAGES, SEGMENTS, UNLISTED, WITHDRAWN, damaged, decode, encode, readable, under},
    segment::{Block, Index, Info, Layout, Shelf, Stream},
};
use crate::data::Result;

/// redb rounds a page up to a power of two, so a value stops just short of 64 KiB.
const PAGE_BYTES: usize = (64 << 10) - 64;

pub(super) struct Pages(pub ReadOnlyTable<(u64, u8, u32), Bytes>);

impl Shelf for Pages {
    fn read(&self, segment: u64, stream: Stream, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut at, end) = (range.start as usize, range.end as usize);
        let mut bytes = Vec::with_capacity(end.saturating_sub(at).min(1 << 20));
        while at < end {
            let page = self.0.get((segment, stream as u8, (at / PAGE_BYTES) as u32))?;
            let rest = page
                .as_ref()
                .and_then(|page| page.value().get(at % PAGE_BYTES..))
                .filter(|rest| !rest.is_empty());
            let rest = rest.ok_or_else(|| damaged("a page of a segment is missing"))?;
            bytes.extend_from_slice(&rest[..rest.len().min(end - at)]);
            at += rest.len();
        }
        Ok(bytes)
    }
}

/// Writes one segment, in as many transactions as its owner likes. Nobody sees it until it is listed.
pub struct SegmentWriter {
    lease: u64,
    number: Option<u64>,
    pub info: Info,
    index: Index,
    /// What is left of each stream after its last full page.
    tails: [Vec<u8>; 3],
}

impl SegmentWriter {
    /// If the process dies, the next holder of `lease` sweeps the segment away.
    pub fn new(lease: u64, layout: Layout) -> Self {
        Self {
            lease,
            number: None,
            info: Info { layout, ..Info::default() },
            index: Index::default(),
            tails: Default::default(),
        }
    }

    pub fn append(&mut self, transaction: &Transaction, blocks: &[Block]) -> Result<()> {
        for block in blocks {
            self.index.push(block);
            self.info.rows += block.rows as u64;
            self.extend(transaction, Stream::Ids, &block.ids, false)?;
            self.extend(transaction, Stream::Values, &block.values, false)?;
        }
        Ok(())
    }

    /// Writes what is left, and returns the segment's number.
    pub fn finish(&mut self, transaction: &Transaction) -> Result<u64> {
        self.extend(transaction, Stream::Ids, &[], true)?;
        self.extend(transaction, Stream::Values, &[], true)?;
        self.extend(transaction, Stream::Index, &self.index.encode(), true)?;
        self.number(transaction)
    }

    fn number(&mut self, transaction: &Transaction) -> Result<u64> {
        if let Some(number) = self.number {
            return Ok(number);
        }
        let number = transaction.take_numbers("segment", 1)?;
        transaction.0.open_table(UNLISTED)?.insert((self.lease, number), ())?;
        Ok(*self.number.insert(number))
    }

    fn extend(
        &mut self,
        transaction: &Transaction,
        stream: Stream,
        mut bytes: &[u8],
        last: bool,
    ) -> Result<()> {
        let number = self.number(transaction)?;
        let (tail, length) = (&mut self.tails[stream as usize], &mut self.info.bytes[stream as usize]);
        let mut pages = transaction.0.open_table(PAGES)?;
        loop {
            let (taken, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES - tail.len()));
            let page = (*length / PAGE_BYTES as u64) as u32;
            tail.extend_from_slice(taken);
            (bytes, *length) = (rest, *length + taken.len() as u64);
            if tail.is_empty() || (tail.len() < PAGE_BYTES && !last) {
                return Ok(());
            }
            pages.insert((number, stream as u8, page), tail.as_slice())?;
            tail.clear();
        }
    }
}

readable!(
    pub fn segments(&self, entity: u64) -> Result<BTreeMap<u64, Info>> {
        let table = self.0.open_table(SEGMENTS)?;
        table
            .range(under(entity))?
            .map(|entry| {
                entry.map_err(Into::into).and_then(|(key, info)| Ok((key.value().1, decode(info.value())?)))
            })
            .collect()
    }

    /// The segments of an entity that still have something to say.
    pub fn live_segments(&self, entity: u64) -> Result<BTreeMap<u64, Info>> {
        let (mut segments, withdrawn) = (self.segments(entity)?, self.withdrawn(entity)?);
        segments.retain(|_, info| !info.loads.is_subset(&withdrawn));
        Ok(segments)
    }
);

impl Transaction {
    pub fn list_segment(&self, lease: u64, entity: u64, number: u64, info: &Info) -> Result<()> {
        self.0
            .open_table(UNLISTED)?
            .remove((lease, number))?
            .ok_or_else(|| damaged("a segment was swept while it was written"))?;
        self.0.open_table(SEGMENTS)?.insert((entity, number), encode(info).as_slice())?;
        Ok(())
    }

    pub(super) fn remove_segment(&self, entity: u64, number: u64) -> Result<()> {
        self.0.open_table(SEGMENTS)?.remove((entity, number))?;
        self.remove_pages(number)
    }

    fn remove_pages(&self, segment: u64) -> Result<()> {
        Ok(self.0.open_table(PAGES)?.retain_in((segment, 0, 0)..(segment + 1, 0, 0), |_, _| false)?)
    }

    /// Removes what was written under `lease` and never listed. Only its holder may do this.
    pub(super) fn sweep_segments(&self, lease: u64) -> Result<()> {
        let mut segments = BTreeSet::new();
        self.0.open_table(UNLISTED)?.retain_in(under(lease), |(_, segment), ()| !segments.insert(segment))?;
        segments.into_iter().try_for_each(|segment| self.remove_pages(segment))
    }

    pub fn drop_entity(&self, entity: u64) -> Result<()> {
        self.segments(entity)?.into_keys().try_for_each(|number| self.remove_segment(entity, number))?;
        Ok(self.0.open_table(WITHDRAWN)?.retain_in((entity, 0, 0)..(entity + 1, 0, 0), |_, _| false)?)
    }
}
