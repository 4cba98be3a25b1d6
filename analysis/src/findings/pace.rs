//! What sets the pace of ordinary frames, and what the CPU does while the GPU is idle.

use super::{FEWEST_FRAMES, Facts, Hitches, Unit, cpu_side, doing, share_of, whole};
use crate::report::{AccountReport, Finding, FindingKind};
use crate::sentence::{Sentence, sentence};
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
    /// The frames are alike. Otherwise their median describes none of them.
    is_uniform: bool,
    elapsed_ns: u64,
    /// When no queue had work running.
    idle: Vec<Interval>,
    idle_ns: u64,
    /// How much of the busy time is Tickline's own.
    own_ns: f64,
    /// For how long some thread was waiting for the GPU or the display.
    waiting_ns: f64,
}

pub fn findings(
    facts: &Facts<'_>,
    account: &AccountReport,
    hitches: &Hitches,
    is_uneven: bool,
) -> Vec<Finding> {
    let Some(pace) = Pace::measure(facts, hitches, is_uneven) else {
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
        return Vec::from_iter((busy >= GPU_BOUND_FROM).then(|| pace.gpu_bound(busy, account)));
    }
    if held >= MOST {
        return vec![pace.present_bound(busy, held)];
    }
    let is_cpu_bound = busy < CPU_BOUND_BELOW && pace.idle_share(CpuActivity::waits_for_gpu) < MOST;
    let cpu_bound = is_cpu_bound.then(|| pace.cpu_bound(busy));
    let idle_gaps = (1.0 - busy >= IDLE_FROM).then(|| pace.idle_gaps());
    cpu_bound.into_iter().chain(idle_gaps).collect()
}

