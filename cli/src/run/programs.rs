//! The programs of one launch that can be steered.

use tickline_control::platform::{Endpoint, endpoints};
use tickline_control::socket::{Request, Status};

/// Returns those that descend from the `tickline` with that id.
pub fn launched_by(launcher: u32) -> Vec<(Endpoint, Status)> {
    let with_status =
        |endpoint: Endpoint| Some((endpoint.clone(), endpoint.ask(Request::Status).ok()?));
    endpoints()
        .into_iter()
        .filter_map(with_status)
        .filter(|(_, status)| status.launcher == Some(launcher))
        .collect()
}

/// From here on, F9 and F10 steer whichever of those programs has the keyboard.
pub fn steer_by_keys(launcher: u32) {
    crate::platform::listen_for_hotkeys(move |request, window_pid| {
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
