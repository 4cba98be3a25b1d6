//! Follows a command buffer while it records, and adds the queries.
//!
//! # Internals
//!
//! The program's command buffers get timestamps and begin and end query. Resets and copies would be illegal in many of
//! them, so those are left to the host or to command buffers of the layer's own.
//!
//! Nothing at all may be recorded between a suspended render pass and its resumption, and that gap can span whole
//! command buffers. At `vkBeginCommandBuffer` it is unknown whether this one lies in such a gap, so its first timestamp
//! waits for its first action.

mod command_buffer;
mod commands;
mod empty_queries;
mod history;
mod recorder;
mod recording;
mod render_pass;
mod sampling;
mod scopes;
mod step;
mod streak;

pub use command_buffer::{CommandBuffer, CommandPool};
pub use commands::{Action, ActionKind};
pub use empty_queries::EmptyQuerySchedule;
pub use history::{DeviceHistory, PoolHistory};
pub use recording::{Exit, Recording};
pub use render_pass::{RenderPass, Subpass};
pub use sampling::{SamplingKey, SamplingRates};
pub use scopes::PassStart;
pub use step::{SHADER_SET, Step, StepRecycler, Tag};
