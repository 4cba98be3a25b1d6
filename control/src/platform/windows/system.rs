//! What the layer and the tool both need of Windows: handles, wide strings, and lists of processes
//! and threads.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_INFORMATION_CLASS, TOKEN_QUERY};
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// Takes the result of a call that opens a handle.
///
/// # Safety
/// The call has just returned it, and nothing else owns it.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is valid, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Takes the result of a call that returns 0 when it fails.
pub fn checked(result: i32) -> io::Result<()> {
    if result == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// The result ends in a zero.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Takes the text up to the first zero.
pub fn text_of(wide: &[u16]) -> String {
    String::from_utf16_lossy(wide.split(|&unit| unit == 0).next().unwrap_or_default())
}

/// Returns one fact about this process's token. It starts with the structure of that class, which
/// may point further into it.
pub fn token_information(class: TOKEN_INFORMATION_CLASS) -> io::Result<Box<[u64; 32]>> {
    // SAFETY: the call takes nothing and cannot fail.
    token_information_of(unsafe { GetCurrentProcess() }, class)
}

/// This is the same for any process.
#[expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "a bad handle only makes the call fail"
)]
pub fn token_information_of(
    process: HANDLE,
    class: TOKEN_INFORMATION_CLASS,
) -> io::Result<Box<[u64; 32]>> {
    let mut token = std::ptr::null_mut();
    let mut buffer = Box::new([0; 32]);
    let mut length = 0;
    // SAFETY: each pointer is to a live place, and the buffer has the size that is given.
    unsafe {
        checked(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        let token = owned(token)?;
        let size = size_of_val(&*buffer) as u32;
        checked(GetTokenInformation(
            token.as_raw_handle(),
            class,
            buffer.as_mut_ptr().cast(),
            size,
            &mut length,
        ))?;
    }
    Ok(buffer)
}

type Step<T> = unsafe extern "system" fn(HANDLE, *mut T) -> i32;

/// `blank` states its own size, as those calls demand.
fn snapshot<T: Copy>(kind: u32, blank: T, first: Step<T>, next: Step<T>) -> Vec<T> {
    // SAFETY: the call takes no pointer.
    let Ok(snapshot) = (unsafe { owned(CreateToolhelp32Snapshot(kind, 0)) }) else {
        return Vec::new();
    };
    let take = |step: Step<T>| {
        let mut entry = blank;
        // SAFETY: the snapshot is open, and the entry is of the type that the function fills.
        (unsafe { step(snapshot.as_raw_handle(), &mut entry) } != 0).then_some(entry)
    };
    std::iter::successors(take(first), |_| take(next)).collect()
}

/// Returns the id and the program's name of each.
pub fn processes() -> Vec<(u32, String)> {
    let blank = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let entries = snapshot(TH32CS_SNAPPROCESS, blank, Process32FirstW, Process32NextW);
    Vec::from_iter(
        entries
            .iter()
            .map(|it| (it.th32ProcessID, text_of(&it.szExeFile))),
    )
}

/// The oldest comes first. This walks all threads of the system, which takes milliseconds.
pub fn threads_of(pid: u32) -> Vec<u32> {
    let blank = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..Default::default()
    };
    let entries = snapshot(TH32CS_SNAPTHREAD, blank, Thread32First, Thread32Next).into_iter();
    entries
        .filter(|it| it.th32OwnerProcessID == pid)
        .map(|it| it.th32ThreadID)
        .collect()
}
