//! The first stage: a share of some files, to parcels for each part.

use std::{
    io::{Read, Write},
    sync::{Mutex, PoisonError},
};

use serde::Deserialize;

use super::{
    Connections, Input, Job,
    job::connect,
    parcel::{Label, Notice, Writer},
};
use crate::{
    data::{Error, Reject, Result},
    engine::{Encoded, Inlet, Pipe, Share, piped},
    store::segment::{self, Info},
};

/// Its inputs are all of one collection.
#[derive(Deserialize)]
struct Task {
    inputs: Vec<Input>,
    share: Share,
}

struct Sender<W: Write> {
    state: Mutex<(Writer<W>, Notice)>,
    /// Where this task's rejects and tallies go.
    own_part: usize,
}

impl<W: Write + Send> Pipe for Sender<W> {
    fn segment(&self, entity: u64, Encoded { part, layout, loads, digits, blocks }: Encoded) -> Result<()> {
        let (writer, notice) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        notice.add(layout.iter().map(|(number, _)| *number).zip(digits));
        let (info, bytes) = segment::packed(Info { layout, loads, ..Info::default() }, &blocks);
        writer.put(part, &Label::Segment(entity, info), &bytes)
    }

    fn rejects(&self, load: u64, pack: Vec<Reject>) -> Result<()> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).0.put(
            self.own_part,
            &Label::Rejects(load, pack),
            &[],
        )
    }
}

pub fn transform(
    job: &Job,
    connections: &Connections,
    task: impl Read,
    out: impl Write + Send,
) -> Result<()> {
    let invalid = || Error::input("the task is not valid");
    let Task { inputs, share } = serde_json::from_reader(task).map_err(|cause| invalid().caused_by(cause))?;
    let first = inputs.first().filter(|_| share.0 < share.1).ok_or_else(invalid)?;
    let (name, parts) = (&first.collection, job.manifest.parts);
    let (system, settings) = connections.collections.get(name).ok_or_else(invalid)?;
    let inlet = Inlet::new(name, job.catalog.first_name(name), connect(system)?, settings)?;

    let own_part = (first.load / 2 + share.0) as usize % parts;
    let sender = Sender { state: Mutex::new((Writer::new(out)?, Notice::default())), own_part };
    let files: Vec<_> = inputs.iter().map(|input| (input.file.clone(), input.load)).collect();
    let tallies = piped::transform(
        &job.catalog,
        inlet,
        &files,
        share,
        |entity| job.manifest.parts_of(entity),
        &sender,
    )?;

    let (mut writer, mut notice) = sender.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    notice.void = inputs.iter().zip(&tallies).flat_map(|(input, tally)| input.load..tally.load).collect();
    let notice = Label::Notice(notice);
    (0..parts).try_for_each(|part| writer.put(part, &notice, &[]))?;
    writer.put(own_part, &Label::Tallies(tallies), &[])?;
    writer.finish()
}
