//! The rows that are waiting for a fix: listing, correcting, replaying and dismissing them.

use std::{collections::HashMap, path::Path};

use xxhash_rust::xxh3::xxh3_64;

use super::{Workspace, from_environment};
use crate::{
    data::{Error, Reject, Result, Type, Value, words},
    engine::{self, Plan, Request, Reread, Rereader, Sample},
    format::{self, Options},
    parallel::{Cancel, Flow},
    query::{
        Table,
        export::{self, Format},
    },
    store::{Catalog, Run},
};

#[derive(Clone, Debug)]
pub struct WaitingReject {
    pub collection: String,
    pub load: u64,
    pub run: u64,
    pub path: String,
    /// Whether a later version of its file has been loaded since.
    pub outdated: bool,
    pub reject: Reject,
}

/// The rejects that have failed in the same way.
#[derive(Clone, Debug)]
pub struct Cause {
    pub key: String,
    pub text: String,
    pub count: u64,
    pub first: WaitingReject,
}

/// Some of a collection's rejects, by their own keys or by those of their causes. With none, it is all of them.
#[derive(Clone, Debug, Default)]
pub struct Chosen(pub Vec<String>);

fn cause_key(reject: &Reject) -> String {
    format!("c{:06x}", xxh3_64(reject.cause().as_bytes()) >> 40)
}

impl Chosen {
    pub fn has(&self, load: u64, reject: &Reject) -> bool {
        self.0.is_empty() || self.0.iter().any(|key| Self::names(key, load, reject))
    }

    fn names(key: &str, load: u64, reject: &Reject) -> bool {
        match key.split_once(':') {
            Some((of, row)) => of.parse() == Ok(load) && row.parse() == Ok(reject.row),
            None => key == cause_key(reject),
        }
    }
}

impl WaitingReject {
    pub fn key(&self) -> String {
        format!("{}:{}", self.load, self.reject.row)
    }

    pub fn cause_key(&self) -> String {
        cause_key(&self.reject)
    }

    /// Its file, for a person to read.
    pub fn file(&self) -> String {
        format!("{}{}", self.path, if self.outdated { " (an earlier version)" } else { "" })
    }

    /// As they are shown and exported.
    pub fn table(rejects: &[Self]) -> Table {
        let fields = ["at", "field", "reason", "file", "node", "row", "key"].map(|name| (name, Type::String));
        Table::of(fields, rejects, |waiting, put| {
            let (reject, file, key) = (&waiting.reject, waiting.file(), waiting.key());
            let field = Some(reject.field.as_str())
                .filter(|field| !field.is_empty())
                .map_or(Value::Null, Value::Text);
            let place =
                format!("{}{}", reject.place(), if reject.original.is_some() { ", corrected" } else { "" });
            let [place, reason, file, node, row, key] =
                [&place, &reject.reason, &file, &reject.node, &reject.raw, &key]
                    .map(|text| Value::Text(text));
            put([place, field, reason, file, node, row, key]);
        })
    }
}

