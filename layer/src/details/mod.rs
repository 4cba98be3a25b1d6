//! What the `structure` and `verbose` levels add to a span, and the objects that it takes to know that.
//!
//! A recording keeps each detail as the numbers that the capture will hold. No word is made here.

mod descriptors;
mod inputs;
mod inventory;
mod resources;
mod targets;

pub use descriptors::{Descriptor, Descriptors, Update};
pub use inputs::ShaderInputs;
pub use inventory::{Key, Kind, News, key};
pub use resources::Resources;
pub use targets::{
    Attachment, Framebuffer, Image, PassTargets, Target, ViewedImage, has_read_only_depth,
    rendering_attachments,
};
