//! Says why a run left no capture.

use std::collections::BTreeSet;
use std::env;
use std::process::ExitStatus;
use tickline_control::DISABLE_VARIABLE;
use tickline_control::journal::{Entry, Milestone};
use tickline_control::settings::Settings;

/// `None` if there is a capture.
pub fn explain(journal: &[Entry], settings: &Settings, status: ExitStatus) -> Option<String> {
    let cause = match journal.iter().map(|entry| entry.milestone).max() {
        Some(Milestone::File) => return None,
        Some(Milestone::OutputFailed) => "the file could not be written".into(),
        Some(Milestone::BadSetting) => "the program passed a bad setting to the layer".into(),
        Some(Milestone::Submit) if settings.wait => {
            "--wait was on, and nothing started a capture (F9, or `tickline ctl start`)".into()
        }
        Some(Milestone::Submit) if settings.delay.is_some() => {
            "the program recorded and submitted no more work after --delay had passed".into()
        }
        Some(Milestone::Submit) => "the program ended before the file could be opened".into(),
        Some(Milestone::Device) => {
            "the program made a Vulkan device, but submitted no work to it".into()
        }
        Some(Milestone::Instance) => "the program made a Vulkan instance, but no device".into(),
        Some(Milestone::OtherProgram) => {
            let programs = Vec::from_iter(
                journal
                    .iter()
                    .map(|entry| entry.program.as_str())
                    .collect::<BTreeSet<_>>(),
            );
            format!(
                "--only matched none of the programs that used Vulkan: {}",
                programs.join(", ")
            )
        }
        None => why_not_loaded(),
    };
    Some(if status.success() {
        cause
    } else {
        format!("{cause}. The program itself failed ({status})")
    })
}

fn why_not_loaded() -> String {
    match [DISABLE_VARIABLE, "VK_LOADER_LAYERS_DISABLE"].into_iter().find(|variable| env::var_os(variable).is_some()) {
        Some(variable) => format!("{variable} is set, which can keep the layer from loading"),
        None => "the layer was never loaded. The program may not use Vulkan, may be 32-bit, may clear its environment or run \
                 in a sandbox, or may have handed over to a process that was already running. `tickline doctor` checks the loader"
            .into(),
    }
}
