//! The Entity Extractor: each field's rule, beside a document with what the rules match.

use std::ops::Range;

use ratatui::{
    Frame,
    layout::{Position, Rect},
    style::Style,
    text::{Line, Span},
};

use super::{nodes, schema};
use crate::{
    connector::Connector,
    data::{Result, words},
    extract::{EntityReader, Record, document::PAGE_END},
    model::{Definition, Extraction, Extractor, Fallbacks, ID, NodeKind, Pipeline, Role},
    tui::{
        context::{Context, Slot},
        kit::{
            form::{Field, Form},
            keys::Input,
            line::LineInput,
            list::Cursor,
            picker::{Item, Picker},
            screen::{Action, Screen, View, require},
            text, theme,
        },
    },
    workspace::{SampleDocument, Save},
};

const SAMPLES: usize = 50;
const NO_MODEL: &str = "(none)";
const HELP: &str = "Type a label, or keys: after, below, line, regex, find (date, amount, email, phone, url), group, column, model; \
                    match (first, last, largest), clean, format. Fallbacks: { … }, { … }";

/// An entity, or one of its fields.
struct Row {
    entity: String,
    field: Option<String>,
    rule: LineInput,
    mistake: Option<String>,
    /// By sample: what the rule finds there.
    finds: Vec<Vec<Find>>,
}

#[derive(Clone)]
struct Find {
    span: Range<usize>,
    value: Result<String, String>,
    /// Which of several fallbacks it was, from 1.
    fallback: Option<usize>,
}

pub struct ExtractorDialog {
    base: Save,
    collection: String,
    /// All but the rules, which are in the rows.
    extractor: Extractor,
    rows: Vec<Row>,
    cursor: Cursor,
    samples: std::sync::Arc<Vec<SampleDocument>>,
    sample: usize,
    /// The document's first line in view, once it has been scrolled by hand.
    top: Option<usize>,
    drawn_top: usize,
    trial: Slot,
    edited: bool,
    caret: Option<Position>,
}

pub fn open(collection: &str, context: &mut Context) {
    let (base, extractor) = match context.pipeline().extractor_of(collection) {
        Some((name, extractor)) => (
            Save::over(context.pipeline(), name, Definition::Extractor(extractor.clone())),
            extractor.clone(),
        ),
        None => {
            let name = nodes::free_name(NodeKind::Extractor, &format!("{collection}Extractor"), context);
            (
                Save {
                    source_of: Some(collection.into()),
                    ..Save::new(name, Definition::Extractor(Extractor::default()))
                },
                Extractor::default(),
            )
        }
    };
    let (catalog, collection) = (context.catalog().clone(), collection.to_owned());
    let name = collection.clone();
    context.await_work(
        "",
        move |workspace, cancel| workspace.documents(&catalog, &name, SAMPLES, cancel),
        |samples, context| {
            context.open(ExtractorDialog {
                base,
                collection,
                extractor,
                rows: Vec::new(),
                cursor: Cursor::default(),
                samples: samples.into(),
                sample: 0,
                top: None,
                drawn_top: 0,
                trial: Slot::default(),
                edited: false,
                caret: None,
            })
        },
    );
}

/// What one field's rules find in each of the samples.
fn try_out(
    pipeline: &Pipeline,
    entity: &str,
    extraction: &Extraction,
    samples: &[SampleDocument],
) -> Result<Vec<Vec<Find>>, String> {
    let reader =
        EntityReader::compile(entity, extraction, pipeline.schema(entity).map_err(|error| error.message)?)?;
    let find = |mut record: Record| {
        let found = record.pop()??;
        Some(Find {
            value: reader.fields[0].1[found.rule].value(&found).map(|value| value.to_string()),
            span: found.span?,
            fallback: (reader.fields[0].1.len() > 1).then_some(found.rule + 1),
        })
    };
    let records =
        |text: &str| reader.records(text, None).unwrap_or_default().into_iter().filter_map(find).collect();
    Ok(samples.iter().map(|(_, text)| text.as_deref().map(records).unwrap_or_default()).collect())
}

impl ExtractorDialog {
    fn row(&self) -> Option<&Row> {
        self.rows.get(self.cursor.at)
    }

