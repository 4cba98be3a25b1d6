//! State that belongs to one process. A forked child has none of the layer's threads and may have
//! inherited held locks, so it starts afresh.

use crate::platform;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells a process from those that it was forked from.
#[derive(Clone, Copy)]
pub struct Generation(u32);

impl Generation {
    pub fn current() -> Self {
        static COUNTING: Once = Once::new();
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        COUNTING.call_once(|| platform::after_fork_in_child(count_fork));
        Self(FORKS.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

/// A value that is made once in each process. It is never freed, since Vulkan calls may come from
/// exit handlers.
pub struct PerProcess<T>(AtomicPtr<(Generation, T)>);

impl<T: Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `get_or_make` stores a pointer here, and it leaks the value.
        let (generation, value) = unsafe { self.0.load(Ordering::Acquire).as_ref() }?;
        generation.is_current().then_some(value)
    }

    pub fn get_or_make(&self, make: impl Fn() -> T) -> &'static T {
        loop {
            let seen = self.0.load(Ordering::Acquire);
            if let Some(value) = self.get() {
                return value;
            }
            // The loser of a race leaks its value, and takes the winner's in the next round.
            let made = Box::into_raw(Box::new((Generation::current(), make())));
            let _ = self
                .0
                .compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire);
        }
    }
}
