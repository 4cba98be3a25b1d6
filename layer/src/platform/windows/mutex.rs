//! A lock that never makes an exit hang.
//!
//! `ExitProcess` may have ended the thread that holds it. To wait for that would be for good, so
//! the exiting thread unwinds instead, to where the layer contains its faults.

use parking_lot::lock_api::{self, RawMutex, RawMutexFair, RawMutexTimed};
use std::time::{Duration, Instant};

pub type Mutex<T> = lock_api::Mutex<Abandonable, T>;

pub struct Abandonable(parking_lot::RawMutex);

// SAFETY: each call goes to a sound lock, and none returns as if it had locked without having done
// so.
unsafe impl RawMutex for Abandonable {
    const INIT: Self = Self(RawMutex::INIT);
    type GuardMarker = <parking_lot::RawMutex as RawMutex>::GuardMarker;

    #[inline]
    fn lock(&self) {
        if self.0.try_lock() {
            return;
        }
        if super::is_last_thread() {
            std::panic::resume_unwind(Box::new(()));
        }
        self.0.lock();
    }

    #[inline]
    fn try_lock(&self) -> bool {
        self.0.try_lock()
    }

    #[inline]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds the lock.
        unsafe { self.0.unlock() }
    }
}

// SAFETY: the call goes to a sound lock.
unsafe impl RawMutexFair for Abandonable {
    unsafe fn unlock_fair(&self) {
        // SAFETY: the caller holds the lock.
        unsafe { self.0.unlock_fair() }
    }
}

// SAFETY: each call goes to a sound lock.
unsafe impl RawMutexTimed for Abandonable {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_for(&self, timeout: Duration) -> bool {
        self.0.try_lock_for(timeout)
    }

    fn try_lock_until(&self, timeout: Instant) -> bool {
        self.0.try_lock_until(timeout)
    }
}
