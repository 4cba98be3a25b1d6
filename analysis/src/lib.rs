//! What a capture means. Everything here is a pure function of the reader's events.

#![forbid(unsafe_code)]

mod distribution;
mod frames;
pub mod perfetto;
pub mod report;
mod summary;
mod warnings;

pub use distribution::Percentiles;
pub use summary::{Summary, summarise};
