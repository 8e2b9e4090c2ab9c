//! Transformers: a rhai function `transform(row)`, checked when saved and run row by row.

mod sandbox;
mod shared;
pub mod source;
mod values;
mod watchdog;

use std::{
    collections::HashMap,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use rhai::{AST, CallFnOptions, Dynamic, EvalAltResult, Map, Scope};

pub use shared::library;

use self::sandbox::Sandbox;
use crate::{
    data::{Column, Fault, Field, State, words},
    expr::{
        Input, Library, Lineage, Misses, Mistake,
        functions::{LOOKUP, ROW_ID},
    },
    model::META,
    parallel::Cancel,
};

const ENTRY: &str = "transform";

/// A script that compiles, with the schemas on either side of it.
#[derive(Clone, Debug)]
pub struct Script {
    text: String,
    inputs: Vec<Field>,
    targets: Vec<Field>,
    reads: Vec<usize>,
    library: Library,
}

/// What a script made of a batch: any number of rows for each one that went in.
pub struct Output {
    pub columns: Vec<Arc<Column>>,
    /// For each row made, the row that it was made from.
    pub made_from: Vec<usize>,
    /// By the row that went in.
    pub faults: Vec<Fault>,
    /// What the script gave to `print` and `debug`.
    pub printed: Vec<String>,
    pub misses: Misses,
}

fn compile(text: &str) -> Result<AST, Mistake> {
    Sandbox::new(Cancel::default()).engine.compile(text).map_err(|error| {
        let at = source::offset(text, error.position());
        Mistake::new(at..text.ceil_char_boundary(at + 1), error.err_type().to_string())
    })
}

/// Notes in the library what a script needs of it.
fn looked_up(text: &str, library: &Library) -> Result<(), Mistake> {
    let mut tokens = source::tokens(text);
    tokens.retain(|(class, _)| *class != source::Class::Comment);
    for [(_, name), (_, bracket), (_, first)] in tokens.array_windows() {
        let is_shared = |shared: &&Arc<dyn crate::expr::Shared>| {
            shared.signatures().iter().any(|(each, _)| *each == text[name.clone()])
        };
        library.shared.iter().filter(is_shared).for_each(|shared| shared.want_entities());
        if [&text[name.clone()], &text[bracket.clone()]] == [LOOKUP, "("] {
            let entity = text[first.clone()].strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let found = entity.map_or(Err("write the entity's name in double quotes".into()), |entity| {
                library.entity(entity)
            });
            found.map_err(|why| Mistake::new(first.clone(), why))?;
        }
    }
    Ok(())
}

/// `inputs` are the row's fields.
fn reason(error: &EvalAltResult, inputs: &[Field]) -> String {
    let inner = error.unwrap_inner();
    let reason = match inner {
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => thrown.to_string(),
        EvalAltResult::ErrorPropertyNotFound(name, _) => {
            words::no_such("field", name, inputs.iter().map(|f| f.name.as_str()))
        }
        EvalAltResult::ErrorTerminated(why, _) => why.to_string(),
        EvalAltResult::ErrorTooManyOperations(_) => {
            format!("the script took over {} steps on one row", words::grouped(sandbox::OPERATIONS))
        }
        other => other.to_string().split(" (line ").next().unwrap_or_default().into(),
    };
    match inner.position().line().or(error.position().line()) {
        Some(line) => format!("{reason} (script line {line})"),
        None => reason,
    }
}

impl Script {
    pub fn compile(
        text: &str,
        inputs: &[Field],
        targets: &[Field],
        library: &Library,
    ) -> Result<Self, Mistake> {
        let ast = compile(text)?;
        looked_up(text, library)?;
        if !ast.iter_functions().any(|function| function.name == ENTRY && function.params.len() == 1) {
            return Err(Mistake::new(0..0, "the script needs a function `fn transform(row)`"));
        }
        let outline = source::Outline::of(text);
        if let Some(mistake) = outline.mistakes.into_iter().next() {
            return Err(mistake);
        }
        for (name, span) in outline.returned.into_iter().filter(|(name, _)| name != META) {
            Field::position(targets, &name).map_err(|why| Mistake::new(span, why))?;
        }
        let mut reads = Vec::new();
        for (name, span) in outline.read.into_iter().filter(|_| !outline.uses_whole_row) {
            reads.push(Field::position(inputs, &name).map_err(|why| Mistake::new(span, why))?);
        }
        reads.extend((0..inputs.len()).filter(|_| outline.uses_whole_row));
        reads.sort_unstable();
        reads.dedup();
        Ok(Self {
            text: text.into(),
            inputs: inputs.into(),
            targets: targets.into(),
            reads,
            library: library.clone(),
        })
    }

    /// The positions of the fields that it may read.
    pub fn reads(&self) -> &[usize] {
        &self.reads
    }

    /// What the value for `target` is plainly made of. Where that takes running the script to
    /// tell, it is nothing. None if the script plainly never gives one.
    pub fn lineage(&self, target: &str) -> Option<Lineage> {
        let outline = source::Outline::of(&self.text);
        let Some(span) = outline.value_of(target) else { return (!outline.is_plain).then(Lineage::default) };
        Some(Lineage {
            row_id: self.text[span.clone()].contains(ROW_ID),
            needs: self.needed_in(&outline, span),
        })
    }

    /// The fields that a piece of code reads on every row.
    fn needed_in(&self, outline: &source::Outline, span: Range<usize>) -> Vec<usize> {
        let certain = !["if ", "switch ", "??", "coalesce"]
            .iter()
            .any(|choice| self.text[span.clone()].contains(choice));
        let read = outline.read.iter().filter(|(_, at)| certain && span.contains(&at.start));
        read.filter_map(|(name, _)| Field::position(&self.inputs, name).ok()).collect()
    }

    /// The fields that `+`, a template or `concat` joins into a target. All three skip a null without a word.
    fn joined_into(&self, outline: &source::Outline, target: &str) -> Vec<usize> {
        let joins = |span: &Range<usize>| {
            ["+", "${", "concat("].iter().any(|join| self.text[span.clone()].contains(join))
        };
        outline.value_of(target).filter(joins).map(|span| self.needed_in(outline, span)).unwrap_or_default()
    }

    /// rhai's engine stays on one thread, so each worker starts its own.
    pub fn start(&self, cancel: &Cancel) -> Runner {
        let sandbox = Sandbox::new(cancel.clone());
        let outline = source::Outline::of(&self.text);
        let joined = self.targets.iter().map(|target| self.joined_into(&outline, &target.name)).collect();
        let own = sandbox.compile(&self.text);
        let ast = self
            .library
            .shared
            .iter()
            .fold(own, |own, shared| sandbox.compile(shared.text()).clone_functions_only().merge(&own));
        let template =
            self.reads.iter().map(|&at| (self.inputs[at].name.as_str().into(), Dynamic::UNIT)).collect();
        let mut reads = self.reads.clone();
        reads.sort_by_key(|&at| &self.inputs[at].name);
        let positions = self.targets.iter().map(|field| field.name.clone()).zip(0..).collect();
        Runner {
            sandbox,
            ast,
            template,
            reads,
            positions,
            last_keys: Vec::new(),
            joined,
            runaways: Runaways::default(),
            cancel: cancel.clone(),
            script: self.clone(),
        }
    }
}

pub struct Runner {
    sandbox: Sandbox,
    ast: AST,
    script: Script,
    /// A row with its keys in place.
    template: Map,
    /// The fields read, in the order of the template's keys.
    reads: Vec<usize>,
    positions: HashMap<String, usize>,
    /// The targets of the last result's keys. The next result nearly always has the same.
    last_keys: Vec<usize>,
    /// For each target, the fields that are joined into it.
    joined: Vec<Vec<usize>>,
    runaways: Runaways,
    cancel: Cancel,
}

/// The time that one file's rows have taken to fail since the last that didn't.
#[derive(Default)]
struct Runaways {
    path: String,
    wasted: Duration,
    reason: String,
}

/// After so long, a script that loops on every row is not tried on the rest of the file.
const PATIENCE: Duration = Duration::from_secs(4);

/// Whether a cell, or any member of it, is absent.
fn has_gap(column: &Column, row: usize) -> bool {
    !column.state(row).is_provided() || column.members().iter().any(|member| has_gap(member, row))
}

type Failure = (String, String);

impl Runner {
    /// Runs the rows for which `wanted` holds.
    pub fn run(&mut self, input: Input<'_>, wanted: &[bool]) -> Output {
        let mut columns: Vec<_> =
            self.script.targets.iter().map(|field| Column::with_capacity(&field.ty, input.rows)).collect();
        let (mut made_from, mut faults) = (Vec::new(), Vec::new());
        self.sandbox.begin_batch(input.origin, &self.script.library.entities);
        let (cancel, path) = (self.cancel.clone(), input.origin.map_or("", |origin| origin.path));
        if self.runaways.path != path {
            self.runaways = Runaways { path: path.into(), ..Runaways::default() };
        }
        for row in (0..input.rows).filter(|&row| wanted[row]).take_while(|_| !cancel.is_cancelled()) {
            let before = made_from.len();
            let gap = self.reads.iter().any(|&at| has_gap(&input.columns[at], row));
            let outcome = self.call(input, row).and_then(|results| {
                results.into_iter().try_for_each(|result| {
                    self.push(result, gap, made_from.len(), &mut columns)?;
                    self.mark_joined_nulls(input, row, made_from.len(), &mut columns);
                    made_from.push(row);
                    Ok(())
                })
            });
            if let Err((field, reason)) = outcome {
                made_from.truncate(before);
                columns.iter_mut().for_each(|column| column.resize(before, State::Absent));
                faults.push(Fault { row, field, reason });
            }
        }
        columns.iter_mut().for_each(|column| column.resize(made_from.len(), State::Absent));
        Output {
            columns: columns.into_iter().map(Arc::new).collect(),
            made_from,
            faults,
            printed: self.sandbox.take_printed(),
            misses: self.sandbox.end_batch(),
        }
    }

    fn mark_joined_nulls(&self, input: Input<'_>, row: usize, made: usize, columns: &mut [Column]) {
        for (column, joined) in columns.iter_mut().zip(&self.joined) {
            let lacks = |&at: &usize| input.columns[at].state(row) != State::Full;
            if joined.iter().any(lacks) && column.len() > made && column.state(made).has_value() {
                let nothing_read = joined.iter().all(|&at| !input.columns[at].state(row).is_provided());
                column.set_state(made, if nothing_read { State::Absent } else { State::Partial });
            }
        }
    }

    fn call(&mut self, input: Input<'_>, row: usize) -> Result<Vec<Dynamic>, Failure> {
        if self.runaways.wasted > PATIENCE {
            return Err((
                String::new(),
                format!("not tried, since on the rows before it {}", self.runaways.reason),
            ));
        }
        let started = Instant::now();
        self.sandbox.begin_row(row);
        let mut map = self.template.clone();
        for (slot, &at) in map.values_mut().zip(&self.reads) {
            *slot = values::to_dynamic(input.columns[at].get(row));
            if input.columns[at].state(row) == State::Partial {
                self.sandbox.note_partial(slot);
            }
        }
        let result = self.sandbox.engine.call_fn_with_options::<Dynamic>(
            CallFnOptions::new(),
            &mut Scope::new(),
            &self.ast,
            ENTRY,
            (map,),
        );
        let result = result
            .map_err(|error| {
                let reason = reason(&error, &self.script.inputs);
                if error.unwrap_inner().is_system_exception() {
                    (self.runaways.wasted, self.runaways.reason) =
                        (self.runaways.wasted + started.elapsed(), reason.clone());
                }
                (String::new(), reason)
            })?
            .flatten();
        self.runaways.wasted = Duration::ZERO;
        Ok(match result.try_cast_result::<rhai::Array>() {
            Ok(results) => results.into_iter().filter(|result| !result.is_unit()).collect(),
            Err(nothing) if nothing.is_unit() => Vec::new(),
            Err(one) => vec![one],
        })
    }

    /// Adds one returned map as row `row` of `columns`. `gap` says that the input had absent fields.
    fn push(
        &mut self,
        result: Dynamic,
        gap: bool,
        row: usize,
        columns: &mut [Column],
    ) -> Result<(), Failure> {
        let mut map = result.flatten().try_cast_result::<Map>().map_err(|other| {
            (
                String::new(),
                format!(
                    "`transform` returns a map, an array of maps or (), not {}",
                    self.sandbox.engine.map_type_name(other.type_name())
                ),
            )
        })?;
        if !self.positions.contains_key(META)
            && let Some(meta) = map.remove(META)
        {
            let members = meta.try_cast::<Map>().ok_or((META.into(), "expected a map".into()))?;
            map.extend(members.into_iter().map(|(key, value)| (format!("{META}.{key}").into(), value)));
        }
        self.last_keys.resize(map.len(), usize::MAX);
        for ((key, value), at) in map.iter().zip(&mut self.last_keys) {
            let targets = &self.script.targets;
            if targets.get(*at).is_none_or(|field| field.name != key.as_str()) {
                let known = self.positions.get(key.as_str()).copied();
                *at = known
                    .map_or_else(|| Field::position(targets, key), Ok)
                    .map_err(|why| (key.to_string(), why))?;
            }
            let column = &mut columns[*at];
            if column.len() != row {
                column.resize(row, State::Absent);
            }
            if !(gap && value.is_unit()) {
                values::push(value, column, gap, 0).map_err(|why| (key.to_string(), why))?;
                if column.state(row).has_value() && self.sandbox.is_partial(value) {
                    column.set_state(row, State::Partial);
                }
            }
        }
        Ok(())
    }
}
