//! View Data: a grid that reads only the records around those on the screen.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
};

use super::why;
use crate::{
    cluster::Gathered,
    data::{self, Result, words},
    engine::table::VirtualTable,
    expr::syntax,
    model::{META_UPDATED, names},
    parallel::Cancel,
    query::{self, Query, Reading, Records, Table},
    tui::{
        context::{Context, Message, Slot, Tone},
        kit::{
            completion::Completion,
            form::{Field, Form},
            grid::{self, Grid, HasGrid, Part},
            keys::Input,
            line::LineInput,
            profile,
            screen::{Action, Screen, View, require},
            text, theme, viewer,
        },
    },
    workspace::Workspace,
};

/// Records read at a time: a few screens' worth.
const PAGE: usize = 400;
const LABELS: [(&str, &str); 3] = [
    ("Filter", "all records; or a condition on their fields"),
    ("Include", "all fields"),
    ("Order by", "id"),
];
const FILTER: usize = 0;
const INCLUDE: usize = 1;
const ORDER: usize = 2;

/// A query that has been counted, and can be read from any position.
enum Pages {
    Stored(Box<query::View>),
    Virtual(Box<VirtualTable>, u64),
}

impl Pages {
    fn count(&self) -> u64 {
        match self {
            Self::Stored(view) => view.count,
            Self::Virtual(_, count) => *count,
        }
    }
}

pub struct DataView {
    /// Or the collection, if it is a virtual table.
    entity: String,
    is_virtual: bool,
    /// What Spark wrote, if that is shown in place of the stored records.
    result: Option<Arc<Gathered>>,
    fields: Vec<data::Field>,
    inputs: [LineInput; 3],
    /// The input that is being typed in.
    editing: Option<usize>,
    completion: Completion,
    query: Query,
    /// The state of the entity that is shown: its records' version, and the definitions'.
    version: (Option<u64>, u64),
    /// None while the records are being counted.
    view: Option<Arc<Pages>>,
    percent: Arc<AtomicU64>,
    page: (usize, Table),
    grid: Grid,
    /// Whether the last key asked for the end, before it was known where that is.
    seeks_end: bool,
    /// Whether it keeps to the newest records.
    follows: bool,
    counting: Slot,
    paging: Slot,
    caret: Option<Position>,
}

pub fn open(entity: &str, context: &mut Context) {
    show(entity, None, None, context);
}

pub fn open_result(entity: &str, result: Gathered, context: &mut Context) {
    show(entity, None, Some(Arc::new(result)), context);
}

pub fn open_virtual(collection: &str, fields: Vec<data::Field>, context: &mut Context) {
    show(collection, Some(fields), None, context);
}

fn show(
    entity: &str,
    virtual_fields: Option<Vec<data::Field>>,
    result: Option<Arc<Gathered>>,
    context: &mut Context,
) {
    let input = |(_, ghost): (&str, &str)| {
        let mut input = LineInput::default();
        input.ghost = if virtual_fields.is_some() && ghost == "id" { "its key" } else { ghost }.into();
        input
    };
    context.open(DataView {
        entity: entity.into(),
        result,
        inputs: LABELS.map(input),
        is_virtual: virtual_fields.is_some(),
        fields: virtual_fields.unwrap_or_default(),
        editing: None,
        completion: Completion::default(),
        query: Query::default(),
        version: (None, 0),
        view: None,
        percent: Arc::default(),
        page: Default::default(),
        grid: Grid::default(),
        seeks_end: false,
        follows: false,
        counting: Slot::default(),
        paging: Slot::default(),
        caret: None,
    });
}

