//! A stream's collection: Add Source Collection, and Select Message Stream.

use std::rc::Rc;

use super::{
    nodes,
    system::{self, Purpose},
};
use crate::{
    connector::streams::Subscription,
    data::{Result, Type, Value, messages::as_text, words},
    engine::{
        SAMPLE_ROWS,
        stream::{
            Tap,
            tap::{self, MOST_PREVIEWED},
        },
    },
    format::messages::{AVRO, ENVELOPE, MEDIA_TYPE},
    model::{Collection, Definition, NodeKind, STREAM, System, names},
    query::Table,
    tui::{
        context::{Context, Effect, Handle, Tone},
        kit::{
            form::{Field, Form, Preview, Previewed, Values},
            picker::{Item, Picker},
        },
    },
    workspace::Save,
};

const SCOPE: &str = "scope";
const SELECT: &str = "Select partition";
const ENTER: &str = "Enter partition";
const SCOPES: [(&str, &str); 3] = [
    ("All", "Every partition, also those that are added later"),
    (SELECT, "One of those that the stream has"),
    (ENTER, "One whose ID you type"),
];

/// The system that a new collection is to have, by its name and as it connects.
#[derive(Clone)]
pub enum Parent {
    New(String, System),
    Existing(String, System),
    /// It exists, and these settings are for the collection alone.
    Own(String, System),
}

impl Parent {
    pub fn system(&self) -> &System {
        let (Self::New(_, system) | Self::Existing(_, system) | Self::Own(_, system)) = self;
        system
    }

    fn collection(&self, values: &Values) -> Collection {
        let (Self::New(name, system) | Self::Existing(name, system) | Self::Own(name, system)) = self;
        let mut collection = Collection {
            system: name.clone(),
            description: values.optional("description"),
            ..Collection::default()
        };
        values.apply(&[tap::STREAM_NAME, ENVELOPE], &mut collection.settings);
        collection.settings.set(MEDIA_TYPE.key, values.get(MEDIA_TYPE.key));
        collection.settings.set(
            tap::PARTITION.key,
            values.get(if values.get(SCOPE) == SELECT { "selected" } else { "entered" }),
        );
        if matches!(self, Self::Own(..)) {
            collection.settings.0.extend(system.settings.0.clone());
        }
        collection
    }
}

pub fn add(name: &str, context: &mut Context) {
    let (name, system) = (name.to_owned(), context.pipeline().systems[name].clone());
    let is_alike = |other: &String| *other != name && context.pipeline().systems[other].kind == system.kind;
    let others: Vec<_> = context
        .pipeline()
        .collections
        .iter()
        .filter(|(_, each)| is_alike(&each.system))
        .map(|(name, each)| (name.clone(), each.clone()))
        .collect();
    let items = vec![
        Item::new("Create New", "with this system's credentials").key("n"),
        Item::new("Create New", "with credentials of its own").key("o"),
        Item {
            unavailable: others.is_empty().then_some("no other system of this kind has a collection"),
            ..Item::new("Use Existing", "move another system's collection here").key("e")
        },
    ];
    context.open(Picker::menu("Add Source Collection", items, move |at, context| match at {
        0 => {
            context.say(Tone::Good, "Connecting…");
            context.spawn(
                move |workspace| (workspace.streams(&system), system),
                |(streams, system), context| match streams {
                    Ok(streams) => select(Parent::Existing(name, system), streams, None, context),
                    Err(error) => context.say(Tone::Bad, error),
                },
            );
            context.hold_keys();
        }
        1 => system::open(Purpose::OwnCredentials(name), context),
        _ => {
            let items = others
                .iter()
                .map(|(name, each)| {
                    Item::new(
                        name,
                        format!("{} of {}", each.settings.get(STREAM).unwrap_or_default(), each.system),
                    )
                })
                .collect();
            context.open(Picker::new("Use Existing", items, move |at, context| {
                let moved = Definition::Collection(Collection { system: name, ..others[at].1.clone() });
                // With the picker closed, a refusal has only the canvas to show on.
                context.tell(Context::base(), move |_: &mut crate::tui::canvas::Canvas, context| {
                    nodes::save(Save::over(context.pipeline(), &others[at].0, moved), context)
                });
            }));
        }
    }));
}

