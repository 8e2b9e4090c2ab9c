//! Everything that braid keeps, in one redb file. `docs/architecture.md` describes the layout.

mod catalog;
mod codec;
mod compact;
mod database;
mod lease;
mod ledger;
mod listing;
mod merge;
mod rejects;
mod runs;
mod secrets;
pub mod segment;
mod state;

pub use catalog::{Catalog, EntityNumbers};
pub use compact::Compaction;
pub use database::{Snapshot, Store, Transaction};
pub use lease::{Lease, Live, Progress};
pub use ledger::{Archival, Failure, FileEntry, Ledger, Load, Loaded};
pub use listing::SegmentWriter;
pub use merge::{KeyRange, Located, Merged, Scan};
pub use runs::{FailedFile, Run, RunState};
pub use secrets::Keyring;
pub use state::{CollectionState, Concern, Switch, Synced};
