//! Running collections on Spark, and opening the result.

use std::{
    collections::{BTreeMap, HashMap},
    time::Instant,
};

use super::{Workspace, from_environment, locate, secrets};
use crate::{
    cluster::{self, Connections, Folded, Gathered, Input, Job, Manifest, Output, REJECTS},
    connector,
    data::{Error, Kind, Result, time, words},
    engine::{self, FileState, LOADS_PER_FILE, Plan, Request, Spark, Tally},
    model::{Collection, Pipeline, Settings, System},
    parallel::Cancel,
    store::{Catalog, Progress, Run},
};

/// A file that has been touched is read here to compare it, if it is no larger than this.
const COMPARE_BYTES: u64 = 64 << 20;
/// View Data fetches parts until it has this much.
const VIEWED_BYTES: u64 = 1 << 30;

fn supported(pipeline: &Pipeline, name: &str) -> Result<Plan> {
    let own: &Collection = pipeline.collection(name)?;
    let plan = Plan::compile(pipeline, name)?;
    let lacks = [
        (own.is_stream(), "streams"),
        (own.is_table(), "tables"),
        (own.holds_documents(), "documents"),
        (pipeline.feed(name).any(|(_, each)| each.snapshot().is_some()), "snapshots"),
        (own.settings.get("archive").is_some(), "archiving"),
        (plan.library.wanted().next().is_some(), "look-ups"),
        (plan.entities.contains_key(REJECTS), "an entity with the name of the rejects' folder"),
    ];
    match lacks.into_iter().find(|(applies, _)| *applies) {
        Some((_, what)) => {
            Err(Error::definition(format!("`{name}` cannot run on Spark, which doesn't support {what}"))
                .hint("run it without --engine"))
        }
        None => Ok(plan),
    }
}

/// One collection's share of a job.
struct Member {
    run: Run,
    mapping: u64,
    tolerance: f64,
}

impl Workspace {
    fn connection(&self, system: &System) -> Result<(String, Settings)> {
        self.settings_of(system).map(|(connector, settings)| (connector.kind.into(), settings))
    }

    /// A location is `SYSTEM:PATH`, or a folder on this machine.
    fn connections(
        &self,
        pipeline: &Pipeline,
        collections: &[String],
        location: &str,
    ) -> Result<Connections> {
        let output = match location.split_once(':') {
            Some((system, path)) if !path.starts_with("//") => (
                self.connection(pipeline.system(system)?)?,
                connector::clean(path).map_err(Error::definition)?,
            ),
            Some(_) => {
                return Err(Error::new(Kind::Usage, "the output is no URL")
                    .hint("write SYSTEM:PATH, with a system that has the bucket"));
            }
            None => {
                let (folder, mut settings) = (locate(&self.folder, location)?, Settings::default());
                settings.set("root", &folder.parent().unwrap_or(&folder).to_string_lossy());
                (("folder".into(), settings), folder.file_name().unwrap_or_default().to_string_lossy().into())
            }
        };
        let of_collection = |name: &String| {
            let own = pipeline.collection(name)?;
            let settings = from_environment(&own.settings).map_err(Error::definition)?;
            Ok((name.clone(), (self.connection(pipeline.system(&own.system)?)?, settings)))
        };
        Ok(Connections { collections: collections.iter().map(of_collection).collect::<Result<_>>()?, output })
    }

    fn manifest_of(&self, catalog: &Catalog, output: &Output) -> Result<Option<Manifest>> {
        let (manifest, snapshot) = (output.manifest()?, self.store.read()?);
        let added = |number| {
            catalog.collection_name(number).and(snapshot.state(number).ok()).map(|state| state.added)
        };
        manifest.iter().try_for_each(|manifest| manifest.check(added)).map(|()| manifest)
    }

