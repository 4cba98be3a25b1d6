//! Lists the layer among the active tools. Engines look there to decide whether to emit labels.

use crate::driver::Instance;
use ash::vk;
use std::ffi::c_char;
use tickline_control::LAYER_NAME;

/// The layer's entry goes after those of the layers below, so a short array loses it first.
pub unsafe fn list(
    _: &Instance,
    down: impl FnOnce() -> vk::Result,
    count: *mut u32,
    tools: *mut vk::PhysicalDeviceToolProperties<'_>,
) -> vk::Result {
    // SAFETY: `count` is valid, and `tools` is null or an array of that many
    // (VUID-vkGetPhysicalDeviceToolProperties-pToolProperties-parameter). The entry is written only
    // after `count` was seen to be below that room.
    unsafe {
        let room = if tools.is_null() { u32::MAX } else { *count };
        let result = down();
        if result != vk::Result::SUCCESS {
            return result;
        }
        if *count >= room {
            return vk::Result::INCOMPLETE;
        }
        if !tools.is_null() {
            let tool = &mut *tools.add(*count as usize);
            tool.purposes =
                vk::ToolPurposeFlags::PROFILING | vk::ToolPurposeFlags::DEBUG_MARKERS_EXT;
            set_text(&mut tool.name, "Tickline");
            set_text(&mut tool.version, env!("CARGO_PKG_VERSION"));
            set_text(
                &mut tool.description,
                "Times each draw and dispatch on the GPU",
            );
            set_text(&mut tool.layer, LAYER_NAME);
        }
        *count += 1;
        result
    }
}

fn set_text(array: &mut [c_char], text: &str) {
    let bytes = text.bytes().chain(std::iter::repeat(0));
    for (slot, byte) in array.iter_mut().zip(bytes) {
        *slot = byte as c_char;
    }
}
