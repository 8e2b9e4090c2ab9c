//! The settings of systems and collections. Each is declared once, where it is used; the
//! pipeline file's checks, the studio's forms and the command line's flags all follow from that.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::data::words;

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub key: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    pub required: bool,
    /// A path on this machine, which is relative to the file that names it.
    pub local_path: bool,
    pub check: fn(&str) -> Result<(), String>,
}

impl Setting {
    pub const fn new(key: &'static str, label: &'static str, help: &'static str) -> Self {
        Self { key, label, help, required: false, local_path: false, check: |_| Ok(()) }
    }

    /// An `env:NAME` is checked when it is used, since it may only be set on the server.
    pub fn accepts(&self, value: &str) -> Result<(), String> {
        if value.starts_with(Settings::FROM_ENVIRONMENT) { Ok(()) } else { (self.check)(value) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub IndexMap<String, String>);

impl Settings {
    pub const FROM_ENVIRONMENT: &str = "env:";

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// An empty value takes the setting away.
    pub fn set(&mut self, key: &str, value: &str) {
        if value.is_empty() {
            self.0.shift_remove(key);
        } else {
            self.0.insert(key.into(), value.into());
        }
    }

    /// `beside` are the definition's other keys, which a misspelt one may have meant.
    pub fn check(&self, declared: &[Setting], beside: &[&'static str]) -> Result<(), String> {
        for (key, value) in &self.0 {
            let Some(setting) = declared.iter().find(|setting| setting.key == key) else {
                let keys = declared.iter().map(|setting| setting.key).chain(beside.iter().copied());
                return Err(words::no_such("key", key, keys));
            };
            setting.accepts(value).map_err(|why| format!("`{key}`: {why}"))?;
        }
        match declared.iter().find(|setting| setting.required && self.get(setting.key).is_none()) {
            Some(missing) => Err(format!("`{}` is missing", missing.key)),
            None => Ok(()),
        }
    }

    /// The same settings with each `env:NAME` replaced by what `variable` gives for it.
    pub fn resolved(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let resolve = |(key, value): (&String, &String)| match value.strip_prefix(Self::FROM_ENVIRONMENT) {
            Some(name) => match variable(name).filter(|value| !value.is_empty()) {
                Some(value) => Ok((key.clone(), value)),
                None => Err(format!("`{key}` comes from the environment variable {name}, which is not set")),
            },
            None => Ok((key.clone(), value.clone())),
        };
        self.0.iter().map(resolve).collect::<Result<_, _>>().map(Self)
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, text)| {
            let whole =
                text.parse().ok().filter(|int: &i64| int.to_string() == *text).map(toml::Value::Integer);
            let bare = whole.or_else(|| text.parse().ok().map(toml::Value::Boolean));
            (key, bare.unwrap_or_else(|| text.as_str().into()))
        }))
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let as_text = |(key, value): (String, toml::Value)| match value {
            toml::Value::String(text) => Ok((key, text)),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(D::Error::custom(format!("`{key}` takes one value")))
            }
            other => Ok((key, other.to_string())),
        };
        toml::Table::deserialize(deserializer)?.into_iter().map(as_text).collect::<Result<_, _>>().map(Self)
    }
}
