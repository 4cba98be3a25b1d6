//! The program's threads, as the watcher follows them.

use super::account::{Account, Gap};
use crate::platform::{Counters, ThreadSource};
use std::collections::BTreeMap;
use tickline_capture::model::ThreadTime;

pub const MOST_THREADS: usize = 4096;
/// A thread's name is read this often while it runs, and in its first few samples, which is when
/// most threads set it.
const NAME_LIFE_NS: u64 = 5_000_000_000;
const EARLY_READINGS_OF_NAME: u32 = 3;
/// A program's own threads may have names that start alike, so these are listed whole.
const OWN_THREADS: [&[u8]; 9] = [
    b"tickline-cache",
    b"tickline-mirror",
    b"tickline-gpu",
    b"tickline-write",
    b"tickline-watch",
    b"tickline-ctl",
    b"tickline-code",
    b"tickline-note",
    b"tickline-say",
];

pub struct ThreadTable<S: ThreadSource> {
    pub source: S,
    threads: BTreeMap<u32, WatchedThread<S>>,
    /// The caller takes these ids and names.
    pub new_names: Vec<(u32, Vec<u8>)>,
    has_overflowed: bool,
    has_told_of_overflow: bool,
}

struct WatchedThread<S: ThreadSource> {
    handle: S::Handle,
    account: Account,
    name: Vec<u8>,
    name_read_ns: u64,
    name_readings: u32,
    /// Whether it has run since it was found.
    has_run: bool,
}

impl<S: ThreadSource> ThreadTable<S> {
    pub fn new(source: S) -> Self {
        Self {
            source,
            threads: BTreeMap::new(),
            new_names: Vec::new(),
            has_overflowed: false,
            has_told_of_overflow: false,
        }
    }

    /// Returns true once, when there has been a thread that the table had no room for.
    pub fn take_first_overflow(&mut self) -> bool {
        self.has_overflowed && !std::mem::replace(&mut self.has_told_of_overflow, true)
    }

    /// It is as of the latest sample.
    pub fn account(&self, id: u32) -> Option<&Account> {
        Some(&self.threads.get(&id)?.account)
    }

    /// Reads them afresh.
    pub fn counters(&self, id: u32) -> Option<Counters> {
        let thread = self.threads.get(&id)?;
        (self.source).counters(&thread.handle, Some(thread.account.counters))
    }

    /// Returns what each thread has done since the previous sample. Most threads have not moved,
    /// and cost one reading of a clock.
    pub fn sample(
        &mut self,
        now_ns: u64,
        elapsed_ns: u64,
        gap: Gap,
        is_frame_late: bool,
    ) -> Vec<ThreadTime> {
        let mut times = Vec::with_capacity(self.threads.len());
        self.threads.retain(|&id, thread| {
            let earlier = thread.account.counters;
            let Some(counters) = self.source.counters(&thread.handle, Some(earlier)) else {
                return false;
            };
            if counters != earlier {
                thread.has_run = true;
                let name = thread.new_name(&self.source, now_ns);
                self.new_names.extend(name.map(|name| (id, name)));
            }
            if thread.is_the_layers() {
                thread.account.counters = counters;
                return true;
            }
            // A thread that has been woken, but has had no core yet, shows no change in its
            // counters. A pool of hundreds that never run would take too long to ask.
            let may_be_starved = gap == Gap::EndsAtTransition && thread.has_run;
            let mut activity = thread.account.activity;
            if counters != earlier || !activity.state.is_blocked() || may_be_starved {
                let Some(current) = self.source.activity(&mut thread.handle) else {
                    return false;
                };
                activity = current;
            }
            if is_frame_late {
                thread.account.begin_stall();
            }
            times.push(ThreadTime {
                thread: id,
                times: thread.account.advance(elapsed_ns, gap, counters, activity),
                time_slices: counters.time_slices.saturating_sub(earlier.time_slices),
                lock_holder: activity.lock_holder,
            });
            if !is_frame_late {
                thread.account.end_stall();
            }
            true
        });
        for time in times.iter_mut() {
            time.lock_holder
                .take_if(|holder| !self.threads.contains_key(holder));
        }
        times
    }

    /// Finds the threads that have begun since the last time. They count from now on.
    pub fn add_new_threads(&mut self, now_ns: u64) {
        for id in self.source.thread_ids(self.threads.len()) {
            if self.threads.contains_key(&id) {
                continue;
            }
            if self.threads.len() == MOST_THREADS {
                self.has_overflowed = true;
            } else if let Some(mut thread) = WatchedThread::open(&mut self.source, id) {
                let name = thread.new_name(&self.source, now_ns);
                self.new_names.extend(name.map(|name| (id, name)));
                self.threads.insert(id, thread);
            }
        }
    }
}

impl<S: ThreadSource> WatchedThread<S> {
    fn open(source: &mut S, id: u32) -> Option<Self> {
        let mut handle = source.open(id)?;
        let counters = source.counters(&handle, None)?;
        Some(Self {
            account: Account::new(counters, source.activity(&mut handle)?),
            handle,
            name: Vec::new(),
            name_read_ns: 0,
            name_readings: 0,
            has_run: false,
        })
    }

    fn is_the_layers(&self) -> bool {
        OWN_THREADS.contains(&&self.name[..])
    }

    fn new_name(&mut self, source: &S, now_ns: u64) -> Option<Vec<u8>> {
        if self.name_readings >= EARLY_READINGS_OF_NAME && now_ns < self.name_read_ns + NAME_LIFE_NS
        {
            return None;
        }
        self.name_readings = self.name_readings.saturating_add(1);
        self.name_read_ns = now_ns;
        self.name = source
            .name(&self.handle)
            .filter(|name| *name != self.name)?;
        (!self.is_the_layers()).then(|| self.name.clone())
    }
}
