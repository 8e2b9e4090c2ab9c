//! A run: from a collection's files, through its transforms, into the store.

mod archive;
mod buffer;
mod choice;
mod files;
mod fingerprint;
mod flow;
mod infer;
mod inlet;
mod load;
mod meter;
mod plan;
mod publish;
mod run;
mod sample;
mod stage;
pub mod stream;

pub use files::{FileState, FileStatus, summary, survey};
pub use fingerprint::fingerprint;
pub use infer::infer;
pub use inlet::{Inlet, PATH, PATTERN, PROCESSING, TOLERANCE, check_settings, collection_settings};
pub use plan::Plan;
pub use run::{Request, run};
pub use sample::{Fate, SAMPLE_ROWS, Sample};
pub use stage::{Part, Problem, Stage};
