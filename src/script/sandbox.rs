//! The rhai engine that scripts run in: its limits, and braid's functions.

use std::{any::TypeId, cell::RefCell, cmp::Ordering, collections::BTreeMap, rc::Rc, sync::Arc};

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString};
use rust_decimal::Decimal;

use super::{
    values::{self, Moment},
    watchdog::Watchdog,
};
use crate::{
    data::{Column, Type, Value, convert, limits, spelling::Spelling},
    expr::{
        Directory, Misses, Operator, Origin,
        functions::{self, Body, Call, Function},
    },
    parallel::Cancel,
};

pub const OPERATIONS: u64 = 1_000_000;
const CALL_DEPTH: usize = 48;
const ITEMS: usize = 1_000_000;
const PRINTED_LINES: usize = 100;
/// rhai registers a function once for each number of arguments.
const MOST_ARGUMENTS: usize = 12;
/// rhai has functions of these names that change text in place and return nothing.
pub const OVERRIDDEN: [&str; 2] = ["trim", "replace"];

pub struct Sandbox {
    pub engine: Engine,
    shared: Rc<RefCell<Shared>>,
    watchdog: Rc<Watchdog>,
}

/// An [`Origin`] that owns its parts.
type HeldOrigin = ([String; 3], u32, Vec<u64>, Option<Arc<crate::data::messages::Carriers>>);

/// What the registered functions can see of the row in hand.
#[derive(Default)]
struct Shared {
    entities: BTreeMap<String, Arc<Directory>>,
    misses: Misses,
    call: Call<'static>,
    origin: Option<HeldOrigin>,
    /// Texts of this row that were put together around a null.
    partial: Vec<ImmutableString>,
    printed: Vec<String>,
}

impl Sandbox {
    pub fn new(cancel: Cancel) -> Self {
        let mut engine = Engine::new();
        let shared = Rc::new(RefCell::new(Shared::default()));
        engine
            .set_max_operations(OPERATIONS)
            .set_max_call_levels(CALL_DEPTH)
            .set_max_expr_depths(limits::NESTING, limits::NESTING)
            .set_max_string_size(limits::ROW_BYTES)
            .set_max_array_size(ITEMS)
            .set_max_map_size(ITEMS)
            .set_max_variables(limits::FIELDS)
            .set_fail_on_invalid_map_property(true)
            .disable_symbol("eval");
        let watchdog = Rc::new(Watchdog::new(cancel));
        let watching = watchdog.clone();
        engine.on_progress(move |steps| watching.check(steps).map(Dynamic::from));
        for seconds in [TypeId::of::<i64>(), TypeId::of::<f64>()] {
            engine.register_raw_fn("sleep", [seconds], |_, _| Err::<(), _>("a script cannot sleep".into()));
        }
        let log = |shared: Rc<RefCell<Shared>>| {
            move |line: &str| {
                let printed = &mut shared.borrow_mut().printed;
                printed.extend((printed.len() < PRINTED_LINES).then(|| line.chars().take(1000).collect()));
            }
        };
        let debug = log(shared.clone());
        engine.on_print(log(shared.clone())).on_debug(move |line, _, _| debug(line));
        engine.register_fn(super::source::COPY, |value: Dynamic| value.flatten());
        register_moments(&mut engine);
        register_mixed_numbers(&mut engine);
        for function in functions::all().filter(|function| !matches!(function.body, Body::Try)) {
            for count in function.arity().take_while(|count| *count <= MOST_ARGUMENTS) {
                let exact = OVERRIDDEN.contains(&function.name).then(TypeId::of::<ImmutableString>);
                for ty in exact.into_iter().chain([TypeId::of::<Dynamic>()]) {
                    let shared = shared.clone();
                    engine.register_raw_fn(function.name, vec![ty; count], move |context, args| {
                        let fail = |why: String| {
                            EvalAltResult::ErrorRuntime(why.into(), context.call_position()).into()
                        };
                        shared.borrow_mut().call(function, args).map_err(fail)
                    });
                }
            }
        }
        Self { engine, shared, watchdog }
    }

