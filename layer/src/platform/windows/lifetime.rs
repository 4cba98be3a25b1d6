//! What the system tells the library of the process's life.
//!
//! A program that leaves through a shared C runtime runs that runtime's exit handlers while its
//! threads still live. `ExitProcess` then ends all other threads, runs the callbacks of the exiting
//! thread's fiber-local storage, and detaches the libraries. The driver may be detached before the
//! layer is, so such a callback is the last place from which it can be called.

use super::binaries::export;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use windows_sys::Win32::Foundation::{HINSTANCE, TRUE};
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::SystemServices::{
    DLL_PROCESS_ATTACH, DLL_PROCESS_DETACH, DLL_THREAD_ATTACH,
};
use windows_sys::Win32::System::Threading::{FLS_OUT_OF_INDEXES, FlsAlloc, FlsSetValue};

static EXIT_HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();
/// This is `RtlDllShutdownInProgress`, whose result is a `BOOLEAN`.
static IS_SHUTTING_DOWN: OnceLock<extern "system" fn() -> u8> = OnceLock::new();
static FIBER_SLOT: AtomicU32 = AtomicU32::new(FLS_OUT_OF_INDEXES);
static IS_IN_FIBER_CALLBACK: AtomicBool = AtomicBool::new(false);
static IS_DETACHED: AtomicBool = AtomicBool::new(false);
static THREADS_STARTED: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "system" fn DllMain(library: HINSTANCE, reason: u32, _: *mut c_void) -> i32 {
    match reason {
        DLL_PROCESS_ATTACH => attach(library),
        DLL_THREAD_ATTACH => {
            THREADS_STARTED.fetch_add(1, SeqCst);
            ask_for_fiber_callback();
        }
        DLL_PROCESS_DETACH => {
            IS_DETACHED.store(true, SeqCst);
            run_exit_handler();
        }
        _ => {}
    }
    TRUE
}

fn attach(library: HINSTANCE) {
    // The loader frees the library with each instance. The capture and its threads must outlive
    // that, so from here on only an exit detaches it.
    let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: with that flag the name is any address in the library, as its handle is. The pinned
    // library keeps the callback callable, and the export has its documented type.
    unsafe {
        GetModuleHandleExW(flags, library.cast(), &mut std::ptr::null_mut());
        FIBER_SLOT.store(FlsAlloc(Some(on_end_of_fiber)), SeqCst);
        if let Some(function) = export("ntdll.dll", c"RtlDllShutdownInProgress") {
            IS_SHUTTING_DOWN.get_or_init(|| function);
        }
    }
    ask_for_fiber_callback();
}

/// The callback runs only for a thread that has a value in the slot.
fn ask_for_fiber_callback() {
    // SAFETY: the value is never followed, and a slot that does not exist only makes the call fail.
    unsafe { FlsSetValue(FIBER_SLOT.load(SeqCst), std::ptr::dangling()) };
}

/// This also runs whenever an ordinary thread ends.
extern "system" fn on_end_of_fiber(_: *const c_void) {
    if is_last_thread() && !IS_DETACHED.load(SeqCst) {
        IS_IN_FIBER_CALLBACK.store(true, SeqCst);
        run_exit_handler();
        IS_IN_FIBER_CALLBACK.store(false, SeqCst);
    }
}

fn run_exit_handler() {
    if let Some(handler) = EXIT_HANDLER.get() {
        handler();
    }
}

/// Whatever lock another thread held is then held for good, and no new thread can start.
pub fn is_last_thread() -> bool {
    IS_DETACHED.load(SeqCst) || IS_SHUTTING_DOWN.get().is_some_and(|ask| ask() != 0)
}

/// Libraries are detached from the newest to the oldest. The driver is newer than the layer whenever
/// the loader has called a pre-instance function or has loaded the driver again.
pub fn may_driver_be_detached() -> bool {
    is_last_thread() && !IS_IN_FIBER_CALLBACK.load(SeqCst)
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
    ask_for_fiber_callback();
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
