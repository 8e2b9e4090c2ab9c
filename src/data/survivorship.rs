//! Which value a field takes, when several feeds hold one.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Survivorship {
    #[default]
    Latest,
    /// Feeds or collections, the most trusted first.
    Prefer(Vec<String>),
    /// By this date field of the same feed.
    Newest(String),
    Longest,
    Max,
    Min,
}

impl fmt::Display for Survivorship {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefer(feeds) => write!(f, "prefer {}", feeds.join(", ")),
            Self::Newest(field) => write!(f, "newest by {field}"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}
