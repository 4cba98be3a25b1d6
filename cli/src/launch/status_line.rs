//! Keeps up with the journal while the program runs, and shows the capture's state on the terminal.

use super::{Journal, RingMirrors, programs};
use crate::output::text::{bytes, counted};
use std::io::{IsTerminal, Write, stderr};
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tickline_control::platform::Endpoint;
use tickline_control::settings::Keys;
use tickline_control::socket::{Request, State, Status};

const PERIOD: Duration = Duration::from_millis(250);
/// A program may die in its first frames, so its ring has to be found soon after it starts.
const SHORT_PERIOD: Duration = Duration::from_millis(5);
/// Finding the programs takes a walk over all processes, so it is done only after news, or this
/// seldom.
const PERIODS_PER_SEARCH: u32 = 8;
const CLEAR_TO_END: &str = "\x1b[K";

pub fn show_during<T>(
    journal: &mut Journal,
    mirrors: &mut RingMirrors<'_>,
    keys: Keys,
    work: impl FnOnce() -> T,
) -> T {
    // Asking for colours also makes a Windows console obey escape sequences.
    let is_terminal = stderr().is_terminal() && (cfg!(unix) || console::colors_enabled_stderr());
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let mut is_shown = false;
            let mut endpoints = Vec::new();
            let mut journal_bytes = 0;
            for period in (0..PERIODS_PER_SEARCH).cycle() {
                let has_ended = |wait| ended.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
                if watch_for_a_period(journal, mirrors, has_ended).is_break() {
                    break;
                }
                let has_news =
                    std::mem::replace(&mut journal_bytes, journal.drain()) != journal_bytes;
                if has_news {
                    journal.name_closed_captures();
                }
                if is_terminal && (has_news || period == 0) {
                    endpoints = programs::launched_by(std::process::id())
                        .into_iter()
                        .map(|(endpoint, _)| endpoint)
                        .collect();
                }
                if let Some(line) = line(&endpoints, keys) {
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

/// `has_ended` waits for at most that long, and says whether the program has ended.
fn watch_for_a_period(
    journal: &mut Journal,
    mirrors: &mut RingMirrors<'_>,
    has_ended: impl Fn(Duration) -> bool,
) -> ControlFlow<()> {
    let started = Instant::now();
    while let Some(rest) = PERIOD.checked_sub(started.elapsed()) {
        let wait = if mirrors.is_waiting() {
            SHORT_PERIOD
        } else {
            rest
        };
        if has_ended(wait) {
            return ControlFlow::Break(());
        }
        mirrors.poll(journal);
    }
    ControlFlow::Continue(())
}

/// It shows the process that has captured the most.
fn line(endpoints: &[Endpoint], keys: Keys) -> Option<String> {
    let statuses = endpoints
        .iter()
        .filter_map(|endpoint| endpoint.ask_within(Request::Status, programs::GLANCE).ok());
    let status = statuses.max_by_key(|status| status.bytes)?;
    let (key, action) = match status.state {
        State::Starting | State::Capturing if status.ring.is_some() => (keys.start, "saves"),
        State::Starting | State::Capturing => (keys.stop, "stops"),
        _ => (keys.start, "starts"),
    };
    let hint = key.map_or(String::new(), |key| format!(" ({key} {action})"));
    Some(format!("tickline: {}{hint}", figures(&status)))
}

pub fn figures(status: &Status) -> String {
    let ring = status.ring.as_ref().map_or(String::new(), |ring| {
        format!(
            " in the ring, {} saved",
            counted(ring.files, "file", "files")
        )
    });
    format!(
        "{}, {}, {}{ring}",
        status.state.name(),
        counted(status.frames, "frame", "frames"),
        bytes(status.bytes)
    )
}
