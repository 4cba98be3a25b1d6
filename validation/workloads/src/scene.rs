//! The set-up that most workloads share.

use anyhow::Result;
use ash::vk;
use std::ffi::CStr;
use tickline_shaders::{Commands, Gpu, Instance, Pass, Target};

pub use ash::vk::CommandBufferUsageFlags as Usage;

pub const REUSABLE: Usage = Usage::empty();

pub struct Scene<'a> {
    pub gpu: &'a Gpu<'a>,
    /// Cleared, with two layers.
    pub target: Target,
    pub pass: Pass,
    pub painter: vk::Pipeline,
    pub kernel: vk::Pipeline,
}

impl<'a> Scene<'a> {
    /// This is one submit.
    pub unsafe fn new(gpu: &'a Gpu<'a>) -> Result<Self> {
        let target = Target::new(gpu, 16, 2)?;
        let pass = target.pass(gpu, "pass", &[0])?;
        gpu.run(&[Commands::once(gpu)?.clear(&target).end()?])?;
        Ok(Self {
            gpu,
            target,
            pass,
            painter: gpu.painter("painter", &pass, 2)?,
            kernel: gpu.kernel("kernel", 2)?,
        })
    }

    /// One dispatch, then one pass with one draw.
    pub unsafe fn frame(&self, usage: Usage) -> Result<Commands<'a>> {
        let mut commands = Commands::begin(self.gpu, usage)?;
        commands
            .dispatch(self.kernel, 1)
            .begin_pass(&self.pass)
            .draw(self.painter, &self.target)
            .end_pass()
            .barrier()
            .end()?;
        Ok(commands)
    }

    pub unsafe fn dispatches(&self, usage: Usage, count: u32) -> Result<Commands<'a>> {
        let mut commands = Commands::begin(self.gpu, usage)?;
        for _ in 0..count {
            commands.dispatch(self.kernel, 1);
        }
        commands.end()?;
        Ok(commands)
    }

    /// A secondary with that many draws.
    pub unsafe fn draws_within(
        &self,
        pass: &Pass,
        painter: vk::Pipeline,
        usage: Usage,
        count: u32,
    ) -> Result<Commands<'a>> {
        let mut commands = Commands::secondary(self.gpu, usage, Some(pass), Default::default())?;
        commands
            .bind_painter(painter, &self.target, 1.0)
            .draw_again(count)
            .end()?;
        Ok(commands)
    }

    /// This is one submit.
    pub unsafe fn finish(&self) -> Result<()> {
        self.gpu
            .run(&[Commands::once(self.gpu)?.read_back(&self.target).end()?])?;
        print_outcome(self.gpu)
    }

    pub unsafe fn timeline(&self) -> Result<vk::Semaphore> {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        Ok(self.gpu.own(
            self.gpu.create_semaphore(
                &vk::SemaphoreCreateInfo::default().push_next(&mut kind),
                None,
            )?,
            ash::Device::destroy_semaphore,
        ))
    }

    /// Submits work that waits until the timeline reaches `value`.
    pub unsafe fn submit_held(
        &self,
        buffers: &[&Commands<'_>],
        timeline: vk::Semaphore,
        value: u64,
    ) -> Result<()> {
        let semaphores = [timeline];
        let values = [value];
        let mut waits = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&values);
        let batch = vk::SubmitInfo::default()
            .wait_semaphores(&semaphores)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
        self.gpu.submit(
            self.gpu.queues[0],
            buffers,
            batch.push_next(&mut waits),
            Default::default(),
        )
    }

    pub unsafe fn release(&self, timeline: vk::Semaphore, value: u64) -> Result<()> {
        self.gpu.signal_semaphore(
            &vk::SemaphoreSignalInfo::default()
                .semaphore(timeline)
                .value(value),
        )?;
        Ok(self.gpu.queue_wait_idle(self.gpu.queues[0].handle)?)
    }
}

pub unsafe fn print_outcome(gpu: &Gpu<'_>) -> Result<()> {
    println!("OUTCOME {}", serde_json::to_string(&gpu.outcome()?)?);
    Ok(())
}

pub fn print_resident_memory() -> Result<()> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    println!(
        "RESIDENT_KB {}",
        resident.unwrap_or_default().trim_end_matches("kB").trim()
    );
    Ok(())
}

/// Makes an instance, a device and a scene, runs `work`, and prints the outcome.
pub unsafe fn run_with(
    version: u32,
    info: vk::DeviceCreateInfo<'_>,
    extensions: &[&CStr],
    work: impl FnOnce(&Scene<'_>) -> Result<()>,
) -> Result<()> {
    let instance = Instance::new(version)?;
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let info = vk::DeviceCreateInfo {
        enabled_extension_count: names.len() as u32,
        pp_enabled_extension_names: names.as_ptr(),
        ..info
    };
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, info)?;
    let scene = Scene::new(&gpu)?;
    work(&scene)?;
    scene.finish()
}

/// On Vulkan 1.1, with no feature.
pub unsafe fn run(work: impl FnOnce(&Scene<'_>) -> Result<()>) -> Result<()> {
    run_with(vk::API_VERSION_1_1, Default::default(), &[], work)
}

/// On Vulkan 1.3, with multiview, timelines, dynamic rendering and statistics.
pub unsafe fn run_modern(work: impl FnOnce(&Scene<'_>) -> Result<()>) -> Result<()> {
    let features = vk::PhysicalDeviceFeatures::default().pipeline_statistics_query(true);
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().multiview(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let info = vk::DeviceCreateInfo::default()
        .enabled_features(&features)
        .push_next(&mut v11)
        .push_next(&mut v12)
        .push_next(&mut v13);
    run_with(vk::API_VERSION_1_3, info, &[], work)
}

/// A function that `ash` does not know, or whose absence matters.
pub unsafe fn device_function<F: Copy>(gpu: &Gpu<'_>, name: &CStr) -> Option<F> {
    gpu.instance
        .get_device_proc_addr(gpu.handle(), name.as_ptr())
        .map(|function| std::mem::transmute_copy(&function))
}
