//! Rows and columns with a cursor. It draws only what is in view, from whatever part is at hand.

use ratatui::{
    Frame,
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use super::{keys::Input, list::Cursor, text, theme};
use crate::{data::Value, query::Table};

const WIDEST: usize = 40;
const GAP: usize = 2;
const NULL: &str = "∅";

#[derive(Default)]
pub struct Grid {
    pub rows: Cursor,
    pub column: usize,
    /// The first column in view after the first, which stays put.
    left: usize,
    /// They only grow, so that scrolling doesn't make the columns jump.
    widths: Vec<usize>,
}

/// Some rows of `total`, from position `start`.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub table: &'a Table,
    pub start: usize,
    pub total: usize,
}

impl<'a> From<&'a Table> for Part<'a> {
    fn from(table: &'a Table) -> Self {
        Self { table, start: 0, total: table.rows }
    }
}

impl Part<'_> {
    /// Where a row is in the table, if it is there.
    pub fn locate(&self, row: usize) -> Option<usize> {
        row.checked_sub(self.start).filter(|row| *row < self.table.rows)
    }
}

/// Null and empty text each look like nothing else.
pub fn show(value: Value<'_>) -> (String, Style) {
    match value {
        Value::Null => (NULL.into(), theme::DIM),
        Value::Text("") => ("\"\"".into(), theme::DIM),
        Value::Text(text) | Value::Json(text) => {
            (text[..text.floor_char_boundary(4096)].into(), theme::PLAIN)
        }
        other => (other.to_string(), theme::PLAIN),
    }
}

impl Grid {
    pub fn input(&mut self, input: &Input, part: Part<'_>) {
        let last = part.table.fields.len().saturating_sub(1);
        match input.name() {
            "left" | "h" => self.column = self.column.saturating_sub(1),
            "right" | "l" => self.column = last.min(self.column + 1),
            "0" | "^" => self.column = 0,
            "$" => self.column = last,
            _ => _ = self.rows.navigate(input, part.total, false),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, part: Part<'_>, focused: bool) {
        let (table, width) = (part.table, usize::from(area.width));
        let Some(last) = table.columns.len().checked_sub(1) else { return };
        let window = self.rows.window(part.total, usize::from(area.height).saturating_sub(1));
        self.column = self.column.min(last);
        self.widths.resize(last + 1, 0);
        let widths = &mut self.widths;
        let cell = |row, column: usize| {
            part.locate(row).map_or(("…".into(), theme::DIM), |row| show(table.columns[column].get(row)))
        };
        let mut measure = |column: usize| {
            let texts =
                window.clone().map(|row| cell(row, column).0).chain([table.fields[column].name.clone()]);
            // The last column can have whatever is left.
            let most = if column == last { width } else { WIDEST.min(width * 2 / 5) };
            widths[column] = text::widest(texts, widths[column], most);
            widths[column] + GAP
        };
        let room = width.saturating_sub(measure(0));
        let mut used = 0;
        let fitting = (1..=self.column).rev().take_while(|&column| {
            used += measure(column);
            used <= room + GAP
        });
        self.left = self.left.min(self.column).max(fitting.last().unwrap_or(self.column)).max(1);
        let (mut shown, mut left_over) = (Vec::new(), width);
        let mut columns = std::iter::once(0).chain(self.left..=last).peekable();
        while let Some(column) = columns.next_if(|_| left_over > 3) {
            let own = (measure(column) - GAP).min(left_over);
            shown.push((column, own));
            left_over = left_over.saturating_sub(own + GAP);
        }
        let line = |cells: &dyn Fn(usize) -> (String, Style)| -> Line<'static> {
            let span = |&(column, width): &(usize, usize)| {
                let (text, style) = cells(column);
                let text = if table.fields[column].ty.is_number() {
                    text::pad_left(&text, width)
                } else {
                    text::pad(&text, width)
                };
                [Span::styled(text, style), Span::raw(" ".repeat(GAP))]
            };
            shown.iter().flat_map(span).collect()
        };
        let header = line(&|column| {
            (
                table.fields[column].name.clone(),
                if focused && column == self.column { theme::FOCUS } else { theme::STRONG },
            )
        });
        let row = |row: usize| {
            line(&|column| match (cell(row, column), focused && row == self.rows.at) {
                ((text, _), true) if column == self.column => (text, theme::SELECTED),
                ((text, style), true) => (text, style.patch(theme::ACCENT)),
                (plain, false) => plain,
            })
        };
        text::draw_lines(frame, area, std::iter::once(header).chain(window.map(row)));
        if columns.peek().is_some()
            || shown.last().is_some_and(|&(column, width)| width < self.widths[column])
        {
            frame.render_widget(
                Line::styled(" ›", theme::ACCENT).right_aligned(),
                Rect {
                    x: area.right().saturating_sub(2),
                    width: area.width.min(2),
                    height: area.height.min(1),
                    ..area
                },
            );
        }
    }
}
