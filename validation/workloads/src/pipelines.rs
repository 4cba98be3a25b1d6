//! Other ways of making and binding shaders.

use crate::scene::{self, Usage};
use anyhow::Result;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subset};
use ash::{ext, khr};
use tickline_shaders::{Commands, GraphicsState, Shader};

/// Not null, and never mapped.
fn garbage<T>() -> *const T {
    std::ptr::without_provenance(0x1000 - 64)
}

/// Two mesh workgroups, between two ordinary draws.
pub unsafe fn mesh_shaders() -> Result<()> {
    let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default().mesh_shader(true);
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo::default().push_next(&mut mesh),
        &[ext::mesh_shader::NAME],
        |scene| {
            let gpu = scene.gpu;
            let target = &scene.target;
            let state = GraphicsState::new(gpu, &scene.pass, Shader::Mesh, 1)?;
            let info = vk::GraphicsPipelineCreateInfo {
                p_vertex_input_state: std::ptr::null(),
                p_input_assembly_state: std::ptr::null(),
                ..state.info()
            };
            let pipeline = gpu.graphics_pipeline("mesh", info)?;
            let mut commands = Commands::once(gpu)?;
            commands
                .begin_pass(&scene.pass)
                .draw(scene.painter, target)
                .bind_painter(pipeline, target, 1.0)
                .counts
                .draws += 1;
            ext::mesh_shader::Device::new(gpu.instance, gpu).cmd_draw_mesh_tasks(
                commands.handle,
                2,
                1,
                1,
            );
            gpu.run(&[commands.draw(scene.painter, target).end_pass().end()?])
        },
    )
}

pub unsafe fn ray_tracing() -> Result<()> {
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
    let mut tracing =
        vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default().ray_tracing_pipeline(true);
    let extensions = [
        khr::ray_tracing_pipeline::NAME,
        khr::acceleration_structure::NAME,
        khr::deferred_host_operations::NAME,
    ];
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo::default()
            .push_next(&mut v12)
            .push_next(&mut tracing),
        &extensions,
        |scene| {
            let gpu = scene.gpu;
            let rays = khr::ray_tracing_pipeline::Device::new(gpu.instance, gpu);
            let stages = [gpu.stage(Shader::RayGeneration, 3)?];
            let unused = vk::SHADER_UNUSED_KHR;
            let groups = [vk::RayTracingShaderGroupCreateInfoKHR::default()
                .closest_hit_shader(unused)
                .any_hit_shader(unused)
                .intersection_shader(unused)];
            let info = vk::RayTracingPipelineCreateInfoKHR::default()
                .stages(&stages)
                .groups(&groups)
                .max_pipeline_ray_recursion_depth(1)
                .layout(gpu.layout);
            // With two in one call, only the driver can tell how long each took.
            let pipeline = gpu.adopt(
                rays.create_ray_tracing_pipelines(
                    Default::default(),
                    Default::default(),
                    &[info, info],
                    None,
                ),
                "rays",
            )?;

            let mut limits = vk::PhysicalDeviceRayTracingPipelinePropertiesKHR::default();
            gpu.instance.get_physical_device_properties2(
                gpu.physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut limits),
            );
            let size = limits.shader_group_handle_size as usize;
            let table = gpu.buffer(
                256,
                vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR
                    | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS,
            )?;
            table.words().as_mut_ptr().cast::<u8>().copy_from(
                rays.get_ray_tracing_shader_group_handles(pipeline, 0, 1, size)?
                    .as_ptr(),
                size,
            );
            let device_address = gpu.get_buffer_device_address(
                &vk::BufferDeviceAddressInfo::default().buffer(table.handle),
            );
            let generation = vk::StridedDeviceAddressRegionKHR {
                device_address,
                stride: size as u64,
                size: size as u64,
            };
            let none = Default::default();

            let mut commands = Commands::once(gpu)?;
            gpu.cmd_bind_pipeline(
                commands.handle,
                vk::PipelineBindPoint::RAY_TRACING_KHR,
                pipeline,
            );
            rays.cmd_trace_rays(
                commands
                    .bind_values(vk::PipelineBindPoint::RAY_TRACING_KHR)
                    .handle,
                &generation,
                &none,
                &none,
                &none,
                64,
                1,
                1,
            );
            commands.counts.traces += 1;
            gpu.run(&[commands.barrier().end()?])
        },
    )
}

