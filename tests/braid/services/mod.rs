//! Tests against real servers, which `.ci/with-services` starts.

mod buckets;
mod databases;
mod endurance;
mod kafka;
mod kinesis;
mod spark;

fn variable(name: &str) -> String {
    std::env::var(format!("BRAID_TEST_{name}")).expect("these tests run under .ci/with-services")
}

/// A name that no other test, and no earlier run of this one, uses on a shared server.
fn unique(scratch: &crate::scratch::Scratch) -> String {
    scratch.path().file_name().unwrap().to_string_lossy().replace(".tmp", "t").to_lowercase()
}
