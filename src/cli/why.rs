//! `why` and `conflicts`.

use super::{
    Status,
    history::instant,
    output::{Output, tell},
    table::Printer,
};
use crate::{
    data::Result,
    parallel::{Cancel, Flow},
    query::why::{Claim, Story, Verdict},
    workspace::Workspace,
};

/// Values are spliced in as text, so that a decimal keeps its digits.
fn as_json(story: &Story) -> String {
    let value = |claim: Option<&Claim>| {
        claim.and_then(|claim| claim.value.clone()).map_or("null".into(), |(_, json)| json)
    };
    let with_value =
        |value: String, rest: serde_json::Value| format!("\"value\":{value},{}", &rest.to_string()[1..]);
    let claim = |claim: &Claim| {
        let mut rest = serde_json::json!({ "verdict": claim.verdict });
        rest.as_object_mut()
            .into_iter()
            .zip(serde_json::json!(claim.source).as_object())
            .for_each(|(rest, source)| rest.extend(source.clone()));
        (rest["time"], rest["steps"]) = (instant(claim.source.time).into(), serde_json::json!(claim.steps));
        format!("{{{}", with_value(value(Some(claim)), rest))
    };
    let [field, rule] = [&story.field, &story.rule].map(|text| serde_json::json!(text));
    let claims: Vec<_> = story.claims.iter().map(claim).collect();
    format!(
        "{{\"field\":{field},\"value\":{},\"rule\":{rule},\"claims\":[{}]}}\n",
        value(story.chosen()),
        claims.join(",")
    )
}

pub fn why(
    workspace: &Workspace,
    entity: &str,
    id: &str,
    field: Option<&str>,
    out: &mut Output,
) -> Result<Status> {
    let why = workspace.why(entity, id, field)?;
    if !why.exists {
        tell("note", &format!("`{id}` has been deleted; this is its history"));
    }
    for story in &why.fields {
        if out.json {
            out.text(&as_json(story))?;
            continue;
        }
        let shown = |claim: Option<&Claim>| {
            claim.and_then(|claim| claim.value.clone()).map_or("∅".into(), |(text, _)| text)
        };
        let rule = if story.claims.is_empty() { "no row has given it" } else { &story.rule };
        out.line(&format!("{} = {}  ({rule})", story.field, shown(story.chosen())))?;
        let mut table = Printer::headless(5);
        for claim @ Claim { source, .. } in &story.claims {
            let value = if claim.verdict == Verdict::Delete { String::new() } else { shown(Some(claim)) };
            out.text(&table.push(vec![
                format!("  {}", claim.verdict.word()),
                value,
                source.collection.clone(),
                format!("run {}", source.run),
                source.place(),
            ]))?;
        }
        out.text(&table.finish())?;
        story
            .chosen()
            .iter()
            .flat_map(|claim| &claim.steps)
            .try_for_each(|step| out.line(&format!("  through {step}")))?;
    }
    Ok(Status::Done)
}

pub fn conflicts(
    workspace: &Workspace,
    entity: &str,
    field: Option<&str>,
    limit: Option<u64>,
    out: &mut Output,
) -> Result<Status> {
    let (mut table, mut shown) =
        (Printer::new(["id", "field", "value", "held"].map(|title| (title, false))), 0);
    workspace.conflicts(entity, field, &Cancel::default(), |conflict| {
        if Some(shown) == limit {
            return Ok(Flow::Enough);
        }
        shown += 1;
        let text = if out.json {
            let held: serde_json::Map<_, _> = conflict.held.into_iter().map(|(feed, value)| (feed, value.into())).collect();
            format!("{}\n", serde_json::json!({ "id": conflict.id, "field": conflict.field, "value": conflict.value, "held": held }))
        } else {
            let held = conflict.held_in_words();
            table.push(vec![conflict.id, conflict.field, conflict.value.unwrap_or("∅".into()), held])
        };
        out.text(&text).map(|()| Flow::More)
    })?;
    match shown {
        0 => tell("note", "no feeds disagree"),
        _ if out.json => {}
        _ => out.text(&table.finish())?,
    }
    Ok(Status::Done)
}
