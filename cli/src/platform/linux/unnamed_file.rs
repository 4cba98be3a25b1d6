//! Files that have no name until they are whole, so that not even a kill leaves one behind.

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct UnnamedFile {
    file: File,
    folder: PathBuf,
}

impl UnnamedFile {
    /// It has the permissions of an ordinary new file.
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = match rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)) {
            Ok(descriptor) => descriptor.into(),
            // NFS and FAT, among others, can only take a name away.
            Err(_) => hidden_in(folder, |path| File::create_new(path))?.into_file(),
        };
        let folder = folder.into();
        Ok(Self { file, folder })
    }

    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Fails if the name is taken.
    pub fn persist_new(self, path: &Path) -> io::Result<()> {
        super::signals::deferring_interrupts(|| {
            Ok(self.with_hidden_name()?.persist_noclobber(path)?)
        })
    }

    /// Takes the place of any file under that name.
    pub fn persist(self, path: &Path) -> io::Result<()> {
        super::signals::deferring_interrupts(|| Ok(self.with_hidden_name()?.persist(path)?))
    }

    /// A file that once had a name cannot be linked again, and is copied.
    fn with_hidden_name(mut self) -> io::Result<tempfile::TempPath> {
        let source = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let link = |path: &Path| {
            Ok(rustix::fs::linkat(
                CWD,
                &source,
                CWD,
                path,
                AtFlags::SYMLINK_FOLLOW,
            )?)
        };
        if let Ok(linked) = hidden_in(&self.folder, link) {
            return Ok(linked.into_temp_path());
        }
        let mut copy = hidden_in(&self.folder, |path| File::create_new(path))?;
        let permissions = self.file.metadata()?.permissions();
        if copy.as_file().metadata()?.permissions() != permissions {
            copy.as_file().set_permissions(permissions)?;
        }
        self.file.rewind()?;
        io::copy(&mut self.file, copy.as_file_mut())?;
        Ok(copy.into_temp_path())
    }
}

fn hidden_in<T>(
    folder: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new()
        .prefix(".tickline")
        .make_in(folder, make)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = NamedTempFile::new_in(&folder).unwrap().into_file();
        file.write_all(b"whole").unwrap();
        let path = folder.path().join("kept");
        let unnamed = UnnamedFile {
            file,
            folder: folder.path().into(),
        };
        unnamed.persist_new(&path).unwrap();
        assert_eq!(std::fs::read(path).unwrap(), b"whole");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
