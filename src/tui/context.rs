//! What every screen can see and do: the workspace's state, the layer stack and background work.

use std::{
    any::Any,
    collections::{HashMap, VecDeque},
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use tokio::{runtime, sync::mpsc::UnboundedSender};

use super::{
    config::Config,
    edits::Edits,
    kit::screen::{Layer, Screen},
    monitor::Monitor,
};
use crate::{
    data::{Error, Kind, Result},
    model::Pipeline,
    parallel::Cancel,
    store::Catalog,
    workspace::Workspace,
};

pub type LayerId = u64;
pub type Call = Box<dyn FnOnce(&mut dyn Any, &mut Context)>;
type Then<T> = Box<dyn FnOnce(T, &mut Context)>;

pub enum Message {
    /// A job's number and its result, or None if it panicked.
    Done(u64, Option<Box<dyn Any + Send>>),
    /// Something in the store's folder has changed.
    Changed,
    /// Something on the screen shows a value that another thread has changed.
    Redraw,
    /// Something for the status line, from the scheduler.
    Notice(Tone, String),
}

pub enum Effect {
    Open(LayerId, Box<dyn Layer>),
    Close(LayerId),
    /// Leaves only the canvas.
    CloseAll,
    Call(LayerId, Call),
    /// Shows why something failed, inside a dialog.
    Refuse(LayerId, String),
    /// Runs one of a layer's actions, by its place in the table.
    Act(LayerId, usize),
}

/// What needs the terminal itself.
pub enum Outside {
    Copy(String),
    Suspend,
    Edit { text: String, extension: &'static str, then: Then<Result<String>> },
}

/// A layer that holds an `S`. Whatever is sent to one that has closed is dropped.
pub struct Handle<S>(pub LayerId, PhantomData<fn(S)>);

impl<S> Clone for Handle<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Handle<S> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warning,
    Bad,
}

pub struct Context {
    pub workspace: Arc<Workspace>,
    pub config: Config,
    pub edits: Edits,
    pub monitor: Monitor,
    pub status: Option<(Tone, String)>,
    pub(super) current: LayerId,
    pub(super) effects: VecDeque<Effect>,
    pub(super) outside: Option<Outside>,
    pub(super) quitting: bool,
    /// Each job's continuation, and whether keys wait for it.
    jobs: HashMap<u64, (Then<Box<dyn Any + Send>>, bool)>,
    awaited: Cancel,
    last_number: u64,
    pub(super) runtime: runtime::Handle,
    pub(super) messages: UnboundedSender<Message>,
}

impl Context {
    /// The canvas.
    pub const BASE: LayerId = 0;

    pub fn new(
        workspace: Arc<Workspace>,
        config: Config,
        runtime: runtime::Handle,
        messages: UnboundedSender<Message>,
    ) -> Self {
        Self {
            workspace,
            config,
            edits: Edits::default(),
            monitor: Monitor::default(),
            status: None,
            current: Self::BASE,
            effects: VecDeque::new(),
            outside: None,
            quitting: false,
            jobs: HashMap::new(),
            awaited: Cancel::default(),
            last_number: Self::BASE,
            runtime,
            messages,
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.monitor.overview.catalog
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.catalog().pipeline
    }

    pub fn say(&mut self, tone: Tone, text: impl ToString) {
        self.status = Some((tone, text.to_string()));
    }

    /// The layer that is being called.
    pub fn me<S>(&self) -> Handle<S> {
        Handle(self.current, PhantomData)
    }

    pub fn base<S>() -> Handle<S> {
        Handle(Self::BASE, PhantomData)
    }

    pub fn open<S: Screen>(&mut self, screen: S) {
        self.last_number += 1;
        self.effects.push_back(Effect::Open(self.last_number, Box::new(screen)));
        self.tell(Handle(self.last_number, PhantomData), S::opened);
    }

    pub fn close(&mut self) {
        self.effects.push_back(Effect::Close(self.current));
    }

    pub fn refuse(&mut self, why: impl ToString) {
        self.effects.push_back(Effect::Refuse(self.current, why.to_string()));
    }

    pub fn quit(&mut self) {
        self.quitting = true;
    }

    pub fn outside(&mut self, request: Outside) {
        self.outside = Some(request);
    }

    pub fn tell<S: 'static>(&mut self, to: Handle<S>, call: impl FnOnce(&mut S, &mut Context) + 'static) {
        let call = |layer: &mut dyn Any, context: &mut Context| {
            call(layer.downcast_mut().expect("a handle has its layer's type"), context)
        };
        self.effects.push_back(Effect::Call(to.0, Box::new(call)));
    }

    /// Wraps `then` so that whoever calls it later calls it on the present layer.
    pub fn reply<S: 'static, T: 'static>(
        &self,
        then: impl FnOnce(&mut S, T, &mut Context) + 'static,
    ) -> impl FnOnce(T, &mut Context) + 'static {
        let me = self.me();
        move |value, context| context.tell(me, move |screen, context| then(screen, value, context))
    }

    /// Wraps `then` so that `close` and `refuse` within it still mean the present layer.
    pub fn later<T>(
        &self,
        then: impl FnOnce(T, &mut Context) + 'static,
    ) -> impl FnOnce(T, &mut Context) + 'static {
        let me = self.current;
        move |value, context| {
            context.current = me;
            then(value, context);
        }
    }

    /// Runs `work` in the background, and `then` here once it is done.
    pub fn spawn<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Workspace) -> T + Send + 'static,
        then: impl FnOnce(T, &mut Context) + 'static,
    ) {
        self.last_number += 1;
        let (number, workspace, messages, then) =
            (self.last_number, self.workspace.clone(), self.messages.clone(), self.later(then));
        let then = |result: Box<dyn Any + Send>, context: &mut Context| {
            then(*result.downcast().expect("a job's result has its type"), context)
        };
        self.jobs.insert(number, (Box::new(then), false));
        self.runtime.spawn_blocking(move || {
            let result = catch_unwind(AssertUnwindSafe(|| Box::new(work(&workspace)) as Box<dyn Any + Send>));
            drop(workspace);
            let _ = messages.send(Message::Done(number, result.ok()));
        });
    }

    /// Runs `work` while keys wait and the status line says `doing`, and shows its error if it fails. Ctrl-C gives it up.
    pub fn await_work<T: Send + 'static>(
        &mut self,
        doing: &str,
        work: impl FnOnce(&Workspace, &Cancel) -> Result<T> + Send + 'static,
        then: impl FnOnce(T, &mut Context) + 'static,
    ) {
        self.status = (!doing.is_empty()).then(|| (Tone::Good, doing.into()));
        let (cancel, asker) = (Cancel::default(), self.current);
        self.awaited = cancel.clone();
        self.spawn(
            move |workspace| work(workspace, &cancel),
            move |outcome, context| {
                context.status = None;
                match outcome {
                    Ok(done) => then(done, context),
                    Err(error) if error.kind == Kind::Cancelled => {}
                    Err(error) if asker == Self::BASE => context.say(Tone::Bad, error),
                    Err(error) => context.refuse(error),
                }
            },
        );
        self.hold_keys();
    }

    /// Keys that are typed ahead wait for the job just started, and so land where they were meant to.
    pub fn hold_keys(&mut self) {
        self.jobs.entry(self.last_number).and_modify(|(_, holds)| *holds = true);
    }

    pub(super) fn keys_are_held(&self) -> bool {
        self.jobs.values().any(|(_, holds)| *holds)
    }

    pub(super) fn release_keys(&mut self) {
        self.awaited.cancel();
        self.jobs.values_mut().for_each(|(_, holds)| *holds = false);
    }

    #[cfg(test)]
    pub(super) fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub(super) fn finish(&mut self, job: u64, result: Option<Box<dyn Any + Send>>) {
        match (self.jobs.remove(&job), result) {
            (Some((then, _)), Some(result)) => then(result, self),
            _ => self.say(Tone::Bad, Error::input("a background job failed unexpectedly")),
        }
    }
}

/// A place for one job, in which the newest replaces the one before. Dropping it stops the job.
#[derive(Default)]
pub struct Slot(Option<Cancel>);

impl Slot {
    pub fn start<T: Send + 'static>(
        &mut self,
        context: &mut Context,
        work: impl FnOnce(&Workspace, &Cancel) -> T + Send + 'static,
        then: impl FnOnce(T, &mut Context) + 'static,
    ) {
        self.stop();
        let cancel = self.0.insert(Cancel::default());
        let (for_work, for_result) = (cancel.clone(), cancel.clone());
        context.spawn(
            move |workspace| work(workspace, &for_work),
            move |result, context| {
                if !for_result.is_cancelled() {
                    for_result.cancel();
                    then(result, context);
                }
            },
        );
    }

    pub fn is_busy(&self) -> bool {
        self.0.as_ref().is_some_and(|cancel| !cancel.is_cancelled())
    }

    pub fn stop(&mut self) {
        self.0.iter().for_each(Cancel::cancel);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.stop();
    }
}
