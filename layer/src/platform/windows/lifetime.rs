//! What the system tells the library of the process's life.
//!
//! `ExitProcess` ends all other threads before any library hears of it. A program that leaves
//! through a shared C runtime runs that runtime's exit handlers first, while they still live.

use super::binaries::export;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use windows_sys::Win32::Foundation::{HINSTANCE, TRUE};
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::SystemServices::{
    DLL_PROCESS_ATTACH, DLL_PROCESS_DETACH, DLL_THREAD_ATTACH,
};

static EXIT_HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();
static IS_LAST_THREAD: AtomicBool = AtomicBool::new(false);
static HAS_LOST_INSTANCE: AtomicBool = AtomicBool::new(false);
static THREADS_STARTED: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "system" fn DllMain(library: HINSTANCE, reason: u32, _: *mut c_void) -> i32 {
    match reason {
        DLL_PROCESS_ATTACH => {
            // The loader frees the library with each instance. The capture and its threads must
            // outlive that, so from here on only an exit detaches it.
            let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
            // SAFETY: with that flag the name is any address in the library, as its handle is.
            unsafe { GetModuleHandleExW(flags, library.cast(), &mut std::ptr::null_mut()) };
        }
        DLL_THREAD_ATTACH => _ = THREADS_STARTED.fetch_add(1, SeqCst),
        DLL_PROCESS_DETACH => {
            IS_LAST_THREAD.store(true, SeqCst);
            if let Some(handler) = EXIT_HANDLER.get() {
                handler();
            }
        }
        _ => {}
    }
    TRUE
}

/// Whatever lock another thread held is then held for good, and no new thread can start.
pub fn is_last_thread() -> bool {
    IS_LAST_THREAD.load(SeqCst)
}

pub fn note_end_of_instance() {
    HAS_LOST_INSTANCE.store(true, SeqCst);
}

/// Libraries are detached from the newest to the oldest. The driver is older than the layer unless
/// it went with an earlier instance and was loaded again, while the layer stayed.
pub fn may_driver_be_detached() -> bool {
    is_last_thread() && HAS_LOST_INSTANCE.load(SeqCst)
}

/// This rises whenever a thread starts.
pub fn threads_started() -> u64 {
    THREADS_STARTED.load(SeqCst)
}

/// Arranges for `handler` to run at exit, as early as can be, and again when the library is
/// detached.
///
/// Returns false if it is too late for both.
pub fn at_exit(handler: extern "C" fn()) -> bool {
    if is_last_thread() {
        return false;
    }
    EXIT_HANDLER.get_or_init(|| handler);
    // The library's own `atexit` has a list of its own, which runs only when it is detached.
    for (runtime, name) in [("ucrtbase.dll", c"_crt_atexit"), ("msvcrt.dll", c"atexit")] {
        // SAFETY: both functions have this type, and the pinned library keeps the handler callable.
        unsafe {
            if let Some(register) =
                export::<unsafe extern "C" fn(extern "C" fn()) -> c_int>(runtime, name)
            {
                register(handler);
            }
        }
    }
    true
}
