//! Runs a program with a capture of the tool's own, which the tool reads as it grows.

use super::{Launch, Outcome};
use crate::flags::settings::SettingFlags;
use crate::platform::{self, Interrupt, Job};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};
use tempfile::TempDir;
use tickline_control::journal::Event;
use tickline_control::settings::{DEFINITIONS, Settings};

const POLL: Duration = Duration::from_millis(50);
/// These choose the program and its frames. Any other setting in the environment would get in the way.
const KEPT_SETTINGS: [&str; 4] = ["only", "frame_by", "readback", "seccomp_allows"];

/// The program is ended, and its captures are removed, when this is dropped.
pub struct WatchedRun {
    job: Option<Job>,
    launch: Launch,
    program: OsString,
    interrupt: Interrupt,
    started: SystemTime,
    pub status: Option<ExitStatus>,
    folder: TempDir,
}

impl WatchedRun {
    /// What the program prints goes to standard error, since the answer has standard output.
    pub fn start(command: &[OsString], variables: &[(&str, String)]) -> Result<Self> {
        let mut launch = Launch::of(command, &SettingFlags(Vec::new()))?;
        // A sandbox that can see the layer can see this too.
        let folder = tempfile::tempdir_in(crate::layer::unpack()?)?;
        for definition in DEFINITIONS
            .iter()
            .filter(|it| !KEPT_SETTINGS.contains(&it.key))
        {
            launch.command.env_remove(definition.variable());
        }
        launch
            .command
            .env("TICKLINE_OUTPUT", folder.path())
            .env("TICKLINE_THREADS", "0")
            .envs(variables.iter().cloned());
        launch
            .command
            .stdin(Stdio::null())
            .stdout(std::io::stderr());
        Ok(Self {
            interrupt: Interrupt::catch()?,
            started: SystemTime::now(),
            job: Some(launch.start(Job::start)?),
            launch,
            program: command[0].clone(),
            status: None,
            folder,
        })
    }

    /// Waits a moment, and returns whether the program may still do more. A launcher may end before its child.
    pub fn goes_on(&mut self) -> Result<bool> {
        std::thread::sleep(POLL);
        let entries = self.launch.journal.entries();
        let Some(job) = &mut self.job else {
            return Ok(false);
        };
        self.status = job.status()?;
        let has_child = self.status.is_some_and(|it| it.success())
            && job.survivor().is_some()
            && (entries.is_empty() || entries.iter().any(|it| platform::runs_with_layer(it.pid)));
        Ok(!self.interrupt.has_come() && (self.status.is_none() || has_child))
    }

    /// Ends the program, and gives its captures the names from its binaries.
    pub fn end(&mut self) {
        self.job = None;
        self.launch.journal.name_finished_captures();
    }

    pub fn captures(&self) -> impl Iterator<Item = &PathBuf> {
        self.launch.journal.history().captures.keys()
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.launch
            .journal
            .history()
            .events
            .iter()
            .map(|it| &it.event)
    }

    pub fn why_nothing_was_captured(&mut self) -> Option<String> {
        let outcome = Outcome {
            program: &self.program,
            settings: &Settings::new(),
            output: self.folder.path(),
            started: self.started,
            status: self.status.unwrap_or_default(),
        };
        outcome.why_nothing_was_captured(&self.launch.journal.entries())
    }
}
