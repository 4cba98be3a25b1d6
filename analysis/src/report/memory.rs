//! Where the program's memory lives, and what it copies.

use serde::{Deserialize, Serialize};
use tickline_capture::model::CopyDirection;

/// Each size is the most that there was at any one time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MemoryReport {
    pub heaps: Vec<HeapReport>,
    /// The largest come first.
    pub resources: Vec<ResourceReport>,
    pub copies: Vec<CopiesReport>,
    /// This is Tickline's own, and is in none of the other figures but a heap's `usage_bytes`.
    pub own_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeapReport {
    pub device: u32,
    pub heap: u32,
    pub place: Place,
    pub size_bytes: u64,
    pub allocated_bytes: u64,
    /// Bytes that several resources share count once. Formats before 1.2 lack this and all that follows.
    pub bound_bytes: Option<u64>,
    pub imported_bytes: Option<u64>,
    /// These are the driver's figures: the lowest budget, and the most that it saw the process use.
    pub budget_bytes: Option<u64>,
    pub usage_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Video,
    /// The GPU has memory of its own, and reaches this across the bus.
    System,
    /// The GPU has none of its own.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    Buffer,
    Image,
    /// An allocation that holds the pages of sparse resources.
    SparsePages,
    /// These three have no heap, and so are in no total.
    SparseBuffer,
    SparseImage,
    SwapchainImage,
}

/// One resource, or several in one heap whose names or shapes are alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceReport {
    pub name: String,
    pub kind: ResourceKind,
    pub bytes: u64,
    pub count: u64,
    pub device: u32,
    pub heap: Option<u32>,
    pub place: Option<Place>,
    /// These three are of the first.
    pub memory_type: Option<u8>,
    pub usage: String,
    pub format: Option<String>,
    /// Some of its bytes are another resource's too.
    pub is_aliased: bool,
    pub is_imported: bool,
    /// The first came in this frame, and the last went in that one if it did.
    pub first_frame: u64,
    pub last_frame: Option<u64>,
}

/// All the copies in one direction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopiesReport {
    pub direction: CopyDirection,
    pub calls: u64,
    pub bytes: u64,
    /// This is the mean of the usual frames.
    pub per_frame_bytes: Option<u64>,
    /// This is of those that were timed.
    pub bytes_per_second: Option<f64>,
}

impl Place {
    pub fn words(self) -> &'static str {
        ["video memory", "system memory", "shared memory"][self as usize]
    }
}

impl ResourceKind {
    pub fn words(self) -> &'static str {
        [
            "buffer",
            "image",
            "sparse pages",
            "sparse buffer",
            "sparse image",
            "swapchain image",
        ][self as usize]
    }
}

/// Reads "heap 1 (system memory)".
pub fn heap_in_words(heap: u32, place: Place) -> String {
    format!("heap {heap} ({})", place.words())
}
