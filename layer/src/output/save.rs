//! One file that a ring is being saved to.

use super::Origin;
use super::file::Appended;
use super::open_capture::OpenCapture;
use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tickline_capture::model::{Trigger, TriggerCause};
use tickline_capture::ring::{Entry, SAVED, Window};
use tickline_capture::write::Records;

/// The results of the last frames take this long to arrive.
const SETTLING_NS: u64 = 250_000_000;
/// A flush writes this much more than has come in since the last, so that a large ring neither takes
/// a core nor floods the disk.
const BYTES_PER_FLUSH: u64 = 4 << 20;
/// Later triggers can prolong a file by at most this many times the ring's own length.
const LONGEST_IN_RINGS: u64 = 2;
const MOST_RECORDED_TRIGGERS: u64 = 100;

pub struct Save {
    pub output: OpenCapture,
    /// Its entries are those that have yet to be written.
    window: Window,
    pub first_trigger: Trigger,
    pub triggers: u64,
    /// If hangs are the only reason for the file, these are the ids of those that have not ended.
    pub only_hangs: Option<BTreeSet<u32>>,
    /// It takes new entries until the first of these times, which is never put off past the second.
    ends_ns: u64,
    latest_end_ns: u64,
    after_ns: u64,
    new_bytes: u64,
    pub most_bytes: u64,
    pub is_full: bool,
}

impl Save {
    pub fn begin(
        origin: Origin,
        window: Window,
        trigger: Trigger,
        most_bytes: u64,
    ) -> io::Result<Self> {
        let after_ns = origin.settings.after.as_nanos() as u64 + SETTLING_NS;
        let ring_ns = origin.settings.ring.unwrap_or_default().as_nanos() as u64;
        Ok(Self {
            output: OpenCapture::create(origin, SystemTime::now(), &window.process)?,
            window,
            triggers: 0,
            only_hangs: Some(BTreeSet::new()),
            ends_ns: u64::MAX,
            latest_end_ns: trigger.time_ns + after_ns + LONGEST_IN_RINGS * ring_ns,
            first_trigger: trigger,
            after_ns,
            new_bytes: 0,
            most_bytes,
            is_full: false,
        })
    }

    /// Whether it can hold that trigger, with all that is to follow it.
    pub fn can_share_with(&self, trigger: &Trigger) -> bool {
        self.is_taking(trigger.time_ns) && trigger.time_ns + self.after_ns <= self.latest_end_ns
    }

    pub fn is_taking(&self, now_ns: u64) -> bool {
        now_ns < self.ends_ns && !self.is_full
    }

    /// The record goes ahead of what is waiting, so that even a cut file says why it exists.
    pub fn add_trigger(&mut self, trigger: &Trigger) -> io::Result<()> {
        self.triggers += 1;
        match &mut self.only_hangs {
            Some(hangs) if trigger.cause == TriggerCause::Hang => hangs.extend(trigger.hang),
            _ => self.only_hangs = None,
        }
        // A program seldom lives long after losing its device.
        self.ends_ns = match trigger.cause {
            TriggerCause::DeviceLost => 0,
            _ => trigger.time_ns + self.after_ns,
        };
        if self.triggers > MOST_RECORDED_TRIGGERS {
            return Ok(());
        }
        let mut records = Records::default();
        records.trigger(trigger);
        self.output.file.open_on_this_thread()?;
        self.output
            .write(&records.take_chunk(), self.most_bytes)
            .map(drop)
    }

    pub fn add(&mut self, entry: Arc<Entry>) {
        self.new_bytes += entry.bytes();
        self.window.entries.push_back(entry);
    }

    /// From here on it takes nothing new, and the next flush finishes it.
    pub fn end_now(&mut self) {
        self.ends_ns = 0;
    }

    /// Returns whether the file is now complete.
    pub fn write_some(&mut self, now_ns: u64) -> io::Result<bool> {
        self.output.file.open_on_this_thread()?;
        let mut quota = match self.ends_ns {
            0 => u64::MAX,
            _ => BYTES_PER_FLUSH + std::mem::take(&mut self.new_bytes),
        };
        while quota > 0
            && !self.is_full
            && let Some(entry) = self.window.entries.pop_front()
        {
            quota = quota.saturating_sub(entry.bytes());
            if let Some(chunk) = self.window.cutter.chunk_for(&entry) {
                self.is_full = self.output.write(&chunk, self.most_bytes)? == Appended::NoRoom;
            }
        }
        let is_done = self.is_full || !self.is_taking(now_ns) && self.window.entries.is_empty();
        if is_done {
            self.output
                .close(SAVED, self.window.cutter.losses(), true)?;
            self.output.file.close_on_this_thread();
        }
        Ok(is_done)
    }

    /// Whether it shows what is likely to end the program.
    pub fn holds_failure(&self) -> bool {
        self.only_hangs.is_some() || self.first_trigger.cause == TriggerCause::DeviceLost
    }

    /// Completes "saved, because…".
    pub fn reason(&self) -> String {
        let Trigger {
            frame, length_ns, ..
        } = self.first_trigger;
        let length = Duration::from_nanos(length_ns.unwrap_or(0));
        let first = match self.first_trigger.cause {
            TriggerCause::Frame => format!("frame {frame} took {length:.1?}"),
            TriggerCause::Iteration => {
                format!("the iteration from frame {frame} took {length:.1?}")
            }
            TriggerCause::Program => "the program asked for it".into(),
            TriggerCause::DeviceLost => "the device was lost".into(),
            TriggerCause::Hang => "the work has hung".into(),
            _ => "it was asked for".into(),
        };
        match self.triggers {
            0 | 1 => first,
            all => format!("{first} (the first of {all} triggers)"),
        }
    }
}
