//! Pairs a transform's targets with the fields of the same name.

use std::collections::HashMap;

use crate::{
    data::{Field, convert},
    model::{ID, Role, Schema, names::folded},
};

/// For each field of `to`, the input that has its name, whatever the case and separators, and a
/// type that fits. An entity's id also takes a field such as `contactId`.
pub fn automap<'a>(inputs: &'a [Field], to_name: &str, to: &Schema) -> Vec<(String, Option<&'a Field>)> {
    let mut by_name = HashMap::new();
    for input in inputs.iter().rev() {
        by_name.extend([input.label(), &input.name].map(|name| (folded(name), input)));
    }
    let pair = |target: Field| {
        let exact = inputs.iter().find(|input| input.name == target.name);
        let own_id = (to.role == Role::Entity && target.name == ID).then(|| format!("{to_name}{ID}"));
        let names = [target.name.as_str(), target.label()].into_iter().chain(own_id.as_deref());
        let mut candidates =
            exact.into_iter().chain(names.filter_map(|name| by_name.get(&folded(name)).copied()));
        let input = candidates.find(|input| convert::implicit(&input.ty, &target.ty));
        (target.name.clone(), input)
    };
    to.all_fields().into_iter().map(pair).collect()
}
