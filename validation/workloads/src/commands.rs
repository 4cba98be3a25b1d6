//! Kinds of commands, the program's own queries, and labels.

use crate::argument;
use crate::scene::{self, Scene, Usage, print_outcome};
use anyhow::{Result, ensure};
use ash::{ext, vk};
use tickline_shaders::{Commands, Counts, Gpu, Instance, Target, WORKGROUP_SIZE};

pub unsafe fn known_work() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_0)?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    tickline_shaders::known_work::run_on(&gpu, argument(0, 3) as u32)?;
    print_outcome(&gpu)
}

pub unsafe fn every_command() -> Result<()> {
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().draw_indirect_count(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default().synchronization2(true);
    let mut multi = vk::PhysicalDeviceMultiDrawFeaturesEXT::default().multi_draw(true);
    let info = vk::DeviceCreateInfo::default()
        .push_next(&mut v12)
        .push_next(&mut v13)
        .push_next(&mut multi);
    scene::run_with(
        vk::API_VERSION_1_3,
        info,
        &[ext::multi_draw::NAME],
        |scene| {
            let gpu = scene.gpu;
            let mut commands = Commands::once(gpu)?;
            record_draws_and_dispatches(scene, &mut commands)?;
            record_transfers_and_barriers(scene, &mut commands)?;
            let buffers =
                [vk::CommandBufferSubmitInfo::default().command_buffer(commands.end()?.handle)];
            gpu.queue_submit2(
                gpu.queues[0].handle,
                &[vk::SubmitInfo2::default().command_buffer_infos(&buffers)],
                Default::default(),
            )?;
            gpu.count_executed(&[&commands]);
            Ok(gpu.device_wait_idle()?)
        },
    )
}

unsafe fn record_draws_and_dispatches(
    scene: &Scene<'_>,
    commands: &mut Commands<'_>,
) -> Result<()> {
    let gpu = scene.gpu;
    let handle = commands.handle;
    // Three indices, then a draw of either kind, a count of 1, and a dispatch.
    let data = gpu.buffer(64, Default::default())?;
    data.words()[..12].copy_from_slice(&[0, 1, 2, 3, 1, 0, 0, 0, 1, 2, 1, 1]);
    let draw = 12;
    let count = 32;
    let dispatch = 36;
    commands.dispatch(scene.kernel, 1);
    gpu.cmd_dispatch_indirect(handle, data.handle, dispatch);
    commands.barrier();
    gpu.cmd_dispatch_base(handle, 0, 0, 0, 3, 1, 1);
    commands.barrier().begin_pass(&scene.pass);

    let attachment = vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    gpu.cmd_clear_attachments(
        handle,
        &[attachment],
        &[vk::ClearRect::default()
            .rect(scene.target.area())
            .layer_count(1)],
    );
    commands.draw(scene.painter, &scene.target);
    gpu.cmd_bind_index_buffer(handle, data.handle, 0, vk::IndexType::UINT32);
    gpu.cmd_draw_indexed(handle, 3, 2, 0, 0, 0);
    gpu.cmd_draw_indirect(handle, data.handle, draw, 1, 20);
    gpu.cmd_draw_indexed_indirect(handle, data.handle, draw, 1, 20);
    gpu.cmd_draw_indirect_count(handle, data.handle, draw, data.handle, count, 1, 20);
    gpu.cmd_draw_indexed_indirect_count(handle, data.handle, draw, data.handle, count, 1, 20);
    let two = [vk::MultiDrawInfoEXT {
        first_vertex: 0,
        vertex_count: 3,
    }; 2];
    (ext::multi_draw::Device::new(gpu.instance, gpu)
        .fp()
        .cmd_draw_multi_ext)(handle, 2, two.as_ptr(), 1, 0, 8);
    commands.end_pass().barrier().counts.add(Counts {
        draws: 6,
        dispatches: 2,
        transfers: 1,
        ..Counts::default()
    });
    Ok(())
}

unsafe fn record_transfers_and_barriers(
    scene: &Scene<'_>,
    commands: &mut Commands<'_>,
) -> Result<()> {
    let gpu = scene.gpu;
    let handle = commands.handle;
    let general = vk::ImageLayout::GENERAL;
    let from = gpu.buffer(256, Default::default())?;
    let to = gpu.output_buffer(256)?;
    let other = Target::new(gpu, 16, 2)?;
    gpu.cmd_fill_buffer(handle, from.handle, 0, 128, 7);
    gpu.cmd_update_buffer(handle, from.handle, 128, &[9; 128]);
    commands.clear(&other);
    gpu.cmd_copy_buffer(
        handle,
        from.handle,
        to.handle,
        &[vk::BufferCopy::default().size(128)],
    );
    let second_half = [vk::BufferCopy2::default()
        .src_offset(128)
        .dst_offset(128)
        .size(128)];
    gpu.cmd_copy_buffer2(
        handle,
        &vk::CopyBufferInfo2::default()
            .src_buffer(from.handle)
            .dst_buffer(to.handle)
            .regions(&second_half),
    );
    let layer = vk::ImageSubresourceLayers::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .layer_count(1);
    let corners = [vk::Offset3D::default(), vk::Offset3D { x: 16, y: 16, z: 1 }];
    let blit = vk::ImageBlit {
        src_subresource: layer,
        src_offsets: corners,
        dst_subresource: layer,
        dst_offsets: corners,
    };
    gpu.cmd_blit_image(
        handle,
        scene.target.image,
        general,
        other.image,
        general,
        &[blit],
        vk::Filter::NEAREST,
    );

    let event = gpu.own(
        gpu.create_event(&Default::default(), None)?,
        ash::Device::destroy_event,
    );
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    gpu.cmd_set_event(handle, event, all);
    gpu.cmd_wait_events(handle, &[event], all, all, &[], &[], &[]);
    let barrier = vk::BufferMemoryBarrier2::default()
        .buffer(to.handle)
        .size(vk::WHOLE_SIZE)
        .src_stage_mask(vk::PipelineStageFlags2::COPY);
    let barriers = [barrier.dst_stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER)];
    gpu.cmd_pipeline_barrier2(
        handle,
        &vk::DependencyInfo::default().buffer_memory_barriers(&barriers),
    );
    commands.read_back(&other).counts.add(Counts {
        transfers: 5,
        barriers: 3,
        ..Counts::default()
    });
    Ok(())
}

