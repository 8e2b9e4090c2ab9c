//! All that can be done on the canvas.

use super::{Canvas, Focus, graph::Spot, runs};
use crate::{
    connector::Connector,
    engine::{Request, deliver::Terms},
    model::{Collection, Node, NodeKind, Role},
    store::{Concern, Run, Switch},
    tui::dialogs::rejects::{self, Scope},
    tui::{
        context::{Context, Effect, Outside, Tone},
        dialogs::{
            changes, collection, data, delivery, execute, extractor, load, nodes, persistence, positions,
            properties, reports, rules, schema, spark, status,
            system::{self, Purpose},
            table, transform, why,
        },
        edits,
        kit::{
            picker::{Item, Picker},
            screen::{Action, Layer, require},
            viewer::Page,
        },
        tabs,
        work::{can_pause, can_start},
    },
};

pub const ACTIONS: &[Action<Canvas>] = &[
    Action::new(&["enter"], "Add Data Source", |_: &mut Canvas, context| system::open(Purpose::Add, context))
        .footer("add a data source")
        .when(|canvas, _| canvas.placed().is_none()),
    Action::new(&["enter"], "Add Source Collection", |canvas: &mut Canvas, context| {
        collection::add(&canvas.name(), context)
    })
    .footer("add a collection")
    .menu()
    .when(|canvas, _| canvas.lacks(NodeKind::System)),
    Action::new(&["enter"], "Describe data", |canvas: &mut Canvas, context| {
        schema::describe(&canvas.name(), context)
    })
    .footer("describe data")
    .menu()
    .when(|canvas, context| canvas.lacks(NodeKind::Collection) && !holds_documents(canvas, context)),
    Action::new(&["enter"], "Entity Extractor", |canvas: &mut Canvas, context| {
        extractor::open(&canvas.name(), context)
    })
    .footer("extract entities")
    .menu()
    .when(|canvas, context| canvas.lacks(NodeKind::Collection) && holds_documents(canvas, context)),
    Action::new(&["enter", "e"], "Configure Load", |canvas: &mut Canvas, context| {
        canvas.collection().into_iter().for_each(|name| load::open(name, context))
    })
    .footer("configure load")
    .menu()
    .when(|canvas, _| canvas.lacks(NodeKind::Extractor))
    .needs(|canvas, _| require(canvas.collection().is_some(), "no collection uses its extractor")),
    Action::new(&["b"], "Browse Files", |canvas: &mut Canvas, context| {
        canvas.collection().into_iter().for_each(|name| load::browse_files(name, &canvas.name(), context))
    })
    .footer("browse files")
    .menu()
    .when(is_exported),
    Action::new(&["f"], "Use as the file storage, or stop", use_as_storage).menu().when(|canvas, context| {
        canvas.is(NodeKind::System)
            && context
                .pipeline()
                .systems
                .get(&canvas.name())
                .is_some_and(|system| Connector::of(&system.kind).is_ok_and(Connector::has_files))
    }),
    Action::new(&["enter"], "Map fields", |canvas: &mut Canvas, context| {
        transform::add(canvas.upstream(), context)
    })
    .footer("map fields")
    .menu()
    .when(|canvas, _| canvas.lacks(NodeKind::Schema)),
    Action::new(&["enter", "v"], "View Data", |canvas: &mut Canvas, context| {
        table::view(&canvas.name(), context)
    })
    .footer("view data")
    .menu()
    .when(|canvas, context| is_collection(canvas, context, Collection::is_virtual)),
    Action::new(&["r"], "Execute pipeline", execute)
        .menu()
        .when(|canvas, context| is_collection(canvas, context, Collection::is_virtual)),
    Action::new(&["enter", "r"], "Deliver now", |canvas: &mut Canvas, context| {
        delivery::deliver(&canvas.name(), Terms::default(), context)
    })
    .footer("deliver")
    .menu()
    .when(|canvas, _| canvas.is(NodeKind::Delivery)),
    Action::new(&["C"], "Deliver, comparing every record", |canvas: &mut Canvas, context| {
        delivery::deliver(&canvas.name(), Terms { full: true, ..Terms::default() }, context)
    })
    .menu()
    .when(|canvas, _| canvas.is(NodeKind::Delivery)),
    Action::new(&["e"], "Edit", |canvas: &mut Canvas, context| delivery::edit(&canvas.name(), context))
        .footer("edit")
        .menu()
        .when(|canvas, _| canvas.is(NodeKind::Delivery)),
    Action::new(&["p"], "Cursor", |canvas: &mut Canvas, context| table::cursor(&canvas.name(), context))
        .footer("cursor")
        .menu()
        .when(|canvas, context| is_collection(canvas, context, Collection::has_cursor)),
    Action::new(&["enter", "r"], "Execute pipeline", execute)
        .footer("execute")
        .menu()
        .when(|canvas, context| has_runs(canvas, context) && !is_streaming(canvas, context))
        .needs(can_run),
    Action::new(&["enter", "r"], "Pause on arrival", pause)
        .footer("pause on arrival")
        .menu()
        .when(|canvas, context| canvas.is(NodeKind::Collection) && is_streaming(canvas, context)),
    Action::new(&["r"], "Pause on arrival", pause)
        .footer("pause")
        .when(|canvas, context| !canvas.runs_itself() && is_streaming(canvas, context)),
    Action::new(&["enter", "e"], "Edit", edit)
        .footer("edit")
        .menu()
        .when(|canvas, _| canvas.node().is_some() && !canvas.runs_itself()),
    Action::new(&["m", "space"], "Open menu", open_menu)
        .footer("menu")
        .when(|canvas, _| canvas.placed().is_some() && canvas.focus == Focus::Graph),
    Action::new(&["enter"], "Open the row", open_row)
        .footer("open")
        .when(|canvas, _| canvas.focus == Focus::Rows)
        .needs(|canvas, _| {
            require(canvas.rows.table().is_some_and(|table| table.rows > 0), "there are no rows")
        }),
    Action::new(&["enter"], "Open the run", |canvas: &mut Canvas, context| {
        reports::run(&runs::listed(context)[canvas.runs.at].clone(), context)
    })
    .footer("details")
    .when(|canvas, _| canvas.focus == Focus::Runs)
    .needs(|canvas, context| require(canvas.runs.at < runs::listed(context).len(), "there has been none")),
    Action::new(&["x"], "Cancel run", |canvas: &mut Canvas, context| {
        running(canvas, context).iter().for_each(|name| context.cancel_run(name))
    })
    .footer("cancel run")
    .menu()
    .when(|canvas, context| running(canvas, context).is_some()),
    Action::new(&["r"], "Execute pipeline", execute)
        .footer("run")
        .when(|canvas, context| !canvas.runs_itself() && !is_streaming(canvas, context))
        .needs(can_run),
    Action::new(&["v"], "View Data", |canvas: &mut Canvas, context| data::open(&canvas.name(), context))
        .footer("view data")
        .menu()
        .when(is_entity),
    Action::new(&["v"], "View Data", |_: &mut Canvas, _| {})
        .when(|canvas, context| {
            !is_entity(canvas, context) && !is_collection(canvas, context, Collection::is_virtual)
        })
        .needs(|_, _| Err("only an entity stores records; select one")),
    Action::new(&["p"], "Edit properties", |canvas: &mut Canvas, context| {
        persistence::open(&canvas.name(), context)
    })
    .menu()
    .when(is_entity),
    Action::new(&["s"], "Survivorship", |canvas: &mut Canvas, context| {
        rules::survivorship(&canvas.name(), context)
    })
    .footer("survivorship")
    .menu()
    .when(is_entity),
    Action::new(&["o"], "Add Delivery", |canvas: &mut Canvas, context| {
        delivery::add(&canvas.name(), context)
    })
    .footer("deliver to")
    .menu()
    .when(is_entity),
    Action::new(&["S"], "View Data from Spark", |canvas: &mut Canvas, context| {
        spark_output(canvas, context)
            .into_iter()
            .for_each(|location| spark::view(canvas.name(), location, context))
    })
    .footer("Spark's result")
    .menu()
    .when(|canvas, context| is_entity(canvas, context) && spark_output(canvas, context).is_some()),
    Action::new(&["C"], "Conflicts", |canvas: &mut Canvas, context| why::conflicts(&canvas.name(), context))
        .footer("conflicts")
        .menu()
        .when(is_entity),
    Action::new(&["V"], "Validation checks", |canvas: &mut Canvas, context| {
        rules::checks(&canvas.name(), context)
    })
    .menu()
    .when(|canvas, context| {
        canvas.is(NodeKind::Schema)
            && context
                .pipeline()
                .schemas
                .get(&canvas.name())
                .is_some_and(|schema| schema.role != Role::Source)
    }),
    Action::new(&["c"], "Add Source Collection", |canvas: &mut Canvas, context| {
        collection::add(&canvas.name(), context)
    })
    .footer("add collection")
    .menu()
    .when(|canvas, context| {
        canvas.is(NodeKind::System)
            && context
                .pipeline()
                .systems
                .get(&canvas.name())
                .is_some_and(|system| !Connector::of(&system.kind).is_ok_and(Connector::holds_no_data))
    }),
    Action::new(&["T"], "Test the connection", |canvas: &mut Canvas, context| {
        system::test(&canvas.name(), context)
    })
    .menu()
    .when(|canvas, _| canvas.is(NodeKind::System)),
    Action::new(&["t"], "Add Transform", |canvas: &mut Canvas, context| {
        transform::add(canvas.upstream(), context)
    })
    .footer("add transform")
    .menu()
    .when(|canvas, context| {
        canvas.is(NodeKind::Schema) && !is_entity(canvas, context) && !is_exported(canvas, context)
    }),
    Action::new(&["e"], "Edit properties", |canvas: &mut Canvas, context| {
        properties::open(&canvas.name(), context)
    })
    .footer("properties")
    .menu()
    .when(|canvas, _| canvas.is(NodeKind::Collection)),
    Action::new(&["p"], "Set Source File Path", |canvas: &mut Canvas, context| {
        collection::browse(&canvas.name(), context)
    })
    .menu()
    .when(reads_files),
    Action::new(&["p"], "Positions", |canvas: &mut Canvas, context| positions::open(&canvas.name(), context))
        .footer("positions")
        .menu()
        .when(|canvas, context| is_collection(canvas, context, Collection::is_stream)),
    Action::new(&["A"], "Accept the changed columns", |canvas: &mut Canvas, context| {
        canvas.collection().into_iter().for_each(|name| context.accept_drift(name))
    })
    .footer("accept columns")
    .menu()
    .when(|canvas, context| {
        canvas.collection().is_some_and(|name| context.status_of(name).concerns.contains_key(&Concern::Drift))
    }),
    Action::new(&["S"], "Start the schedule", |canvas: &mut Canvas, context| {
        context.switch(canvas.name(), Switch::Started)
    })
    .footer("start")
    .menu()
    .when(can_have_schedule)
    .needs(|canvas, context| can_start(&canvas.name(), context)),
    Action::new(&["P"], "Pause the schedule", |canvas: &mut Canvas, context| {
        context.switch(canvas.name(), Switch::Paused)
    })
    .footer("pause")
    .menu()
    .when(can_have_schedule)
    .needs(|canvas, context| can_pause(&canvas.name(), context)),
    Action::new(&["s"], "Sync source files", |canvas: &mut Canvas, context| context.sync(&canvas.name()))
        .menu()
        .when(reads_files),
    Action::new(&["i"], "View run status", |canvas: &mut Canvas, context| {
        status::open(&canvas.name(), context)
    })
    .footer("status")
    .menu()
    .when(has_runs),
    Action::new(&["!"], "View rejects", |canvas: &mut Canvas, context| {
        rejects::open(&canvas.name(), Scope::Causes, context)
    })
    .footer("rejects")
    .menu()
    .when(has_runs),
    Action::new(&["u"], "Undo or redo the run", |canvas: &mut Canvas, context| {
        meant_run(canvas, context).iter().for_each(|run| changes::turn(run, context))
    })
    .footer("undo run")
    .menu()
    .when(|canvas, _| canvas.collection().is_some() || canvas.focus == Focus::Runs)
    .needs(|canvas, context| reports::can_turn(meant_run(canvas, context).as_ref())),
    Action::new(&["D"], "Diff of the run", |canvas: &mut Canvas, context| {
        meant_run(canvas, context).iter().for_each(|run| changes::diff(run, context))
    })
    .menu()
    .when(|canvas, context| has_runs(canvas, context) || canvas.focus == Focus::Runs)
    .needs(|canvas, context| reports::can_turn(meant_run(canvas, context).as_ref())),
    Action::new(&["H"], "History of runs", |canvas: &mut Canvas, context| {
        reports::runs(&canvas.name(), context)
    })
    .menu()
    .when(has_runs),
    Action::new(&["n"], "Dry run", |canvas: &mut Canvas, context| {
        changes::dry_run(&canvas.name(), Request::default(), context)
    })
    .menu()
    .when(has_runs),
    Action::new(&["F"], "Shared Functions", |_, context| rules::shared_functions(context)),
    Action::new(&["y"], "Copy the name", |canvas: &mut Canvas, context| {
        context.outside(Outside::Copy(canvas.name()));
        context.say(Tone::Good, format!("Copied {}", canvas.name()));
    })
    .menu()
    .when(|canvas, _| canvas.node().is_some()),
    Action::new(&["B"], "Duplicate the branch", |canvas: &mut Canvas, context| {
        canvas.collection().into_iter().for_each(|name| nodes::duplicate(name, context))
    })
    .menu()
    .when(|canvas, _| canvas.focus == Focus::Graph && canvas.collection().is_some()),
    Action::new(&["-", "+"], "Collapse or expand the system", Canvas::fold)
        .when(|canvas, _| canvas.focus == Focus::Graph && canvas.placed().is_some()),
    edits::undo(),
    edits::redo(),
    Action::new(&["R", "f2"], "Rename", |canvas: &mut Canvas, context| {
        canvas.node().into_iter().for_each(|node| nodes::rename(node, context))
    })
    .menu()
    .when(|canvas, _| canvas.node().is_some())
    .needs(can_change),
    Action::new(&["d", "delete"], "Delete", |canvas: &mut Canvas, context| {
        canvas.node().into_iter().for_each(|node| nodes::delete(node, context))
    })
    .menu()
    .when(|canvas, _| canvas.node().is_some())
    .needs(can_change),
    Action::new(&["a"], "Add Data Source", |_: &mut Canvas, context| system::open(Purpose::Add, context))
        .footer("add source"),
    Action::new(&["/"], "Find a node", find)
        .footer("find")
        .needs(|canvas, _| require(canvas.placed().is_some(), "there are none yet")),
    Action::new(&["tab"], "Next pane", |canvas: &mut Canvas, _| canvas.step_focus(1))
        .footer("next pane")
        .when(|canvas, _| canvas.placed().is_some()),
    Action::new(&["shift-tab"], "Previous pane", |canvas: &mut Canvas, _| canvas.step_focus(2))
        .when(|canvas, _| canvas.placed().is_some()),
    Action::new(&["esc"], "Back to the branches", |canvas: &mut Canvas, _| canvas.focus = Focus::Graph)
        .when(|canvas, _| canvas.focus != Focus::Graph),
    tabs::to_model(),
    tabs::to_monitor(),
    tabs::quit(),
];

