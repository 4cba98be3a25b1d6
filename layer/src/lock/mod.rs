//! The layer's one kind of lock.
//!
//! - Each has a [`rank`], and debug builds check their order.
//! - None makes an exit hang. `ExitProcess` may have ended the thread that holds one, so the exiting
//!   thread unwinds instead, to where the layer contains its faults.
//! - They are built on the standard library's, which keep no table of waiting threads that a forked
//!   child would inherit.
//! - A panic does not poison them. `fault` decides what goes on after one.

pub mod rank;

use crate::platform;
use crate::wait::wait_until;
use rank::{Held, Rank};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{self, LockResult, PoisonError, TryLockError, TryLockResult};
use std::time::Duration;

pub struct Mutex<T, R>(sync::Mutex<T>, PhantomData<R>);

/// This is for tables that many recording threads read at once.
pub struct RwLock<T, R>(sync::RwLock<T>, PhantomData<R>);

pub struct Guard<G> {
    inner: G,
    held: Held,
}

pub type MutexGuard<'a, T> = Guard<sync::MutexGuard<'a, T>>;

#[derive(Default)]
pub struct Condvar(sync::Condvar);

fn unpoisoned<G>(result: LockResult<G>) -> G {
    result.unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn taken<G>(attempt: TryLockResult<G>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

#[inline]
#[track_caller]
fn acquire<G, R: Rank>(
    attempt: impl FnOnce() -> TryLockResult<G>,
    wait: impl FnOnce() -> LockResult<G>,
) -> Guard<G> {
    rank::check::<R>();
    let inner = taken(attempt()).unwrap_or_else(|| {
        if platform::is_last_thread() {
            std::panic::resume_unwind(Box::new(()));
        }
        unpoisoned(wait())
    });
    let held = Held::new::<R>();
    Guard { inner, held }
}

impl<T, R: Rank> Mutex<T, R> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value), PhantomData)
    }

    #[inline]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        acquire::<_, R>(|| self.0.try_lock(), || self.0.lock())
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let inner = taken(self.0.try_lock())?;
        let held = Held::new::<R>();
        Some(Guard { inner, held })
    }

    pub fn try_lock_for(&self, timeout: Duration) -> Option<MutexGuard<'_, T>> {
        let mut guard = None;
        wait_until(timeout, || {
            guard = self.try_lock();
            guard.is_some()
        });
        guard
    }

    pub fn is_locked(&self) -> bool {
        self.try_lock().is_none()
    }

    pub fn get_mut(&mut self) -> &mut T {
        unpoisoned(self.0.get_mut())
    }
}

impl<T: Default, R: Rank> Default for Mutex<T, R> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, R: Rank> From<T> for Mutex<T, R> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T, R: Rank> RwLock<T, R> {
    #[track_caller]
    pub fn read(&self) -> Guard<sync::RwLockReadGuard<'_, T>> {
        acquire::<_, R>(|| self.0.try_read(), || self.0.read())
    }

    #[track_caller]
    pub fn write(&self) -> Guard<sync::RwLockWriteGuard<'_, T>> {
        acquire::<_, R>(|| self.0.try_write(), || self.0.write())
    }
}

impl<T, R> From<T> for RwLock<T, R> {
    fn from(value: T) -> Self {
        Self(value.into(), PhantomData)
    }
}

impl<T: Default, R> Default for RwLock<T, R> {
    fn default() -> Self {
        Self(sync::RwLock::default(), PhantomData)
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

impl Condvar {
    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    /// This is only for the layer's own threads, which an exit does not wait for.
    pub fn wait<'a, T>(&self, Guard { inner, held }: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let inner = unpoisoned(self.0.wait(inner));
        Guard { inner, held }
    }

    pub fn wait_timeout<'a, T>(
        &self,
        Guard { inner, held }: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> MutexGuard<'a, T> {
        let (inner, _) = unpoisoned(self.0.wait_timeout(inner, timeout));
        Guard { inner, held }
    }

    /// The last thread does not wait, since nobody could change the condition.
    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
        condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        if platform::is_last_thread() {
            return guard;
        }
        let Guard { inner, held } = guard;
        let (inner, _) = unpoisoned(self.0.wait_timeout_while(inner, timeout, condition));
        Guard { inner, held }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locks_are_taken_in_order_and_released_in_any() {
        let gate = Mutex::<(), rank::Gate>::default();
        let outbox = Mutex::<(), rank::Outbox>::default();
        let outer = gate.lock();
        let inner = outbox.lock();
        drop(outer);
        assert!(gate.try_lock().is_some() && outbox.is_locked());
        drop(inner);
        drop(gate.lock());
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "the lock Gate is taken while Outbox is held"]
    fn the_wrong_order_is_caught_without_a_second_thread() {
        let gate = Mutex::<(), rank::Gate>::default();
        let outbox = Mutex::<(), rank::Outbox>::default();
        let _inner = outbox.lock();
        drop(gate.lock());
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "the lock Objects is taken while Objects is held"]
    fn a_second_read_is_caught_since_a_writer_may_come_between() {
        let table = RwLock::<(), rank::Objects>::default();
        let _first = table.read();
        drop(table.read());
    }
}
