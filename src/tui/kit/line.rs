//! A field for one line of text.

use std::ops::Range;

use ratatui::{
    Frame,
    layout::{Position, Rect},
    style::Style,
    text::{Line, Span},
};
use tui_textarea::{CursorMove, TextArea};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{keys::Input, text, theme};
use crate::data::words::printable;

/// A text area holds the text, the cursor and the history. The drawing is ours, so that a long
/// line scrolls and a mistake is underlined.
#[derive(Clone, Default)]
pub struct LineInput {
    area: TextArea<'static>,
    /// Shown while it is empty, and its value if it stays so.
    pub placeholder: String,
    /// Shown while it is empty and has no placeholder.
    pub ghost: String,
    /// Whether it shows a dot for each character.
    pub masked: bool,
}

impl LineInput {
    pub fn new(text: &str) -> Self {
        let mut input = Self::default();
        input.area.set_lines(vec![text.into()], (0, text.chars().count()));
        input
    }

    pub fn text(&self) -> &str {
        &self.area.lines()[0]
    }

    /// The text without outer spaces, or else the placeholder.
    pub fn value(&self) -> &str {
        Some(self.text().trim()).filter(|text| !text.is_empty()).unwrap_or(&self.placeholder)
    }

    pub fn before_cursor(&self) -> &str {
        let text = self.text();
        &text[..text.char_indices().nth(self.area.cursor().1).map_or(text.len(), |(at, _)| at)]
    }

    /// Replaces the `typed` characters before the cursor, and steps `back` into what it put there.
    pub fn insert(&mut self, typed: usize, text: &str, back: usize) {
        insert(&mut self.area, typed, text, back);
    }

    /// Replaces all the text in a way that can be undone.
    pub fn replace(&mut self, text: &str) {
        // A pipeline file can give text with line breaks, which has to stay whole in the one line.
        if text.contains(['\n', '\r']) {
            return self.area = Self::new(text).area;
        }
        self.area.select_all();
        self.area.insert_str(text);
        self.area.cancel_selection();
    }

    /// True if the text changed.
    pub fn input(&mut self, input: &Input) -> bool {
        match (input, input.name()) {
            (Input::Paste(text), _) => {
                self.area.insert_str(text.trim_matches(['\r', '\n']).replace(char::is_control, " "))
            }
            (_, "ctrl-u") => self.area.delete_line_by_head(),
            (_, "ctrl-z") => self.area.undo(),
            (Input::Key(key, _), name)
                if !["enter", "tab", "ctrl-m", "ctrl-j"].iter().any(|key| name.ends_with(key)) =>
            {
                self.area.input(*key)
            }
            _ => false,
        }
    }

    /// Returns where the cursor is.
    pub fn draw(
        &self,
        frame: &mut Frame<'_>,
        area: Rect,
        style: Style,
        focused: bool,
        mistake: Option<&Range<usize>>,
    ) -> Option<Position> {
        let width = usize::from(area.width);
        let shown = |text: &str| if self.masked { "•".repeat(text.chars().count()) } else { text.into() };
        let cursor = if focused { printable(&shown(self.before_cursor())).width() } else { 0 };
        let skipped = (cursor + 1).saturating_sub(width);
        let (mut spans, mut column) = (Vec::new(), 0);
        if self.text().is_empty() {
            spans.push(Span::styled(
                text::fit(if self.placeholder.is_empty() { &self.ghost } else { &self.placeholder }, width),
                style.patch(theme::DIM),
            ));
        }
        let text = if focused { shown(self.text()) } else { text::fit(&shown(self.text()), width) };
        for (at, grapheme) in text.grapheme_indices(true) {
            let shown = printable(grapheme).into_owned();
            column += shown.width();
            if column > skipped + width {
                break;
            }
            if column > skipped {
                spans.push(Span::styled(
                    shown,
                    if mistake.is_some_and(|span| span.contains(&at)) { theme::MISTAKE } else { style },
                ));
            }
        }
        frame.render_widget(Line::from(spans).style(style), area);
        (focused && !area.is_empty()).then(|| Position::new(area.x + (cursor - skipped) as u16, area.y))
    }

    /// Draws it after a label, on the first row of `area`, and takes that row off.
    pub fn draw_labelled(
        &self,
        frame: &mut Frame<'_>,
        area: &mut Rect,
        (label, width): (&str, usize),
        focused: bool,
    ) -> Option<Position> {
        let mut row = text::take_rows(area, 1);
        frame.render_widget(Span::styled(label, theme::label(focused)), text::take_cells(&mut row, width));
        self.draw(frame, row, if focused { theme::INPUT } else { theme::PLAIN }, focused, None)
    }
}

pub(super) fn insert(area: &mut TextArea<'_>, typed: usize, text: &str, back: usize) {
    (0..typed).for_each(|_| _ = area.delete_char());
    area.insert_str(text);
    (0..back).for_each(|_| area.move_cursor(CursorMove::Back));
}