impl<'a> Pace<'a> {
    fn measure(facts: &'a Facts<'a>, hitches: &Hitches, is_uneven: bool) -> Option<Self> {
        let mut busy: Vec<Interval> = facts
            .rows
            .batches
            .iter()
            .filter_map(BatchRow::time)
            .collect();
        join_overlaps(&mut busy);
        // Outside this, the GPU may have been at work that the capture does not hold.
        let observed = busy.first()?.hull(*busy.last()?);
        let ordinary = facts
            .rows
            .steady()
            .filter(|(row, _)| row.is_whole() && !hitches.is_long(row.index));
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
        let period = match facts.unit {
            _ if !hitches.is_empty() => "the time between hitches",
            Unit::Iteration => "the iterations' time",
            Unit::Frame | Unit::Submit => "the time",
        };
        let elapsed_ns = Times(&windows).total_ns();
        let idle_ns = Times(&idle).total_ns();
        let (own_ns, gpu_ns) = ordinary.fold((0.0, 0.0), |(own, all), (row, _)| {
            (own + row.own_ns(), all + row.gpu_ns().unwrap_or(0) as f64)
        });
        let own_ns = (elapsed_ns - idle_ns) as f64 * own_ns / gpu_ns.max(1.0);
        let waits = facts
            .calls
            .union(|activity| activity.waits_for_gpu() || activity.waits_for_display());
        let waiting_ns = Times(&waits).shared_ns(Times(&windows)) as f64;
        Some(Self {
            facts,
            period,
            is_uniform: facts.unit != Unit::Submit && facts.phases.len() <= 1 && !is_uneven,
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
            Times(&self.facts.calls.union(counts)).shared_ns(Times(&self.idle)),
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
        evidence: Vec<Option<Sentence>>,
    ) -> Finding {
        Finding {
            kind,
            summary: summary.into(),
            evidence: evidence.into_iter().flatten().collect(),
            share,
            frames: Vec::new(),
        }
    }

    fn typical_frame(&self) -> Option<Sentence> {
        let unit = self.facts.unit;
        let (interval, gpu) = self.facts.typical.filter(|_| self.is_uniform)?;
        let own_share = self.own_ns / (self.elapsed_ns - self.idle_ns).max(1) as f64;
        let own = if own_share < WORTH_NAMING {
            String::new()
        } else {
            format!(", {} of it the measuring", percent(own_share))
        };
        Some(sentence!(
            "The median {} takes {}, and has {} of GPU work{}.",
            unit.one(),
            duration(interval.median_ns),
            duration(gpu.median_ns),
            own
        ))
    }

    fn costliest_pipeline(&self, account: &AccountReport) -> Option<Sentence> {
        let with_share = self
            .facts
            .pipelines
            .iter()
            .rev()
            .filter(|it| it.cost.usual_share() > Some(0.0));
        let costliest = with_share.max_by_key(|it| it.cost.rank())?;
        Some(sentence!(
            "The costliest pipeline is \"{}\", with {} of {}.",
            costliest.link(),
            share_of(costliest)?,
            whole(self.facts, account)
        ))
    }

    fn gpu_bound(&self, busy: f64, account: &AccountReport) -> Finding {
        let summary = format!(
            "GPU-bound: the GPU is busy {} of {}.",
            percent(busy),
            self.period
        );
        self.finding(
            FindingKind::GpuBound,
            busy,
            summary,
            vec![self.typical_frame(), self.costliest_pipeline(account)],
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
            .map(|mode| sentence!("The present mode is {}.", mode));
        self.finding(
            FindingKind::PresentBound,
            busy,
            summary,
            vec![self.typical_frame(), Some(self.meanwhile()), mode],
        )
    }

    fn cpu_bound(&self, busy: f64) -> Finding {
        let side = cpu_side::describe(self.facts);
        let summary = format!(
            "{}: the GPU is busy only {} of {}, and waits for work.",
            side.verdict,
            percent(busy),
            self.period
        );
        let evidence = [self.typical_frame()]
            .into_iter()
            .chain(side.evidence.into_iter().map(|it| Some(it.into())));
        self.finding(FindingKind::CpuBound, busy, summary, evidence.collect())
    }

    fn idle_gaps(&self) -> Finding {
        let share = fraction(self.idle_ns, self.elapsed_ns);
        let longest = self
            .idle
            .iter()
            .max_by_key(|gap| gap.duration_ns())
            .expect("there is idle time");
        let ends = self.facts.frames.ends;
        let frame = ends.get(
            ends.partition_point(|end| end.end_ns <= longest.start_ns.midpoint(longest.end_ns)),
        );
        let median_ns =
            Distribution::from_iter(self.idle.iter().map(|gap| gap.duration_ns())).percentiles();
        let gaps = median_ns.zip(frame).map(|(gaps, frame)| {
            sentence!(
                "{}, of {} at the median. The longest is {}, in {}.",
                counted(self.idle.len() as u64, "gap", "gaps"),
                duration(gaps.median_ns),
                duration(gaps.worst_ns),
                Sentence::frame(frame.index)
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

    /// Threads work side by side, so each moment goes to only one call: to the one that covers
    /// most. A compile comes last, since it is often a background thread's.
    fn meanwhile(&self) -> Sentence {
        let calls = self.facts.calls.times.iter();
        let mut calls = Vec::from_iter(
            calls.map(|&(activity, times)| (activity, times.shared_ns(Times(&self.idle)))),
        );
        calls
            .sort_by_key(|&(activity, ns)| (activity == CpuActivity::CreatePipelines, Reverse(ns)));
        calls.retain(|&(_, ns)| fraction(ns, self.idle_ns) >= WORTH_NAMING);
        let mut shares = Vec::new();
        let mut named = 0.0;
        for (at, &(activity, _)) in calls.iter().enumerate() {
            let with_it =
                self.idle_share(|it| calls[..=at].iter().any(|&(earlier, _)| earlier == it));
            shares.push((
                with_it - std::mem::replace(&mut named, with_it),
                doing(activity),
            ));
        }
        shares.push((1.0 - self.idle_share(|_| true), "outside Vulkan".into()));
        shares.sort_by(|one, other| other.0.total_cmp(&one.0));
        let shares = shares.iter().filter(|(share, _)| *share >= WORTH_NAMING);
        // Rounding down keeps the sum within the whole.
        let named =
            shares.map(|(share, what)| format!("{what} ({}%)", (100.0 * share + 1e-6).floor()));
        sentence!(
            "While the GPU was idle, the CPU was {}.",
            Vec::from_iter(named).join(", ")
        )
    }
}
