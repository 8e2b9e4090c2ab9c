//! The expressions that a value passed through, from the definitions of the run that loaded it.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

use crate::{
    data::Field,
    expr::syntax,
    extract::lowering,
    model::{Fallbacks, Pipeline},
    script::source::Outline,
};

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub transform: String,
    pub target: String,
    /// None where only running a script would tell.
    pub expression: Option<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} = {}",
            self.transform,
            self.target,
            self.expression.as_deref().unwrap_or("(what its script returned)")
        )
    }
}

/// `route` is the chain of transforms. The field may have had an earlier name then.
pub fn steps(pipeline: &Pipeline, route: &[String], field: &Field) -> Vec<Step> {
    let transforms = || route.iter().rev().filter_map(|name| pipeline.transforms.get_key_value(name));
    let then = transforms()
        .next()
        .and_then(|(_, last)| pipeline.schemas.get(&last.to))
        .map(|entity| entity.all_fields())
        .unwrap_or_default();
    // Another field may have had its name, and would lack the same earlier names.
    let mut names = std::iter::once(&field.name).chain(field.was.iter().rev());
    let had = |name: &&String| {
        then.iter()
            .any(|each| each.name == **name && field.was.iter().take_while(|was| was != name).eq(&each.was))
    };
    let (mut targets, mut steps) =
        (BTreeSet::from([names.find(had).unwrap_or(&field.name).clone()]), Vec::new());
    for (name, transform) in transforms() {
        let outline = transform.script.as_deref().map(|script| (script, Outline::of(script)));
        let mut step = |target: &str, expression| {
            steps.push(Step { transform: name.clone(), target: target.into(), expression })
        };
        for target in std::mem::take(&mut targets).into_iter().rev() {
            let Some((script, outline)) = &outline else {
                let Some(text) = transform.map.get(&target) else { continue };
                targets.extend(reads(text));
                step(&target, Some(text.clone()));
                continue;
            };
            let span = outline.value_of(&target);
            let read = outline
                .read
                .iter()
                .filter(|(_, at)| span.as_ref().is_none_or(|span| span.contains(&at.start)));
            targets.extend(read.map(|(name, _)| name.clone()));
            step(&target, span.map(|span| script[span].into()));
        }
        if let Some(each) = transform.each.as_ref().filter(|_| targets.remove("item")) {
            targets.extend(reads(each));
            step("item", Some(format!("each of {each}")));
        }
    }
    steps.reverse();
    steps
}

/// The rule that found a field in a document.
pub fn rule(
    pipeline: &Pipeline,
    collection: &str,
    route: &[String],
    field: &str,
    nth: usize,
) -> Option<Step> {
    let (name, extractor) = pipeline.extractor_of(collection)?;
    let (_, extraction) =
        extractor.entities.iter().find(|(entity, _)| route == [lowering::transform_name(name, entity)])?;
    let rule = Fallbacks(vec![extraction.rules.get(field)?.0.get(nth)?.clone()]);
    Some(Step {
        transform: name.clone(),
        target: field.into(),
        expression: Some(format!("{{ {} }}", rule.print())),
    })
}

fn reads(expression: &str) -> impl Iterator<Item = String> {
    let mut found = Vec::new();
    syntax::parse(expression).iter().for_each(|tree| drop(syntax::references(tree, &mut found)));
    found.into_iter().filter_map(|(path, _)| path.into_iter().next())
}
