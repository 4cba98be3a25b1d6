//! Stays behind for the processes that outlive the launched program, as a launcher's game or a
//! daemon does.
//!
//! `run` has to return when its program does, so this is a process of its own. It serves the keys,
//! keeps the rings, and in the end says what `run` would have said.

use super::{Journal, NOTHING_CAPTURED, Outcome, RingMirrors, programs, tell_if_no_ring_was_saved};
use crate::platform;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, SystemTime};
use tickline_control::journal::{self, RingState};
use tickline_control::settings::Settings;

const PERIOD: Duration = Duration::from_millis(200);
const SHORT_PERIOD: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Arguments {
    journal: PathBuf,
    /// The id of the `run` that has returned
    launcher: u32,
    /// How many entries of the journal `run` has spoken of
    told: usize,
    /// Where captures go
    output: PathBuf,
    #[arg(allow_hyphen_values = true)]
    program: OsString,
}

/// `settings` are those that were given as flags, as variables.
pub fn start(
    journal: Journal,
    told: usize,
    outcome: &Outcome<'_>,
    settings: Vec<(String, OsString)>,
) -> Result<()> {
    let (path, pipe) = journal.hand_over()?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("follow")
        .arg(path)
        .arg(std::process::id().to_string())
        .arg(told.to_string())
        .arg(outcome.output)
        .arg(outcome.program);
    platform::detach(
        command
            .envs(settings)
            .env_remove(journal::VARIABLE)
            .stdin(pipe),
    );
    command
        .spawn()
        .map(drop)
        .context("cannot follow the processes that are left")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut journal = Journal::open(arguments.journal.clone())?;
    let started = SystemTime::now();
    let mut settings = Settings::new();
    settings.apply_environment()?;
    programs::steer_by_keys(arguments.launcher, settings.keys);
    let mut mirrors = RingMirrors::new(arguments.launcher, None, &settings, &arguments.output);
    let mut journal_bytes = journal.drain();
    let had_live_ring = !journal.history().rings_in(RingState::Recording).is_empty();
    loop {
        let survivors = journal.survivors();
        // A program may overwrite its environment to change its title, but it still answers.
        if survivors.is_empty() && programs::launched_by(arguments.launcher).is_empty() {
            break;
        }
        loop {
            std::thread::sleep(if mirrors.is_waiting() {
                SHORT_PERIOD
            } else {
                PERIOD
            });
            if std::mem::replace(&mut journal_bytes, journal.drain()) != journal_bytes {
                journal.name_closed_captures();
            }
            mirrors.poll(&mut journal);
            if !survivors.iter().any(platform::Process::is_running) {
                break;
            }
        }
    }
    mirrors.finish(&mut journal, None);
    journal.name_finished_captures();
    let entries = journal.entries();
    if had_live_ring || entries.len() > arguments.told {
        tell_if_no_ring_was_saved(journal.history());
    }
    if entries.len() == arguments.told && arguments.told > 0 {
        return Ok(());
    }
    Outcome {
        program: &arguments.program,
        settings: &settings,
        output: &arguments.output,
        started,
        status: ExitStatus::default(),
    }
    .tell(&entries, NOTHING_CAPTURED);
    Ok(())
}
