//! Map & Clean Fields, for projections and for transformers.

mod actions;
mod draw;
mod projection;
mod targets;

use ratatui::layout::Position;

use self::projection::{Mapping, Projection};
use super::nodes;
use crate::{
    data::{Field, Result, Type, words},
    engine::{self, Each, Part, Problem, Sample, Stage},
    expr::{Library, Mistake},
    model::{Definition, ID, META, NAME, NodeKind, Role, Transform},
    script::source,
    tui::{
        context::{Context, Slot, Tone},
        kit::{
            code::CodeInput,
            completion::{Completion, Suggestion},
            line::LineInput,
            picker::{self, Item, Picker},
            screen::{Action, Screen},
        },
    },
    workspace::{Save, automap, suggest},
};

const ONE_ROW: &str = "one row for each that comes in; or name a list";
const NO_PARENT: &str = "none; with one, the items that its newer row lacks are withdrawn";
const KEEP_ALL: &str = "keep all rows";
const DELETE_NONE: &str = "no row deletes its record";

/// The schema that a transform starts at, and a collection and transforms that bring rows to it.
#[derive(Clone)]
pub struct Upstream {
    pub schema: String,
    pub rows: Option<(String, Vec<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Name,
    Target,
    Each,
    Parent,
    Condition,
    Deletion,
    Body,
    Search,
}

enum Body {
    Projection(Box<Projection>),
    Script(Box<Scripting>),
}

struct Scripting {
    code: CodeInput,
    /// The starter function as it was made, which another target may replace.
    starter: String,
    mistake: Option<Mistake>,
    result: Option<Sample>,
    /// How far Source & Target fields is scrolled, while it is shown in place of the result.
    fields_from: Option<usize>,
}

impl Body {
    fn script(text: &str) -> Self {
        Self::Script(Box::new(Scripting {
            code: CodeInput::new(text),
            starter: "\n".into(),
            mistake: None,
            result: None,
            fields_from: None,
        }))
    }
}

pub struct TransformDialog {
    /// Its name and content as stored. None if it is new.
    saved: Option<(String, Transform)>,
    upstream: Upstream,
    /// The fields that come in, and then those that the expressions see, which `each` adds to.
    incoming: Vec<Field>,
    inputs: Vec<Field>,
    library: Library,
    name: LineInput,
    target: Option<String>,
    each: Mapping,
    parent: Mapping,
    condition: Mapping,
    deletion: Mapping,
    body: Body,
    focus: Focus,
    completion: Completion,
    /// The rows that come in, or why there are none, and the one whose values are shown.
    sample: Option<Result<Sample, String>>,
    /// The same with a row for each item, if there is an `each`.
    items: Option<Sample>,
    row: usize,
    /// The field to start on.
    sought: String,
    edited: bool,
    caret: Option<Position>,
    sampling: Slot,
    trying: Slot,
    previewing: Slot,
    looking_up: Slot,
}

pub fn add(upstream: Upstream, context: &mut Context) {
    let items = vec![
        Item::new("Projection", "an expression for each target field").key("p"),
        Item::new("Transformer", "a transform function in rhai").key("t"),
    ];
    context.open(Picker::menu("Choose a Transform Type", items, |at, context| {
        let body = if at == 0 { Body::Projection(Box::default()) } else { Body::script("") };
        context.open(TransformDialog { body, ..TransformDialog::new(upstream, context) });
    }));
}

pub fn edit(name: &str, rows: Option<(String, Vec<String>)>, context: &mut Context) {
    let dialog = saved(name, rows, context);
    context.open(dialog);
}

/// On the given rows, and at the expression of one field.
pub fn edit_on(name: &str, sample: Sample, field: &str, context: &mut Context) {
    let dialog =
        TransformDialog { sample: Some(Ok(sample)), sought: field.into(), ..saved(name, None, context) };
    context.open(dialog);
}

fn saved(name: &str, rows: Option<(String, Vec<String>)>, context: &Context) -> TransformDialog {
    let transform = context.pipeline().transforms[name].clone();
    let dialog = TransformDialog::new(Upstream { schema: transform.from.clone(), rows }, context);
    TransformDialog { saved: Some((name.into(), transform)), name: LineInput::new(name), ..dialog }
}

impl TransformDialog {
    fn new(upstream: Upstream, context: &Context) -> Self {
        let mut name = LineInput::default();
        name.ghost = "made from the two schemas' names, unless you type one".into();
        let incoming = context
            .pipeline()
            .schema(&upstream.schema)
            .map(|schema| schema.fields.clone())
            .unwrap_or_default();
        Self {
            saved: None,
            inputs: incoming.clone(),
            incoming,
            library: engine::library(context.pipeline()).unwrap_or_default(),
            each: Mapping::condition("", ONE_ROW),
            parent: Mapping::condition("", NO_PARENT),
            items: None,
            sought: String::new(),
            looking_up: Slot::default(),
            upstream,
            name,
            target: None,
            condition: Mapping::condition("", KEEP_ALL),
            deletion: Mapping::condition("", DELETE_NONE),
            body: Body::Projection(Box::default()),
            focus: Focus::Name,
            completion: Completion::default(),
            sample: None,
            row: 0,
            edited: false,
            caret: None,
            sampling: Slot::default(),
            trying: Slot::default(),
            previewing: Slot::default(),
        }
    }

