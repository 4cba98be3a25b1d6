//! `VK_KHR_pipeline_binary`, which is newer than `ash`, so its structures are spelt out here.

use super::PipelineInfo;
use crate::chain::Chain;
use crate::driver::Calls;
use crate::raw::{self, Pointer};
use ash::vk;
use std::ptr::{null, null_mut};

pub const CAPTURE_DATA: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(1 << 31);
const TYPE_BINARY_INFO: i32 = 1_000_483_002;
const TYPE_KEY: i32 = 1_000_483_003;
const TYPE_DATA_INFO: i32 = 1_000_483_006;

/// `VkPipelineBinaryInfoKHR`
#[repr(C)]
struct BinaryInfo {
    structure_type: i32,
    next: Pointer,
    count: u32,
    handles: *const u64,
}

/// `VkPipelineBinaryDataInfoKHR`
#[repr(C)]
struct DataInfo {
    structure_type: i32,
    next: Pointer,
    handle: u64,
}

/// `VkPipelineBinaryKeyKHR`
#[repr(C)]
struct Key {
    structure_type: i32,
    next: Pointer,
    size: u32,
    bytes: [u8; 32],
}

/// Whether the pipeline is made from binaries, or is to be stored as such. The layer then leaves
/// its info alone: a binary outlives this run, and is valid only with the info that it was made with.
///
/// # Safety
/// The info is valid.
pub unsafe fn are_involved(info: &impl PipelineInfo) -> bool {
    // SAFETY: the caller's info is valid.
    unsafe { !handles(info.chain()).is_empty() || info.flags().contains(CAPTURE_DATA) }
}

/// Returns the binaries that a pipeline with this chain is made from.
pub fn handles(chain: Chain<'_>) -> &[u64] {
    let mut nodes = chain.nodes();
    let node = nodes.find(|(structure_type, _)| structure_type.as_raw() == TYPE_BINARY_INFO);
    // SAFETY: in a valid chain, a node of that type is that structure, with a valid array.
    node.map_or(&[], |(_, node)| unsafe {
        let info = &*node.cast::<BinaryInfo>();
        raw::slice(info.handles, info.count)
    })
}

/// Returns the driver's keys of those binaries. A key stands for the contents, also in a later run,
/// whereas a handle is given out again as soon as its binary is destroyed.
///
/// # Safety
/// The binaries are live, and belong to that device.
pub unsafe fn keys(calls: &Calls, handles: &[u64]) -> Vec<u8> {
    let mut keys = Vec::new();
    let Some(get_data) = calls.get_pipeline_binary_data else {
        return keys;
    };
    for &handle in handles {
        let info = DataInfo {
            structure_type: TYPE_DATA_INFO,
            next: null(),
            handle,
        };
        let mut key = Key {
            structure_type: TYPE_KEY,
            next: null(),
            size: 0,
            bytes: [0; 32],
        };
        let mut data_size = 0;
        // SAFETY: the caller's binary is live. With no place for the data, the driver writes only
        // the key and the size.
        let _ = unsafe {
            get_data(
                calls.device(),
                (&raw const info).cast(),
                (&raw mut key).cast(),
                &mut data_size,
                null_mut(),
            )
        };
        keys.extend(key.bytes.iter().take(key.size as usize));
    }
    keys
}
