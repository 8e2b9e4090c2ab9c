//! braid merges business data from many systems into keyed records.
//!
//! Each module uses only those listed before it in `docs/architecture.md`.

pub mod data;
pub mod expr;
pub mod format;
pub mod model;
pub mod parallel;
pub mod script;

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
