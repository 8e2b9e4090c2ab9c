//! Rows beside a form, read again whenever what is entered changes.

use ratatui::{Frame, layout::Rect};

use super::{Form, Values};
use crate::{
    data::Result,
    parallel::Cancel,
    query::Table,
    tui::{
        context::{Context, Slot},
        kit::{grid::Grid, text, theme},
    },
    workspace::Workspace,
};

pub struct Previewed {
    pub title: String,
    pub table: Table,
    /// What to show in fields that are empty, by their keys.
    pub ghosts: Vec<(&'static str, String)>,
}

pub type Read = Box<dyn FnOnce(&Workspace, &Cancel) -> Result<Previewed> + Send>;

pub struct Preview {
    /// The step that it stands beside.
    pub step: usize,
    pub shown: Option<Result<Previewed>>,
    read: Box<dyn Fn(&Values) -> Read>,
    slot: Slot,
}

impl Preview {
    pub fn new(step: usize, read: impl Fn(&Values) -> Read + 'static) -> Self {
        Self { step, shown: None, read: Box::new(read), slot: Slot::default() }
    }

    pub fn refresh(&mut self, values: &Values, context: &mut Context) {
        let show = context.reply(|form: &mut Form, shown, _| {
            form.preview.iter_mut().zip([shown]).for_each(|(preview, shown)| preview.shown = Some(shown))
        });
        self.slot.start(context, (self.read)(values), show);
    }

    pub fn ghost(&self, key: &str) -> &str {
        self.shown
            .iter()
            .flatten()
            .flat_map(|shown| &shown.ghosts)
            .find(|(each, _)| *each == key)
            .map_or("", |(_, ghost)| ghost)
    }

    pub fn draw(&self, frame: &mut Frame<'_>, mut area: Rect) {
        let (words, style) = match &self.shown {
            None => ("Reading…".into(), theme::DIM),
            Some(Ok(shown)) => (shown.title.clone(), theme::DIM),
            Some(Err(error)) => (format!("✗ {error}"), theme::BAD),
        };
        let lines = text::wrap(&words, area.width, style);
        text::put_lines(frame, &mut area, lines);
        self.shown
            .iter()
            .flatten()
            .for_each(|shown| Grid::default().draw(frame, area, (&shown.table).into(), false));
    }
}
