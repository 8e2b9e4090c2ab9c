//! The one way that definitions change: checked whole, and with stored data following them.

use std::collections::BTreeMap;

use super::{
    Report, Workspace, check, losses,
    renames::{Named, field_origins, origins},
    secrets,
};
use crate::{
    data::{Changes, Error, Kind, Result, time},
    model::{Node, NodeKind, Pipeline, Role, Schema, names},
    store::{Catalog, EntityNumbers, Transaction},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Caution {
    /// Go ahead even if stored data is dropped.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// What was done, and to what: `("added", "entity `Contact`")`.
    pub changes: Vec<(&'static str, String)>,
    /// The stored data that goes.
    pub losses: Vec<String>,
    /// What other rules do to the records.
    pub alterations: Vec<Changes>,
    pub warnings: Vec<String>,
    /// Why collections cannot run yet.
    pub unfinished: Vec<String>,
    /// The definitions before, and afterwards.
    pub before: Catalog,
    pub catalog: Catalog,
}

impl Workspace {
    /// Has `edit` change the definitions as they are now, all or nothing. It returns its warnings.
    pub(super) fn change(
        &self,
        caution: Caution,
        edit: impl Fn(&mut Pipeline) -> Result<Vec<String>>,
    ) -> Result<Applied> {
        self.replace_catalog(caution, |old| {
            let mut catalog = old.clone();
            let warnings = edit(&mut catalog.pipeline)?;
            let report = check(&catalog.pipeline).passed()?;
            secrets::seal(&old.pipeline, &mut catalog.pipeline, caution.dry_run)?;
            renumber(old, &mut catalog).map(|()| (catalog, warnings, report))
        })
    }

    /// Puts the definitions back as they were before a change, unless there has been another since.
    pub fn revert(&self, change: &Applied, caution: Caution) -> Result<Applied> {
        self.check_unlocked()?;
        self.replace_catalog(caution, |now| {
            if now.pipeline != change.catalog.pipeline {
                return Err(Error::new(Kind::Conflict, "the definitions have been changed elsewhere since"));
            }
            Ok((as_before(change, now), Vec::new(), check(&change.before.pipeline).passed()?))
        })
    }

    fn replace_catalog(
        &self,
        caution: Caution,
        successor: impl Fn(&Catalog) -> Result<(Catalog, Vec<String>, Report)>,
    ) -> Result<Applied> {
        let draft = |old: &Catalog| {
            let (catalog, mut warnings, report) = successor(old)?;
            // A warning that was there before has been heard.
            let heard = if report.warnings.is_empty() { Vec::new() } else { check(&old.pipeline).warnings };
            warnings.extend(report.warnings.into_iter().filter(|warning| !heard.contains(warning)));
            Ok::<_, Error>(Applied {
                changes: changes(&old.pipeline, &catalog.pipeline),
                losses: Vec::new(),
                alterations: Vec::new(),
                warnings,
                unfinished: report.unfinished,
                before: old.clone(),
                catalog,
            })
        };
        // Neither a refusal nor a dry run creates the workspace.
        if !self.exists() {
            let applied = draft(&Catalog::default())?;
            if caution.dry_run {
                return Ok(applied);
            }
        }
        let apply = |transaction: &Transaction| {
            let old = transaction.catalog()?;
            let mut applied = draft(&old)?;
            if !applied.changes.is_empty() {
                let snapshot = self.store.read()?;
                let reasons = losses::check_retypes(&snapshot, &old, &mut applied.catalog)?;
                applied.losses =
                    losses::drop_unowned(transaction, &snapshot, &old, &applied.catalog, &reasons)?;
                if !applied.losses.is_empty() && !caution.force && !caution.dry_run {
                    let hint = (!reasons.is_empty()).then(|| "to clear the field and fill it anew, add --force and then run its collections with --reprocess".into());
                    return Err(Error {
                        hint,
                        ..Error::new(Kind::DataLoss, "this would drop stored data")
                            .caused_by(applied.losses.join("\n"))
                    });
                }
                applied.alterations = losses::alterations(&snapshot, &old, &applied.catalog)?;
                applied.catalog.revision += 1;
                for &added in applied
                    .catalog
                    .collections
                    .values()
                    .filter(|number| old.collection_name(**number).is_none())
                {
                    transaction.change_state(added, |state| state.added = time::now())?;
                }
                transaction.put_catalog(&applied.catalog)?;
            }
            Ok(applied)
        };
        if caution.dry_run { self.store.rehearse(apply) } else { self.store.write(apply) }
    }
}

fn named(pipeline: &Pipeline, kind: NodeKind) -> Vec<Named<'_>> {
    match kind {
        NodeKind::System => {
            pipeline.systems.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
        NodeKind::Collection => {
            pipeline.collections.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
        NodeKind::Schema => {
            pipeline.schemas.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
        NodeKind::Extractor => {
            pipeline.extractors.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
        NodeKind::Delivery => {
            pipeline.deliveries.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
        NodeKind::Transform => {
            pipeline.transforms.iter().map(|(name, each)| (name.as_str(), each.was.as_slice())).collect()
        }
    }
}

/// Each node of `new`, with the node of `old` that it continues.
pub(super) fn node_origins(old: &Pipeline, new: &Pipeline) -> Vec<(Node, Option<Node>)> {
    let of_kind = |kind: NodeKind| {
        let names = named(new, kind);
        let origins = origins(&named(old, kind), &names)
            .into_iter()
            .map(move |origin| origin.map(|name| kind.named(name)));
        names.into_iter().map(move |(name, _)| kind.named(name)).zip(origins)
    };
    NodeKind::ALL.into_iter().flat_map(of_kind).collect()
}

fn changes(old: &Pipeline, new: &Pipeline) -> Vec<(&'static str, String)> {
    let origins = node_origins(old, new);
    let change = |(node, origin): &(Node, Option<Node>)| match origin {
        None => Some(("added", new.describe(node))),
        Some(origin) if origin != node => {
            Some(("renamed", format!("{} to `{}`", old.describe(origin), node.name)))
        }
        Some(_) => (old.get(node) != new.get(node)).then(|| ("updated", new.describe(node))),
    };
    let removed = old.nodes().filter(|node| !origins.iter().any(|(_, origin)| origin.as_ref() == Some(node)));
    let shared = (old.shared != new.shared).then(|| ("updated", "the shared functions".into()));
    let storage = (old.storage != new.storage).then(|| ("updated", "the file storage".into()));
    let packages = (old.packages != new.packages).then(|| ("updated", "what belongs to packages".into()));
    origins
        .iter()
        .filter_map(change)
        .chain(removed.map(|node| ("removed", old.describe(&node))))
        .chain([shared, storage, packages].into_iter().flatten())
        .collect()
}

/// Gives `new` the numbers that its data is stored under.
fn renumber(old: &Catalog, new: &mut Catalog) -> Result<()> {
    let (mut collections, mut entities, mut deliveries) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (node, origin) in node_origins(&old.pipeline, &new.pipeline) {
        let origin = origin.map(|origin| origin.name).unwrap_or_default();
        if node.kind == NodeKind::Collection {
            let number = old.collections.get(&origin).copied().unwrap_or_else(|| new.new_number());
            let first_name = names::unused(&node.name, |name| {
                old.collections
                    .values()
                    .any(|other| old.first_names.get(other).is_some_and(|taken| taken == name))
            });
            new.first_names.entry(number).or_insert(first_name);
            collections.insert(node.name, number);
        } else if node.kind == NodeKind::Delivery {
            deliveries
                .insert(node.name, old.deliveries.get(&origin).copied().unwrap_or_else(|| new.new_number()));
        } else if node.kind == NodeKind::Schema && new.pipeline.schemas[&node.name].role == Role::Entity {
            let before = old
                .entities
                .get(&origin)
                .cloned()
                .unwrap_or_else(|| EntityNumbers { number: new.new_number(), fields: BTreeMap::new() });
            let old_fields = old.pipeline.entity(&origin).map(Schema::all_fields).unwrap_or_default();
            let (fields, mut numbers) = (new.pipeline.schemas[&node.name].all_fields(), BTreeMap::new());
            for (field, origin) in fields.iter().zip(field_origins(&old_fields, &fields)) {
                // Under a new number, a field starts with no values.
                numbers.insert(
                    field.name.clone(),
                    origin.map_or_else(|| Ok(new.new_number()), |origin| before.field(&origin.name))?,
                );
            }
            entities.insert(node.name, EntityNumbers { number: before.number, fields: numbers });
        }
    }
    (new.collections, new.entities, new.deliveries) = (collections, entities, deliveries);
    Ok(())
}

/// The definitions before `change`, with the numbers that their data has `now`. What the change
/// removed comes back under a new number, and so with no data.
fn as_before(change: &Applied, now: &Catalog) -> Catalog {
    fn numbers(catalog: &Catalog) -> impl Iterator<Item = u64> {
        let of_entities =
            catalog.entities.values().flat_map(|entity| entity.fields.values().chain([&entity.number]));
        catalog.collections.values().chain(catalog.deliveries.values()).chain(of_entities).copied()
    }
    // Both have the same definitions, and so list their numbers in the same order.
    let kept: BTreeMap<u64, u64> = numbers(&change.catalog).zip(numbers(now)).collect();
    let (mut catalog, Catalog { pipeline, mut collections, mut entities, mut deliveries, .. }) =
        (now.clone(), change.before.clone());
    let of_entities =
        entities.values_mut().flat_map(|entity| entity.fields.values_mut().chain([&mut entity.number]));
    for number in collections.values_mut().chain(deliveries.values_mut()).chain(of_entities) {
        *number = kept.get(number).copied().unwrap_or_else(|| catalog.new_number());
    }
    for (name, number) in &collections {
        catalog.first_names.entry(*number).or_insert_with(|| change.before.first_name(name).into());
    }
    (catalog.pipeline, catalog.collections, catalog.entities, catalog.deliveries) =
        (pipeline, collections, entities, deliveries);
    catalog
}
