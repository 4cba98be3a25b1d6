//! The cost of one pipeline, pass or label.

use super::distribution::Distribution;
use crate::report::{Cost, StartupWork};
use crate::units::fraction;
use std::collections::VecDeque;
use tickline_capture::model::{Counter, CounterSums, Reason, Span, Statistics, Submission};

/// Queues finish at their own pace, so batches of a few frames may come interleaved.
const OPEN_FRAMES: usize = 8;

const INVOCATIONS: [Counter; 7] = [
    Counter::VertexShaderInvocations,
    Counter::TessellationEvaluationShaderInvocations,
    Counter::GeometryShaderInvocations,
    Counter::FragmentShaderInvocations,
    Counter::ComputeShaderInvocations,
    Counter::TaskShaderInvocations,
    Counter::MeshShaderInvocations,
];

#[derive(Clone, Default)]
pub struct Tally {
    calls: u64,
    timed_calls: u64,
    counted_calls: u64,
    unsampled_calls: u64,
    total_ns: u64,
    frames: u64,
    highest_frame: u64,
    /// Frames, each with its time so far.
    latest_frame: (u64, u64),
    open_frames: VecDeque<(u64, u64)>,
    after_startup: Times,
    at_startup: Box<Startup>,
    sums: CounterSums,
}

#[derive(Clone, Default)]
struct Times {
    per_call: Distribution,
    per_frame: Distribution,
    /// These are the time and the frame of the longest call.
    worst: (u64, u64),
}

/// Its counts are in the tally's own too.
#[derive(Clone, Default)]
struct Startup {
    times: Times,
    timed_calls: u64,
    counted_calls: u64,
    sums: CounterSums,
}

impl Startup {
    #[cold]
    fn count(&mut self, submission: &Submission, span: &Span, calls: u64) {
        self.timed_calls += span.time.map_or(0, |_| calls);
        if let Some(statistics) = submission.statistics(span) {
            self.counted_calls += calls;
            self.sums.add(statistics);
        }
    }

    fn work(&self) -> Option<StartupWork> {
        let Self {
            timed_calls,
            counted_calls,
            ..
        } = *self;
        let statistics = self.sums.statistics().iter().collect();
        (timed_calls + counted_calls > 0).then_some(StartupWork {
            timed_calls,
            counted_calls,
            statistics,
        })
    }
}

impl Tally {
    /// Returns its time in the span's frame so far, or 0 if the span has no time.
    #[inline]
    pub fn add(&mut self, submission: &Submission, span: &Span) -> u64 {
        let calls = u64::from(span.count.max(1));
        self.calls += calls;
        if submission.batch.frame == 0 {
            self.at_startup.count(submission, span, calls);
        }
        if let Some(statistics) = submission.statistics(span) {
            self.counted_calls += calls;
            self.sums.add(statistics);
        }
        let Ok(time) = span.time else {
            self.unsampled_calls += if span.time == Err(Reason::NotSampled) {
                calls
            } else {
                0
            };
            return 0;
        };
        let (frame, ns) = (submission.batch.frame, time.duration_ns());
        self.timed_calls += calls;
        self.total_ns = self.total_ns.saturating_add(ns);
        let (times, each_ns) = (self.times(frame), if calls == 1 { ns } else { ns / calls });
        times.per_call.add(each_ns);
        if each_ns >= times.worst.0 {
            times.worst = (each_ns, frame);
        }
        if self.latest_frame.0 == frame && self.frames > 0 {
            self.latest_frame.1 = self.latest_frame.1.saturating_add(ns);
        } else {
            self.turn_to(frame, ns);
        }
        self.latest_frame.1
    }

    pub fn add_untimed_call(&mut self) {
        self.calls += 1;
    }

    /// Returns how many shader invocations a call has on average, or 0 if that is not known.
    pub fn invocations_per_call(&self) -> f64 {
        fraction(invocations(self.sums.statistics()), self.counted_calls)
    }

