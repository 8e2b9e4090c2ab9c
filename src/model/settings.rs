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
    /// Never shown or printed, and stored encrypted.
    pub secret: bool,
    /// The values that it can have, each with what it means. The first is the default.
    pub choices: &'static [(&'static str, &'static str)],
    /// What other programs' configurations call it.
    pub also: &'static [&'static str],
    /// It applies only while this other setting has one of these values.
    pub only_with: Option<(&'static str, &'static [&'static str])>,
    pub check: fn(&str) -> Result<(), String>,
}

impl Setting {
    pub const fn new(key: &'static str, label: &'static str, help: &'static str) -> Self {
        Self {
            key,
            label,
            help,
            required: false,
            local_path: false,
            secret: false,
            choices: &[],
            also: &[],
            only_with: None,
            check: |_| Ok(()),
        }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub const fn checked(self, check: fn(&str) -> Result<(), String>) -> Self {
        Self { check, ..self }
    }

    pub const fn also(self, also: &'static [&'static str]) -> Self {
        Self { also, ..self }
    }

    pub const fn local_path(self) -> Self {
        Self { local_path: true, ..self }
    }

    pub const fn among(self, choices: &'static [(&'static str, &'static str)]) -> Self {
        Self { choices, ..self }
    }

    pub const fn only_with(self, key: &'static str, values: &'static [&'static str]) -> Self {
        Self { only_with: Some((key, values)), ..self }
    }

    /// Whether it applies, given the other settings. None while that depends on the environment.
    pub fn applies(&self, settings: &Settings, declared: &[Setting]) -> Option<bool> {
        let Some((key, values)) = self.only_with else { return Some(true) };
        let other = declared.iter().find(|other| other.key == key)?;
        let value = settings.get(key).or(other.choices.first().map(|(value, _)| *value))?;
        match other.applies(settings, declared)? {
            true => (!value.starts_with(Settings::FROM_ENVIRONMENT)).then(|| values.contains(&value)),
            false => Some(false),
        }
    }

    /// An `env:NAME` is checked when it is used, since it may only be set on the server.
    pub fn accepts(&self, value: &str) -> Result<(), String> {
        let choices = || self.choices.iter().map(|(choice, _)| *choice);
        match value {
            _ if value.starts_with(Settings::FROM_ENVIRONMENT) => Ok(()),
            _ if self.secret && (value == Settings::STORED || value.starts_with(Settings::SEALED)) => Ok(()),
            _ if !self.choices.is_empty() && !choices().any(|choice| choice == value) => {
                Err(format!("write one of {}", choices().collect::<Vec<_>>().join(", ")))
            }
            _ => (self.check)(value),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub IndexMap<String, String>);

impl Settings {
    pub const FROM_ENVIRONMENT: &str = "env:";
    /// What a secret is printed as. Applying it keeps the secret that is stored.
    pub const STORED: &str = "(stored)";
    /// What an encrypted secret starts with.
    pub const SEALED: &str = "sealed:";

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn parsed<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.get(key).map(parse).transpose().map_err(|why| format!("`{key}`: {why}"))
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
            if let (Some(false), Some((other, values))) = (setting.applies(self, declared), setting.only_with)
            {
                return Err(format!("`{key}` is used only when `{other}` is {}", values.join(" or ")));
            }
        }
        match declared.iter().find(|setting| {
            setting.required
                && self.get(setting.key).is_none()
                && setting.applies(self, declared) == Some(true)
        }) {
            Some(Setting { key, only_with: Some((other, _)), .. }) => {
                Err(format!("`{key}` is missing; give it, or choose another `{other}`"))
            }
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
