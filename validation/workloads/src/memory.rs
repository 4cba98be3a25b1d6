//! Programs whose allocations, resources and copies are known to the byte.

use crate::argument;
use crate::scene::{self, Scene, Usage};
use anyhow::{Context, Result};
use ash::vk::{self, BufferUsageFlags as Buffer, MemoryPropertyFlags as Flags};
use std::time::Duration;
use tickline_shaders::{Commands, Gpu, Target};

const MIB: u64 = 1 << 20;

/// On a device without such a type, the first type with the other flags stands in.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Video,
    System,
    /// The CPU can map this part of the video memory.
    Visible,
}

unsafe fn memory_type(gpu: &Gpu<'_>, place: Place) -> Result<u32> {
    let properties = gpu
        .instance
        .get_physical_device_memory_properties(gpu.physical);
    let flags = || {
        properties
            .memory_types_as_slice()
            .iter()
            .map(|it| it.property_flags)
    };
    let wanted = match place {
        Place::Video => Flags::DEVICE_LOCAL,
        Place::System => Flags::HOST_VISIBLE,
        Place::Visible => Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE,
    };
    let is_exact = |it: Flags| it & (Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE) == wanted;
    let index = flags()
        .position(is_exact)
        .or(flags().position(|it| it.contains(wanted)));
    Ok(index.context("no memory type fits")? as u32)
}

unsafe fn allocate(gpu: &Gpu<'_>, bytes: u64, place: Place) -> Result<vk::DeviceMemory> {
    let info = vk::MemoryAllocateInfo::default()
        .allocation_size(bytes)
        .memory_type_index(memory_type(gpu, place)?);
    Ok(gpu.own(gpu.allocate_memory(&info, None)?, ash::Device::free_memory))
}

unsafe fn unbound_buffer(gpu: &Gpu<'_>, bytes: u64, usage: Buffer) -> Result<vk::Buffer> {
    let buffer = gpu.create_buffer(
        &vk::BufferCreateInfo::default().size(bytes).usage(usage),
        None,
    )?;
    // The older validation layer wants to have seen this before the binding.
    let _ = gpu.get_buffer_memory_requirements(buffer);
    Ok(buffer)
}

unsafe fn buffer_in(
    gpu: &Gpu<'_>,
    name: &str,
    bytes: u64,
    usage: Buffer,
    (memory, offset): (vk::DeviceMemory, u64),
) -> Result<vk::Buffer> {
    let buffer = gpu.own(
        unbound_buffer(gpu, bytes, usage)?,
        ash::Device::destroy_buffer,
    );
    gpu.bind_buffer_memory(buffer, memory, offset)?;
    gpu.name(buffer, name)?;
    Ok(buffer)
}

unsafe fn buffer(
    gpu: &Gpu<'_>,
    name: &str,
    bytes: u64,
    usage: Buffer,
    place: Place,
) -> Result<vk::Buffer> {
    buffer_in(gpu, name, bytes, usage, (allocate(gpu, bytes, place)?, 0))
}

unsafe fn copy(
    commands: &mut Commands<'_>,
    source: vk::Buffer,
    destination: vk::Buffer,
    bytes: u64,
) {
    commands.gpu.cmd_copy_buffer(
        commands.handle,
        source,
        destination,
        &[vk::BufferCopy::default().size(bytes)],
    );
    commands.counts.transfers += 1;
    commands.barrier();
}

/// The pause keeps the frames alike, whatever else the machine does.
unsafe fn frame(scene: &Scene<'_>, pause_ms: u64) -> Result<()> {
    std::thread::sleep(Duration::from_millis(pause_ms));
    scene.gpu.run(&[&scene.frame(Usage::ONE_TIME_SUBMIT)?])
}

/// Beyond the scene's own, it allocates 8 + 3 + 2 + 1 MiB and binds 4.5 + 2 + 1 of those. Each of its 12
/// frames uploads 2 MiB and 256 bytes, and downloads 1 MiB. With the argument 0 it has only the scene.
pub unsafe fn known_memory() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        if argument(0, 1) == 0 {
            return Ok(());
        }
        let usage = Buffer::STORAGE_BUFFER | Buffer::TRANSFER_SRC | Buffer::TRANSFER_DST;
        let pool = allocate(gpu, 8 * MIB, Place::Video)?;
        let first = buffer_in(gpu, "weights 0", 2 * MIB, usage, (pool, 0))?;
        buffer_in(gpu, "weights 1", 2 * MIB, usage, (pool, 2 * MIB))?;
        buffer_in(gpu, "scratch", 3 * MIB / 2, usage, (pool, 3 * MIB))?;
        allocate(gpu, 3 * MIB, Place::Video)?;
        let staging = buffer(gpu, "staging", 2 * MIB, Buffer::TRANSFER_SRC, Place::System)?;
        let readback = buffer(gpu, "", MIB, Buffer::TRANSFER_DST, Place::System)?;
        (0..12).try_for_each(|_| {
            let mut commands = Commands::once(gpu)?;
            copy(&mut commands, staging, first, 2 * MIB);
            gpu.cmd_update_buffer(commands.handle, first, 0, &[0; 256]);
            commands.counts.transfers += 1;
            commands.barrier().dispatch(scene.kernel, 1);
            copy(&mut commands, first, readback, MIB);
            gpu.run(&[commands
                .begin_pass(&scene.pass)
                .draw(scene.painter, &scene.target)
                .end_pass()
                .barrier()
                .end()?])
        })
    })
}

