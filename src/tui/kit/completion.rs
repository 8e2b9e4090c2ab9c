//! Suggestions for the word before the cursor.

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
    widgets::Clear,
};

use super::{list::Cursor, text, theme};
use crate::{
    data::{Field, Type},
    expr::functions::{self, Function},
};

const SHOWN: usize = 6;

#[derive(Clone)]
pub struct Suggestion {
    name: String,
    detail: String,
    /// What goes into the text, and how far back into it the cursor steps.
    pub text: String,
    pub back: usize,
}

impl Suggestion {
    pub fn field(field: &Field, text: String) -> Self {
        Self { name: field.name.clone(), detail: field.ty.to_string(), text, back: 0 }
    }

    pub fn function(function: &Function) -> Self {
        let detail = function.signature()[function.name.len()..].into();
        Self {
            name: function.name.into(),
            detail,
            text: format!("{}()", function.name),
            back: usize::from(!function.params.is_empty()),
        }
    }
}

#[derive(Default)]
pub struct Completion {
    suggestions: Vec<Suggestion>,
    /// How many characters of the word have been typed.
    pub typed: usize,
    cursor: Cursor,
}

impl Completion {
    /// Completes among `fields`, or among the members of the one that the word follows with a
    /// dot, and among functions where it follows none.
    pub fn of(before: &str, fields: &[Field], spell: impl Fn(&str) -> String) -> Self {
        let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.').len();
        let mut parts: Vec<&str> = before[start..].split('.').collect();
        let word = parts.pop().unwrap_or_default();
        let in_text = ['\'', '"', '`'].iter().any(|quote| before.matches(*quote).count() % 2 == 1);
        let members = parts.iter().try_fold(fields, |fields, part| {
            match &fields.iter().find(|field| field.name == *part)?.ty {
                Type::Object(members) => Some(&**members),
                _ => None,
            }
        });
        let fields =
            members.unwrap_or_default().iter().map(|field| Suggestion::field(field, spell(&field.name)));
        let all = fields.chain(functions::all().filter(|_| parts.is_empty()).map(Suggestion::function));
        let lower = word.to_lowercase();
        let mut suggestions: Vec<_> =
            all.filter(|each| each.name.to_lowercase().starts_with(&lower)).collect();
        // A word that is whole needs no help, and its arrows should move between rows again.
        if in_text
            || (parts.is_empty() && ["null", "true", "false", "and", "or", "not", "in"].contains(&word))
            || (word.is_empty() && parts.is_empty())
            || suggestions.iter().any(|each| each.text == word)
        {
            suggestions.clear();
        }
        Self { suggestions, typed: word.chars().count(), cursor: Cursor::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.suggestions.is_empty()
    }

    pub fn step(&mut self, down: bool) {
        let count = self.suggestions.len();
        self.cursor.at = (self.cursor.at + if down { 1 } else { count - 1 }) % count;
    }

    pub fn chosen(&self) -> Option<&Suggestion> {
        self.suggestions.get(self.cursor.at)
    }

    /// Draws under the cursor, or over it where there is no room.
    pub fn draw(&mut self, frame: &mut Frame<'_>, within: Rect, cursor: Position) {
        let height = self.suggestions.len().min(SHOWN) as u16;
        let name = text::widest(self.suggestions.iter().map(|each| &each.name), 0, 28);
        let detail = text::widest(self.suggestions.iter().map(|each| &each.detail), 0, 28);
        let y =
            if cursor.y + height < within.bottom() { cursor.y + 1 } else { cursor.y.saturating_sub(height) };
        let area =
            Rect::new(cursor.x.saturating_sub(self.typed as u16 + 2), y, (name + detail + 5) as u16, height)
                .clamp(within);
        let window = self.cursor.window(self.suggestions.len(), area.height.into());
        let line = |at: usize| {
            let (each, style) = (
                &self.suggestions[at],
                if at == self.cursor.at { theme::FOCUS.reversed() } else { theme::ACCENT },
            );
            Line::styled(
                format!("▏ {} {} ▕", text::pad(&each.name, name), text::pad(&each.detail, detail)),
                style,
            )
        };
        frame.render_widget(Clear, area);
        text::draw_lines(frame, area, window.map(line));
    }
}
