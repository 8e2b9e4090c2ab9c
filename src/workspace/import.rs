//! Infers a whole branch for one file.

use std::path::{Path, PathBuf};

use super::{
    Applied, Caution, Workspace,
    edit::{absolute, within},
};
use crate::{
    data::{Error, Field, Kind, Result, Type, convert},
    engine::{self, PATH, Request},
    expr::{Expression, functions::ROW_ID, syntax},
    format::infer::Inferred,
    model::{Collection, ID, META, Pipeline, Role, Schema, Settings, System, Transform, names},
    parallel::Cancel,
    store::{Progress, Run},
};

/// The entity's field for a column `id` that is not its id.
const SOURCE_ID: &str = "sourceId";

#[derive(Clone, Debug, Default)]
pub struct Import {
    pub file: PathBuf,
    pub entity: String,
    pub id: Option<String>,
    /// For the collection.
    pub settings: Settings,
    pub dry_run: bool,
}

impl Workspace {
    /// Saves a branch from a file to an entity, or brings the one that it has up to date, and runs it.
    pub fn import(
        &self,
        import: &Import,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Applied, Run)> {
        names::check_node(&import.entity)
            .map_err(|why| Error::new(Kind::Usage, format!("--entity: {why}")))?;
        let path = absolute(&import.file)?;
        let refuse =
            |why: &str| Error::input(format!("cannot import {}", import.file.display())).caused_by(why);
        match std::fs::metadata(&path) {
            Err(cause) => return Err(refuse(&cause.to_string())),
            Ok(metadata) if !metadata.is_file() => return Err(refuse("it is not a file")),
            Ok(metadata) if metadata.len() == 0 => return Err(refuse("the file is empty")),
            Ok(_) => {}
        }
        let mut pipeline = if self.exists() { self.catalog()?.pipeline } else { Pipeline::default() };
        let name = self.place(&mut pipeline, &path, import);
        let collection = &pipeline.collections[&name];
        let inlet = self.inlet_of(&pipeline, &name, &name, collection)?;
        let known = collection
            .source
            .as_ref()
            .and_then(|source| pipeline.schemas.get(source))
            .map_or(&[][..], |source| &source.fields);
        let inferred = engine::infer(&inlet, &inlet.files()?, known, usize::MAX, cancel)?;

        let mut applied = self.change(Caution { force: false, dry_run: import.dry_run }, |pipeline| {
            let name = self.place(pipeline, &path, import);
            grow_branch(pipeline, &name, import, &inferred).map(|()| Vec::new())
        })?;
        applied.unfinished.clear();
        applied.warnings.extend(inferred.undecided.iter().map(|(field, _)| {
            format!("`{field}` stays text, because its dates could have the day or the month first; to settle it, give it a type and a `format`")
        }));
        applied.warnings.extend(inferred.unmarked.iter().map(|field| {
            format!("`{field}` stays text, because its numbers could have thousands or decimals; to settle it, give it a type and a `format`")
        }));
        let guessed_header = inferred
            .detected
            .iter()
            .find(|(key, line)| *key == "header" && line != "1" && import.settings.get(key).is_none());
        applied.warnings.extend(guessed_header.map(|(_, line)| match line.as_str() {
            "false" => "the first row looks like data, so the file is read with no header; --header 1 overrides that".into(),
            line => format!("line {line} is read as the header, and what is above it as a title; --header overrides that"),
        }));
        let guessed_sheet =
            inferred.detected.iter().find(|(key, _)| *key == "sheet" && import.settings.get(key).is_none());
        applied.warnings.extend(guessed_sheet.map(|(_, name)| {
            format!("of the workbook's sheets only `{name}` is read; --sheet picks another")
        }));
        // With a new mapping or new settings, the same file has something new to give.
        let reprocess = !applied.changes.is_empty();
        let request = Request { files: Vec::new(), reprocess, dry_run: import.dry_run };
        let run = engine::run(
            &self.store,
            &applied.catalog,
            &self.inlet(&applied.catalog, &name)?,
            &request,
            cancel,
            show,
        )?;
        Ok((applied, run))
    }

