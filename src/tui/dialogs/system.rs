//! Add Data Source: a wizard whose steps come from the connector's own settings.

use std::rc::Rc;

use super::{automap, nodes, stream};
use crate::{
    connector::{Connector, KINDS},
    data::Error,
    model::{Definition, NodeKind, Setting, Settings, System, names},
    tui::{
        context::{Context, Handle, Tone},
        kit::{
            form::{Field, Form, Step, Values},
            picker::{Item, Picker},
        },
    },
    workspace::{Save, Workspace},
};

/// What the wizard is for.
#[derive(Clone)]
pub enum Purpose {
    /// A new system.
    Add,
    Edit(String),
    /// A new collection of this system, which connects in its own way.
    OwnCredentials(String),
}

type Fields = Box<dyn Fn(&'static Connector, &Values) -> Vec<Field>>;

/// The connector that has been chosen, or that the system has.
fn connector(values: &Values, system: &System) -> &'static Connector {
    KINDS
        .iter()
        .find(|connector| connector.label == values.get("kind") || connector.kind == system.kind)
        .unwrap_or(&KINDS[0])
}

pub fn open(purpose: Purpose, context: &mut Context) {
    let (Purpose::Edit(name) | Purpose::OwnCredentials(name)) = &purpose else {
        return open_on(purpose, String::new(), System::default(), context);
    };
    let (name, mut system) = (name.clone(), context.pipeline().systems[name].clone());
    if matches!(purpose, Purpose::OwnCredentials(_)) {
        connector(&Values::default(), &system)
            .settings()
            .iter()
            .filter(|setting| setting.secret)
            .for_each(|setting| system.settings.set(setting.key, ""));
    }
    open_on(purpose, name, system, context);
}

fn open_on(purpose: Purpose, name: String, system: System, context: &mut Context) {
    let (system, folder) = (Rc::new(system), context.workspace.folder().display().to_string());
    let step = |title, fields: Fields| -> Step {
        let system = system.clone();
        (title, Box::new(move |values| fields(connector(values, &system), values)))
    };
    let settings = system.settings.clone();
    let fields = move |declared: &[Setting]| -> Vec<Field> {
        let field =
            |setting: &Setting| match Field::setting(*setting, settings.get(setting.key).unwrap_or_default())
            {
                field if setting.local_path => {
                    field.or(if setting.key == "root" { "." } else { "" }).hint(&format!(
                        "{}. A relative path starts at {folder}, and env:NAME reads a variable.",
                        setting.help
                    ))
                }
                field => field,
            };
        declared.iter().map(field).collect()
    };
    let (about, destination) = (about(&purpose, &name, &system, context), fields.clone());
    let choose = |_, _: &_| {
        vec![Field::choice(
            "kind",
            "",
            KINDS.iter().map(|connector| (connector.label, connector.help)).collect(),
            0,
        )]
    };
    let steps =
        matches!(purpose, Purpose::Add).then(|| step("Connector", Box::new(choose))).into_iter().chain([
            step(
                "Location",
                Box::new(move |connector, _| {
                    about(connector).into_iter().chain(destination(connector.destination)).collect()
                }),
            ),
            step(
                "Authentication",
                Box::new(move |connector, _| match connector.authentication {
                    ([], why) => vec![Field::note("", why)],
                    (declared, _) => fields(declared),
                }),
            ),
            step("Review", Box::new(review)),
        ]);
    let (steps, for_filling): (Vec<_>, _) = (steps.collect(), system.clone());
    let (title, button) = match &purpose {
        Purpose::Add => ("Add Data Source".to_owned(), "Save & Test"),
        Purpose::Edit(name) => (format!("Edit Data Source · {name}"), "Save & Test"),
        Purpose::OwnCredentials(name) => (format!("Add Source Collection · {name}"), "Next"),
    };
    let original = context
        .pipeline()
        .systems
        .get(&name)
        .map(|system| (name.clone(), Definition::System(system.clone())));
    let submit = move |values: &Values, context: &mut Context| {
        let connector = connector(values, &system);
        let mut system = System {
            kind: connector.kind.into(),
            description: values.optional("description"),
            ..System::clone(&system)
        };
        values.apply(&connector.settings(), &mut system.settings);
        let save = Save {
            original: original.clone(),
            ..Save::new(values.optional("name").unwrap_or(name.clone()), Definition::System(system.clone()))
        };
        match &purpose {
            Purpose::Add if connector.has_streams() => {
                list_streams(stream::Parent::New(save.name, system), context)
            }
            Purpose::OwnCredentials(name) => list_streams(stream::Parent::Own(name.clone(), system), context),
            _ => save_and_test(save, system, false, context),
        }
    };
    context.open(
        Form::wizard(&title, steps, button, submit)
            .filled_by(move |values, context| automap::open(connector(values, &for_filling), context)),
    );
}

