//! Dialogs that only show: a table with some lines above it, and a page of text.

use ratatui::{
    Frame,
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use super::{
    grid::{self, Grid},
    keys::Input,
    list::Cursor,
    screen::{Action, Screen, View, require},
    text, theme,
};
use crate::{
    data::words,
    query::Table,
    tui::context::{Context, Outside, Tone},
};

/// Paragraphs, each in its style.
pub type Prose = Vec<(String, Style)>;

fn wrapped(prose: &Prose, width: u16) -> Vec<Line<'static>> {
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

type OpenRow = Box<dyn Fn(usize, &mut Context)>;

/// What a table is about, and so what can be done with its rows.
pub trait About: Sized + 'static {
    const ACTIONS: &'static [Action<TableView<Self>>] = &[TableView::OPEN, TableView::COPY];

    /// The table has opened, or the workspace's state has changed.
    fn changed(_: &mut TableView<Self>, _: &mut Context) {}
}

impl About for () {}

pub struct TableView<T = ()> {
    pub about: T,
    title: String,
    above: Prose,
    table: Table,
    grid: Grid,
    /// What a row leads to.
    leads_to: Option<OpenRow>,
}

impl TableView {
    pub fn new(title: impl Into<String>, above: Prose, table: Table) -> Self {
        Self::about((), title, above, table)
    }
}

impl<T: About> TableView<T> {
    pub const OPEN: Action<Self> =
        Action::new(&["enter"], "Open the row", |view: &mut Self, context| match &view.leads_to {
            Some(open) => open(view.row(), context),
            None => context.open(Page::of_row(&view.table, view.row())),
        })
        .footer("open")
        .needs(Self::has_rows);
    pub const COPY: Action<Self> = Action::new(&["y"], "Copy the cell", |view: &mut Self, context| {
        copy(&view.table, view.row(), view.grid.column, context)
    })
    .footer("copy")
    .needs(Self::has_rows);

    pub fn about(about: T, title: impl Into<String>, above: Prose, table: Table) -> Self {
        Self { about, title: title.into(), above, table, grid: Grid::default(), leads_to: None }
    }

    pub fn leading_to(self, open: impl Fn(usize, &mut Context) + 'static) -> Self {
        Self { leads_to: Some(Box::new(open)), ..self }
    }

    pub fn row(&self) -> usize {
        self.grid.rows.at
    }

    pub fn has_rows(&self, _: &Context) -> Result<(), &'static str> {
        require(self.table.rows > 0 && !self.table.columns.is_empty(), "there are no rows")
    }

    pub fn show(&mut self, above: Prose, table: Table) {
        (self.grid.rows.at, self.above, self.table) =
            (self.row().min(table.rows.saturating_sub(1)), above, table);
    }
}

impl<T: About> Screen for TableView<T> {
    const ACTIONS: &'static [Action<Self>] = T::ACTIONS;

    fn opened(&mut self, context: &mut Context) {
        T::changed(self, context);
    }
}

impl<T: About> View for TableView<T> {
    fn changed(&mut self, context: &mut Context) {
        T::changed(self, context);
    }

    fn title(&self) -> String {
        format!("{} · {}", self.title, words::count(self.table.rows, "row"))
    }

    fn width(&self) -> u16 {
        160
    }

    fn height(&self, width: u16) -> u16 {
        (wrapped(&self.above, width).len() + self.table.rows + 2).clamp(5, 1000) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let mut above = wrapped(&self.above, area.width);
        above.truncate(usize::from(area.height).saturating_sub(2 + self.table.rows.min(6)));
        above.extend((!above.is_empty()).then(Line::default));
        text::put_lines(frame, &mut area, above);
        self.grid.draw(frame, area, (&self.table).into(), true);
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.grid.input(input, (&self.table).into());
    }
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

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, _: &Context) {
        if self.lines.0 != area.width {
            self.lines = (area.width, self.broken(area.width));
        }
        self.height = area.height.into();
        self.top.window(self.lines.1.len().saturating_sub(self.height) + 1, self.height);
        text::draw_lines(frame, area, self.lines.1.iter().skip(self.top.at).cloned());
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.top.navigate(input, self.lines.1.len().saturating_sub(self.height) + 1, false);
    }
}
