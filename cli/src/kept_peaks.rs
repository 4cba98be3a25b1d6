//! The peaks that `doctor` has measured of this machine's devices.

use crate::output::new_file;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::PathBuf;
use tickline_capture::model::{Device, Peaks};

pub struct KeptPeaks {
    /// This is the file as it was read.
    pub bytes: Vec<u8>,
    by_device: BTreeMap<String, Peaks>,
}

fn path() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("tickline").join("peaks.json"))
}

/// Another driver, or another version of it, reaches other peaks.
fn key(device: &Device) -> String {
    format!(
        "{}, {}, {:x}:{:x}",
        device.name,
        device.driver(),
        device.vendor_id,
        device.device_id
    )
}

impl KeptPeaks {
    /// A file that is missing or damaged holds none.
    pub fn load() -> Self {
        let bytes = path()
            .and_then(|it| std::fs::read(it).ok())
            .unwrap_or_default();
        Self {
            by_device: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
        }
    }

    pub fn of(&self, device: &Device) -> Option<Peaks> {
        self.by_device.get(&key(device)).copied()
    }

    pub fn keep(device: &Device, peaks: Peaks) -> Result<()> {
        let path = path().context("there is no home folder")?;
        let mut by_device = Self::load().by_device;
        by_device.insert(key(device), peaks);
        std::fs::create_dir_all(new_file::folder_of(&path))?;
        let scratch = new_file::scratch_file_in(new_file::folder_of(&path))?;
        serde_json::to_writer_pretty(scratch.as_file(), &by_device)?;
        Ok(scratch.persist(&path)?)
    }
}
