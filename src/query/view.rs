//! A query that can be paged through at random, as a grid needs.
//!
//! One pass notes the key at every so many records. A page then reads only from the nearest
//! note, in a snapshot of its own.

use super::{Ordered, Reading, Table, ranges::just_after, sort::Spill};
use crate::{
    data::Result,
    parallel::{Cancel, Flow},
    store::KeyRange,
};

const RECORDS_PER_MARK: usize = 1024;

pub struct View {
    pub count: u64,
    /// Positions, each with the key of the record that is there.
    marks: Vec<(u64, String)>,
    sorted: Option<Spill>,
}

impl View {
    pub fn of(reading: &Reading, cancel: &Cancel, progress: &mut dyn FnMut(f64)) -> Result<Self> {
        let sorted = reading.order.as_ref().map(|_| Spill::of(reading, cancel, progress)).transpose()?;
        let (mut count, mut marks) = (0, Vec::new());
        let work = |keys: Table, done| {
            let mark = |row| (row as u64, keys.columns[0].get(row).to_string());
            cancel.check().map(|()| {
                (
                    keys.rows as u64,
                    (0..keys.rows).step_by(RECORDS_PER_MARK).map(mark).collect::<Vec<_>>(),
                    done,
                )
            })
        };
        let take = |(rows, found, done): (u64, Vec<(u64, String)>, f64)| {
            marks.extend(found.into_iter().map(|(row, key)| (count + row, key)));
            count += rows;
            progress(if sorted.is_some() { 1.0 } else { done });
            Ok(if count < reading.limit { Flow::More } else { Flow::Enough })
        };
        match &sorted {
            Some(spill) => spill.each(&KeyRange::default(), true, work, take)?,
            None => reading.each(&KeyRange::default(), true, work, take)?,
        }
        Ok(Self { count: count.min(reading.limit), marks, sorted })
    }

    /// Up to `rows` records from position `start`. `reading` is the same query, opened afresh.
    pub fn page(&self, reading: &Reading, start: u64, rows: usize) -> Result<Table> {
        let mut page = Table::empty(reading.fields.clone());
        let mark_after = |position| self.marks.partition_point(|(at, _)| *at <= position);
        let Some((from, first)) = self.marks[..mark_after(start)].last() else { return Ok(page) };
        let past = self.marks.get(mark_after(start + rows as u64)).map(|(_, key)| key);
        let range = match reading.descending {
            false => KeyRange { start: first.clone(), end: past.cloned() },
            true => KeyRange {
                start: past.map(|key| just_after(key)).unwrap_or_default(),
                end: Some(just_after(first)),
            },
        };
        let mut skip = (start - from) as usize;
        let take = |table: Table| {
            let skipped = skip.min(table.rows);
            skip -= skipped;
            page.append(&table, skipped..table.rows.min(skipped + rows - page.rows));
            Ok(if page.rows < rows { Flow::More } else { Flow::Enough })
        };
        match &self.sorted {
            Some(spill) => spill.each(&range, false, |table, _| Ok(table), take)?,
            None => reading.each(&range, false, |table, _| Ok(table), take)?,
        }
        Ok(page)
    }
}
