//! Type-checks a tree into a plan.

use std::sync::Arc;

use super::{
    Directory, Expression, FieldPath, Library, Lineage, Mistake, Shared,
    functions::{self, Accepts, Body, Function, Returns},
    operators::Operator,
    syntax::{Name, Shape, Tree},
};
use crate::data::{Column, Field, State, Type, Value, convert, number, time, words};

#[derive(Clone, Debug)]
pub struct Plan {
    pub ty: Type,
    pub step: Step,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// A column of one row.
    Constant(Arc<Column>),
    Field(FieldPath),
    Member(Box<Plan>, usize),
    Convert(Box<Plan>),
    Call(&'static Function, Vec<Plan>),
    Operate(Operator, Box<[Plan; 2]>),
    /// A condition, and a plan for each way that it can go.
    Choose(Box<[Plan; 3]>),
    /// The first that isn't null.
    Coalesce(Vec<Plan>),
    /// The first, or the second where that fails.
    Try(Box<[Plan; 2]>),
    /// A list or an object, from its parts.
    Assemble(Vec<Plan>),
    /// A record by its id, or just one of its fields.
    Lookup(Arc<Directory>, Box<Plan>, Option<usize>),
    Shared(Arc<dyn Shared>, String, Vec<Plan>),
}

type Checked = Result<Plan, Mistake>;

pub fn compile(
    tree: &Tree,
    fields: &[Field],
    wanted: Option<&Type>,
    library: &Library,
) -> Result<Expression, Mistake> {
    let checker = Checker { fields, library };
    let mut plan = checker.check(tree)?;
    if let Some(wanted) = wanted {
        plan = assign(plan, tree, wanted)?;
    }
    let (mut reads, mut reads_origin) = (Vec::new(), false);
    plan.visit(&mut |step| match step {
        Step::Field(path) if !reads.contains(path) => reads.push(path.clone()),
        Step::Call(function, _) => {
            reads_origin |= matches!(function.body, Body::Origin(_) | Body::Message(_))
        }
        _ => {}
    });
    Ok(Expression { plan, reads, reads_origin })
}

impl Plan {
    fn constant(value: Value<'_>) -> Self {
        Self { ty: value.ty(), step: Step::Constant(Arc::new(Column::repeat(&value.ty(), value, 1))) }
    }

    fn value(&self) -> Option<Value<'_>> {
        match &self.step {
            Step::Constant(column) => Some(column.get(0)),
            _ => None,
        }
    }

    fn visit(&self, each: &mut impl FnMut(&Step)) {
        each(&self.step);
        self.inner().iter().for_each(|plan| plan.visit(each));
    }

    pub fn trace(&self, lineage: &mut Lineage) {
        match &self.step {
            Step::Choose(_) | Step::Coalesce(_) | Step::Try(_) | Step::Shared(..) => return,
            Step::Field(path) => lineage.needs.push(path[0]),
            Step::Call(function, _) => lineage.row_id |= function.name == functions::ROW_ID,
            _ => {}
        }
        self.inner().iter().for_each(|plan| plan.trace(lineage));
    }

    fn inner(&self) -> &[Plan] {
        match &self.step {
            Step::Constant(_) | Step::Field(_) => &[],
            Step::Member(plan, _) | Step::Convert(plan) | Step::Lookup(_, plan, _) => {
                std::slice::from_ref(plan)
            }
            Step::Call(_, plans)
            | Step::Shared(.., plans)
            | Step::Coalesce(plans)
            | Step::Assemble(plans) => plans,
            Step::Operate(_, plans) | Step::Try(plans) => &**plans,
            Step::Choose(plans) => &**plans,
        }
    }
}

/// Converts to a type that the value is wanted in, if that needs no function.
fn assign(plan: Plan, tree: &Tree, to: &Type) -> Checked {
    // A computed decimal, such as a third, has no digits of the user's to lose.
    if (&plan.ty, to) == (&Type::Decimal, &Type::Double) && matches!(plan.step, Step::Operate(..)) {
        return Ok(Plan { ty: Type::Double, step: Step::Call(&functions::TO_DOUBLE, vec![plan]) });
    }
    let date_literal = to.is_time() && matches!(tree.shape, Shape::Text(_));
    if date_literal || convert::implicit(&plan.ty, to) {
        return converted(plan, tree, to);
    }
    let fix = match (to, &plan.ty) {
        (Type::Int, from) if from.is_number() => "; use toInt(), after round() or floor()".into(),
        (Type::Object(fields), Type::Object(given)) => {
            let misfit = given.iter().find_map(|given| match Field::position(fields, &given.name) {
                Ok(at) if convert::implicit(&given.ty, &fields[at].ty) => None,
                Ok(at) => Some(format!("`{}` is {}, not {}", given.name, fields[at].ty, given.ty)),
                Err(unknown) => Some(unknown),
            });
            return Err(Mistake::new(
                tree.span.clone(),
                format!("the object doesn't fit: {}", misfit.unwrap_or_default()),
            ));
        }
        (_, Type::String | Type::DateTime | Type::Int | Type::Boolean) => {
            functions::conversion_to(to).map_or(String::new(), |name| format!("; use {name}()"))
        }
        _ => String::new(),
    };
    Err(Mistake::new(tree.span.clone(), format!("expected {to}, but this is {}{fix}", plan.ty)))
}

