//! The Monitor tab: every collection's state, and its rows over time.

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::Line,
};

use super::chart;
use crate::{
    data::{Result, Type, Value, time},
    query::Table,
    store::{Concern, Switch},
    tui::dialogs::rejects::{self, Scope},
    tui::{
        context::{Context, Slot},
        dialogs::{
            execute,
            reports::{self, clock},
            status,
        },
        kit::{
            grid::Grid,
            keys::Input,
            line::LineInput,
            screen::{Action, Screen, View, require},
            text, theme,
        },
        work::{can_pause, can_start},
    },
    workspace::{Activity, CollectionStatus},
};

const HOUR: i64 = 3600 * time::SECOND;
/// Each span's name, the length and number of its bars, and how its times are written.
const SPANS: [(&str, i64, usize, &str); 2] =
    [("24 hours", HOUR, 24, "%H:%M"), ("7 days", 6 * HOUR, 28, "%a %H:%M")];

#[derive(Default)]
pub struct Monitoring {
    search: LineInput,
    is_searching: bool,
    caret: Option<Position>,
    /// The collections that match the search, as the table has them.
    names: Vec<String>,
    table: Table,
    grid: Grid,
    span: usize,
    /// Whether the chart is of the selected collection, and not of all that are listed.
    is_single: bool,
    activity: Activity,
    /// What the chart was read for: the span, the collections, and their rows so far.
    charted: Option<(usize, Vec<u64>, u64)>,
    slot: Slot,
}

fn state(status: &CollectionStatus) -> String {
    match (&status.running, status.concerns.keys().next(), status.word()) {
        (.., "reconnecting") => "! reconnecting".into(),
        (Some(_), ..) if status.is_stream => "▶ Active".into(),
        (.., "inactive") => "‖ Inactive".into(),
        (Some(progress), ..) => format!("▶ {:.0}%", progress.share() * 100.0),
        (_, Some(Concern::Failure | Concern::Stopped), word) => format!("✗ {word}"),
        (_, Some(_), word) => format!("! {word}"),
        (.., "ok") => "✓ ok".into(),
        (.., word) => format!("  {word}"),
    }
}

impl Monitoring {
    fn name(&self) -> String {
        self.names.get(self.grid.rows.at).cloned().unwrap_or_default()
    }

    fn is_browsing(&self, _: &Context) -> bool {
        !self.is_searching
    }

    fn has_selection(&self, _: &Context) -> Result<(), &'static str> {
        require(self.grid.rows.at < self.names.len(), "no collection is selected")
    }

    fn chart(&mut self, context: &mut Context) {
        let names = if self.is_single { vec![self.name()] } else { self.names.clone() };
        let numbers: Vec<u64> =
            names.iter().filter_map(|name| context.catalog().collections.get(name).copied()).collect();
        let rows = names
            .iter()
            .filter_map(|name| context.monitor.overview.collections.get(name))
            .map(|status| status.state.totals.read)
            .sum();
        let wanted = Some((self.span, numbers.clone(), rows));
        if std::mem::replace(&mut self.charted, wanted.clone()) != wanted && !numbers.is_empty() {
            let (_, step, steps, _) = SPANS[self.span];
            let show = context.reply(|tab: &mut Self, activity: Result<Activity>, context| {
                tab.activity = activity.inspect_err(|error| context.refuse(error)).unwrap_or_default()
            });
            self.slot.start(
                context,
                move |workspace, _| workspace.activity(&numbers, time::now(), step, steps),
                show,
            );
        }
    }

    fn end_search(&mut self, context: &mut Context) {
        self.search.replace("");
        self.is_searching = false;
        self.changed(context);
    }
}

