//! Control sockets as Unix sockets, in folders that only their user can enter.
//!
//! `folders` says where those are, `listener` is the layer's side, and `discovery` is the tool's.

mod discovery;
mod folders;
mod listener;
pub mod seccomp;

pub use discovery::{Endpoint, endpoints};
pub use folders::{Folders, make_private, shared_temporary_folder};
pub use listener::Listener;
pub use std::os::unix::net::UnixStream as Connection;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub const LIBRARY_NAME: &str = "libVkLayer_tickline.so";

/// With these, a named pipe that is full or has no reader gives an error and never a wait.
pub fn open_without_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32);
    options
}

pub fn open_to_append(path: &Path) -> io::Result<File> {
    open_without_waiting().append(true).open(path)
}

/// The kernel keeps one write from mixing with those of other threads and processes.
pub fn append_whole(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}
