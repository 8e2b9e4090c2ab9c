//! The settings of a collection that reads a database.

use super::{Collection, Setting, Settings, schedule};
use crate::data::time;

pub const TABLE: Setting =
    Setting::new("table", "Table", "a table or a view, with its schema if that is not the default");
pub const QUERY: Setting = Setting::new("query", "Query", "one SELECT, in place of a table");
pub const MODE: Setting = Setting::new("mode", "Mode", "whether its rows are stored").among(&[
    ("load", "Load Data: runs send its rows through the transforms, and store the records"),
    ("virtual", "Virtual Table: View Data queries it on demand, and nothing is stored"),
]);
pub const CURSOR: Setting = Setting::new(
    "cursor",
    "Cursor column",
    "a time or a number that rises with each change; unless set, each run reads the whole table",
)
.only_with("mode", &["load"]);
pub const LOOK_BACK: Setting = Setting::new(
    "look-back",
    "Look-back",
    "how far behind the cursor a late commit is still found; 1 hour, or 10000 for a number",
)
.only_with("mode", &["load"])
.checked(|text| LookBack::parse(text).map(drop));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookBack {
    Number(u64),
    /// In microseconds.
    Time(i64),
}

impl LookBack {
    pub fn parse(text: &str) -> Result<Self, String> {
        let number = text.trim().replace([',', '_'], "").parse().map(Self::Number);
        number
            .or_else(|_| schedule::period(text).map(Self::Time))
            .map_err(|_| "write a number, or a time such as 10 minutes".into())
    }

    /// A number as large as `newest` may count the milliseconds, or less, since 1970.
    pub fn usual(is_time: bool, newest: i128) -> Self {
        match newest.max(1).ilog10() {
            _ if is_time => Self::Time(3600 * time::SECOND),
            digits @ (12 | 15 | 18) => Self::Number(3600 * 10_u64.pow(digits - 9)),
            _ => Self::Number(10_000),
        }
    }
}

/// What no single setting shows to be wrong.
pub fn check(settings: &Settings) -> Result<(), String> {
    let has = |setting: Setting| settings.get(setting.key).is_some();
    match () {
        () if has(TABLE) == has(QUERY) => Err("it needs either a `table` or a `query`".into()),
        () if has(LOOK_BACK) && !has(CURSOR) => Err("`look-back` is used only with a `cursor`".into()),
        () if settings.get(MODE.key) == Some("virtual") && has(schedule::SCHEDULE) => {
            Err("a virtual table never runs, so it has no `schedule`".into())
        }
        () if settings.get(MODE.key).is_some_and(|mode| mode.starts_with(Settings::FROM_ENVIRONMENT)) => {
            Err("`mode` cannot come from the environment".into())
        }
        () => Ok(()),
    }
}

impl Collection {
    pub fn is_table(&self) -> bool {
        [TABLE, QUERY].iter().any(|setting| self.settings.get(setting.key).is_some())
    }

    pub fn is_virtual(&self) -> bool {
        self.settings.get(MODE.key) == Some("virtual")
    }

    pub fn has_cursor(&self) -> bool {
        self.settings.get(CURSOR.key).is_some()
    }

    pub fn reads_files(&self) -> bool {
        !self.is_table() && !self.is_stream()
    }
}

impl super::Pipeline {
    /// Whether a query of this name is of a virtual table, which it is unless an entity has the name too.
    pub fn is_virtual_table(&self, name: &str) -> bool {
        self.entity(name).is_err() && self.collections.get(name).is_some_and(Collection::is_virtual)
    }
}
