//! A program with an X11 window.

use crate::argument;
use crate::scene::print_outcome;
use anyhow::Result;
use ash::{khr, vk};
use std::time::Duration;
use tickline_shaders::{Commands, Gpu, Instance};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, WindowClass};
use x11rb::xcb_ffi::XCBConnection;

const SIDE: u16 = 256;
const LOADING_STEP: Duration = Duration::from_millis(20);
const REFRESH: Duration = Duration::from_millis(30);

/// Presents frames that cost next to nothing. A virtual X server has no vertical blank to wait for,
/// so a second client keeps it from answering for one refresh around each present.
///
/// The arguments are how many submits it takes to load before its first present, how many presents
/// follow, and how many submits it takes to load again after the first.
pub unsafe fn present_bound() -> Result<()> {
    let ((x11, screen), (display, _)) = (XCBConnection::connect(None)?, x11rb::connect(None)?);
    let (window, root) = (x11.generate_id()?, x11.setup().roots[screen].root);
    x11.create_window(
        0,
        window,
        root,
        0,
        0,
        SIDE,
        SIDE,
        0,
        WindowClass::INPUT_OUTPUT,
        0,
        &Default::default(),
    )?;
    x11.map_window(window)?.check()?;

    let instance = Instance::with(
        vk::API_VERSION_1_1,
        Default::default(),
        &[khr::surface::NAME, khr::xcb_surface::NAME],
    )?;
    let info = vk::XcbSurfaceCreateInfoKHR::default()
        .connection(x11.get_raw_xcb_connection())
        .window(window);
    let surface = khr::xcb_surface::Instance::new(&instance.entry, &instance)
        .create_xcb_surface(&info, None)?;
    let (surfaces, extensions) = (
        khr::surface::Instance::new(&instance.entry, &instance),
        [khr::swapchain::NAME.as_ptr()],
    );
    let info = vk::DeviceCreateInfo::default().enabled_extension_names(&extensions);
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, info)?;
    let (swapchains, format) = (
        khr::swapchain::Device::new(&instance, &gpu),
        surfaces.get_physical_device_surface_formats(gpu.physical, surface)?[0],
    );
    let info = vk::SwapchainCreateInfoKHR::default()
        .surface(surface)
        .min_image_count(
            surfaces
                .get_physical_device_surface_capabilities(gpu.physical, surface)?
                .min_image_count,
        )
        .image_format(format.format)
        .image_extent(vk::Extent2D {
            width: SIDE.into(),
            height: SIDE.into(),
        })
        .image_array_layers(1)
        .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
        .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
        .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
        .present_mode(vk::PresentModeKHR::FIFO);
    let swapchain = swapchains.create_swapchain(&info, None)?;
    let (images, acquired) = (swapchains.get_swapchain_images(swapchain)?, gpu.fence()?);

    let load = |submits: u64| {
        (0..submits).try_for_each(|_| {
            std::thread::sleep(LOADING_STEP);
            gpu.run(&[Commands::once(&gpu)?.barrier().end()?])
        })
    };
    load(argument(0, 0))?;
    for frame in 0..argument(1, 16) {
        if frame == 1 {
            load(argument(2, 0))?;
        }
        let (index, _) =
            swapchains.acquire_next_image(swapchain, u64::MAX, Default::default(), acquired)?;
        gpu.wait_for_fences(&[acquired], true, u64::MAX)?;
        gpu.reset_fences(&[acquired])?;
        make_presentable(&gpu, images[index as usize])?;
        display.grab_server()?.check()?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(REFRESH);
                display.ungrab_server().map(|cookie| cookie.check())
            });
            let (chains, indices) = ([swapchain], [index]);
            swapchains.queue_present(
                gpu.queues[0].handle,
                &vk::PresentInfoKHR::default()
                    .swapchains(&chains)
                    .image_indices(&indices),
            )
        })?;
    }
    print_outcome(&gpu)?;
    swapchains.destroy_swapchain(swapchain, None);
    surfaces.destroy_surface(surface, None);
    Ok(())
}

unsafe fn make_presentable(gpu: &Gpu<'_>, image: vk::Image) -> Result<()> {
    let whole = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    let barrier = vk::ImageMemoryBarrier::default()
        .image(image)
        .subresource_range(whole)
        .new_layout(vk::ImageLayout::PRESENT_SRC_KHR);
    let (mut commands, all) = (Commands::once(gpu)?, vk::PipelineStageFlags::ALL_COMMANDS);
    gpu.cmd_pipeline_barrier(
        commands.handle,
        all,
        all,
        Default::default(),
        &[],
        &[],
        &[barrier],
    );
    commands.counts.barriers += 1;
    gpu.run(&[commands.end()?])
}
