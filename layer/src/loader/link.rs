//! The structures through which the loader tells a layer of the next one. `ash` lacks them.

use crate::chain::{Chain, LoaderNode};
use crate::driver::SetLoaderData;
use ash::vk;
use std::ffi::c_void;
use std::marker::PhantomData;

const LINK_INFO: i32 = 0;
const LOADER_DATA_CALLBACK: i32 = 1;

/// The start of `VkLayerInstanceLink`, or all of `VkLayerDeviceLink`.
#[repr(C)]
pub struct Link {
    next: *mut Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Only in a device's link.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// The loader's node that lists the layers still to be called. Unlike the program's nodes, it is
/// there to be written.
pub struct Links<'a> {
    call: PhantomData<Chain<'a>>,
    node: *mut LoaderNode,
    own: *const Link,
}

impl<'a> Links<'a> {
    pub fn find(chain: Chain<'a>, structure_type: vk::StructureType) -> Option<Self> {
        let node = find_node(chain, structure_type, LINK_INFO)?;
        // SAFETY: `find_node` found the loader's node.
        let own = unsafe { (*node).payload }.cast::<Link>();
        (!own.is_null()).then_some(Self {
            call: PhantomData,
            node,
            own,
        })
    }

    pub fn next_layer(&self) -> &Link {
        // SAFETY: the loader's links last for the call that these were found in.
        unsafe { &*self.own }
    }

    /// The last of these is the loader's own end of the chain.
    pub fn below(&self) -> impl Iterator<Item = &Link> {
        // SAFETY: each link's `next` is null or another link, and they all last for the call.
        std::iter::successors(Some(self.next_layer()), |link| unsafe {
            link.next.as_ref()
        })
    }

    /// Must come before each attempt to call down, since the layers below move the node on too.
    pub fn advance(&self) {
        // SAFETY: the node lasts for this call, and the loader expects each layer to write it.
        unsafe { (*self.node).payload = self.next_layer().next.cast() };
    }
}

pub fn set_loader_data(chain: Chain<'_>) -> Option<SetLoaderData> {
    let node = find_node(
        chain,
        vk::StructureType::LOADER_DEVICE_CREATE_INFO,
        LOADER_DATA_CALLBACK,
    )?;
    // SAFETY: in a node with this function, the payload is that callback.
    unsafe { std::mem::transmute::<*mut c_void, Option<SetLoaderData>>((*node).payload) }
}

fn find_node(
    chain: Chain<'_>,
    structure_type: vk::StructureType,
    function: i32,
) -> Option<*mut LoaderNode> {
    let nodes = chain.nodes().filter(|&(found, _)| found == structure_type);
    // SAFETY: a node of one of the loader's two types starts as a `LoaderNode`.
    nodes
        .map(|(_, node)| node.cast::<LoaderNode>().cast_mut())
        .find(|&node| unsafe { (*node).function } == function)
}
