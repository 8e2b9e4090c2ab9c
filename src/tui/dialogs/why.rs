//! A record with each feed's values side by side, where one value came from, and where feeds disagree.

use std::sync::Arc;

use indexmap::IndexSet;

use super::reports::{TO_THE_SECOND, clock};
use indexmap::IndexMap;

use crate::{
    data::words,
    data::{Column, Field, Type, Value},
    parallel::Flow,
    query::{
        Table,
        why::{Claim, Story, Verdict},
    },
    tui::kit::picker::{Item, Picker},
    tui::{
        context::{Context, Tone},
        kit::{
            screen::Action,
            table::{About, TableView},
            theme,
            viewer::Page,
        },
    },
};

const CONFLICTS_SHOWN: usize = 5_000;

fn value(claim: Option<&Claim>) -> Value<'_> {
    claim.and_then(|claim| claim.value.as_ref()).map_or(Value::Null, |(text, _)| Value::Text(text))
}

pub struct Record {
    id: String,
    stories: Vec<Story>,
}

impl About for Record {
    const ACTIONS: &'static [Action<TableView<Self>>] = &[
        Action::new(&["enter", "w"], "Why it has this value", |view: &mut TableView<Self>, context| {
            tell(&view.about.id, view.about.stories[view.row()].clone(), context)
        })
        .footer("why")
        .needs(TableView::has_rows),
        TableView::COPY,
    ];
}

pub fn record(entity: &str, id: &str, context: &mut Context) {
    let (title, entity, id) = (format!("{entity} · {id}"), entity.to_owned(), id.to_owned());
    context.await_work(
        "",
        move |workspace, _| workspace.why(&entity, &id, None).map(|why| (why.fields, id)),
        |(stories, id), context| {
            let held = |story: &Story| {
                story
                    .claims
                    .iter()
                    .filter(|claim| claim.is_held)
                    .map(|claim| claim.feed.clone())
                    .collect::<Vec<_>>()
            };
            let mut feeds: IndexSet<String> = stories.iter().flat_map(held).collect();
            feeds.sort();
            let column = |name: &str, cell: &dyn Fn(&Story) -> Value<'_>| {
                let mut column = Column::new(&Type::String);
                stories.iter().for_each(|story| column.push(cell(story)));
                (Field::new(name, Type::String), Arc::new(column))
            };
            let own = [
                column("field", &|story| Value::Text(&story.field)),
                column("value", &|story| value(story.chosen())),
            ];
            let of_feeds = feeds.iter().map(|feed| {
                column(feed, &|story| {
                    value(story.claims.iter().find(|claim| claim.is_held && claim.feed == *feed))
                })
            });
            let (fields, columns): (Vec<_>, _) = own.into_iter().chain(of_feeds).unzip();
            context.open(TableView::about(
                Record { id, stories },
                title,
                Vec::new(),
                Table::new(fields.into(), columns),
            ));
        },
    );
}

/// A dotted name is told by the field that it lies in.
pub fn cell(entity: &str, id: &str, field: &str, context: &mut Context) {
    let is_declared = context
        .pipeline()
        .entity(entity)
        .is_ok_and(|schema| schema.fields.iter().any(|each| each.name == field));
    let field = if is_declared { field } else { field.split('.').next().unwrap_or(field) };
    let (entity, id, field) = (entity.to_owned(), id.to_owned(), field.to_owned());
    context.await_work(
        "",
        move |workspace, _| workspace.why(&entity, &id, Some(&field)).map(|why| (why.fields, id)),
        |(stories, id), context| stories.into_iter().for_each(|story| tell(&id, story, context)),
    );
}

