//! The studio. Its thread only turns events into state and state into frames; all that could wait
//! on a disk or a script runs in the background and comes back as a message.

mod app;
mod canvas;
mod config;
mod context;
mod dialogs;
mod edits;
mod kit;
mod monitor;
mod mouse;
mod screens;
mod tabs;
mod terminal;
mod work;

pub use app::Start;
pub use screens::bindings;
pub use terminal::open;

#[cfg(test)]
mod tests;