/// The scene's kernel again as a shader object, and a vertex and a fragment shader that are bound
/// in separate calls.
pub unsafe fn shader_objects() -> Result<()> {
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
    let info = vk::DeviceCreateInfo::default()
        .push_next(&mut v13)
        .push_next(&mut objects);
    scene::run_with(
        vk::API_VERSION_1_3,
        info,
        &[ext::shader_object::NAME],
        |scene| {
            let gpu = scene.gpu;
            let target = &scene.target;
            let mut commands = Commands::once(scene.gpu)?;
            let objects = ext::shader_object::Device::new(gpu.instance, gpu);
            let handle = commands.handle;
            let bind = |shader: Shader, name| {
                let ((stage, code), set_layouts) = (shader.stage_and_code(), [gpu.set_layout]);
                let info = vk::ShaderCreateInfoEXT {
                    p_code: code.as_ptr().cast(),
                    code_size: 4 * code.len(),
                    ..Default::default()
                }
                .stage(stage)
                .next_stage(if stage == vk::ShaderStageFlags::VERTEX {
                    vk::ShaderStageFlags::FRAGMENT
                } else {
                    Default::default()
                })
                .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                .name(c"main")
                .set_layouts(&set_layouts)
                .push_constant_ranges(&[tickline_shaders::Gpu::PUSH_CONSTANTS])
                .specialization_info(Shader::specialization(2));
                let object = objects
                    .create_shaders(&[info], None)
                    .map_err(|(_, error)| error)?[0];
                let owner = objects.clone();
                gpu.defer(move |_| owner.destroy_shader(object, None));
                gpu.name(object, name)
                    .map(|()| objects.cmd_bind_shaders(handle, &[stage], &[object]))
            };
            commands.dispatch(scene.kernel, 1);
            bind(Shader::Compute, "kernel")?;
            gpu.cmd_dispatch(handle, 1, 1, 1);
            commands.counts.dispatches += 1;
            commands.barrier().begin_pass(&target.dynamic(0));
            bind(Shader::Vertex, "cover")?;
            bind(Shader::Fragment, "paint")?;
            set_all_state(&objects, &commands, target.area());
            gpu.run(&[commands.draw_again(2).end_pass().end()?])
        },
    )
}

unsafe fn set_all_state(
    objects: &ext::shader_object::Device,
    commands: &Commands<'_>,
    area: vk::Rect2D,
) {
    let handle = commands.handle;
    let side = area.extent.width as f32;
    commands.gpu.cmd_push_constants(
        handle,
        commands.gpu.layout,
        vk::ShaderStageFlags::VERTEX,
        0,
        &1f32.to_ne_bytes(),
    );
    objects.cmd_set_viewport_with_count(
        handle,
        &[vk::Viewport::default()
            .width(side)
            .height(side)
            .max_depth(1.0)],
    );
    objects.cmd_set_scissor_with_count(handle, &[area]);
    objects.cmd_set_vertex_input(handle, &[], &[]);
    objects.cmd_set_primitive_topology(handle, vk::PrimitiveTopology::TRIANGLE_LIST);
    objects.cmd_set_primitive_restart_enable(handle, false);
    objects.cmd_set_rasterizer_discard_enable(handle, false);
    objects.cmd_set_polygon_mode(handle, vk::PolygonMode::FILL);
    objects.cmd_set_cull_mode(handle, vk::CullModeFlags::NONE);
    objects.cmd_set_front_face(handle, vk::FrontFace::CLOCKWISE);
    objects.cmd_set_depth_bias_enable(handle, false);
    objects.cmd_set_depth_test_enable(handle, false);
    objects.cmd_set_depth_write_enable(handle, false);
    objects.cmd_set_stencil_test_enable(handle, false);
    objects.cmd_set_rasterization_samples(handle, vk::SampleCountFlags::TYPE_1);
    objects.cmd_set_sample_mask(handle, vk::SampleCountFlags::TYPE_1, &[1]);
    objects.cmd_set_alpha_to_coverage_enable(handle, false);
    objects.cmd_set_color_blend_enable(handle, 0, &[vk::FALSE]);
    objects.cmd_set_color_write_mask(handle, 0, &[vk::ColorComponentFlags::RGBA]);
}

