//! Merges segments, and lets go of what no record and no undo can need.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use redb::ReadableTable;

use super::{
    Catalog, KeyRange, Load, Located, Merged, SegmentWriter, Snapshot, Store, Transaction,
    database::{Bytes, COLLECTION_RUNS, LOADS, SEGMENTS, WITHDRAWN, get},
    listing::{listed, withdrawn},
    runs::oldest_kept,
    segment::{Block, Effort, FIRST_FIELD, Info, Layout},
};
use crate::{
    data::{Error, Pick, Result},
    fold,
    parallel::{Cancel, Flow},
};

/// No collection has this number.
const LEASE: u64 = 0;
/// More segments than this would not fit a read's memory.
const MOST_SEGMENTS: usize = 160;
const MERGED_AT_ONCE: usize = 64;
/// Segments under this size cost more to open than to rewrite.
const SMALL_BYTES: u64 = 512 << 10;
const MOST_SMALL: usize = 16;
const FEWEST_RECENT: usize = 8;
const TRANSACTION_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compaction {
    /// Only what keeps reads quick.
    AsNeeded,
    /// The newest segments of messages, once there are several of about one size, up to so many bytes.
    Recent(u64),
    /// Down to one segment, as small as can be.
    Full,
}

/// The withdrawn loads that nothing can bring back, with their collections if they were ever published.
fn gone(
    withdrawn: &BTreeMap<u64, u64>,
    loads: &impl ReadableTable<u64, Bytes>,
    runs: &impl ReadableTable<(u64, u64), bool>,
) -> Result<BTreeMap<u64, Option<u64>>> {
    let (mut gone, mut oldest) = (BTreeMap::new(), HashMap::new());
    for (&load, &run) in withdrawn {
        let collection = get::<_, Load>(loads, load)?.map(|load| load.collection);
        let kept_from = match collection {
            Some(collection) if !oldest.contains_key(&collection) => {
                *oldest.entry(collection).or_insert(oldest_kept(runs, collection)?)
            }
            _ => collection.map_or(u64::MAX, |collection| oldest[&collection]),
        };
        gone.extend((run < kept_from).then_some((load, collection)));
    }
    Ok(gone)
}

impl Transaction {
    /// Removes the segments of an entity that hold only loads which are gone for good.
    pub fn release(&self, entity: u64) -> Result<()> {
        let withdrawn = withdrawn(&self.0.open_table(WITHDRAWN)?, entity)?;
        let mut gone = gone(&withdrawn, &self.0.open_table(LOADS)?, &self.0.open_table(COLLECTION_RUNS)?)?;
        if gone.is_empty() {
            return Ok(());
        }
        let segments = listed(&self.0.open_table(SEGMENTS)?, entity)?;
        let (empty, kept): (Vec<_>, Vec<_>) =
            segments.into_iter().partition(|(_, info)| info.loads.iter().all(|load| gone.contains_key(load)));
        empty.iter().try_for_each(|(number, _)| self.remove_segment(entity, *number))?;
        gone.retain(|load, _| !kept.iter().any(|(_, info)| info.loads.contains(load)));
        for (load, collection) in gone {
            self.0.open_table(WITHDRAWN)?.remove((entity, load))?;
            collection.into_iter().try_for_each(|collection| self.release_rejects(collection, load))?;
        }
        Ok(())
    }
}

impl Snapshot {
    /// The loads that can be thinned, with one value for all that will stand or fall together.
    ///
    /// A load stands by itself while an undo or a reprocess could still withdraw it, since what
    /// it superseded would then count again.
    fn fates(
        &self,
        merged: &Info,
        others: &BTreeMap<u64, Info>,
        withdrawn: &BTreeMap<u64, u64>,
    ) -> Result<HashMap<u64, u64>> {
        // The first row after a delete matters too, and which that is cannot be told without the delete.
        let mut undecidable = BTreeSet::new();
        for other in others.values().filter(|other| other.has_deletes()) {
            let is_apart =
                other.span.zip(merged.span).is_some_and(|(one, other)| one.1 < other.0 || other.1 < one.0);
            for &number in &other.loads {
                undecidable.extend(
                    self.load(number)?
                        .filter(|load| !(load.is_stream && is_apart))
                        .map(|load| load.collection),
                );
            }
        }
        let (mut fates, mut collections) = (HashMap::new(), HashMap::new());
        for &number in merged.loads.iter().filter(|number| !withdrawn.contains_key(number)) {
            let Some(load) = self.load(number)?.filter(|load| !undecidable.contains(&load.collection)) else {
                continue;
            };
            let (kept_from, has_rejects) = match collections.entry(load.collection) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert((
                    oldest_kept(&self.0.open_table(COLLECTION_RUNS)?, load.collection)?,
                    !self.waiting(load.collection)?.is_empty(),
                )),
            };
            let stands_alone = load.run >= kept_from || (!load.is_stream && self.is_current(number)?);
            // A reject, once it is replayed, stands between its neighbours. A stream cannot keep them all for that.
            fates.extend(
                (!has_rejects || load.is_stream).then_some((number, if stands_alone { number } else { 0 })),
            );
        }
        Ok(fates)
    }
}

