//! Says what a launch has failed to capture, and why. It names only what the journal shows or what
//! it has checked.

use super::history::History;
use super::{bypass, loading};
use crate::layer;
use crate::output::text;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitStatus;
use std::time::SystemTime;
use tickline_control::journal::{Entry, Milestone, RingState};
use tickline_control::settings::Settings;
use tickline_control::socket::NOTHING_SAVED;

pub const NOTHING_CAPTURED: &str = "nothing was captured";

/// A launch whose program has ended.
pub struct Outcome<'a> {
    pub program: &'a OsStr,
    pub settings: &'a Settings,
    /// This is the capture's path, or the folder for it.
    pub output: &'a Path,
    pub started: SystemTime,
    pub status: ExitStatus,
}

fn has(journal: &[Entry], milestone: Milestone) -> bool {
    journal.iter().any(|entry| entry.milestone == milestone)
}

/// The loader searches the user's configuration folder before any that a tool can name.
pub fn other_layer_warning(journal: &[Entry]) -> Option<String> {
    journal.iter().find_map(|entry| {
        let other = &entry.library.as_ref().filter(|library| !layer::is_own(library))?.path;
        Some(format!("{} ran under another Tickline layer, {other}, and not this tool's own. Remove that one's manifest.", entry.program))
    })
}

/// While a ring is still recording, it is too early to say.
pub fn tell_if_no_ring_was_saved(history: &History) {
    if history.has(Milestone::Ring)
        && history.captures.is_empty()
        && history.rings_in(RingState::Recording).is_empty()
    {
        text::say(NOTHING_SAVED);
    }
}

/// Returns a sentence for each process in which the layer failed. Its own message may have gone
/// where nobody looks.
fn failures(journal: &[Entry]) -> Vec<String> {
    let has_reached = |pid: u32, milestone| {
        journal
            .iter()
            .any(|entry| entry.pid == pid && entry.milestone == milestone)
    };
    let failed = journal.iter().filter(|entry| match entry.milestone {
        Milestone::BadSetting | Milestone::NotProfiled | Milestone::OutputFailed => true,
        // A capture says by itself that a fault has ended it, and so does a device that was not
        // profiled.
        Milestone::Fault => {
            !has_reached(entry.pid, Milestone::File)
                && !has_reached(entry.pid, Milestone::NotProfiled)
        }
        _ => false,
    });
    let describe = |entry: &Entry| {
        format!(
            "in {} ({}), {}",
            entry.program,
            entry.pid,
            entry.cause.as_deref().unwrap_or("the layer failed")
        )
    };
    failed.map(describe).collect()
}

impl Outcome<'_> {
    /// `verdict` goes before the cause, if there is no capture.
    pub fn tell(&self, journal: &[Entry], verdict: &str) {
        if let Some(warning) = other_layer_warning(journal) {
            text::say(&warning);
        }
        // A ring that nothing has triggered is meant to write nothing.
        match self
            .why_nothing_was_captured(journal)
            .filter(|_| !has(journal, Milestone::Ring))
        {
            Some(cause) => text::say(&format!("{verdict}: {cause}")),
            None => {
                for failure in failures(journal) {
                    text::say(&format!("some work is in no capture: {failure}"));
                }
            }
        }
    }

    /// A sandbox may let the layer write its capture and yet hide the journal, so this also looks
    /// for the file itself.
    pub fn has_capture(&self, journal: &[Entry]) -> bool {
        let is_new_capture = |entry: std::fs::DirEntry| {
            let is_new = entry
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time >= self.started);
            is_new && entry.path().extension() == Some("tkl".as_ref())
        };
        let is_on_disk = || {
            self.output.is_file()
                || self
                    .output
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .any(is_new_capture)
        };
        has(journal, Milestone::File) || (journal.is_empty() && is_on_disk())
    }

    /// Returns `None` if there is a capture.
    pub fn why_nothing_was_captured(&self, journal: &[Entry]) -> Option<String> {
        if self.has_capture(journal) {
            return None;
        }
        let failures = failures(journal);
        let cause = if !failures.is_empty() {
            failures.join("; ")
        } else if has(journal, Milestone::Submit) {
            self.why_work_was_not_captured(has(journal, Milestone::Started))
        } else if has(journal, Milestone::Device) {
            "the program made a Vulkan device, but submitted no work to it".into()
        } else if has(journal, Milestone::Instance) {
            "the program made a Vulkan instance, but no device".into()
        } else if let Some(entry) = journal
            .iter()
            .find(|it| it.milestone == Milestone::InstanceFailed)
        {
            let result = entry.cause.as_deref().unwrap_or_default();
            let advice = if result == "VK_ERROR_INCOMPATIBLE_DRIVER" {
                format!(
                    ", so no Vulkan driver suits it. {}",
                    layer::DRIVER_ADVICE.trim_end_matches('.')
                )
            } else {
                String::new()
            };
            format!("the program's vkCreateInstance failed with {result}{advice}")
        } else if has(journal, Milestone::OtherProgram) {
            let programs = BTreeSet::from_iter(journal.iter().map(|entry| entry.program.as_str()));
            format!(
                "--only matched none of the programs that used Vulkan: {}",
                Vec::from_iter(programs).join(", ")
            )
        } else if let Some(advice) =
            bypass::advice().filter(|_| has(journal, Milestone::LoaderBypassed))
        {
            format!(
                "the program opened the driver itself, and so bypassed the Vulkan loader and every layer. {advice}"
            )
        } else {
            loading::why_program_did_not_load_it(self.program, !self.status.success())
        };
        Some(if self.status.success() {
            cause
        } else {
            format!("{cause}. The program itself failed ({})", self.status)
        })
    }

    fn why_work_was_not_captured(&self, has_started: bool) -> String {
        let cause = match (has_started, self.settings.wait) {
            _ if self.settings.delay.is_some() => {
                "the program recorded and submitted no more work after --delay had passed"
            }
            (true, true) => "a capture was started, but the program submitted no work while it ran",
            (true, false) => {
                "the program submitted work, but ended before the layer could open the file"
            }
            (false, true) => {
                let key = self
                    .settings
                    .keys
                    .start
                    .map_or(String::new(), |key| format!("{key} or "));
                return format!(
                    "--wait was on, and no capture began ({key}`tickline ctl start` begins one)"
                );
            }
            (false, false) => {
                "no capture began, because the program's own settings for the layer made it wait"
            }
        };
        cause.into()
    }
}
