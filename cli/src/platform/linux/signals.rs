//! Gives a launched program the ignored and the blocked signals that this process was started with.
//!
//! Rust's runtime ignores SIGPIPE before `main`, and its `Command` sets that back to the default.
//! The tool's own handlers would undo others. So the state is read before any of that.

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

struct Inherited {
    ignored: Vec<i32>,
    blocked: libc::sigset_t,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static READ_BEFORE_MAIN: extern "C" fn() = read_inherited;

extern "C" fn read_inherited() {
    let is_ignored = |&signal: &i32| {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: a null action changes nothing, and all zeros is a valid result if the call fails.
        unsafe {
            libc::sigaction(signal, null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction == libc::SIG_IGN
        }
    };
    let mut blocked = MaybeUninit::zeroed();
    // SAFETY: a null set changes nothing, and all zeros is the empty set.
    let blocked = unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, null(), blocked.as_mut_ptr());
        blocked.assume_init()
    };
    INHERITED.get_or_init(|| Inherited {
        ignored: (1..=libc::SIGRTMAX()).filter(is_ignored).collect(),
        blocked,
    });
}

/// A signal that was ignored from the start, as under `nohup`, must not end or interrupt this
/// process either.
pub(super) fn unless_ignored(signals: &[i32]) -> impl Iterator<Item = i32> {
    signals.iter().copied().filter(|signal| {
        INHERITED
            .get()
            .is_none_or(|inherited| !inherited.ignored.contains(signal))
    })
}

pub(super) fn unblock(signals: &[i32]) {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: all zeros is the empty set.
    unsafe {
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        libc::sigprocmask(libc::SIG_UNBLOCK, set.as_ptr(), null_mut());
    }
}

/// A request to end this process waits until the work is done, if it comes to this thread.
pub(super) fn deferring_interrupts<T>(work: impl FnOnce() -> T) -> T {
    let mut set = MaybeUninit::zeroed();
    let mut earlier = MaybeUninit::zeroed();
    // SAFETY: all zeros is the empty set.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), earlier.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the call above has filled that set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, earlier.as_ptr(), null_mut()) };
    result
}

pub fn hand_down_signals(command: &mut Command) {
    let Some(inherited) = INHERITED.get() else {
        return;
    };
    // SAFETY: both calls are safe between `fork` and `exec`, and nothing here allocates.
    unsafe {
        command.pre_exec(|| {
            for &signal in &inherited.ignored {
                libc::signal(signal, libc::SIG_IGN);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &inherited.blocked, null_mut());
            Ok(())
        });
    }
}
