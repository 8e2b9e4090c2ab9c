//! The terminal's own colours, with a few accents. A mark or a word goes with every colour that
//! has a meaning, so the studio reads the same without them.

use ratatui::style::Style;

use crate::tui::context::Tone;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const FOCUS: Style = Style::new().cyan().bold();
pub const SELECTED: Style = Style::new().reversed();
pub const INPUT: Style = Style::new().underlined();
pub const GOOD: Style = Style::new().green();
pub const WARNING: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();
pub const MISTAKE: Style = Style::new().red().underlined().bold();
pub const KEYWORD: Style = Style::new().magenta();

pub fn of(tone: Tone) -> Style {
    match tone {
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Bad => BAD,
    }
}

pub fn mark(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✓",
        Tone::Warning => "!",
        Tone::Bad => "✗",
    }
}

pub fn label(focused: bool) -> Style {
    if focused { FOCUS } else { PLAIN }
}
