//! A dialog that shows a page of text.

use ratatui::{
    Frame,
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use super::{
    grid,
    keys::Input,
    list::Cursor,
    screen::{Action, Screen, View},
    text, theme,
};
use crate::{
    query::Table,
    tui::context::{Context, Outside, Tone},
};

/// Paragraphs, each in its style.
pub type Prose = Vec<(String, Style)>;

pub(super) fn wrapped(prose: &Prose, width: u16) -> Vec<Line<'static>> {
    prose
        .iter()
        .flat_map(|(paragraph, style)| {
            text::wrap(if paragraph.is_empty() { " " } else { paragraph }, width, *style)
        })
        .collect()
}

pub fn copy(table: &Table, row: usize, column: usize, context: &mut Context) {
    context.outside(Outside::Copy(table.columns[column].get(row).to_string()));
    context.say(Tone::Good, format!("Copied {}", table.fields[column].name));
}

pub struct Page {
    title: String,
    /// Each paragraph has a label to its left, which may be empty.
    entries: Vec<(String, String, Style)>,
    /// The lines, and the width that they were broken for.
    lines: (u16, Vec<Line<'static>>),
    top: Cursor,
    height: usize,
}

impl Page {
    const LONGEST_VALUE: usize = 64 << 10;

    pub fn new(title: impl Into<String>, entries: Vec<(String, String, Style)>) -> Self {
        Self { title: title.into(), entries, lines: (0, Vec::new()), top: Cursor::default(), height: 0 }
    }

    /// One row of a table, with each value in full.
    pub fn of_row(table: &Table, row: usize) -> Self {
        let entry = |at: usize| {
            let value = table.columns[at].get(row);
            let ((short, style), whole) = (grid::show(value), value.to_string());
            (
                table.fields[at].name.clone(),
                if whole.is_empty() {
                    short
                } else {
                    whole[..whole.floor_char_boundary(Self::LONGEST_VALUE)].into()
                },
                style,
            )
        };
        Self::new(
            table.columns.first().map(|column| grid::show(column.get(row)).0).unwrap_or_default(),
            (0..table.columns.len()).map(entry).collect(),
        )
    }

    fn broken(&self, width: u16) -> Vec<Line<'static>> {
        let labels =
            text::widest(self.entries.iter().map(|(label, ..)| label), 0, usize::from(width) / 3) + 2;
        let lines_of = |(label, value, style): &(String, String, Style)| {
            let lines =
                text::wrap(value, width.saturating_sub(labels as u16), theme::PLAIN).into_iter().enumerate();
            lines
                .map(|(at, line)| {
                    Line::from(vec![
                        text::cell(if at == 0 { label } else { "" }, labels, theme::STRONG),
                        Span::styled(line.to_string(), *style),
                    ])
                })
                .collect::<Vec<_>>()
        };
        self.entries.iter().flat_map(lines_of).collect()
    }
}

impl Screen for Page {
    const ACTIONS: &'static [Action<Self>] =
        &[Action::new(&["enter"], "Close", |_: &mut Self, context| context.close())];
}

impl View for Page {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn width(&self) -> u16 {
        (text::widest(self.entries.iter().map(|(label, ..)| label), 0, 30)
            + text::widest(self.entries.iter().map(|(_, value, _)| value), 44, 90)
            + 2) as u16
    }

    fn height(&self, width: u16) -> u16 {
        (if self.lines.0 == width { self.lines.1.len() } else { self.broken(width).len() }).min(1000) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        if self.lines.0 != area.width {
            self.lines = (area.width, self.broken(area.width));
        }
        self.height = area.height.into();
        self.top.window(self.lines.1.len().saturating_sub(self.height) + 1, self.height);
        text::draw_lines(frame, area, self.lines.1.iter().skip(self.top.at).cloned());
        if self.top.at + self.height < self.lines.1.len() {
            frame.render_widget(
                Line::from(Span::styled(" more ▼", theme::ACCENT)).right_aligned(),
                text::take_last_rows(&mut area, 1),
            );
        }
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.top.navigate(input, self.lines.1.len().saturating_sub(self.height) + 1, false);
    }
}