/// The segments to merge next, if any.
fn next_merge(segments: BTreeMap<u64, Info>, compaction: Compaction) -> Option<Vec<(u64, Info)>> {
    let mut segments: Vec<_> = segments.into_iter().collect();
    if let (Compaction::Recent(most), true) = (compaction, segments.len() <= MOST_SEGMENTS) {
        return recent(segments, most);
    }
    segments.sort_by_key(|(_, info)| info.size());
    let small = segments.partition_point(|(_, info)| info.size() < SMALL_BYTES);
    let count = match segments.len() {
        all if all > MOST_SEGMENTS => MERGED_AT_ONCE,
        all if compaction == Compaction::Full => all,
        _ if small >= MOST_SMALL => small,
        _ => 0,
    };
    segments.truncate(count);
    (count > 0).then_some(segments)
}

/// They follow each other in time, so no delete in another segment stands between their rows.
fn recent(mut segments: Vec<(u64, Info)>, most_bytes: u64) -> Option<Vec<(u64, Info)>> {
    segments.retain(|(_, info)| info.span.is_some());
    segments.sort_by_key(|(_, info)| std::cmp::Reverse(info.span));
    let mut bytes = 0;
    let alike = segments.iter().take(MERGED_AT_ONCE).enumerate().take_while(|(newer, (_, info))| {
        let is_alike = *newer < 2 || info.size() <= bytes.max(SMALL_BYTES / 8);
        bytes += info.size();
        is_alike && bytes <= most_bytes
    });
    segments.truncate(alike.count());
    (segments.len() >= FEWEST_RECENT).then_some(segments)
}

impl Store {
    /// Compacts one entity, without changing any record. False if another process is compacting.
    pub fn compact(&self, entity: u64, compaction: Compaction, cancel: &Cancel) -> Result<bool> {
        if next_merge(self.read()?.live_segments(entity)?, compaction).is_none() {
            return Ok(true);
        }
        let Some(_lease) = self.lease(LEASE)? else { return Ok(false) };
        let merge_all = || loop {
            self.write(|transaction| transaction.sweep_segments(LEASE))?;
            let before = self.merge_once(entity, compaction, cancel)?;
            if before.is_none_or(|segments| compaction == Compaction::Full && segments <= MOST_SEGMENTS) {
                return Ok(true);
            }
        };
        merge_all().inspect_err(|_: &Error| drop(self.write(|transaction| transaction.sweep_segments(LEASE))))
    }

