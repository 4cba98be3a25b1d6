//! Tells which driver a device has, for the few behaviours that cannot be measured.

use super::Device;

const AMD_VENDOR: u32 = 0x1002;
const INTEL_VENDOR: u32 = 0x8086;
const NVIDIA_VENDOR: u32 = 0x10de;

/// The drivers that the layer or the tool has a rule for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// AMD's own driver, on Windows or as AMDVLK.
    Amd,
    Anv,
    Dozen,
    Honeykrisp,
    Kosmickrisp,
    Lavapipe,
    Nvidia,
    Nvk,
    Radv,
    Turnip,
    /// The guest's driver in a virtual machine, which passes commands to a driver on the host.
    Venus,
    Other,
}

impl Driver {
    /// Takes a `VkDriverId`.
    pub fn from_id(id: i32) -> Self {
        match id {
            1 | 2 => Self::Amd,
            3 => Self::Radv,
            4 => Self::Nvidia,
            6 => Self::Anv,
            13 => Self::Lavapipe,
            18 => Self::Turnip,
            22 => Self::Venus,
            23 => Self::Dozen,
            24 => Self::Nvk,
            26 => Self::Honeykrisp,
            28 => Self::Kosmickrisp,
            _ => Self::Other,
        }
    }

    /// Takes a `driverName`.
    fn from_name(name: &str) -> Self {
        match name {
            "AMD proprietary driver" | "AMD open-source driver" => Self::Amd,
            "radv" => Self::Radv,
            "NVIDIA" => Self::Nvidia,
            "Intel open-source Mesa driver" => Self::Anv,
            "llvmpipe" => Self::Lavapipe,
            "turnip Mesa driver" => Self::Turnip,
            "venus" => Self::Venus,
            "Dozen" => Self::Dozen,
            "NVK" => Self::Nvk,
            _ => Self::Other,
        }
    }

    /// Returns the driver that gives the GPU its commands, which under Venus is the host's. Venus
    /// hides that driver's id, but keeps the device's vendor and its name.
    pub fn executing(self, vendor_id: u32, device_name: &str) -> Self {
        if self != Self::Venus {
            return self;
        }
        let name_parts = [
            ("RADV ", Self::Radv),
            ("NVK ", Self::Nvk),
            ("llvmpipe", Self::Lavapipe),
            ("Turnip", Self::Turnip),
            ("Apple M", Self::Honeykrisp),
        ];
        let by_name = name_parts.iter().find(|it| device_name.contains(it.0));
        match (by_name, vendor_id) {
            (Some(&(_, driver)), _) => driver,
            (None, AMD_VENDOR) => Self::Amd,
            (None, INTEL_VENDOR) => Self::Anv,
            (None, NVIDIA_VENDOR) => Self::Nvidia,
            (None, _) => Self::Other,
        }
    }
}

impl Device {
    /// The driver that the program talks to. Captures of format 1.0 have only its name.
    pub fn known_driver(&self) -> Driver {
        match self.driver_id {
            0 => Driver::from_name(&self.driver_name),
            id => Driver::from_id(id),
        }
    }

    /// See [`Driver::executing`].
    pub fn executing_driver(&self) -> Driver {
        self.known_driver().executing(self.vendor_id, &self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_driver_is_found_behind_venus() {
        let cases = [
            (AMD_VENDOR, "AMD Radeon RX 6800 (RADV NAVI21)", Driver::Radv),
            (AMD_VENDOR, "AMD Radeon RX 6800", Driver::Amd),
            (NVIDIA_VENDOR, "GeForce RTX 3060 (NVK GA106)", Driver::Nvk),
            (NVIDIA_VENDOR, "NVIDIA GeForce RTX 3060", Driver::Nvidia),
            (INTEL_VENDOR, "Intel(R) Graphics (ADL GT2)", Driver::Anv),
            (
                0x10005,
                "llvmpipe (LLVM 15.0.6, 256 bits)",
                Driver::Lavapipe,
            ),
            (0x13b5, "Mali-G57", Driver::Other),
        ];
        for (vendor_id, name, expected) in cases {
            let name = format!("Virtio-GPU Venus ({name})");
            assert_eq!(Driver::Venus.executing(vendor_id, &name), expected);
            assert_eq!(Driver::Dozen.executing(vendor_id, &name), Driver::Dozen);
        }
    }
}
