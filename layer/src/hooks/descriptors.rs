//! Descriptors and push constants. Unless a setting needs all inputs, only the hooks of layouts,
//! templates and updates are handed out, and those do little.

use super::{beforehand, on_success};
use crate::details::{Update, key};
use crate::device::{CommandBuffer, Device};
use crate::raw;
use crate::raw::Pointer;
use ash::vk::{self, PipelineBindPoint as BindPoint, ShaderStageFlags as Stages};
use std::sync::atomic::Ordering;
use tickline_capture::model::MemoryFact;

pub unsafe fn create_layout(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::DescriptorSetLayoutCreateInfo<'_>,
    layout: *mut vk::DescriptorSetLayout,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateDescriptorSetLayout-pCreateInfo-parameter), and on success the driver has
    // written the layout.
    on_success(down, || unsafe {
        let description = &device.objects.description;
        let is_pushed = (*info)
            .flags
            .contains(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        if is_pushed && !description.get().pushes_descriptors {
            description.change(|it| it.pushes_descriptors = true);
        }
        if !device.session.settings.wants_inputs() {
            return;
        }
        device.objects.descriptors.add_layout(*layout, &*info);
        if let Some(twins) = &device.objects.twins {
            twins.duplicates.add_set_layout(*layout, &*info);
        }
    })
}

pub fn destroy_layout(device: &Device, down: impl FnOnce(), layout: vk::DescriptorSetLayout) {
    let forget = || {
        device.objects.descriptors.remove_layout(layout);
        device.objects.forget_duplicate(layout);
    };
    beforehand(forget, down);
}

pub unsafe fn create_pipeline_layout(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::PipelineLayoutCreateInfo<'_>,
    layout: *mut vk::PipelineLayout,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreatePipelineLayout-pCreateInfo-parameter), and on success the driver has written
    // the layout. Its arrays have their stated lengths
    // (VUID-VkPipelineLayoutCreateInfo-pSetLayouts-parameter and -pPushConstantRanges-parameter).
    on_success(down, || unsafe {
        let ranges = raw::slice(
            (*info).p_push_constant_ranges,
            (*info).push_constant_range_count,
        );
        if ranges
            .iter()
            .any(|it| it.stage_flags.contains(Stages::COMPUTE) && it.stage_flags != Stages::COMPUTE)
        {
            for is_shared in device
                .families
                .iter()
                .flat_map(|it| &it.shares_push_constants)
            {
                is_shared.store(true, Ordering::Relaxed);
            }
        }
        if !device.session.settings.wants_inputs() {
            return;
        }
        device.objects.descriptors.add_pipeline_layout(
            *layout,
            raw::slice((*info).p_set_layouts, (*info).set_layout_count),
        );
        if let Some(twins) = &device.objects.twins {
            twins.duplicates.add_layout(*layout, &*info);
        }
    })
}

pub fn destroy_pipeline_layout(device: &Device, down: impl FnOnce(), layout: vk::PipelineLayout) {
    let forget = || {
        device.objects.descriptors.remove_pipeline_layout(layout);
        device.objects.forget_duplicate(layout);
    };
    beforehand(forget, down);
}

pub unsafe fn create_template(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::DescriptorUpdateTemplateCreateInfo<'_>,
    template: *mut vk::DescriptorUpdateTemplate,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateDescriptorUpdateTemplate-pCreateInfo-parameter), and on success the driver has
    // written the template.
    on_success(down, || unsafe {
        device.objects.descriptors.add_template(*template, &*info)
    })
}

pub fn destroy_template(
    device: &Device,
    down: impl FnOnce(),
    template: vk::DescriptorUpdateTemplate,
) {
    beforehand(
        || device.objects.descriptors.remove_template(template),
        down,
    );
}

