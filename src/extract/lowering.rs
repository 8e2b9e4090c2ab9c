//! An extractor as the source and transforms that it stands for, so that its records take the path of any others.
//!
//! A document is one row, with a list of records for each entity.

use super::Reader;
use crate::{
    data::{Error, Field, Result, Type},
    expr::syntax,
    model::{Extraction, ID, Pipeline, Role, Schema, Transform},
};

/// The member of each record that says where its values stand, and the target that it is stored as.
pub const EVIDENCE: &str = "meta.evidence";

/// The name of the source, which no schema can have.
fn source_name(extractor: &str) -> String {
    format!("{extractor} (documents)")
}

pub fn transform_name(extractor: &str, entity: &str) -> String {
    format!("{extractor} ▸ {entity}")
}

/// The id's expression, reading each field from the record in hand.
fn id_of(extraction: &Extraction) -> String {
    let Some(mut id) = extraction.id.clone() else {
        let is_one = !extraction.many && extraction.rows.is_none();
        return if is_one { "rowId()" } else { "concat(rowId(), '.', padLeft(toString(index + 1), 4, '0'))" }
            .into();
    };
    let mut found = Vec::new();
    syntax::parse(&id).iter().for_each(|tree| drop(syntax::references(tree, &mut found)));
    found.retain(|(path, _)| path.len() == 1 && extraction.rules.contains_key(&path[0]));
    found.sort_by_key(|(_, span)| std::cmp::Reverse(span.start));
    found.into_iter().for_each(|(_, span)| id.insert_str(span.start, "item."));
    id
}

/// The pipeline with the extractor's source and transforms in it, and the name of that source.
pub fn lower(pipeline: &Pipeline, name: &str) -> Result<(Pipeline, String)> {
    let (extractor, mut lowered, mut lists) = (pipeline.extractor(name)?, pipeline.clone(), Vec::new());
    let reader = Reader::compile(pipeline, extractor, None).map_err(Error::definition)?;
    for (entity, extraction) in reader.entities.iter().zip(extractor.entities.values()) {
        let own = entity.fields.iter().map(|(field, _)| Field::new(&field.name, field.ty.clone()));
        let members: Vec<_> = own.chain([Field::new(EVIDENCE, Type::String)]).collect();
        let reads = members
            .iter()
            .map(|field| (field.name.clone(), format!("item.{}", syntax::reference(&field.name))));
        let transform = Transform {
            from: source_name(name),
            to: entity.name.clone(),
            each: Some(syntax::reference(&entity.name)),
            map: reads.chain([(ID.into(), id_of(extraction))]).collect(),
            ..Transform::default()
        };
        lowered.transforms.insert(transform_name(name, &entity.name), transform);
        lists.push(Field::new(&entity.name, Type::list(Type::Object(members.into()))));
        let target = &mut lowered.schemas[&entity.name];
        target.role = Role::Entity;
        target.fields.push(Field::new(EVIDENCE, Type::String));
    }
    lowered.schemas.insert(source_name(name), Schema::new(Role::Source, lists));
    Ok((lowered, source_name(name)))
}
