//! A run on Apache Spark. Spark schedules, shuffles and retries two stages of this same binary:
//! one turns files into parcels of contributions, and one folds a part's parcels into records.

mod fold;
mod gathered;
mod job;
mod manifest;
mod output;
mod parcel;
mod submit;
mod transform;

pub use fold::{Folded, fold};
pub use gathered::Gathered;
pub use job::{Connections, Input, Job};
pub use manifest::Manifest;
pub use output::{Output, REJECTS};
pub use submit::submit;
pub use transform::transform;
