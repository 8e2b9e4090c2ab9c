//! Configure Load, and the browser of the file storage.

use std::io::Read;

use ratatui::{
    Frame,
    layout::{Position, Rect},
    text::{Line, Span},
};

use super::{
    browser::{Browses, Listing},
    nodes,
};
use crate::{
    connector::{self, Entry},
    data::words,
    format,
    model::{DEFAULT_ROOT, Definition, Destination, Extractor, Role},
    tui::{
        context::Context,
        kit::{
            form::{Field, Form},
            keys::Input,
            line::LineInput,
            screen::{Action, Screen, View, require},
            text, theme,
            viewer::Page,
        },
    },
    workspace::Save,
};

const TABS: [&str; 2] = ["Load to External Source", "Load to Application Data Model"];
const NOT_ENTITIES: &str =
    "One or more types already exist but are not entity types. Remove or replace them to continue.";
const SHOWN_BYTES: u64 = 32 << 10;

pub struct LoadDialog {
    base: Save,
    extractor: Extractor,
    name: LineInput,
    edited: bool,
    caret: Option<Position>,
}

pub fn open(collection: &str, context: &mut Context) {
    let Some((own, extractor)) = context.pipeline().extractor_of(collection) else { return };
    let mut name = LineInput::new(extractor.load_name.as_deref().unwrap_or_default());
    name.placeholder = Extractor::default().load_name(collection);
    let base = Save::over(context.pipeline(), own, Definition::Extractor(extractor.clone()));
    context.open(LoadDialog { base, extractor: extractor.clone(), name, edited: false, caret: None });
}

impl LoadDialog {
    fn is_external(&self) -> bool {
        self.extractor.destination == Destination::External
    }

    /// An entity is new until something stores records in it.
    fn status(entity: &str, context: &Context) -> &'static str {
        let pipeline = context.pipeline();
        match pipeline.schemas.get(entity).map(|schema| schema.role) {
            Some(Role::Source | Role::Canonical) => "Not Entity",
            _ if pipeline.feeding(entity).next().is_some()
                || context.monitor.records.get(entity).is_some_and(|count| *count > 0) =>
            {
                "Existing"
            }
            _ => "New",
        }
    }

    fn can_save(&self, context: &Context) -> Result<(), &'static str> {
        require(!context.workspace.is_locked, "The workspace is in production mode.")?;
        require(
            context.pipeline().package_of(&self.base.definition.kind().named(&self.base.name)).is_none(),
            "It comes from a package.",
        )?;
        require(
            self.is_external()
                || self.extractor.entities.keys().all(|name| context.pipeline().entity(name).is_ok()),
            NOT_ENTITIES,
        )
    }

    fn save(&mut self, context: &mut Context) {
        let load_name = Some(self.name.text().trim().to_owned()).filter(|name| !name.is_empty());
        let definition = Definition::Extractor(Extractor { load_name, ..self.extractor.clone() });
        nodes::save(Save { definition, ..self.base.clone() }, context);
    }

    fn choose_root(&mut self, context: &mut Context) {
        let chosen = context.reply(|dialog: &mut Self, folder: String, _| {
            let folder = if folder.is_empty() { ".".into() } else { folder };
            (dialog.extractor.root_url, dialog.edited) =
                (Some(folder).filter(|folder| folder != DEFAULT_ROOT), true);
        });
        Storage::open("Select Root URL", self.extractor.root().into(), Some(Box::new(chosen)), context);
    }
}

impl Screen for LoadDialog {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s", "enter"], "Save & Continue", Self::save)
            .footer("save & continue")
            .needs(Self::can_save),
        Action::new(&["tab", "shift-tab"], "The other destination", |dialog: &mut Self, _| {
            dialog.extractor.destination =
                if dialog.is_external() { Destination::DataModel } else { Destination::External };
        })
        .footer("other tab"),
        Action::new(&["ctrl-o"], "Select Root URL", Self::choose_root)
            .footer("root URL")
            .when(|dialog, _| dialog.is_external()),
    ];
}

impl View for LoadDialog {
    fn title(&self) -> String {
        "Configure Load".into()
    }

    fn width(&self) -> u16 {
        96
    }

