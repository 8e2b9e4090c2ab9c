//! Describe Incoming Data, Define Shared Model and Define Target Entity: one dialog for all three.

mod draw;
mod table;

use std::rc::Rc;

use ratatui::layout::Position;

use self::table::{Cell, FieldTable};
use super::nodes;
use crate::{
    data::Column,
    data::{Field, Result, Type, spelling, words},
    format::infer::Inferred,
    model::{
        Definition, ID, META, NodeKind, Role, Schema,
        file::{self, Invalid},
    },
    parallel::Cancel,
    query::Table,
    tui::{
        context::{Context, Slot, Tone},
        kit::{
            code::CodeInput,
            keys::Input,
            line::LineInput,
            picker::{self, Item, Picker},
            screen::{Action, Screen, require},
        },
    },
    workspace::{Save, Workspace},
};

/// Enough for a first answer at once.
const FIRST_CHUNKS: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Name,
    Description,
    Fields,
}

type Chosen = Rc<dyn Fn(String, &mut Context)>;

pub struct SchemaDialog {
    /// Its name and content as stored. None if it is new.
    saved: Option<(String, Schema)>,
    /// All that the table doesn't hold.
    schema: Schema,
    name: LineInput,
    description: LineInput,
    table: FieldTable,
    /// The Code tab, while that is the one in front.
    code: Option<CodeInput>,
    focus: Focus,
    edited: bool,
    caret: Option<Position>,
    /// The collection whose files a source is inferred from.
    collection: Option<String>,
    inference: Slot,
    sampling: Slot,
    inferred: Option<Inferred>,
    /// Columns that the user took out, which a fuller inference must not bring back.
    declined: Vec<String>,
    save_when_inferred: bool,
    /// The fields that a new target can start from.
    upstream: Vec<Field>,
    /// Who takes the name of the schema that was saved or picked.
    chosen: Option<Chosen>,
}

/// Gives a collection a source.
pub fn describe(collection: &str, context: &mut Context) {
    let mut dialog = SchemaDialog::new(Role::Source, None, &format!("{collection}Row"), context);
    dialog.collection = Some(collection.into());
    context.open(dialog);
}

pub fn edit(name: &str, collection: Option<&str>, context: &mut Context) {
    let schema = context.pipeline().schemas[name].clone();
    let collection = collection.filter(|_| schema.role == Role::Source).map(String::from);
    let mut dialog = SchemaDialog::new(schema.role, Some((name.into(), schema)), name, context);
    dialog.collection = collection;
    context.open(dialog);
}

/// Creates or picks the target of a transform.
pub fn target(
    role: Role,
    upstream: &[Field],
    context: &mut Context,
    chosen: impl Fn(String, &mut Context) + 'static,
) {
    let mut dialog =
        SchemaDialog::new(role, None, if role == Role::Entity { "Record" } else { "Canonical" }, context);
    dialog.upstream = upstream.into();
    dialog.chosen = Some(Rc::new(chosen));
    context.open(dialog);
}

/// A source's field as a target would have it. An entity's alias names the field in exports.
fn as_target(field: &Field) -> Field {
    Field {
        description: field.description.clone(),
        ..Field::new(&field.name, field.ty.with_fields(field.ty.fields().iter().map(as_target).collect()))
    }
}

impl SchemaDialog {
    fn new(role: Role, saved: Option<(String, Schema)>, default_name: &str, context: &Context) -> Self {
        let mut dialog = Self {
            schema: Schema::new(role, Vec::new()),
            focus: if saved.is_some() { Focus::Fields } else { Focus::Name },
            saved,
            name: LineInput::default(),
            description: LineInput::default(),
            table: FieldTable::new(role, &[], &[]),
            code: None,
            edited: false,
            caret: None,
            collection: None,
            inference: Slot::default(),
            sampling: Slot::default(),
            inferred: None,
            declined: Vec::new(),
            save_when_inferred: false,
            upstream: Vec::new(),
            chosen: None,
        };
        dialog.name.placeholder = if dialog.saved.is_some() {
            default_name.into()
        } else {
            nodes::free_name(NodeKind::Schema, default_name, context)
        };
        dialog.saved.clone().into_iter().for_each(|(name, schema)| dialog.load(&name, schema));
        dialog
    }

    fn load(&mut self, name: &str, schema: Schema) {
        let at = self.table.cursor.at;
        self.table = FieldTable::new(
            schema.role,
            &schema.fields,
            self.saved.as_ref().map_or(&[], |(_, saved)| &saved.fields),
        );
        self.table.go(at, 0);
        self.name.replace(name);
        self.description.replace(schema.description.as_deref().unwrap_or_default());
        self.schema = schema;
    }

