//! All that depends on the operating system.

#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
pub use jobs::{Interrupt, Job};
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "linux")]
mod x11;
#[cfg(target_os = "linux")]
pub use x11::listen_for_hotkeys;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
pub use signals::hand_down_signals;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
pub use processes::{Process, detach, processes_with_variable, runs_with_layer, variable_of};
