//! A program that a test steers through standard input. It prints `ok` when it is ready, and after each line:
//!
//! - `frames N`: runs one recording, made at the start, N times;
//! - `hold N`: submits it N times behind a semaphore, and `release` lets those run;
//! - `open NAME` and `close`: a frame that only begins or ends a label;
//! - `record`: records a one-time frame, and `submit` runs the oldest of those;
//! - `stream`: runs frames for ever, and prints the time at which each had finished;
//! - `abort`.
//!
//! Its first frame, and its last when the input ends, are the scene's own.

use crate::scene::{self, Usage};
use anyhow::{Result, bail};
use std::time::Duration;
use tickline_shaders::{Commands, now_ns};

pub unsafe fn scripted() -> Result<()> {
    scene::run_modern(|scene| {
        let (gpu, frame, timeline) = (scene.gpu, scene.frame(Usage::SIMULTANEOUS_USE)?, scene.timeline()?);
        let (mut next_release, mut recorded) = (1, Vec::new());
        println!("ok");
        for line in std::io::stdin().lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["frames", count] => (0..count.parse()?).try_for_each(|_: u32| gpu.run(&[&frame]))?,
                ["hold", count] => {
                    (0..count.parse()?).try_for_each(|_: u32| scene.submit_held(&[&frame], timeline, next_release))?
                }
                ["release"] => next_release = scene.release(timeline, next_release).map(|()| next_release + 1)?,
                ["open", name] => gpu.run(&[Commands::once(gpu)?.label(name).end()?])?,
                ["close"] => gpu.run(&[Commands::once(gpu)?.end_label().end()?])?,
                ["record"] => recorded.push(scene.frame(Usage::ONE_TIME_SUBMIT)?),
                ["submit"] => gpu.run(&[&recorded.remove(0)])?,
                ["stream"] => loop {
                    gpu.run(&[&frame])?;
                    println!("{}", now_ns());
                    std::thread::sleep(Duration::from_millis(2));
                },
                ["abort"] => std::process::abort(),
                ref other => bail!("{other:?} is no command"),
            }
            println!("ok");
        }
        Ok(())
    })
}
