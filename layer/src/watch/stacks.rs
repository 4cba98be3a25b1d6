//! Decides whose call stacks are taken, for `--stacks`.

use super::thread_table::ThreadTable;
use crate::platform::{Counters, SAMPLE_PERIOD_NS, StackSampler, ThreadSource, Unwinder, seccomp};
use std::collections::BTreeMap;
use tickline_capture::model::{Address, StackTime, ThreadState, ThreadTime};
use tickline_control::seccomp::Calls;

/// A sampler's ring is full after 35 ms.
pub const DRAIN_PERIOD_NS: u64 = 25_000_000;
const MOST_SAMPLERS: usize = 48;
/// A sampler makes each of its thread's time slices dearer, so a thread must run for one part in this
/// many to get one, and loses it after a while without.
const BUSY_ONE_IN: u64 = 50;
const IDLE_LIFE_NS: u64 = 5_000_000_000;

pub struct Stacks {
    pub unwinder: Unwinder,
    /// Each has the time at which its thread was last busy.
    samplers: BTreeMap<u32, (StackSampler, u64)>,
    /// The system has refused a sampler, so no more are tried.
    is_refused: bool,
    has_overflowed: bool,
    /// A blocked thread's stack holds for as long as its counters do.
    blocked: BTreeMap<u32, (Counters, Vec<Address>)>,
    buffer: Vec<u8>,
}

impl Stacks {
    pub fn new(unwinder: Unwinder) -> Self {
        Self {
            unwinder,
            samplers: BTreeMap::new(),
            is_refused: false,
            has_overflowed: false,
            blocked: BTreeMap::new(),
            buffer: Vec::new(),
        }
    }

    pub fn is_sampling(&self) -> bool {
        !self.samplers.is_empty()
    }

    /// Returns the samples since the last time, and how many the kernel had no room for.
    pub fn of_running(&mut self) -> (Vec<StackTime>, u64) {
        let mut stacks = Vec::new();
        let mut lost = 0;
        self.unwinder.begin_batch();
        for (&thread, (sampler, _)) in &mut self.samplers {
            lost += sampler.drain(&mut self.buffer, |sample| {
                stacks.push(StackTime {
                    thread,
                    state: ThreadState::Running,
                    ns: SAMPLE_PERIOD_NS,
                    addresses: self.unwinder.of_sample(&sample),
                })
            });
        }
        (stacks, lost)
    }

    /// Returns a notice for the capture, the first time that a busy thread goes without a sampler.
    pub fn sample_the_busy(
        &mut self,
        threads: &ThreadTable<impl ThreadSource>,
        times: &[ThreadTime],
        now_ns: u64,
    ) -> Option<String> {
        let is_alive = |thread: &u32| threads.account(*thread).is_some();
        self.samplers
            .retain(|thread, (_, busy_ns)| is_alive(thread) && now_ns < *busy_ns + IDLE_LIFE_NS);
        self.blocked.retain(|thread, _| is_alive(thread));
        let is_busy =
            |it: &&ThreadTime| it.times[ThreadState::Running] * BUSY_ONE_IN > it.times.total_ns();
        let mut notice = None;
        for &ThreadTime { thread, .. } in times.iter().filter(is_busy) {
            if let Some((_, busy_ns)) = self.samplers.get_mut(&thread) {
                *busy_ns = now_ns;
            } else if let Some(new) = self.open_sampler(thread, now_ns) {
                notice = Some(new);
            }
        }
        notice
    }

    fn open_sampler(&mut self, thread: u32, now_ns: u64) -> Option<String> {
        if self.is_refused || !seccomp::allows(Calls::Perf) {
            return None;
        }
        if self.samplers.len() == MOST_SAMPLERS {
            return (!std::mem::replace(&mut self.has_overflowed, true)).then(|| {
                format!("Only {MOST_SAMPLERS} running threads had their stacks sampled at a time.")
            });
        }
        match StackSampler::open(thread) {
            Ok(sampler) => {
                self.samplers.insert(thread, (sampler?, now_ns));
                None
            }
            Err(cause) => {
                self.is_refused = true;
                Some(format!(
                    "Running threads were not sampled, because {cause}."
                ))
            }
        }
    }

    /// Gives each thread's time in the state that it is blocked in now to the stack that it has
    /// now. An idle worker's stack tells nothing, so it is not read.
    pub fn of_blocked(
        &mut self,
        threads: &ThreadTable<impl ThreadSource>,
        times: &[ThreadTime],
    ) -> Vec<StackTime> {
        let stack = |&ThreadTime { thread, times, .. }: &ThreadTime| {
            let account = threads.account(thread)?;
            let counters = account.counters;
            let state = account.activity.state;
            let registers =
                (account.activity.registers).filter(|_| state != ThreadState::Waiting)?;
            if (self.blocked.get(&thread)).is_none_or(|known| known.0 != counters) {
                let addresses = self.unwinder.of_blocked(registers);
                threads
                    .counters(thread)
                    .filter(|&later| later == counters)?;
                self.blocked.insert(thread, (counters, addresses));
            }
            Some(StackTime {
                thread,
                state,
                ns: times[state],
                addresses: self.blocked[&thread].1.clone(),
            })
        };
        times.iter().filter_map(stack).collect()
    }
}
