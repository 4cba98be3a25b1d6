//! The program's allocations, buffers and images, and the copies between them.
//!
//! A device numbers its allocations and its resources together, from 1, in the order of their making.

use super::Device;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How much memory the program holds in one heap, from this moment on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryUse {
    pub device: u32,
    pub heap: u32,
    pub time_ns: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryType {
    pub heap: u32,
    pub device_local: bool,
    pub host_visible: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemoryChanges {
    pub device: u32,
    /// They describe all that is alive, so whatever they do not mention has gone.
    pub is_restatement: bool,
    /// Each has the frame in which it happened.
    pub changes: Vec<(u64, MemoryChange)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MemoryChange {
    Allocated(Allocation),
    /// The driver had no room for it.
    Refused(Allocation),
    /// A buffer or an image has got its memory.
    Made(Resource),
    Named {
        number: u64,
        name: Arc<str>,
    },
    Noted {
        number: u64,
        fact: MemoryFact,
    },
    Gone {
        number: u64,
    },
    /// The driver's own figures, which include what it has allocated for itself.
    Budget {
        heap: u32,
        budget: u64,
        usage: u64,
    },
    /// The layer holds this much of the device's memory.
    Own {
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub number: u64,
    pub memory_type: u8,
    pub bytes: u64,
    /// Something else has allocated it, such as another process or the program's own heap.
    pub is_imported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub number: u64,
    pub bytes: u64,
    /// These are the flags of a buffer or of an image.
    pub usage: u64,
    pub image: Option<ImageShape>,
    pub backing: Backing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageShape {
    pub format: i32,
    pub extent: [u32; 3],
    pub layers: u32,
    pub samples: u32,
    pub is_linear: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Memory {
        allocation: u64,
        offset: u64,
    },
    /// Its pages lie in allocations that have the fact [`MemoryFact::HoldsSparsePages`].
    Sparse,
    /// The driver has allocated it, and its size is worked out from its format.
    Swapchain,
}

super::coded_enum! {
    /// Each is told once, when it first becomes true. The first two are followed only for
    /// [large storage buffers](Resource::is_large_storage_buffer) in system memory.
    MemoryFact {
        InStorageDescriptor = 0, "in_storage_descriptor";
        CopiedAcrossBus = 1, "copied_across_bus";
        HoldsSparsePages = 2, "holds_sparse_pages";
    }
}

/// Vulkan's bits for the usage of buffers and images.
pub mod usage {
    pub const COPIES: u64 = 0x3;
    pub const STORAGE_TEXEL_BUFFER: u64 = 0x8;
    pub const UNIFORM_BUFFER: u64 = 0x10;
    pub const STORAGE_BUFFER: u64 = 0x20;
    pub const VERTEX_BUFFER: u64 = 0x80;
    pub const DEVICE_ADDRESS: u64 = 0x2_0000;
    pub const SAMPLED_IMAGE: u64 = 0x4;
    pub const STORAGE_IMAGE: u64 = 0x8;
    pub const ATTACHMENT: u64 = 0x30;
}

impl Resource {
    /// DXVK and Zink make pools with every usage, for staging and for small uniforms too. Those are none.
    pub fn is_large_storage_buffer(&self) -> bool {
        const LEAST_BYTES: u64 = 256 << 10;
        let of_pool = usage::UNIFORM_BUFFER | usage::VERTEX_BUFFER;
        self.image.is_none()
            && self.bytes >= LEAST_BYTES
            && self.usage & usage::STORAGE_BUFFER != 0
            && self.usage & of_pool != of_pool
    }
}

/// A command that copies between buffers and images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyDetail {
    pub bytes: u64,
    /// These are the source and the destination.
    pub sides: [CopySide; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CopySide {
    /// The data of `vkCmdUpdateBuffer` has none, and nor has a sparse or a swapchain's image.
    pub memory_type: Option<u8>,
    /// It is that data, or a buffer that was made for nothing but copies.
    pub is_only_for_copies: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyDirection {
    Upload,
    Download,
    /// Both of its sides are the GPU's, or both the CPU's.
    Local,
}

impl CopyDirection {
    pub const ALL: [Self; 3] = [Self::Upload, Self::Download, Self::Local];
}

impl Device {
    pub fn memory_type(&self, index: u8) -> Option<MemoryType> {
        self.memory_types.get(usize::from(index)).copied()
    }

    pub fn has_own_memory(&self) -> bool {
        self.kind == "discrete" && self.heaps.iter().any(|it| it.device_local)
    }

    /// Whether the GPU has memory of its own, and has to cross the bus for this type.
    pub fn is_across_bus(&self, memory_type: u8) -> bool {
        self.has_own_memory()
            && self
                .memory_type(memory_type)
                .is_some_and(|it| !it.device_local)
    }

    /// Where all memory is one, the CPU's side is a staging buffer that it can map.
    pub fn direction_of(&self, copy: CopyDetail) -> CopyDirection {
        let is_the_cpus = |side: CopySide| match side.memory_type {
            None => side.is_only_for_copies,
            Some(index) => {
                self.is_across_bus(index)
                    || side.is_only_for_copies
                        && self.memory_type(index).is_some_and(|it| it.host_visible)
            }
        };
        match copy.sides.map(is_the_cpus) {
            [true, false] => CopyDirection::Upload,
            [false, true] => CopyDirection::Download,
            _ => CopyDirection::Local,
        }
    }
}
