//! Records, submits and times the frames of a load.

use super::floor::Queries;
use super::{Arguments, Figures, Floor, Load, own_process};
use crate::measure::{median, quantile};
use anyhow::{Context, Result};
use ash::vk::{self, CommandBufferUsageFlags as Usage};
use std::sync::mpsc;
use std::time::Instant;
use tickline_shaders::{Commands, Gpu, Instance, Pass, Target};

/// The layer needs a few frames to learn that command buffers without the one-time flag are used
/// once.
const WARM_UP_FRAMES: usize = 5;
const BUFFERS_IN_A_BATCH: u32 = 8;
const DRAWS_PER_PIPELINE: u32 = 20;
/// How many rounds the fragment shader of each pipeline of the ranked load runs.
pub const RANKED_ROUNDS: [u32; 10] = [20, 60, 100, 140, 180, 220, 270, 320, 380, 450];
const TARGET_SIDE: u32 = 64;

/// One command buffer, with all that recording it needs.
struct Part<'a> {
    load: Load,
    usage: Usage,
    commands: Commands<'a>,
    queries: Option<Queries<'a>>,
    /// `None` for dispatches.
    pass: Option<Pass>,
    pipelines: Vec<vk::Pipeline>,
    /// The commands of each run with one pipeline.
    runs: Vec<u32>,
    whole: u32,
    random: fastrand::Rng,
}

impl<'a> Part<'a> {
    unsafe fn new(
        gpu: &'a Gpu<'a>,
        Arguments {
            load,
            floor,
            flagless,
            only,
            ..
        }: &Arguments,
        whole: u32,
        is_lavapipe: bool,
    ) -> Result<Self> {
        let draws = !matches!(load, Load::Dispatches | Load::Submits);
        let pass = draws.then(|| {
            let target = Target::new(gpu, TARGET_SIDE, 1)?;
            gpu.run(&[Commands::once(gpu)?.clear(&target).end()?])?;
            target.pass(gpu, "pass", &[0])
        });
        let pass = pass.transpose()?;
        let pipeline = |rounds| match &pass {
            Some(pass) => gpu.painter(&format!("painter x{rounds}"), pass, rounds),
            None => gpu.kernel(&format!("kernel x{rounds}"), rounds),
        };
        let costs = match load {
            Load::Ranked => &RANKED_ROUNDS[..],
            Load::Submits => &[1],
            _ => &[1, 2],
        };
        let costs = match *only {
            Some(position) => costs
                .get(position..=position)
                .context("the load has no such pipeline")?,
            None => costs,
        };
        Ok(Self {
            load: *load,
            usage: if *flagless || *load == Load::Resubmitted {
                Usage::empty()
            } else {
                Usage::ONE_TIME_SUBMIT
            },
            commands: Commands::allocate(
                gpu,
                gpu.queues[0],
                vk::CommandBufferLevel::PRIMARY,
                Default::default(),
            )?,
            queries: floor
                .map(|floor| Queries::new(gpu, floor, whole, draws, is_lavapipe))
                .transpose()?,
            pipelines: costs.iter().copied().map(pipeline).collect::<Result<_>>()?,
            pass,
            runs: Vec::new(),
            whole,
            random: fastrand::Rng::with_seed(1),
        })
    }

    /// Returns the time for each command.
    unsafe fn record(&mut self) -> Result<f64> {
        let full_runs = (0..self.whole)
            .step_by(DRAWS_PER_PIPELINE as usize)
            .map(|first| DRAWS_PER_PIPELINE.min(self.whole - first));
        self.runs = full_runs
            .map(|run| {
                if self.load == Load::Changing {
                    run - self.random.u32(..=run / 5)
                } else {
                    run
                }
            })
            .collect();
        let gpu = self.commands.gpu;
        let buffer = self.commands.handle;
        let in_pass = self.pass.is_some();
        // Freeing the previous frame's commands is the driver's own cost, and would water down the
        // ratios.
        gpu.reset_command_buffer(buffer, Default::default())?;
        let started = Instant::now();
        self.commands.restart(self.usage)?;
        if let Some(queries) = &mut self.queries {
            queries.begin(buffer, in_pass);
        }
        match &self.pass {
            Some(pass) => {
                let side = if self.load == Load::Heavy {
                    0.4
                } else {
                    1.0 / TARGET_SIDE as f32
                };
                self.commands
                    .begin_pass(pass)
                    .bind_painter(self.pipelines[0], &pass.target, side);
                for queries in self.queries.iter_mut() {
                    queries.stamp(buffer, true);
                }
                self.each_command(vk::PipelineBindPoint::GRAPHICS, || {
                    gpu.cmd_draw(buffer, 3, 1, 0, 0)
                });
                self.commands.end_pass();
                for queries in self.queries.iter_mut() {
                    queries.stamp(buffer, false);
                }
            }
            None => {
                self.commands.bind_values(vk::PipelineBindPoint::COMPUTE);
                self.each_command(vk::PipelineBindPoint::COMPUTE, || {
                    gpu.cmd_dispatch(buffer, 1, 1, 1)
                });
            }
        }
        for queries in self.queries.iter_mut() {
            queries.end(buffer);
        }
        self.commands.end()?;
        Ok(started.elapsed().as_nanos() as f64 / f64::from(self.length()))
    }

    fn length(&self) -> u32 {
        self.runs.iter().sum()
    }