impl DataView {
    fn part(&self) -> Part<'_> {
        Part {
            table: &self.page.1,
            start: self.page.0,
            total: self.view.as_ref().map_or(self.page.0 + self.page.1.rows, |view| view.count() as usize),
        }
    }

    fn reader(&self) -> impl Fn(&Workspace, &Query) -> Result<Reading> + use<> {
        let (entity, result) = (self.entity.clone(), self.result.clone());
        move |workspace, query| {
            result
                .as_ref()
                .map_or_else(|| workspace.query(&entity, query), |result| result.query(&entity, query))
        }
    }

    fn is_stored(&self) -> bool {
        !self.is_virtual && self.result.is_none()
    }

    fn selected(&self) -> Option<usize> {
        self.part().locate(self.grid.rows.at)
    }

    /// Counts the records and notes where they are. In id order the first of them show meanwhile.
    fn load(&mut self, context: &mut Context) {
        let (entity, query, percent, messages) =
            (self.entity.clone(), self.query.clone(), Arc::new(AtomicU64::new(0)), context.messages.clone());
        self.percent = percent.clone();
        let (limit, is_virtual, records) =
            (self.follows.then_some(PAGE as u64), self.is_virtual, self.reader());
        let count = move |workspace: &Workspace, cancel: &Cancel| {
            if is_virtual {
                let table = workspace.virtual_table(&entity, &query, cancel)?;
                return table.count(cancel).map(|count| Pages::Virtual(Box::new(table), count));
            }
            query::View::of(&records(workspace, &Query { limit, ..query })?, cancel, &mut |done| {
                if percent.swap((done * 100.0) as u64, Ordering::Relaxed) != (done * 100.0) as u64 {
                    let _ = messages.send(Message::Redraw);
                }
            })
            .map(|view| Pages::Stored(Box::new(view)))
        };
        self.counting.start(
            context,
            count,
            context.reply(|dialog: &mut Self, view: Result<Pages>, context| match view {
                Ok(view) => {
                    let wanted =
                        if std::mem::take(&mut dialog.seeks_end) { usize::MAX } else { dialog.grid.rows.at };
                    dialog.grid.rows.at = wanted.min(view.count().saturating_sub(1) as usize);
                    dialog.view = Some(Arc::new(view));
                    dialog.fetch(context);
                    dialog.changed(context);
                }
                Err(error) => context.refuse(error),
            }),
        );
        if self.view.is_none() && self.query.order_by.is_none() {
            self.fetch(context);
            // With a filter, even the first records can take a whole pass to find.
            if self.query.filter.is_none() && !self.is_virtual {
                context.hold_keys();
            }
        }
    }

    /// Reads the records around the cursor.
    fn fetch(&mut self, context: &mut Context) {
        let (entity, query, view) = (self.entity.clone(), self.query.clone(), self.view.clone());
        let start = view.as_ref().map_or(0, |_| self.grid.rows.at.saturating_sub(PAGE / 2));
        let (is_virtual, records) = (self.is_virtual, self.reader());
        let read = move |workspace: &Workspace, cancel: &Cancel| match view.as_deref() {
            Some(Pages::Stored(view)) => view.page(&records(workspace, &query)?, start as u64, PAGE),
            Some(Pages::Virtual(table, _)) => table.page(start as u64, PAGE, cancel),
            None if is_virtual => workspace.virtual_table(&entity, &query, cancel)?.page(0, PAGE, cancel),
            None => records(workspace, &Query { limit: Some(PAGE as u64), ..query })?.collect(cancel),
        };
        self.paging.start(
            context,
            read,
            context.reply(move |dialog: &mut Self, page: Result<Table>, context| match page {
                Ok(page) => {
                    let was_whole = page.rows == PAGE || start + page.rows >= dialog.part().total;
                    dialog.page = (start, page);
                    was_whole.then(|| dialog.keep_up(context));
                }
                Err(error) => context.refuse(error),
            }),
        );
    }

    /// Reads on before the screen gets to the end of what is at hand.
    fn keep_up(&mut self, context: &mut Context) {
        let (part, at) = (self.part(), self.grid.rows.at);
        let around = [at.saturating_sub(PAGE / 4), (at + PAGE / 4).min(part.total.saturating_sub(1))];
        if self.view.is_some()
            && part.total > 0
            && around.iter().any(|row| part.locate(*row).is_none())
            && !self.paging.is_busy()
        {
            self.fetch(context);
        }
    }

    /// The query as it is typed, or which input is wrong and why.
    fn typed(&self) -> Result<Query, (usize, String)> {
        let [filter, include, order] = self.inputs.each_ref().map(LineInput::value);
        let include: Vec<String> = names::listed(include).collect();
        let (order, descending) = match order.rsplit_once(' ').unwrap_or(("", order)) {
            (field, direction) if direction.eq_ignore_ascii_case("desc") => (field.trim(), true),
            (field, direction) if direction.eq_ignore_ascii_case("asc") => (field.trim(), false),
            _ => (order, false),
        };
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        given(filter)
            .map(|text| Query::check_filter(&text, &self.fields))
            .transpose()
            .map_err(|mistake| (FILTER, mistake.message))?;
        include
            .iter()
            .try_for_each(|name| Query::check_field(name, &self.fields))
            .map_err(|why| (INCLUDE, why))?;
        given(order)
            .map(|name| Query::check_field(&name, &self.fields))
            .transpose()
            .map_err(|why| (ORDER, why))?;
        Ok(Query { filter: given(filter), include, order_by: given(order), descending, limit: None }).map(
            |query| {
                if self.follows {
                    Query { order_by: Some(META_UPDATED.into()), descending: true, ..query }
                } else {
                    query
                }
            },
        )
    }

    fn apply(&mut self, context: &mut Context) {
        self.completion = Completion::default();
        match self.typed() {
            Ok(query) => {
                let column = if query.include == self.query.include { self.grid.column } else { 0 };
                let layout = std::mem::take(&mut self.grid).layout;
                (self.query, self.editing, self.view, self.page) = (query, None, None, Default::default());
                (self.grid.column, self.grid.layout) = (column, layout);
                self.paging.stop();
                self.load(context);
            }
            Err((wrong, _)) => self.editing = Some(wrong),
        }
    }

    fn edit(&mut self, input: Option<usize>) {
        (self.editing, self.completion) = (input, Completion::default());
    }

    /// Puts back what the records on the screen were read by.
    fn revert(&mut self, _: &mut Context) {
        let Query { filter, include, order_by, descending, .. } = self.query.clone();
        let order = format!("{}{}", order_by.unwrap_or_default(), if descending { " desc" } else { "" });
        self.inputs
            .iter_mut()
            .zip([filter.unwrap_or_default(), include.join(", "), order])
            .for_each(|(input, text)| input.replace(text.trim()));
        self.edit(None);
    }

    fn sort_by_column(&mut self, context: &mut Context) {
        let name = &self.page.1.fields[self.grid.column].name;
        self.follows = false;
        let again = self.query.order_by.as_deref() == Some(name) && !self.query.descending;
        self.inputs[ORDER].replace(&format!("{name}{}", if again { " desc" } else { "" }));
        self.apply(context);
    }

    fn complete(&mut self, _: &mut Context) {
        if let Some((input, chosen)) = self.editing.zip(self.completion.chosen()) {
            self.inputs[input].insert(self.completion.typed, &chosen.text, chosen.back);
        }
        self.completion = Completion::default();
    }

    fn id(&self, row: usize) -> String {
        self.page.1.columns[0].get(row).to_string()
    }

    fn erase(&mut self, context: &mut Context) {
        let (entity, Some(id)) = (self.entity.clone(), self.selected().map(|row| self.id(row))) else {
            return;
        };
        let note = format!(
            "{id} goes for good, with its history and its rejects. No undo brings it back. The store is rewritten, so nothing else may be using it."
        );
        let typed = Field::text("word", "Type erase", "")
            .check(|typed| (typed == "erase").then_some(()).ok_or_else(|| "type erase to confirm".into()));
        context.open(Form::new(
            format!("Erase from {entity}?"),
            vec![Field::note("", &note), typed],
            "Erase",
            move |_, context| {
                let (entity, id) = (entity.clone(), id.clone());
                context.await_work(
                    "Rewriting the store…",
                    move |workspace, _| workspace.erase(&entity, &id, false),
                    |erased, context| {
                        context.say(
                            Tone::Good,
                            format!(
                                "Erased {} and {}",
                                words::count(erased.rows, "stored row"),
                                words::count(erased.rejects, "reject")
                            ),
                        );
                        context.close();
                        context.refresh();
                    },
                );
            },
        ));
    }

    fn browsing(&self, _: &Context) -> bool {
        self.editing.is_none()
    }

    fn browsing_stored(&self, _: &Context) -> bool {
        self.editing.is_none() && self.is_stored()
    }

    fn has_record(&self, _: &Context) -> Result<(), &'static str> {
        require(self.selected().is_some(), "no record is selected")
    }
}

