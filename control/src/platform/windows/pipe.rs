//! One end of a named pipe, whose calls give up after a time as a socket's do.

use super::system::{checked, owned};
use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::ConnectNamedPipe;
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, WaitForSingleObject};

pub struct Connection {
    /// It was opened for overlapped calls.
    pipe: OwnedHandle,
    read_timeout: Cell<Option<Duration>>,
    write_timeout: Cell<Option<Duration>>,
}

impl Connection {
    pub(super) fn new(pipe: OwnedHandle) -> Self {
        Self {
            pipe,
            read_timeout: Cell::default(),
            write_timeout: Cell::default(),
        }
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout.set(timeout);
        Ok(())
    }

    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_timeout.set(timeout);
        Ok(())
    }

    /// This is for the server's end. Returns whether a client came within that time.
    pub(super) fn await_client(&self, timeout: Duration) -> io::Result<bool> {
        // SAFETY: `complete` passes an open pipe, and a structure that outlives the operation.
        let outcome = self.complete(Some(timeout), |pipe, state| unsafe {
            ConnectNamedPipe(pipe, state)
        });
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            // The client came before the call, and may have gone again.
            Err(error) if is_any_of(&error, &[ERROR_PIPE_CONNECTED, ERROR_NO_DATA]) => Ok(true),
            outcome => outcome.map(|_| true),
        }
    }

    /// Starts an operation, and returns only once that has ended or has been cancelled.
    fn complete(
        &self,
        timeout: Option<Duration>,
        start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
    ) -> io::Result<usize> {
        // SAFETY: the event needs neither attributes nor a name.
        let event = unsafe { owned(CreateEventW(null(), TRUE, FALSE, null())) }?;
        let pipe = self.pipe.as_raw_handle();
        let mut bytes = 0;
        let mut state = OVERLAPPED {
            hEvent: event.as_raw_handle(),
            ..Default::default()
        };
        let state = &raw mut state;
        match checked(start(pipe, state)) {
            Err(error) if !is_any_of(&error, &[ERROR_IO_PENDING]) => return Err(error),
            _ => {}
        }
        let milliseconds =
            timeout.map_or(INFINITE, |it| it.as_millis().try_into().unwrap_or(INFINITE));
        // SAFETY: both handles are open. The last call waits until the system is done with `state`.
        let outcome = checked(unsafe {
            if WaitForSingleObject(event.as_raw_handle(), milliseconds) != WAIT_OBJECT_0 {
                CancelIoEx(pipe, state);
            }
            GetOverlappedResult(pipe, state, &mut bytes, TRUE)
        });
        match outcome {
            Err(error) if is_any_of(&error, &[ERROR_OPERATION_ABORTED]) => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            outcome => outcome.map(|()| bytes as usize),
        }
    }
}

pub(super) fn is_any_of(error: &io::Error, codes: &[u32]) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| codes.contains(&(code as u32)))
}

impl Read for &Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().try_into().unwrap_or(u32::MAX);
        // SAFETY: the buffer has that length, and `complete` outlasts the operation.
        self.complete(self.read_timeout.get(), |pipe, state| unsafe {
            ReadFile(pipe, buffer.as_mut_ptr(), length, null_mut(), state)
        })
    }
}

impl Write for &Connection {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let length = buffer.len().try_into().unwrap_or(u32::MAX);
        // SAFETY: the buffer has that length, and `complete` outlasts the operation.
        self.complete(self.write_timeout.get(), |pipe, state| unsafe {
            WriteFile(pipe, buffer.as_ptr(), length, null_mut(), state)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
