//! The two stages that Spark runs. They need no workspace.

use std::{
    io::{self, Write},
    path::Path,
};

use super::{Status, args::Stage};
use crate::{
    cluster::{self, Connections, Job},
    data::{Error, Result},
};

const PIPE_BYTES: usize = 1 << 20;

pub fn run(job: &Path, stage: &Stage) -> Result<Status> {
    let (job, connections) = (Job::read(job)?, Connections::from_environment()?);
    let (input, mut out) = (
        io::BufReader::with_capacity(PIPE_BYTES, io::stdin()),
        io::BufWriter::with_capacity(PIPE_BYTES, io::stdout()),
    );
    match *stage {
        Stage::Transform => cluster::transform(&job, &connections, input, out)?,
        Stage::Fold { part } => {
            let folded = cluster::fold(job, &connections, part, input)?;
            let written = serde_json::to_writer(&mut out, &folded)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
                .and_then(|()| out.flush());
            written.map_err(|cause| Error::io("cannot write the result", &cause))?;
        }
    }
    Ok(Status::Done)
}
