//! What a GPU's sensors said during a capture.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SensorSource {
    Amdgpu,
    I915,
    Xe,
    Nvml,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Each figure is the median of the readings, and is `None` where the GPU gives none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuState {
    pub device: u32,
    pub source: SensorSource,
    /// This is the GPU's PCI address.
    pub address: String,
    /// Several GPUs of its model were awake, and this is the busiest of them.
    pub is_guess: bool,
    pub readings: u64,
    pub clock_mhz: Option<u64>,
    pub memory_clock_mhz: Option<u64>,
    pub temperature_c: Option<u64>,
    pub power_w: Option<u64>,
    /// This is the share of the readings in which each limit held the clock down: `heat` or
    /// `power`.
    pub throttled: BTreeMap<String, f64>,
}

impl GpuState {
    /// Returns such as "2400 MHz, 71 °C, 180 W".
    pub fn in_words(&self) -> String {
        let figures = [
            (self.clock_mhz, "MHz"),
            (self.memory_clock_mhz, "MHz for the memory"),
            (self.temperature_c, "°C"),
            (self.power_w, "W"),
        ];
        let words = figures
            .into_iter()
            .filter_map(|(figure, unit)| Some(format!("{} {unit}", figure?)));
        let guess = self
            .is_guess
            .then(|| "read from the busiest of several such GPUs".into());
        Vec::from_iter(words.chain(guess)).join(", ")
    }
}