    #[inline(always)]
    unsafe fn each_command(&mut self, point: vk::PipelineBindPoint, command: impl Fn()) {
        let gpu = self.commands.gpu;
        let buffer = self.commands.handle;
        let in_pass = self.pass.is_some();
        for (&run, &pipeline) in self.runs.iter().zip(self.pipelines.iter().cycle()) {
            gpu.cmd_bind_pipeline(buffer, point, pipeline);
            match &mut self.queries {
                Some(queries) => (0..run).for_each(|_| queries.around(buffer, in_pass, &command)),
                None => (0..run).for_each(|_| command()),
            }
        }
    }
}

pub unsafe fn run(arguments: &Arguments) -> Result<Figures> {
    let instance = Instance::new(vk::API_VERSION_1_2)?;
    let physical = instance.physical_device(0)?;
    let device: String = instance
        .get_physical_device_properties(physical)
        .device_name_as_c_str()?
        .to_string_lossy()
        .into();
    let is_lavapipe = device.starts_with("llvmpipe");
    let features = instance
        .engine_features(physical)
        .pipeline_statistics_query(arguments.floor == Some(Floor::Statistics));
    let mut host_reset = vk::PhysicalDeviceHostQueryResetFeatures::default()
        .host_query_reset(arguments.floor.is_some() && !is_lavapipe);
    let info = vk::DeviceCreateInfo::default()
        .enabled_features(&features)
        .push_next(&mut host_reset);
    let gpu = Gpu::new(&instance, physical, info)?;
    let (count, whole) = match arguments.load {
        Load::Submits => (arguments.commands, 1),
        Load::Threads => (2, arguments.commands),
        Load::Batches => (
            BUFFERS_IN_A_BATCH,
            arguments.commands.div_ceil(BUFFERS_IN_A_BATCH),
        ),
        _ => (1, arguments.commands),
    };
    let parts = (0..count).map(|_| Part::new(&gpu, arguments, whole, is_lavapipe));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    let figures = std::thread::scope(|scope| {
        let ((to_helper, work), (done, from_helper)) =
            (mpsc::channel::<Part<'_>>(), mpsc::channel());
        scope.spawn(move || {
            work.into_iter()
                .try_for_each(|mut part| done.send((part.record(), part)).ok())
        });
        time_frames(&gpu, arguments, &mut parts, |parts| {
            if arguments.load != Load::Threads {
                return parts.iter_mut().map(|part| part.record()).collect();
            }
            let _ = to_helper.send(parts.remove(1));
            let (own, (helpers, part)) = (parts[0].record(), from_helper.recv()?);
            parts.push(part);
            Ok(vec![own?, helpers?])
        })
    })?;
    Ok(Figures { device, ..figures })
}

unsafe fn time_frames<'a>(
    gpu: &Gpu<'_>,
    arguments: &Arguments,
    parts: &mut Vec<Part<'a>>,
    record: impl Fn(&mut Vec<Part<'a>>) -> Result<Vec<f64>>,
) -> Result<Figures> {
    let mut figures = Figures::default();
    let fence = gpu.fence()?;
    let mut started = Instant::now();
    let mut recordings = Vec::new();
    let mut submits = Vec::new();
    let mut frames = Vec::new();
    let mut gpu_times = Vec::new();
    for frame in 0.. {
        if frame == WARM_UP_FRAMES {
            (recordings, submits, frames, started) =
                (Vec::new(), Vec::new(), Vec::new(), Instant::now());
        }
        let frame_started = Instant::now();
        if frame == 0 || arguments.load != Load::Resubmitted {
            recordings.extend(record(parts)?);
        }
        let buffers = Vec::from_iter(parts.iter().map(|part| part.commands.handle));
        let mut calls = buffers
            .chunks(if arguments.load == Load::Submits {
                1
            } else {
                buffers.len()
            })
            .peekable();
        while let Some(buffers) = calls.next() {
            let batch = vk::SubmitInfo::default().command_buffers(buffers);
            let last = calls.peek().map_or(fence, |_| Default::default());
            let before = Instant::now();
            gpu.queue_submit(gpu.queues[0].handle, &[batch], last)?;
            submits.push(before.elapsed().as_nanos() as f64);
        }
        gpu.wait_for_fences(&[fence], true, u64::MAX)?;
        gpu.reset_fences(&[fence])?;
        parts
            .iter_mut()
            .filter_map(|part| part.queries.as_mut())
            .try_for_each(|queries| queries.collect())?;
        frames.push(frame_started.elapsed().as_nanos() as f64);
        gpu_times.extend(
            parts[0]
                .queries
                .as_ref()
                .and_then(|queries| queries.ns_between_ends()),
        );
        figures.commands += parts
            .iter()
            .map(|part| u64::from(part.length()))
            .sum::<u64>();

        let timed = (frame + 1).saturating_sub(WARM_UP_FRAMES);
        let elapsed = started.elapsed();
        if timed == arguments.frames / 2 {
            figures.resident_bytes[0] = own_process::resident_bytes()?;
        }
        if timed >= arguments.frames.max(1) && elapsed.as_secs_f64() >= arguments.seconds {
            figures.frame_ns = elapsed.as_nanos() as f64 / timed as f64;
            figures.slow_frame_ns = quantile(frames, 0.99);
            figures.frames = frame as u64 + 1;
            break;
        }
    }
    // The last frame has yet to be collected.
    std::thread::sleep(std::time::Duration::from_millis(30));
    (figures.resident_bytes[1], figures.collector_ns) = (
        own_process::resident_bytes()?,
        own_process::thread_ns("tickline-gpu")?,
    );
    figures.watcher_ns = own_process::thread_ns("tickline-watch")?;
    [figures.record_ns, figures.submit_ns, figures.gpu_ns] =
        [recordings, submits, gpu_times].map(|times| (!times.is_empty()).then(|| median(times)));
    Ok(figures)
}
