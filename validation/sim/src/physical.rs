//! What the simulated device says of itself.

use crate::config::{CONFIG, PROFILE};
use crate::profiles::Driver;
use crate::real::call;
use crate::{clock, enumerate, extras, find};
use ash::{ext, khr, vk};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering};

crate::functions! {
    "vkCreateInstance" => create_instance,
    "vkGetPhysicalDeviceProperties" => properties,
    "vkGetPhysicalDeviceProperties2" => properties2,
    "vkGetPhysicalDeviceFeatures" => features,
    "vkGetPhysicalDeviceFeatures2" => features2,
    "vkGetPhysicalDeviceQueueFamilyProperties" => queue_families,
    "vkGetPhysicalDeviceQueueFamilyProperties2" => queue_families2,
    "vkEnumerateDeviceExtensionProperties" => extensions,
}

/// The version of Vulkan that the latest instance asked for.
pub static INSTANCE_VERSION: AtomicU32 = AtomicU32::new(0);

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Instance,
) -> vk::Result {
    let application = (*info).p_application_info.as_ref();
    INSTANCE_VERSION.store(
        application.map_or(0, |it| it.api_version),
        Ordering::Relaxed,
    );
    call!(PFN_vkCreateInstance(info, allocator, out))
}

pub fn families() -> Vec<vk::QueueFamilyProperties> {
    use vk::QueueFlags as Flags;
    let family = |queue_flags: Flags, queue_count| vk::QueueFamilyProperties {
        queue_flags,
        queue_count,
        timestamp_valid_bits: (PROFILE.video_valid_bits)
            .filter(|_| queue_flags.contains(Flags::VIDEO_DECODE_KHR))
            .unwrap_or(clock::valid_bits()),
        min_image_transfer_granularity: vk::Extent3D {
            width: 1,
            height: 1,
            depth: 1,
        },
    };
    let more = CONFIG.more_families.iter().map(|kind| match kind.as_str() {
        "compute" => Flags::COMPUTE | Flags::TRANSFER,
        "transfer" => Flags::TRANSFER,
        "video" => Flags::VIDEO_DECODE_KHR | Flags::TRANSFER,
        "sparse" => Flags::SPARSE_BINDING,
        other => panic!("there is no {other} family"),
    });
    let general = family(
        Flags::GRAPHICS | Flags::COMPUTE | Flags::TRANSFER | Flags::PROTECTED,
        CONFIG.queues.unwrap_or(1),
    );
    [general]
        .into_iter()
        .chain(more.map(|flags| family(flags, 1)))
        .collect()
}

fn edit_properties(properties: &mut vk::PhysicalDeviceProperties) {
    *properties = properties
        .device_name(PROFILE.device_name)
        .expect("the name fits");
    if !CONFIG.admits_to_software {
        properties.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
    }
    properties.vendor_id = (CONFIG.vendor_id.or(PROFILE.vendor_id)).unwrap_or(properties.vendor_id);
    properties.limits.timestamp_period =
        CONFIG.stated_period_ns.unwrap_or(clock::period_ns() as f32);
    properties.limits.timestamp_compute_and_graphics = (clock::valid_bits() > 0).into();
    // Later versions require these.
    if ["synchronization2", "timelines", "host_query_reset"]
        .iter()
        .any(|feature| CONFIG.lacks(feature))
    {
        properties.api_version = vk::API_VERSION_1_1;
    }
}

fn is_hidden(extension: &CStr) -> bool {
    let by_feature = [
        ("synchronization2", khr::synchronization2::NAME),
        ("timelines", khr::timeline_semaphore::NAME),
        ("host_query_reset", ext::host_query_reset::NAME),
    ];
    extras::is_simulated(extension)
        || extension == ext::memory_budget::NAME && CONFIG.memory.is_none()
        || by_feature
            .iter()
            .any(|&(feature, name)| name == extension && CONFIG.lacks(feature))
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    call!(PFN_vkGetPhysicalDeviceProperties(physical, out));
    edit_properties(&mut *out);
}

unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    call!(PFN_vkGetPhysicalDeviceProperties2(physical, out));
    edit_properties(&mut (*out).properties);
    if CONFIG.driver != Driver::Lavapipe
        && let Some(driver) = find::<vk::PhysicalDeviceDriverProperties<'_>>((*out).p_next)
    {
        *driver = (*driver)
            .driver_id(PROFILE.id)
            .driver_name(PROFILE.name)
            .expect("the name fits");
    }
}

unsafe extern "system" fn features(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures,
) {
    call!(PFN_vkGetPhysicalDeviceFeatures(physical, out));
    (*out).inherited_queries = vk::TRUE;
    (*out).pipeline_statistics_query = (!CONFIG.lacks("statistics")).into();
}

unsafe extern "system" fn features2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures2<'_>,
) {
    call!(PFN_vkGetPhysicalDeviceFeatures2(physical, out));
    features(physical, &raw mut (*out).features);
    macro_rules! set {
            ($($structure:ident.$feature:ident = $value:expr;)*) => {
                $(find::<vk::$structure<'_>>((*out).p_next).inspect(|&found| (*found).$feature = $value.into());)*
            };
        }
    set! {
        PhysicalDeviceSynchronization2Features.synchronization2 = !CONFIG.lacks("synchronization2");
        PhysicalDeviceTimelineSemaphoreFeatures.timeline_semaphore = !CONFIG.lacks("timelines");
        PhysicalDeviceHostQueryResetFeatures.host_query_reset = !CONFIG.lacks("host_query_reset");
        PhysicalDeviceProtectedMemoryFeatures.protected_memory = true;
        PhysicalDeviceVulkan11Features.protected_memory = true;
        PhysicalDeviceFrameBoundaryFeaturesEXT.frame_boundary = true;
        PhysicalDevicePipelineExecutablePropertiesFeaturesKHR.pipeline_executable_info = true;
    }
}

unsafe extern "system" fn queue_families(
    _: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties,
) {
    let _ = enumerate(&families(), count, out, |out, family| *out = *family);
}

unsafe extern "system" fn queue_families2(
    _: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties2<'_>,
) {
    let _ = enumerate(&families(), count, out, |out, family| {
        out.queue_family_properties = *family
    });
}

unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    let mut all = vec![vk::ExtensionProperties::default(); 1024];
    let mut real_count = 1024;
    let _ = call!(PFN_vkEnumerateDeviceExtensionProperties(
        physical,
        layer,
        &mut real_count,
        all.as_mut_ptr()
    ));
    all.truncate(real_count as usize);
    all.retain(|extension| !extension.extension_name_as_c_str().is_ok_and(is_hidden));
    all.extend(extras::offered().map(|name| {
        vk::ExtensionProperties::default()
            .spec_version(1)
            .extension_name(name)
            .expect("the name fits")
    }));
    enumerate(&all, count, out, |out, extension| *out = *extension)
}