impl Screen for DataView {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["tab"], "Complete", Self::complete)
            .footer("complete")
            .when(|view, _| view.completion.is_open()),
        Action::new(&["down"], "Next suggestion", |view: &mut Self, _| view.completion.step(true))
            .when(|view, _| view.completion.is_open()),
        Action::new(&["up"], "Previous suggestion", |view: &mut Self, _| view.completion.step(false))
            .when(|view, _| view.completion.is_open()),
        Action::new(&["enter", "ctrl-s"], "Apply", Self::apply)
            .footer("apply")
            .when(|view, _| view.editing.is_some()),
        Action::new(&["tab"], "Next input", |view: &mut Self, _| {
            view.edit(view.editing.map_or(Some(FILTER), |at| Some(at + 1).filter(|next| *next <= ORDER)))
        })
        .when(|view, _| !view.completion.is_open()),
        Action::new(&["shift-tab"], "Previous input", |view, _| {
            view.edit(view.editing.map_or(Some(ORDER), |at| at.checked_sub(1)))
        }),
        Action::new(&["esc"], "Back to the records, as they are", Self::revert)
            .when(|view, _| view.editing.is_some()),
        Action::new(&["enter"], "Open the record", |view: &mut Self, context| match view.selected() {
            Some(row) if !view.is_stored() => context.open(viewer::Page::of_row(&view.page.1, row)),
            Some(row) => why::record(&view.entity, &view.id(row), context),
            None => {}
        })
        .footer("open")
        .when(Self::browsing)
        .needs(Self::has_record),
        Action::new(&["w"], "Why it has this value", |view: &mut Self, context| {
            view.selected().into_iter().for_each(|row| {
                why::cell(&view.entity, &view.id(row), &view.page.1.fields[view.grid.column].name, context)
            })
        })
        .footer("why")
        .when(Self::browsing_stored)
        .needs(Self::has_record),
        Action::new(&["C"], "Conflicts", |view: &mut Self, context| why::conflicts(&view.entity, context))
            .when(Self::browsing_stored),
        Action::new(&["X"], "Erase the record for good", Self::erase)
            .when(Self::browsing_stored)
            .needs(Self::has_record),
        Action::new(&["/", "f"], "Filter", |view: &mut Self, _| view.edit(Some(FILTER)))
            .footer("filter")
            .when(Self::browsing),
        Action::new(&["i"], "Include", |view: &mut Self, _| view.edit(Some(INCLUDE)))
            .footer("include")
            .when(Self::browsing),
        Action::new(&["o"], "Order by", |view: &mut Self, _| view.edit(Some(ORDER)))
            .footer("order by")
            .when(Self::browsing),
        Action::new(&["x"], "Stop counting", |view: &mut Self, _| {
            _ = (view.counting.stop(), view.paging.stop())
        })
        .footer("stop")
        .when(|view, _| view.editing.is_none() && view.counting.is_busy()),
        Action::new(&["s"], "Order by this column, or reverse it", Self::sort_by_column)
            .footer("sort")
            .when(Self::browsing)
            .needs(Self::has_record),
        Action::new(&["y"], "Copy the cell", |view: &mut Self, context| {
            view.selected()
                .into_iter()
                .for_each(|row| viewer::copy(&view.page.1, row, view.grid.column, context))
        })
        .footer("copy")
        .when(Self::browsing)
        .needs(Self::has_record),
        Action::new(&["F"], "Follow new records, or stop following", |view: &mut Self, context| {
            view.follows ^= true;
            view.apply(context);
        })
        .footer("follow")
        .when(Self::browsing_stored),
        Action::new(&["f5"], "Query it again", Self::load).footer("refresh").when(|view, _| view.is_virtual),
        Action::new(&["e"], "Export", |view: &mut Self, context| {
            let (mut query, hidden) = (view.query.clone(), &view.grid.layout.hidden);
            if !hidden.is_empty() {
                query.include = view
                    .page
                    .1
                    .fields
                    .iter()
                    .map(|field| field.name.clone())
                    .filter(|name| !hidden.contains(name))
                    .collect();
            }
            super::export::open(&view.entity, view.is_virtual, query, context)
        })
        .footer("export")
        .when(|view, _| view.editing.is_none() && view.result.is_none()),
        Action::new(&["p"], "Profile of this column", |view: &mut Self, context| {
            let (entity, filter) = (view.entity.clone(), view.query.filter.clone());
            let field = view.page.1.fields[view.grid.column].name.clone();
            context.await_work(
                "Reading the column… Ctrl-C gives up",
                move |workspace, cancel| workspace.profile(&entity, &field, filter, cancel),
                |found, context| profile::show(&found, context),
            );
        })
        .footer("profile")
        .when(Self::browsing_stored)
        .needs(Self::has_record),
        grid::wider(),
        grid::narrower(),
        grid::hide(),
        grid::unhide(),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.changed(context);
    }
}

