//! An entity's survivorship, a schema's checks, and the workspace's shared functions.

use super::nodes;
use crate::{
    data::{self, Survivorship, Type},
    engine,
    expr::Expression,
    model::{Check, Definition, ID, Otherwise, Schema, names},
    tui::{
        context::Context,
        kit::{
            editor::Editor,
            form::{Field, Form},
            picker::{Item, Picker},
        },
    },
    workspace::Save,
};

const DEFAULT: &str = "default";
const RULES: [(&str, &str); 7] = [
    (DEFAULT, "The entity's rule"),
    ("latest", "From the run that wrote last"),
    ("prefer", "From the first of some collections that has a value"),
    ("newest", "From the collection whose date in another field is the latest"),
    ("longest", "The longest text or list"),
    ("max", "The greatest"),
    ("min", "The least"),
];
const OUTCOMES: [(&str, &str); 2] = [
    ("reject", "A row that fails is a reject."),
    ("count", "A row that fails is loaded, and its run counts it."),
];
const STARTER: &str = "// fn digits(text) { regexReplace(text, \"[^0-9]\", \"\") }\n";

pub fn survivorship(entity: &str, context: &mut Context) {
    let (entity, schema) = (entity.to_owned(), context.pipeline().schemas[entity].clone());
    let (fields, default) =
        (schema.all_fields().split_off(1), schema.survivorship.clone().unwrap_or_default());
    let own = fields.iter().map(|field| {
        Item::new(&field.name, field.survivorship.as_ref().map(ToString::to_string).unwrap_or_default())
    });
    let items = std::iter::once(Item::new("The entity's default", default.to_string())).chain(own).collect();
    let picker = Picker::new(format!("Survivorship · {entity}"), items, move |at, context| {
        rule(&entity, schema, at.checked_sub(1).map(|at| fields[at].clone()), context)
    });
    context.open(picker.message("Which value a field takes, when several collections hold one."));
}

/// Of one field, or the entity's default.
fn rule(entity: &str, schema: Schema, field: Option<data::Field>, context: &mut Context) {
    let present = field.as_ref().map_or(&schema.survivorship, |field| &field.survivorship).clone();
    let (options, word) = (
        &RULES[usize::from(field.is_none())..],
        present.as_ref().map(ToString::to_string).unwrap_or_default(),
    );
    let mut feeds: Vec<_> = context
        .pipeline()
        .feeding(entity)
        .map(|(name, _)| context.pipeline().feed_of(name).to_owned())
        .collect();
    feeds.dedup();
    let dates = schema.fields.iter().filter(|each| each.ty.is_time()).map(|each| each.name.clone()).collect();
    let needed = |text: &str| (!text.is_empty()).then_some(()).ok_or_else(|| "this is needed".to_owned());
    let fields = vec![
        Field::choice(
            "rule",
            "Rule",
            options.into(),
            options.iter().position(|(name, _)| word.starts_with(name)).unwrap_or(0),
        ),
        Field::text("feeds", "In this order", word.strip_prefix("prefer ").unwrap_or_default())
            .hint(&format!("Some of {}, with commas between. The others come after.", feeds.join(", ")))
            .only_with("rule", &["prefer"])
            .check(needed),
        Field::pick("date", "By the field", dates, word.strip_prefix("newest by ").unwrap_or_default())
            .hint("One of the entity's date or datetime fields. If it has none, add one first.")
            .only_with("rule", &["newest"])
            .check(needed),
    ];
    let (base, title) = (
        Save::over(context.pipeline(), entity, Definition::Schema(schema.clone())),
        field.as_ref().map_or(entity, |field| &field.name),
    );
    context.open(Form::new(format!("Survivorship · {title}"), fields, "Save", move |values, context| {
        let (mut schema, rule) = (
            schema.clone(),
            match values.get("rule") {
                DEFAULT => None,
                "prefer" => Some(Survivorship::Prefer(names::listed(values.get("feeds")).collect())),
                "newest" => Some(Survivorship::Newest(values.get("date").into())),
                "longest" => Some(Survivorship::Longest),
                "max" => Some(Survivorship::Max),
                "min" => Some(Survivorship::Min),
                _ => Some(Survivorship::Latest).filter(|_| field.is_some()),
            },
        );
        match field
            .as_ref()
            .map(|field| (field, schema.fields.iter().position(|each| each.name == field.name)))
        {
            Some((_, Some(at))) => schema.fields[at].survivorship = rule,
            Some((name, None)) => schema.fields.push(data::Field { survivorship: rule, ..name.clone() }),
            None => schema.survivorship = rule,
        }
        nodes::save(Save { definition: Definition::Schema(schema), ..base.clone() }, context);
    }));
}

