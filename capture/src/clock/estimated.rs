//! Places ticks without calibration, from causality alone.
//!
//! Each window bounds the host time of its first tick from both sides. Since the counter runs on
//! between batches, the bounds of one batch also bind its neighbours, loosened by the drift that is
//! possible in between. So a batch that sat behind a semaphore, or whose completion was seen late,
//! is placed by the tighter windows around it.

use super::{DRIFT, Placement, TickWidth, Window};
use crate::statistics::middle_values;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// When the bounds are far apart the queue was backed up, and the truth lies near the upper one:
/// the layer waits on the batch and sees its end within about this long.
const WAKE_UP_NS: i64 = 250_000;
const REFERENCE_WINDOWS: usize = 64;
const REFERENCE_SPACING_NS: u64 = 1_000_000;
const FEWEST_STEPS: usize = 3;
/// A period fitted to windows is rougher than a stated one.
const FITTED_DRIFT: f64 = 0.02;

/// A tick happened between these host times.
#[derive(Clone, Copy)]
struct Bounds {
    tick: u64,
    width: TickWidth,
    earliest_ns: i64,
    latest_ns: i64,
}

#[derive(Default)]
pub struct Estimator {
    latest: Option<Bounds>,
    /// Windows spread over the recent past, to test the period against.
    reference_windows: VecDeque<Window>,
    fitted_period_ns: Option<f64>,
    jumps: u64,
}

impl Estimator {
    /// Only where the windows contradict the period that was offered.
    pub fn fitted_period_ns(&self) -> Option<f64> {
        self.fitted_period_ns
    }

    pub fn jumps(&self) -> u64 {
        self.jumps
    }

    pub fn place(&mut self, windows: &[Window], offered_period_ns: f64) -> Vec<Option<Placement>> {
        self.test_period(windows, offered_period_ns);
        let rate = self.rate(self.fitted_period_ns, offered_period_ns);

        let mut bounds: Vec<_> = windows
            .iter()
            .map(|window| rate.own_bounds(window))
            .collect();
        for own in bounds.iter_mut().flatten() {
            if let Some(earlier) = self.latest {
                self.jumps += u64::from(!rate.tighten(own, earlier));
            }
            self.latest = Some(*own);
        }
        let mut later = None;
        for own in bounds.iter_mut().flatten().rev() {
            if let Some(later) = later {
                rate.tighten(own, later);
            }
            later = Some(*own);
        }
        windows
            .iter()
            .zip(bounds)
            .map(|(window, bounds)| Some(rate.placement(window, bounds?)))
            .collect()
    }

    fn test_period(&mut self, windows: &[Window], offered_period_ns: f64) {
        for window in windows {
            if self
                .reference_windows
                .back()
                .is_none_or(|last| window.seen_ns >= last.seen_ns + REFERENCE_SPACING_NS)
            {
                if self.reference_windows.len() == REFERENCE_WINDOWS {
                    self.reference_windows.pop_front();
                }
                self.reference_windows.push_back(*window);
            }
        }
        let steps =
            self.steps_between_references(self.fitted_period_ns.unwrap_or(offered_period_ns));
        let contradicting =
            |period_ns: f64| steps.iter().filter(|it| !it.allows(period_ns)).count();
        if steps.len() < FEWEST_STEPS {
            return;
        }
        if contradicting(offered_period_ns) == 0 {
            self.fitted_period_ns = None;
        } else if self.fitted_period_ns.is_some()
            || 2 * contradicting(offered_period_ns) > steps.len()
        {
            // A counter that jumps unseen between reference windows gives slopes too, but they disagree
            // with each other, or make batches outlast their windows.
            let holds = |&period_ns: &f64| {
                let rate = self.rate(Some(period_ns), offered_period_ns);
                let too_long =
                    (self.reference_windows.iter()).filter(|it| rate.own_bounds(it).is_none());
                2 * contradicting(period_ns) < steps.len()
                    && 2 * too_long.count() < self.reference_windows.len()
            };
            let slopes = steps.iter().map(|step| step.seen_apart_ns / step.ticks);
            self.fitted_period_ns = middle_values(slopes)
                .map(|[_, upper]| upper)
                .filter(holds)
                .or(self.fitted_period_ns);
        }
    }

