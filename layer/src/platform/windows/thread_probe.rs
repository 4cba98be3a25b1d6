//! Asks the system how long the process's threads have run. It does not tell what a thread waits
//! for.

use crate::platform::{Counters, Sighting};
use std::cell::Cell;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use tickline_capture::model::ThreadState;
use tickline_control::platform::system::{checked, owned, threads_of};
use windows_sys::Win32::Foundation::{FALSE, FILETIME, HANDLE, LocalFree, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::*;

/// What is needed to look at any of the process's threads.
pub struct Probes {
    /// This many threads had started when they were last listed.
    listed_at: Cell<Option<u64>>,
}

pub struct Probe(OwnedHandle);

impl Probes {
    pub fn new(_: &str) -> Result<Self, String> {
        Ok(Self {
            listed_at: Cell::new(None),
        })
    }

    /// Listing them is costly, so this is empty unless one has started since the last time.
    pub fn thread_ids(&self) -> Vec<u32> {
        let started = Some(super::lifetime::threads_started());
        if self.listed_at.replace(started) == started {
            return Vec::new();
        }
        threads_of(std::process::id())
    }

    pub fn open(&self, id: u32) -> io::Result<Probe> {
        // SAFETY: the call takes no pointer.
        unsafe {
            owned(OpenThread(
                THREAD_QUERY_LIMITED_INFORMATION | THREAD_SYNCHRONIZE,
                FALSE,
                id,
            ))
        }
        .map(Probe)
    }

    pub fn sight(&self, _: &Probe) -> Sighting {
        Sighting::of(ThreadState::Unknown)
    }
}

impl Probe {
    /// Returns `None` once the thread has ended.
    pub fn counters(&self) -> Option<Counters> {
        // SAFETY: the handle is open.
        let is_alive = unsafe { WaitForSingleObject(self.0.as_raw_handle(), 0) } == WAIT_TIMEOUT;
        let ran_ns = time_of(self.0.as_raw_handle()).filter(|_| is_alive)?;
        Some(Counters {
            ran_ns,
            ..Counters::default()
        })
    }

    pub fn name(&self) -> Option<Vec<u8>> {
        name_of(self.0.as_raw_handle()).map(String::into_bytes)
    }
}

fn time_of(thread: HANDLE) -> Option<u64> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: each pointer is to a place for a result, and a bad handle only makes the call fail.
    checked(unsafe { GetThreadTimes(thread, &mut created, &mut ended, &mut kernel, &mut user) })
        .ok()?;
    let ns = |time: FILETIME| {
        100 * (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))
    };
    Some(ns(kernel) + ns(user))
}

fn name_of(thread: HANDLE) -> Option<String> {
    let mut text = std::ptr::null_mut();
    // SAFETY: on success the text ends in a zero, and is the caller's to free.
    unsafe {
        (GetThreadDescription(thread, &mut text) >= 0).then_some(())?;
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        let name = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Some(name)
    }
}

fn own_thread() -> HANDLE {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { GetCurrentThread() }
}

/// This is how long the calling thread has run.
pub fn thread_time_ns() -> u64 {
    time_of(own_thread()).unwrap_or(0)
}

pub fn thread_name() -> String {
    name_of(own_thread()).unwrap_or_default()
}

pub fn main_thread_id() -> u32 {
    threads_of(std::process::id()).first().copied().unwrap_or(0)
}