    fn load(&mut self, transform: &Transform, context: &mut Context) {
        self.each = Mapping::condition(transform.each.as_deref().unwrap_or_default(), ONE_ROW);
        self.parent = Mapping::condition(transform.parent.as_deref().unwrap_or_default(), NO_PARENT);
        self.condition = Mapping::condition(transform.filter.as_deref().unwrap_or_default(), KEEP_ALL);
        self.deletion = Mapping::condition(transform.delete_when.as_deref().unwrap_or_default(), DELETE_NONE);
        self.body = transform.script.as_deref().map_or(Body::Projection(Box::default()), Body::script);
        self.aim(transform, context);
    }

    fn set_target(&mut self, name: String, context: &mut Context) {
        self.edited = true;
        self.aim(&Transform { to: name, ..self.draft() }, context);
    }

    /// Lays the body out for the target of `transform`, with its expressions.
    fn aim(&mut self, transform: &Transform, context: &mut Context) {
        let Ok(schema) = context.pipeline().schema(&transform.to) else { return };
        match &mut self.body {
            Body::Projection(projection) => {
                // The two timestamps only matter to an entity that preserves them.
                let offered = |field: &Field| {
                    schema.preserve_metadata_timestamps
                        || !field.name.starts_with(&format!("{META}."))
                        || transform.map.contains_key(&field.name)
                        || schema.fields.contains(field)
                };
                projection.retarget(schema.targets().into_iter().filter(offered).collect(), &transform.map);
            }
            Body::Script(scripting) if scripting.code.text() == scripting.starter => {
                let pairs = automap(&self.inputs, &transform.to, schema);
                let declared = |name: &str| {
                    name == ID || name != NAME || schema.fields.iter().any(|field| field.name == name)
                };
                let pairs: Vec<_> = pairs
                    .iter()
                    .filter(|(target, input)| input.is_some() || declared(target))
                    .map(|(target, input)| (target.as_str(), input.map(|input| input.name.as_str())))
                    .collect();
                scripting.starter = source::starter(&pairs);
                scripting.code = CodeInput::new(&scripting.starter);
            }
            Body::Script(_) => {}
        }
        let default = format!("{}-{}", self.upstream.schema, transform.to);
        self.name.placeholder = self.saved.as_ref().map_or_else(
            || nodes::free_name(NodeKind::Transform, &default, context),
            |(name, _)| name.clone(),
        );
        (self.target, self.focus) = (Some(transform.to.clone()), Focus::Body);
        self.check_all(context);
    }

    fn draft(&self) -> Transform {
        let saved = self.saved.as_ref().map(|(_, saved)| saved.clone()).unwrap_or_default();
        let (map, script) = match &self.body {
            Body::Projection(projection) => (projection.map(), None),
            Body::Script(scripting) => (Default::default(), Some(scripting.code.text())),
        };
        Transform {
            from: self.upstream.schema.clone(),
            to: self.target.clone().unwrap_or_default(),
            each: self.each.text(),
            parent: self.parent.text(),
            filter: self.condition.text(),
            delete_when: self.deletion.text(),
            map,
            script,
            ..saved
        }
    }

