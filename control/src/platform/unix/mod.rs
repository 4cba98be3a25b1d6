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

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;

pub const LIBRARY_NAME: &str = "libVkLayer_tickline.so";

/// With these, a named pipe that is full or has no reader gives an error and never a wait.
pub fn open_without_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32);
    options
}
