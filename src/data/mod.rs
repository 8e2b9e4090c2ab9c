//! Types, values, columns and errors: the words that every other module speaks.

mod changes;
mod column;
pub mod convert;
mod error;
pub mod json;
pub mod limits;
pub mod messages;
pub mod number;
pub mod positions;
mod reject;
pub mod spelling;
mod survivorship;
mod texts;
pub mod time;
mod types;
mod value;
pub mod words;

pub use changes::{Change, Changes, Example};
pub use column::{Column, Pick, State, Values};
pub use error::{Error, Kind, Result};
pub use reject::{Counts, Envelope, Fault, Reject};
pub use survivorship::Survivorship;
pub use texts::{Sorted, Texts, sort_texts};
pub use types::{Field, Type};
pub use value::{List, Object, Value};
