//! Waits for another of the layer's threads, but never for long.
//!
//! That thread may have been ended, as Wine does at exit, or may be held up by a full pipe or a
//! slow disk.

use std::time::{Duration, Instant};

/// Returns whether the condition came true within that time.
pub fn wait_until(longest: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > longest || crate::platform::is_last_thread() {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}
