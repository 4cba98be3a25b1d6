//! Tells when a frame or an iteration has taken long enough for the ring to be saved.

use std::collections::VecDeque;
use tickline_capture::model::{Frame, FrameEnd, Trigger, TriggerCause};
use tickline_control::settings::Threshold;

/// Pipelines are compiled and caches filled in the first few.
const STARTUP_PERIODS: u64 = 5;
/// The program may wait for work with twins in this many periods, counting the one that submits it.
const SLOWED_PERIODS: u32 = 4;
const REMEMBERED_PERIODS: usize = 64;
const FEWEST_TO_JUDGE_BY: usize = 8;
/// The scheduler alone can multiply a very short frame.
const LEAST_EXCESS_NS: u64 = 4_000_000;
/// A program that has not waited for the GPU in this many submits is judged by single submits.
const MOST_SUBMITS_PER_ITERATION: u64 = 1024;

/// A period is a frame. Where frames are only submits, it is an iteration: it begins with the first
/// submit after the program has waited for the GPU.
pub struct HitchDetector {
    threshold: Threshold,
    are_submits: bool,
    periods: u64,
    recent_ns: VecDeque<u64>,
    /// These are the first frame of the current period, and its start.
    period: Option<(u64, u64)>,
    submits_since_wait: u64,
    slowed_periods_left: u32,
}

impl HitchDetector {
    pub fn new(threshold: Threshold) -> Self {
        Self {
            threshold,
            are_submits: false,
            periods: 0,
            recent_ns: VecDeque::new(),
            period: None,
            submits_since_wait: 0,
            slowed_periods_left: 0,
        }
    }

    /// Twins are slow, and that is no hitch of the program's.
    pub fn note_twins(&mut self) {
        self.slowed_periods_left = SLOWED_PERIODS;
    }

    /// `has_waited` says that the program has waited for the GPU during that frame.
    pub fn note_end(&mut self, frame: Frame, has_waited: bool) -> Option<Trigger> {
        let is_submit = frame.ended_by == FrameEnd::Submit;
        if is_submit != self.are_submits {
            *self = Self {
                are_submits: is_submit,
                ..Self::new(self.threshold)
            };
        }
        let (first, start_ns) = *self.period.get_or_insert((frame.index, frame.start_ns));
        self.submits_since_wait = if has_waited {
            0
        } else {
            self.submits_since_wait + 1
        };
        if is_submit && (1..MOST_SUBMITS_PER_ITERATION).contains(&self.submits_since_wait) {
            return None;
        }
        self.period = None;
        // The submits that led to giving up on waits are no iteration.
        if is_submit && self.submits_since_wait == MOST_SUBMITS_PER_ITERATION {
            return None;
        }
        let length_ns = frame.end_ns.saturating_sub(start_ns);
        let limit_ns = self.add_period(length_ns)?;
        Some(Trigger {
            cause: if first == frame.index {
                TriggerCause::Frame
            } else {
                TriggerCause::Iteration
            },
            time_ns: frame.end_ns,
            frame: first,
            length_ns: Some(length_ns),
            limit_ns: Some(limit_ns),
            ..Trigger::default()
        })
    }

    /// Returns the limit that it has reached, if any.
    fn add_period(&mut self, length_ns: u64) -> Option<u64> {
        self.periods += 1;
        let is_slowed = self.slowed_periods_left > 0;
        self.slowed_periods_left -= u32::from(is_slowed);
        if self.periods <= STARTUP_PERIODS || is_slowed {
            return None;
        }
        let limit_ns = match self.threshold {
            Threshold::Time(time) => Some(time.as_nanos() as u64),
            Threshold::Factor(factor) => self.limit_for(factor, length_ns),
        };
        if self.recent_ns.len() == REMEMBERED_PERIODS {
            self.recent_ns.pop_front();
        }
        self.recent_ns.push_back(length_ns);
        limit_ns.filter(|&limit_ns| length_ns >= limit_ns)
    }

