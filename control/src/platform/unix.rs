//! Control sockets as Unix sockets, in a folder that only their user can enter.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

pub use std::os::unix::net::UnixStream as Connection;

fn folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let runtime = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .filter(|folder| folder.metadata().is_ok_and(|found| found.uid() == user));
    let folder = runtime.map_or_else(
        || format!("/tmp/tickline-{user}").into(),
        |runtime| runtime.join("tickline"),
    );
    // If this fails because it is there already, somebody else may have made it.
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!(
            "{} is not a private folder of this user's",
            folder.display()
        )));
    }
    Ok(folder)
}

fn path(pid: u32) -> io::Result<PathBuf> {
    Ok(folder()?.join(format!("{pid}.socket")))
}

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub fn bind(pid: u32) -> io::Result<Self> {
        let path = path(pid)?;
        // A killed process with the same id may have left one.
        let _ = fs::remove_file(&path);
        Ok(Self {
            socket: UnixListener::bind(&path)?,
            path,
        })
    }

    /// Fails once the listener is closed.
    pub fn accept(&self) -> io::Result<Connection> {
        self.socket.accept().map(|(connection, _)| connection)
    }

    pub fn close(&self) {
        let _ = fs::remove_file(&self.path);
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
    }
}

pub fn connect(pid: u32) -> io::Result<Connection> {
    let path = path(pid)?;
    let is_gone = || {
        rustix::process::Pid::from_raw(pid as i32)
            .is_none_or(|pid| rustix::process::test_kill_process(pid).is_err())
    };
    Connection::connect(&path).inspect_err(|_| _ = is_gone().then(|| fs::remove_file(&path)))
}

/// Some may have been killed since.
pub fn listening_pids() -> io::Result<Vec<u32>> {
    let pid = |entry: io::Result<fs::DirEntry>| {
        entry
            .ok()?
            .file_name()
            .to_str()?
            .strip_suffix(".socket")?
            .parse()
            .ok()
    };
    let mut pids: Vec<u32> = fs::read_dir(folder()?)?.filter_map(pid).collect();
    pids.sort_unstable();
    Ok(pids)
}
