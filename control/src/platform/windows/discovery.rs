//! Finds the programs that listen, by trying the pipe of each process.

use super::pipe::is_any_of;
use super::system::{checked, processes, wide};
use super::{Connection, pipe_path};
use std::fs::OpenOptions;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_OVERLAPPED, SECURITY_ANONYMOUS};
use windows_sys::Win32::System::Pipes::{GetNamedPipeServerProcessId, WaitNamedPipeW};

/// The layer makes a new end for each client, which takes it a moment.
const BUSY_TIMEOUT: Duration = Duration::from_millis(300);

/// A program that listens. It may be suspended, and so not answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub pid: u32,
}

impl Endpoint {
    pub fn connect(&self) -> io::Result<Connection> {
        connect(self.pid)
    }

    /// All processes see the same files.
    pub fn reach(&self, path: &Path) -> PathBuf {
        path.into()
    }
}

/// Any process can take a pipe's name, so this checks whose it is, and never lets it act as our
/// user.
fn connect(pid: u32) -> io::Result<Connection> {
    let path = pipe_path(pid);
    let started = Instant::now();
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .custom_flags(FILE_FLAG_OVERLAPPED)
        .security_qos_flags(SECURITY_ANONYMOUS);
    let pipe = loop {
        match options.open(&path) {
            Err(error) if is_any_of(&error, &[ERROR_PIPE_BUSY]) => {}
            opened => break opened?,
        }
        if started.elapsed() > BUSY_TIMEOUT {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // SAFETY: the name ends in a zero, and outlives the call.
        unsafe { WaitNamedPipeW(wide(&path).as_ptr(), 50) };
    };
    let mut server = 0;
    // SAFETY: the pipe is open, and `server` is a place for the result.
    checked(unsafe { GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut server) })?;
    if server != pid {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(Connection::new(pipe.into()))
}

/// They are in the order of their ids. Another user's pipes refuse, and so are left out.
pub fn endpoints() -> Vec<Endpoint> {
    let listens = |it: &Endpoint| {
        it.connect()
            .err()
            .is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock)
    };
    let mut found = Vec::from_iter(
        processes()
            .into_iter()
            .map(|(pid, _)| Endpoint { pid })
            .filter(listens),
    );
    found.sort();
    found
}
