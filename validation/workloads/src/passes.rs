//! Multiview, and render passes that are suspended and resumed.

use crate::scene::{self, REUSABLE, Usage};
use anyhow::Result;
use ash::vk::{self, RenderingFlags as Rendering};
use tickline_shaders::{Commands, GraphicsState, Shader};

/// Two views in a classic pass whose second subpass has one, in its secondaries, and in dynamic
/// rendering and its own.
pub unsafe fn multiview() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let target = &scene.target;
        let classic = target.pass(gpu, "stereo", &[0b11, 0b10])?;
        let dynamic = target.dynamic(0b11);
        let state = GraphicsState::new(gpu, &classic, Shader::Vertex, 3)?;
        let both = gpu.painter("both views", &classic, 4)?;
        let one = gpu.graphics_pipeline("one view", state.info().subpass(1))?;
        let dynamic_both = gpu.painter("both views", &dynamic, 4)?;
        let in_classic = scene.draws_within(&classic, both, REUSABLE, 2)?;
        let in_dynamic = scene.draws_within(&dynamic, dynamic_both, REUSABLE, 2)?;

        let mut commands = Commands::begin(gpu, REUSABLE)?;
        // Enough to fill several blocks of queries.
        commands
            .begin_pass(&classic)
            .bind_painter(both, target, 1.0)
            .draw_again(40)
            .next_subpass(true)
            .draw(one, target)
            .end_pass()
            .barrier();
        commands
            .begin_pass_with(&classic, false, Rendering::empty())
            .execute(&[&in_classic])
            .next_subpass(true)
            .end_pass()
            .barrier();
        commands
            .begin_pass(&dynamic)
            .draw(dynamic_both, target)
            .end_pass()
            .barrier();
        commands
            .begin_pass_with(&dynamic, false, Rendering::empty())
            .execute(&[&in_dynamic])
            .end_pass()
            .barrier()
            .end()?;
        (0..2).try_for_each(|_| gpu.run(&[&commands]))
    })
}

/// Enough of them to reach the end of any query pool that the layer makes at first.
pub unsafe fn dispatches_after_multiview() -> Result<()> {
    scene::run_modern(|scene| {
        let mut commands = Commands::once(scene.gpu)?;
        commands
            .begin_pass(&scene.target.dynamic(0b11))
            .end_pass()
            .barrier();
        for _ in 0..4200 {
            commands.dispatch(scene.kernel, 1);
        }
        scene.gpu.run(&[commands.end()?])
    })
}

/// Each command buffer ends a multiview pass and then has one more dispatch than the one before it,
/// so some of them fill a block of queries to its end. They run in reverse, after the buffers that
/// took the next blocks.
pub unsafe fn buffers_after_multiview() -> Result<()> {
    scene::run_modern(|scene| {
        let mut buffers = Vec::new();
        for dispatches in 0..70 {
            let mut commands = Commands::once(scene.gpu)?;
            commands
                .begin_pass(&scene.target.dynamic(0b11))
                .end_pass()
                .barrier();
            for _ in 0..dispatches {
                commands.dispatch(scene.kernel, 1);
            }
            commands.end()?;
            buffers.push(commands);
        }
        scene.gpu.run(&Vec::from_iter(buffers.iter().rev()))
    })
}

/// One pass of five draws runs through five primaries. The gaps hold an empty buffer, state, a
/// label and a secondary.
pub unsafe fn suspend_resume() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let target = &scene.target;
        let pass = scene.target.dynamic(0);
        let painter = gpu.painter("painter", &pass, 1)?;
        let middle = Rendering::RESUMING | Rendering::SUSPENDING;
        let mut buffers = (0..5)
            .map(|_| Commands::begin(gpu, REUSABLE))
            .collect::<Result<Vec<_>>>()?;
        let mut resuming = Commands::secondary(gpu, REUSABLE, None, Default::default())?;
        resuming
            .begin_pass_with(&pass, true, middle)
            .draw(painter, target)
            .end_pass()
            .end()?;

        buffers[0]
            .dispatch(scene.kernel, 1)
            .begin_pass_with(&pass, true, Rendering::SUSPENDING)
            .draw(painter, target)
            .end_pass();
        buffers[0]
            .begin_pass_with(&pass, true, middle)
            .draw(painter, target)
            .end_pass();
        buffers[2]
            .bind_painter(painter, target, 1.0)
            .label("from the gap");
        buffers[3]
            .begin_pass_with(&pass, true, middle)
            .draw(painter, target)
            .end_pass()
            .end_label()
            .execute(&[&resuming]);
        buffers[4]
            .begin_pass_with(&pass, true, Rendering::RESUMING)
            .draw(painter, target)
            .end_pass()
            .barrier();
        buffers
            .iter_mut()
            .try_for_each(|buffer| buffer.end().map(drop))?;
        (0..2).try_for_each(|_| gpu.run(&Vec::from_iter(&buffers)))
    })
}

/// A simultaneous-use primary with one draw resumes and suspends the same pass twice.
pub unsafe fn simultaneous_resume() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let target = &scene.target;
        let pass = scene.target.dynamic(0);
        let painter = gpu.painter("painter", &pass, 1)?;
        let part = |usage, flags: vk::RenderingFlags| {
            let mut commands = Commands::begin(gpu, usage)?;
            commands
                .begin_pass_with(&pass, true, flags)
                .draw(painter, target)
                .end_pass()
                .end()?;
            anyhow::Ok(commands)
        };
        let middle = part(
            Usage::SIMULTANEOUS_USE,
            Rendering::RESUMING | Rendering::SUSPENDING,
        )?;
        gpu.run(&[
            &part(REUSABLE, Rendering::SUSPENDING)?,
            &middle,
            &middle,
            &part(REUSABLE, Rendering::RESUMING)?,
        ])
    })
}
