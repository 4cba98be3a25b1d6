//! Makes files without ever overwriting one, with errors that name them.

use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use tempfile::NamedTempFile;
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

/// A file that takes its name only once it is whole, so that a failure leaves nothing behind.
pub struct NewFile<'a> {
    path: &'a Path,
    pub file: NamedTempFile,
}

impl<'a> NewFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        ensure_name_is_free(path)?;
        Ok(Self {
            path,
            file: scratch_file_in(folder_of(path))?,
        })
    }

    pub fn keep_with(mut self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.file
            .write_all(contents.as_ref())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.keep()
    }

    pub fn keep(self) -> Result<()> {
        self.file
            .persist_noclobber(self.path)
            .map(drop)
            .map_err(|error| error.error)
            .with_context(|| format!("cannot create {}", self.path.display()))
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// With the permissions of an ordinary new file.
pub fn scratch_file_in(folder: &Path) -> Result<NamedTempFile> {
    if !folder.is_dir() {
        bail!("the folder {} does not exist", folder.display());
    }
    let file = tempfile::Builder::new()
        .prefix(".tickline")
        .make_in(folder, |path| File::create_new(path));
    file.with_context(|| format!("cannot write in the folder {}", folder.display()))
}
