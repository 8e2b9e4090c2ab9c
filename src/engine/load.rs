//! Takes chunks of rows through the transforms, into unlisted segments.
//!
//! This thread cuts the input into chunks. One worker per core parses and transforms chunks, and
//! sorts and encodes what it has gathered whenever that fills its share of memory. One more
//! thread writes. Every channel is bounded, so memory doesn't grow with the input.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Deserialize;

use super::{
    Inlet, Plan,
    buffer::{Buffer, Destination, Encoded, Provenance},
    corrections::Corrections,
    flow::{Passage, Routed},
    meter::Meter,
    reread::{Reread, Rereader},
    sink::{Sink, Written},
    tally::Tally,
};
use crate::{
    data::{Counts, Error, Reject, Result},
    expr::Origin,
    format::{Chunk, Decoder, Options, Reader},
    parallel::{self, Cancel},
    script::Runner,
    store::{Delivery, Load},
};

/// What all workers together gather before they sort. More makes fewer segments.
const BUFFER_BYTES: usize = 42 << 20;

/// What the workers have to know of a collection, wherever its rows come from.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub name: &'a str,
    pub first_name: &'a str,
    pub options: &'a Options,
    pub tolerance: f64,
}

pub trait Intake: Sync {
    fn terms(&self) -> Terms<'_>;
}

pub struct Loader<'a, I = Inlet> {
    pub inlet: &'a I,
    pub plan: &'a Plan,
    pub destinations: &'a [Destination],
    pub sink: Sink<'a>,
    pub cancel: &'a Cancel,
    pub gauge: &'a Gauge,
    pub share: Share,
}

/// Of each file's chunks, those whose number leaves the first as its rest when divided by the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Share(pub u64, pub u64);

impl Share {
    pub const WHOLE: Self = Self(0, 1);
}

/// How far a run has got.
#[derive(Default)]
pub struct Gauge {
    pub rows: AtomicU64,
    /// The files that have been started on, and those that have been published.
    pub started: AtomicU64,
    pub published: AtomicU64,
    /// The bytes of the files that have been read, and the pass over the one in hand with its size.
    reading: Mutex<(u64, Meter, u64)>,
}

impl Gauge {
    /// Counts a file that is one row.
    pub fn finish(&self, size: u64) {
        self.rows.fetch_add(1, Ordering::Relaxed);
        self.reading().0 += size;
    }

    pub fn bytes(&self) -> u64 {
        let (finished, meter, size) = &*self.reading();
        finished + meter.bytes().min(*size)
    }

    pub(super) fn reading(&self) -> std::sync::MutexGuard<'_, (u64, Meter, u64)> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub type Outcome = Result<Tally, Miss>;

/// Why a file was not loaded.
pub struct Miss {
    pub error: Error,
    /// Whether the cause is in the file, as opposed to in getting at it.
    pub is_lasting: bool,
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self { error, is_lasting: false }
    }
}

/// One pass over one file.
pub(super) struct Reading {
    path: String,
    delivery: u32,
    load: u64,
    decoder: Decoder,
    corrections: Option<Arc<Corrections>>,
    tally: Mutex<Tally>,
}

pub(super) struct Job {
    reading: Arc<Reading>,
    chunk: Chunk,
    /// If not, its rows are only counted.
    is_own: bool,
    /// A chunk learns its first row's number from the one before, once that has been split.
    first_row: Receiver<u64>,
    next_row: Sender<u64>,
}

enum Output {
    Segment(usize, Encoded),
    Rejects(u64, Vec<Reject>),
}

/// Hands the chunks of one load to the workers.
pub(super) struct Feed<'a> {
    plan: &'a Plan,
    pub reading: Arc<Reading>,
    first_row: Receiver<u64>,
    jobs: &'a Sender<Job>,
    share: Share,
    sent: u64,
}

impl Feed<'_> {
    pub fn send(&mut self, chunk: Chunk) -> Result<()> {
        self.check_columns()?;
        let (next_row, following) = bounded(1);
        let first_row = std::mem::replace(&mut self.first_row, following);
        let is_own = self.sent % self.share.1 == self.share.0;
        self.sent += 1;
        self.jobs
            .send(Job { reading: self.reading.clone(), chunk, is_own, first_row, next_row })
            .map_err(|_| Error::cancelled())
    }

    fn check_columns(&self) -> Result<()> {
        let (plan, missing) = (self.plan, self.reading.decoder.missing());
        let lacking = || plan.declared.iter().filter(|field| missing.contains(&field.name));
        let vital = lacking().find(|field| field.required || plan.id_needs.contains(&field.name));
        let message = match vital {
            Some(field) => format!(
                "there is no column `{}`, which {}",
                field.label(),
                if field.required { "is required" } else { "the id needs" }
            ),
            None if !missing.is_empty() && missing.len() == plan.declared.len() => {
                format!("none of the columns of `{}` is there", plan.source)
            }
            None => return Ok(()),
        };
        Err(Error::input(message).hint("check the header, or set the field's alias to the column's name"))
    }
}