impl HasGrid for DataView {
    fn grid(&mut self) -> (&mut Grid, &Table) {
        (&mut self.grid, &self.page.1)
    }
}

impl View for DataView {
    fn title(&self) -> String {
        let count = match &self.view {
            _ if self.follows => "following, the newest first".into(),
            Some(view) if view.count() > 0 => format!(
                "record {} of {}",
                words::grouped(self.grid.rows.at as u64 + 1),
                words::grouped(view.count())
            ),
            Some(_) => "0 records".into(),
            None if self.counting.is_busy() => format!("reading… {}%", self.percent.load(Ordering::Relaxed)),
            None => "stopped".into(),
        };
        format!("{}{} · {count}", self.entity, if self.result.is_some() { ", from Spark" } else { "" })
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let whole = area;
        let mut draw = |at: usize, area: &mut Rect| {
            self.inputs[at].draw_labelled(frame, area, (LABELS[at].0, 10), self.editing == Some(at))
        };
        let filter = draw(FILTER, &mut area);
        let mut right = text::take_rows(&mut area, 1);
        let mut left = text::take_cells(&mut right, usize::from(whole.width) * 3 / 5);
        text::take_cells(&mut right, 2);
        self.caret = filter.or(draw(INCLUDE, &mut left)).or(draw(ORDER, &mut right));
        let below = match self.typed() {
            Err((at, why)) => {
                Line::styled(text::fit(&format!("✗ {}: {why}", LABELS[at].0), area.width.into()), theme::BAD)
            }
            Ok(query) if query != self.query => Line::styled(
                format!(
                    "Enter in one of these applies it.{}",
                    if self.editing == Some(ORDER) { " Add desc to reverse the order." } else { "" }
                ),
                theme::DIM,
            ),
            Ok(_) => Line::styled("─".repeat(area.width.into()), theme::DIM),
        };
        text::put_lines(frame, &mut area, vec![below]);
        let part = Part { table: &self.page.1, start: self.page.0, total: self.part().total };
        self.grid.draw(frame, area, part, self.editing.is_none());
        if self.view.as_ref().is_some_and(|view| view.count() == 0) {
            text::take_rows(&mut area, 2);
            text::put_lines(
                frame,
                &mut area,
                vec![Line::styled("No records to display.", theme::DIM).centered()],
            );
        }
        self.caret.into_iter().for_each(|caret| self.completion.draw(frame, whole, caret));
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        self.seeks_end = self.view.is_none() && self.editing.is_none() && (input.is("G") || input.is("end"));
        let Some(at) = self.editing else {
            self.grid
                .input(input, Part { table: &self.page.1, start: self.page.0, total: self.part().total });
            return self.keep_up(context);
        };
        let typed = self.inputs[at].input(input) && at == FILTER;
        self.completion = if typed {
            Completion::of(self.inputs[at].before_cursor(), &self.fields, syntax::reference)
        } else {
            Completion::default()
        };
    }

    fn opens_by_double_click(&self) -> bool {
        self.editing.is_none()
    }

    fn takes_text(&self) -> bool {
        self.editing.is_some()
    }

    fn changed(&mut self, context: &mut Context) {
        let version =
            (context.monitor.overview.versions.get(&self.entity).copied(), context.catalog().revision);
        // A stream changes the records sooner than they can be counted, so a count is left to finish.
        if (!self.counting.is_busy() || self.version.1 != version.1)
            && std::mem::replace(&mut self.version, version) != version
        {
            if !self.is_virtual {
                self.fields = Query::fields(context.catalog(), &self.entity).unwrap_or_default();
            }
            self.load(context);
        }
    }
}
