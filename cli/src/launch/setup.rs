//! Sets a program up to run under the layer that the tool carries.

use super::Journal;
use crate::flags::settings::SettingFlags;
use crate::{layer, platform};
use anyhow::{Context, Result, anyhow};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;
use tickline_control::journal;
use tickline_control::platform::Folders;

pub struct Launch {
    pub command: Command,
    pub journal: Journal,
}

impl Launch {
    /// The user's own layers in `VK_INSTANCE_LAYERS` sit below this one.
    pub fn new(program: &OsStr) -> Result<Self> {
        let folder = layer::unpack()?;
        let journal = Journal::create(&folder)?;
        let mut command = Command::new(platform::locate_program(program));
        command
            .env(journal::VARIABLE, journal.path())
            .env(journal::LAUNCHER_VARIABLE, std::process::id().to_string())
            .envs(Folders::from_environment().variable());
        #[cfg(unix)]
        command.envs(tickline_control::platform::seccomp::variable());
        platform::hand_down_signals(&mut command);
        layer::enable_layer(&mut command, &folder)?;
        Ok(Self { command, journal })
    }

    pub fn of(command_line: &[OsString], flags: &SettingFlags) -> Result<Self> {
        let (program, arguments) = command_line.split_first().context("no program was given")?;
        let mut launch = Self::new(program)?;
        launch.command.args(arguments).envs(flags.variables());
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
                io::ErrorKind::NotFound if program.components().count() == 1 => anyhow!(
                    "cannot run {0}: it is not on the PATH. For the one in this folder, write ./{0}",
                    program.display()
                ),
                _ => anyhow!("cannot run {}: {error}", program.display()),
            }
        })
    }
}
