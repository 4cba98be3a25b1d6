//! Keeps the layer's panics from the program.
//!
//! After a panic the capture ends and no new queries are recorded. Submits are still rewritten,
//! because the queries that are already in the program's command buffers need their resets for as
//! long as it submits them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static MESSAGE: OnceLock<String> = OnceLock::new();
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

/// Runs the layer's own work. The call down to the driver always stays outside it, so that it
/// happens exactly once.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

pub fn has_panicked() -> bool {
    HAS_PANICKED.load(Ordering::Relaxed)
}

/// Returns what the user was told of the first panic.
pub fn message() -> Option<&'static str> {
    MESSAGE.get().map(String::as_str)
}

/// The library has its own copy of `std`, so this does not touch the hook of a Rust program.
pub fn install_panic_hook() {
    std::panic::set_hook(Box::new(|panic| {
        if !HAS_PANICKED.swap(true, Ordering::Relaxed) {
            let cause = panic.to_string().replace('\n', " ");
            let message = MESSAGE.get_or_init(|| {
                format!("profiling is off after a fault in the layer, which {cause}")
            });
            crate::messages::say(format_args!("{message}"));
        }
    }));
}