const COMPUTE_INVOCATIONS: vk::QueryPipelineStatisticFlags =
    vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS;

pub unsafe fn query_pool(
    commands: &mut Commands<'_>,
    kind: vk::QueryType,
) -> Result<vk::QueryPool> {
    let statistics = if kind == vk::QueryType::PIPELINE_STATISTICS {
        COMPUTE_INVOCATIONS
    } else {
        Default::default()
    };
    // Only the first is used. After a multiview pass, lavapipe 26 writes past that.
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(kind)
        .query_count(8)
        .pipeline_statistics(statistics);
    let pool = commands.gpu.own(
        commands.gpu.create_query_pool(&info, None)?,
        ash::Device::destroy_query_pool,
    );
    commands
        .gpu
        .cmd_reset_query_pool(commands.handle, pool, 0, 1);
    commands.counts.transfers += 1;
    Ok(pool)
}

unsafe fn result(gpu: &Gpu<'_>, pool: vk::QueryPool) -> Result<u64> {
    let mut value = [0u64];
    gpu.get_query_pool_results(
        pool,
        0,
        &mut value,
        vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
    )?;
    Ok(value[0])
}

/// Two of its four dispatches are inside its own statistics query.
pub unsafe fn own_queries() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let mut commands = Commands::once(scene.gpu)?;
        let statistics = query_pool(&mut commands, vk::QueryType::PIPELINE_STATISTICS)?;
        let occlusion = query_pool(&mut commands, vk::QueryType::OCCLUSION)?;
        let timestamp = query_pool(&mut commands, vk::QueryType::TIMESTAMP)?;
        gpu.cmd_begin_query(
            commands.dispatch(scene.kernel, 1).handle,
            statistics,
            0,
            Default::default(),
        );
        gpu.cmd_end_query(
            commands
                .dispatch(scene.kernel, 2)
                .dispatch(scene.kernel, 3)
                .handle,
            statistics,
            0,
        );
        gpu.cmd_begin_query(
            commands
                .dispatch(scene.kernel, 1)
                .begin_pass(&scene.pass)
                .handle,
            occlusion,
            0,
            Default::default(),
        );
        gpu.cmd_end_query(
            commands.draw(scene.painter, &scene.target).handle,
            occlusion,
            0,
        );
        gpu.cmd_write_timestamp(
            commands.end_pass().handle,
            vk::PipelineStageFlags::BOTTOM_OF_PIPE,
            timestamp,
            0,
        );
        gpu.run(&[commands.end()?])?;
        ensure!(
            result(gpu, statistics)? == 5 * u64::from(WORKGROUP_SIZE),
            "its own statistics are wrong"
        );
        ensure!(
            result(gpu, occlusion)? > 0 && result(gpu, timestamp)? > 0,
            "its own queries are empty"
        );
        Ok(())
    })
}

