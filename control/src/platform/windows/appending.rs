//! Appends to a file that other threads and processes append to.
//!
//! Wine finds the end of a file and writes there in two steps, so of two appends at once, one may overwrite the
//! other. Writers therefore take turns.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

/// A lock also keeps readers from its bytes, so it is on one far past the end. This is the high half of its offset.
const LOCKED_BYTE: u32 = 1 << 30;
/// `ExitProcess` may have ended a thread that holds the lock, and Wine kills a process whose exit takes half a second.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);
/// After a timeout nobody waits again, until the lock has been had.
static IS_LOCK_STUCK: AtomicBool = AtomicBool::new(false);

/// A handle that may only append cannot lock.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).open(path)
}

/// It appends without the lock rather than not at all.
pub fn append_whole(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut is_locked = try_lock(file);
    while !is_locked && !IS_LOCK_STUCK.load(Ordering::Relaxed) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(100));
        is_locked = try_lock(file);
    }
    IS_LOCK_STUCK.store(!is_locked, Ordering::Relaxed);
    let written = file.write_all(bytes);
    if is_locked {
        // SAFETY: the handle is open for as long as `file` is borrowed.
        unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_BYTE, 1, 0) };
    }
    written
}

fn try_lock(file: &File) -> bool {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = LOCKED_BYTE;
    let flags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
    // SAFETY: the handle is open and synchronous, so the call is done with `place` when it returns.
    unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) != 0 }
}