impl Canvas {
    /// The selected node, unless it is a placeholder or another pane has the focus.
    fn node(&self) -> Option<&Node> {
        match &self.placed()?.spot {
            Spot::Node(node) if self.focus == Focus::Graph => Some(node),
            _ => None,
        }
    }

    fn is(&self, kind: NodeKind) -> bool {
        self.node().is_some_and(|node| node.kind == kind)
    }

    fn runs_itself(&self) -> bool {
        self.is(NodeKind::Collection) || self.is(NodeKind::Delivery)
    }

    /// Whether the selection is the placeholder after a node of this kind.
    fn lacks(&self, kind: NodeKind) -> bool {
        self.focus == Focus::Graph
            && matches!(self.placed().map(|placed| &placed.spot), Some(Spot::After(node)) if node.kind == kind)
    }

    /// The name of the selected node, or of the one before the selected placeholder.
    fn name(&self) -> String {
        self.placed()
            .map(|placed| &placed.spot)
            .map(|(Spot::Node(node) | Spot::After(node))| node.name.clone())
            .unwrap_or_default()
    }

    fn upstream(&self) -> transform::Upstream {
        let rows = self.placed().and_then(|placed| Some((placed.collection.clone()?, placed.route.clone())));
        transform::Upstream { schema: self.name(), rows }
    }

