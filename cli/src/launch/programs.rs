//! The programs of one launch that can be steered.

use crate::platform;
use std::time::Duration;
use tickline_control::journal::LAUNCHER_VARIABLE;
use tickline_control::platform::{Endpoint, endpoints};
use tickline_control::settings::Keys;
use tickline_control::socket::{Request, Status};

/// Nobody has asked for these questions, so a suspended program must not hold them up for long.
pub const GLANCE: Duration = Duration::from_millis(300);

/// This needs no answer from the program, but fails for one that has overwritten its environment.
pub fn launcher_by_environment(endpoint: &Endpoint) -> Option<u32> {
    platform::variable_of(endpoint.pid, LAUNCHER_VARIABLE)?
        .to_str()?
        .parse()
        .ok()
}

/// Returns those that descend from the `tickline` with that id.
pub fn launched_by(launcher: u32) -> Vec<(Endpoint, Status)> {
    let may_be_ours =
        |endpoint: &Endpoint| launcher_by_environment(endpoint).is_none_or(|own| own == launcher);
    let with_status = |endpoint: Endpoint| {
        Some((
            endpoint.clone(),
            endpoint.ask_within(Request::Status, GLANCE).ok()?,
        ))
    };
    let answering = endpoints()
        .into_iter()
        .filter(may_be_ours)
        .filter_map(with_status);
    answering
        .filter(|(_, status)| status.launcher == Some(launcher))
        .collect()
}

/// From here on, those keys steer whichever of the programs has the keyboard.
pub fn steer_by_keys(launcher: u32, keys: Keys) {
    let chords = Vec::from_iter(keys.start.into_iter().chain(keys.stop));
    if chords.is_empty() {
        return;
    }
    platform::listen_for_hotkeys(chords, move |chord, window_pid| {
        for endpoint in endpoints()
            .into_iter()
            .filter(|endpoint| endpoint.pid == window_pid)
        {
            let status = endpoint.ask(Request::Status).ok();
            let Some(status) = status.filter(|status| status.launcher == Some(launcher)) else {
                continue;
            };
            let request = if keys.start != Some(chord) {
                Request::Stop
            } else if keys.stop == Some(chord) || status.ring.is_some() {
                Request::Toggle
            } else {
                Request::Start
            };
            let _ = endpoint.ask(request);
        }
    });
}
