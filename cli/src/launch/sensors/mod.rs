//! Reads the clocks, the temperature and the power of the GPUs that a launched program uses. This
//! is the tool's work, so that the program never has NVML or a file of the kernel's opened in it.

mod nvml;
mod sysfs;

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};
use tickline_capture::model::{Device, GpuState, SensorSource};

const PCI_DEVICES: &str = "/sys/bus/pci/devices";
const PERIOD: Duration = Duration::from_millis(250);
/// This is about seven hours of one GPU.
const MOST_READINGS: usize = 100_000;

/// These are a vendor's and a device's PCI ids.
pub type Model = (u32, u32);

#[derive(Clone, Default)]
struct Reading {
    source: SensorSource,
    address: String,
    clock_mhz: Option<u64>,
    memory_clock_mhz: Option<u64>,
    temperature_c: Option<u64>,
    power_w: Option<u64>,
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
        let (log, mut by_address) = (self.0.lock(), BTreeMap::<&str, Vec<&Reading>>::new());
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

fn keep_reading(log: &Weak<Mutex<Log>>) {
    let mut nvml = nvml::Library::default();
    while let Some(log) = log.upgrade() {
        let wanted = log.lock().wanted.clone();
        for model in wanted {
            let gpus = sysfs::gpus(Path::new(PCI_DEVICES), model);
            let readings = match model.0 {
                nvml::VENDOR if gpus.iter().any(|gpu| !sysfs::is_awake(gpu)) => Vec::new(),
                nvml::VENDOR => nvml.read(model),
                _ => gpus.iter().filter_map(|gpu| sysfs::read(gpu)).collect(),
            };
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
        let mut values = Vec::from_iter(readings.iter().filter_map(|it| figure(it)));
        values.sort_unstable();
        values.get(values.len() / 2).copied()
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
