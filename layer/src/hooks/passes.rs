//! Render passes, classic and dynamic.

use super::{beforehand, on_success};
use crate::details::PassTargets;
use crate::device::{CommandBuffer, Device};
use crate::objects::ProgramObjects;
use crate::record::PassStart;
use crate::render_pass::RenderPass;
use ash::vk;

pub unsafe fn create(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::RenderPassCreateInfo<'_>,
    pass: *mut vk::RenderPass,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateRenderPass-pCreateInfo-parameter), and on success the driver has written the
    // pass.
    on_success(down, || unsafe {
        device
            .objects
            .render_passes
            .insert(*pass, RenderPass::new(&*info).into());
        if let Some(twins) = &device.objects.twins {
            twins.duplicates.add_pass(*pass, &*info);
        }
    })
}

pub unsafe fn create2(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::RenderPassCreateInfo2<'_>,
    pass: *mut vk::RenderPass,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateRenderPass2-pCreateInfo-parameter), and on success the driver has written the
    // pass.
    on_success(down, || unsafe {
        device
            .objects
            .render_passes
            .insert(*pass, RenderPass::new2(&*info).into());
        if let Some(twins) = &device.objects.twins {
            twins.duplicates.add_pass2(*pass, &*info);
        }
    })
}

pub fn destroy(device: &Device, down: impl FnOnce(), pass: vk::RenderPass) {
    let forget = || {
        device.objects.render_passes.remove(pass);
        device.objects.forget_duplicate(pass);
    };
    beforehand(forget, down);
}

/// Mixed contents count as inline.
fn is_inline(contents: vk::SubpassContents) -> bool {
    contents != vk::SubpassContents::SECONDARY_COMMAND_BUFFERS
}

fn begin_any(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    start: impl FnOnce(&ProgramObjects) -> PassStart,
    targets: impl Fn(&ProgramObjects, &PassStart) -> PassTargets,
) {
    let start = buffer.record(|recorder, objects| {
        let start = start(objects);
        recorder.before_pass(&start, |out| targets(objects, &start).write_detail(out));
        start
    });
    if let Some(start) = &start {
        buffer.note_targets(|objects| targets(objects, start));
    }
    down();
    buffer.record(|recorder, _| recorder.after_pass_began(start.unwrap_or_default()));
}

pub unsafe fn begin(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::RenderPassBeginInfo<'_>,
    contents: vk::SubpassContents,
) {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCmdBeginRenderPass-pRenderPassBegin-parameter).
    let info = unsafe { &*info };
    let start = |objects: &ProgramObjects| {
        let classic = objects.render_passes.get(info.render_pass);
        let view_mask = classic.as_ref().map_or(0, |pass| pass.subpass(0).view_mask);
        PassStart {
            classic,
            view_mask,
            is_inline: is_inline(contents),
            ..PassStart::default()
        }
    };
    begin_any(buffer, down, start, |objects, start| {
        let pass = start.classic.clone().unwrap_or_default();
        // SAFETY: `info` is the program's own, and the pass was found by its handle there.
        unsafe { pass.targets_at(info, &objects.resources) }
    });
}

pub unsafe fn begin2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::RenderPassBeginInfo<'_>,
    subpass: *const vk::SubpassBeginInfo<'_>,
) {
    // SAFETY: the program keeps both structures valid for the call
    // (VUID-vkCmdBeginRenderPass2-pRenderPassBegin-parameter and -pSubpassBeginInfo-parameter).
    unsafe { begin(buffer, down, info, (*subpass).contents) };
}

pub unsafe fn begin_rendering(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::RenderingInfo<'_>,
) {
    use vk::RenderingFlags as Flags;
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCmdBeginRendering-pRenderingInfo-parameter).
    let info = unsafe { &*info };
    let start = |_: &ProgramObjects| PassStart {
        classic: None,
        view_mask: info.view_mask,
        is_inline: !info
            .flags
            .contains(Flags::CONTENTS_SECONDARY_COMMAND_BUFFERS)
            || info.flags.contains(Flags::CONTENTS_INLINE_EXT),
        resumes: info.flags.contains(Flags::RESUMING),
        will_suspend: info.flags.contains(Flags::SUSPENDING),
    };
    begin_any(buffer, down, start, |objects, _| {
        // SAFETY: `info` is the program's own.
        unsafe { PassTargets::of_rendering(info, &objects.resources) }
    });
}

pub fn next_subpass(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    contents: vk::SubpassContents,
) {
    buffer.record(|recorder, _| recorder.end_merged_draws());
    down();
    buffer.record(|recorder, _| recorder.after_next_subpass(is_inline(contents)));
}

pub unsafe fn next_subpass2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    subpass: *const vk::SubpassBeginInfo<'_>,
) {
    // SAFETY: the program keeps `subpass` valid for the call
    // (VUID-vkCmdNextSubpass2-pSubpassBeginInfo-parameter).
    next_subpass(buffer, down, unsafe { &*subpass }.contents);
}

pub fn end(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    buffer.record(|recorder, _| recorder.before_pass_ends());
    down();
    buffer.record(|recorder, _| recorder.after_pass_ended());
    // SAFETY: the pass has ended just above, and the recorder has been told.
    unsafe { buffer.take_pictures() };
}

pub fn begin_per_tile(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    buffer.record(|recorder, _| recorder.before_per_tile());
    down();
}

pub fn end_per_tile(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    down();
    buffer.record(|recorder, _| recorder.after_per_tile());
}
