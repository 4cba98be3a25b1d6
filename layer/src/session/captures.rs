//! Opens captures, and lists those that are not closed yet.

use super::active::ActiveCapture;
use super::frames::FrameCounter;
use crate::capture::{Capture, Extent, Sink};
use crate::output::{FileSink, Origin, RingSink, SaveQuota, SharedRing, Start};
use std::sync::Arc;
use tickline_capture::model::Loss;

pub struct Captures {
    origin: Origin,
    quota: &'static SaveQuota,
    /// The latest capture comes last, after any earlier ones that are still being written.
    list: Vec<Arc<Capture>>,
    /// Each capture counts these as a loss.
    pub unprofiled_devices: u64,
}

impl Captures {
    pub fn new(origin: Origin, quota: &'static SaveQuota) -> Self {
        Self {
            origin,
            quota,
            list: Vec::new(),
            unprofiled_devices: 0,
        }
    }

    pub fn list(&self) -> &[Arc<Capture>] {
        &self.list
    }

    pub fn open(&mut self, frames: &FrameCounter, now_ns: u64) -> ActiveCapture {
        let origin = self.origin;
        let start = Start {
            time_ns: now_ns,
            partial_frame: frames.has_work().then_some(frames.index()),
        };
        let extent = Arc::new(Extent {
            open_frame: frames.index().into(),
            ..Extent::default()
        });
        let ring = origin
            .settings
            .ring
            .map(|time| Arc::new(SharedRing::new(origin, start, time)));
        let sink: Box<dyn Sink> = match &ring {
            Some(ring) => Box::new(RingSink::new(ring.clone(), extent.clone(), self.quota)),
            None => Box::new(FileSink::new(origin, start, extent.clone())),
        };
        let lease = Capture::start(now_ns, extent, sink);
        lease.lose(Loss::DeviceNotProfiled, self.unprofiled_devices);
        self.list.retain(|earlier| !earlier.is_closed());
        self.list.push(Arc::clone(&lease));
        ActiveCapture::new(origin, start, lease, ring, self.quota)
    }
}
