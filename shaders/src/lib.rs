//! Shaders of known cost, and the small Vulkan client that runs them for the demo, `tickline
//! doctor` and the tests.
//!
//! # Safety
//!
//! The client is a thin shell over Vulkan, and its `unsafe fn`s share one contract: the calls that
//! they make, in the order in which they are called, are valid Vulkan. The tests run every workload
//! under the validation layer.

#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "one contract covers the crate"
)]

mod commands;
pub mod demo;
mod gpu;
mod instance;
pub mod known_work;
pub mod overlap;
pub mod peaks;
mod pipelines;
mod platform;
pub mod query_behaviour;
mod target;

pub use commands::{Commands, Counts};
pub use gpu::{Buffer, Gpu, Outcome, Queue};
pub use instance::Instance;
pub use pipelines::{GraphicsState, Shader, WORKGROUP_SIZE};
pub use platform::now_ns;
pub use target::{Pass, Target};
