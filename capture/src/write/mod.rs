//! Turns the model into chunks. Nothing here does I/O: the caller decides where and when the bytes
//! go.

mod device;
mod directory;
mod records;

pub use device::{DeviceWriter, ShapeId};
pub use directory::Directory;
pub use records::{Chunk, Records, Role};
