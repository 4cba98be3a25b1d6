//! A command buffer that counts what is recorded into it.

use crate::{Gpu, Pass, Queue, Target};
use anyhow::Result;
use ash::vk::{self, CommandBufferUsageFlags as Usage, Handle};
use serde::{Deserialize, Serialize};
use std::ffi::CString;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub draws: u64,
    pub dispatches: u64,
    pub traces: u64,
    pub transfers: u64,
    pub barriers: u64,
    pub passes: u64,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.draws += other.draws;
        self.dispatches += other.dispatches;
        self.traces += other.traces;
        self.transfers += other.transfers;
        self.barriers += other.barriers;
        self.passes += other.passes;
    }
}

/// It has a pool to itself, which goes when it does.
pub struct Commands<'a> {
    pub gpu: &'a Gpu<'a>,
    pub pool: vk::CommandPool,
    pub handle: vk::CommandBuffer,
    pub counts: Counts,
    is_dynamic_pass: bool,
}

impl<'a> Commands<'a> {
    pub unsafe fn allocate(
        gpu: &'a Gpu<'a>,
        queue: Queue,
        level: vk::CommandBufferLevel,
        flags: vk::CommandPoolCreateFlags,
    ) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .queue_family_index(queue.family)
            .flags(flags | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = gpu.create_command_pool(&info, None)?;
        let mut commands = Self {
            gpu,
            pool,
            handle: Default::default(),
            counts: Counts::default(),
            is_dynamic_pass: false,
        };
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(level)
            .command_buffer_count(1);
        commands.handle = gpu.allocate_command_buffers(&info)?[0];
        Ok(commands)
    }

    pub unsafe fn begin_on(gpu: &'a Gpu<'a>, queue: Queue, usage: Usage) -> Result<Self> {
        let mut commands = Self::allocate(
            gpu,
            queue,
            vk::CommandBufferLevel::PRIMARY,
            Default::default(),
        )?;
        commands.restart(usage)?;
        Ok(commands)
    }

    pub unsafe fn begin(gpu: &'a Gpu<'a>, usage: Usage) -> Result<Self> {
        Self::begin_on(gpu, gpu.queues[0], usage)
    }

    pub unsafe fn once(gpu: &'a Gpu<'a>) -> Result<Self> {
        Self::begin(gpu, Usage::ONE_TIME_SUBMIT)
    }

    pub unsafe fn restart(&mut self, usage: Usage) -> Result<&mut Self> {
        self.counts = Counts::default();
        self.gpu.begin_command_buffer(
            self.handle,
            &vk::CommandBufferBeginInfo::default().flags(usage),
        )?;
        Ok(self)
    }

    /// `within` is the pass that it continues. `inherited` may bring a subpass and statistics.
    pub unsafe fn secondary(
        gpu: &'a Gpu<'a>,
        mut usage: Usage,
        within: Option<&Pass>,
        inherited: vk::CommandBufferInheritanceInfo<'_>,
    ) -> Result<Self> {
        let commands = Self::allocate(
            gpu,
            gpu.queues[0],
            vk::CommandBufferLevel::SECONDARY,
            Default::default(),
        )?;
        let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default()
            .color_attachment_formats(&[Target::FORMAT])
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let mut inherited = inherited;
        if let Some(pass) = within {
            usage |= Usage::RENDER_PASS_CONTINUE;
            inherited.render_pass = pass.handle;
            if pass.handle.is_null() {
                rendering.view_mask = pass.view_mask;
                rendering.flags = pass.flags;
                inherited.p_next = (&raw const rendering).cast();
            }
        }
        gpu.begin_command_buffer(
            commands.handle,
            &vk::CommandBufferBeginInfo::default()
                .flags(usage)
                .inheritance_info(&inherited),
        )?;
        Ok(commands)
    }

    pub unsafe fn end(&mut self) -> Result<&Self> {
        self.gpu.end_command_buffer(self.handle)?;
        Ok(self)
    }

    /// Orders everything before it against everything after, the host included.
    pub unsafe fn barrier(&mut self) -> &mut Self {
        let after = vk::AccessFlags::MEMORY_READ
            | vk::AccessFlags::MEMORY_WRITE
            | vk::AccessFlags::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(after);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        self.gpu.cmd_pipeline_barrier(
            self.handle,
            all,
            all | vk::PipelineStageFlags::HOST,
            Default::default(),
            &[barrier],
            &[],
            &[],
        );
        self.counts.barriers += 1;
        self
    }

    pub unsafe fn bind_values(&mut self, point: vk::PipelineBindPoint) -> &mut Self {
        self.gpu.cmd_bind_descriptor_sets(
            self.handle,
            point,
            self.gpu.layout,
            0,
            &[self.gpu.set],
            &[],
        );
        self
    }

