//! Reading another entity.

use super::{Accepts, Body, Function, LOOKUP, Returns};

/// The examples are about an entity `Country` that has one record.
pub const FUNCTIONS: &[Function] = &[Function {
    name: LOOKUP,
    params: &[Accepts::Text.named("entity"), Accepts::Printed.named("id")],
    returns: Returns::Same,
    doc: "The record with this id, as it was when the run began. If there is none, each field is null, and the run counts the row.",
    examples: &[("lookup('Country', 'NO').name", r#""Norway""#), ("lookup('Country', 'XX').name", "null")],
    body: Body::Lookup,
}];
