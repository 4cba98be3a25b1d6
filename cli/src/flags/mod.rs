//! The flags that several commands share.

pub mod range;
pub mod replacements;
pub mod settings;
pub mod symbols;
