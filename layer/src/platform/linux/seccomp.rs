//! Keeps the layer from system calls that a seccomp filter might kill the process for.
//!
//! A process can tell that a thread has a filter, but not what the filter does. So under one the
//! layer makes an optional call only if the user or `tickline run` has vouched for it.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use tickline_control::platform::seccomp::{Tested, filter_count};
use tickline_control::seccomp::{CallSet, Calls};

/// These hold sets of calls: those that are safe under any filter, those that are safe under the
/// filter that an instance was made under, and those that the layer has done without.
static ALLOWED: AtomicU8 = AtomicU8::new(0);
static ALLOWED_BY_FIRST_FILTER: AtomicU8 = AtomicU8::new(0);
static LEFT_OUT: AtomicU8 = AtomicU8::new(0);
static FIRST_FILTER: AtomicU8 = AtomicU8::new(Confinement::None as u8);

/// What a thread can find out about its filters without opening a file. An unprivileged program has
/// to give up new privileges before it installs a filter, which shows one that is put on top of a
/// container's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Confinement {
    None,
    Filtered,
    FilteredWithoutNewPrivileges,
}

impl Confinement {
    fn of_this_thread() -> Self {
        const UNUSED: libc::c_ulong = 0;
        // SAFETY: these two operations take no pointer and change nothing.
        let ask = |operation| unsafe { libc::prctl(operation, UNUSED, UNUSED, UNUSED, UNUSED) };
        let mode = ask(libc::PR_GET_SECCOMP);
        // A kernel without seccomp does not know the operation. Any other error is a filter's.
        let is_unknown = || std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL);
        if mode == 0 || mode < 0 && is_unknown() {
            Self::None
        } else if ask(libc::PR_GET_NO_NEW_PRIVS) == 1 {
            Self::FilteredWithoutNewPrivileges
        } else {
            Self::Filtered
        }
    }
}

/// The program is in `vkCreateInstance`, where the loader has just opened files under whatever
/// filter the thread has.
pub fn note_new_instance() {
    let confinement = Confinement::of_this_thread();
    if confinement == Confinement::None {
        return;
    }
    let files = CallSet::NONE.with(Calls::Files);
    ALLOWED_BY_FIRST_FILTER.fetch_or(files.bits(), SeqCst);
    FIRST_FILTER.store(confinement as u8, SeqCst);
    let tested = Tested::from_environment().unwrap_or(Tested::NO_FILTER);
    // Filters are only ever added, so the same number of them means the same ones.
    let is_tested = filter_count().is_some_and(|count| count <= tested.filters + proton_filters());
    let vouched = if is_tested {
        tested.calls
    } else {
        CallSet::NONE
    };
    ALLOWED_BY_FIRST_FILTER.store(vouched.with(Calls::Files).bits(), SeqCst);
}

/// Proton gives each game a filter that only traps the system calls made from Windows code.
fn proton_filters() -> u32 {
    let is_windows_program = super::program_name().to_lowercase().ends_with(".exe");
    (is_windows_program && std::env::var_os("STEAM_COMPAT_DATA_PATH").is_some()).into()
}

/// From now on those calls are made under any filter.
pub fn allow(calls: CallSet) {
    ALLOWED.fetch_or(calls.bits(), SeqCst);
}

/// Whether the calling thread may make those calls now.
pub fn has_leave_for(calls: Calls) -> bool {
    let is_in = |set: &AtomicU8| CallSet::from_bits(set.load(SeqCst)).contains(calls);
    is_in(&ALLOWED)
        || match Confinement::of_this_thread() {
            Confinement::None => true,
            filter => filter as u8 == FIRST_FILTER.load(SeqCst) && is_in(&ALLOWED_BY_FIRST_FILTER),
        }
}

/// This is the same, and calls that it may not make count as left out.
pub fn allows(calls: Calls) -> bool {
    let is_allowed = has_leave_for(calls);
    if !is_allowed {
        LEFT_OUT.fetch_or(CallSet::NONE.with(calls).bits(), SeqCst);
    }
    is_allowed
}

pub fn left_out() -> CallSet {
    CallSet::from_bits(LEFT_OUT.load(SeqCst))
}