/// A constant is converted here, so that a bad one is a mistake and not a million rejects.
fn converted(plan: Plan, tree: &Tree, to: &Type) -> Checked {
    if plan.ty == *to {
        return Ok(plan);
    }
    let step = match plan.value() {
        Some(value) => {
            let mut column = Column::new(to);
            convert::push(value, &mut column).map_err(|why| Mistake::new(tree.span.clone(), why))?;
            Step::Constant(Arc::new(column))
        }
        None => Step::Convert(Box::new(plan)),
    };
    Ok(Plan { ty: to.clone(), step })
}

/// The one type in which all of `plans` can stand. A text literal beside a date is a date.
fn shared_type(plans: &[Plan], trees: &[&Tree]) -> Result<Type, Mistake> {
    let has_time = plans.iter().any(|plan| plan.ty.is_time());
    let mut shared = Type::Null;
    for (plan, tree) in plans.iter().zip(trees) {
        let ty = match &tree.shape {
            Shape::Text(text) if has_time => &time::type_of(text),
            _ => &plan.ty,
        };
        let clash = || Mistake::new(tree.span.clone(), format!("expected {shared}, but this is {ty}"));
        shared = shared.common(ty).ok_or_else(clash)?;
    }
    Ok(shared)
}

fn unified(plans: Vec<Plan>, trees: &[&Tree]) -> Result<(Type, Vec<Plan>), Mistake> {
    let ty = shared_type(&plans, trees)?;
    let plans = plans
        .into_iter()
        .zip(trees)
        .map(|(plan, tree)| converted(plan, tree, &ty))
        .collect::<Result<_, _>>()?;
    Ok((ty, plans))
}

fn boxed<const N: usize>(plans: Vec<Plan>) -> Box<[Plan; N]> {
    plans.try_into().expect("the arguments were counted")
}

struct Checker<'a> {
    fields: &'a [Field],
    library: &'a Library,
}

