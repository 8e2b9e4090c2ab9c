//! Polls a stream into batches, and connects again for as long as it has to.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{Board, Tap};
use crate::{
    connector::streams::{Consumer, Room, Standing},
    data::{Error, Kind, Result, messages::Messages, positions::Positions, time},
    parallel::Cancel,
};

/// The longest that a message waits for its batch to close.
const LINGER: Duration = Duration::from_millis(100);
const BATCH: (usize, usize) = (65_536, 8 << 20);
const RETRY: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));
/// How long a broker can be away before that counts as a failure, which ends a run that is to end by itself.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Messages, and the positions just past them.
pub struct Batch {
    pub messages: Messages,
    pub positions: Positions,
    /// Later than that of any batch before it.
    pub received: i64,
}

pub struct Intake<'a> {
    pub tap: &'a Tap,
    pub board: &'a Board,
    pub stop: &'a Cancel,
    pub positions: Positions,
    pub last_received: i64,
    pub most_messages: usize,
    pub until_idle: bool,
    /// Whether to wait for a broker that isn't there from the start.
    pub is_patient: bool,
}

/// Has `attempt` try until its system answers. `patience` is None for no end but `stop`.
pub fn persist<T>(
    board: &Board,
    stop: &Cancel,
    patience: Option<Duration>,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let (started, mut pause) = (Instant::now(), RETRY.0);
    loop {
        match attempt() {
            Err(error)
                if error.kind == Kind::Unavailable
                    && patience.is_none_or(|patience| started.elapsed() < patience) =>
            {
                board.set_outage(Some(error.to_string()))
            }
            outcome => {
                (pause > RETRY.0).then(|| board.set_outage(None));
                return outcome;
            }
        }
        let until = Instant::now() + pause;
        while Instant::now() < until {
            stop.check().map(|()| thread::sleep(LINGER))?;
        }
        pause = (2 * pause).min(RETRY.1);
    }
}

impl Intake<'_> {
    pub fn patience(&self) -> Option<Duration> {
        self.until_idle.then_some(PATIENCE)
    }

    /// Hands over batches until it is stopped, or `take` says no. It leaves its last consumer in `consumer`.
    pub fn run(
        &mut self,
        consumer: &mut Option<Box<dyn Consumer>>,
        mut take: impl FnMut(Batch) -> bool,
    ) -> Result<()> {
        let (mut patience, mut failures) =
            (if self.is_patient { self.patience() } else { Some(Duration::ZERO) }, 0);
        loop {
            *consumer = None;
            let subscribe = || self.tap.broker.subscribe(&self.tap.subscription, self.positions.clone());
            let consumer = consumer.insert(persist(self.board, self.stop, patience, subscribe)?);
            let before = self.positions.clone();
            match self.follow(consumer.as_mut(), &mut take) {
                Err(error)
                    if error.kind == Kind::Unavailable && !self.board.has_been_cut_off(self.patience()) =>
                {
                    failures = if self.positions == before { failures + 1 } else { 0 };
                    if self.until_idle && failures > 5 {
                        return Err(error);
                    }
                    self.board
                        .set_standing(Standing { trouble: Some(error.to_string()), ..Standing::default() });
                    thread::sleep(RETRY.0 * failures.min(4));
                }
                ended => return ended,
            }
            patience = self.patience();
        }
    }

    fn follow(&mut self, consumer: &mut dyn Consumer, take: &mut impl FnMut(Batch) -> bool) -> Result<()> {
        while !self.stop.is_cancelled() {
            let mut messages = Messages::default();
            let outcome = consumer.poll(
                &mut messages,
                Room {
                    until: Instant::now() + LINGER,
                    messages: self.most_messages.min(BATCH.0),
                    bytes: BATCH.1,
                },
            );
            // What a topic that was made anew has given is not to be mixed with the old one's.
            outcome
                .clone()
                .or_else(|error| if error.kind == Kind::Replaced { Err(error) } else { Ok(()) })?;
            let (positions, standing) = (consumer.positions(), consumer.standing());
            if positions != self.positions || !messages.is_empty() {
                (self.positions, self.last_received) =
                    (positions.clone(), time::now().max(self.last_received + 1));

                if !take(Batch { messages, positions, received: self.last_received }) {
                    return Ok(());
                }
            }
            outcome?;
            self.board.stored().iter().for_each(|stored| consumer.publish(stored));
            let (is_done, trouble) = (self.until_idle && standing.has_caught_up, standing.trouble.clone());
            self.board.set_standing(standing);
            if let Some(trouble) = trouble.filter(|_| self.board.has_been_cut_off(self.patience())) {
                return Err(Error::new(Kind::Unavailable, "the broker has gone").caused_by(trouble));
            }
            if is_done {
                break;
            }
        }
        Ok(())
    }
}
