//! Finds out which optional calls the tool's own seccomp filter does not kill for.
//!
//! A program that `tickline run` starts inherits that filter. The tool can try the calls in a child
//! process, which the layer cannot, and tells the layer the result. So nothing is left out in a
//! container whose filter only refuses calls.

use crate::seccomp::{CallSet, Calls};
use rustix::process::{Pid, WaitOptions, waitpid};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

const VARIABLE: &str = "TICKLINE_RUN_SECCOMP";

/// The calls that a process survives while it has that many filters.
#[derive(Clone, Copy)]
pub struct Tested {
    pub filters: u32,
    pub calls: CallSet,
}

impl Tested {
    pub const NO_FILTER: Self = Self {
        filters: 0,
        calls: CallSet::ALL,
    };

    pub fn from_environment() -> Option<Self> {
        let text = std::env::var(VARIABLE).ok()?;
        let (filters, calls) = text.split_once(':')?;
        Some(Self {
            filters: filters.parse().ok()?,
            calls: calls.parse().ok()?,
        })
    }
}

/// Returns how many filters the calling thread has. Kernels before 5.9 do not tell.
pub fn filter_count() -> Option<u32> {
    let status = std::fs::read("/proc/thread-self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let count = (status.lines()).find_map(|line| line.strip_prefix("Seccomp_filters:"))?;
    count.trim().parse().ok()
}

/// Returns the variable that tells a launched program of the result, if there is a filter.
pub fn variable() -> Option<(&'static str, &'static str)> {
    static VALUE: LazyLock<Option<String>> = LazyLock::new(|| {
        let filters = filter_count().filter(|&count| count > 0)?;
        let survived = Calls::ALL.into_iter().filter(|&calls| survives(calls));
        let calls = survived.fold(CallSet::NONE, CallSet::with);
        Some(format!("{filters}:{calls}"))
    });
    Some((VARIABLE, VALUE.as_deref()?))
}

fn survives(calls: Calls) -> bool {
    // SAFETY: the child makes only system calls, and then exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: this is a process of its own, which uses nothing after these calls.
        unsafe {
            // An undumpable process leaves no core file.
            libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
            attempt(calls);
            libc::_exit(0);
        }
    }
    let wait = |child| rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
    let ended = Pid::from_raw(child.max(0)).and_then(|child| wait(child).ok()?);
    ended.is_some_and(|(_, status)| status.exit_status() == Some(0))
}

/// Makes the calls as the layer does, but on nothing, so that most of them fail.
///
/// # Safety
/// The process uses none of its descriptors afterwards.
unsafe fn attempt(calls: Calls) {
    const NO_FILE: libc::c_int = -1;
    // SAFETY: each pointer is null where the kernel checks it, or else is valid.
    unsafe {
        match calls {
            Calls::Threads => {
                libc::syscall(libc::SYS_getdents64, NO_FILE, null::<u8>(), 0);
                libc::pread(NO_FILE, null_mut(), 0, 0);
                attempt(Calls::Descriptors);
            }
            Calls::Perf => _ = libc::syscall(libc::SYS_perf_event_open, null::<u8>(), 0, -1, -1, 0),
            Calls::Control => {
                libc::socket(libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0);
                libc::bind(NO_FILE, null(), 0);
                libc::listen(NO_FILE, 0);
                libc::connect(NO_FILE, null(), 0);
                libc::accept4(NO_FILE, null_mut(), null_mut(), libc::SOCK_CLOEXEC);
                libc::setsockopt(NO_FILE, libc::SOL_SOCKET, libc::SO_RCVTIMEO, null(), 0);
                libc::recv(NO_FILE, null_mut(), 0, 0);
                libc::send(NO_FILE, null(), 0, libc::MSG_NOSIGNAL);
                libc::ppoll(null_mut(), 0, &std::mem::zeroed(), null());
                libc::mkdir(c"".as_ptr(), 0);
                libc::unlink(c"".as_ptr());
            }
            Calls::Descriptors => {
                if libc::syscall(
                    libc::SYS_close_range,
                    0,
                    u32::MAX,
                    libc::CLOSE_RANGE_UNSHARE,
                ) != 0
                {
                    libc::unshare(libc::CLONE_FILES);
                }
            }
            Calls::Scheduling => {
                libc::sched_getaffinity(0, 0, null_mut());
                libc::sched_setaffinity(0, 0, null());
                libc::sched_getscheduler(0);
                libc::sched_setscheduler(0, libc::SCHED_OTHER, null());
            }
            Calls::Cache => {
                libc::mkdir(c"".as_ptr(), 0);
                libc::unlink(c"".as_ptr());
                libc::syscall(libc::SYS_utimensat, NO_FILE, null::<u8>(), null::<u8>(), 0);
                libc::syscall(libc::SYS_getdents64, NO_FILE, null::<u8>(), 0);
            }
            // The tool has opened files under this filter already.
            Calls::Files => {}
        }
    }
}
