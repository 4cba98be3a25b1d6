//! The program's memory, images and buffers, as far as the level needs to know them.

use super::Descriptor;
use super::targets::{Framebuffer, Image, View, ViewedImage};
use crate::driver::Adapter;
use crate::handles::Objects;
use crate::lock::{Mutex, rank};
use crate::platform;
use ash::vk::{self, Handle};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model::MemoryUse;
use tickline_capture::model::{DescribedResource, ResourcePart};
use tickline_control::settings::{Level, Settings};

/// Handles differ from run to run, and may be addresses, so a capture numbers resources instead.
struct Resource<T> {
    number: u64,
    name: Option<Arc<str>>,
    about: T,
}

/// How many changes are kept until the next chunk is written. Each gives the heap's total, so older
/// ones can go.
const KEPT_CHANGES: usize = 4096;

struct Buffer {
    bytes: u64,
    can_be_copied: bool,
}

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
    buffers: Objects<Resource<Buffer>>,
    images: Objects<Resource<Image>>,
    views: Objects<Resource<View>>,
    pub framebuffers: Objects<Arc<Framebuffer>>,
    /// What the images of each are like, and those that the program has asked for.
    swapchains: Objects<(Image, Vec<vk::Image>)>,
    made: AtomicU64,
    names_given: AtomicU64,
}

impl Resources {
    pub fn new(device: u32, adapter: &Adapter<'_>, settings: &Settings) -> Self {
        Self {
            device,
            is_tracked: settings.level >= Level::Structure || settings.wants_pictures(),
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
            framebuffers: Objects::default(),
            swapchains: Objects::default(),
            made: AtomicU64::new(0),
            names_given: AtomicU64::new(0),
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

    pub fn add_buffer(&self, buffer: vk::Buffer, bytes: u64, usage: vk::BufferUsageFlags) {
        let can_be_copied =
            usage.contains(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST);
        self.buffers.insert(
            buffer,
            self.numbered(Buffer {
                bytes,
                can_be_copied,
            }),
        );
    }

    pub fn can_copy_buffer(&self, buffer: vk::Buffer) -> bool {
        self.buffers.read(buffer, |it| it.about.can_be_copied) == Some(true)
    }

    pub fn add_image(&self, handle: vk::Image, image: Image) {
        self.images.insert(handle, self.numbered(image));
    }

    pub fn add_view(&self, view: vk::ImageView, info: &vk::ImageViewCreateInfo<'_>) {
        self.views.insert(view, self.numbered(View::of(info)));
    }

    pub fn add_swapchain(&self, swapchain: vk::SwapchainKHR, image: Image) {
        self.swapchains.insert(swapchain, (image, Vec::new()));
    }

    /// A program may ask for them again and again, and for only the first few.
    pub fn add_swapchain_images(
        &self,
        swapchain: vk::SwapchainKHR,
        handles: &[vk::Image],
    ) -> Option<()> {
        let (image, new) = self.swapchains.change(swapchain, |(image, known)| {
            let new = handles.get(known.len()..).unwrap_or_default();
            known.extend(new);
            (*image, new)
        })?;
        new.iter().for_each(|&handle| self.add_image(handle, image));
        Some(())
    }

    pub fn swapchain_image(
        &self,
        swapchain: vk::SwapchainKHR,
        index: u32,
    ) -> Option<(vk::Image, Image)> {
        self.swapchains.read(swapchain, |(image, handles)| {
            Some((*handles.get(index as usize)?, *image))
        })?
    }

    pub fn image(&self, handle: vk::Image) -> Option<Image> {
        self.images.read(handle, |it| it.about)
    }

    pub fn view(&self, handle: vk::ImageView) -> Option<View> {
        self.views.read(handle, |it| it.about)
    }

    /// Returns what each of its images is like.
    pub fn swapchain(&self, handle: vk::SwapchainKHR) -> Option<Image> {
        self.swapchains.read(handle, |it| it.0)
    }

    pub fn remove_swapchain(&self, swapchain: vk::SwapchainKHR) {
        for image in self
            .swapchains
            .remove(swapchain)
            .into_iter()
            .flat_map(|it| it.1)
        {
            self.remove(image);
        }
    }

    pub fn remove<H: Handle>(&self, handle: H) {
        match H::TYPE {
            vk::ObjectType::BUFFER => drop(self.buffers.remove(handle)),
            vk::ObjectType::IMAGE => drop(self.images.remove(handle)),
            vk::ObjectType::FRAMEBUFFER => drop(self.framebuffers.remove(handle)),
            _ => drop(self.views.remove(handle)),
        }
    }

    pub fn name(&self, object_type: vk::ObjectType, handle: u64, name: String) {
        let name = Some(name).filter(|name| !name.is_empty()).map(Arc::from);
        match object_type {
            vk::ObjectType::BUFFER => self
                .buffers
                .change(vk::Buffer::from_raw(handle), |buffer| buffer.name = name),
            vk::ObjectType::IMAGE => self
                .images
                .change(vk::Image::from_raw(handle), |image| image.name = name),
            _ => self
                .views
                .change(vk::ImageView::from_raw(handle), |view| view.name = name),
        };
        self.names_given.fetch_add(1, Ordering::Release);
    }

    /// Returns `None` for a null view.
    pub fn viewed_image(&self, view: vk::ImageView) -> Option<ViewedImage> {
        let (view, view_name) = self.views.read(view, |it| (it.about, it.name.clone()))?;
        let (image, image_name) = self
            .images
            .read(view.image, |it| (it.about, it.name.clone()))?;
        Some(ViewedImage {
            view,
            image,
            name: image_name.or(view_name),
        })
    }

    /// Returns the offsets of the start and the end of what a descriptor covers.
    pub fn extent_of(&self, range: &vk::DescriptorBufferInfo) -> Option<Range<u64>> {
        let size = self
            .buffers
            .read(range.buffer, |buffer| buffer.about.bytes)?;
        Some(range.offset.min(size)..range.offset.saturating_add(range.range).min(size))
    }

    pub fn names_given(&self) -> u64 {
        self.names_given.load(Ordering::Acquire)
    }

    /// `write` is called once, with what the descriptor refers to if that is known.
    pub fn describe(
        &self,
        descriptor: Descriptor,
        write: impl FnOnce(Option<DescribedResource<'_>>),
    ) {
        let found = match descriptor {
            Descriptor::Buffer(range) => self.extent_of(&range).and_then(|extent| {
                self.buffers.read(range.buffer, |it| {
                    (
                        it.number,
                        it.name.clone(),
                        ResourcePart::Range {
                            offset: range.offset,
                            bytes: extent.end - extent.start,
                        },
                    )
                })
            }),
            Descriptor::Image(view) => self
                .views
                .read(view, |it| (it.number, it.name.clone(), it.about))
                .and_then(|(number, name, view)| {
                    self.images.read(view.image, |it| {
                        let vk::Extent3D {
                            width,
                            height,
                            depth,
                        } = it.about.extent;
                        (
                            it.number,
                            name.or(it.name.clone()),
                            ResourcePart::View {
                                number,
                                format: view.format.as_raw(),
                                size: [width, height, depth],
                            },
                        )
                    })
                }),
            Descriptor::Other => None,
        };
        write(
            found
                .as_ref()
                .map(|(number, name, part)| DescribedResource {
                    number: *number,
                    memory_type: None,
                    name: name.as_deref().unwrap_or_default().as_bytes(),
                    part: *part,
                }),
        );
    }
}