/// A secondary's one dispatch runs inside the primary's statistics query.
pub unsafe fn inherited_queries() -> Result<()> {
    let features = vk::PhysicalDeviceFeatures::default()
        .pipeline_statistics_query(true)
        .inherited_queries(true);
    scene::run_with(
        vk::API_VERSION_1_1,
        vk::DeviceCreateInfo::default().enabled_features(&features),
        &[],
        |scene| {
            let inherited = vk::CommandBufferInheritanceInfo::default()
                .pipeline_statistics(COMPUTE_INVOCATIONS);
            let gpu = scene.gpu;
            let mut commands = Commands::once(scene.gpu)?;
            let mut secondary = Commands::secondary(gpu, Usage::ONE_TIME_SUBMIT, None, inherited)?;
            let statistics = query_pool(&mut commands, vk::QueryType::PIPELINE_STATISTICS)?;
            gpu.cmd_begin_query(commands.handle, statistics, 0, Default::default());
            gpu.cmd_end_query(
                commands
                    .execute(&[secondary.dispatch(scene.kernel, 2).end()?])
                    .handle,
                statistics,
                0,
            );
            gpu.run(&[commands.end()?])?;
            ensure!(
                result(gpu, statistics)? == 2 * u64::from(WORKGROUP_SIZE),
                "its own statistics are wrong"
            );
            Ok(())
        },
    )
}

/// Labels that span submits, cross the edge of a pass, belong to the queue, and never end.
pub unsafe fn labels() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let queue = scene.gpu.queues[0].handle;
        gpu.debug.as_ref().inspect(|debug| {
            debug.queue_begin_debug_utils_label(
                queue,
                &vk::DebugUtilsLabelEXT::default().label_name(c"on the queue"),
            )
        });
        gpu.run(&[Commands::once(gpu)?
            .dispatch(scene.kernel, 1)
            .label("three submits")
            .dispatch(scene.kernel, 2)
            .end()?])?;
        gpu.run(&[Commands::once(gpu)?
            .label("inner")
            .dispatch(scene.kernel, 3)
            .end_label()
            .end()?])?;
        gpu.run(&[Commands::once(gpu)?
            .dispatch(scene.kernel, 4)
            .end_label()
            .dispatch(scene.kernel, 5)
            .end()?])?;
        gpu.debug
            .as_ref()
            .inspect(|debug| debug.queue_end_debug_utils_label(queue));
        let mut commands = Commands::once(gpu)?;
        commands
            .begin_pass(&scene.pass)
            .draw(scene.painter, &scene.target)
            .label("out of the pass")
            .draw_again(1)
            .end_pass()
            .barrier();
        gpu.run(&[commands
            .dispatch(scene.kernel, 6)
            .end_label()
            .label("never ends")
            .dispatch(scene.kernel, 7)
            .end()?])
    })
}

