//! Reads rejects again, as the rows that they were.

use std::{collections::HashMap, sync::Arc};

use super::{
    Plan, documents,
    flow::{Passage, Routed},
};
use crate::{
    data::{
        Field, Reject,
        messages::{Carriers, Message, Messages, Offset},
    },
    expr::Origin,
    extract::{self, Miss},
    format::{Decoded, Mark, Options},
    parallel::Cancel,
    script::Runner,
    store::{Delivery, Load},
};

/// Some rejects of one load.
pub struct Reread<'a> {
    pub rejects: &'a [Reject],
    pub(super) delivery: Delivery,
    /// What `rowId()` and the message functions find each row by.
    pub(super) numbers: Vec<u64>,
    pub(super) carriers: Option<Arc<Carriers>>,
}

/// How a collection's rows are read, with no need for its system.
pub struct Rereader {
    pub name: String,
    pub first_name: String,
    pub options: Options,
    /// If its rejects are the texts of documents.
    pub documents: Option<Arc<extract::Reader>>,
}

impl<'a> Reread<'a> {
    pub fn of(load: &Load, rejects: &'a [Reject]) -> Self {
        let (envelopes, mut messages) =
            (|| rejects.iter().flat_map(|reject| &reject.envelope), Messages::default());
        for envelope in envelopes() {
            let offset = envelope.offset.parse().map_or(Offset::Sequence(&envelope.offset), Offset::Number);
            let key = envelope.key.as_deref().map(str::as_bytes);
            messages.push(Message {
                partition: &envelope.partition,
                offset,
                time: envelope.time,
                key,
                value: None,
            });
            envelope.headers.iter().for_each(|(name, value)| messages.push_header(name, value.as_bytes()));
        }
        Self {
            rejects,
            delivery: load.delivery.as_deref().cloned().unwrap_or_default(),
            numbers: (0..)
                .zip(rejects)
                .map(|(at, reject)| if load.is_stream { at } else { reject.row })
                .collect(),
            carriers: load.is_stream.then(|| {
                Arc::new(Carriers::of_single_rows(messages, envelopes().map(|envelope| envelope.nth)))
            }),
        }
    }

    pub(super) fn decode(&self, reader: &Rereader, declared: &[Field], wanted: &Arc<[Field]>) -> Decoded {
        let texts: Vec<_> = self.rejects.iter().map(|reject| reject.raw.as_str()).collect();
        if let Some(extractor) = &reader.documents {
            let row = |text| {
                extractor.row(text).map_err(|miss| match miss {
                    Miss::Rejected(field, why) => (field, why),
                    Miss::Outage(error) => (String::new(), error.to_string()),
                })
            };
            return documents::decode(
                texts.into_iter().map(row).collect(),
                &reader.options,
                declared,
                wanted,
            );
        }
        let deletes = self
            .rejects
            .iter()
            .enumerate()
            .filter(|(_, reject)| reject.envelope.as_ref().is_some_and(|envelope| envelope.is_delete));
        let marks = deletes.map(|(row, _)| (row, Mark::Delete)).collect();
        Decoded {
            marks,
            ..self.delivery.shape.decode(&texts, &self.delivery.path, &reader.options, declared, wanted)
        }
    }

    pub(super) fn route(
        &self,
        reader: &Rereader,
        plan: &Plan,
        runners: &mut HashMap<String, Runner>,
        cancel: &Cancel,
    ) -> Routed {
        let origin = Origin {
            collection: &reader.name,
            first_name: &reader.first_name,
            path: &self.delivery.path,
            delivery: self.delivery.nth,
            rows: &self.numbers,
            carriers: self.carriers.as_ref(),
        };
        Passage::new(origin, runners, cancel).route(plan, self.decode(reader, &plan.declared, &plan.wanted))
    }

    /// The ids that each would have in an entity, as far as a [forgiving](Plan::forgiving) plan can tell.
    pub fn ids(&self, reader: &Rereader, plan: &Plan, entity: &str) -> Vec<Vec<String>> {
        let (mut ids, routed) = (
            vec![Vec::new(); self.rejects.len()],
            self.route(reader, plan, &mut HashMap::new(), &Cancel::default()),
        );
        for arrival in routed
            .arrivals
            .iter()
            .filter(|arrival| plan.entities.get_index_of(entity) == Some(arrival.entity))
        {
            for row in arrival.batch.live_rows().into_iter().map(|row| row as usize) {
                ids[arrival.batch.sources[row] as usize].push(arrival.batch.columns[0].get(row).to_string());
            }
        }
        ids
    }
}
