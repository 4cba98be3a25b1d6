//! What lies below the layer: what a device offers, what the layer asks of it, and the functions
//! that it calls there.

mod adapter;
mod budget_sampler;
mod calls;
mod clock_sampler;
#[cfg(test)]
pub mod fake;
mod family;
mod instance;
mod request;

pub use adapter::{Adapter, ResultPath, Source, Workarounds};
pub use budget_sampler::BudgetSampler;
pub use calls::{Calls, ExecutableCalls, SetLoaderData};
pub use clock_sampler::ClockSampler;
pub use family::{Timing, VIDEO};
pub use instance::{Application, Instance, InstanceCalls};
pub use request::{Enabled, Request};
