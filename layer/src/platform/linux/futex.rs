//! Tells a wait for a lock from any other wait on a futex.
//!
//! The kernel does not know what a futex stands for, and idle workers wait in the same call as a
//! thread that is locked out. So each kind of lock is recognised by its operation, by the value that
//! it expects, and by the words that lie around it. Whatever is in doubt counts as no lock.

use libc::{FUTEX_CLOCK_REALTIME, FUTEX_PRIVATE_FLAG};

/// The value of a mutex that has waiters, in glibc and in Rust.
const CONTENDED: u32 = 2;
/// A robust or priority-inheriting mutex holds its owner's id, below two flags.
const OWNER_BITS: u32 = (1 << 30) - 1;
const HAS_WAITERS: u32 = 1 << 31;

pub struct FutexWait {
    address: u64,
    operation: i32,
    flags: i32,
    expected: u32,
    has_timeout: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Lock {
    /// It is a thread's id if the lock names its holder, and may be any number otherwise.
    pub holder: Option<u32>,
}

impl FutexWait {
    pub fn new([address, operation, expected, timeout, ..]: [u64; 6]) -> Self {
        let flags = operation as i32 & (FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
        Self {
            address,
            operation: operation as i32 & !flags,
            flags,
            expected: expected as u32,
            has_timeout: timeout != 0,
        }
    }

    /// `read` returns the word at an address. `latest_other` is the futex that this thread was last
    /// seen to wait on without it being a lock, and is kept up to date.
    pub fn lock(
        &self,
        read: impl Fn(u64) -> Option<u32>,
        latest_other: &mut Option<u64>,
    ) -> Option<Lock> {
        let word = |index: i64| read(self.address.checked_add_signed(4 * index)?);
        let held_by = |holder| Some(Lock { holder });
        let lock = match self.operation {
            libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => {
                held_by(word(0).map(|it| it & OWNER_BITS))
            }
            libc::FUTEX_WAIT if self.expected == CONTENDED => held_by(word(2)),
            libc::FUTEX_WAIT => self.glibc_mutex(word),
            // Rust's `Condvar` waits on a counter, which passes through a mutex's value.
            libc::FUTEX_WAIT_BITSET if self.is_from_rust() => (*latest_other != Some(self.address)
                && self.is_rust_lock(word))
            .then_some(Lock { holder: None }),
            libc::FUTEX_WAIT_BITSET => self.glibc_rwlock(word).or_else(|| self.glibc_mutex(word)),
            _ => None,
        };
        if lock.is_none() && self.expected < CONTENDED {
            *latest_other = Some(self.address);
        }
        lock
    }

    /// glibc asks for the real-time clock unless it has a timeout. Mesa's fences, which expect a
    /// mutex's value, are not private.
    fn is_from_rust(&self) -> bool {
        self.flags == FUTEX_PRIVATE_FLAG && !self.has_timeout
    }

    /// An `RwLock` is a state, on which readers wait, and then a counter, on which writers do.
    fn is_rust_lock(&self, word: impl Fn(i64) -> Option<u32>) -> bool {
        const WRITE_LOCKED: u32 = (1 << 30) - 1;
        const READERS_WAITING: u32 = 1 << 30;
        const WRITERS_WAITING: u32 = 1 << 31;
        const MOST_READERS: u32 = 256;
        // A parked thread waits for a word of all ones, which is common in any memory.
        let is_held_with = |state: u32, waiters: u32| {
            state != u32::MAX
                && state & waiters != 0
                && matches!(state & WRITE_LOCKED, 1..=MOST_READERS | WRITE_LOCKED)
        };
        self.expected == CONTENDED && word(0).is_none_or(|now| now <= CONTENDED)
            || is_held_with(self.expected, READERS_WAITING)
            || self.expected != u32::MAX
                && word(-1).is_some_and(|it| is_held_with(it, WRITERS_WAITING))
    }

    /// This finds a robust mutex, and a wait with a timeout. A mutex has its futex, a count of
    /// recursions and then its owner's id.
    fn glibc_mutex(&self, word: impl Fn(i64) -> Option<u32>) -> Option<Lock> {
        let is_timed = self.expected == CONTENDED && self.has_timeout;
        let is_robust = self.expected & HAS_WAITERS != 0;
        let owner = (is_timed || is_robust).then(|| word(2))??;
        let is_owner = if is_robust {
            owner == self.expected & OWNER_BITS
        } else {
            super::threads::cpu_time_ns(owner).is_some()
        };
        (owner != 0 && is_owner).then_some(Lock {
            holder: Some(owner),
        })
    }

    /// A `pthread_rwlock_t` begins with its state, a count of writers, a futex for the change
    /// between reading and writing, a futex for the next writer, and two words of padding.
    fn glibc_rwlock(&self, word: impl Fn(i64) -> Option<u32>) -> Option<Lock> {
        const PHASE_FUTEX: i64 = 2;
        const WRITERS_FUTEX: i64 = 3;
        const WRITER_ID: i64 = if cfg!(target_arch = "x86") { 7 } else { 6 };
        const IN_WRITE_PHASE: u32 = 1;
        const HAS_WRITER: u32 = 2;
        const FUTEX_IN_USE: u32 = 2;
        if self.expected & !1 != FUTEX_IN_USE {
            return None;
        }
        [PHASE_FUTEX, WRITERS_FUTEX].into_iter().find_map(|futex| {
            let field = |index: i64| word(index - futex);
            let state = field(0)?;
            let is_rwlock = state & HAS_WRITER != 0
                && field(PHASE_FUTEX)? & !FUTEX_IN_USE == state & IN_WRITE_PHASE
                && field(WRITERS_FUTEX)? & !FUTEX_IN_USE == 1
                && [field(4)?, field(5)?] == [0, 0];
            is_rwlock.then(|| Lock {
                holder: field(WRITER_ID).filter(|&writer| writer != 0),
            })
        })
    }
}
