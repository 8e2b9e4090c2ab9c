//! The work that the studio starts and stops on a collection: syncs, runs and schedules.

use std::{sync::Arc, thread};

use super::{
    context::{Context, Message, Slot, Tone},
    dialogs::{
        nodes,
        reports::{TO_THE_SECOND, clock},
    },
    kit::screen::require,
};
use crate::{
    data::words,
    engine::Request,
    parallel::{Cancel, STACK_BYTES},
    store::{Run, RunState, Switch},
    workspace::{Host, News, Scheduler},
};

/// The studio's scheduler, which stops with it.
pub struct Serving(pub Arc<Scheduler>, Option<thread::JoinHandle<()>>);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.stop();
        let _ = self.1.take().map(thread::JoinHandle::join);
    }
}

pub fn can_start(collection: &str, context: &Context) -> Result<(), &'static str> {
    let status = context.status_of(collection);
    require(status.has_switch(), "it has no schedule; Edit properties sets one")
        .and(require(!Host::Studio.serves(&status) || status.state.stopped.is_some(), "it has been started"))
}

pub fn can_pause(collection: &str, context: &Context) -> Result<(), &'static str> {
    let status = context.status_of(collection);
    require(status.has_switch(), "it has no schedule").and(require(!status.is_paused(), "it is paused"))
}

pub fn verdict(run: &Run) -> (Tone, String) {
    let remark = run.remarks().into_iter().next();
    let tone = match (run.state, &remark) {
        (RunState::Failed, _) => Tone::Bad,
        (RunState::Completed, None | Some(("note" | "print", _))) => Tone::Good,
        _ => Tone::Warning,
    };
    (
        tone,
        format!(
            "{} {}: {}{}",
            run.name,
            run.state,
            run.counts,
            remark.map(|(_, remark)| format!(" — {remark}")).unwrap_or_default()
        ),
    )
}

impl Context {
    /// Starts the scheduler once there is something for it to do.
    pub(super) fn serve_if_needed(&mut self) {
        if self.monitor.serving.is_some()
            || (self.pipeline().deliveries.is_empty()
                && !self.monitor.overview.collections.values().any(|status| Host::Studio.serves(status)))
        {
            return;
        }
        let (scheduler, workspace, messages) =
            (Arc::new(Scheduler::new(Host::Studio)), self.workspace.clone(), self.messages.clone());
        let tell = move |news| {
            let (tone, words) = match news {
                // A stream's run ends well only by being paused or cut, which needs no word.
                News::Ran(run) if run.number == 0 || (run.is_stream && run.error.is_none()) => return,
                News::Ran(run) => verdict(&run),
                News::Delivered(name, delivered) => (Tone::Good, format!("Delivered {name}: {delivered}")),
                News::Trouble(error) if error.kind == crate::data::Kind::DataLoss => (
                    Tone::Warning,
                    format!("{}: it needs your yes. Select it, and press Enter.", error.message),
                ),
                News::Trouble(error) => (Tone::Bad, error.to_string()),
            };
            let _ = messages.send(Message::Notice(tone, words));
        };
        let serving = scheduler.clone();
        let serve =
            move || serving.serve(&workspace, &tell).unwrap_or_else(|error| tell(News::Trouble(error)));
        self.monitor.serving =
            Some(Serving(scheduler, thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).ok()));
    }

    pub fn switch(&mut self, name: String, switch: Switch) {
        self.spawn(
            move |workspace| (workspace.switch(&name, switch), name),
            move |(status, name), context| {
                match status.map(|status| (status.is_stream, switch, status.next_run)) {
                    Ok((true, Switch::Started, _)) => context
                        .say(Tone::Good, format!("Started {name}. It processes messages as they arrive.")),
                    Ok((true, Switch::Paused, _)) => context.say(Tone::Good, "Pipeline paused successfully"),
                    Ok((.., Some(next))) => context.say(
                        Tone::Good,
                        format!("Started {name}. It is next due at {}.", clock(next, TO_THE_SECOND)),
                    ),
                    Ok(_) => context.say(Tone::Good, format!("Paused {name}")),
                    Err(error) => context.say(Tone::Bad, error),
                }
                context.refresh();
            },
        );
    }

    pub fn accept_drift(&mut self, collection: &str) {
        let name = collection.to_owned();
        self.say(Tone::Good, format!("Reading the new columns of {collection}…"));
        self.spawn(
            move |workspace| workspace.accept_drift(&name, false, &Cancel::default()),
            |accepted, context| match accepted {
                Ok((applied, done)) => nodes::adopt(applied, format!("Accepted: {done}"), context),
                Err(error) => context.say(Tone::Bad, error),
            },
        );
    }

    /// False if none was under way.
    pub fn cancel_sync(&mut self, collection: &str) -> bool {
        self.monitor.generation += 1;
        self.monitor.syncs.remove(collection).is_some_and(|slot| slot.is_busy())
    }

    pub fn sync(&mut self, collection: &str) {
        self.say(Tone::Good, format!("Syncing the files of {collection}…"));
        let (mut slot, name) = (Slot::default(), collection.to_owned());
        slot.start(
            self,
            move |workspace, _| (workspace.sync(&name), name),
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
        self.monitor.syncs.insert(collection.into(), slot);
        self.monitor.generation += 1;
    }

    pub fn start_run(&mut self, collection: &str, request: Request) {
        if self.status_of(collection).is_stream {
            return self.switch(collection.into(), Switch::Started);
        }
        let (cancel, name, key) = (Cancel::default(), collection.to_owned(), collection.to_owned());
        self.monitor.own_runs.insert(collection.into(), cancel.clone());
        self.say(Tone::Good, format!("Started {collection}"));
        self.spawn(
            move |workspace| workspace.run(&name, &request, &cancel, &|_| {}),
            move |run, context| {
                context.monitor.own_runs.remove(&key);
                context.refresh();
                let (tone, words) =
                    run.map_or_else(|error| (Tone::Bad, error.to_string()), |run| verdict(&run));
                context.say(tone, words);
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
        if self.status_of(collection).is_stream {
            return self.switch(collection.into(), Switch::Paused);
        }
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
