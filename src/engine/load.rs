//! Reads some files into unlisted segments.
//!
//! This thread cuts the files into chunks. One worker per core parses and transforms chunks, and
//! sorts and encodes what it has gathered whenever that fills its share of memory. One more
//! thread writes. Every channel is bounded, so memory doesn't grow with the input.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{
    Inlet, Plan,
    buffer::{Buffer, Destination, Encoded},
    files::Meter,
    flow::{Batch, Passage},
};
use crate::{
    connector::{Entry, File},
    data::{Counts, Error, Kind, Reject, Result, words},
    expr::Origin,
    format::{self, CHUNK_BYTES, Chunk, Decoder},
    parallel::{self, Cancel},
    script::Runner,
    store::{SegmentWriter, Store, segment::Info},
};

/// What all workers together gather before they sort. More makes fewer segments.
const BUFFER_BYTES: usize = 56 << 20;
/// Fewer rejects than this never fail a file.
const TOLERATED_REJECTS: u64 = 100;
/// A file is read again if its encoding was mistaken, and each reading needs a number.
pub const LOADS_PER_FILE: u64 = 2;

pub struct Loader<'a> {
    pub inlet: &'a Inlet,
    pub plan: &'a Plan,
    pub destinations: &'a [Destination],
    /// The store and the collection's number. None for a dry run.
    pub store: Option<(&'a Store, u64)>,
    pub cancel: &'a Cancel,
    pub gauge: &'a Gauge,
}

/// How far a run has got.
#[derive(Default)]
pub struct Gauge {
    pub rows: AtomicU64,
    finished_bytes: AtomicU64,
    meter: Meter,
}

impl Gauge {
    pub fn bytes(&self) -> u64 {
        self.finished_bytes.load(Ordering::Relaxed) + self.meter.bytes.load(Ordering::Relaxed)
    }
}

/// What came of one file.
#[derive(Default)]
pub struct Tally {
    pub load: u64,
    pub content: u128,
    pub counts: Counts,
    pub unknown: BTreeSet<String>,
    pub missing: Vec<String>,
    pub printed: Vec<String>,
    pub first_reject: Option<Reject>,
}

pub struct Written {
    /// Its place among the plan's entities.
    pub entity: usize,
    pub number: u64,
    pub info: Info,
}

/// One pass over one file.
struct Reading {
    path: String,
    load: u64,
    decoder: Decoder,
    tally: Mutex<Tally>,
}

struct Job {
    reading: Arc<Reading>,
    chunk: Chunk,
    /// A chunk learns its first row's number from the one before, once that has been split.
    first_row: Receiver<u64>,
    next_row: Sender<u64>,
}

enum Output {
    Segment(usize, Encoded),
    Rejects(u64, Vec<Reject>),
}

