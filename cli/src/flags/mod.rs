//! The flags that several commands share.

pub mod pipeline;
pub mod range;
pub mod replacements;
pub mod selection;
pub mod settings;
pub mod symbols;
