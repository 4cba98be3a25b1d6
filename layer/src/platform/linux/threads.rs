//! Starts the layer's threads, free of whatever the program has set up for its own.

use super::seccomp;
use crate::platform::{Descriptors, within_address_space};
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI32, Ordering};
use tickline_control::seccomp::Calls;

/// The driver runs on these threads too, and the program's thread-local data comes out of this.
/// Only what is used takes memory.
const STACK_BYTES: usize = within_address_space(8 << 20);

thread_local!(static HAS_OWN_DESCRIPTORS: Cell<bool> = const { Cell::new(false) });

/// Such a thread has no standard error, and neither have the threads that it starts.
pub fn has_own_descriptors() -> bool {
    HAS_OWN_DESCRIPTORS.get()
}

/// One of the layer's threads. It runs on by itself if this is dropped.
pub struct Thread {
    id: libc::pthread_t,
}

// SAFETY: a thread's id may be used from any thread. It is a pointer in some C libraries, but is
// never followed here.
unsafe impl Send for Thread {}

impl Thread {
    pub fn join(mut self) {
        // SAFETY: the thread has been neither joined nor detached, and the zero that is left keeps
        // the drop from doing so.
        unsafe {
            libc::pthread_join(
                std::mem::replace(&mut self.id, 0 as libc::pthread_t),
                std::ptr::null_mut(),
            )
        };
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if self.id != 0 as libc::pthread_t {
            // SAFETY: the thread has not been joined, and this is the only handle to it.
            unsafe { libc::pthread_detach(self.id) };
        }
    }
}

type Work = Box<dyn FnOnce() + Send>;

/// This does not use the standard library's threads, which take the dynamic loader's lock as they
/// start. A program holds that lock while it makes a device in a library's constructor.
pub fn spawn(
    name: &'static CStr,
    descriptors: Descriptors,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    let whole_life = move || {
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        if descriptors == Descriptors::Own && seccomp::allows(Calls::Descriptors) {
            HAS_OWN_DESCRIPTORS.set(leave_descriptor_table());
        }
        if seccomp::allows(Calls::Scheduling) {
            leave_creators_scheduling();
        }
        let _ = catch_unwind(AssertUnwindSafe(work));
    };
    // A thread inherits both of these, so it has them from its first instruction.
    let id = with_signals_blocked(|| with_default_floats(|| create_thread(Box::new(whole_life))))?;
    remember(id);
    Ok(Thread { id })
}

/// The CPU clocks of the threads that the layer has started, or 0. A thread's clock can be read
/// for as long as the kernel counts that thread as part of this process, which is a little longer
/// than `pthread_join` waits. In a forked child none of them can be read.
static CLOCKS: [AtomicI32; 256] = [const { AtomicI32::new(0) }; 256];

fn remember(thread: libc::pthread_t) {
    let mut clock = 0;
    // SAFETY: the thread has been neither joined nor detached.
    if unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } == 0 {
        let if_free = |old| (!is_running(old)).then_some(clock);
        let take =
            |slot: &AtomicI32| slot.fetch_update(Ordering::SeqCst, Ordering::SeqCst, if_free);
        CLOCKS.iter().any(|slot| take(slot).is_ok());
    }
}

fn is_running(clock: libc::clockid_t) -> bool {
    clock != 0 && read_cpu_clock(clock).is_some()
}

/// Whether the process still has any thread of the layer's.
pub fn has_threads() -> bool {
    (CLOCKS.iter()).any(|clock| is_running(clock.load(Ordering::SeqCst)))
}

/// Returns how long a thread has run, or `None` if this process has no thread with that id.
pub(super) fn cpu_time_ns(thread: u32) -> Option<u64> {
    // The kernel's id for that clock has the thread's id, inverted, above these three bits.
    const SCHEDULER_TIME_OF_THREAD: i32 = 0b110;
    const MOST_THREAD_ID: u32 = 1 << 22;
    let is_valid = (1..=MOST_THREAD_ID).contains(&thread);
    is_valid.then(|| read_cpu_clock(!(thread as i32) << 3 | SCHEDULER_TIME_OF_THREAD))?
}

fn read_cpu_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: any clock may be asked for, and on success the call has filled `time`.
    let time = unsafe {
        (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
    };
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

fn create_thread(work: Work) -> io::Result<libc::pthread_t> {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: `create_thread` leaked this box for this one thread.
        let work = unsafe { Box::from_raw(work.cast::<Work>()) };
        work();
        std::ptr::null_mut()
    }
    let work = Box::into_raw(Box::new(work));
    let mut id = MaybeUninit::uninit();
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the attributes are initialised before their use. On success the call has filled `id`
    // and the thread owns the box, and on failure nothing else has it.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
        let error = libc::pthread_create(id.as_mut_ptr(), attributes.as_ptr(), start, work.cast());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if error != 0 {
            drop(Box::from_raw(work));
            return Err(io::Error::from_raw_os_error(error));
        }
        Ok(id.assume_init())
    }
}

