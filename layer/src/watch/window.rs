//! Adds up the watcher's samples until they are handed to the capture.

use std::collections::BTreeMap;
use tickline_capture::format::limits::STACKS_PER_WATCH;
use tickline_capture::model::{Address, Interval, StackTime, ThreadState, ThreadTime, Watch};

pub struct Window {
    pub time: Interval,
    pub late_frame: Option<u64>,
    threads: BTreeMap<u32, ThreadTime>,
    stacks: BTreeMap<(u32, ThreadState, Vec<Address>), u64>,
}

impl Window {
    pub fn new(start_ns: u64, late_frame: Option<u64>) -> Self {
        Self {
            time: Interval {
                start_ns,
                end_ns: start_ns,
            },
            late_frame,
            threads: BTreeMap::new(),
            stacks: BTreeMap::new(),
        }
    }

    pub fn add_times(&mut self, times: &[ThreadTime], until_ns: u64) {
        self.time.end_ns = until_ns;
        for &time in times {
            *self.threads.entry(time.thread).or_default() += time;
        }
    }

    /// Returns how many it had no room for.
    pub fn add_stacks(&mut self, stacks: Vec<StackTime>) -> u64 {
        let mut lost = 0;
        for stack in stacks.into_iter().filter(|it| !it.addresses.is_empty()) {
            let key = (stack.thread, stack.state, stack.addresses);
            if self.stacks.len() < STACKS_PER_WATCH || self.stacks.contains_key(&key) {
                *self.stacks.entry(key).or_default() += stack.ns;
            } else {
                lost += 1;
            }
        }
        lost
    }

    /// Starts over where it ends. Returns `None` if it had no sample.
    pub fn take(&mut self) -> Option<Watch> {
        let taken = std::mem::replace(self, Self::new(self.time.end_ns, self.late_frame));
        let stack = |((thread, state, addresses), ns)| StackTime {
            thread,
            state,
            ns,
            addresses,
        };
        (!taken.threads.is_empty()).then(|| Watch {
            time: taken.time,
            late_frame: taken.late_frame,
            threads: taken.threads.into_values().collect(),
            stacks: taken.stacks.into_iter().map(stack).collect(),
        })
    }
}
