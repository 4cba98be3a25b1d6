//! The program's memory, images and buffers, as far as the level needs to know them.

use super::Descriptor;
use super::inventory::{Inventory, Item, Key, Kind, key};
use super::targets::{Framebuffer, Image, View, ViewedImage};
use crate::handles::Objects;
use crate::lock::{RwLock, rank};
use ash::vk::{self, Handle};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use tickline_capture::model::{
    self, Backing, CopySide, DescribedResource, MemoryFact, ResourcePart, usage,
};
use tickline_control::settings::{Level, Settings};

#[derive(Clone)]
struct NamedView {
    number: u64,
    name: Option<Arc<str>>,
    view: View,
}

/// The device's memory, images and buffers, for the capture's account of them and to describe passes,
/// copies and descriptors. Each `frame` is the one that is under way.
pub struct Resources {
    pub is_tracked: bool,
    inventory: RwLock<Inventory, rank::Inventory>,
    /// This repeats a count of the inventory's, so that most updates of descriptors take no lock.
    awaits_descriptors: AtomicBool,
    views: Objects<NamedView>,
    pub framebuffers: Objects<Arc<Framebuffer>>,
    /// What the images of each are like, and those that the program has asked for.
    swapchains: Objects<(Image, Vec<vk::Image>)>,
    names_given: AtomicU64,
    revision_of_targets: AtomicU64,
}

