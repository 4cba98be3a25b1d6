//! A program that a test steers through standard input. It prints `ok` when it is ready, and after
//! each line:
//!
//! - `frames N`: runs one recording, made at the start, N times;
//! - `hold N`: submits it N times behind a semaphore, and `release` lets those run;
//! - `open NAME` and `close`: a frame that only begins or ends a label;
//! - `record`: records a one-time frame, and `submit` runs the oldest of those;
//! - `afresh N`: records one command buffer without the one-time flag and runs it, N times, and
//!   `again` runs it unchanged;
//! - `keep`: records such a frame into a new command buffer, and `kept` runs that;
//! - `steps N`: runs N frames of six dispatches and four draws, each under a label of its own;
//! - `stream`: runs frames for ever, and prints the time at which each had finished;
//! - `await-input`: waits as a window does that has nothing to draw;
//! - `save-ring`, through the layer's own function;
//! - `close-descriptors` and `use-up-descriptors`;
//! - `exit`, which destroys nothing first, `exit-elsewhere` on another thread, and `abort`.
//!
//! Its first frame, and its last when the input ends, are the scene's own.

use crate::scene::{self, REUSABLE, Scene, Usage};
use anyhow::{Context, Result, bail};
use std::time::Duration;
use tickline_shaders::{Commands, now_ns};

pub unsafe fn scripted() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let frame = scene.frame(Usage::SIMULTANEOUS_USE)?;
        let timeline = scene.timeline()?;
        let mut next_release = 1;
        let mut recorded = Vec::new();
        let mut flagless = scene.dispatches(REUSABLE, 0)?;
        let mut kept = None;
        println!("ok");
        for line in std::io::stdin().lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["frames", count] => {
                    (0..count.parse()?).try_for_each(|_: u32| gpu.run(&[&frame]))?
                }
                ["hold", count] => (0..count.parse()?)
                    .try_for_each(|_: u32| scene.submit_held(&[&frame], timeline, next_release))?,
                ["release"] => {
                    next_release = scene
                        .release(timeline, next_release)
                        .map(|()| next_release + 1)?
                }
                ["open", name] => gpu.run(&[Commands::once(gpu)?.label(name).end()?])?,
                ["close"] => gpu.run(&[Commands::once(gpu)?.end_label().end()?])?,
                ["record"] => recorded.push(scene.frame(Usage::ONE_TIME_SUBMIT)?),
                ["submit"] => gpu.run(&[&recorded.remove(0)])?,
                ["afresh", count] => (0..count.parse()?).try_for_each(|_: u32| {
                    gpu.run(&[flagless
                        .restart(REUSABLE)?
                        .dispatch(scene.kernel, 1)
                        .end()?])
                })?,
                ["again"] => gpu.run(&[&flagless])?,
                ["keep"] => kept = Some(scene.frame(REUSABLE)?),
                ["kept"] => gpu.run(&Vec::from_iter(&kept))?,
                ["steps", count] => (0..count.parse()?).try_for_each(|_: u32| run_steps(scene))?,
                ["stream"] => loop {
                    gpu.run(&[&frame])?;
                    println!("{}", now_ns());
                    std::thread::sleep(Duration::from_millis(2));
                },
                ["save-ring"] => {
                    let save: Option<unsafe extern "system" fn(ash::vk::Device)> =
                        scene::device_function(gpu, c"vkSaveRingTICKLINE");
                    save.context("there is no layer")?(gpu.handle())
                }
                ["exit"] => {
                    scene.finish()?;
                    std::process::exit(0)
                }
                #[cfg(unix)]
                ["close-descriptors"] => crate::process_state::close_and_reuse_descriptors()?,
                #[cfg(unix)]
                ["use-up-descriptors"] => {
                    std::mem::forget(crate::process_state::use_up_descriptors())
                }
                #[cfg(unix)]
                ["await-input"] => {
                    let mut input = libc::pollfd {
                        fd: libc::STDIN_FILENO,
                        events: libc::POLLIN,
                        revents: 0,
                    };
                    libc::poll(&mut input, 1, -1);
                }
                ["exit-elsewhere"] => drop(std::thread::spawn(|| std::process::exit(3)).join()),
                ["abort"] => std::process::abort(),
                ref other => bail!("{other:?} is no command"),
            }
            println!("ok");
        }
        Ok(())
    })
}

/// Each dispatch has as many workgroups as its step's number.
unsafe fn run_steps(scene: &Scene<'_>) -> Result<()> {
    let mut commands = Commands::once(scene.gpu)?;
    commands.label("steps");
    for step in 1..=6 {
        commands
            .label(format!("step {step}"))
            .dispatch(scene.kernel, step)
            .end_label();
    }
    commands
        .begin_pass(&scene.pass)
        .bind_painter(scene.painter, &scene.target, 1.0);
    for step in 7..=10 {
        commands
            .label(format!("step {step}"))
            .draw_again(1)
            .end_label();
    }
    scene
        .gpu
        .run(&[commands.end_pass().end_label().barrier().end()?])
}
