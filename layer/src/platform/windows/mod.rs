//! Clocks and process hooks on Windows.

mod binaries;
mod lifetime;
mod standard_error;
mod thread_source;
mod threads;
mod user_cache;

pub use binaries::{count_of_loads, library_of, loaded_binaries, loader_version, own_library_path};
pub use lifetime::{at_exit, is_last_thread, may_driver_be_detached};
pub use standard_error::StandardError;
pub use thread_source::{SystemThreads, main_thread_id, thread_name};
pub use threads::{Thread, has_own_descriptors, has_threads, spawn, with_default_floats};
pub use user_cache::{create_private_folder, user_cache_folder};

use ash::vk;
use std::sync::LazyLock;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemServices::{TIME_ZONE_ID_DAYLIGHT, TIME_ZONE_ID_STANDARD};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;
use windows_sys::Win32::System::Time::{GetTimeZoneInformation, TIME_ZONE_INFORMATION};

/// The time domains that calibration can use.
pub const HOST_TIME_DOMAINS: [vk::TimeDomainKHR; 1] =
    [vk::TimeDomainKHR::QUERY_PERFORMANCE_COUNTER];

/// All threads share the process's handles.
pub const HAS_DESCRIPTOR_TABLES: bool = false;

pub const CLOCK_NAME: &str = "QueryPerformanceCounter";

/// The clock of every time in a capture.
#[inline]
pub fn now_ns() -> u64 {
    let mut count = 0;
    // SAFETY: `count` is a valid place for the result.
    unsafe { QueryPerformanceCounter(&mut count) };
    ns_of(count as u64)
}

fn ns_of(count: u64) -> u64 {
    const SECOND_NS: u64 = 1_000_000_000;
    static PER_SECOND: LazyLock<u64> = LazyLock::new(|| {
        let mut frequency = 0;
        // SAFETY: `frequency` is a valid place for the result.
        unsafe { QueryPerformanceFrequency(&mut frequency) };
        frequency.max(1) as u64
    });
    // The product of the whole count would overflow after half an hour.
    let seconds = count / *PER_SECOND;
    let rest = count % *PER_SECOND;
    seconds
        .saturating_mul(SECOND_NS)
        .saturating_add(rest * SECOND_NS / *PER_SECOND)
}

/// Moves a reading onto the clock of [`now_ns`], and says how far off that may put it.
pub fn to_capture_clock(_: vk::TimeDomainKHR, reading: u64) -> (u64, u64) {
    (ns_of(reading), ns_of(1))
}

pub fn utc_offset_seconds() -> i32 {
    let mut zone = TIME_ZONE_INFORMATION::default();
    // SAFETY: `zone` is a valid place for the result.
    let seasonal_minutes = match unsafe { GetTimeZoneInformation(&mut zone) } {
        TIME_ZONE_ID_DAYLIGHT => zone.DaylightBias,
        TIME_ZONE_ID_STANDARD => zone.StandardBias,
        _ => 0,
    };
    -60 * (zone.Bias + seasonal_minutes)
}

pub fn program_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_name()
        .map_or("program".into(), |name| name.to_string_lossy().into())
}

pub fn thread_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { GetCurrentThreadId() }
}

/// Nothing filters system calls here.
pub mod seccomp {
    use tickline_control::seccomp::{CallSet, Calls};

    pub fn note_new_instance() {}

    pub fn allow(_: CallSet) {}

    pub fn allows(_: Calls) -> bool {
        true
    }

    pub use self::allows as has_leave_for;

    pub fn left_out() -> CallSet {
        CallSet::NONE
    }
}

/// No process forks here.
pub fn after_fork_in_child(_: extern "C" fn()) {}

/// No program closes handles that are not its own, so a handle always means the same file.
pub type FileIdentity = ();

pub fn file_identity(_: &impl std::os::windows::io::AsRawHandle) -> Option<FileIdentity> {
    Some(())
}
