//! Configure Runtime Parameters: which files a run takes.

use std::collections::BTreeSet;

use indicatif::BinaryBytes;
use ratatui::{
    Frame,
    layout::Rect,
    text::{Line, Span},
};

use super::{changes, spark};
use crate::{
    data::{Result, words},
    engine::{FileState, FileStatus, Plan, Request},
    store::Switch,
    tui::{
        context::{Context, Slot, Tone},
        kit::{
            keys::Input,
            list::Cursor,
            screen::{Action, Screen, View, require},
            text, theme,
        },
    },
    workspace::CollectionFiles,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    New,
    All,
    Chosen,
}

const MODES: [(Mode, &str, &str); 3] = [
    (Mode::New, "New files", "Loads the files that are new, have changed or have failed."),
    (Mode::All, "All files", "Reads every file again, in place of what it gave before."),
    (Mode::Chosen, "Chosen files", "Reads the marked files, in place of what they gave before."),
];

pub struct Execute {
    collection: String,
    /// None until they have been listed.
    files: Option<CollectionFiles>,
    mode: Mode,
    chosen: BTreeSet<String>,
    cursor: Cursor,
    /// None unless it is a snapshot.
    force: Option<bool>,
    slot: Slot,
}

/// A stream has no parameters, and starts at once.
pub fn open(collection: &str, context: &mut Context) {
    if context.pipeline().collections[collection].is_table() {
        return super::table::execute(collection, context);
    }
    match Plan::compile(context.pipeline(), collection) {
        Ok(_) if context.status_of(collection).is_stream => {
            context.switch(collection.into(), Switch::Started)
        }
        Ok(_) => context.open(Execute {
            collection: collection.into(),
            files: None,
            mode: Mode::New,
            chosen: BTreeSet::new(),
            cursor: Cursor::default(),
            force: context.pipeline().collections[collection].snapshot().map(|_| false),
            slot: Slot::default(),
        }),
        Err(error) => context.say(Tone::Bad, error),
    }
}

impl Execute {
    fn files(&self) -> &[FileStatus] {
        self.files.as_ref().map_or(&[], |files| &files.files)
    }

    fn takes(&self, status: &FileStatus) -> bool {
        match self.mode {
            Mode::New => status.state.is_pending() || status.state == FileState::Failed,
            Mode::All => status.state != FileState::Gone && (!status.is_undone() || self.force.is_some()),
            Mode::Chosen => self.chosen.contains(&status.file.path) && status.state != FileState::Gone,
        }
    }

    fn taken(&self) -> impl Iterator<Item = &FileStatus> {
        self.files().iter().filter(|status| self.takes(status))
    }

    fn sync(&mut self, context: &mut Context) {
        let name = self.collection.clone();
        let show = context.reply(|dialog: &mut Self, files: Result<CollectionFiles>, context| {
            let counts = context.synced(&dialog.collection, &files);
            match &counts {
                Ok(counts) if dialog.files.is_some() => context.say(
                    Tone::Good,
                    format!("Synced {}: {}", dialog.collection, words::count(counts.present, "file")),
                ),
                Ok(_) => {}
                Err(error) => context.refuse(error),
            }
            if let (Ok(counts), false) = (&counts, dialog.mode == Mode::Chosen) {
                dialog.mode = if counts.pending + counts.failed == 0 || counts.stale > 0 {
                    Mode::All
                } else {
                    Mode::New
                };
            }
            dialog.files = Some(files.unwrap_or_default());
        });
        self.slot.start(context, move |workspace, _| workspace.sync(&name), show);
        context.hold_keys();
    }

    fn step_mode(&mut self, steps: usize) {
        self.mode = MODES[(self.mode as usize + steps) % MODES.len()].0;
    }

    /// From another mode, it starts a choice with just this file.
    fn mark(&mut self, _: &mut Context) {
        let path = self.files()[self.cursor.at].file.path.clone();
        if std::mem::replace(&mut self.mode, Mode::Chosen) != Mode::Chosen {
            self.chosen.clear();
        }
        if !self.chosen.remove(&path) {
            self.chosen.insert(path);
        }
    }

    fn request(&self) -> Request {
        let files = self
            .taken()
            .filter(|_| self.mode == Mode::Chosen)
            .map(|status| status.file.path.clone())
            .collect();
        Request {
            files,
            reprocess: self.mode != Mode::New,
            retry: true,
            force: self.force == Some(true),
            ..Request::default()
        }
    }

    fn execute(&mut self, context: &mut Context) {
        context.start_run(&self.collection, self.request());
        context.close();
    }
}

