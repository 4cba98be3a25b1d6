//! Starts the layer's threads.

use crate::platform::Descriptors;
use std::arch::asm;
use std::ffi::CStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::atomic::{Ordering, fence};
use std::thread::{Builder, JoinHandle};
use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

/// The driver runs on these threads too. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;

/// All threads share the process's handles here.
pub fn has_own_descriptors() -> bool {
    false
}

/// Nothing here depends on a process having only one thread, and a thread cannot end while a library
/// destroys its instance as it is unloaded. So there is never one to wait for.
pub fn has_threads() -> bool {
    false
}

/// One of the layer's threads. It runs on by itself if this is dropped.
pub struct Thread(JoinHandle<()>);

impl Thread {
    /// This waits for the work and not for the thread, whose very end takes the system loader's
    /// lock. A library that destroys its device while it is unloaded holds that.
    pub fn join(self) {
        // SAFETY: the handle is open.
        let runs_on = || unsafe { WaitForSingleObject(self.0.as_raw_handle(), 1) } == WAIT_TIMEOUT;
        while !super::is_last_thread() && !self.0.is_finished() && runs_on() {}
        // What the thread wrote is read next, and `is_finished` orders nothing.
        fence(Ordering::Acquire);
    }
}

/// A new thread inherits neither its creator's priority, nor its cores, nor its floating-point
/// modes.
pub fn spawn(
    name: &'static CStr,
    _: Descriptors,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    if super::is_last_thread() {
        return Err(io::Error::other("the process is exiting"));
    }
    let builder = Builder::new().name(name.to_string_lossy().into());
    builder.stack_size(STACK_BYTES).spawn(work).map(Thread)
}

/// Runs `work` with no floating-point traps and with rounding to nearest, and then puts back the
/// thread's own modes and flags.
#[inline(never)]
pub fn with_default_floats<T>(work: impl FnOnce() -> T) -> T {
    const DEFAULT: u32 = 0x1f80;
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the register held this value before.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0, options(nostack, readonly)) };
        }
    }
    let mut saved = Restore(0);
    // SAFETY: both places are live, and the default modes are those that Rust's code assumes.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved.0, in(reg) &DEFAULT, options(nostack))
    };
    // The compiler does not know that arithmetic depends on the register, and must not move any
    // across its changes.
    std::hint::black_box(std::hint::black_box(work)())
}
