//! The Model tab: every source, canonical and entity, and what feeds each of its fields.

use ratatui::{Frame, layout::Rect, text::Line};

use crate::{
    data::{Field, Type, Value},
    model::{NodeKind, Pipeline, Role, Schema},
    query::Table,
    script::source::Outline,
    tui::{
        canvas::Canvas,
        context::Context,
        dialogs::data,
        kit::{
            grid::Grid,
            keys::Input,
            picker::{Item, Picker},
            screen::{Action, Screen, View, require},
            text, theme,
            viewer::Page,
        },
    },
};

#[derive(Default)]
pub struct Model {
    names: Vec<String>,
    /// The schemas, and the fields of the selected one.
    panes: [(Table, Grid); 2],
    focus: usize,
}

/// The collections that fill a source, or the schemas that are mapped into another.
fn feeders<'a>(pipeline: &'a Pipeline, name: &'a str) -> impl Iterator<Item = &'a str> {
    let collections = pipeline
        .collections
        .iter()
        .filter(move |(_, collection)| collection.source.as_deref() == Some(name))
        .map(|(name, _)| name.as_str());
    let extractors = pipeline.extractors.iter().filter(move |(_, each)| each.entities.contains_key(name));
    collections.chain(extractors.map(|(name, _)| name.as_str())).chain(
        pipeline
            .transforms
            .values()
            .filter(move |transform| transform.to == name)
            .map(|transform| transform.from.as_str()),
    )
}

/// A row for each thing that feeds each field, and one for a field that nothing feeds.
fn fields(pipeline: &Pipeline, name: &str, schema: &Schema) -> Table {
    let transforms: Vec<_> = pipeline
        .transforms
        .values()
        .filter(|transform| transform.to == name)
        .map(|transform| (transform, transform.script.as_deref().map(Outline::of)))
        .collect();
    let feeds = |field: &Field| -> Vec<(&str, String)> {
        if schema.role == Role::Source {
            return feeders(pipeline, name)
                .map(|collection| (collection, format!("the column {}", field.label())))
                .collect();
        }
        let how = transforms.iter().filter_map(|(transform, outline)| {
            let how = match outline {
                None => transform.map.get(&field.name)?.as_str(),
                Some(outline) if outline.returned.iter().any(|(key, _)| *key == field.name) => "its script",
                Some(outline) => (!outline.is_plain).then_some("its script, perhaps")?,
            };
            Some((transform.from.as_str(), how.to_owned()))
        });
        let rules = pipeline.extractors.iter().filter_map(|(extractor, each)| {
            let extraction = each.entities.get(name)?;
            let id = || {
                (field.name == crate::model::ID)
                    .then(|| extraction.id.clone().unwrap_or("the document's path".into()))
            };
            Some((
                extractor.as_str(),
                extraction.rules.get(&field.name).map(|rules| rules.print()).or_else(id)?,
            ))
        });
        how.chain(rules).collect()
    };
    let rows = schema.all_fields().into_iter().flat_map(|field| {
        let feeds = Some(feeds(&field))
            .filter(|feeds| !feeds.is_empty())
            .unwrap_or_else(|| vec![("nothing", " ".into())]);
        feeds.into_iter().map(move |feed| (field.clone(), feed))
    });
    Table::of(
        [("field", Type::String), ("type", Type::String), ("fed by", Type::String), ("as", Type::String)],
        rows,
        |(field, (from, how)), put| {
            let ty = format!("{}{}", field.ty, if field.required { ", required" } else { "" });
            put([Value::Text(&field.name), Value::Text(&ty), Value::Text(from), Value::Text(how)]);
        },
    )
}

impl Model {
    fn name(&self) -> Option<&String> {
        self.names.get(self.panes[0].1.rows.at)
    }

    fn show_fields(&mut self, context: &Context) {
        let table = self
            .name()
            .and_then(|name| Some(fields(context.pipeline(), name, context.pipeline().schemas.get(name)?)));
        self.panes[1].0 = table.unwrap_or_default();
    }

    fn open(&mut self, context: &mut Context) {
        match (self.focus, &self.panes[1], self.name().map(|name| NodeKind::Schema.named(name))) {
            (1, (table, grid), _) if grid.rows.at < table.rows => {
                context.open(Page::of_row(table, grid.rows.at))
            }
            (_, _, Some(node)) => {
                super::back_to_canvas(context);
                context
                    .tell(Context::base(), move |canvas: &mut Canvas, context| canvas.show(&node, context));
            }
            _ => {}
        }
    }

