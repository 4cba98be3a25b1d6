//! Query slots, and the mapped memory that their results are copied to.

mod readback;
mod slots;
mod store;

pub use readback::{Readback, ReadbackCursor, Slice};
pub use slots::{Lane, SlotAllocator, Slots};
pub use store::{QueryKind, QueryStore, Slot};