    /// One job for all of the collections, which gives a run for each. An error means that none started.
    pub fn run_on_spark(
        &self,
        collections: &[String],
        spark: &Spark,
        request: &Request,
        cancel: &Cancel,
        show: &(dyn Fn(Progress) + Sync),
    ) -> Result<Vec<Run>> {
        let (mut catalog, started) = (self.catalog()?, Instant::now());
        let plans =
            collections.iter().map(|name| supported(&catalog.pipeline, name)).collect::<Result<Vec<_>>>()?;
        let lease = |name: &String| self.store.lease_to_run(catalog.collection_number(name)?, name);
        let leases = collections.iter().map(lease).collect::<Result<Vec<_>>>()?;
        let connections = self.connections(&catalog.pipeline, collections, &spark.output)?;
        let output = connections.open_output()?;
        let before = self.manifest_of(&catalog, &output)?;
        let (manifest, inputs, mut members) =
            self.plan_job(&catalog, collections.iter().zip(&plans), request, &output, before.clone())?;
        self.store.write(|transaction| {
            members.iter_mut().try_for_each(|member| {
                member.run.output = Some(spark.output.clone());
                transaction.begin_run(&mut member.run, 0, &catalog)
            })
        })?;

        let (total_bytes, numbers): (u64, Vec<_>) = (
            inputs.iter().map(|input| input.file.size).sum(),
            members.iter().map(|member| member.run.number).collect(),
        );
        let progress = |done: f64| {
            let progress = Progress {
                bytes: (done * total_bytes as f64) as u64,
                total_bytes,
                seconds: started.elapsed().as_secs_f64(),
                ..Progress::default()
            };
            leases
                .iter()
                .zip(&numbers)
                .for_each(|(lease, &run)| lease.report(&Progress { run, ..progress.clone() }));
            show(progress);
            !cancel.is_cancelled() && !leases.iter().any(|lease| lease.asked_to_stop())
        };
        secrets::hide(&mut catalog.pipeline);
        let mut job = Job { name: format!("job-{}", time::now()), catalog, manifest };
        let ledgers = std::mem::take(&mut job.manifest.ledgers);
        let mut perform = || {
            if inputs.is_empty()
                && before.as_ref().is_none_or(|before| before.published == Some(job.catalog.revision))
            {
                return Ok(());
            }
            let log = self.store.folder().join("spark.log");
            let folded = output
                .begin(&job.name)
                .and_then(|()| cluster::submit(spark, &job, &inputs, &connections, &log, &progress));
            let mut manifest = job.manifest.clone();
            manifest.ledgers.clone_from(&ledgers);
            let records = folded
                .and_then(|folded| account(folded, &inputs, &mut members, &mut manifest))
                .and_then(|records| {
                    (output.manifest()? == before).then_some(records).ok_or_else(|| {
                        Error::new(Kind::Conflict, "another job has written to the output meanwhile")
                            .hint("run again")
                    })
                });
            let records = records.inspect_err(|_| drop(output.abandon(&job.name)))?;
            let folders: Vec<_> = records.keys().map(String::as_str).chain([REJECTS]).collect();
            output.publish(&job.name, manifest, &folders, job.catalog.revision)?;
            let notes = records.iter().map(|(name, count)| {
                format!("`{name}` has {} in {}", words::count(*count, "record"), spark.output)
            });
            members.last_mut().into_iter().for_each(|last| last.run.notes.extend(notes.clone()));
            Ok(())
        };
        let outcome = perform();
        let mut runs: Vec<Run> = members.into_iter().map(|member| member.run).collect();
        runs.iter_mut().for_each(|run| run.conclude(outcome.clone()));
        self.store
            .write(|transaction| runs.iter().try_for_each(|run| transaction.end_run(run)))
            .map(|()| runs)
    }

