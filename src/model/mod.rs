//! Definitions, their graph and the pipeline file. Structure only: nothing here does I/O.

mod definitions;
pub mod delivery;
mod extractor;
pub mod feeds;
mod fields;
pub mod file;
mod graph;
pub mod names;
pub mod schedule;
mod settings;
pub mod tables;

pub use definitions::{
    Check, Collection, Definition, Node, NodeKind, Otherwise, Persistence, Pipeline, Role, Schema, System,
    Transform,
};
pub use delivery::Delivery;
pub use extractor::{DEFAULT_ROOT, Destination, Extraction, Extractor, Fallbacks, Finder, Pick, Rule};
pub use settings::{Setting, Settings};

/// The key of every record.
pub const ID: &str = "id";
/// The optional field that every entity has.
pub const NAME: &str = "name";
/// What braid knows about a record, as opposed to what its sources said.
pub const META: &str = "meta";
pub const META_CREATED: &str = "meta.created";
pub const META_UPDATED: &str = "meta.updated";

/// The setting that names a collection's topic.
pub const STREAM: &str = "stream";
