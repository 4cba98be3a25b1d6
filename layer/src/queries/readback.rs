//! The layer's own memory on a device: mapped pages that the GPU copies results to, and what the GPU
//! works in. Each copy gets a slice of its own, so a later one never overwrites results that have not
//! been read.

use crate::driver::{Adapter, Calls};
use crate::lock::{Mutex, rank};
use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationSizes, MemoryLocation};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};

const SMALLEST_PAGE_WORDS: usize = (256 << 10) / 8;
const MEMORY_BLOCK_BYTES: u64 = 4 << 20;
/// A program may queue any amount of work behind a semaphore. Past this, its results are dropped
/// and it does not wait.
const BUDGET_WORDS: usize = crate::platform::within_address_space(64 << 20) / 8;

/// Pictures and twins have a budget of their own.
pub const SINGLE_USE_BYTES: u64 = crate::platform::within_address_space(1 << 30) as u64;

/// A device's supply of mapped memory, within a budget, for the results that the GPU copies.
pub struct Readback {
    calls: Arc<Calls>,
    /// These are the queue families that counters are shared by.
    families: Vec<u32>,
    pages: Mutex<Pages, rank::ReadbackPages>,
    pages_made: AtomicU64,
}

struct Pages {
    /// Gone once the device is destroyed.
    allocator: Option<Allocator>,
    /// A page is free while this holds the only reference to it.
    all: Vec<(Arc<Page>, Allocation)>,
    /// These two are destroyed once they are free.
    single_use: Vec<(Arc<Page>, Allocation)>,
    images: Vec<(Arc<vk::Image>, Allocation)>,
}

impl Pages {
    fn room_for_once(&self) -> u64 {
        let pages = self.single_use.iter().map(|it| &it.1);
        let taken: u64 = pages
            .chain(self.images.iter().map(|it| &it.1))
            .map(Allocation::size)
            .sum();
        SINGLE_USE_BYTES.saturating_sub(taken)
    }
}

/// An image of the layer's own, which is destroyed some time after this is dropped.
pub struct ScratchImage(Arc<vk::Image>);

impl ScratchImage {
    pub fn handle(&self) -> vk::Image {
        *self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Results,
    Counters,
    /// Its page is not mapped.
    Scratch,
}

struct Page {
    /// A driver may hand out the handle again, but no other page ever has this.
    serial: u64,
    buffer: vk::Buffer,
    mapped: Option<NonNull<u64>>,
    words: usize,
}

// SAFETY: the pointer is to mapped memory, which any thread may read.
unsafe impl Send for Page {}
// SAFETY: a shared page is only read, and `Slice::results` says when that may happen.
unsafe impl Sync for Page {}

/// Whether only the list of all pages holds it. The others have then finished reading it.
fn is_free(page: &Arc<Page>) -> bool {
    let has_no_others = Arc::strong_count(page) == 1;
    // This pairs with the release in the drop of a slice. `Arc::get_mut` would write to each page that is searched.
    fence(Ordering::Acquire);
    has_no_others
}

/// A part of a page, which keeps the page from being used again.
pub struct Slice {
    page: Arc<Page>,
    first_word: usize,
    words: usize,
}

/// Where a slice lies, as a copy command needs it.
#[derive(Clone, Copy)]
pub struct Destination {
    pub page: u64,
    pub buffer: vk::Buffer,
    pub offset: u64,
}

impl Slice {
    pub fn words(&self) -> usize {
        self.words
    }

    fn first(&self) -> *mut u64 {
        self.page
            .mapped
            .expect("the host reads no scratch buffer")
            .as_ptr()
            .wrapping_add(self.first_word)
    }

    pub fn destination(&self) -> Destination {
        Destination {
            page: self.page.serial,
            buffer: self.page.buffer,
            offset: 8 * self.first_word as u64,
        }
    }

