//! A look at a collection's rows, whether they are in files, a stream or a table.

use super::Workspace;
use crate::{
    data::{Error, Field, Result},
    engine::{self, SAMPLE_ROWS, Sample},
    format::infer::Inferred,
    model::Pipeline,
    parallel::Cancel,
    store::Catalog,
};

/// The source's name and fields, if the collection has one.
fn source<'a>(pipeline: &'a Pipeline, collection: &str) -> Result<Option<(&'a str, &'a [Field])>> {
    pipeline
        .collection(collection)?
        .source
        .as_deref()
        .map(|name| Ok((name, pipeline.schema(name)?.fields.as_slice())))
        .transpose()
}

impl Workspace {
    /// A collection's first rows, after the transforms of `route`.
    pub fn sample(
        &self,
        catalog: &Catalog,
        collection: &str,
        route: &[String],
        cancel: &Cancel,
    ) -> Result<Sample> {
        self.read_sample(catalog, collection, false, cancel)?.along(
            &catalog.pipeline,
            route,
            cancel,
            |library| self.look_up(catalog, library, cancel),
        )
    }

    /// With no source yet, or `as_found`, the rows are read by fields that are inferred on the spot.
    pub fn read_sample(
        &self,
        catalog: &Catalog,
        name: &str,
        as_found: bool,
        cancel: &Cancel,
    ) -> Result<Sample> {
        let source = source(&catalog.pipeline, name)?;
        let (known, declared) = (source.map_or(&[][..], |(_, fields)| fields), source.filter(|_| !as_found));
        if catalog.pipeline.collection(name)?.is_table() {
            return self.table(catalog, name)?.sample(declared, cancel);
        }
        if catalog.pipeline.collection(name)?.is_stream() {
            let tap = self.tap(catalog, name)?;
            let messages = Some(tap.preview(SAMPLE_ROWS)?)
                .filter(|messages| !messages.is_empty())
                .ok_or_else(|| Error::input("No messages to preview."))?;
            let fields = declared.map_or_else(
                || tap.unpacker.infer(&messages, known).map(|found| found.fields),
                |(_, fields)| Ok(fields.into()),
            )?;
            return Sample::of_messages(&tap, messages, declared.map_or(name, |(source, _)| source), &fields);
        }
        let inlet = self.inlet(catalog, name)?;
        let newest: Vec<_> =
            inlet.files_or_archived()?.into_iter().rev().take(if as_found { 1 } else { 10 }).collect();
        let fields = declared.map_or_else(
            || engine::infer(&inlet, &newest, known, 1, cancel).map(|found| found.fields),
            |(_, fields)| Ok(fields.into()),
        )?;
        Sample::of_source(&inlet, &newest, declared.map_or(name, |(source, _)| source), &fields)
    }

    /// Infers from at most `chunks` of a collection's files, and says whether that was all that there is to read.
    pub fn infer(
        &self,
        catalog: &Catalog,
        collection: &str,
        known: &[Field],
        chunks: usize,
        cancel: &Cancel,
    ) -> Result<(Inferred, bool)> {
        if catalog.pipeline.collection(collection)?.is_table() {
            let fields = self.table(catalog, collection)?.fields(cancel)?;
            return Ok((Inferred { fields, ..Inferred::default() }, true));
        }
        if catalog.pipeline.collection(collection)?.is_stream() {
            return self.tap(catalog, collection)?.infer(known).map(|inferred| (inferred, true));
        }
        let inlet = self.inlet(catalog, collection)?;
        let newest_first: Vec<_> = inlet.files_or_archived()?.into_iter().rev().collect();
        let bytes: u64 = newest_first.iter().map(|file| file.size).sum();
        // What takes no time to read whole needs no first answer.
        let chunks = if bytes < 4 << 20 && newest_first.len() < 100 { usize::MAX } else { chunks };
        engine::infer(&inlet, &newest_first, known, chunks, cancel)
            .map(|inferred| (inferred, chunks == usize::MAX))
    }
}