    fn scripting(&mut self) -> Option<&mut Scripting> {
        if let Body::Script(scripting) = &mut self.body { Some(scripting) } else { None }
    }

    /// The expression that has the focus.
    fn expression(&mut self) -> Option<&mut Mapping> {
        match (self.focus, &mut self.body) {
            (Focus::Each, _) => Some(&mut self.each),
            (Focus::Parent, _) => Some(&mut self.parent),
            (Focus::Condition, _) => Some(&mut self.condition),
            (Focus::Deletion, _) => Some(&mut self.deletion),
            (Focus::Body, Body::Projection(projection)) => projection.selected(),
            _ => None,
        }
    }

    fn insert(&mut self, typed: usize, suggestion: &Suggestion, context: &mut Context) {
        match self.expression() {
            Some(mapping) => mapping.input.insert(typed, &suggestion.text, suggestion.back),
            None => self
                .scripting()
                .into_iter()
                .for_each(|scripting| scripting.code.insert(typed, &suggestion.text, suggestion.back)),
        }
        self.typed(context);
    }

    fn rewind(&mut self, back: bool, context: &mut Context) {
        self.scripting().into_iter().for_each(|scripting| scripting.code.rewind(back));
        self.typed(context);
    }

    /// Checks again what has the focus, after a change to it.
    fn typed(&mut self, context: &mut Context) {
        self.edited = true;
        if matches!(self.focus, Focus::Each | Focus::Parent) {
            return self.check_all(context);
        }
        let (inputs, sample, library) = (self.inputs.clone(), self.sample().cloned(), self.library.clone());
        self.expression().into_iter().for_each(|mapping| mapping.check(&inputs, sample.as_ref(), &library));
        self.look_up(context);
        self.try_script(context);
    }

    fn check_all(&mut self, context: &mut Context) {
        // An entity that was made from this dialog is new to the library.
        if context.pipeline().with_role(Role::Entity).count() != self.library.entities.len() {
            self.library = engine::library(context.pipeline()).unwrap_or_default();
        }
        let (library, incoming, rows) = (&self.library, &self.incoming, self.incoming_rows().cloned());
        let each = self.each.text().and_then(|text| Each::compile(&text, incoming, library).ok());
        let role = self
            .target
            .as_ref()
            .and_then(|name| context.pipeline().schemas.get(name))
            .map_or(Role::Entity, |schema| schema.role);
        self.each.check_by(None, |text| Each::compile(text, incoming, library).map(|each| each.list));
        self.parent.check_by(None, |text| Stage::parent(text, incoming, each.is_some(), role, library));
        self.items = rows.zip(each.as_ref()).map(|(rows, each)| rows.spread(each));
        self.inputs = each.map_or_else(|| incoming.clone(), |each| each.fields);

        let sample = self.sample().cloned();
        self.row = self.row.min(sample.as_ref().map_or(0, Sample::rows).saturating_sub(1));
        let mappings = if let Body::Projection(projection) = &mut self.body {
            &mut projection.mappings[..]
        } else {
            &mut []
        };
        mappings
            .iter_mut()
            .chain([&mut self.condition, &mut self.deletion])
            .for_each(|mapping| mapping.check(&self.inputs, sample.as_ref(), &self.library));
        self.show_suggestions(context);
        self.look_up(context);
        self.try_script(context);
    }

    /// Reads the entities that the expressions have come to look up, and then shows their values anew.
    fn look_up(&mut self, context: &mut Context) {
        if self.library.wanted().any(|directory| directory.records().is_none()) && !self.looking_up.is_busy()
        {
            let (catalog, library) = (context.catalog().clone(), self.library.clone());
            let show = context.reply(|dialog: &mut Self, read: Result<()>, context| match read {
                Ok(()) => dialog.check_all(context),
                Err(error) => context.say(Tone::Bad, error),
            });
            self.looking_up.start(
                context,
                move |workspace, cancel| workspace.look_up(&catalog, &library, cancel),
                show,
            );
        }
    }

