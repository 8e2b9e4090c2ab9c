//! Every screen that has actions of its own, for the configuration file and the manual.

use super::{
    canvas::Canvas,
    dialogs::*,
    kit::{editor::Editor, form::Form, picker::Picker, screen::Screen, table::TableView, viewer::Page},
    tabs,
};

/// An action's usual keys, and its label.
pub type Binding = (&'static [&'static str], &'static str);

fn own<S: Screen>() -> Vec<Binding> {
    S::ACTIONS.iter().map(|action| (action.keys, action.label)).collect()
}

pub fn bindings() -> Vec<(&'static str, Vec<Binding>)> {
    let of_tables = <TableView>::SHARED.iter().map(|action| (action.keys, action.label));
    vec![
        ("Pipelines", own::<Canvas>()),
        ("Model", own::<tabs::Model>()),
        ("Monitor", own::<tabs::Monitoring>()),
        ("View Data", own::<data::DataView>()),
        ("Map & Clean Fields", own::<transform::TransformDialog>()),
        ("A source, canonical or entity", own::<schema::SchemaDialog>()),
        ("Set Source File Path", own::<collection::PathDialog>()),
        ("Upload", own::<browser::Upload>()),
        ("Auto-Map Fields", own::<automap::AutoMap>()),
        ("Configure Runtime Parameters", own::<execute::Execute>()),
        ("Run status", own::<status::RunStatus>()),
        ("Files of a collection", own::<jobs::Jobs>()),
        ("Positions", own::<positions::Positions>()),
        ("Entity Extractor", own::<extractor::ExtractorDialog>()),
        ("Configure Load", own::<load::LoadDialog>()),
        ("File storage", own::<load::Storage>()),
        ("Any table", own::<TableView>().into_iter().chain(of_tables).collect()),
        ("Runs", own::<TableView<reports::Runs>>()),
        ("Rejects", own::<TableView<rejects::Rejects>>()),
        ("A record", own::<TableView<why::Record>>()),
        ("A change to confirm", own::<TableView<changes::Proposal>>()),
        ("Any form", own::<Form>()),
        ("Any list", own::<Picker>()),
        ("Any editor", own::<Editor>()),
        ("Any page of text", own::<Page>()),
    ]
}
