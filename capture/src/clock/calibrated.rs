//! Converts ticks by interpolating between samples of both clocks.

use super::{DRIFT, Placement, Sample, TickWidth, Window};
use crate::statistics::middle_values;
use std::collections::VecDeque;

/// Over a minute of a busy device. A batch that ran for longer has its start extrapolated.
const KEPT_ANCHORS: usize = 4096;
const KEPT_SEGMENTS: usize = 64;
const RECENT_STEPS: usize = 32;
/// Drivers understate their deviation, so this much disagreement proves nothing.
const NOISE_NS: f64 = 20_000.0;

pub enum Verdict {
    Placed(Placement),
    /// The clock jumped during the batch, or its ticks are garbage.
    BadTicks,
    /// The ticks are plausible, but not where the samples put them.
    BadCalibration,
}

/// From one sample to the next.
#[derive(Clone, Copy)]
struct Step {
    ticks: f64,
    host_ns: f64,
    deviation_ns: f64,
}

impl Step {
    fn agrees_with(&self, period_ns: f64) -> bool {
        let allowed = self.deviation_ns + NOISE_NS + 2.0 * period_ns + self.host_ns * DRIFT;
        self.ticks >= 0.0 && (self.host_ns - self.ticks * period_ns).abs() <= allowed
    }
}

struct Anchor {
    sample: Sample,
    /// Ticks since the start of the segment, with wrapping undone.
    position: i128,
}

/// A stretch in which the counter did not jump. Never empty.
struct Segment {
    anchors: VecDeque<Anchor>,
    /// The jumps that bound it happened after and before these samples of its neighbours.
    after_ns: u64,
    before_ns: u64,
}

pub struct Calibration {
    width: TickWidth,
    stated_period_ns: f64,
    /// The best guess so far, for telling jumps from drift and for extrapolating.
    period_ns: f64,
    new_samples: Vec<(Sample, Option<Step>)>,
    latest: Option<Sample>,
    recent_steps: VecDeque<Step>,
    segments: VecDeque<Segment>,
    /// The sum of all steps without a jump.
    baseline: Step,
    jumps: u64,
}

