//! Makes the source, the transform and the entity for an import, or adds to those that it has.

use std::collections::{HashMap, HashSet};

use super::Import;
use crate::{
    data::{Error, Field, Kind, Result, Type, convert},
    expr::{Expression, functions::ROW_ID, syntax},
    format::infer::Inferred,
    model::{ID, META, Pipeline, Role, Schema, Transform, names},
};

/// The entity's field for a column `id` that is not its id.
const SOURCE_ID: &str = "sourceId";

/// One of the source's fields, as the file has it now.
struct Column {
    at: usize,
    /// Whether it is new, or its values have outgrown its type.
    is_changed: bool,
    /// Whether its values are digits that have to stay text.
    is_coded: bool,
}

pub fn grow(pipeline: &mut Pipeline, collection: &str, import: &Import, inferred: &Inferred) -> Result<()> {
    let mut entity = match pipeline.schemas.contains_key(&import.entity) {
        true => pipeline.entity(&import.entity)?.clone(),
        false => Schema::new(Role::Entity, Vec::new()),
    };
    let is_taken = |name: &str| pipeline.schemas.contains_key(name) || name == import.entity;
    let from = pipeline.collections[collection]
        .source
        .clone()
        .unwrap_or_else(|| names::unused(&format!("{collection}Row"), is_taken));
    let mut source =
        pipeline.schemas.get(&from).cloned().unwrap_or_else(|| Schema::new(Role::Source, Vec::new()));
    let (name, mut transform) =
        match pipeline.transforms_from(&from).find(|(_, each)| each.to == import.entity) {
            Some((name, transform)) => (name.clone(), transform.clone()),
            None => {
                let name = names::unused(&format!("{from}-{}", import.entity), |name| {
                    pipeline.transforms.contains_key(name)
                });
                (name, Transform { from: from.clone(), to: import.entity.clone(), ..Transform::default() })
            }
        };
    let columns = grow_source(&mut source.fields, inferred);
    if transform.script.is_none() {
        map_columns(&mut source.fields, &columns, import.id.as_deref(), &mut transform, &mut entity.fields)?;
    }
    pipeline.collections[collection].source = Some(from.clone());
    pipeline.schemas.extend([(from, source), (import.entity.clone(), entity)]);
    pipeline.transforms.insert(name, transform);
    Ok(())
}

fn grow_source(fields: &mut Vec<Field>, inferred: &Inferred) -> Vec<Column> {
    let mut known: HashMap<String, usize> =
        fields.iter().map(|field| field.label().to_lowercase()).zip(0..).collect();
    known.extend(fields.iter().map(|field| field.label().to_owned()).zip(0..));
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name.clone()).collect();
    let coded: HashSet<&String> = inferred.coded.iter().collect();
    let column = |found: &Field| {
        let is_coded = coded.contains(&found.name);
        let Some(&at) = known.get(found.label()).or_else(|| known.get(&found.label().to_lowercase())) else {
            let name = names::unused(&found.name, |name| taken.contains(name));
            taken.insert(name.clone());
            fields.push(Field {
                alias: (name != found.label()).then(|| found.label().into()),
                name,
                ..found.clone()
            });
            return Column { at: fields.len() - 1, is_changed: true, is_coded };
        };
        let (wider, field) = (widened(&fields[at].ty, &found.ty, is_coded), &mut fields[at]);
        if wider.is_some() || (field.ty == found.ty && found.format.is_some()) {
            field.format.clone_from(&found.format);
        }
        Column { at, is_changed: wider.map(|ty| field.ty = ty).is_some(), is_coded }
    };
    inferred.fields.iter().map(column).collect()
}

/// Maps the id, and the columns that are new to the transform. One that the user has unmapped stays so.
fn map_columns(
    source: &mut [Field],
    columns: &[Column],
    id: Option<&str>,
    transform: &mut Transform,
    entity: &mut Vec<Field>,
) -> Result<()> {
    let is_new = transform.map.is_empty();
    let id_column = source
        .iter()
        .position(|field| field.name == ID)
        .or_else(|| source.iter().position(|field| field.name.eq_ignore_ascii_case(ID)));
    let id = match id
        .map(|id| id_expression(id, source))
        .transpose()?
        .or_else(|| transform.map.get(ID).cloned())
    {
        Some(id) => id,
        None => id_column.map_or(format!("{ROW_ID}()"), |at| source[at].name.clone()),
    };
    let key = source.iter().position(|field| id == syntax::reference(&field.name));
    // An id is text as it was written, and `1.50` is not the id `1.5`.
    if let Some(at) = key.filter(|&at| is_new && (key == id_column || source[at].ty == Type::Double)) {
        (source[at].ty, source[at].format) = (Type::String, None);
    }
    let id_has_changed = transform.map.insert(ID.into(), id.clone()) != Some(id);
    let mapped: HashMap<String, String> = transform
        .map
        .iter()
        .filter(|(target, _)| *target != ID)
        .map(|(target, text)| (text.clone(), target.clone()))
        .collect();
    let mut targets = Targets::new(entity, transform);
    for &Column { at, is_changed, is_coded } in columns {
        let (is_id_column, text) = (Some(at) == id_column, syntax::reference(&source[at].name));
        let is_due = if is_id_column {
            key != id_column && (id_has_changed || is_changed)
        } else {
            is_new || is_changed
        };
        if is_due {
            let target = targets.find_or_add(&source[at], mapped.get(&text), is_id_column);
            reconcile(target, &mut source[at], is_coded);
            transform.map.insert(target.name.clone(), text);
        }
    }
    Ok(())
}

