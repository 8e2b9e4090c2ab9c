//! The dialogs, one file or folder for each thing that they are about.

pub mod automap;
pub mod browser;
pub mod changes;
pub mod collection;
pub mod data;
pub mod delivery;
pub mod execute;
mod export;
pub mod extractor;
pub mod jobs;
pub mod load;
pub mod nodes;
pub mod persistence;
pub mod positions;
pub mod properties;
pub mod rejects;
pub mod reports;
pub mod rules;
pub mod schema;
pub mod spark;
pub mod status;
mod stream;
pub mod system;
pub mod table;
pub mod transform;

pub mod why;
