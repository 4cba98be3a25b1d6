//! Starts, wakes and stops the collector.

use super::collector::Collector;
use crate::device::Device;
use crate::platform;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

#[derive(Default)]
pub struct CollectorThread {
    handle: Mutex<Option<JoinHandle<()>>>,
    thread: OnceCell<Thread>,
    /// The collector wants to be woken for each submission, to see its end promptly. That costs the program's thread a
    /// system call, so it is on only while the clock depends on it.
    pub(super) is_eager: AtomicBool,
    /// Once not 0: collect until nothing is pending or until this time, then end.
    pub(super) deadline_ns: AtomicU64,
    /// Everything submitted has finished, whether or not a signal says so.
    pub(super) is_device_idle: AtomicBool,
}

impl CollectorThread {
    pub fn start(&self, device: &Arc<Device>) -> io::Result<()> {
        self.is_eager.store(true, Ordering::Relaxed);
        let device = device.clone();
        let handle = platform::spawn("tickline-gpu", move || Collector::run(&device))?;
        let _ = self.thread.set(handle.thread().clone());
        *self.handle.lock() = Some(handle);
        Ok(())
    }

    pub fn note_submission(&self) {
        if self.is_eager.load(Ordering::Relaxed) {
            self.wake();
        }
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub fn finish_by(&self, deadline_ns: u64) {
        self.deadline_ns.store(deadline_ns, Ordering::Release);
        self.wake();
    }

    /// Returns when the thread has collected everything and ended.
    pub fn finish_idle_device(&self) {
        self.is_device_idle.store(true, Ordering::Release);
        self.finish_by(platform::now_ns());
        if let Some(handle) = self.handle.lock().take() {
            let _ = handle.join();
        }
    }

    /// Gives up at `until_ns`, since the thread may be stuck in a driver whose GPU has hung.
    pub fn wait_until_finished(&self, until_ns: u64) {
        let is_finished =
            || self.handle.try_lock().is_some_and(|handle| handle.as_ref().is_none_or(JoinHandle::is_finished));
        while !is_finished() && platform::now_ns() < until_ns {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}
