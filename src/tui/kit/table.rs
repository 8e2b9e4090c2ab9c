//! A dialog that shows a table, with some lines above it. Its rows can be filtered and sorted.

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
};

use super::{
    grid::{self, Grid, HasGrid},
    keys::Input,
    line::LineInput,
    profile,
    screen::{Action, Screen, View, require},
    text,
    viewer::{Page, Prose, copy, wrapped},
};
use crate::{
    data::words,
    query::{Profile, Table},
    tui::context::Context,
};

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
    /// The rows that pass the filter, in order: where each is in `table`, and the rows themselves.
    listed: (Vec<u32>, Table),
    filter: LineInput,
    is_filtering: bool,
    /// A column, and whether it is from the largest down.
    order: Option<(usize, bool)>,
    grid: Grid,
    caret: Option<Position>,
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
        let mut view = Self {
            about,
            title: title.into(),
            above,
            table,
            listed: Default::default(),
            filter: LineInput::default(),
            is_filtering: false,
            order: None,
            grid: Grid::default(),
            caret: None,
            leads_to: None,
        };
        view.list();
        view
    }

    pub fn leading_to(self, open: impl Fn(usize, &mut Context) + 'static) -> Self {
        Self { leads_to: Some(Box::new(open)), ..self }
    }

    /// The selected row's place in the table as it was given.
    pub fn row(&self) -> usize {
        self.listed.0.get(self.grid.rows.at).map_or(0, |row| *row as usize)
    }

    pub fn has_rows(&self, _: &Context) -> Result<(), &'static str> {
        require(!self.listed.0.is_empty() && !self.table.columns.is_empty(), "there are no rows")
    }

    /// For an action on all rows, which must not reach any that are out of sight.
    pub fn shows_all(&self, context: &Context) -> Result<(), &'static str> {
        self.has_rows(context).and(require(self.listed.0.len() == self.table.rows, "clear the filter first"))
    }

    pub fn show(&mut self, above: Prose, table: Table) {
        (self.above, self.table) = (above, table);
        self.list();
    }

    fn list(&mut self) {
        let (table, sought) = (&self.table, self.filter.value().to_lowercase());
        let mut rows = match self.order.filter(|(column, _)| *column < table.columns.len()) {
            Some((column, descending)) => table.order_by(column, descending),
            None => (0..table.rows as u32).collect(),
        };
        let mentions = |row: &u32| {
            table
                .columns
                .iter()
                .any(|column| column.get(*row as usize).to_string().to_lowercase().contains(&sought))
        };
        rows.retain(|row| sought.is_empty() || mentions(row));
        self.grid.rows.at = self.grid.rows.at.min(rows.len().saturating_sub(1));
        let shown = table.take(&rows);
        self.listed = (rows, shown);
    }

    fn has_filter(&self) -> bool {
        self.is_filtering || !self.filter.text().is_empty()
    }

    fn clear_filter(&mut self, _: &mut Context) {
        (self.filter, self.is_filtering) = Default::default();
        self.list();
    }

    fn sort(&mut self, _: &mut Context) {
        self.order = Some((self.grid.column, self.order == Some((self.grid.column, false))));
        self.grid.rows.at = 0;
        self.list();
    }
}

impl<T: About> HasGrid for TableView<T> {
    fn grid(&mut self) -> (&mut Grid, &Table) {
        (&mut self.grid, &self.table)
    }
}

impl<T: About> Screen for TableView<T> {
    const ACTIONS: &'static [Action<Self>] = T::ACTIONS;
    const SHARED: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Keep the filter", |view: &mut Self, _| view.is_filtering = false)
            .footer("keep")
            .when(|view, _| view.is_filtering),
        Action::new(&["esc"], "Clear the filter", Self::clear_filter).when(|view, _| view.has_filter()),
        Action::new(&["/"], "Filter", |view: &mut Self, _| view.is_filtering = true)
            .footer("filter")
            .when(|view, _| !view.is_filtering),
        Action::new(&["s"], "Order by this column, or reverse it", Self::sort)
            .footer("sort")
            .when(|view, _| !view.is_filtering)
            .needs(Self::has_rows),
        Action::new(&["p"], "Profile of this column", |view: &mut Self, context| {
            profile::show(&Profile::of_table(&view.listed.1, view.grid.column), context)
        })
        .when(|view, _| !view.is_filtering)
        .needs(Self::has_rows),
        grid::wider(),
        grid::narrower(),
        grid::hide(),
        grid::unhide(),
    ];

    fn opened(&mut self, context: &mut Context) {
        T::changed(self, context);
    }

    fn has_only_shared(&self) -> bool {
        self.is_filtering
    }
}

impl<T: About> View for TableView<T> {
    fn changed(&mut self, context: &mut Context) {
        T::changed(self, context);
    }

    fn title(&self) -> String {
        let some = if self.has_filter() { format!("{} of ", self.listed.0.len()) } else { String::new() };
        format!("{} · {some}{}", self.title, words::count(self.table.rows, "row"))
    }

    fn width(&self) -> u16 {
        160
    }

    fn height(&self, width: u16) -> u16 {
        (wrapped(&self.above, width).len() + self.table.rows + 2 + usize::from(self.has_filter()))
            .clamp(5, 1000) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let mut above = wrapped(&self.above, area.width);
        above.truncate(usize::from(area.height).saturating_sub(2 + self.table.rows.min(6)));
        above.extend((!above.is_empty()).then(Line::default));
        text::put_lines(frame, &mut area, above);
        self.caret = match self.has_filter() {
            true => self.filter.draw_labelled(frame, &mut area, ("Filter", 8), self.is_filtering),
            false => None,
        };
        self.grid.draw(frame, area, (&self.listed.1).into(), true);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        if !self.is_filtering {
            self.grid.input(input, (&self.listed.1).into());
        } else if !self.grid.rows.navigate(input, self.listed.0.len(), true) && self.filter.input(input) {
            self.list();
        }
    }

    fn takes_text(&self) -> bool {
        self.is_filtering
    }

    fn opens_by_double_click(&self) -> bool {
        true
    }
}