    /// The collection of just this file, with a system for its folder. Either is added if need be.
    fn place(&self, pipeline: &mut Pipeline, path: &Path, import: &Import) -> String {
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let (folder, file) = (path.parent().unwrap_or(path), text(path.file_name()));
        let file = if file.starts_with(Settings::FROM_ENVIRONMENT) { format!("./{file}") } else { file };
        let mut system = System { kind: "folder".into(), ..System::default() };
        system.settings.set("root", &within(&self.folder, folder).to_string_lossy());
        let same_folder = pipeline
            .systems
            .iter()
            .find(|(_, each)| each.kind == system.kind && each.settings == system.settings);
        let system_name = same_folder.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            names::unused(&names::for_node(&text(folder.file_name()), "Files"), |name| {
                pipeline.systems.contains_key(name)
            })
        });
        pipeline.systems.entry(system_name.clone()).or_insert(system);
        // Sharing a collection with another entity would run that one's branch again too.
        let leads_here = |each: &Collection| {
            each.source
                .as_deref()
                .is_none_or(|source| pipeline.downstream(source).contains(import.entity.as_str()))
        };
        let same_file = pipeline
            .collections_of(&system_name)
            .find(|(_, each)| each.settings.get(PATH.key) == Some(&file) && leads_here(each));
        let name = same_file.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            names::unused(&names::for_node(&text(path.file_stem()), "Import"), |name| {
                pipeline.collections.contains_key(name)
            })
        });
        let collection = pipeline
            .collections
            .entry(name.clone())
            .or_insert(Collection { system: system_name, ..Collection::default() });
        collection.settings.set(PATH.key, &file);
        collection.settings.0.extend(import.settings.0.clone());
        name
    }
}

