//! An Entity Extractor: the entities that documents hold, how their fields are found, and where they go.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{Collection, Pipeline, definitions::is_default, fields};
use crate::data::{Error, Result, words};

pub const DEFAULT_ROOT: &str = "__source_collection_extraction_dump__";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Extractor {
    #[serde(with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub description: Option<String>,
    /// The system that answers for the fields that are left to a language model.
    pub model: Option<String>,
    pub load_name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub destination: Destination,
    /// The folder of the file storage that external files go to.
    pub root_url: Option<String>,
    pub entities: IndexMap<String, Extraction>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    #[default]
    External,
    DataModel,
}

/// One entity's part of an extractor. Its fields are those of the schema of that name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Extraction {
    pub id: Option<String>,
    /// Whether the model is asked for a list of records.
    #[serde(skip_serializing_if = "is_default")]
    pub many: bool,
    /// A regular expression, for each of whose matches there is a record.
    pub rows: Option<String>,
    pub rules: IndexMap<String, Fallbacks>,
}

/// Rules that are tried in order, until one finds something.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fallbacks(pub Vec<Rule>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub after: Option<String>,
    pub below: Option<String>,
    pub line: Option<i64>,
    pub group: Option<String>,
    pub column: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: bool,
    pub regex: Option<String>,
    pub find: Option<Finder>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub pick: Pick,
    pub clean: Option<String>,
    pub format: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finder {
    Date,
    Amount,
    Email,
    Phone,
    Url,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pick {
    #[default]
    First,
    Last,
    Largest,
}

impl Serialize for Fallbacks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(serializer),
            several => several.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Fallbacks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rules = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(rules) => rules,
            rule => vec![rule],
        };
        let rules = rules
            .into_iter()
            .map(|rule| rule.try_into().map_err(|error: toml::de::Error| D::Error::custom(error.message())));
        rules.collect::<Result<_, _>>().map(Self)
    }
}

impl Fallbacks {
    /// As they are typed in the studio: the keys of one rule, several rules in braces, or just a label.
    pub fn parse(text: &str) -> Result<Self, String> {
        let listed = match text.trim() {
            "" => return Ok(Self::default()),
            rules if rules.starts_with('{') => format!("[{rules}]"),
            keys if keys.contains('=') => format!("{{ {keys} }}"),
            label => return Ok(Self(vec![Rule { after: Some(label.into()), ..Rule::default() }])),
        };
        let value: toml::Value =
            listed.parse().map_err(|error: toml::de::Error| error.message().to_owned())?;
        value.try_into().map_err(|error: toml::de::Error| super::file::with_suggestion(error.message()))
    }

    pub fn print(&self) -> String {
        let text = toml::Value::try_from(self).expect("a rule holds only what TOML can").to_string();
        text[1..text.len() - 1].trim().into()
    }
}

impl Extractor {
    pub fn root(&self) -> &str {
        self.root_url.as_deref().unwrap_or(DEFAULT_ROOT)
    }

    pub fn load_name(&self, collection: &str) -> String {
        self.load_name.clone().unwrap_or_else(|| format!("{collection} Load"))
    }

    pub fn stores(&self, entity: &str) -> bool {
        self.destination == Destination::DataModel && self.entities.contains_key(entity)
    }
}

impl Collection {
    pub fn holds_documents(&self) -> bool {
        self.unstructured || self.extractor.is_some()
    }
}

impl Pipeline {
    pub fn extractor(&self, name: &str) -> Result<&Extractor> {
        let unknown = || {
            Error::definition(words::no_such("extractor", name, self.extractors.keys().map(String::as_str)))
        };
        self.extractors.get(name).ok_or_else(unknown)
    }

    pub fn extractor_of(&self, collection: &str) -> Option<(&String, &Extractor)> {
        self.extractors.get_key_value(self.collections.get(collection)?.extractor.as_ref()?)
    }
}