    fn find(&mut self, context: &mut Context) {
        let item = |name: &String| {
            let schema = &context.pipeline().schemas[name];
            Item::new(
                name,
                format!(
                    "{}: {}",
                    schema.role,
                    schema.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ")
                ),
            )
        };
        let select = context.reply(|tab: &mut Self, at: usize, context| {
            (tab.panes[0].1.rows.at, tab.panes[1].1) = (at, Grid::default());
            tab.show_fields(context);
        });
        context.open(Picker::new("Find by name or field", self.names.iter().map(item).collect(), select));
    }
}

impl Screen for Model {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["enter"], "Show it on the canvas, or open the field", Self::open)
            .footer("open")
            .needs(|tab, _| require(tab.name().is_some(), "there are none yet")),
        Action::new(&["tab", "shift-tab"], "Next pane", |tab: &mut Self, _| tab.focus = 1 - tab.focus)
            .footer("next pane"),
        Action::new(&["v"], "View Data", |tab: &mut Self, context| {
            tab.name().into_iter().for_each(|name| data::open(name, context))
        })
        .footer("view data")
        .needs(|tab, context| {
            require(
                tab.name().is_some_and(|name| context.pipeline().entity(name).is_ok()),
                "only an entity stores records; select one",
            )
        }),
        Action::new(&["/"], "Find by name or field", Self::find).footer("find"),
        super::to_pipelines(),
        super::to_monitor(),
        super::quit(),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.changed(context);
    }
}

impl View for Model {
    fn title(&self) -> String {
        "Model".into()
    }

    fn tab(&self) -> Option<usize> {
        Some(super::MODEL)
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, _: &Context) {
        let mut area = text::indented(area);
        text::take_rows(&mut area, 1);
        let Some(title) = self.name().map(|name| format!("Fields of {name}")) else {
            return text::draw_lines(
                frame,
                area,
                [Line::styled(
                    "There are no sources or entities yet. Press 1, and add a data source.",
                    theme::DIM,
                )],
            );
        };
        let rows = (self.names.len() + 2).min(usize::from(area.height) * 2 / 5);
        let above = text::take_rows(&mut area, rows);
        super::put_rule(frame, &mut area, &title, self.focus == 1);
        for (at, ((table, grid), area)) in self.panes.iter_mut().zip([above, area]).enumerate() {
            grid.draw(frame, area, (&*table).into(), at == self.focus);
        }
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        if let Input::Point(place) = input {
            return self.focus =
                self.panes.iter().position(|(_, grid)| grid.rows.is_under(*place)).unwrap_or(self.focus);
        }
        let (table, grid) = &mut self.panes[self.focus];
        grid.input(input, (&*table).into());
        if self.focus == 0 {
            self.panes[1].1 = Grid::default();
            self.show_fields(context);
        }
    }

    fn changed(&mut self, context: &mut Context) {
        let pipeline = context.pipeline();
        let schemas: Vec<_> = [Role::Entity, Role::Canonical, Role::Source]
            .into_iter()
            .flat_map(|role| pipeline.with_role(role))
            .collect();
        self.names = schemas.iter().map(|(name, _)| (*name).to_owned()).collect();
        let columns = [
            ("name", Type::String),
            ("kind", Type::String),
            ("fields", Type::Int),
            ("records", Type::Int),
            ("fed by", Type::String),
        ];
        self.panes[0].0 = Table::of(columns, schemas, |(name, schema), put| {
            let records = context
                .monitor
                .records
                .get(*name)
                .filter(|_| schema.role == Role::Entity)
                .map_or(Value::Null, |records| Value::Int(*records as i64));
            let fed_by = feeders(pipeline, name).collect::<Vec<_>>().join(", ");
            put([
                Value::Text(name),
                Value::Text(&schema.role.to_string()),
                Value::Int(schema.all_fields().len() as i64),
                records,
                Value::Text(if fed_by.is_empty() { "nothing" } else { &fed_by }),
            ]);
        });
        self.panes[0].1.rows.at = self.panes[0].1.rows.at.min(self.names.len().saturating_sub(1));
        self.show_fields(context);
    }
}
