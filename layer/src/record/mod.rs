//! Follows a command buffer while it records, and adds the queries.
//!
//! # Internals
//!
//! The program's command buffers get timestamps and begin and end query. Resets and copies would be
//! illegal in many of them, so those are left to the host or to command buffers of the layer's own.
//!
//! A `recorder` has three parts, each of which guards its own state: `pass` knows where in the
//! render passes the next command lands, `timer` records the queries, and `log` holds what was
//! recorded. `commands` and `scopes` drive the three for each kind of command. `streak` wraps all
//! of that with a fast path for a command like the one before it, and `untimed` is the faster one for a command that
//! is only counted.

mod action;
mod bindings;
mod commands;
mod empty_queries;
mod family;
mod history;
mod log;
mod pass;
mod recorder;
mod recording;
mod sampling;
mod scopes;
mod step;
mod streak;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod timer;
mod untimed;

pub use action::{Action, ActionKind};
pub use empty_queries::EmptyQuerySchedule;
pub use family::{Family, Sharing};
pub use history::{DeviceHistory, Ordinal, Origin, PoolHistory};
pub use pass::{Exit, PassStart};
pub use recorder::{Beginning, Coverage, Recorder, Reuse, Usage};
pub use recording::Recording;
pub use sampling::{SamplingKey, SamplingRates};
pub use step::{SHADER_SET, Step, StepRecycler, Tag};
pub use streak::StreakRecorder;
