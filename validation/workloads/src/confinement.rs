//! Programs that confine themselves or others, by a seccomp filter or a namespace.

use crate::argument;
use crate::scene::{self, Scene, Usage, print_outcome};
use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use std::os::unix::process::CommandExt;
use std::time::Duration;
use tickline_shaders::{Gpu, Instance};

/// Those calls get the first action, and all others the second.
unsafe fn install_filter(
    calls: &[u32],
    [listed, other]: [u32; 2],
    flags: libc::c_ulong,
) -> Result<()> {
    let rule = |code: u32, k, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut rules = vec![rule(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        rules.push(rule(libc::BPF_JMP | libc::BPF_JEQ, call, 1));
        rules.push(rule(libc::BPF_RET, listed, 0));
    }
    rules.push(rule(libc::BPF_RET, other, 0));
    let filter = libc::sock_fprog {
        len: rules.len() as u16,
        filter: rules.as_mut_ptr(),
    };
    let [on, unused]: [libc::c_ulong; 2] = [1, 0];
    ensure!(
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) == 0
            && libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &filter
            ) == 0,
        "cannot install the filter"
    );
    Ok(())
}

/// `filtered kill|refuse|only NUMBER,… PROGRAM…` runs a program that is killed for those system
/// calls, is refused them, or is killed for any other.
pub unsafe fn filtered() -> Result<()> {
    let words = Vec::from_iter(std::env::args().skip(2));
    let [kind, calls, program, arguments @ ..] = &words[..] else {
        bail!("too few arguments");
    };
    let actions = match kind.as_str() {
        "kill" => [libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_ALLOW],
        "refuse" => [
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
            libc::SECCOMP_RET_ALLOW,
        ],
        _ => [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_KILL_PROCESS],
    };
    let calls: Vec<u32> = calls.split(',').map(str::parse).collect::<Result<_, _>>()?;
    install_filter(&calls, actions, 0)?;
    Err(std::process::Command::new(program).args(arguments).exec()).context("cannot run it")
}

unsafe fn frames(scene: &Scene<'_>, count: u32) -> Result<()> {
    (0..count).try_for_each(|_| {
        std::thread::sleep(Duration::from_millis(10));
        scene.gpu.run(&[&scene.frame(Usage::ONE_TIME_SUBMIT)?])
    })
}

/// With a first argument of 1, the filter is for all threads.
unsafe fn forbid_opening() -> Result<()> {
    let calls = [
        libc::SYS_openat as u32,
        libc::SYS_socket as u32,
        #[cfg(not(target_arch = "aarch64"))]
        (libc::SYS_open as u32),
    ];
    let flags = libc::SECCOMP_FILTER_FLAG_TSYNC * argument(0, 0) as libc::c_ulong;
    install_filter(
        &calls,
        [libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_ALLOW],
        flags,
    )
}

/// After some frames it is killed for opening a file. It then starts a thread, which the layer's
/// watcher would open files for. If `AWAITED_FILE` is set, it first waits for that to be written.
pub unsafe fn filter_after_frames() -> Result<()> {
    scene::run(|scene| {
        frames(scene, 5)?;
        if let Some(file) = std::env::var_os("AWAITED_FILE") {
            while !std::fs::metadata(&file).is_ok_and(|file| file.len() > 0) {
                frames(scene, 1)?;
            }
        }
        forbid_opening()?;
        std::thread::scope(|threads| threads.spawn(|| frames(scene, 30)).join())
            .expect("it does not panic")
    })
}

/// It is killed for opening a file from before its first submit.
pub unsafe fn filter_before_work() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    forbid_opening()?;
    gpu.run(&[tickline_shaders::Commands::once(&gpu)?.barrier().end()?])?;
    print_outcome(&gpu)
}

/// It uses Vulkan, enters a user namespace, which a process with a second thread cannot do, and uses
/// Vulkan again. It prints how many threads it has after each instance.
pub unsafe fn unshare_between_instances() -> Result<()> {
    for is_first in [true, false] {
        scene::run(|scene| frames(scene, 20))?;
        if is_first {
            let user = libc::geteuid();
            let group = libc::getegid();
            ensure!(
                libc::unshare(libc::CLONE_NEWUSER) == 0,
                std::io::Error::last_os_error()
            );
            std::fs::write("/proc/self/setgroups", "deny")?;
            std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        println!("THREADS {}", std::fs::read_dir("/proc/self/task")?.count());
    }
    Ok(())
}

/// Only its main thread exits, as by `pthread_exit`, so the process lasts as long as any other does.
pub unsafe fn main_thread_exits_last() -> Result<()> {
    scene::run(|scene| frames(scene, 30))?;
    libc::syscall(libc::SYS_exit, 0);
    unreachable!("the thread has exited")
}