    /// The lines above the body that take an expression. Only rows with a list can have an `each`.
    fn headers(&self) -> Vec<(&'static str, &Mapping, Focus)> {
        fn has_list(field: &Field) -> bool {
            matches!(field.ty, Type::List(_) | Type::Json) || field.ty.fields().iter().any(has_list)
        }
        let has_each = self.each.text().is_some() || self.parent.text().is_some();
        let all = [
            (
                has_each || self.focus == Focus::Each || self.incoming.iter().any(has_list),
                ("For each", &self.each, Focus::Each),
            ),
            (has_each || self.focus == Focus::Parent, ("Parent", &self.parent, Focus::Parent)),
            (true, ("Row filter", &self.condition, Focus::Condition)),
            (true, ("Delete when", &self.deletion, Focus::Deletion)),
        ];
        all.into_iter().filter(|(is_shown, _)| *is_shown).map(|(_, header)| header).collect()
    }

    fn go_to(&mut self, part: &Part) {
        self.focus = match part {
            Part::Each => Focus::Each,
            Part::Parent => Focus::Parent,
            Part::Filter => Focus::Condition,
            Part::DeleteWhen => Focus::Deletion,
            Part::Target(_) | Part::Script => Focus::Body,
        };
        if let (Part::Target(name), Body::Projection(projection)) = (part, &mut self.body) {
            projection.search.replace("");
            projection.cursor.at =
                projection.mappings.iter().position(|mapping| mapping.name() == name).unwrap_or(0);
        }
    }

    /// A script can take long, so it is compiled and run on the sample in the background.
    fn try_script(&mut self, context: &mut Context) {
        let (draft, inputs, sample) = (self.draft(), self.incoming.clone(), self.incoming_rows().cloned());
        let (catalog, library) = (context.catalog().clone(), self.library.clone());
        let Some(target) =
            context.pipeline().schema(&draft.to).ok().cloned().filter(|_| draft.script.is_some())
        else {
            return;
        };
        let show = context.reply(|dialog: &mut Self, outcome: Result<Option<Sample>, Vec<Problem>>, _| {
            let Some(scripting) = dialog.scripting() else { return };
            scripting.mistake = outcome
                .as_ref()
                .err()
                .and_then(|problems| problems.iter().find(|problem| problem.part == Part::Script))
                .map(|problem| problem.mistake.clone());
            // While it doesn't compile, the last result stays in view.
            scripting.result = outcome.ok().flatten().or(scripting.result.take());
        });
        self.trying.start(
            context,
            move |workspace, cancel| {
                let stage = Stage::compile("", &draft, &inputs, &target, &library)?;
                Ok(sample
                    .filter(|_| workspace.look_up(&catalog, &library, cancel).is_ok())
                    .map(|sample| sample.through(&stage, cancel)))
            },
            show,
        );
    }

    /// Where it has a mistake, the focus goes there.
    fn stage_or_refuse(&mut self, context: &mut Context) -> Option<Stage> {
        let draft = self.draft();
        let target =
            context.pipeline().schema(&draft.to).cloned().map_err(|error| context.refuse(error)).ok()?;
        let problem = match Stage::compile(self.name.value(), &draft, &self.incoming, &target, &self.library)
        {
            Ok(stage) => return Some(stage),
            Err(mut problems) => problems.swap_remove(0),
        };
        self.go_to(&problem.part);
        context.say(Tone::Bad, format!("Fix this first: {problem}"));
        None
    }

    fn save(&mut self, context: &mut Context) {
        self.completion = Completion::default();
        if let Err(why) = nodes::name_check(
            NodeKind::Transform,
            self.saved.as_ref().map(|(name, _)| name.as_str()),
            context,
        )(self.name.value())
        {
            self.focus = Focus::Name;
            return context.refuse(why);
        }
        let Some(stage) = self.stage_or_refuse(context) else { return };
        let original = self.saved.clone().map(|(name, transform)| (name, Definition::Transform(transform)));
        let save = Save { original, ..Save::new(self.name.value(), Definition::Transform(self.draft())) };
        if !stage.lacks_id() {
            return nodes::save(save, context);
        }
        let message = format!(
            "Every record of {} needs an {ID}, so this branch cannot run until it has one.",
            stage.target
        );
        picker::confirm(context, "Save without an id?", &message, "Save it unfinished", |context| {
            nodes::save(save, context)
        });
    }

