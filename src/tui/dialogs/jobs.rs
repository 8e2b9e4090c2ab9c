//! The work behind one of View Run Status's counts, where it can be cancelled or tried again.

use ratatui::{Frame, layout::Rect, text::Line};

use crate::{
    data::{Result, Type, Value, time, words},
    engine::{FileState, Request},
    query::Table,
    store::RunState,
    tui::{
        context::{Context, Slot},
        kit::{
            grid::Grid,
            keys::Input,
            screen::{Action, Screen, View, require},
            text, theme,
        },
    },
    workspace::CollectionFiles,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Syncs,
    Runs,
    Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Initializing,
    Awaiting,
    Computing,
    Failed,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Initializing, Self::Awaiting, Self::Computing, Self::Failed];

    pub fn label(self) -> &'static str {
        ["initializing", "awaiting", "computing", "failed"][self as usize]
    }
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Syncs, Self::Runs, Self::Files];

    pub fn label(self) -> &'static str {
        ["Syncs", "Runs", "Files"][self as usize]
    }

    /// None for a phase that this kind of work doesn't have.
    pub fn count(self, phase: Phase, collection: &str, context: &Context) -> Option<u64> {
        let (status, listing) =
            (context.status_of(collection), context.listing(collection).unwrap_or_default());
        let loading = status.running.filter(|progress| progress.run > 0);
        match (self, phase) {
            (Self::Syncs | Self::Files, Phase::Initializing) => None,
            (Self::Files, Phase::Awaiting) => {
                Some(loading.map_or(listing.awaiting, |progress| progress.awaiting))
            }
            (Self::Files, Phase::Computing) => Some(loading.map_or(0, |progress| progress.computing)),
            (Self::Files, Phase::Failed) => Some(listing.failed),
            _ => Some(self.only_job(phase, collection, context).is_some().into()),
        }
    }

    /// A collection has at most one sync and one run in each phase. This says how that one stands.
    fn only_job(self, phase: Phase, collection: &str, context: &Context) -> Option<String> {
        let (status, monitor) = (context.status_of(collection), &context.monitor);
        let is_planning = status.running.as_ref().is_some_and(|progress| progress.run == 0);
        match (self, phase) {
            (Self::Syncs, Phase::Awaiting) => {
                monitor.awaits_listing(collection).then(|| "behind the listings of other collections".into())
            }
            (Self::Syncs, Phase::Computing) => {
                (monitor.is_listing(collection) || is_planning).then(|| "listing the files".into())
            }
            (Self::Syncs, Phase::Failed) => context.listing(collection)?.error,
            (Self::Runs, Phase::Initializing) => {
                is_planning.then(|| "finding out which files are new".into())
            }
            (Self::Runs, Phase::Awaiting) => status
                .next_run
                .filter(|due| *due <= time::now())
                .map(|_| "due, and waiting for `braid serve` or a free core".into()),
            (Self::Runs, Phase::Computing) => status.running.filter(|_| !is_planning).map(|progress| {
                format!("run {}, {} so far", progress.run, words::count(progress.rows, "row"))
            }),
            (Self::Runs, Phase::Failed) => {
                let run = status
                    .last_run
                    .filter(|run| matches!(run.state, RunState::Failed | RunState::Interrupted))?;
                Some(format!(
                    "run {}: {}",
                    run.number,
                    run.remarks().into_iter().next().map_or("its process ended".into(), |(_, why)| why)
                ))
            }
            _ => None,
        }
    }
}

pub struct Jobs {
    collection: String,
    queue: Queue,
    phase: Phase,
    /// Each job's name, and how it stands.
    table: Table,
    /// The count that the files were listed for.
    listed_for: Option<u64>,
    grid: Grid,
    slot: Slot,
}

pub fn open(collection: &str, queue: Queue, phase: Phase, context: &mut Context) {
    context.open(Jobs {
        collection: collection.into(),
        queue,
        phase,
        table: table([]),
        listed_for: None,
        grid: Grid::default(),
        slot: Slot::default(),
    });
}

fn table(jobs: impl IntoIterator<Item = (String, String)>) -> Table {
    Table::of([("job", Type::String), ("state", Type::String)], jobs, |(name, state), put| {
        put([Value::Text(name), Value::Text(state)])
    })
}