pub unsafe fn hostile_names() -> Result<()> {
    scene::run(|scene| {
        let kernel = scene.gpu.kernel("\x1b[31m\"red\"\n</script>影", 5)?;
        scene.gpu.run(&[Commands::once(scene.gpu)?
            .label(&b"=bad \xff\x1b]0;title\x07"[..])
            .dispatch(kernel, 1)
            .end_label()
            .end()?])
    })
}

/// Arguments: the draws in the one pass, and how often it is recorded and run.
pub unsafe fn many_draws() -> Result<()> {
    scene::run(|scene| {
        for _ in 0..argument(1, 1) {
            let mut commands = Commands::once(scene.gpu)?;
            commands
                .begin_pass(&scene.pass)
                .bind_painter(scene.painter, &scene.target, 0.06)
                .draw_again(argument(0, 40_000) as u32);
            scene.gpu.run(&[commands.end_pass().barrier().end()?])?;
            // Lets the layer's thread hand the recording's memory back, as the wait for the next
            // frame would.
            std::thread::sleep(std::time::Duration::from_millis(argument(2, 0)));
        }
        Ok(())
    })
}

/// Invalid on purpose, in ways that no software driver minds, to prove that validation and its
/// synchronization checks run.
pub unsafe fn planted_errors() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let mut commands = Commands::once(scene.gpu)?;
        gpu.cmd_set_line_width(commands.handle, 2.0);
        gpu.cmd_copy_buffer(
            commands.handle,
            gpu.values.handle,
            gpu.buffer(64, Default::default())?.handle,
            &[vk::BufferCopy::default().size(64)],
        );
        gpu.cmd_fill_buffer(commands.handle, gpu.values.handle, 0, 64, 1);
        commands.counts.transfers += 2;
        gpu.run(&[commands.end()?])
    })
}

/// One dispatch with a set that a template wrote, and one with a copy of the shared set.
pub unsafe fn descriptors() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let sizes = [vk::DescriptorPoolSize {
            ty: kind,
            descriptor_count: 2,
        }];
        let layouts = [gpu.set_layout; 2];
        let pool = gpu.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default()
                .max_sets(2)
                .pool_sizes(&sizes),
            None,
        )?;
        let pool = gpu.own(pool, ash::Device::destroy_descriptor_pool);
        let sets = gpu.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts),
        )?;
        let other = gpu.output_buffer(1024)?;
        gpu.name(other.handle, "other")?;

        let entries = [vk::DescriptorUpdateTemplateEntry::default()
            .descriptor_type(kind)
            .descriptor_count(1)
            .offset(24)];
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .descriptor_update_entries(&entries)
            .descriptor_set_layout(gpu.set_layout);
        let template = gpu.own(
            gpu.create_descriptor_update_template(&info, None)?,
            ash::Device::destroy_descriptor_update_template,
        );
        let data = [
            Default::default(),
            vk::DescriptorBufferInfo {
                buffer: other.handle,
                offset: 256,
                range: 512,
            },
        ];
        gpu.update_descriptor_set_with_template(sets[0], template, data.as_ptr().cast());
        gpu.update_descriptor_sets(
            &[],
            &[vk::CopyDescriptorSet::default()
                .src_set(gpu.set)
                .dst_set(sets[1])
                .descriptor_count(1)],
        );

        let mut commands = Commands::once(gpu)?;
        let point = vk::PipelineBindPoint::COMPUTE;
        gpu.cmd_bind_pipeline(commands.handle, point, scene.kernel);
        for set in sets {
            gpu.cmd_bind_descriptor_sets(commands.handle, point, gpu.layout, 0, &[set], &[]);
            gpu.cmd_dispatch(commands.handle, 1, 1, 1);
            commands.barrier().counts.dispatches += 1;
        }
        gpu.run(&[commands
            .begin_pass(&scene.pass)
            .draw(scene.painter, &scene.target)
            .end_pass()
            .end()?])
    })
}
