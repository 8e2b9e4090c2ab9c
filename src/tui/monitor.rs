//! Keeps the studio's picture of the workspace current, whichever process changes it.

use std::{
    collections::{BTreeSet, HashMap},
    thread,
    time::Duration,
};

use notify::{RecursiveMode, Watcher};

use super::{
    context::{Context, Message, Slot, Tone},
    work::Serving,
};
use crate::{
    data::{Result, time},
    engine,
    parallel::Cancel,
    store::{Catalog, RunState, Synced},
    workspace::{CollectionFiles, CollectionStatus, Overview, Workspace},
};

/// Changes come in bursts, which one look should cover.
const SETTLE: Duration = Duration::from_millis(40);
/// A stream never ends, and each look at it has its entities counted again.
const WHILE_STREAMING: Duration = Duration::from_millis(500);
/// The canvas reads a touched file of up to this size, to tell whether it is new.
const COMPARE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileCounts {
    pub present: u64,
    pub pending: u64,
    pub failed: u64,
    pub stale: usize,
    pub unfinished: bool,
    pub rows: u64,
}

impl FileCounts {
    pub fn of(files: &CollectionFiles) -> Self {
        let Synced { files: present, awaiting: pending, failed, .. } = engine::summary(&files.files);
        Self {
            present,
            pending,
            failed,
            stale: files.stale,
            unfinished: files.unfinished,
            rows: files
                .files
                .iter()
                .filter_map(|status| status.entry.loaded.as_ref())
                .filter(|loaded| !loaded.is_undone)
                .map(|loaded| loaded.counts.loaded)
                .sum(),
        }
    }
}

#[derive(Default)]
pub struct Monitor {
    pub overview: Overview,
    /// False until the first look has come back.
    pub is_known: bool,
    pub files: HashMap<String, Result<FileCounts>>,
    pub records: HashMap<String, u64>,
    /// Goes up whenever any of the above changes.
    pub generation: u64,
    /// The runs that this studio started, by collection.
    pub own_runs: HashMap<String, Cancel>,
    /// The syncs that the user asked for.
    pub(super) syncs: HashMap<String, Slot>,
    pub(super) serving: Option<Serving>,
    /// When each of `files` was listed.
    listed_at: HashMap<String, i64>,
    /// Wakes the studio when a schedule falls due or data becomes late, which changes no file.
    alarm: Option<tokio::task::JoinHandle<()>>,
    looking: bool,
    look_again: bool,
    listings: Backlog,
    countings: Backlog,
    /// The watcher, and whether the store was there when it was set up.
    watcher: Option<(notify::RecommendedWatcher, bool)>,
}

/// Names that wait for one background job, so that hundreds of nodes start no more than one does,
/// and an older answer never comes after a newer.
#[derive(Default)]
struct Backlog {
    waiting: BTreeSet<String>,
    in_hand: BTreeSet<String>,
    slot: Slot,
}

impl Monitor {
    pub fn awaits_listing(&self, collection: &str) -> bool {
        self.listings.waiting.contains(collection)
    }

    pub fn is_listing(&self, collection: &str) -> bool {
        (self.listings.slot.is_busy() && self.listings.in_hand.contains(collection))
            || self.syncs.get(collection).is_some_and(Slot::is_busy)
    }

    /// Whether quitting would cancel a run.
    pub fn has_runs(&self) -> bool {
        !self.own_runs.is_empty() || self.serving.as_ref().is_some_and(|serving| serving.0.is_running())
    }

    fn keep_listing(&mut self, collection: String, counts: Result<FileCounts>) {
        self.listed_at.insert(collection.clone(), time::now());
        self.files.insert(collection, counts);
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.own_runs.values().for_each(Cancel::cancel);
    }
}