/// The scene's painter again, linked from four libraries, and one that differs from it only in
/// culling.
pub unsafe fn pipeline_libraries() -> Result<()> {
    let mut feature = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default()
        .graphics_pipeline_library(true);
    let extensions = [
        khr::pipeline_library::NAME,
        ext::graphics_pipeline_library::NAME,
    ];
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo::default().push_next(&mut feature),
        &extensions,
        |scene| {
            let gpu = scene.gpu;
            let target = &scene.target;
            let mut state = GraphicsState::new(gpu, &scene.pass, Shader::Vertex, 2)?;
            let subsets = [
                (Subset::VERTEX_INPUT_INTERFACE, 0..0),
                (Subset::PRE_RASTERIZATION_SHADERS, 0..1),
                (Subset::FRAGMENT_SHADER, 1..2),
                (Subset::FRAGMENT_OUTPUT_INTERFACE, 0..0),
            ];
            let library = |(subset, stages): (Subset, std::ops::Range<usize>)| {
                let mut subset = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(subset);
                gpu.graphics_pipeline(
                    "library",
                    state
                        .info()
                        .flags(vk::PipelineCreateFlags::LIBRARY_KHR)
                        .stages(&state.stages[stages])
                        .push_next(&mut subset),
                )
            };
            let libraries = subsets
                .into_iter()
                .map(library)
                .collect::<Result<Vec<_>>>()?;
            let mut list = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
            let info = vk::GraphicsPipelineCreateInfo::default()
                .layout(gpu.layout)
                .render_pass(scene.pass.handle)
                .push_next(&mut list);
            let linked = gpu.graphics_pipeline("linked", info)?;
            state.rasterization.cull_mode = vk::CullModeFlags::FRONT;
            let culling = gpu.graphics_pipeline("culling", state.info())?;
            let mut commands = Commands::once(gpu)?;
            gpu.run(&[commands
                .begin_pass(&scene.pass)
                .draw(scene.painter, target)
                .draw(linked, target)
                .draw(culling, target)
                .end_pass()
                .end()?])
        },
    )
}

fn with_unused_garbage(
    info: vk::GraphicsPipelineCreateInfo<'_>,
) -> vk::GraphicsPipelineCreateInfo<'_> {
    vk::GraphicsPipelineCreateInfo {
        p_tessellation_state: garbage(),
        p_depth_stencil_state: garbage(),
        ..info
    }
}

/// Garbage in every pointer that the specification says is ignored.
pub unsafe fn ignored_pointers() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let target = &scene.target;
        let mut state = GraphicsState::new(gpu, &scene.pass, Shader::Vertex, 1)?;
        let plain = gpu.graphics_pipeline("plain", with_unused_garbage(state.info()))?;
        state.rasterization.rasterizer_discard_enable = vk::TRUE;
        let info = vk::GraphicsPipelineCreateInfo {
            p_viewport_state: garbage(),
            p_multisample_state: garbage(),
            p_color_blend_state: garbage(),
            ..state.info()
        };
        let discarding = gpu.graphics_pipeline(
            "discarding",
            with_unused_garbage(info).stages(&state.stages[..1]),
        )?;

        let stale = vk::CommandBufferInheritanceInfo::default()
            .render_pass(vk::Handle::from_raw(garbage::<u8>() as u64))
            .subpass(99);
        let mut secondary = Commands::secondary(gpu, Usage::ONE_TIME_SUBMIT, None, stale)?;
        let mut commands = Commands::allocate(
            gpu,
            gpu.queues[0],
            vk::CommandBufferLevel::PRIMARY,
            Default::default(),
        )?;
        let flags = Usage::ONE_TIME_SUBMIT | Usage::RENDER_PASS_CONTINUE;
        gpu.begin_command_buffer(
            commands.handle,
            &vk::CommandBufferBeginInfo {
                flags,
                p_inheritance_info: garbage(),
                ..Default::default()
            },
        )?;
        commands
            .execute(&[secondary.dispatch(scene.kernel, 1).end()?])
            .begin_pass(&scene.pass)
            .draw(plain, target)
            .draw(discarding, target);
        let handles = [commands.end_pass().end()?.handle];
        let batch = vk::SubmitInfo {
            p_wait_semaphores: garbage(),
            p_wait_dst_stage_mask: garbage(),
            p_signal_semaphores: garbage(),
            ..Default::default()
        };
        gpu.queue_submit(
            gpu.queues[0].handle,
            &[batch.command_buffers(&handles)],
            Default::default(),
        )?;
        gpu.count_executed(&[&commands]);
        gpu.device_wait_idle()?;
        gpu.free_command_buffers(commands.pool, &[vk::CommandBuffer::null(), commands.handle]);
        Ok(())
    })
}