impl Calibration {
    pub fn new(stated_period_ns: f64, width: TickWidth) -> Self {
        Self {
            width,
            stated_period_ns,
            period_ns: stated_period_ns,
            new_samples: Vec::new(),
            latest: None,
            recent_steps: VecDeque::new(),
            segments: VecDeque::new(),
            baseline: Step {
                ticks: 0.0,
                host_ns: 0.0,
                deviation_ns: 0.0,
            },
            jumps: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn jumps(&self) -> u64 {
        self.jumps
    }

    /// Known once the baseline dwarfs the uncertainty of its ends.
    pub fn measured_period_ns(&self) -> Option<f64> {
        let Step {
            ticks,
            host_ns,
            deviation_ns,
        } = self.baseline;
        (ticks >= 1.0 / DRIFT && deviation_ns < host_ns * DRIFT).then(|| host_ns / ticks)
    }

    pub fn add(&mut self, sample: Sample) {
        if self
            .latest
            .is_some_and(|latest| sample.host_ns <= latest.host_ns)
        {
            return;
        }
        let step = self.latest.replace(sample).map(|latest| Step {
            ticks: self.ticks_between(latest, sample) as f64,
            host_ns: (sample.host_ns - latest.host_ns) as f64,
            deviation_ns: f64::from(latest.deviation_ns) + f64::from(sample.deviation_ns),
        });
        self.new_samples.push((sample, step));
        self.recent_steps.extend(step);
        if self.recent_steps.len() > RECENT_STEPS {
            self.recent_steps.pop_front();
        }
    }

    /// An idle device is not sampled, so a narrow counter may have wrapped any number of times in
    /// between.
    fn ticks_between(&self, earlier: Sample, later: Sample) -> i128 {
        let expected = ((later.host_ns - earlier.host_ns) as f64 / self.period_ns) as u64;
        i128::from(expected)
            + i128::from(
                self.width
                    .distance(earlier.tick.wrapping_add(expected), later.tick),
            )
    }

    /// A lone odd step is a jump, but steps that are all odd in the same way mean that the stated
    /// period is false. Telling the two apart takes several samples, so they are judged a chunk at
    /// a time.
    pub fn absorb_new_samples(&mut self) {
        let forward = self.recent_steps.iter().filter(|step| step.ticks > 0.0);
        let typical =
            middle_values(forward.map(|step| step.host_ns / step.ticks)).map(|[_, upper]| upper);
        let support = |period: f64| {
            self.recent_steps
                .iter()
                .filter(|step| step.agrees_with(period))
                .count()
        };
        // Of equals, the last wins.
        let candidates = [
            typical,
            Some(self.stated_period_ns),
            self.measured_period_ns(),
        ];
        self.period_ns = candidates
            .into_iter()
            .flatten()
            .max_by_key(|&period| support(period))
            .unwrap_or(self.period_ns);

        for (sample, step) in std::mem::take(&mut self.new_samples) {
            match (self.segments.back_mut(), step) {
                (Some(segment), Some(step)) if step.agrees_with(self.period_ns) => {
                    segment.extend(sample, step.ticks as i128);
                    self.baseline.ticks += step.ticks;
                    self.baseline.host_ns += step.host_ns;
                    self.baseline.deviation_ns = self.baseline.deviation_ns.max(step.deviation_ns);
                }
                _ => self.start_segment(sample),
            }
        }
        self.period_ns = self.measured_period_ns().unwrap_or(self.period_ns);
    }

    fn start_segment(&mut self, sample: Sample) {
        let mut after_ns = 0;
        if let Some(previous) = self.segments.back_mut() {
            previous.before_ns = sample.host_ns;
            after_ns = previous.last().sample.host_ns;
            self.jumps += 1;
        }
        if self.segments.len() == KEPT_SEGMENTS {
            self.segments.pop_front();
        }
        self.segments.push_back(Segment {
            anchors: [Anchor {
                sample,
                position: 0,
            }]
            .into(),
            after_ns,
            before_ns: u64::MAX,
        });
    }

    pub fn place(&self, window: &Window) -> Verdict {
        let possible = |segment: &&Segment| {
            segment.after_ns <= window.seen_ns && segment.before_ns >= window.submitted_ns
        };
        let near_jump = self.segments.iter().filter(possible).count() != 1;
        let mut fits = self
            .segments
            .iter()
            .filter(possible)
            .filter_map(|segment| self.place_in(segment, window));
        let too_long =
            window.ticks as f64 * self.period_ns * (1.0 - DRIFT) > window.length_ns() + NOISE_NS;
        match fits.next() {
            Some(_) if near_jump && window.steps_back => Verdict::BadTicks,
            Some(mut placement) => {
                // A jump shorter than the window leaves it open which side the batch ran on.
                for other in fits {
                    placement.error_ns = placement
                        .error_ns
                        .max(other.start_ns.abs_diff(placement.start_ns) + other.error_ns);
                }
                Verdict::Placed(placement)
            }
            None if near_jump || too_long => Verdict::BadTicks,
            None => Verdict::BadCalibration,
        }
    }

    fn place_in(&self, segment: &Segment, window: &Window) -> Option<Placement> {
        // The last tick is the one known to be near a host time, so it is the one to unwrap.
        let near = segment
            .anchors
            .partition_point(|anchor| anchor.sample.host_ns < window.seen_ns);
        let near = segment.anchors.get(near).unwrap_or(segment.last());
        let last_tick = window.first_tick.wrapping_add(window.ticks);
        let end = near.position + i128::from(window.width.distance(near.sample.tick, last_tick));
        let (start_ns, start_error) =
            segment.time_at(end - i128::from(window.ticks), self.period_ns);
        let (end_ns, end_error) = segment.time_at(end, self.period_ns);

        let error_ns = start_error.max(end_error) + self.period_ns;
        let slack = (error_ns.min(window.length_ns()) + NOISE_NS) as i128;
        let earliest = i128::from(window.submitted_ns.max(segment.after_ns)) - slack;
        let latest = i128::from(window.seen_ns.min(segment.before_ns)) + slack;
        (start_ns >= earliest && end_ns <= latest).then(|| Placement {
            start_ns: start_ns.max(0) as u64,
            ns_per_tick: (end_ns - start_ns) as f64 / window.ticks.max(1) as f64,
            error_ns: error_ns.ceil().min(f64::from(u32::MAX)) as u64,
        })
    }
}

impl Segment {
    fn last(&self) -> &Anchor {
        &self.anchors[self.anchors.len() - 1]
    }

    fn extend(&mut self, sample: Sample, ticks: i128) {
        let position = self.last().position + ticks;
        if self.anchors.len() == KEPT_ANCHORS {
            self.anchors.pop_front();
        }
        self.anchors.push_back(Anchor { sample, position });
    }

    /// The host time of a position, and how far off that may be.
    fn time_at(&self, position: i128, period_ns: f64) -> (i128, f64) {
        let next = self
            .anchors
            .partition_point(|anchor| anchor.position <= position);
        let from = &self.anchors[next.saturating_sub(1)];
        let ticks = (position - from.position) as f64;
        let deviation_ns = f64::from(from.sample.deviation_ns);
        let (offset_ns, error_ns) = match self.anchors.get(next).filter(|_| next > 0) {
            Some(to) => (
                ticks * (to.sample.host_ns - from.sample.host_ns) as f64
                    / (to.position - from.position) as f64,
                deviation_ns.max(to.sample.deviation_ns.into()),
            ),
            None => (
                ticks * period_ns,
                deviation_ns + (ticks * period_ns).abs() * DRIFT,
            ),
        };
        (
            i128::from(from.sample.host_ns) + i128::from(offset_ns.round() as i64),
            error_ns,
        )
    }
}
