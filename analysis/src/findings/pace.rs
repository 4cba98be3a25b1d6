//! What sets the pace of ordinary frames, and what the CPU does while the GPU is idle.

use super::hitches::LongFrame;
use super::{FEWEST_FRAMES, Facts, doing};
use crate::report::{Finding, FindingKind};
use crate::tallies::distribution::Distribution;
use crate::tallies::intervals::{Times, join_overlaps};
use crate::tallies::rows::BatchRow;
use crate::units::{counted, duration, fraction, percent};
use std::cmp::Reverse;
use tickline_capture::model::{CpuActivity, Interval};

const GPU_BOUND_FROM: f64 = 0.85;
const CPU_BOUND_BELOW: f64 = 0.5;
const IDLE_FROM: f64 = 0.25;
const MOST: f64 = 0.5;
const WORTH_NAMING: f64 = 0.05;

/// Over ordinary frames: after start-up, wholly timed and no hitches. One loading screen would
/// outweigh them all.
struct Pace<'a> {
    facts: &'a Facts<'a>,
    /// What the shares are of, in words.
    period: &'static str,
    elapsed_ns: u64,
    /// When no queue had work running.
    idle: Vec<Interval>,
    idle_ns: u64,
    /// How much of the busy time is Tickline's own.
    own_ns: f64,
    /// For how long some thread was waiting for the GPU or the display.
    waiting_ns: f64,
}

pub fn findings(facts: &Facts<'_>, long_frames: &[LongFrame]) -> Vec<Finding> {
    let Some(pace) = Pace::measure(facts, long_frames) else {
        return Vec::new();
    };
    let busy = 1.0 - fraction(pace.idle_ns, pace.elapsed_ns);
    // With a swapchain in step with the display, a program may be held back in a fence wait just as
    // well as in a present.
    let is_synchronized = pace
        .present_mode()
        .is_some_and(|mode| mode.contains("FIFO"));
    let held = pace.idle_share(|activity| {
        activity.waits_for_display() || (is_synchronized && activity.waits_for_gpu())
    });
    if busy >= GPU_BOUND_FROM {
        // If it is the measuring that keeps the GPU busy, the capture cannot tell what would set
        // the pace otherwise.
        let busy = pace.busy_without_measuring();
        return Vec::from_iter((busy >= GPU_BOUND_FROM).then(|| pace.gpu_bound(busy)));
    }
    if held >= MOST {
        return vec![pace.present_bound(busy, held)];
    }
    let is_cpu_bound = busy < CPU_BOUND_BELOW && pace.idle_share(CpuActivity::waits_for_gpu) < MOST;
    let (cpu_bound, idle_gaps) = (
        is_cpu_bound.then(|| pace.cpu_bound(busy)),
        (1.0 - busy >= IDLE_FROM).then(|| pace.idle_gaps()),
    );
    cpu_bound.into_iter().chain(idle_gaps).collect()
}

/// When some thread was at any of those activities.
fn times_of(facts: &Facts<'_>, counts: impl Fn(CpuActivity) -> bool) -> Vec<Interval> {
    let mut union = Vec::new();
    for (_, times) in facts.cpu.iter().filter(|(activity, _)| counts(*activity)) {
        union.extend(times.0);
        join_overlaps(&mut union);
    }
    union
}

