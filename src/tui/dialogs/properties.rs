//! A collection's properties: its schedule, how its files are parsed, and what happens to them.

use super::{nodes, reports::clock_in};
use crate::{
    data::{time, words},
    engine::{self, PATH},
    format,
    model::{
        Collection, Definition, Pipeline, Role, Setting, Settings,
        schedule::{self, EXPECT_EVERY, SCHEDULE, Schedule},
    },
    tui::{
        context::{Context, Tone},
        kit::form::{Field, Form, Preview, Previewed, Step, Values},
    },
    workspace::Save,
};

const MODE: &str = "mode";
const ON_SCHEDULE: &str = "On Schedule";
const MODES: [(&str, &str); 2] = [
    ("Manual", "It runs when you execute it."),
    (ON_SCHEDULE, "It takes new files while `braid serve` runs, and in the studio once you start it there."),
];
const PARSING: usize = 1;

pub fn open(name: &str, context: &mut Context) {
    let (pipeline, collection) = (context.pipeline(), context.pipeline().collections[name].clone());
    let tab = |title, fields: fn(&Collection, &[String]) -> Vec<Field>| -> Step {
        let (collection, sources) = (
            collection.clone(),
            pipeline.with_role(Role::Source).map(|(name, _)| name.to_owned()).collect::<Vec<_>>(),
        );
        (title, Box::new(move |_| fields(&collection, &sources)))
    };
    let tabs = vec![
        tab("Integration Schedule", |collection, _| schedule_fields(collection)),
        tab("Parsing", |collection, _| {
            format::SETTINGS.iter().map(|setting| field(*setting, collection)).collect()
        }),
        tab("Processing", processing_fields),
    ];
    let (base, preview) = (
        Save::over(pipeline, name, Definition::Collection(collection.clone())),
        preview(pipeline.clone(), name.to_owned()),
    );
    let save = move |values: &Values, context: &mut Context| {
        let changed = entered(&collection, values);
        let is_newly_scheduled =
            collection.settings.get(SCHEDULE.key).is_none() && changed.settings.get(SCHEDULE.key).is_some();
        nodes::save_then(
            Save { definition: Definition::Collection(changed), ..base.clone() },
            context,
            move |node, context| {
                if is_newly_scheduled {
                    context.say(Tone::Good, format!("Saved collection {}. Its schedule runs under `braid serve`; press S to start it here too.", node.name));
                }
            },
        );
    };
    context.open(Form::wizard(&format!("Edit properties · {name}"), tabs, "Save", save).tabbed(preview));
}

fn entered(collection: &Collection, values: &Values) -> Collection {
    let mut collection = Collection {
        description: values.optional("description"),
        source: values.optional("source"),
        ..collection.clone()
    };
    values.apply(&engine::collection_settings(), &mut collection.settings);
    collection
}

fn field(setting: Setting, collection: &Collection) -> Field {
    Field::setting(setting, collection.settings.get(setting.key).unwrap_or_default())
}

fn schedule_fields(collection: &Collection) -> Vec<Field> {
    let scheduled = |field: Field| field.only_with(MODE, &[ON_SCHEDULE]);
    vec![
        Field::choice(
            MODE,
            "Process mode",
            MODES.into(),
            collection.settings.get(SCHEDULE.key).is_some().into(),
        ),
        scheduled(field(SCHEDULE, collection).or("every 15 minutes")),
        scheduled(field(schedule::ZONE, collection).ghost("UTC")),
        scheduled(Field::live("Next runs", next_runs)),
        field(EXPECT_EVERY, collection).ghost("no limit"),
    ]
}

fn next_runs(values: &Values) -> String {
    let mut settings = Settings::default();
    values.apply(&[SCHEDULE, schedule::ZONE], &mut settings);
    match Schedule::of(&settings) {
        Ok(Some(schedule)) => schedule
            .after(time::now())
            .take(3)
            .map(|at| clock_in(at, &schedule.zone, "%a %Y-%m-%d %H:%M:%S %Z\n"))
            .collect(),
        _ => "none, as it is written\n \n ".into(),
    }
}

fn processing_fields(collection: &Collection, sources: &[String]) -> Vec<Field> {
    let sources = sources.to_vec();
    let known = move |name: &str| {
        (name.is_empty() || sources.iter().any(|source| source == name))
            .then_some(())
            .ok_or_else(|| words::no_such("source", name, sources.iter().map(String::as_str)))
    };
    let own = [
        Field::text("source", "Source", collection.source.as_deref().unwrap_or_default())
            .hint("the schema of its rows")
            .check(known),
        Field::text("description", "Description", collection.description.as_deref().unwrap_or_default()),
    ];
    [PATH]
        .into_iter()
        .chain(engine::PROCESSING)
        .map(|setting| field(setting, collection))
        .chain(own)
        .collect()
}

/// The newest file as the settings would have it read, with what was detected for those that are unset.
fn preview(pipeline: Pipeline, name: String) -> Preview {
    Preview::new(PARSING, move |values| {
        let (mut pipeline, name) = (pipeline.clone(), name.clone());
        pipeline.collections[&name] = entered(&pipeline.collections[&name], values);
        Box::new(move |workspace, cancel| {
            let sample = workspace.sample_as_found(&pipeline, &name, cancel)?;
            let ghosts =
                sample.detected.iter().map(|(key, value)| (*key, format!("{value} (detected)"))).collect();
            Ok(Previewed { title: format!("Preview of {}", sample.path), table: sample.table(), ghosts })
        })
    })
}
