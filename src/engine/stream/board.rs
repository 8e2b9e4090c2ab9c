//! What the threads of a stream's run tell each other, and the world, about how it is going.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{
    connector::streams::Standing,
    data::{
        Reject,
        positions::{Lag, Positions},
    },
    store::{Live, Progress},
};

const SECONDS_SHOWN: usize = 60;
const REJECTS_SHOWN: usize = 5;

pub struct Board {
    started: Instant,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    standing: Standing,
    /// Why a broker or a registry is being waited for.
    outage: Option<String>,
    troubled_since: Option<Instant>,
    stored: Option<Positions>,
    rows: u64,
    /// Seconds since the start, each with the rows that were stored in it.
    seconds: VecDeque<(u64, u64)>,
    rejects: VecDeque<String>,
}

impl Notes {
    fn trouble(&self) -> Option<String> {
        self.outage.clone().or(self.standing.trouble.clone())
    }
}

impl Board {
    pub fn new() -> Self {
        Self { started: Instant::now(), notes: Mutex::default() }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Notes)) {
        let mut notes = self.notes();
        change(&mut notes);
        notes.troubled_since = notes.trouble().map(|_| notes.troubled_since.unwrap_or_else(Instant::now));
    }

    pub fn set_outage(&self, outage: Option<String>) {
        self.change(|notes| notes.outage = outage);
    }

    pub fn set_standing(&self, standing: Standing) {
        self.change(|notes| notes.standing = standing);
    }

    pub fn has_been_cut_off(&self, for_long: Option<Duration>) -> bool {
        for_long.is_some_and(|long| self.lasting_trouble(long).is_some())
    }

    pub fn lasting_trouble(&self, long: Duration) -> Option<String> {
        let notes = self.notes();
        notes.trouble().filter(|_| notes.troubled_since.is_some_and(|since| since.elapsed() > long))
    }

    pub fn is_connected(&self) -> bool {
        let notes = self.notes();
        notes.trouble().is_none() && (!notes.standing.lag.is_empty() || notes.standing.has_caught_up)
    }

    pub fn warning(&self) -> Option<String> {
        self.notes().standing.warning.clone()
    }

    /// Whether there is a backlog, so that the cores are better spent on that than on compacting.
    pub fn is_behind(&self) -> bool {
        self.notes()
            .standing
            .lag
            .values()
            .any(|lag| matches!(lag, Lag::Offsets(20_000..) | Lag::Seconds(5..)))
    }

    pub fn stored(&self) -> Option<Positions> {
        self.notes().stored.clone()
    }

    pub fn note_commit(&self, positions: Option<Positions>, rows: u64, rejects: &[Reject]) {
        let (second, mut notes) = (self.started.elapsed().as_secs(), self.notes());
        (notes.stored, notes.rows) = (positions, notes.rows + rows);
        match notes.seconds.back_mut().filter(|(last, _)| *last == second) {
            Some((_, count)) => *count += rows,
            None => notes.seconds.push_back((second, rows)),
        }
        notes.seconds.retain(|(earlier, _)| earlier + SECONDS_SHOWN as u64 >= second);
        rejects[rejects.len().saturating_sub(REJECTS_SHOWN)..]
            .iter()
            .for_each(|reject| notes.rejects.push_front(reject.to_string()));
        notes.rejects.truncate(REJECTS_SHOWN);
    }

    /// While nothing arrives it stays the same, so that an idle stream wakes nobody.
    pub fn progress(&self, run: u64) -> Progress {
        let (now, notes, mut rates) =
            (self.started.elapsed().as_secs(), self.notes(), vec![0; SECONDS_SHOWN]);
        for &(second, rows) in &notes.seconds {
            (second + SECONDS_SHOWN as u64)
                .checked_sub(now)
                .and_then(|at| rates.get_mut(at as usize))
                .into_iter()
                .for_each(|rate| *rate = rows);
        }
        let live = Live {
            rates,
            lag: notes.standing.lag.clone(),
            trouble: notes.trouble(),
            rejects: notes.rejects.iter().cloned().collect(),
        };
        Progress { run, rows: notes.rows, live: Some(live), ..Progress::default() }
    }
}
