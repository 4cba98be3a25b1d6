//! Lets RADV, Mesa's driver for AMD GPUs, run with no GPU.
//!
//! Mesa's `drm-shim` answers the driver's calls to the kernel, but runs nothing and has no clock.
//! This library is preloaded ahead of it and adds those two. It carries out the packets that write
//! timestamps and statistics, completes fences and semaphores, and counts what a real GPU would
//! have had to do. No shader runs, so pictures stay black and a copy of query results on the GPU
//! gives zeros.
//!
//! If `TICKLINE_RADEON_COUNTS` names a file, that file gets one line of JSON for each submission.
//! If `TICKLINE_RADEON_TIMES` names one, it gets a line with the host's time at each of the
//! submission's timestamps. `TICKLINE_RADEON_BUSY` gets the nanoseconds for which the thread that
//! ends the process has done the GPU's work.
//!
//! A submission is only queued. The next thread to wait for any result runs it, so that a benchmark
//! of submits times the driver and the layer, and not this library.

mod kernel;
mod memory;
mod packets;
mod scheduler;

use kernel::Request;
use std::ffi::{c_int, c_ulong, c_void};
use std::sync::LazyLock;

type Ioctl = unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int;

/// Mesa's shim, which is next in the list of preloaded libraries.
// SAFETY: every library that exports `ioctl` gives it the C library's signature, and the C library
// always has one.
static SHIM: LazyLock<Ioctl> = LazyLock::new(|| unsafe {
    std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr()))
});

/// The C function is variadic. On 64-bit Linux its one further argument is passed as if it were
/// declared.
///
/// # Safety
/// `argument` points to the structure that the kernel defines for `request`, and so do the pointers
/// inside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller's own request goes to the shim with the caller's own argument.
    let pass_on = || unsafe { SHIM(file, request, argument) };
    // SAFETY: the caller passes the structure that belongs to the request.
    let Some(request) = (unsafe { Request::decode(request, argument) }) else {
        return pass_on();
    };
    match request {
        Request::ReadClock(tick) => *tick = packets::tick(),
        Request::CreateBuffer(size) => {
            // The shim maps no more than the size that was asked for, and a mapping is made of
            // whole pages.
            *size = size.next_multiple_of(4096);
            return pass_on();
        }
        Request::MapBuffer(mapping) => memory::map(file, &mapping),
        Request::Unmap { address } => memory::unmap(address),
        Request::Submit(job) => {
            scheduler::submit(job);
            return pass_on();
        }
        Request::CreateSync {
            handle,
            is_signalled,
        } => *handle = scheduler::create(is_signalled),
        Request::Set(points) => scheduler::set(&points),
        Request::SignalAfterQueuedWork(point) => scheduler::signal_after_queued_work(point),
        Request::Query { handles, values } => scheduler::query(handles, values),
        Request::Wait(wait) => {
            if !scheduler::wait(&wait) {
                // SAFETY: the C library gives each thread a valid place for its error number.
                unsafe { *libc::__errno_location() = libc::ETIME };
                return -1;
            }
        }
    }
    0
}