impl Jobs {
    fn selected(&self, column: usize) -> Option<String> {
        (self.grid.rows.at < self.table.rows)
            .then(|| self.table.columns[column].get(self.grid.rows.at).to_string())
    }

    fn list_files(&mut self, context: &mut Context) {
        let (catalog, name) = (context.catalog().clone(), self.collection.clone());
        let show = context.reply(|jobs: &mut Self, files: Result<CollectionFiles>, context| {
            let files =
                files.map(|files| files.files).inspect_err(|error| context.refuse(error)).unwrap_or_default();
            // A run takes files in the order in which they are listed.
            let computing =
                Queue::Files.count(Phase::Computing, &jobs.collection, context).unwrap_or(0) as usize;
            let (mut pending, failed) = (
                files.iter().filter(|status| status.state.is_pending()),
                files.iter().filter(|status| status.state == FileState::Failed),
            );
            let shown: Vec<_> = match jobs.phase {
                Phase::Failed => failed.collect(),
                Phase::Computing => pending.by_ref().take(computing).collect(),
                Phase::Awaiting => pending.skip(computing).collect(),
                Phase::Initializing => Vec::new(),
            };
            let state = |status: &crate::engine::FileStatus| {
                status
                    .entry
                    .failure
                    .as_ref()
                    .filter(|_| jobs.phase == Phase::Failed)
                    .map_or(status.state.to_string(), |failure| failure.reason.clone())
            };
            jobs.table = table(shown.into_iter().map(|status| (status.file.path.clone(), state(status))));
        });
        self.slot.start(context, move |workspace, _| workspace.files(&catalog, &name, u64::MAX), show);
    }

    fn retry(&mut self, context: &mut Context) {
        match self.queue {
            Queue::Syncs => context.sync(&self.collection),
            Queue::Runs => context.start_run(&self.collection, Request { retry: true, ..Request::default() }),
            Queue::Files => context.start_run(
                &self.collection,
                Request { files: self.selected(0).into_iter().collect(), ..Request::default() },
            ),
        }
    }

    fn cancel(&mut self, context: &mut Context) {
        if !(self.queue == Queue::Syncs && context.cancel_sync(&self.collection)) {
            context.cancel_run(&self.collection);
        }
    }
}

impl Screen for Jobs {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["r"], "Run it now, or retry it", Self::retry).footer("run or retry").needs(
            |jobs, context| {
                require(jobs.selected(0).is_some(), "there is no job")?;
                require(!context.is_running(&jobs.collection), "the collection is running")
            },
        ),
        Action::new(&["x"], "Cancel it, with the run that it is part of", Self::cancel)
            .footer("cancel")
            .needs(|jobs, context| {
                let is_syncing = jobs.queue == Queue::Syncs && context.monitor.is_listing(&jobs.collection);
                require(
                    jobs.selected(0).is_some()
                        && jobs.phase != Phase::Failed
                        && (is_syncing || context.is_running(&jobs.collection)),
                    "it is not under way",
                )
            }),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.changed(context);
        context.hold_keys();
    }
}

impl View for Jobs {
    fn title(&self) -> String {
        format!("{} · {} · {}", self.queue.label(), self.phase.label(), self.collection)
    }

    fn width(&self) -> u16 {
        110
    }

    fn height(&self, _: u16) -> u16 {
        self.table.rows.clamp(3, 24) as u16 + 5
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let Some(state) = self.selected(1) else {
            return text::draw_lines(
                frame,
                area,
                [Line::styled(
                    if self.slot.is_busy() { "Listing the files…" } else { "There are none." },
                    theme::DIM,
                )],
            );
        };
        text::draw_lines(
            frame,
            text::take_last_rows(&mut area, 3),
            text::wrap(&state, area.width, if self.phase == Phase::Failed { theme::BAD } else { theme::DIM }),
        );
        text::take_last_rows(&mut area, 1);
        self.grid.draw(frame, area, (&self.table).into(), true);
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.grid.input(input, (&self.table).into());
    }

    fn changed(&mut self, context: &mut Context) {
        let count = self.queue.count(self.phase, &self.collection, context);
        if self.queue != Queue::Files {
            self.table = table(
                self.queue
                    .only_job(self.phase, &self.collection, context)
                    .map(|state| (self.collection.clone(), state)),
            );
        } else if count != self.listed_for && !self.slot.is_busy() {
            self.listed_for = count;
            self.list_files(context);
        }
    }
}
