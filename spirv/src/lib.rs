//! What Tickline reads from a SPIR-V module.
//!
//! The layer takes an [`Outline`] of each module that the program makes. The tool takes a
//! [`Fingerprint`] of each one that it finds in a file, and looks for the text that a module
//! embeds. All of this accepts any bytes, and leaves out whatever it cannot make sense of.

#![forbid(unsafe_code)]

mod expression;
mod fingerprint;
mod instructions;
mod interface;
mod outline;
mod rewrite;
mod structure;
#[cfg(test)]
mod tests;
mod text;
mod uses;

pub use expression::Specialization;
pub use fingerprint::{Fingerprint, module_at_start_of};
pub use instructions::is_spirv;
pub use interface::Interface;
pub use outline::{ConstantKind, EntryPoint, Outline};
pub use rewrite::{with_folded_workgroup_sizes, without_source_language};
pub use spirv::ExecutionModel;
pub use structure::check;
pub use text::{SourceFile, constant_names, embedded_sources};
