//! Reads its own frame times with no capture running, and then captures two frames by itself.
//!
//! ```text
//! cargo build -p tickline-control --example own_numbers && tickline run --wait --
//! target/debug/examples/own_numbers
//! ```

use anyhow::Result;
use std::time::Duration;
use tickline_control::api::{State, Tickline};
use tickline_shaders::{Gpu, Instance, known_work};

/// A game would look once a frame, and not wait.
fn wait_for<T>(look: impl Fn() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn main() -> Result<()> {
    // SAFETY: these calls are valid Vulkan.
    let instance = unsafe { Instance::new(ash::vk::API_VERSION_1_0) }?;
    // SAFETY: the physical device is the instance's, which outlives the device.
    let gpu = unsafe { Gpu::new(&instance, instance.physical_device(0)?, Default::default()) }?;
    // SAFETY: the device is live, and no other thread submits to it.
    let run_two_frames = || unsafe { known_work::run_on(&gpu, 2) };
    // SAFETY: the device is live, and is the instance's.
    let Some(tickline) = (unsafe { Tickline::load(&instance, gpu.handle()) }) else {
        println!("no Tickline");
        return Ok(());
    };

    run_two_frames()?;
    let frame = wait_for(|| tickline.newest_frame().filter(|frame| frame.index == 1));
    println!(
        "while {}, frame 1 had its longest pass in {:?}",
        tickline.status().state.name(),
        frame.longest_pass_name()
    );

    tickline.start();
    run_two_frames()?;
    tickline.stop();
    let status =
        wait_for(|| Some(tickline.status()).filter(|status| status.state == State::Stopped));
    let frame = wait_for(|| tickline.newest_frame().filter(|frame| frame.index == 3));
    println!(
        "captured {} frames in {} bytes",
        status.frames, status.bytes
    );
    println!(
        "frame {} took {} ns and its longest pass {} ns",
        frame.index, frame.gpu_ns, frame.longest_pass_ns
    );
    Ok(())
}
