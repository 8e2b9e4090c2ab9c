//! Turns what the mouse does into keys, so that it can do nothing that the keyboard cannot.

use std::time::{Duration, Instant};

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::kit::keys::Input;

const DOUBLE_CLICK: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Mouse {
    /// The places on the screen that stand for a key.
    pub buttons: Vec<(Rect, &'static str)>,
    last_click: Option<(Position, Instant)>,
}

impl Mouse {
    /// `opens` is whether a second click on a place means Enter.
    pub fn inputs(&mut self, event: MouseEvent, opens: bool) -> Vec<Input> {
        let at = Position::new(event.column, event.row);
        let scroll = |key| vec![Input::Point(at), Input::named(key)];
        match event.kind {
            MouseEventKind::ScrollUp => scroll("up"),
            MouseEventKind::ScrollDown => scroll("down"),
            MouseEventKind::Down(MouseButton::Left) => {
                let is_second = self
                    .last_click
                    .take()
                    .is_some_and(|(place, time)| place == at && time.elapsed() < DOUBLE_CLICK);
                match self.buttons.iter().find(|(area, _)| area.contains(at)) {
                    Some((_, key)) => vec![Input::named(key)],
                    None if is_second && opens => vec![Input::named("enter")],
                    None => {
                        self.last_click = Some((at, Instant::now()));
                        vec![Input::Point(at), Input::Click(at)]
                    }
                }
            }
            _ => Vec::new(),
        }
    }
}
