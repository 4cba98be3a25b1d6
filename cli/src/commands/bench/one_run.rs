//! Runs the program once, and files what it leaves.

use super::drivers::Target;
use super::outputs;
use crate::capture_file::CaptureFile;
use crate::changes::replacements;
use crate::commands::compare::runs::run_stem;
use crate::flags::selection::SelectionFlags;
use crate::flags::settings::SettingFlags;
use crate::launch::{Journal, Launch, Outcome, other_layer_warning, programs};
use crate::platform::{self, Interrupt, Job};
use anyhow::{Context, Result, bail, ensure};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant, SystemTime};
use tickline_analysis::report::Report;
use tickline_control::journal::Milestone;
use tickline_control::settings::Settings;
use tickline_control::socket::State;

/// Seldom, so that the polling does not disturb the run.
const POLL: Duration = Duration::from_millis(50);
const POLLS_PER_QUESTION: u32 = 10;
/// What a script leaves behind has this long to begin using Vulkan. It may be no more than a server.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Runner<'a> {
    pub command: &'a [OsString],
    pub flags: &'a SettingFlags,
    pub settings: &'a Settings,
    pub selection: &'a SelectionFlags,
    pub time_limit: Duration,
    pub check: Option<&'a OsStr>,
    /// Nothing compares that run, so it can take the push constants for a bundle.
    pub has_verbose_warm_up: bool,
    pub interrupt: Interrupt,
}

pub struct Ran {
    /// Or words that complete "The run…".
    pub report: Result<Report, String>,
    pub log: PathBuf,
    pub note: Option<String>,
    /// It ended well, but no process loaded the layer.
    has_missed_layer: bool,
}

enum End {
    Exited(ExitStatus),
    CaptureOver,
    TimedOut,
    /// The process with this name stayed behind, and captured nothing.
    LeftIdle(String),
}

impl Runner<'_> {
    /// If the program seems to open the target's driver itself, this changes the target so that it
    /// cannot.
    pub fn warm_up(&self, target: &mut Target, folder: &Path) -> Result<Ran> {
        let ran = self.run(target, folder, 0)?;
        let Some(changed) = target
            .with_driver_as_list()
            .filter(|_| ran.has_missed_layer)
        else {
            return Ok(ran);
        };
        fs::remove_file(&ran.log)?;
        *target = changed;
        self.run(target, folder, 0)
    }

    /// Only a sound run's capture lies in `folder` itself, so that `tickline compare` finds the
    /// same runs there.
    pub fn run(&self, target: &Target, folder: &Path, number: u32) -> Result<Ran> {
        let stem = if number == 0 {
            "warm-up".into()
        } else {
            run_stem(number)
        };
        let aside = folder.join("not-compared");
        let log = folder.join(&stem).with_extension("log");
        fs::create_dir_all(&aside)?;
        let output =
            File::create_new(&log).with_context(|| format!("cannot create {}", log.display()))?;
        let mut launch = Launch::of(&[self.command, &target.arguments].concat(), self.flags)?;
        launch.command.envs(target.variables.clone()).env(
            "TICKLINE_OUTPUT",
            std::path::absolute(aside.join(&stem).with_extension("tkl"))?,
        );
        if number == 0 && self.has_verbose_warm_up {
            launch.command.env("TICKLINE_LEVEL", "verbose");
        }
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
            End::LeftIdle(name) => Some(format!(
                "left no capture: it ended with {name} still running, which used no Vulkan within {START_TIMEOUT:?}"
            )),
            End::Exited(status) if !status.success() => Some(format!(
                "{} ({status})",
                if status.code().is_some() {
                    "failed"
                } else {
                    "crashed"
                }
            )),
            _ => self
                .check
                .map(|it| outputs::check(it, &target.name, &log))
                .transpose()?
                .flatten(),
        };
        let has_missed_layer =
            failure.is_none() && captures.is_empty() && launch.journal.entries().is_empty();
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
                    cause.unwrap_or(
                        "it was deleted, or written to a sandbox's private folder".into()
                    )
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
                let report = CaptureFile::open(&kept)
                    .and_then(|file| Ok(self.selection.apply_to(file)?.index()?.report));
                let is_on_target = report
                    .as_ref()
                    .map_or(Ok(()), |report| target.check(report));
                if report.is_err() || is_on_target.is_err() {
                    fs::rename(&kept, &capture)?;
                }
                is_on_target?;
                report.map_err(|error| {
                    format!(
                        "left a capture that cannot be used ({})",
                        error.root_cause()
                    )
                })
            }
        };
        Ok(Ran {
            report,
            log,
            note,
            has_missed_layer,
        })
    }

    /// Nothing that the program started is left running.
    fn await_end(&self, launch: &mut Launch) -> Result<End> {
        let mut job = launch.start(Job::start)?;
        let started = Instant::now();
        let mut first_exit = None;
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
            if let Some(status) = job.status()?
                && (first_exit.is_none() || poll == 0)
            {
                let exited = *first_exit.get_or_insert_with(Instant::now);
                if let Some(end) = end_after_exit(&mut job, &mut launch.journal, status, exited) {
                    return Ok(end);
                }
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

/// A script may return while its program runs on, as with `setsid`. The run then lasts as long as
/// that program, and fails if it does.
fn end_after_exit(
    job: &mut Job,
    journal: &mut Journal,
    status: ExitStatus,
    exited: Instant,
) -> Option<End> {
    if !status.success() {
        return Some(End::Exited(status));
    }
    let left = job.survivor();
    let entries = journal.entries();
    if let Some(name) = left {
        if entries.iter().any(|it| platform::runs_with_layer(it.pid)) {
            return None;
        }
        if !journal.history().has(Milestone::File) {
            return (exited.elapsed() > START_TIMEOUT).then_some(End::LeftIdle(name));
        }
    }
    let captures = journal.history().captures.values();
    let mut statuses = captures.filter_map(|it| job.status_of_child(it.pid));
    Some(End::Exited(
        statuses.find(|it| !it.success()).unwrap_or(status),
    ))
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
