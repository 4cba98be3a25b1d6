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
//! - `stream`: runs frames for ever, and prints the time at which each had finished;
//! - `close-descriptors` and `use-up-descriptors`;
//! - `exit`, which destroys nothing first, and `abort`.
//!
//! Its first frame, and its last when the input ends, are the scene's own.

use crate::scene::{self, REUSABLE, Usage};
use anyhow::{Result, bail};
use std::time::Duration;
use tickline_shaders::{Commands, now_ns};

pub unsafe fn scripted() -> Result<()> {
    scene::run_modern(|scene| {
        let (gpu, frame, timeline) = (
            scene.gpu,
            scene.frame(Usage::SIMULTANEOUS_USE)?,
            scene.timeline()?,
        );
        let (mut next_release, mut recorded) = (1, Vec::new());
        let (mut flagless, mut kept) = (scene.dispatches(REUSABLE, 0)?, None);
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
                ["stream"] => loop {
                    gpu.run(&[&frame])?;
                    println!("{}", now_ns());
                    std::thread::sleep(Duration::from_millis(2));
                },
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
                ["abort"] => std::process::abort(),
                ref other => bail!("{other:?} is no command"),
            }
            println!("ok");
        }
        Ok(())
    })
}