impl Context {
    /// Reads the workspace's state again, after `delay`.
    fn look(&mut self, delay: Duration) {
        if std::mem::replace(&mut self.monitor.looking, true) {
            self.monitor.look_again = true;
            return;
        }
        let look = move |workspace: &Workspace| {
            thread::sleep(delay);
            (workspace.exists(), workspace.overview())
        };
        self.spawn(look, |(exists, overview), context| {
            context.monitor.looking = false;
            let newly_watched = context.watch(exists);
            match overview {
                // A save made meanwhile has already brought newer definitions.
                Ok(overview)
                    if overview.catalog.revision < context.catalog().revision
                        && context.monitor.look_again => {}
                Ok(overview) => context.adopt(overview),
                Err(error) => context.say(Tone::Bad, error),
            }
            // A run whose process dies changes no file, so only looking can tell.
            let running: Vec<_> = context
                .monitor
                .overview
                .collections
                .values()
                .filter(|status| status.running.is_some())
                .map(|status| status.is_stream)
                .chain(
                    context
                        .monitor
                        .overview
                        .deliveries
                        .values()
                        .flat_map(|status| &status.running)
                        .map(|_| true),
                )
                .collect();
            if std::mem::take(&mut context.monitor.look_again) || !running.is_empty() || newly_watched {
                context.look(match running.as_slice() {
                    [] => SETTLE,
                    _ if running.contains(&false) => 2 * SETTLE,
                    _ => WHILE_STREAMING,
                });
            }
        });
    }

    pub fn refresh(&mut self) {
        self.look(if self.monitor.is_known { SETTLE } else { Duration::ZERO });
    }

