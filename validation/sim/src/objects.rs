//! Counts live objects, makes their creation fail on demand, and knows where buffers lie in memory.

use crate::config::{CONFIG, log};
use crate::real::call;
use crate::{queries, slice};
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ptr::null;

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

crate::functions! {
    "vkAllocateMemory" => allocate_memory,
    "vkFreeMemory" => free_memory,
    "vkCreateBuffer" => create_buffer,
    "vkDestroyBuffer" => destroy_buffer,
    "vkBindBufferMemory" => bind_buffer_memory,
    "vkCreateCommandPool" => create_command_pool,
    "vkDestroyCommandPool" => destroy_command_pool,
    "vkAllocateCommandBuffers" => allocate_command_buffers,
    "vkFreeCommandBuffers" => free_command_buffers,
}

struct Objects {
    live: u64,
    peak: u64,
    made: BTreeMap<&'static str, u64>,
    /// Each buffer's memory and offset.
    bindings: BTreeMap<vk::Buffer, (vk::DeviceMemory, u64)>,
    pools: BTreeMap<vk::CommandPool, Pool>,
}

struct Pool {
    family: u32,
    flags: vk::CommandPoolCreateFlags,
    buffers: Vec<vk::CommandBuffer>,
}

static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
    live: 0,
    peak: 0,
    made: BTreeMap::new(),
    bindings: BTreeMap::new(),
    pools: BTreeMap::new(),
});

/// Creates `count` objects of a kind, unless that takes the kind past its limit.
pub fn create(
    kind: &'static str,
    count: u64,
    limit: Option<u64>,
    create: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let mut objects = OBJECTS.lock();
    let made = objects.made.entry(kind).or_default();
    if limit.is_some_and(|limit| *made + count > limit) {
        log(format!("refused {kind}"));
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    *made += count;
    objects.live += count;
    objects.peak = objects.peak.max(objects.live);
    drop(objects);
    create()
}

pub fn note_destroyed(handle: impl Handle) {
    OBJECTS.lock().live -= u64::from(!handle.is_null());
}

pub fn log_totals() {
    let objects = OBJECTS.lock();
    log(format!(
        "peak_objects {}\nleaked_objects {}",
        objects.peak, objects.live
    ));
}

/// lavapipe's memory is always mapped, so mapping it again only returns its address.
pub unsafe fn address_of(device: vk::Device, buffer: vk::Buffer) -> *mut u8 {
    let (memory, offset) = OBJECTS.lock().bindings[&buffer];
    let mut address = std::ptr::null_mut();
    let _ = call!(PFN_vkMapMemory(
        device,
        memory,
        offset,
        vk::WHOLE_SIZE,
        Default::default(),
        &mut address
    ));
    address.cast()
}

fn forget_command_buffer(buffer: vk::CommandBuffer) {
    note_destroyed(buffer);
    queries::forget_buffer(buffer);
}

unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    _: Allocator<'_>,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    let limit = CONFIG
        .largest_allocation
        .filter(|&largest| (*info).allocation_size > largest)
        .map(|_| 0);
    crate::memory::allocate(&*info, out, |info| {
        create("memory", 1, limit, || {
            call!(PFN_vkAllocateMemory(device, info, null(), out))
        })
    })
}

unsafe extern "system" fn free_memory(
    device: vk::Device,
    memory: vk::DeviceMemory,
    _: Allocator<'_>,
) {
    note_destroyed(memory);
    crate::memory::forget(memory);
    call!(PFN_vkFreeMemory(device, memory, null()));
}

unsafe extern "system" fn create_buffer(
    device: vk::Device,
    info: *const vk::BufferCreateInfo<'_>,
    _: Allocator<'_>,
    out: *mut vk::Buffer,
) -> vk::Result {
    create("buffer", 1, None, || {
        call!(PFN_vkCreateBuffer(device, info, null(), out))
    })
}

unsafe extern "system" fn destroy_buffer(device: vk::Device, buffer: vk::Buffer, _: Allocator<'_>) {
    note_destroyed(buffer);
    OBJECTS.lock().bindings.remove(&buffer);
    call!(PFN_vkDestroyBuffer(device, buffer, null()));
}

unsafe extern "system" fn bind_buffer_memory(
    device: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    OBJECTS.lock().bindings.insert(buffer, (memory, offset));
    call!(PFN_vkBindBufferMemory(device, buffer, memory, offset))
}

unsafe extern "system" fn create_command_pool(
    device: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    _: Allocator<'_>,
    out: *mut vk::CommandPool,
) -> vk::Result {
    let real_info = vk::CommandPoolCreateInfo::default()
        .flags((*info).flags & !vk::CommandPoolCreateFlags::PROTECTED);
    let result = create("command pool", 1, None, || {
        call!(PFN_vkCreateCommandPool(device, &real_info, null(), out))
    });
    OBJECTS.lock().pools.insert(
        *out,
        Pool {
            family: (*info).queue_family_index,
            flags: (*info).flags,
            buffers: Vec::new(),
        },
    );
    result
}

unsafe extern "system" fn destroy_command_pool(
    device: vk::Device,
    pool: vk::CommandPool,
    _: Allocator<'_>,
) {
    note_destroyed(pool);
    let removed = OBJECTS.lock().pools.remove(&pool);
    removed
        .into_iter()
        .flat_map(|pool| pool.buffers)
        .for_each(forget_command_buffer);
    call!(PFN_vkDestroyCommandPool(device, pool, null()));
}

unsafe extern "system" fn allocate_command_buffers(
    device: vk::Device,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    let pool = (*info).command_pool;
    let count = (*info).command_buffer_count;
    let (family, flags) = OBJECTS
        .lock()
        .pools
        .get(&pool)
        .map(|pool| (pool.family, pool.flags))
        .expect("the pool is live");
    let (kind, limit) = match flags.contains(vk::CommandPoolCreateFlags::TRANSIENT) {
        true => ("transient command buffer", CONFIG.transient_command_buffers),
        false => ("command buffer", None),
    };
    let result = create(kind, count.into(), limit, || {
        call!(PFN_vkAllocateCommandBuffers(device, info, out))
    });
    for &buffer in slice(
        out,
        if result == vk::Result::SUCCESS {
            count
        } else {
            0
        },
    ) {
        OBJECTS
            .lock()
            .pools
            .entry(pool)
            .and_modify(|pool| pool.buffers.push(buffer));
        queries::add_buffer(
            buffer,
            family,
            flags.contains(vk::CommandPoolCreateFlags::PROTECTED),
        );
    }
    result
}

unsafe extern "system" fn free_command_buffers(
    device: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    OBJECTS.lock().pools.entry(pool).and_modify(|pool| {
        pool.buffers
            .retain(|buffer| !slice(buffers, count).contains(buffer))
    });
    slice(buffers, count)
        .iter()
        .copied()
        .for_each(forget_command_buffer);
    call!(PFN_vkFreeCommandBuffers(device, pool, count, buffers));
}
