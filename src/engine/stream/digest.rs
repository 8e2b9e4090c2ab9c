//! Turns one batch of messages into segments and rejects. Any core can do any batch.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use crossbeam_channel::{Receiver, Sender};

use super::{Tap, intake::Batch};
use crate::{
    data::{
        Counts, Envelope, Error, Field, Reject, Result,
        messages::{Carriers, Messages, Offset, as_text},
        positions::Positions,
    },
    engine::{
        Plan,
        buffer::{Buffer, Destination, Encoded, Provenance},
        flow::Passage,
    },
    expr::Origin,
    format::{Decoded, Mark},
    parallel::Cancel,
    script::Runner,
};

pub struct Job {
    pub batch: Batch,
    /// A batch learns its first row's number from the one before, once that has been unpacked.
    pub first_row: Receiver<u64>,
    pub next_row: Sender<u64>,
}

pub struct Digest {
    /// For each entity, its segment if it gets one.
    pub segments: Vec<Option<Encoded>>,
    pub rejects: Vec<Reject>,
    pub counts: Counts,
    pub unmatched: u64,
    pub counted: BTreeMap<String, u64>,
    pub unknown: BTreeSet<String>,
    pub printed: Vec<String>,
    pub positions: Positions,
    pub received: i64,
}

/// Messages as a source's columns.
pub struct Unpacked {
    pub decoded: Decoded,
    /// Each row's message.
    pub of_rows: Vec<u32>,
}

impl Tap {
    pub fn unpack(&self, messages: &Messages, declared: &[Field], wanted: &Arc<[Field]>) -> Result<Unpacked> {
        let rows = self.unpacker.rows(messages, declared)?;
        Ok(Unpacked {
            decoded: self.unpacker.decode(&rows, declared, wanted),
            of_rows: rows.iter().map(|row| row.message).collect(),
        })
    }
}

pub struct Digester<'a> {
    pub tap: &'a Tap,
    pub plan: &'a Plan,
    pub destinations: &'a [Destination],
    pub load: u64,
}

impl Digester<'_> {
    /// `persist` waits out a schema registry that doesn't answer.
    pub fn digest(
        &self,
        job: Job,
        runners: &mut HashMap<String, Runner>,
        persist: impl FnOnce(&mut dyn FnMut() -> Result<Unpacked>) -> Result<Unpacked>,
    ) -> Result<Digest> {
        let (Batch { mut messages, positions, received }, tap, plan) = (job.batch, self.tap, self.plan);
        let mut has_keys = false;
        let Unpacked { mut decoded, of_rows } = persist(&mut || {
            (!has_keys).then(|| tap.unpacker.unframe_keys(&mut messages)).transpose()?;
            has_keys = true;
            tap.unpack(&messages, &plan.declared, &plan.wanted)
        })?;
        let first = job.first_row.recv().map_err(|_| Error::cancelled())?;
        let _ = job.next_row.send(first + of_rows.len() as u64);
        let numbers: Vec<u64> = (first..).take(of_rows.len()).collect();
        let carriers = Arc::new(Carriers::new(messages, first, of_rows));
        let offsets: Vec<u64> =
            numbers
                .iter()
                .map(|&row| {
                    if let Offset::Number(offset) = carriers.message(row).offset {
                        offset as u64
                    } else {
                        row
                    }
                })
                .collect();

        let origin = Origin {
            collection: &tap.name,
            first_name: &tap.first_name,
            path: &tap.subscription.stream,
            delivery: positions.generation,
            rows: &numbers,
            carriers: Some(&carriers),
        };
        // A batch that has been taken is always finished, so nothing cancels its scripts.
        let (unknown, never) = (std::mem::take(&mut decoded.unknown), Cancel::default());
        let routed = Passage::new(origin, runners, &never).route(plan, decoded);
        let provenance = Provenance {
            load: self.load,
            numbers: &numbers,
            lines: &offsets,
            is_unbroken: true,
            stream: Some((&|_| received, &carriers)),
        };
        let mut buffers: Vec<_> = self.destinations.iter().map(Buffer::new).collect();
        routed.arrivals.into_iter().for_each(|arrival| buffers[arrival.entity].push(arrival, &provenance));

        let raw_rows = if routed.refusals.is_empty() {
            Vec::new()
        } else {
            tap.unpacker.rows(&carriers.messages, &plan.declared)?
        };
        let reject = |(at, refusal): (usize, crate::engine::flow::Refusal)| {
            let (index, message) = (carriers.locate(numbers[at]).0, carriers.message(numbers[at]));
            let headers = carriers
                .messages
                .headers(index)
                .map(|(name, value)| (name.into(), as_text(value).into()))
                .collect();
            let envelope = Envelope {
                partition: message.partition.into(),
                offset: message.offset.to_string(),
                time: message.time,
                key: message.key.map(|key| as_text(key).into()),
                headers,
                received,
                nth: carriers.locate(numbers[at]).1,
                is_delete: raw_rows.get(at).is_some_and(|row| row.mark == Some(Mark::Delete)),
            };
            let raw = raw_rows
                .get(at)
                .and_then(|row| row.json.as_deref().ok())
                .map_or_else(|| as_text(message.value.unwrap_or_default()).into(), String::from);
            Reject { envelope: Some(Box::new(envelope)), ..refusal.reject(numbers[at], 0, raw) }
        };
        let rejects = routed.refusals.into_iter().map(reject).collect();
        let segments = buffers.iter_mut().map(|buffer| buffer.encode().pop()).collect();
        Ok(Digest {
            segments,
            rejects,
            counts: routed.counts,
            unmatched: routed.unmatched,
            counted: routed.counted,
            unknown,
            printed: routed.printed,
            positions,
            received,
        })
    }
}
