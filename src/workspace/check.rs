//! Checks definitions against each other.

use std::collections::HashMap;

use crate::{
    connector::{self, Access, Connector},
    data::{Error, Field, Result, Survivorship, Type, words},
    engine::{self, Plan, Stage},
    expr::{Expression, Library},
    extract,
    model::{
        Collection, Definition, Delivery, Destination, Extractor, Pipeline, Role, Schema, Setting, Settings,
        Transform, delivery, feeds, names, tables,
    },
    query::export::Format,
};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub errors: Vec<String>,
    /// What can be saved, and is probably not meant.
    pub warnings: Vec<String>,
    /// Why collections cannot run yet.
    pub unfinished: Vec<String>,
}

impl Report {
    pub fn passed(self) -> Result<Self> {
        match self.errors.as_slice() {
            [] => Ok(self),
            [only] => Err(Error::definition(only)),
            several => Err(Error::definition(format!("{} definitions are invalid", several.len()))
                .caused_by(several.join("\n"))),
        }
    }
}

pub fn check(pipeline: &Pipeline) -> Report {
    let mut report = Report::default();
    let library = match engine::library(pipeline) {
        Ok(library) => library,
        Err(error) => return Report { errors: vec![error.message], ..report },
    };
    for (node, definition) in pipeline.nodes().filter_map(|node| Some((node.clone(), pipeline.get(&node)?))) {
        let checked = names::check_node(&node.name).and_then(|()| match &definition {
            Definition::System(system) => Connector::of(&system.kind).and_then(|connector| {
                connector
                    .has_streams()
                    .then(|| {
                        names::check_broker(&node.name)
                            .and(names::check_description(system.description.as_deref().unwrap_or_default()))
                    })
                    .transpose()?;
                system.settings.check(&connector.settings(), &["kind", "description", "was"])
            }),
            Definition::Collection(collection) => check_collection(pipeline, &node.name, collection),
            Definition::Schema(schema) => check_schema(pipeline, &node.name, schema, &library),
            Definition::Extractor(extractor) => check_extractor(pipeline, &node.name, extractor),
            Definition::Delivery(delivery) => check_delivery(pipeline, &node.name, delivery),
            Definition::Transform(transform) => check_transform(pipeline, &node.name, transform, &library),
        });
        report
            .errors
            .extend(checked.err().map(|why| format!("{} `{}`: {why}", definition.noun(), node.name)));
    }
    report.errors.extend(pipeline.check_shape().err());
    report.errors.extend(
        pipeline
            .storage
            .iter()
            .filter_map(|name| check_kind(pipeline, name, Connector::has_files, "holds no files").err())
            .map(|why| format!("`storage`: {why}")),
    );
    if report.errors.is_empty() {
        let mut pairs = HashMap::new();
        for (name, Transform { from, to, .. }) in &pipeline.transforms {
            let twin = pairs.insert((from, to), name);
            report.warnings.extend(
                twin.map(|twin| format!("`{twin}` and `{name}` both send each row of `{from}` to `{to}`")),
            );
        }
        report.warnings.extend(starved(pipeline));
        report.unfinished.extend(
            pipeline
                .collections
                .iter()
                .filter(|(_, each)| !each.is_virtual())
                .filter_map(|(name, _)| Plan::compile(pipeline, name).err())
                .map(|error| error.to_string()),
        );
    }
    report
}

/// Where one collection archives files that another reads, the other may never see them.
fn starved(pipeline: &Pipeline) -> Vec<String> {
    let path = |each: &Collection| {
        format!(
            "{}/",
            connector::clean(each.settings.get(engine::PATH.key).unwrap_or_default()).unwrap_or_default()
        )
    };
    let shares = |one: &Collection, other: &Collection| {
        let (patterns, [one_path, other_path]) =
            ([one, other].map(|each| each.settings.get(engine::PATTERN.key)), [one, other].map(path));
        one.system == other.system
            && (patterns.contains(&None) || patterns[0] == patterns[1])
            && (one_path.starts_with(&other_path) || other_path.starts_with(&one_path) || one_path == "/")
    };
    let archivers = pipeline.collections.iter().filter(|(_, each)| each.settings.get("archive").is_some());
    let pairs =
        archivers.flat_map(|archiver| pipeline.collections.iter().map(move |other| (archiver, other)));
    pairs
        .filter(|((name, one), (other_name, other))| name != other_name && shares(one, other))
        .map(|((name, _), (other, _))| {
            format!("`{name}` archives files that `{other}` reads too, and may take them away before it has")
        })
        .collect()
}

fn schema<'a>(pipeline: &'a Pipeline, name: &str) -> Result<&'a Schema, String> {
    pipeline.schema(name).map_err(|error| error.message)
}

fn check_kind(
    pipeline: &Pipeline,
    system: &str,
    suits: fn(&Connector) -> bool,
    otherwise: &str,
) -> Result<(), String> {
    let kind = &pipeline.system(system).map_err(|error| error.message)?.kind;
    suits(Connector::of(kind)?)
        .then_some(())
        .ok_or_else(|| format!("system `{system}` is a {kind}, which {otherwise}"))
}

