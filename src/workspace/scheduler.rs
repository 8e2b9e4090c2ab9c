//! Keeps streams running and copies current, runs collections when they are due, and alerts when data is late.
//!
//! It sleeps until the next such time, or until the store changes. Processes agree on who runs by
//! moving the collection's `served` time on in a transaction.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender, bounded};
use notify::{RecursiveMode, Watcher};

use super::{CollectionStatus, Workspace};
use crate::{
    data::{Error, Kind, Result, time},
    engine::{Plan, Request, deliver::Delivered},
    parallel::{self, Cancel},
    store::{Catalog, Run, Switch},
};

/// Changes come in bursts, which one look should cover.
const SETTLE: Duration = Duration::from_millis(100);
/// The clock can be set, and a laptop can sleep, without anything waking the scheduler.
const LONGEST_SLEEP: i64 = 60 * time::SECOND;
/// A run by another process ends without a sign if that process is killed.
const BUSY_RETRY: i64 = time::SECOND;
const ALERT_RETRY: i64 = 60 * time::SECOND;
const STREAM_RETRY: i64 = 30 * time::SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Runs all that isn't paused.
    Server,
    /// Runs only what has been started.
    Studio,
}

pub enum News {
    Ran(Box<Run>),
    Delivered(String, Delivered),
    Trouble(Error),
}

