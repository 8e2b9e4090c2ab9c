//! Reads documents side by side, each as a file of one row.

use std::{
    collections::HashMap,
    io::Read,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use super::{
    FileStatus, Inlet,
    buffer::{Buffer, Provenance},
    corrections::Corrections,
    external::Batches,
    flow::{Passage, Routed},
    load::{Loader, Outcome},
    meter::Meter,
    sink::Written,
    tally::Tally,
};
use crate::{
    connector::File,
    data::{Fault, Field, Kind, Reject, Result, limits},
    expr::Origin,
    extract::{Miss, Reader, document},
    format::{self, Decoded, Options, Shape},
    parallel,
    store::Delivery,
};

/// A file's hash, and its text or why it has none.
pub fn read(inlet: &Inlet, file: &File) -> Result<(u128, Result<String, String>)> {
    let (meter, mut bytes) = (Meter::default(), Vec::new());
    if file.size > limits::ROW_BYTES as u64 {
        return Ok((meter.content(&*inlet.system, file)?, Err(document::too_large())));
    }
    meter
        .around(inlet.system.open(file)?)
        .take(file.size)
        .read_to_end(&mut bytes)
        .map_err(format::unreadable)?;
    inlet.check_unchanged(file)?;
    let text = std::panic::catch_unwind(|| document::text_of(&file.path, &bytes));
    Ok((meter.content(&*inlet.system, file)?, text.unwrap_or_else(|_| Err("the file is damaged".into()))))
}

/// One row for each of the documents, which each come as a row or with the field and the reason that they fail by.
pub(super) fn decode(
    rows: Vec<Result<String, (String, String)>>,
    options: &Options,
    declared: &[Field],
    wanted: &Arc<[Field]>,
) -> Decoded {
    let texts: Vec<_> = rows.iter().map(|row| row.as_deref().unwrap_or("{}")).collect();
    let mut decoded = Shape::Json.decode(&texts, "", options, declared, wanted);
    let misses = rows
        .into_iter()
        .enumerate()
        .filter_map(|(row, read)| read.err().map(|(field, reason)| Fault { row, field, reason }));
    decoded.faults.extend(misses);
    decoded
}

/// What came of one document.
struct Extracted {
    content: u128,
    routed: Routed,
    /// It is kept if it is one, or has been corrected.
    reject: Option<Reject>,
}

impl Loader<'_> {
    fn extract(
        &self,
        reader: &Reader,
        status: &FileStatus,
        corrections: Option<&Corrections>,
    ) -> Result<Extracted> {
        self.cancel.check()?;
        self.gauge.started.fetch_add(1, Ordering::Relaxed);
        let (inlet, plan) = (self.inlet, self.plan);
        let origin = Origin {
            collection: &inlet.name,
            first_name: &inlet.first_name,
            path: status.origin(),
            delivery: status.delivery,
            rows: &[1],
            carriers: None,
        };
        let route = |text: Result<&str, &String>| {
            let row = match text.map(|text| reader.row(text)) {
                Err(why) => Err((String::new(), why.clone())),
                Ok(Ok(row)) => Ok(row),
                Ok(Err(Miss::Rejected(field, why))) => Err((field, why)),
                Ok(Err(Miss::Outage(error))) => return Err(error),
            };
            Ok(Passage::new(origin, &mut HashMap::new(), self.cancel)
                .route(plan, decode(vec![row], &inlet.options, &plan.declared, &plan.wanted)))
        };
        let (content, text) = read(inlet, &status.file)?;
        let mut routed = route(text.as_deref())?;
        let mut reject = routed.refusals.pop().map(|(_, why)| why.reject(1, 1, text.unwrap_or_default()));
        corrections.iter().for_each(|corrections| corrections.apply(reject.as_mut_slice()));
        if let Some(corrected) = reject.as_mut().filter(|reject| reject.is_settled) {
            routed = route(Ok(&corrected.raw))?;
            if let Some((_, why)) = routed.refusals.pop() {
                *corrected =
                    Reject { original: corrected.original.take(), ..why.reject(1, 1, corrected.raw.clone()) };
            }
        }
        self.gauge.finish(status.file.size);
        Ok(Extracted { content, routed, reject })
    }

    /// In order. Once a system stops answering, no more are tried.
    fn extract_all(
        &self,
        reader: &Reader,
        files: &[&FileStatus],
        corrections: &HashMap<String, Corrections>,
    ) -> Result<Vec<Result<Extracted>>> {
        let next = AtomicUsize::new(0);
        let is_outage = |outcome: &Result<Extracted>| {
            outcome.as_ref().is_err_and(|error| matches!(error.kind, Kind::Unavailable | Kind::Cancelled))
        };
        let work = || {
            let mut done = Vec::new();
            while let at = next.fetch_add(1, Ordering::Relaxed)
                && let Some(status) = files.get(at)
            {
                let outcome = self.extract(reader, status, corrections.get(&status.file.path));
                next.fetch_max(if is_outage(&outcome) { files.len() } else { 0 }, Ordering::Relaxed);
                done.push((at, outcome));
            }
            done
        };
        // A worker also waits, for the system and for the process that reads its PDF.
        let workers = (2 * parallel::cores())
            .max(reader.model().map_or(0, |model| model.concurrency()))
            .min(files.len());
        let mut all: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| parallel::spawn(scope, work)).collect();
            workers.into_iter().flat_map(parallel::join).collect()
        });
        all.sort_by_key(|(at, _)| *at);
        all.truncate(all.iter().position(|(_, outcome)| is_outage(outcome)).map_or(all.len(), |at| at + 1));
        self.cancel.check().map(|()| all.into_iter().map(|(_, outcome)| outcome).collect())
    }

    pub(super) fn load_documents(
        &self,
        reader: &Reader,
        files: &[&FileStatus],
        corrections: &HashMap<String, Corrections>,
        loads: &mut Range<u64>,
    ) -> Result<(Vec<Outcome>, Vec<Written>)> {
        let mut buffers: Vec<_> = self.destinations.iter().map(Buffer::new).collect();
        let (mut batches, first_load) = (Batches::new(self.plan), loads.start);
        let (mut outcomes, mut rejects) = (Vec::new(), Vec::new());
        for (status, extracted) in files.iter().zip(self.extract_all(reader, files, corrections)?) {
            outcomes.push(extracted.map_err(Into::into).map(|Extracted { content, routed, reject }| {
                let load = loads.next().expect("enough loads were set aside");
                let provenance =
                    Provenance { load, numbers: &[1], lines: &[1], is_unbroken: false, stream: None };
                for arrival in routed.arrivals {
                    match buffers.get_mut(arrival.entity) {
                        Some(buffer) => buffer.push(arrival, &provenance),
                        None => batches.push(&arrival, status.origin()),
                    }
                }
                let tally = Tally {
                    load,
                    content,
                    counts: routed.counts,
                    counted: routed.counted,
                    first_reject: reject.clone().filter(|reject| !reject.is_settled),
                    corrected: reject
                        .iter()
                        .filter(|reject| reject.is_settled)
                        .map(|reject| reject.line)
                        .collect(),
                    delivery: reject.as_ref().map(|_| {
                        Box::new(Delivery {
                            path: status.origin().into(),
                            nth: status.delivery,
                            shape: Shape::Json,
                        })
                    }),
                    ..Tally::default()
                };
                rejects.extend(reject.map(|reject| (load, vec![reject])));
                tally
            }));
        }
        self.put_rejects(&mut rejects)?;
        self.inlet
            .storage
            .iter()
            .try_for_each(|(storage, root)| batches.write(&**storage, root, first_load))?;
        let encoded = buffers
            .iter_mut()
            .zip(self.destinations)
            .filter_map(|(buffer, destination)| Some((destination, buffer.encode().pop()?)));
        let written = encoded
            .filter_map(|(destination, encoded)| self.sink.put(destination, encoded).transpose())
            .collect::<Result<_>>()?;
        Ok((outcomes, written))
    }
}
