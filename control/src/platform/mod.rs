//! All that depends on the operating system.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

/// This is why `--stacks` cannot work here, if it cannot. It completes "…, because".
pub const LACK_OF_STACKS: Option<&str> = if cfg!(windows) {
    Some("--stacks is not available on Windows yet")
} else if cfg!(target_arch = "x86_64") {
    None
} else {
    Some("--stacks is available only in x86-64 programs yet")
};
