//! The changes that what-ifs make to a graphics pipeline's static state.

use super::{Info, Recipe};
use crate::raw;
use ash::vk;
use bumpalo::Bump;
use tickline_control::trial::WhatIf;

/// # Safety
/// The info is a recipe's, and the result is used only while that and the arena last.
pub unsafe fn applied<'a>(
    mut info: vk::GraphicsPipelineCreateInfo<'a>,
    what_if: Option<WhatIf>,
    arena: &'a Bump,
) -> vk::GraphicsPipelineCreateInfo<'a> {
    // SAFETY: a recipe's pointers are null, or lead to arrays of their stated lengths in its arena.
    unsafe {
        if let (Some(WhatIf::OnePixel), Some(&(mut state))) =
            (what_if, info.p_viewport_state.as_ref())
            && !state.p_scissors.is_null()
        {
            let scissors = raw::slice(state.p_scissors, state.scissor_count).iter();
            state.p_scissors = arena
                .alloc_slice_fill_iter(scissors.map(|&it| one_pixel_of(it)))
                .as_ptr();
            info.p_viewport_state = arena.alloc(state);
        }
        if let (Some(WhatIf::NoBlending), Some(&(mut state))) =
            (what_if, info.p_color_blend_state.as_ref())
        {
            let attachments = raw::slice(state.p_attachments, state.attachment_count).iter();
            state.p_attachments = arena
                .alloc_slice_fill_iter(attachments.map(|it| it.blend_enable(false)))
                .as_ptr();
            info.p_color_blend_state = arena.alloc(state);
        }
    }
    info
}

pub fn one_pixel_of(scissor: vk::Rect2D) -> vk::Rect2D {
    scissor.extent(vk::Extent2D {
        width: scissor.extent.width.min(1),
        height: scissor.extent.height.min(1),
    })
}

impl Recipe {
    /// All state of shader objects is dynamic.
    pub fn is_dynamic(&self, state: vk::DynamicState) -> bool {
        self.with_libraries()
            .into_iter()
            .any(|recipe| match &recipe.info {
                // SAFETY: a recipe's pointers are null, or lead to arrays of their stated lengths in its arena.
                Info::Graphics(info) => unsafe {
                    info.p_dynamic_state.as_ref().is_some_and(|it| {
                        raw::slice(it.p_dynamic_states, it.dynamic_state_count).contains(&state)
                    })
                },
                Info::Compute(_) => false,
                Info::Shader(_) => true,
            })
    }

    /// Whether its static state has any target blended.
    pub fn blends(&self) -> bool {
        self.with_libraries()
            .into_iter()
            .any(|recipe| match &recipe.info {
                // SAFETY: a recipe's pointers are null, or lead to arrays of their stated lengths in its arena.
                Info::Graphics(info) => unsafe {
                    let attachments = info
                        .p_color_blend_state
                        .as_ref()
                        .map(|it| raw::slice(it.p_attachments, it.attachment_count));
                    attachments
                        .unwrap_or_default()
                        .iter()
                        .any(|it| it.blend_enable != vk::FALSE)
                },
                _ => false,
            })
    }
}
