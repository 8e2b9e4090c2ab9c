//! `functions`.

use serde_json::json;

use super::{Status, output::Output};
use crate::{
    data::{Error, Result, words},
    expr::functions::{self, FAMILIES, Function},
};

pub fn list(search: Option<&str>, out: &mut Output) -> Result<Status> {
    let wanted = search.unwrap_or_default().to_lowercase();
    let matches = |function: &&Function| {
        [function.name, function.doc].iter().any(|text| text.to_lowercase().contains(&wanted))
    };
    if !functions::all().any(|function| matches(&function)) {
        return Err(Error::input(words::no_such(
            "function",
            search.unwrap_or_default(),
            functions::all().map(|function| function.name),
        )));
    }
    for (family, functions) in
        FAMILIES.iter().filter(|(_, functions)| functions.iter().any(|function| matches(&function)))
    {
        if !out.json {
            out.line(family)?;
        }
        for function in functions.iter().filter(matches) {
            let examples: Vec<_> = function
                .examples
                .iter()
                .map(|(expression, result)| json!({ "expression": expression, "result": result }))
                .collect();
            let object = json!({ "name": function.name, "family": family, "signature": function.signature(), "doc": function.doc, "examples": examples });
            out.report(object, &format!("  {:36}  {}", function.signature(), function.doc))?;
            for (expression, result) in
                function.examples.iter().filter(|_| search.is_some() && !out.json).collect::<Vec<_>>()
            {
                out.line(&format!("      {expression} → {result}"))?;
            }
        }
    }
    Ok(Status::Done)
}