    /// Followed by a barrier.
    pub unsafe fn dispatch(&mut self, kernel: vk::Pipeline, groups: u32) -> &mut Self {
        self.gpu
            .cmd_bind_pipeline(self.handle, vk::PipelineBindPoint::COMPUTE, kernel);
        self.bind_values(vk::PipelineBindPoint::COMPUTE);
        self.gpu.cmd_dispatch(self.handle, groups, 1, 1);
        self.counts.dispatches += 1;
        self.barrier()
    }

    /// `is_inline` is for a classic pass, and `flags` for a dynamic one.
    pub unsafe fn begin_pass_with(
        &mut self,
        pass: &Pass,
        is_inline: bool,
        mut flags: vk::RenderingFlags,
    ) -> &mut Self {
        self.is_dynamic_pass = pass.handle.is_null();
        self.counts.passes += u64::from(!flags.contains(vk::RenderingFlags::RESUMING));
        if self.is_dynamic_pass {
            if !is_inline {
                flags |= vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS;
            }
            let colors = [vk::RenderingAttachmentInfo::default()
                .image_view(pass.target.view)
                .image_layout(vk::ImageLayout::GENERAL)];
            let info = vk::RenderingInfo::default()
                .flags(flags)
                .render_area(pass.target.area())
                .layer_count(1)
                .view_mask(pass.view_mask);
            self.gpu
                .cmd_begin_rendering(self.handle, &info.color_attachments(&colors));
        } else {
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(pass.handle)
                .framebuffer(pass.framebuffer)
                .render_area(pass.target.area());
            self.gpu
                .cmd_begin_render_pass(self.handle, &info, contents(is_inline));
        }
        self
    }

    pub unsafe fn begin_pass(&mut self, pass: &Pass) -> &mut Self {
        self.begin_pass_with(pass, true, Default::default())
    }

    pub unsafe fn next_subpass(&mut self, is_inline: bool) -> &mut Self {
        self.gpu.cmd_next_subpass(self.handle, contents(is_inline));
        self
    }

    pub unsafe fn end_pass(&mut self) -> &mut Self {
        if self.is_dynamic_pass {
            self.gpu.cmd_end_rendering(self.handle)
        } else {
            self.gpu.cmd_end_render_pass(self.handle)
        }
        self
    }

    /// Sets all that a draw needs. `side` is the fraction of the target's side that it covers.
    pub unsafe fn bind_painter(
        &mut self,
        painter: vk::Pipeline,
        target: &Target,
        side: f32,
    ) -> &mut Self {
        self.gpu
            .cmd_bind_pipeline(self.handle, vk::PipelineBindPoint::GRAPHICS, painter);
        self.gpu.cmd_set_viewport(
            self.handle,
            0,
            &[vk::Viewport::default()
                .width(target.side as f32)
                .height(target.side as f32)
                .max_depth(1.0)],
        );
        self.gpu.cmd_set_scissor(self.handle, 0, &[target.area()]);
        self.gpu.cmd_push_constants(
            self.handle,
            self.gpu.layout,
            vk::ShaderStageFlags::VERTEX,
            0,
            &side.to_ne_bytes(),
        );
        self
    }

    /// Draws the triangle with what is bound.
    pub unsafe fn draw_again(&mut self, times: u32) -> &mut Self {
        for _ in 0..times {
            self.gpu.cmd_draw(self.handle, 3, 1, 0, 0);
        }
        self.counts.draws += u64::from(times);
        self
    }

    /// Covers the whole target.
    pub unsafe fn draw(&mut self, painter: vk::Pipeline, target: &Target) -> &mut Self {
        self.bind_painter(painter, target, 1.0).draw_again(1)
    }

    pub unsafe fn execute(&mut self, secondaries: &[&Commands<'_>]) -> &mut Self {
        self.gpu.cmd_execute_commands(
            self.handle,
            &secondaries
                .iter()
                .map(|secondary| secondary.handle)
                .collect::<Vec<_>>(),
        );
        for secondary in secondaries.iter() {
            self.counts.add(secondary.counts);
        }
        self
    }

    pub unsafe fn label(&mut self, name: impl Into<Vec<u8>>) -> &mut Self {
        let name = CString::new(name).unwrap_or_default();
        self.gpu.debug.as_ref().inspect(|debug| {
            debug.cmd_begin_debug_utils_label(
                self.handle,
                &vk::DebugUtilsLabelEXT::default().label_name(&name),
            )
        });
        self
    }

    pub unsafe fn end_label(&mut self) -> &mut Self {
        self.gpu
            .debug
            .as_ref()
            .inspect(|debug| debug.cmd_end_debug_utils_label(self.handle));
        self
    }
}

fn contents(is_inline: bool) -> vk::SubpassContents {
    if is_inline {
        vk::SubpassContents::INLINE
    } else {
        vk::SubpassContents::SECONDARY_COMMAND_BUFFERS
    }
}

impl Drop for Commands<'_> {
    fn drop(&mut self) {
        // SAFETY: by the crate's contract, callers keep it until it has finished running.
        unsafe { self.gpu.destroy_command_pool(self.pool, None) };
    }
}
