//! Tests of the built binary, as users call it. They are one program so that they link once.

mod definitions;
mod docs;
mod files;
mod import;
mod model;
mod processes;
mod public_data;
mod query;
mod records;
mod scratch;
mod scripts;
mod story;
