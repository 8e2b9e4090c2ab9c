//! A position in a list, and the part of the list that is in view.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::keys::Input;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    page: usize,
    /// Where its items were drawn, a row each.
    area: Rect,
}

impl Cursor {
    /// Moves for arrows and page keys, and for vi's keys and Home and End too unless those are
    /// for a text field. False if the key is none of these.
    pub fn navigate(&mut self, input: &Input, len: usize, beside_text: bool) -> bool {
        if let Input::Click(place) = input {
            let item = self.top + usize::from(place.y.saturating_sub(self.area.y));
            let is_hit = self.area.contains(*place) && item < len;
            self.at = if is_hit { item } else { self.at };
            return is_hit;
        }
        let to = match (input.name(), beside_text) {
            ("up", _) | ("k", false) => self.at.saturating_sub(1),
            ("down", _) | ("j", false) => self.at + 1,
            ("pageup", _) => self.at.saturating_sub(self.page.max(1)),
            ("pagedown", _) => self.at + self.page.max(1),
            ("home" | "g", false) => 0,
            ("end" | "G", false) => len,
            _ => return false,
        };
        self.at = to.min(len.saturating_sub(1));
        true
    }

    pub fn is_under(&self, pointer: Position) -> bool {
        self.area.contains(pointer)
    }

    /// The items to draw in `area`, where a click then selects them.
    pub fn window_in(&mut self, len: usize, area: Rect) -> Range<usize> {
        self.area = area;
        self.window(len, area.height.into())
    }

    /// The items to draw in `height` rows, scrolled as little as keeps the position in view.
    pub fn window(&mut self, len: usize, height: usize) -> Range<usize> {
        self.at = self.at.min(len.saturating_sub(1));
        self.top = self
            .top
            .min(self.at)
            .max((self.at + 1).saturating_sub(height.max(1)))
            .min(len.saturating_sub(height));
        self.page = height;
        self.top..len.min(self.top + height)
    }
}
