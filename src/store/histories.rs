//! Each id's contributions in the order that they count, with the deletes that its parent implies.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use xxhash_rust::xxh3::xxh3_64;

use super::{Feeds, Merged};
use crate::{
    data::{Pick, Result, Value},
    fold::{self, Contribution, Standing},
};

/// A contribution, with the number of its load.
pub type Located = Contribution<(Pick, u64)>;

#[derive(Default)]
pub struct Histories {
    /// For each id one of its contributions, and where all are in `arranged` if it has several.
    pub ids: Vec<(Pick, Range<u32>)>,
    pub arranged: Vec<Located>,
}

impl Histories {
    pub fn several(&self, all: &Range<u32>) -> &[Located] {
        &self.arranged[all.start as usize..all.end as usize]
    }
}

/// What the ids of a parent's lines start with. Its rosters are stored under just that.
pub fn parent_prefix(parent: &str) -> String {
    format!("{}/", parent.replace('%', "%25").replace('/', "%2F"))
}

pub fn prefix_of(id: &str) -> &str {
    id.find('/').map_or(id, |slash| &id[..=slash])
}

/// How a roster names a line. It is a hash, so that erasing the line leaves nothing of it there.
pub fn roster_entry(id: &str) -> i64 {
    xxh3_64(id.as_bytes()) as i64
}

/// Places contributions, and remembers their loads.
pub struct Arranger<'a> {
    merged: &'a Merged<'a>,
    feeds: &'a Feeds,
    known: BTreeMap<u64, Standing>,
}

impl Arranger<'_> {
    pub fn locate(&mut self, pick: Pick) -> Result<Located> {
        let (number, row, time) =
            (self.merged.load_of(pick)?, self.merged.row_of(pick)?, self.merged.time_of(pick)?);
        let load = match self.known.get(&number) {
            Some(standing) => *standing,
            None => {
                *self.known.entry(number).or_insert(self.merged.scan().load(number)?.standing(self.feeds))
            }
        };
        let load = time.map_or(load, |time| Standing { place: time, time, ..load });
        Ok(Contribution { load, row, at: (pick, number) })
    }
}

impl Merged<'_> {
    pub fn arranger<'a>(&'a self, feeds: &'a Feeds) -> Arranger<'a> {
        Arranger { merged: self, feeds, known: BTreeMap::new() }
    }

    /// The lines that a parent had, if the contribution is its roster.
    pub fn roster(&self, pick: Pick) -> Result<Option<HashSet<i64>>> {
        let Value::List(lines) = self.roster_cell(pick)? else { return Ok(None) };
        Ok(Some(
            lines
                .iter()
                .filter_map(|line| if let Value::Int(line) = line { Some(line) } else { None })
                .collect(),
        ))
    }

    pub fn histories(&self, feeds: &Feeds) -> Result<Histories> {
        let (mut histories, mut arranger) = (Histories::default(), self.arranger(feeds));
        let (mut prefix, mut rosters) = ("", Vec::new());
        for group in self.groups() {
            let (any, start) = (group.clone().next().unwrap_or(Pick::NONE), histories.arranged.len());
            if self.scan().has_rosters {
                let id = self.id(any)?;
                if prefix_of(id) != prefix {
                    (prefix, rosters) = (prefix_of(id), Vec::new());
                }
                let entry = roster_entry(id);
                let lacking =
                    rosters.iter().filter(|(_, lines): &&(Pick, HashSet<i64>)| !lines.contains(&entry));
                for (roster, _) in lacking {
                    histories.arranged.push(arranger.locate(*roster)?);
                }
                for pick in group.clone().filter(|_| id == prefix) {
                    rosters.extend(self.roster(pick)?.map(|lines| (pick, lines)));
                }
                // The rosters before the range were read only for the lines within it.
                if id < self.start() {
                    histories.arranged.truncate(start);
                    continue;
                }
            }
            if group.len() > 1 || histories.arranged.len() > start {
                for pick in group {
                    histories.arranged.push(arranger.locate(pick)?);
                }
                fold::arrange(&mut histories.arranged[start..]);
            }
            histories.ids.push((any, start as u32..histories.arranged.len() as u32));
        }
        Ok(histories)
    }
}