/// `--id` is an expression, or else a column's header as it stands in the file.
fn id_expression(text: &str, fields: &[Field]) -> Result<String> {
    let column = || {
        fields
            .iter()
            .find(|field| field.label().eq_ignore_ascii_case(text.trim()))
            .map(|field| syntax::reference(&field.name))
    };
    let compiled = Expression::compile(text, fields, Some(&Type::String));
    compiled.map(|_| text.trim().into()).or_else(|mistake| {
        column().ok_or_else(|| Error::new(Kind::Usage, format!("--id: {}", mistake.message)))
    })
}

/// An entity's fields, with those that no column has taken yet by their names.
struct Targets<'a> {
    fields: &'a mut Vec<Field>,
    free: HashMap<String, usize>,
    /// Every name and alias in use.
    taken: HashSet<String>,
}

impl<'a> Targets<'a> {
    fn new(fields: &'a mut Vec<Field>, transform: &Transform) -> Self {
        let unmapped =
            || fields.iter().enumerate().rev().filter(|(_, field)| !transform.map.contains_key(&field.name));
        let loosely = unmapped().map(|(at, field)| (names::folded(field.label()), at));
        let free = loosely.chain(unmapped().map(|(at, field)| (field.label().into(), at))).collect();
        let taken = fields
            .iter()
            .flat_map(|field| [field.label(), &field.name])
            .chain([ID])
            .map(String::from)
            .collect();
        Self { fields, free, taken }
    }

    fn find_or_add(&mut self, column: &Field, mapped: Option<&String>, is_id_column: bool) -> &mut Field {
        let (name, alias) = match column.name.as_str() {
            _ if is_id_column => (SOURCE_ID, None),
            META => ("sourceMeta", None),
            name => (name, column.alias.as_deref()),
        };
        let (label, known) = (
            alias.unwrap_or(name),
            mapped.and_then(|mapped| self.fields.iter().position(|field| field.name == *mapped)),
        );
        let at = known
            .or_else(|| self.free.get(label).or_else(|| self.free.get(&names::folded(label))).copied())
            .unwrap_or_else(|| {
                let alias = alias.filter(|alias| !self.taken.contains(*alias)).map(String::from);
                let field = Field {
                    alias,
                    ..Field::new(
                        names::unused(name, |name| self.taken.contains(name)),
                        without_formats(&column.ty),
                    )
                };
                self.taken.extend([field.label().into(), field.name.clone()]);
                self.fields.push(field);
                self.fields.len() - 1
            });
        for name in [self.fields[at].label().into(), names::folded(self.fields[at].label())] {
            (self.free.get(&name) == Some(&at)).then(|| self.free.remove(&name));
        }
        &mut self.fields[at]
    }
}

/// Widens the target if the column needs it. Where the two types have nothing in common the
/// target's stands, and cells that don't fit it become rejects.
fn reconcile(target: &mut Field, column: &mut Field, is_coded: bool) {
    if let Some(ty) = widened(&target.ty, &column.ty, is_coded) {
        target.ty = without_formats(&ty);
    } else if (target.ty == Type::String && !column.ty.is_nested())
        || !convert::implicit(&column.ty, &target.ty)
    {
        column.format.take_if(|_| target.ty.common(&column.ty).is_none());
        column.ty = target.ty.clone();
    }
}

/// A type that holds all the values of `ty` and those that were `found`, if `ty` alone doesn't.
fn widened(ty: &Type, found: &Type, coded: bool) -> Option<Type> {
    let wider = match (ty, found) {
        (Type::Int, Type::Double | Type::Decimal) => Type::Decimal,
        (Type::Date, Type::DateTime) => Type::DateTime,
        (ty, Type::String) if coded && ty.is_number() => Type::String,
        (Type::List(item), Type::List(found)) => Type::list(widened(item, found, false)?),
        (Type::Object(fields), Type::Object(found)) => {
            let mut fields = fields.to_vec();
            for found in found.iter() {
                match fields.iter_mut().find(|field| field.name == found.name) {
                    Some(field) => {
                        field.ty = widened(&field.ty, &found.ty, false).unwrap_or(field.ty.clone())
                    }
                    None => fields.push(found.clone()),
                }
            }
            Type::Object(fields.into())
        }
        _ => return None,
    };
    (wider != *ty).then_some(wider)
}

fn without_formats(ty: &Type) -> Type {
    ty.with_fields(
        ty.fields()
            .iter()
            .map(|field| Field { format: None, ty: without_formats(&field.ty), ..field.clone() })
            .collect(),
    )
}