impl<'a> Pace<'a> {
    fn measure(facts: &'a Facts<'a>, long_frames: &[LongFrame]) -> Option<Self> {
        let mut busy: Vec<Interval> = facts
            .rows
            .batches
            .iter()
            .filter_map(BatchRow::time)
            .collect();
        join_overlaps(&mut busy);
        // Outside this, the GPU may have been at work that the capture does not hold.
        let observed = busy.first()?.hull(*busy.last()?);
        let is_long = |index| {
            long_frames
                .binary_search_by_key(&index, |frame| frame.index)
                .is_ok()
        };
        let ordinary = facts
            .rows
            .steady()
            .filter(|(row, _)| row.is_whole() && !is_long(row.index));
        let mut windows: Vec<Interval> = ordinary
            .clone()
            .filter_map(|(_, time)| time.overlap(observed))
            .collect();
        // Untimed work runs during the frames after its own too, and would pass for idleness.
        if windows.len() < FEWEST_FRAMES.max(facts.rows.starting_at(1).ends.len() / 2) {
            return None;
        }
        join_overlaps(&mut windows);
        let idle: Vec<_> = windows
            .iter()
            .flat_map(|&window| Times(&busy).gaps(window))
            .collect();
        let period = if long_frames.is_empty() {
            "the time"
        } else {
            "the time between hitches"
        };
        let (elapsed_ns, idle_ns) = (Times(&windows).total_ns(), Times(&idle).total_ns());
        let (own_ns, gpu_ns) = ordinary.fold((0.0, 0.0), |(own, all), (row, _)| {
            (own + row.own_ns(), all + row.gpu_ns().unwrap_or(0) as f64)
        });
        let own_ns = (elapsed_ns - idle_ns) as f64 * own_ns / gpu_ns.max(1.0);
        let waits = times_of(facts, |activity| {
            activity.waits_for_gpu() || activity.waits_for_display()
        });
        let waiting_ns = Times(&waits).shared_ns(Times(&windows)) as f64;
        Some(Self {
            facts,
            period,
            elapsed_ns,
            idle,
            idle_ns,
            own_ns,
            waiting_ns,
        })
    }

    /// Without Tickline's queries the GPU's work shrinks, but the frames shrink only as far as the
    /// CPU was waiting.
    fn busy_without_measuring(&self) -> f64 {
        let busy_ns = (self.elapsed_ns - self.idle_ns) as f64 - self.own_ns;
        busy_ns / (self.elapsed_ns as f64 - self.own_ns.min(self.waiting_ns)).max(1.0)
    }

    /// Of the idle time, during which some thread was at any of those activities.
    fn idle_share(&self, counts: impl Fn(CpuActivity) -> bool) -> f64 {
        fraction(
            Times(&times_of(self.facts, counts)).shared_ns(Times(&self.idle)),
            self.idle_ns,
        )
    }

    fn present_mode(&self) -> Option<&str> {
        self.facts
            .context
            .devices
            .values()
            .find_map(|device| Some(device.swapchain.as_ref()?.present_mode.as_str()))
    }

    fn finding(
        &self,
        kind: FindingKind,
        share: f64,
        summary: String,
        evidence: Vec<Option<String>>,
    ) -> Finding {
        Finding {
            kind,
            summary,
            evidence: evidence.into_iter().flatten().collect(),
            share,
            frames: Vec::new(),
        }
    }

    fn typical_frame(&self) -> Option<String> {
        let (interval, gpu) = (
            self.facts.frames.interval?.median_ns,
            self.facts.frames.gpu_time?.median_ns,
        );
        let own_share = self.own_ns / (self.elapsed_ns - self.idle_ns).max(1) as f64;
        let own = if own_share < WORTH_NAMING {
            String::new()
        } else {
            format!(", {} of it the measuring", percent(own_share))
        };
        Some(format!(
            "The median frame takes {}, and has {} of GPU work{own}.",
            duration(interval),
            duration(gpu)
        ))
    }

