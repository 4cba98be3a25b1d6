//! Reads NVIDIA's GPUs through NVML, where that is installed.

use super::{Model, Reading};
use libloading::{Library, Symbol};
use std::cell::OnceCell;
use std::ffi::{CStr, c_void};
use tickline_capture::model::SensorSource;

pub const VENDOR: u32 = 0x10de;

const LIBRARY: &str = if cfg!(windows) {
    "nvml.dll"
} else {
    "libnvidia-ml.so.1"
};
const SUCCESS: u32 = 0;
const CLOCK_GRAPHICS: u32 = 0;
const CLOCK_MEMORY: u32 = 2;
const TEMPERATURE_GPU: u32 = 0;
/// The throttle reasons `SwThermalSlowdown` and `HwThermalSlowdown`.
const HEAT_REASONS: u64 = 0x20 | 0x40;
/// The throttle reasons `SwPowerCap` and `HwPowerBrakeSlowdown`.
const POWER_REASONS: u64 = 0x4 | 0x80;

/// `nvmlDevice_t`.
type Device = *mut c_void;

/// `nvmlPciInfo_t`.
#[repr(C)]
#[derive(Default)]
struct PciInfo {
    legacy_bus_id: [u8; 16],
    domain: u32,
    bus: u32,
    device: u32,
    /// The device's id is in the upper half, and the vendor's in the lower.
    ids: u32,
    subsystem_id: u32,
    bus_id: [u8; 32],
}

/// Loading NVML wakes every NVIDIA GPU, so that waits until the program uses one.
#[derive(Default)]
pub struct Reader(OnceCell<Option<Nvml>>);

impl Reader {
    pub fn read(&self, model: Model) -> Vec<Reading> {
        let Some(nvml) = self.0.get_or_init(Nvml::load) else {
            return Vec::new();
        };
        let devices = nvml.devices().unwrap_or_default();
        Vec::from_iter(devices.into_iter().filter_map(|it| nvml.read(it, model)))
    }
}

/// The library, once it has been initialised.
struct Nvml(Library);

impl Nvml {
    fn load() -> Option<Self> {
        // SAFETY: NVML needs nothing of the process that loads it, and this is the type that
        // `nvml.h` gives the function.
        unsafe {
            let library = Library::new(LIBRARY).ok()?;
            let init: Symbol<'_, unsafe extern "C" fn() -> u32> =
                library.get(b"nvmlInit_v2").ok()?;
            (init() == SUCCESS).then(|| Self(library))
        }
    }

    fn devices(&self) -> Option<Vec<Device>> {
        let mut count = 0;
        // SAFETY: these are the types that `nvml.h` gives the two functions.
        unsafe {
            let get_count: Symbol<'_, unsafe extern "C" fn(*mut u32) -> u32> =
                self.0.get(b"nvmlDeviceGetCount_v2").ok()?;
            (get_count(&mut count) == SUCCESS).then_some(())?;
            let device = |index| self.get::<u32, Device>("nvmlDeviceGetHandleByIndex_v2", index);
            Some((0..count).filter_map(device).collect())
        }
    }

    fn read(&self, device: Device, (vendor_id, device_id): Model) -> Option<Reading> {
        // SAFETY: the device is one of this library's, and each call has the types that `nvml.h`
        // gives its function.
        unsafe {
            let pci: PciInfo = self.get("nvmlDeviceGetPciInfo_v3", device)?;
            if pci.ids != device_id << 16 | vendor_id {
                return None;
            }
            let address = CStr::from_bytes_until_nul(&pci.bus_id).ok()?;
            let milliwatts: Option<u32> = self.get("nvmlDeviceGetPowerUsage", device);
            let reasons: u64 = self
                .get("nvmlDeviceGetCurrentClocksThrottleReasons", device)
                .unwrap_or(0);
            Some(Reading {
                source: SensorSource::Nvml,
                address: address.to_string_lossy().into(),
                clock_mhz: self.sensor("nvmlDeviceGetClockInfo", device, CLOCK_GRAPHICS),
                memory_clock_mhz: self.sensor("nvmlDeviceGetClockInfo", device, CLOCK_MEMORY),
                temperature_c: self.sensor("nvmlDeviceGetTemperature", device, TEMPERATURE_GPU),
                power_w: milliwatts.map(|milliwatts| u64::from(milliwatts) / 1000),
                energy_uj: None,
                is_at_heat_limit: reasons & HEAT_REASONS != 0,
                is_at_power_limit: reasons & POWER_REASONS != 0,
            })
        }
    }

    /// # Safety
    /// The function takes an `A` and a pointer to a `T`, and the argument is valid for it.
    unsafe fn get<A, T: Default>(&self, name: &str, argument: A) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the caller knows the function's type.
        unsafe {
            let function: Symbol<'_, unsafe extern "C" fn(A, *mut T) -> u32> =
                self.0.get(name.as_bytes()).ok()?;
            (function(argument, &mut value) == SUCCESS).then_some(value)
        }
    }

    /// # Safety
    /// The function takes a device, an enumerator and a pointer to a `u32`, and the device is one
    /// of this library's.
    unsafe fn sensor(&self, name: &str, device: Device, which: u32) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the caller knows the function's type.
        unsafe {
            let function: Symbol<'_, unsafe extern "C" fn(Device, u32, *mut u32) -> u32> =
                self.0.get(name.as_bytes()).ok()?;
            (function(device, which, &mut value) == SUCCESS).then_some(value.into())
        }
    }
}

impl Drop for Nvml {
    fn drop(&mut self) {
        // SAFETY: this is the type that `nvml.h` gives the function, and it undoes one successful
        // `nvmlInit_v2`.
        unsafe {
            if let Ok(shut_down) = self.0.get::<unsafe extern "C" fn() -> u32>(b"nvmlShutdown") {
                shut_down();
            }
        }
    }
}
