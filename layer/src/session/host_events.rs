//! Takes what the program's threads do on the CPU to the capture that is running.

use super::Session;
use crate::capture::{HostEvent, Lease};
use crate::pipelines::Sketch;
use crate::privacy::given_name;
use crate::{cpu_meter, fault, platform};
use std::cell::Cell;
use std::sync::atomic::Ordering;
use tickline_capture::model::{CpuActivity, CpuSpan, Interval, OwnCpu, QueueMark, Thread};

impl Session {
    pub fn add_queue_mark(&self, name: &[u8]) {
        if let Some(capture) = self.demand.capture() {
            let mark = QueueMark {
                thread: self.introduce_thread(capture),
                time_ns: platform::now_ns(),
                name: given_name(self.settings, name),
            };
            self.inbox.add(capture, HostEvent::QueueMark(mark));
        }
    }

    /// Passes on what the CPU meter has of the calling thread. This may allocate, so no draw calls it.
    pub fn report_own_cpu(&self) {
        let time_ns = platform::now_ns();
        let Some((ns, capture)) = cpu_meter::take_ns(time_ns).zip(self.demand.capture()) else {
            return;
        };
        self.own_cpu_ns.fetch_add(ns, Ordering::Relaxed);
        fault::contain(|| {
            let own = OwnCpu {
                thread: self.introduce_thread(capture),
                time_ns,
                ns,
            };
            self.inbox.add(capture, HostEvent::OwnCpu(own));
        });
    }

    /// Adds a span that ends now to the capture that is running. This takes no lock.
    pub fn add_cpu_span(&self, activity: CpuActivity, start_ns: u64, subject: u64) {
        if let Some(capture) = self.demand.capture() {
            self.add_call(capture, activity, start_ns, subject);
        }
    }

    /// This is the same for a call that created `count` pipelines or failed to.
    pub fn add_creation(&self, time: Interval, count: u32, pipelines: Vec<Sketch>) {
        let Some(capture) = self.demand.capture() else {
            return;
        };
        let span = CpuSpan {
            thread: self.introduce_thread(capture),
            activity: CpuActivity::CreatePipelines,
            start_ns: time.start_ns,
            end_ns: time.end_ns,
            subject: count.into(),
        };
        self.inbox
            .add(capture, HostEvent::Creation(span, pipelines));
    }

    /// This is the same for a call that may have stopped its own capture, by ending a frame.
    pub fn add_cpu_span_to(&self, lease: Lease, activity: CpuActivity, start_ns: u64) {
        self.add_call(lease.id, activity, start_ns, 0);
        self.release(lease);
    }

    /// While the capture runs, the gate's own lease keeps it open for the spans that have been
    /// added.
    pub(super) fn release(&self, lease: Lease) {
        if self.demand.capture() != Some(lease.id) {
            self.inbox.release_later(lease);
        }
    }

    fn add_call(&self, capture: u64, activity: CpuActivity, start_ns: u64, subject: u64) {
        let end_ns = platform::now_ns();
        let is_wait = activity.waits_for_gpu() || activity == CpuActivity::WaitForPresent;
        let event = if is_wait && u128::from(end_ns - start_ns) < self.settings.min_wait.as_nanos()
        {
            HostEvent::ShortWait
        } else {
            HostEvent::Span(CpuSpan {
                thread: self.introduce_thread(capture),
                activity,
                start_ns,
                end_ns,
                subject,
            })
        };
        self.inbox.add(capture, event);
    }

    /// Returns the calling thread's id, and gives its name to each capture once.
    pub(super) fn introduce_thread(&self, capture: u64) -> u32 {
        thread_local!(static INTRODUCED: Cell<(u64, u32)> = const { Cell::new((0, 0)) });
        let (known_to, id) = INTRODUCED.get();
        if known_to == capture {
            return id;
        }
        let id = platform::thread_id();
        INTRODUCED.set((capture, id));
        let name = given_name(self.settings, platform::thread_name().as_bytes());
        self.inbox
            .add(capture, HostEvent::Thread(Thread { id, name }));
        id
    }
}