impl<I: Intake> Loader<'_, I> {
    /// Has `produce` send jobs to the workers, of whom it needs no more than `most_workers`. Gives
    /// the segments that hold the rows.
    pub(super) fn pump<T>(
        &self,
        most_workers: usize,
        produce: impl FnOnce(&Sender<Job>) -> T,
    ) -> Result<(T, Vec<Written>)> {
        let workers = parallel::cores().min(most_workers);
        thread::scope(|scope| {
            let (jobs, queued) = bounded(2 * workers);
            let (outputs, finished) = bounded(1);
            let writer = parallel::spawn(scope, move || self.write(&finished));
            let start = |_| {
                let (queued, outputs) = (queued.clone(), outputs.clone());
                parallel::spawn(scope, move || {
                    self.work(&queued, &outputs, (BUFFER_BYTES / workers).max(8 << 20))
                })
            };
            let workers: Vec<_> = (0..workers).map(start).collect();
            drop((queued, outputs));
            let produced = produce(&jobs);
            drop(jobs);
            let worked: Vec<_> = workers.into_iter().map(parallel::join).collect();
            let written = parallel::join(writer)?;
            worked.into_iter().collect::<Result<()>>().and(self.cancel.check()).map(|()| (produced, written))
        })
    }

    /// Starts a load, whose rows come from this path and its nth delivery.
    pub(super) fn feed<'f>(
        &'f self,
        reader: &Reader,
        (path, delivery): (&str, u32),
        load: u64,
        corrections: Option<Arc<Corrections>>,
        jobs: &'f Sender<Job>,
    ) -> Feed<'f> {
        let decoder = Decoder::new(reader, &self.plan.declared, self.plan.wanted.clone());
        let (start, first_row) = bounded(1);
        let _ = start.send(1);
        let reading =
            Reading { path: path.into(), delivery, load, decoder, corrections, tally: Mutex::default() };
        Feed { plan: self.plan, reading: Arc::new(reading), first_row, jobs, share: self.share, sent: 0 }
    }

    fn work(&self, jobs: &Receiver<Job>, outputs: &Sender<Output>, most_bytes: usize) -> Result<()> {
        let send = |output| outputs.send(output).map_err(|_| Error::cancelled());
        let mut buffers: Vec<_> = self.destinations.iter().map(Buffer::new).collect();
        let flush = |buffers: &mut [Buffer<'_>]| {
            let encoded = buffers.iter_mut().enumerate().flat_map(|(entity, buffer)| {
                buffer.encode().into_iter().map(move |each| Output::Segment(entity, each))
            });
            encoded.into_iter().try_for_each(send)
        };
        let mut runners = HashMap::new();
        for job in jobs {
            self.cancel.check()?;
            let load = job.reading.load;
            let rejects = self.transform(job, &mut runners, &mut buffers)?;
            if !rejects.is_empty() {
                send(Output::Rejects(load, rejects))?;
            }
            if buffers.iter().map(Buffer::bytes).sum::<usize>() > most_bytes {
                flush(&mut buffers)?;
            }
        }
        flush(&mut buffers)
    }

    /// Takes one chunk as far as the buffers, and returns its rejects.
    fn transform(
        &self,
        Job { reading, chunk, is_own, first_row, next_row }: Job,
        runners: &mut HashMap<String, Runner>,
        buffers: &mut [Buffer<'_>],
    ) -> Result<Vec<Reject>> {
        let rows = reading.decoder.layout.split(chunk);
        let first = first_row.recv().map_err(|_| Error::cancelled())?;
        let _ = next_row.send(first + rows.len() as u64);
        if !is_own {
            return Ok(Vec::new());
        }
        let (numbers, lines): (Vec<u64>, _) = ((first..).take(rows.len()).collect(), rows.lines());
        let mut decoded = reading.decoder.decode(&rows);
        let origin = Origin {
            collection: self.inlet.terms().name,
            first_name: self.inlet.terms().first_name,
            path: &reading.path,
            delivery: reading.delivery,
            rows: &numbers,
            carriers: None,
        };
        let unknown = std::mem::take(&mut decoded.unknown);
        let routed = Passage::new(origin, runners, self.cancel).route(self.plan, decoded);
        let provenance = Provenance {
            load: reading.load,
            numbers: &numbers,
            lines: &lines,
            is_unbroken: routed.refusals.is_empty(),
            stream: None,
        };
        for arrival in routed.arrivals.into_iter().filter(|_| !matches!(self.sink, Sink::Nowhere)) {
            buffers[arrival.entity].push(arrival, &provenance);
        }
        let mut rejects: Vec<_> = routed
            .refusals
            .into_iter()
            .map(|(at, why)| why.reject(numbers[at], lines[at], rows.raw(at).into()))
            .collect();
        self.gauge.rows.fetch_add(routed.counts.read, Ordering::Relaxed);
        let (loaded, filtered) = self.correct(&reading, &mut rejects, runners, buffers);
        reading.tally().absorb(Tally {
            counts: Counts {
                read: routed.counts.read,
                loaded: routed.counts.loaded + loaded,
                filtered: routed.counts.filtered + filtered,
                rejected: routed.counts.rejected - loaded - filtered,
            },
            corrected: rejects.iter().filter(|reject| reject.is_settled).map(|reject| reject.line).collect(),
            first_reject: rejects.iter().find(|reject| !reject.is_settled).cloned(),
            counted: routed.counted,
            printed: routed.printed,
            unknown,
            ..Tally::default()
        });
        Ok(rejects)
    }

    /// Takes the rejects that had been corrected and replayed as far as the buffers. Says how many were loaded, and filtered.
    fn correct(
        &self,
        reading: &Reading,
        rejects: &mut [Reject],
        runners: &mut HashMap<String, Runner>,
        buffers: &mut [Buffer<'_>],
    ) -> (u64, u64) {
        let Some(corrections) = &reading.corrections else { return (0, 0) };
        corrections.apply(rejects);
        let (places, settled): (Vec<_>, Vec<_>) =
            rejects.iter().cloned().enumerate().filter(|(_, reject)| reject.is_settled).unzip();
        let Terms { name, first_name, options, .. } = self.inlet.terms();
        let reader = Rereader {
            name: name.into(),
            first_name: first_name.into(),
            options: options.clone(),
            documents: None,
        };
        let reread =
            Reread::of(&Load { delivery: Some(reading.as_delivered()), ..Load::default() }, &settled);
        let Routed { arrivals, refusals, counts, .. } =
            reread.route(&reader, self.plan, runners, self.cancel);
        let lines: Vec<_> = settled.iter().map(|reject| reject.line).collect();
        let provenance = Provenance {
            load: reading.load,
            numbers: &reread.numbers,
            lines: &lines,
            is_unbroken: false,
            stream: None,
        };
        arrivals.into_iter().for_each(|arrival| buffers[arrival.entity].push(arrival, &provenance));
        for (at, why) in refusals {
            let Reject { row, line, raw, original, .. } = settled[at].clone();
            rejects[places[at]] = Reject { original, ..why.reject(row, line, raw) };
        }
        (counts.loaded, counts.filtered)
    }

    fn write(&self, outputs: &Receiver<Output>) -> Result<Vec<Written>> {
        let (mut written, mut rejects, mut reject_bytes) = (Vec::new(), Vec::new(), 0);
        for output in outputs {
            self.cancel.check()?;
            match output {
                Output::Rejects(load, pack) => {
                    reject_bytes += pack
                        .iter()
                        .map(|reject| size_of::<Reject>() + reject.raw.len() + reject.reason.len())
                        .sum::<usize>();
                    rejects.push((load, pack));
                    if reject_bytes > 8 << 20 {
                        (_, reject_bytes) = (self.put_rejects(&mut rejects)?, 0);
                    }
                }
                Output::Segment(entity, encoded) => {
                    written.extend(self.sink.put(&self.destinations[entity], encoded)?)
                }
            }
        }
        self.put_rejects(&mut rejects).map(|()| written)
    }

    /// Stores each load's pack, and empties the list.
    pub(super) fn put_rejects(&self, packs: &mut Vec<(u64, Vec<Reject>)>) -> Result<()> {
        match (&self.sink, std::mem::take(packs)) {
            (Sink::Store(store, collection), packs) if !packs.is_empty() => store.write(|transaction| {
                packs.iter().try_for_each(|(load, pack)| transaction.put_rejects(*collection, *load, pack))
            }),
            (Sink::Pipe(pipe), packs) => {
                packs.into_iter().try_for_each(|(load, pack)| pipe.rejects(load, pack))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn conclude(&self, reading: &Reading) -> Result<Tally, Miss> {
        let tally = std::mem::take(&mut *reading.tally());
        let Counts { read, rejected, .. } = tally.counts;
        tally
            .check_tolerance(self.inlet.terms().tolerance)
            .map_err(|error| Miss { error, is_lasting: true })?;
        let missing = if read > 0 { reading.decoder.missing().to_vec() } else { Vec::new() };
        let delivery = (rejected > 0 || !tally.corrected.is_empty()).then(|| reading.as_delivered());
        Ok(Tally { load: reading.load, missing, delivery, ..tally })
    }
}

impl Reading {
    fn as_delivered(&self) -> Box<Delivery> {
        Box::new(Delivery { path: self.path.clone(), nth: self.delivery, shape: self.decoder.shape() })
    }

    pub fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
