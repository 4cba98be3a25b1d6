//! Gives a capture what the variants of `tickline try` have written and drawn.

use crate::capture::Lease;
use crate::submit::Pending;
use crate::twins::Trial;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use tickline_capture::model::{Code, TrialResult};
use tickline_capture::write::Records;

#[derive(Default)]
pub struct TrialResults {
    /// By the turn, how many pictures there have been.
    pictures: HashMap<u64, u32>,
    /// The hashes of the texels that have been written.
    written: HashSet<u64>,
}

impl TrialResults {
    /// # Safety
    /// The batch has finished, and the device is live and not lost.
    pub unsafe fn write(&mut self, trial: &Trial, pending: &Pending, lease: &Lease) {
        let mut records = Records::default();
        for check in pending.final_copies.iter().flat_map(|it| &it.checks) {
            // SAFETY: the caller vouches for the batch, which has claimed its checks.
            unsafe { check.results() }
                .iter()
                .for_each(|it| records.trial_result(it));
        }
        let mut logs = Vec::new();
        pending
            .executions
            .iter()
            .for_each(|it| it.recording.for_each_trial_log(&mut |log| logs.push(log)));
        for log in logs {
            if log.has_turns && log.has_run.swap(true, Ordering::Relaxed) {
                trial.note_fixed_turns();
            }
            for (turn, shot) in log
                .pictures
                .iter()
                .flat_map(|(turn, shots)| shots.iter().map(move |it| (turn, it)))
            {
                // SAFETY: the caller vouches for the batch and the device.
                let (picture, texels) = unsafe { shot.develop() };
                if let Some((hash, bytes)) = texels.filter(|it| self.written.insert(it.0)) {
                    records.code(Code {
                        hash,
                        bytes: &bytes,
                    });
                    lease.write(records.take_definitions());
                }
                let earlier = self.pictures.entry(turn.number).or_default();
                records.trial_result(&TrialResult::Drawn {
                    variant: log.variants[0].all[turn.variant].index,
                    series: turn.series.unwrap_or_default(),
                    position: std::mem::replace(earlier, *earlier + 1),
                    picture,
                });
            }
        }
        if !records.is_empty() {
            lease.write(records.take_definitions());
        }
    }
}