/// Esc goes back to the `wizard`, which closes with this.
pub fn select(parent: Parent, streams: Vec<String>, wizard: Option<Handle<Form>>, context: &mut Context) {
    let is_free = nodes::name_check(NodeKind::Collection, None, context);
    let in_range = |text: &str| {
        text.parse()
            .is_ok_and(|count| (1..=MOST_PREVIEWED).contains(&count))
            .then_some(())
            .ok_or(format!("write a number from 1 to {}", words::grouped(MOST_PREVIEWED as u64)))
    };
    let fields = vec![
        Field::text("name", "Name", "").ghost("the stream's").check_among(move |_, values| {
            is_free(&name(values)).and_then(|()| names::check_stream(&name(values)))
        }),
        Field::text("description", "Description", ""),
        Field::setting(MEDIA_TYPE, ""),
        Field::setting(ENVELOPE, ""),
        Field::pick(STREAM, "Stream", streams, "").hint("Type to search the list."),
        Field::choice(SCOPE, "Partition", SCOPES.into(), 0),
        Field::pick("selected", "Partition ID", Vec::new(), "").only_with(SCOPE, &[SELECT]).check(needed),
        Field::text("entered", "Partition ID", "").only_with(SCOPE, &[ENTER]).check(needed),
        Field::text("previewed", "Preview partition", "").ghost("all").only_with(SCOPE, &["All"]),
        Field::text("size", "Sample size", "").or(&SAMPLE_ROWS.to_string()).check(in_range),
    ];
    let parent = Rc::new(parent);
    let (preview, title) = (
        preview(parent.clone()),
        format!("Select Message Stream · {}", parent.collection(&Values::default()).system),
    );
    let save = move |values: &Values, context: &mut Context| {
        let with_system = if let Parent::New(name, system) = &*parent {
            Some((name.clone(), system.clone()))
        } else {
            None
        };
        let added = with_system
            .as_ref()
            .map(|(name, _)| format!("Successfully added data source: {name}. "))
            .unwrap_or_default();
        nodes::save_then(
            Save {
                with_system,
                ..Save::new(name(values), Definition::Collection(parent.collection(values)))
            },
            context,
            move |node, context| {
                context.effects.extend(wizard.map(|wizard| Effect::Close(wizard.0)));
                context.say(Tone::Good, format!("{added}Successfully added stream: {}", node.name));
                nodes::lead_on(node, context);
            },
        );
    };
    context.status = None;
    context.open(Form::new(title, fields, "Save & Close", save).beside(preview));
}

fn needed(text: &str) -> Result<(), String> {
    (!text.is_empty()).then_some(()).ok_or_else(|| "choose a partition".into())
}

fn name(values: &Values) -> String {
    values.optional("name").unwrap_or_else(|| {
        Some(names::for_node(values.get(STREAM), ""))
            .filter(|name| names::is_identifier(name))
            .unwrap_or_else(|| "Stream".into())
    })
}

fn preview(parent: Rc<Parent>) -> Preview {
    Preview::new(0, vec![MEDIA_TYPE.key, STREAM, "selected", "entered", "previewed", "size"], move |values| {
        let (system, mut collection) = (parent.system().clone(), parent.collection(values));
        values
            .optional("previewed")
            .into_iter()
            .for_each(|partition| collection.settings.set(tap::PARTITION.key, &partition));
        collection.settings.set(ENVELOPE.key, "");
        let (count, is_avro) =
            (values.get("size").parse().unwrap_or(SAMPLE_ROWS), values.get(MEDIA_TYPE.key) == AVRO);
        Box::new(move |workspace, _| {
            messages(&workspace.tap_of(&system, &collection, [""; 2])?, count, is_avro)
        })
    })
}

/// The messages as they are, but for Avro, which is shown as JSON.
fn messages(tap: &Tap, count: usize, is_avro: bool) -> Result<Previewed> {
    let options = tap
        .broker
        .partitions(&Subscription { partition: None, ..tap.subscription.clone() })?
        .into_iter()
        .map(|partition| partition.id)
        .collect();
    let messages = tap.preview(count)?;
    let rows = if is_avro { tap.unpacker.rows(&messages, &[])? } else { Vec::new() };
    let table = Table::of(
        [
            ("partition", Type::String),
            ("offset", Type::String),
            ("key", Type::String),
            ("value", Type::String),
        ],
        0..messages.len(),
        |&at, put| {
            let (message, decoded) = (
                messages.get(at),
                rows.iter()
                    .find(|row| row.message as usize == at && row.mark.is_none())
                    .and_then(|row| row.json.clone().ok()),
            );
            let (key, value) = (message.key.map(as_text), decoded.or(message.value.map(as_text)));
            let [key, value] = [&key, &value].map(|text| text.as_deref().map_or(Value::Null, Value::Text));
            // The end of a shard's long name and of a sequence number is the part that differs.
            let [partition, offset] =
                [message.partition.to_owned(), message.offset.to_string()].map(|text| {
                    if text.len() > 12 {
                        format!("…{}", &text[text.ceil_char_boundary(text.len() - 6)..])
                    } else {
                        text
                    }
                });
            put([Value::Text(&partition), Value::Text(&offset), key, value]);
        },
    );
    let title = if messages.is_empty() {
        "No messages to preview.".into()
    } else {
        words::count(messages.len(), "message")
    };
    Ok(Previewed { title, table, ghosts: Vec::new(), options: vec![("selected", options)] })
}
