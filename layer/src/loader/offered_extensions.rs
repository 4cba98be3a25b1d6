//! Keeps `VK_EXT_layer_settings` out of the instance extensions that an old loader offers.
//!
//! The manifest has to list it, or a program could not enable it. A loader that is older than the
//! extension passes it on among those that it offers, but fails `vkCreateInstance` for any program
//! that then enables it.

use crate::{fault, platform, raw};
use ash::vk;
use std::ffi::c_char;

const FIRST_LOADER_WITH_LAYER_SETTINGS: u32 = vk::make_api_version(0, 1, 3, 272);

type Enumerate = unsafe extern "system" fn(
    *const Link,
    *const c_char,
    *mut u32,
    *mut vk::ExtensionProperties,
) -> vk::Result;

/// `VkEnumerateInstanceExtensionPropertiesChain`.
#[repr(C)]
pub struct Link {
    header: [u32; 3],
    enumerate: Enumerate,
    next: *const Link,
}

/// The loader finds this by the name in the manifest.
///
/// # Safety
/// `link` is the loader's, and the rest are the arguments of a valid
/// `vkEnumerateInstanceExtensionProperties`.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn ticklineEnumerateInstanceExtensionProperties(
    link: *const Link,
    layer: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the loader keeps its links for the call. The array is the program's or `enumerate`'s,
    // and fits its count.
    let down =
        |count: *mut u32, out| unsafe { ((*link).enumerate)((*link).next, layer, count, out) };
    let version = fault::contain(platform::loader_version).flatten();
    if version.is_some_and(|version| version >= FIRST_LOADER_WITH_LAYER_SETTINGS) {
        return down(count, out);
    }
    let result = down(&mut 0, std::ptr::null_mut());
    if result != vk::Result::SUCCESS {
        return result;
    }
    let mut offered = raw::enumerate(|count, out| down(count, out));
    offered.retain(|extension| {
        extension.extension_name_as_c_str() != Ok(ash::ext::layer_settings::NAME)
    });

    // SAFETY: `count` is valid, and `out` is null or has room for that many
    // (VUID-vkEnumerateInstanceExtensionProperties-pProperties-parameter).
    unsafe {
        if out.is_null() {
            *count = offered.len() as u32;
            return vk::Result::SUCCESS;
        }
        *count = (*count).min(offered.len() as u32);
        out.copy_from_nonoverlapping(offered.as_ptr(), *count as usize);
        if (*count as usize) < offered.len() {
            vk::Result::INCOMPLETE
        } else {
            vk::Result::SUCCESS
        }
    }
}