    /// The usual length is one of the longer ones, so that a rhythm of short and long is no
    /// trigger.
    fn limit_for(&self, factor: f64, length_ns: u64) -> Option<u64> {
        let known = self.recent_ns.len();
        if known < FEWEST_TO_JUDGE_BY || length_ns < LEAST_EXCESS_NS {
            return None;
        }
        let mut lengths_ns = [0; REMEMBERED_PERIODS];
        let lengths_ns = &mut lengths_ns[..known];
        lengths_ns
            .iter_mut()
            .zip(&self.recent_ns)
            .for_each(|(copy, &ns)| *copy = ns);
        lengths_ns.sort_unstable_by(|one, other| other.cmp(one));
        let rare_ns = lengths_ns[known / 16];
        let usual_ns = if self.are_submits || are_in_bursts(lengths_ns, rare_ns) {
            rare_ns
        } else {
            lengths_ns[known / 4]
        };
        Some(((usual_ns as f64 * factor) as u64).max(usual_ns + LEAST_EXCESS_NS))
    }
}

/// With frame generation, several presents come back to back after each rendered frame. The gaps
/// between such bursts, of about that length, then take most of the time.
fn are_in_bursts(lengths_ns: &[u64], gap_ns: u64) -> bool {
    let quick = lengths_ns.iter().filter(|&&ns| ns < gap_ns / 4);
    let gaps = (lengths_ns.len() - quick.clone().count()) as u64;
    2 * quick.sum::<u64>() < gaps.saturating_mul(gap_ns)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    /// Each frame is a length in milliseconds, which is negative if the program waited in it.
    fn triggers(
        threshold: Threshold,
        ended_by: FrameEnd,
        lengths: &[&[i64]],
    ) -> Vec<(TriggerCause, u64, u64)> {
        let mut detector = HitchDetector::new(threshold);
        let mut end_ns = 0;
        let frames = (0..).zip(lengths.concat()).filter_map(|(index, ms)| {
            let start_ns = end_ns;
            end_ns += ms.unsigned_abs() * 1_000_000;
            detector.note_end(
                Frame {
                    index,
                    start_ns,
                    end_ns,
                    ended_by,
                },
                ms < 0,
            )
        });
        Vec::from_iter(frames.map(|it| (it.cause, it.frame, it.length_ns.unwrap() / 1_000_000)))
    }

    const FIFTY_MS: Threshold = Threshold::Time(Duration::from_millis(50));
    const THRICE: Threshold = Threshold::Factor(3.0);

    #[test]
    fn start_up_does_not_count() {
        for threshold in [FIFTY_MS, THRICE] {
            let found = triggers(
                threshold,
                FrameEnd::Present,
                &[&[900, 300, 80], &[16; 17], &[47, 50, 16]],
            );
            assert_eq!(found, [(TriggerCause::Frame, 21, 50)]);
        }
    }

    #[test]
    fn neither_a_rhythm_nor_jitter_is_a_trigger() {
        assert_eq!(
            triggers(THRICE, FrameEnd::Present, &[&[2, 28].repeat(50)]),
            []
        );
        assert_eq!(triggers(THRICE, FrameEnd::Present, &[&[1; 50], &[4]]), []);
    }

    #[test]
    fn a_burst_of_presents_is_one_frame() {
        for presents in 2..=8 {
            let mut burst = vec![1; presents];
            burst[0] = 50;
            let usual = burst.repeat(30);
            let found = triggers(THRICE, FrameEnd::Present, &[&usual, &[200], &usual]);
            assert_eq!(found, [(TriggerCause::Frame, usual.len() as u64, 200)]);
        }
    }

    #[test]
    fn submits_are_judged_by_iteration() {
        let usual = [1, 1, -20].repeat(20);
        let found = triggers(THRICE, FrameEnd::Submit, &[&usual, &[1, 30, -40], &usual]);
        assert_eq!(found, [(TriggerCause::Iteration, 60, 71)]);
    }

    #[test]
    fn submits_stand_alone_where_nothing_waits() {
        let found = triggers(FIFTY_MS, FrameEnd::Submit, &[&[1; 2000], &[60]]);
        assert_eq!(found, [(TriggerCause::Frame, 2000, 60)]);
    }
}