    /// For text that is known to compile.
    pub fn compile(&self, text: &str) -> rhai::AST {
        let ast =
            self.engine.compile(super::source::with_copies(text)).or_else(|_| self.engine.compile(text));
        ast.expect("the script was compiled when it was checked")
    }

    /// Lets go of the entities, which an engine that is kept must not hold in memory.
    pub fn end_batch(&self) -> Misses {
        let mut shared = self.shared.borrow_mut();
        (shared.entities, shared.origin) = (BTreeMap::new(), None);
        std::mem::take(&mut shared.misses)
    }

    pub fn begin_batch(&self, origin: Option<Origin<'_>>, entities: &BTreeMap<String, Arc<Directory>>) {
        self.shared.borrow_mut().entities.clone_from(entities);
        self.shared.borrow_mut().origin = origin.map(|o| {
            (
                [o.collection, o.first_name, o.path].map(String::from),
                o.delivery,
                o.rows.into(),
                o.carriers.cloned(),
            )
        });
    }

    pub fn begin_row(&self, row: usize) {
        let mut shared = self.shared.borrow_mut();
        self.watchdog.begin_row();
        shared.call.row = row;
        shared.partial.clear();
    }

    pub fn note_partial(&self, value: &Dynamic) {
        self.shared.borrow_mut().note_partial(value);
    }

    pub fn is_partial(&self, value: &Dynamic) -> bool {
        self.shared.borrow().is_partial(value)
    }

    pub fn take_printed(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.borrow_mut().printed)
    }
}

impl Shared {
    fn note_partial(&mut self, value: &Dynamic) {
        if self.partial.len() < 1000 {
            self.partial.extend(value.clone().into_immutable_string().ok());
        }
    }

    fn is_partial(&self, value: &Dynamic) -> bool {
        !self.partial.is_empty()
            && value.as_immutable_string_ref().is_ok_and(|text| self.partial.contains(&text))
    }

    /// A miss is a map too, so that reading one of its fields gives null.
    fn look_up(&mut self, entity: &str, key: Value<'_>) -> Result<Dynamic, String> {
        let directory = self.entities.get(entity).ok_or("write the entity's name in quotes")?;
        if let Some((records, at)) = directory.records().zip(directory.find(key)) {
            return Ok(values::to_dynamic(records.get(at)));
        }
        let miss = (self.call.row, directory.miss.clone());
        if !key.is_null() && self.misses.last() != Some(&miss) {
            self.misses.push(miss);
        }
        Ok(Dynamic::from_map(
            directory.ty.fields().iter().map(|field| (field.name.as_str().into(), Dynamic::UNIT)).collect(),
        ))
    }

