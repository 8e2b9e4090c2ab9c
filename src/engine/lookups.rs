//! Reads the entities that transforms look up.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Plan;
use crate::{
    data::{Column, Result, State, Values},
    expr::Library,
    model::Pipeline,
    parallel::Cancel,
    query::{Query, Reading},
    store::{Catalog, Store},
};

/// Those that are wanted, and haven't been read yet. They are all of one moment.
pub fn fill(library: &Library, store: &Store, catalog: &Catalog, cancel: &Cancel) -> Result<()> {
    let wanted: Vec<_> = library.wanted().filter(|directory| directory.records().is_none()).collect();
    let Some(snapshot) = (!wanted.is_empty() && store.exists()).then(|| store.read()).transpose()? else {
        return Ok(());
    };
    for directory in wanted {
        let query = Query {
            include: directory.ty.fields().iter().map(|field| field.name.clone()).collect(),
            ..Query::default()
        };
        let table = Reading::open(&snapshot, catalog, &directory.name, &query)?.collect(cancel)?;
        let members = table.columns.into_iter().map(Arc::unwrap_or_clone).collect();
        directory.fill(Column::from_parts(
            directory.ty.clone(),
            vec![State::Full; table.rows],
            Values::Object(members),
        ));
    }
    Ok(())
}

/// Every collection, each after those that feed an entity which it looks up.
pub fn in_order(pipeline: &Pipeline) -> Vec<String> {
    fn place<'a>(
        pipeline: &'a Pipeline,
        name: &'a str,
        begun: &mut IndexSet<&'a str>,
        order: &mut Vec<String>,
    ) {
        if begun.insert(name) {
            let wanted: Vec<String> = Plan::compile(pipeline, name)
                .iter()
                .flat_map(|plan| plan.library.wanted())
                .map(|each| each.name.clone())
                .collect();
            for (entity, _) in pipeline.schemas.iter().filter(|(entity, _)| wanted.contains(entity)) {
                pipeline.feeding(entity).for_each(|(other, _)| place(pipeline, other, begun, order));
            }
            order.push(name.into());
        }
    }
    let (mut begun, mut order) = (IndexSet::new(), Vec::new());
    pipeline.collections.keys().for_each(|name| place(pipeline, name, &mut begun, &mut order));
    order
}
