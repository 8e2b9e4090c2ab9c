//! Add Data Source: a wizard whose steps come from the connector's own settings.

use super::nodes;
use crate::{
    connector::{Access, Connector, KINDS},
    data::Error,
    model::{Definition, NodeKind, Setting, Settings, System},
    tui::{
        context::{Context, Tone},
        kit::{
            form::{Field, Form, Step, Values},
            picker::{Item, Picker},
        },
    },
    workspace::{Save, Workspace},
};

const DEFAULT_NAME: &str = "Files";

fn connector(values: &Values) -> &'static Connector {
    KINDS.iter().find(|connector| connector.label == values.get("kind")).unwrap_or(&KINDS[0])
}

/// Adds a system, or edits the one that is named.
pub fn open(name: Option<&str>, context: &mut Context) {
    let system = name.and_then(|name| context.pipeline().systems.get(name)).cloned().unwrap_or_default();
    let base = match name {
        Some(name) => Save::over(context.pipeline(), name, Definition::System(system.clone())),
        None => Save::new(
            nodes::free_name(NodeKind::System, DEFAULT_NAME, context),
            Definition::System(system.clone()),
        ),
    };
    let (check, given, first) = (
        std::rc::Rc::new(nodes::name_check(NodeKind::System, name, context)),
        base.name.clone(),
        system.clone(),
    );
    let about = move |_: &Values| {
        let (kinds, check) =
            (KINDS.iter().map(|connector| (connector.label, connector.help)).collect(), check.clone());
        vec![
            Field::text("name", "Name", "")
                .or(&given)
                .hint("How it is called on the canvas and in the pipeline file.")
                .check(move |name| check(name)),
            Field::choice(
                "kind",
                "Connector",
                kinds,
                KINDS.iter().position(|connector| connector.kind == first.kind).unwrap_or(0),
            ),
            Field::text("description", "Description", first.description.as_deref().unwrap_or_default()),
        ]
    };
    let (settings, folder) = (system.settings.clone(), context.workspace.folder().display().to_string());
    let fields = move |declared: &[Setting]| -> Vec<Field> {
        let field = |setting: &Setting| match (
            Field::setting(*setting, settings.get(setting.key).unwrap_or_default()),
            setting.local_path,
        ) {
            (field, true) => field.or(".").hint(&format!(
                "{}. A relative path starts at {folder}, and env:NAME reads a variable.",
                setting.help
            )),
            (field, false) => field,
        };
        declared.iter().map(field).collect()
    };
    let secrets = fields.clone();
    let review = |values: &Values| {
        let shown = |setting: &Setting| {
            values.optional(setting.key).map(|value| {
                if setting.secret && !value.starts_with(Settings::FROM_ENVIRONMENT) {
                    "(hidden)".into()
                } else {
                    value
                }
            })
        };
        let own = [("Name", "name"), ("Connector", "kind"), ("Description", "description")]
            .map(|(label, key)| (label, values.optional(key)));
        let all = own
            .into_iter()
            .chain(connector(values).settings().into_iter().map(|setting| (setting.label, shown(&setting))));
        all.filter_map(|(label, value)| Some(Field::note(label, &value?))).collect()
    };
    let steps: Vec<Step> = vec![
        ("Connector", Box::new(about)),
        ("Destination", Box::new(move |values| fields(connector(values).destination))),
        (
            "Authentication",
            Box::new(move |values| match connector(values).authentication {
                ([], why) => vec![Field::note("", why)],
                (declared, _) => secrets(declared),
            }),
        ),
        ("Review", Box::new(review)),
    ];
    let title = if name.is_some() { "Edit Data Source" } else { "Add Data Source" };
    context.open(Form::wizard(title, steps, "Save & Test", move |values, context| {
        let connector = connector(values);
        let mut system = System {
            was: system.was.clone(),
            kind: connector.kind.into(),
            description: values.optional("description"),
            settings: if system.kind == connector.kind {
                system.settings.clone()
            } else {
                Settings::default()
            },
        };
        values.apply(&connector.settings(), &mut system.settings);
        save_and_test(Save { name: values.get("name").into(), ..base.clone() }, system, false, context);
    }));
}

fn save_and_test(save: Save, system: System, create: bool, context: &mut Context) {
    let (save, tested) = (Save { definition: Definition::System(system.clone()), ..save }, system.clone());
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
        Err(error) => offer_ways_on(save, system, &error, context),
    });
    context.hold_keys();
}

fn offer_ways_on(save: Save, system: System, error: &Error, context: &mut Context) {
    context.status = None;
    let has_local_root = Connector::of(&system.kind).is_ok_and(|connector| {
        matches!(connector.access, Access::Files(_))
            && connector.destination.iter().any(|setting| setting.local_path)
    });
    let mut items = vec![
        Item::new("Go back", "and correct it").key("b"),
        Item::new("Save anyway", "and fix it later").key("s"),
    ];
    items.extend(has_local_root.then(|| Item::new("Create the root folder", "then save").key("c")));
    let chosen = context.later(|at, context| match at {
        1 => nodes::save(save, context),
        2 => save_and_test(save, system, true, context),
        _ => {}
    });
    context.open(
        Picker::menu("The test failed", items, chosen).message(
            [
                Some(&error.message),
                error.cause.as_ref(),
                error.hint.as_ref().map(|hint| format!("To try: {hint}")).as_ref(),
            ]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n"),
        ),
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
