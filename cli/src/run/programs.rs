//! The programs of one launch that can be steered.

use crate::platform;
use std::time::Duration;
use tickline_control::journal::LAUNCHER_VARIABLE;
use tickline_control::platform::{Endpoint, endpoints};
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

/// From here on, F9 and F10 steer whichever of those programs has the keyboard.
pub fn steer_by_keys(launcher: u32) {
    platform::listen_for_hotkeys(move |request, window_pid| {
        for endpoint in endpoints()
            .into_iter()
            .filter(|endpoint| endpoint.pid == window_pid)
        {
            if endpoint
                .ask(Request::Status)
                .is_ok_and(|status| status.launcher == Some(launcher))
            {
                let _ = endpoint.ask(request);
            }
        }
    });
}
