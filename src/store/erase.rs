//! Takes an id out of the store for good, by way of a new file in which it never was.

use std::{collections::BTreeSet, fs, io};

use redb::{ReadableDatabase, ReadableTable};

use super::{
    FileEntry, KeyRange, Merged, Run, Snapshot, Store, Transaction,
    compact::{LEASE, Rewrite},
    database::{FILES, RUNS, decode, encode, sync_folder},
    segment::Effort,
};
use crate::{
    data::{Error, Pick, Result},
    parallel::{Cancel, Flow},
};

impl Store {
    /// Has `change` work on a copy of the store, and then puts a file with only what is left in its place.
    /// Freed pages keep their bytes, so nothing less would do.
    pub fn rebuild<T>(&self, is_kept: bool, change: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let busy = Self::in_use;
        let (original, folder) = (self.alone()?.ok_or_else(busy)?, self.folder().join("erasing"));
        let failed = |cause: io::Error| Error::io("cannot rewrite the store", &cause);
        let rebuild = || {
            let _ = fs::remove_dir_all(&folder);
            let (draft, fresh) = (Store::at(&folder), folder.join("fresh.redb"));
            fs::create_dir_all(draft.folder()).map_err(failed)?;
            Snapshot(original.begin_read()?).copy_to(&draft.path(), &Cancel::default())?;
            let outcome = change(&draft)?;
            if !is_kept {
                return Ok(outcome);
            }
            draft.read()?.copy_to(&fresh, &Cancel::default())?;
            let permissions = fs::metadata(self.path()).map_err(failed)?.permissions();
            fs::set_permissions(&fresh, permissions)
                .and_then(|()| fs::rename(&fresh, self.path()))
                .map_err(failed)?;
            sync_folder(self.folder()).map_err(failed).map(|()| outcome)
        };
        let outcome = rebuild();
        fs::remove_dir_all(&folder).map_err(failed).and(outcome)
    }

    /// Every value that is stored for an id, as text, withdrawn ones too; and how many rows gave them.
    pub fn remove_id(&self, entity: u64, id: &str) -> Result<(BTreeSet<String>, u64)> {
        let (mut texts, mut rows, snapshot) = (BTreeSet::new(), 0, self.read()?);
        for (number, info) in snapshot.segments(entity)? {
            let (scan, before) =
                (snapshot.scan([(number, info.clone())], BTreeSet::new(), &info.layout)?, rows);
            let own = |merged: &Merged<'_>, is_own: bool| {
                let picks = merged
                    .groups()
                    .flatten()
                    .map(|pick| Ok(((merged.id(pick)? == id) == is_own).then_some(pick)));
                picks.filter_map(Result::transpose).collect::<Result<Vec<Pick>>>()
            };
            let values = |merged: Merged<'_>| {
                let (picks, mut found) = (own(&merged, true)?, Vec::new());
                for at in
                    (0..info.layout.len()).filter(|&at| info.layout[at].0 >= super::segment::FIRST_FIELD)
                {
                    let columns = merged.column(at)?;
                    let text =
                        |pick: &Pick| Some(columns[pick.source as usize]?.get(pick.row as usize).to_string());
                    found.extend(picks.iter().filter_map(text));
                }
                Ok((picks.len() as u64, found))
            };
            scan.each(&KeyRange::only(id), false, values, |(count, found)| {
                rows += count;
                texts.extend(found);
                Ok(Flow::More)
            })?;
            if rows > before {
                let rewrite = Rewrite {
                    entity,
                    inputs: vec![number],
                    info: info.clone(),
                    most_rows: usize::MAX,
                    effort: Effort::Quick,
                };
                self.write(|transaction| transaction.sweep_segments(LEASE))?;
                self.rewrite(rewrite, scan, &Cancel::default(), |merged| own(merged, false))?;
            }
        }
        Ok((texts, rows))
    }
}

impl Transaction {
    /// Has `redact` see each remark that could quote a row of one of the collections.
    pub fn redact_remarks(&self, collections: &[u64], redact: impl Fn(u64, &mut String)) -> Result<()> {
        let (mut runs, mut files) = (self.0.open_table(RUNS)?, self.0.open_table(FILES)?);
        let all = runs.iter()?.map(|entry| decode::<Run>(entry?.1.value())).collect::<Result<Vec<_>>>()?;
        for mut run in all.into_iter().filter(|run| collections.contains(&run.collection)) {
            let reasons = run.failures.iter_mut().map(|failure| &mut failure.reason);
            reasons
                .chain(&mut run.first_reject)
                .chain(&mut run.error)
                .chain(&mut run.log)
                .for_each(|remark| redact(run.collection, remark));
            runs.insert(run.number, encode(&run).as_slice())?;
        }
        for &collection in collections {
            let mut failed = Vec::new();
            for entry in files.range((collection, "")..(collection + 1, ""))? {
                let (key, entry) = entry?;
                let entry: FileEntry = decode(entry.value())?;
                failed.extend(entry.failure.is_some().then(|| (key.value().1.to_owned(), entry)));
            }
            for (path, mut entry) in failed {
                entry.failure.iter_mut().for_each(|failure| redact(collection, &mut failure.reason));
                files.insert((collection, path.as_str()), encode(&entry).as_slice())?;
            }
        }
        Ok(())
    }
}
