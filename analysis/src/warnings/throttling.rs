//! Says when a GPU was throttled, and how to pin its clocks.

use tickline_capture::model::{GpuState, SensorSource};

/// A limit that held for a smaller share of the readings changes no median.
const LEAST_SHARE: f64 = 0.1;

/// Returns the limits that held it back, as in "heat and power".
pub fn limits(state: &GpuState) -> Option<String> {
    let limits = state
        .throttled
        .iter()
        .filter(|&(_, &share)| share >= LEAST_SHARE);
    Some(Vec::from_iter(limits.map(|(limit, _)| limit.as_str())).join(" and "))
        .filter(|it| !it.is_empty())
}

/// The address comes from a capture, and the user may paste this into a root shell.
pub fn how_to_pin(state: &GpuState) -> String {
    let address = state
        .address
        .replace(|it: char| !it.is_ascii_hexdigit() && !":.".contains(it), "");
    let folder = format!("/sys/bus/pci/devices/{address}");
    let command = match state.source {
        SensorSource::Amdgpu => {
            format!("echo profile_standard | sudo tee {folder}/power_dpm_force_performance_level")
        }
        SensorSource::I915 => format!(
            "cd {folder}/drm/card*; sudo tee gt_min_freq_mhz gt_max_freq_mhz gt_boost_freq_mhz < gt_RP1_freq_mhz"
        ),
        SensorSource::Xe => {
            format!("cd {folder}/tile0/gt0/freq0; sudo tee min_freq max_freq < rpe_freq")
        }
        SensorSource::Nvml => {
            let mhz = state.clock_mhz.unwrap_or(1500) * 4 / 5;
            format!("sudo nvidia-smi --id={address} --lock-gpu-clocks={mhz},{mhz}")
        }
        SensorSource::Unknown => return String::new(),
    };
    format!(" This pins its clocks: `{command}`")
}

pub(super) fn warning(name: &str, state: &GpuState) -> Option<String> {
    Some(format!(
        "{name} was held back by its limit on {}, so its times depend on that.{}",
        limits(state)?,
        how_to_pin(state)
    ))
}
