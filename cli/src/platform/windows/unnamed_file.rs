//! Files that the system deletes unless they are finished, so that not even a kill leaves one
//! behind.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use tempfile::NamedTempFile;
use tickline_control::platform::system::checked;
use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_DISPOSITION_INFO, FileDispositionInfo, SetFileInformationByHandle,
};

pub struct UnnamedFile(NamedTempFile);

impl UnnamedFile {
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        let create = |path: &Path| {
            File::options()
                .write(true)
                .create_new(true)
                .access_mode(GENERIC_READ | GENERIC_WRITE | DELETE)
                .open(path)
        };
        let file = Self(
            tempfile::Builder::new()
                .prefix(".tickline")
                .make_in(folder, create)?,
        );
        file.set_delete_on_close(true)?;
        Ok(file)
    }

    pub fn as_file(&self) -> &File {
        self.0.as_file()
    }

    /// Fails if the name is taken.
    pub fn persist_new(self, path: &Path) -> io::Result<()> {
        self.set_delete_on_close(false)?;
        Ok(self.0.into_temp_path().persist_noclobber(path)?)
    }

    /// Takes the place of any file under that name.
    pub fn persist(self, path: &Path) -> io::Result<()> {
        self.set_delete_on_close(false)?;
        Ok(self.0.into_temp_path().persist(path)?)
    }

    /// Unlike the flag of `CreateFile`, this can be taken back.
    fn set_delete_on_close(&self, is_deleted: bool) -> io::Result<()> {
        let disposition = FILE_DISPOSITION_INFO {
            DeleteFile: is_deleted,
        };
        // SAFETY: the file is open, and the structure is of that class and size.
        checked(unsafe {
            SetFileInformationByHandle(
                self.as_file().as_raw_handle(),
                FileDispositionInfo,
                (&raw const disposition).cast(),
                size_of_val(&disposition) as u32,
            )
        })
    }
}
