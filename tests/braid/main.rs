//! Tests of the built binary, as users call it. They are one program so that they link once.

mod definitions;
mod deletes;
mod docs;
mod documents;
mod files;
mod formats;
mod history;
mod import;
mod library;
mod model;
mod processes;
mod processing;
mod public_data;
mod query;
mod records;
mod rejects;
mod schedules;
mod scratch;
mod scripts;
mod secrets;
mod services;
mod story;
mod streams;
mod tables;
mod topics;
