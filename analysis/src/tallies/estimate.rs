//! Estimates a pipeline's total from the calls that `--budget` timed.
//!
//! The layer changes a pipeline's sampling rate as it goes, so a plain mean would overweigh the
//! stretches with a high rate. The calls are therefore divided into short stretches of frames, each
//! scaled up by its own calls.

use crate::report::Cost;
use statrs::distribution::{ContinuousCDF, StudentsT};

const SAMPLES_PER_STRETCH: f64 = 8.0;
const CONFIDENCE: f64 = 0.99;
/// A sample's queries run alone and on cold caches, so they may cost this many times what empty
/// ones in a row do.
const OWN_TIME_MARGIN: f64 = 2.0;

/// The calls of some consecutive frames.
#[derive(Clone, Copy, Default)]
struct Stretch {
    calls: f64,
    samples: f64,
    /// These three are sums over the samples.
    ns: f64,
    squared_ns: f64,
    own_ns: f64,
}

impl Stretch {
    fn join(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            samples: self.samples + other.samples,
            ns: self.ns + other.ns,
            squared_ns: self.squared_ns + other.squared_ns,
            own_ns: self.own_ns + other.own_ns,
        }
    }
}

/// Stretches that have been scaled up to all their calls.
#[derive(Clone, Copy, Default)]
struct Total {
    ns: f64,
    own_ns: f64,
    variance: f64,
    degrees_of_freedom: f64,
}

impl Total {
    fn add(
        &mut self,
        Stretch {
            calls,
            samples,
            ns,
            squared_ns,
            own_ns,
        }: Stretch,
    ) {
        if samples == 0.0 {
            return;
        }
        self.ns += ns * calls / samples;
        self.own_ns += own_ns * calls / samples;
        if samples > 1.0 {
            let variance_of_a_call = (squared_ns - ns * ns / samples).max(0.0) / (samples - 1.0);
            self.variance += calls * (calls - samples) * variance_of_a_call / samples;
            self.degrees_of_freedom += samples - 1.0;
        }
    }
}

#[derive(Clone, Default)]
pub struct Estimator {
    /// The first timed call was not chosen by chance, and may have compiled the pipeline, so it
    /// stands only for itself.
    first: Option<Stretch>,
    earlier: Total,
    /// This is kept apart so that the last stretch, which may have few samples, can join it.
    previous: Stretch,
    current: Stretch,
    latest_frame: Option<u64>,
    frames: u64,
}

impl Estimator {
    /// `time` is the duration of a timed call, and how much of that is its queries' own.
    pub fn add(&mut self, frame: u64, calls: u64, time: Option<(u64, f64)>) {
        if self.latest_frame.is_none_or(|latest| frame > latest) {
            (self.latest_frame, self.frames) = (Some(frame), self.frames + 1);
            if self.current.samples >= SAMPLES_PER_STRETCH {
                self.earlier.add(self.previous);
                self.previous = std::mem::take(&mut self.current);
            }
        }
        let calls = calls as f64;
        let Some((ns, own_ns)) = time.map(|(ns, own_ns)| (ns as f64, own_ns)) else {
            self.current.calls += calls;
            return;
        };
        let sample = Stretch {
            calls,
            samples: 1.0,
            ns,
            squared_ns: ns * ns,
            own_ns,
        };
        match self.first {
            None => self.first = Some(sample),
            Some(_) => self.current = self.current.join(sample),
        }
    }

    /// Replaces the figures that would be wrong for a pipeline of which only some calls were timed.
    pub fn correct(&self, cost: &mut Cost) {
        let Some(first) = self.first.filter(|_| cost.estimated_total_ns.is_some()) else {
            return;
        };
        let (mut total, last) = (self.earlier, self.previous.join(self.current));
        if last.samples >= 2.0 {
            total.add(first);
            total.add(last);
        } else {
            total.add(first.join(last));
        }
        let estimate_ns = (total.ns - total.own_ns).max(0.0);
        cost.estimated_total_ns = Some(estimate_ns as u64);
        cost.estimated_interval_ns =
            StudentsT::new(0.0, 1.0, total.degrees_of_freedom)
                .ok()
                .map(|distribution| {
                    let reach_ns =
                        total.variance.sqrt() * distribution.inverse_cdf(0.5 + CONFIDENCE / 2.0);
                    // The queries may have cost more than empty ones do, or have run alongside the
                    // work and cost nothing.
                    [
                        total.ns - OWN_TIME_MARGIN * total.own_ns - reach_ns,
                        total.ns + reach_ns,
                    ]
                    .map(|ns| ns as u64)
                });
        cost.frames = self.frames;
        cost.median_frame_ns = Some((estimate_ns / self.frames as f64) as u64);
    }
}
