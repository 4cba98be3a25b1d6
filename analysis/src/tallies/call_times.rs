//! The distribution of a row's single calls, which the ledger's sums cannot give.

use super::distribution::Distribution;
use crate::report::Percentiles;

/// The batches of this many frames may come interleaved.
const RECENT_FRAMES: usize = 4;

#[derive(Clone, Default)]
pub struct CallTimes {
    after_startup: Times,
    at_startup: Box<Times>,
    /// The latest frames in which it was timed, each with its time so far.
    recent: [Option<(u64, u64)>; RECENT_FRAMES],
    pub timed_frames: u64,
}

#[derive(Clone, Default)]
struct Times {
    distribution: Distribution,
    longest_ns: u64,
    longest_frame: u64,
}

impl CallTimes {
    /// Returns the row's time in that frame so far.
    #[inline(always)]
    pub fn add_to_frame(&mut self, frame: u64, ns: u64) -> u64 {
        match &mut self.recent[frame as usize % RECENT_FRAMES] {
            Some((known, sum_ns)) if *known == frame => {
                *sum_ns = sum_ns.saturating_add(ns);
                *sum_ns
            }
            slot => {
                *slot = Some((frame, ns));
                self.timed_frames += 1;
                ns
            }
        }
    }

    #[inline(always)]
    pub fn add_call(&mut self, frame: u64, ns: u64) {
        let times = if frame == 0 {
            &mut *self.at_startup
        } else {
            &mut self.after_startup
        };
        times.distribution.add(ns);
        if ns >= times.longest_ns {
            times.longest_ns = ns;
            times.longest_frame = frame;
        }
    }

    /// Returns them with the frame of the longest call. Start-up is left out, unless it is all
    /// there is.
    pub fn percentiles(&self) -> Option<(Percentiles, u64)> {
        let of = |times: &Times| Some((times.distribution.percentiles()?, times.longest_frame));
        of(&self.after_startup).or_else(|| of(&self.at_startup))
    }
}
