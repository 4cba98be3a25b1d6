//! Dispatches that depend on nothing, so that a GPU may run them side by side.

use crate::{Commands, Gpu, WORKGROUP_SIZE};
use anyhow::Result;
use ash::vk;

/// Each is one workgroup, so even a small GPU has room for all at once.
pub const DISPATCHES: u32 = 16;
/// The largest alignment that Vulkan allows a device to ask of a storage buffer's offset.
const RANGE_BYTES: u64 = 256;
const _: () = assert!(4 * WORKGROUP_SIZE as u64 <= RANGE_BYTES);

/// A kernel, and for each dispatch a descriptor set with a part of the values to itself.
pub struct IndependentDispatches {
    kernel: vk::Pipeline,
    sets: Vec<vk::DescriptorSet>,
}

impl IndependentDispatches {
    pub unsafe fn new(gpu: &Gpu<'_>, kernel: vk::Pipeline) -> Result<Self> {
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let sizes = [vk::DescriptorPoolSize {
            ty: kind,
            descriptor_count: DISPATCHES,
        }];
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(DISPATCHES)
            .pool_sizes(&sizes);
        let pool = gpu.create_descriptor_pool(&info, None)?;
        gpu.own(pool, ash::Device::destroy_descriptor_pool);
        let layouts = [gpu.set_layout; DISPATCHES as usize];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&layouts);
        let sets = gpu.allocate_descriptor_sets(&info)?;
        for (&set, index) in sets.iter().zip(0..) {
            let range = [vk::DescriptorBufferInfo::default()
                .buffer(gpu.values.handle)
                .offset(index * RANGE_BYTES)
                .range(RANGE_BYTES)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(kind)
                .buffer_info(&range);
            gpu.update_descriptor_sets(&[write], &[]);
        }
        Ok(Self { kernel, sets })
    }

    /// Records them all, and then a barrier. `after_each` gets the number of dispatches so far.
    pub unsafe fn record(
        &self,
        commands: &mut Commands<'_>,
        mut after_each: impl FnMut(&mut Commands<'_>, u32),
    ) {
        let gpu = commands.gpu;
        let point = vk::PipelineBindPoint::COMPUTE;
        gpu.cmd_bind_pipeline(commands.handle, point, self.kernel);
        for (&set, count) in self.sets.iter().zip(1..) {
            gpu.cmd_bind_descriptor_sets(commands.handle, point, gpu.layout, 0, &[set], &[]);
            gpu.cmd_dispatch(commands.handle, 1, 1, 1);
            commands.counts.dispatches += 1;
            after_each(commands, count);
        }
        commands.barrier();
    }
}
