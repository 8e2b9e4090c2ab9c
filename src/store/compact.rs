//! Merges segments, and lets go of what no record and no undo can need.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use super::{
    Catalog, Feeds, KeyRange, Located, Merged, Scan, SegmentWriter, Snapshot, Store, Transaction,
    segment::{Block, DELETED, Effort, FIRST_FIELD, Info, Layout},
};
use crate::{
    data::{Error, Pick, Result},
    fold,
    parallel::{Cancel, Flow},
};

/// No collection has this number.
pub(super) const LEASE: u64 = 0;
/// More segments than this would not fit a read's memory.
const MOST_SEGMENTS: usize = 400;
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

/// Segments that are to become one.
pub(super) struct Rewrite {
    pub entity: u64,
    pub inputs: Vec<u64>,
    pub info: Info,
    pub most_rows: usize,
    pub effort: Effort,
}

impl Transaction {
    /// Removes the segments of an entity that hold only loads which are gone for good.
    pub fn release(&self, entity: u64) -> Result<()> {
        let mut gone = self.gone(entity)?;
        if gone.is_empty() {
            return Ok(());
        }
        let (empty, kept): (Vec<_>, Vec<_>) =
            self.segments(entity)?.into_iter().partition(|(_, info)| info.loads.is_subset(&gone));
        empty.iter().try_for_each(|(number, _)| self.remove_segment(entity, *number))?;
        gone.retain(|load| !kept.iter().any(|(_, info)| info.loads.contains(load)));
        gone.into_iter().try_for_each(|load| self.forget_withdrawals(entity, load))
    }
}