    /// Pairs the reference windows that have no restart of the counter between them.
    fn steps_between_references(&self, period_ns: f64) -> Vec<Step> {
        let reference_windows = Vec::from_iter(self.reference_windows.iter().copied());
        let ticks = |from: &Window, to: &Window| {
            let end = |window: &Window| window.first_tick.wrapping_add(window.ticks);
            let expected = ((to.seen_ns as f64 - from.seen_ns as f64) / period_ns) as i64;
            (from.width.narrower(to.width)).distance_near(end(from), end(to), expected)
        };
        // Batches on two queues may be seen out of order, so only one that had ended before this
        // one was submitted can show that the counter went back.
        let follows_restart = |at: &usize| {
            let own = &reference_windows[*at];
            let earlier = reference_windows[..*at]
                .iter()
                .rfind(|it| it.seen_ns <= own.submitted_ns);
            earlier.is_some_and(|earlier| ticks(earlier, own) < 0)
        };
        let restarts = (1..reference_windows.len()).filter(follows_restart);
        let edges = Vec::from_iter(
            [0].into_iter()
                .chain(restarts)
                .chain([reference_windows.len()]),
        );
        let runs = edges
            .windows(2)
            .map(|edges| &reference_windows[edges[0]..edges[1]]);
        let mut steps = Vec::new();
        for run in runs.filter(|run| run.len() > FEWEST_STEPS) {
            // A jump forwards spoils only the pairs that straddle it: at most a third of them.
            for (from, to) in run.iter().zip(&run[(run.len() / 4).max(1)..]) {
                let seen_apart_ns = (to.seen_ns - from.seen_ns) as f64;
                steps.extend((ticks(from, to) > 0).then(|| Step {
                    ticks: ticks(from, to) as f64,
                    seen_apart_ns,
                    possible_ns: seen_apart_ns - to.length_ns()..=seen_apart_ns + from.length_ns(),
                }));
            }
        }
        steps
    }

    fn rate(&self, fitted_period_ns: Option<f64>, offered_period_ns: f64) -> Rate {
        Rate {
            period_ns: fitted_period_ns.unwrap_or(offered_period_ns),
            drift: fitted_period_ns.map_or(DRIFT, |_| FITTED_DRIFT),
        }
    }
}

/// From the end of one batch to the end of a later one.
struct Step {
    ticks: f64,
    seen_apart_ns: f64,
    possible_ns: RangeInclusive<f64>,
}

impl Step {
    fn allows(&self, period_ns: f64) -> bool {
        let claimed_ns = self.ticks * period_ns;
        claimed_ns * (1.0 + FITTED_DRIFT) >= *self.possible_ns.start()
            && claimed_ns * (1.0 - FITTED_DRIFT) <= *self.possible_ns.end()
    }
}

struct Rate {
    period_ns: f64,
    drift: f64,
}

impl Rate {
    fn own_bounds(&self, window: &Window) -> Option<Bounds> {
        let shortest_ns =
            (window.ticks as f64 * (1.0 - self.drift) - 1.0).max(0.0) * self.period_ns;
        (shortest_ns <= window.length_ns()).then(|| Bounds {
            tick: window.first_tick,
            width: window.width,
            earliest_ns: window.submitted_ns as i64,
            latest_ns: (window.seen_ns as i64 - shortest_ns as i64).max(window.submitted_ns as i64),
        })
    }

    /// Returns false, and changes nothing, if the two cannot both hold: the counter jumped between
    /// them.
    fn tighten(&self, own: &mut Bounds, other: Bounds) -> bool {
        let width = own.width.narrower(other.width);
        let expected =
            (own.latest_ns.saturating_sub(other.latest_ns) as f64 / self.period_ns) as i64;
        let apart_ns = width.distance_near(other.tick, own.tick, expected) as f64 * self.period_ns;
        let slack_ns = apart_ns.abs() * self.drift + self.period_ns;
        let earliest_ns = own.earliest_ns.max(
            other
                .earliest_ns
                .saturating_add((apart_ns - slack_ns) as i64),
        );
        let latest_ns = own
            .latest_ns
            .min(other.latest_ns.saturating_add((apart_ns + slack_ns) as i64));
        if earliest_ns <= latest_ns {
            own.earliest_ns = earliest_ns;
            own.latest_ns = latest_ns;
        }
        earliest_ns <= latest_ns
    }

    fn placement(&self, window: &Window, bounds: Bounds) -> Placement {
        let middle_ns = bounds.earliest_ns.midpoint(bounds.latest_ns);
        let duration_ns = (window.ticks as f64 * self.period_ns).min(window.length_ns());
        let last_start_ns = window.seen_ns as i64 - duration_ns as i64;
        let start_ns = middle_ns
            .max(bounds.latest_ns - WAKE_UP_NS)
            .min(last_start_ns)
            .max(window.submitted_ns as i64);
        let start_error_ns = start_ns
            .abs_diff(bounds.earliest_ns)
            .max(start_ns.abs_diff(bounds.latest_ns));
        Placement {
            start_ns: start_ns as u64,
            ns_per_tick: duration_ns / window.ticks.max(1) as f64,
            error_ns: start_error_ns + (duration_ns * self.drift + self.period_ns).ceil() as u64,
        }
    }
}
