//! The context that a time needs. These records are rare, so they are stored as JSON, which can
//! gain fields.

use super::{Excerpt, Named, RecordedSettings};
use crate::vulkan;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub tickline_version: String,
    /// The program's base name.
    pub program: String,
    pub pid: u32,
    /// Format 1.0 lacks these three. It was written on Linux, and by `CLOCK_MONOTONIC`.
    pub main_thread: Option<u32>,
    /// This is the system and the processor, as in `windows-x86_64`.
    pub platform: Option<String>,
    pub host_clock: Option<String>,
    /// The wall-clock time of `started_ns`, in RFC 3339.
    pub started: String,
    pub started_ns: u64,
    /// This is how far the local time was ahead. Format 1.0 lacks it.
    pub utc_offset_seconds: Option<i32>,
    /// This is there if the capture was saved from a ring.
    pub excerpt: Option<Excerpt>,
    /// The capture started in the middle of this frame, which did not end soon enough, and so lacks
    /// its start.
    pub partial_frame: Option<u64>,
    pub note: Option<String>,
    pub settings: RecordedSettings,
    /// The Vulkan commands that shapes refer to by their index here.
    pub commands: Vec<CommandInfo>,
}

impl Process {
    pub fn is_main_thread(&self, id: u32) -> bool {
        id == self.main_thread.unwrap_or(self.pid)
    }

    /// Returns the name of the clock that all of the capture's times are on.
    pub fn host_clock(&self) -> &str {
        self.host_clock.as_deref().unwrap_or("CLOCK_MONOTONIC")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandInfo {
    pub name: String,
    /// The names of the arguments that are kept, such as `vertex_count`.
    pub arguments: Vec<String>,
}

impl CommandInfo {
    /// Whether its first argument is the number of draws that it holds.
    pub fn is_multi_draw(&self) -> bool {
        self.arguments
            .first()
            .is_some_and(|name| name == "draw_count")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    /// Counts the logical devices of the process, from 0.
    pub id: u32,
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `cpu` or `other`.
    pub kind: String,
    pub vendor_id: u32,
    pub device_id: u32,
    /// Its `VkDriverId`, or 0 where that is not known.
    pub driver_id: i32,
    pub driver_name: String,
    pub driver_info: String,
    pub driver_version: u32,
    pub api_version: String,
    pub application: Application,
    /// What the driver claims. The reader measures the period where it can.
    pub timestamp_period_ns: f64,
    /// The narrowest counter of the device's queues, or 0 if none has timestamps.
    pub timestamp_bits: u32,
    /// The GPU replays a render pass for each tile, so times inside a pass say little.
    pub tiling: bool,
    /// The optional Vulkan features that the layer used.
    pub features: Vec<String>,
    pub workarounds: Vec<String>,
    /// `--pictures` has had some of its images made with another usage than the program asked for.
    pub has_altered_images: bool,
    /// Extensions that the program enabled and the layer has never heard of. Their commands are not
    /// seen.
    pub unknown_extensions: Vec<String>,
    pub queues: Vec<Queue>,
    /// These layers sit above this one and are known to draw, so their work counts as the
    /// program's.
    pub layers_above: Vec<String>,
    /// That of the main window: the largest that is being presented.
    pub swapchain: Option<Swapchain>,
    pub heaps: Vec<Heap>,
    /// Formats before 1.2 lack these.
    pub memory_types: Vec<super::MemoryType>,
    /// The program has a layout for push descriptors, and the layer does not see what those refer to.
    pub pushes_descriptors: bool,
}

impl Device {
    pub(crate) fn with_words(mut self) -> Self {
        if let Some(swapchain) = &mut self.swapchain {
            swapchain.format.put_in_words(&vulkan::FORMAT);
            for mode in swapchain
                .other_present_modes
                .iter_mut()
                .chain([&mut swapchain.present_mode])
            {
                mode.put_in_words(&vulkan::PRESENT_MODE);
            }
        }
        self
    }

    /// The driver's name and version, as far as it tells them.
    pub fn driver(&self) -> String {
        format!("{} {}", self.driver_name, self.driver_info)
            .trim()
            .into()
    }

    /// The valid bits of that queue's timestamps.
    pub fn timestamp_bits_of(&self, queue: u32) -> u32 {
        let own = (self.queues.get(queue as usize)).and_then(|queue| queue.timestamp_bits);
        own.unwrap_or(self.timestamp_bits)
    }

    /// The valid bits of the device's counter. A queue with fewer sees only the low bits of it.
    pub fn counter_bits(&self) -> u32 {
        let of_queues = self.queues.iter().filter_map(|queue| queue.timestamp_bits);
        of_queues.fold(self.timestamp_bits, u32::max)
    }

    pub fn has_workaround(&self, name: &str) -> bool {
        self.workarounds.iter().any(|it| it == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Application {
    pub name: String,
    pub version: u32,
    pub engine: String,
    pub engine_version: u32,
    pub api_version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub family: u32,
    pub index: u32,
    /// The most capable thing that it does: `graphics`, `compute`, `video`, `transfer` or `other`.
    pub kind: String,
    pub name: Option<String>,
    /// The valid bits of its timestamps, or 0 if it has none. Formats before 1.2 lack this, and
    /// treat all queues as having the device's `timestamp_bits`.
    pub timestamp_bits: Option<u32>,
}

impl Queue {
    pub fn title(&self) -> String {
        let place = format!("{} queue {}.{}", self.kind, self.family, self.index);
        self.name
            .as_ref()
            .map_or_else(|| place.clone(), |name| format!("{name} ({place})"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Swapchain {
    pub width: u32,
    pub height: u32,
    pub format: Named,
    /// This is that of its latest present.
    pub present_mode: Named,
    /// Earlier presents had these.
    pub other_present_modes: Vec<Named>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heap {
    pub bytes: u64,
    pub device_local: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub id: u32,
    pub name: String,
}