impl Snapshot {
    /// The loads that can be thinned, with one value for all that will stand or fall together.
    ///
    /// A load stands by itself while an undo or a reprocess could still withdraw it, since what
    /// it superseded would then count again.
    fn fates(
        &self,
        entity: u64,
        merged: &Info,
        others: &BTreeMap<u64, Info>,
        feeds: &Feeds,
    ) -> Result<HashMap<u64, u64>> {
        let withdrawable: BTreeSet<u64> =
            self.withdrawals(entity)?.into_iter().map(|each| each.load).collect();
        // The first row after a delete matters too, and which that is cannot be told without the delete.
        let mut undecidable = BTreeSet::new();
        for other in others.values().filter(|other| other.has(DELETED)) {
            let is_apart =
                other.span.zip(merged.span).is_some_and(|(one, other)| one.1 < other.0 || other.1 < one.0);
            for &number in &other.loads {
                undecidable.extend(
                    self.load(number)?
                        .filter(|load| !(load.is_stream && is_apart))
                        .map(|load| feeds.get(&load.collection)),
                );
            }
        }
        let (mut fates, mut collections) = (HashMap::new(), HashMap::new());
        for &number in &merged.loads {
            let Some(load) =
                self.load(number)?.filter(|load| !undecidable.contains(&feeds.get(&load.collection)))
            else {
                continue;
            };
            let (kept_from, has_rejects) = match collections.entry(load.collection) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert((
                    self.oldest_kept(load.collection)?,
                    self.with_rejects(load.collection)?.iter().any(|(_, waiting)| *waiting > 0),
                )),
            };
            let stands_alone = load.run >= kept_from
                || withdrawable.contains(&number)
                || (!load.is_stream && !load.is_increment && self.is_current(number)?);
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
        let (live, catalog) = (snapshot.live_segments(entity)?, snapshot.catalog()?);
        let before = live.len();
        let Some(inputs) = next_merge(live, compaction) else { return Ok(None) };
        let Some((layout, most_rows)) = layout_of(&catalog, entity, &inputs) else { return Ok(None) };
        let (gone, feeds, mut others) = (snapshot.gone(entity)?, catalog.feeds(), snapshot.segments(entity)?);
        let info = Info {
            loads: inputs.iter().flat_map(|(_, info)| info.loads.difference(&gone).copied()).collect(),
            span: inputs
                .iter()
                .filter_map(|(_, info)| info.span)
                .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))),
            layout: layout.clone(),
            ..Info::default()
        };
        inputs.iter().for_each(|(number, _)| _ = others.remove(number));
        let fates = snapshot.fates(entity, &info, &others, &feeds)?;
        let effort = if compaction == Compaction::Full && before <= MOST_SEGMENTS {
            Effort::Small
        } else {
            Effort::Quick
        };
        let rewrite = Rewrite {
            entity,
            inputs: inputs.iter().map(|(number, _)| *number).collect(),
            info,
            most_rows,
            effort,
        };
        let scan = snapshot.scan(inputs, gone, &layout)?;
        drop(snapshot);
        self.rewrite(rewrite, scan, cancel, |merged| survivors(merged, &layout, &fates, &feeds))
            .map(|()| Some(before))
    }

    /// `scan` reads the inputs, and `keep` picks the contributions that stay.
    pub(super) fn rewrite(
        &self,
        Rewrite { entity, inputs, info: Info { loads, span, layout, .. }, most_rows, effort }: Rewrite,
        scan: Scan,
        cancel: &Cancel,
        keep: impl Fn(&Merged<'_>) -> Result<Vec<Pick>> + Sync,
    ) -> Result<()> {
        let mut writer = SegmentWriter::new(LEASE, layout.clone());
        (writer.info.loads, writer.info.span) = (loads, span);
        let encode = |merged: Merged<'_>| {
            cancel.check()?;
            Ok(merged.sources()?.encode(&layout, &keep(&merged)?, most_rows, effort))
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
        drop(scan);

        self.write(|transaction| {
            writer.append(transaction, &pending)?;
            let merged = writer.finish(transaction)?;
            // Inputs that went meanwhile, with their entity or collection, must not come back.
            let still_listed = transaction.segments(entity)?;
            if !inputs.iter().all(|number| still_listed.contains_key(number)) {
                return transaction.sweep_segments(LEASE);
            }
            inputs.iter().try_for_each(|number| transaction.remove_segment(entity, *number))?;
            transaction.list_segment(LEASE, entity, merged, &writer.info)?;
            transaction.release(entity)
        })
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
fn survivors(
    merged: &Merged<'_>,
    layout: &Layout,
    fates: &HashMap<u64, u64>,
    feeds: &Feeds,
) -> Result<Vec<Pick>> {
    let columns = (0..layout.len()).map(|at| merged.column(at)).collect::<Result<Vec<_>>>()?;
    let provides = |(pick, _): &(Pick, u64), field: usize| {
        columns[field][pick.source as usize]
            .is_some_and(|column| column.state(pick.row as usize).is_provided())
    };
    let deletes = merged.deletes()?;
    let together = |a: &Located, b: &Located| {
        a.load.collection == b.load.collection
            && fates.get(&a.at.1).is_some_and(|fate| Some(fate) == fates.get(&b.at.1))
    };
    let (mut picks, histories) = (Vec::new(), merged.histories(feeds)?);
    for (any, all) in &histories.ids {
        let (all, id) = (histories.several(all), merged.id(*any)?);
        picks.extend(all.is_empty().then_some(*any));
        for run in all.chunk_by(together) {
            let kept = match merged.roster(*any)? {
                Some(_) => needed_rosters(merged, run)?,
                None if all.len() <= 2 => (0..run.len()).collect(),
                None => fold::needed(run, layout.len(), provides, |(pick, _)| {
                    deletes.as_ref().is_some_and(|is_delete| is_delete(*pick))
                }),
            };
            // A roster also stands among the contributions of each line that it lacks.
            for pick in kept.into_iter().map(|at| run[at].at.0) {
                picks.extend((merged.id(pick)? == id).then_some(pick));
            }
        }
    }
    Ok(picks)
}

/// A roster says nothing that the next doesn't, unless that brings a line which it lacked.
fn needed_rosters(merged: &Merged<'_>, run: &[Located]) -> Result<Vec<usize>> {
    let rosters = run.iter().map(|each| merged.roster(each.at.0)).collect::<Result<Vec<_>>>()?;
    let is_repeated =
        |at: usize| matches!(&rosters[at..], [Some(own), Some(next), ..] if own.is_superset(next));
    Ok((0..run.len()).filter(|&at| !is_repeated(at)).collect())
}
