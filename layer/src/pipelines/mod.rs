//! Gives each pipeline an identity that is the same in every run and on every driver.
//!
//! It is a hash of the shaders and a hash of the fixed-function state. A pipeline linked from
//! libraries gets the identity that it would have had if made in one piece. Pipelines with the same
//! identity and name share one number, so a program that makes and destroys them over and over
//! costs no more and more memory.

mod catalogue;
mod code_store;
mod create_info;
mod disassembly;
mod executables;
pub mod feedback;
mod graphics_state;
mod parts;
mod pipeline_binaries;
mod registry;
mod replacements;

mod shaders;
mod sketch;
mod swapping;

pub use catalogue::Compiled;
pub use code_store::{CodeStore, Fetched};
pub use create_info::{FLAGS_NOT_FOR_COPIES, PipelineInfo, RasterOrComputeInfo};
pub use disassembly::inspect;
pub use executables::{Executables, ask_for_statistics};
pub use graphics_state::GraphicsState;
pub use parts::Parts;
pub use registry::{Binding, Deferred, Pipelines};
pub use replacements::NewShader;
pub use shaders::{Module, ShaderSet, Stage};
pub use sketch::Sketch;
pub use swapping::NewModules;

use crate::driver::Calls;
use crate::handles::Objects;
use crate::render_pass::RenderPass;
use std::sync::Arc;

/// The earlier objects that a pipeline's create info can refer to.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub calls: &'a Calls,
    pub pipelines: &'a Pipelines,
    pub render_passes: &'a Objects<Arc<RenderPass>>,
}