    fn collection(&self) -> Option<&str> {
        self.placed()?.collection.as_deref()
    }
}

fn holds_documents(canvas: &Canvas, context: &Context) -> bool {
    canvas
        .collection()
        .and_then(|name| context.pipeline().collections.get(name))
        .is_some_and(Collection::holds_documents)
}

/// Whether the selection is an entity whose records its branch writes to files.
fn is_exported(canvas: &Canvas, context: &Context) -> bool {
    let extractor = canvas.collection().and_then(|name| context.pipeline().extractor_of(name));
    canvas.is(NodeKind::Schema) && extractor.is_some_and(|(_, extractor)| !extractor.stores(&canvas.name()))
}

fn can_change(canvas: &Canvas, context: &Context) -> Result<(), &'static str> {
    require(!context.workspace.is_locked, "the workspace is in production mode")?;
    require(
        canvas.node().is_none_or(|node| context.pipeline().package_of(node).is_none()),
        "it comes from a package",
    )
}

fn use_as_storage(canvas: &mut Canvas, context: &mut Context) {
    let system = Some(canvas.name()).filter(|name| context.pipeline().storage.as_ref() != Some(name));
    context.await_work(
        "",
        move |workspace, _| workspace.set_storage(system.as_deref()),
        |applied, context| {
            let done = format!(
                "Extracted files go to {}",
                context.workspace.storage_prefix(&applied.catalog.pipeline)
            );
            nodes::adopt(applied, done, context);
        },
    );
}