    fn in_table(&self) -> Schema {
        Schema {
            description: Some(self.description.value().to_owned()).filter(|text| !text.is_empty()),
            fields: self.table.fields(),
            ..self.schema.clone()
        }
    }

    fn in_code(&self, code: &CodeInput) -> Result<(String, Schema), Invalid> {
        let (mut pipeline, role) = (file::parse(&code.text())?, self.schema.role);
        let only = pipeline
            .schemas
            .pop()
            .filter(|(_, schema)| schema.role == role && pipeline.nodes().next().is_none());
        only.ok_or_else(|| {
            format!("the code has to define just one {role}, under [{role}.NAME.fields]").into()
        })
    }

    /// Brings the Schema tab up to date with the Code tab.
    fn take_code(&mut self) -> Result<(), String> {
        if let Some((name, schema)) = self
            .code
            .as_ref()
            .map(|code| self.in_code(code))
            .transpose()
            .map_err(|invalid| invalid.to_string())?
            && (name != self.name.value() || schema != self.in_table())
        {
            self.load(&name, schema);
        }
        Ok(())
    }

    fn show_code(&mut self) {
        self.code =
            Some(CodeInput::new(&file::print_one(self.name.value(), &Definition::Schema(self.in_table()))));
    }

    fn switch_tab(&mut self, context: &mut Context) {
        match (
            self.code.is_some(),
            self.take_code().and_then(|()| if self.code.is_some() { Ok(()) } else { self.table.check() }),
        ) {
            (true, Err(_)) => context.refuse("Fix the code first."),
            (false, Err(why)) => context.refuse(why),
            (true, _) => self.code = None,
            (false, _) => self.show_code(),
        }
    }

    fn save(&mut self, context: &mut Context) {
        // A type that suits the first rows can spoil a later one, such as a zip code's leading zero.
        if self.inference.is_busy() && !std::mem::replace(&mut self.save_when_inferred, true) {
            return context.say(
                Tone::Warning,
                "It will be saved once all rows have been read. Save again to do it now.",
            );
        }
        if self.take_code().is_err() {
            return context.refuse("Fix the code first.");
        }
        let own = self.saved.as_ref().map(|(name, _)| name.as_str());
        let named = nodes::name_check(NodeKind::Schema, own, context)(self.name.value())
            .inspect_err(|_| self.focus = Focus::Name);
        if let Err(why) = named.and_then(|()| self.table.check().inspect_err(|_| self.focus = Focus::Fields))
        {
            return context.refuse(why);
        }
        let original = self.saved.clone().map(|(name, schema)| (name, Definition::Schema(schema)));
        let save = Save {
            source_of: self.collection.clone().filter(|_| original.is_none()),
            original,
            ..Save::new(self.name.value(), Definition::Schema(self.in_table()))
        };
        match self.chosen.clone() {
            Some(chosen) => nodes::save_then(save, context, move |node, context| chosen(node.name, context)),
            None => nodes::save(save, context),
        }
    }

    fn use_existing(&mut self, context: &mut Context) {
        let existing: Vec<_> = context.pipeline().with_role(self.schema.role).collect();
        let items = existing
            .iter()
            .map(|(name, schema)| {
                Item::new(
                    *name,
                    words::some_of(schema.fields.iter().map(|field| &field.name)).replace('`', ""),
                )
            })
            .collect();
        let names: Vec<String> = existing.iter().map(|(name, _)| (*name).into()).collect();
        let picked = context
            .reply(move |dialog: &mut Self, at: usize, context| dialog.adopt(names[at].clone(), context));
        context.open(Picker::new(format!("Use an existing {}", self.schema.role), items, picked));
    }

    fn adopt(&mut self, name: String, context: &mut Context) {
        if let Some(chosen) = self.chosen.clone() {
            context.close();
            return chosen(name, context);
        }
        let Some((key, mut collection)) = self
            .collection
            .as_ref()
            .and_then(|key| Some((key, context.pipeline().collections.get(key)?.clone())))
        else {
            return;
        };
        collection.source = Some(name);

        nodes::save_then(
            Save::over(context.pipeline(), key, Definition::Collection(collection)),
            context,
            nodes::lead_on,
        );
    }