impl Workspace {
    /// Hands over the waiting rejects of one collection or of all, file by file.
    pub fn rejects(
        &self,
        collection: Option<&str>,
        chosen: &Chosen,
        mut take: impl FnMut(WaitingReject) -> Result<Flow>,
    ) -> Result<()> {
        let snapshot = self.store.read()?;
        let catalog = snapshot.catalog()?;
        for name in collection.map_or_else(
            || catalog.pipeline.collections.keys().map(String::as_str).collect(),
            |name| vec![name],
        ) {
            let number = catalog.collection_number(name)?;
            for (load, _) in snapshot.waiting(number)? {
                let (origin, outdated) =
                    (snapshot.load(load)?.unwrap_or_default(), !snapshot.is_current(load)?);
                let waiting = |reject| WaitingReject {
                    collection: name.into(),
                    load,
                    run: origin.run,
                    path: origin.path.clone(),
                    outdated,
                    reject,
                };
                let flow = snapshot.rejects(number, load, |pack| {
                    let pack =
                        pack.into_iter().filter(|reject| !reject.is_settled && chosen.has(load, reject));
                    pack.map(|reject| take(waiting(reject)))
                        .find(|flow| !matches!(flow, Ok(Flow::More)))
                        .unwrap_or(Ok(Flow::More))
                })?;
                if flow == Flow::Enough {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// As CSV or JSON Lines, by the file's name. Says how many there were.
    pub fn export_rejects(&self, collection: Option<&str>, chosen: &Chosen, path: &Path) -> Result<u64> {
        let format = Format::of_name(path)
            .ok()
            .filter(|format| format.is_text())
            .ok_or_else(|| Error::input("end the file's name in .csv or .jsonl"))?;
        export::replace_file(path, |out| {
            let (mut count, mut put) = (0, |(text, ..): (String, usize, u64)| {
                out.write_all(text.as_bytes()).map_err(|cause| Error::io("cannot write the rejects", &cause))
            });
            put(export::header(&WaitingReject::table(&[]).fields, format, false))?;
            let mut pending = Vec::new();
            self.rejects(collection, chosen, |waiting| {
                count += 1;
                pending.push(waiting);
                let full =
                    (pending.len() == 1_000).then(|| WaitingReject::table(&std::mem::take(&mut pending)));
                full.map_or(Ok(()), |table| put(export::render(&table, format, false))).map(|()| Flow::More)
            })?;
            put(export::render(&WaitingReject::table(&pending), format, false)).map(|()| count)
        })
    }

    /// The commonest first.
    pub fn causes(&self, collection: Option<&str>) -> Result<Vec<Cause>> {
        let mut causes = HashMap::<_, Cause>::new();
        self.rejects(collection, &Chosen::default(), |first| {
            let text = first.reject.cause();
            causes
                .entry((first.collection.clone(), text.clone()))
                .or_insert_with(|| Cause { key: first.cause_key(), text, count: 0, first })
                .count += 1;
            Ok(Flow::More)
        })?;
        let mut causes: Vec<_> = causes.into_values().collect();
        causes
            .sort_by_key(|cause| (std::cmp::Reverse(cause.count), cause.first.load, cause.first.reject.row));
        Ok(causes)
    }

    /// The first of them. It fails unless each key names one that is waiting.
    pub fn first_chosen(&self, collection: Option<&str>, chosen: &Chosen) -> Result<Option<WaitingReject>> {
        let (mut left, mut first, mut known) = (chosen.0.clone(), None, Vec::new());
        self.rejects(collection, &Chosen::default(), |waiting| {
            left.retain(|key| !Chosen::names(key, waiting.load, &waiting.reject));
            known.extend(
                (known.len() < 10_000).then(|| [waiting.key(), waiting.cause_key()]).into_iter().flatten(),
            );
            first = first.take().or(chosen.has(waiting.load, &waiting.reject).then_some(waiting));
            Ok(if left.is_empty() { Flow::Enough } else { Flow::More })
        })?;
        let unknown = |key: &String| {
            Error::input(words::no_such("waiting reject or cause", key, known.iter().map(String::as_str)))
                .hint("`braid rejects` lists them")
        };
        left.first().map(unknown).map_or(Ok(first), Err)
    }

    pub(super) fn rereader(&self, catalog: &Catalog, name: &str) -> Result<Rereader> {
        let mut settings = catalog.pipeline.collection(name)?.settings.clone();
        settings.0.retain(|key, _| format::SETTINGS.iter().any(|setting| setting.key == key));
        let options = from_environment(&settings)
            .and_then(|settings| Options::from_settings(&settings))
            .map_err(Error::definition)?;
        Ok(Rereader {
            name: name.into(),
            first_name: catalog.first_name(name).into(),
            options,
            documents: None,
        })
    }

    pub fn replay(
        &self,
        collection: &str,
        chosen: &Chosen,
        request: &Request,
        cancel: &Cancel,
    ) -> Result<Run> {
        self.first_chosen(Some(collection), chosen)?
            .ok_or_else(|| Error::input(format!("`{collection}` has no rejects waiting")))?;
        let catalog = self.catalog()?;
        let mut run = engine::replay(
            &self.store,
            &catalog,
            &Rereader {
                documents: self.extraction(&catalog.pipeline, collection, request.dry_run, cancel)?,
                ..self.rereader(&catalog, collection)?
            },
            request,
            |load, reject| chosen.has(load, reject),
            cancel,
        )?;
        run.warnings.extend(
            (!request.dry_run)
                .then(|| self.alert(&catalog, collection).err())
                .flatten()
                .map(|error| error.to_string()),
        );
        Ok(run)
    }

    /// Removes rejects for good, and says how many.
    pub fn dismiss(&self, collection: &str, chosen: &Chosen, dry_run: bool) -> Result<u64> {
        self.first_chosen(Some(collection), chosen)?;
        let (catalog, mut count) = (self.catalog()?, 0);
        let number = catalog.collection_number(collection)?;
        let dismiss = |transaction: &crate::store::Transaction| {
            let mut runs = std::collections::BTreeSet::new();
            for (load, _) in transaction.waiting(number)? {
                let before = count;
                transaction.change_rejects(number, load, |pack| {
                    count += pack
                        .extract_if(.., |reject| !reject.is_settled && chosen.has(load, reject))
                        .count() as u64;
                    Ok(())
                })?;
                runs.extend(transaction.load(load)?.filter(|_| count > before).map(|load| load.run));
            }
            // Their runs and replays would go on quoting them.
            let mut quoting = Vec::new();
            transaction.runs_of(number, |run| {
                let is_last = runs.first().is_none_or(|first| run.number <= *first);
                quoting.extend((run.is_replay || runs.contains(&run.number)).then_some(run));
                if is_last { Flow::Enough } else { Flow::More }
            })?;
            quoting.into_iter().try_for_each(|run| transaction.put_run(&Run { first_reject: None, ..run }))
        };
        if dry_run { self.store.rehearse(dismiss) } else { self.store.write(dismiss) }?;
        // An alert that cannot be sent shows in the status, and is tried again.
        let _ = (!dry_run).then(|| self.alert(&catalog, collection));
        Ok(count)
    }

    /// Gives one reject another text, which is what a replay then reads.
    pub fn correct(&self, collection: &str, key: &str, text: &str) -> Result<()> {
        let one = self
            .first_chosen(Some(collection), &Chosen(vec![key.into()]))?
            .filter(|waiting| waiting.key() == key);
        let one = one.ok_or_else(|| {
            Error::input(format!("`{key}` is a cause, and one reject is corrected at a time"))
        })?;
        let number = self.catalog()?.collection_number(collection)?;
        let _lease = self.store.lease_to_run(number, collection)?;
        self.store.write(|transaction| {
            transaction.change_rejects(number, one.load, |pack| {
                for reject in pack.iter_mut().filter(|reject| reject.row == one.reject.row) {
                    let before =
                        std::mem::replace(&mut reject.raw, text.trim_end_matches(['\r', '\n']).into());
                    (reject.original, reject.replayed) = (
                        reject.original.take().or(Some(before)).filter(|original| *original != reject.raw),
                        None,
                    );
                }
                Ok(())
            })
        })
    }

    /// The transform that a reject failed in or on the way out of, and the row as it comes to that.
    pub fn reject_in_transform(
        &self,
        catalog: &Catalog,
        waiting: &WaitingReject,
        cancel: &Cancel,
    ) -> Result<(String, Sample)> {
        let (pipeline, node) = (&catalog.pipeline, &waiting.reject.node);
        let plan = Plan::compile(pipeline, &waiting.collection)?;
        let is_it = |name: &String| name == node || pipeline.transforms[name].to == *node;
        let found = plan.routes.iter().find_map(|route| Some(&route[..=route.iter().position(is_it)?]));
        let (transform, before) =
            found.unwrap_or(&plan.routes[0][..1]).split_last().expect("a route has a transform");
        let (load, reader) = (
            self.store.read()?.load(waiting.load)?.unwrap_or_default(),
            self.rereader(catalog, &waiting.collection)?,
        );
        let sample = Sample::of_rejects(
            &reader,
            Reread::of(&load, std::slice::from_ref(&waiting.reject)),
            &plan.source,
            &plan.declared,
        );
        Ok((
            transform.clone(),
            sample.along(pipeline, before, cancel, |library| self.look_up(catalog, library, cancel))?,
        ))
    }
}
