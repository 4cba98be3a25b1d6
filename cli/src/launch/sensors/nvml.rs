//! Reads NVIDIA's GPUs through NVML, where that is installed.

use super::{Model, Reading};
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};
use std::cell::OnceCell;
use tickline_capture::model::SensorSource;

pub const VENDOR: u32 = 0x10de;

/// Loading it wakes every such GPU, so that waits until the program uses one.
#[derive(Default)]
pub struct Reader(OnceCell<Option<Nvml>>);

impl Reader {
    pub fn read(&self, model: Model) -> Vec<Reading> {
        let Some(nvml) = self.0.get_or_init(|| Nvml::init().ok()) else {
            return Vec::new();
        };
        let devices = (0..nvml.device_count().unwrap_or(0))
            .filter_map(|index| nvml.device_by_index(index).ok());
        devices.filter_map(|device| read(&device, model)).collect()
    }
}

fn read(device: &Device<'_>, (vendor_id, device_id): Model) -> Option<Reading> {
    let pci = device
        .pci_info()
        .ok()
        .filter(|it| it.pci_device_id == device_id << 16 | vendor_id)?;
    let reasons = device
        .current_throttle_reasons()
        .unwrap_or(ThrottleReasons::empty());
    Some(Reading {
        source: SensorSource::Nvml,
        address: pci.bus_id,
        clock_mhz: device.clock_info(Clock::Graphics).ok().map(Into::into),
        memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(Into::into),
        temperature_c: device
            .temperature(TemperatureSensor::Gpu)
            .ok()
            .map(Into::into),
        power_w: device
            .power_usage()
            .ok()
            .map(|milliwatts| u64::from(milliwatts) / 1000),
        energy_uj: None,
        is_at_heat_limit: reasons.intersects(
            ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN,
        ),
        is_at_power_limit: reasons
            .intersects(ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN),
    })
}
