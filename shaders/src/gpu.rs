//! A device, with the one buffer and the one layout that all the shaders share.

use crate::{Commands, Counts, Instance, now_ns};
use anyhow::{Context, Result};
use ash::{ext, vk};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;

const VALUES: u64 = 1 << 16;

/// What a workload knows of its own run, to hold a capture against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Of everything that the GPU computed.
    pub checksum: u64,
    pub executed: Counts,
    /// For each [`Gpu::run`], from before its submit until after its fence.
    pub windows: Vec<[u64; 2]>,
}

#[derive(Clone, Copy)]
pub struct Queue {
    pub handle: vk::Queue,
    pub family: u32,
    pub flags: vk::QueueFlags,
}

/// Mapped, and zeroed at first.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub size: u64,
    address: usize,
}

impl Buffer {
    pub unsafe fn words<'a>(self) -> &'a mut [u32] {
        std::slice::from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut(self.address),
            self.size as usize / 4,
        )
    }
}

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Gpu<'a> {
    pub instance: &'a Instance,
    pub physical: vk::PhysicalDevice,
    device: ash::Device,
    pub debug: Option<ext::debug_utils::Device>,
    /// The first can draw and dispatch.
    pub queues: Vec<Queue>,
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
    pub values: Buffer,
    /// Destroyed with the device, newest first.
    cleanups: Mutex<Vec<Cleanup>>,
    outcome: Mutex<Outcome>,
    /// Buffers whose contents count towards the checksum.
    outputs: Mutex<Vec<Buffer>>,
}

impl<'a> Gpu<'a> {
    pub const PUSH_CONSTANTS: vk::PushConstantRange = vk::PushConstantRange {
        stage_flags: vk::ShaderStageFlags::VERTEX,
        offset: 0,
        size: 4,
    };

    /// If `info` asks for no queues, it gets all of every family.
    pub unsafe fn new(
        instance: &'a Instance,
        physical: vk::PhysicalDevice,
        info: vk::DeviceCreateInfo<'_>,
    ) -> Result<Self> {
        let families = instance.get_physical_device_queue_family_properties(physical);
        let priorities = vec![
            1.0;
            families
                .iter()
                .map(|family| family.queue_count)
                .max()
                .unwrap_or(0) as usize
        ];
        let all: Vec<_> = (families.iter().zip(0..))
            .map(|(family, index)| {
                vk::DeviceQueueCreateInfo::default()
                    .queue_family_index(index)
                    .queue_priorities(&priorities[..family.queue_count as usize])
            })
            .collect();
        let mut info = info;
        if info.queue_create_info_count == 0 {
            (info.queue_create_info_count, info.p_queue_create_infos) =
                (all.len() as u32, all.as_ptr());
        }
        let device = instance
            .create_device(physical, &info, None)
            .context("cannot create the device")?;

        let mut queues = Vec::new();
        for request in std::slice::from_raw_parts(
            info.p_queue_create_infos,
            info.queue_create_info_count as usize,
        ) {
            let family = request.queue_family_index;
            for index in 0..request.queue_count {
                let wanted = vk::DeviceQueueInfo2::default()
                    .flags(request.flags)
                    .queue_family_index(family)
                    .queue_index(index);
                let handle = if request.flags.is_empty() {
                    device.get_device_queue(family, index)
                } else {
                    device.get_device_queue2(&wanted)
                };
                queues.push(Queue {
                    handle,
                    family,
                    flags: families[family as usize].queue_flags,
                });
            }
        }
        queues.sort_by_key(|queue| {
            (
                !queue.flags.contains(vk::QueueFlags::GRAPHICS),
                !queue.flags.contains(vk::QueueFlags::COMPUTE),
            )
        });
        let mut gpu = Self {
            debug: instance
                .has_debug_utils
                .then(|| ext::debug_utils::Device::new(instance, &device)),
            instance,
            physical,
            device,
            queues,
            set_layout: Default::default(),
            layout: Default::default(),
            set: Default::default(),
            values: Buffer {
                handle: Default::default(),
                size: 0,
                address: 0,
            },
            cleanups: Mutex::default(),
            outcome: Mutex::default(),
            outputs: Mutex::default(),
        };
        gpu.create_shared_objects()?;
        Ok(gpu)
    }

