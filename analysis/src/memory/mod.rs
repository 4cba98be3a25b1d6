//! The account of the program's memory.
//!
//! # Internals
//!
//! `alive` follows each allocation and resource while it lasts. What stays is a [`MemoryHistory`] of
//! bounded size: a `series` for each heap, and for each of the `groups` of like resources. An index keeps
//! that, so a range of frames needs no change from before it.

mod alive;
mod copies;
mod coverage;
mod groups;
mod history;
mod series;

pub use alive::Memory;
pub use copies::Copies;
pub use groups::{Group, Role};
pub use history::{Fallback, HeapChart, HeapHistory, MemoryHistory};
pub use series::Level;