    /// Shows, in each target that is empty, what Automap would put there.
    fn show_suggestions(&mut self, context: &Context) {
        let rows = self.sample().map(Sample::table).unwrap_or_default();
        let (Body::Projection(projection), Some(target)) = (&mut self.body, &self.target) else { return };
        let mut suggested = suggest(context.pipeline(), &self.inputs, &rows, target);
        for mapping in &mut projection.mappings {
            mapping.suggested = suggested.remove(mapping.name());
            mapping.input.ghost = mapping.suggested.iter().map(|text| format!("{text} ?")).collect();
        }
    }

    /// Takes the suggestions for the targets that are still empty.
    fn automap(&mut self, context: &mut Context) {
        let Body::Projection(projection) = &mut self.body else { return };
        let mut filled = 0;
        for mapping in projection.mappings.iter_mut().filter(|mapping| mapping.text().is_none()) {
            filled += mapping.suggested.iter().map(|text| mapping.input.replace(text)).count();
        }
        let is_open = |&at: &usize| projection.mappings[at].text().is_none();
        projection.cursor.at = projection.listed().iter().position(is_open).unwrap_or(projection.cursor.at);
        self.focus = Focus::Body;
        self.edited |= filled > 0;
        context.say(
            if filled > 0 { Tone::Good } else { Tone::Warning },
            if filled > 0 {
                format!("Mapped {}", words::count(filled, "field"))
            } else {
                "No other field has a name or values that suit; type its name".into()
            },
        );
        self.check_all(context);
    }

    fn step(&mut self, forward: bool) {
        self.completion = Completion::default();
        if let (Focus::Body, Body::Projection(projection)) = (self.focus, &mut self.body)
            && (forward || projection.cursor.at > 0)
        {
            return projection.cursor.at = if forward {
                (projection.cursor.at + 1).min(projection.listed().len().saturating_sub(1))
            } else {
                projection.cursor.at - 1
            };
        }
        let lower = self
            .headers()
            .into_iter()
            .map(|(.., focus)| focus)
            .chain([Focus::Body])
            .filter(|_| self.target.is_some());
        let order: Vec<Focus> = [Focus::Name, Focus::Target].into_iter().chain(lower).collect();
        self.focus = match order.iter().position(|focus| *focus == self.focus) {
            Some(at) if forward => order[(at + 1).min(order.len() - 1)],
            Some(at) => order[at.saturating_sub(1)],
            None => Focus::Body,
        };
    }

    fn step_row(&mut self, step: isize) {
        self.row = (self.row as isize + step)
            .rem_euclid(self.sample().map_or(0, Sample::rows).max(1) as isize) as usize;
    }
}

impl Screen for TransformDialog {
    const ACTIONS: &'static [Action<Self>] = actions::ACTIONS;

    fn opened(&mut self, context: &mut Context) {
        self.saved.clone().into_iter().for_each(|(_, transform)| self.load(&transform, context));
        if self.sample.is_some() {
            let parts = [
                ("each", Part::Each),
                ("parent", Part::Parent),
                ("filter", Part::Filter),
                ("delete-when", Part::DeleteWhen),
            ];
            let named = parts
                .into_iter()
                .find(|(key, _)| *key == self.sought && !self.draft().map.contains_key(*key));
            return self.go_to(&named.map_or(
                Part::Target(self.sought.split('.').next().unwrap_or_default().into()),
                |(_, part)| part,
            ));
        }
        let (catalog, Some((collection, route))) = (context.catalog().clone(), self.upstream.rows.clone())
        else {
            return self.sample = Some(Err("No collection leads here yet.".into()));
        };
        let show = context.reply(|dialog: &mut Self, sample: Result<Sample>, context| {
            dialog.sample = Some(sample.map_err(|error| error.to_string()));
            dialog.check_all(context);
        });
        self.sampling.start(
            context,
            move |workspace, cancel| workspace.sample(&catalog, &collection, &route, cancel),
            show,
        );
        context.hold_keys();
    }
}