impl Resources {
    pub fn new(device: &model::Device, settings: &Settings) -> Self {
        Self {
            is_tracked: settings.level >= Level::Structure || settings.wants_pictures(),
            inventory: Inventory::new(device).into(),
            awaits_descriptors: false.into(),
            views: Objects::default(),
            framebuffers: Objects::default(),
            swapchains: Objects::default(),
            names_given: AtomicU64::new(0),
            revision_of_targets: AtomicU64::new(0),
        }
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut Inventory) -> R) -> R {
        let mut inventory = self.inventory.write();
        let result = change(&mut inventory);
        let awaits = inventory.awaited_in_descriptors > 0;
        if self.awaits_descriptors() != awaits {
            self.awaits_descriptors.store(awaits, Ordering::Relaxed);
        }
        result
    }

    pub fn read<R>(&self, handle: impl Handle, read: impl FnOnce(&Item) -> Option<R>) -> Option<R> {
        read(self.inventory.read().get(key(handle))?)
    }

    pub fn heap_bytes(&self) -> Vec<u64> {
        self.inventory.read().heap_bytes().into()
    }

    #[inline]
    pub fn awaits_descriptors(&self) -> bool {
        self.awaits_descriptors.load(Ordering::Relaxed)
    }

    /// Each fact is news only once, so this mostly just reads.
    pub fn note(&self, frame: u64, key: Key, fact: MemoryFact) {
        let is_news = self
            .inventory
            .read()
            .get(key)
            .is_some_and(|it| it.awaits(fact));
        if is_news {
            self.change(|it| it.note(frame, key, fact));
        }
    }

    /// Describes the source and the destination of a copy, and gives the first image among them.
    pub fn note_copy(&self, frame: u64, keys: [Option<Key>; 2]) -> ([CopySide; 2], Option<Image>) {
        let inventory = self.inventory.read();
        let items = keys.map(|key| inventory.get(key?));
        let sides = [0, 1].map(|side| CopySide {
            memory_type: items[side].and_then(|it| it.memory_type),
            is_only_for_copies: keys[side].is_none()
                || items[side]
                    .and_then(Item::buffer_usage)
                    .is_some_and(|it| it & !usage::COPIES == 0),
        });
        let image = items.into_iter().find_map(|it| it?.image().copied());
        let is_staging = |side: &usize| {
            items[*side].is_some_and(|it| it.awaits(MemoryFact::CopiedAcrossBus))
                && sides[1 - side]
                    .memory_type
                    .is_some_and(|it| !inventory.is_across_bus(it))
        };
        let staging = (0..2).find(is_staging).and_then(|side| keys[side]);
        drop(inventory);
        if let Some(key) = staging {
            self.note(frame, key, MemoryFact::CopiedAcrossBus);
        }
        (sides, image)
    }

    pub fn can_copy_buffer(&self, buffer: vk::Buffer) -> bool {
        self.read(buffer, Item::buffer_usage)
            .is_some_and(|it| it & usage::COPIES == usage::COPIES)
    }

    /// `bytes` is what the driver needs for it, where it can be asked.
    pub fn add_image(&self, frame: u64, handle: vk::Image, image: Image, bytes: Option<u64>) {
        let is_sparse = image.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
        let backing = image
            .is_swapchain
            .then_some(Backing::Swapchain)
            .or(is_sparse.then_some(Backing::Sparse));
        let (kind, bytes) = (
            Kind::Image(image.into()),
            bytes.unwrap_or_else(|| image.packed_bytes()),
        );
        self.change(|it| it.add(frame, key(handle), kind, bytes, None, backing));
    }

    pub fn add_view(&self, view: vk::ImageView, info: &vk::ImageViewCreateInfo<'_>) {
        let number = self.change(Inventory::next_number);
        self.views.insert(
            view,
            NamedView {
                number,
                name: None,
                view: View::of(info),
            },
        );
    }

    pub fn add_swapchain(&self, swapchain: vk::SwapchainKHR, image: Image) {
        self.swapchains.insert(swapchain, (image, Vec::new()));
    }

    /// A program may ask for them again and again, and for only the first few.
    pub fn add_swapchain_images(
        &self,
        frame: u64,
        swapchain: vk::SwapchainKHR,
        handles: &[vk::Image],
    ) -> Option<()> {
        let (image, new) = self.swapchains.change(swapchain, |(image, known)| {
            let new = handles.get(known.len()..).unwrap_or_default();
            known.extend(new);
            (*image, new)
        })?;
        for &handle in new.iter().filter(|_| self.is_tracked) {
            self.add_image(frame, handle, image, None);
        }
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
        self.read(handle, |it| it.image().copied())
    }

    pub fn view(&self, handle: vk::ImageView) -> Option<View> {
        self.views.read(handle, |it| it.view)
    }

    /// Returns what each of its images is like.
    pub fn swapchain(&self, handle: vk::SwapchainKHR) -> Option<Image> {
        self.swapchains.read(handle, |it| it.0)
    }

    pub fn remove_swapchain(&self, frame: u64, swapchain: vk::SwapchainKHR) {
        for image in self
            .swapchains
            .remove(swapchain)
            .into_iter()
            .flat_map(|it| it.1)
        {
            self.remove(frame, image);
        }
    }

    pub fn remove<H: Handle>(&self, frame: u64, handle: H) {
        match H::TYPE {
            _ if !self.is_tracked => {}
            vk::ObjectType::FRAMEBUFFER => {
                self.framebuffers.remove(handle);
                self.revise_targets();
            }
            vk::ObjectType::IMAGE_VIEW => {
                self.views.remove(handle);
                self.revise_targets();
            }
            _ => self.change(|it| it.remove(frame, key(handle))),
        }
    }

    pub fn name(&self, frame: u64, key: Key, name: String) {
        let name = Some(name).filter(|name| !name.is_empty()).map(Arc::from);
        match key {
            (vk::ObjectType::IMAGE_VIEW, handle) => drop(
                self.views
                    .change(vk::ImageView::from_raw(handle), |view| view.name = name),
            ),
            _ => self.change(|it| it.name(frame, key, name)),
        }
        self.names_given.fetch_add(1, Ordering::Release);
        if matches!(key.0, vk::ObjectType::IMAGE | vk::ObjectType::IMAGE_VIEW) {
            self.revise_targets();
        }
    }

    /// Call this once a handle that a pass may begin with has got a new name, or may come to mean another object.
    pub fn revise_targets(&self) {
        self.revision_of_targets.fetch_add(1, Ordering::Release);
    }

    /// For as long as this stays the same, so does the detail of a pass that begins with the same arguments.
    #[inline]
    pub fn revision_of_targets(&self) -> u64 {
        self.revision_of_targets.load(Ordering::Acquire)
    }

    pub fn names_given(&self) -> u64 {
        self.names_given.load(Ordering::Acquire)
    }

    /// Returns `None` for a null view.
    pub fn viewed_image(&self, view: vk::ImageView) -> Option<ViewedImage> {
        let NamedView { view, name, .. } = self.views.get(view)?;
        self.read(view.image, |it| {
            Some(ViewedImage {
                view,
                image: *it.image()?,
                number: it.number,
                memory_type: it.memory_type,
                name: it.name.clone().or(name),
            })
        })
    }

    /// Returns the offsets of the start and the end of what a descriptor covers.
    pub fn extent_of(&self, range: &vk::DescriptorBufferInfo) -> Option<Range<u64>> {
        self.read(range.buffer, |buffer| Some(extent_within(buffer, range)))
    }

    /// `write` is called once, with what the descriptor refers to if that is known.
    pub fn describe(
        &self,
        descriptor: Descriptor,
        write: impl FnOnce(Option<DescribedResource<'_>>),
    ) {
        let view = match descriptor {
            Descriptor::Image(view) => self.views.get(view),
            _ => None,
        };
        let inventory = self.inventory.read();
        let found = || {
            let (item, part) = match descriptor {
                Descriptor::Buffer(range) => {
                    let buffer = inventory.get(key(range.buffer))?;
                    let extent = extent_within(buffer, &range);
                    (
                        buffer,
                        ResourcePart::Range {
                            offset: range.offset,
                            bytes: extent.end - extent.start,
                        },
                    )
                }
                _ => {
                    let NamedView { number, view, .. } = view.as_ref()?;
                    let image = inventory.get(key(view.image))?;
                    (
                        image,
                        ResourcePart::View {
                            number: *number,
                            format: view.format.as_raw(),
                            size: image.image()?.shape().extent,
                        },
                    )
                }
            };
            let name = view
                .as_ref()
                .and_then(|it| it.name.as_deref())
                .or(item.name.as_deref());
            Some(DescribedResource {
                number: item.number,
                memory_type: item.memory_type,
                name: name.unwrap_or_default().as_bytes(),
                part,
            })
        };
        write(found());
    }
}

fn extent_within(buffer: &Item, range: &vk::DescriptorBufferInfo) -> Range<u64> {
    range.offset.min(buffer.bytes)..range.offset.saturating_add(range.range).min(buffer.bytes)
}
