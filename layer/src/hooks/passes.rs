//! Render passes, classic and dynamic.

use super::{beforehand, on_success};
use crate::details::{PassTargets, rendering_attachments};
use crate::device::{CommandBuffer, Device, PassKey};
use crate::objects::ProgramObjects;
use crate::record::PassStart;
use crate::render_pass::{RenderPass, given_views};
use ash::vk::{self, Handle};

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
        device.objects.resources.revise_targets();
        device.objects.forget_duplicate(pass);
    };
    beforehand(forget, down);
}

/// Mixed contents count as inline.
fn is_inline(contents: vk::SubpassContents) -> bool {
    contents != vk::SubpassContents::SECONDARY_COMMAND_BUFFERS
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << u32::BITS | u64::from(low)
}

/// `identify` adds all those of the command's arguments to a key that `targets` gives a detail from.
fn begin_any(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    start: impl FnOnce(&ProgramObjects) -> PassStart,
    identify: impl FnOnce(&mut PassKey),
    targets: impl Fn(&ProgramObjects, &PassStart) -> PassTargets,
) {
    let mut recent = std::mem::take(&mut buffer.recent_passes);
    let start = buffer.record(|recorder, objects| {
        let start = start(objects);
        recorder.before_pass(&start, |out| {
            let mut key = PassKey::new();
            key.push(objects.resources.revision_of_targets());
            key.push(start.classic.is_some().into());
            identify(&mut key);
            recent.write_detail(&key, out, &|out| targets(objects, &start).write_detail(out));
        });
        start
    });
    buffer.recent_passes = recent;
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
    let identify = |key: &mut PassKey| {
        let size = info.render_area.extent;
        key.push(info.render_pass.as_raw());
        key.push(info.framebuffer.as_raw());
        key.push(pair(size.width, size.height));
        // SAFETY: `info` is the program's own.
        for view in unsafe { given_views(info) } {
            key.push(view.as_raw());
        }
    };
    begin_any(buffer, down, start, identify, |objects, start| {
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
    let identify = |key: &mut PassKey| {
        let size = info.render_area.extent;
        key.push(pair(size.width, size.height));
        key.push(pair(info.view_mask, info.layer_count));
        // SAFETY: `info` is the program's own.
        for used in unsafe { rendering_attachments(info) }.map(|it| it.0) {
            let [load, store] =
                [used.load_op.as_raw(), used.store_op.as_raw()].map(i32::cast_unsigned);
            let is_resolved = used.resolve_mode != vk::ResolveModeFlags::NONE;
            key.push(used.image_view.as_raw());
            key.push(pair(load, store));
            key.push(if is_resolved {
                used.resolve_image_view.as_raw()
            } else {
                0
            });
        }
    };
    begin_any(buffer, down, start, identify, |objects, _| {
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
    if buffer.has_noted_targets() {
        // SAFETY: the pass has ended just above, and the recorder has been told.
        unsafe { buffer.take_pictures() };
    }
}

pub fn begin_per_tile(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    buffer.record(|recorder, _| recorder.before_per_tile());
    down();
}

pub fn end_per_tile(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    down();
    buffer.record(|recorder, _| recorder.after_per_tile());
}