impl Checker<'_> {
    fn all(&self, trees: &[&Tree]) -> Result<Vec<Plan>, Mistake> {
        trees.iter().map(|tree| self.check(tree)).collect()
    }

    fn condition(&self, tree: &Tree) -> Checked {
        assign(self.check(tree)?, tree, &Type::Boolean)
    }

    fn check(&self, tree: &Tree) -> Checked {
        let mistake = |message: String| Mistake::new(tree.span.clone(), message);
        let children = tree.children();
        Ok(match &tree.shape {
            Shape::Null => Plan::constant(Value::Null),
            Shape::Boolean(boolean) => Plan::constant(Value::Boolean(*boolean)),
            Shape::Text(text) => Plan::constant(Value::Text(text)),
            Shape::Number(digits) => {
                let int = digits.parse().ok().map(Value::Int);
                let ty = if digits.contains(['e', 'E']) { Type::Double } else { Type::Decimal };
                Plan::constant(int.map_or_else(|| number::from_plain(digits, &ty), Ok).map_err(mistake)?)
            }
            Shape::Field(name) => {
                let at = Field::position(self.fields, name).map_err(mistake)?;
                Plan { ty: self.fields[at].ty.clone(), step: Step::Field(vec![at]) }
            }
            Shape::Member(object, name) => member(self.check(object)?, name)?,
            Shape::Index(pair) => {
                let (container, index) = (self.check(&pair[0])?, self.check(&pair[1])?);
                let ty = match (&container.ty, &index.ty) {
                    (Type::List(item), Type::Int) => (**item).clone(),
                    (Type::Json, Type::Int | Type::String) => Type::Json,
                    (container, index) => {
                        return Err(mistake(format!("{container} cannot be indexed by {index}")));
                    }
                };
                Plan { ty, step: Step::Operate(Operator::Index, Box::new([container, index])) }
            }
            Shape::Call(name, _) => self.call(name, &children, tree)?,
            Shape::Prefix("!", operand) => {
                let [no, yes] = [false, true].map(|boolean| Plan::constant(Value::Boolean(boolean)));
                Plan { ty: Type::Boolean, step: Step::Choose(Box::new([self.condition(operand)?, no, yes])) }
            }
            Shape::Prefix(_, operand) => operation(
                Operator::Subtract,
                vec![Plan::constant(Value::Int(0)), self.check(operand)?],
                &[operand, operand],
                tree,
            )?,
            Shape::Infix(symbol @ ("&&" | "||"), pair) => {
                let (left, right) = (self.condition(&pair[0])?, self.condition(&pair[1])?);
                let settled = Plan::constant(Value::Boolean(*symbol == "||"));
                let right = Plan {
                    ty: Type::Boolean,
                    step: Step::Coalesce(vec![right, Plan::constant(Value::Boolean(false))]),
                };
                let ways = if *symbol == "||" { [left, settled, right] } else { [left, right, settled] };
                Plan { ty: Type::Boolean, step: Step::Choose(Box::new(ways)) }
            }
            Shape::Infix(symbol, _) => {
                operation(Operator::of(symbol), self.all(&children)?, &children, tree)?
            }
            Shape::Choice(parts) => {
                let condition = self.condition(&parts[0])?;
                let (ty, mut ways) = unified(self.all(&children[1..])?, &children[1..])?;
                ways.insert(0, condition);
                Plan { ty, step: Step::Choose(boxed(ways)) }
            }
            Shape::List(_) => {
                let (item, items) = unified(self.all(&children)?, &children)?;
                Plan { ty: Type::list(item), step: Step::Assemble(items) }
            }
            Shape::Object(members) => {
                let plans = self.all(&children)?;
                let mut fields: Vec<Field> = Vec::new();
                for ((name, _), plan) in members.iter().zip(&plans) {
                    if fields.iter().any(|field| field.name == name.text) {
                        return Err(Mistake::new(
                            name.span.clone(),
                            format!("`{}` is given twice", name.text),
                        ));
                    }
                    fields.push(Field::new(&name.text, plan.ty.clone()));
                }
                Plan { ty: Type::Object(fields.into()), step: Step::Assemble(plans) }
            }
        })
    }

    fn shared_call(&self, name: &Name, trees: &[&Tree], whole: &Tree) -> Checked {
        let signatures = || self.library.shared.iter().flat_map(|shared| shared.signatures());
        let named: Vec<_> =
            signatures().filter(|(each, _)| *each == name.text).map(|(_, arity)| *arity).collect();
        match (&self.library.shared, named.first()) {
            (Some(shared), _) if named.contains(&trees.len()) => {
                shared.want_entities();
                Ok(Plan {
                    ty: Type::Json,
                    step: Step::Shared(shared.clone(), name.text.clone(), self.all(trees)?),
                })
            }
            (_, Some(arity)) => Err(Mistake::new(
                whole.span.clone(),
                format!("`{}` takes {}", name.text, words::count(*arity, "argument")),
            )),
            _ => {
                let own: Vec<&str> = functions::all().map(|function| function.name).collect();
                let known = own.into_iter().chain(signatures().map(|(name, _)| name.as_str()));
                Err(Mistake::new(name.span.clone(), words::no_such("function", &name.text, known)))
            }
        }
    }

    fn call(&self, name: &Name, trees: &[&Tree], whole: &Tree) -> Checked {
        let Some(function) = functions::named(&name.text) else {
            return self.shared_call(name, trees, whole);
        };
        if !function.arity().contains(&trees.len()) {
            return Err(Mistake::new(whole.span.clone(), format!("write it as {}", function.signature())));
        }
        let mut args = Vec::new();
        for (position, tree) in trees.iter().enumerate() {
            let (param, mut plan) = (function.param(position), self.check(tree)?);
            if let Some(ty) = param
                .accepts
                .conversion(&plan.ty, if let Shape::Text(text) = &tree.shape { Some(text) } else { None })
            {
                plan = converted(plan, tree, &ty)?;
            }
            let refusal = match plan.value() {
                _ if !param.accepts.takes(&plan.ty) => Some(format!(
                    "`{}` of {} is {}, but this is {}",
                    param.name, function.name, param.accepts, plan.ty
                )),
                Some(Value::Text(text)) => param.accepts.check_literal(text).err(),
                _ => None,
            };
            args.push(refusal.map_or(Ok(plan), |why| Err(Mistake::new(tree.span.clone(), why)))?);
        }
        if let Some(from) = function.params.iter().position(|param| param.accepts == Accepts::Alike) {
            let alike = unified(args.split_off(from), &trees[from..])?.1;
            args.extend(alike);
        }
        if let (Some(Accepts::Item), [list, item]) =
            (function.params.get(1).map(|p| p.accepts), args.as_slice())
            && let of = if let Type::List(of) = &list.ty { of } else { &list.ty }
            && of.common(&item.ty).is_none()
        {
            return Err(Mistake::new(
                trees[1].span.clone(),
                format!("expected {of}, but this is {}", item.ty),
            ));
        }
        let ty = match (&function.returns, args.first().map(|first| &first.ty)) {
            (Returns::Type(ty), _) => ty.clone(),
            (Returns::Texts, _) => Type::list(Type::String),
            (Returns::Item, Some(Type::List(item))) => (**item).clone(),
            (Returns::Same | Returns::Item, first) => first.cloned().unwrap_or(Type::Null),
        };
        let step = match function.body {
            Body::Coalesce => Step::Coalesce(args),
            Body::Try => Step::Try(boxed(args)),
            Body::Lookup => {
                let named = if let Shape::Text(name) = &trees[0].shape {
                    self.library.entity(name)
                } else {
                    Err("write the entity's name in quotes".into())
                };
                let directory = named.map_err(|why| Mistake::new(trees[0].span.clone(), why))?;
                return Ok(Plan {
                    ty: directory.ty.clone(),
                    step: Step::Lookup(directory, Box::new(args.swap_remove(1)), None),
                });
            }
            _ => Step::Call(function, args),
        };
        Ok(Plan { ty, step })
    }
}