    /// Shows what the first rows suggest, and then what all of them do.
    fn infer(&mut self, chunks: usize, context: &mut Context) {
        let (Some(collection), catalog, known) =
            (self.collection.clone(), context.catalog().clone(), self.table.fields())
        else {
            return;
        };
        let read = move |workspace: &Workspace, cancel: &Cancel| {
            workspace.infer(&catalog, &collection, &known, chunks, cancel)
        };
        let show = context.reply(move |dialog: &mut Self, outcome: Result<(Inferred, bool)>, context| {
            let (inferred, is_final) = match outcome {
                Ok(outcome) => outcome,
                Err(error) => {
                    return context
                        .refuse(format!("{error}. ^G opens the parsing settings, and ^F infers again."));
                }
            };
            let in_step = dialog.take_code().is_ok();
            let was_empty = dialog.table.is_empty();
            match dialog.table.merge(&inferred.fields, &dialog.declined).as_slice() {
                _ if was_empty => {}
                [] => context.say(Tone::Good, "The fields suit the rows as they are"),
                changed => context
                    .say(Tone::Warning, format!("Inference added or changed {}", words::some_of(changed))),
            }
            dialog.inferred = Some(inferred);
            if in_step && dialog.code.is_some() {
                dialog.show_code();
            }
            match (is_final, dialog.save_when_inferred) {
                (false, _) => dialog.infer(usize::MAX, context),
                (true, true) => dialog.save(context),
                (true, false) => {}
            }
        });
        self.inference.start(context, read, show);
        (chunks == FIRST_CHUNKS).then(|| context.hold_keys());
    }

    fn start_from_upstream(&mut self, _: &mut Context) {
        let own =
            |field: &&Field| self.schema.role != Role::Entity || ![ID, META].contains(&field.name.as_str());
        self.table.merge(&self.upstream.iter().filter(own).map(as_target).collect::<Vec<_>>(), &[]);
        (self.focus, self.edited) = (Focus::Fields, true);
    }

    fn reset(&mut self, context: &mut Context) {
        let reset = context.reply(|dialog: &mut Self, (), context| {
            let (name, schema) = dialog
                .saved
                .clone()
                .unwrap_or_else(|| (String::new(), Schema::new(dialog.schema.role, Vec::new())));
            dialog.load(&name, schema);
            (dialog.code, dialog.edited, dialog.declined, dialog.save_when_inferred) =
                (None, false, Vec::new(), false);
            dialog.inference.stop();
            dialog.opened(context);
        });
        picker::confirm(context, "Reset?", "The dialog goes back to how it opened.", "Reset it", |context| {
            reset((), context)
        });
    }

    fn choose_type(&mut self, typed: Option<&Input>, context: &mut Context) {
        let object = Type::Object([].into());
        let plain = Type::NAMED.map(|(_, ty)| ty).into_iter().chain([object]);
        let mut options: Vec<(Type, Option<&str>)> =
            plain.clone().chain(plain.map(Type::list)).map(|ty| (ty, None)).collect();
        let orders = [Type::Date, Type::DateTime].into_iter().flat_map(|ty| {
            [spelling::DAY_FIRST, spelling::MONTH_FIRST].map(|order| (ty.clone(), Some(order)))
        });
        options.splice(9..9, orders.filter(|_| self.schema.role == Role::Source));
        let items = options
            .iter()
            .map(|(ty, format)| {
                Item::new(format.map_or(ty.to_string(), |format| format!("{ty}, {format}")), "")
            })
            .collect();
        let current = options.iter().position(|(ty, _)| *ty == self.table.row().field.ty).unwrap_or(0);
        let picked = context.reply(move |dialog: &mut Self, at: usize, _| {
            dialog.table.set_type(options[at].0.clone(), options[at].1);
            dialog.edited = true;
        });
        let picker = Picker::new("Data type", items, picked).at(current);
        context.open(typed.into_iter().fold(picker, Picker::after));
    }

    fn step(&mut self, forward: bool) {
        self.focus = match (self.focus, forward) {
            (Focus::Fields, _) if self.table.step(forward) => Focus::Fields,
            (Focus::Name, true) | (Focus::Fields, false) => Focus::Description,
            (Focus::Description, true) => Focus::Fields,
            _ => Focus::Name,
        };
    }

    /// Goes on to the next field's name, so that names can be typed one after another.
    fn enter(&mut self, context: &mut Context) {
        match (self.focus, self.table.cell()) {
            (Focus::Fields, Cell::Type) => self.choose_type(None, context),
            (Focus::Fields, _) => self.table.go(self.table.cursor.at + 1, 0),
            _ => self.focus = Focus::Fields,
        }
    }

