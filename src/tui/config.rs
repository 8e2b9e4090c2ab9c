//! The user's own keys and colours, from `braid/config.toml` in their configuration folder.

use std::{collections::HashMap, fs, io};

use ratatui::{buffer::Buffer, style::Color};
use serde::Deserialize;

use super::{kit::keys, screens};
use crate::{
    data::{Error, Result, words},
    model::file,
    store::user_folder,
};

/// What each of the theme's colours means.
const ROLES: [(&str, Color); 5] = [
    ("accent", Color::Cyan),
    ("good", Color::Green),
    ("warning", Color::Yellow),
    ("bad", Color::Red),
    ("keyword", Color::Magenta),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    mouse: Option<bool>,
    theme: HashMap<String, String>,
    keys: HashMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key such as \"ctrl-r\", or a list of keys")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

pub struct Config {
    pub mouse: bool,
    colourless: bool,
    colours: HashMap<Color, Color>,
    /// By the label of their action.
    keys: HashMap<&'static str, Vec<&'static str>>,
}

impl Config {
    pub fn read() -> Result<Self> {
        let path = user_folder()?.join("config.toml");
        let text = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|cause| Error::io(format!("cannot read {}", path.display()), &cause))?,
        };
        Self::parse(&text)
            .map_err(|why| Error::input(format!("{} is not valid", path.display())).caused_by(why))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let written: Written = file::from_toml(text).map_err(|invalid| invalid.to_string())?;
        let colour = |(role, colour): (String, String)| {
            let roles = ROLES.map(|(name, _)| name);
            let at = roles.iter().position(|name| *name == role);
            let usual = ROLES[at.ok_or_else(|| words::no_such("colour role", &role, roles))?].1;
            let unknown =
                |_| format!("`{colour}` is no colour; write a name such as blue, 0 to 255, or #rrggbb");
            colour.parse().map(|colour| (usual, colour)).map_err(unknown)
        };
        let labels: Vec<_> =
            screens::bindings().into_iter().flat_map(|(_, all)| all).map(|(_, label)| label).collect();
        let binding = |(label, keys): (String, Keys)| {
            let known = labels.iter().find(|known| known.eq_ignore_ascii_case(&label));
            let label = *known.ok_or_else(|| words::no_such("action", &label, labels.iter().copied()))?;
            let keys = match keys {
                Keys::One(key) => vec![key],
                Keys::Several(keys) => keys,
            };
            // They are read once, and last as long as the keys in the action tables do.
            let keys = keys.into_iter().map(|key| keys::checked(&key).map(|key| &*key.leak()));
            Ok::<_, String>((label, keys.collect::<Result<_, _>>()?))
        };
        Ok(Self {
            mouse: written.mouse.unwrap_or(true),
            colourless: std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
            colours: written.theme.into_iter().map(colour).collect::<Result<_, _>>()?,
            keys: written.keys.into_iter().map(binding).collect::<Result<_, _>>()?,
        })
    }

    /// None if the action keeps its own keys. Where text is typed, a printable key stays text.
    pub fn keys_for(&self, label: &str, takes_text: bool) -> Option<&[&'static str]> {
        let is_text = |key: &&str| key.chars().count() == 1 || *key == "space";
        self.keys.get(label).filter(|keys| !(takes_text && keys.iter().any(is_text))).map(Vec::as_slice)
    }

    /// Puts the user's colours in place of the theme's.
    pub fn paint(&self, buffer: &mut Buffer) {
        for colour in buffer.content.iter_mut().flat_map(|cell| [&mut cell.fg, &mut cell.bg]) {
            match self.colourless {
                true => *colour = Color::Reset,
                false => *colour = *self.colours.get(colour).unwrap_or(colour),
            }
        }
    }
}
