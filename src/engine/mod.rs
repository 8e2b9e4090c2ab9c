//! A run: from a collection's files, through its transforms, into the store.

mod archive;
mod buffer;
mod choice;
mod corrections;
pub mod documents;
mod each;
mod external;
mod files;
mod fingerprint;
mod flow;
mod infer;
mod inlet;
mod load;
pub mod lookups;
mod meter;
mod plan;
mod publish;
mod replay;
mod reread;
mod run;
mod sample;
mod sink;
mod snapshot;
mod stage;
pub mod stream;

pub use files::{FileState, FileStatus, summary, survey};
pub use fingerprint::fingerprint;
pub use infer::infer;
pub use inlet::{Inlet, PATH, PATTERN, PROCESSING, TOLERANCE, check_settings, collection_settings};
pub use plan::{Plan, library};
pub use replay::replay;
pub use reread::{Reread, Rereader};
pub use run::{Request, run};
pub use sample::{Fate, SAMPLE_ROWS, Sample};
pub use stage::{Each, Part, Problem, Stage};
