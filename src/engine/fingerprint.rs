//! Tells whether a file was loaded through the definitions that stand now.

use xxhash_rust::xxh3::Xxh3;

use super::Plan;
use crate::{
    data::{Field, Result},
    format,
    store::Catalog,
};

/// A hash of all that decides what a file's rows become. Nodes' names and notes are not part of it.
pub fn fingerprint(plan: &Plan, catalog: &Catalog, collection: &str) -> Result<u64> {
    fn describe(field: &Field) -> String {
        let members: String = field.ty.fields().iter().map(describe).collect();
        format!(
            "{} {} {} {} {} ({members})",
            field.name,
            field.label(),
            field.ty,
            field.required,
            field.format.as_deref().unwrap_or_default()
        )
    }
    let (pipeline, mut hash) = (plan.lowered.as_ref().unwrap_or(&catalog.pipeline), Xxh3::new());
    let mut add = |part: &str| [part.as_bytes(), b"\0"].iter().for_each(|bytes| hash.update(bytes));
    let settings = &pipeline.collection(collection)?.settings;
    format::SETTINGS
        .iter()
        .chain(format::messages::SETTINGS)
        .filter_map(|setting| Some([setting.key, settings.get(setting.key)?]))
        .flatten()
        .for_each(&mut add);
    if let Some((_, extractor)) = pipeline.extractor_of(collection) {
        let model =
            extractor.model.as_ref().and_then(|name| pipeline.systems.get(name)?.settings.get("model"));
        add(&serde_json::json!([
            extractor.destination,
            extractor.entities.values().collect::<Vec<_>>(),
            model
        ])
        .to_string());
    }
    plan.wanted.iter().for_each(|field| add(&describe(field)));
    for transform in plan.routes.iter().flatten().map(|name| &pipeline.transforms[name]) {
        let numbers = catalog.entities.get(&transform.to);
        [&transform.filter, &transform.script].into_iter().flatten().for_each(|text| add(text));
        [("each", &transform.each), ("parent", &transform.parent)]
            .iter()
            .for_each(|(key, text)| text.iter().for_each(|text| add(&format!("{key} {text}"))));
        pipeline
            .schema(&transform.to)?
            .checks
            .values()
            .for_each(|check| add(&format!("{} {:?}", check.when, check.otherwise)));
        let is_called = |name: &String| {
            transform.clone().expressions_mut().any(|text| text.contains(name))
                || transform.script.iter().any(|text| text.contains(name))
        };
        plan.library
            .shared
            .iter()
            .filter(|shared| shared.signatures().iter().any(|(name, _)| is_called(name)))
            .for_each(|shared| add(shared.text()));
        transform.delete_when.iter().for_each(|text| add(&format!("delete {text}")));
        add(&numbers.map(|numbers| numbers.number.to_string()).unwrap_or_default());
        for field in pipeline
            .schema(&transform.to)?
            .targets()
            .iter()
            .filter(|field| transform.script.is_some() || transform.map.contains_key(&field.name))
        {
            let key = numbers
                .and_then(|numbers| numbers.fields.get(&field.name))
                .map_or_else(|| field.name.clone(), u64::to_string);
            add(&format!(
                "{key} {} {} {}",
                field.ty,
                field.required,
                transform.map.get(&field.name).map_or("", String::as_str)
            ));
        }
    }
    Ok(hash.digest())
}
