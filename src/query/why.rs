//! The fold of one record, shown: each value, where it came from, and those that it beat.

use std::collections::HashMap;

use serde::Serialize;

use super::{
    lens::survivorship,
    records::{Entity, Folded},
    trace::{self, Step},
};
use crate::{
    data::{Error, Field, Pick, Result, Type, Value, json, words},
    extract::Evidence,
    fold::{self, Rule},
    model::Pipeline,
    parallel::Flow,
    store::{
        Catalog, KeyRange, Located, Merged, Run, Snapshot,
        segment::{EVIDENCE, LINE_OFFSET, PARTITION, ROUTE, SEQUENCE},
    },
};

const ORIGIN: [(u64, Type); 5] = [
    (LINE_OFFSET, Type::Int),
    (ROUTE, Type::Int),
    (PARTITION, Type::String),
    (SEQUENCE, Type::String),
    (EVIDENCE, Type::String),
];
/// How many ids on either side of an unknown one are looked at for a suggestion.
const NEIGHBOURS: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Why {
    /// False if it has been deleted.
    pub exists: bool,
    pub fields: Vec<Story>,
}

#[derive(Clone, Debug)]
pub struct Story {
    pub field: String,
    pub rule: String,
    /// The chosen one first, and then the newest first.
    pub claims: Vec<Claim>,
}

/// What one row said about one field.
#[derive(Clone, Debug)]
pub struct Claim {
    pub verdict: Verdict,
    /// As text, and as JSON. None for a null.
    pub value: Option<(String, String)>,
    /// Whether it is what its feed holds now.
    pub is_held: bool,
    pub feed: String,
    pub source: Source,
    /// From the source to the entity.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Chosen,
    /// By the rule.
    Beaten,
    /// By a later row of its own feed.
    Replaced,
    /// It is a null, which takes its feed out of the choice.
    Null,
    Delete,
    /// It came before a delete.
    Deleted,
}

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub run: u64,
    pub collection: String,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub stream: Option<String>,
    pub partition: Option<String>,
    pub offset: Option<String>,
    pub corrected: bool,
    /// For a value from a document: its page and passage, and whether it is there at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<bool>,
    #[serde(skip)]
    pub time: i64,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["chosen", "beaten", "replaced", "null", "delete", "deleted"][self as usize]
    }
}

impl Source {
    pub fn place(&self) -> String {
        let [file, stream, partition, offset] = [&self.file, &self.stream, &self.partition, &self.offset]
            .map(|part| part.as_deref().unwrap_or_default());
        let place = match (self.line, self.page.zip(self.quote.as_ref())) {
            (Some(line), _) => format!("{file} line {line}"),
            (None, Some((page, quote))) => format!("{file} page {page}: “{quote}”"),
            _ if self.found == Some(false) => format!("{file}, by the model, and not found in the text"),
            _ if self.file.is_some() => file.into(),
            _ => format!("{stream} partition {partition} offset {offset}"),
        };
        if self.corrected { format!("{place}, as corrected") } else { place }
    }
}

impl Story {
    pub fn chosen(&self) -> Option<&Claim> {
        self.claims.first().filter(|claim| claim.verdict == Verdict::Chosen)
    }
}

struct Teller<'a> {
    snapshot: &'a Snapshot,
    catalog: &'a Catalog,
    name: &'a str,
    entity: &'a Entity,
    /// Each run that has a say, with the definitions that it used.
    runs: HashMap<u64, (Run, Pipeline)>,
}

/// About one field, or all that any row has given.
pub fn why(snapshot: &Snapshot, catalog: &Catalog, name: &str, id: &str, field: Option<&str>) -> Result<Why> {
    let withdrawn = snapshot.withdrawn(catalog.entity_numbers(name)?.number)?;
    let (entity, mut found) = (Entity::without(snapshot, catalog, name, withdrawn, &ORIGIN)?, None);
    let labelled = |name: &str| entity.fields.iter().position(|field| field.label() == name);
    let only = field.map(|name| {
        labelled(name).map_or_else(|| Field::position(&entity.fields[..entity.fields.len() - 1], name), Ok)
    });
    let only = only.transpose().map_err(Error::input)?;
    let tell = |merged: Merged<'_>| {
        Teller { snapshot, catalog, name, entity: &entity, runs: HashMap::new() }.tell(&merged, only)
    };
    entity.scan.each(&KeyRange::only(id), false, tell, |why| {
        found = found.take().or(why);
        Ok(Flow::More)
    })?;
    found.map_or_else(|| Err(no_such_id(&entity, name, id)?), Ok)
}

pub(super) fn no_such_id(entity: &Entity, name: &str, id: &str) -> Result<Error> {
    let mut near = Vec::new();
    for (from, descending) in
        [id.to_owned(), id.to_lowercase()].into_iter().flat_map(|id| [(id.clone(), false), (id, true)])
    {
        let (range, before) = (
            if descending {
                KeyRange { end: Some(from), ..KeyRange::default() }
            } else {
                KeyRange { start: from, end: None }
            },
            near.len(),
        );
        let ids = |merged: Merged<'_>| {
            merged
                .groups()
                .flat_map(|mut group| group.next())
                .map(|pick| merged.id(pick).map(String::from))
                .collect::<Result<Vec<_>>>()
        };
        entity.scan.each(&range, descending, ids, |ids| {
            near.extend(ids);
            Ok(if near.len() - before < NEIGHBOURS { Flow::More } else { Flow::Enough })
        })?;
    }
    Ok(Error::input(format!("in `{name}`, {}", words::no_such("id", id, near.iter().map(String::as_str)))))
}

