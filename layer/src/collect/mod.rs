//! Each device's own thread, which turns finished batches into chunks.
//!
//! It never submits and never idles a queue, and it calls only the next layer's functions: the
//! loader holds a global lock while it destroys a device, which is when this thread is joined.
//!
//! The `collector` does all that needs the driver. `streams` encode what it has fetched, behind a
//! lock of their own, so that an exiting process can still write them out when the collector is
//! stuck in the driver.

mod backlog;
mod budget;
mod code;
mod collector;
mod frontier;
mod hangs;
mod labels;
mod meter;
mod own_time;
mod results;
mod shapes;
mod shared;
mod stream;
mod streams;
mod thread;
mod walk;

pub use thread::CollectorThread;

use crate::driver::{ClockSampler, Workarounds};
use crate::objects::ProgramObjects;
use crate::record::SamplingRates;
use crate::session::Session;
use crate::submit::Queues;
use std::sync::Arc;

/// The parts of a device that its collector works with.
pub struct Context {
    pub session: &'static Session,
    pub queues: Arc<Queues>,
    pub objects: Arc<ProgramObjects>,
    /// This is `None` where the device has no calibration.
    pub clock: Option<ClockSampler>,
    pub workarounds: Workarounds,
    /// These are the rates to steer, under `--budget`.
    pub sampling: Option<Arc<SamplingRates>>,
}
