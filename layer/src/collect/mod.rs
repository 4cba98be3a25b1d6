//! Each device's own thread, which turns finished batches into chunks.
//!
//! It never submits and never idles a queue, and it calls only the next layer's functions: the
//! loader holds a global lock while it destroys a device, which is when this thread is joined.
//!
//! The `collector` runs in cycles, and each of its parts has one job:
//!
//! | Part | Job |
//! |---|---|
//! | `backlog` | Polls the queues, and fetches the results of finished batches |
//! | `hangs`, `breadcrumbs` | Report a queue that makes no progress, and where it stopped |
//! | `clock_tracker` | Samples the device's clock |
//! | `memory` | Samples the heaps' budgets, and tells each capture of the program's resources |
//! | `overhead` | Measures the cost of the queries, for the capture and for `--budget` |
//! | `frame_meter` | Sums the newest frame for the in-process API |
//! | `poll_schedule` | Decides when the next cycle starts |
//! | `courtesy` | Gives way to the program's threads during a cycle |
//!
//! `streams` encode what has been fetched, behind a lock of their own, so that an exiting process
//! can still write them out when the collector is stuck in the driver.

mod backlog;
mod breadcrumbs;
mod budget;
mod clock_tracker;
mod code;
mod collector;
mod counts;
mod courtesy;
mod frame_meter;
mod hangs;
mod labels;
mod memory;
mod overhead;
mod own_time;
mod pictures;
mod poll_schedule;
mod results;
mod shapes;
mod shared;
mod stream;
mod streams;
mod thread;
mod trial;
mod walk;

pub use thread::CollectorThread;

use crate::driver::{BudgetSampler, ClockSampler, Workarounds};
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
    /// `None` where the device has no calibration.
    pub clock: Option<ClockSampler>,
    /// `None` where the driver has no budgets.
    pub budgets: Option<BudgetSampler>,
    pub workarounds: Workarounds,
    /// The rates to steer, under `--budget`.
    pub sampling: Option<Arc<SamplingRates>>,
}
