//! Writes to the terminal and to files.

pub mod document;
pub mod markdown;
pub mod new_file;
pub mod progress;
pub mod terminal;
pub mod text;
