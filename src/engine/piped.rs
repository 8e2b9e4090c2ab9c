//! The engine with no store: files go in, and segments and rejects come out.

use super::{
    FileState, FileStatus, Inlet, Plan,
    buffer::{Destination, Parts},
    load::{Gauge, Loader, Share},
    sink::{Pipe, Sink},
    tally::Tally,
};
use crate::{
    connector::File,
    data::Result,
    parallel::Cancel,
    store::{Catalog, FileEntry},
};

/// Takes a share of each file's rows through the transforms. A file comes with the first of its
/// loads' numbers, and `parts` says how an entity's ids are divided.
pub fn transform(
    catalog: &Catalog,
    mut inlet: Inlet,
    files: &[(File, u64)],
    share: Share,
    parts: impl Fn(u64) -> Parts,
    pipe: &dyn Pipe,
) -> Result<Vec<Tally>> {
    let plan = Plan::compile(&catalog.pipeline, &inlet.name)?;
    let mut destinations = Destination::all(catalog, &plan)?;
    destinations.iter_mut().for_each(|destination| destination.parts = parts(destination.number));
    // Whether a file has too many rejects shows only once its shares are added up.
    if share != Share::WHOLE {
        inlet.tolerance = 1.0;
    }
    let loader = Loader {
        inlet: &inlet,
        plan: &plan,
        destinations: &destinations,
        sink: Sink::Pipe(pipe),
        cancel: &Cancel::default(),
        gauge: &Gauge::default(),
        share,
    };
    let status = |(file, _): &(File, u64)| FileStatus {
        file: file.clone(),
        state: FileState::New,
        entry: FileEntry::default(),
        moved_from: None,
        delivery: 0,
    };
    let statuses: Vec<_> = files.iter().map(status).collect();
    let loads = files.iter().map(|(_, first)| *first);
    let (outcomes, _) = loader.load_rows(&statuses.iter().collect::<Vec<_>>(), Default::default(), loads)?;
    let named = |(outcome, (file, _)): (Result<_, super::load::Miss>, &(File, u64))| {
        outcome.map_err(|miss| miss.error.within(format!("cannot load {}", file.path)))
    };
    outcomes.into_iter().zip(files).map(named).collect()
}