    fn has_entity(&self, _: &Context) -> Result<(), &'static str> {
        require(!self.rows.is_empty(), "add an entity first")
    }

    /// Lists each entity's fields as they are now, keeping what has been typed.
    fn list(&mut self, context: &mut Context) {
        let mut old = std::mem::take(&mut self.rows);
        for (entity, extraction) in &self.extractor.entities {
            let fields = context
                .pipeline()
                .schemas
                .get(entity)
                .map(|schema| schema.fields.clone())
                .unwrap_or_default();
            let fields = fields.iter().filter(|field| field.name != ID && !field.ty.is_nested()).map(Some);
            for field in std::iter::once(None).chain(fields) {
                let is_it = |name: &String| {
                    field.is_some_and(|field| field.name == *name || field.was.last() == Some(name))
                };
                let typed = old
                    .iter()
                    .position(|row| row.entity == *entity && row.field.as_ref().is_some_and(is_it))
                    .map(|at| old.remove(at).rule);
                let saved = || {
                    LineInput::new(
                        &field
                            .and_then(|field| extraction.rules.get(&field.name))
                            .map(Fallbacks::print)
                            .unwrap_or_default(),
                    )
                };
                let field = field.map(|field| field.name.clone());
                self.rows.push(Row {
                    entity: entity.clone(),
                    field,
                    rule: typed.unwrap_or_else(saved),
                    mistake: None,
                    finds: Vec::new(),
                });
            }
        }
        self.cursor.at = self.cursor.at.min(self.rows.len().saturating_sub(1));
        self.try_rows(0..self.rows.len(), context);
    }

    fn try_rows(&mut self, rows: Range<usize>, context: &mut Context) {
        // A trial that is cut short must not leave other rows untried.
        let rows = if self.trial.is_busy() { 0..self.rows.len() } else { rows };
        let alone = |row: &Row| {
            let rules = Fallbacks::parse(row.rule.text())?;
            let rules =
                row.field.clone().zip(Some(rules).filter(|rules| !rules.0.is_empty())).into_iter().collect();
            Ok((
                row.entity.clone(),
                Extraction { rules, many: false, ..self.extractor.entities[&row.entity].clone() },
            ))
        };
        let trials: Vec<Result<_, String>> = self.rows[rows.clone()].iter().map(alone).collect();
        let (pipeline, samples) = (context.pipeline().clone(), self.samples.clone());
        let show = context.reply(move |dialog: &mut Self, outcomes: Vec<Result<_, String>>, _| {
            for (row, outcome) in dialog.rows.iter_mut().skip(rows.start).zip(outcomes) {
                (row.mistake, row.finds) = (outcome.as_ref().err().cloned(), outcome.unwrap_or_default());
            }
        });
        let work = move |_: &_, _: &_| {
            trials
                .into_iter()
                .map(|trial| {
                    trial.and_then(|(entity, extraction)| try_out(&pipeline, &entity, &extraction, &samples))
                })
                .collect()
        };
        self.trial.start(context, work, show);
    }

    fn add_entity(&mut self, context: &mut Context) {
        let known: Vec<_> = context
            .pipeline()
            .schemas
            .iter()
            .filter(|(name, _)| !self.extractor.entities.contains_key(*name))
            .map(|(name, schema)| (name.clone(), schema.role))
            .collect();
        let items = std::iter::once(Item::new("A new entity", ""))
            .chain(known.iter().map(|(name, role)| Item::new(name, role.to_string())))
            .collect();
        let me = context.me::<Self>();
        let add = move |name: String, context: &mut Context| {
            context.tell(me, move |dialog, context| {
                (dialog.cursor.at, dialog.edited) = (dialog.rows.len() + 1, true);
                dialog.extractor.entities.entry(name).or_default();
                dialog.list(context);
            })
        };
        context.open(
            Picker::new("Add an entity", items, move |at, context| match at.checked_sub(1) {
                Some(at) => add(known[at].0.clone(), context),
                None => schema::target(Role::Entity, &[], context, add),
            })
            .message("Enter defines a new one, which is saved at once. Typing looks for one that exists."),
        );
    }

    fn remove_entity(&mut self, context: &mut Context) {
        self.extractor.entities.shift_remove(&self.rows[self.cursor.at].entity);
        self.edited = true;
        self.list(context);
    }

    fn options(&mut self, context: &mut Context) {
        let (me, entity) = (context.me::<Self>(), self.rows[self.cursor.at].entity.clone());
        let Extraction { id, many, rows, .. } = &self.extractor.entities[&entity];
        let models = context
            .pipeline()
            .systems
            .iter()
            .filter(|(_, system)| Connector::of(&system.kind).is_ok_and(Connector::is_model));
        let fields = vec![
            Field::text("id", "Id", id.as_deref().unwrap_or_default())
                .ghost("the document's path")
                .hint("An expression on its fields, such as number."),
            Field::choice(
                "holds",
                "A document holds",
                vec![("one", "One record"), ("many", "A record for each row, or as many as the model finds")],
                usize::from(*many || rows.is_some()),
            ),
            Field::text("rows", "Rows", rows.as_deref().unwrap_or_default())
                .hint("A regular expression that matches each row. Empty leaves that to the model.")
                .only_with("holds", &["many"]),
            Field::pick(
                "model",
                "Model",
                std::iter::once(NO_MODEL.into()).chain(models.map(|(name, _)| name.clone())).collect(),
                self.extractor.model.as_deref().unwrap_or(NO_MODEL),
            )
            .hint("The system that documents are sent to, for each field whose rule is model = true."),
        ];
        context.open(Form::new(format!("Extraction · {entity}"), fields, "Done", move |values, context| {
            let (entity, id, is_many) =
                (entity.clone(), values.optional("id"), values.get("holds") == "many");
            let (rows, model) = (
                values.optional("rows").filter(|_| is_many),
                values.optional("model").filter(|name| name != NO_MODEL),
            );
            context.close();
            context.tell(me, move |dialog, context| {
                dialog.extractor.entities.entry(entity).and_modify(|each| {
                    (each.id, each.many, each.rows) = (id, is_many && rows.is_none(), rows)
                });
                (dialog.extractor.model, dialog.edited) = (model, true);
                dialog.list(context);
            });
        }));
    }

    fn save(&mut self, context: &mut Context) {
        let mut extractor = self.extractor.clone();
        for Row { entity, field, rule, .. } in &self.rows {
            let (Some(field), rules) = (field, &mut extractor.entities[entity].rules) else { continue };
            match Fallbacks::parse(rule.text()) {
                Ok(typed) if typed.0.is_empty() => _ = rules.shift_remove(field),
                Ok(typed) => _ = rules.insert(field.clone(), typed),
                Err(why) => return context.refuse(format!("the rule for `{field}`: {why}")),
            }
        }
        nodes::save(Save { definition: Definition::Extractor(extractor), ..self.base.clone() }, context);
    }

    fn turn(&mut self, step: usize) {
        (self.sample, self.top) = ((self.sample + step) % self.samples.len().max(1), None);
    }

    fn draw_rows(&mut self, frame: &mut Frame<'_>, mut area: Rect) {
        self.caret = None;
        let names = text::widest(self.rows.iter().flat_map(|row| &row.field), 8, 20) + 3;
        for at in self.cursor.window(self.rows.len(), usize::from(area.height) / 2) {
            let (row, is_selected, mut line) =
                (&self.rows[at], at == self.cursor.at, text::take_rows(&mut area, 1));
            let Some(field) = &row.field else {
                let Extraction { id, many, rows, .. } = &self.extractor.entities[&row.entity];
                let holds = if *many || rows.is_some() { "many" } else { "one" };
                let about =
                    format!("  {holds} in a document · id {}", id.as_deref().unwrap_or("from its path"));
                let name = Span::styled(
                    row.entity.clone(),
                    if is_selected { theme::SELECTED } else { theme::STRONG },
                );
                text::draw_lines(frame, line, [Line::from(vec![name, text::cell(&about, 80, theme::DIM)])]);
                text::put_lines(
                    frame,
                    &mut area,
                    row.mistake.iter().map(|why| Line::from(text::cell(why, 80, theme::BAD))).collect(),
                );
                continue;
            };
            self.caret = row
                .rule
                .draw_labelled(frame, &mut line, (&format!(" {field}"), names), is_selected)
                .filter(|_| is_selected)
                .or(self.caret);
            let (matched, here) = (
                row.finds.iter().filter(|finds| finds.iter().any(|find| find.value.is_ok())).count(),
                row.finds.get(self.sample),
            );
            let fallback = here
                .and_then(|finds| finds.first()?.fallback)
                .map(|nth| format!(" · by rule {nth}"))
                .unwrap_or_default();
            let count = format!("{matched} of {}{fallback}", self.samples.len());
            let (words, style) =
                match (&row.mistake, here.and_then(|finds| finds.first()).map(|find| &find.value)) {
                    (Some(why), _) => (format!("✗ {why}"), theme::BAD),
                    _ if row.rule.text().trim().is_empty() => (String::new(), theme::DIM),
                    (None, Some(Ok(value))) => (format!("{count} · {value}"), theme::GOOD),
                    (None, Some(Err(why))) => (format!("{count} · ✗ {why}"), theme::BAD),
                    _ if Fallbacks::parse(row.rule.text())
                        .is_ok_and(|rules| rules.0.iter().any(|rule| rule.model)) =>
                    {
                        ("the model is asked in a run".into(), theme::DIM)
                    }
                    (None, None) => (format!("{count} · no match here"), theme::WARNING),
                };
            let words = text::cell(&words, usize::from(area.width).saturating_sub(names), style);
            text::put_lines(frame, &mut area, vec![Line::from(vec![Span::raw(" ".repeat(names)), words])]);
        }
        let fallbacks = self
            .row()
            .and_then(|row| Fallbacks::parse(row.rule.text()).ok())
            .map(|rules| rules.0)
            .filter(|rules| rules.len() > 1);
        let listed: String = (1..)
            .zip(fallbacks.unwrap_or_default())
            .map(|(nth, rule)| format!("\n{nth}. {}", Fallbacks(vec![rule]).print()))
            .collect();
        let listed = text::wrap(&format!(" {listed}"), area.width, theme::DIM);
        text::put_lines(frame, &mut area, listed);
        text::put_lines(
            frame,
            &mut area,
            self.rows
                .is_empty()
                .then(|| Line::styled("^N adds an entity.", theme::DIM))
                .into_iter()
                .collect(),
        );
    }

    fn draw_document(&mut self, frame: &mut Frame<'_>, mut area: Rect) {
        let Some((path, document)) = self.samples.get(self.sample) else {
            return text::draw_lines(frame, area, [Line::styled("There are no documents yet.", theme::DIM)]);
        };
        let title = format!("{} of {} · {path}", self.sample + 1, self.samples.len());
        let title = Line::from(text::cell(&title, area.width.into(), theme::STRONG));
        text::put_lines(frame, &mut area, vec![title]);
        let document = match document {
            Ok(document) => document,
            Err(why) => return text::draw_lines(frame, area, text::wrap(why, area.width, theme::BAD)),
        };
        let spans = |row: &Row| {
            row.finds.get(self.sample).into_iter().flatten().map(|find| find.span.clone()).collect::<Vec<_>>()
        };
        let (own, others): (Vec<_>, Vec<_>) =
            (self.row().map(spans).unwrap_or_default(), self.rows.iter().flat_map(spans).collect());
        let style = |at: usize| match [&own, &others].map(|spans| spans.iter().any(|span| span.contains(&at)))
        {
            [true, _] => theme::SELECTED.patch(theme::ACCENT),
            [_, true] => theme::INPUT.patch(theme::GOOD),
            _ => Style::new(),
        };
        let (mut lines, mut start) = (Vec::new(), 0);
        for (at, page) in document.split(PAGE_END).enumerate() {
            lines.extend((at > 0).then_some(Err(at + 1)));
            for line in page.split('\n') {
                lines.push(Ok(start..start + line.len()));
                start += line.len() + 1;
            }
        }
        let matched = own.first().and_then(|span| {
            lines.iter().position(|line| line.as_ref().is_ok_and(|line| line.end >= span.start))
        });
        let height = usize::from(area.height);
        let following = matched.map_or(0, |line| if line < height { 0 } else { line - height / 2 });
        self.drawn_top = self.top.unwrap_or(following).min(lines.len().saturating_sub(height));
        let draw = |line: &Result<Range<usize>, usize>| match line {
            Err(page) => Line::styled(format!("── page {page} ──"), theme::DIM),
            Ok(line) => {
                let letters = document[line.clone()].char_indices().take(area.width.into());
                Line::from_iter(letters.map(|(at, letter)| {
                    Span::styled(
                        words::printable(&letter.to_string().replace('\t', " ")).into_owned(),
                        style(line.start + at),
                    )
                }))
            }
        };
        text::draw_lines(frame, area, lines.iter().skip(self.drawn_top).take(height).map(draw));
    }
}

