//! What Tickline reads from a SPIR-V module.
//!
//! The layer takes an [`Outline`] of each module that the program makes. The tool takes a
//! [`Fingerprint`] of each one that it finds in a file, and looks for the text that a module
//! embeds. A [`CountingPlan`] gives the layer a shader that counts its blocks, and [`Contents`] tells
//! the tool what those hold. All of this accepts any bytes, and leaves out whatever it cannot make sense of.

#![forbid(unsafe_code)]

mod additions;
mod constant_colour;
mod constants;
mod contents;
mod counting;
mod expression;
mod fingerprint;
mod flow;
mod instructions;
mod interface;
mod outline;
mod resources;
mod rewrite;
mod stages;
mod structure;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod uses;
mod work;

pub use constant_colour::with_constant_colour;
pub use constants::{computes_constants, constant_bytes, with_fixed_constants};
pub use contents::{BlockContents, Contents, Operation, with_numbered_operations};
pub use counting::{CounterLayout, CountingPlan, CountingRequest, Refusal};
pub use expression::Specialization;
pub use fingerprint::{Fingerprint, module_at_start_of};
pub use instructions::{is_spirv, version};
pub use interface::Interface;
pub use outline::{ConstantKind, EntryPoint, Outline};
pub use resources::{Binding, Resources};
pub use rewrite::{
    with_folded_workgroup_sizes, without_keywords_as_names, without_source_language,
};
pub use spirv::ExecutionModel;
pub use stages::{model_of_stage, stage_of_model};
pub use structure::{check, versions_in};
pub use text::{SourceFile, constant_names, embedded_sources};
pub use work::{Work, WorkKind, Worker};
