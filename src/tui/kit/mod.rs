//! The few shapes that every dialog is made of.

pub mod code;
pub mod completion;
pub mod editor;
pub mod form;
pub mod grid;
pub mod keys;
pub mod line;
pub mod list;
pub mod picker;
pub mod profile;
pub mod screen;
pub mod table;
pub mod text;
pub mod theme;
pub mod viewer;