    fn call(&mut self, function: &Function, args: &[&mut Dynamic]) -> Result<Dynamic, String> {
        if matches!(function.body, Body::Coalesce) {
            return Ok(args.iter().find(|arg| !arg.is_unit()).map_or(Dynamic::UNIT, |arg| (**arg).clone()));
        }
        let skips = matches!(function.body, Body::Joins(_)) && args.iter().any(|arg| arg.is_unit());
        // A script's separators cannot be told from its fields, except by having no letter or digit.
        let is_separator = |arg: &Dynamic| {
            arg.is_char()
                || arg.as_immutable_string_ref().is_ok_and(|text| !text.contains(char::is_alphanumeric))
        };
        if skips && args.iter().all(|arg| arg.is_unit() || is_separator(arg)) {
            return Ok(Dynamic::UNIT);
        }
        let mut held = Vec::with_capacity(args.len());
        for (position, arg) in args.iter().enumerate() {
            let (param, mut arg) = (function.param(position), values::hold(arg)?);
            let ty = arg.value().ty();
            let text = if let Value::Text(text) = arg.value() { Some(text) } else { None };
            if let Some(to) = param.accepts.conversion(&ty, text).filter(|to| *to != ty) {
                let mut converted = Column::new(&to);
                convert::push(arg.value(), &mut converted)?;
                arg = values::Held::Column(converted);
            }
            if !param.accepts.takes(&arg.value().ty()) {
                return Err(format!(
                    "`{}` of {} is {}, but this is {ty}",
                    param.name, function.name, param.accepts
                ));
            }
            held.push(arg);
        }
        let values: Vec<_> = held.iter().map(values::Held::value).collect();
        if matches!(function.body, Body::Lookup) {
            return self.look_up(&values[0].to_string(), values[1]);
        }
        let origin =
            self.origin.as_ref().map(|([collection, first_name, path], delivery, rows, carriers)| Origin {
                carriers: carriers.as_ref(),
                collection,
                first_name,
                path,
                delivery: *delivery,
                rows,
            });
        let mut call = std::mem::take(&mut self.call).about(origin);
        let result = function.apply(&values, &mut call).map(values::to_dynamic);
        self.call = call.about(None);
        let result = result?;
        if skips || args.iter().any(|arg| self.is_partial(arg)) {
            self.note_partial(&result);
        }
        Ok(result)
    }
}

type Test = fn(Ordering) -> bool;
const COMPARISONS: [(&str, Test); 6] = [
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    ("<", Ordering::is_lt),
    ("<=", Ordering::is_le),
    (">", Ordering::is_gt),
    (">=", Ordering::is_ge),
];

/// In rhai `1.25` is a float, and has no operators with a decimal. Here it stands for its digits.
fn register_mixed_numbers(engine: &mut Engine) {
    type Outcome<T> = Result<T, Box<EvalAltResult>>;
    let exact = |float: f64| -> Outcome<Value<'static>> {
        Ok(convert::scalar(Value::finite(float)?, &Type::Decimal)?)
    };
    for symbol in ["+", "-", "*", "/", "%"] {
        let calculate =
            move |a, b| -> Outcome<Dynamic> { Ok(values::to_dynamic(Operator::of(symbol).calculate(a, b)?)) };
        engine.register_fn(symbol, move |a: Decimal, b: f64| calculate(Value::Decimal(a), exact(b)?));
        engine.register_fn(symbol, move |a: f64, b: Decimal| calculate(exact(a)?, Value::Decimal(b)));
    }
    for (symbol, test) in COMPARISONS {
        engine.register_fn(symbol, move |a: Decimal, b: f64| {
            Value::Decimal(a).compare(Value::Double(b)).is_some_and(test)
        });
        engine.register_fn(symbol, move |a: f64, b: Decimal| {
            Value::Double(a).compare(Value::Decimal(b)).is_some_and(test)
        });
    }
}

/// Dates print and compare as they do in expressions, where text beside a date is a date.
fn register_moments(engine: &mut Engine) {
    engine.register_type_with_name::<Moment>("date");
    for name in ["to_string", "to_debug"] {
        engine.register_fn(name, |moment: &mut Moment| moment.0.to_string());
    }
    for (symbol, test) in COMPARISONS {
        let holds = move |a: Value<'_>, b: Value<'_>| a.compare(b).is_some_and(test);
        let read = |text: &str| -> Result<Value<'static>, Box<EvalAltResult>> {
            Ok(Spelling::default()
                .read(text, &Type::DateTime)
                .and_then(|value| convert::scalar(value, &Type::DateTime))?)
        };
        engine.register_fn(symbol, move |a: Moment, b: Moment| holds(a.0, b.0));
        engine.register_fn(symbol, move |a: Moment, b: &str| read(b).map(|b| holds(a.0, b)));
        engine.register_fn(symbol, move |a: &str, b: Moment| read(a).map(|a| holds(a, b.0)));
        engine.register_fn(symbol, move |_: Moment, (): ()| symbol == "!=");
        engine.register_fn(symbol, move |(): (), _: Moment| symbol == "!=");
    }
}
