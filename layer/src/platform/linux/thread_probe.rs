//! Asks the kernel what the process's threads are doing. None of this stops or wakes them.

use super::OwnMemory;
use crate::platform::{Counters, Sighting};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt};
use tickline_capture::model::ThreadState;

/// What is needed to look at any of the process's threads.
pub struct Probes {
    memory: Option<OwnMemory>,
    /// Wine's threads wait for each other by reading from pipes.
    is_under_wine: bool,
}

/// The open files of one thread.
pub struct Probe {
    id: u32,
    schedstat: File,
    /// The kernel keeps this from a process that has made itself undumpable.
    syscall: Option<File>,
}

impl Probes {
    /// The error completes the sentence "The threads were not watched, because…".
    pub fn new(program: &str) -> Result<Self, String> {
        if !super::has_own_descriptors() {
            return Err("the system gives the layer no table of descriptors of its own".into());
        }
        // In a container, /proc may be that of another namespace, where threads have other ids.
        let own = format!("/proc/self/task/{}/schedstat", super::thread_id());
        fs::read(own).map_err(|error| format!("/proc/self/task cannot be read: {error}"))?;
        Ok(Self {
            memory: OwnMemory::open().ok(),
            is_under_wine: program.to_lowercase().ends_with(".exe"),
        })
    }

    pub fn thread_ids(&self) -> Vec<u32> {
        let entries = fs::read_dir("/proc/self/task")
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    pub fn open(&self, id: u32) -> io::Result<Probe> {
        let open = |name| File::open(format!("/proc/self/task/{id}/{name}"));
        Ok(Probe {
            id,
            schedstat: open("schedstat")?,
            syscall: open("syscall").ok(),
        })
    }

    pub fn sight(&self, probe: &Probe) -> Sighting {
        let mut buffer = [0; 256];
        let line = (probe.syscall.as_ref()).and_then(|file| read_line(file, &mut buffer));
        if line.is_some_and(|line| line.starts_with("running")) {
            return Sighting::of(ThreadState::Running);
        }
        let Some((call, place)) = line.and_then(Call::parse) else {
            return Sighting::of(ThreadState::Unknown);
        };
        let state = match call.state() {
            ThreadState::Pipe if is_on_disk(probe.id, call.arguments[0]) => ThreadState::Disk,
            ThreadState::Pipe if self.is_under_wine => ThreadState::Waiting,
            state => state,
        };
        let memory = self.memory.as_ref().filter(|_| state == ThreadState::Lock);
        Sighting {
            state,
            lock_holder: memory.and_then(|memory| call.lock_holder(memory)),
            place: Some(place),
        }
    }
}

impl Probe {
    /// Returns `None` once the thread has ended.
    pub fn counters(&self) -> Option<Counters> {
        let mut buffer = [0; 80];
        let mut numbers = read_line(&self.schedstat, &mut buffer)?.split_ascii_whitespace();
        let mut next = || numbers.next()?.parse().ok();
        Some(Counters {
            ran_ns: next()?,
            queued_ns: next()?,
            turns: next()?,
        })
    }

    pub fn name(&self) -> Option<Vec<u8>> {
        let mut name = fs::read(format!("/proc/self/task/{}/comm", self.id)).ok()?;
        name.pop_if(|last| *last == b'\n');
        Some(name)
    }
}

fn read_line<'a>(file: &File, buffer: &'a mut [u8]) -> Option<&'a str> {
    let length = file.read_at(buffer, 0).ok()?;
    str::from_utf8(&buffer[..length]).ok()
}

fn is_on_disk(thread: u32, descriptor: u64) -> bool {
    let file = fs::metadata(format!("/proc/self/task/{thread}/fd/{descriptor}"));
    file.is_ok_and(|file| file.is_file() || file.file_type().is_block_device())
}

/// The system call that a thread is blocked in.
struct Call {
    /// This is -1 outside any call.
    number: libc::c_long,
    arguments: [u64; 6],
}

