//! Where the user's programs keep what they can make again.

use std::io;
use std::path::{Path, PathBuf};

pub fn user_cache_folder() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("LOCALAPPDATA")?)).filter(|it| it.is_absolute())
}

/// A folder in the user's profile inherits its access rights, which keep other users out.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}
