//! Makes files without ever overwriting one, with errors that name them.

use crate::platform::UnnamedFile;
use anyhow::{Context, Result, bail, ensure};
use std::io::Write;
use std::path::{Path, PathBuf};
use tickline_control::settings::names_a_device_or_pipe;

pub fn ensure_name_is_free(path: &Path) -> Result<()> {
    ensure!(
        !names_a_device_or_pipe(path),
        "{} is a device or a pipe; name a new file instead",
        path.display()
    );
    ensure!(
        !path.is_dir(),
        "{} is a folder; name a new file instead",
        path.display()
    );
    ensure!(
        path.symlink_metadata().is_err(),
        "{} already exists; remove it or choose another name",
        path.display()
    );
    Ok(())
}

/// A file that takes its name only once it is whole, so that a failure or an interrupt leaves nothing behind.
pub struct NewFile<'a> {
    path: &'a Path,
    pub file: UnnamedFile,
}

impl<'a> NewFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        ensure_name_is_free(path)?;
        Ok(Self {
            path,
            file: scratch_file_in(folder_of(path))?,
        })
    }

    pub fn keep_with(self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.file
            .as_file()
            .write_all(contents.as_ref())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.keep()
    }

    pub fn keep(self) -> Result<()> {
        self.file
            .persist_new(self.path)
            .with_context(|| format!("cannot create {}", self.path.display()))
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// With the permissions of an ordinary new file.
pub fn scratch_file_in(folder: &Path) -> Result<UnnamedFile> {
    if !folder.is_dir() {
        bail!("the folder {} does not exist", folder.display());
    }
    UnnamedFile::create_in(folder)
        .with_context(|| format!("cannot write in the folder {}", folder.display()))
}

/// Returns the folder that the user has given, or else the first of `stem`, `stem-2` and so on that does not exist.
pub fn given_or_unused_folder(given: Option<&Path>, stem: &str) -> PathBuf {
    let numbered = (2..).map(|number| PathBuf::from(format!("{stem}-{number}")));
    let mut names = std::iter::once(PathBuf::from(stem)).chain(numbered);
    given
        .map(PathBuf::from)
        .or_else(|| names.find(|name| !name.exists()))
        .unwrap_or_default()
}