    fn turn_to(&mut self, frame: u64, ns: u64) {
        let may_be_open = frame <= self.highest_frame;
        self.highest_frame = self.highest_frame.max(frame);
        let at = may_be_open
            .then(|| {
                self.open_frames
                    .iter()
                    .rposition(|&(open, _)| open == frame)
            })
            .flatten();
        let earlier = at.and_then(|at| self.open_frames.remove(at));
        if self.open_frames.len() == OPEN_FRAMES
            && let Some((oldest, its_ns)) = self.open_frames.pop_front()
        {
            self.times(oldest).per_frame.add(its_ns);
        }
        if self.frames > 0 {
            self.open_frames.push_back(self.latest_frame);
        }
        self.frames += u64::from(earlier.is_none());
        self.latest_frame = (
            frame,
            earlier.map_or(0, |(_, so_far)| so_far).saturating_add(ns),
        );
    }

    #[inline]
    fn times(&mut self, frame: u64) -> &mut Times {
        if frame == 0 {
            &mut self.at_startup.times
        } else {
            &mut self.after_startup
        }
    }

    /// Returns the frame of the longest call among those that the percentiles are taken over.
    pub fn worst_frame(&self) -> Option<u64> {
        let is_all_startup = self.timed_calls == self.at_startup.timed_calls;
        let times = if is_all_startup {
            &self.at_startup.times
        } else {
            &self.after_startup
        };
        (self.timed_calls > 0).then_some(times.worst.1)
    }

    /// Without its share.
    pub fn cost(&self) -> Cost {
        // Start-up is left out, unless it is all there is.
        let mut per_call = self.after_startup.per_call.percentiles();
        let is_all_startup = per_call.is_none();
        let times = if is_all_startup {
            &self.at_startup.times
        } else {
            &self.after_startup
        };
        per_call = per_call.or_else(|| times.per_call.percentiles());
        let mut per_frame = times.per_frame.clone();
        let open = self
            .open_frames
            .iter()
            .chain((self.frames > 0).then_some(&self.latest_frame));
        let open = open.filter(|&&(frame, _)| (frame == 0) == is_all_startup);
        for &(_, ns) in open {
            per_frame.add(ns);
        }

        let invocations = self.invocations_per_call();
        let is_timed = self.timed_calls > 0;
        Cost {
            calls: self.calls,
            timed_calls: self.timed_calls,
            total_ns: is_timed.then_some(self.total_ns),
            overhead_ns: None,
            estimated_interval_ns: None,
            estimated_total_ns: (is_timed && self.unsampled_calls > 0).then(|| {
                (fraction(self.total_ns, self.timed_calls)
                    * (self.timed_calls + self.unsampled_calls) as f64) as u64
            }),
            share: None,
            median_ns: per_call.map(|times| times.median_ns),
            p95_ns: per_call.map(|times| times.p95_ns),
            p99_ns: per_call.map(|times| times.p99_ns),
            worst_ns: per_call.map(|times| times.worst_ns),
            frames: self.frames,
            median_frame_ns: per_frame.percentiles().map(|times| times.median_ns),
            only_at_startup: is_timed && is_all_startup,
            ns_per_invocation: (is_timed && invocations > 0.0)
                .then(|| fraction(self.total_ns, self.timed_calls) / invocations),
            counted_calls: self.counted_calls,
            statistics: self.sums.statistics().iter().collect(),
            startup: self.at_startup.work(),
            slow_first_call_ns: None,
            share_without_first_calls: None,
            by_stage: Default::default(),
        }
    }
}

/// This sums over all shader stages.
pub fn invocations(statistics: Statistics<'_>) -> u64 {
    let counts = statistics
        .iter()
        .filter(|(counter, _)| INVOCATIONS.contains(counter));
    counts.fold(0, |all, (_, count)| count.saturating_add(all))
}
