//! A list of one folder of a file system, and the dialog that picks local files to upload.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use indicatif::BinaryBytes;
use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use super::reports::clock;
use crate::{
    connector::{self, Entry, FileSystem},
    data::{Error, Result},
    tui::{
        context::{Context, Slot},
        kit::{
            keys::Input,
            line::LineInput,
            list::Cursor,
            screen::{Action, Screen, View},
            text, theme,
        },
    },
};

pub struct Listing {
    pub system: Arc<dyn FileSystem>,
    pub folder: String,
    /// Folders, then files, and last of all the way up.
    entries: Vec<Entry>,
    pub marked: BTreeSet<String>,
    pub cursor: Cursor,
    slot: Slot,
}

/// A screen with a listing in it.
pub trait Browses: 'static {
    fn listing(&mut self) -> &mut Listing;
    fn arrived(&mut self, _: &mut Context) {}
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Listing {
    pub fn new(system: Arc<dyn FileSystem>) -> Self {
        Self {
            system,
            folder: String::new(),
            entries: Vec::new(),
            marked: BTreeSet::new(),
            cursor: Cursor::default(),
            slot: Slot::default(),
        }
    }

    pub fn selected(&self) -> Option<&Entry> {
        self.entries.get(self.cursor.at)
    }

    pub fn parent(&self) -> String {
        parent(&self.folder).into()
    }

    /// Shows `path` if it is a folder, or else the nearest folder above it.
    pub fn go<S: Browses>(&mut self, path: String, context: &mut Context) {
        let (system, came_from) = (self.system.clone(), self.folder.clone());
        let list = move |_: &_, _: &_| -> Result<(String, Vec<Entry>)> {
            let mut folder = path.as_str();
            while !matches!(system.entry(folder)?, Some(Entry::Folder(_))) && !folder.is_empty() {
                folder = parent(folder);
            }
            let mut entries = system.browse(folder)?;
            entries
                .sort_by_cached_key(|entry| (matches!(entry, Entry::File(_)), entry.name().to_lowercase()));
            entries.extend((!folder.is_empty()).then(|| Entry::Folder(parent(folder).into())));
            Ok((folder.into(), entries))
        };
        let show =
            context.reply(
                move |screen: &mut S, listed: Result<(String, Vec<Entry>)>, context| match listed {
                    Ok((folder, entries)) => {
                        let listing = screen.listing();
                        listing.cursor.at = entries
                            .iter()
                            .position(|entry| entry.path() == came_from && came_from.len() > folder.len())
                            .unwrap_or(0);
                        (listing.folder, listing.entries) = (folder, entries);
                        screen.arrived(context);
                    }
                    Err(error) => context.refuse(error),
                },
            );
        self.slot.start(context, list, show);
        context.hold_keys();
    }

    pub fn navigate(&mut self, input: &Input) -> bool {
        self.cursor.navigate(input, self.entries.len(), true)
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let names = usize::from(area.width).saturating_sub(32);
        let window = self.cursor.window_in(self.entries.len(), area);
        let line = |at: usize| {
            let entry = &self.entries[at];
            let (name, details, colour) = match entry {
                Entry::Folder(path) if path.len() < self.folder.len() => {
                    ("../".into(), String::new(), theme::DIM)
                }
                Entry::Folder(_) => (format!("{}/", entry.name()), String::new(), theme::ACCENT),
                Entry::File(file) => (
                    entry.name().into(),
                    format!(
                        "{:>11}  {}",
                        BinaryBytes(file.size).to_string(),
                        clock(file.modified, "%Y-%m-%d %H:%M")
                    ),
                    theme::PLAIN,
                ),
            };
            let style = |own| if at == self.cursor.at { theme::SELECTED } else { own };
            let mark = if self.marked.contains(entry.path()) { "✓ " } else { "  " };
            Line::from(vec![
                Span::raw(mark),
                text::cell(&name, names, style(colour)),
                text::cell(&details, 30, style(theme::DIM)),
            ])
        };
        text::draw_lines(
            frame,
            area,
            window
                .map(line)
                .chain(self.entries.is_empty().then(|| Line::styled("  This folder is empty.", theme::DIM))),
        );
    }
}

type Chosen = Box<dyn FnOnce(Vec<PathBuf>, &mut Context)>;