const FUTEX_FLAGS: i32 = libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME;

impl Call {
    /// Also returns the stack pointer and the instruction pointer, which end the line.
    fn parse(line: &str) -> Option<(Self, [u64; 2])> {
        let mut words = line.split_ascii_whitespace();
        let number = words.next()?.parse().ok()?;
        let hexadecimal = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let values: smallvec::SmallVec<[u64; 8]> = words.map(hexadecimal).collect::<Option<_>>()?;
        let (arguments, &place) = values.split_last_chunk()?;
        let arguments = arguments.try_into().unwrap_or_default();
        Some((Self { number, arguments }, place))
    }

    /// A read or a write is `Pipe` here, whatever its descriptor is.
    fn state(&self) -> ThreadState {
        use super::system_calls as calls;
        let is = |numbers: &[libc::c_long]| numbers.contains(&self.number);
        if is(calls::FUTEX) {
            self.state_in_futex()
        } else if is(calls::SLEEP)
            || is(calls::SELECT) && self.arguments[0] as u32 == 0
            || is(calls::POLL) && self.arguments[1] as u32 == 0
        {
            ThreadState::Sleeping
        } else if is(calls::READ_OR_WRITE) {
            ThreadState::Pipe
        } else if is(calls::ON_FILES) || self.number == -1 {
            ThreadState::Disk
        } else if is(calls::LOCK_FILE) {
            ThreadState::Lock
        } else if is(calls::WAIT_FOR_THREADS) {
            ThreadState::Waiting
        } else {
            ThreadState::Events
        }
    }

    /// The C library's mutexes wait for the value 2 with the plain operation. Its condition
    /// variables, and most other code's fences and locks alike, use the one with a set of bits.
    fn state_in_futex(&self) -> ThreadState {
        match (self.futex_operation(), self.arguments[2] as u32) {
            (libc::FUTEX_WAIT, 2) | (libc::FUTEX_LOCK_PI, _) => ThreadState::Lock,
            _ => ThreadState::Waiting,
        }
    }

    fn futex_operation(&self) -> i32 {
        self.arguments[1] as i32 & !FUTEX_FLAGS
    }

    /// A mutex of glibc's has its word, a count and then its owner's id.
    fn lock_holder(&self, memory: &OwnMemory) -> Option<u32> {
        const OWNER_IN_MUTEX: u64 = 8;
        const OWNER_BITS: u32 = (1 << 30) - 1;
        let word = self.arguments[0];
        match self.futex_operation() {
            _ if !super::system_calls::FUTEX.contains(&self.number) => None,
            libc::FUTEX_LOCK_PI => Some(memory.read::<u32>(word)? & OWNER_BITS),
            _ => memory.read(word.checked_add(OWNER_IN_MUTEX)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_apart_by_their_arguments() {
        let state = |number: libc::c_long, [first, second, third]: [u64; 3]| {
            let line =
                format!("{number} {first:#x} {second:#x} {third:#x} 0x0 0x0 0x0 0x7ff0 0x400\n");
            let (call, place) = Call::parse(&line).unwrap();
            assert_eq!(place, [0x7ff0, 0x400]);
            call.state()
        };
        assert_eq!(state(libc::SYS_futex, [16, 0x80, 2]), ThreadState::Lock);
        assert_eq!(state(libc::SYS_futex, [16, 0x189, 2]), ThreadState::Waiting);
        assert_eq!(state(libc::SYS_pselect6, [0, 0, 0]), ThreadState::Sleeping);
        assert_eq!(state(libc::SYS_pselect6, [4, 16, 0]), ThreadState::Events);
        assert_eq!(state(libc::SYS_ppoll, [16, 0, 0]), ThreadState::Sleeping);
        assert_eq!(state(libc::SYS_fsync, [3, 0, 0]), ThreadState::Disk);
        let (page_fault, _) = Call::parse("-1 0x7ff0 0x400\n").unwrap();
        assert_eq!(page_fault.state(), ThreadState::Disk);
    }
}
