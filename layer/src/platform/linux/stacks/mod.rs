//! Call stacks of the program's threads, taken without a signal and without stopping them.
//!
//! The kernel copies a running thread's stack into a [`StackSampler`]'s ring. A blocked thread's stack
//! holds still, and is read where it is. The [`Unwinder`] walks either.

mod code_map;
mod sampler;
mod unwinder;

pub use sampler::{SAMPLE_PERIOD_NS, StackSampler};
pub use unwinder::Unwinder;