fn spark_output(canvas: &Canvas, context: &Context) -> Option<String> {
    spark::output_of(canvas.collection()?, context)
}

fn is_entity(canvas: &Canvas, context: &Context) -> bool {
    canvas.is(NodeKind::Schema)
        && !is_exported(canvas, context)
        && context.pipeline().schemas.get(&canvas.name()).is_some_and(|schema| schema.role == Role::Entity)
}

fn is_collection(canvas: &Canvas, context: &Context, such: fn(&Collection) -> bool) -> bool {
    canvas.is(NodeKind::Collection) && context.pipeline().collections.get(&canvas.name()).is_some_and(such)
}

fn has_runs(canvas: &Canvas, context: &Context) -> bool {
    is_collection(canvas, context, |each| !each.is_virtual())
}

fn reads_files(canvas: &Canvas, context: &Context) -> bool {
    is_collection(canvas, context, Collection::reads_files)
}

fn can_have_schedule(canvas: &Canvas, context: &Context) -> bool {
    is_collection(canvas, context, |each| !each.is_stream() && !each.is_virtual())
}

/// Whether the selected branch is a stream's that is running, or is about to.
fn is_streaming(canvas: &Canvas, context: &Context) -> bool {
    let status = canvas.collection().and_then(|name| context.monitor.overview.collections.get(name));
    status.is_some_and(|status| {
        status.is_stream
            && (status.running.is_some()
                || (status.state.switch == Some(Switch::Started) && status.state.stopped.is_none()))
    })
}

