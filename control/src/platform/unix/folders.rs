//! Where control sockets lie.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// `tickline run` passes its own runtime folder down in this, since a sandbox may change the usual
/// variable.
const RUN_VARIABLE: &str = "TICKLINE_RUN_RUNTIME_DIR";

/// The places for this process's sockets, as its environment gave them.
#[derive(Clone, Debug)]
pub struct Folders {
    pub(super) runtime: Option<PathBuf>,
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
}

impl Folders {
    /// This reads the environment, so in the layer it belongs on a thread of the program's.
    pub fn from_environment() -> Self {
        Self {
            runtime: folder_in(RUN_VARIABLE).or_else(|| folder_in("XDG_RUNTIME_DIR")),
        }
    }

    /// Returns the variable that makes a launched program use the same folders.
    pub fn variable(&self) -> Option<(&'static str, &Path)> {
        Some((RUN_VARIABLE, self.runtime.as_deref()?))
    }

    /// Returns the folders to listen in, best first, each with the ending of a socket's name there.
    pub(super) fn for_listening(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let is_own =
            |runtime: &&PathBuf| runtime.metadata().is_ok_and(|found| found.uid() == user());
        let in_runtime = self
            .runtime
            .iter()
            .filter(is_own)
            .map(|runtime| (runtime.join("tickline"), ".socket".into()));
        in_runtime.chain([(shared_temporary_folder(), self.ending_in_shared_folder())])
    }

    /// A runtime folder also says which programs belong together. Where a sandbox hides it, the
    /// name keeps that.
    pub(super) fn ending_in_shared_folder(&self) -> String {
        match &self.runtime {
            Some(runtime) => format!(
                ".{:016x}.socket",
                xxhash_rust::xxh3::xxh3_64(runtime.as_os_str().as_bytes())
            ),
            None => ".socket".into(),
        }
    }

    /// A shell from `su` or `cron` has no runtime folder, but its user's desktop has the usual one.
    pub(super) fn runtime_or_usual(&self) -> PathBuf {
        self.runtime
            .clone()
            .unwrap_or_else(|| format!("/run/user/{}", user()).into())
    }
}

/// This is in `/tmp` whatever `TMPDIR` says, because that is the folder which Steam's container
/// shares.
pub fn shared_temporary_folder() -> PathBuf {
    format!("/tmp/tickline-{}", user()).into()
}

/// Creates the folder unless it is there, and fails if anybody else could enter it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if !folder.exists() => Err(io::Error::new(
            error.kind(),
            format!("cannot create {}: {error}", folder.display()),
        )),
        _ => check_private(folder),
    }
}

pub(super) fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    let message = format!(
        "{} is not a private folder of this user's",
        folder.display()
    );
    Err(io::Error::new(io::ErrorKind::AlreadyExists, message))
}

/// Tells one file from another that has taken its name.
pub(super) fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path)
        .ok()
        .map(|found| (found.dev(), found.ino()))
}