pub struct Scheduler {
    host: Host,
    stop: Cancel,
    /// At most one wake-up waits, since one look covers all that came before it.
    wake: (Sender<()>, Receiver<()>),
    running: Mutex<BTreeSet<String>>,
    delivering: Mutex<BTreeSet<String>>,
    /// The streams that it has started, and when each may be started again.
    following: Mutex<HashMap<String, i64>>,
    /// The collections whose alert is under way or has failed, and when to try each again.
    alerting: Mutex<HashMap<String, i64>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Tell<'a> = &'a (dyn Fn(News) + Sync);

impl Host {
    pub fn serves(self, status: &CollectionStatus) -> bool {
        status.state.switch.map_or(self == Self::Server, |switch| switch == Switch::Started)
    }
}

impl Scheduler {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            stop: Cancel::default(),
            wake: bounded(1),
            running: Mutex::default(),
            delivering: Mutex::default(),
            following: Mutex::default(),
            alerting: Mutex::default(),
        }
    }

    /// Has `serve` cancel its runs and return.
    pub fn stop(&self) {
        self.stop.cancel();
        self.wake();
    }

    fn wake(&self) {
        let _ = self.wake.0.try_send(());
    }

    /// Whether a schedule's run is under way. A stream loses nothing by being stopped.
    pub fn is_running(&self) -> bool {
        !locked(&self.running).is_empty() || !locked(&self.delivering).is_empty()
    }

    pub fn serve(&self, workspace: &Workspace, tell: Tell<'_>) -> Result<()> {
        workspace.catalog()?;
        let wake = self.wake.0.clone();
        let notice = move |event: notify::Result<notify::Event>| {
            _ = event.is_ok_and(|event| !event.kind.is_access()).then(|| wake.try_send(()))
        };
        let watching = |mut watcher: notify::RecommendedWatcher| {
            watcher.watch(workspace.store_folder(), RecursiveMode::NonRecursive).map(|()| watcher)
        };
        let _watcher = notify::recommended_watcher(notice)
            .and_then(watching)
            .map_err(|cause| Error::input("cannot watch the workspace for changes").caused_by(cause))?;
        thread::scope(|scope| {
            while !self.stop.is_cancelled() {
                let next = self
                    .look(workspace, scope, tell)
                    .map_err(|error| tell(News::Trouble(error)))
                    .unwrap_or(i64::MAX);
                let sleep =
                    Duration::from_micros(next.saturating_sub(time::now()).clamp(0, LONGEST_SLEEP) as u64);
                if self.wake.1.recv_timeout(sleep).is_ok() && !self.stop.is_cancelled() {
                    thread::sleep(SETTLE);
                    let _ = self.wake.1.try_recv();
                }
            }
        });
        Ok(())
    }

    /// Starts what is due, and returns when to look again.
    fn look<'scope>(
        &'scope self,
        workspace: &'scope Workspace,
        scope: &'scope thread::Scope<'scope, '_>,
        tell: Tell<'scope>,
    ) -> Result<i64> {
        let (catalog, now) = (workspace.catalog()?, time::now());
        let statuses = catalog
            .pipeline
            .collections
            .keys()
            .map(|name| Ok((name.clone(), workspace.status(&catalog, name)?)));
        let mut statuses: Vec<_> = statuses.collect::<Result<_>>()?;
        statuses.retain(|(name, status)| self.host.serves(status) && !locked(&self.running).contains(name));
        // Whoever has waited longest goes first.
        statuses.sort_by_key(|(_, status)| status.next_run);
        let mut next = self.deliver(workspace, &catalog, scope, tell)?;
        for (name, status) in statuses {
            let is_new = status.schedule.is_some()
                && status.schedule.as_ref() != status.state.served.as_ref().map(|(text, _)| text);
            let is_due = status.next_run.is_some_and(|due| due <= now);
            next = [status.next_run, status.deadline]
                .into_iter()
                .flatten()
                .filter(|time| *time > now)
                .fold(next, i64::min);
            if status.is_stream {
                next = next.min(self.follow(workspace, &catalog, (&name, &status), scope, tell));
            } else if is_new {
                claim(workspace, &catalog, &name, &status, now)?;
            } else if is_due && status.running.is_some() {
                next = next.min(now + BUSY_RETRY);
            } else if is_due && locked(&self.running).len() < parallel::cores().max(2) {
                if claim(workspace, &catalog, &name, &status, now)? {
                    locked(&self.running).insert(name.clone());
                    parallel::spawn(scope, move || {
                        self.run(workspace, &name, tell);
                        locked(&self.running).remove(&name);
                        self.wake();
                    });
                }
                continue;
            }
            if (status.is_stream || status.running.is_none())
                && !status.unalerted.is_empty()
                && locked(&self.alerting).get(&name).is_none_or(|retry| *retry <= now)
            {
                locked(&self.alerting).insert(name.clone(), now + ALERT_RETRY);
                let catalog = catalog.clone();
                parallel::spawn(scope, move || match workspace.alert(&catalog, &name) {
                    Ok(()) => _ = (locked(&self.alerting).remove(&name), self.wake()),
                    Err(error) => tell(News::Trouble(error)),
                });
            }
        }
        Ok(next)
    }

    /// Starts the deliveries that are due, and returns when the next is. The studio leaves schedules to `serve`.
    fn deliver<'scope>(
        &'scope self,
        workspace: &'scope Workspace,
        catalog: &Catalog,
        scope: &'scope thread::Scope<'scope, '_>,
        tell: Tell<'scope>,
    ) -> Result<i64> {
        let (mut next, now) = (i64::MAX, time::now());
        for name in catalog.deliveries.keys() {
            let name = name.clone();
            if locked(&self.delivering).contains(&name) {
                continue;
            }
            let status = workspace.delivery_status(catalog, &name)?;
            let Some(due) = status.due.filter(|_| self.host == Host::Server || !status.is_scheduled) else {
                continue;
            };
            if due > now || status.running.is_some() {
                next = next.min(if due > now { due } else { now + BUSY_RETRY });
                continue;
            }
            locked(&self.delivering).insert(name.clone());
            parallel::spawn(scope, move || {
                match workspace.deliver(&name, Default::default(), &self.stop) {
                    Ok(delivered) => tell(News::Delivered(name.clone(), delivered)),
                    Err(error) if matches!(error.kind, Kind::Busy | Kind::Cancelled) => {}
                    Err(error) => tell(News::Trouble(error)),
                }
                locked(&self.delivering).remove(&name);
                self.wake();
            });
        }
        Ok(next)
    }

    /// Starts a stream unless it is running or cannot, and returns when to look at it again.
    fn follow<'scope>(
        &'scope self,
        workspace: &'scope Workspace,
        catalog: &Catalog,
        (name, status): (&str, &CollectionStatus),
        scope: &'scope thread::Scope<'scope, '_>,
        tell: Tell<'scope>,
    ) -> i64 {
        let (allowed, now) = (locked(&self.following).get(name).copied().unwrap_or(0), time::now());
        if allowed > now || status.state.stopped.is_some() || Plan::compile(&catalog.pipeline, name).is_err()
        {
            return if allowed > now { allowed } else { i64::MAX };
        }
        if status.running.is_some() {
            return now + BUSY_RETRY;
        }
        let name = name.to_owned();
        locked(&self.following).insert(name.clone(), i64::MAX);
        parallel::spawn(scope, move || {
            let again = if self.run(workspace, &name, tell) { 0 } else { time::now() + STREAM_RETRY };
            locked(&self.following).insert(name, again);
            self.wake();
        });
        i64::MAX
    }

    /// False if it failed in a way that trying again at once would repeat.
    fn run(&self, workspace: &Workspace, name: &str, tell: Tell<'_>) -> bool {
        let run =
            || workspace.run(name, &Request { scheduled: true, ..Request::default() }, &self.stop, &|_| {});
        let (news, went_well) = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::input("it failed unexpectedly")))
        {
            Err(error) if error.kind == Kind::Busy => return true,
            Err(error) => (News::Trouble(error.within(format!("{name} did not run"))), false),
            Ok(run) => {
                let is_stopped = workspace
                    .store
                    .read()
                    .and_then(|snapshot| snapshot.state(run.collection))
                    .is_ok_and(|state| state.stopped.is_some());
                let went_well = run.error.is_none() || is_stopped;
                (News::Ran(Box::new(run)), went_well)
            }
        };
        tell(news);
        went_well
    }
}

/// Marks a schedule as served up to now, so that all the times that were missed make one run.
/// False if another process has done so first.
fn claim(
    workspace: &Workspace,
    catalog: &Catalog,
    name: &str,
    seen: &CollectionStatus,
    now: i64,
) -> Result<bool> {
    let number = catalog.collection_number(name)?;
    workspace.store.write(|transaction| {
        transaction.change_state(number, |state| {
            let is_ours = state.served == seen.state.served;
            if is_ours {
                state.served = seen.schedule.clone().map(|text| (text, now));
            }
            is_ours
        })
    })
}
