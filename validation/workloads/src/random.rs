//! Random valid programs: `random FIRST_SEED COUNT`.
//!
//! Each runs inside a queue label that is its seed, and prints `PROGRAM seed counts`, so that a
//! failure names the one seed that brings it back. They share a device and its pipelines, since
//! making those would take most of the time.

use crate::argument;
use crate::commands::query_pool;
use crate::scene::{self, REUSABLE, Scene, Usage};
use anyhow::Result;
use ash::vk::{self, RenderingFlags as Rendering};
use fastrand::Rng;
use std::ffi::CString;
use tickline_shaders::{Commands, Counts, Pass};

/// Primaries that must be submitted together, since passes and labels may run from one into the
/// next.
struct Chain<'a> {
    primaries: Vec<Commands<'a>>,
    secondaries: Vec<Commands<'a>>,
    usage: Usage,
}

struct Builder<'a> {
    scene: &'a Scene<'a>,
    /// Classic and dynamic, with one view and with two, each with its painter.
    passes: &'a [(Pass, vk::Pipeline)],
    rng: Rng,
    chain: Chain<'a>,
    /// Command buffers that have run before, to be recorded again.
    veterans: Vec<Commands<'a>>,
    open_labels: u32,
    /// How many of them were open when the current primary began.
    inherited_labels: u32,
}

pub unsafe fn random() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let target = scene.target;
        let passes = [
            scene.pass,
            target.pass(gpu, "stereo", &[0b11])?,
            target.dynamic(0),
            target.dynamic(0b11),
        ];
        let passes = passes
            .into_iter()
            .map(|pass| Ok((pass, gpu.painter("painter", &pass, 1)?)))
            .collect::<Result<Vec<_>>>()?;
        for seed in (argument(0, 0)..).take(argument(1, 1) as usize) {
            let name = CString::new(seed.to_string())?;
            let queue = gpu.queues[0].handle;
            gpu.debug.as_ref().inspect(|debug| {
                debug.queue_begin_debug_utils_label(
                    queue,
                    &vk::DebugUtilsLabelEXT::default().label_name(&name),
                )
            });
            println!(
                "PROGRAM {seed} {}",
                serde_json::to_string(&program(scene, &passes, Rng::with_seed(seed))?)?
            );
            gpu.debug
                .as_ref()
                .inspect(|debug| debug.queue_end_debug_utils_label(queue));
        }
        Ok(())
    })
}

unsafe fn program(
    scene: &Scene<'_>,
    passes: &[(Pass, vk::Pipeline)],
    mut rng: Rng,
) -> Result<Counts> {
    let gpu = scene.gpu;
    let mut executed = Counts::default();
    let mut run = |buffers: Vec<&Commands<'_>>| {
        for buffer in buffers.iter() {
            executed.add(buffer.counts);
        }
        gpu.run(&buffers)
    };
    let has_outer_label = rng.bool();
    if has_outer_label {
        run(vec![Commands::once(gpu)?.label("whole program").end()?])?;
    }
    for _ in 0..rng.u32(1..=2) {
        let mut starts = Vec::new();
        for _ in 0..rng.u32(1..=3) {
            let veterans = (0..rng.u32(0..3))
                .map(|_| scene.frame(Usage::ONE_TIME_SUBMIT))
                .collect::<Result<Vec<_>>>()?;
            veterans.iter().try_for_each(|veteran| run(vec![veteran]))?;
            starts.push((veterans, rng.fork()));
        }
        let mut chains = std::thread::scope(|threads| {
            let builders: Vec<_> = (starts.into_iter())
                .map(|(veterans, rng)| {
                    threads.spawn(move || Builder::build(scene, passes, veterans, rng))
                })
                .collect();
            builders
                .into_iter()
                .map(|builder| builder.join().expect("recording does not panic"))
                .collect::<Result<Vec<_>>>()
        })?;
        while !chains.is_empty() {
            let mut batch: Vec<&Chain<'_>> = chains.iter().collect();
            batch.extend(
                chains
                    .iter()
                    .filter(|chain| chain.usage == Usage::SIMULTANEOUS_USE && rng.bool()),
            );
            rng.shuffle(&mut batch);
            run(batch
                .into_iter()
                .flat_map(|chain| &chain.primaries)
                .collect())?;
            // The fence has only just been seen, so the layer's thread has almost certainly not
            // read the results yet.
            let (again, done): (Vec<_>, Vec<_>) = chains
                .into_iter()
                .partition(|chain| chain.usage != Usage::ONE_TIME_SUBMIT && rng.bool());
            done.into_iter()
                .flat_map(|chain| chain.primaries.into_iter().chain(chain.secondaries))
                .try_for_each(|buffer| dispose(buffer, scene, &mut rng))?;
            chains = again;
        }
    }
    if has_outer_label {
        run(vec![Commands::once(gpu)?.end_label().end()?])?;
    }
    Ok(executed)
}

