//! A delivery's dialogs: where its copy goes and when, and delivering it now.

use heck::ToSnakeCase;

use super::{nodes, reports};
use crate::{
    connector::Connector,
    data::Kind,
    engine::deliver::Terms,
    model::{
        Definition, Delivery, NodeKind, System,
        delivery::{PATH, TABLE, VERBATIM, WHEN},
        schedule::{SCHEDULE, ZONE},
    },
    parallel::Cancel,
    query::export::Format,
    tui::{
        context::{Context, Tone},
        kit::{
            form::{Field, Form, Values},
            picker::{self, Item, Picker},
        },
    },
    workspace::{Save, Workspace},
};

const ON_SCHEDULE: &str = "On Schedule";
const TIMES: [(&str, &str); 3] = [
    ("After each change", WHEN.choices[0].1),
    (ON_SCHEDULE, "At set times, while `braid serve` runs"),
    ("Manual", WHEN.choices[1].1),
];

pub fn add(entity: &str, context: &mut Context) {
    let takes_records =
        |kind: &str| Connector::of(kind).is_ok_and(|each| each.has_files() || each.has_tables());
    let systems = context.pipeline().systems.iter().filter(|(_, system)| takes_records(&system.kind));
    let (mut names, mut items): (Vec<_>, Vec<_>) =
        systems.map(|(name, system)| (name.clone(), Item::new(name, &system.kind))).unzip();
    let mut here = System { kind: "folder".into(), ..System::default() };
    here.settings.set("root", ".");
    if context.pipeline().systems.values().all(|system| system.kind != here.kind) {
        names.push(nodes::free_name(NodeKind::System, "Folder", context));
        items.push(Item::new("A file", "in the workspace's folder"));
    }
    let (entity, title) = (entity.to_owned(), format!("Deliver {entity} to"));
    context.open(Picker::new(title, items, move |at, context| {
        let name = nodes::free_name(NodeKind::Delivery, &format!("{entity}Copy"), context);
        let delivery = Delivery { entity, system: names[at].clone(), ..Delivery::default() };
        let with_system =
            (!context.pipeline().systems.contains_key(&names[at])).then(|| (names[at].clone(), here));
        form(
            Save { with_system, ..Save::new(name, Definition::Delivery(delivery.clone())) },
            delivery,
            context,
        );
    }));
}

pub fn edit(name: &str, context: &mut Context) {
    let delivery = context.pipeline().deliveries[name].clone();
    form(Save::over(context.pipeline(), name, Definition::Delivery(delivery.clone())), delivery, context);
}

fn form(base: Save, delivery: Delivery, context: &mut Context) {
    let has_tables = context
        .pipeline()
        .systems
        .get(&delivery.system)
        .is_some_and(|system| Connector::of(&system.kind).is_ok_and(Connector::has_tables));
    let (given, usual) =
        (|key| delivery.settings.get(key).unwrap_or_default(), delivery.entity.to_snake_case());
    let mut fields = match has_tables {
        true => vec![Field::setting(TABLE, given(TABLE.key)).or(&usual)],
        false => vec![
            Field::setting(PATH.checked(|path| Format::of_name(path.as_ref()).map(drop)), given(PATH.key))
                .or(&format!("outbox/{usual}.parquet")),
            Field::setting(VERBATIM, given(VERBATIM.key)),
        ],
    };
    let when = if delivery.is_manual() { 2 } else { usize::from(!delivery.follows_changes()) };
    let own = base.original.as_ref().map(|(name, _)| name.as_str());
    fields.extend([
        Field::choice(WHEN.key, WHEN.label, TIMES.into(), when),
        Field::setting(SCHEDULE, given(SCHEDULE.key))
            .or("every 15 minutes")
            .only_with(WHEN.key, &[ON_SCHEDULE]),
        Field::setting(ZONE, given(ZONE.key)).ghost("UTC").only_with(WHEN.key, &[ON_SCHEDULE]),
        Field::text("name", "Name", "").or(&base.name).check(nodes::name_check(
            NodeKind::Delivery,
            own,
            context,
        )),
    ]);
    let status = context.monitor.overview.deliveries.get(&base.name).cloned().unwrap_or_default();
    let last =
        status.last.map(|(time, done)| format!("{}: {done}", reports::clock(time, reports::TO_THE_SECOND)));
    fields.extend(
        [("Last", last), ("Failed", status.failure)]
            .into_iter()
            .filter_map(|(label, text)| Some(Field::note(label, &text?))),
    );
    let title = format!("Deliver {} to {}", delivery.entity, delivery.system);
    context.open(Form::new(title, fields, "Save", move |values: &Values, context| {
        let mut delivery = delivery.clone();
        values.apply(&[TABLE, PATH, VERBATIM, SCHEDULE, ZONE], &mut delivery.settings);
        delivery.settings.set(WHEN.key, if values.get(WHEN.key) == TIMES[2].0 { "manual" } else { "" });
        nodes::save(
            Save {
                name: values.get("name").into(),
                definition: Definition::Delivery(delivery),
                ..base.clone()
            },
            context,
        );
    }));
}

/// Asks before it writes over what braid didn't make.
pub fn deliver(name: &str, terms: Terms, context: &mut Context) {
    let (name, cancel) = (name.to_owned(), Cancel::default());
    let key = format!("delivery.{name}");
    context.monitor.own_runs.insert(key.clone(), cancel.clone());
    context.say(Tone::Good, format!("Delivering {name}…"));
    context.spawn(
        move |workspace| (workspace.deliver(&name, terms, &cancel), name),
        move |(outcome, name), context| {
            context.monitor.own_runs.remove(&key);
            context.refresh();
            match outcome {
                Ok(delivered) => context.say(Tone::Good, format!("Delivered {name}: {delivered}")),
                Err(error) if error.kind == Kind::DataLoss => {
                    let why = error.cause.unwrap_or(error.message);
                    let rehearse = move |workspace: &Workspace, cancel: &Cancel| {
                        workspace
                            .deliver(&name, Terms { dry_run: true, ..terms }, cancel)
                            .map(|counts| (name, counts))
                    };
                    context.await_work(
                        "Counting what would change…",
                        rehearse,
                        move |(name, counts), context| {
                            picker::confirm(
                                context,
                                "Write over it?",
                                &format!("{why}.\nThat would make: {counts}."),
                                "Yes, from now on",
                                move |context| deliver(&name, Terms { force: true, ..terms }, context),
                            );
                        },
                    );
                }
                Err(error) => context.say(Tone::Bad, error),
            }
        },
    );
}
