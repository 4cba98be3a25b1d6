//! Opens and closes the layer's descriptors. `build.rs` has the linker send each `open64` and each
//! `close` in this library here, the standard library's too.

use super::seccomp;
use std::ffi::{c_char, c_int, c_uint};
use tickline_control::seccomp::Calls;

// The library must not export the functions, or a program that wraps them too could bind to them.
std::arch::global_asm!(".hidden __wrap_close", ".hidden __wrap_open64");

/// Fails with `EPERM` where a seccomp filter might kill the process for the call.
///
/// # Safety
/// The path is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    if !seccomp::allows(Calls::Files) {
        // SAFETY: that is the address of the calling thread's `errno`.
        unsafe { *libc::__errno_location() = libc::EPERM };
        return -1;
    }
    // SAFETY: the caller passes a C string.
    unsafe { libc::openat64(libc::AT_FDCWD, path, flags, mode) }
}

/// The layer's threads have descriptor tables of their own, so one number can mean two files. A
/// preloaded library that follows descriptors by number, as Mesa's `drm-shim` does, would take the
/// closing of the layer's file for that of the program's. So this goes past it.
///
/// # Safety
/// The caller owns the descriptor.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_close(descriptor: c_int) -> c_int {
    // SAFETY: the call takes no pointer, and the caller gives the descriptor up.
    unsafe { libc::syscall(libc::SYS_close, descriptor) as c_int }
}
