//! Has render targets, and for `tickline try` storage images, made so that they can be copied.

use super::Camera;
use crate::chain::Chain;
use crate::details::{Image, Resources};
use ash::vk::{self, ImageUsageFlags as Usage};
use bumpalo::Bump;

impl Camera {
    /// Returns the info with the usage that a copy needs, if the image may be a target that lacks
    /// it and the device can make it so. Equal infos always get the same answer.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn readable_image<'a>(
        &self,
        info: &vk::ImageCreateInfo<'a>,
        resources: &Resources,
    ) -> Option<vk::ImageCreateInfo<'a>> {
        // SAFETY: the chain of the caller's valid `info` is valid.
        let chain = unsafe { Chain::new(info.p_next) };
        // An image that aliases a swapchain's has to have the same usage.
        if let Some(alias) = chain.find::<vk::ImageSwapchainCreateInfoKHR>() {
            let images = resources.swapchain(alias.swapchain)?;
            return images.usage_asked_for.map(|_| info.usage(images.usage));
        }
        let mut nodes = chain.nodes();
        // Any other structure may tie the usage to that of another process.
        let is_plain =
            nodes.all(|(kind, _)| kind == vk::StructureType::IMAGE_FORMAT_LIST_CREATE_INFO);
        let special = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::PROTECTED;
        let mut needed = Usage::empty();
        if info
            .usage
            .intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT)
            && info.image_type == vk::ImageType::TYPE_2D
        {
            needed |= Usage::TRANSFER_SRC;
        }
        if self.is_for_trial && info.usage.contains(Usage::STORAGE) {
            needed |= Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        }
        let is_wanted = !info.usage.contains(needed)
            && !info.usage.contains(Usage::TRANSIENT_ATTACHMENT)
            && !info.flags.intersects(special)
            && info.tiling == vk::ImageTiling::OPTIMAL
            && is_plain;
        let altered = info.usage(info.usage | needed);
        (is_wanted && self.can_make(&altered)).then_some(altered)
    }

    fn can_make(&self, info: &vk::ImageCreateInfo<'_>) -> bool {
        // SAFETY: the function is of Vulkan 1.0, and the physical device outlives its device.
        let limits = unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical_device,
                info.format,
                info.image_type,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        limits.is_ok_and(|limits| {
            limits.sample_counts.contains(info.samples)
                && limits.max_extent.width >= info.extent.width
                && limits.max_extent.height >= info.extent.height
                && limits.max_array_layers >= info.array_layers
                && limits.max_mip_levels >= info.mip_levels
        })
    }

    /// This is the same for the images of a swapchain.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn readable_swapchain<'a>(
        &self,
        info: &vk::SwapchainCreateInfoKHR<'a>,
    ) -> Option<vk::SwapchainCreateInfoKHR<'a>> {
        if info.image_usage.contains(Usage::TRANSFER_SRC) || Image::of_swapchain(info).is_shared {
            return None;
        }
        let mut capabilities = vk::SurfaceCapabilitiesKHR::default();
        // SAFETY: the device can present to the surface of a valid info
        // (VUID-VkSwapchainCreateInfoKHR-surface-01270).
        unsafe {
            (self.get_surface_capabilities?)(self.physical_device, info.surface, &mut capabilities)
        }
        .result()
        .ok()?;
        let is_offered = capabilities
            .supported_usage_flags
            .contains(Usage::TRANSFER_SRC);
        let image = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::TRANSFER_SRC);
        (is_offered && self.can_make(&image))
            .then(|| info.image_usage(info.image_usage | Usage::TRANSFER_SRC))
    }

    /// Returns the info for a view that has only the usage which the program expects, if its image
    /// has more. An imageless framebuffer must be given views of exactly the usage that it names.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn view_as_intended<'a>(
        &self,
        info: &vk::ImageViewCreateInfo<'a>,
        image: &Image,
        arena: &'a Bump,
    ) -> Option<vk::ImageViewCreateInfo<'a>> {
        let usage = image.usage_asked_for.filter(|_| self.has_view_usage)?;
        // SAFETY: the chain of the caller's valid `info` is valid.
        let mut chain = unsafe { Chain::new(info.p_next) };
        if chain.find::<vk::ImageViewUsageCreateInfo>().is_some() {
            return None;
        }
        let limit = |it: &mut vk::ImageViewUsageCreateInfo<'_>| it.usage = usage;
        chain.edit_or_add(arena, limit).ok()?;
        Some(vk::ImageViewCreateInfo {
            p_next: chain.head(),
            ..*info
        })
    }
}