fn check_extractor(pipeline: &Pipeline, name: &str, extractor: &Extractor) -> Result<(), String> {
    let reader = extract::Reader::compile(pipeline, extractor, None)?;
    connector::clean(extractor.root()).map_err(|why| format!("`root-url`: {why}"))?;
    extractor
        .model
        .iter()
        .try_for_each(|model| check_kind(pipeline, model, Connector::is_model, "is no language model"))?;
    for entity in &reader.entities {
        let (name, schema) = (&entity.name, &pipeline.schemas[&entity.name]);
        if extractor.destination == Destination::DataModel && schema.role != Role::Entity {
            return Err(format!(
                "`{name}` already exists as a {}, and is not an entity; remove or replace it",
                schema.role
            ));
        }
        if entity.asks_model() && extractor.model.is_none() {
            return Err(format!(
                "entity `{name}` leaves a field to the model, so set `model` to a system of the kind openai"
            ));
        }
    }
    match reader.entities.iter().find(|entity| entity.fields.is_empty()) {
        _ if reader.entities.is_empty() => Err("it needs an entity".into()),
        Some(entity) => Err(format!("entity `{}` needs a rule for one of its fields", entity.name)),
        None => Plan::of_extractor(pipeline, name).map(drop).map_err(|error| {
            error.cause.map_or(error.message, |cause| {
                format!("{cause}; an `id` can use only the fields that have rules")
            })
        }),
    }
}

/// The settings of a collection in a kind of system.
pub fn collection_settings(connector: &Connector) -> Vec<Setting> {
    match connector.access {
        Access::Files(_) => engine::collection_settings(),
        Access::Streams(_) => {
            // Any of the system's settings can be given again, for this collection alone.
            let own = connector.settings().into_iter().map(|setting| Setting {
                required: false,
                only_with: None,
                ..setting
            });
            engine::stream::tap::settings().into_iter().chain(own).collect()
        }
        Access::Tables(_) => engine::table::settings(),
        Access::Alerts | Access::Model => Vec::new(),
    }
}

pub fn delivery_settings(to_table: bool) -> Vec<Setting> {
    let path =
        delivery::PATH.checked(|path| connector::clean(path).and(Format::of_name(path.as_ref())).map(drop));
    let own = if to_table { vec![delivery::TABLE] } else { vec![path, delivery::VERBATIM] };
    [own, delivery::TIMING.into()].concat()
}

fn check_collection(pipeline: &Pipeline, name: &str, collection: &Collection) -> Result<(), String> {
    let kind = &pipeline.system(&collection.system).map_err(|error| error.message)?.kind;
    let beside = ["system", "source", "extractor", "unstructured", "description", "was"];
    if collection.holds_documents() {
        check_kind(pipeline, &collection.system, Connector::has_files, "holds no documents")?;
        collection
            .extractor
            .iter()
            .try_for_each(|name| pipeline.extractor(name).map(drop))
            .map_err(|error| error.message)?;
        if collection.source.is_some() {
            return Err("it holds documents, so it has an `extractor` and no `source`".into());
        }
    }
    match Connector::of(kind) {
        Ok(connector) if connector.holds_no_data() => {
            return Err(format!("system `{}` is a {kind}, which holds no data", collection.system));
        }
        Ok(connector) => {
            collection.settings.check(&collection_settings(connector), &beside)?;
            match connector.access {
                Access::Streams(_) => names::check_stream(name)?,
                Access::Tables(_) => tables::check(&collection.settings)?,
                _ => engine::check_settings(&collection.settings)?,
            }
        }
        Err(_) => {}
    }
    if let Some(setting) = feeds::SETTINGS.iter().find(|setting| {
        collection
            .settings
            .get(setting.key)
            .is_some_and(|value| value.starts_with(Settings::FROM_ENVIRONMENT))
    }) {
        return Err(format!(
            "`{}` says what stored data means, and cannot come from the environment",
            setting.key
        ));
    }
    if let Some((dump, _)) =
        pipeline.feed(name).find(|(_, other)| collection.is_stream() && other.snapshot().is_some())
    {
        return Err(format!("a stream cannot share a feed with the snapshot `{dump}`"));
    }
    if let Some(feed) =
        collection.settings.get(feeds::FEED.key).filter(|feed| pipeline.feed_of(feed) != *feed)
    {
        return Err(format!("`{feed}` is itself part of the feed `{}`; name that", pipeline.feed_of(feed)));
    }
    let Some(name) = &collection.source else { return Ok(()) };
    match schema(pipeline, name)?.role {
        Role::Source => Ok(()),
        role => Err(format!("{role} `{name}` is not a source")),
    }
}

