//! One transform, checked against the schemas on either side of it.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::Arc,
};

use crate::{
    data::{Field, Type},
    expr::{Expression, FieldPath, Lineage, Mistake},
    model::{Role, Schema, Transform},
    script::Script,
};

pub struct Stage {
    pub name: String,
    pub target: String,
    pub targets: Arc<[Field]>,
    pub is_entity: bool,
    pub(super) filter: Option<Expression>,
    pub(super) delete_when: Option<Expression>,
    /// Where a row may turn out to be a delete: the targets that it would need all the same.
    pub(super) vital: Option<HashSet<String>>,
    pub(super) body: Body,
}

pub(super) enum Body {
    /// An expression, or none, for each target.
    Projection(Vec<Option<Expression>>),
    Script(Script),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Filter,
    DeleteWhen,
    Target(String),
    Script,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub part: Part,
    pub text: String,
    pub mistake: Mistake,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.mistake.message;
        match &self.part {
            Part::Filter => write!(f, "filter = {}: {message}", self.text),
            Part::DeleteWhen => write!(f, "delete-when = {}: {message}", self.text),
            Part::Target(target) => write!(f, "{target} = {}: {message}", self.text),
            Part::Script => write!(
                f,
                "script line {}: {message}",
                self.text[..self.mistake.span.start].matches('\n').count() + 1
            ),
        }
    }
}

impl Stage {
    /// Gives every problem, not only the first.
    pub fn compile(
        name: &str,
        transform: &Transform,
        inputs: &[Field],
        to: &Schema,
    ) -> Result<Self, Vec<Problem>> {
        let (targets, mut problems) = (to.targets(), Vec::new());
        let mut note =
            |part, text: &str, mistake| problems.push(Problem { part, text: text.into(), mistake });
        let [filter, delete_when] =
            [(Part::Filter, &transform.filter), (Part::DeleteWhen, &transform.delete_when)].map(
                |(part, text)| {
                    let text = text.as_deref()?;
                    Expression::compile(text, inputs, Some(&Type::Boolean))
                        .map_err(|mistake| note(part, text, mistake))
                        .ok()
                },
            );
        let mut expressions = vec![None; targets.len()];
        for (target, text) in &transform.map {
            let at = Field::position(&targets, target)
                .map_err(|why| Mistake::new(0..text.len(), format!("in `{}`, {why}", transform.to)));
            match at.and_then(|at| Ok((at, Expression::compile(text, inputs, Some(&targets[at].ty))?))) {
                Ok((at, expression)) => expressions[at] = Some(expression),
                Err(mistake) => note(Part::Target(target.clone()), text, mistake),
            }
        }
        let script = transform.script.as_deref().and_then(|text| {
            Script::compile(text, inputs, &targets).map_err(|mistake| note(Part::Script, text, mistake)).ok()
        });
        let body = script.map_or(Body::Projection(expressions), Body::Script);
        let stage = Self {
            name: name.into(),
            target: transform.to.clone(),
            targets: targets.into(),
            is_entity: to.role == Role::Entity,
            filter,
            delete_when,
            vital: None,
            body,
        };
        if problems.is_empty() { Ok(stage) } else { Err(problems) }
    }

    pub fn lacks_id(&self) -> bool {
        self.is_entity && self.lineage(0).is_none()
    }

    pub(super) fn reads(&self) -> Vec<FieldPath> {
        let (expressions, fields): (&[_], &[usize]) = match &self.body {
            Body::Projection(expressions) => (expressions, &[]),
            Body::Script(script) => (&[], script.reads()),
        };
        let paths = expressions
            .iter()
            .chain([&self.filter, &self.delete_when])
            .flatten()
            .flat_map(|expression| expression.reads().iter().cloned());
        paths.chain(fields.iter().map(|&field| vec![field])).collect()
    }

    /// The inputs that some targets, and the conditions, are made of.
    pub(super) fn inputs_of(&self, targets: &BTreeSet<usize>) -> BTreeSet<usize> {
        let Body::Projection(expressions) = &self.body else {
            return self.reads().iter().map(|path| path[0]).collect();
        };
        let expressions =
            targets.iter().map(|&target| &expressions[target]).chain([&self.filter, &self.delete_when]);
        expressions.flatten().flat_map(Expression::reads).map(|path| path[0]).collect()
    }

    /// What one target is made of. None if it is not mapped.
    pub(super) fn lineage(&self, target: usize) -> Option<Lineage> {
        match &self.body {
            Body::Projection(expressions) => expressions[target].as_ref().map(Expression::lineage),
            Body::Script(script) => script.lineage(&self.targets[target].name),
        }
    }
}
