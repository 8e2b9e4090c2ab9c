//! Spreads work over the cores, with results in order and a bound on what is in flight.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::data::{Error, Result};

/// Room for the deepest expression, type or script that the limits allow, in a debug build.
pub const STACK_BYTES: usize = 64 << 20;

pub fn cores() -> usize {
    let given = std::env::var("BRAID_THREADS").ok().and_then(|threads| threads.parse().ok());
    given.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
}

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> thread::ScopedJoinHandle<'scope, T> {
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn_scoped(scope, work).expect("the system can start a thread")
}

/// Waits for a thread, and carries on its panic if it had one.
pub fn join<T>(handle: thread::ScopedJoinHandle<'_, T>) -> T {
    handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A request to stop, shared between whoever asks and whoever works.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// For a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// Whether whoever takes the results wants more of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    More,
    Enough,
}

/// Hands `work(job)` to `take` for each job, in order.
///
/// The first job runs on this thread, so that a look-up or a first page starts no other.
pub fn ordered<J: Send, T: Send>(
    jobs: impl IntoIterator<Item = Result<J>>,
    work: impl Fn(J) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<Flow>,
) -> Result<()> {
    let mut jobs = jobs.into_iter();
    let Some(first) = jobs.next() else { return Ok(()) };
    if take(work(first?)?)? == Flow::Enough {
        return Ok(());
    }
    let (workers, done) = (cores(), Cancel::default());
    thread::scope(|scope| {
        let (queue, queued) = unbounded::<(J, Sender<Result<T>>)>();
        let mut waiting: VecDeque<Receiver<Result<T>>> = VecDeque::new();
        let (work, done, mut started) = (&work, &done, 0);
        let mut drive = || loop {
            while waiting.len() < 2 * workers
                && let Some(job) = jobs.next()
            {
                if started < workers {
                    let queued = queued.clone();
                    spawn(scope, move || {
                        for (job, reply) in queued.iter().take_while(|_| !done.is_cancelled()) {
                            // A panic must still answer, or the jobs queued behind it would wait for ever.
                            let outcome =
                                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(job)));
                            let _ = reply.send(
                                outcome.unwrap_or_else(|_| Err(Error::input("a worker failed unexpectedly"))),
                            );
                        }
                    });
                    started += 1;
                }
                let (reply, result) = bounded(1);
                let _ = queue.send((job?, reply));
                waiting.push_back(result);
            }
            let Some(result) = waiting.pop_front() else { return Ok(()) };
            if take(result.recv().map_err(|_| Error::cancelled())??)? == Flow::Enough {
                return Ok(());
            }
        };
        let outcome = drive();
        done.cancel();
        outcome
    })
}
