//! All that happens to a source's rows, worked out from the definitions alone.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use indexmap::IndexMap;

use super::{Request, Stage, lookups};
use crate::{
    data::{Error, Field, Result, Type, time},
    expr::{FieldPath, Library},
    extract::lowering,
    model::{Destination, ID, Pipeline},
    parallel::Cancel,
    script,
    store::{Catalog, Run, Store},
};

pub struct Plan {
    pub source: String,
    pub declared: Vec<Field>,
    /// The part of the source that is read or required. Nothing else is converted.
    pub wanted: Arc<[Field]>,
    pub(super) branches: Vec<Branch>,
    pub entities: IndexMap<String, Target>,
    /// The chains of transforms from the source to an entity.
    pub routes: Vec<Vec<String>>,
    /// The source's fields without which no row could have an id.
    pub(super) id_needs: BTreeSet<String>,
    /// Where a row may turn out to be a delete: the source's fields that it would need all the same.
    pub(super) vital: Option<HashSet<String>>,
    /// Whether a row passes with only what a delete would need.
    pub(super) forgives: bool,
    pub library: Library,
    /// For documents: the definitions with the extractor as a source and transforms, and whether its records go to files.
    pub(super) lowered: Option<Pipeline>,
    pub is_external: bool,
}

pub struct Target {
    pub fields: Arc<[Field]>,
    pub routes: usize,
    /// Whether `rowId()` makes its ids, so that a changed file has to replace its earlier version.
    pub by_row_id: bool,
    pub has_parents: bool,
}

pub(super) struct Branch {
    pub stage: Stage,
    pub next: Next,
}

pub(super) enum Next {
    Entity { entity: usize, route: usize },
    Branches(Vec<Branch>),
}

impl Plan {
    /// Fails, naming the missing piece, if a branch of the collection is unfinished.
    pub fn compile(pipeline: &Pipeline, collection: &str) -> Result<Self> {
        let unfinished =
            |error: Error| error.within(format!("collection `{collection}` is not ready to run"));
        let own = pipeline.collection(collection)?;
        if own.is_virtual() {
            return Err(Error::definition(format!(
                "`{collection}` is a virtual table, which stores nothing, so no transform runs on it"
            ))
            .hint("View Data and `braid query` read it where it is; to run it, set its `mode` to load (Load Data)"));
        }
        if own.holds_documents() {
            let lacking = || {
                unfinished(
                    Error::definition("it has no extractor").hint("define one, or set its `extractor`"),
                )
            };
            return Self::of_extractor(pipeline, own.extractor.as_deref().ok_or_else(lacking)?)
                .map_err(unfinished);
        }
        let source = own.source.as_deref();
        let source = source.ok_or_else(|| {
            unfinished(Error::definition("it has no source").hint("describe its data, or set its `source`"))
        })?;
        let mut plan = Self::of_source(pipeline, source).map_err(unfinished)?;
        let has_deletes =
            plan.routes.iter().flatten().any(|name| pipeline.transforms[name].delete_when.is_some());
        if has_deletes || own.is_stream() {
            plan.mark_vital();
        }
        Ok(plan)
    }

    pub fn of_extractor(pipeline: &Pipeline, name: &str) -> Result<Self> {
        let (lowered, source) = lowering::lower(pipeline, name)?;
        let (plan, is_external) = (
            Self::of_source(&lowered, &source)?,
            pipeline.extractor(name)?.destination == Destination::External,
        );
        Ok(Self { source: name.into(), lowered: Some(lowered), is_external, ..plan })
    }

    fn of_source(pipeline: &Pipeline, source: &str) -> Result<Self> {
        let declared = pipeline.schema(source)?.fields.clone();
        let (mut reads, library) = (Vec::new(), library(pipeline)?);
        for (name, _) in pipeline.transforms_from(source) {
            reads.extend(stage(pipeline, name, &declared, &library)?.reads());
        }
        let wanted: Arc<[Field]> = prune(&declared, &reads).into();
        let mut plan = Self {
            source: source.into(),
            declared,
            wanted: wanted.clone(),
            branches: Vec::new(),
            entities: IndexMap::new(),
            routes: Vec::new(),
            id_needs: BTreeSet::new(),
            vital: None,
            forgives: false,
            library,
            lowered: None,
            is_external: false,
        };
        plan.branches = plan.branches_from(pipeline, source, &wanted, &[])?;
        Ok(plan)
    }

    fn mark_vital(&mut self) {
        self.vital =
            Some(mark_vital(&mut self.branches).into_iter().map(|at| self.wanted[at].name.clone()).collect());
    }

    /// With the entities that it looks up read, as they are now.
    pub fn ready(store: &Store, catalog: &Catalog, collection: &str) -> Result<Self> {
        let plan = Self::compile(&catalog.pipeline, collection)?;
        lookups::fill(&plan.library, store, catalog, &Cancel::default()).map(|()| plan)
    }

    /// For finding the ids of rows that fail elsewhere.
    pub fn forgiving(mut self) -> Self {
        self.mark_vital();
        Self { forgives: true, ..self }
    }

