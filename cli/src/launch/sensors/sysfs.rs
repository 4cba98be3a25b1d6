//! Reads AMD's and Intel's GPUs from the files that the kernel documents.

use super::{Model, Reading};
use std::path::{Path, PathBuf};
use tickline_capture::model::SensorSource;

/// `amdgpu` has no plain file that tells of throttling, so a figure this near its limit stands for
/// that.
const NEAR_LIMIT: f64 = 0.98;
const INTEL_HEAT_REASONS: [&str; 4] = ["thermal", "prochot", "ratl", "vr_thermalert"];
const INTEL_POWER_REASONS: [&str; 4] = ["pl1", "pl2", "pl4", "vr_tdc"];

fn word(path: PathBuf) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().into())
}

fn number(path: PathBuf) -> Option<u64> {
    word(path)?.parse().ok()
}

fn entries(folder: &Path, start: &str) -> impl Iterator<Item = PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
}

/// Returns the folders of the GPUs of that model. Reading their ids wakes none.
pub fn gpus(devices: &Path, (vendor_id, device_id): Model) -> Vec<PathBuf> {
    let has = |gpu: &Path, name: &str, id: u32| word(gpu.join(name)) == Some(format!("{id:#06x}"));
    entries(devices, "")
        .filter(|gpu| has(gpu, "vendor", vendor_id) && has(gpu, "device", device_id))
        .collect()
}

pub fn is_awake(gpu: &Path) -> bool {
    word(gpu.join("power/runtime_status"))
        .is_none_or(|status| status == "active" || status == "unsupported")
}

pub fn read(gpu: &Path) -> Option<Reading> {
    if !is_awake(gpu) {
        return None;
    }
    // `i915` adds a folder for each tile, after the one for the whole card.
    let hwmon =
        entries(&gpu.join("hwmon"), "hwmon").min_by_key(|it| (it.as_os_str().len(), it.clone()));
    let sensor = |name: &str| number(hwmon.as_ref()?.join(name));
    let temperature = sensor("temp1_input").or_else(|| sensor("temp2_input"));
    let power = sensor("power1_average").or_else(|| sensor("power1_input"));
    let common = Reading {
        address: gpu.file_name()?.to_string_lossy().into(),
        temperature_c: temperature.map(|millidegrees| millidegrees / 1000),
        power_w: power.map(|microwatts| microwatts / 1_000_000),
        // Under `xe` the first is the whole card's, and some cards have only the second, the
        // chip's.
        energy_uj: sensor("energy1_input").or_else(|| sensor("energy2_input")),
        ..Reading::default()
    };
    let is_near = |value: Option<u64>, limit: &str| {
        value
            .zip(sensor(limit))
            .is_some_and(|(value, limit)| limit > 0 && value as f64 >= NEAR_LIMIT * limit as f64)
    };
    match gpu.join("driver").read_link().ok()?.file_name()?.to_str()? {
        "amdgpu" => Some(Reading {
            source: SensorSource::Amdgpu,
            clock_mhz: sensor("freq1_input").map(|hertz| hertz / 1_000_000),
            memory_clock_mhz: sensor("freq2_input").map(|hertz| hertz / 1_000_000),
            is_at_heat_limit: (1..=3).any(|at| {
                is_near(
                    sensor(&format!("temp{at}_input")),
                    &format!("temp{at}_crit"),
                )
            }),
            is_at_power_limit: is_near(power, "power1_cap"),
            ..common
        }),
        "i915" => {
            let card = entries(&gpu.join("drm"), "card").next()?;
            Some(intel(
                SensorSource::I915,
                card.join("gt_act_freq_mhz"),
                |reason| card.join(format!("gt/gt0/throttle_reason_{reason}")),
                common,
            ))
        }
        "xe" => {
            let folder = gpu.join("tile0/gt0/freq0");
            Some(intel(
                SensorSource::Xe,
                folder.join("act_freq"),
                |reason| folder.join(format!("throttle/reason_{reason}")),
                common,
            ))
        }
        _ => None,
    }
}

fn intel(
    source: SensorSource,
    clock: PathBuf,
    reason: impl Fn(&str) -> PathBuf,
    common: Reading,
) -> Reading {
    // Its clock reads 0 while it rests between frames, and asking for the reasons would wake it.
    let clock_mhz = number(clock).filter(|&mhz| mhz > 0);
    let has_any = |reasons: [&str; 4]| {
        clock_mhz.is_some() && reasons.iter().any(|it| number(reason(it)) == Some(1))
    };
    Reading {
        source,
        clock_mhz,
        is_at_heat_limit: has_any(INTEL_HEAT_REASONS),
        is_at_power_limit: has_any(INTEL_POWER_REASONS),
        ..common
    }
}
