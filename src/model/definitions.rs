//! The nodes of a pipeline.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Delivery, Extractor, ID, META_CREATED, META_UPDATED, NAME, Settings, fields};
use crate::data::{Error, Field, Result, Survivorship, Type, words};

/// Every definition of a workspace, or of one pipeline file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pipeline {
    pub systems: IndexMap<String, System>,
    pub collections: IndexMap<String, Collection>,
    /// Sources, canonicals and entities, which share one namespace.
    pub schemas: IndexMap<String, Schema>,
    pub transforms: IndexMap<String, Transform>,
    /// The rhai functions that every transform can call. A file that has none leaves them as they are.
    pub shared: Option<String>,
    pub extractors: IndexMap<String, Extractor>,
    pub deliveries: IndexMap<String, Delivery>,
    /// The system that extracted files go to, if that is not the workspace's own folder.
    pub storage: Option<String>,
    /// The package that a definition came with, by its [key](Pipeline::key).
    pub packages: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct System {
    #[serde(default, with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub kind: String,
    pub description: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    #[serde(default, with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub description: Option<String>,
    pub system: String,
    #[serde(flatten)]
    pub settings: Settings,
    pub source: Option<String>,
    /// Whether its files are documents, which having an extractor says too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unstructured: bool,
    pub extractor: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Source,
    Canonical,
    Entity,
}

/// A source, a canonical or an entity. What lies between `description` and `fields` is for entities only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Schema {
    #[serde(skip)]
    pub role: Role,
    #[serde(with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub persistence: Persistence,
    #[serde(skip_serializing_if = "is_default")]
    pub preserve_metadata_timestamps: bool,
    pub commit_size: Option<std::num::NonZeroU32>,
    pub merge_include: Option<Vec<String>>,
    /// For the fields that have none of their own.
    pub survivorship: Option<Survivorship>,
    #[serde(with = "fields")]
    pub fields: Vec<Field>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub checks: IndexMap<String, Check>,
}

/// A condition on each row that reaches a canonical or an entity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub when: String,
    #[serde(default)]
    pub otherwise: Otherwise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Otherwise {
    #[default]
    Reject,
    Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Persistence {
    #[default]
    Merge,
    Replace,
}

/// A projection, which has a `map`, or a transformer, which has a `script`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Transform {
    #[serde(default, with = "fields::was", skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<String>,
    pub description: Option<String>,
    pub from: String,
    pub to: String,
    /// A list, for each of whose items there is a row.
    pub each: Option<String>,
    /// What the items belong to. A newer row for it withdraws the items that it no longer has.
    pub parent: Option<String>,
    pub filter: Option<String>,
    /// A row for which this holds withdraws all that its collection gave for its id.
    pub delete_when: Option<String>,
    pub script: Option<String>,
    /// Target field to expression.
    #[serde(default, deserialize_with = "fields::mappings", skip_serializing_if = "IndexMap::is_empty")]
    pub map: IndexMap<String, String>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    System,
    Collection,
    Schema,
    Transform,
    Extractor,
    Delivery,
}

/// The name of one definition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    System(System),
    Collection(Collection),
    Schema(Schema),
    Transform(Transform),
    Extractor(Extractor),
    Delivery(Delivery),
}

impl NodeKind {
    pub const ALL: [Self; 6] =
        [Self::System, Self::Collection, Self::Schema, Self::Transform, Self::Extractor, Self::Delivery];

    pub fn named(self, name: impl Into<String>) -> Node {
        Node { kind: self, name: name.into() }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source",
            Self::Canonical => "canonical",
            Self::Entity => "entity",
        })
    }
}

impl Collection {
    pub fn is_stream(&self) -> bool {
        self.settings.get(super::STREAM).is_some()
    }
}

impl Schema {
    pub fn new(role: Role, fields: Vec<Field>) -> Self {
        Self { role, fields, ..Self::default() }
    }

    /// The declared fields. An entity's start with `id`, and have a `name`.
    pub fn all_fields(&self) -> Vec<Field> {
        if self.role != Role::Entity {
            return self.fields.clone();
        }
        let declared = |name| self.fields.iter().find(|field| field.name == name);
        let id = declared(ID).cloned().unwrap_or_else(|| Field::new(ID, Type::String));
        let name = declared(NAME).is_none().then(|| Field::new(NAME, Type::String));
        let others = self.fields.iter().filter(|field| field.name != ID).cloned();
        std::iter::once(Field { required: true, ..id }).chain(others).chain(name).collect()
    }

    pub fn survivorship_mut(&mut self) -> impl Iterator<Item = &mut Survivorship> {
        self.fields.iter_mut().flat_map(|field| &mut field.survivorship).chain(&mut self.survivorship)
    }

    /// What a transform into this schema can set: its fields, then an entity's two timestamps.
    pub fn targets(&self) -> Vec<Field> {
        let mut targets = self.all_fields();
        if self.role == Role::Entity {
            targets.extend([META_CREATED, META_UPDATED].map(|name| Field::new(name, Type::DateTime)));
        }
        targets
    }
}

impl Transform {
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let conditions = [&mut self.each, &mut self.parent, &mut self.filter, &mut self.delete_when];
        self.map.values_mut().chain(conditions.into_iter().flatten())
    }
}

