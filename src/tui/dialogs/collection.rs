//! A collection's dialogs: its type, and Set Source File Path.

use std::{path::PathBuf, sync::Arc};

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use super::{
    browser::{Browses, Listing, Upload},
    nodes,
};
use crate::{
    connector::{self, Connector, Entry, FileSystem},
    data::{Result, words},
    engine::PATH,
    model::{Collection, Definition, NodeKind, names},
    tui::{
        context::{Context, Tone},
        kit::{
            form::{Field, Form},
            keys::Input,
            line::LineInput,
            picker::{Item, Picker},
            screen::{Action, Screen, View},
            text, theme,
        },
    },
    workspace::Save,
};

const INBOX: &str = "inbox";

pub fn add(system: &str, context: &mut Context) {
    if Connector::of(&context.pipeline().systems[system].kind).is_ok_and(Connector::has_streams) {
        return super::stream::add(system, context);
    }
    if Connector::of(&context.pipeline().systems[system].kind).is_ok_and(Connector::has_tables) {
        return super::table::add(system, context);
    }
    let collection = Collection { system: system.into(), ..Collection::default() };
    let items = vec![
        Item::new("Structured source collection", "rows in CSV, JSON, XML, Parquet, Avro or workbooks"),
        Item::new("Unstructured source collection", "text, Markdown, HTML, PDF, docx and e-mail files"),
    ];
    context.open(Picker::menu("Choose type of source collection", items, |at, context| {
        let collection = Collection { unstructured: at == 1, ..collection };
        PathDialog::open(Save::new("", Definition::Collection(collection.clone())), collection, context);
    }));
}

/// Points an existing collection somewhere else.
pub fn browse(name: &str, context: &mut Context) {
    let collection = context.pipeline().collections[name].clone();
    PathDialog::open(
        Save::over(context.pipeline(), name, Definition::Collection(collection.clone())),
        collection,
        context,
    );
}

pub struct PathDialog {
    base: Save,
    collection: Collection,
    name: LineInput,
    listing: Listing,
    /// One file or a glob, in place of the folder that is open.
    chosen: Option<String>,
    caret: Option<Position>,
}

impl PathDialog {
    fn open(base: Save, collection: Collection, context: &mut Context) {
        let system = context.pipeline().system(&collection.system).cloned();
        context.spawn(
            move |workspace| workspace.connect(&system?),
            |system, context| match system {
                Ok(system) => context.open(Self {
                    name: LineInput::new(&base.name),
                    base,
                    collection,
                    listing: Listing::new(system),
                    chosen: None,
                    caret: None,
                }),
                Err(error) => context.say(Tone::Bad, error),
            },
        );
        context.hold_keys();
    }

    fn path(&self) -> &str {
        self.chosen
            .as_deref()
            .or(Some(self.listing.folder.as_str()).filter(|folder| !folder.is_empty()))
            .unwrap_or(".")
    }

    fn choose(&mut self, chosen: Option<String>, context: &mut Context) {
        self.listing.marked = chosen.iter().cloned().collect();
        self.chosen = chosen;
        let last = if self.path() == "." {
            &self.collection.system
        } else {
            self.path().rsplit('/').next().unwrap_or_default()
        };
        let stem = last.split('.').next().unwrap_or_default();
        self.name.placeholder =
            nodes::free_name(NodeKind::Collection, &names::for_node(stem, "Files"), context);
    }

    fn go(&mut self, folder: String, context: &mut Context) {
        self.choose(None, context);
        self.listing.go::<Self>(folder, context);
    }

    fn enter(&mut self, context: &mut Context) {
        match self.listing.selected().cloned() {
            Some(Entry::Folder(path)) => self.go(path, context),
            Some(Entry::File(file)) => {
                self.choose(Some(file.path).filter(|path| Some(path) != self.chosen.as_ref()), context)
            }
            None => {}
        }
    }

    fn save(&mut self, context: &mut Context) {
        let own = self.base.original.as_ref().map(|(name, _)| name.as_str());
        if let Err(why) = nodes::name_check(NodeKind::Collection, own, context)(self.name.value()) {
            return context.refuse(why);
        }
        let mut collection = self.collection.clone();
        collection.settings.set(PATH.key, self.path());
        nodes::save(
            Save {
                name: self.name.value().into(),
                definition: Definition::Collection(collection),
                ..self.base.clone()
            },
            context,
        );
    }

    /// Changes something in the file system, and then shows `folder`.
    fn change(
        &self,
        folder: String,
        work: impl FnOnce(&Arc<dyn FileSystem>) -> Result<String> + Send + 'static,
        context: &mut Context,
    ) {
        let system = self.listing.system.clone();
        let then = context.reply(|dialog: &mut Self, outcome: Result<String>, context| {
            match outcome {
                Ok(done) => context.say(Tone::Good, done),
                Err(error) => context.say(Tone::Bad, error),
            }
            dialog.go(folder, context);
        });
        context.spawn(move |_| work(&system), then);
        context.hold_keys();
    }