    /// # Safety
    /// The copies into it and their barrier to the host have finished, and the device has not been
    /// destroyed.
    pub unsafe fn results(&self) -> &[u64] {
        // SAFETY: the range lies within the page. The memory is coherent, and nothing writes it
        // while the slice lives.
        unsafe { std::slice::from_raw_parts(self.first(), self.words) }
    }

    /// Reads those of its bytes. The GPU may be writing them again meanwhile, if the program has
    /// submitted the same command buffer once more.
    ///
    /// # Safety
    /// The device has not been destroyed, and is not until the result has been dropped.
    pub unsafe fn bytes(&self, range: Range<usize>) -> impl Iterator<Item = u8> {
        assert!(
            range.end <= 8 * self.words,
            "the range lies within the slice"
        );
        let first = self.first().cast::<u8>();
        // SAFETY: each byte lies within the page, which is mapped, and any value is a valid one.
        range.map(move |at| unsafe { first.add(at).read_volatile() })
    }
}

/// The page that a queue is filling.
#[derive(Default)]
pub struct ReadbackCursor(Option<(Arc<Page>, usize)>);

impl Readback {
    /// `counting_families` is empty unless shaders are to count, and the device has addresses for that.
    pub fn new(
        adapter: &Adapter<'_>,
        calls: &Arc<Calls>,
        counting_families: Vec<u32>,
    ) -> Option<Self> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: adapter.instance.calls.core.clone(),
            device: calls.core.clone(),
            physical_device: adapter.handle,
            debug_settings: Default::default(),
            buffer_device_address: !counting_families.is_empty(),
            allocation_sizes: AllocationSizes::new(MEMORY_BLOCK_BYTES, MEMORY_BLOCK_BYTES),
        });
        Some(Self {
            calls: calls.clone(),
            families: counting_families,
            pages_made: AtomicU64::new(0),
            pages: Mutex::new(Pages {
                allocator: Some(allocator.ok()?),
                all: Vec::new(),
                single_use: Vec::new(),
                images: Vec::new(),
            }),
        })
    }

    /// Returns `None` if the driver has no memory left, or too much is waiting to be read.
    pub fn slice(&self, cursor: &mut ReadbackCursor, words: usize) -> Option<Slice> {
        let (page, first_word) = match cursor
            .0
            .take()
            .filter(|(page, used)| used + words <= page.words)
        {
            Some(place) => place,
            None => (
                self.free_page(words.max(SMALLEST_PAGE_WORDS).next_power_of_two())?,
                0,
            ),
        };
        cursor.0 = Some((page.clone(), first_word + words));
        Some(Slice {
            page,
            first_word,
            words,
        })
    }

    /// Returns a page of its own, which [`Self::destroy_used`] destroys once the slice is dropped.
    pub fn slice_for_once(&self, bytes: usize) -> Option<Slice> {
        self.own_page(bytes, Purpose::Results)
    }

    /// This is the same in the device's own memory. Only the GPU can use the slice, and only for copies.
    pub fn scratch_buffer(&self, bytes: usize) -> Option<Slice> {
        self.own_page(bytes, Purpose::Scratch)
    }

    /// This is the same for counters that shaders add to. They start at zero.
    pub fn counters(&self, words: usize) -> Option<(Slice, vk::DeviceAddress)> {
        let get_address = self
            .calls
            .get_buffer_address
            .filter(|_| !self.families.is_empty())?;
        let slice = self.own_page(8 * words, Purpose::Counters)?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(slice.page.buffer);
        // SAFETY: the page is new and mapped, and has that many words. Its buffer is bound, and was made
        // for an address (VUID-VkBufferDeviceAddressInfo-buffer-02601).
        let address = unsafe {
            slice.first().write_bytes(0, words);
            get_address(self.calls.device(), &info)
        };
        Some((slice, address))
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.pages
            .lock()
            .allocator
            .as_ref()
            .map_or(0, Allocator::capacity)
    }

    pub fn room_for_once(&self) -> u64 {
        self.pages.lock().room_for_once()
    }

    fn own_page(&self, bytes: usize, purpose: Purpose) -> Option<Slice> {
        let mut pages = self.pages.lock();
        (pages.room_for_once() >= bytes as u64).then_some(())?;
        let words = bytes.div_ceil(8);
        let (page, allocation) = self.create_page(pages.allocator.as_mut()?, words, purpose)?;
        pages.single_use.push((page.clone(), allocation));
        Some(Slice {
            page,
            first_word: 0,
            words,
        })
    }

    /// # Safety
    /// `info` is valid on this device.
    pub unsafe fn scratch_image(&self, info: &vk::ImageCreateInfo<'_>) -> Option<ScratchImage> {
        let core = &self.calls.core;
        let pages = &mut *self.pages.lock();
        pages.allocator.as_ref()?;
        // SAFETY: the device is live while it has an allocator, and the caller passes a valid info. The
        // memory meets the image's requirements.
        unsafe {
            let image = Arc::new(core.create_image(info, None).ok()?);
            let requirements = core.get_image_memory_requirements(*image);
            let wanted = AllocationCreateDesc {
                name: "",
                requirements,
                location: MemoryLocation::GpuOnly,
                linear: false,
                allocation_scheme: AllocationScheme::GpuAllocatorManaged,
            };
            let has_room = pages.room_for_once() >= requirements.size;
            let allocator = pages.allocator.as_mut().filter(|_| has_room);
            let allocation = allocator
                .and_then(|it| it.allocate(&wanted).ok())
                .unwrap_or_default();
            let is_bound = !allocation.is_null()
                && core
                    .bind_image_memory(*image, allocation.memory(), allocation.offset())
                    .is_ok();
            pages.images.push((image.clone(), allocation));
            is_bound.then_some(ScratchImage(image))
        }
    }

    /// Destroys the single-use pages and the scratch images that nobody holds any more.
    pub fn destroy_used(&self) {
        // SAFETY: whatever submits a command that refers to one of them holds it until that has
        // finished.
        unsafe { self.destroy_single_use(&mut self.pages.lock(), |holders| holders == 1) };
    }

    /// # Safety
    /// Neither the GPU nor the collector uses any for whose number of holders `is_unused` is true.
    unsafe fn destroy_single_use(&self, pages: &mut Pages, is_unused: impl Fn(usize) -> bool) {
        let Some(allocator) = &mut pages.allocator else {
            return;
        };
        for (page, allocation) in pages
            .single_use
            .extract_if(.., |it| is_unused(Arc::strong_count(&it.0)))
        {
            // SAFETY: the caller knows that nothing uses it.
            unsafe { self.destroy_page(allocator, page.buffer, allocation) };
        }
        for (image, allocation) in pages
            .images
            .extract_if(.., |it| is_unused(Arc::strong_count(&it.0)))
        {
            // SAFETY: the caller knows that no pending command refers to it
            // (VUID-vkDestroyImage-image-01000).
            unsafe { self.calls.core.destroy_image(*image, None) };
            let _ = allocator.free(allocation);
        }
    }

    fn free_page(&self, words: usize) -> Option<Arc<Page>> {
        let mut pages = self.pages.lock();
        let Pages { allocator, all, .. } = &mut *pages;
        let allocator = allocator.as_mut()?;
        let taken_words: usize = all
            .iter()
            .filter_map(|(page, _)| (!is_free(page)).then_some(page.words))
            .sum();
        // One submission that exceeds the budget by itself is still worth measuring.
        if taken_words > 0 && taken_words + words > BUDGET_WORDS {
            return None;
        }
        let fitting = all
            .iter()
            .filter_map(|(page, _)| (page.words >= words && is_free(page)).then_some(page));
        if let Some(page) = fitting.min_by_key(|page| page.words) {
            return Some(page.clone());
        }
        if all.iter().map(|(page, _)| page.words).sum::<usize>() + words > BUDGET_WORDS {
            for (page, allocation) in all.extract_if(.., |(page, _)| is_free(page)) {
                // SAFETY: no submission or recording holds the page, so the GPU has finished with
                // it.
                unsafe { self.destroy_page(allocator, page.buffer, allocation) };
            }
        }
        all.push(self.create_page(allocator, words, Purpose::Results)?);
        all.last().map(|(page, _)| page.clone())
    }

    fn create_page(
        &self,
        allocator: &mut Allocator,
        words: usize,
        purpose: Purpose,
    ) -> Option<(Arc<Page>, Allocation)> {
        let core = &self.calls.core;
        use vk::BufferUsageFlags as Usage;
        // Both mapped locations are always coherent. The first is cached and the last lies in video memory,
        // where the device has that.
        let (usage, location) = match purpose {
            Purpose::Results => (Usage::TRANSFER_DST, MemoryLocation::GpuToCpu),
            Purpose::Scratch => (
                Usage::TRANSFER_SRC | Usage::TRANSFER_DST,
                MemoryLocation::GpuOnly,
            ),
            Purpose::Counters => (
                Usage::TRANSFER_SRC | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS,
                MemoryLocation::CpuToGpu,
            ),
        };
        let mut info = vk::BufferCreateInfo::default()
            .size(8 * words as u64)
            .usage(usage);
        if purpose == Purpose::Counters && self.families.len() > 1 {
            info = info
                .sharing_mode(vk::SharingMode::CONCURRENT)
                .queue_family_indices(&self.families);
        }
        // SAFETY: the device is live. The memory meets the buffer's requirements, and on failure
        // neither has been used.
        unsafe {
            let buffer = core.create_buffer(&info, None).ok()?;
            let requirements = core.get_buffer_memory_requirements(buffer);
            let allocation = allocator.allocate(&AllocationCreateDesc {
                name: "",
                requirements: requirements.alignment(requirements.alignment.max(8)),
                location,
                linear: true,
                allocation_scheme: AllocationScheme::GpuAllocatorManaged,
            });
            let allocation = allocation.unwrap_or_default();
            let mapped = allocation.mapped_ptr().map(NonNull::cast);
            let is_usable =
                !allocation.is_null() && (mapped.is_some() || purpose == Purpose::Scratch);
            if !is_usable
                || core
                    .bind_buffer_memory(buffer, allocation.memory(), allocation.offset())
                    .is_err()
            {
                self.destroy_page(allocator, buffer, allocation);
                return None;
            }
            Some((
                Arc::new(Page {
                    serial: self.pages_made.fetch_add(1, Ordering::Relaxed),
                    buffer,
                    mapped,
                    words,
                }),
                allocation,
            ))
        }
    }

    /// # Safety
    /// No submitted command refers to the buffer, and nobody reads its memory.
    unsafe fn destroy_page(
        &self,
        allocator: &mut Allocator,
        buffer: vk::Buffer,
        allocation: Allocation,
    ) {
        // SAFETY: the caller knows that no pending copy refers to it
        // (VUID-vkDestroyBuffer-buffer-00922).
        unsafe { self.calls.core.destroy_buffer(buffer, None) };
        let _ = allocator.free(allocation);
    }

    /// # Safety
    /// Neither the GPU nor the collector uses any slice.
    pub unsafe fn destroy(&self) {
        let mut pages = self.pages.lock();
        // SAFETY: the caller knows that nothing uses any of them.
        unsafe { self.destroy_single_use(&mut pages, |_| true) };
        let Some(mut allocator) = pages.allocator.take() else {
            return;
        };
        for (page, allocation) in pages.all.drain(..) {
            // SAFETY: the caller knows that no copy into any page is pending
            // (VUID-vkDestroyBuffer-buffer-00922).
            unsafe { self.destroy_page(&mut allocator, page.buffer, allocation) };
        }
    }
}