impl Screen for ExtractorDialog {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s"], "Save", Self::save).footer("save").needs(Self::has_entity),
        Action::new(&["ctrl-n"], "Add an entity", Self::add_entity).footer("add entity"),
        Action::new(&["ctrl-f"], "Edit the entity's fields", |dialog: &mut Self, context| {
            schema::edit(&dialog.rows[dialog.cursor.at].entity, None, context)
        })
        .footer("fields")
        .needs(Self::has_entity),
        Action::new(&["ctrl-o"], "Id, rows and model", Self::options)
            .footer("id, rows, model")
            .needs(Self::has_entity),
        Action::new(&["enter"], "Next field", |dialog: &mut Self, _| {
            dialog.cursor.at = (dialog.cursor.at + 1) % dialog.rows.len()
        })
        .needs(Self::has_entity),
        Action::new(&["tab"], "Next document", |dialog: &mut Self, _| dialog.turn(1)).footer("next document"),
        Action::new(&["shift-tab"], "Previous document", |dialog: &mut Self, _| {
            dialog.turn(dialog.samples.len().saturating_sub(1))
        }),
        Action::new(&["alt-down"], "Scroll the document down", |dialog: &mut Self, _| {
            dialog.top = Some(dialog.drawn_top + 10)
        }),
        Action::new(&["alt-up"], "Scroll the document up", |dialog: &mut Self, _| {
            dialog.top = Some(dialog.drawn_top.saturating_sub(10))
        }),
        Action::new(&["ctrl-x"], "Stop extracting the entity", Self::remove_entity).needs(Self::has_entity),
    ];

    fn opened(&mut self, context: &mut Context) {
        self.cursor.at = 1;
        self.list(context);
    }
}

