//! What the `structure` and `verbose` levels add to a span.
//!
//! A recording keeps a detail as plain words, which costs next to nothing. The collector spells it
//! out as JSON, once for each distinct shape. Only the verbose level formats while recording.

mod descriptors;
mod graph;
mod inputs;
mod resources;
mod targets;

pub use descriptors::{Descriptor, Descriptors, Update};
pub use graph::{BarrierWriter, write_pass};
pub use inputs::ShaderInputs;
pub use resources::Resources;
pub use targets::{
    Attachment, Framebuffer, Image, PassTargets, Target, ViewedImage, has_read_only_depth,
};

/// A stored detail starts with one of these.
const PASS: u8 = 0;
const BARRIER: u8 = 1;
const JSON: u8 = 2;

pub fn to_json(stored: &[u8]) -> String {
    match stored {
        [PASS, rest @ ..] => graph::pass_json(rest).to_string(),
        [BARRIER, rest @ ..] => graph::barrier_json(rest).to_string(),
        [JSON, text @ ..] => String::from_utf8_lossy(text).into(),
        _ => unreachable!("nothing else is stored"),
    }
}
