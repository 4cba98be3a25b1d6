//! Programs that depend on the state of their process. Each prints lines `SEEN …`, which the layer
//! must not change.

use crate::scene::{self, Scene, Usage, print_outcome};
use anyhow::{Result, ensure};
use ash::vk;
use std::ffi::c_int;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::time::Duration;
use tickline_shaders::{Commands, Gpu, Instance};

/// These last long enough for the layer's threads to do all that they do.
unsafe fn slow_frames(scene: &Scene<'_>) -> Result<()> {
    for _ in 0..5 {
        scene.gpu.run(&[&scene.frame(Usage::ONE_TIME_SUBMIT)?])?;
        std::thread::sleep(Duration::from_millis(60));
    }
    Ok(())
}

unsafe fn print_open_descriptors() {
    let open =
        Vec::from_iter((0..64).filter(|&descriptor| libc::fcntl(descriptor, libc::F_GETFD) >= 0));
    println!("SEEN descriptors {open:?}");
}

/// Closes all but the standard descriptors, and opens files of its own in their place.
pub unsafe fn close_and_reuse_descriptors() -> Result<()> {
    for descriptor in 3..1024 {
        libc::close(descriptor);
    }
    for index in 0..8 {
        let _ = File::create(format!("own{index}.data"))?.into_raw_fd();
    }
    Ok(())
}

/// Returns the files that take up all that is left.
pub unsafe fn use_up_descriptors() -> Vec<File> {
    libc::setrlimit(
        libc::RLIMIT_NOFILE,
        &libc::rlimit {
            rlim_cur: 32,
            rlim_max: 32,
        },
    );
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

/// It closes, reuses and chooses descriptors, among them standard error.
pub unsafe fn reused_descriptors() -> Result<()> {
    scene::run(|scene| {
        slow_frames(scene)?;
        print_open_descriptors();
        close_and_reuse_descriptors()?;
        libc::close(libc::STDERR_FILENO);
        println!(
            "SEEN lowest free {}",
            File::create("own8.data")?.into_raw_fd()
        );
        (0..4).try_for_each(|_| slow_frames(scene))?;
        print_open_descriptors();
        Ok(())
    })?;
    let sizes = (0..9).map(|index| Ok(fs::metadata(format!("own{index}.data"))?.len()));
    println!("SEEN sizes {:?}", sizes.collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// It has no descriptor to spare from before its first submit until after its last.
pub unsafe fn no_descriptors_left() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    let files = use_up_descriptors();
    println!(
        "SEEN {:?}",
        Vec::from_iter(files.iter().map(File::as_raw_fd))
    );
    let scene = Scene::new(&gpu)?;
    slow_frames(&scene)?;
    scene.finish()
}

#[link(name = "m")]
unsafe extern "C" {
    fn feenableexcept(exceptions: c_int) -> c_int;
    fn fegetexcept() -> c_int;
    fn fesetround(mode: c_int) -> c_int;
    fn fegetround() -> c_int;
}

/// It traps invalid operations, and rounds toward zero. The
/// constants are those of x86.
pub unsafe fn floating_point_traps() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let physical = instance.physical_device(0)?;
    feenableexcept(0x01);
    fesetround(0xc00);
    let gpu = Gpu::new(&instance, physical, Default::default())?;
    for _ in 0..20 {
        gpu.run(&[Commands::once(&gpu)?.barrier().end()?])?;
        std::thread::sleep(Duration::from_millis(15));
    }
    print_outcome(&gpu)?;
    drop(gpu);
    println!(
        "SEEN traps {:#x}, rounding {:#x}",
        fegetexcept(),
        fegetround()
    );
    Ok(())
}

/// A thread that is pinned to one core makes the device. Prints the cores of each of the layer's
/// threads.
pub unsafe fn pinned_thread() -> Result<()> {
    fn cores(task: &std::path::Path) -> Option<String> {
        let status = fs::read_to_string(task.join("status")).ok()?;
        Some(
            status
                .lines()
                .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?
                .trim()
                .into(),
        )
    }
    println!(
        "PROCESS {}",
        cores("/proc/self".as_ref()).unwrap_or_default()
    );
    let pinned = || {
        let mut only = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut only);
        ensure!(
            libc::sched_setaffinity(0, size_of_val(&only), &only) == 0,
            "cannot pin the thread"
        );
        scene::run(|scene| {
            slow_frames(scene)?;
            for task in fs::read_dir("/proc/self/task")?
                .flatten()
                .map(|task| task.path())
            {
                if fs::read_to_string(task.join("comm")).is_ok_and(|name| {
                    ["gpu", "write", "ctl"]
                        .iter()
                        .any(|job| name.trim() == format!("tickline-{job}"))
                }) {
                    println!("THREAD {}", cores(&task).unwrap_or_default());
                }
            }
            Ok(())
        })
    };
    std::thread::spawn(pinned)
        .join()
        .expect("it does not panic")
}

/// Runs `work`, and prints how far below this frame it has written to the stack.
#[inline(never)]
unsafe fn print_stack_use<T>(name: &str, work: impl FnOnce() -> T) -> T {
    const PAINT: u64 = 0x5a5a_a5a5_5a5a_a5a5;
    const PAINTED_WORDS: usize = (400 << 10) / 8;
    // The painting itself needs a few frames.
    const SPARED_WORDS: usize = 128;
    let here = 0u64;
    let top = (&raw const here).cast_mut().wrapping_sub(SPARED_WORDS);
    for depth in 0..PAINTED_WORDS {
        top.wrapping_sub(depth).write_volatile(PAINT);
    }
    let result = work();
    let deepest =
        (0..PAINTED_WORDS).rfind(|&depth| top.wrapping_sub(depth).read_volatile() != PAINT);
    println!("STACK {name} {}", 8 * deepest.unwrap_or(0));
    result
}

/// Prints how much stack each stage of a program's life takes. It then makes a device on a thread
/// with musl's 128 KiB.
pub unsafe fn stack_use() -> Result<()> {
    let stages = || {
        let instance = print_stack_use("instance", || Instance::new(vk::API_VERSION_1_1))?;
        let physical = instance.physical_device(0)?;
        let gpu = print_stack_use("device", || {
            Gpu::new(&instance, physical, Default::default())
        })?;
        let scene = print_stack_use("pipelines", || Scene::new(&gpu))?;
        let frame = print_stack_use("recording", || scene.frame(Usage::ONE_TIME_SUBMIT))?;
        print_stack_use("submit", || gpu.run(&[&frame]))?;
        scene.finish()?;
        drop(frame);
        print_stack_use("destruction", || drop(gpu));
        let make_device = || Gpu::new(&instance, physical, Default::default()).map(drop);
        std::thread::scope(|threads| {
            std::thread::Builder::new()
                .stack_size(128 << 10)
                .spawn_scoped(threads, make_device)?
                .join()
                .expect("it does not panic")
        })
    };
    std::thread::spawn(stages)
        .join()
        .expect("it does not panic")
}