fn check_delivery(pipeline: &Pipeline, name: &str, delivery: &Delivery) -> Result<(), String> {
    pipeline.entity(&delivery.entity).map_err(|error| error.message)?;
    check_kind(
        pipeline,
        &delivery.system,
        |kind| kind.has_files() || kind.has_tables(),
        "takes neither files nor tables",
    )?;
    let has_tables = Connector::of(&pipeline.systems[&delivery.system].kind)?.has_tables();
    delivery.settings.check(&delivery_settings(has_tables), &["entity", "system", "description", "was"])?;
    let is_same = |system: &String, target: Option<&str>| {
        *system == delivery.system
            && target.is_some_and(|target| target.eq_ignore_ascii_case(delivery.target()))
    };
    let twin = pipeline
        .deliveries
        .iter()
        .find(|(other, each)| *other != name && is_same(&each.system, Some(each.target())));
    let reads_it = |each: &Collection| {
        [tables::TABLE, engine::PATH].iter().any(|key| is_same(&each.system, each.settings.get(key.key)))
    };
    if let Some((reader, _)) = pipeline.feeding(&delivery.entity).find(|(_, each)| reads_it(each)) {
        return Err(format!(
            "`{}` is what `{reader}` reads the records from, and would be written over",
            delivery.target()
        ));
    }
    match twin {
        Some((twin, _)) => Err(format!("`{twin}` writes to `{}` too", delivery.target())),
        None if delivery.is_manual()
            && delivery.settings.get(crate::model::schedule::SCHEDULE.key).is_some() =>
        {
            Err("it is manual, so it has no `schedule`".into())
        }
        None => Ok(()),
    }
}

fn check_schema(pipeline: &Pipeline, name: &str, schema: &Schema, library: &Library) -> Result<(), String> {
    names::check_fields(schema.role, &schema.fields).map_err(|bad| bad.reason)?;
    let plain = Schema {
        was: schema.was.clone(),
        description: schema.description.clone(),
        checks: schema.checks.clone(),
        ..Schema::new(schema.role, schema.fields.clone())
    };
    if schema.role != Role::Entity && *schema != plain {
        return Err("only an entity has persistence settings".into());
    }
    if schema.role == Role::Source && !schema.checks.is_empty() {
        return Err("only a canonical or an entity has checks".into());
    }
    for (name, check) in &schema.checks {
        let compiled =
            Expression::compile_with(&check.when, &schema.targets(), Some(&Type::Boolean), library);
        names::check_node(name)
            .and(compiled.map_err(|mistake| mistake.message))
            .map_err(|why| format!("check `{name}`: {why}"))?;
    }
    let fields = schema.all_fields();
    schema
        .survivorship
        .iter()
        .try_for_each(|rule| check_rule(pipeline, rule, &fields, None))
        .map_err(|why| format!("`survivorship`: {why}"))?;
    for field in &fields {
        let checked = field
            .survivorship
            .iter()
            .try_for_each(|rule| check_rule(pipeline, rule, &fields, Some(&field.ty)));
        checked.map_err(|why| format!("the `survivorship` of `{}`: {why}", field.name))?;
    }
    if let Some((dump, _)) = schema.merge_include.as_ref().and_then(|_| {
        pipeline
            .feeding(name)
            .flat_map(|(name, _)| pipeline.feed(name))
            .find(|(_, each)| each.snapshot().is_some())
    }) {
        return Err(format!(
            "`merge-include` keeps what a record's first row gave, and the snapshot `{dump}` withdraws that row each time"
        ));
    }
    schema.merge_include.iter().flatten().try_for_each(|name| {
        Field::position(&fields, name).map(drop).map_err(|why| format!("`merge-include`: {why}"))
    })
}

/// `ty` is None for an entity's default, which falls back on `latest` where values have no order.
fn check_rule(
    pipeline: &Pipeline,
    rule: &Survivorship,
    fields: &[Field],
    ty: Option<&Type>,
) -> Result<(), String> {
    match rule {
        Survivorship::Prefer(names) => {
            let known =
                || pipeline.collections.keys().flat_map(|name| [name.as_str(), pipeline.feed_of(name)]);
            names
                .iter()
                .find(|name| !known().any(|each| each == *name))
                .map_or(Ok(()), |name| Err(words::no_such("collection or feed", name, known())))
        }
        Survivorship::Newest(date) if !fields[Field::position(fields, date)?].ty.is_time() => {
            Err(format!("`{date}` is not a date or a datetime"))
        }
        Survivorship::Max | Survivorship::Min if ty.is_some_and(Type::is_nested) => {
            Err("lists, objects and JSON have no order".into())
        }
        _ => Ok(()),
    }
}

fn check_transform(
    pipeline: &Pipeline,
    name: &str,
    transform: &Transform,
    library: &Library,
) -> Result<(), String> {
    let (from, to) = (schema(pipeline, &transform.from)?, schema(pipeline, &transform.to)?);
    if from.role == Role::Entity {
        return Err(format!(
            "it starts at the entity `{}`, and has to start at a source or a canonical",
            transform.from
        ));
    }
    if to.role == Role::Source {
        return Err(format!(
            "it leads to the source `{}`, and has to lead to a canonical or an entity",
            transform.to
        ));
    }
    if transform.script.is_some() && !transform.map.is_empty() {
        return Err("it has a `map` or a `script`, not both".into());
    }
    let listed = |problems: Vec<engine::Problem>| {
        problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    };
    Stage::compile(name, transform, &from.fields, to, library).map(drop).map_err(listed)
}
