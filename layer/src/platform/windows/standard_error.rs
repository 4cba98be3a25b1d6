//! The program's standard error, which it may replace or leave unread.

use std::io::{Write, stderr};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};

/// The handle that was standard error when the layer was loaded.
pub struct StandardError(usize);

impl StandardError {
    pub fn as_it_is_now() -> Self {
        // SAFETY: the call takes no pointer and changes nothing.
        Self(unsafe { GetStdHandle(STD_ERROR_HANDLE) }.addr())
    }

    /// Whether a short write would go through at once. A pipe does not tell, and an exit must not
    /// wait for one.
    pub fn has_room(&self) -> bool {
        // SAFETY: any handle may be asked about.
        !super::is_last_thread()
            || unsafe { GetFileType(GetStdHandle(STD_ERROR_HANDLE)) } != FILE_TYPE_PIPE
    }

    /// This may block for ever. It writes nothing if the program has set another handle since.
    pub fn write(&self, line: &str) {
        if self.0 == Self::as_it_is_now().0 {
            let _ = stderr().write_all(line.as_bytes());
        }
    }
}