impl Screen for Monitoring {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter", "tab"], "Keep the search", |tab: &mut Self, _| tab.is_searching = false)
            .footer("done")
            .when(|tab, _| tab.is_searching),
        Action::new(&["esc"], "Clear the search", Self::end_search)
            .when(|tab, _| tab.is_searching || !tab.search.text().is_empty()),
        Action::new(&["enter"], "View its runs", |tab: &mut Self, context| {
            reports::runs(&tab.name(), context)
        })
        .footer("runs")
        .when(Self::is_browsing)
        .needs(Self::has_selection),
        Action::new(&["/"], "Search", |tab: &mut Self, _| tab.is_searching = true)
            .footer("search")
            .when(Self::is_browsing),
        Action::new(&["i"], "View run status", |tab: &mut Self, context| status::open(&tab.name(), context))
            .footer("status")
            .when(Self::is_browsing)
            .needs(Self::has_selection),
        Action::new(&["t"], "Chart 24 hours or 7 days", |tab: &mut Self, context| {
            tab.span = (tab.span + 1) % SPANS.len();
            tab.chart(context);
        })
        .footer("24 hours or 7 days")
        .when(Self::is_browsing),
        Action::new(&["c"], "Chart this collection, or all", |tab: &mut Self, context| {
            tab.is_single ^= true;
            tab.chart(context);
        })
        .footer("chart one or all")
        .when(Self::is_browsing),
        Action::new(&["r"], "Execute pipeline", |tab: &mut Self, context| {
            execute::open(&tab.name(), context)
        })
        .footer("run")
        .when(Self::is_browsing)
        .needs(Self::has_selection),
        Action::new(&["!"], "View rejects", |tab: &mut Self, context| {
            rejects::open(&tab.name(), Scope::Causes, context)
        })
        .when(Self::is_browsing)
        .needs(Self::has_selection),
        Action::new(&["A"], "Accept the changed columns", |tab: &mut Self, context| {
            context.accept_drift(&tab.name())
        })
        .footer("accept columns")
        .when(Self::is_browsing)
        .needs(|tab, context| {
            require(
                context.status_of(&tab.name()).concerns.contains_key(&Concern::Drift),
                "its columns match its source",
            )
        }),
        Action::new(&["S"], "Start the schedule", |tab: &mut Self, context| {
            context.switch(tab.name(), Switch::Started)
        })
        .footer("start")
        .when(Self::is_browsing)
        .needs(|tab, context| can_start(&tab.name(), context)),
        Action::new(&["P"], "Pause the schedule", |tab: &mut Self, context| {
            context.switch(tab.name(), Switch::Paused)
        })
        .footer("pause")
        .when(Self::is_browsing)
        .needs(|tab, context| can_pause(&tab.name(), context)),
        super::to_pipelines().when(Self::is_browsing),
        super::to_model().when(Self::is_browsing),
        super::quit().when(Self::is_browsing),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.search.ghost = "/ to search by name, state or system".into();
        self.changed(context);
    }
}

impl View for Monitoring {
    fn title(&self) -> String {
        "Monitor".into()
    }

    fn tab(&self) -> Option<usize> {
        Some(super::MONITOR)
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, context: &Context) {
        let mut area = text::indented(area);
        text::take_rows(&mut area, 1);
        self.caret = self.search.draw_labelled(frame, &mut area, ("Search", 8), self.is_searching);
        if self.names.is_empty() {
            let words = if self.search.text().is_empty() {
                "There are no collections yet. Press 1, and add a data source."
            } else {
                "No collection matches."
            };
            return text::draw_lines(frame, area, [Line::default(), Line::styled(words, theme::DIM)]);
        }
        let (name, chart_rows) = (self.name(), usize::from(area.height * 2 / 5).min(14));
        let mut below = text::take_last_rows(&mut area, chart_rows);
        let concerns: Vec<_> = context
            .status_of(&name)
            .concerns
            .values()
            .flat_map(|concern| text::wrap(&format!("! {name}: {concern}"), area.width, theme::WARNING))
            .take(4)
            .collect();
        text::draw_lines(frame, text::take_last_rows(&mut area, concerns.len()), concerns);
        self.grid.draw(frame, area, (&self.table).into(), !self.is_searching);
        let (span, .., time_pattern) = SPANS[self.span];
        let whose = if self.is_single {
            &name
        } else if self.search.text().is_empty() {
            "all collections"
        } else {
            "these collections"
        };
        super::put_rule(frame, &mut below, &format!("Rows and rejects of {whose} · {span}"), false);
        chart::draw(frame, below, &self.activity, time_pattern);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        if !self.is_searching {
            self.grid.input(input, (&self.table).into());
            self.chart(context);
        } else if !self.grid.rows.navigate(input, self.names.len(), true) && self.search.input(input) {
            self.changed(context);
        }
    }

    fn takes_text(&self) -> bool {
        self.is_searching
    }

    fn changed(&mut self, context: &mut Context) {
        let search = self.search.value().to_lowercase();
        let all = context
            .pipeline()
            .collections
            .iter()
            .map(|(name, collection)| (name, &collection.system, context.status_of(name)));
        let matching: Vec<_> = all
            .filter(|(name, system, status)| {
                [name, system, status.word(), &status.mode()]
                    .iter()
                    .any(|text| text.to_lowercase().contains(&search))
            })
            .collect();
        self.names = matching.iter().map(|(name, ..)| (*name).clone()).collect();
        self.grid.rows.at = self.grid.rows.at.min(self.names.len().saturating_sub(1));
        let fields = [
            ("collection", Type::String),
            ("state", Type::String),
            ("process mode", Type::String),
            ("last run", Type::String),
            ("next run", Type::String),
            ("to load", Type::Int),
            ("failed", Type::Int),
            ("rejects", Type::Int),
            ("system", Type::String),
        ];
        self.table = Table::of(fields, matching, |(name, system, status), put| {
            let [last, next] = [status.last_run.as_ref().map(|run| run.started), status.next_run]
                .map(|time| time.map_or("–".into(), |time| clock(time, "%m-%d %H:%M")));
            let listing = context.listing(name).unwrap_or_default();
            let [awaiting, failed, rejects] =
                [listing.awaiting, listing.failed, status.rejects].map(|count| Value::Int(count as i64));
            put([
                Value::Text(name),
                Value::Text(&state(status)),
                Value::Text(&status.mode()),
                Value::Text(&last),
                Value::Text(&next),
                awaiting,
                failed,
                rejects,
                Value::Text(system),
            ]);
        });
        self.chart(context);
    }
}
