//! What a capture says of a device.

use crate::driver::{Adapter, Calls, Enabled, Source, VIDEO};
use crate::generated::extensions::DEVICE_EXTENSIONS;
use crate::lock::{Mutex, rank};
use crate::privacy::given_name;
use crate::raw;
use ash::vk;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model;
use tickline_control::settings::Settings;

/// The three values by which the program asks for a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueueId {
    pub family: u32,
    pub number: u32,
    pub flags: vk::DeviceQueueCreateFlags,
}

/// Swapchains and names come later than the device, so a capture describes it again when this has
/// changed.
pub struct Description {
    pub id: u32,
    device: Mutex<model::Device, rank::Description>,
    version: AtomicU64,
}

impl Description {
    pub fn new(
        id: u32,
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        calls: &Calls,
        queues: &[QueueId],
        settings: &Settings,
    ) -> Self {
        let properties = &adapter.properties;
        let application = &adapter.instance.application;
        let family = |queue: &QueueId| &adapter.families[queue.family as usize];
        let device = model::Device {
            id,
            name: adapter.name(),
            kind: device_kind(properties.device_type).into(),
            vendor_id: properties.vendor_id,
            device_id: properties.device_id,
            driver_id: adapter.driver.driver_id.as_raw(),
            driver_name: raw::fixed_text(&adapter.driver.driver_name),
            driver_info: raw::fixed_text(&adapter.driver.driver_info),
            driver_version: properties.driver_version,
            api_version: version_text(properties.api_version),
            application: model::Application {
                name: given_name(settings, &application.name),
                version: application.version,
                engine: given_name(settings, &application.engine),
                engine_version: application.engine_version,
                api_version: version_text(application.api_version),
            },
            timestamp_period_ns: Some(properties.limits.timestamp_period)
                .filter(|period| period.is_finite())
                .unwrap_or(0.0)
                .into(),
            timestamp_bits: queues
                .iter()
                .map(|queue| family(queue).timestamp_valid_bits)
                .filter(|&bits| bits > 0)
                .min()
                .unwrap_or(0),
            tiling: adapter.is_tiler(),
            features: features(enabled),
            workarounds: adapter
                .workarounds()
                .names(adapter.result_path(calls, settings)),
            unknown_extensions: (enabled.program_extensions.iter())
                .filter(|name| DEVICE_EXTENSIONS.binary_search(&name.as_str()).is_err())
                .cloned()
                .collect(),
            queues: (queues.iter())
                .map(|queue| model::Queue {
                    family: queue.family,
                    index: queue.number,
                    kind: queue_kind(family(queue).queue_flags).into(),
                    name: None,
                    timestamp_bits: Some(family(queue).timestamp_valid_bits),
                })
                .collect(),
            layers_above: adapter.instance.drawing_layers_above.clone(),
            swapchain: None,
            has_altered_images: false,
            pushes_descriptors: false,
            memory_types: (adapter.memory.memory_types_as_slice().iter())
                .map(|it| model::MemoryType {
                    heap: it.heap_index,
                    device_local: it
                        .property_flags
                        .contains(vk::MemoryPropertyFlags::DEVICE_LOCAL),
                    host_visible: it
                        .property_flags
                        .contains(vk::MemoryPropertyFlags::HOST_VISIBLE),
                })
                .collect(),
            heaps: (adapter.memory.memory_heaps_as_slice().iter())
                .map(|heap| model::Heap {
                    bytes: heap.size,
                    device_local: heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL),
                })
                .collect(),
        };
        Self {
            id,
            device: Mutex::new(device),
            version: AtomicU64::new(0),
        }
    }

    pub fn change(&self, change: impl FnOnce(&mut model::Device)) {
        change(&mut self.device.lock());
        self.version.fetch_add(1, Ordering::Release);
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub fn get(&self) -> model::Device {
        self.device.lock().clone()
    }
}

fn features(enabled: &Enabled) -> Vec<String> {
    let is_on = |source: Option<Source>| source.is_some();
    let features = [
        ("pipeline_statistics", enabled.features.statistics),
        ("mesh_statistics", enabled.features.mesh_statistics),
        ("synchronization2", is_on(enabled.features.synchronization2)),
        ("timeline_semaphores", is_on(enabled.features.timelines)),
        ("host_query_reset", is_on(enabled.features.host_query_reset)),
        ("calibrated_timestamps", enabled.features.calibration.any()),
        ("shader_statistics", enabled.features.shader_statistics),
    ];
    features
        .into_iter()
        .filter(|&(_, is_on)| is_on)
        .map(|(name, _)| name.into())
        .collect()
}

fn version_text(version: u32) -> String {
    format!(
        "{}.{}.{}",
        vk::api_version_major(version),
        vk::api_version_minor(version),
        vk::api_version_patch(version)
    )
}

fn device_kind(kind: vk::PhysicalDeviceType) -> &'static str {
    match kind {
        vk::PhysicalDeviceType::DISCRETE_GPU => "discrete",
        vk::PhysicalDeviceType::INTEGRATED_GPU => "integrated",
        vk::PhysicalDeviceType::VIRTUAL_GPU => "virtual",
        vk::PhysicalDeviceType::CPU => "cpu",
        _ => "other",
    }
}

fn queue_kind(flags: vk::QueueFlags) -> &'static str {
    let kinds = [
        (vk::QueueFlags::GRAPHICS, "graphics"),
        (vk::QueueFlags::COMPUTE, "compute"),
        (VIDEO, "video"),
        (vk::QueueFlags::TRANSFER, "transfer"),
    ];
    kinds
        .into_iter()
        .find(|&(kind, _)| flags.intersects(kind))
        .map_or("other", |(_, name)| name)
}
