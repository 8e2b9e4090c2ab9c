//! Lays a pipeline out as branches: a row for each, with a shared node on every one of its rows.

use std::collections::HashSet;

use crate::{
    connector::Connector,
    model::{Collection, Node, NodeKind, Pipeline, Role},
};

/// What stands at one place on the canvas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spot {
    Node(Node),
    /// The piece that is missing after this node. After an extractor, it is its Load.
    After(Node),
}

impl Spot {
    pub fn is_load(&self) -> bool {
        matches!(self, Self::After(node) if node.kind == NodeKind::Extractor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    pub spot: Spot,
    pub row: usize,
    pub column: usize,
    pub parent: Option<usize>,
    /// The collection that its branch starts with, and the transforms from there up to it.
    pub collection: Option<String>,
    pub route: Vec<String>,
}

/// Places in reading order: each one is followed by all that is downstream of it.
#[derive(Default)]
pub struct Graph {
    pub places: Vec<Placed>,
    pub rows: usize,
    /// The systems whose branches are left out.
    pub collapsed: HashSet<String>,
}

impl Graph {
    pub fn of(pipeline: &Pipeline, collapsed: HashSet<String>) -> Self {
        let mut graph = Self { collapsed, ..Self::default() };
        let root = |node, column| Placed {
            spot: Spot::Node(node),
            row: 0,
            column,
            parent: None,
            collection: None,
            route: Vec::new(),
        };
        pipeline.systems.keys().for_each(|name| graph.grow(pipeline, root(NodeKind::System.named(name), 0)));
        // What no collection reaches still has to be seen, to be linked or deleted.
        let fed: HashSet<_> = pipeline
            .transforms
            .values()
            .map(|transform| &transform.to)
            .chain(pipeline.collections.values().flat_map(|each| &each.source))
            .chain(pipeline.extractors.values().flat_map(|each| each.entities.keys()))
            .collect();
        for name in pipeline
            .extractors
            .keys()
            .filter(|name| pipeline.collections.values().all(|each| each.extractor.as_ref() != Some(name)))
        {
            graph.grow(pipeline, root(NodeKind::Extractor.named(name), 2));
        }
        for (name, schema) in pipeline.schemas.iter().filter(|(name, _)| !fed.contains(name)) {
            graph.grow(
                pipeline,
                root(NodeKind::Schema.named(name), 2 + 2 * usize::from(schema.role != Role::Source)),
            );
        }
        graph
    }

    fn grow(&mut self, pipeline: &Pipeline, mut placed: Placed) {
        let (index, column) = (self.places.len(), placed.column + 1);
        placed.row = self.rows;
        let is_extracted = placed.parent.is_some_and(|parent| self.places[parent].spot.is_load());
        let next: Vec<Spot> = match &placed.spot {
            Spot::After(node) if node.kind == NodeKind::Extractor => pipeline.extractors[&node.name]
                .entities
                .keys()
                .map(|name| Spot::Node(NodeKind::Schema.named(name)))
                .collect(),
            Spot::After(_) => Vec::new(),
            spot if self.is_collapsed(spot) => Vec::new(),
            Spot::Node(node) => {
                let next: Vec<Node> = match node.kind {
                    NodeKind::System => pipeline
                        .collections_of(&node.name)
                        .map(|(name, _)| NodeKind::Collection.named(name))
                        .collect(),
                    NodeKind::Collection => {
                        placed.collection = Some(node.name.clone());
                        let Collection { source, extractor, .. } = &pipeline.collections[&node.name];
                        let sources = source.iter().map(|name| NodeKind::Schema.named(name));
                        sources.chain(extractor.iter().map(|name| NodeKind::Extractor.named(name))).collect()
                    }
                    NodeKind::Extractor | NodeKind::Delivery => Vec::new(),
                    NodeKind::Schema if is_extracted || pipeline.entity(&node.name).is_ok() => {
                        pipeline.deliveries_by(|each| &each.entity, &node.name).collect()
                    }
                    NodeKind::Schema => pipeline
                        .transforms_from(&node.name)
                        .map(|(name, _)| NodeKind::Transform.named(name))
                        .collect(),
                    NodeKind::Transform => {
                        placed.route.push(node.name.clone());
                        vec![NodeKind::Schema.named(&pipeline.transforms[&node.name].to)]
                    }
                };
                let is_end = match node.kind {
                    NodeKind::System => {
                        Connector::of(&pipeline.systems[&node.name].kind).is_ok_and(Connector::holds_no_data)
                            || pipeline.deliveries.values().any(|each| each.system == node.name)
                    }
                    NodeKind::Collection => pipeline.collections[&node.name].is_virtual(),
                    NodeKind::Delivery => true,
                    kind => kind == NodeKind::Schema && (is_extracted || pipeline.entity(&node.name).is_ok()),
                };
                let missing = (next.is_empty() && !is_end).then(|| Spot::After(node.clone()));
                next.into_iter().map(Spot::Node).chain(missing).collect()
            }
        };
        self.places.push(placed.clone());
        self.rows += usize::from(next.is_empty());
        next.into_iter().for_each(|spot| {
            self.grow(pipeline, Placed { spot, column, parent: Some(index), ..placed.clone() })
        });
    }

    pub fn is_collapsed(&self, spot: &Spot) -> bool {
        matches!(spot, Spot::Node(node) if node.kind == NodeKind::System && self.collapsed.contains(&node.name))
    }

    /// The place that the branch through `at` starts with.
    pub fn root(&self, at: usize) -> usize {
        self.places[at].parent.map_or(at, |parent| self.root(parent))
    }

    /// The places after `at` that are downstream of it.
    pub fn downstream(&self, at: usize) -> impl Iterator<Item = usize> {
        let column = self.places[at].column;
        (at + 1..self.places.len())
            .take_while(move |&next| self.places[next].column > column && self.places[next].parent.is_some())
    }

    /// The place on `row` that is nearest to `column`.
    pub fn nearest(&self, row: usize, column: usize) -> Option<usize> {
        let row = row.min(self.rows.saturating_sub(1));
        (0..self.places.len())
            .filter(|&at| self.places[at].row == row)
            .min_by_key(|&at| self.places[at].column.abs_diff(column))
    }

    /// A place for `spot`, on the branch that is most like `near`'s.
    pub fn find(&self, spot: &Spot, near: Option<&Placed>) -> Option<usize> {
        let distance = |placed: &Placed| {
            near.map(|near| {
                (
                    placed.collection != near.collection,
                    placed.route != near.route,
                    placed.row.abs_diff(near.row),
                )
            })
        };
        (0..self.places.len())
            .filter(|&at| self.places[at].spot == *spot)
            .min_by_key(|&at| distance(&self.places[at]))
    }
}
