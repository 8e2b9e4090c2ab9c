//! An editor for scripts and definitions, with line numbers, colours and undo.

use std::ops::Range;

use ratatui::{
    Frame,
    layout::{Position, Rect},
    style::Style,
};
use tui_textarea::{CursorRenderMode, TextArea};

use super::{keys::Input, line, theme};
use crate::script::source::{self, Class};

pub struct CodeInput {
    area: TextArea<'static>,
}

impl CodeInput {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::from(text.lines());
        area.set_line_number_style(theme::DIM);
        area.set_cursor_line_style(theme::PLAIN);
        area.set_selection_style(theme::SELECTED);
        area.set_cursor_render_mode(CursorRenderMode::Hidden);
        area.set_max_histories(1000);
        area.set_undo_coalescing(true);
        Self { area }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n") + "\n"
    }

    pub fn before_cursor(&self) -> String {
        let (row, column) = self.area.cursor();
        self.area.lines()[row].chars().take(column).collect()
    }

    pub fn insert(&mut self, typed: usize, text: &str, back: usize) {
        line::insert(&mut self.area, typed, text, back);
    }

    /// Undoes or redoes one change.
    pub fn rewind(&mut self, back: bool) {
        let step = |area: &mut TextArea<'_>| if back { area.undo() } else { area.redo() };
        // Replacing all the text is two changes, with an empty editor between them.
        if step(&mut self.area) && self.area.is_empty() {
            step(&mut self.area);
        }
    }

    pub fn select_all(&mut self) {
        self.area.select_all();
    }

    /// Replaces all the text in a way that can be undone.
    pub fn replace(&mut self, text: &str) {
        self.area.select_all();
        self.area.insert_str(text.trim_end());
        self.area.move_cursor(tui_textarea::CursorMove::Jump(0, 0));
    }

    /// True if the text changed.
    pub fn input(&mut self, input: &Input) -> bool {
        match (input, input.name()) {
            (Input::Paste(text), _) => self.area.insert_str(text.replace("\r\n", "\n").replace('\r', "\n")),
            (_, "ctrl-z") => self.area.undo(),
            (_, "ctrl-y") => self.area.redo(),
            (_, "enter") => {
                let before = self.before_cursor();
                let indent = &before[..before.len() - before.trim_start().len()];
                self.area.insert_str(format!(
                    "\n{indent}{}",
                    if before.ends_with(['{', '[']) { "    " } else { "" }
                ))
            }
            (Input::Key(key, _), _) => self.area.input(*key),
            _ => false,
        }
    }

    /// Returns where the cursor is.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        mistake: Option<&Range<usize>>,
    ) -> Option<Position> {
        let text = self.text();
        let starts: Vec<usize> =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let place = |at: usize| {
            let at = text.floor_char_boundary(at.min(text.len() - 1));
            let row = starts.partition_point(|start| *start <= at) - 1;
            (row, at - starts[row])
        };
        let colour = |(class, span): (Class, Range<usize>)| -> Option<(Style, Range<usize>, u8)> {
            let style = match class {
                Class::Comment => theme::DIM,
                Class::Text => theme::GOOD,
                Class::Number => theme::ACCENT,
                Class::Keyword => theme::KEYWORD,
                Class::Name | Class::Symbol => return None,
            };
            Some((style, span, 1))
        };
        // Only what can be in view is coloured, since the text area checks every range on every line.
        let (row, height) = (self.area.cursor().0, usize::from(area.height));
        let near =
            |span: &Range<usize>| place(span.end).0 + height >= row && place(span.start).0 <= row + height;
        self.area.clear_custom_highlight();
        let marks = source::tokens(&text)
            .into_iter()
            .filter_map(colour)
            .chain(mistake.map(|span| (theme::MISTAKE, span.clone(), 2)));
        for (style, span, priority) in
            marks.filter(|(_, span, _)| near(span) && place(span.start) < place(span.end))
        {
            self.area.custom_highlight((place(span.start), place(span.end)), style, priority);
        }
        if area.is_empty() {
            return None;
        }
        frame.render_widget(&self.area, area);
        self.area.rendered_cursor_position()
    }
}
