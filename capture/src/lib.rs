//! What a Tickline capture is.
//!
//! The layer turns the [`model`] into a `.tkl` file with [`mod@write`]. Everything else gets it
//! back through [`read`], which uses [`clock`] to turn GPU ticks into nanoseconds. [`timeline`]
//! lays the result out on tracks, and a [`ring`] keeps just the latest chunks.
//! `docs/capture-format.md` describes the bytes.

#![forbid(unsafe_code)]

pub mod clock;
pub mod format;
pub mod model;
pub mod read;
pub mod relay;
pub mod ring;
pub mod statistics;
pub mod timeline;
pub mod vulkan;
pub mod write;
