//! What Linux knows of this process.

use anyhow::{Context, Result};
use std::fs;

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

/// The time for which the layer's collector has run, or 0 without the layer.
pub fn collector_ns() -> Result<u64> {
    let mut threads = fs::read_dir("/proc/self/task")?
        .flatten()
        .map(|thread| thread.path());
    let collector = threads.find(|thread| {
        fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.trim() == "tickline-gpu")
    });
    let Some(collector) = collector else {
        return Ok(0);
    };
    Ok(fs::read_to_string(collector.join("schedstat"))?
        .split(' ')
        .next()
        .unwrap_or_default()
        .parse()?)
}

/// Otherwise lavapipe's scenes go back to the kernel after each frame. The page faults then double
/// the time of a frame without queries, which would flatter every layer.
pub fn keep_freed_memory() {
    // SAFETY: this only tunes the allocator.
    unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX) };
}
