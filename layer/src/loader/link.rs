//! The structures through which the loader tells a layer of the next one. `ash` lacks them.

use crate::chain::{Chain, Pointer};
use ash::vk;
use std::ffi::c_void;

const LINK_INFO: i32 = 0;
const LOADER_DATA_CALLBACK: i32 = 1;

/// Gives a command buffer that the layer allocated its dispatch pointer.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

/// The start of `VkLayerInstanceLink`, or all of `VkLayerDeviceLink`.
#[repr(C)]
pub struct Link {
    next: *mut Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Only in a device's link.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `VkLayerDeviceCreateInfo`, which is also how `VkLayerInstanceCreateInfo` starts.
#[repr(C)]
pub struct DeviceCreateInfo {
    structure_type: vk::StructureType,
    next: Pointer,
    function: i32,
    payload: *mut c_void,
}

/// The loader's node that lists the layers still to be called. Unlike the program's nodes, it is there to be written.
pub struct Links {
    node: *mut DeviceCreateInfo,
    own: *const Link,
}

impl Links {
    pub fn find(chain: Chain<'_>, structure_type: vk::StructureType) -> Option<Self> {
        let node = find_node(chain, structure_type, LINK_INFO)?;
        // SAFETY: `find_node` found the loader's node.
        let own = unsafe { (*node).payload }.cast::<Link>();
        (!own.is_null()).then_some(Self { node, own })
    }

    pub fn next_layer(&self) -> &Link {
        // SAFETY: the loader's links last for the call that these were found in.
        unsafe { &*self.own }
    }

    /// Must come before each attempt to call down, since the layers below move the node on too.
    pub fn advance(&self) {
        // SAFETY: the node lasts for this call, and the loader expects each layer to write it.
        unsafe { (*self.node).payload = self.next_layer().next.cast() };
    }
}

pub fn set_loader_data(chain: Chain<'_>) -> Option<SetLoaderData> {
    let node = find_node(chain, vk::StructureType::LOADER_DEVICE_CREATE_INFO, LOADER_DATA_CALLBACK)?;
    // SAFETY: in a node with this function, the payload is that callback.
    unsafe { std::mem::transmute::<*mut c_void, Option<SetLoaderData>>((*node).payload) }
}

fn find_node(chain: Chain<'_>, structure_type: vk::StructureType, function: i32) -> Option<*mut DeviceCreateInfo> {
    let nodes = chain.nodes().filter(|&(found, _)| found == structure_type);
    // SAFETY: a node of one of the loader's two types starts as a `DeviceCreateInfo`.
    nodes
        .map(|(_, node)| node.cast::<DeviceCreateInfo>().cast_mut())
        .find(|&node| unsafe { (*node).function } == function)
}
