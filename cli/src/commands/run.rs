//! `tickline run`.

use crate::changes::replacements;
use crate::flags::settings::SettingFlags;
use crate::launch::bypass;
use crate::launch::{
    Journal, Launch, NOTHING_CAPTURED, Outcome, RingMirrors, follower, programs, status_line,
    tell_if_no_ring_was_saved,
};
use crate::output::{new_file, text};
use crate::platform;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::SystemTime;
use tickline_control::journal::{FOLDER_VARIABLE, Milestone};
use tickline_control::settings::{Replacement, Settings, names_a_folder, warning_of_ending};

pub fn run(
    flags: &SettingFlags,
    replace: &[String],
    command_line: &[OsString],
) -> Result<ExitCode> {
    let mut settings = flags.resolve()?;
    let of_variable = [Replacement::join(&settings.replace)
        .to_string_lossy()
        .into_owned()];
    settings.replace = replacements::checked(
        if replace.is_empty() {
            &of_variable
        } else {
            replace
        },
        command_line,
    )?;
    let output = checked_output(&settings)?;
    let mut launch = Launch::of(command_line, flags)?;
    launch.command.env(
        if settings.output.is_some() {
            "TICKLINE_OUTPUT"
        } else {
            FOLDER_VARIABLE
        },
        &output,
    );
    if !settings.replace.is_empty() {
        launch
            .command
            .env(replacements::VARIABLE, Replacement::join(&settings.replace));
    }

    if let Some(warning) = settings.output.as_deref().and_then(warning_of_ending) {
        text::say(&warning);
    }

    let supervisor = platform::Supervisor::new()?;
    let started = SystemTime::now();
    let mut child = launch.start(Command::spawn)?;
    let probe = bypass::start_probe(launch.journal.path());
    programs::steer_by_keys(std::process::id(), settings.keys);
    let mut mirrors = RingMirrors::new(std::process::id(), Some(child.id()), &settings, &output);
    let status =
        status_line::show_during(&mut launch.journal, &mut mirrors, settings.keys, || {
            supervisor.wait(&mut child)
        })?;
    drop(probe);
    mirrors.finish(&mut launch.journal, Some(status));
    let outcome = Outcome {
        program: &command_line[0],
        settings: &settings,
        output: &output,
        started,
        status,
    };
    launch.journal.name_finished_captures();
    let failures = replacements::failures(&settings.replace, &launch.journal.history().events);
    if !failures.is_empty() && launch.journal.survivors().is_empty() {
        failures
            .iter()
            .filter(|it| !it.is_known_to_user)
            .for_each(|it| text::say(&it.text));
    }
    tell_if_no_ring_was_saved(launch.journal.history());
    conclude(launch.journal, &outcome, flags);
    Ok(platform::exit_code(status))
}

/// While some process of the launch runs on, it is too early to say that nothing was captured.
fn conclude(mut journal: Journal, outcome: &Outcome<'_>, flags: &SettingFlags) {
    let mut survivors = Vec::from_iter(
        journal
            .survivors()
            .into_iter()
            .map(|process| (process.pid, process.name)),
    );
    let entries = journal.entries();
    // A program may overwrite its environment to change its title, but it still answers.
    if survivors.is_empty()
        && entries
            .iter()
            .any(|entry| entry.milestone == Milestone::Device)
    {
        let answering = programs::launched_by(std::process::id()).into_iter();
        survivors.extend(answering.map(|(_, status)| (status.pid, status.program)));
    }
    let Some((pid, name)) = survivors.first() else {
        return outcome.tell(&entries, NOTHING_CAPTURED);
    };
    // The survivor may be no more than Wine's server, and the follower may have no standard error.
    if !entries.is_empty() {
        outcome.tell(&entries, "there is no capture so far");
    }
    if !outcome.has_capture(&entries) {
        let others = match survivors.len() as u64 - 1 {
            0 => String::new(),
            more => format!(
                " and {}",
                text::counted(more, "other process", "other processes")
            ),
        };
        let key = outcome
            .settings
            .keys
            .start
            .map_or(String::new(), |key| format!("{key} and "));
        text::say(&format!(
            "the program has ended, but left {name} ({pid}){others} running. Profiling goes on there, with {key}`tickline ctl`, \
             and writes to {}",
            outcome.output.display()
        ));
    }
    if let Err(error) = follower::start(journal, entries.len(), outcome, flags.variables()) {
        text::say(&format!("{error:#}"));
    }
}

/// Absolute, since the program may change its working folder.
fn checked_output(settings: &Settings) -> Result<PathBuf> {
    let output = settings.output.clone().unwrap_or_else(|| ".".into());
    let is_folder = names_a_folder(&output);
    if is_folder {
        std::fs::create_dir_all(&output)
            .with_context(|| format!("cannot create the folder {}", output.display()))?;
    } else {
        new_file::ensure_name_is_free(&output)?;
    }
    new_file::scratch_file_in(if is_folder {
        &output
    } else {
        new_file::folder_of(&output)
    })?;
    Ok(std::path::absolute(output)?)
}