    fn height(&self, _: u16) -> u16 {
        11 + self.extractor.entities.len().min(100) as u16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, context: &Context) {
        let (pipeline, width) = (context.pipeline(), usize::from(area.width));
        text::put_lines(
            frame,
            &mut area,
            vec![text::tabs(&TABS, self.extractor.destination as usize, "   "), Line::default()],
        );
        self.caret = self.name.draw_labelled(frame, &mut area, ("Name", 10), true);
        let pair = |label: &str, value: &str, style| {
            Line::from(vec![
                text::cell(label, 10, theme::PLAIN),
                text::cell(value, width.saturating_sub(10), style),
            ])
        };
        let names = text::widest(self.extractor.entities.keys(), 10, 40) + 2;
        let mut lines = vec![Line::default()];
        if self.is_external() {
            lines.extend([
                Line::styled("Destination File Path", theme::STRONG),
                pair("Prefix", &context.workspace.storage_prefix(pipeline), theme::DIM),
                pair("Root URL", self.extractor.root(), theme::PLAIN),
                Line::default(),
                Line::styled("Source", theme::STRONG),
                Line::styled(format!("{}Description", text::pad("Table Name", names)), theme::DIM),
            ]);
        } else {
            lines.push(Line::styled("Source", theme::STRONG));
        }
        for (name, schema) in
            self.extractor.entities.keys().filter_map(|name| pipeline.schemas.get_key_value(name))
        {
            let status = Self::status(name, context);
            let about = match self.is_external() {
                true => {
                    vec![text::cell(schema.description.as_deref().unwrap_or_default(), width, theme::PLAIN)]
                }
                false => vec![
                    text::cell(
                        status,
                        12,
                        if schema.role == Role::Entity { theme::GOOD } else { theme::BAD },
                    ),
                    Span::styled(words::count(schema.fields.len(), "field"), theme::DIM),
                ],
            };
            lines.push(Line::from_iter(std::iter::once(text::cell(name, names, theme::PLAIN)).chain(about)));
        }
        lines.extend(
            self.can_save(context)
                .err()
                .into_iter()
                .flat_map(|why| text::wrap(&format!(" \n{why}"), area.width, theme::BAD)),
        );
        text::draw_lines(frame, area, lines);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.edited |= self.name.input(input);
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.edited
    }
}

pub fn browse_files(collection: &str, entity: &str, context: &mut Context) {
    let Some((_, extractor)) = context.pipeline().extractor_of(collection) else { return };
    Storage::open("Browse Files", connector::join(extractor.root(), entity), None, context);
}

type Chosen = Box<dyn FnOnce(String, &mut Context)>;

pub struct Storage {
    doing: &'static str,
    start: String,
    listing: Listing,
    /// Who takes the folder, if one is to be chosen.
    chosen: Option<Chosen>,
}

impl Storage {
    fn open(doing: &'static str, start: String, chosen: Option<Chosen>, context: &mut Context) {
        let (pipeline, start) = (context.pipeline().clone(), connector::clean(&start).unwrap_or_default());
        context.await_work(
            "",
            move |workspace, _| workspace.storage(&pipeline),
            move |system, context| context.open(Self { doing, start, listing: Listing::new(system), chosen }),
        );
    }

    fn select(&mut self, folder: String, context: &mut Context) {
        context.close();
        if let Some(chosen) = self.chosen.take() {
            chosen(folder, context);
        }
    }

    fn name_folder(&mut self, context: &mut Context) {
        let (me, name) = (
            context.me::<Self>(),
            Field::text("name", "Name", "")
                .hint("The first run makes it.")
                .check(|name| connector::clean(name).map(drop)),
        );
        context.open(Form::new("New folder", vec![name], "Select", move |values, context| {
            let name = values.get("name").to_owned();
            context.close();
            context.tell(me, move |storage, context| {
                storage.select(connector::join(&storage.listing.folder, &name), context)
            });
        }));
    }

    fn enter(&mut self, context: &mut Context) {
        let system = self.listing.system.clone();
        match self.listing.selected().cloned() {
            Some(Entry::Folder(path)) => self.listing.go::<Self>(path, context),
            Some(Entry::File(file)) => {
                let read = move |_: &_, _: &_| {
                    let mut bytes = Vec::new();
                    system
                        .open(&file)?
                        .take(SHOWN_BYTES)
                        .read_to_end(&mut bytes)
                        .map_err(format::unreadable)?;
                    Ok((file.path, String::from_utf8_lossy(&bytes).into_owned()))
                };
                context.await_work("", read, |(path, start), context| {
                    context.open(Page::new(path, vec![(String::new(), start, theme::PLAIN)]))
                });
            }
            None => {}
        }
    }
}

impl Browses for Storage {
    fn listing(&mut self) -> &mut Listing {
        &mut self.listing
    }
}

impl Screen for Storage {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Open", Self::enter).footer("open"),
        Action::new(&["ctrl-s"], "Select this folder", |storage: &mut Self, context| {
            storage.select(storage.listing.folder.clone(), context)
        })
        .footer("select")
        .when(|storage, _| storage.chosen.is_some()),
        Action::new(&["ctrl-n"], "Select a new folder", Self::name_folder)
            .footer("new folder")
            .when(|storage, _| storage.chosen.is_some()),
        Action::new(&["left", "backspace"], "Go up one folder", |storage: &mut Self, context| {
            storage.listing.go::<Self>(storage.listing.parent(), context)
        })
        .footer("up"),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.listing.go::<Self>(self.start.clone(), context);
    }
}

impl View for Storage {
    fn title(&self) -> String {
        format!("{} · /{}", self.doing, self.listing.folder)
    }

    fn width(&self) -> u16 {
        90
    }

    fn height(&self, _: u16) -> u16 {
        16
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, _: &Context) {
        self.listing.draw(frame, area);
    }

    fn input(&mut self, input: &Input, _: &mut Context) {
        self.listing.navigate(input);
    }
}
