//! Devices that come and go, and processes that end at awkward moments.

use crate::argument;
use crate::scene::{self, REUSABLE, Scene, Usage, print_outcome, print_resident_memory};
use anyhow::Result;
use ash::vk;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use tickline_shaders::{Commands, Gpu, Instance};

unsafe fn frames(scene: &Scene<'_>, count: u32) -> Result<()> {
    (0..count).try_for_each(|_| scene.gpu.run(&[&scene.frame(Usage::ONE_TIME_SUBMIT)?]))
}

/// Three devices on two instances take turns.
pub unsafe fn several_devices() -> Result<()> {
    let instances = [
        Instance::new(vk::API_VERSION_1_0)?,
        Instance::new(vk::API_VERSION_1_3)?,
    ];
    let device = |instance| Gpu::new(instance, instance.physical_device(0)?, Default::default());
    let gpus = [
        device(&instances[0])?,
        device(&instances[1])?,
        device(&instances[1])?,
    ];
    let scenes = gpus
        .iter()
        .map(|gpu| Scene::new(gpu))
        .collect::<Result<Vec<_>>>()?;
    scenes
        .iter()
        .cycle()
        .take(9)
        .try_for_each(|scene| frames(scene, 1))?;
    scenes.iter().try_for_each(|scene| scene.finish())
}

/// The loader unloads the layer each time. It leaves without running exit handlers.
pub unsafe fn instance_churn() -> Result<()> {
    (0..12).try_for_each(|_| scene::run(|scene| frames(scene, 1)))?;
    libc::_exit(0)
}

/// One child exits at once, and one uses Vulkan by itself, while the parent's device is in use.
#[cfg(unix)]
pub unsafe fn fork() -> Result<()> {
    scene::run(|scene| {
        frames(scene, 2)?;
        for uses_vulkan in [false, true] {
            let child = libc::fork();
            let mut status = 0;
            if child == 0 {
                if uses_vulkan {
                    // lavapipe's own exit handlers would crash on its parent's threads.
                    libc::_exit(scene::run(|scene| frames(scene, 1)).is_err().into());
                }
                libc::exit(0);
            }
            libc::waitpid(child, &mut status, 0);
            anyhow::ensure!(status == 0, "the child ended with {status:#x}");
        }
        frames(scene, 2)
    })
}

unsafe fn frames_then_exit(scene: &Scene<'_>) -> Result<()> {
    frames(scene, 5)?;
    scene.finish()?;
    std::process::exit(0)
}

pub unsafe fn exit_without_destroy() -> Result<()> {
    scene::run(|scene| frames_then_exit(scene))
}

/// The main thread never calls Vulkan, so only the exit handlers can help.
pub unsafe fn exit_from_thread() -> Result<()> {
    std::thread::spawn(|| exit_without_destroy())
        .join()
        .expect("it exits first")
}

/// Its last batch can never finish.
pub unsafe fn exit_while_held() -> Result<()> {
    scene::run_modern(|scene| {
        frames(scene, 5)?;
        scene.finish()?;
        let frame = scene.frame(REUSABLE)?;
        scene.submit_held(&[&frame], scene.timeline()?, 1)?;
        std::process::exit(0)
    })
}

/// Another thread is still submitting. The argument is how many microseconds it gets.
pub unsafe fn exit_while_submitting() -> Result<()> {
    scene::run(|scene| {
        let frame = scene.frame(REUSABLE)?;
        scene.gpu.run(&[&frame])?;
        std::thread::scope(|threads| {
            threads.spawn(|| while scene.gpu.run(&[&frame]).is_ok() {});
            std::thread::sleep(Duration::from_micros(argument(0, 1000)));
            std::process::exit(0)
        })
    })
}

/// As a C++ global's destructor would: it submits and destroys the device after the layer's own
/// exit handler has run.
pub unsafe fn destroy_in_exit_handler() -> Result<()> {
    static LATE: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);
    extern "C" fn run_late() {
        LATE.lock()
            .expect("it is not poisoned")
            .take()
            .expect("it was set")();
    }
    let instance = Box::leak(Box::new(Instance::new(vk::API_VERSION_1_1)?));
    let gpu = &*Box::leak(Box::new(Gpu::new(
        instance,
        instance.physical_device(0)?,
        Default::default(),
    )?));
    let scene = Scene::new(gpu)?;
    let frame = scene.frame(REUSABLE)?;
    gpu.run(&[&frame])?;
    *LATE.lock().expect("it is not poisoned") = Some(Box::new(move || {
        gpu.run(&[&frame]).expect("it still runs");
        print_outcome(gpu).expect("it has an outcome");
        drop(frame);
        drop(std::ptr::read(gpu));
    }));
    libc::atexit(run_late);
    Ok(())
}

/// It runs 100 dispatches in `main`, and 100 in an exit handler. With the argument 1, that handler
/// has a thread run them.
pub unsafe fn dispatches_in_exit_handler() -> Result<()> {
    static SCENE: OnceLock<Scene<'static>> = OnceLock::new();
    unsafe fn run_hundred(scene: &Scene<'_>) -> Result<()> {
        (0..100).try_for_each(|_| {
            scene
                .gpu
                .run(&[&scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?])
        })
    }
    extern "C" fn run_late() {
        let scene = SCENE.get().expect("it was set");
        // SAFETY: the device is leaked, and only one thread at a time uses it.
        let run =
            || unsafe { run_hundred(scene).and_then(|()| scene.finish()) }.expect("it still runs");
        if argument(0, 0) == 0 {
            run()
        } else {
            std::thread::spawn(run).join().expect("it does not panic")
        }
    }
    let instance = Box::leak(Box::new(Instance::new(vk::API_VERSION_1_1)?));
    let gpu = Box::leak(Box::new(Gpu::new(
        instance,
        instance.physical_device(0)?,
        Default::default(),
    )?));
    let scene = Scene::new(gpu)?;
    run_hundred(SCENE.get_or_init(|| scene))?;
    libc::atexit(run_late);
    Ok(())
}

/// The argument is how far it gets: 0 for an instance, 1 for a device.
pub unsafe fn no_work() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_0)?;
    if argument(0, 0) > 0 {
        print_outcome(&Gpu::new(
            &instance,
            instance.physical_device(0)?,
            Default::default(),
        )?)?;
    }
    Ok(())
}

/// The argument is how many submits. Prints its resident memory at each tenth.
///
/// Half of the submits are of one recording. The rest are recorded afresh, each with a label and a
/// shape of its own.
pub unsafe fn soak() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let submits = argument(0, 100_000);
        let reused = scene.dispatches(REUSABLE, 1)?;
        let mut fresh = Commands::once(gpu)?;
        let fence = gpu.fence()?;
        fresh.end()?;
        for done in (2..=submits).step_by(2) {
            fresh
                .restart(Usage::ONE_TIME_SUBMIT)?
                .label(format!("submit {done}"))
                .dispatch(scene.kernel, 1)
                .end_label()
                .end()?;
            gpu.submit(
                gpu.queues[0],
                &[&reused],
                Default::default(),
                Default::default(),
            )?;
            gpu.submit(gpu.queues[0], &[&fresh], Default::default(), fence)?;
            gpu.wait_for_fences(&[fence], true, u64::MAX)?;
            gpu.reset_fences(&[fence])?;
            if done % (submits / 10) == 0 {
                print_resident_memory()?;
            }
        }
        Ok(())
    })
}
