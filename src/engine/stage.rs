//! One transform, checked against the schemas on either side of it.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::Arc,
};

use crate::{
    data::{Field, Type},
    expr::{Expression, FieldPath, Library, Lineage, Mistake},
    model::{Check, Role, Schema, Transform},
    script::Script,
};

pub struct Stage {
    pub name: String,
    pub target: String,
    pub targets: Arc<[Field]>,
    pub is_entity: bool,
    pub(super) each: Option<Each>,
    pub(super) filter: Option<Expression>,
    pub(super) delete_when: Option<Expression>,
    /// Where a row may turn out to be a delete: the targets that it would need all the same.
    pub(super) vital: Option<HashSet<String>>,
    pub(super) body: Body,
    /// The target's, by name.
    pub(super) checks: Vec<(String, Check, Expression)>,
}

pub struct Each {
    pub list: Expression,
    pub(super) parent: Option<Expression>,
    /// The fields that come in, followed by `item` and `index`.
    pub fields: Vec<Field>,
    pub(super) inputs: usize,
}

impl Each {
    pub fn compile(text: &str, inputs: &[Field], library: &Library) -> Result<Self, Mistake> {
        let (mut list, mistake) = (Expression::compile_with(text, inputs, None, library)?, |why| {
            Err(Mistake::new(0..text.len(), why))
        });
        if *list.ty() == Type::Json {
            list = Expression::compile_with(text, inputs, Some(&Type::list(Type::Json)), library)?;
        }
        let Type::List(item) = list.ty() else {
            return mistake(format!("expected a list, but this is {}", list.ty()));
        };
        let added = [Field::new("item", (**item).clone()), Field::new("index", Type::Int)];
        match inputs.iter().find(|field| added.iter().any(|added| added.name == field.name)) {
            Some(field) => mistake(format!(
                "it brings a field `{}`, and the rows have one already; rename theirs",
                field.name
            )),
            None => Ok(Self { list, parent: None, fields: [inputs, &added].concat(), inputs: inputs.len() }),
        }
    }
}

pub(super) enum Body {
    /// An expression, or none, for each target.
    Projection(Vec<Option<Expression>>),
    Script(Script),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Each,
    Parent,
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
            Part::Each => write!(f, "each = {}: {message}", self.text),
            Part::Parent => write!(f, "parent = {}: {message}", self.text),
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
        library: &Library,
    ) -> Result<Self, Vec<Problem>> {
        let (targets, mut problems) = (to.targets(), Vec::new());
        let mut note =
            |part, text: &str, mistake| problems.push(Problem { part, text: text.into(), mistake });
        let each = transform.each.as_deref().map(|text| {
            Each::compile(text, inputs, library)
                .map_err(|mistake| vec![Problem { part: Part::Each, text: text.into(), mistake }])
        });
        let mut each = each.transpose()?;
        if let Some(text) = &transform.parent {
            let parent = Self::parent(text, inputs, each.is_some(), to.role, library)
                .map_err(|mistake| note(Part::Parent, text, mistake));
            each.iter_mut().zip(parent).for_each(|(each, parent)| each.parent = Some(parent));
        }
        let inputs = each.as_ref().map_or(inputs, |each| &each.fields);
        let [filter, delete_when] =
            [(Part::Filter, &transform.filter), (Part::DeleteWhen, &transform.delete_when)].map(
                |(part, text)| {
                    let text = text.as_deref()?;
                    Expression::compile_with(text, inputs, Some(&Type::Boolean), library)
                        .map_err(|mistake| note(part, text, mistake))
                        .ok()
                },
            );
        let mut expressions = vec![None; targets.len()];
        for (target, text) in &transform.map {
            let at = Field::position(&targets, target)
                .map_err(|why| Mistake::new(0..text.len(), format!("in `{}`, {why}", transform.to)));
            match at.and_then(|at| {
                Ok((at, Expression::compile_with(text, inputs, Some(&targets[at].ty), library)?))
            }) {
                Ok((at, expression)) => expressions[at] = Some(expression),
                Err(mistake) => note(Part::Target(target.clone()), text, mistake),
            }
        }
        let script = transform.script.as_deref().and_then(|text| {
            Script::compile(text, inputs, &targets, library)
                .map_err(|mistake| note(Part::Script, text, mistake))
                .ok()
        });
        let body = script.map_or(Body::Projection(expressions), Body::Script);
        // A check's own mistakes are its schema's, and were refused when that was saved.
        let compiled = |check: &Check| {
            Expression::compile_with(&check.when, &targets, Some(&Type::Boolean), library).ok()
        };
        let checks = to
            .checks
            .iter()
            .filter_map(|(name, check)| Some((name.clone(), check.clone(), compiled(check)?)))
            .collect();
        let stage = Self {
            each,
            checks,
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

    pub fn parent(
        text: &str,
        inputs: &[Field],
        has_each: bool,
        to: Role,
        library: &Library,
    ) -> Result<Expression, Mistake> {
        match (has_each, to) {
            (true, Role::Entity) => Expression::compile_with(text, inputs, Some(&Type::String), library),
            (false, _) => Err(Mistake::new(0..text.len(), "only a transform with `each` has a parent")),
            _ => Err(Mistake::new(0..text.len(), "only a transform into an entity has a parent")),
        }
    }

    pub fn lacks_id(&self) -> bool {
        self.is_entity && self.lineage(0).is_none()
    }

    /// Whether an expression reads `item` or `index`.
    pub(super) fn is_per_item(&self, expression: &Expression) -> bool {
        self.each.as_ref().is_some_and(|each| expression.reads().iter().any(|path| path[0] >= each.inputs))
    }

    fn is_input(&self, at: usize) -> bool {
        self.each.as_ref().is_none_or(|each| at < each.inputs)
    }

    /// The list and the parent.
    fn framing(&self) -> impl Iterator<Item = &Expression> {
        self.each.iter().flat_map(|each| each.parent.iter().chain([&each.list]))
    }

    /// What it reads of the rows that come in.
    pub(super) fn reads(&self) -> Vec<FieldPath> {
        let own = self.own_reads().into_iter().filter(|path| self.is_input(path[0]));
        own.chain(self.framing().flat_map(|expression| expression.reads().iter().cloned())).collect()
    }

    /// What its body and its conditions read.
    pub(super) fn own_reads(&self) -> Vec<FieldPath> {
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
        expressions
            .flatten()
            .chain(self.framing())
            .flat_map(Expression::reads)
            .map(|path| path[0])
            .filter(|at| self.is_input(*at))
            .collect()
    }

    /// What one target is made of. None if it is not mapped.
    pub(super) fn lineage(&self, target: usize) -> Option<Lineage> {
        let mut lineage = match &self.body {
            Body::Projection(expressions) => expressions[target].as_ref().map(Expression::lineage),
            Body::Script(script) => script.lineage(&self.targets[target].name),
        }?;
        lineage.needs.retain(|at| self.is_input(*at));
        for parent in
            self.each.iter().flat_map(|each| &each.parent).filter(|_| target == 0).map(Expression::lineage)
        {
            (lineage.needs, lineage.row_id) =
                ([lineage.needs, parent.needs].concat(), lineage.row_id || parent.row_id);
        }
        Some(lineage)
    }
}