/// The program's handlers must never run on the layer's threads. And a write to a broken pipe, or
/// past a limit on file size, has to be an error there and not the end of the process.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let mut all = MaybeUninit::uninit();
    let mut previous = MaybeUninit::uninit();
    // SAFETY: `sigfillset` fills `all` before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        // These are the thread's own doing, and tools that watch mapped memory depend on handling
        // them.
        for own in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGFPE,
            libc::SIGILL,
            libc::SIGSYS,
        ] {
            libc::sigdelset(all.as_mut_ptr(), own);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the call above has filled `previous`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), std::ptr::null_mut()) };
    result
}

/// This has room for the `fenv_t` of each architecture.
type FloatEnvironment = [u64; 8];

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(saved: *mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> c_int;
}

/// Runs `work` with no floating-point traps and with rounding to nearest, and then puts back the
/// thread's own modes and flags. All of the layer's arithmetic on a thread of the program's goes
/// through here.
#[inline(never)]
pub fn with_default_floats<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(FloatEnvironment);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: `fegetenv` has filled it.
            unsafe { fesetenv(&self.0) };
        }
    }
    // Both glibc and musl spell `FE_DFL_ENV` as the address -1.
    const DEFAULT: *const FloatEnvironment = std::ptr::without_provenance(usize::MAX);
    let mut saved = Restore([0; 8]);
    // SAFETY: the buffer is large enough, and the default environment is the one that Rust's code
    // assumes.
    unsafe {
        fegetenv(&mut saved.0);
        fesetenv(DEFAULT);
    }
    // The compiler does not know that arithmetic depends on those calls, and must not move any
    // across them.
    std::hint::black_box(std::hint::black_box(work)())
}

/// Gives the calling thread a table that has none of the program's files. Returns false where the
/// system allows none.
fn leave_descriptor_table() -> bool {
    // SAFETY: the descriptors are closed only in the thread's new table, and this thread has used
    // none of them.
    let has_left = unsafe {
        libc::syscall(
            libc::SYS_close_range,
            0,
            u32::MAX,
            libc::CLOSE_RANGE_UNSHARE,
        )
    } == 0
        || copy_and_empty_descriptor_table();
    if has_left {
        // The C library writes its last words to descriptor 2, so the first three must not become
        // captures. A path is the plainest of descriptors. QEMU keeps one table of the special
        // kinds for all threads, and would check the program's own output against it.
        for _ in 0..3 {
            // SAFETY: the path is a C string.
            unsafe { libc::open(c"/".as_ptr(), libc::O_PATH) };
        }
    }
    has_left
}

/// This is for kernels before 5.9, which lack `close_range`.
fn copy_and_empty_descriptor_table() -> bool {
    // SAFETY: the call takes no pointer, and affects this thread alone.
    if unsafe { libc::unshare(libc::CLONE_FILES) } != 0 {
        return false;
    }
    // The table may be full, and listing it takes a descriptor.
    // SAFETY: this thread has its own copy now, and has used none of them.
    unsafe { libc::close(0) };
    let entries = std::fs::read_dir("/proc/thread-self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let open = Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()));
    for descriptor in open {
        // SAFETY: the listing has been closed, so nothing on this thread owns any of them.
        unsafe { libc::close(descriptor) };
    }
    true
}

/// A render thread may be pinned to one core, or have a real-time priority. A thread that it starts
/// would compete with it there, so this takes the cores of the process's main thread, and the
/// ordinary policy.
fn leave_creators_scheduling() {
    let mut cores = MaybeUninit::<libc::cpu_set_t>::zeroed();
    let size = size_of_val(&cores);
    let ordinary = MaybeUninit::<libc::sched_param>::zeroed();
    // SAFETY: the set has that size, and all zeros is the parameter of the ordinary policy. Id 0 is
    // the calling thread.
    unsafe {
        if libc::sched_getaffinity(libc::getpid(), size, cores.as_mut_ptr()) == 0 {
            libc::sched_setaffinity(0, size, cores.as_ptr());
        }
        if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&libc::sched_getscheduler(0)) {
            libc::sched_setscheduler(0, libc::SCHED_OTHER, ordinary.as_ptr());
        }
    }
}
