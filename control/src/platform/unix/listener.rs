//! The socket on which the layer waits for requests.

use super::Connection;
use super::discovery::connect_or_remove;
use super::folders::{Folders, identity, make_private};
use rustix::event::{PollFd, PollFlags, poll};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl Listener {
    /// Takes the first folder that can be written. One that is open to others is reported, and not
    /// passed over.
    pub fn bind_in(folders: &Folders, pid: u32) -> io::Result<Self> {
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for (folder, ending) in folders.for_listening() {
            outcome =
                make_private(&folder).and_then(|()| Self::bind_free_name(&folder, pid, &ending));
            if !outcome
                .as_ref()
                .is_err_and(|error| error.kind() != io::ErrorKind::AlreadyExists)
            {
                break;
            }
        }
        outcome
    }

    /// A process in another sandbox may have the same id, and a killed one may have left its socket
    /// behind.
    fn bind_free_name(folder: &Path, pid: u32, ending: &str) -> io::Result<Self> {
        let mut path = folder.join(format!("{pid}{ending}"));
        for count in 2.. {
            let _ = connect_or_remove(&path);
            match UnixListener::bind(&path) {
                Ok(socket) => {
                    return Ok(Self {
                        socket,
                        identity: identity(&path),
                        path,
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    path = folder.join(format!("{pid}-{count}{ending}"))
                }
                Err(error) => {
                    return Err(io::Error::new(
                        error.kind(),
                        format!("cannot create {}: {error}", path.display()),
                    ));
                }
            }
        }
        unreachable!("there are more names than sockets")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// This turns false when the socket's file is removed, as by a cleaner of `/tmp` or by a
    /// logout.
    pub fn is_reachable(&self) -> bool {
        identity(&self.path).is_some_and(|now| Some(now) == self.identity)
    }

    /// Returns whether a client came within that time.
    pub fn wait(&self, timeout: Duration) -> io::Result<bool> {
        let timeout = timeout.try_into().map_err(io::Error::other)?;
        Ok(poll(
            &mut [PollFd::new(&self.socket, PollFlags::IN)],
            Some(&timeout),
        )? > 0)
    }

    pub fn accept(&self) -> io::Result<Connection> {
        self.socket.accept().map(|(connection, _)| connection)
    }

    /// Ends the wait of the listener at that path and makes it unreachable, from a thread that does
    /// not have it.
    pub fn withdraw(path: &Path) {
        let _ = connect_or_remove(path);
        let _ = fs::remove_file(path);
    }
}
