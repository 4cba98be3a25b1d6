//! The dynamic state that a what-if changes for one draw, and has to restore.

use super::beforehand;
use crate::device::CommandBuffer;
use crate::raw;
use ash::vk;

pub unsafe fn set_scissors(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    first: Option<u32>,
    count: u32,
    scissors: *const vk::Rect2D,
) {
    // SAFETY: the array has `count` entries (VUID-vkCmdSetScissor-pScissors-parameter).
    let scissors = unsafe { raw::slice(scissors, count) };
    beforehand(
        || {
            buffer
                .trial_caller()
                .map(|it| it.note_scissors(first, scissors))
        },
        down,
    );
}

pub unsafe fn set_blend_enables(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    first: u32,
    count: u32,
    enables: *const vk::Bool32,
) {
    // SAFETY: the array has `count` entries (VUID-vkCmdSetColorBlendEnableEXT-pColorBlendEnables-parameter).
    let enables = unsafe { raw::slice(enables, count) };
    beforehand(
        || {
            buffer
                .trial_caller()
                .map(|it| it.note_blend_enables(first, enables))
        },
        down,
    );
}
