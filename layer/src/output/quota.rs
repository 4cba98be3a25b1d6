//! How much a process has saved of its rings, and may still save.

use crate::lock::{Mutex, rank};
use crate::messages::say;
use std::path::{Path, PathBuf};
use tickline_capture::model::TriggerCause;
use tickline_control::settings::Settings;
use tickline_control::socket::{NOTHING_SAVED, RingStatus};

/// A file with less room than this would hold hardly anything.
const LEAST_ROOM: u64 = 16 << 10;

/// Its lock is never held while a file is written, so `tickline ctl` gets an answer at any time.
#[derive(Default)]
pub struct SaveQuota(Mutex<Account, rank::SaveQuota>);

#[derive(Default)]
struct Account {
    status: RingStatus,
    bytes: u64,
    latest_file: Option<PathBuf>,
    has_told_of_no_files: bool,
}

impl SaveQuota {
    pub fn status(&self) -> (RingStatus, Option<PathBuf>) {
        let account = self.0.lock();
        (account.status.clone(), account.latest_file.clone())
    }

    /// Each trigger is counted here, and is later either settled or refused.
    pub fn count_trigger(&self) {
        self.0.lock().status.triggers += 1;
    }

    /// Returns how many bytes a new file may take, or else the limit that forbids one. A hang or a
    /// lost device may be the program's end, so hitches must not crowd it out: it gets one file
    /// beyond the limits.
    pub fn room_for_new_file(
        &self,
        settings: &Settings,
        cause: TriggerCause,
    ) -> Result<u64, String> {
        let account = self.0.lock();
        let files = account.status.files;
        let room = settings.max_saved_size.saturating_sub(account.bytes);
        let is_fatal = matches!(cause, TriggerCause::Hang | TriggerCause::DeviceLost);
        if is_fatal && files <= settings.max_saves && account.bytes <= settings.max_saved_size {
            Ok(settings.max_saved_size)
        } else if files >= settings.max_saves {
            Err(format!(
                "--max-saves {} has been reached",
                settings.max_saves
            ))
        } else if files > 0 && room < LEAST_ROOM {
            Err(format!(
                "--max-saved-size has been reached, with {} bytes",
                account.bytes
            ))
        } else {
            Ok(room)
        }
    }

    /// Returns what to tell the user at the end, once, if there is no file.
    pub fn notice_of_no_files(&self) -> Option<String> {
        let mut account = self.0.lock();
        let is_due = account.status.files == 0
            && !std::mem::replace(&mut account.has_told_of_no_files, true);
        is_due.then(|| NOTHING_SAVED.into())
    }

    pub fn add_file(&self, path: &Path, bytes: u64, triggers: u64) {
        let mut account = self.0.lock();
        account.bytes += bytes;
        account.latest_file = Some(path.into());
        account.status.files += 1;
        account.status.settled_triggers += triggers;
        account.status.refusal = None;
    }

    pub fn take_back_file(&self, path: &Path, bytes: u64) {
        let mut account = self.0.lock();
        account.bytes -= bytes;
        account.status.files -= 1;
        account.latest_file.take_if(|latest| latest == path);
    }

    /// Settles triggers that got no file, and returns whether the cause is new.
    pub fn pass_over(&self, triggers: u64, cause: &str) -> bool {
        let status = &mut self.0.lock().status;
        status.settled_triggers += triggers;
        status.refusal.replace(cause.into()).as_deref() != Some(cause)
    }

    /// The user hears of the same cause only once in a row.
    pub fn refuse(&self, triggers: u64, cause: &str) {
        if self.pass_over(triggers, cause) {
            say(format_args!("the ring was not saved, and goes on: {cause}"));
        }
    }
}
