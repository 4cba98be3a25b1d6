//! How far the work of a queue family can be timed.

use super::{Adapter, Enabled};
use ash::vk;
use tickline_capture::model::Reason;

pub const VIDEO: vk::QueueFlags = vk::QueueFlags::from_raw(
    vk::QueueFlags::VIDEO_DECODE_KHR.as_raw() | vk::QueueFlags::VIDEO_ENCODE_KHR.as_raw(),
);

/// This follows from what the family can do and from the features of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Its command buffers can reset and copy queries.
    Full,
    /// They cannot, so the layer stamps around the program's command buffers, and resets and reads
    /// from the host.
    BracketsOnly,
    /// Its work is only counted, for this reason.
    None(Reason),
}

impl Timing {
    pub fn of(adapter: &Adapter<'_>, enabled: &Enabled, index: u32) -> Self {
        let general = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let can_make_pools = adapter
            .families
            .iter()
            .any(|family| family.queue_flags.intersects(general | VIDEO));
        let family = &adapter.families[index as usize];
        if enabled.is_device_group {
            Self::None(Reason::DeviceGroup)
        } else if family.timestamp_valid_bits == 0 {
            Self::None(Reason::NoTimestamps)
        } else if family.queue_flags.intersects(general) {
            Self::Full
        } else if family
            .queue_flags
            .intersects(vk::QueueFlags::TRANSFER | VIDEO)
            && enabled.features.host_query_reset.is_some()
            && can_make_pools
        {
            Self::BracketsOnly
        } else {
            Self::None(Reason::UnsupportedQueue)
        }
    }
}
