//! The handlers that the generated hooks call. They unpack the program's arguments and leave the
//! work to the rest.
//!
//! Each calls down exactly once, outside [`fault::contain`]. All of them rely on the program's call
//! being valid.

pub mod actions;
pub mod barriers;
pub mod buffers;
pub mod descriptors;
pub mod frames;
pub mod labels;
pub mod names;
pub mod passes;
pub mod pipelines;
pub mod queries;
pub mod resources;
pub mod submits;
pub mod tooling;
pub mod waits;

use crate::fault;
use ash::vk;

/// Calls down, and then does the layer's part if that succeeded.
fn on_success(down: impl FnOnce() -> vk::Result, then: impl FnOnce()) -> vk::Result {
    let result = down();
    if result == vk::Result::SUCCESS {
        fault::contain(then);
    }
    result
}

/// Does the layer's part first. For destroying: once the driver has the handle back, another thread
/// may be given it.
fn beforehand<T, R>(first: impl FnOnce() -> T, down: impl FnOnce() -> R) -> R {
    fault::contain(first);
    down()
}
