//! A copy of an entity that is kept current in another system.

use serde::{Deserialize, Serialize};

use super::{Pipeline, Setting, Settings, fields, schedule};
use crate::data::Result;

pub const TABLE: Setting = Setting::new("table", "Table", "created if it is missing").required();
pub const PATH: Setting =
    Setting::new("path", "File", "from the system's root; ends in .parquet, .csv, .jsonl or .xlsx")
        .required();
pub const WHEN: Setting = Setting::new("when", "When", "what brings it up to date").among(&[
    ("changed", "After each run, undo or new rule that may have changed a record"),
    ("manual", "Only when you deliver it"),
]);
pub const VERBATIM: Setting =
    Setting::new("verbatim", "Unguarded CSV", "whether text is written even if a spreadsheet would run it")
        .among(&[
            ("false", "In CSV, text that a spreadsheet would run gets a ' in front"),
            ("true", "Text is written as it is, for programs to read"),
        ]);
pub const TIMING: [Setting; 3] = [WHEN, schedule::SCHEDULE, schedule::ZONE];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    #[serde(default, with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub description: Option<String>,
    pub entity: String,
    pub system: String,
    #[serde(flatten)]
    pub settings: Settings,
}

impl Delivery {
    /// Its table or its file.
    pub fn target(&self) -> &str {
        self.settings.get(TABLE.key).or(self.settings.get(PATH.key)).unwrap_or_default()
    }

    pub fn is_manual(&self) -> bool {
        self.settings.get(WHEN.key) == Some("manual")
    }

    /// Whether a change to its entity is what sets it off.
    pub fn follows_changes(&self) -> bool {
        !self.is_manual() && self.settings.get(schedule::SCHEDULE.key).is_none()
    }
}

impl Pipeline {
    pub fn delivery(&self, name: &str) -> Result<&Delivery> {
        super::definitions::named(&self.deliveries, "delivery", name)
    }

    /// The deliveries that `pick` gives this name for.
    pub fn deliveries_by<'a>(
        &'a self,
        pick: fn(&Delivery) -> &String,
        name: &'a str,
    ) -> impl Iterator<Item = super::Node> + 'a {
        let own = self.deliveries.iter().filter(move |(_, each)| pick(each) == name);
        own.map(|(name, _)| super::NodeKind::Delivery.named(name))
    }
}
