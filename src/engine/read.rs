//! Cuts files into chunks for the workers.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::{Arc, atomic::Ordering},
};

use crossbeam_channel::Sender;

use super::{
    FileStatus,
    corrections::Corrections,
    load::{Job, Loader, Miss, Outcome, Reading},
    meter::Meter,
    sink::Written,
};
use crate::{
    data::{Kind, Result},
    format::{self, CHUNK_BYTES, Content},
};

/// A file is read again if its encoding was mistaken, and each reading needs a number.
pub const LOADS_PER_FILE: u64 = 2;
/// So many files are opened ahead of their turn, which hides the wait for small ones from far away.
const OPENED_AHEAD: usize = 16;

impl Loader<'_> {
    /// Gives each file's outcome, and the segments that hold their rows. Once the system stops
    /// answering, no more files are tried.
    pub fn load_rows(
        &self,
        files: &[&FileStatus],
        mut corrections: HashMap<String, Corrections>,
        mut first_loads: impl Iterator<Item = u64>,
    ) -> Result<(Vec<Outcome>, Vec<Written>)> {
        let chunks =
            files.iter().map(|status| 1 + status.file.size as usize / (CHUNK_BYTES / 16)).sum::<usize>();

        let (readings, written) = self.pump(chunks, |jobs| {
            let mut opening = files.iter().map(|status| (status, self.inlet.system.open(&status.file)));
            let (mut opened, mut readings): (VecDeque<_>, Vec<Result<_, Miss>>) =
                (opening.by_ref().take(OPENED_AHEAD).collect(), Vec::new());
            while let Some((status, content)) = opened.pop_front()
                && !matches!(readings.last(), Some(Err(miss)) if matches!(miss.error.kind, Kind::Unavailable | Kind::Cancelled))
            {
                opened.extend(opening.next());
                let corrections = corrections.remove(&status.file.path).map(Arc::new);
                let first = first_loads.next().expect("enough loads were set aside");
 readings.push(self.read(status, content, corrections, first..first + LOADS_PER_FILE, jobs));
            }
readings
        })?;
        Ok((readings.into_iter().map(|reading| self.conclude(&*reading?)).collect(), written))
    }

    fn read(
        &self,
        status: &FileStatus,
        content: Result<Box<dyn Content>>,
        corrections: Option<Arc<Corrections>>,
        mut loads: Range<u64>,
        jobs: &Sender<Job>,
    ) -> Result<Arc<Reading>, Miss> {
        self.cancel.check()?;
        self.gauge.started.fetch_add(1, Ordering::Relaxed);
        let (inlet, plan, file, first) =
            (self.inlet, self.plan, &status.file, std::cell::Cell::new(Some(content?)));
        let open = || {
            let (meter, mut reading) = (Meter::default(), self.gauge.reading());
            (reading.1, reading.2) = (meter.clone(), file.size);
            Ok(meter.around(first.take().map_or_else(|| inlet.system.open(file), Ok)?))
        };
        let reading =
            format::with_reader(&open, status.origin(), &inlet.options, &plan.declared, |mut reader| {
                let load = loads.next().expect("enough loads were set aside");
                let mut feed =
                    self.feed(&reader, (status.origin(), status.delivery), load, corrections.clone(), jobs);
                while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
                    feed.send(chunk)?;
                }
                Ok(feed.reading)
            });
        let meter = {
            let mut reading = self.gauge.reading();
            reading.0 += file.size;
            std::mem::take(&mut reading.1)
        };
        let content = reading.is_ok().then(|| meter.content(&*inlet.system, file)).transpose()?;
        // These come first, because half a file can look like any other fault.
        inlet.check_unchanged(file)?;
        meter.fault().map_or(Ok(()), Err)?;
        reading
            .inspect(|reading| reading.tally().content = content.unwrap_or_default())
            .map_err(|error| Miss { error, is_lasting: true })
    }
}
