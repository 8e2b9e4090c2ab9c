//! Erases one id for good: its history, its rejects, and whatever quotes it.

use std::collections::BTreeSet;

use super::Workspace;
use crate::{
    data::{Reject, Result},
    engine::{Plan, Reread},
    query::{Query, Reading},
    store::{Store, Transaction},
};

/// A shorter value could be anyone's.
const SHORTEST_QUOTE: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Erased {
    pub rows: u64,
    pub rejects: u64,
}

/// Whether `text` has `word` with no letter or digit on either side. Both are in lower case.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

fn mentions(reject: &Reject, id: &str) -> bool {
    let key = reject.envelope.as_ref().and_then(|envelope| envelope.key.as_ref());
    [Some(&reject.raw), reject.original.as_ref(), key]
        .into_iter()
        .flatten()
        .any(|text| has_word(&text.to_lowercase(), &id.to_lowercase()))
}

impl Workspace {
    /// A dry run works on a copy that it throws away.
    pub fn erase(&self, entity: &str, id: &str, dry_run: bool) -> Result<Erased> {
        self.catalog()?.entity_numbers(entity)?;
        self.store.rebuild(!dry_run, |copy| {
            let catalog = copy.read()?.catalog()?;
            let number = catalog.entity_numbers(entity)?.number;
            let (mut texts, rows) = copy.remove_id(number, id)?;
            let rejects = copy.write(|transaction| {
                let rejects = self.erase_rejects(copy, transaction, entity, id, &mut texts)?;
                let quotes: Vec<_> = texts
                    .iter()
                    .filter(|text| text.len() >= SHORTEST_QUOTE)
                    .map(String::as_str)
                    .chain([id])
                    .map(str::to_lowercase)
                    .collect();
                let collections: Vec<u64> = catalog.collections.values().copied().collect();
                transaction.redact_remarks(&collections, |remark| {
                    if quotes.iter().any(|quote| has_word(&remark.to_lowercase(), quote)) {
                        *remark = "(erased)".into();
                    }
                })?;
                Ok(rejects)
            })?;
            match (rows, rejects) {
                (0, 0) => {
                    Err(Reading::open(&copy.read()?, &catalog, entity, &Query::default())?
                        .no_such_id(entity, id))
                }
                _ => Ok(Erased { rows, rejects }),
            }
        })
    }

    /// Those that would have the id, and of those whose id cannot be told, the ones that mention it.
    fn erase_rejects(
        &self,
        store: &Store,
        transaction: &Transaction,
        entity: &str,
        id: &str,
        texts: &mut BTreeSet<String>,
    ) -> Result<u64> {
        let (catalog, mut count) = (transaction.catalog()?, 0);
        for (name, &collection) in &catalog.collections {
            let feeds = catalog.pipeline.feeding(entity).any(|(each, _)| each == name);
            let plan = feeds
                .then(|| Plan::ready(store, &catalog, name).ok())
                .flatten()
                .map(Plan::forgiving)
                .zip(self.rereader(&catalog, name).ok());
            for (number, _) in transaction.with_rejects(collection)? {
                let load = transaction.load(number)?.unwrap_or_default();
                if !feeds && !load.entities.contains(&catalog.entities[entity].number) {
                    continue;
                }
                transaction.change_rejects(collection, number, |pack| {
                    let mut ids = plan
                        .as_ref()
                        .map(|(plan, reader)| Reread::of(&load, pack).ids(reader, plan, entity))
                        .unwrap_or_default()
                        .into_iter();
                    let is_its = |reject: &mut Reject| {
                        ids.next()
                            .filter(|ids| !ids.is_empty())
                            .map_or_else(|| mentions(reject, id), |ids| ids.iter().any(|each| each == id))
                    };
                    for erased in pack.extract_if(.., is_its) {
                        count += 1;
                        // A replay has changed the reason, and the run that first rejected the row quotes the first.
                        let cells = erased
                            .original
                            .iter()
                            .chain([&erased.raw])
                            .flat_map(|raw| raw.split([',', ';', '\t', '|', '"', '<', '>']));
                        texts.extend(
                            cells
                                .map(|cell| format!("`{}`", cell.trim()))
                                .chain([erased.to_string()])
                                .collect::<Vec<_>>(),
                        );
                    }
                    Ok(())
                })?;
            }
        }
        Ok(count)
    }
}
