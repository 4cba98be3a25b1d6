//! What Linux knows of this process.

use anyhow::{Context, Result};
use std::fs;
use std::time::Duration;

pub fn resident_bytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    });
    Ok(1024 * kib.context("the status has no resident size")?)
}

/// The time for which the thread of that name has run, or 0 if there is none.
pub fn thread_ns(name: &str) -> Result<u64> {
    let mut threads = fs::read_dir("/proc/self/task")?
        .flatten()
        .map(|thread| thread.path());
    let thread = threads
        .find(|thread| fs::read_to_string(thread.join("comm")).is_ok_and(|it| it.trim() == name));
    let Some(thread) = thread else {
        return Ok(0);
    };
    Ok(fs::read_to_string(thread.join("schedstat"))?
        .split(' ')
        .next()
        .unwrap_or_default()
        .parse()?)
}

/// Every other one wakes 50 times a second, since a thread that has moved costs more to watch.
pub fn start_bystanders(count: usize) {
    for number in 0..count {
        let pause = [Duration::from_millis(20), Duration::from_secs(3600)][number % 2];
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(pause)
            }
        });
    }
}

/// Otherwise lavapipe's scenes go back to the kernel after each frame. The page faults then double
/// the time of a frame without queries, which would flatter every layer.
pub fn keep_freed_memory() {
    // SAFETY: this only tunes the allocator.
    unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX) };
}
