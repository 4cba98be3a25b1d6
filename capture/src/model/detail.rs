//! What the levels from `structure` on add to a pass or a command. Enums and masks have Vulkan's numbers.

use std::sync::Arc;

pub type Detail = Option<StoredDetail>;

/// A detail stays as the file has it until somebody asks, since most are never looked at.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredDetail(Arc<(Box<[u8]>, Option<DescriptorSets>)>);

/// The encoded descriptor sets of one shape, to which its commands' inputs refer by index.
pub type DescriptorSets = Arc<[Arc<[u8]>]>;

impl StoredDetail {
    pub fn new(bytes: &[u8], sets: Option<DescriptorSets>) -> Self {
        Self(Arc::new((bytes.into(), sets)))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0.0
    }

    pub fn descriptor_set(&self, index: u32) -> Option<&[u8]> {
        Some(self.0.1.as_ref()?.get(index as usize)?)
    }
}

/// Formats before 1.2 have a JSON object as text.
impl From<&str> for StoredDetail {
    fn from(json: &str) -> Self {
        Self::new(json.as_bytes(), None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassDetail {
    pub width: u32,
    pub height: u32,
    pub view_mask: u32,
    pub layers: u32,
    pub subpasses: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttachmentDetail<'a> {
    pub format: i32,
    pub samples: u32,
    pub load: i32,
    pub store: i32,
    pub is_swapchain: bool,
    pub memory_type: Option<u8>,
    pub name: &'a [u8],
}

/// Each pair is the source and the destination, joined over all of a command's barriers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BarrierDetail {
    pub stages: [u64; 2],
    pub accesses: [u64; 2],
    pub buffers: u32,
    pub images: u32,
}

/// A descriptor set, as a command had it bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoundSet<Offsets> {
    pub number: u32,
    /// This is its place among the shape's sets, unless the layer has not seen it being made.
    pub index: Option<u32>,
    pub dynamic_offsets: Offsets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorDetail<'a> {
    pub binding: u32,
    pub element: u32,
    pub descriptor_type: i32,
    pub resource: Option<DescribedResource<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescribedResource<'a> {
    /// This is the number of the buffer or of the image.
    pub number: u64,
    pub memory_type: Option<u8>,
    pub name: &'a [u8],
    pub part: ResourcePart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourcePart {
    Range {
        offset: u64,
        bytes: u64,
    },
    View {
        number: u64,
        format: i32,
        size: [u32; 3],
    },
}