    fn change_table(&mut self, change: impl FnOnce(&mut FieldTable)) {
        change(&mut self.table);
        self.edited = true;
    }

    fn on_schema_tab(&self, _: &Context) -> bool {
        self.code.is_none()
    }

    fn in_fields(&self, _: &Context) -> bool {
        self.code.is_none() && self.focus == Focus::Fields
    }
}

impl Screen for SchemaDialog {
    const ACTIONS: &'static [Action<Self>] = &[
        Action::new(&["ctrl-s"], "Save", Self::save).footer("save"),
        Action::new(&["ctrl-f"], "Infer", |dialog: &mut Self, context| {
            dialog.edited |= dialog.saved.is_some();
            dialog.declined.clear();
            dialog.infer(FIRST_CHUNKS, context);
        })
        .footer("infer")
        .when(|dialog, _| dialog.schema.role == Role::Source)
        .needs(|dialog, _| require(dialog.collection.is_some(), "no collection has this source")),
        Action::new(&["ctrl-f"], "Start from the source's fields", Self::start_from_upstream)
            .footer("copy fields")
            .when(|dialog, _| !dialog.upstream.is_empty() && dialog.code.is_none()),
        Action::new(&["ctrl-g"], "Change how the data is parsed", |dialog: &mut Self, context| {
            dialog.collection.iter().for_each(|name| super::properties::open_parsing(name, context))
        })
        .footer("parsing")
        .when(|dialog, context| {
            dialog.schema.role == Role::Source
                && dialog
                    .collection
                    .as_ref()
                    .is_some_and(|name| context.pipeline().collections.contains_key(name))
        }),
        Action::new(&["ctrl-e"], "Use existing", Self::use_existing)
            .footer("use existing")
            .when(|dialog, _| dialog.saved.is_none())
            .needs(|dialog, context| {
                require(
                    context.pipeline().with_role(dialog.schema.role).next().is_some(),
                    "there is none yet",
                )
            }),
        Action::new(&["ctrl-t"], "Switch between Schema and Code", Self::switch_tab).footer("schema/code"),
        Action::new(&["ctrl-d"], "Delete the field", |dialog: &mut Self, _| {
            dialog.declined.push(dialog.table.remove());
            dialog.edited = true;
        })
        .footer("delete field")
        .when(Self::in_fields),
        Action::new(&["ctrl-r"], "Reset", Self::reset).footer("reset"),
        Action::new(&["ctrl-n"], "Insert a field below", |dialog: &mut Self, _| {
            dialog.change_table(FieldTable::insert)
        })
        .footer("insert")
        .when(Self::in_fields),
        Action::new(&["alt-up"], "Move the field up", |dialog: &mut Self, _| {
            dialog.change_table(|table| table.shift(false))
        })
        .when(Self::in_fields),
        Action::new(&["alt-down"], "Move the field down", |dialog: &mut Self, _| {
            dialog.change_table(|table| table.shift(true))
        })
        .when(Self::in_fields),
        Action::new(&["enter"], "Next field, or choose the type", Self::enter).when(Self::on_schema_tab),
        Action::new(&["tab"], "Next cell", |dialog: &mut Self, _| dialog.step(true))
            .when(Self::on_schema_tab),
        Action::new(&["shift-tab"], "Previous cell", |dialog: &mut Self, _| dialog.step(false))
            .when(Self::on_schema_tab),
    ];

    fn opened(&mut self, context: &mut Context) {
        if let (Some(collection), catalog) = (self.collection.clone(), context.catalog().clone()) {
            let show = context.reply(|dialog: &mut Self, rows: Result<Table>, _| {
                let rows = rows.unwrap_or_default();
                let example = |column: &Column| {
                    (0..rows.rows)
                        .map(|row| column.get(row))
                        .find(|value| !value.is_null())
                        .map(|value| value.to_string())
                };
                let examples = rows
                    .fields
                    .iter()
                    .zip(&rows.columns)
                    .filter_map(|(field, column)| Some((field.label().into(), example(column)?)));
                dialog.table.examples = examples.collect();
            });
            self.sampling.start(
                context,
                move |workspace, cancel| {
                    workspace.read_sample(&catalog, &collection, true, cancel).map(|sample| sample.table())
                },
                show,
            );
        }

        if self.saved.is_none() {
            self.infer(FIRST_CHUNKS, context);
        }
    }
}
