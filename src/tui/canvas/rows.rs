//! The pane that shows rows as they leave the selected node.

use ratatui::{Frame, layout::Rect};

use super::{
    Canvas,
    graph::{Placed, Spot},
};
use crate::{
    data::{Error, Result, words},
    model::NodeKind,
    parallel::Cancel,
    query::{Query, Table},
    store::Catalog,
    tui::{
        context::{Context, Slot},
        kit::{grid::Grid, keys::Input, text, theme},
        monitor::FileCounts,
    },
    workspace::Workspace,
};

const RECORDS: u64 = 25;

#[derive(Default)]
pub struct RowsPane {
    pub title: String,
    /// The rows, or what to say in their place.
    shown: Option<Result<Table, String>>,
    /// What they are the rows of, so that they are read again only when that changes.
    source: Option<Source>,
    pub grid: Grid,
    slot: Slot,
}

#[derive(Clone, PartialEq)]
struct Source {
    collection: Option<String>,
    route: Vec<String>,
    /// An entity, and the version of its records.
    entity: Option<(String, Option<u64>)>,
    revision: u64,
    files: Option<FileCounts>,
}

impl RowsPane {
    pub fn table(&self) -> Option<&Table> {
        self.shown.as_ref()?.as_ref().ok()
    }

    pub fn follow(&mut self, placed: Option<&Placed>, context: &mut Context) {
        let (catalog, monitor) = (context.catalog(), &context.monitor);
        let Some(placed) = placed else { return *self = Self::default() };
        let entity = match &placed.spot {
            Spot::Node(node) if node.kind == NodeKind::Schema => catalog.entities.get_key_value(&node.name),
            Spot::Node(node) if node.kind == NodeKind::Delivery => {
                catalog.entities.get_key_value(&catalog.pipeline.deliveries[&node.name].entity)
            }
            _ => None,
        };
        let first_collection = || {
            let (Spot::Node(node) | Spot::After(node)) = &placed.spot;
            catalog
                .pipeline
                .collections_of(&node.name)
                .next()
                .filter(|_| node.kind == NodeKind::System)
                .map(|(name, _)| name.clone())
        };
        let collection = placed.collection.clone().or_else(first_collection);
        let source = Source {
            files: collection.as_ref().and_then(|name| monitor.files.get(name)?.clone().ok()),
            collection,
            route: placed.route.clone(),
            entity: entity.map(|(name, _)| (name.clone(), monitor.overview.versions.get(name).copied())),
            revision: catalog.revision,
        };
        if self.source.replace(source.clone()).as_ref() != Some(&source) {
            let catalog = catalog.clone();
            let show = context.reply(|canvas: &mut Canvas, read: Result<(String, Table)>, _| {
                let (title, shown) = read.map_or_else(
                    |error| ("Rows".into(), Err(error.to_string())),
                    |(title, table)| (title, Ok(table)),
                );
                (canvas.rows.title, canvas.rows.shown, canvas.rows.grid) =
                    (title, Some(shown), Grid::default());
            });
            self.slot.start(context, move |workspace, cancel| source.read(workspace, &catalog, cancel), show);
        }
    }

    pub fn input(&mut self, input: &Input) {
        if let Some(Ok(table)) = &self.shown {
            self.grid.input(input, table.into());
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, focused: bool) {
        match &self.shown {
            Some(Ok(table)) => self.grid.draw(frame, area, table.into(), focused),
            Some(Err(why)) => text::draw_lines(frame, area, text::wrap(why, area.width, theme::DIM)),
            None => {}
        }
    }
}

impl Source {
    fn read(&self, workspace: &Workspace, catalog: &Catalog, cancel: &Cancel) -> Result<(String, Table)> {
        if let Some((entity, _)) = &self.entity {
            let records = workspace
                .query(entity, &Query { limit: Some(RECORDS), ..Query::default() })?
                .collect(cancel)?;
            if records.rows > 0 {
                return Ok((format!("Records of {entity}"), records));
            }
        }
        let collection = self
            .collection
            .as_ref()
            .ok_or_else(|| Error::input("Rows show here once a collection leads to this node."))?;
        if catalog.pipeline.collection(collection)?.holds_documents() {
            return Ok((format!("Documents of {collection}"), workspace.pages(catalog, collection, cancel)?));
        }
        let sample = workspace.sample(catalog, collection, &self.route, cancel)?;
        let arrived = self
            .route
            .last()
            .map(|name| format!(" ▸ {}", catalog.pipeline.transforms[name].to))
            .unwrap_or_default();
        let rejected = sample.fates().iter().filter(|fate| fate.rejected.is_some()).count();
        let rejected = if rejected > 0 && !catalog.pipeline.collections[collection].is_virtual() {
            format!(" · {}", words::count(rejected, "reject"))
        } else {
            String::new()
        };
        Ok((format!("Rows leaving {collection}{arrived}{rejected}"), sample.table().provided()))
    }
}