/// Ends a recording in one of the ways that there are. Its pool is destroyed in any case.
unsafe fn dispose(commands: Commands<'_>, scene: &Scene<'_>, rng: &mut Rng) -> Result<()> {
    let gpu = scene.gpu;
    let inherited = vk::CommandBufferInheritanceInfo::default();
    match rng.u32(0..5) {
        0 => gpu.reset_command_buffer(commands.handle, Default::default())?,
        1 => gpu.reset_command_pool(commands.pool, Default::default())?,
        2 => gpu.free_command_buffers(commands.pool, &[commands.handle]),
        3 => {
            gpu.begin_command_buffer(
                commands.handle,
                &vk::CommandBufferBeginInfo::default().inheritance_info(&inherited),
            )?;
            gpu.cmd_fill_buffer(commands.handle, gpu.values.handle, 0, 4, 0);
        }
        _ => {}
    }
    Ok(())
}

impl<'a> Builder<'a> {
    unsafe fn build(
        scene: &'a Scene<'a>,
        passes: &'a [(Pass, vk::Pipeline)],
        veterans: Vec<Commands<'a>>,
        mut rng: Rng,
    ) -> Result<Chain<'a>> {
        let usage = [Usage::ONE_TIME_SUBMIT, REUSABLE, Usage::SIMULTANEOUS_USE][rng.usize(0..3)];
        let chain = Chain {
            primaries: Vec::new(),
            secondaries: Vec::new(),
            usage,
        };
        let mut builder = Self {
            scene,
            passes,
            rng,
            chain,
            veterans,
            open_labels: 0,
            inherited_labels: 0,
        };
        builder.begin_primary()?;
        for _ in 0..builder.rng.u32(0..6) {
            builder.maybe_label();
            match builder.rng.u32(0..8) {
                0 => builder.next_primary()?,
                1 => builder.own_query()?,
                2 => builder.compute_in_secondary()?,
                3 => {
                    builder.primary().dispatch(scene.kernel, 1);
                }
                _ => builder.pass()?,
            }
        }
        for _ in 0..builder.open_labels {
            builder.primary().end_label();
        }
        builder.primary().end()?;
        Ok(builder.chain)
    }

    fn primary(&mut self) -> &mut Commands<'a> {
        self.chain
            .primaries
            .last_mut()
            .expect("a chain starts with one")
    }

    unsafe fn next_primary(&mut self) -> Result<()> {
        self.primary().end()?;
        self.inherited_labels = self.open_labels;
        self.begin_primary()
    }

    unsafe fn begin_primary(&mut self) -> Result<()> {
        let gpu = self.scene.gpu;
        let level = vk::CommandBufferLevel::PRIMARY;
        let mut primary = self.veterans.pop().map_or_else(
            || Commands::allocate(gpu, gpu.queues[0], level, Default::default()),
            Ok,
        )?;
        primary.restart(self.chain.usage)?;
        self.chain.primaries.push(primary);
        Ok(())
    }

    unsafe fn maybe_label(&mut self) {
        match self.rng.u32(0..6) {
            // Mesa 22 crashes on a label that begins after the end of one from an earlier command
            // buffer.
            0 if self.open_labels >= self.inherited_labels => {
                self.primary().label("label");
                self.open_labels += 1;
            }
            1 if self.open_labels > 0 => {
                self.primary().end_label();
                self.open_labels -= 1;
            }
            _ => {}
        }
    }

    unsafe fn own_query(&mut self) -> Result<()> {
        let gpu = self.scene.gpu;
        let kernel = self.scene.kernel;
        let commands = self.primary();
        let pool = query_pool(commands, vk::QueryType::PIPELINE_STATISTICS)?;
        gpu.cmd_begin_query(commands.handle, pool, 0, Default::default());
        gpu.cmd_end_query(commands.dispatch(kernel, 1).handle, pool, 0);
        Ok(())
    }

    /// Runs it once, or twice if it is for simultaneous use. A primary for simultaneous use needs
    /// secondaries that are.
    unsafe fn secondary(
        &mut self,
        within: Option<&Pass>,
        record: impl FnOnce(&mut Commands<'a>, &mut Rng),
    ) -> Result<()> {
        let usage = if self.rng.u32(0..4) == 0 {
            Usage::SIMULTANEOUS_USE
        } else {
            self.chain.usage
        };
        let mut secondary = Commands::secondary(self.scene.gpu, usage, within, Default::default())?;
        record(secondary.label("secondary"), &mut self.rng);
        secondary.end_label().end()?;
        let times = if usage == Usage::SIMULTANEOUS_USE {
            self.rng.usize(1..=2)
        } else {
            1
        };
        self.primary().execute(&vec![&secondary; times]);
        self.chain.secondaries.push(secondary);
        Ok(())
    }

    unsafe fn compute_in_secondary(&mut self) -> Result<()> {
        let kernel = self.scene.kernel;
        self.secondary(None, |commands, rng| {
            (0..rng.u32(0..3)).for_each(|_| _ = commands.dispatch(kernel, 1))
        })
    }

    unsafe fn pass(&mut self) -> Result<()> {
        let (pass, painter) = self.passes[self.rng.usize(0..self.passes.len())];
        let parts = if pass.handle == vk::RenderPass::null() {
            self.rng.u32(1..=3)
        } else {
            1
        };
        // Now and then, enough to outgrow a block of queries.
        let draws = |rng: &mut Rng| {
            if rng.u32(0..20) == 0 {
                rng.u32(30..70)
            } else {
                rng.u32(0..4)
            }
        };
        // All parts of a suspended pass must agree on everything but these flags.
        let is_inline = self.rng.u32(0..3) > 0;
        for part in 1..=parts {
            let flag = |is_set: bool, flag| if is_set { flag } else { Rendering::empty() };
            let pass = Pass {
                flags: flag(part > 1, Rendering::RESUMING)
                    | flag(part < parts, Rendering::SUSPENDING),
                ..pass
            };
            self.primary().begin_pass_with(&pass, is_inline, pass.flags);
            for _ in 0..self.rng.u32(0..3) {
                if is_inline {
                    let count = draws(&mut self.rng);
                    self.primary()
                        .bind_painter(painter, &pass.target, 0.25)
                        .draw_again(count);
                    self.maybe_label();
                } else {
                    self.secondary(Some(&pass), |commands, rng| {
                        _ = commands
                            .bind_painter(painter, &pass.target, 0.25)
                            .draw_again(draws(rng))
                    })?;
                }
            }
            self.primary().end_pass();
            while part < parts && self.rng.bool() {
                self.maybe_label();
                self.next_primary()?;
            }
        }
        self.primary().barrier();
        Ok(())
    }
}
