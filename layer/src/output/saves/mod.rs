//! Decides which file each of a ring's triggers goes to, and sees those files through.

#[cfg(test)]
mod tests;

use super::hang_backoff::HangBackoff;
use super::save::Save;
use super::{Origin, SaveQuota};
use crate::messages::say;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tickline_capture::model::{Hang, Trigger, TriggerCause};
use tickline_capture::ring::{Entry, Window};
use tickline_control::journal::Event;

pub struct Saves {
    origin: Origin,
    quota: &'static SaveQuota,
    open: Option<Save>,
    /// These have had the ring saved, and have not ended.
    hangs: Vec<KnownHang>,
    backoff: HangBackoff,
}

struct KnownHang {
    id: u32,
    /// This is the finished file that has no other reason than hangs, with its size.
    file: Option<(PathBuf, u64)>,
}

impl Saves {
    pub fn new(origin: Origin, quota: &'static SaveQuota) -> Self {
        Self {
            origin,
            quota,
            open: None,
            hangs: Vec::new(),
            backoff: HangBackoff::new(origin.settings.hang_time),
        }
    }

    pub fn add(&mut self, entry: &Arc<Entry>, now_ns: u64) {
        if let Some(save) = self.open.as_mut().filter(|save| save.is_taking(now_ns)) {
            save.add(entry.clone());
        }
    }

    /// `window` cuts the ring to so many bytes, which the named setting allows.
    pub fn note_trigger(
        &mut self,
        trigger: Trigger,
        window: impl FnOnce(u64, &str) -> Option<Window>,
    ) {
        if !self
            .open
            .as_ref()
            .is_some_and(|save| save.can_share_with(&trigger))
        {
            // The limits are computed from finished files.
            self.finish();
            match self.begin(&trigger, window) {
                Ok(save) => self.open = Some(save),
                Err(cause) => return self.quota.refuse(1, &cause),
            }
        }
        let Some(mut save) = self.open.take() else {
            return;
        };
        match save.add_trigger(&trigger) {
            Ok(()) => self.open = Some(save),
            Err(error) => self.give_up(save, &error),
        }
    }

    fn begin(
        &self,
        trigger: &Trigger,
        window: impl FnOnce(u64, &str) -> Option<Window>,
    ) -> Result<Save, String> {
        let left = self
            .quota
            .room_for_new_file(self.origin.settings, trigger.cause)?;
        let (most_bytes, setting) = match self.origin.settings.max_size {
            Some(limit) if limit <= left => (limit, "max_size"),
            _ => (left, "max_saved_size"),
        };
        // A quarter is kept for what follows the trigger.
        let window = window(most_bytes / 4 * 3, setting).ok_or("it holds nothing")?;
        Save::begin(self.origin, window, trigger.clone(), most_bytes)
            .map_err(|error| self.cause_of(&error))
    }

    /// Returns a trigger, if this is the moment at which the hang calls for one.
    pub fn note_hang(&mut self, hang: &Hang) -> Option<Trigger> {
        let lasted_ns = hang.seen_ns.saturating_sub(hang.since_ns);
        if hang.is_over {
            self.backoff.note_end(hang.kind, lasted_ns);
            self.withdraw(hang.id, lasted_ns);
            return None;
        }
        // A lost device is a trigger of its own.
        let is_lost = hang
            .batch
            .as_ref()
            .is_some_and(|batch| batch.is_device_lost);
        let is_known = self.hangs.iter().any(|known| known.id == hang.id);
        if is_lost || is_known || lasted_ns < self.backoff.ns_for(hang.kind) {
            return None;
        }
        self.hangs.push(KnownHang {
            id: hang.id,
            file: None,
        });
        self.quota.count_trigger();
        Some(Trigger {
            cause: TriggerCause::Hang,
            time_ns: hang.seen_ns,
            frame: hang.frame,
            hang: Some(hang.id),
            ..Trigger::default()
        })
    }

    /// Nobody can tell a hang from a long kernel while it lasts, so the file is written to be safe,
    /// and is removed if the work goes on.
    fn withdraw(&mut self, id: u32, lasted_ns: u64) {
        let has_no_reason_left = |save: &mut Save| {
            let hangs = save.only_hangs.as_mut();
            hangs.is_some_and(|hangs| hangs.remove(&id) && hangs.is_empty())
        };
        if let Some(save) = self.open.take_if(has_no_reason_left) {
            self.quota.pass_over(save.triggers, "the work went on");
            save.output.remove();
        }
        let file = self
            .hangs
            .extract_if(.., |it| it.id == id)
            .find_map(|it| it.file);
        // The queues that wait for a long kernel stand still with it, and share its file.
        let is_shared = self.hangs.iter().any(|other| other.file == file);
        if let Some((path, bytes)) = file.filter(|_| !is_shared) {
            self.origin
                .process
                .tell([Event::CaptureRemoved(path.clone())]);
            if std::fs::remove_file(&path).is_ok() {
                let lasted = Duration::from_nanos(lasted_ns);
                say(format_args!(
                    "removed {}, because the hang ended after {lasted:.1?}",
                    path.display()
                ));
            }
            self.quota.take_back_file(&path, bytes);
        }
    }

    pub fn write_some(&mut self, now_ns: u64) {
        if let Some(mut save) = self.open.take() {
            match save.write_some(now_ns) {
                Ok(false) => self.open = Some(save),
                Ok(true) => self.announce(&save),
                Err(error) => self.give_up(save, &error),
            }
        }
    }

    pub fn finish(&mut self) {
        if let Some(save) = &mut self.open {
            save.end_now();
        }
        self.write_some(u64::MAX);
    }

    pub fn close_on_this_thread(&mut self) {
        if let Some(save) = &mut self.open {
            save.output.file.close_on_this_thread();
        }
    }

    fn announce(&mut self, save: &Save) {
        let path = save.output.file.path();
        let bytes = save.output.file.bytes();
        let early = if save.is_full {
            format!(
                ". It ends early, at the {} bytes that --max-size and --max-saved-size leave it",
                save.most_bytes
            )
        } else {
            String::new()
        };
        say(format_args!(
            "saved {}, because {}{early}",
            path.display(),
            save.reason()
        ));
        self.quota.add_file(path, bytes, save.triggers);
        if save.holds_failure() {
            self.origin.process.tell([Event::FailureSaved(path.into())]);
        }
        let is_its_reason = |id| save.only_hangs.as_ref().is_some_and(|it| it.contains(&id));
        for hang in self.hangs.iter_mut().filter(|hang| is_its_reason(hang.id)) {
            hang.file = Some((path.into(), bytes));
        }
    }

    /// On a full disk, half a file would only take the room of the next.
    fn give_up(&self, save: Save, error: &io::Error) {
        self.quota.refuse(save.triggers, &self.cause_of(error));
        save.output.remove();
    }

    /// This leaves out the file's name, so that one cause reads the same each time.
    fn cause_of(&self, error: &io::Error) -> String {
        let folder = super::folder(self.origin.process, self.origin.settings);
        let folder = std::path::absolute(folder.join(".")).unwrap_or(folder);
        format!("cannot write in {}: {}", folder.display(), error.kind())
    }
}
