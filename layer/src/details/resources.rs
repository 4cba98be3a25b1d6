//! The program's memory, images and buffers, as far as the level needs to know them.

use super::Attachment;
use crate::driver::Adapter;
use crate::handles::Objects;
use crate::lock::{Mutex, rank};
use crate::platform;
use ash::vk::{self, Handle};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model::MemoryUse;
use tickline_control::settings::Level;

/// Handles differ from run to run, and may be addresses, so a capture numbers resources instead.
struct Resource<T> {
    number: u64,
    name: Option<String>,
    about: T,
}

/// How many changes are kept until the next chunk is written. Each gives the heap's total, so older
/// ones can go.
const KEPT_CHANGES: usize = 4096;

struct Heaps {
    bytes: Vec<u64>,
    changes: VecDeque<MemoryUse>,
}

/// The device's memory, images and buffers, as far as the level needs them to describe passes and
/// descriptors.
pub struct Resources {
    device: u32,
    pub is_tracked: bool,
    heap_of_type: Vec<u32>,
    heaps: Mutex<Heaps, rank::Heaps>,
    allocations: Objects<(u32, u64)>,
    buffers: Objects<Resource<u64>>,
    images: Objects<Resource<(vk::Extent3D, vk::SampleCountFlags)>>,
    views: Objects<Resource<(vk::Image, vk::Format)>>,
    made: AtomicU64,
}

impl Resources {
    pub fn new(device: u32, adapter: &Adapter<'_>, level: Level) -> Self {
        Self {
            device,
            is_tracked: level >= Level::Structure,
            heap_of_type: adapter
                .memory
                .memory_types_as_slice()
                .iter()
                .map(|kind| kind.heap_index)
                .collect(),
            heaps: Mutex::new(Heaps {
                bytes: vec![0; adapter.memory.memory_heap_count as usize],
                changes: VecDeque::new(),
            }),
            allocations: Objects::default(),
            buffers: Objects::default(),
            images: Objects::default(),
            views: Objects::default(),
            made: AtomicU64::new(0),
        }
    }

    pub fn allocate(&self, memory: vk::DeviceMemory, info: &vk::MemoryAllocateInfo<'_>) {
        let heap = self.heap_of_type[info.memory_type_index as usize];
        self.allocations
            .insert(memory, (heap, info.allocation_size));
        self.change_heap(heap, |bytes| bytes.saturating_add(info.allocation_size));
    }

    pub fn free(&self, memory: vk::DeviceMemory) {
        if let Some((heap, size)) = self.allocations.remove(memory) {
            self.change_heap(heap, |bytes| bytes.saturating_sub(size));
        }
    }

    fn change_heap(&self, heap: u32, change: impl FnOnce(u64) -> u64) {
        let Heaps { bytes, changes } = &mut *self.heaps.lock();
        let bytes = &mut bytes[heap as usize];
        *bytes = change(*bytes);
        if changes.len() == KEPT_CHANGES {
            changes.pop_front();
        }
        changes.push_back(MemoryUse {
            device: self.device,
            heap,
            time_ns: platform::now_ns(),
            bytes: *bytes,
        });
    }

    /// Notes each heap's total again, for a capture that starts later than the allocations.
    pub fn restate_memory(&self) {
        let bytes = self.heaps.lock().bytes.clone();
        for (heap, _) in (0..).zip(bytes).filter(|&(_, bytes)| bytes > 0) {
            self.change_heap(heap, |bytes| bytes);
        }
    }

    pub fn take_memory_changes(&self) -> VecDeque<MemoryUse> {
        std::mem::take(&mut self.heaps.lock().changes)
    }

    fn numbered<T>(&self, about: T) -> Resource<T> {
        Resource {
            number: self.made.fetch_add(1, Ordering::Relaxed) + 1,
            name: None,
            about,
        }
    }

    pub fn add_buffer(&self, buffer: vk::Buffer, info: &vk::BufferCreateInfo<'_>) {
        self.buffers.insert(buffer, self.numbered(info.size));
    }

    pub fn add_image(&self, image: vk::Image, info: &vk::ImageCreateInfo<'_>) {
        self.images
            .insert(image, self.numbered((info.extent, info.samples)));
    }

    pub fn add_view(&self, view: vk::ImageView, info: &vk::ImageViewCreateInfo<'_>) {
        self.views
            .insert(view, self.numbered((info.image, info.format)));
    }

    pub fn remove<H: Handle>(&self, handle: H) {
        match H::TYPE {
            vk::ObjectType::BUFFER => drop(self.buffers.remove(handle)),
            vk::ObjectType::IMAGE => drop(self.images.remove(handle)),
            _ => drop(self.views.remove(handle)),
        }
    }

    pub fn name(&self, object_type: vk::ObjectType, handle: u64, name: String) {
        match object_type {
            vk::ObjectType::BUFFER => self.buffers.change(vk::Buffer::from_raw(handle), |buffer| {
                buffer.name = Some(name)
            }),
            vk::ObjectType::IMAGE => self
                .images
                .change(vk::Image::from_raw(handle), |image| image.name = Some(name)),
            _ => self.views.change(vk::ImageView::from_raw(handle), |view| {
                view.name = Some(name)
            }),
        };
    }

    /// `None` for an attachment that is not used.
    pub fn attachment(&self, used: &vk::RenderingAttachmentInfo<'_>) -> Option<Attachment> {
        let (image, format) = self.views.read(used.image_view, |view| view.about)?;
        // A swapchain's images are never created, and have one sample.
        let samples = self
            .images
            .read(image, |image| image.about.1)
            .unwrap_or(vk::SampleCountFlags::TYPE_1);
        Some(Attachment::new(
            format,
            samples,
            used.load_op,
            used.store_op,
        ))
    }

    pub fn describe_range(&self, range: &vk::DescriptorBufferInfo) -> Option<Value> {
        self.buffers.read(range.buffer, |buffer| {
            let bytes =
                if range.range == vk::WHOLE_SIZE { buffer.about.saturating_sub(range.offset) } else { range.range };
            json!({ "buffer": buffer.number, "name": buffer.name, "offset": range.offset, "bytes": bytes })
        })
    }

    pub fn describe_view(&self, view: vk::ImageView) -> Option<Value> {
        let (number, name, (image, format)) = self
            .views
            .read(view, |view| (view.number, view.name.clone(), view.about))?;
        let (image_name, size) = self
            .images
            .read(image, |image| (image.name.clone(), image.about.0))
            .unzip();
        let size = size.map(|size| [size.width, size.height, size.depth]);
        Some(
            json!({ "view": number, "name": name.or(image_name.flatten()), "format": format!("{format:?}"), "size": size }),
        )
    }
}