    /// Watches the store's folder, or the workspace's until there is one. True if it began to.
    fn watch(&mut self, exists: bool) -> bool {
        let exists = exists || self.workspace.store_folder().exists();
        if self.monitor.watcher.as_ref().is_some_and(|(_, watched)| *watched == exists) {
            return false;
        }
        let messages = self.messages.clone();
        let notice = move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| !event.kind.is_access()) {
                let _ = messages.send(Message::Changed);
            }
        };
        let (folder, mode) = match exists {
            true => (self.workspace.store_folder(), RecursiveMode::Recursive),
            false => (self.workspace.folder(), RecursiveMode::NonRecursive),
        };
        let watcher = notify::recommended_watcher(notice)
            .and_then(|mut watcher| watcher.watch(folder, mode).map(|()| watcher));
        self.monitor.watcher = watcher.ok().map(|watcher| (watcher, exists));
        self.monitor.watcher.is_some()
    }

    pub fn adopt(&mut self, overview: Overview) {
        if self.monitor.is_known && overview == self.monitor.overview {
            return;
        }
        let before = std::mem::replace(&mut self.monitor.overview, overview.clone());
        (self.monitor.is_known, self.monitor.generation) = (true, self.monitor.generation + 1);
        self.set_alarm();
        self.serve_if_needed();
        let ended = |overview: &Overview, name: &str| {
            overview
                .collections
                .get(name)?
                .last_run
                .as_ref()
                .filter(|run| run.state != RunState::Running)
                .map(|run| run.number)
        };
        let found = |overview: &Overview, name: &str| {
            overview.collections.get(name)?.state.synced.clone().map(|synced| Synced { time: 0, ..synced })
        };
        let undone = |overview: &Overview, name: &str| {
            let last = overview.collections.get(name).and_then(|status| status.last_load.as_ref());
            last.into_iter().chain(&overview.runs).filter(|run| run.is_undone && run.name == name).count()
        };
        for name in overview.catalog.pipeline.collections.keys() {
            if before.catalog.revision != overview.catalog.revision
                || undone(&before, name) != undone(&overview, name)
                || (ended(&overview, name).is_some() && ended(&before, name) != ended(&overview, name))
                || (overview.collections.get(name).is_some_and(|status| status.running.is_none())
                    && found(&before, name) != found(&overview, name))
            {
                self.monitor.listings.waiting.insert(name.clone());
            }
        }
        let changed =
            overview.versions.iter().filter(|(name, version)| before.versions.get(*name) != Some(version));
        self.monitor.countings.waiting.extend(changed.map(|(name, _)| name.clone()));
        self.work_off(
            |monitor| &mut monitor.listings,
            |workspace, catalog, name, _| {
                workspace.files(catalog, name, COMPARE_BYTES).map(|files| FileCounts::of(&files))
            },
            Monitor::keep_listing,
        );
        self.work_off(
            |monitor| &mut monitor.countings,
            |workspace, catalog, name, cancel| workspace.count(catalog, name, cancel),
            |monitor, name, count| monitor.records.extend(count.ok().map(|count| (name, count))),
        );
    }

    /// Has `work` answer for each name in a backlog, until none is waiting.
    fn work_off<T: Send + 'static>(
        &mut self,
        backlog: fn(&mut Monitor) -> &mut Backlog,
        work: fn(&Workspace, &Catalog, &str, &Cancel) -> T,
        keep: fn(&mut Monitor, String, T),
    ) {
        if backlog(&mut self.monitor).slot.is_busy() || backlog(&mut self.monitor).waiting.is_empty() {
            return;
        }
        let (Backlog { waiting, mut slot, .. }, catalog) =
            (std::mem::take(backlog(&mut self.monitor)), self.catalog().clone());
        backlog(&mut self.monitor).in_hand = waiting.clone();
        let answer_all = move |workspace: &Workspace, cancel: &Cancel| {
            let wanted = waiting.into_iter().take_while(|_| !cancel.is_cancelled());
            wanted.map(|name| (work(workspace, &catalog, &name, cancel), name)).collect::<Vec<_>>()
        };
        slot.start(self, answer_all, move |answers, context| {
            answers.into_iter().for_each(|(answer, name)| keep(&mut context.monitor, name, answer));
            context.monitor.generation += 1;
            context.work_off(backlog, work, keep);
        });
        backlog(&mut self.monitor).slot = slot;
    }

    pub fn status_of(&self, collection: &str) -> CollectionStatus {
        self.monitor.overview.collections.get(collection).cloned().unwrap_or_default()
    }

    /// The later of the studio's own listing and the one that any process recorded.
    pub fn listing(&self, collection: &str) -> Option<Synced> {
        let recorded =
            self.monitor.overview.collections.get(collection).and_then(|status| status.state.synced.clone());
        let own = self.monitor.files.get(collection).zip(self.monitor.listed_at.get(collection)).map(
            |(counts, &time)| match counts {
                Ok(counts) => Synced {
                    time,
                    files: counts.present,
                    awaiting: counts.pending,
                    failed: counts.failed,
                    ..Synced::default()
                },
                Err(error) => {
                    Synced { time, error: Some(error.to_string()), ..recorded.clone().unwrap_or_default() }
                }
            },
        );
        recorded.into_iter().chain(own).max_by_key(|synced| synced.time)
    }

    fn set_alarm(&mut self) {
        let (now, messages) = (time::now(), self.messages.clone());
        let times = self
            .monitor
            .overview
            .collections
            .values()
            .flat_map(|status| [status.next_run, status.deadline])
            .flatten();
        let ring = |time: i64| async move {
            tokio::time::sleep(Duration::from_micros((time - now).unsigned_abs())).await;
            let _ = messages.send(Message::Changed);
        };
        let alarm = times.filter(|time| *time > now).min().map(|time| self.runtime.spawn(ring(time)));
        std::mem::replace(&mut self.monitor.alarm, alarm).iter().for_each(|earlier| earlier.abort());
    }

    /// Takes in a listing that the user asked for.
    pub fn synced(&mut self, collection: &str, files: &Result<CollectionFiles>) -> Result<FileCounts> {
        let counts = files.as_ref().map(FileCounts::of).map_err(Clone::clone);
        self.monitor.keep_listing(collection.into(), counts.clone());
        self.monitor.generation += 1;
        counts
    }
}