    /// Returns how many segments there were, if it merged any.
    fn merge_once(&self, entity: u64, compaction: Compaction, cancel: &Cancel) -> Result<Option<usize>> {
        let snapshot = self.read()?;
        let (mut segments, withdrawn) = (snapshot.live_segments(entity)?, snapshot.withdrawn(entity)?);
        let before = segments.len();
        let (Some(inputs), catalog) = (next_merge(segments.clone(), compaction), snapshot.catalog()?) else {
            return Ok(None);
        };
        let Some((layout, most_rows)) = layout_of(&catalog, entity, &inputs) else { return Ok(None) };
        let runs = snapshot.0.open_table(COLLECTION_RUNS)?;
        let gone: BTreeSet<u64> =
            gone(&withdrawn, &snapshot.0.open_table(LOADS)?, &runs)?.into_keys().collect();
        let mut writer = SegmentWriter::new(LEASE, layout.clone());
        writer.info.loads =
            inputs.iter().flat_map(|(_, info)| info.loads.difference(&gone).copied()).collect();

        writer.info.span = inputs
            .iter()
            .filter_map(|(_, info)| info.span)
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        inputs.iter().for_each(|(number, _)| _ = segments.remove(number));
        let fates = snapshot.fates(&writer.info, &segments, &withdrawn)?;
        let numbers: Vec<u64> = inputs.iter().map(|(number, _)| *number).collect();
        let scan = snapshot.scan(inputs, gone, &layout)?;
        let effort = if compaction == Compaction::Full && before <= MOST_SEGMENTS {
            Effort::Small
        } else {
            Effort::Quick
        };
        let encode = |merged: Merged<'_>| {
            cancel.check()?;
            Ok(merged.sources()?.encode(&layout, &survivors(&merged, &layout, &fates)?, most_rows, effort))
        };
        let (mut pending, mut size) = (Vec::<Block>::new(), (0, 0));
        scan.each(&KeyRange::default(), false, encode, |blocks| {
            for block in blocks {
                if size.0 + block.rows > most_rows || size.1 > TRANSACTION_BYTES {
                    self.write(|transaction| writer.append(transaction, &std::mem::take(&mut pending)))?;
                    size = (0, 0);
                }
                size = (size.0 + block.rows, size.1 + block.ids.len() + block.values.len());
                pending.push(block);
            }
            Ok(Flow::More)
        })?;
        drop((scan, runs, snapshot));
        self.write(|transaction| {
            writer.append(transaction, &pending)?;
            let merged = writer.finish(transaction)?;
            // Inputs that went meanwhile, with their entity or collection, must not come back.
            let still_listed = listed(&transaction.0.open_table(SEGMENTS)?, entity)?;
            if !numbers.iter().all(|number| still_listed.contains_key(number)) {
                return transaction.sweep_segments(LEASE);
            }
            numbers.iter().try_for_each(|number| transaction.remove_segment(entity, *number))?;
            transaction.list_segment(LEASE, entity, merged, &writer.info)?;
            transaction.release(entity)
        })?;
        Ok(Some(before))
    }
}

/// The inputs' columns that the entity still has, in its present types, and its commit size.
fn layout_of(catalog: &Catalog, entity: u64, inputs: &[(u64, Info)]) -> Option<(Layout, usize)> {
    let (name, numbers) = catalog.entity_numbered(entity)?;
    let schema = catalog.pipeline.schemas.get(name)?;
    let stored: BTreeMap<_, _> = inputs.iter().flat_map(|(_, info)| info.layout.iter().cloned()).collect();
    let fields = schema
        .all_fields()
        .into_iter()
        .filter_map(|field| Some((*numbers.fields.get(&field.name)?, field.ty)));
    let layout = stored
        .range(..FIRST_FIELD)
        .map(|(number, ty)| (*number, ty.clone()))
        .chain(fields.filter(|(number, _)| stored.contains_key(number)));
    Some((layout.collect(), schema.commit_size.map_or(usize::MAX, |rows| rows.get() as usize)))
}

/// The contributions to keep.
fn survivors(merged: &Merged<'_>, layout: &Layout, fates: &HashMap<u64, u64>) -> Result<Vec<Pick>> {
    let columns = (0..layout.len()).map(|at| merged.column(at)).collect::<Result<Vec<_>>>()?;
    let provides = |(pick, _): &(Pick, u64), field: usize| {
        columns[field][pick.source as usize]
            .is_some_and(|column| column.state(pick.row as usize).is_provided())
    };
    let deletes = merged.deletes()?;
    let together = |a: &Located, b: &Located| {
        a.load.feed == b.load.feed && fates.get(&a.at.1).is_some_and(|fate| Some(fate) == fates.get(&b.at.1))
    };
    let (mut picks, mut known, mut arranged) = (Vec::new(), BTreeMap::new(), Vec::new());
    for group in merged.groups() {
        if group.len() <= 2 {
            picks.extend(group);
            continue;
        }
        arranged.clear();
        merged.arrange(group, &mut known, &mut arranged)?;
        for run in arranged.chunk_by(together) {
            picks.extend(
                fold::needed(run, layout.len(), provides, |(pick, _)| {
                    deletes.as_ref().is_some_and(|is_delete| is_delete(*pick))
                })
                .into_iter()
                .map(|at| run[at].at.0),
            );
        }
    }
    Ok(picks)
}
