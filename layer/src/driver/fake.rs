//! A driver for unit tests, with one queue family. It runs nothing, and lists the queries that it
//! is asked to record.

use super::{Adapter, Application, Calls, Enabled, Instance, InstanceCalls};
use crate::raw::{Pointer, untyped};
use ash::vk::{self, Handle};
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

pub const MOST_VIEWS: u32 = 32;

/// A command, with the pool and the index of its query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorded {
    Timestamp(u64, u32),
    BeginQuery(u64, u32),
    EndQuery,
    /// A test has put this in for a command of the program's.
    Programs(&'static str),
}

thread_local! {
    pub static RECORDED: RefCell<Vec<Recorded>> = const { RefCell::new(Vec::new()) };
    /// The sizes of the pools so far. A pool's handle is its position here, plus one.
    pub static POOLS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
    /// This many have been allocated, and each has its number for a handle.
    pub static COMMAND_BUFFERS: Cell<u64> = const { Cell::new(0) };
    pub static MOST_POOLS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Makes a new device, and hands `make` what the layer would know of it.
pub fn with_device<T>(make: impl FnOnce(&Adapter<'_>, &Enabled, &Arc<Calls>) -> T) -> T {
    RECORDED.take();
    POOLS.take();
    COMMAND_BUFFERS.take();
    MOST_POOLS.set(usize::MAX);
    let mut enabled = Enabled::default();
    enabled.features.statistics = true;
    // SAFETY: `resolve` returns each function under its own name, and none of them follows a
    // handle.
    unsafe {
        let calls = InstanceCalls::load(vk::Instance::null(), false, resolve);
        let instance = Instance {
            calls,
            application: Application::new(None),
            has_properties2_extension: false,
            is_raised_to_1_1: false,
            drawing_layers_above: Vec::new(),
        };
        let calls = Calls::load(
            vk::Device::null(),
            get_device_proc_addr,
            set_loader_data,
            &enabled,
        );
        make(
            &Adapter::query(&instance, vk::PhysicalDevice::from_raw(1)),
            &enabled,
            &calls,
        )
    }
}

fn resolve(name: &CStr) -> vk::PFN_vkVoidFunction {
    let function = match name.to_str().ok()? {
        "vkGetPhysicalDeviceProperties" => get_properties as *const (),
        "vkGetPhysicalDeviceFeatures" => get_features as _,
        "vkGetPhysicalDeviceQueueFamilyProperties" => get_families as _,
        "vkGetPhysicalDeviceMemoryProperties" => get_memory as _,
        "vkEnumerateDeviceExtensionProperties" => list_extensions as _,
        "vkCreateQueryPool" => create_pool as _,
        "vkCmdWriteTimestamp" => write_timestamp as _,
        "vkCmdBeginQuery" => begin_query as _,
        "vkCmdEndQuery" => end_query as _,
        "vkCreateCommandPool" => create_command_pool as _,
        "vkAllocateCommandBuffers" => allocate_command_buffers as _,
        "vkBeginCommandBuffer" => begin_command_buffer as _,
        "vkCreateBuffer" => create_buffer as _,
        "vkGetBufferMemoryRequirements" => get_requirements as _,
        "vkAllocateMemory" => allocate_memory as _,
        "vkMapMemory" => map_memory as _,
        "vkBindBufferMemory" => bind_memory as _,
        "vkUnmapMemory" => unmap_memory as _,
        "vkDestroyBuffer" | "vkFreeMemory" => destroy as _,
        _ => return None,
    };
    // SAFETY: each is a function whose parameters have the sizes and the meanings that Vulkan gives
    // its name.
    unsafe { untyped(function) }
}

unsafe extern "system" fn get_device_proc_addr(
    _: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: `Calls` passes a C string.
    resolve(unsafe { CStr::from_ptr(name) })
}

type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

extern "system" fn set_loader_data(_: vk::Device, _: *mut c_void) -> vk::Result {
    vk::Result::SUCCESS
}

extern "system" fn get_properties(_: Pointer, out: Out<'_, vk::PhysicalDeviceProperties>) {
    out.write(Default::default())
        .limits
        .buffer_image_granularity = 1;
}

extern "system" fn get_features(_: Pointer, out: Out<'_, vk::PhysicalDeviceFeatures>) {
    out.write(Default::default());
}

extern "system" fn get_families(
    _: Pointer,
    count: &mut u32,
    out: Option<Out<'_, vk::QueueFamilyProperties>>,
) {
    *count = 1;
    if let Some(out) = out {
        out.write(
            vk::QueueFamilyProperties::default()
                .queue_flags(vk::QueueFlags::GRAPHICS)
                .timestamp_valid_bits(64),
        );
    }
}

extern "system" fn get_memory(_: Pointer, out: Out<'_, vk::PhysicalDeviceMemoryProperties>) {
    let flags = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let memory = vk::PhysicalDeviceMemoryProperties::default()
        .memory_heaps(&[vk::MemoryHeap::default().size(u64::MAX)]);
    out.write(memory.memory_types(&[vk::MemoryType::default().property_flags(flags)]));
}

extern "system" fn list_extensions(
    _: Pointer,
    _: Pointer,
    count: &mut u32,
    _: Pointer,
) -> vk::Result {
    *count = 0;
    vk::Result::SUCCESS
}

extern "system" fn create_pool(
    _: Pointer,
    info: &vk::QueryPoolCreateInfo<'_>,
    _: Pointer,
    out: Out<'_, u64>,
) -> vk::Result {
    POOLS.with_borrow_mut(|pools| {
        if pools.len() >= MOST_POOLS.get() {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        pools.push(info.query_count);
        out.write(pools.len() as u64);
        vk::Result::SUCCESS
    })
}

pub fn record(command: Recorded) {
    RECORDED.with_borrow_mut(|recorded| recorded.push(command));
}

extern "system" fn write_timestamp(_: Pointer, _stage: u32, pool: vk::QueryPool, index: u32) {
    record(Recorded::Timestamp(pool.as_raw(), index));
}

extern "system" fn begin_query(_: Pointer, pool: vk::QueryPool, index: u32, _flags: u32) {
    record(Recorded::BeginQuery(pool.as_raw(), index));
}

extern "system" fn end_query(_: Pointer, _: vk::QueryPool, _: u32) {
    record(Recorded::EndQuery);
}

extern "system" fn create_command_pool(
    _: Pointer,
    _: Pointer,
    _: Pointer,
    out: Out<'_, u64>,
) -> vk::Result {
    out.write(1);
    vk::Result::SUCCESS
}

unsafe extern "system" fn allocate_command_buffers(
    _: Pointer,
    info: &vk::CommandBufferAllocateInfo<'_>,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    for position in 0..info.command_buffer_count as usize {
        COMMAND_BUFFERS.set(COMMAND_BUFFERS.get() + 1);
        // SAFETY: the caller has room for as many as it asks for.
        unsafe {
            out.add(position)
                .write(Handle::from_raw(COMMAND_BUFFERS.get()))
        };
    }
    vk::Result::SUCCESS
}

extern "system" fn begin_command_buffer(_: Pointer, _: Pointer) -> vk::Result {
    vk::Result::SUCCESS
}

/// A buffer's handle is its size.
extern "system" fn create_buffer(
    _: Pointer,
    info: &vk::BufferCreateInfo<'_>,
    _: Pointer,
    out: Out<'_, u64>,
) -> vk::Result {
    out.write(info.size);
    vk::Result::SUCCESS
}

extern "system" fn get_requirements(_: Pointer, size: u64, out: Out<'_, vk::MemoryRequirements>) {
    out.write(vk::MemoryRequirements {
        size,
        alignment: 8,
        memory_type_bits: 1,
    });
}

extern "system" fn allocate_memory(
    _: Pointer,
    _: Pointer,
    _: Pointer,
    out: Out<'_, u64>,
) -> vk::Result {
    out.write(1);
    vk::Result::SUCCESS
}

/// The pages are never touched, so they cost nothing.
extern "system" fn map_memory(
    _: Pointer,
    _: u64,
    _: u64,
    _: u64,
    _: u32,
    out: Out<'_, *mut u8>,
) -> vk::Result {
    const LARGEST_BLOCK: usize = 256 << 20;
    out.write(vec![0; LARGEST_BLOCK].leak().as_mut_ptr());
    vk::Result::SUCCESS
}

extern "system" fn bind_memory(_: Pointer, _: u64, _: u64, _: u64) -> vk::Result {
    vk::Result::SUCCESS
}

extern "system" fn unmap_memory(_: Pointer, _: u64) {}

extern "system" fn destroy(_: Pointer, _: u64, _: Pointer) {}
