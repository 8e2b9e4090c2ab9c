use std::{process::ExitCode, thread};

use braid::{cli, parallel};

/// Workers free each other's buffers all the time, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The main thread's stack is whatever the system gives, and checking deep definitions needs a known one.
    thread::scope(|scope| parallel::join(parallel::spawn(scope, cli::main)))
}