impl Definition {
    pub fn kind(&self) -> NodeKind {
        match self {
            Self::System(_) => NodeKind::System,
            Self::Collection(_) => NodeKind::Collection,
            Self::Schema(_) => NodeKind::Schema,
            Self::Transform(_) => NodeKind::Transform,
            Self::Extractor(_) => NodeKind::Extractor,
            Self::Delivery(_) => NodeKind::Delivery,
        }
    }

    /// The word for it in the pipeline file and in messages.
    pub fn noun(&self) -> String {
        match self {
            Self::System(_) => "system".into(),
            Self::Collection(_) => "collection".into(),
            Self::Schema(schema) => schema.role.to_string(),
            Self::Transform(_) => "transform".into(),
            Self::Extractor(_) => "extractor".into(),
            Self::Delivery(_) => "delivery".into(),
        }
    }

    pub fn was(&mut self) -> &mut Vec<String> {
        match self {
            Self::System(system) => &mut system.was,
            Self::Collection(collection) => &mut collection.was,
            Self::Schema(schema) => &mut schema.was,
            Self::Transform(transform) => &mut transform.was,
            Self::Extractor(extractor) => &mut extractor.was,
            Self::Delivery(delivery) => &mut delivery.was,
        }
    }
}

impl Pipeline {
    pub fn names(&self, kind: NodeKind) -> Vec<&str> {
        match kind {
            NodeKind::System => self.systems.keys().map(String::as_str).collect(),
            NodeKind::Collection => self.collections.keys().map(String::as_str).collect(),
            NodeKind::Schema => self.schemas.keys().map(String::as_str).collect(),
            NodeKind::Extractor => self.extractors.keys().map(String::as_str).collect(),
            NodeKind::Delivery => self.deliveries.keys().map(String::as_str).collect(),
            NodeKind::Transform => self.transforms.keys().map(String::as_str).collect(),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        NodeKind::ALL
            .into_iter()
            .flat_map(|kind| self.names(kind).into_iter().map(move |name| kind.named(name)))
    }

    pub fn get(&self, Node { kind, name }: &Node) -> Option<Definition> {
        match kind {
            NodeKind::System => self.systems.get(name).cloned().map(Definition::System),
            NodeKind::Collection => self.collections.get(name).cloned().map(Definition::Collection),
            NodeKind::Schema => self.schemas.get(name).cloned().map(Definition::Schema),
            NodeKind::Extractor => self.extractors.get(name).cloned().map(Definition::Extractor),
            NodeKind::Delivery => self.deliveries.get(name).cloned().map(Definition::Delivery),
            NodeKind::Transform => self.transforms.get(name).cloned().map(Definition::Transform),
        }
    }

    /// "entity `Contact`"
    pub fn describe(&self, node: &Node) -> String {
        format!("{} `{}`", self.get(node).map_or("definition".into(), |found| found.noun()), node.name)
    }

    /// "entity.Contact", as the pipeline file has it.
    pub fn key(&self, node: &Node) -> String {
        format!("{}.{}", self.get(node).map(|found| found.noun()).unwrap_or_default(), node.name)
    }

    pub fn package_of(&self, node: &Node) -> Option<&String> {
        if self.packages.is_empty() { None } else { self.packages.get(&self.key(node)) }
    }

    /// Adds a definition, or replaces the one of that name where it stands.
    pub fn put(&mut self, name: &str, definition: Definition) {
        match definition {
            Definition::System(system) => drop(self.systems.insert(name.into(), system)),
            Definition::Collection(collection) => drop(self.collections.insert(name.into(), collection)),
            Definition::Schema(schema) => drop(self.schemas.insert(name.into(), schema)),
            Definition::Extractor(extractor) => drop(self.extractors.insert(name.into(), extractor)),
            Definition::Delivery(delivery) => drop(self.deliveries.insert(name.into(), delivery)),
            Definition::Transform(transform) => drop(self.transforms.insert(name.into(), transform)),
        }
    }

    pub fn system(&self, name: &str) -> Result<&System> {
        named(&self.systems, "system", name)
    }

    pub fn collection(&self, name: &str) -> Result<&Collection> {
        named(&self.collections, "collection", name)
    }

    pub fn schema(&self, name: &str) -> Result<&Schema> {
        named(&self.schemas, "source, canonical or entity", name)
    }

    pub fn entity(&self, name: &str) -> Result<&Schema> {
        match self.schemas.get(name) {
            Some(schema) if schema.role == Role::Entity => Ok(schema),
            Some(schema) => {
                Err(Error::definition(format!("`{name}` is a {}, which stores no records", schema.role)))
            }
            None => Err(Error::definition(words::no_such(
                "entity",
                name,
                self.with_role(Role::Entity).map(|(name, _)| name),
            ))),
        }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (&str, &Schema)> {
        self.schemas
            .iter()
            .filter(move |(_, schema)| schema.role == role)
            .map(|(name, schema)| (name.as_str(), schema))
    }
}

pub(super) fn named<'a, T>(all: &'a IndexMap<String, T>, noun: &str, name: &str) -> Result<&'a T> {
    all.get(name).ok_or_else(|| Error::definition(words::no_such(noun, name, all.keys().map(String::as_str))))
}