pub struct Upload {
    /// What the title says before the folder.
    doing: &'static str,
    listing: Listing,
    typed: LineInput,
    caret: Option<Position>,
    chosen: Option<Chosen>,
}

impl Upload {
    pub fn new(doing: &'static str, chosen: impl FnOnce(Vec<PathBuf>, &mut Context) + 'static) -> Self {
        let mut typed = LineInput::default();
        typed.ghost = "or type a file, a folder or a glob".into();
        Self {
            doing,
            listing: Listing::new(connector::this_machine()),
            typed,
            caret: None,
            chosen: Some(Box::new(chosen)),
        }
    }

    fn finish(&mut self, paths: impl IntoIterator<Item = String>, context: &mut Context) {
        context.close();
        let paths: Vec<_> = paths.into_iter().map(|path| PathBuf::from("/").join(path)).collect();
        self.chosen.take().into_iter().zip([paths]).for_each(|(chosen, paths)| chosen(paths, context));
    }

    fn enter(&mut self, context: &mut Context) {
        match self.listing.selected().cloned() {
            _ if !self.typed.text().trim().is_empty() => self.follow_typed(context),
            Some(Entry::Folder(path)) => self.listing.go::<Self>(path, context),
            Some(Entry::File(file)) if self.listing.marked.is_empty() => self.finish([file.path], context),
            _ => self.finish(self.listing.marked.clone(), context),
        }
    }

    fn follow_typed(&mut self, context: &mut Context) {
        let (system, typed) = (self.listing.system.clone(), PathBuf::from("/").join(&self.listing.folder));
        let path = crate::workspace::locate(&typed, self.typed.value())
            .map(|path| path.to_string_lossy().trim_start_matches('/').to_owned());
        let resolve = move |_: &_| match system.entry(&path.clone()?)? {
            Some(folder @ Entry::Folder(_)) => Ok(Err(folder.path().to_owned())),
            _ => connector::list(&*system, &path.clone()?, false)
                .ok()
                .filter(|files| !files.is_empty())
                .map(Ok)
                .ok_or_else(|| Error::input(format!("there is no file at /{}", path.unwrap_or_default()))),
        };
        let then = context.reply(
            |upload: &mut Self, found: Result<Result<Vec<connector::File>, String>>, context| match found {
                Ok(Ok(files)) => upload.finish(files.into_iter().map(|file| file.path), context),
                Ok(Err(folder)) => {
                    upload.typed.replace("");
                    upload.listing.go::<Self>(folder, context);
                }
                Err(error) => context.refuse(error),
            },
        );
        context.spawn(resolve, then);
        context.hold_keys();
    }

    fn mark(&mut self, _: &mut Context) {
        if let Some(Entry::File(file)) = self.listing.selected().cloned()
            && !self.listing.marked.remove(&file.path)
        {
            self.listing.marked.insert(file.path);
        }
    }
}

impl Browses for Upload {
    fn listing(&mut self) -> &mut Listing {
        &mut self.listing
    }
}

impl Screen for Upload {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Open the folder, or take the file", Self::enter).footer("open or take"),
        Action::new(&["space"], "Mark the file", Self::mark)
            .footer("mark")
            .when(|upload, _| upload.typed.text().is_empty()),
        Action::new(&["left", "backspace"], "Go up one folder", |upload: &mut Self, context| {
            upload.listing.go::<Self>(upload.listing.parent(), context)
        })
        .footer("up")
        .when(|upload, _| upload.typed.text().is_empty()),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.listing
            .go::<Self>(context.workspace.folder().to_string_lossy().trim_start_matches('/').into(), context);
    }
}

impl View for Upload {
    fn title(&self) -> String {
        format!("{} /{}", self.doing, self.listing.folder)
    }

    fn width(&self) -> u16 {
        72
    }

    fn height(&self, _: u16) -> u16 {
        16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        self.caret =
            self.typed.draw_labelled(frame, &mut text::take_last_rows(&mut area, 1), ("Path", 6), true);
        text::take_last_rows(&mut area, 1);
        self.listing.draw(frame, area);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        let _ = self.listing.navigate(input) || self.typed.input(input);
    }

    fn takes_text(&self) -> bool {
        true
    }
}
