//! The second stage: one part's parcels, new and kept, to a Parquet file for each entity.

use std::{collections::BTreeMap, io::BufRead};

use serde::{Deserialize, Serialize};

use super::{
    Connections, Gathered, Job, REJECTS, output,
    parcel::{self, Label, Writer},
};
use crate::{
    data::{Error, Result},
    engine::Tally,
    parallel::Cancel,
    query::{
        Query, Records,
        export::{self, Format, parquet},
    },
};

/// What follows the last parcel. An Arrow stream that is cut short can look whole.
const END: &str = "end";

#[derive(Default, Serialize, Deserialize)]
pub struct Folded {
    /// By entity.
    pub records: BTreeMap<String, u64>,
    pub tallies: Vec<Tally>,
}

pub fn fold(
    Job { name: job, catalog, manifest }: Job,
    connections: &Connections,
    part: usize,
    mut input: impl BufRead,
) -> Result<Folded> {
    let (output, cancel) = (connections.open_output()?, Cancel::default());
    output.open(&output::marker(&job))?.ok_or_else(|| {
        Error::input("an executor doesn't see the output's location")
            .hint("use a bucket, or a folder that every machine mounts at the same path")
    })?;
    let (mut gathered, mut folded) = (Gathered::new(catalog, manifest), Folded::default());
    output.put(&output::parcels(&job, part), |out| {
        let (mut kept, cut_short) = (Writer::new(out)?, || Error::input("the parcels were cut short"));
        if !input.fill_buf().is_ok_and(|start| start.first() == END.as_bytes().first()) {
            parcel::read(&mut input, part, |label, bytes| match label {
                Label::Tallies(tallies) => {
                    folded.tallies.extend(tallies);
                    Ok(())
                }
                label => kept.put(part, &label, bytes).and_then(|()| gathered.take(label, bytes)),
            })?;
        }
        std::io::read_to_string(&mut input).ok().filter(|rest| rest == END).ok_or_else(cut_short)?;
        kept.finish()
    })?;
    gathered.take_kept(&output, part)?;

    for (name, numbers) in
        gathered.manifest.entities.keys().filter_map(|number| gathered.catalog.entity_numbered(*number))
    {
        let records = gathered.query(name, &Query::default())?;
        let of_field = |name| gathered.notice.columns.get(numbers.fields.get(name)?).copied();
        let digits: Vec<_> =
            records.fields().iter().map(|field| of_field(&field.name).unwrap_or_default()).collect();
        let count = output.put(&output::staged(&job, name, part), |out| {
            parquet::write_with(&records, &digits, out, &cancel)
        })?;
        folded.records.insert(name.clone(), count);
    }
    let rejects = gathered.rejects();
    if rejects.rows > 0 {
        output.put(&output::staged(&job, REJECTS, part), |out| {
            export::write(&rejects, Format::Parquet, true, out, &cancel)
        })?;
    }
    Ok(folded)
}
