//! Asks the dynamic loader which binaries are loaded. No file is opened for that.

use std::ffi::{OsStr, c_int, c_void};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The loader keeps each binary mapped while `visit` has it. `visit` must not panic.
fn visit_binaries<F: FnMut(&libc::dl_phdr_info) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info) -> ControlFlow<()>>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer that it was given below.
        unsafe { (*visit.cast::<F>())(&*info) }.is_break().into()
    }
    // SAFETY: the closure outlives the call, and `call` is made for its type.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

/// This rises whenever a library is loaded.
pub fn count_of_loads() -> u64 {
    let mut loads = 0;
    visit_binaries(|info| {
        loads = info.dlpi_adds;
        ControlFlow::Break(())
    });
    loads
}

/// `/proc/self/exe` is gone once the main thread has exited.
pub fn program_path() -> PathBuf {
    let of_thread = |_| std::fs::read_link("/proc/thread-self/exe");
    std::env::current_exe()
        .or_else(of_thread)
        .unwrap_or_default()
}

/// Returns the paths of the program and of its libraries.
pub fn loaded_binaries() -> Vec<PathBuf> {
    let mut binaries = Vec::new();
    visit_binaries(|info| {
        // SAFETY: the loader's name for a binary is null or a C string.
        let name = unsafe { crate::raw::bytes(info.dlpi_name) };
        let path = match name {
            // The loader has no name for the program itself.
            [] => program_path(),
            _ => OsStr::from_bytes(name).into(),
        };
        binaries.push(path);
        ControlFlow::Continue(())
    });
    binaries
}
