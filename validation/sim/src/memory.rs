//! The heaps of a GPU with memory of its own: its video memory, the system's, and the small part of
//! the first that the CPU can map. All of it is really lavapipe's one type.

use crate::config::{CONFIG, Memory};
use crate::find;
use crate::real::call;
use ash::vk;
use parking_lot::Mutex;
use std::collections::BTreeMap;

const MIB: u64 = 1 << 20;
const SYSTEM_MIB: u64 = 16 << 10;
/// Each heap has one type, with the same index.
const HEAPS: usize = 3;

crate::functions! {
    "vkGetPhysicalDeviceMemoryProperties" => properties,
    "vkGetPhysicalDeviceMemoryProperties2" => properties2,
    "vkGetBufferMemoryRequirements" => buffer_requirements,
    "vkGetImageMemoryRequirements" => image_requirements,
}

/// Each allocation's heap and size.
static ALLOCATIONS: Mutex<BTreeMap<vk::DeviceMemory, (usize, u64)>> = Mutex::new(BTreeMap::new());

fn sizes(memory: Memory) -> [u64; HEAPS] {
    [memory.video_mib, SYSTEM_MIB, memory.visible_mib].map(|mib| mib * MIB)
}

fn used(heap: usize) -> u64 {
    ALLOCATIONS
        .lock()
        .values()
        .filter(|it| it.0 == heap)
        .map(|it| it.1)
        .sum()
}

/// `allocate` gets the info for lavapipe, unless the heap has no room.
pub unsafe fn allocate(
    info: &vk::MemoryAllocateInfo<'_>,
    out: *mut vk::DeviceMemory,
    allocate: impl FnOnce(&vk::MemoryAllocateInfo<'_>) -> vk::Result,
) -> vk::Result {
    let Some(memory) = CONFIG.memory else {
        return allocate(info);
    };
    let heap = info.memory_type_index as usize;
    if used(heap) + info.allocation_size > sizes(memory)[heap] {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    let result = allocate(&info.memory_type_index(0));
    ALLOCATIONS
        .lock()
        .extend((result == vk::Result::SUCCESS).then(|| (*out, (heap, info.allocation_size))));
    result
}

pub fn forget(memory: vk::DeviceMemory) {
    ALLOCATIONS.lock().remove(&memory);
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    use vk::MemoryPropertyFlags as Flags;
    call!(PFN_vkGetPhysicalDeviceMemoryProperties(physical, out));
    let Some(memory) = CONFIG.memory else { return };
    let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
    let types = [
        Flags::DEVICE_LOCAL,
        mapped | Flags::HOST_CACHED,
        mapped | Flags::DEVICE_LOCAL,
    ];
    let out = &mut *out;
    (out.memory_heap_count, out.memory_type_count) = (HEAPS as u32, HEAPS as u32);
    for (index, (property_flags, size)) in types.into_iter().zip(sizes(memory)).enumerate() {
        out.memory_types[index] = vk::MemoryType {
            property_flags,
            heap_index: index as u32,
        };
        let is_local = property_flags.contains(Flags::DEVICE_LOCAL);
        out.memory_heaps[index] = vk::MemoryHeap {
            size,
            flags: if is_local {
                vk::MemoryHeapFlags::DEVICE_LOCAL
            } else {
                Default::default()
            },
        };
    }
}

unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties2<'_>,
) {
    properties(physical, &raw mut (*out).memory_properties);
    if let Some((memory, figures)) = CONFIG.memory.zip(find::<
        vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'_>,
    >((*out).p_next))
    {
        for (heap, size) in sizes(memory).into_iter().enumerate() {
            let is_video = u64::from(heap == 0);
            (*figures).heap_budget[heap] = size - is_video * memory.taken_by_others_mib * MIB;
            (*figures).heap_usage[heap] = used(heap) + is_video * memory.drivers_own_mib * MIB;
        }
    }
}

unsafe fn allow_all_types(out: *mut vk::MemoryRequirements) {
    if CONFIG.memory.is_some() {
        (*out).memory_type_bits = (1 << HEAPS) - 1;
    }
}

unsafe extern "system" fn buffer_requirements(
    device: vk::Device,
    buffer: vk::Buffer,
    out: *mut vk::MemoryRequirements,
) {
    call!(PFN_vkGetBufferMemoryRequirements(device, buffer, out));
    allow_all_types(out);
}

unsafe extern "system" fn image_requirements(
    device: vk::Device,
    image: vk::Image,
    out: *mut vk::MemoryRequirements,
) {
    call!(PFN_vkGetImageMemoryRequirements(device, image, out));
    allow_all_types(out);
}
