//! Asks the system how long the process's threads have run. It does not tell what a thread waits
//! for.

use crate::platform::{Activity, Counters, ThreadSource};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use tickline_capture::model::ThreadState;
use tickline_control::platform::system::{checked, owned, threads_of};
use windows_sys::Win32::Foundation::{FALSE, FILETIME, HANDLE, LocalFree, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::*;

pub struct SystemThreads {
    /// This many threads had started when they were last listed.
    listed_at: Option<u64>,
}

impl SystemThreads {
    pub fn new(_: &str) -> Result<Self, String> {
        Ok(Self { listed_at: None })
    }
}

impl ThreadSource for SystemThreads {
    type Handle = OwnedHandle;

    /// Listing them is costly, so this is empty unless one has started since the last time.
    fn thread_ids(&mut self, _: usize) -> Vec<u32> {
        let started = super::lifetime::threads_started();
        if self.listed_at.replace(started) == Some(started) {
            return Vec::new();
        }
        threads_of(std::process::id())
    }

    fn open(&self, id: u32) -> Option<OwnedHandle> {
        let rights = THREAD_QUERY_LIMITED_INFORMATION | THREAD_SYNCHRONIZE;
        // SAFETY: the call takes no pointer.
        unsafe { owned(OpenThread(rights, FALSE, id)) }.ok()
    }

    fn counters(&self, thread: &OwnedHandle, _: Option<Counters>) -> Option<Counters> {
        // SAFETY: the handle is open.
        let is_alive = unsafe { WaitForSingleObject(thread.as_raw_handle(), 0) } == WAIT_TIMEOUT;
        let ran_ns = time_of(thread.as_raw_handle()).filter(|_| is_alive)?;
        Some(Counters {
            ran_ns,
            ..Counters::default()
        })
    }

    fn activity(&mut self, _: &mut OwnedHandle) -> Option<Activity> {
        Some(Activity::of(ThreadState::Unknown))
    }

    fn name(&self, thread: &OwnedHandle) -> Option<Vec<u8>> {
        name_of(thread.as_raw_handle()).map(String::into_bytes)
    }

    fn own_time_ns(&self) -> u64 {
        time_of(own_thread()).unwrap_or(0)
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

pub fn thread_name() -> String {
    name_of(own_thread()).unwrap_or_default()
}

pub fn main_thread_id() -> u32 {
    threads_of(std::process::id()).first().copied().unwrap_or(0)
}
