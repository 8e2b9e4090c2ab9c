//! Walks and changes the links between definitions.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::{Collection, Node, NodeKind, Pipeline, Settings, Transform};
use crate::data::{Survivorship, limits};

impl Pipeline {
    /// The settings of each system and collection, with the kind of system that they are for.
    pub fn connections_mut(&mut self) -> Vec<(Node, String, &mut Settings)> {
        let kinds: HashMap<_, _> =
            self.systems.iter().map(|(name, system)| (name.clone(), system.kind.clone())).collect();
        let systems = self
            .systems
            .iter_mut()
            .map(|(name, system)| (NodeKind::System.named(name), system.kind.clone(), &mut system.settings));
        let collections = self.collections.iter_mut().map(|(name, each)| {
            (
                NodeKind::Collection.named(name),
                kinds.get(&each.system).cloned().unwrap_or_default(),
                &mut each.settings,
            )
        });
        systems.chain(collections).collect()
    }

    pub fn transforms_from<'a>(
        &'a self,
        schema: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Transform)> {
        self.transforms.iter().filter(move |(_, transform)| transform.from == schema)
    }

    pub fn collections_of<'a>(
        &'a self,
        system: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Collection)> {
        self.collections.iter().filter(move |(_, collection)| collection.system == system)
    }

    /// `schema` and every schema that its rows reach, nearest first.
    pub fn downstream<'a>(&'a self, schema: &'a str) -> IndexSet<&'a str> {
        let mut reached = IndexSet::from([schema]);
        let mut next = 0;
        while let Some(&from) = reached.get_index(next) {
            reached.extend(self.transforms_from(from).map(|(_, transform)| transform.to.as_str()));
            next += 1;
        }
        reached
    }

    /// Refuses a cycle, and chains or fan-outs past the limits.
    pub fn check_shape(&self) -> Result<(), String> {
        let mut known = HashMap::new();
        self.schemas.keys().try_for_each(|schema| self.measure(schema, &mut Vec::new(), &mut known).map(drop))
    }

    /// How many routes start at `schema`, and the length of the longest.
    fn measure<'a>(
        &'a self,
        schema: &'a str,
        path: &mut Vec<&'a str>,
        known: &mut HashMap<&'a str, (usize, usize)>,
    ) -> Result<(usize, usize), String> {
        if let Some(&size) = known.get(schema) {
            return Ok(size);
        }
        if let Some(start) = path.iter().position(|earlier| *earlier == schema) {
            return Err(format!("the transforms form a cycle: {} → {schema}", path[start..].join(" → ")));
        }
        let too_long = || format!("a chain of transforms is at most {} long", limits::NESTING);
        if path.len() > limits::NESTING {
            return Err(too_long());
        }
        path.push(schema);
        let (mut routes, mut longest) = (0, 0);
        for (_, transform) in self.transforms_from(schema) {
            let (more, length) = self.measure(&transform.to, path, known)?;
            (routes, longest) = (routes + more.max(1), longest.max(length + 1));
        }
        path.pop();
        if longest > limits::NESTING {
            return Err(too_long());
        }
        if routes > limits::ROUTES {
            return Err(format!("rows of `{schema}` would take more than {} routes", limits::ROUTES));
        }
        known.insert(schema, (routes, longest));
        Ok((routes, longest))
    }

    fn preferences_mut(&mut self) -> impl Iterator<Item = &mut Vec<String>> {
        let rules = self.schemas.values_mut().flat_map(|schema| schema.survivorship_mut());
        rules.filter_map(|rule| if let Survivorship::Prefer(names) = rule { Some(names) } else { None })
    }

    /// Every expression and script.
    fn code_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let checks = self
            .schemas
            .values_mut()
            .flat_map(|schema| schema.checks.values_mut())
            .map(|check| &mut check.when);
        let transforms = self.transforms.values_mut().flat_map(
            |Transform { each, parent, filter, delete_when, script, map, .. }| {
                [each, parent, filter, delete_when, script].into_iter().flatten().chain(map.values_mut())
            },
        );
        transforms.chain(checks).chain(&mut self.shared)
    }

    /// What cannot stand without `node`, and so goes with it.
    pub fn dependents(&self, node: &Node) -> Vec<Node> {
        match node.kind {
            NodeKind::System => {
                let collections =
                    self.collections_of(&node.name).map(|(name, _)| NodeKind::Collection.named(name));
                collections.chain(self.deliveries_by(|each| &each.system, &node.name)).collect()
            }
            NodeKind::Schema => {
                let linked = self.transforms.iter().filter(|(_, t)| t.from == node.name || t.to == node.name);
                let emptied =
                    self.extractors.iter().filter(|(_, each)| each.entities.keys().eq([&node.name]));
                linked
                    .map(|(name, _)| NodeKind::Transform.named(name))
                    .chain(emptied.map(|(name, _)| NodeKind::Extractor.named(name)))
                    .chain(self.deliveries_by(|each| &each.entity, &node.name))
                    .collect()
            }
            NodeKind::Collection | NodeKind::Transform | NodeKind::Extractor | NodeKind::Delivery => {
                Vec::new()
            }
        }
    }

    pub fn remove(&mut self, node: &Node) {
        self.dependents(node).iter().for_each(|dependent| self.remove(dependent));
        match node.kind {
            NodeKind::System => drop(self.systems.shift_remove(&node.name)),
            NodeKind::Extractor => {
                self.extractors.shift_remove(&node.name);
                for collection in self.collections.values_mut() {
                    collection.unstructured |=
                        collection.extractor.take_if(|extractor| *extractor == node.name).is_some();
                }
            }
            NodeKind::Collection => {
                self.collections.shift_remove(&node.name);
                let feeds: Vec<String> = self
                    .collections
                    .keys()
                    .flat_map(|name| [name.as_str(), self.feed_of(name)])
                    .map(String::from)
                    .collect();
                self.preferences_mut().for_each(|preferred| preferred.retain(|name| feeds.contains(name)));
            }
            NodeKind::Transform => drop(self.transforms.shift_remove(&node.name)),
            NodeKind::Delivery => drop(self.deliveries.shift_remove(&node.name)),
            NodeKind::Schema => {
                self.schemas.shift_remove(&node.name);
                self.extractors
                    .values_mut()
                    .for_each(|extractor| _ = extractor.entities.shift_remove(&node.name));
                for collection in self.collections.values_mut() {
                    collection.source.take_if(|source| *source == node.name);
                }
            }
        }
    }

    /// Gives `node` a name that is free, and has everything that refers to it follow.
    pub fn rename(&mut self, node: &Node, to: &str) {
        fn rekey<T>(all: &mut IndexMap<String, T>, from: &str, to: &str) {
            if let Some((index, _, value)) = all.shift_remove_full(from) {
                all.insert_before(index, to.into(), value);
            }
        }
        let from = node.name.as_str();
        let follow = |name: &mut String| {
            if name == from {
                *name = to.into();
            }
        };
        match node.kind {
            NodeKind::System => {
                rekey(&mut self.systems, from, to);
                self.extractors
                    .values_mut()
                    .flat_map(|extractor| &mut extractor.model)
                    .chain(&mut self.storage)
                    .chain(self.deliveries.values_mut().map(|each| &mut each.system))
                    .for_each(follow);
                self.collections.values_mut().for_each(|collection| follow(&mut collection.system));
            }
            NodeKind::Collection => {
                rekey(&mut self.collections, from, to);
                self.preferences_mut().flatten().for_each(follow);
                self.collections
                    .values_mut()
                    .filter_map(|each| each.settings.0.get_mut(super::feeds::FEED.key))
                    .for_each(follow);
            }
            NodeKind::Extractor => {
                rekey(&mut self.extractors, from, to);
                self.collections
                    .values_mut()
                    .flat_map(|collection| &mut collection.extractor)
                    .for_each(follow);
            }
            NodeKind::Transform => rekey(&mut self.transforms, from, to),
            NodeKind::Delivery => rekey(&mut self.deliveries, from, to),
            NodeKind::Schema => {
                rekey(&mut self.schemas, from, to);
                self.deliveries.values_mut().for_each(|each| follow(&mut each.entity));
                self.extractors.values_mut().for_each(|extractor| rekey(&mut extractor.entities, from, to));
                let looked_up =
                    regex::Regex::new(&format!(r#"(\blookup\(\s*['"]){}(['"])"#, regex::escape(from)))
                        .expect("the name is escaped");
                self.code_mut()
                    .for_each(|code| *code = looked_up.replace_all(code, format!("${{1}}{to}${{2}}")).into());
                self.collections
                    .values_mut()
                    .filter_map(|collection| collection.source.as_mut())
                    .for_each(follow);
                self.transforms.values_mut().flat_map(|t| [&mut t.from, &mut t.to]).for_each(follow);
            }
        }
    }
}
