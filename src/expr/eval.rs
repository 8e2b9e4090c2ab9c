//! Runs a plan over whole columns.
//!
//! Every branch is worked out for every row, and faults travel with the values. A choice then
//! keeps the value and the fault of the branch that each row takes, so no masks are needed.

use std::sync::Arc;

use super::{
    Directory, Input, Misses, Operator,
    check::{Plan, Step},
    functions::{Body, Call, Function},
};
use crate::data::{Column, Fault, Pick, State, Type, Value, convert, messages::Carriers};

/// Where the rows of a batch came from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub collection: &'a str,
    /// What the collection was first called, so that renaming it changes no `rowId()`.
    pub first_name: &'a str,
    pub path: &'a str,
    /// How many files that had this path have been archived before it.
    pub delivery: u32,
    /// Each row's place in its file, from 1.
    pub rows: &'a [u64],
    /// For a stream, whose name is then the `path`.
    pub carriers: Option<&'a Arc<Carriers>>,
}

/// A column, and the rows for which it has no value because something failed.
pub struct Outcome {
    pub column: Arc<Column>,
    /// In row order, with at most one for a row.
    pub faults: Vec<Fault>,
    pub misses: Misses,
}

/// An outcome in which one row may stand for all.
pub(super) struct Operand {
    outcome: Outcome,
    /// All ones, or zero for a constant: `row & mask` is where a row's value is.
    mask: usize,
}

impl Operand {
    fn rows(column: Column, faults: Vec<Fault>) -> Self {
        Self {
            outcome: Outcome { column: Arc::new(column), faults, misses: Misses::new() },
            mask: usize::MAX,
        }
    }

    fn missing(mut self, misses: impl IntoIterator<Item = (usize, Arc<str>)>) -> Self {
        self.outcome.misses.extend(misses);
        self
    }

    /// Takes on the faults and the misses of what it was made from.
    fn made_from(mut self, operands: &[Operand]) -> Self {
        self.outcome.faults = first_faults(&operands.iter().chain([&self]).collect::<Vec<_>>());
        self.missing(operands.iter().flat_map(|operand| operand.outcome.misses.iter().cloned()))
    }

    #[inline(always)]
    fn get(&self, row: usize) -> Value<'_> {
        self.outcome.column.get(row & self.mask)
    }

    fn state(&self, row: usize) -> State {
        self.outcome.column.state(row & self.mask)
    }

    fn fault(&self, row: usize) -> Option<&Fault> {
        let faults = &self.outcome.faults;
        faults.binary_search_by_key(&row, |fault| fault.row).ok().map(|at| &faults[at])
    }

    pub fn spread(self, rows: usize) -> Outcome {
        match self.mask {
            0 => Outcome {
                column: Arc::new(Column::repeat(self.outcome.column.ty(), self.get(0), rows)),
                faults: Vec::new(),
                misses: Misses::new(),
            },
            _ => self.outcome,
        }
    }
}

