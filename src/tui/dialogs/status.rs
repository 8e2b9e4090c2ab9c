//! View Run Status: how much of a collection's work is in each phase.

use ratatui::{
    Frame,
    layout::Rect,
    text::{Line, Span},
};

use super::{
    jobs::{self, Phase, Queue},
    reports::{self, TO_THE_SECOND, clock},
};
use crate::{
    data::words,
    store::RunState,
    tui::{
        context::Context,
        kit::{
            keys::Input,
            screen::{Action, Screen, View},
            text, theme,
        },
    },
};

const LABELS: usize = 16;
const CELL: usize = 14;

pub struct RunStatus {
    collection: String,
    queue: usize,
    phase: usize,
}

pub fn open(collection: &str, context: &mut Context) {
    // It opens on whatever most needs a look.
    let cells = (0..Phase::ALL.len())
        .rev()
        .flat_map(|phase| (0..Queue::ALL.len()).rev().map(move |queue| (queue, phase)));
    let busy = cells.into_iter().find(|&(queue, phase)| {
        Queue::ALL[queue].count(Phase::ALL[phase], collection, context).is_some_and(|count| count > 0)
    });
    let (queue, phase) = busy.unwrap_or((Queue::Files as usize, Phase::Awaiting as usize));
    context.open(RunStatus { collection: collection.into(), queue, phase });
}

impl RunStatus {
    fn reads_files(&self, context: &Context) -> bool {
        !context.status_of(&self.collection).is_stream
    }

    fn counters(&self, queue: Queue, context: &Context) -> Line<'static> {
        let counter = |phase: Phase| {
            let count = queue.count(phase, &self.collection, context);
            let style = match (phase, count) {
                _ if (self.queue, self.phase) == (queue as usize, phase as usize) => theme::SELECTED,
                (_, None | Some(0)) => theme::DIM,
                (Phase::Failed, _) => theme::BAD,
                _ => theme::ACCENT,
            };
            Span::styled(
                text::pad_left(&format!("{} ", count.map_or("–".into(), words::grouped)), CELL),
                style,
            )
        };
        std::iter::once(text::cell(queue.label(), LABELS, theme::PLAIN))
            .chain(Phase::ALL.map(counter))
            .collect()
    }
}

impl Screen for RunStatus {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "View these jobs", |dialog: &mut Self, context| {
            jobs::open(&dialog.collection, Queue::ALL[dialog.queue], Phase::ALL[dialog.phase], context)
        })
        .footer("view jobs")
        .when(Self::reads_files),
        Action::new(&["m"], "View Data Integration Monitoring", |dialog: &mut Self, context| {
            reports::runs(&dialog.collection, context)
        })
        .footer("runs and files"),
        Action::new(&["s", "f5"], "Refresh, by syncing the source files", |dialog: &mut Self, context| {
            context.sync(&dialog.collection)
        })
        .footer("sync")
        .when(Self::reads_files),
        Action::new(&["p"], "Positions", |dialog: &mut Self, context| {
            super::positions::open(&dialog.collection, context)
        })
        .footer("positions")
        .when(|dialog, context| !dialog.reads_files(context)),
    ];
}

impl View for RunStatus {
    fn title(&self) -> String {
        format!("View Run Status · {}", self.collection)
    }

    fn width(&self) -> u16 {
        (LABELS + 4 * CELL) as u16
    }

    fn height(&self, _: u16) -> u16 {
        19
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, context: &Context) {
        let status = context.status_of(&self.collection);
        let fact = |label: &str, words: String| {
            Line::from(vec![text::cell(label, LABELS, theme::PLAIN), Span::raw(text::fit(&words, 4 * CELL))])
        };
        let when = |time: Option<i64>| time.map_or("never".into(), |time| clock(time, TO_THE_SECOND));
        let heading = |title: &'static str, queue: Queue| {
            let is = |phase| queue.count(phase, &self.collection, context).is_some_and(|count| count > 0);
            let state = Phase::ALL.into_iter().find(|phase| is(*phase)).map_or("idle", Phase::label);
            Line::from(vec![
                Span::styled(title, theme::STRONG),
                Span::styled(format!("  {state}"), theme::DIM),
            ])
        };
        let phases = || {
            Line::styled(
                " ".repeat(LABELS)
                    + Phase::ALL
                        .map(|phase| text::pad_left(&format!("{} ", phase.label().to_uppercase()), CELL))
                        .concat()
                        .as_str(),
                theme::DIM,
            )
        };
        let last = status
            .last_run
            .as_ref()
            .filter(|run| run.state == RunState::Failed)
            .or(status.last_load.as_ref());
        let mut lines = vec![
            heading("File Sync Status", Queue::Syncs),
            fact("Last Synced", when(context.listing(&self.collection).map(|synced| synced.time))),
            phases(),
            self.counters(Queue::Syncs, context),
            Line::default(),
            heading("File Processing Status", Queue::Runs),
            fact("Last Processed", when(last.map(|run| run.finished.unwrap_or(run.started)))),
            fact(
                "Its rows",
                last.map_or("none".into(), |run| {
                    format!(
                        "{}{}",
                        run.counts,
                        if run.state == RunState::Failed { ", and it failed" } else { "" }
                    )
                }),
            ),
            fact(
                "Process mode",
                status.mode()
                    + status
                        .next_run
                        .map(|next| format!(", next at {}", clock(next, TO_THE_SECOND)))
                        .unwrap_or_default()
                        .as_str(),
            ),
            phases(),
            self.counters(Queue::Runs, context),
            self.counters(Queue::Files, context),
            Line::default(),
        ];
        if status.is_stream {
            let lag = status.live().map(|live| {
                live.lag
                    .iter()
                    .map(|(partition, lag)| format!("{partition}: {lag}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            });
            lines = vec![
                Line::styled("Message Processing Status", theme::STRONG),
                fact(
                    "State",
                    match status.word() {
                        "running" => "Active",
                        "reconnecting" => "Reconnecting",
                        _ => "Inactive",
                    }
                    .into(),
                ),
                fact("Process mode", status.mode()),
                fact("Last Processed", when(status.state.arrived)),
                fact(
                    "Last run",
                    status.last_run.as_ref().map_or("none".into(), |run| run.counts.to_string()),
                ),
                fact("All runs", status.state.totals.to_string()),
                fact("Lag", lag.unwrap_or_else(|| "see Positions".into())),
                Line::default(),
            ];
        }
        let concerns = status
            .concerns
            .values()
            .flat_map(|concern| text::wrap(&format!("! {concern}"), area.width, theme::WARNING));
        text::draw_lines(frame, area, lines.into_iter().chain(concerns));
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        match input.name() {
            "left" | "h" => self.phase = self.phase.saturating_sub(1),
            "right" | "l" => self.phase = (self.phase + 1).min(Phase::ALL.len() - 1),
            "up" | "k" => self.queue = self.queue.saturating_sub(1),
            "down" | "j" => self.queue = (self.queue + 1).min(Queue::ALL.len() - 1),
            _ => {}
        }
    }
}