fn pause(canvas: &mut Canvas, context: &mut Context) {
    canvas.collection().into_iter().for_each(|name| context.switch(name.into(), Switch::Paused));
}

fn can_run(canvas: &Canvas, context: &Context) -> Result<(), &'static str> {
    require(
        !context.is_running(canvas.collection().ok_or("select a node on a collection's branch")?),
        "it is already running",
    )
}

/// The running collection that the selection stands for.
fn running(canvas: &Canvas, context: &Context) -> Option<String> {
    let name = match canvas.focus {
        Focus::Runs => context.catalog().collection_name(
            runs::listed(context).get(canvas.runs.at).filter(|run| run.finished.is_none())?.collection,
        ),
        _ => canvas.collection(),
    };
    name.filter(|name| context.is_running(name) && !context.status_of(name).is_stream).map(String::from)
}

/// The selected run, or the last of the selected collection that wrote something.
fn meant_run(canvas: &Canvas, context: &Context) -> Option<Run> {
    match canvas.focus {
        Focus::Runs => runs::listed(context).get(canvas.runs.at).map(|run| Run::clone(run)),
        _ => context.monitor.overview.collections.get(canvas.collection()?)?.last_load.clone(),
    }
}

fn execute(canvas: &mut Canvas, context: &mut Context) {
    canvas.collection().into_iter().for_each(|name| execute::open(name, context));
}

