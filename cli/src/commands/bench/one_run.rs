//! Runs the program once, and files what it leaves.

use super::drivers::Target;
use crate::capture_file::CaptureFile;
use crate::commands::compare::runs::run_stem;
use crate::flags::replacements;
use crate::flags::settings::SettingFlags;
use crate::launch::{Launch, Outcome, other_layer_warning, programs};
use crate::platform::{Interrupt, Job};
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant, SystemTime};
use tickline_analysis::report::Report;
use tickline_control::settings::Settings;
use tickline_control::socket::State;

/// Seldom, so that the looking does not disturb the run.
const POLL: Duration = Duration::from_millis(50);
const POLLS_PER_QUESTION: u32 = 10;

pub struct Runner<'a> {
    pub command: &'a [OsString],
    pub flags: &'a SettingFlags,
    pub settings: &'a Settings,
    pub time_limit: Duration,
    pub interrupt: Interrupt,
}

pub struct Ran {
    /// Or words that complete "The run…".
    pub report: Result<Report, String>,
    pub log: PathBuf,
    pub note: Option<String>,
}

enum End {
    Exited(ExitStatus),
    CaptureOver,
    TimedOut,
}

impl Runner<'_> {
    /// Only a sound run's capture lies in `folder` itself, so that `tickline compare` finds the
    /// same runs there.
    pub fn run(&self, target: &Target, folder: &Path, number: u32) -> Result<Ran> {
        let stem = if number == 0 {
            "warm-up".into()
        } else {
            run_stem(number)
        };
        let (aside, log) = (
            folder.join("not-compared"),
            folder.join(&stem).with_extension("log"),
        );
        fs::create_dir_all(&aside)?;
        let output =
            File::create_new(&log).with_context(|| format!("cannot create {}", log.display()))?;
        let mut launch = Launch::of(self.command, self.flags)?;
        launch.command.envs(target.variables.clone()).env(
            "TICKLINE_OUTPUT",
            std::path::absolute(aside.join(&stem).with_extension("tkl"))?,
        );
        launch
            .command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let end = self.await_end(&mut launch)?;
        launch.journal.name_finished_captures();

        let mut captures = captures_of(&aside, &stem)?;
        let failure = match end {
            End::TimedOut => Some(format!("passed the time limit of {:?}", self.time_limit)),
            End::Exited(status) if !status.success() => Some(format!(
                "{} ({status})",
                if status.code().is_some() {
                    "failed"
                } else {
                    "crashed"
                }
            )),
            _ => None,
        };
        let note = (captures.len() > 1).then(|| {
            "The program left several captures a run, and the largest was compared. --only chooses a process.".into()
        });
        let note = other_layer_warning(&launch.journal.entries()).or(note);
        let report = match (failure, captures.pop()) {
            (Some(cause), _) => Err(cause),
            (None, None) => {
                let outcome = Outcome {
                    program: &self.command[0],
                    settings: self.settings,
                    output: &aside,
                    started: SystemTime::now(),
                    status: ExitStatus::default(),
                };
                let cause = outcome.why_nothing_was_captured(&launch.journal.entries());
                Err(format!(
                    "left no capture: {}",
                    cause.unwrap_or("it was written elsewhere".into())
                ))
            }
            (None, Some(capture)) => {
                if let Some(failure) =
                    replacements::failures(&target.replacements, &launch.journal.history().events)
                        .pop()
                {
                    bail!(failure.text);
                }
                let kept = if number == 0 {
                    capture.clone()
                } else {
                    folder.join(&stem).with_extension("tkl")
                };
                fs::rename(&capture, &kept)?;
                let report = CaptureFile::open(&kept).and_then(|file| Ok(file.index()?.report));
                let is_on_target = report
                    .as_ref()
                    .map_or(Ok(()), |report| target.check(report));
                if report.is_err() || is_on_target.is_err() {
                    fs::rename(&kept, &capture)?;
                }
                is_on_target?;
                report.map_err(|error| {
                    format!(
                        "left a capture that cannot be read ({})",
                        error.root_cause()
                    )
                })
            }
        };
        Ok(Ran { report, log, note })
    }

    /// Nothing that the program started is left running.
    fn await_end(&self, launch: &mut Launch) -> Result<End> {
        let (mut job, started) = (launch.start(Job::start)?, Instant::now());
        // With one of these, a program that would run for ever can be measured.
        let capture_ends = self.settings.frames.is_some() || self.settings.seconds.is_some();
        let is_over = || {
            programs::launched_by(std::process::id())
                .iter()
                .any(|(_, status)| status.state == State::Stopped)
        };
        for poll in (0..POLLS_PER_QUESTION).cycle() {
            std::thread::sleep(POLL);
            launch.journal.drain();
            ensure!(!self.interrupt.has_come(), "interrupted");
            if let Some(status) = job.status()? {
                return Ok(End::Exited(status));
            }
            if capture_ends && poll == 0 && is_over() {
                return Ok(End::CaptureOver);
            }
            if started.elapsed() > self.time_limit {
                break;
            }
        }
        Ok(End::TimedOut)
    }
}

/// The largest comes last.
fn captures_of(folder: &Path, stem: &str) -> Result<Vec<PathBuf>> {
    let is_own = |path: &PathBuf| {
        let rest = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix(stem));
        rest.is_some_and(|rest| rest.starts_with(['.', '-']) && rest.ends_with(".tkl"))
    };
    let mut captures = Vec::from_iter(
        folder
            .read_dir()?
            .flatten()
            .map(|entry| entry.path())
            .filter(is_own),
    );
    captures.sort_by_key(|capture| capture.metadata().map_or(0, |metadata| metadata.len()));
    Ok(captures)
}
