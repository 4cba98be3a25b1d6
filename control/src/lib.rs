//! How a Tickline capture is steered.

pub mod api;
pub mod journal;
pub mod platform;
pub mod seccomp;
pub mod settings;
pub mod socket;
pub mod text;
pub mod trial;

pub const LAYER_NAME: &str = "VK_LAYER_TICKLINE_profiler";
pub const LIBRARY_NAME: &str = platform::LIBRARY_NAME;
/// The loader loads the layer when this is exactly `1`.
pub const ENABLE_VARIABLE: &str = "TICKLINE";
/// With any value, this wins over every way of enabling the layer.
pub const DISABLE_VARIABLE: &str = "TICKLINE_DISABLE";