pub fn checks(name: &str, context: &mut Context) {
    let (name, schema) = (name.to_owned(), context.pipeline().schemas[name].clone());
    if schema.checks.is_empty() {
        return check(&name, schema, None, context);
    }
    let own = schema.checks.iter().map(|(name, check)| {
        Item::new(name, format!("{}, or else {}", check.when, OUTCOMES[check.otherwise as usize].0))
    });
    let items = std::iter::once(Item::new("Add a check", "")).chain(own).collect();
    context.open(Picker::new(format!("Checks · {name}"), items, move |at, context| {
        check(&name, schema, at.checked_sub(1), context)
    }));
}

fn check(name: &str, schema: Schema, at: Option<usize>, context: &mut Context) {
    let (own_name, own) = at
        .and_then(|at| schema.checks.get_index(at))
        .map(|(name, check)| (name.clone(), check.clone()))
        .unwrap_or_default();
    let (targets, library, taken) =
        (schema.targets(), engine::library(context.pipeline()).unwrap_or_default(), schema.checks.clone());
    let example = targets
        .iter()
        .find(|field| field.name != ID)
        .map(|field| format!("such as exists({})", field.name))
        .unwrap_or_default();
    let fields = vec![
        Field::text("name", "Name", &own_name).check(move |name| match taken.get_index_of(name) {
            Some(other) if Some(other) != at => Err(format!("`{name}` is taken")),
            _ => names::check_node(name),
        }),
        Field::text("when", "Holds when", &own.when)
            .ghost(&example)
            .hint("A condition on each row. Emptying it removes the check.")
            .check(move |text| match text {
                "" if at.is_some() => Ok(()),
                _ => Expression::compile_with(text, &targets, Some(&Type::Boolean), &library)
                    .map(drop)
                    .map_err(|mistake| mistake.message),
            }),
        Field::choice("otherwise", "Otherwise", OUTCOMES.into(), own.otherwise as usize),
    ];
    let base = Save::over(context.pipeline(), name, Definition::Schema(schema.clone()));
    context.open(Form::new(format!("Check · {name}"), fields, "Save", move |values, context| {
        let (mut schema, otherwise) = (
            schema.clone(),
            if values.get("otherwise") == "count" { Otherwise::Count } else { Otherwise::Reject },
        );
        schema.checks.shift_remove(&own_name);
        if let Some(when) = values.optional("when") {
            schema.checks.shift_insert(
                at.unwrap_or(schema.checks.len()),
                values.get("name").into(),
                Check { when, otherwise },
            );
        }
        nodes::save(Save { definition: Definition::Schema(schema), ..base.clone() }, context);
    }));
}

pub fn shared_functions(context: &mut Context) {
    let original = context.pipeline().shared.clone();
    let advice = "rhai functions that every expression and every script can call.";
    context.open(Editor::new(
        "Shared Functions",
        advice,
        original.clone().as_deref().unwrap_or(STARTER),
        move |script, context| {
            let original = original.clone();
            context.await_work(
                "",
                move |workspace, _| workspace.save_shared(original.as_deref(), &script),
                |applied, context| {
                    nodes::adopt(applied, "Saved the shared functions".into(), context);
                    context.close();
                },
            );
        },
    ));
}
