//! What `cargo xtask generate` derives from the Vulkan registry. Its hooks are in `loader`.

pub mod actions;
pub mod extensions;
pub mod structures;
pub mod tables;
