//! The edits that users make: applying a pipeline file, and saving or deleting one node.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use super::{
    Applied, Caution, Workspace,
    change::node_origins,
    renames::{follow_fields, follow_own_fields},
    secrets,
};
use crate::{
    connector::Connector,
    data::{Error, Kind, Result},
    model::{
        Collection, Definition, Node, NodeKind, Pipeline, Schema, Settings, System, Transform, file, names,
        schedule::SCHEDULE,
    },
};

/// One definition, as a dialog leaves it.
#[derive(Clone, Debug)]
pub struct Save {
    /// Its name and content when the dialog opened. None if it is new.
    pub original: Option<(String, Definition)>,
    pub name: String,
    pub definition: Definition,
    /// A collection that takes it as its source or its extractor.
    pub source_of: Option<String>,
    /// A new system, which is saved together with this, its first collection.
    pub with_system: Option<(String, System)>,
    /// Save even if someone else has changed it meanwhile.
    pub overwrite: bool,
}

impl Save {
    pub fn new(name: impl Into<String>, definition: Definition) -> Self {
        Self {
            original: None,
            name: name.into(),
            definition,
            source_of: None,
            with_system: None,
            overwrite: false,
        }
    }

    /// A change to the definition that `name` has in `pipeline`.
    pub fn over(pipeline: &Pipeline, name: &str, definition: Definition) -> Self {
        let original = pipeline.get(&definition.kind().named(name)).map(|original| (name.into(), original));
        Self { original, ..Self::new(name, definition) }
    }
}

/// With `.` and `..` worked out, and no need for the path to exist.
pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)
        .map_err(|cause| Error::io(format!("cannot locate {}", path.display()), &cause))?;
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                plain = plain.canonicalize().unwrap_or(plain).parent().unwrap_or(Path::new("/")).into()
            }
            other => plain.push(other),
        }
    }
    Ok(plain)
}

/// Where a typed path leads, from `folder` or from `~`.
pub fn locate(folder: &Path, typed: &str) -> Result<PathBuf> {
    let home = typed
        .strip_prefix("~/")
        .or((typed == "~").then_some(""))
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    absolute(&home.unwrap_or_else(|| folder.join(typed)))
}

/// Changes each of a system's paths on this machine.
pub(super) fn relocate(
    kind: &str,
    settings: &mut Settings,
    to: impl Fn(&str) -> Result<PathBuf>,
) -> Result<()> {
    for setting in Connector::of(kind)
        .iter()
        .flat_map(|connector| connector.settings())
        .filter(|setting| setting.local_path)
    {
        if let Some(text) =
            settings.get(setting.key).filter(|text| !text.starts_with(Settings::FROM_ENVIRONMENT))
        {
            let path = to(text)?;
            settings.set(setting.key, &path.to_string_lossy());
        }
    }
    Ok(())
}

/// `path` from `folder` if it is within it, so that the two can move together.
pub(super) fn within(folder: &Path, path: &Path) -> PathBuf {
    match path.strip_prefix(folder) {
        Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
        Ok(rest) => rest.into(),
        Err(_) => path.into(),
    }
}

impl Workspace {
    /// Adds or updates the definitions in a pipeline file. `prune` removes all others.
    pub fn apply(
        &self,
        path: &Path,
        prune: bool,
        package: Option<&str>,
        caution: Caution,
    ) -> Result<Applied> {
        let mut given = self.read_pipeline(path)?;
        if let Some(package) = package {
            names::check_node(package).map_err(|why| Error::new(Kind::Usage, format!("--package: {why}")))?;
            given.packages = given.nodes().map(|node| (given.key(&node), package.into())).collect();
        }
        self.change(caution, |pipeline| merge(pipeline, &given, prune)).map_err(|error| match error.kind {
            Kind::DataLoss if error.hint.is_none() => {
                error.hint("for a rename, add `was = \"old name\"`; to drop the data, add --force")
            }
            _ => error,
        })
    }

    /// The definitions as they would be after applying a file, whether or not they are valid.
    pub fn with_file(&self, path: &Path) -> Result<Pipeline> {
        let old = self.pipeline_or_empty()?;
        let mut pipeline = old.clone();
        merge(&mut pipeline, &self.read_pipeline(path)?, false)?;
        secrets::restore(&old, &mut pipeline).map(|()| pipeline)
    }

