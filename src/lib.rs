//! braid merges business data from many systems into keyed records.
//!
//! Each module uses only those listed before it in `docs/architecture.md`.

pub mod cli;
pub mod cluster;
pub mod connector;
pub mod data;
pub mod engine;
pub mod expr;
pub mod extract;
pub mod fold;
pub mod format;
pub mod model;
pub mod parallel;
pub mod query;
pub mod script;
pub mod store;
pub mod tui;
pub mod workspace;

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
