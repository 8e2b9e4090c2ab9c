//! What the stages are told: the job, which holds no secret, and the connections, which do.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::{Manifest, Output};
use crate::{
    connector::{Access, Connector, File, FileSystem},
    data::{Error, Result},
    model::Settings,
    store::Catalog,
};

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The folder that its own files go to, among the output's.
    pub name: String,
    pub catalog: Catalog,
    /// As it will be once the job has succeeded, but for the job's own name.
    pub manifest: Manifest,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    pub collection: String,
    pub file: File,
    /// The first of its loads' numbers.
    pub load: u64,
}

/// A kind of system, and its settings ready for use.
pub type Connection = (String, Settings);

#[derive(Serialize, Deserialize)]
pub struct Connections {
    /// Each collection's system, and its own settings.
    pub collections: BTreeMap<String, (Connection, Settings)>,
    /// With the output's folder there.
    pub output: (Connection, String),
}

impl Job {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)
            .map_err(|cause| Error::io(format!("cannot read {}", path.display()), &cause))?;
        serde_json::from_slice(&bytes).map_err(|cause| Error::input("the job is not valid").caused_by(cause))
    }
}

pub(super) fn connect((kind, settings): &Connection) -> Result<Arc<dyn FileSystem>> {
    match Connector::of(kind).map_err(Error::definition)?.access {
        Access::Files(open) => open(settings),
        _ => Err(Error::definition(format!("a {kind} holds no files"))),
    }
}

impl Connections {
    pub(super) const VARIABLE: &str = "BRAID_SECRETS";

    /// In letters that no cluster manager's launch script needs to quote.
    pub(super) fn encoded(&self) -> String {
        BASE64_STANDARD.encode(serde_json::to_vec(self).expect("settings are text"))
    }

    pub fn from_environment() -> Result<Self> {
        let read = || {
            serde_json::from_slice(&BASE64_STANDARD.decode(std::env::var(Self::VARIABLE).ok()?).ok()?).ok()
        };
        read().ok_or_else(|| {
            Error::input(format!("{} is not as `braid run --engine spark` sets it", Self::VARIABLE))
        })
    }

    pub fn open_output(&self) -> Result<Output> {
        Ok(Output { system: connect(&self.output.0)?, root: self.output.1.clone() })
    }
}
