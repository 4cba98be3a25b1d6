//! The extensions that the shim implements by itself, as far as a profiler can tell.

use crate::config::{CONFIG, Calibration, HostDomain, PROFILE};
use crate::{clock, enumerate, physical, queries, slice};
use ash::{amd, ext, khr, vk};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

const TILE_SHADING: &CStr = c"VK_QCOM_tile_shading";
/// No registry has it, so it stands for any extension that is newer than the layer.
const FROM_THE_FUTURE: &CStr = c"VK_SIM_from_the_future";
const ALWAYS: [&CStr; 6] = [
    ext::frame_boundary::NAME,
    ext::debug_marker::NAME,
    khr::performance_query::NAME,
    khr::pipeline_executable_properties::NAME,
    TILE_SHADING,
    FROM_THE_FUTURE,
];

pub static HOLDS_PROFILING_LOCK: AtomicBool = AtomicBool::new(false);

pub fn is_calibration(extension: &CStr) -> bool {
    [
        khr::calibrated_timestamps::NAME,
        ext::calibrated_timestamps::NAME,
    ]
    .contains(&extension)
}

/// lavapipe never hears of these.
pub fn is_simulated(extension: &CStr) -> bool {
    ALWAYS.contains(&extension)
        || is_calibration(extension)
        || extension == amd::negative_viewport_height::NAME
}

pub fn offered() -> impl Iterator<Item = &'static CStr> {
    let khr = khr::calibrated_timestamps::NAME;
    let ext = ext::calibrated_timestamps::NAME;
    let is_1_0 = physical::INSTANCE_VERSION.load(Ordering::Relaxed) < vk::API_VERSION_1_1;
    let viewport = (PROFILE.has_negative_viewport_height && is_1_0)
        .then_some(amd::negative_viewport_height::NAME);
    ALWAYS
        .into_iter()
        .chain(viewport)
        .chain(match CONFIG.calibration {
            Calibration::Khr => vec![khr],
            Calibration::Ext => vec![ext],
            Calibration::NullKhr => vec![khr, ext],
            Calibration::None => vec![],
        })
}

/// The function, and the extension that it belongs to.
pub fn function(name: &str) -> Option<(&'static CStr, *const ())> {
    Some(match name {
        "vkGetCalibratedTimestampsKHR" if CONFIG.calibration == Calibration::NullKhr => {
            (khr::calibrated_timestamps::NAME, std::ptr::null())
        }
        "vkGetCalibratedTimestampsKHR" => (khr::calibrated_timestamps::NAME, calibrate as _),
        "vkGetCalibratedTimestampsEXT" => (ext::calibrated_timestamps::NAME, calibrate as _),
        "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR" => {
            (khr::calibrated_timestamps::NAME, time_domains as _)
        }
        "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT" => {
            (ext::calibrated_timestamps::NAME, time_domains as _)
        }
        "vkAcquireProfilingLockKHR" => (khr::performance_query::NAME, acquire_profiling_lock as _),
        "vkReleaseProfilingLockKHR" => (khr::performance_query::NAME, release_profiling_lock as _),
        "vkCmdBeginPerTileExecutionQCOM" => (TILE_SHADING, begin_per_tile as _),
        "vkCmdEndPerTileExecutionQCOM" => (TILE_SHADING, end_per_tile as _),
        "vkCmdDebugMarkerBeginEXT" | "vkCmdDebugMarkerEndEXT" => {
            (ext::debug_marker::NAME, ignore as _)
        }
        "vkGetPipelineExecutablePropertiesKHR" => {
            (khr::pipeline_executable_properties::NAME, executables as _)
        }
        "vkGetPipelineExecutableStatisticsKHR" => (
            khr::pipeline_executable_properties::NAME,
            executable_statistics as _,
        ),
        _ => return None,
    })
}

fn domains() -> Vec<vk::TimeDomainKHR> {
    let host = match CONFIG.host_domain {
        HostDomain::Monotonic => Some(vk::TimeDomainKHR::CLOCK_MONOTONIC),
        HostDomain::MonotonicRaw => Some(vk::TimeDomainKHR::CLOCK_MONOTONIC_RAW),
        HostDomain::None => None,
    };
    [vk::TimeDomainKHR::DEVICE]
        .into_iter()
        .chain(host)
        .collect()
}

unsafe extern "system" fn time_domains(
    _: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::TimeDomainKHR,
) -> vk::Result {
    enumerate(&domains(), count, out, |out, domain| *out = *domain)
}

unsafe extern "system" fn calibrate(
    _: vk::Device,
    count: u32,
    infos: *const vk::CalibratedTimestampInfoKHR<'_>,
    out: *mut u64,
    deviation: *mut u64,
) -> vk::Result {
    let now_ns = clock::host_ns(libc::CLOCK_MONOTONIC);
    let raw_ns = clock::host_ns(libc::CLOCK_MONOTONIC_RAW);
    *deviation = clock::host_ns(libc::CLOCK_MONOTONIC) - now_ns + clock::period_ns().ceil() as u64;
    if CONFIG.log_truth {
        crate::config::log(format!("sample {now_ns}"));
    }
    for (index, info) in slice(infos, count).iter().enumerate() {
        if !domains().contains(&info.time_domain) {
            crate::config::violation("calibration in a domain that is not offered");
        }
        *out.add(index) = match info.time_domain {
            vk::TimeDomainKHR::DEVICE => clock::tick_at(now_ns, CONFIG.calibration_offset_ms),
            vk::TimeDomainKHR::CLOCK_MONOTONIC => now_ns,
            _ => raw_ns,
        };
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn acquire_profiling_lock(_: vk::Device, _: *const c_void) -> vk::Result {
    HOLDS_PROFILING_LOCK.store(true, Ordering::Relaxed);
    vk::Result::SUCCESS
}

unsafe extern "system" fn release_profiling_lock(_: vk::Device) {
    HOLDS_PROFILING_LOCK.store(false, Ordering::Relaxed);
}

unsafe extern "system" fn begin_per_tile(buffer: vk::CommandBuffer, _: *const c_void) {
    queries::forbid(buffer, Some("a query in per-tile execution"));
}

unsafe extern "system" fn end_per_tile(buffer: vk::CommandBuffer, _: *const c_void) {
    queries::forbid(buffer, None);
}

unsafe extern "system" fn ignore() {}

unsafe extern "system" fn executables(
    _: vk::Device,
    _: *const c_void,
    count: *mut u32,
    out: *mut vk::PipelineExecutablePropertiesKHR<'_>,
) -> vk::Result {
    enumerate(&[c"simulated shader"], count, out, |out, name| {
        *out = out.name(name).expect("the name fits")
    })
}

unsafe extern "system" fn executable_statistics(
    _: vk::Device,
    _: *const c_void,
    count: *mut u32,
    out: *mut vk::PipelineExecutableStatisticKHR<'_>,
) -> vk::Result {
    let figures = match &CONFIG.shader_figures {
        Some(all) => Vec::from_iter(all.iter().map(|(name, &value)| (name.as_c_str(), value))),
        None => vec![(c"registers", 42), (c"spills", 3)],
    };
    enumerate(&figures, count, out, |out, &(name, u64)| {
        *out = out
            .name(name)
            .expect("the name fits")
            .format(vk::PipelineExecutableStatisticFormatKHR::UINT64);
        out.value = vk::PipelineExecutableStatisticValueKHR { u64 };
    })
}
