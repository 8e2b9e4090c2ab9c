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
            let (texts, rows) = copy.remove_id(number, id)?;
            let rejects = copy.write(|transaction| {
                let rejects = self.erase_rejects(copy, transaction, entity, id)?;
                let quotes: Vec<_> = texts
                    .iter()
                    .filter(|text| text.len() >= SHORTEST_QUOTE)
                    .map(String::as_str)
                    .chain([id])
                    .map(str::to_lowercase)
                    .collect();
                transaction.doubt_copies()?;
                let is_found = rows + rejects > 0;
                let feeding: BTreeSet<_> =
                    catalog.pipeline.feeding(entity).map(|(name, _)| catalog.collections[name]).collect();
                transaction.forget_answers(|answer| {
                    quotes.iter().any(|quote| has_word(&answer.to_lowercase(), quote))
                })?;
                let collections: Vec<u64> = catalog.collections.values().copied().collect();
                // A remark outlives its row if that was dismissed or its file failed, and whose it was cannot be told then.
                transaction.redact_remarks(&collections, |collection, remark| {
                    if (is_found && feeding.contains(&collection))
                        || quotes.iter().any(|quote| has_word(&remark.to_lowercase(), quote))
                    {
                        *remark = "(erased, since it could quote a row)".into();
                    }
                })?;
                Ok(rejects)
            })?;
            // The store is written anew even so, since a dismissed reject may be in a freed page.
            Ok(match (rows, rejects) {
                (0, 0) => {
                    Err(Reading::open(&copy.read()?, &catalog, entity, &Query::default())?
                        .no_such_id(entity, id))
                }
                _ => Ok(Erased { rows, rejects }),
            })
        })?
    }

    /// Those that would have the id, and of those whose id cannot be told, the ones that mention it.
    fn erase_rejects(&self, store: &Store, transaction: &Transaction, entity: &str, id: &str) -> Result<u64> {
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
                    count += pack.extract_if(.., is_its).count() as u64;
                    Ok(())
                })?;
            }
        }
        Ok(count)
    }
}
