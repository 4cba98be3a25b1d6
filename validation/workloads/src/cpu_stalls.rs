//! Programs with even frames, and stalls on the CPU in frames 30, 60 and so on. Each prints the
//! numbers of those frames in lines `STALL …`.

use crate::scene::{self, REUSABLE};
use anyhow::{Result, ensure};
use std::ffi::CString;
use std::sync::{Mutex, RwLock, mpsc};
use std::thread::{Builder, sleep};
use std::time::Duration;

const FRAMES_APART: usize = 30;
const PACE: Duration = Duration::from_millis(5);
const STALL: Duration = Duration::from_millis(400);

unsafe fn with_stalls(stalls: usize, mut stall: impl FnMut(usize) -> Result<()>) -> Result<()> {
    scene::run(|scene| {
        let commands = scene.dispatches(REUSABLE, 1)?;
        for frame in 1..stalls * FRAMES_APART + 10 {
            if frame % FRAMES_APART == 0 {
                println!("STALL {frame}");
                stall(frame / FRAMES_APART - 1)?;
            }
            sleep(PACE);
            scene.gpu.run(&[&commands])?;
        }
        Ok(())
    })
}

/// Its main thread exits, and 450 idle threads are older than the thread "game", which sleeps once.
pub unsafe fn stall_in_a_crowd() -> Result<()> {
    for _ in 0..450 {
        Builder::new().stack_size(64 << 10).spawn(|| {
            loop {
                std::thread::park()
            }
        })?;
    }
    Builder::new().name("game".into()).spawn(|| {
        let outcome = with_stalls(1, |_| {
            sleep(STALL);
            Ok(())
        });
        std::process::exit(outcome.is_err().into())
    })?;
    libc::syscall(libc::SYS_exit, 0);
    unreachable!("the thread has exited")
}

/// Calls `wait` while the thread "loader" holds what `take` returns.
fn while_held<G>(take: impl FnOnce() -> G + Send, wait: impl FnOnce()) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|threads| {
        Builder::new()
            .name("loader".into())
            .spawn_scoped(threads, move || {
                let _held = take();
                let _ = sender.send(());
                sleep(STALL);
            })?;
        receiver.recv()?;
        wait();
        Ok(())
    })
}

/// It waits for a `Mutex`, for an `RwLock` and for a `pthread_rwlock_t`.
pub unsafe fn stalls_on_locks() -> Result<()> {
    static MUTEX: Mutex<()> = Mutex::new(());
    static RWLOCK: RwLock<()> = RwLock::new(());
    static mut PTHREAD: libc::pthread_rwlock_t = libc::PTHREAD_RWLOCK_INITIALIZER;
    struct PthreadGuard;
    impl Drop for PthreadGuard {
        fn drop(&mut self) {
            // SAFETY: this thread has taken the lock.
            unsafe { libc::pthread_rwlock_unlock(&raw mut PTHREAD) };
        }
    }
    let take_pthread = || {
        libc::pthread_rwlock_wrlock(&raw mut PTHREAD);
        PthreadGuard
    };
    with_stalls(3, |stall| match stall {
        0 => while_held(|| MUTEX.lock(), || drop(MUTEX.lock())),
        1 => while_held(|| RWLOCK.write(), || drop(RWLOCK.read())),
        _ => while_held(take_pthread, || drop(take_pthread())),
    })
}

/// Each stall loads the next of the libraries that its arguments name, calls its `update`, and
/// unloads it. It prints that function's addresses in lines `UPDATE …`.
pub unsafe fn stalls_in_plugins() -> Result<()> {
    let paths = Vec::from_iter(std::env::args().skip(2));
    with_stalls(paths.len(), |stall| {
        let plugin = libc::dlopen(CString::new(&*paths[stall])?.as_ptr(), libc::RTLD_NOW);
        ensure!(!plugin.is_null(), "cannot load {}", paths[stall]);
        let update = libc::dlsym(plugin, c"update".as_ptr());
        println!("UPDATE {update:?}");
        std::mem::transmute::<*mut libc::c_void, extern "C" fn(u32)>(update)(
            STALL.as_micros() as u32
        );
        libc::dlclose(plugin);
        Ok(())
    })
}