    fn read_pipeline(&self, path: &Path) -> Result<Pipeline> {
        let unreadable = format!("cannot read {}", path.display());
        let bytes = fs::read(path).map_err(|cause| Error::io(&unreadable, &cause))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(Error::input(unreadable).caused_by("it is not UTF-8 text").hint("save it as UTF-8"));
        }
        // A script must not count as changed because an editor changed its line ends.
        let mut given = file::parse(&text.replace("\r\n", "\n")).map_err(|why| {
            Error::definition(format!("{} is not a valid pipeline file", path.display())).caused_by(why)
        })?;
        let folder = path.parent().unwrap_or(path);
        for (_, kind, settings) in given.connections_mut() {
            relocate(&kind, settings, |path| Ok(within(&self.folder, &locate(folder, path)?)))?;
        }
        Ok(given)
    }

    /// The definitions as a pipeline file. Its paths are right for a file at `path`, and with no
    /// `path` they are absolute, which is right anywhere.
    pub fn dump(&self, path: Option<&Path>) -> Result<String> {
        let (mut pipeline, path) = (self.catalog()?.pipeline, path.map(absolute).transpose()?);
        for (_, kind, settings) in pipeline.connections_mut() {
            relocate(&kind, settings, |stored| {
                let whole = locate(&self.folder, stored)?;
                Ok(path
                    .as_deref()
                    .and_then(Path::parent)
                    .map_or(whole.clone(), |folder| within(folder, &whole)))
            })?;
        }
        secrets::hide(&mut pipeline);
        Ok(file::print(&pipeline))
    }

    /// A change by hand, which production mode forbids and which has to leave packages as they are.
    pub(super) fn edit(
        &self,
        caution: Caution,
        edit: impl Fn(&mut Pipeline) -> Result<Vec<String>>,
    ) -> Result<Applied> {
        self.check_unlocked()?;
        self.change(caution, |pipeline| {
            let before = pipeline.clone();
            let warnings = edit(pipeline)?;
            let touched = before
                .nodes()
                .filter_map(|node| Some((before.package_of(&node)?, node)))
                .find(|(_, node)| before.get(node) != pipeline.get(node));
            touched.map_or(Ok(warnings), |(package, node)| {
                Err(Error::definition(format!(
                    "{} comes from the package `{package}`",
                    before.describe(&node)
                ))
                .hint("change the package's file, and apply it"))
            })
        })
    }

    pub fn save(&self, save: &Save, caution: Caution) -> Result<Applied> {
        let given = &save.definition;
        self.edit(caution, |pipeline| {
            let (mut definition, node) = (given.clone(), given.kind().named(&save.name));
            let original =
                save.original.as_ref().map(|(name, definition)| (node.kind.named(name), definition));
            if let Some((old, _)) = original
                .as_ref()
                .filter(|(old, seen)| !save.overwrite && pipeline.get(old).as_ref() != Some(seen))
            {
                return Err(Error::new(
                    Kind::Conflict,
                    format!("`{}` has been changed or deleted since it was opened here", old.name),
                ));
            }
            let old = original.map(|(old, _)| old);
            if old.as_ref() != Some(&node) && pipeline.get(&node).is_some() {
                return Err(Error::definition(format!("{} already exists", pipeline.describe(&node))));
            }
            if let Some(old) = old.filter(|old| *old != node) {
                pipeline.rename(&old, &node.name);
                names::record_rename(definition.was(), &old.name, &node.name);
            }
            let (before, mut warnings) = (pipeline.get(&node), Vec::new());
            pipeline.put(&node.name, definition);
            if let Some(Definition::Schema(before)) = before {
                warnings = follow_fields(pipeline, &node.name, &before.fields, |_| true);
                follow_own_fields(&mut pipeline.schemas[&node.name], &before);
                forget_removed_targets(pipeline, &node.name);
            }
            if let Some(collection) =
                save.source_of.as_ref().and_then(|name| pipeline.collections.get_mut(name))
            {
                *(if node.kind == NodeKind::Extractor {
                    &mut collection.extractor
                } else {
                    &mut collection.source
                }) = Some(node.name);
            }
            if let Some((name, system)) = &save.with_system
                && pipeline.systems.insert(name.clone(), system.clone()).is_some()
            {
                return Err(Error::definition(format!("system `{name}` already exists")));
            }
            for (_, kind, settings) in pipeline.connections_mut() {
                relocate(&kind, settings, |path| Ok(within(&self.folder, &locate(&self.folder, path)?)))?;
            }
            Ok(warnings)
        })
        .map_err(|error| match (given, &error.hint) {
            (Definition::Schema(_), None) if error.to_string().contains("transform `") => error
                .within("a transform would no longer fit")
                .hint("first change that mapping, or the field at its other end"),
            _ => error,
        })
    }

    /// `original` is what the dialog opened with.
    pub fn save_shared(&self, original: Option<&str>, script: &str) -> Result<Applied> {
        self.edit(Caution::default(), |pipeline| {
            if pipeline.shared.as_deref() != original {
                return Err(Error::new(
                    Kind::Conflict,
                    "the shared functions have been changed since they were opened here",
                ));
            }
            pipeline.shared = Some(script.to_owned()).filter(|script| !script.trim().is_empty());
            Ok(Vec::new())
        })
    }

    /// Copies a collection, with its source and the transforms from that. The copy is run by hand,
    /// and archives nothing, until it is told otherwise.
    pub fn duplicate(&self, collection: &str, copy: &str) -> Result<Applied> {
        self.edit(Caution::default(), |pipeline| {
            if pipeline.collections.contains_key(copy) {
                return Err(Error::definition(format!("collection `{copy}` already exists")));
            }
            let mut own = Collection { was: Vec::new(), ..pipeline.collection(collection)?.clone() };
            secrets::open(&pipeline.system(&own.system)?.kind, &mut own.settings)?;
            [SCHEDULE.key, "archive"].into_iter().for_each(|key| own.settings.set(key, ""));
            if let Some(original) = own.source.take() {
                let source = names::unused(&format!("{copy}Row"), |name| pipeline.schemas.contains_key(name));
                let schema = Schema { was: Vec::new(), ..pipeline.schema(&original)?.clone() };
                for transform in
                    pipeline.transforms_from(&original).map(|(_, each)| each.clone()).collect::<Vec<_>>()
                {
                    let name = names::unused(&format!("{source}-{}", transform.to), |name| {
                        pipeline.transforms.contains_key(name)
                    });
                    pipeline
                        .transforms
                        .insert(name, Transform { was: Vec::new(), from: source.clone(), ..transform });
                }
                pipeline.schemas.insert(own.source.insert(source).clone(), schema);
            }
            pipeline.collections.insert(copy.into(), own);
            Ok(Vec::new())
        })
    }

    /// Deletes a node, and what cannot stand without it.
    pub fn delete(&self, node: &Node, caution: Caution) -> Result<Applied> {
        self.edit(caution, |pipeline| {
            pipeline.remove(node);
            Ok(Vec::new())
        })
    }
}

