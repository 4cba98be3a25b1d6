//! The handlers that the generated hooks call. They unpack the program's arguments and leave the
//! work to the rest.
//!
//! Each calls down exactly once, outside [`fault::contain`]. All of them rely on the program's call
//! being valid.

pub mod actions;
pub mod barriers;
pub mod buffers;
pub mod copies;
pub mod descriptors;
pub mod dynamic_state;
pub mod frame_boundary;
pub mod frames;
pub mod generated_commands;
pub mod labels;
pub mod memory;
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

/// The layer's entry goes after those of the layers below, so a short array loses it first.
///
/// # Safety
/// `count` is valid, and `entries` is null or an array of that many.
unsafe fn list_one_more<T>(
    down: impl FnOnce() -> vk::Result,
    count: *mut u32,
    entries: *mut T,
    describe: impl FnOnce(&mut T),
) -> vk::Result {
    // SAFETY: the caller vouches for both pointers, and the entry is written only after `count` was
    // seen to be below the array's room.
    unsafe {
        let room = if entries.is_null() { u32::MAX } else { *count };
        let result = down();
        if result != vk::Result::SUCCESS {
            return result;
        }
        if *count >= room {
            return vk::Result::INCOMPLETE;
        }
        if !entries.is_null() {
            describe(&mut *entries.add(*count as usize));
        }
        *count += 1;
        result
    }
}

fn set_text(array: &mut [std::ffi::c_char], text: &str) {
    let bytes = text.bytes().chain(std::iter::repeat(0));
    for (slot, byte) in array.iter_mut().zip(bytes) {
        *slot = byte as std::ffi::c_char;
    }
}