impl Screen for Execute {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter", "ctrl-s"], "Execute", Self::execute).footer("execute").needs(
            |dialog, context| {
                require(!context.is_running(&dialog.collection), "it is already running")
                    .and(require(dialog.taken().next().is_some(), "no file is selected"))
            },
        ),
        Action::new(&["d"], "Dry run", |dialog: &mut Self, context| {
            changes::dry_run(&dialog.collection, dialog.request(), context)
        })
        .footer("dry run")
        .needs(|dialog, _| require(dialog.taken().next().is_some(), "no file is selected")),
        Action::new(&["S"], "Execute on Spark", |dialog: &mut Self, context| {
            spark::execute(&dialog.collection, context)
        })
        .footer("on Spark"),
        Action::new(&["f"], "Force the snapshot, or stop forcing it", |dialog: &mut Self, _| {
            dialog.force = dialog.force.map(|force| !force)
        })
        .footer("force")
        .when(|dialog, _| dialog.force.is_some()),
        Action::new(&["tab", "right", "l"], "Next choice of files", |dialog: &mut Self, _| {
            dialog.step_mode(1)
        })
        .footer("which files"),
        Action::new(&["shift-tab", "left", "h"], "Previous choice of files", |dialog, _| dialog.step_mode(2)),
        Action::new(&["space"], "Choose this file", Self::mark)
            .footer("choose")
            .when(|dialog, _| dialog.force.is_none())
            .needs(|dialog, _| require(dialog.cursor.at < dialog.files().len(), "there are no files")),
        Action::new(&["s", "f5"], "Sync Source Collection", Self::sync).footer("sync"),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.sync(context);
    }
}

impl View for Execute {
    fn title(&self) -> String {
        format!("Configure Runtime Parameters · {}", self.collection)
    }

    fn width(&self) -> u16 {
        84
    }

    fn height(&self, _: u16) -> u16 {
        self.files().len().clamp(2, 20) as u16 + 6
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let radio = |(mode, label, _): &(Mode, &str, &str)| {
            Span::styled(
                format!("({}) {label}   ", if *mode == self.mode { "•" } else { " " }),
                theme::label(*mode == self.mode),
            )
        };
        let stale = self.files.as_ref().map_or(0, |files| files.stale);
        let why = if self.force == Some(true) {
            "! Forced: it withdraws what it lacks, even with rejects or if that is over half.".into()
        } else if stale > 0 {
            format!("! The mapping has changed since {} loaded.", words::count(stale, "file"))
        } else {
            String::new()
        };
        text::put_lines(
            frame,
            &mut area,
            vec![
                MODES.iter().map(radio).collect(),
                Line::styled(MODES[self.mode as usize].2, theme::DIM),
                Line::styled(why, theme::WARNING),
            ],
        );
        let (count, bytes) =
            self.taken().fold((0, 0), |(count, bytes), status| (count + 1, bytes + status.file.size));
        let button = text::take_last_rows(&mut area, 1);
        frame.render_widget(
            Line::styled(format!("{}, {}", words::count(count, "file"), BinaryBytes(bytes)), theme::DIM),
            button,
        );
        frame.render_widget(Line::styled("[ Execute ]", theme::FOCUS).right_aligned(), button);
        text::take_last_rows(&mut area, 1);
        let window = self.cursor.window_in(self.files().len(), area);
        let line = |at: usize| {
            let FileStatus { file, state, .. } = &self.files()[at];
            let style = match state {
                FileState::Failed => theme::BAD,
                FileState::New | FileState::Changed => theme::ACCENT,
                FileState::Loaded | FileState::Archived | FileState::Gone => theme::DIM,
            };
            Line::from(vec![
                Span::raw(if self.takes(&self.files()[at]) { "[x] " } else { "[ ] " }),
                text::cell(
                    &file.path,
                    usize::from(area.width).saturating_sub(26),
                    if at == self.cursor.at { theme::SELECTED } else { theme::PLAIN },
                ),
                Span::styled(
                    if self.files()[at].is_undone() { "  undone  ".into() } else { format!("  {state:8}") },
                    style,
                ),
                Span::styled(format!("{:>12}", BinaryBytes(file.size).to_string()), theme::DIM),
            ])
        };
        let nothing = if self.files.is_some() {
            "No files found. Press s to Sync Source Collection."
        } else {
            "Listing the files…"
        };
        text::draw_lines(
            frame,
            area,
            window.map(line).chain(self.files().is_empty().then(|| Line::styled(nothing, theme::DIM))),
        );
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.cursor.navigate(input, self.files().len(), false);
    }
}
