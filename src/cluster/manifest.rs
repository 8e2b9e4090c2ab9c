//! What an output remembers between jobs. Writing it is what makes a job count.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::Input;
use crate::{
    data::{Error, Result, time},
    engine::{FileState, FileStatus, LOADS_PER_FILE, Parts, Plan, Tally},
    store::{Catalog, Ledger, Load, Loaded},
};

const FORMAT_VERSION: u64 = 1;
/// So much of the first job's input goes to each part.
const PART_BYTES: u64 = 256 << 20;
const FEWEST_PARTS: u64 = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    pub parts: usize,
    /// The jobs whose parcels count.
    pub jobs: Vec<String>,
    /// The revision of the definitions that the Parquet files follow. None while they are being put in place.
    pub published: Option<u64>,
    /// When each collection was added to its workspace, which tells it from another of its number.
    pub collections: BTreeMap<u64, i64>,
    pub ledgers: BTreeMap<u64, Ledger>,
    pub loads: HashMap<u64, Load>,
    pub entities: BTreeMap<u64, Kept>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// Whether its ids are divided by their parent, so that a parent's lines stay together.
    by_parent: bool,
    pub withdrawn: BTreeSet<u64>,
}

impl Manifest {
    pub fn new(input_bytes: u64) -> Self {
        Self {
            format: FORMAT_VERSION,
            parts: input_bytes.div_ceil(PART_BYTES).max(FEWEST_PARTS) as usize,
            ..Self::default()
        }
    }

    /// `added` gives the time at which a collection was added, if there is one of that number.
    pub fn check(&self, added: impl Fn(u64) -> Option<i64>) -> Result<()> {
        if self.format != FORMAT_VERSION {
            return Err(
                Error::input(format!("the output has format {}", self.format)).hint("install a newer braid")
            );
        }
        match self.collections.iter().all(|(number, time)| added(*number) == Some(*time)) {
            true => Ok(()),
            false => Err(Error::definition(
                "the output holds rows of a collection that this workspace doesn't have",
            )
            .hint("use the workspace that wrote it, or a new location")),
        }
    }

    pub fn parts_of(&self, entity: u64) -> Parts {
        Parts { count: self.parts, by_parent: self.entities.get(&entity).is_some_and(|kept| kept.by_parent) }
    }

    pub fn admit(&mut self, catalog: &Catalog, plan: &Plan) -> Result<()> {
        for name in plan.entities.keys() {
            let pipeline = &catalog.pipeline;
            let by_parent = pipeline
                .transforms
                .values()
                .any(|each| each.parent.is_some() && pipeline.downstream(&each.to).contains(name.as_str()));
            let kept = self
                .entities
                .entry(catalog.entity_numbers(name)?.number)
                .or_insert(Kept { by_parent, ..Kept::default() });
            if by_parent && !kept.by_parent {
                return Err(Error::definition(format!(
                    "`{name}` has been given a `parent` since the output was written"
                ))
                .hint("use a new location"));
            }
        }
        Ok(())
    }

    /// Sets loads aside for a file. Read again, it takes the place of what it gave before; changed, it
    /// adds to that, unless its ids are the numbers of its rows.
    pub fn add(
        &mut self,
        catalog: &Catalog,
        plan: &Plan,
        collection: &str,
        status: &FileStatus,
    ) -> Result<Input> {
        let first = self.loads.len() as u64 + 1;
        let time = self.loads.get(&(first - 1)).map_or(0, |last| last.time + 1).max(time::now());
        let earlier = status.entry.loaded.as_ref().map(|loaded| loaded.load);
        let is_again = status.state == FileState::Loaded;
        for (name, target) in &plan.entities {
            let kept = self.entities.entry(catalog.entity_numbers(name)?.number).or_default();
            kept.withdrawn.extend(earlier.filter(|_| is_again || target.by_row_id));
        }
        let place = earlier
            .filter(|_| is_again)
            .and_then(|load| self.loads.get(&load))
            .map_or(time, |load| load.place);
        let load = Load {
            collection: catalog.collection_number(collection)?,
            path: status.file.path.clone(),
            follows: earlier,
            place,
            time,
            ..Load::default()
        };
        self.loads.extend((first..first + LOADS_PER_FILE).map(|number| (number, load.clone())));
        Ok(Input { collection: collection.into(), file: status.file.clone(), load: first })
    }

    /// Notes that a file has been loaded.
    pub fn note(
        &mut self,
        Input { file, .. }: &Input,
        &Tally { load, content, counts, .. }: &Tally,
        mapping: u64,
    ) {
        let loaded = Loaded {
            load,
            version: file.version.clone(),
            size: file.size,
            modified: file.modified,
            content,
            mapping,
            counts,
            is_undone: false,
        };
        self.ledgers
            .entry(self.loads[&load].collection)
            .or_default()
            .entry(file.path.clone())
            .or_default()
            .loaded = Some(loaded);
    }

    /// The loads whose rejects count: the last of each file.
    pub fn is_current(&self) -> impl Fn(u64) -> bool + use<> {
        let followed: BTreeSet<u64> = self.loads.values().filter_map(|load| load.follows).collect();
        move |load| !followed.contains(&load)
    }
}
