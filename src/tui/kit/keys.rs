//! Keys, by the names that action tables use: `r`, `enter`, `ctrl-s`, `shift-tab`, `f5`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Debug)]
pub enum Input {
    Key(KeyEvent, String),
    /// Only ever text: it fires no action and submits no form.
    Paste(String),
}

impl From<KeyEvent> for Input {
    fn from(mut key: KeyEvent) -> Self {
        // AltGr arrives as Ctrl and Alt together on Windows.
        if matches!(key.code, KeyCode::Char(_))
            && key.modifiers.contains(KeyModifiers::CONTROL | KeyModifiers::ALT)
        {
            key.modifiers = KeyModifiers::NONE;
        }
        let base = match key.code {
            KeyCode::Char(' ') => "space".into(),
            KeyCode::Char(character) => character.into(),
            KeyCode::BackTab => "shift-tab".into(),
            KeyCode::F(number) => format!("f{number}"),
            other => format!("{other:?}").to_lowercase(),
        };
        let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
        Self::Key(
            key,
            format!("{}{}{base}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-")),
        )
    }
}

impl Input {
    pub fn name(&self) -> &str {
        if let Self::Key(_, name) = self { name } else { "" }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name() == name
    }

    /// The character that it types, if any.
    pub fn character(&self) -> Option<char> {
        let Self::Key(key, _) = self else { return None };
        key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
    }
}

/// A key's name as the screen shows it.
pub fn label(name: &str) -> String {
    match (name, name.strip_prefix("ctrl-")) {
        (_, Some(key)) => format!("^{}", key.to_uppercase()),
        ("left", _) => "←".into(),
        ("right", _) => "→".into(),
        ("up", _) => "↑".into(),
        ("down", _) => "↓".into(),
        ("pageup", _) => "PgUp".into(),
        ("pagedown", _) => "PgDn".into(),
        _ if name.len() > 1 && name.starts_with('f') => name.to_uppercase(),
        _ => name.into(),
    }
}