impl Teller<'_> {
    fn tell(&mut self, merged: &Merged<'_>, only: Option<usize>) -> Result<Option<Why>> {
        let (entity, histories) = (self.entity, merged.histories(&self.entity.lens.feeds)?);
        let Some((any, all)) = histories.ids.first() else { return Ok(None) };
        let all = match histories.several(all) {
            [] => vec![merged.arranger(&entity.lens.feeds).locate(*any)?],
            several => several.to_vec(),
        };
        let deletes = merged.deletes()?;
        let (is_delete, mut standing) =
            (|at: &(Pick, u64)| deletes.as_ref().is_some_and(|is_delete| is_delete(at.0)), all.clone());
        fold::apply_deletes(&mut standing, 0, is_delete);

        let mut fields = Vec::new();
        for at in (0..entity.fields.len() - 1).filter(|at| only.map_or(*at > 0, |only| only == *at)) {
            let (field, rule) =
                (&entity.fields[at], at.checked_sub(1).map_or(&Rule::Latest, |at| &entity.lens.rules[at]));
            let cells =
                Folded::cells(at.checked_sub(1).map_or_else(|| merged.ids(), |at| merged.column(at))?);
            let dates =
                Folded::cells(if let Rule::Newest(date) = rule { merged.column(*date)? } else { Vec::new() });
            let chosen = fold::choose(&standing, rule, &cells, &dates).map(|chosen| chosen.at);
            let held: Vec<_> = fold::held(&standing, &cells).map(|(_, held)| held.at).collect();
            let mut claims = Vec::new();
            for each in all
                .iter()
                .rev()
                .filter(|each| cells(&each.at).is_some() || is_delete(&each.at) || chosen == Some(each.at))
            {
                let value = cells(&each.at).filter(|value| !value.is_null() && !is_delete(&each.at));
                let verdict = match () {
                    () if is_delete(&each.at) => Verdict::Delete,
                    () if !standing.iter().any(|other| other.at == each.at) => Verdict::Deleted,
                    () if chosen == Some(each.at) => Verdict::Chosen,
                    () if value.is_none() => Verdict::Null,
                    () if held.contains(&each.at) || *rule == Rule::First => Verdict::Beaten,
                    () => Verdict::Replaced,
                };
                claims.push(Claim {
                    is_held: held.contains(&each.at),
                    ..self.claim(merged, each, field, verdict, value)?
                });
            }
            claims.sort_by_key(|claim| {
                (claim.verdict != Verdict::Chosen, !claim.is_held, std::cmp::Reverse(claim.source.time))
            });
            let rule = match rule {
                _ if at == 0 => "every row with this id has a say".into(),
                Rule::First => "the first row's, since merge include leaves it out".into(),
                Rule::Last => "the last row's, since persistence is replace".into(),
                _ => survivorship(self.catalog.pipeline.entity(self.name)?, field).to_string(),
            };
            let is_told = only.is_some() || entity.usual_fields().any(|name| name == field.name);
            fields.extend(is_told.then(|| Story { field: field.name.clone(), rule, claims }));
        }
        Ok(Some(Why { exists: !standing.is_empty(), fields }))
    }

    fn claim(
        &mut self,
        merged: &Merged<'_>,
        each: &Located,
        field: &Field,
        verdict: Verdict,
        value: Option<Value<'_>>,
    ) -> Result<Claim> {
        let (load, pick) = (merged.scan().load(each.at.1)?, each.at.0);
        let cell = |at: usize| merged.cell(pick, self.entity.extra(at));
        let word = |at| cell(at).map(|cell| if let Some(Value::Int(word)) = cell { word as u64 } else { 0 });
        let (line, route) = (each.row.wrapping_add(word(0)?), word(1)? as usize);
        let [partition, sequence] = [cell(2)?, cell(3)?].map(|cell| cell.as_ref().map(Value::to_string));
        if !self.runs.contains_key(&load.run) {
            let run = self.snapshot.run(load.run)?.unwrap_or_default();
            self.runs.insert(load.run, (run.clone(), self.snapshot.definitions_of(&run)?));
        }
        let (run, pipeline) = &self.runs[&load.run];
        let collection = self.catalog.collection_name(load.collection).unwrap_or(&run.name);
        let all: Option<HashMap<String, Evidence>> =
            cell(4)?.and_then(|text| serde_json::from_str(&text.to_string()).ok());
        let mut names = std::iter::once(&field.name).chain(field.was.iter().rev());
        let evidence = all.as_ref().and_then(|all| names.find_map(|name| all.get_key_value(name)));
        let printed = |value: Value<'_>| {
            let mut as_json = String::new();
            json::print(value, &mut as_json);
            (value.to_string(), as_json)
        };
        Ok(Claim {
            verdict,
            value: value.map(printed),
            is_held: false,
            feed: self.catalog.pipeline.feed_of(collection).into(),
            steps: run
                .routes
                .get(route)
                .filter(|_| verdict != Verdict::Delete)
                .map(|route| match evidence {
                    Some((name, evidence)) => {
                        trace::rule(pipeline, &run.name, route, name, evidence.rule).into_iter().collect()
                    }
                    None => trace::steps(pipeline, route, field),
                })
                .unwrap_or_default(),
            source: Source {
                run: load.run,
                collection: collection.into(),
                file: (!load.is_stream).then(|| load.path.clone()),
                line: (!load.is_stream && all.is_none()).then_some(line),
                page: evidence.and_then(|(_, evidence)| evidence.page),
                quote: evidence.and_then(|(_, evidence)| evidence.page.map(|_| evidence.quote.clone())),
                found: evidence.map(|(_, evidence)| evidence.page.is_some()),
                stream: load.is_stream.then_some(load.path),
                offset: load.is_stream.then(|| sequence.unwrap_or(line.to_string())),
                partition,
                corrected: load.is_corrected || load.corrected_lines.contains(&line),
                time: each.load.time,
            },
        })
    }
}