fn member(object: Plan, name: &Name) -> Checked {
    let mistake = |message: String| Mistake::new(name.span.clone(), message);
    match &object.ty {
        Type::Object(fields) => {
            let at = Field::position(fields, &name.text).map_err(mistake)?;
            let ty = fields[at].ty.clone();
            let step = match object.step {
                Step::Field(path) => Step::Field([path, vec![at]].concat()),
                Step::Lookup(directory, key, None) => Step::Lookup(directory, key, Some(at)),
                _ => Step::Member(Box::new(object), at),
            };
            Ok(Plan { ty, step })
        }
        Type::Json => {
            let key = Plan::constant(Value::Text(&name.text));
            Ok(Plan { ty: Type::Json, step: Step::Operate(Operator::Index, Box::new([object, key])) })
        }
        Type::List(_) => Err(mistake("this is a list; pick an item first, as in `[0]`".into())),
        other => Err(mistake(format!("{other} has no fields"))),
    }
}

fn operation(operator: Operator, plans: Vec<Plan>, trees: &[&Tree], whole: &Tree) -> Checked {
    let (left, right) = (plans[0].ty.clone(), plans[1].ty.clone());
    let refuse = || {
        let fix = match () {
            () if operator.is_arithmetic() && (left.is_time() || right.is_time()) => {
                "; use addDays() or daysBetween()"
            }
            () if operator == Operator::Add && (left == Type::String || right == Type::String) => {
                "; use concat() or toInt()"
            }
            () => "",
        };
        Mistake::new(whole.span.clone(), format!("`{operator}` doesn't work on {left} and {right}{fix}"))
    };
    let shared = match shared_type(&plans, trees).map_err(|_| refuse())? {
        Type::Int if left == Type::Json || right == Type::Json => Type::Decimal,
        shared => shared,
    };
    let ty = operator.result(&shared).ok_or_else(refuse)?;
    // Numbers of any type work together as they are, and no row should fail over a mere comparison.
    let prepare = |(plan, tree): (Plan, &&Tree)| match plan.value() {
        Some(number) if shared == Type::Double && plan.ty.is_number() => {
            Ok(Plan::constant(number.as_double().map_or(Value::Null, Value::Double)))
        }
        Some(Value::Null) => Ok(Plan {
            ty: shared.clone(),
            step: Step::Constant(Arc::new(Column::empty(&shared, 1, State::Null))),
        }),
        _ if plan.ty.is_number() => Ok(plan),
        _ => converted(plan, tree, &shared),
    };
    let plans = plans.into_iter().zip(trees).map(prepare).collect::<Result<_, _>>()?;
    Ok(Plan { ty, step: Step::Operate(operator, boxed(plans)) })
}
