//! Real threads, blocked in the real locks of Rust and of the C library.

use super::*;
use crate::platform::thread_id;
use ThreadState::{Lock, Waiting};
use std::cell::UnsafeCell;
use std::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};

fn source() -> SystemThreads {
    SystemThreads {
        listing: Dir::new(File::open("/proc/self/task").unwrap()).unwrap(),
        memory: OwnMemory::open().ok(),
        is_under_wine: false,
        has_main_exited: false,
        open_files: Rc::new(()),
    }
}

fn once_blocked(source: &mut SystemThreads, thread: &mut ThreadHandle) -> Activity {
    loop {
        let activity = source.activity(thread).unwrap();
        if matches!(activity.state, Lock | Waiting) {
            return activity;
        }
        std::thread::yield_now();
    }
}

/// Returns the state of a thread that is blocked in `block`, and whether the calling thread is
/// named as the holder.
fn blocked_in(block: impl FnOnce() + Send, release: impl FnOnce()) -> (ThreadState, bool) {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sender.send(thread_id()).unwrap();
            block();
        });
        // A blocking receive would have the sender take a lock to wake this thread.
        let id = std::iter::repeat_with(|| receiver.try_recv()).find_map(Result::ok);
        let mut source = source();
        let mut thread = source.open(id.unwrap()).unwrap();
        let activity = once_blocked(&mut source, &mut thread);
        release();
        (activity.state, activity.lock_holder == Some(thread_id()))
    })
}

#[test]
fn rusts_locks_are_locks() {
    let mutex = Mutex::new(());
    let held = mutex.lock();
    assert_eq!(
        blocked_in(|| drop(mutex.lock()), || drop(held)),
        (Lock, false)
    );
    let lock = RwLock::new(());
    let held = lock.write();
    assert_eq!(
        blocked_in(|| drop(lock.read()), || drop(held)),
        (Lock, false)
    );
    let held = lock.write();
    assert_eq!(
        blocked_in(|| drop(lock.write()), || drop(held)),
        (Lock, false)
    );
    let held = lock.read();
    assert_eq!(
        blocked_in(|| drop(lock.write()), || drop(held)),
        (Lock, false)
    );
}

/// An object of the C library's, which does its own synchronization.
struct Foreign<T>(UnsafeCell<T>);

// SAFETY: it is only handed to the C library's functions, which are made for several threads.
unsafe impl<T> Sync for Foreign<T> {}

impl<T> Foreign<T> {
    fn call(&self, function: unsafe extern "C" fn(*mut T) -> libc::c_int) {
        // SAFETY: the tests initialise each object, and unlock only what the thread has locked.
        assert_eq!(unsafe { function(self.0.get()) }, 0);
    }
}

#[test]
fn the_c_librarys_locks_are_locks_with_their_writer() {
    use libc::{pthread_rwlock_rdlock as read, pthread_rwlock_wrlock as write};
    let lock = Foreign(libc::PTHREAD_RWLOCK_INITIALIZER.into());
    let unlock = || lock.call(libc::pthread_rwlock_unlock);
    for (held, wanted, is_holder_named) in [
        (
            write as unsafe extern "C" fn(_) -> _,
            read as unsafe extern "C" fn(_) -> _,
            true,
        ),
        (write, write, true),
        (read, write, false),
    ] {
        lock.call(held);
        let block = || {
            lock.call(wanted);
            unlock();
        };
        assert_eq!(blocked_in(block, unlock), (Lock, is_holder_named));
    }

    unsafe extern "C" fn lock_with_timeout(mutex: *mut libc::pthread_mutex_t) -> libc::c_int {
        let never = libc::timespec {
            tv_sec: libc::time_t::MAX,
            tv_nsec: 0,
        };
        // SAFETY: the caller passes an initialised mutex.
        unsafe { libc::pthread_mutex_timedlock(mutex, &never) }
    }
    let mutex = Foreign(libc::PTHREAD_MUTEX_INITIALIZER.into());
    let unlock = || mutex.call(libc::pthread_mutex_unlock);
    for wanted in [libc::pthread_mutex_lock, lock_with_timeout] {
        mutex.call(libc::pthread_mutex_lock);
        let block = || {
            mutex.call(wanted);
            unlock();
        };
        assert_eq!(blocked_in(block, unlock), (Lock, true));
    }
}

#[test]
fn an_idle_worker_waits_for_no_lock() {
    let (sender, receiver) = mpsc::channel();
    let receive = move || receiver.recv().unwrap();
    assert_eq!(blocked_in(receive, || sender.send(()).unwrap()).0, Waiting);
    // SAFETY: all zeros is a valid `sem_t`, and in glibc one with nothing to take.
    let semaphore = Foreign(unsafe { std::mem::zeroed::<libc::sem_t>() }.into());
    let post = || semaphore.call(libc::sem_post);
    assert_eq!(
        blocked_in(|| semaphore.call(libc::sem_wait), post).0,
        Waiting
    );
}

/// The counter of Rust's `Condvar` has a contended mutex's value in the third round.
#[test]
fn a_condition_variable_is_no_lock_in_any_round() {
    const ROUNDS: u32 = 5;
    let progress = Mutex::new((0, 0));
    let changed = Condvar::new();
    let mut source = source();
    let mut thread = None;
    let states = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut progress = progress.lock().unwrap();
            for round in 1..=ROUNDS {
                *progress = (round, thread_id());
                progress = changed.wait(progress).unwrap();
            }
        });
        Vec::from_iter((1..=ROUNDS).map(|round| {
            let polls = std::iter::repeat_with(|| progress.try_lock().map(|it| *it));
            let (_, id) = polls.flatten().find(|it| it.0 == round).unwrap();
            let thread = thread.get_or_insert_with(|| source.open(id).unwrap());
            let state = once_blocked(&mut source, thread).state;
            changed.notify_one();
            state
        }))
    });
    assert_eq!(states, [Waiting; ROUNDS as usize]);
}

/// The kernel's other count of it changes only at a tick or a switch of threads.
#[test]
fn the_running_time_does_not_lag_by_a_tick() {
    let source = source();
    let thread = source.open(thread_id()).unwrap();
    let mut earlier = source.counters(&thread, None).unwrap();
    for _ in 0..100 {
        let later = source.counters(&thread, Some(earlier)).unwrap();
        assert!(later.ran_ns > earlier.ran_ns);
        earlier = later;
    }
}

#[test]
fn threads_beyond_those_with_open_files_are_read_too() {
    let mut source = source();
    let _taken = vec![source.open_files.clone(); MOST_WITH_OPEN_FILES];
    let done = Barrier::new(2);
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sender.send(thread_id()).unwrap();
            done.wait();
        });
        let id = receiver.recv().unwrap();
        let mut thread = source.open(id).unwrap();
        once_blocked(&mut source, &mut thread);
        let counters = source.counters(&thread, None);
        let is_listed = source.thread_ids(0).contains(&id);
        done.wait();
        assert!(is_listed && thread.syscall.is_none() && counters.unwrap().time_slices > 0);
    });
}