    unsafe fn create_shared_objects(&mut self) -> Result<()> {
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::ALL)];
        let set_layout = self.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            None,
        )?;
        self.set_layout = self.own(set_layout, ash::Device::destroy_descriptor_set_layout);
        let set_layouts = [set_layout];
        let layout = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&[Self::PUSH_CONSTANTS]);
        self.layout = self.own(
            self.create_pipeline_layout(&layout, None)?,
            ash::Device::destroy_pipeline_layout,
        );

        let sizes = [vk::DescriptorPoolSize {
            ty: kind,
            descriptor_count: 1,
        }];
        let pool = self.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes),
            None,
        )?;
        let pool = self.own(pool, ash::Device::destroy_descriptor_pool);
        self.set = self.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&set_layouts),
        )?[0];
        self.values = self.output_buffer(4 * VALUES)?;
        self.name(self.values.handle, "values")?;
        let range = [vk::DescriptorBufferInfo::default()
            .buffer(self.values.handle)
            .range(vk::WHOLE_SIZE)];
        self.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .descriptor_type(kind)
                .buffer_info(&range)],
            &[],
        );
        Ok(())
    }

    /// Has the object destroyed with the device.
    pub unsafe fn own<T: Copy + Send + 'static>(
        &self,
        handle: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>),
    ) -> T {
        self.defer(move |device| destroy(device, handle, None));
        handle
    }

    pub fn defer(&self, cleanup: impl FnOnce(&ash::Device) + Send + 'static) {
        self.cleanups.lock().push(Box::new(cleanup));
    }

    pub unsafe fn name(&self, handle: impl vk::Handle, name: &str) -> Result<()> {
        let name = CString::new(name)?;
        let info = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(handle)
            .object_name(&name);
        Ok(self
            .debug
            .as_ref()
            .map_or(Ok(()), |debug| debug.set_debug_utils_object_name(&info))?)
    }

    pub unsafe fn memory(
        &self,
        needs: vk::MemoryRequirements,
        wanted: vk::MemoryPropertyFlags,
        has_address: bool,
    ) -> Result<vk::DeviceMemory> {
        let types = self
            .instance
            .get_physical_device_memory_properties(self.physical)
            .memory_types;
        let fits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && types[index as usize].property_flags.contains(wanted)
        };
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index((0..32).find(fits).context("no memory type fits")?);
        let memory = self.allocate_memory(
            &if has_address {
                info.push_next(&mut flags)
            } else {
                info
            },
            None,
        )?;
        Ok(self.own(memory, ash::Device::free_memory))
    }

    pub unsafe fn buffer(&self, size: u64, extra_usage: vk::BufferUsageFlags) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let usage = extra_usage
            | Usage::STORAGE_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::INDIRECT_BUFFER
            | Usage::INDEX_BUFFER;
        let handle = self.create_buffer(
            &vk::BufferCreateInfo::default().size(size).usage(usage),
            None,
        )?;
        let host = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let memory = self.memory(
            self.get_buffer_memory_requirements(handle),
            host,
            usage.contains(Usage::SHADER_DEVICE_ADDRESS),
        )?;
        self.bind_buffer_memory(self.own(handle, ash::Device::destroy_buffer), memory, 0)?;
        let buffer = Buffer {
            handle,
            size,
            address: self
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
                .expose_provenance(),
        };
        buffer.words().fill(0);
        Ok(buffer)
    }

    /// One whose contents count towards the checksum.
    pub unsafe fn output_buffer(&self, size: u64) -> Result<Buffer> {
        self.buffer(size, Default::default())
            .inspect(|&buffer| self.outputs.lock().push(buffer))
    }

    pub unsafe fn is_software(&self) -> bool {
        let properties = self.instance.get_physical_device_properties(self.physical);
        properties.device_type == vk::PhysicalDeviceType::CPU
    }

    pub unsafe fn fence(&self) -> Result<vk::Fence> {
        Ok(self.own(
            self.create_fence(&Default::default(), None)?,
            ash::Device::destroy_fence,
        ))
    }

    pub fn count_executed(&self, buffers: &[&Commands<'_>]) {
        for commands in buffers.iter() {
            self.outcome.lock().executed.add(commands.counts);
        }
    }

    /// `batch` may bring semaphores and a chain.
    pub unsafe fn submit(
        &self,
        queue: Queue,
        buffers: &[&Commands<'_>],
        batch: vk::SubmitInfo<'_>,
        fence: vk::Fence,
    ) -> Result<()> {
        let handles: Vec<_> = buffers.iter().map(|commands| commands.handle).collect();
        let batch = vk::SubmitInfo {
            command_buffer_count: handles.len() as u32,
            p_command_buffers: handles.as_ptr(),
            ..batch
        };
        self.queue_submit(queue.handle, &[batch], fence)?;
        self.count_executed(buffers);
        Ok(())
    }

    /// Submits one batch and waits for it.
    pub unsafe fn run_on(&self, queue: Queue, buffers: &[&Commands<'_>]) -> Result<()> {
        let fence = self.create_fence(&Default::default(), None)?;
        let start_ns = now_ns();
        let result = self
            .submit(queue, buffers, Default::default(), fence)
            .and_then(|()| Ok(self.wait_for_fences(&[fence], true, u64::MAX)?));
        let end_ns = now_ns();
        self.destroy_fence(fence, None);
        result.map(|()| self.outcome.lock().windows.push([start_ns, end_ns]))
    }

    pub unsafe fn run(&self, buffers: &[&Commands<'_>]) -> Result<()> {
        self.run_on(self.queues[0], buffers)
    }

    pub unsafe fn outcome(&self) -> Result<Outcome> {
        self.device_wait_idle()?;
        let mut hasher = DefaultHasher::new();
        for buffer in self.outputs.lock().iter() {
            buffer.words().hash(&mut hasher);
        }
        Ok(Outcome {
            checksum: hasher.finish(),
            ..self.outcome.lock().clone()
        })
    }
}

impl Deref for Gpu<'_> {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

impl Drop for Gpu<'_> {
    fn drop(&mut self) {
        // SAFETY: the device is idle or lost, and everything that refers to its objects borrows
        // this `Gpu`.
        unsafe {
            let _ = self.device_wait_idle();
            for cleanup in self.cleanups.get_mut().drain(..).rev() {
                cleanup(&self.device);
            }
            self.device.destroy_device(None);
        }
    }
}
