//! Whether a field's stored values would survive a change of its type.

use crate::{
    data::{Column, Result, Type, Value, convert, words},
    parallel::Flow,
    store::{KeyRange, Merged, Snapshot},
};

const EXAMPLES: usize = 3;

/// Digits whose leading zero or plus a number would lose.
fn is_code(value: Value<'_>) -> bool {
    matches!(value, Value::Text(text) if matches!(text.trim().trim_start_matches('-').as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]))
}

/// How many of them would not, and some of those in words. History counts too, since an undo can bring it back.
pub fn misfits(
    snapshot: &Snapshot,
    entity: u64,
    field: u64,
    from: &Type,
    to: &Type,
) -> Result<(u64, Vec<String>)> {
    let (mut count, mut examples) = (0, Vec::new());
    for (number, info) in snapshot.segments(entity)? {
        let Some((_, stored)) = info.layout.iter().find(|(stored, _)| *stored == field).cloned() else {
            continue;
        };
        let check = |merged: Merged<'_>| {
            let (mut count, mut examples, mut converted) =
                (0, Vec::new(), [Column::new(from), Column::new(to), Column::new(to)]);
            for pick in merged.groups().flatten() {
                let Some(value) = merged.cell(pick, 0)?.filter(|value| !value.is_null()) else { continue };
                // It is read as it was stored, and has to come out as it would by way of its present type.
                let [present, stepwise, direct] = &mut converted;
                let fits = convert::push(value, present)
                    .and_then(|()| convert::push(present.get(0), stepwise))
                    .and_then(|()| convert::push(value, direct));
                if fits.is_err()
                    || (to.is_number() && is_code(value))
                    || direct.get(0).is_null()
                    || !direct.get(0).same(stepwise.get(0))
                {
                    count += 1;
                    examples.extend(
                        (examples.len() < EXAMPLES)
                            .then(|| {
                                merged.id(pick).map(|id| {
                                    format!("{} in {}", words::quoted(&value.to_string()), words::quoted(id))
                                })
                            })
                            .transpose()?,
                    );
                }
                converted.iter_mut().for_each(|column| column.resize(0, crate::data::State::Absent));
            }
            Ok((count, examples))
        };
        snapshot.scan([(number, info)], snapshot.gone(entity)?, &[(field, stored)])?.each(
            &KeyRange::default(),
            false,
            check,
            |(more, found)| {
                count += more;
                examples.extend(found.into_iter().take(EXAMPLES - examples.len()));
                Ok(Flow::More)
            },
        )?;
    }
    Ok((count, examples))
}
