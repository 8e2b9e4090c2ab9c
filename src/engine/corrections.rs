//! Carries what people have corrected over to the next reading of the same file.

use std::collections::HashMap;

use super::FileStatus;
use crate::{
    data::{Reject, Result},
    parallel::Flow,
    store::Store,
};

/// One file's corrected rejects, by row.
#[derive(Default)]
pub struct Corrections(HashMap<u64, Reject>);

impl Corrections {
    /// By path, for those of the files that have any.
    pub fn of(store: &Store, collection: u64, files: &[&FileStatus]) -> Result<HashMap<String, Self>> {
        let mut all = HashMap::<_, Self>::new();
        let loads: HashMap<_, _> =
            files.iter().filter_map(|status| Some((status.entry.loaded.as_ref()?.load, status))).collect();
        let Some(snapshot) = (!loads.is_empty()).then(|| store.read()).transpose()? else { return Ok(all) };
        for (load, _) in snapshot.with_rejects(collection)? {
            let Some(status) = loads.get(&load) else { continue };
            snapshot.rejects(collection, load, |pack| {
                for reject in pack.into_iter().filter(|reject| reject.original.is_some()) {
                    all.entry(status.file.path.clone()).or_default().0.insert(reject.row, reject);
                }
                Ok(Flow::More)
            })?;
        }
        Ok(all)
    }

    /// Corrects the rows that are still as they were, and settles those whose correction had been replayed.
    pub fn apply(&self, rejects: &mut [Reject]) {
        for reject in rejects {
            if let Some(earlier) =
                self.0.get(&reject.row).filter(|earlier| earlier.original.as_ref() == Some(&reject.raw))
            {
                (reject.original, reject.raw, reject.is_settled) =
                    (earlier.original.clone(), earlier.raw.clone(), earlier.is_settled);
            }
        }
    }
}
