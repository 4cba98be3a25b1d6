//! Sets a program up to run under the layer that the tool carries.

use crate::{layer_files, platform};
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::process::Command;
use tempfile::NamedTempFile;
use tickline_control::{ENABLE_VARIABLE, journal};

pub struct Launch {
    pub command: Command,
    journal: NamedTempFile,
}

impl Launch {
    /// `VK_INSTANCE_LAYERS` is left alone, so the user's own layers sit below this one.
    pub fn new(program: &OsStr) -> Result<Self> {
        let folder = layer_files::unpack()?;
        // Beside the layer, since a sandbox that can see the one can see the other.
        let journal = tempfile::Builder::new().prefix("journal").tempfile_in(&folder);
        let journal = journal.with_context(|| format!("cannot write in the folder {}", folder.display()))?;
        let mut command = Command::new(program);
        command.env(ENABLE_VARIABLE, "1").env(journal::VARIABLE, journal.path());
        platform::add_to_loader_path(&mut command, &folder)?;
        Ok(Self { command, journal })
    }

    /// Those that have made a device, whether or not they still run.
    pub fn profiled_pids(&self) -> Vec<u32> {
        self.journal()
            .into_iter()
            .filter(|entry| entry.milestone == journal::Milestone::Device)
            .map(|entry| entry.pid)
            .collect()
    }

    /// How far the layer has got in each process so far.
    pub fn journal(&self) -> Vec<journal::Entry> {
        journal::read(self.journal.path()).unwrap_or_default()
    }
}
