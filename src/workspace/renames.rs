//! Works out what was renamed, and has expressions and scripts follow.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::{
    data::{Field, Survivorship},
    expr::syntax,
    model::{Pipeline, Schema, Transform},
    script::source::{self, Outline},
};

/// A name, and its `was` list.
pub type Named<'a> = (&'a str, &'a [String]);

/// For each new name, the old one that it continues, if any.
///
/// A `was` counts once, when it first appears. After that its name is free for something else.
pub fn origins<'a>(old: &[Named<'a>], new: &[Named<'_>]) -> Vec<Option<&'a str>> {
    let old: HashMap<&str, &[String]> = old.iter().copied().collect();
    let mut free: HashSet<&str> = old.keys().copied().collect();
    let mut renamed = |(name, was): &Named<'_>| {
        let mut fresh =
            was.iter().rev().filter(|earlier| old.get(name).is_none_or(|known| !known.contains(earlier)));
        fresh.find_map(|earlier| free.take(earlier.as_str()))
    };
    let origins: Vec<_> = new.iter().map(&mut renamed).collect();
    origins.into_iter().zip(new).map(|(origin, (name, _))| origin.or_else(|| free.take(*name))).collect()
}

pub fn field_origins<'a>(old: &'a [Field], new: &[Field]) -> Vec<Option<&'a Field>> {
    fn named(fields: &[Field]) -> Vec<Named<'_>> {
        fields.iter().map(|field| (field.name.as_str(), field.was.as_slice())).collect()
    }
    let by_name: HashMap<_, _> = old.iter().map(|field| (field.name.as_str(), field)).collect();
    origins(&named(old), &named(new)).into_iter().map(|origin| by_name.get(origin?).copied()).collect()
}

/// Each renamed field's old path, with its new name.
pub(super) type Renames = HashMap<Vec<String>, String>;

fn collect(old: &[Field], new: &[Field], path: &[String], renames: &mut Renames) {
    for (field, origin) in
        new.iter().zip(field_origins(old, new)).filter_map(|(field, origin)| Some((field, origin?)))
    {
        let path = [path, std::slice::from_ref(&origin.name)].concat();
        collect(origin.ty.fields(), field.ty.fields(), &path, renames);
        renames.extend((origin.name != field.name).then(|| (path, field.name.clone())));
    }
}

/// Updates what refers to the fields of `schema`, which were `old`, in the transforms that
/// `follows` picks. Returns a warning for each script that it could not wholly update.
pub fn follow_fields(
    pipeline: &mut Pipeline,
    schema: &str,
    old: &[Field],
    follows: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut renames = Renames::new();
    collect(old, &pipeline.schemas[schema].fields, &[], &mut renames);
    for extraction in
        pipeline.extractors.values_mut().filter_map(|extractor| extractor.entities.get_mut(schema))
    {
        let renamed = |name: String| renames.get(std::slice::from_ref(&name)).cloned().unwrap_or(name);
        extraction.rules = extraction.rules.drain(..).map(|(name, rules)| (renamed(name), rules)).collect();
        extraction.id.iter_mut().for_each(|id| follow_expression(id, &renames));
    }
    for (name, transform) in
        pipeline.transforms.iter_mut().filter(|(name, _)| follows(name) && !renames.is_empty())
    {
        let missed = transform
            .script
            .as_deref()
            .filter(|_| transform.from == schema || transform.to == schema)
            .and_then(|script| {
                let outline = Outline::of(script);
                let whole = if transform.from == schema { outline.uses_whole_row } else { !outline.is_plain };
                renames.keys().find(|path| (whole || path.len() > 1) && script.contains(&path[0]))
            });
        warnings.extend(missed.map(|path| {
            format!("the script of `{name}` may still use the old name of `{}`; check it", path.join("."))
        }));
        if transform.from == schema {
            follow_inputs(transform, &renames);
        }
        if transform.to == schema {
            let renamed = |name: &String| renames.get(std::slice::from_ref(name));
            transform.map = transform
                .map
                .drain(..)
                .map(|(target, text)| (renamed(&target).cloned().unwrap_or(target), text))
                .collect();
            if let Some(script) = &mut transform.script {
                let keys = Outline::of(script).returned.into_iter();
                replace(
                    script,
                    keys.filter_map(|(name, span)| Some((span, source::key(renamed(&name)?)))).collect(),
                );
            }
        }
    }
    warnings
}

/// Has a schema's checks and rules follow its own fields. What was written anew with the rename is left alone.
pub fn follow_own_fields(schema: &mut Schema, before: &Schema) {
    let mut renames = Renames::new();
    collect(&before.fields, &schema.fields, &[], &mut renames);
    let unchanged = schema.checks.iter_mut().filter(|(name, check)| before.checks.get(*name) == Some(check));
    unchanged.for_each(|(_, check)| follow_expression(&mut check.when, &renames));
    let mut changing = schema.merge_include.take();
    let dates = schema
        .survivorship_mut()
        .filter_map(|rule| if let Survivorship::Newest(date) = rule { Some(date) } else { None });
    for name in dates.chain(changing.iter_mut().flatten()) {
        renames.get(std::slice::from_ref(name)).into_iter().for_each(|renamed| name.clone_from(renamed));
    }
    schema.merge_include = changing;
}

pub(super) fn follow_expression(text: &mut String, renames: &Renames) {
    let mut found = Vec::new();
    syntax::parse(text).iter().for_each(|tree| drop(syntax::references(tree, &mut found)));
    replace(
        text,
        found
            .into_iter()
            .filter_map(|(path, span)| Some((span, syntax::reference(renames.get(&path)?))))
            .collect(),
    );
}

fn follow_inputs(transform: &mut Transform, renames: &Renames) {
    let list = transform
        .each
        .as_deref()
        .and_then(|each| syntax::references(&syntax::parse(each).ok()?, &mut Vec::new()));
    let of_item = |(path, name): (&Vec<String>, &String)| {
        let inner = path.strip_prefix(list.as_deref()?).filter(|inner| !inner.is_empty())?;
        Some(([&["item".to_owned()], inner].concat(), name.clone()))
    };
    let with_items = renames.iter().filter_map(of_item).chain(renames.clone()).collect();
    transform.expressions_mut().for_each(|text| follow_expression(text, &with_items));
    if let Some(script) = &mut transform.script {
        // The whole access is replaced, since `.name` may have to become `["a name"]`.
        let access = |span: Range<usize>| {
            let start = script[..span.start].rfind(['.', '[']).unwrap_or(span.start);
            start..if script[start..].starts_with('[') {
                script[span.end..].find(']').map_or(span.end, |at| span.end + at + 1)
            } else {
                span.end
            }
        };
        let edits = Outline::of(script)
            .read
            .into_iter()
            .filter_map(|(name, span)| Some((access(span), source::access(renames.get(&vec![name])?))))
            .collect();
        replace(script, edits);
    }
}

fn replace(text: &mut String, mut edits: Vec<(Range<usize>, String)>) {
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    edits.into_iter().for_each(|(span, with)| text.replace_range(span, &with));
}
