//! The dialogs, one file or folder for each thing that they are about.

mod browser;
pub mod collection;
pub mod data;
pub mod execute;
mod jobs;
pub mod nodes;
pub mod persistence;
pub mod properties;
pub mod reports;
pub mod schema;
pub mod status;
pub mod system;
pub mod transform;
