//! How one collection stands, and whether it needs attention. This asks no outside system.

use std::collections::BTreeMap;

use indicatif::HumanDuration;

use super::{Workspace, alerts, from_environment};
use crate::{
    data::{Error, Field, Result, time, words},
    engine::Plan,
    model::{
        Pipeline,
        schedule::{self, EXPECT_EVERY, Schedule},
    },
    store::{Catalog, CollectionState, Concern, Live, Progress, Run, RunState, Snapshot, Switch},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CollectionStatus {
    pub running: Option<Progress>,
    pub last_run: Option<Run>,
    /// The last run that loaded any file.
    pub last_load: Option<Run>,
    /// Those of its files as they are now, and not of earlier versions.
    pub rejects: u64,
    pub state: CollectionState,
    pub is_stream: bool,
    /// Its schedule as it was written, if it has one.
    pub schedule: Option<String>,
    /// When its schedule is next due, unless it is paused. A time in the past was missed.
    pub next_run: Option<i64>,
    /// When it counts as late, unless data arrives before.
    pub deadline: Option<i64>,
    /// What needs attention. The words for each hold no values from rows, since alerts carry them away.
    pub concerns: BTreeMap<Concern, String>,
    /// The webhooks that have yet to take an alert.
    pub unalerted: Vec<String>,
}

impl CollectionStatus {
    pub fn is_paused(&self) -> bool {
        self.state.switch == Some(Switch::Paused)
    }

    /// The most pressing thing, in a word.
    pub fn word(&self) -> &'static str {
        match self.concerns.keys().next() {
            _ if self.live().is_some_and(|live| live.trouble.is_some()) => "reconnecting",
            _ if self.running.is_some() => "running",
            Some(concern) => concern.word(),
            None if self.is_stream => "inactive",
            None if self.is_overdue() => "overdue",
            None if self.is_paused() && self.schedule.is_some() => "paused",
            None if self.state.synced.as_ref().is_some_and(|synced| synced.awaiting > 0) => "waiting",
            None if self.last_run.is_none() && self.state.synced.is_none() => "new",
            None if self.state.arrived.is_none() => "empty",
            None => "ok",
        }
    }

    pub fn live(&self) -> Option<&Live> {
        self.running.as_ref()?.live.as_ref()
    }

    /// Whether its schedule was being served, and nothing has taken its last time.
    pub fn is_overdue(&self) -> bool {
        self.running.is_none() && self.next_run.is_some_and(|due| due < time::now() - 60 * time::SECOND)
    }

    /// Whether it can be started and paused.
    pub fn has_switch(&self) -> bool {
        self.is_stream || self.schedule.is_some()
    }

    pub fn mode(&self) -> String {
        if self.is_stream && (self.running.is_some() || self.state.switch == Some(Switch::Started)) {
            return "On Arrival".into();
        }
        self.schedule.as_ref().map_or("Manual".into(), |text| {
            format!("{text}{}", if self.is_paused() { " (paused)" } else { "" })
        })
    }
}

/// Whether a column, or a dotted path of keys, has a field.
fn is_declared(fields: &[Field], column: &str) -> bool {
    let leads = |field: &Field| {
        let inner = column.strip_prefix(field.label()).and_then(|rest| rest.strip_prefix('.'));
        inner.is_some_and(|inner| field.ty.fields().is_empty() || is_declared(field.ty.fields(), inner))
    };
    fields.iter().any(|field| {
        field.spellings().any(|name| name.trim().eq_ignore_ascii_case(column.trim())) || leads(field)
    })
}

/// Leaves in `state` only the drift that the definitions and the user have not dealt with.
fn settle_drift(state: &mut CollectionState, pipeline: &Pipeline, collection: &str) {
    let source =
        pipeline.collections[collection].source.as_ref().and_then(|source| pipeline.schemas.get(source));
    let fields = source.map_or(&[][..], |source| &source.fields);
    state.unknown.retain(|column, _| !is_declared(fields, column));
    state
        .missing
        .retain(|name| !state.optional.contains(name) && fields.iter().any(|field| field.name == *name));
}

fn failure(status: &CollectionStatus) -> Option<String> {
    let (synced, run) = (status.state.synced.as_ref(), status.last_run.as_ref());
    let files = synced.filter(|synced| synced.failed > 0).map(|synced| {
        let example = synced.first_failed.as_ref().map(|path| {
            format!(
                ": `{path}`{}",
                if synced.failed > 1 { format!(" and {} more", synced.failed - 1) } else { String::new() }
            )
        });
        format!("{} could not be loaded{}", words::count(synced.failed, "file"), example.unwrap_or_default())
    });
    let interrupted = run
        .filter(|run| run.state == RunState::Interrupted)
        .map(|run| format!("run {} was interrupted", run.number));
    synced
        .and_then(|synced| synced.error.clone())
        .or(run.and_then(|run| run.error.clone()))
        .or(interrupted)
        .or(files)
}

