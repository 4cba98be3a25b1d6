//! The program's standard error, which it may close, replace or leave unread.

use super::{FileIdentity, file_identity};

/// The file that was standard error when the layer was loaded.
pub struct StandardError(Option<FileIdentity>);

impl StandardError {
    pub fn as_it_is_now() -> Self {
        // A daemon may have closed it and then been given the number for its data. A descriptor
        // that is closed at `exec` has not been inherited.
        // SAFETY: the call takes no pointer and changes nothing.
        let is_inherited = unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } == 0;
        Self(file_identity(&libc::STDERR_FILENO).filter(|_| is_inherited))
    }

    /// Whether a short write would go through at once.
    pub fn has_room(&self) -> bool {
        let mut asked = libc::pollfd {
            fd: libc::STDERR_FILENO,
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: the array has one element, as the count says.
        unsafe { libc::poll(&mut asked, 1, 0) == 1 }
    }

    /// This may block for ever. It writes nothing if the descriptor has since become another file,
    /// which may be the program's data. It avoids the standard library's lock, which a forked child
    /// could inherit held.
    pub fn write(&self, line: &str) {
        if self.0.is_some() && self.0 == file_identity(&libc::STDERR_FILENO) {
            // SAFETY: the pointer and the length are those of the string.
            unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
        }
    }
}
