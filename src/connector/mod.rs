//! Outside systems. A kind of system is one entry in [`KINDS`], from which the wizard and the
//! pipeline file's checks follow. Nothing here sees the store.

pub mod automap;
mod bucket;
pub mod chat;
mod files;
mod folder;
mod http;
mod kafka;
mod kinesis;
pub mod registry;
pub mod sql;
pub mod streams;
pub mod webhook;

use std::sync::Arc;

pub use files::{Entry, File, FileSystem, Overwrite, WILDCARDS, clean, is_hidden, join, list};
pub use folder::LINKS;

use crate::{
    data::{Result, words},
    model::{Setting, Settings},
};

pub const KINDS: &[Connector] = &[
    folder::CONNECTOR,
    bucket::S3,
    bucket::AZURE,
    bucket::GCS,
    kafka::KAFKA,
    kafka::EVENT_HUBS,
    kinesis::CONNECTOR,
    sql::POSTGRES,
    sql::MYSQL,
    sql::SQLITE,
    webhook::CONNECTOR,
    chat::CONNECTOR,
];

pub struct Connector {
    pub kind: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    /// Where the data is.
    pub destination: &'static [Setting],
    /// How to be let in, and what to say when there is nothing to set.
    pub authentication: (&'static [Setting], &'static str),
    pub access: Access,
}

/// What a kind of system is for.
pub enum Access {
    Files(fn(&Settings) -> Result<Arc<dyn FileSystem>>),
    Streams(fn(&Settings) -> Result<Arc<dyn streams::Broker>>),
    Tables(sql::Connect),
    Alerts,
    Model,
}

impl Connector {
    pub fn of(kind: &str) -> Result<&'static Self, String> {
        let kinds = || KINDS.iter().map(|connector| connector.kind);
        let unknown = || {
            format!(
                "{} (the kinds are {})",
                words::no_such("kind", kind, kinds()),
                kinds().collect::<Vec<_>>().join(", ")
            )
        };
        KINDS.iter().find(|connector| connector.kind == kind).ok_or_else(unknown)
    }

    pub fn has_streams(&self) -> bool {
        matches!(self.access, Access::Streams(_))
    }

    pub fn has_files(&self) -> bool {
        matches!(self.access, Access::Files(_))
    }

    pub fn has_tables(&self) -> bool {
        matches!(self.access, Access::Tables(_))
    }

    pub fn is_model(&self) -> bool {
        matches!(self.access, Access::Model)
    }

    pub fn holds_no_data(&self) -> bool {
        self.takes_alerts() || self.is_model()
    }

    pub fn takes_alerts(&self) -> bool {
        matches!(self.access, Access::Alerts)
    }

    pub fn settings(&self) -> Vec<Setting> {
        [self.destination, self.authentication.0].concat()
    }
}

/// All the files of this machine.
pub fn this_machine() -> Arc<dyn FileSystem> {
    Arc::new(folder::Folder { root: "/".into(), is_fenced: false })
}
