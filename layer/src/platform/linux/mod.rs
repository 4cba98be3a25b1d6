//! Clocks and process hooks on Linux.

mod binaries;
mod blocking_call;
mod descriptors;
mod futex;
mod own_memory;
pub mod seccomp;
#[cfg(target_arch = "x86_64")]
mod stacks;
mod standard_error;
mod system_calls;
mod thread_source;
mod threads;
mod user_cache;

pub use binaries::{count_of_loads, loaded_binaries};
use own_memory::OwnMemory;
#[cfg(target_arch = "x86_64")]
pub use stacks::{SAMPLE_PERIOD_NS, StackSampler, Unwinder};
pub use standard_error::StandardError;
pub use thread_source::SystemThreads;
pub use threads::{Thread, has_own_descriptors, has_threads, spawn, with_default_floats};
pub use user_cache::{create_private_folder, user_cache_folder};

use ash::vk;
use std::cell::Cell;
use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tickline_control::seccomp::Calls;

/// The time domains that calibration can use, best first.
pub const HOST_TIME_DOMAINS: [vk::TimeDomainKHR; 2] = [
    vk::TimeDomainKHR::CLOCK_MONOTONIC,
    vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW,
];

/// A thread can have a table of descriptors of its own.
pub const HAS_DESCRIPTOR_TABLES: bool = true;

pub const CLOCK_NAME: &str = "CLOCK_MONOTONIC";

/// The clock of every time in a capture.
#[inline]
pub fn now_ns() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// Moves a reading that was just taken onto the clock of [`now_ns`], and says how far off that may
/// put it.
pub fn to_capture_clock(domain: vk::TimeDomainKHR, reading: u64) -> (u64, u64) {
    if domain == vk::TimeDomainKHR::CLOCK_MONOTONIC {
        return (reading, 0);
    }
    let before = now_ns();
    let raw = read_clock(libc::CLOCK_MONOTONIC_RAW);
    let after = now_ns();
    (
        reading
            .wrapping_sub(raw)
            .wrapping_add(before.midpoint(after)),
        (after - before).div_ceil(2),
    )
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// This reads the environment, so it belongs on a thread of the program's, which knows when that is
/// safe.
pub fn utc_offset_seconds() -> i32 {
    // The C library opens the time zone's file by itself.
    if !seccomp::allows(Calls::Files) {
        return 0;
    }
    let mut local = MaybeUninit::<libc::tm>::zeroed();
    // SAFETY: both pointers are valid, and a zeroed `tm` is a valid one even if the call fails.
    unsafe {
        libc::localtime_r(&libc::time(std::ptr::null_mut()), local.as_mut_ptr());
        i32::try_from(i128::from(local.assume_init().tm_gmtoff)).unwrap_or(0)
    }
}

/// Under Wine the first argument is the Windows path of the game, which is the name that users
/// know.
pub fn program_name() -> String {
    let first = std::env::args_os().next().unwrap_or_default();
    let text = first.to_string_lossy();
    // Some programs overwrite their first argument with their whole command line.
    let is_a_path = !text.contains(' ')
        || text.to_lowercase().ends_with(".exe")
        || std::path::Path::new(&first).is_file();
    let path = if is_a_path {
        text.into()
    } else {
        binaries::program_path().to_string_lossy().into_owned()
    };
    path.rsplit(['/', '\\'])
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or("program")
        .into()
}

pub fn thread_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn main_thread_id() -> u32 {
    std::process::id()
}

/// Threads run on during an exit here.
pub fn is_last_thread() -> bool {
    false
}

/// Exit handlers run before any library's destructors here.
pub fn may_driver_be_detached() -> bool {
    false
}

pub fn thread_name() -> String {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    crate::raw::fixed_text(&name)
}

pub fn after_fork_in_child(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays callable.
    unsafe { libc::pthread_atfork(None, None, Some(handler as unsafe extern "C" fn())) };
}

/// Arranges for `handler` to run at exit, before the layers and the driver below tear down their
/// statics.
///
/// Exit handlers run newest first, and lower layers register theirs lazily, so callers repeat this
/// now and then. On the main thread there is a surer way: its thread-local destructors run before
/// any exit handler.
///
/// Returns false if it is too late, because the last handler has run.
pub fn at_exit(handler: extern "C" fn()) -> bool {
    struct RunOnDrop(Cell<Option<extern "C" fn()>>);
    impl Drop for RunOnDrop {
        fn drop(&mut self) {
            if let Some(handler) = self.0.get() {
                handler();
            }
        }
    }
    thread_local!(static MAIN_THREAD: RunOnDrop = const { RunOnDrop(Cell::new(None)) });

    if thread_id() == std::process::id() {
        // This fails only when the destructor has run already.
        let _ = MAIN_THREAD.try_with(|guard| guard.0.set(Some(handler)));
    }
    // SAFETY: the library is never unloaded, so the handler stays callable.
    unsafe { libc::atexit(handler) == 0 }
}

pub fn own_library_path() -> Option<PathBuf> {
    library_of(own_library_path as *const _)
}

/// The function's library must stay loaded during this call.
pub fn library_of(function: *const libc::c_void) -> Option<PathBuf> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: any address may be asked about, and on success `dladdr` fills the description in. The
    // name is null or lasts as long as the library.
    let name = unsafe {
        let is_found = libc::dladdr(function, found.as_mut_ptr()) != 0;
        CStr::from_ptr(
            is_found
                .then(|| found.assume_init().dli_fname)
                .filter(|name| !name.is_null())?,
        )
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Returns the version of the Vulkan loader that the program has loaded, unless that is linked into
/// the program.
pub fn loader_version() -> Option<u32> {
    let mut version = 0;
    // SAFETY: `RTLD_NOLOAD` runs no code, and the handle keeps the loader in place for the call.
    // The loader exports the function under this name with this type.
    unsafe {
        let loader = libc::dlopen(
            c"libvulkan.so.1".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        )
        .as_mut()?;
        let function = libc::dlsym(loader, c"vkEnumerateInstanceVersion".as_ptr());
        let function = std::mem::transmute::<
            *mut libc::c_void,
            Option<vk::PFN_vkEnumerateInstanceVersion>,
        >(function);
        let result = function.map(|enumerate| enumerate(&mut version));
        libc::dlclose(loader);
        (result? == vk::Result::SUCCESS).then_some(version)
    }
}

/// Tells the file behind a descriptor from any other that the descriptor may come to mean.
pub type FileIdentity = (u64, u64);

/// Returns `None` if the descriptor is not open.
pub fn file_identity(file: &impl std::os::fd::AsRawFd) -> Option<FileIdentity> {
    let mut found = MaybeUninit::<libc::stat64>::uninit();
    // SAFETY: any number may be asked about, and on success the call has filled `found`.
    let found = unsafe {
        (libc::fstat64(file.as_raw_fd(), found.as_mut_ptr()) == 0).then(|| found.assume_init())?
    };
    Some((found.st_dev, found.st_ino))
}
