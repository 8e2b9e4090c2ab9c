//! The expression language: parsed, type-checked once, then run a column at a time.

mod check;
mod eval;
pub mod functions;
mod library;
mod operators;
pub mod syntax;

use std::{ops::Range, sync::Arc};

pub use eval::{Origin, Outcome};
pub use library::{Directory, Library, Misses, Shared};
pub use operators::Operator;

use crate::data::{Column, Field, State, Type, Value};

/// What is wrong with an expression or a script, and where in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
}

impl Mistake {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }
}

/// A field's position in its schema, then in each object on the way down.
pub type FieldPath = Vec<usize>;

/// Rows to evaluate on: one column for each field of the schema.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub columns: &'a [Arc<Column>],
    pub rows: usize,
    pub origin: Option<Origin<'a>>,
}

impl Input<'_> {
    pub fn column(&self, path: &[usize]) -> &Column {
        path[1..].iter().fold(&self.columns[path[0]], |object, &member| &object.members()[member])
    }
}

/// What a value is made of on every row, whichever way its choices go.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The positions of fields that it cannot do without.
    pub needs: Vec<usize>,
    pub row_id: bool,
}

/// A checked expression.
#[derive(Clone, Debug)]
pub struct Expression {
    plan: check::Plan,
    reads: Vec<FieldPath>,
    reads_origin: bool,
}

impl Expression {
    /// Checks `text` against `fields`, and converts its result to `wanted` if that is given.
    pub fn compile(text: &str, fields: &[Field], wanted: Option<&Type>) -> Result<Self, Mistake> {
        Self::compile_with(text, fields, wanted, &Library::default())
    }

    pub fn compile_with(
        text: &str,
        fields: &[Field],
        wanted: Option<&Type>,
        library: &Library,
    ) -> Result<Self, Mistake> {
        check::compile(&syntax::parse(text)?, fields, wanted, library)
    }

    pub fn ty(&self) -> &Type {
        &self.plan.ty
    }

    pub fn reads(&self) -> &[FieldPath] {
        &self.reads
    }

    /// Whether it asks where its row came from, which a stored record cannot answer.
    pub fn reads_origin(&self) -> bool {
        self.reads_origin
    }

    pub fn lineage(&self) -> Lineage {
        let mut lineage = Lineage::default();
        self.plan.trace(&mut lineage);
        lineage
    }

    /// The value for each row. It is absent where every field that the expression reads is
    /// absent, or where it is null and one of them is.
    pub fn evaluate(&self, input: Input<'_>) -> Outcome {
        let mut outcome = eval::evaluate(&self.plan, input).spread(input.rows);
        let read: Vec<&Column> = self.reads.iter().map(|path| input.column(path)).collect();
        if matches!(self.plan.step, check::Step::Field(_))
            || !read.iter().any(|column| column.any(State::Absent))
        {
            return outcome;
        }
        let absent_in = |row| read.iter().filter(|column| !column.state(row).is_provided()).count();
        // The row's origin is never absent, so an expression that reads it never reads only absent things.
        let nothing_read = |row| !self.reads_origin && absent_in(row) == read.len();
        let column = Arc::make_mut(&mut outcome.column);
        for row in 0..input.rows {
            if nothing_read(row) || (!column.state(row).has_value() && absent_in(row) > 0) {
                column.set_state(row, State::Absent);
            }
        }
        outcome.faults.retain(|fault| !nothing_read(fault.row));
        outcome
    }

    /// The rows for which a condition is true. Absent counts as null here.
    pub fn test(&self, input: Input<'_>) -> (Vec<bool>, Vec<crate::data::Fault>, Misses) {
        let Outcome { column, faults, misses } = eval::evaluate(&self.plan, input).spread(input.rows);
        ((0..input.rows).map(|row| matches!(column.get(row), Value::Boolean(true))).collect(), faults, misses)
    }
}

#[cfg(test)]
mod tests;
