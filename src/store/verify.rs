//! Reads all that the store holds, and says what is damaged or doesn't agree.

use std::collections::BTreeSet;

use redb::ReadableTable;

use super::{
    CollectionState, CopyState, FileEntry, KeyRange, Load, Merged, Run, Snapshot, Store,
    database::{
        COPIES, FILES, LOADS, PAGES, REVISIONS, RUNS, SEGMENTS, STATES, UNLISTED, WAITING, builder, damaged,
        decode,
    },
    segment::Info,
};
use crate::{
    data::{Error, Kind, Result},
    model::file,
    parallel::{Cancel, Flow},
};

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub segments: u64,
    pub contributions: u64,
    pub faults: Vec<String>,
}

impl Verdict {
    fn note(&mut self, what: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind == Kind::Cancelled => return Err(error),
            Err(error) => self.faults.push(format!("{what}: {}", error.cause.unwrap_or(error.message))),
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn passed(self) -> Result<Self> {
        if self.faults.is_empty() { Ok(self) } else { Err(damaged(&self.faults.join("\n"))) }
    }
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| damaged(otherwise))
}

impl Store {
    /// Other writers wait while redb checks its own pages.
    pub fn verify(&self, cancel: &Cancel) -> Result<Verdict> {
        self.read()?;
        let mut verdict = Verdict::default();
        let pages = self.patiently(|| Ok::<_, Error>(builder().open(self.path())?.check_integrity()?));
        verdict.note(
            "redb's pages",
            pages.and_then(|was_clean| {
                ensure(was_clean, "they had to be repaired, so check that the last runs are there")
            }),
        )?;
        if !verdict.faults.is_empty() {
            return Ok(verdict);
        }
        let snapshot = self.read()?;
        verdict.note("the records of runs and files", snapshot.verify_records())?;
        verdict.note("the rejects", snapshot.verify_rejects())?;
        let (catalog, mut owned) = (snapshot.catalog()?, BTreeSet::new());
        for entry in snapshot.0.open_table(SEGMENTS)?.iter()? {
            let (key, info) = entry?;
            let ((entity, number), info): (_, Info) = (key.value(), decode(info.value())?);
            let name = catalog.entity_numbered(entity).map(|(name, _)| name.as_str());
            (verdict.segments, verdict.contributions) =
                (verdict.segments + 1, verdict.contributions + info.rows);
            owned.insert(number);
            let whole = ensure(name.is_some(), "no entity has it")
                .and_then(|()| snapshot.verify_segment(entity, number, info, cancel));
            verdict.note(&format!("segment {number} of `{}`", name.unwrap_or("?")), whole)?;
        }
        for entry in snapshot.0.open_table(UNLISTED)?.iter()? {
            owned.insert(entry?.0.value().1);
        }
        let (pages, mut from) = (snapshot.0.open_table(PAGES)?, 0);
        while let Some((key, _)) = pages.range((from, 0, 0)..)?.next().transpose()? {
            from = key.value().0 + 1;
            verdict.note(
                &format!("segment {}", from - 1),
                ensure(owned.contains(&(from - 1)), "nothing owns its pages"),
            )?;
        }
        Ok(verdict)
    }
}

impl Snapshot {
    fn verify_records(&self) -> Result<()> {
        macro_rules! decodes {
            ($($table:ident as $record:ty),*) => {$(
                self.0.open_table($table)?.iter()?.try_for_each(|entry| decode::<$record>(entry?.1.value()).map(drop))?;
            )*};
        }
        decodes!(LOADS as Load, RUNS as Run, STATES as CollectionState, COPIES as CopyState);
        for entry in self.0.open_table(REVISIONS)?.iter()? {
            file::parse(entry?.1.value()).map_err(|why| damaged(&why.to_string()))?;
        }
        for entry in self.0.open_table(FILES)?.iter()? {
            if let Some(loaded) = decode::<FileEntry>(entry?.1.value())?.loaded {
                ensure(self.load(loaded.load)?.is_some(), "a file's load is missing")?;
            }
        }
        Ok(())
    }

    fn verify_rejects(&self) -> Result<()> {
        for entry in self.0.open_table(WAITING)?.iter()? {
            let ((collection, load), counted) = entry.map(|(key, count)| (key.value(), count.value()))?;
            let mut waiting = 0;
            self.rejects(collection, load, |pack| {
                waiting += pack.iter().filter(|reject| !reject.is_settled).count() as u64;
                Ok(Flow::More)
            })?;
            ensure(
                waiting == counted,
                &format!("load {load} has {waiting} waiting, and is said to have {counted}"),
            )?;
        }
        Ok(())
    }

    fn verify_segment(&self, entity: u64, number: u64, info: Info, cancel: &Cancel) -> Result<()> {
        for &load in info.loads.difference(&self.withdrawn(entity)?) {
            ensure(self.load(load)?.is_some(), "one of its loads is missing")?;
        }
        let (layout, stated, mut rows) = (info.layout.clone(), info.rows, 0);
        let read = |merged: Merged<'_>| {
            cancel.check()?;
            (0..layout.len()).try_for_each(|at| merged.column(at).map(drop))?;
            Ok(merged.groups().flatten().count() as u64)
        };
        self.scan([(number, info)], BTreeSet::new(), &layout)?.each(
            &KeyRange::default(),
            false,
            read,
            |count| {
                rows += count;
                Ok(Flow::More)
            },
        )?;
        ensure(rows == stated, &format!("it has {rows} rows, and is said to have {stated}"))
    }
}
