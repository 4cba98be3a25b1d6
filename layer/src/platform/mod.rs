//! All that depends on the operating system. Each system's module offers the same items.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod no_stacks;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub use no_stacks::{SAMPLE_PERIOD_NS, StackSampler, Unwinder};

use std::path::PathBuf;
use tickline_capture::model::ThreadState;

/// Scales a limit on memory. A 32-bit game may have used up nearly all its addresses.
pub const fn within_address_space(bytes: usize) -> usize {
    if usize::BITS < 64 { bytes / 4 } else { bytes }
}

/// Which table of file descriptors a thread uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Descriptors {
    /// It needs the driver's or standard error, and opens none itself.
    Shared,
    /// The program can then close, reuse, count on or run out of any descriptor, and never meets
    /// one of the layer's.
    Own,
}

/// The scheduler's accounts of one thread, since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub ran_ns: u64,
    /// A wait for a core is added only when it ends.
    pub queued_ns: u64,
    pub time_slices: u64,
}

/// What a thread is doing at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    /// This is `Running` for a thread that waits for a core too.
    pub state: ThreadState,
    /// This may be any number, if the lock is not one that names its holder.
    pub lock_holder: Option<u32>,
    /// These are the stack pointer and the instruction pointer of a blocked thread.
    pub registers: Option<[u64; 2]>,
}

impl Activity {
    pub const fn of(state: ThreadState) -> Self {
        Self {
            state,
            lock_holder: None,
            registers: None,
        }
    }
}

/// Tells what the process's threads are doing.
pub trait ThreadSource {
    /// What is kept open for one thread.
    type Handle;

    /// It may leave out those that it has returned before. The caller knows of that many live ones.
    fn thread_ids(&mut self, known: usize) -> Vec<u32>;

    fn open(&self, id: u32) -> Option<Self::Handle>;

    /// Returns `None` once the thread has ended. `earlier` is the previous result.
    fn counters(&self, thread: &Self::Handle, earlier: Option<Counters>) -> Option<Counters>;

    /// Returns `None` once the thread has ended.
    fn activity(&mut self, thread: &mut Self::Handle) -> Option<Activity>;

    fn name(&self, thread: &Self::Handle) -> Option<Vec<u8>>;

    /// How long the calling thread has run.
    fn own_time_ns(&self) -> u64;
}

/// A binary that a stack has led through for the first time.
pub struct FoundModule {
    pub number: u32,
    pub path: PathBuf,
    pub build_id: Vec<u8>,
}