fn tell(id: &str, story: Story, context: &mut Context) {
    let shown = super::super::kit::grid::show(value(story.chosen())).0;
    let rule =
        if story.claims.is_empty() { "No row has given it.".into() } else { format!("Rule: {}", story.rule) };
    let steps = story
        .chosen()
        .into_iter()
        .flat_map(|claim| &claim.steps)
        .map(|step| (format!("through {step}"), theme::DIM));
    let above = [(format!("{} = {shown}", story.field), theme::STRONG), (rule, theme::PLAIN)]
        .into_iter()
        .chain(steps)
        .collect();
    let fields = [
        ("verdict", Type::String),
        ("value", Type::String),
        ("collection", Type::String),
        ("run", Type::Int),
        ("from", Type::String),
    ];
    let table = Table::of(fields, &story.claims, |claim @ Claim { source, .. }, put| {
        let value = if claim.verdict == Verdict::Delete { Value::Text(" ") } else { value(Some(claim)) };
        put([
            Value::Text(claim.verdict.word()),
            value,
            Value::Text(&source.collection),
            Value::Int(source.run as i64),
            Value::Text(&source.place()),
        ]);
    });
    context.open(TableView::new(format!("Why · {id}"), above, table).leading_to(move |row, context| {
        let claim @ Claim { source, .. } = &story.claims[row];
        let run = format!("{} of {}, {}", source.run, source.collection, clock(source.time, TO_THE_SECOND));
        let facts = [("value", value(Some(claim)).to_string()), ("run", run), ("from", source.place())];
        let entries = facts.into_iter().chain(claim.steps.iter().map(|step| ("through", step.to_string())));
        context.open(Page::new(
            format!("{} · {}", story.field, claim.verdict.word()),
            entries.map(|(label, text)| (label.into(), text, theme::PLAIN)).collect(),
        ));
    }));
}

pub fn conflicts(entity: &str, context: &mut Context) {
    conflicts_in(entity, None, context);
}

/// Where there are too many to list, the user first picks a field.
fn conflicts_in(entity: &str, field: Option<String>, context: &mut Context) {
    let (name, entity) = (entity.to_owned(), entity.to_owned());
    let find = move |workspace: &crate::workspace::Workspace, cancel: &_| {
        let (mut all, mut counts) = (Vec::new(), IndexMap::<String, usize>::new());
        workspace.conflicts(&name, field.as_deref(), cancel, |conflict| {
            *counts.entry(conflict.field.clone()).or_default() += 1;
            all.extend((all.len() < CONFLICTS_SHOWN).then_some(conflict));
            Ok(Flow::More)
        })?;
        Ok((all, counts))
    };
    context.await_work("Comparing the feeds…", find, move |(all, counts), context| {
        let total: usize = counts.values().sum();
        if total == 0 {
            return context
                .say(Tone::Good, format!("Of the collections that have loaded, none disagree in {entity}"));
        }
        if total > all.len() && counts.len() > 1 {
            let items = counts
                .iter()
                .map(|(field, count)| Item::new(field, words::count(*count, "conflict")))
                .collect();
            let title = format!("Conflicts · {entity}");
            return context.open(Picker::new(title, items, move |at, context| {
                conflicts_in(&entity, counts.into_keys().nth(at), context)
            }));
        }
        let table = Table::of(
            ["id", "field", "value", "held"].map(|name| (name, Type::String)),
            &all,
            |conflict, put| {
                put([
                    Value::Text(&conflict.id),
                    Value::Text(&conflict.field),
                    conflict.value.as_deref().map_or(Value::Null, Value::Text),
                    Value::Text(&conflict.held_in_words()),
                ])
            },
        );
        let by_field: Vec<_> = counts
            .iter()
            .map(|(field, count)| format!("{} in {field}", words::grouped(*count as u64)))
            .collect();
        let more = (total > all.len()).then(|| {
            (format!("These are the first; `braid conflicts {entity}` lists them all."), theme::DIM)
        });
        let view = TableView::new(
            format!("Conflicts · {entity}"),
            [(by_field.join(" · "), theme::PLAIN)].into_iter().chain(more).collect(),
            table,
        );
        context.open(view.leading_to(move |row, context| record(&entity, &all[row].id, context)));
    });
}