/// A field that goes takes its mappings with it.
fn forget_removed_targets(pipeline: &mut Pipeline, schema: &str) {
    let targets = pipeline.schemas[schema].targets();
    for extraction in
        pipeline.extractors.values_mut().filter_map(|extractor| extractor.entities.get_mut(schema))
    {
        extraction.rules.retain(|name, _| targets.iter().any(|target| target.name == *name));
    }
    for transform in pipeline.transforms.values_mut().filter(|transform| transform.to == schema) {
        transform.map.retain(|name, _| targets.iter().any(|target| target.name == *name));
    }
}

pub(super) fn merge(pipeline: &mut Pipeline, given: &Pipeline, prune: bool) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let mut renames: Vec<_> = node_origins(pipeline, given)
        .into_iter()
        .filter_map(|(node, origin)| Some((origin.filter(|origin| *origin != node)?, node)))
        .collect();
    // One rename can free the name that another needs.
    while let Some(at) = renames.iter().position(|(_, node)| pipeline.get(node).is_none()) {
        let (origin, node) = renames.remove(at);
        pipeline.rename(&origin, &node.name);
    }
    if let Some((origin, node)) = renames.first() {
        return Err(Error::definition(format!(
            "{} cannot be renamed, since {} already exists",
            pipeline.describe(origin),
            pipeline.describe(node)
        )));
    }
    if prune {
        *pipeline = Pipeline::default();
    }
    pipeline.shared = given.shared.clone().or(pipeline.shared.take());
    pipeline.storage = given.storage.clone().or(pipeline.storage.take());
    for (node, definition) in given.nodes().filter_map(|node| Some((node.clone(), given.get(&node)?))) {
        let before = pipeline.get(&node);
        pipeline.put(&node.name, definition);
        if let Some(Definition::Schema(before)) = before {
            warnings.extend(follow_fields(pipeline, &node.name, &before.fields, |name| {
                !given.transforms.contains_key(name)
            }));
        }
    }
    let owner = |node: Node| {
        Some((
            pipeline.key(&node),
            if given.get(&node).is_some() { given } else { &*pipeline }.package_of(&node)?.clone(),
        ))
    };
    pipeline.packages = pipeline.nodes().filter_map(owner).collect();
    Ok(warnings)
}
