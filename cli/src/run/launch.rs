//! Sets a program up to run under the layer that the tool carries.

use crate::setting_flags::SettingFlags;
use crate::{layer_files, platform};
use anyhow::{Context, Result, anyhow};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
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
        let journal = tempfile::Builder::new()
            .prefix("journal")
            .tempfile_in(&folder);
        let journal =
            journal.with_context(|| format!("cannot write in the folder {}", folder.display()))?;
        let mut command = Command::new(program);
        command
            .env(ENABLE_VARIABLE, "1")
            .env(journal::VARIABLE, journal.path());
        platform::add_to_loader_path(&mut command, &folder)?;
        Ok(Self { command, journal })
    }

    pub fn of(command_line: &[OsString], flags: &SettingFlags) -> Result<Self> {
        let (program, arguments) = command_line.split_first().context("no program was given")?;
        let mut launch = Self::new(program)?;
        launch.command.args(arguments).envs(
            flags
                .0
                .iter()
                .map(|(definition, value)| (definition.variable(), value)),
        );
        Ok(launch)
    }

    pub fn start<T>(&mut self, spawn: impl FnOnce(&mut Command) -> io::Result<T>) -> Result<T> {
        spawn(&mut self.command).map_err(|error| {
            let program = Path::new(self.command.get_program());
            match error.kind() {
                io::ErrorKind::NotFound if !program.exists() => {
                    anyhow!(
                        "cannot run {}: no such program was found",
                        program.display()
                    )
                }
                _ => anyhow!("cannot run {}: {error}", program.display()),
            }
        })
    }

    /// Those that have made a device, whether or not they still run.
    pub fn profiled_pids(&self) -> Vec<u32> {
        self.journal()
            .into_iter()
            .filter(|entry| entry.milestone == journal::Milestone::Device)
            .map(|entry| entry.pid)
            .collect()
    }

    /// The loader searches the user's configuration folder before any that a tool can name.
    pub fn other_layer_warning(&self) -> Option<String> {
        let own_hash = layer_files::library_hash();
        self.journal().into_iter().find_map(|entry| {
            let (program, other) = (entry.program, entry.library.filter(|library| library.hash != own_hash)?.path);
            Some(format!("{program} ran under another Tickline layer, {other}, and not this tool's own. Remove that one's manifest."))
        })
    }

    /// How far the layer has got in each process so far.
    pub fn journal(&self) -> Vec<journal::Entry> {
        journal::read(self.journal.path()).unwrap_or_default()
    }
}
