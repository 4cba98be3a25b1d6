//! Keeps the capture's state on the terminal while the program runs.

use super::Launch;
use crate::ctl;
use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use tickline_control::socket::{self, Request, State};

const PERIOD: Duration = Duration::from_millis(250);
const CLEAR_TO_END: &str = "\x1b[K";

pub fn show_during<T>(launch: &Launch, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let mut is_shown = false;
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                if let Some(line) = line(launch) {
                    // The cursor goes back to the start, so that the program's own output takes the
                    // line over.
                    is_shown = stderr()
                        .write_all(format!("{line}{CLEAR_TO_END}\r").as_bytes())
                        .is_ok();
                }
            }
            if is_shown {
                let _ = stderr().write_all(CLEAR_TO_END.as_bytes());
            }
        });
        let result = work();
        drop(running);
        result
    })
}

/// Of the process that has captured the most.
fn line(launch: &Launch) -> Option<String> {
    let statuses = launch
        .profiled_pids()
        .into_iter()
        .filter_map(|pid| socket::ask(pid, Request::Status).ok());
    let status = statuses.max_by_key(|status| status.bytes)?;
    let hint = if matches!(status.state, State::Starting | State::Capturing) {
        "F10 stops"
    } else {
        "F9 starts"
    };
    Some(format!("tickline: {} ({hint})", ctl::figures(&status)))
}