    fn gpu_bound(&self, busy: f64) -> Finding {
        let costliest = self
            .facts
            .pipelines
            .iter()
            .max_by_key(|it| it.cost.programs_ns())
            .and_then(|it| {
                let (programs_ns, whole_ns) = (it.cost.programs_ns()?, it.cost.whole_ns()?);
                let (share, whole) = if self
                    .facts
                    .pipelines
                    .iter()
                    .any(|it| it.cost.estimated_total_ns.is_some())
                {
                    let all_ns = self
                        .facts
                        .pipelines
                        .iter()
                        .filter_map(|it| it.cost.programs_ns())
                        .fold(0, u64::saturating_add);
                    (fraction(programs_ns, all_ns), "the sampled")
                } else {
                    let programs_share = 1.0 - fraction(self.facts.own_ns, self.facts.gpu_ns);
                    (
                        (it.cost.share? * fraction(programs_ns, whole_ns) / programs_share)
                            .min(1.0),
                        "the GPU's",
                    )
                };
                (programs_ns > 0).then(|| {
                    format!(
                        "The costliest pipeline is \"{}\", with {} of {whole} time.",
                        it.short_title(),
                        percent(share)
                    )
                })
            });
        let summary = format!(
            "GPU-bound: the GPU is busy {} of {}.",
            percent(busy),
            self.period
        );
        self.finding(
            FindingKind::GpuBound,
            busy,
            summary,
            vec![self.typical_frame(), costliest],
        )
    }

    fn present_bound(&self, busy: f64, held: f64) -> Finding {
        let summary = format!(
            "Waiting on present: the GPU is busy only {} of {}, and the program is held back for {} of the rest.",
            percent(busy),
            self.period,
            percent(held)
        );
        let mode = self
            .present_mode()
            .map(|mode| format!("The present mode is {mode}."));
        self.finding(
            FindingKind::PresentBound,
            busy,
            summary,
            vec![self.typical_frame(), Some(self.meanwhile()), mode],
        )
    }

    fn cpu_bound(&self, busy: f64) -> Finding {
        let summary = format!(
            "CPU-bound: the GPU is busy only {} of {}, and waits for work.",
            percent(busy),
            self.period
        );
        let limiter = "A frame limiter or a sleep in the program looks the same.".into();
        self.finding(
            FindingKind::CpuBound,
            busy,
            summary,
            vec![self.typical_frame(), Some(limiter)],
        )
    }

    fn idle_gaps(&self) -> Finding {
        let share = fraction(self.idle_ns, self.elapsed_ns);
        let longest = self
            .idle
            .iter()
            .max_by_key(|gap| gap.duration_ns())
            .expect("there is idle time");
        let ends = self.facts.rows.ends;
        let frame = ends.get(
            ends.partition_point(|end| end.end_ns <= longest.start_ns.midpoint(longest.end_ns)),
        );
        let median_ns =
            Distribution::from_iter(self.idle.iter().map(|gap| gap.duration_ns())).percentiles();
        let gaps = median_ns.zip(frame).map(|(gaps, frame)| {
            let (number, median) = (
                counted(self.idle.len() as u64, "gap", "gaps"),
                duration(gaps.median_ns),
            );
            format!(
                "{number}, of {median} at the median. The longest is {}, in frame {}.",
                duration(gaps.worst_ns),
                frame.index
            )
        });
        let summary = format!(
            "Idle gaps: no queue has work for {} of {}.",
            percent(share),
            self.period
        );
        let finding = self.finding(
            FindingKind::IdleGaps,
            share,
            summary,
            vec![gaps, Some(self.meanwhile())],
        );
        Finding {
            frames: Vec::from_iter(frame.map(|frame| frame.index)),
            ..finding
        }
    }

    /// Threads work side by side, so the shares may add up to more than all.
    fn meanwhile(&self) -> String {
        let activities = self.facts.cpu.iter().map(|&(activity, times)| {
            (
                fraction(times.shared_ns(Times(&self.idle)), self.idle_ns),
                doing(activity),
            )
        });
        let mut shares: Vec<_> = activities
            .chain([(1.0 - self.idle_share(|_| true), "outside Vulkan".into())])
            .collect();
        shares.sort_by_key(|&(share, _)| Reverse((share * 1e6) as u64));
        let named = shares.iter().filter(|(share, _)| *share >= WORTH_NAMING);
        let named: Vec<_> = named
            .map(|(share, what)| format!("{what} ({})", percent(*share)))
            .collect();
        format!("While the GPU was idle, the CPU was {}.", named.join(", "))
    }
}
