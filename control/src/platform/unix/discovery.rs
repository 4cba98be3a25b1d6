//! Finds the programs that listen, also those in sandboxes.
//!
//! A sandbox may have folders of its own under the usual names, and process ids of its own. Its
//! folders are reached through `/proc/PID/root`, and the kernel says which of our ids is behind
//! each socket.

use super::Connection;
use super::folders::{Folders, check_private, identity, shared_temporary_folder};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A program that listens. It may be suspended, and so not answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// This is its id as this process knows it, whichever it has inside its sandbox.
    pub pid: u32,
    socket: PathBuf,
}

impl Endpoint {
    pub fn connect(&self) -> io::Result<Connection> {
        connect_or_remove(&self.socket)
    }

    /// Returns a path by which this process can open what the program calls `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        if path.exists() {
            path.into()
        } else {
            under(&root_of(self.pid), path)
        }
    }
}

fn root_of(pid: impl std::fmt::Display) -> PathBuf {
    format!("/proc/{pid}/root").into()
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Returns our own root, and one for each other view of the file system that we may look into.
fn roots() -> Vec<PathBuf> {
    let mut seen = BTreeSet::from_iter(fs::read_link("/proc/self/ns/mnt"));
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let sandboxes = processes.filter(|process| {
        fs::read_link(process.path().join("ns/mnt")).is_ok_and(|view| seen.insert(view))
    });
    [PathBuf::from("/")]
        .into_iter()
        .chain(sandboxes.map(|process| root_of(process.file_name().display())))
        .collect()
}

/// They are in the order of their ids. A program in a namespace whose ids we cannot see is left
/// out.
pub fn endpoints() -> Vec<Endpoint> {
    let folders = Folders::from_environment();
    let places = [
        (
            folders.runtime_or_usual().join("tickline"),
            ".socket".into(),
        ),
        (shared_temporary_folder(), folders.ending_in_shared_folder()),
    ];
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for root in roots() {
        for (folder, ending) in &places {
            let folder = under(&root, folder);
            if check_private(&folder).is_ok() && seen.insert(identity(&folder)) {
                found.extend(endpoints_in(&folder, ending));
            }
        }
    }
    found.sort();
    found
}

/// A socket with no mark of a runtime folder in its name is everybody's.
fn endpoints_in(folder: &Path, ending: &str) -> impl Iterator<Item = Endpoint> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(move |entry| {
            let name = entry.file_name().into_string().ok()?;
            if !(name.ends_with(ending) || name.split_once('.')?.1 == "socket") {
                return None;
            }
            let pid = match connect_or_remove(&entry.path()) {
                Ok(connection) => peer_pid(&connection)?,
                // It has been suspended for long. It still counts, under the id that it gave its
                // socket.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    name.split(['.', '-']).next()?.parse().ok()?
                }
                Err(_) => return None,
            };
            Some(Endpoint {
                pid,
                socket: entry.path(),
            })
        })
}

/// This does not go through `rustix`, whose ids cannot be 0. That is the id of a process outside
/// our namespace.
fn peer_pid(connection: &Connection) -> Option<u32> {
    use std::os::fd::AsRawFd;
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the descriptor is open, and the kernel writes at most `size` bytes to `peer`.
    unsafe {
        libc::getsockopt(
            connection.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    u32::try_from(peer.pid).ok().filter(|&pid| pid != 0)
}

/// A socket that refuses was left by a process that was killed. A suspended program's queue of
/// clients may be full, and that is an error too, and no wait.
pub(super) fn connect_or_remove(path: &Path) -> io::Result<Connection> {
    let socket = rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?;
    let connected = rustix::net::connect(&socket, &SocketAddrUnix::new(path)?);
    if connected == Err(rustix::io::Errno::CONNREFUSED) {
        let _ = fs::remove_file(path);
    }
    connected?;
    let connection = Connection::from(socket);
    connection.set_nonblocking(false)?;
    Ok(connection)
}