fn grow_branch(
    pipeline: &mut Pipeline,
    collection: &str,
    import: &Import,
    inferred: &Inferred,
) -> Result<()> {
    if pipeline.schemas.contains_key(&import.entity) {
        pipeline.entity(&import.entity)?;
    }
    let mut entity = pipeline
        .schemas
        .get(&import.entity)
        .cloned()
        .unwrap_or_else(|| Schema::new(Role::Entity, Vec::new()));
    let new_source = || {
        names::unused(&format!("{collection}Row"), |name| {
            pipeline.schemas.contains_key(name) || name == import.entity
        })
    };
    let source_name = pipeline.collections[collection].source.clone().unwrap_or_else(new_source);
    let mut source =
        pipeline.schemas.get(&source_name).cloned().unwrap_or_else(|| Schema::new(Role::Source, Vec::new()));
    let existing = pipeline
        .transforms_from(&source_name)
        .find(|(_, each)| each.to == import.entity)
        .map(|(name, each)| (name.clone(), each.clone()));
    let is_new = existing.is_none();
    let (transform_name, mut transform) = existing.unwrap_or_else(|| {
        let name = names::unused(&format!("{source_name}-{}", import.entity), |name| {
            pipeline.transforms.contains_key(name)
        });
        (name, Transform { from: source_name.clone(), to: import.entity.clone(), ..Transform::default() })
    });

    // The columns that have yet to be mapped, or whose values have outgrown their fields.
    let mut columns = Vec::new();
    for found in &inferred.fields {
        let coded = inferred.coded.contains(&found.name);
        match source.fields.iter().position(|field| field.label().eq_ignore_ascii_case(found.label())) {
            Some(at) => match widened(&source.fields[at].ty, &found.ty, coded) {
                Some(ty) => {
                    source.fields[at] =
                        Field { ty, format: found.format.clone(), ..source.fields[at].clone() };
                    columns.push((at, coded));
                }
                None => {
                    let field = &mut source.fields[at];
                    if field.ty == found.ty && found.format.is_some() {
                        field.format.clone_from(&found.format);
                    }
                    // With another id, a column `id` needs a field of its own.
                    let unmapped_id = import.id.is_some()
                        && field.name.eq_ignore_ascii_case(ID)
                        && !transform.map.contains_key(SOURCE_ID);
                    columns.extend((is_new || unmapped_id).then_some((at, coded)));
                }
            },
            None => {
                let name =
                    names::unused(&found.name, |name| source.fields.iter().any(|field| field.name == name));
                let alias = (name != found.label()).then(|| found.label().into());
                columns.push((source.fields.len(), coded));
                source.fields.push(Field { name, alias, ..found.clone() });
            }
        }
    }
    if transform.script.is_none() {
        let id_column = source
            .fields
            .iter()
            .position(|field| field.name == ID)
            .or_else(|| source.fields.iter().position(|field| field.name.eq_ignore_ascii_case(ID)));
        let default = || id_column.map_or(format!("{ROW_ID}()"), |at| source.fields[at].name.clone());
        let id = import
            .id
            .as_ref()
            .map(|id| id_expression(id, &source.fields))
            .transpose()?
            .or_else(|| transform.map.get(ID).cloned())
            .unwrap_or_else(default);
        let is_key = |at: usize, source: &Schema| id == syntax::reference(&source.fields[at].name);
        // An id is text, and `1.10` is not the id `1.1`.
        let key = (0..source.fields.len()).find(|&at| is_key(at, &source));
        if let Some(at) =
            key.filter(|&at| is_new && (Some(at) == id_column || source.fields[at].ty == Type::Double))
        {
            source.fields[at] = Field { ty: Type::String, format: None, ..source.fields[at].clone() };
        }
        transform.map.insert(ID.into(), id.clone());
        for (at, coded) in columns.into_iter().filter(|(at, _)| !(Some(*at) == id_column && key == id_column))
        {
            let mapped = transform
                .map
                .iter()
                .find(|(target, text)| *target != ID && **text == syntax::reference(&source.fields[at].name));
            let target = add_target(
                &mut entity,
                mapped.map(|(target, _)| target.clone()),
                &mut source.fields[at],
                Some(at) == id_column,
                coded,
                &transform,
            );
            transform.map.insert(target, syntax::reference(&source.fields[at].name));
        }
    }
    pipeline.collections[collection].source = Some(source_name.clone());
    pipeline.schemas.extend([(source_name, source), (import.entity.clone(), entity)]);
    pipeline.transforms.insert(transform_name, transform);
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

/// The entity's field for a column, added or widened if need be. Where the two types have nothing
/// in common the entity's stands, and cells that don't fit it become rejects.
fn add_target(
    entity: &mut Schema,
    mapped: Option<String>,
    column: &mut Field,
    is_id: bool,
    coded: bool,
    transform: &Transform,
) -> String {
    let (name, alias) = match column.name.as_str() {
        _ if is_id => (SOURCE_ID.to_owned(), None),
        META => ("sourceMeta".into(), None),
        name => (name.into(), column.alias.clone()),
    };
    let is_free = |field: &Field| !transform.map.contains_key(&field.name);
    let label = alias.as_deref().unwrap_or(&name);
    let same = |field: &Field| {
        mapped.as_ref().map_or(
            is_free(field)
                && (field.label().eq_ignore_ascii_case(label)
                    || names::folded(&field.name) == names::folded(&name)),
            |mapped| field.name == *mapped,
        )
    };
    let Some(field) = entity.fields.iter_mut().find(|field| same(field)) else {
        let taken = |name: &str| {
            name == ID || entity.fields.iter().any(|field| field.name == name || field.label() == name)
        };
        let field = Field {
            alias: alias.filter(|alias| !taken(alias)),
            ..Field::new(names::unused(&name, taken), without_formats(&column.ty))
        };
        entity.fields.push(field.clone());
        return field.name;
    };
    if let Some(ty) = widened(&field.ty, &column.ty, coded) {
        field.ty = without_formats(&ty);
    } else if field.ty == Type::String && !column.ty.is_nested() || !convert::implicit(&column.ty, &field.ty)
    {
        (column.ty, column.format) =
            (field.ty.clone(), column.format.take().filter(|_| field.ty.common(&column.ty).is_some()));
    }
    field.name.clone()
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