/// It imports 2 MiB of its own heap for one buffer, and gives a sparse buffer of 1 GiB pages of 4 MiB.
pub unsafe fn borrowed_memory() -> Result<()> {
    #[repr(align(65536))]
    struct Page(#[expect(dead_code, reason = "the driver reads it")] [u8; 65536]);
    let mut pages = Vec::from_iter((0..32).map(|_| Page([0; 65536])));
    let features = vk::PhysicalDeviceFeatures::default().sparse_binding(true);
    let info = vk::DeviceCreateInfo::default().enabled_features(&features);
    scene::run_with(
        vk::API_VERSION_1_1,
        info,
        &[ash::ext::external_memory_host::NAME],
        |scene| {
            let gpu = scene.gpu;
            let kind = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
            let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
                .handle_type(kind)
                .host_pointer(pages.as_mut_ptr().cast());
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(2 * MIB)
                .push_next(&mut import);
            let imported = gpu.own(gpu.allocate_memory(&info, None)?, ash::Device::free_memory);
            let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(kind);
            let info = vk::BufferCreateInfo::default()
                .size(2 * MIB)
                .usage(Buffer::TRANSFER_SRC);
            let mapped = gpu.own(
                gpu.create_buffer(&info.push_next(&mut external), None)?,
                ash::Device::destroy_buffer,
            );
            gpu.name(mapped, "mapped file")?;
            gpu.bind_buffer_memory(mapped, imported, 0)?;

            let memory = allocate(gpu, 4 * MIB, Place::Video)?;
            let info = info
                .size(1 << 30)
                .flags(vk::BufferCreateFlags::SPARSE_BINDING);
            let sparse = gpu.own(gpu.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            gpu.name(sparse, "terrain")?;
            let binds = [vk::SparseMemoryBind::default().size(4 * MIB).memory(memory)];
            let of_buffer = [vk::SparseBufferMemoryBindInfo::default()
                .buffer(sparse)
                .binds(&binds)];
            gpu.queue_bind_sparse(
                gpu.queues[0].handle,
                &[vk::BindSparseInfo::default().buffer_binds(&of_buffer)],
                vk::Fence::null(),
            )?;
            gpu.device_wait_idle()?;
            frame(scene, 0)
        },
    )
}

unsafe fn target_in(scene: &Scene<'_>, place: Place) -> Result<Target> {
    let gpu = scene.gpu;
    let mut target = scene.target;
    (target.side, target.layers) = (1024, 1);
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(Target::FORMAT)
        .extent(target.area().extent.into())
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::TRANSFER_DST);
    target.image = gpu.create_image(&info, None)?;
    let memory = allocate(
        gpu,
        gpu.get_image_memory_requirements(target.image).size,
        place,
    )?;
    gpu.bind_image_memory(gpu.own(target.image, ash::Device::destroy_image), memory, 0)?;
    gpu.name(target.image, "light buffer")?;
    let view = vk::ImageViewCreateInfo::default()
        .image(target.image)
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(Target::FORMAT)
        .subresource_range(target.range());
    target.view = gpu.own(
        gpu.create_image_view(&view, None)?,
        ash::Device::destroy_image_view,
    );
    gpu.run(&[Commands::once(gpu)?.clear(&target).end()?])?;
    Ok(target)
}

/// With 1 as the first argument its kernel's weights lie in system memory, and with 1 as the second its
/// target. Several other buffers always do, and belong there.
pub unsafe fn placed_memory() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let [of_weights, of_target] = [0, 1].map(|at| {
            if argument(at, 0) == 1 {
                Place::System
            } else {
                Place::Video
            }
        });
        let storage = Buffer::STORAGE_BUFFER | Buffer::TRANSFER_SRC | Buffer::TRANSFER_DST;
        let weights = buffer(gpu, "weights", 64 * MIB, storage, of_weights)?;
        let results = buffer(gpu, "results", MIB, storage, Place::Video)?;
        let staging = buffer(gpu, "staging", 96 * MIB, storage, Place::System)?;
        let readback = buffer(
            gpu,
            "readback",
            32 * MIB,
            Buffer::TRANSFER_DST,
            Place::System,
        )?;
        buffer(
            gpu,
            "uniforms",
            64 << 10,
            Buffer::UNIFORM_BUFFER,
            Place::System,
        )?;
        buffer(gpu, "spare", 48 * MIB, storage, Place::System)?;
        let range = [vk::DescriptorBufferInfo::default()
            .buffer(weights)
            .range(vk::WHOLE_SIZE)];
        gpu.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default()
                .dst_set(gpu.set)
                .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
                .buffer_info(&range)],
            &[],
        );
        let target = target_in(scene, of_target)?;
        let pass = target.pass(gpu, "lighting", &[0])?;
        (0..12).try_for_each(|_| {
            let mut commands = Commands::once(gpu)?;
            copy(&mut commands, staging, results, 1024);
            copy(&mut commands, results, readback, 1024);
            commands
                .dispatch(scene.kernel, 1)
                .begin_pass(&pass)
                .bind_painter(scene.painter, &target, 0.01)
                .draw_again(1)
                .end_pass();
            gpu.run(&[commands.barrier().end()?])
        })
    })
}

