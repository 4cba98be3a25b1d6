//! Closes the layer's descriptors without the program's libraries hearing of it.
//!
//! The layer's threads have descriptor tables of their own, so one number can mean two files. A
//! preloaded library that follows descriptors by number, as Mesa's `drm-shim` does, would take the
//! closing of the layer's file for that of the program's.

use std::ffi::c_int;

// The library must not export the function, or a program that wraps `close` could bind to it.
std::arch::global_asm!(".hidden __wrap_close");

/// `build.rs` has the linker send each `close` in this library here, the standard library's too.
///
/// # Safety
/// The caller owns the descriptor.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_close(descriptor: c_int) -> c_int {
    // SAFETY: the call takes no pointer, and the caller gives the descriptor up.
    unsafe { libc::syscall(libc::SYS_close, descriptor) as c_int }
}
