//! What Linux knows of this process.

use anyhow::{Context, Result};
use std::fs;

pub fn resident_bytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<u64>().ok());
    Ok(1024 * kib.context("the status has no resident size")?)
}

/// The time for which the layer's collector has run, or 0 without the layer.
pub fn collector_ns() -> Result<u64> {
    let mut threads = fs::read_dir("/proc/self/task")?.flatten().map(|thread| thread.path());
    let collector =
        threads.find(|thread| fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.trim() == "tickline-gpu"));
    let Some(collector) = collector else { return Ok(0) };
    Ok(fs::read_to_string(collector.join("schedstat"))?.split(' ').next().unwrap_or_default().parse()?)
}
