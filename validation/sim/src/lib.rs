//! A simulated hardware driver: a shim over lavapipe that the real loader loads.
//!
//! The software drivers' clock is the host's own, and they have one queue and never fail, which
//! hides whole kinds of bugs in a profiler. This gives lavapipe the clock, the queues and the
//! faults that [`config::Config`] describes. It also checks the rules for queries at execution,
//! where validation layers cannot. It does not present.
//!
//! # Safety
//!
//! Every `unsafe fn` here is, or serves, a Vulkan entry point, and relies on its caller's usage
//! being valid.

#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "one contract covers the crate"
)]

mod clock;
mod config;
mod extras;
mod memory;
mod objects;
mod physical;
mod profiles;
mod queries;
mod queues;
mod real;
mod sync;

use ash::vk;
use std::ffi::{CStr, c_char};

/// Lists functions under their names, less any `KHR` or `EXT`.
macro_rules! functions {
    ($($name:literal => $function:expr,)*) => {
        pub fn function(name: &str) -> Option<*const ()> {
            match name {
                $($name => Some($function as *const ()),)*
                _ => None,
            }
        }
    };
}
pub(crate) use functions;

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    // Later versions let the loader find this library's other entry points through lavapipe's
    // look-up.
    *version = (*version).min(5);
    real::export::<unsafe extern "system" fn(*mut u32) -> vk::Result>(
        c"vk_icdNegotiateLoaderICDInterfaceVersion",
    )(version)
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    resolve(
        name,
        real::export::<vk::PFN_vkGetInstanceProcAddr>(c"vk_icdGetInstanceProcAddr")(instance, name),
        |_| true,
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let is_physical = CStr::from_ptr(name)
        .to_bytes()
        .starts_with(b"vkGetPhysicalDevice");
    if is_physical {
        vk_icdGetInstanceProcAddr(instance, name)
    } else {
        None
    }
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let is_enabled = |extension: &CStr| {
        queues::device(device)
            .extensions
            .iter()
            .any(|enabled| **enabled == *extension)
    };
    resolve(
        name,
        real::function::<vk::PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr")(device, name),
        is_enabled,
    )
}

unsafe fn resolve(
    name: *const c_char,
    real: vk::PFN_vkVoidFunction,
    is_enabled: impl Fn(&CStr) -> bool,
) -> vk::PFN_vkVoidFunction {
    let name = CStr::from_ptr(name).to_str().ok()?;
    if let Some((extension, function)) = extras::function(name) {
        return untyped(if is_enabled(extension) {
            function
        } else {
            std::ptr::null()
        });
    }
    let base = name.trim_end_matches("KHR").trim_end_matches("EXT");
    real::remember(base, real?);
    let own = [
        physical::function,
        memory::function,
        objects::function,
        queries::function,
        queues::function,
        sync::function,
    ]
    .iter()
    .find_map(|find| find(base));
    own.or((base == "vkGetDeviceProcAddr").then_some(get_device_proc_addr as _))
        .map_or(real, |own| untyped(own))
}

unsafe fn untyped(function: *const ()) -> vk::PFN_vkVoidFunction {
    std::mem::transmute(function)
}

unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        std::slice::from_raw_parts(first, count as usize)
    }
}

/// The structure of that type in a chain. Only an output chain's may be written.
unsafe fn find<T: vk::TaggedStructure>(chain: *const std::ffi::c_void) -> Option<*mut T> {
    let first = std::ptr::NonNull::new(chain.cast_mut().cast::<vk::BaseOutStructure<'_>>());
    let mut nodes =
        std::iter::successors(first, |node| std::ptr::NonNull::new(node.as_ref().p_next));
    nodes
        .find(|node| node.as_ref().s_type == T::STRUCTURE_TYPE)
        .map(|node| node.as_ptr().cast())
}

/// Answers one of Vulkan's two-call enumerations.
unsafe fn enumerate<T, U>(
    items: &[T],
    count: *mut u32,
    out: *mut U,
    write: impl Fn(&mut U, &T),
) -> vk::Result {
    *count = if out.is_null() {
        items.len() as u32
    } else {
        (*count).min(items.len() as u32)
    };
    if !out.is_null() {
        for (index, item) in items.iter().take(*count as usize).enumerate() {
            write(&mut *out.add(index), item);
        }
    }
    if (*count as usize) < items.len() {
        vk::Result::INCOMPLETE
    } else {
        vk::Result::SUCCESS
    }
}
