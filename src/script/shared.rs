//! The workspace's shared functions, and the library that they are part of.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Instant,
};

use rhai::{AST, CallFnOptions, Dynamic, Scope};

use super::{PATIENCE, compile, looked_up, reason, sandbox::Sandbox, source, values};
use crate::{
    data::{Column, Fault, State, Type},
    expr::{Directory, Library, Mistake, Origin, Outcome, Shared, functions},
    model::{Pipeline, Role},
    parallel::Cancel,
};

#[derive(Debug)]
struct Functions {
    text: String,
    signatures: Vec<(String, usize)>,
    entities: BTreeMap<String, Arc<Directory>>,
}

thread_local! {
    /// Starting an engine costs more than a small file does, so each thread keeps its last.
    static STARTED: RefCell<Option<(Weak<Functions>, Sandbox, AST)>> = const { RefCell::new(None) };
}

/// Fails if the shared functions have a mistake.
pub fn library(pipeline: &Pipeline) -> Result<Library, Mistake> {
    let directory = |(name, schema): (&str, &crate::model::Schema)| {
        (name.into(), Directory::new(name, Type::Object(schema.all_fields().into())))
    };
    let entities: BTreeMap<_, _> = pipeline.with_role(Role::Entity).map(directory).collect();
    let Some(text) = pipeline.shared.as_deref().filter(|text| !text.trim().is_empty()) else {
        return Ok(Library { entities, shared: None });
    };
    let ast = compile(text)?;
    let signatures: Vec<_> = ast
        .iter_functions()
        .filter(|function| !function.name.starts_with("anon$"))
        .map(|function| (function.name.to_owned(), function.params.len()))
        .collect();
    let place = |name: &str| text.find(&format!("fn {name}")).map_or(0..0, |at| at + 3..at + 3 + name.len());
    if let Some((name, _)) =
        signatures.iter().find(|(name, _)| functions::named(name).is_some() || name == super::ENTRY)
    {
        return Err(Mistake::new(
            place(name),
            format!("`{name}` is one of braid's own names; choose another"),
        ));
    }
    if let Some(mistake) = source::Outline::of(text).mistakes.into_iter().next() {
        return Err(mistake);
    }
    // Only a transform that calls a shared function has these entities read.
    let unused = pipeline.with_role(Role::Entity).map(directory).collect();
    looked_up(text, &Library { entities: unused, shared: None })?;
    Ok(Library {
        entities: entities.clone(),
        shared: Some(Arc::new(Functions { text: text.into(), signatures, entities })),
    })
}

impl Shared for Functions {
    fn text(&self) -> &str {
        &self.text
    }

    fn signatures(&self) -> &[(String, usize)] {
        &self.signatures
    }

    fn want_entities(&self) {
        let _ = looked_up(&self.text, &Library { entities: self.entities.clone(), shared: None });
    }

    fn call(
        self: Arc<Self>,
        name: &str,
        args: &[Arc<Column>],
        rows: usize,
        origin: Option<Origin<'_>>,
    ) -> Outcome {
        let (me, sandbox, ast) = STARTED
            .take()
            .filter(|(started, ..)| started.as_ptr() == Arc::as_ptr(&self))
            .unwrap_or_else(|| {
                let sandbox = Sandbox::new(Cancel::default());
                let ast = sandbox.compile(&self.text).clone_functions_only();
                (Arc::downgrade(&self), sandbox, ast)
            });
        sandbox.begin_batch(origin, &self.entities);
        let (mut column, mut faults, mut last_ended) =
            (Column::with_capacity(&Type::Json, rows), Vec::<Fault>::new(), Instant::now());
        for row in 0..rows {
            let call = || {
                sandbox.begin_row(row);
                let args: Vec<Dynamic> = args.iter().map(|arg| values::to_dynamic(arg.get(row))).collect();
                sandbox.engine.call_fn_with_options::<Dynamic>(
                    CallFnOptions::new(),
                    &mut Scope::new(),
                    &ast,
                    name,
                    args,
                )
            };
            let pushed = match faults.last().filter(|_| last_ended.elapsed() > PATIENCE) {
                Some(last) => Err(last.reason.clone()),
                None => {
                    let result = call();
                    if !result.as_ref().is_err_and(|error| error.unwrap_inner().is_system_exception()) {
                        last_ended = Instant::now();
                    }
                    result
                        .map_err(|error| format!("{name}: {}", reason(&error, &[])))
                        .and_then(|result| values::push(&result.flatten(), &mut column, false, 0))
                }
            };
            if let Err(reason) = pushed {
                column.push_empty(State::Null);
                faults.push(Fault { row, field: String::new(), reason });
            }
        }
        let misses = sandbox.end_batch();
        STARTED.set(Some((me, sandbox, ast)));
        Outcome { column: Arc::new(column), faults, misses }
    }
}
