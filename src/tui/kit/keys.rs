//! Keys, by the names that action tables use: `r`, `enter`, `ctrl-s`, `shift-tab`, `f5`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

#[derive(Clone, Debug)]
pub enum Input {
    Key(KeyEvent, String),
    /// Only ever text: it fires no action and submits no form.
    Paste(String),
    /// Where the pointer is, just before a click or a turn of the wheel.
    Point(Position),
    Click(Position),
}

const NAMED: [(&str, KeyCode); 16] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

pub fn event(name: &str) -> Option<KeyEvent> {
    let lower = name.to_lowercase();
    let (modifiers, base) = match (lower.strip_prefix("ctrl-"), lower.strip_prefix("alt-")) {
        (Some(base), _) => (KeyModifiers::CONTROL, base),
        (_, Some(_)) => (KeyModifiers::ALT, name.get(4..)?),
        _ => (KeyModifiers::NONE, name),
    };
    let named = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(base)).map(|(_, code)| *code);
    let function = || {
        base.strip_prefix(['f', 'F'])?.parse().ok().filter(|number| (1..=12).contains(number)).map(KeyCode::F)
    };
    Some(KeyEvent::new(named.or_else(function).or(base.parse().ok().map(KeyCode::Char))?, modifiers))
}

/// The name that action tables have for a key that the user has written.
pub fn checked(written: &str) -> Result<String, String> {
    let unknown =
        || format!("`{written}` is no key; write one such as r, R, ctrl-r, alt-r, f5, enter or pagedown");
    event(written).map(|key| Input::from(key).name().into()).ok_or_else(unknown)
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
    pub fn named(key: &str) -> Self {
        event(key).expect("an action's keys have names").into()
    }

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
