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

#[derive(Default)]
pub struct Previewed {
    pub title: String,
    pub table: Table,
    /// What to show in fields that are empty, by their keys.
    pub ghosts: Vec<(&'static str, String)>,
    /// The options of the fields that are picked from a list, by their keys.
    pub options: Vec<(&'static str, Vec<String>)>,
}

pub type Read = Box<dyn FnOnce(&Workspace, &Cancel) -> Result<Previewed> + Send>;

pub struct Preview {
    /// The step that it stands beside.
    pub step: usize,
    /// The fields that it depends on, and what they held when it was last read.
    keys: Vec<&'static str>,
    read_for: Option<Vec<String>>,
    pub shown: Option<Result<Previewed>>,
    read: Box<dyn Fn(&Values) -> Read>,
    slot: Slot,
}

impl Preview {
    pub fn new(step: usize, keys: Vec<&'static str>, read: impl Fn(&Values) -> Read + 'static) -> Self {
        Self { step, keys, read_for: None, shown: None, read: Box::new(read), slot: Slot::default() }
    }

    /// Reads again if anything that it depends on has changed, or if it is told to.
    pub fn refresh(&mut self, values: &Values, anyway: bool, context: &mut Context) {
        let wanted = Some(self.keys.iter().map(|key| values.get(key).to_owned()).collect());
        if std::mem::replace(&mut self.read_for, wanted.clone()) != wanted || anyway {
            self.slot.start(context, (self.read)(values), context.reply(Form::show_preview));
        }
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
            _ if self.slot.is_busy() => ("Reading…".into(), theme::DIM),
            None => return,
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
