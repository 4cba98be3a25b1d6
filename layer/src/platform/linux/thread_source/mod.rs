//! Asks the kernel what the process's threads are doing. None of this stops or wakes them.

use super::OwnMemory;
use super::blocking_call::BlockingCall;
use super::threads::cpu_time_ns;
use crate::platform::{Activity, Counters, ThreadSource};
use rustix::fs::Dir;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::rc::Rc;
use tickline_capture::model::ThreadState;

/// This many threads keep their two files open, of the 1,024 descriptors that a table usually has.
/// The files of the others are opened for each reading.
const MOST_WITH_OPEN_FILES: usize = 400;

pub struct SystemThreads {
    listing: Dir,
    memory: Option<OwnMemory>,
    /// Wine's threads wait for each other by reading from pipes.
    is_under_wine: bool,
    /// The main thread stays in the listing after it has exited, as a zombie.
    has_main_exited: bool,
    /// Each thread with open files has a clone of this, which counts them.
    open_files: Rc<()>,
}

pub struct ThreadHandle {
    id: u32,
    schedstat: Option<File>,
    /// The kernel keeps this from a process that has made itself undumpable.
    syscall: Option<File>,
    _counted: Option<Rc<()>>,
    /// The futex that it last waited on and that was no lock.
    latest_other_futex: Option<u64>,
}

impl SystemThreads {
    /// The error completes the sentence "The threads were not watched, because…".
    pub fn new(program: &str) -> Result<Self, String> {
        if !super::has_own_descriptors() {
            return Err("the system gives the layer no table of descriptors of its own".into());
        }
        let open_listing = || {
            // In a container, /proc may be that of another namespace, where threads have other ids.
            fs::read(path_of(super::thread_id(), "schedstat"))?;
            io::Result::Ok(Dir::new(File::open("/proc/self/task")?)?)
        };
        Ok(Self {
            listing: open_listing()
                .map_err(|error| format!("/proc/self/task cannot be read: {error}"))?,
            memory: OwnMemory::open().ok(),
            is_under_wine: program.to_lowercase().ends_with(".exe"),
            has_main_exited: false,
            open_files: Rc::new(()),
        })
    }

    fn activity_in(&self, call: &BlockingCall, thread: &mut ThreadHandle) -> Activity {
        let read = |address| self.memory.as_ref()?.read(address);
        let lock = (call.futex_wait()).and_then(|it| it.lock(read, &mut thread.latest_other_futex));
        let state = match call.state() {
            _ if lock.is_some() => ThreadState::Lock,
            ThreadState::Pipe if is_on_disk(thread.id, call.arguments[0]) => ThreadState::Disk,
            ThreadState::Pipe if self.is_under_wine => ThreadState::Waiting,
            state => state,
        };
        Activity {
            state,
            lock_holder: lock.and_then(|lock| lock.holder),
            registers: Some([call.stack_pointer, call.instruction_pointer]),
        }
    }
}

impl ThreadSource for SystemThreads {
    type Handle = ThreadHandle;

    fn thread_ids(&mut self, known: usize) -> Vec<u32> {
        // A long listing is costly. The folder has a link for each thread, and two more.
        let links = known + usize::from(self.has_main_exited) + 2;
        if (self.listing.stat()).is_ok_and(|folder| folder.st_nlink as usize == links) {
            return Vec::new();
        }
        let exited = self.has_main_exited.then(super::main_thread_id);
        self.listing.rewind();
        let entries = self.listing.by_ref().map_while(Result::ok);
        let ids = entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
        ids.filter(|&id| Some(id) != exited).collect()
    }

    fn open(&self, id: u32) -> Option<ThreadHandle> {
        let has_room = Rc::strong_count(&self.open_files) <= MOST_WITH_OPEN_FILES;
        let open = |name| has_room.then(|| File::open(path_of(id, name)).ok())?;
        Some(ThreadHandle {
            id,
            schedstat: open("schedstat"),
            syscall: open("syscall"),
            _counted: has_room.then(|| self.open_files.clone()),
            latest_other_futex: None,
        })
    }

    /// The running time comes from the thread's CPU clock, which is exact. That in `schedstat` lags
    /// by up to a tick, and so by 10 ms on a kernel that ticks at 100 Hz.
    fn counters(&self, thread: &ThreadHandle, earlier: Option<Counters>) -> Option<Counters> {
        let ran_ns = cpu_time_ns(thread.id)?;
        // The other two change only when the thread gets a core.
        if let Some(unchanged) = earlier.filter(|earlier| earlier.ran_ns == ran_ns) {
            return Some(unchanged);
        }
        let mut buffer = [0; 80];
        let line = read_line(thread.id, "schedstat", &thread.schedstat, &mut buffer)?;
        let mut numbers = line.split_ascii_whitespace().skip(1);
        let mut next = || numbers.next()?.parse().ok();
        Some(Counters {
            ran_ns,
            queued_ns: next()?,
            time_slices: next()?,
        })
    }

    fn activity(&mut self, thread: &mut ThreadHandle) -> Option<Activity> {
        let mut buffer = [0; 256];
        let line = read_line(thread.id, "syscall", &thread.syscall, &mut buffer);
        if line.is_some_and(|line| line.starts_with("running")) {
            return Some(Activity::of(ThreadState::Running));
        }
        // A thread that has exited has no stack, or does not let the file be read.
        match line.and_then(BlockingCall::parse) {
            Some(call) if call.stack_pointer != 0 => Some(self.activity_in(&call, thread)),
            _ if thread.id == super::main_thread_id() && is_zombie(thread.id) => {
                self.has_main_exited = true;
                None
            }
            _ => Some(Activity::of(ThreadState::Unknown)),
        }
    }

    fn name(&self, thread: &ThreadHandle) -> Option<Vec<u8>> {
        let mut name = fs::read(path_of(thread.id, "comm")).ok()?;
        name.pop_if(|last| *last == b'\n');
        Some(name)
    }

    fn own_time_ns(&self) -> u64 {
        super::read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
    }
}

fn path_of(thread: u32, name: &str) -> String {
    format!("/proc/self/task/{thread}/{name}")
}

fn read_line<'a>(
    thread: u32,
    name: &str,
    open: &Option<File>,
    buffer: &'a mut [u8],
) -> Option<&'a str> {
    let length = match open {
        Some(file) => file.read_at(buffer, 0),
        None => File::open(path_of(thread, name)).ok()?.read_at(buffer, 0),
    };
    str::from_utf8(&buffer[..length.ok()?]).ok()
}

/// The state follows the thread's name, which may itself hold a parenthesis.
fn is_zombie(thread: u32) -> bool {
    let line = fs::read(path_of(thread, "stat")).unwrap_or_default();
    let mut parts = line.rsplit(|&byte| byte == b')');
    parts.next().is_some_and(|rest| rest.starts_with(b" Z"))
}

fn is_on_disk(thread: u32, descriptor: u64) -> bool {
    let file = fs::metadata(path_of(thread, &format!("fd/{descriptor}")));
    file.is_ok_and(|file| file.is_file() || file.file_type().is_block_device())
}

#[cfg(test)]
mod tests;