fn edit(canvas: &mut Canvas, context: &mut Context) {
    let (name, Some(placed)) = (canvas.name(), canvas.placed()) else { return };
    match canvas.node().map(|node| node.kind) {
        Some(NodeKind::System) => system::open(Purpose::Edit(name), context),
        Some(NodeKind::Extractor) => match &placed.collection {
            Some(collection) => extractor::open(collection, context),
            None => {
                context.say(Tone::Warning, "no collection uses it, so there are no documents to try it on")
            }
        },
        Some(NodeKind::Transform) => {
            let rows = placed
                .collection
                .clone()
                .map(|collection| (collection, placed.route[..placed.route.len() - 1].to_vec()));
            transform::edit(&name, rows, context);
        }
        _ => schema::edit(&name, placed.collection.as_deref(), context),
    }
}

fn open_menu(canvas: &mut Canvas, context: &mut Context) {
    let mut offers = canvas.offers(context);
    offers.retain(|offer| offer.in_menu);
    // In a menu Enter picks the selected item, so an action goes by its other key.
    let items = offers
        .iter()
        .map(|offer| Item { key: offer.keys.iter().copied().find(|key| *key != "enter"), ..offer.into() })
        .collect();
    let act = move |at: usize, context: &mut Context| {
        context.effects.push_back(Effect::Act(Context::BASE, offers[at].action))
    };
    context.open(Picker::menu(canvas.name(), items, act));
}

fn open_row(canvas: &mut Canvas, context: &mut Context) {
    canvas
        .rows
        .table()
        .into_iter()
        .for_each(|table| context.open(Page::of_row(table, canvas.rows.grid.rows.at)));
}

fn find(_: &mut Canvas, context: &mut Context) {
    let pipeline = context.pipeline();
    let nodes: Vec<Node> = pipeline.nodes().collect();
    let items = nodes
        .iter()
        .map(|node| {
            Item::new(&node.name, pipeline.get(node).map(|definition| definition.noun()).unwrap_or_default())
        })
        .collect();
    let select =
        context.reply(move |canvas: &mut Canvas, at: usize, context| canvas.show(&nodes[at], context));
    context.open(Picker::new("Find a node", items, select));
}