    pub fn new_run(&self, catalog: &Catalog, name: &str, request: &Request) -> Result<Run> {
        Ok(Run {
            collection: catalog.collection_number(name)?,
            name: name.into(),
            scheduled: request.scheduled,
            started: time::now(),
            revision: catalog.revision,
            routes: self.routes.clone(),
            ..Run::default()
        })
    }

    fn branches_from(
        &mut self,
        pipeline: &Pipeline,
        schema: &str,
        fields: &[Field],
        before: &[&Stage],
    ) -> Result<Vec<Branch>> {
        let mut branches = Vec::new();
        for (name, _) in pipeline.transforms_from(schema) {
            let stage = stage(pipeline, name, fields, &self.library)?;
            let chain = [before, &[&stage]].concat();
            let next = match stage.is_entity {
                true => self.arrive(&chain)?,
                false => {
                    Next::Branches(self.branches_from(pipeline, &stage.target, &stage.targets, &chain)?)
                }
            };
            branches.push(Branch { stage, next });
        }
        if branches.is_empty() {
            let role = pipeline.schema(schema)?.role;
            return Err(Error::definition(format!("no transform leads on from {role} `{schema}`"))
                .hint("map its fields to an entity"));
        }
        Ok(branches)
    }

    /// Notes a chain that ends in an entity, and follows its id back to the source.
    fn arrive(&mut self, chain: &[&Stage]) -> Result<Next> {
        let last = chain[chain.len() - 1];
        let (mut needs, mut by_row_id) = (BTreeSet::from([0]), false);
        for stage in chain.iter().rev() {
            for target in std::mem::take(&mut needs) {
                let lineage = stage.lineage(target).ok_or_else(|| {
                    let (field, entity) = (&stage.targets[target].name, &last.target);
                    Error::definition(format!(
                        "transform `{}` doesn't map `{field}`, and `{entity}` needs it for its {ID}",
                        stage.name
                    ))
                })?;
                needs.extend(lineage.needs);
                by_row_id |= lineage.row_id;
            }
        }
        self.id_needs.extend(needs.into_iter().map(|at| self.wanted[at].name.clone()));
        let entry = self.entities.entry(last.target.clone());
        let entity = entry.index();
        let target = entry.or_insert_with(|| Target {
            fields: last.targets.clone(),
            routes: 0,
            by_row_id: false,
            has_parents: false,
        });
        (target.routes, target.by_row_id) = (target.routes + 1, target.by_row_id || by_row_id);
        target.has_parents |= last.each.as_ref().is_some_and(|each| each.parent.is_some());
        self.routes.push(chain.iter().map(|stage| stage.name.clone()).collect());
        Ok(Next::Entity { entity, route: self.routes.len() - 1 })
    }
}

/// Notes in each stage the targets that lead to an id or a condition, and returns the inputs that do.
fn mark_vital(branches: &mut [Branch]) -> BTreeSet<usize> {
    let inputs = |Branch { stage, next }: &mut Branch| {
        let targets = match next {
            Next::Entity { .. } => BTreeSet::from([0]),
            Next::Branches(branches) => mark_vital(branches),
        };
        stage.vital = Some(targets.iter().map(|&at| stage.targets[at].name.clone()).collect());
        stage.inputs_of(&targets)
    };
    branches.iter_mut().flat_map(inputs).collect()
}

pub fn library(pipeline: &Pipeline) -> Result<Library> {
    script::library(pipeline).map_err(|mistake| {
        let line = pipeline
            .shared
            .as_deref()
            .and_then(|text| text.get(..mistake.span.start))
            .unwrap_or_default()
            .matches('\n')
            .count()
            + 1;
        Error::definition(format!("shared functions, line {line}: {}", mistake.message))
    })
}

pub(super) fn stage(pipeline: &Pipeline, name: &str, inputs: &[Field], library: &Library) -> Result<Stage> {
    let transform = pipeline
        .transforms
        .get(name)
        .ok_or_else(|| Error::definition(format!("no such transform `{name}`")))?;
    Stage::compile(name, transform, inputs, pipeline.schema(&transform.to)?, library).map_err(|problems| {
        Error::definition(format!("transform `{name}` is invalid")).caused_by(&problems[0])
    })
}

/// The fields that `reads` reach into or that are required, and of objects only such members.
pub(super) fn prune(fields: &[Field], reads: &[FieldPath]) -> Vec<Field> {
    let mut inner: Vec<Vec<FieldPath>> = vec![Vec::new(); fields.len()];
    reads.iter().for_each(|path| inner[path[0]].push(path[1..].to_vec()));
    let keep = |(field, inner): (&Field, Vec<FieldPath>)| match &field.ty {
        _ if inner.iter().any(Vec::is_empty) => Some(field.clone()),
        Type::Object(members) => {
            let members = prune(members, &inner);
            (field.required || !members.is_empty())
                .then(|| Field { ty: Type::Object(members.into()), ..field.clone() })
        }
        _ => field.required.then(|| field.clone()),
    };
    fields.iter().zip(inner).filter_map(keep).collect()
}