pub(super) fn evaluate(plan: &Plan, input: Input<'_>) -> Operand {
    let all = |plans: &[Plan]| plans.iter().map(|plan| evaluate(plan, input)).collect::<Vec<_>>();
    let shared = |column: &Arc<Column>, mask| Operand {
        outcome: Outcome { column: column.clone(), faults: Vec::new(), misses: Misses::new() },
        mask,
    };
    let (ty, rows) = (&plan.ty, input.rows);
    match &plan.step {
        Step::Constant(column) => shared(column, 0),
        Step::Field(path) if path.len() == 1 => shared(&input.columns[path[0]], usize::MAX),
        Step::Field(path) => Operand::rows(input.column(path).clone(), Vec::new()),
        Step::Member(object, at) => {
            let Outcome { column, faults, misses } = evaluate(object, input).spread(rows);
            Operand::rows(column.members()[*at].clone(), faults).missing(misses)
        }
        Step::Lookup(directory, key, member) => look_up(directory, evaluate(key, input), *member, ty, rows),
        Step::Shared(shared, name, args) => {
            let args: Vec<_> = args
                .iter()
                .map(|arg| Operand { outcome: evaluate(arg, input).spread(rows), mask: usize::MAX })
                .collect();
            let columns: Vec<_> = args.iter().map(|arg| arg.outcome.column.clone()).collect();
            let mut outcome = shared.clone().call(name, &columns, rows, input.origin);
            // As in a script, there is no telling whether a null was joined into the result.
            mark_partial(Arc::make_mut(&mut outcome.column), |row| {
                args.iter().any(|arg| arg.state(row) != State::Full)
            });
            Operand { outcome, mask: usize::MAX }.made_from(&args)
        }
        Step::Convert(inner) => {
            let (inner, mut faults) = (evaluate(inner, input), Vec::new());
            let column = convert::column(&inner.outcome.column, ty, &mut faults);
            Operand { mask: inner.mask, ..Operand::rows(column, faults) }.made_from(&[inner])
        }
        Step::Call(function, args) => call(function, &all(args), ty, input),
        Step::Operate(operator, sides) => {
            let (sides, mut scratch) = (all(&**sides), String::new());
            if let Some(column) = on_words(*operator, &sides, rows) {
                return Operand::rows(column, Vec::new()).made_from(&sides);
            }
            each_row(&sides, ty, rows, |row, column| {
                column.push(operator.apply(sides[0].get(row), sides[1].get(row), &mut scratch)?);
                Ok(())
            })
        }
        Step::Choose(parts) => {
            let parts = all(&**parts);
            let choice = |row| match parts[0].get(row) {
                _ if parts[0].fault(row).is_some() => 0,
                Value::Boolean(true) => 1,
                _ => 2,
            };
            choose(&parts, ty, rows, choice, |option, chosen| option == 0 || option == chosen)
        }
        Step::Coalesce(options) => {
            let options = all(options);
            let settles =
                |option: &Operand, row| option.state(row).has_value() || option.fault(row).is_some();
            let choice =
                |row| options.iter().position(|option| settles(option, row)).unwrap_or(options.len() - 1);
            choose(&options, ty, rows, choice, |option, chosen| option <= chosen)
        }
        Step::Try(options) => {
            let options = all(&**options);
            choose(
                &options,
                ty,
                rows,
                |row| usize::from(options[0].fault(row).is_some()),
                |option, chosen| option <= chosen,
            )
        }
        Step::Assemble(parts) => {
            let parts = all(parts);
            each_row(&parts, ty, rows, |row, column| {
                column.push_nested(|into| {
                    for (at, part) in parts.iter().enumerate() {
                        let into = &mut into[if matches!(ty, Type::List(_)) { 0 } else { at }];
                        into.push_from(&part.outcome.column, row & part.mask);
                    }
                    Ok(())
                })
            })
        }
    }
}

/// An operator on numbers or times with none missing, which it can go through in one tight loop.
fn on_words(operator: Operator, sides: &[Operand], rows: usize) -> Option<Column> {
    let [left, right] = [&sides[0], &sides[1]].map(|side| &*side.outcome.column);
    let is_plain = |column: &Column| {
        !column.words().is_empty()
            && column.states().iter().fold(true, |all, state| all & (*state == State::Full))
    };
    (left.ty() == right.ty() && is_plain(left) && is_plain(right)).then_some(())?;
    let (masks, words) = ((sides[0].mask, sides[1].mask), (left.words(), right.words()));
    operator.on_words(left.ty(), (0..rows).map(|row| (words.0[row & masks.0], words.1[row & masks.1])))
}

/// Each row's first fault among `operands`.
fn first_faults(operands: &[&Operand]) -> Vec<Fault> {
    let mut faults: Vec<Fault> =
        operands.iter().flat_map(|operand| operand.outcome.faults.iter().cloned()).collect();
    faults.sort_by_key(|fault| fault.row);
    faults.dedup_by_key(|fault| fault.row);
    faults
}

