//! Programs with X11 windows.

use crate::argument;
use crate::scene::print_outcome;
use anyhow::Result;
use ash::{ext, khr, vk};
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
    let (display, _) = x11rb::connect(None)?;
    on_desktop(false, |desktop| {
        let gpu = desktop.gpu;
        let window = desktop.window(SIDE)?;
        let load = |submits: u64| {
            (0..submits).try_for_each(|_| {
                std::thread::sleep(LOADING_STEP);
                gpu.run(&[Commands::once(gpu)?.barrier().end()?])
            })
        };
        load(argument(0, 0))?;
        for frame in 0..argument(1, 16) {
            if frame == 1 {
                load(argument(2, 0))?;
            }
            let image = window.draw()?;
            display.grab_server()?.check()?;
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(REFRESH);
                    display.ungrab_server().map(|cookie| cookie.check())
                });
                window.present(image, Default::default())
            })?;
        }
        Ok(())
    })
}

/// Presents three windows in turn, 20 times. The largest is neither the first nor the last.
pub unsafe fn three_windows() -> Result<()> {
    on_desktop(false, |desktop| {
        let windows = [
            desktop.window(32)?,
            desktop.window(SIDE)?,
            desktop.window(64)?,
        ];
        for window in windows.iter().cycle().take(3 * 20) {
            window.present(window.draw()?, Default::default())?;
        }
        Ok(())
    })
}

/// Its swapchain is made for FIFO, and each present asks for IMMEDIATE.
pub unsafe fn switched_present_mode() -> Result<()> {
    on_desktop(true, |desktop| {
        let window = desktop.window(SIDE)?;
        (0..10).try_for_each(|_| {
            let mut mode = vk::SwapchainPresentModeInfoEXT::default()
                .present_modes(&[vk::PresentModeKHR::IMMEDIATE]);
            window.present(
                window.draw()?,
                vk::PresentInfoKHR::default().push_next(&mut mode),
            )
        })
    })
}

/// A device that can present, and its connection to the X server.
struct Desktop<'a> {
    x11: &'a XCBConnection,
    root: u32,
    gpu: &'a Gpu<'a>,
    surfaces: khr::surface::Instance,
    swapchains: khr::swapchain::Device,
    can_switch_modes: bool,
}

struct Window<'a> {
    desktop: &'a Desktop<'a>,
    surface: vk::SurfaceKHR,
    swapchain: vk::SwapchainKHR,
    images: Vec<vk::Image>,
    acquired: vk::Fence,
}

unsafe fn on_desktop(
    can_switch_modes: bool,
    work: impl FnOnce(&Desktop<'_>) -> Result<()>,
) -> Result<()> {
    let (x11, screen) = XCBConnection::connect(None)?;
    let mut of_instance = vec![khr::surface::NAME, khr::xcb_surface::NAME];
    let mut of_device = vec![khr::swapchain::NAME.as_ptr()];
    let mut feature =
        vk::PhysicalDeviceSwapchainMaintenance1FeaturesEXT::default().swapchain_maintenance1(true);
    let mut info = vk::DeviceCreateInfo::default();
    if can_switch_modes {
        of_instance.extend([
            khr::get_surface_capabilities2::NAME,
            ext::surface_maintenance1::NAME,
        ]);
        of_device.push(ext::swapchain_maintenance1::NAME.as_ptr());
        info = info.push_next(&mut feature);
    }
    let instance = Instance::with(vk::API_VERSION_1_1, Default::default(), &of_instance)?;
    let gpu = Gpu::new(
        &instance,
        instance.physical_device(0)?,
        info.enabled_extension_names(&of_device),
    )?;
    work(&Desktop {
        x11: &x11,
        root: x11.setup().roots[screen].root,
        gpu: &gpu,
        surfaces: khr::surface::Instance::new(&instance.entry, &instance),
        swapchains: khr::swapchain::Device::new(&instance, &gpu),
        can_switch_modes,
    })?;
    print_outcome(&gpu)
}

impl Desktop<'_> {
    unsafe fn window(&self, side: u16) -> Result<Window<'_>> {
        let x11 = self.x11;
        let gpu = self.gpu;
        let id = self.x11.generate_id()?;
        let class = WindowClass::INPUT_OUTPUT;
        x11.create_window(
            0,
            id,
            self.root,
            0,
            0,
            side,
            side,
            0,
            class,
            0,
            &Default::default(),
        )?;
        x11.map_window(id)?.check()?;
        let info = vk::XcbSurfaceCreateInfoKHR::default()
            .connection(x11.get_raw_xcb_connection())
            .window(id);
        let surface = khr::xcb_surface::Instance::new(&gpu.instance.entry, gpu.instance)
            .create_xcb_surface(&info, None)?;
        let format = self
            .surfaces
            .get_physical_device_surface_formats(gpu.physical, surface)?[0];
        let limits = self
            .surfaces
            .get_physical_device_surface_capabilities(gpu.physical, surface)?;
        let mut modes = vk::SwapchainPresentModesCreateInfoEXT::default()
            .present_modes(&[vk::PresentModeKHR::FIFO, vk::PresentModeKHR::IMMEDIATE]);
        let mut info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(limits.min_image_count)
            .image_format(format.format)
            .image_extent(vk::Extent2D {
                width: side.into(),
                height: side.into(),
            })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        if self.can_switch_modes {
            info = info.push_next(&mut modes);
        }
        let swapchain = self.swapchains.create_swapchain(&info, None)?;
        Ok(Window {
            desktop: self,
            surface,
            swapchain,
            images: self.swapchains.get_swapchain_images(swapchain)?,
            acquired: gpu.fence()?,
        })
    }
}

impl Window<'_> {
    /// Returns the index of an image that is ready to present.
    unsafe fn draw(&self) -> Result<u32> {
        let Desktop {
            gpu, swapchains, ..
        } = self.desktop;
        let (index, _) = swapchains.acquire_next_image(
            self.swapchain,
            u64::MAX,
            Default::default(),
            self.acquired,
        )?;
        gpu.wait_for_fences(&[self.acquired], true, u64::MAX)?;
        gpu.reset_fences(&[self.acquired])?;
        make_presentable(gpu, self.images[index as usize])?;
        Ok(index)
    }

    /// `info` may bring a chain.
    unsafe fn present(&self, image: u32, info: vk::PresentInfoKHR<'_>) -> Result<()> {
        let chains = [self.swapchain];
        let indices = [image];
        let info = vk::PresentInfoKHR {
            p_next: info.p_next,
            ..Default::default()
        };
        let Desktop {
            gpu, swapchains, ..
        } = self.desktop;
        swapchains.queue_present(
            gpu.queues[0].handle,
            &info.swapchains(&chains).image_indices(&indices),
        )?;
        Ok(())
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        // SAFETY: the window borrows its device, and nothing uses its images once that is idle.
        unsafe {
            let _ = self.desktop.gpu.device_wait_idle();
            self.desktop
                .swapchains
                .destroy_swapchain(self.swapchain, None);
            self.desktop.surfaces.destroy_surface(self.surface, None);
        }
    }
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
    let mut commands = Commands::once(gpu)?;
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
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
