//! The time that the layer took on the program's threads.

use rustc_hash::FxHashMap;
use tickline_capture::model::{Interval, OwnCpu};

#[derive(Default)]
pub struct OwnCpuTimes {
    /// A report sorts these by their times.
    all: Vec<Estimate>,
}

struct Estimate {
    time_ns: u64,
    thread: u32,
    ns: u32,
}

impl OwnCpuTimes {
    pub fn add(&mut self, own: OwnCpu) {
        self.all.push(Estimate {
            time_ns: own.time_ns,
            thread: own.thread,
            ns: own.ns.try_into().unwrap_or(u32::MAX),
        });
    }

    pub fn sort(&mut self) {
        self.all.sort_by_key(|it| it.time_ns);
    }

    /// Formats before 1.2 have none, and nor has a run of a few calls.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Returns how much of those times, which do not overlap, went to the layer. Threads work side by side, so
    /// that is on the one where it is most.
    pub fn ns_in(&self, times: impl IntoIterator<Item = Interval>) -> u64 {
        let mut by_thread = FxHashMap::<u32, u64>::default();
        let mut all_ns = 0u64;
        for time in times {
            all_ns = all_ns.saturating_add(time.duration_ns());
            let later = &self.all[self.all.partition_point(|it| it.time_ns < time.start_ns)..];
            for estimate in later.iter().take_while(|it| it.time_ns < time.end_ns) {
                *by_thread.entry(estimate.thread).or_default() += u64::from(estimate.ns);
            }
        }
        by_thread.into_values().max().unwrap_or(0).min(all_ns)
    }
}