pub unsafe fn allocate(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::DescriptorSetAllocateInfo<'_>,
    sets: *mut vk::DescriptorSet,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkAllocateDescriptorSets-pAllocateInfo-parameter), and on success the driver has
    // written the sets. There is a layout for each
    // (VUID-VkDescriptorSetAllocateInfo-pSetLayouts-parameter).
    on_success(down, || unsafe {
        let (info, count) = (&*info, (*info).descriptor_set_count);
        for (&set, &layout) in raw::slice(sets, count)
            .iter()
            .zip(raw::slice(info.p_set_layouts, count))
        {
            device
                .objects
                .descriptors
                .allocate(info.descriptor_pool, set, layout);
        }
    })
}

pub unsafe fn free(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    pool: vk::DescriptorPool,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> vk::Result {
    // SAFETY: the array has `count` handles (VUID-vkFreeDescriptorSets-pDescriptorSets-00310).
    let sets = unsafe { raw::slice(sets, count) };
    let forget = || {
        for &set in sets {
            device.objects.descriptors.free(pool, set);
        }
    };
    beforehand(forget, down)
}

pub fn empty_pool<R>(device: &Device, down: impl FnOnce() -> R, pool: vk::DescriptorPool) -> R {
    beforehand(|| device.objects.descriptors.empty_pool(pool), down)
}

/// Whether anything needs to know what the program writes to its sets.
#[inline]
fn follows_updates(device: &Device) -> bool {
    device.objects.resources.awaits_descriptors() || device.session.settings.wants_inputs()
}

fn apply(device: &Device, set: vk::DescriptorSet, update: Update) {
    let resources = &device.objects.resources;
    for buffer in update
        .storage_buffers()
        .filter(|_| resources.awaits_descriptors())
    {
        resources.note(device.frame(), key(buffer), MemoryFact::InStorageDescriptor);
    }
    if device.session.settings.wants_inputs() {
        device
            .objects
            .descriptors
            .sets
            .change(set, |set| set.apply(update));
    }
}

pub unsafe fn update(
    device: &Device,
    down: impl FnOnce(),
    writes: (*const vk::WriteDescriptorSet<'_>, u32),
    copies: (*const vk::CopyDescriptorSet<'_>, u32),
) {
    if !follows_updates(device) {
        return down();
    }
    // SAFETY: each array has that many valid entries
    // (VUID-vkUpdateDescriptorSets-pDescriptorWrites-parameter and -pDescriptorCopies-parameter).
    let follow = || unsafe {
        for write in raw::slice(writes.0, writes.1) {
            apply(device, write.dst_set, Update::from_write(write));
        }
        for copy in raw::slice(copies.0, copies.1).iter() {
            device.objects.descriptors.copy(copy);
        }
    };
    beforehand(follow, down);
}

pub unsafe fn update_by_template(
    device: &Device,
    down: impl FnOnce(),
    set: vk::DescriptorSet,
    template: vk::DescriptorUpdateTemplate,
    data: Pointer,
) {
    if !follows_updates(device) {
        return down();
    }
    let follow = || {
        // SAFETY: `data` has the layout that the template describes
        // (VUID-vkUpdateDescriptorSetWithTemplate-pData-01685).
        let (_, updates) = unsafe { device.objects.descriptors.read_template(template, data) }?;
        updates
            .into_iter()
            .for_each(|update| apply(device, set, update));
        Some(())
    };
    beforehand(follow, down);
}

/// The newer commands name stages in place of a bind point.
fn bind_points(stages: Stages) -> impl Iterator<Item = BindPoint> {
    let graphics = Stages::ALL_GRAPHICS | Stages::TASK_EXT | Stages::MESH_EXT;
    let points = [
        (graphics, BindPoint::GRAPHICS),
        (Stages::COMPUTE, BindPoint::COMPUTE),
        (!(graphics | Stages::COMPUTE), BindPoint::RAY_TRACING_KHR),
    ];
    points
        .into_iter()
        .filter(move |(of_point, _)| stages.intersects(*of_point))
        .map(|(_, point)| point)
}

pub unsafe fn bind(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    point: BindPoint,
    first: u32,
    sets: (*const vk::DescriptorSet, u32),
    offsets: (*const u32, u32),
) {
    // SAFETY: each array has the length that its count gives
    // (VUID-vkCmdBindDescriptorSets-pDescriptorSets-parameter and -pDynamicOffsets-parameter).
    let (sets, offsets) = unsafe { (raw::slice(sets.0, sets.1), raw::slice(offsets.0, offsets.1)) };
    buffer.record(|recorder, objects| {
        recorder
            .inputs()
            .bind(&objects.descriptors, point, first, sets, offsets)
    });
    down();
}

pub unsafe fn bind2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::BindDescriptorSetsInfoKHR<'_>,
) {
    // SAFETY: `info` and its arrays are valid for the call
    // (VUID-vkCmdBindDescriptorSets2-pBindDescriptorSetsInfo-parameter).
    unsafe {
        let info = &*info;
        let sets = (info.p_descriptor_sets, info.descriptor_set_count);
        let offsets = (info.p_dynamic_offsets, info.dynamic_offset_count);
        for point in bind_points(info.stage_flags) {
            bind(buffer, || {}, point, info.first_set, sets, offsets);
        }
    }
    down();
}

pub unsafe fn push(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    point: BindPoint,
    set: (vk::PipelineLayout, u32),
    count: u32,
    writes: *const vk::WriteDescriptorSet<'_>,
) {
    // SAFETY: the array has `count` valid writes
    // (VUID-vkCmdPushDescriptorSet-pDescriptorWrites-parameter).
    let updates = unsafe {
        raw::slice(writes, count)
            .iter()
            .map(|write| Update::from_write(write))
    };
    buffer.record(|recorder, objects| {
        recorder
            .inputs()
            .push(&objects.descriptors, point, set, updates)
    });
    down();
}

pub unsafe fn push2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::PushDescriptorSetInfoKHR<'_>,
) {
    // SAFETY: `info` and its writes are valid for the call
    // (VUID-vkCmdPushDescriptorSet2-pPushDescriptorSetInfo-parameter).
    unsafe {
        let info = &*info;
        bind_points(info.stage_flags).for_each(|point| {
            push(
                buffer,
                || {},
                point,
                (info.layout, info.set),
                info.descriptor_write_count,
                info.p_descriptor_writes,
            )
        });
    }
    down();
}

pub unsafe fn push_by_template(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    template: vk::DescriptorUpdateTemplate,
    set: (vk::PipelineLayout, u32),
    data: Pointer,
) {
    buffer.record(|recorder, objects| {
        // SAFETY: `data` has the layout that the template describes
        // (VUID-vkCmdPushDescriptorSetWithTemplate-pData-01686).
        if let Some((point, updates)) = unsafe { objects.descriptors.read_template(template, data) }
        {
            recorder
                .inputs()
                .push(&objects.descriptors, point, set, updates.into_iter());
        }
    });
    down();
}

pub unsafe fn push_by_template2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::PushDescriptorSetWithTemplateInfoKHR<'_>,
) {
    // SAFETY: `info` is valid for the call, and its data has the template's layout
    // (VUID-VkPushDescriptorSetWithTemplateInfo-pData-01686).
    unsafe {
        push_by_template(
            buffer,
            down,
            (*info).descriptor_update_template,
            ((*info).layout, (*info).set),
            (*info).p_data,
        )
    };
}

pub unsafe fn push_constants(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    offset: u32,
    size: u32,
    values: Pointer,
) {
    // SAFETY: `values` has `size` bytes (VUID-vkCmdPushConstants-pValues-parameter).
    let values = unsafe { raw::slice(values.cast(), size) };
    if !buffer.device.session.settings.anonymous {
        buffer.record(|recorder, _| recorder.inputs().push_constants(offset as usize, values));
    }
    down();
}

pub unsafe fn push_constants2(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    info: *const vk::PushConstantsInfoKHR<'_>,
) {
    // SAFETY: `info` is valid for the call, and its values have the size that it states
    // (VUID-VkPushConstantsInfo-pValues-parameter).
    unsafe { push_constants(buffer, down, (*info).offset, (*info).size, (*info).p_values) };
}
