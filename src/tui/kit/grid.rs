//! Rows and columns with a cursor. It draws only what is in view, from whatever part is at hand.

use std::collections::{HashMap, HashSet};

use ratatui::{
    Frame,
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use super::{
    keys::Input,
    list::Cursor,
    screen::{Action, View},
    text, theme,
};
use crate::{
    data::Value,
    query::Table,
    tui::context::{Context, Tone},
};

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
    pub layout: Layout,
    /// The columns in view, with where each starts.
    drawn: Vec<(usize, u16)>,
}

/// What the user has done to columns, by their names.
#[derive(Default)]
pub struct Layout {
    pub hidden: HashSet<String>,
    widths: HashMap<String, usize>,
}

/// A screen whose columns can be resized and hidden.
pub trait HasGrid: View {
    fn grid(&mut self) -> (&mut Grid, &Table);
}

const fn column_action<S: HasGrid>(
    keys: &'static [&'static str],
    label: &'static str,
    run: fn(&mut S, &mut Context),
) -> Action<S> {
    Action::new(keys, label, run).when(|screen, _| !screen.takes_text())
}

fn resize<S: HasGrid>(screen: &mut S, cells: isize) {
    let (grid, table) = screen.grid();
    if let Some((field, usual)) = table.fields.get(grid.column).zip(grid.widths.get(grid.column)) {
        let width = grid.layout.widths.entry(field.name.clone()).or_insert(*usual);
        *width = width.saturating_add_signed(cells).clamp(4, 400);
    }
}

pub const fn wider<S: HasGrid>() -> Action<S> {
    column_action(&[">"], "Widen this column", |screen, _| resize(screen, 6))
}

pub const fn narrower<S: HasGrid>() -> Action<S> {
    column_action(&["<"], "Narrow this column", |screen, _| resize(screen, -6))
}

pub const fn hide<S: HasGrid>() -> Action<S> {
    column_action(&["-"], "Hide this column", |screen: &mut S, context| {
        let (grid, table) = screen.grid();
        match table.fields.get(grid.column).filter(|_| grid.column > 0) {
            Some(field) => {
                grid.layout.hidden.insert(field.name.clone());
                grid.column = grid.nearest(&grid.visible(table));
                context.say(Tone::Good, format!("Hid {}; + shows all columns again", field.name));
            }
            None => context.say(Tone::Warning, "The first column stays in view"),
        }
    })
}

pub const fn unhide<S: HasGrid>() -> Action<S> {
    column_action(&["+"], "Show all columns", |screen: &mut S, _| {
        let (grid, _) = screen.grid();
        (grid.left, grid.layout.hidden) = Default::default();
    })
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
        let visible = self.visible(part.table);
        let to = match (input, input.name()) {
            (_, "left" | "h") => visible.iter().rfind(|column| **column < self.column),
            (_, "right" | "l") => visible.iter().find(|column| **column > self.column),
            (_, "0" | "^") => visible.first(),
            (_, "$") => visible.last(),
            (Input::Click(place), _) if self.rows.navigate(input, part.total, false) => self
                .drawn
                .iter()
                .rfind(|(column, x)| *x <= place.x && visible.contains(column))
                .map(|(column, _)| column),
            _ => {
                self.rows.navigate(input, part.total, false);
                None
            }
        };
        self.column = to.copied().unwrap_or(self.column);
    }

    fn visible(&self, table: &Table) -> Vec<usize> {
        (0..table.columns.len())
            .filter(|&at| at == 0 || !self.layout.hidden.contains(&table.fields[at].name))
            .collect()
    }

    fn nearest(&self, visible: &[usize]) -> usize {
        visible.iter().find(|column| **column >= self.column).or(visible.last()).copied().unwrap_or(0)
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, part: Part<'_>, focused: bool) {
        let (table, width) = (part.table, usize::from(area.width));
        let visible = self.visible(table);
        let Some(&last) = visible.last() else { return };
        let mut body = area;
        text::take_rows(&mut body, 1);
        let window = self.rows.window_in(part.total, body);
        self.column = self.nearest(&visible);
        self.widths.resize(table.columns.len(), 0);
        let (widths, chosen) = (&mut self.widths, &self.layout.widths);
        let cell = |row, column: usize| {
            part.locate(row).map_or(("…".into(), theme::DIM), |row| show(table.columns[column].get(row)))
        };
        let mut measure = |column: usize| {
            let texts =
                window.clone().map(|row| cell(row, column).0).chain([table.fields[column].name.clone()]);
            // The last column can have whatever is left.
            let most = if column == last { width } else { WIDEST.min(width * 2 / 5) };
            widths[column] = chosen
                .get(&table.fields[column].name)
                .copied()
                .unwrap_or_else(|| text::widest(texts, widths[column], most));
            widths[column] + GAP
        };
        let room = width.saturating_sub(measure(0));
        let mut used = 0;
        let fitting = visible[1..].iter().copied().filter(|&column| column <= self.column).rev().take_while(
            |&column| {
                used += measure(column);
                used <= room + GAP
            },
        );
        self.left = self.left.min(self.column).max(fitting.last().unwrap_or(self.column)).max(1);
        let (mut shown, mut left_over) = (Vec::new(), width);
        let mut columns =
            visible.iter().copied().filter(|&column| column == 0 || column >= self.left).peekable();
        self.drawn.clear();
        while let Some(column) = columns.next_if(|_| left_over > 3) {
            let own = (measure(column) - GAP).min(left_over);
            shown.push((column, own));
            self.drawn.push((column, area.x + (width - left_over) as u16));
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