    fn plan_job<'a>(
        &self,
        catalog: &Catalog,
        collections: impl Iterator<Item = (&'a String, &'a Plan)>,
        request: &Request,
        output: &Output,
        before: Option<Manifest>,
    ) -> Result<(Manifest, Vec<Input>, Vec<Member>)> {
        let (mut members, mut chosen) = (Vec::new(), Vec::new());
        for (name, plan) in collections {
            let (inlet, mut run) = (self.inlet(catalog, name)?, plan.new_run(catalog, name, request)?);
            let ledger = || {
                Ok(before
                    .as_ref()
                    .and_then(|before| before.ledgers.get(&run.collection).cloned())
                    .unwrap_or_default())
            };
            let (mut files, mapping) =
                (engine::survey(&inlet, ledger, COMPARE_BYTES)?, engine::fingerprint(plan, catalog, name)?);
            if files.iter().any(|status| Output::is_manifest(&status.file.path)) {
                return Err(Error::definition(format!("`{name}` would read an output of Spark"))
                    .hint("keep that outside its path"));
            }
            let stale = files.iter().filter(|status| status.is_stale(mapping) && !request.reprocess).count();
            run.warnings.extend((stale > 0).then(|| {
                format!(
                    "the mapping has changed since {} loaded; --reprocess reads them again",
                    words::count(stale, "file")
                )
            }));
            files.retain(|status| {
                status.state.is_pending() || (request.reprocess && status.state == FileState::Loaded)
            });
            run.notes.extend(files.is_empty().then(|| "no file is new or changed".into()));
            chosen.push((name, plan, run.collection, files));
            members.push(Member { run, mapping, tolerance: inlet.tolerance });
        }
        let bytes = chosen.iter().flat_map(|(.., files)| files).map(|status| status.file.size).sum();
        let (mut manifest, mut inputs) = (before.unwrap_or_else(|| Manifest::new(bytes)), Vec::new());
        for (name, plan, number, files) in chosen {
            let is_new =
                |entity: &&String| !manifest.entities.contains_key(&catalog.entities[*entity].number);
            plan.entities.keys().filter(is_new).try_for_each(|entity| output.claim(entity))?;
            manifest.admit(catalog, plan)?;
            manifest.collections.insert(number, self.store.read()?.state(number)?.added);
            for status in &files {
                inputs.push(manifest.add(catalog, plan, name, status)?);
            }
        }
        Ok((manifest, inputs, members))
    }

    /// The first parts of an output, and how many those are.
    pub fn spark_result(&self, location: &str, cancel: &Cancel) -> Result<(Gathered, usize)> {
        let catalog = self.catalog()?;
        let output = self.connections(&catalog.pipeline, &[], location)?.open_output()?;
        let manifest = self
            .manifest_of(&catalog, &output)?
            .ok_or_else(|| Error::input(format!("there is no output in {location}")))?;
        let (mut gathered, mut parts) = (Gathered::new(catalog, manifest), 0);
        while parts < gathered.manifest.parts && gathered.bytes < VIEWED_BYTES {
            cancel.check().and_then(|()| gathered.take_kept(&output, parts))?;
            parts += 1;
        }
        Ok((gathered, parts))
    }
}

/// Adds up each file's shares, and notes the file in its run and in the manifest. Gives each entity's records.
fn account(
    parts: Vec<Folded>,
    inputs: &[Input],
    members: &mut [Member],
    manifest: &mut Manifest,
) -> Result<BTreeMap<String, u64>> {
    let (mut records, mut tallies) = (BTreeMap::<String, u64>::new(), HashMap::<u64, Tally>::new());
    for folded in parts {
        folded.records.into_iter().for_each(|(entity, count)| *records.entry(entity).or_default() += count);
        folded.tallies.into_iter().for_each(|share| tallies.entry(share.load).or_default().absorb(share));
    }
    let mut runs: Vec<Run> = members.iter().map(|member| member.run.clone()).collect();
    for input in inputs {
        let within = |error: Error| error.within(format!("cannot load {}", input.file.path));
        let readings: Vec<_> =
            (input.load..input.load + LOADS_PER_FILE).filter_map(|load| tallies.get(&load)).collect();
        let [tally] = readings[..] else {
            return Err(within(Error::input("its tasks didn't read it alike")));
        };
        let at = members
            .iter()
            .position(|member| member.run.name == input.collection)
            .expect("an input has its collection");
        tally.check_tolerance(members[at].tolerance).map_err(within)?;
        tally.add_to(&mut runs[at], &input.file.path);
        manifest.note(input, tally, members[at].mapping);
    }
    members.iter_mut().zip(runs).for_each(|(member, run)| member.run = run);
    Ok(records)
}