/// The name and the description, whose rules depend on the connector.
fn about(
    purpose: &Purpose,
    name: &str,
    system: &System,
    context: &Context,
) -> impl Fn(&'static Connector) -> Vec<Field> + use<> {
    let (purpose, name, description) =
        (purpose.clone(), name.to_owned(), system.description.clone().unwrap_or_default());
    let is_free = Rc::new(nodes::name_check(NodeKind::System, None, context));
    move |connector| {
        let (is_free, is_broker) = (is_free.clone(), connector.has_streams());
        let usual = if connector.kind == "folder" {
            "Files".into()
        } else {
            names::for_node(connector.kind, "System")
        };
        let default = (1..)
            .map(|nth| if nth == 1 { usual.clone() } else { format!("{usual}{nth}") })
            .find(|name| is_free(name).is_ok())
            .unwrap_or(usual);
        let check = move |name: &str| {
            is_free(name).and_then(|()| if is_broker { names::check_broker(name) } else { Ok(()) })
        };
        let description = Field::text("description", "Description", &description)
            .check(move |text| if is_broker { names::check_description(text) } else { Ok(()) });
        match purpose {
            Purpose::Add => vec![
                Field::text("name", "Name", "")
                    .or(&default)
                    .hint("How it is called on the canvas and in the pipeline file.")
                    .check(check),
                description,
            ],
            Purpose::Edit(_) => vec![
                Field::note("Name", &format!("{name}  (on the canvas, y copies it and R renames it)")),
                description,
            ],
            Purpose::OwnCredentials(_) => Vec::new(),
        }
    }
}

fn review(connector: &Connector, values: &Values) -> Vec<Field> {
    let hide = |setting: &Setting, value: String| {
        if setting.secret && !value.starts_with(Settings::FROM_ENVIRONMENT) {
            "(hidden)".into()
        } else {
            value
        }
    };
    let own = [
        ("Name", values.optional("name")),
        ("Connector", Some(connector.label.into())),
        ("Description", values.optional("description")),
    ];
    let settings = connector
        .settings()
        .into_iter()
        .map(|setting| (setting.label, values.optional(setting.key).map(|value| hide(&setting, value))));
    let next = connector.has_streams().then(|| {
        Field::note("", "The list of streams is the test. A new connector is saved with its first stream.")
    });
    own.into_iter()
        .chain(settings)
        .filter_map(|(label, value)| Some(Field::note(label, &value?)))
        .chain(next)
        .collect()
}

fn list_streams(parent: stream::Parent, context: &mut Context) {
    let (wizard, system) = (context.me(), parent.system().clone());
    context.say(Tone::Good, "Connecting…");
    context.spawn(
        move |workspace| workspace.streams(&system),
        move |streams, context| match streams {
            Ok(streams) => stream::select(parent, streams, Some(wizard), context),
            Err(error) => offer_ways_on(
                "Error Analysis: the list of streams did not load",
                &error,
                Vec::new(),
                |_, _| {},
                context,
            ),
        },
    );
    context.hold_keys();
}

fn save_and_test(save: Save, system: System, create: bool, context: &mut Context) {
    let tested = system.clone();
    let test = move |workspace: &Workspace| {
        create.then(|| workspace.connect(&tested)?.create_folder("")).transpose()?;
        workspace.test(&tested)
    };
    context.say(Tone::Good, "Testing…");
    context.spawn(test, |outcome, context| match outcome {
        Ok(found) => nodes::save_then(save, context, move |node, context| {
            context.say(Tone::Good, format!("Saved system {}. {}", node.name, passed(&found)));
            nodes::lead_on(node, context);
        }),
        Err(error) => {
            let mut items = vec![Item::new("Save anyway", "and fix it later").key("s")];
            items.extend(
                (system.kind == "folder").then(|| Item::new("Create the root folder", "then save").key("c")),
            );
            let chosen = |at, context: &mut Context| {
                if at == 0 { nodes::save(save, context) } else { save_and_test(save, system, true, context) }
            };
            offer_ways_on("The test failed", &error, items, chosen, context);
        }
    });
    context.hold_keys();
}

/// The first way is back to the field that the error points to.
fn offer_ways_on(
    title: &str,
    error: &Error,
    others: Vec<Item>,
    chosen: impl FnOnce(usize, &mut Context) + 'static,
    context: &mut Context,
) {
    let (wizard, advice): (Handle<Form>, _) = (context.me(), error.to_string());
    let go_back = move |form: &mut Form, _: &mut Context| {
        let settings: Vec<_> = KINDS.iter().flat_map(Connector::settings).collect();
        let is_named = |key: &str| advice.contains(&format!("`{key}`"));
        let is_likely = |setting: &Setting| {
            if advice.starts_with("signing in") { setting.secret } else { advice.contains(setting.key) }
        };
        let has_name = settings.iter().any(|setting| is_named(setting.key));
        form.return_to(|key| {
            if has_name {
                is_named(key)
            } else {
                settings.iter().any(|setting| setting.key == key && is_likely(setting))
            }
        });
    };
    let picked = context.later(
        move |at: usize, context| {
            if at == 0 { context.tell(wizard, go_back) } else { chosen(at - 1, context) }
        },
    );
    let parts = [
        Some(error.message.clone()),
        error.cause.clone(),
        error.hint.as_ref().map(|hint| format!("To try: {hint}")),
    ];
    let items = [vec![Item::new("Go back", "and correct it").key("b")], others].concat();
    context.status = None;
    context.open(
        Picker::menu(title, items, picked)
            .message(parts.into_iter().flatten().collect::<Vec<_>>().join("\n")),
    );
}

fn passed(found: &str) -> String {
    format!("The test passed: {found}.")
}

pub fn test(name: &str, context: &mut Context) {
    let system = context.pipeline().systems[name].clone();
    context.say(Tone::Good, "Testing…");
    context.spawn(
        move |workspace| workspace.test(&system),
        |outcome, context| match outcome {
            Ok(found) => context.say(Tone::Good, passed(&found)),
            Err(error) => context.say(Tone::Bad, error),
        },
    );
}