    /// Asks for a path, and hands it to `then` on this dialog.
    fn ask(
        title: &str,
        field: Field,
        button: &'static str,
        then: fn(&mut Self, String, &mut Context),
        context: &mut Context,
    ) {
        let (me, needed) = (context.me(), |path: &str| {
            if path.is_empty() { Err("this is needed".into()) } else { connector::clean(path).map(drop) }
        });
        context.open(Form::new(title, vec![field.check(needed)], button, move |values, context| {
            let path = values.get("path").to_owned();
            context.close();
            context.tell(me, move |dialog, context| then(dialog, path, context));
        }));
    }

    fn create_directory(&mut self, context: &mut Context) {
        let field =
            Field::text("path", "Name", "").hint("A name with / in it makes folders within each other.");
        Self::ask(
            "Create directory",
            field,
            "Create",
            |dialog, name, context| {
                let path =
                    connector::clean(&connector::join(&dialog.listing.folder, &name)).unwrap_or_default();
                dialog.change(
                    path.clone(),
                    move |system| system.create_folder(&path).map(|()| format!("Created {path}")),
                    context,
                );
            },
            context,
        );
    }

    fn type_path(&mut self, context: &mut Context) {
        Self::ask(
            "Type a path",
            Field::text("path", PATH.label, self.path()).hint(PATH.help),
            "Use it",
            |dialog, path, context| {
                dialog.choose(Some(path.clone()), context);
                dialog.listing.go::<Self>(connector::clean(&path).unwrap_or_default(), context);
            },
            context,
        );
    }

    fn upload(&mut self, context: &mut Context) {
        context.open(Upload::new(
            "Upload files from",
            context.reply(|dialog: &mut Self, files: Vec<PathBuf>, context| {
                let folder = dialog.listing.folder.clone();
                context.say(Tone::Good, format!("Uploading {}…", words::count(files.len(), "file")));
                dialog.change(
                    folder.clone(),
                    move |system| {
                        let to = |file: &PathBuf| {
                            connector::join(&folder, &file.file_name().unwrap_or_default().to_string_lossy())
                        };
                        files
                            .iter()
                            .try_for_each(|file| system.upload(file, &to(file), connector::Overwrite::Never))
                            .map(|()| format!("Uploaded {}", words::count(files.len(), "file")))
                    },
                    context,
                );
            }),
        ));
    }
}

impl Browses for PathDialog {
    fn listing(&mut self) -> &mut Listing {
        &mut self.listing
    }

    fn arrived(&mut self, context: &mut Context) {
        self.choose(self.chosen.clone().filter(|path| *path != self.listing.folder), context);
    }
}

impl Screen for PathDialog {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s"], "Save", Self::save).footer("save"),
        Action::new(&["enter"], "Open the folder, or choose just this file", Self::enter).footer("open"),
        Action::new(&["ctrl-n"], "Create directory", Self::create_directory).footer("create directory"),
        Action::new(&["ctrl-o"], "Upload files", Self::upload).footer("upload files"),
        Action::new(&["ctrl-g"], "Type a path or a glob", Self::type_path).footer("glob"),
        Action::new(&["ctrl-b", "alt-up"], "Go up one folder", |dialog: &mut Self, context| {
            dialog.go(dialog.listing.parent(), context)
        })
        .footer("up"),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.chosen = self.collection.settings.get(PATH.key).filter(|path| *path != ".").map(String::from);
        let start =
            self.chosen.as_deref().map_or(INBOX.into(), |path| connector::clean(path).unwrap_or_default());
        self.listing.go::<Self>(start, context);
    }
}

impl View for PathDialog {
    fn title(&self) -> String {
        format!("Set Source File Path · {}", self.collection.system)
    }

    fn width(&self) -> u16 {
        84
    }

    fn height(&self, _: u16) -> u16 {
        20
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let heading = if self.base.original.is_some() {
            "File Source Collection"
        } else {
            "Create new File Source Collection"
        };
        text::put_lines(frame, &mut area, vec![Line::styled(heading, theme::STRONG)]);
        self.caret = self.name.draw_labelled(frame, &mut area, ("Name", 7), true);
        let what = if self.chosen.is_some() { "" } else { "  every file in it, at any depth" };
        let path = text::fit(self.path(), usize::from(area.width).saturating_sub(7));
        let reads = Line::from(vec![
            Span::raw("Reads  "),
            Span::styled(path, theme::STRONG),
            Span::styled(what, theme::DIM),
        ]);
        let rule = Line::styled("─".repeat(area.width.into()), theme::DIM);
        text::put_lines(frame, &mut area, vec![reads, rule]);
        self.listing.draw(frame, area);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        let _ = self.listing.navigate(input) || self.name.input(input);
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.name.text() != self.base.name
    }
}