fn drift(state: &CollectionState) -> Option<String> {
    let new = (!state.unknown.is_empty())
        .then(|| format!("the source has no field for {}", words::some_of(state.unknown.keys())));
    let gone = (!state.missing.is_empty())
        .then(|| format!("a file has no column for {}", words::some_of(&state.missing)));
    new.into_iter().chain(gone).reduce(|new, gone| format!("{new}, and {gone}"))
}

impl Workspace {
    pub fn status(&self, catalog: &Catalog, name: &str) -> Result<CollectionStatus> {
        self.status_in(&self.store.read()?, catalog, name)
    }

    pub(super) fn status_in(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        name: &str,
    ) -> Result<CollectionStatus> {
        let (number, now) = (catalog.collection_number(name)?, time::now());
        let mut status = CollectionStatus {
            running: self.store.progress(number),
            last_run: self.settled(snapshot.last_run(number, false)?.into_iter().collect())?.pop(),
            last_load: snapshot.last_run(number, true)?,
            state: snapshot.state(number)?,
            is_stream: catalog.pipeline.collection(name)?.is_stream(),
            ..CollectionStatus::default()
        };
        for (load, count) in snapshot.waiting(number)? {
            status.rejects += if snapshot.is_current(load)? { count } else { 0 };
        }
        settle_drift(&mut status.state, &catalog.pipeline, name);

        // Only these are resolved, so that a variable which a run needs and this process lacks hides nothing.
        let mut settings = catalog.pipeline.collections[name].settings.clone();
        settings.0.retain(|key, _| {
            [schedule::SCHEDULE.key, schedule::ZONE.key, EXPECT_EVERY.key].contains(&key.as_str())
        });
        let timing = from_environment(&settings).and_then(|settings| {
            Ok((Schedule::of(&settings)?, settings.parsed(EXPECT_EVERY.key, schedule::period)?))
        });
        let (schedule, period) = timing.clone().unwrap_or_default();
        if let Some(schedule) = schedule {
            let served = status
                .state
                .served
                .as_ref()
                .filter(|(text, _)| *text == schedule.text)
                .map_or(now, |(_, time)| now.min(*time));
            (status.next_run, status.schedule) =
                (schedule.after(served).next().filter(|_| !status.is_paused()), Some(schedule.text.clone()));
        }
        let since = status.state.arrived.unwrap_or(status.state.added);
        status.deadline = period.map(|period| since + period).filter(|_| !status.is_paused());

        let lateness = || {
            format!(
                "nothing has arrived for {}",
                HumanDuration(std::time::Duration::from_micros((now - since).unsigned_abs()))
            )
        };
        let concerns = [
            (Concern::Stopped, status.state.stopped.clone()),
            (
                Concern::Failure,
                timing.err().or_else(|| failure(&status)).filter(|_| status.state.stopped.is_none()),
            ),
            (Concern::Late, status.deadline.filter(|deadline| *deadline <= now).map(|_| lateness())),
            (
                Concern::Rejects,
                (status.rejects > 0)
                    .then(|| format!("{} waiting for a fix", words::count(status.rejects, "reject"))),
            ),
            (Concern::Drift, drift(&status.state)),
        ];
        status.concerns =
            concerns.into_iter().filter_map(|(concern, words)| Some((concern, words?))).collect();
        status.unalerted =
            alerts::uninformed(catalog, &status).into_iter().map(|(name, _)| name.clone()).collect();
        Ok(status)
    }

    /// Starts or pauses a schedule or a stream. A stream first stores what it has in hand.
    pub fn switch(&self, collection: &str, switch: Switch) -> Result<CollectionStatus> {
        let catalog = self.catalog()?;
        let (number, definition) =
            (catalog.collection_number(collection)?, catalog.pipeline.collection(collection)?);
        if !definition.is_stream() && definition.settings.get(schedule::SCHEDULE.key).is_none() {
            return Err(Error::definition(format!("collection `{collection}` has no schedule"))
                .hint("give it a `schedule`, or run it by hand"));
        }
        (switch == Switch::Started).then(|| Plan::compile(&catalog.pipeline, collection)).transpose()?;
        self.store.write(|transaction| {
            transaction.change_state(number, |state| {
                state.switch = Some(switch);
                state.stopped.take_if(|_| switch == Switch::Started);
            })
        })?;
        if definition.is_stream() && switch == Switch::Paused {
            self.store.ask_to_stop(number)?;
        }
        self.status(&catalog, collection)
    }
}
