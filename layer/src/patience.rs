//! Waits for another of the layer's threads, but never for long.
//!
//! That thread may have been ended, as Wine does at exit. Or it may be unable to start, because the
//! program is calling from a library's constructor and so holds the dynamic loader's lock.

use std::time::{Duration, Instant};

/// Returns whether the condition came true within that time.
pub fn wait_until(longest: Duration, condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > longest {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}
