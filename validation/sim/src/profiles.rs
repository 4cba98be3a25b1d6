//! The drivers that can be imitated, and how each departs from a plain one.

use ash::vk;
use serde::Deserialize;
use std::ffi::CStr;

const AMD: u32 = 0x1002;
const ARM: u32 = 0x13b5;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    /// One that Tickline has no rule for.
    #[default]
    Plain,
    /// The layer has the GPU copy its results.
    Lavapipe,
    Anv,
    Nvk,
    Nvidia,
    /// AMD's own driver, not RADV.
    Amd,
    /// A virtual GPU, on a host that runs NVK.
    Venus,
    Dozen,
    Panvk,
    Honeykrisp,
}

/// When a timestamp that has been written becomes visible to the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    Immediate,
    /// One that is inside a render pass is written when the pass ends.
    EndOfPass,
    EndOfBatch,
}

pub struct Profile {
    pub id: vk::DriverId,
    pub name: &'static CStr,
    pub device_name: &'static CStr,
    /// `None` leaves lavapipe's.
    pub vendor_id: Option<u32>,
    /// The counter advances by this many ticks at a time.
    pub counter_step: u64,
    /// The valid bits of a video family, where they are fewer than those of the others.
    pub video_valid_bits: Option<u32>,
    /// A dispatch does not start until an earlier timestamp has been written.
    pub timestamps_order_dispatches: bool,
    /// A copy of results that does not wait needs a memory barrier before it.
    pub copies_need_memory_barrier: bool,
    /// How long the host takes to read one timestamp.
    pub host_read_ns: u64,
    pub visibility: Visibility,
    /// The view mask outlives dynamic rendering, so each later query also writes the slots after
    /// its own.
    pub keeps_view_mask: bool,
    /// In dynamic rendering, the extra slots of a multiview query become available with an earlier
    /// query's counts.
    pub leaves_stale_view_counts: bool,
    /// `VK_AMD_negative_viewport_height` is offered, but only to an instance of Vulkan 1.0.
    pub has_negative_viewport_height: bool,
}

const PLAIN: Profile = Profile {
    id: vk::DriverId::COREAVI_PROPRIETARY,
    name: c"simulated",
    device_name: c"Simulated GPU",
    vendor_id: None,
    counter_step: 1,
    video_valid_bits: None,
    timestamps_order_dispatches: false,
    copies_need_memory_barrier: false,
    host_read_ns: 0,
    visibility: Visibility::Immediate,
    keeps_view_mask: false,
    leaves_stale_view_counts: false,
    has_negative_viewport_height: false,
};

impl Driver {
    pub fn profile(self) -> Profile {
        match self {
            Self::Plain | Self::Lavapipe => PLAIN,
            Self::Anv => Profile {
                id: vk::DriverId::INTEL_OPEN_SOURCE_MESA,
                name: c"Intel open-source Mesa driver",
                vendor_id: Some(INTEL),
                keeps_view_mask: true,
                ..PLAIN
            },
            Self::Nvk => Profile {
                id: vk::DriverId::MESA_NVK,
                name: c"NVK",
                vendor_id: Some(NVIDIA),
                timestamps_order_dispatches: true,
                leaves_stale_view_counts: true,
                ..PLAIN
            },
            Self::Nvidia => Profile {
                id: vk::DriverId::NVIDIA_PROPRIETARY,
                name: c"NVIDIA",
                vendor_id: Some(NVIDIA),
                counter_step: 1024,
                video_valid_bits: Some(32),
                timestamps_order_dispatches: true,
                copies_need_memory_barrier: true,
                ..PLAIN
            },
            Self::Amd => Profile {
                id: vk::DriverId::AMD_PROPRIETARY,
                name: c"AMD proprietary driver",
                vendor_id: Some(AMD),
                host_read_ns: 2000,
                has_negative_viewport_height: true,
                ..PLAIN
            },
            Self::Venus => Profile {
                id: vk::DriverId::MESA_VENUS,
                name: c"venus",
                device_name: c"Virtio-GPU Venus (Simulated GPU (NVK GA106))",
                visibility: Visibility::EndOfBatch,
                ..Self::Nvk.profile()
            },
            Self::Dozen => Profile {
                id: vk::DriverId::MESA_DOZEN,
                name: c"Dozen",
                timestamps_order_dispatches: true,
                visibility: Visibility::EndOfBatch,
                ..PLAIN
            },
            Self::Panvk => Profile {
                id: vk::DriverId::MESA_PANVK,
                name: c"panvk",
                vendor_id: Some(ARM),
                visibility: Visibility::EndOfPass,
                ..PLAIN
            },
            Self::Honeykrisp => Profile {
                id: vk::DriverId::from_raw(26),
                name: c"Honeykrisp",
                visibility: Visibility::EndOfPass,
                ..PLAIN
            },
        }
    }
}
