//! The clock of Tickline's captures, on each operating system.

#[cfg(unix)]
pub fn now_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(windows)]
pub fn now_ns() -> u64 {
    use windows_sys::Win32::System::Performance::*;
    let mut count = 0;
    let mut per_second = 1;
    // SAFETY: both are valid places for the results.
    unsafe {
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut per_second);
    }
    (i128::from(count) * 1_000_000_000 / i128::from(per_second)) as u64
}
