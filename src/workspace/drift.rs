//! Accepts that a collection's columns have changed.

use std::collections::BTreeSet;

use super::{Applied, Caution, Workspace};
use crate::{
    connector::{Entry, File},
    data::{Error, Field, Result, Type, words},
    engine,
    model::names,
    parallel::Cancel,
};

/// Adds the column, or the dotted path of keys, as inference `found` it. With no file left to tell by, it is text.
fn add(fields: &mut Vec<Field>, column: &str, found: &[Field]) {
    let counterpart = |label: &str| found.iter().find(|field| field.label().eq_ignore_ascii_case(label));
    for outer in fields.iter_mut().filter(|field| !field.ty.fields().is_empty()) {
        if let Some(inner) = column.strip_prefix(outer.label()).and_then(|rest| rest.strip_prefix('.')) {
            let mut members = outer.ty.fields().to_vec();
            add(&mut members, inner, counterpart(outer.label()).map_or(&[], |field| field.ty.fields()));
            return outer.ty = outer.ty.with_fields(members);
        }
    }
    if !fields.iter().any(|field| field.label().eq_ignore_ascii_case(column)) {
        let name =
            names::unused(&names::for_field(column), |name| fields.iter().any(|field| field.name == name));
        let field = counterpart(column).cloned().unwrap_or_else(|| Field::new("", Type::String));
        fields.push(Field { alias: (name != column).then(|| column.into()), name, ..field });
    }
}

impl Workspace {
    /// Adds the new columns to the source, and stops reporting the missing ones. Also says what it did.
    pub fn accept_drift(
        &self,
        collection: &str,
        dry_run: bool,
        cancel: &Cancel,
    ) -> Result<(Applied, String)> {
        let catalog = self.catalog()?;
        let (state, number) =
            (self.status(&catalog, collection)?.state, catalog.collection_number(collection)?);
        let source = catalog
            .pipeline
            .collection(collection)?
            .source
            .clone()
            .filter(|_| !state.unknown.is_empty() || !state.missing.is_empty());
        let source =
            source.ok_or_else(|| Error::input(format!("the columns of `{collection}` match its source")))?;
        let (mut applied, mut done) =
            (Applied { catalog: catalog.clone(), ..Applied::default() }, Vec::new());
        if !state.unknown.is_empty() {
            self.check_unlocked()?;
            let known = &catalog.pipeline.schema(&source)?.fields;
            let inlet = catalog
                .pipeline
                .collection(collection)?
                .reads_files()
                .then(|| self.inlet(&catalog, collection))
                .transpose()?;
            let paths: BTreeSet<_> = state.unknown.values().collect();
            let files: Vec<File> = paths
                .into_iter()
                .filter_map(|path| inlet.as_ref()?.system.entry(path).ok()?.and_then(Entry::file))
                .collect();
            let found = match inlet.filter(|_| !files.is_empty()) {
                Some(inlet) => engine::infer(&inlet, &files, known, usize::MAX, cancel)?.fields,
                None => self.infer(&catalog, collection, known, 16, cancel)?.0.fields,
            };
            applied = self.change(Caution { force: false, dry_run }, |pipeline| {
                let fields = &mut pipeline
                    .schemas
                    .get_mut(&source)
                    .ok_or_else(|| Error::definition(format!("`{source}` has been renamed or deleted")))?
                    .fields;
                state.unknown.keys().for_each(|column| add(fields, column, &found));
                Ok(Vec::new())
            })?;
            done.push(format!(
                "`{source}` has a field for {}, to be mapped",
                words::some_of(state.unknown.keys())
            ));
        }
        done.extend(
            (!state.missing.is_empty()).then(|| format!("files may lack {}", words::some_of(&state.missing))),
        );
        if !dry_run {
            self.store.write(|transaction| {
                transaction.change_state(number, |stored| {
                    stored.unknown.retain(|column, _| !state.unknown.contains_key(column));
                    // The files from before a column came don't have it.
                    let before = |name: &str| {
                        catalog.pipeline.schemas[&source].fields.iter().any(|field| field.name == name)
                    };
                    let added = applied.catalog.pipeline.schemas[&source]
                        .fields
                        .iter()
                        .map(|field| field.name.clone())
                        .filter(|name| !before(name));
                    stored.optional.extend(state.missing.into_iter().chain(added));
                })
            })?;
        }
        Ok((applied, done.join("; ")))
    }
}
