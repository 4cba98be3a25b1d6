//! Reads the clocks, the temperature and the power of the GPUs that a launched program uses. This
//! is the tool's work, so that the program never has NVML or a file of the kernel's opened in it.

mod nvml;
mod sysfs;

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};
use tickline_capture::model::{Device, GpuState, SensorSource};
use tickline_capture::statistics;

const PCI_DEVICES: &str = "/sys/bus/pci/devices";
const PERIOD: Duration = Duration::from_millis(250);
/// Two readings that are further apart had a pause between them, in which the GPU slept or was not
/// being captured.
const LONGEST_ENERGY_INTERVAL: Duration = Duration::from_secs(2);
/// About seven hours of one GPU.
const MOST_READINGS: usize = 100_000;

/// A vendor's and a device's PCI ids.
pub type Model = (u32, u32);

#[derive(Clone, Default)]
struct Reading {
    source: SensorSource,
    address: String,
    clock_mhz: Option<u64>,
    memory_clock_mhz: Option<u64>,
    temperature_c: Option<u64>,
    power_w: Option<u64>,
    /// A running total, from GPUs that give that in place of their power.
    energy_uj: Option<u64>,
    is_at_heat_limit: bool,
    is_at_power_limit: bool,
}

#[derive(Default)]
struct Log {
    wanted: BTreeSet<Model>,
    has_thread: bool,
    readings: VecDeque<(SystemTime, Model, Reading)>,
}

/// Its thread ends when this is dropped.
#[derive(Default)]
pub struct Sensors(Arc<Mutex<Log>>);

impl Sensors {
    /// Reading a GPU keeps it awake, so only those that are being captured are read.
    pub fn read_only(&self, wanted: BTreeSet<Model>) {
        let mut log = self.0.lock();
        log.wanted = wanted;
        if !log.wanted.is_empty() && !std::mem::replace(&mut log.has_thread, true) {
            let log = Arc::downgrade(&self.0);
            std::thread::spawn(move || keep_reading(&log));
        }
    }

    pub fn has_readings(&self) -> bool {
        !self.0.lock().readings.is_empty()
    }

    pub fn state_of(&self, device: &Device, from: SystemTime, to: SystemTime) -> Option<GpuState> {
        let log = self.0.lock();
        let mut by_address = BTreeMap::<&str, Vec<&Reading>>::new();
        for (time, model, reading) in &log.readings {
            if *model == (device.vendor_id, device.device_id) && (from..=to).contains(time) {
                by_address
                    .entry(&reading.address)
                    .or_default()
                    .push(reading);
            }
        }
        let states = by_address.values().map(|readings| summarise(readings));
        let busiest = states.max_by_key(|state| (state.power_w, state.clock_mhz))?;
        Some(GpuState {
            device: device.id,
            is_guess: by_address.len() > 1,
            ..busiest
        })
    }
}

/// The latest value of each GPU's energy counter and its time, by address.
#[derive(Default)]
struct EnergyCounters(BTreeMap<String, (u64, Instant)>);

impl EnergyCounters {
    /// Gives a reading without a power the mean power since the one before it.
    fn fill_in_power(&mut self, reading: &mut Reading, now: Instant) {
        reading.power_w = reading.power_w.or(self.mean_power_w(reading, now));
    }

    fn mean_power_w(&mut self, reading: &Reading, now: Instant) -> Option<u64> {
        let energy_uj = reading.energy_uj?;
        let (earlier_uj, then) = self.0.insert(reading.address.clone(), (energy_uj, now))?;
        let elapsed =
            Some(now - then).filter(|it| !it.is_zero() && *it <= LONGEST_ENERGY_INTERVAL)?;
        let joules = energy_uj.checked_sub(earlier_uj)? as f64 / 1e6;
        Some((joules / elapsed.as_secs_f64()).round() as u64)
    }
}

fn keep_reading(log: &Weak<Mutex<Log>>) {
    let nvml = nvml::Reader::default();
    let mut energy = EnergyCounters::default();
    while let Some(log) = log.upgrade() {
        let wanted = log.lock().wanted.clone();
        for model in wanted {
            let gpus = sysfs::gpus(Path::new(PCI_DEVICES), model);
            let mut readings = match model.0 {
                nvml::VENDOR if gpus.iter().any(|gpu| !sysfs::is_awake(gpu)) => Vec::new(),
                nvml::VENDOR => nvml.read(model),
                _ => gpus.iter().filter_map(|gpu| sysfs::read(gpu)).collect(),
            };
            for reading in &mut readings {
                energy.fill_in_power(reading, Instant::now());
            }
            let all = &mut log.lock().readings;
            all.extend(
                readings
                    .into_iter()
                    .map(|reading| (SystemTime::now(), model, reading)),
            );
            all.drain(..all.len().saturating_sub(MOST_READINGS));
        }
        drop(log);
        std::thread::sleep(PERIOD);
    }
}

/// There is at least one reading.
fn summarise(readings: &[&Reading]) -> GpuState {
    let median = |figure: fn(&Reading) -> Option<u64>| {
        statistics::median(readings.iter().filter_map(|it| figure(it)))
    };
    let share = |is_held: fn(&Reading) -> bool| {
        readings.iter().filter(|it| is_held(it)).count() as f64 / readings.len() as f64
    };
    let limits = [
        ("heat", share(|it| it.is_at_heat_limit)),
        ("power", share(|it| it.is_at_power_limit)),
    ];
    GpuState {
        source: readings[0].source,
        address: readings[0].address.clone(),
        readings: readings.len() as u64,
        clock_mhz: median(|it| it.clock_mhz),
        memory_clock_mhz: median(|it| it.memory_clock_mhz),
        temperature_c: median(|it| it.temperature_c),
        power_w: median(|it| it.power_w),
        throttled: limits
            .into_iter()
            .filter(|it| it.1 > 0.0)
            .map(|(limit, share)| (limit.into(), share))
            .collect(),
        ..GpuState::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn power_is_the_slope_of_the_energy_counter() {
        let start = Instant::now();
        let mut counters = EnergyCounters::default();
        let mut power_at = |ms, joules: u64| {
            let mut reading = Reading {
                energy_uj: Some(joules * 1_000_000),
                ..Reading::default()
            };
            counters.fill_in_power(&mut reading, start + Duration::from_millis(ms));
            reading.power_w
        };
        assert_eq!(power_at(0, 1000), None);
        assert_eq!(power_at(250, 1030), Some(120));
        assert_eq!(power_at(500, 5), None, "the counter was reset");
        assert_eq!(power_at(1000, 50), Some(90));
        assert_eq!(power_at(60_000, 60), None, "the GPU slept");
    }
}
