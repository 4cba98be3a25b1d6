//! Programs that mark their frames and their work with labels, not always soundly.

use crate::scene::{self, Scene};
use anyhow::{Context, Result};
use ash::{ext, vk};
use tickline_shaders::{Commands, Instance};

/// Prints whether the device offers `VK_EXT_frame_boundary`, and its feature.
pub unsafe fn frame_boundary_offer() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let physical = instance.physical_device(0)?;
    let extensions = instance.enumerate_device_extension_properties(physical)?;
    let offers = extensions
        .iter()
        .filter(|it| it.extension_name_as_c_str() == Ok(ext::frame_boundary::NAME));
    let mut feature = vk::PhysicalDeviceFrameBoundaryFeaturesEXT::default();
    instance.get_physical_device_features2(
        physical,
        &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut feature),
    );
    println!("OFFERS {} {}", offers.count(), feature.frame_boundary);
    scene::run(|_| Ok(()))
}

/// Has four frames of three submits for a headset. The label that ends each is in a command buffer
/// for the first two, and on the queue for the others. Each submit has an inserted label too.
pub unsafe fn vr_frames() -> Result<()> {
    let label = |name| vk::DebugUtilsLabelEXT::default().label_name(name);
    let frame_end = label(c"vr-marker,frame_end,type,application");
    scene::run(|&Scene { gpu, kernel, .. }| {
        let debug = gpu.debug.as_ref().context("there are no debug utils")?;
        for submit in 1..=12 {
            let mut commands = Commands::once(gpu)?;
            commands.dispatch(kernel, 1);
            debug.cmd_insert_debug_utils_label(commands.handle, &label(c"eye done"));
            if [3, 6].contains(&submit) {
                debug.cmd_insert_debug_utils_label(commands.handle, &frame_end);
            }
            gpu.run(&[commands.end()?])?;
            if [9, 12].contains(&submit) {
                debug.queue_insert_debug_utils_label(gpu.queues[0].handle, &frame_end);
            }
        }
        Ok(())
    })
}

/// Each of 100 submits opens the label "leak" and never closes it. Inside it, "sound" holds one
/// dispatch, and "astride" holds another and then ends inside a pass, after the first of two draws.
pub unsafe fn unclosed_labels() -> Result<()> {
    scene::run(|scene| {
        (0..100).try_for_each(|_| {
            let mut commands = Commands::once(scene.gpu)?;
            commands
                .label("leak")
                .label("sound")
                .dispatch(scene.kernel, 1)
                .end_label();
            commands
                .label("astride")
                .dispatch(scene.kernel, 1)
                .begin_pass(&scene.pass);
            commands
                .draw(scene.painter, &scene.target)
                .end_label()
                .draw_again(1);
            scene.gpu.run(&[commands.end_pass().barrier().end()?])
        })
    })
}
