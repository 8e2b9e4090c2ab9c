//! Keeps the studio's picture of the workspace current, whichever process changes it.

use std::{
    collections::{BTreeSet, HashMap},
    thread,
    time::Duration,
};

use notify::{RecursiveMode, Watcher};

use super::context::{Context, Message, Slot, Tone};
use crate::{
    data::{Result, words},
    engine::{FileState, Request},
    parallel::Cancel,
    store::{Catalog, RunState},
    workspace::{CollectionFiles, Overview, Workspace},
};

/// Changes come in bursts, which one look should cover.
const SETTLE: Duration = Duration::from_millis(40);
/// The canvas reads a touched file of up to this size, to tell whether it is new.
const COMPARE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileCounts {
    pub present: usize,
    pub pending: usize,
    pub failed: usize,
    pub stale: usize,
    pub unfinished: bool,
    pub rows: u64,
}

impl FileCounts {
    pub fn of(files: &CollectionFiles) -> Self {
        Self {
            present: files.count(|state| state != FileState::Gone),
            pending: files.count(FileState::is_pending),
            failed: files.count(|state| state == FileState::Failed),
            stale: files.stale,
            unfinished: files.unfinished,
            rows: files
                .files
                .iter()
                .filter_map(|status| status.entry.loaded.as_ref())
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
    slot: Slot,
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
            let running =
                context.monitor.overview.collections.values().any(|status| status.running.is_some());
            if std::mem::take(&mut context.monitor.look_again) || running || newly_watched {
                context.look(if running { 2 * SETTLE } else { SETTLE });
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
        let ended = |overview: &Overview, name: &str| {
            overview
                .collections
                .get(name)?
                .last_run
                .as_ref()
                .filter(|run| run.state != RunState::Running)
                .map(|run| run.number)
        };
        for name in overview.catalog.pipeline.collections.keys() {
            if before.catalog.revision != overview.catalog.revision
                || (ended(&overview, name).is_some() && ended(&before, name) != ended(&overview, name))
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
            |monitor, name, counts| drop(monitor.files.insert(name, counts)),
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
        let (Backlog { waiting, mut slot }, catalog) =
            (std::mem::take(backlog(&mut self.monitor)), self.catalog().clone());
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

    /// Takes in a listing that the user asked for.
    pub fn synced(&mut self, collection: &str, files: &Result<CollectionFiles>) -> Result<FileCounts> {
        let counts = files.as_ref().map(FileCounts::of).map_err(Clone::clone);
        self.monitor.files.insert(collection.into(), counts.clone());
        self.monitor.generation += 1;
        counts
    }

    pub fn sync(&mut self, collection: &str) {
        self.say(Tone::Good, format!("Syncing the files of {collection}…"));
        let (catalog, name) = (self.catalog().clone(), collection.to_owned());
        self.spawn(
            move |workspace| (workspace.files(&catalog, &name, u64::MAX), name),
            |(files, name), context| match context.synced(&name, &files) {
                Ok(counts) => context.say(
                    Tone::Good,
                    format!(
                        "Synced {name}: {}, {} to load",
                        words::count(counts.present, "file"),
                        counts.pending
                    ),
                ),
                Err(error) => context.say(Tone::Bad, error),
            },
        );
    }

    pub fn start_run(&mut self, collection: &str, request: Request) {
        let (cancel, name, key) = (Cancel::default(), collection.to_owned(), collection.to_owned());
        self.monitor.own_runs.insert(collection.into(), cancel.clone());
        self.say(Tone::Good, format!("Started {collection}"));
        self.spawn(
            move |workspace| workspace.run(&name, &request, &cancel, &|_| {}),
            move |run, context| {
                context.monitor.own_runs.remove(&key);
                context.refresh();
                let run = match run {
                    Ok(run) => run,
                    Err(error) => return context.say(Tone::Bad, error),
                };
                let remark = run.remarks().into_iter().next();
                let tone = match (run.state, &remark) {
                    (RunState::Failed, _) => Tone::Bad,
                    (RunState::Completed, None | Some(("note" | "print", _))) => Tone::Good,
                    _ => Tone::Warning,
                };
                context.say(
                    tone,
                    format!(
                        "{key} {}: {}{}",
                        run.state,
                        run.counts,
                        remark.map(|(_, remark)| format!(" — {remark}")).unwrap_or_default()
                    ),
                );
            },
        );
    }

    pub fn is_running(&self, collection: &str) -> bool {
        self.monitor.own_runs.contains_key(collection)
            || self
                .monitor
                .overview
                .collections
                .get(collection)
                .is_some_and(|status| status.running.is_some())
    }

    pub fn cancel_run(&mut self, collection: &str) {
        self.say(Tone::Warning, format!("Cancelling {collection}…"));
        let name = collection.to_owned();
        match self.monitor.own_runs.get(collection) {
            Some(cancel) => cancel.cancel(),
            None => self.spawn(
                move |workspace| workspace.cancel(&name),
                |asked, context| asked.unwrap_or_else(|error| context.say(Tone::Bad, error)),
            ),
        }
    }
}