impl View for ExtractorDialog {
    fn title(&self) -> String {
        format!("Entity Extractor · {}", self.collection)
    }

    fn draw(&mut self, frame: &mut Frame<'_>, mut area: Rect, _: &Context) {
        let help = text::wrap(HELP, area.width, theme::DIM);
        text::draw_lines(frame, text::take_last_rows(&mut area, help.len()), help);
        let width = usize::from(area.width) * 11 / 20;
        let rows = text::take_cells(&mut area, width);
        text::take_cells(&mut area, 2);
        self.draw_rows(frame, rows);
        self.draw_document(frame, area);
    }

    fn cursor(&self) -> Option<Position> {
        self.caret
    }

    fn input(&mut self, input: &Input, context: &mut Context) {
        let at = self.cursor.at;
        if self.cursor.navigate(input, self.rows.len(), true) {
            self.top = None;
        } else if self.rows.get_mut(at).is_some_and(|row| row.field.is_some() && row.rule.input(input)) {
            (self.edited, self.top) = (true, None);
            self.try_rows(at..at + 1, context);
        }
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn has_edits(&self) -> bool {
        self.edited
    }

    /// Editing an entity's fields may have renamed it or them, and the stored extractor has followed.
    fn changed(&mut self, context: &mut Context) {
        let pipeline = context.pipeline();
        let (now, mut is_stale) =
            (pipeline.extractors.get(&self.base.name).filter(|_| self.base.original.is_some()), false);
        let renamed = |name: &String| {
            pipeline
                .schemas
                .iter()
                .find(|(_, schema)| !pipeline.schemas.contains_key(name) && schema.was.last() == Some(name))
                .map_or(name.clone(), |(now, _)| now.clone())
        };
        self.extractor.entities =
            self.extractor.entities.drain(..).map(|(name, each)| (renamed(&name), each)).collect();
        self.rows.iter_mut().for_each(|row| row.entity = renamed(&row.entity));
        for (entity, extraction) in &mut self.extractor.entities {
            let fields = pipeline.schemas.get(entity).map(|schema| schema.all_fields()).unwrap_or_default();
            let before = extraction.rules.len();
            extraction.rules.retain(|name, _| fields.iter().any(|field| field.name == *name));
            if let Some(stored) =
                now.and_then(|now| now.entities.get(entity)).filter(|_| extraction.rules.len() < before)
            {
                (extraction.id, is_stale) = (stored.id.clone(), true);
            }
        }
        if let Some(now) = now.filter(|_| is_stale) {
            self.base.original = Some((self.base.name.clone(), Definition::Extractor(now.clone())));
        }
        self.list(context);
    }
}