impl Loader<'_> {
    /// Gives each file's outcome, and the segments that hold their rows.
    pub fn load(
        &self,
        files: &[&File],
        loads: &mut Range<u64>,
    ) -> Result<(Vec<Result<Tally>>, Vec<Written>)> {
        let chunks = files.iter().map(|file| 1 + file.size as usize / CHUNK_BYTES).sum::<usize>();
        let workers = parallel::cores().min(chunks);
        let (readings, written) = thread::scope(|scope| {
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
            let readings: Vec<_> = files.iter().map(|file| self.read(file, loads, &jobs)).collect();
            drop(jobs);
            let worked: Vec<_> = workers.into_iter().map(parallel::join).collect();
            let written = parallel::join(writer)?;
            worked.into_iter().collect::<Result<()>>().and(self.cancel.check()).map(|()| (readings, written))
        })?;
        Ok((readings.into_iter().map(|reading| self.conclude(&*reading?)).collect(), written))
    }

    fn read(&self, file: &File, loads: &mut Range<u64>, jobs: &Sender<Job>) -> Result<Arc<Reading>> {
        self.cancel.check()?;
        let (inlet, plan, meter) = (self.inlet, self.plan, &self.gauge.meter);
        let open = || Ok(meter.around(inlet.system.open(file)?));
        let reading = format::with_reader(&open, &file.path, &inlet.options, &plan.declared, |mut reader| {
            let decoder =
                Decoder::new(reader.layout.clone(), &plan.declared, plan.wanted.clone(), &inlet.options);
            let load = loads.next().expect("enough loads were set aside");
            let reading =
                Arc::new(Reading { path: file.path.clone(), load, decoder, tally: Mutex::default() });
            let (start, mut first_row) = bounded(1);
            let _ = start.send(1);
            while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
                self.check_columns(&reading.decoder)?;
                let (next_row, following) = bounded(1);
                let job = Job {
                    reading: reading.clone(),
                    chunk,
                    first_row: std::mem::replace(&mut first_row, following),
                    next_row,
                };
                jobs.send(job).map_err(|_| Error::cancelled())?;
            }
            Ok(reading)
        });
        meter.bytes.store(0, Ordering::Relaxed);
        self.gauge.finished_bytes.fetch_add(file.size, Ordering::Relaxed);
        // This comes first, because half a file can look like any other fault.
        if !matches!(inlet.system.entry(&file.path)?, Some(Entry::File(now)) if now.version == file.version) {
            return Err(
                Error::input("the file changed while it was read").hint("run again once it is complete")
            );
        }
        reading.inspect(|reading| reading.tally().content = meter.content())
    }

    fn check_columns(&self, decoder: &Decoder) -> Result<()> {
        let (plan, missing) = (self.plan, decoder.missing());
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

    fn work(&self, jobs: &Receiver<Job>, outputs: &Sender<Output>, most_bytes: usize) -> Result<()> {
        let send = |output| outputs.send(output).map_err(|_| Error::cancelled());
        let mut buffers: Vec<_> = self.destinations.iter().map(Buffer::new).collect();
        let flush = |buffers: &mut [Buffer<'_>]| {
            let encoded = buffers
                .iter_mut()
                .enumerate()
                .filter_map(|(entity, buffer)| Some(Output::Segment(entity, buffer.encode()?)));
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
        Job { reading, chunk, first_row, next_row }: Job,
        runners: &mut HashMap<String, Runner>,
        buffers: &mut [Buffer<'_>],
    ) -> Result<Vec<Reject>> {
        let rows = reading.decoder.layout.split(chunk);
        let first = first_row.recv().map_err(|_| Error::cancelled())?;
        let _ = next_row.send(first + rows.len() as u64);
        let (numbers, lines): (Vec<u64>, _) = ((first..).take(rows.len()).collect(), rows.lines());
        let decoded = reading.decoder.decode(&rows);
        let origin = Origin {
            collection: &self.inlet.name,
            first_name: &self.inlet.first_name,
            path: &reading.path,
            rows: &numbers,
        };
        let mut passage = Passage {
            origin,
            refusals: vec![None; rows.len()],
            printed: Vec::new(),
            runners,
            cancel: self.cancel,
        };
        let (mut batch, mut arrivals) = (Batch::of(decoded.columns, rows.len()), Vec::new());
        passage.refuse(&mut batch, &self.plan.source, "", decoded.faults);
        passage.along(&self.plan.branches, &batch, &mut arrivals);

        let (mut loaded, whole) = (vec![false; rows.len()], passage.refusals.iter().all(Option::is_none));
        for mut arrival in arrivals {
            for (live, &source) in arrival.batch.live.iter_mut().zip(arrival.batch.sources.iter()) {
                *live &= passage.refusals[source as usize].is_none();
                loaded[source as usize] |= *live;
            }
            if self.store.is_some() {
                buffers[arrival.entity].push(arrival, reading.load, &numbers, &lines, whole);
            }
        }
        let refused =
            passage.refusals.into_iter().enumerate().filter_map(|(at, refusal)| Some((at, *refusal?)));
        let rejects: Vec<_> = refused
            .map(|(at, why)| Reject {
                row: numbers[at],
                line: lines[at],
                node: why.node,
                field: why.field,
                reason: why.reason,
                raw: rows.raw(at).into(),
            })
            .collect();
        let (read, loaded, rejected) =
            (rows.len() as u64, loaded.iter().filter(|&&loaded| loaded).count() as u64, rejects.len() as u64);
        self.gauge.rows.fetch_add(read, Ordering::Relaxed);
        let mut tally = reading.tally();
        tally.counts += Counts { read, loaded, filtered: read - loaded - rejected, rejected };
        tally.unknown.extend(decoded.unknown.into_iter().take(100));
        tally.unknown = std::mem::take(&mut tally.unknown).into_iter().take(100).collect();
        let room = 100_usize.saturating_sub(tally.printed.len());
        tally.printed.extend(passage.printed.into_iter().take(room));
        tally.first_reject = tally
            .first_reject
            .take()
            .into_iter()
            .chain(rejects.first().cloned())
            .min_by_key(|reject| reject.row);
        Ok(rejects)
    }

    fn write(&self, outputs: &Receiver<Output>) -> Result<Vec<Written>> {
        let Some((store, collection)) = self.store else {
            outputs.iter().for_each(drop);
            return Ok(Vec::new());
        };
        let (mut written, mut rejects, mut reject_bytes) = (Vec::new(), Vec::new(), 0);
        let put_rejects = |rejects: &mut Vec<(u64, Vec<Reject>)>| match rejects.is_empty() {
            true => Ok(()),
            false => store.write(|transaction| {
                rejects
                    .drain(..)
                    .try_for_each(|(load, pack)| transaction.put_rejects(collection, load, &pack))
            }),
        };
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
                        (_, reject_bytes) = (put_rejects(&mut rejects)?, 0);
                    }
                }
                Output::Segment(entity, Encoded { layout, loads, blocks }) => {
                    let mut writer = SegmentWriter::new(collection, layout);
                    writer.info.loads = loads;
                    let largest = blocks.iter().map(|block| block.rows).max().unwrap_or(1);
                    let mut commits = blocks.chunks((self.destinations[entity].commit_size / largest).max(1));
                    let last = commits.next_back().unwrap_or_default();
                    commits.try_for_each(|blocks| {
                        store.write(|transaction| writer.append(transaction, blocks))
                    })?;
                    let number = store.write(|transaction| {
                        writer.append(transaction, last).and_then(|()| writer.finish(transaction))
                    })?;
                    written.push(Written { entity, number, info: writer.info });
                }
            }
        }
        put_rejects(&mut rejects).map(|()| written)
    }

    fn conclude(&self, reading: &Reading) -> Result<Tally> {
        let tally = std::mem::take(&mut *reading.tally());
        let Counts { read, rejected, .. } = tally.counts;
        if let Some(first) = tally
            .first_reject
            .as_ref()
            .filter(|_| rejected > TOLERATED_REJECTS && rejected as f64 > self.inlet.tolerance * read as f64)
        {
            let message = format!(
                "{} of its {} were rejected, the first at {first}",
                words::grouped(rejected),
                words::count(read, "row")
            );
            return Err(
                Error::new(Kind::Input, message).hint("fix that, or raise the collection's `tolerance`")
            );
        }
        let missing = if read > 0 { reading.decoder.missing().to_vec() } else { Vec::new() };
        Ok(Tally { load: reading.load, missing, ..tally })
    }
}

impl Reading {
    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
