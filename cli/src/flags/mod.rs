//! The flags that several commands share.

pub mod pipeline;
pub mod range;

pub mod selection;
pub mod settings;
pub mod symbols;

use std::path::PathBuf;

/// Not every shell expands a tilde after an equals sign.
pub fn with_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .zip(dirs::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
