//! Stops a row that takes too much time or memory.
//!
//! rhai counts steps and measures single values. But one step can hash megabytes, and many
//! values can each stay under the limit, so the clock and the process's memory are watched too.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use crate::parallel::Cancel;

const SECONDS: u64 = 5;
const MEMORY_MIB: usize = 512;
/// An ordinary row is done in fewer steps than this, and never looks at the clock.
const STEPS_BETWEEN_LOOKS: u64 = 8;
const UNWATCHED_STEPS: u64 = 64;
/// Asking for the memory in use takes a system call, and nobody fills much in this time.
const MEMORY_EVERY: Duration = Duration::from_millis(5);

pub struct Watchdog {
    cancel: Cancel,
    row: Cell<Option<Watched>>,
}

#[derive(Clone, Copy)]
struct Watched {
    since: Instant,
    measured: Instant,
    first_memory: Option<usize>,
}

impl Watchdog {
    pub fn new(cancel: Cancel) -> Self {
        Self { cancel, row: Cell::new(None) }
    }

    pub fn begin_row(&self) {
        self.row.set(None);
    }

    /// Why the row has to stop after so many steps, if it has to.
    #[inline]
    pub fn check(&self, steps: u64) -> Option<String> {
        (steps >= UNWATCHED_STEPS && steps.is_multiple_of(STEPS_BETWEEN_LOOKS)).then(|| self.look()).flatten()
    }

    fn look(&self) -> Option<String> {
        let now = Instant::now();
        let mut row = self.row.get().unwrap_or(Watched { since: now, measured: now, first_memory: None });
        let mut grown = 0;
        if now - row.measured > MEMORY_EVERY {
            let memory = memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem);
            (grown, row.measured) = (memory.saturating_sub(*row.first_memory.get_or_insert(memory)), now);
        }
        self.row.set(Some(row));
        match () {
            () if self.cancel.is_cancelled() => Some("the run was cancelled".into()),
            () if (now - row.since).as_secs() >= SECONDS => {
                Some(format!("the script took over {SECONDS} seconds on one row"))
            }
            () if grown >> 20 > MEMORY_MIB => {
                Some(format!("the script took over {MEMORY_MIB} MiB on one row"))
            }
            () => None,
        }
    }
}