/// For as many of its 160 frames as the argument says, each keeps one more buffer of 256 KiB. Each also
/// makes a larger one, and destroys it.
pub unsafe fn growing_memory() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let pool = allocate(gpu, 4 * MIB, Place::Video)?;
        (0..160).try_for_each(|number| {
            if number < argument(0, 160) {
                buffer(
                    gpu,
                    &format!("decal {number}"),
                    MIB / 4,
                    Buffer::VERTEX_BUFFER,
                    Place::Video,
                )?;
            }
            let passing = unbound_buffer(gpu, (1 + number % 3) * MIB, Buffer::UNIFORM_BUFFER)?;
            gpu.bind_buffer_memory(passing, pool, 0)?;
            frame(scene, 1)?;
            gpu.destroy_buffer(passing, None);
            Ok(())
        })
    })
}

/// In frame 20 of 40 it allocates as many MiB as the first argument says, in four parts, and is three times
/// as slow from then on. With 1 as the second it wants memory that it can map. It falls back to system memory.
pub unsafe fn exhausted_memory() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let place = if argument(1, 0) == 1 {
            Place::Visible
        } else {
            Place::Video
        };
        let parts = 4;
        let bytes = argument(0, 0).div_ceil(parts) * MIB;
        (1..=40).try_for_each(|number| {
            for _ in (0..parts).filter(|_| number == 20) {
                let memory =
                    allocate(gpu, bytes, place).or_else(|_| allocate(gpu, bytes, Place::System))?;
                buffer_in(gpu, "meshes", bytes, Buffer::VERTEX_BUFFER, (memory, 0))?;
            }
            frame(scene, if number < 20 { 8 } else { 24 })
        })
    })
}

/// Frame 20 of 40 uploads 1 GiB, as eight times the same 128 MiB, and the others 1 KiB.
pub unsafe fn one_upload() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let staging = buffer(
            gpu,
            "staging",
            128 * MIB,
            Buffer::TRANSFER_SRC,
            Place::System,
        )?;
        let level = buffer(
            gpu,
            "level",
            128 * MIB,
            Buffer::TRANSFER_DST | Buffer::VERTEX_BUFFER,
            Place::Video,
        )?;
        (1..=40).try_for_each(|number| {
            std::thread::sleep(Duration::from_millis(4));
            let mut commands = Commands::once(gpu)?;
            (0..8).for_each(|_| {
                copy(
                    &mut commands,
                    staging,
                    level,
                    if number == 20 { 128 * MIB } else { 128 },
                )
            });
            gpu.run(&[commands.end()?, &scene.frame(Usage::ONE_TIME_SUBMIT)?])
        })
    })
}

/// Makes, binds and destroys as many buffers as the argument says, in 100 frames. It prints its resident
/// memory after a fifth of them and at the end.
pub unsafe fn buffer_churn() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let pool = allocate(gpu, MIB, Place::Video)?;
        for number in 1..=100 {
            for at in 0..argument(0, 1_000_000) / 100 {
                let buffer = unbound_buffer(gpu, 4096, Buffer::UNIFORM_BUFFER)?;
                gpu.bind_buffer_memory(buffer, pool, at % 256 * 4096)?;
                gpu.destroy_buffer(buffer, None);
            }
            frame(scene, 0)?;
            if number == 20 || number == 100 {
                scene::print_resident_memory()?;
            }
        }
        Ok(())
    })
}
