//! A dialog that is one text to edit.

use ratatui::{
    Frame,
    layout::{Position, Rect},
};

use super::{
    code::CodeInput,
    keys::Input,
    screen::{Action, Screen, View},
    text, theme,
};
use crate::tui::context::Context;

type Submit = Box<dyn Fn(String, &mut Context)>;

pub struct Editor {
    title: String,
    advice: String,
    code: CodeInput,
    edited: bool,
    caret: Option<Position>,
    /// It closes the dialog, or refuses.
    submit: Submit,
}

impl Editor {
    pub fn new(
        title: impl Into<String>,
        advice: impl Into<String>,
        text: &str,
        submit: impl Fn(String, &mut Context) + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            advice: advice.into(),
            code: CodeInput::new(text),
            edited: false,
            caret: None,
            submit: Box::new(submit),
        }
    }
}

impl Screen for Editor {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s"], "Save", |editor: &mut Self, context| {
            (editor.submit)(editor.code.text(), context)
        })
        .footer("save"),
        Action::new(&["ctrl-a"], "Select all", |editor, _| editor.code.select_all()),
        Action::new(&["ctrl-z"], "Undo", |editor: &mut Self, _| editor.code.rewind(true)).footer("undo"),
        Action::new(&["ctrl-y"], "Redo", |editor, _| editor.code.rewind(false)),
    ];
}

impl View for Editor {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn width(&self) -> u16 {
        110
    }

    fn height(&self, _: u16) -> u16 {
        (self.code.text().lines().count() + 8).clamp(12, 60) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let advice = text::wrap(&format!("{}\n ", self.advice), area.width, theme::DIM);
        text::put_lines(frame, &mut area, advice);
        self.caret = self.code.draw(frame, area, None);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.edited |= self.code.input(input);
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}
