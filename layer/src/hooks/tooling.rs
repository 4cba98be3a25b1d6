//! Lists the layer among the active tools. Engines look there to decide whether to emit labels.

use super::{list_one_more, set_text};
use crate::driver::Instance;
use ash::vk;
use tickline_control::LAYER_NAME;

pub unsafe fn list(
    _: &Instance,
    down: impl FnOnce() -> vk::Result,
    count: *mut u32,
    tools: *mut vk::PhysicalDeviceToolProperties<'_>,
) -> vk::Result {
    let describe = |tool: &mut vk::PhysicalDeviceToolProperties<'_>| {
        tool.purposes = vk::ToolPurposeFlags::PROFILING | vk::ToolPurposeFlags::DEBUG_MARKERS_EXT;
        set_text(&mut tool.name, "Tickline");
        set_text(&mut tool.version, env!("CARGO_PKG_VERSION"));
        set_text(
            &mut tool.description,
            "Times each draw and dispatch on the GPU",
        );
        set_text(&mut tool.layer, LAYER_NAME);
    };
    // SAFETY: `count` is valid, and `tools` is null or an array of that many
    // (VUID-vkGetPhysicalDeviceToolProperties-pToolProperties-parameter).
    unsafe { list_one_more(down, count, tools, describe) }
}
