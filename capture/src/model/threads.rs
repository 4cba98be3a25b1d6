//! What the program's threads did, whether or not they call Vulkan.

use super::Interval;
use serde::{Deserialize, Serialize};
use std::ops::{AddAssign, Index, IndexMut};

super::coded_enum! {
    /// The first two are the scheduler's own accounts. The rest of a thread's time is shared out by
    /// what the layer saw it blocked in.
    ThreadState {
        Running = 0, "running";
        /// It could have run, but had no core.
        Preempted = 1, "preempted";
        /// It asked for a delay.
        Sleeping = 2, "sleeping";
        /// It was in a call on a file, or in a page fault.
        Disk = 3, "disk";
        /// It was in a read or a write on a pipe, a socket or a device.
        Pipe = 4, "pipe";
        Lock = 5, "lock";
        /// It waited for another thread of the program's, as an idle worker does.
        Waiting = 6, "waiting";
        /// It waited for input, another process or a driver.
        Events = 7, "events";
        /// It was blocked, but was not seen to be.
        Unknown = 8, "unknown";
    }
}

impl ThreadState {
    pub fn is_blocked(self) -> bool {
        !matches!(self, Self::Running | Self::Preempted)
    }
}

/// Nanoseconds in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateTimes([u64; ThreadState::ALL.len()]);

impl StateTimes {
    /// Leaves out the states that have no time.
    pub fn iter(&self) -> impl Iterator<Item = (ThreadState, u64)> + Clone + '_ {
        let all = ThreadState::ALL.iter().map(|&state| (state, self[state]));
        all.filter(|&(_, ns)| ns > 0)
    }

    pub fn total_ns(&self) -> u64 {
        self.0.iter().copied().fold(0, u64::saturating_add)
    }

    /// Returns such as "running 60%, waiting 38%", without the states that have under a twentieth.
    pub fn in_words(&self) -> String {
        let mut states = Vec::from_iter(self.iter().filter(|&(_, ns)| ns >= self.total_ns() / 20));
        states.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let share = |&(state, ns): &(ThreadState, u64)| {
            format!(
                "{} {:.0}%",
                state.key(),
                100.0 * ns as f64 / self.total_ns() as f64
            )
        };
        Vec::from_iter(states.iter().map(share)).join(", ")
    }

    pub fn longest(&self) -> Option<(ThreadState, u64)> {
        self.iter().max_by_key(|&(_, ns)| ns)
    }
}

impl Index<ThreadState> for StateTimes {
    type Output = u64;

    fn index(&self, state: ThreadState) -> &u64 {
        &self.0[state as usize]
    }
}

impl IndexMut<ThreadState> for StateTimes {
    fn index_mut(&mut self, state: ThreadState) -> &mut u64 {
        &mut self.0[state as usize]
    }
}

impl AddAssign for StateTimes {
    fn add_assign(&mut self, other: Self) {
        for (sum, ns) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(ns);
        }
    }
}

/// What all threads did over one stretch of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub time: Interval,
    /// This frame was overdue all that time, so the layer sampled often.
    pub late_frame: Option<u64>,
    /// These are in the order of their ids.
    pub threads: Vec<ThreadTime>,
    /// Only `--stacks` gives these.
    pub stacks: Vec<StackTime>,
}

impl Watch {
    /// While a frame is late, this gives each thread's longest state, unless it was merely idle.
    pub fn notable_states(&self) -> impl Iterator<Item = (&ThreadTime, ThreadState)> {
        let threads = self.threads.iter().filter(|_| self.late_frame.is_some());
        threads
            .filter_map(|thread| Some((thread, thread.times.longest()?.0)))
            .filter(|(_, state)| !matches!(state, ThreadState::Waiting | ThreadState::Unknown))
    }

    /// Outside late frames, this gives the threads that wanted a core for a tenth of the time.
    pub fn busy_threads(&self) -> impl Iterator<Item = &ThreadTime> {
        let wanted_ns = |it: &ThreadTime| {
            it.times[ThreadState::Running].saturating_add(it.times[ThreadState::Preempted])
        };
        let threads = self.threads.iter().filter(|_| self.late_frame.is_none());
        threads.filter(move |it| wanted_ns(it) > self.time.duration_ns() / 10)
    }

    /// A preempted thread is where it last ran, so it goes by the stacks of its running.
    pub fn stacks_of(&self, thread: u32, state: ThreadState) -> impl Iterator<Item = &StackTime> {
        self.stacks.iter().filter(move |stack| {
            stack.thread == thread
                && (stack.state == state || !state.is_blocked() && !stack.state.is_blocked())
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ThreadTime {
    pub thread: u32,
    /// They add up to less than the watch's time for a thread that began or ended during it.
    pub times: StateTimes,
    /// How often the scheduler put it on a core.
    pub time_slices: u64,
    /// This thread held the lock that it was last seen waiting for.
    pub lock_holder: Option<u32>,
}

impl AddAssign for ThreadTime {
    fn add_assign(&mut self, later: Self) {
        self.thread = later.thread;
        self.times += later.times;
        self.time_slices = self.time_slices.saturating_add(later.time_slices);
        self.lock_holder = later.lock_holder.or(self.lock_holder);
    }
}

/// For how long a thread was in one state with one call stack.
#[derive(Clone, Debug, PartialEq)]
pub struct StackTime {
    pub thread: u32,
    pub state: ThreadState,
    pub ns: u64,
    /// The innermost comes first. That of a caller lies inside its call instruction.
    pub addresses: Vec<Address>,
}

/// A place in the program's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// This is a module's `number`, or 0 for code that came from no file.
    pub module: u32,
    /// This is the address as that binary's own symbols have it.
    pub offset: u64,
}

/// A binary that a call stack leads through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    pub number: u32,
    /// This is its base name.
    pub name: String,
    /// This is in hexadecimal, and is empty if the linker gave it none.
    pub build_id: String,
}
