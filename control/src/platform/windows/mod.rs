//! Control sockets as named pipes, which only their user can open.
//!
//! `pipe` is either end of a connection, `listener` is the layer's side, and `discovery` is the
//! tool's.

mod appending;
mod discovery;
mod listener;
mod pipe;
pub mod system;

pub use appending::{append_whole, open_to_append};
pub use discovery::{Endpoint, endpoints};
pub use listener::Listener;
pub use pipe::Connection;

use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};

pub const LIBRARY_NAME: &str = "VkLayer_tickline.dll";

/// Pipes lie in no folder here.
#[derive(Clone, Debug)]
pub struct Folders;

impl Folders {
    pub fn from_environment() -> Self {
        Self
    }

    pub fn variable(&self) -> Option<(&'static str, &Path)> {
        None
    }
}

fn pipe_path(pid: u32) -> PathBuf {
    format!(r"\\.\pipe\tickline-{pid}").into()
}

/// Each user has a temporary folder of their own.
pub fn shared_temporary_folder() -> PathBuf {
    std::env::temp_dir().join("tickline")
}

/// It inherits its rights from the user's temporary folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}

/// The journal is an ordinary file here, which never makes anybody wait.
pub fn open_without_waiting() -> OpenOptions {
    OpenOptions::new()
}
