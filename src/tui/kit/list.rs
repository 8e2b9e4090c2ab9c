//! A position in a list, and the part of the list that is in view.

use std::ops::Range;

use super::keys::Input;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    page: usize,
}

impl Cursor {
    /// Moves for arrows and page keys, and for vi's keys and Home and End too unless those are
    /// for a text field. False if the key is none of these.
    pub fn navigate(&mut self, input: &Input, len: usize, beside_text: bool) -> bool {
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
