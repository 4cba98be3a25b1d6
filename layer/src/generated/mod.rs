//! What `cargo xtask generate` derives from the Vulkan registry.

pub mod actions;
pub mod extensions;
pub mod hooks;
pub mod structures;
