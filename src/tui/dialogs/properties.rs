//! A collection's properties: its schedule, how its files are parsed, and what happens to them.

use super::{nodes, reports::clock_in, table};
use crate::{
    data::{time, words},
    engine::{self, PATH, stream::tap},
    format,
    model::{
        Collection, Definition, Role, Setting, Settings, feeds,
        schedule::{self, EXPECT_EVERY, SCHEDULE, Schedule},
    },
    store::Catalog,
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
    (ON_SCHEDULE, "It takes new data while `braid serve` runs, and in the studio once you start it there."),
];
const PARSING: usize = 1;

pub fn open(name: &str, context: &mut Context) {
    let form = form(name, context);
    context.open(form);
}

/// For when a file could not be read as it was detected.
pub fn open_parsing(name: &str, context: &mut Context) {
    let (mut form, first) = (form(name, context), parsing(&context.pipeline().collections[name])[0].key);
    form.return_to(|key| key == first);
    context.open(form);
}

fn form(name: &str, context: &Context) -> Form {
    let (pipeline, collection) = (context.pipeline(), context.pipeline().collections[name].clone());
    let tab = |title, fields: fn(&Collection, &[String]) -> Vec<Field>| -> Step {
        let (collection, sources) = (
            collection.clone(),
            pipeline.with_role(Role::Source).map(|(name, _)| name.to_owned()).collect::<Vec<_>>(),
        );
        (title, Box::new(move |_| fields(&collection, &sources)))
    };
    let tabs = match collection.is_stream() {
        _ if collection.is_table() => vec![
            tab("Table", |collection, _| table::fields(collection, Vec::new())),
            tab("Integration Schedule", |collection, _| schedule_fields(collection)),
            tab("Processing", |collection, sources| {
                engine::table::PROCESSING
                    .map(|setting| field(setting, collection))
                    .into_iter()
                    .chain(own_fields(collection, sources))
                    .collect()
            }),
        ],
        true => vec![
            tab("Stream", |collection, sources| {
                [tap::STREAM_NAME, tap::PARTITION, tap::GROUP, EXPECT_EVERY, feeds::FEED, feeds::KEEP_RUNS]
                    .map(|setting| field(setting, collection))
                    .into_iter()
                    .chain(own_fields(collection, sources))
                    .collect()
            }),
            tab("Parsing", |collection, _| {
                parsing(collection).into_iter().map(|setting| field(setting, collection)).collect()
            }),
        ],
        false => vec![
            tab("Integration Schedule", |collection, _| schedule_fields(collection)),
            tab("Parsing", |collection, _| {
                if collection.holds_documents() {
                    return vec![Field::note(
                        "",
                        "Documents need no settings. Each is read as its name and content say.",
                    )];
                }
                parsing(collection).into_iter().map(|setting| field(setting, collection)).collect()
            }),
            tab("Processing", |collection, sources| {
                [PATH]
                    .into_iter()
                    .chain(engine::PROCESSING)
                    .chain(feeds::SETTINGS)
                    .map(|setting| field(setting, collection))
                    .chain(
                        own_fields(collection, sources).into_iter().skip(collection.holds_documents().into()),
                    )
                    .collect()
            }),
        ],
    };
    let (base, preview) = (
        Save::over(pipeline, name, Definition::Collection(collection.clone())),
        if collection.is_table() {
            table::preview(pipeline.systems[&collection.system].clone())
        } else {
            preview(context.catalog().clone(), name.to_owned())
        },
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
    Form::wizard(&format!("Edit properties · {name}"), tabs, "Save", save).tabbed(preview)
}

fn entered(collection: &Collection, values: &Values) -> Collection {
    let mut collection = Collection {
        description: values.optional("description"),
        source: values.optional("source"),
        ..collection.clone()
    };
    if collection.is_table() {
        table::enter(values, &mut collection);
        values.apply(&engine::table::settings()[engine::table::SELECTING.len()..], &mut collection.settings);
        return collection;
    }
    values.apply(
        &if collection.is_stream() { tap::settings() } else { engine::collection_settings() },
        &mut collection.settings,
    );
    collection
}

fn parsing(collection: &Collection) -> Vec<Setting> {
    if collection.is_stream() { tap::parsing_settings() } else { format::SETTINGS.into() }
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

fn own_fields(collection: &Collection, sources: &[String]) -> [Field; 2] {
    let sources = sources.to_vec();
    let known = move |name: &str| {
        (name.is_empty() || sources.iter().any(|source| source == name))
            .then_some(())
            .ok_or_else(|| words::no_such("source", name, sources.iter().map(String::as_str)))
    };
    [
        Field::text("source", "Source", collection.source.as_deref().unwrap_or_default())
            .hint("the schema of its rows")
            .check(known),
        Field::text("description", "Description", collection.description.as_deref().unwrap_or_default()),
    ]
}

/// The newest file as the settings would have it read, with what was detected for those that are unset.
fn preview(catalog: Catalog, name: String) -> Preview {
    let keys = parsing(&catalog.pipeline.collections[&name])
        .into_iter()
        .chain([PATH, engine::PATTERN, tap::STREAM_NAME, tap::PARTITION])
        .map(|setting| setting.key)
        .collect();
    Preview::new(PARSING, keys, move |values| {
        let (mut catalog, name) = (catalog.clone(), name.clone());
        catalog.pipeline.collections[&name] = entered(&catalog.pipeline.collections[&name], values);
        Box::new(move |workspace, cancel| {
            if catalog.pipeline.collections[&name].holds_documents() {
                let table = workspace.pages(&catalog, &name, cancel)?;
                return Ok(Previewed {
                    title: "Preview".into(),
                    table,
                    ghosts: Default::default(),
                    options: Vec::new(),
                });
            }
            let sample = workspace.read_sample(&catalog, &name, true, cancel)?;
            let ghosts =
                sample.detected.iter().map(|(key, value)| (*key, format!("{value} (detected)"))).collect();
            let sheets = sample
                .detected
                .iter()
                .find(|(key, _)| *key == "sheets")
                .map(|(_, sheets)| format!(", whose sheets are {sheets}"))
                .unwrap_or_default();
            Ok(Previewed {
                title: format!("Preview of {}{sheets}", sample.path),
                table: sample.table(),
                ghosts,
                options: Vec::new(),
            })
        })
    })
}
