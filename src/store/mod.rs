//! Everything that braid keeps, in one redb file. `docs/architecture.md` describes the layout.

mod affixes;
mod answers;
mod backup;
mod catalog;
mod codec;
mod compact;
mod copies;
mod cursors;
mod database;
mod erase;
#[cfg(test)]
pub mod failing;
mod histories;
mod lease;
mod ledger;
mod listing;
mod merge;
mod rejects;
mod runs;
mod scratch;
mod secrets;
pub mod segment;
mod state;
mod verify;
mod withdrawals;

pub use catalog::{Catalog, EntityNumbers, Feeds};
pub use compact::Compaction;
pub use copies::{CopyState, LiveLoads};
pub use cursors::Cursor;
pub use database::{Snapshot, Store, Transaction};
pub use histories::{Histories, Located, parent_prefix, prefix_of, roster_entry};
pub use lease::{Lease, Live, Progress};
pub use ledger::{Archival, Delivery, Failure, FileEntry, Ledger, Load, Loaded};
pub use listing::SegmentWriter;
pub use merge::{KeyRange, Merged, Scan};
pub use runs::{FailedFile, Run, RunState};
pub use scratch::Scratch;
pub use secrets::{Keyring, user_folder};
pub use state::{CollectionState, Concern, Switch, Synced};
pub use verify::Verdict;
pub use withdrawals::{ITS_REJECTS, Withdrawal};
