//! Offers `VK_EXT_frame_boundary` where the driver does not. It has no commands, and is meant for
//! tools.
//!
//! The loader keeps the name from a driver that lacks the extension, and such a driver must pass
//! over its structures.

use crate::chain::Chain;
use crate::driver::Instance;
use crate::raw;
use ash::ext::frame_boundary::{NAME, SPEC_VERSION};
use ash::vk::{self, TaggedStructure};

pub unsafe fn list_extensions(
    instance: &Instance,
    down: impl FnOnce() -> vk::Result,
    device: vk::PhysicalDevice,
    layer: *const u8,
    count: *mut u32,
    extensions: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the name is null or a C string, and the physical device is this instance's
    // (VUID-vkEnumerateDeviceExtensionProperties-pLayerName-parameter and
    // -physicalDevice-parameter).
    if unsafe {
        !raw::bytes(layer.cast()).is_empty() || instance.driver_has_extension(device, NAME)
    } {
        return down();
    }
    let describe = |extension: &mut vk::ExtensionProperties| {
        *extension = vk::ExtensionProperties::default().spec_version(SPEC_VERSION);
        super::set_text(&mut extension.extension_name, &NAME.to_string_lossy());
    };
    // SAFETY: `count` is valid, and `extensions` is null or an array of that many
    // (VUID-vkEnumerateDeviceExtensionProperties-pProperties-parameter).
    unsafe { super::list_one_more(down, count, extensions, describe) }
}

pub unsafe fn get_features(
    _: &Instance,
    down: impl FnOnce(),
    features: *mut vk::PhysicalDeviceFeatures2<'_>,
) {
    type Feature<'a> = vk::PhysicalDeviceFrameBoundaryFeaturesEXT<'a>;
    down();
    // SAFETY: the program passes a valid chain that is there to be written
    // (VUID-vkGetPhysicalDeviceFeatures2-pFeatures-parameter), and a node is the structure that its
    // type says.
    unsafe {
        let mut nodes = Chain::new((*features).p_next).nodes();
        if let Some((_, node)) = nodes.find(|&(kind, _)| kind == Feature::STRUCTURE_TYPE) {
            (*node.cast::<Feature<'_>>().cast_mut()).frame_boundary = vk::TRUE;
        }
    }
}