/// Builds a column from `operands` with `push`, which adds one cell or fails.
#[inline]
fn each_row(
    operands: &[Operand],
    ty: &Type,
    rows: usize,
    mut push: impl FnMut(usize, &mut Column) -> Result<(), String>,
) -> Operand {
    let (mut column, mut faults) = (Column::with_capacity(ty, rows), Vec::new());
    for row in 0..rows {
        if let Err(reason) = push(row, &mut column) {
            column.push_empty(State::Null);
            faults.push(Fault { row, field: String::new(), reason });
        }
    }
    for operand in operands.iter().filter(|operand| operand.outcome.column.any(State::Partial)) {
        mark_partial(&mut column, |row| operand.state(row) == State::Partial);
    }
    Operand::rows(column, faults).made_from(operands)
}

fn look_up(directory: &Directory, key: Operand, member: Option<usize>, ty: &Type, rows: usize) -> Operand {
    let found: Vec<_> = (0..rows).map(|row| directory.find(key.get(row))).collect();
    let records = directory.records().map(|records| member.map_or(records, |at| &records.members()[at]));
    let mut column = Column::gather(
        ty,
        &[records],
        &found.iter().map(|at| at.map_or(Pick::NONE, |at| Pick::new(0, at))).collect::<Vec<_>>(),
    );
    for row in 0..rows {
        if !column.state(row).is_provided() {
            column.set_state(row, State::Null);
        }
    }
    let missed = (0..rows).filter(|&row| found[row].is_none() && key.state(row).has_value());
    Operand::rows(column, Vec::new())
        .missing(missed.map(|row| (row, directory.miss.clone())))
        .made_from(&[key])
}

fn mark_partial(column: &mut Column, partial: impl Fn(usize) -> bool) {
    for row in (0..column.len()).filter(|&row| partial(row)) {
        if column.state(row).has_value() {
            column.set_state(row, State::Partial);
        }
    }
}

/// `was_tried` says whether a row needed an option, given the one that it chose.
fn choose(
    options: &[Operand],
    ty: &Type,
    rows: usize,
    choice: impl Fn(usize) -> usize,
    was_tried: fn(usize, usize) -> bool,
) -> Operand {
    let mut faults = Vec::new();
    let pick = |row| {
        let chosen = choice(row);
        match options[chosen].fault(row) {
            Some(fault) => {
                faults.push(fault.clone());
                Pick::NONE
            }
            None => Pick::new(chosen, row & options[chosen].mask),
        }
    };
    let picks: Vec<Pick> = (0..rows).map(pick).collect();
    let sources: Vec<_> = options
        .iter()
        .map(|option| Some(&*option.outcome.column).filter(|column| column.ty() == ty))
        .collect();
    let mut column = Column::gather(ty, &sources, &picks);
    faults.iter().for_each(|fault| column.set_state(fault.row, State::Null));
    let misses = options
        .iter()
        .enumerate()
        .flat_map(|(at, option)| option.outcome.misses.iter().map(move |miss| (at, miss)));
    Operand::rows(column, faults)
        .missing(misses.filter(|(at, (row, _))| was_tried(*at, choice(*row))).map(|(_, miss)| miss.clone()))
}

fn call(function: &Function, args: &[Operand], ty: &Type, input: Input<'_>) -> Operand {
    let mut call = Call::default();
    call.origin = input.origin;
    let mut values = vec![Value::Null; args.len()];
    let joins = matches!(function.body, Body::Joins(_));
    let read: Vec<&Operand> = args.iter().filter(|arg| arg.mask != 0).collect();
    let may_skip =
        joins && read.iter().any(|arg| arg.outcome.column.states().iter().any(|state| !state.has_value()));
    let nulls_in = |row| read.iter().filter(|arg| !arg.state(row).has_value()).count();
    let mut result = each_row(args, ty, input.rows, |row, column| {
        // Separators alone make no value.
        if may_skip && nulls_in(row) == read.len() {
            column.push_empty(State::Null);
            return Ok(());
        }
        values.iter_mut().zip(args).for_each(|(value, arg)| *value = arg.get(row));
        call.row = row;
        column.push(function.apply(&values, &mut call)?);
        Ok(())
    });
    if may_skip {
        mark_partial(Arc::make_mut(&mut result.outcome.column), |row| nulls_in(row) > 0);
    }
    result
}
