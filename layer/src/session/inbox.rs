//! Takes the CPU spans of any thread without a lock, until a collector passes them on to their
//! captures.

use crate::capture::{Capture, HostEvent, Lease, MOST_HOST_EVENTS};
use crate::lock::{Mutex, rank};
use crossbeam_queue::SegQueue;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model::Loss;

/// The queue between the threads that make CPU spans and the captures that those belong to.
#[derive(Default)]
pub struct Inbox {
    entries: SegQueue<Entry>,
    dropped: AtomicU64,
    /// A capture needs each thread's spans in order, so only one thread at a time passes them on.
    passing: Mutex<(), rank::Inbox>,
}

enum Entry {
    /// This is for the capture with that id.
    Event(u64, HostEvent),
    /// This keeps a capture from closing until the entries before it have reached it.
    Hold(#[expect(dead_code, reason = "dropping it is its use")] Lease),
}

impl Inbox {
    pub fn add(&self, capture: u64, event: HostEvent) {
        if self.entries.len() < MOST_HOST_EVENTS {
            self.entries.push(Entry::Event(capture, event));
        } else {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Lets go of the lease once all that has been added so far is in its capture.
    pub fn release_later(&self, lease: Lease) {
        if self.entries.len() < MOST_HOST_EVENTS {
            self.entries.push(Entry::Hold(lease));
        }
    }

    pub fn is_locked(&self) -> bool {
        self.passing.is_locked()
    }

    /// `captures` returns those that are open, with the latest last.
    pub fn pass_on(&self, captures: impl FnOnce() -> Vec<Arc<Capture>>) {
        let _one_at_a_time = self.passing.lock();
        let mut entries =
            Vec::from_iter((0..self.entries.len()).filter_map(|_| self.entries.pop()));
        if entries.is_empty() {
            return;
        }
        let captures = captures();
        for capture in &captures {
            let own = entries.extract_if(
                ..,
                |entry| matches!(entry, Entry::Event(id, _) if *id == capture.id),
            );
            let events = own.filter_map(|entry| {
                if let Entry::Event(_, event) = entry {
                    Some(event)
                } else {
                    None
                }
            });
            // They are gathered first, so that a submit does not wait long for the capture's lock.
            capture.add_host_events(Vec::from_iter(events));
        }
        if let Some(latest) = captures.last() {
            latest.lose(
                Loss::CpuEventsDropped,
                self.dropped.swap(0, Ordering::Relaxed),
            );
        }
    }
}
