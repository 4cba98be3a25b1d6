//! Tells whether a followed capture is still alive, and if not, why.

use serde::Serialize;
use std::time::Duration;
use tickline_capture::read::Ending;

/// A running capture is written to several times a second.
pub const SILENCE: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Standing {
    /// This is the word on the page's badge.
    state: &'static str,
    notice: Option<String>,
}

impl Standing {
    /// `trouble` is why the file could not be read at the latest try.
    pub fn of(ending: &Ending, trouble: Option<&str>, is_alive: impl FnOnce() -> bool) -> Self {
        let (state, notice) = match (ending, trouble) {
            (_, Some(cause)) => ("unreadable", Some(format!("{cause}. The page shows what had been read."))),
            (Ending::Complete, None) => ("complete", None),
            (Ending::Damaged { offset, cause }, None) => ("damaged", Some(format!("The capture is damaged at byte {offset} ({cause}), so nothing more can be read."))),
            (Ending::Cut, None) if is_alive() => ("live", None),
            (Ending::Cut, None) => ("ended", Some("The program ended abnormally, or this copy was cut short: the capture is not closed, and no process is writing it.".into())),
        };
        Self { state, notice }
    }
}
