//! What sets the pace of ordinary frames, and what the CPU does while the GPU is idle.

use super::hitches::LongFrame;
use super::{FEWEST_FRAMES, Facts, doing};
use crate::report::{Finding, FindingKind};
use crate::summary::distribution::Distribution;
use crate::summary::intervals::{Times, join_overlaps};
use crate::summary::rows::BatchRow;
use crate::units::{counted, duration, fraction, percent};
use std::cmp::Reverse;
use tickline_capture::model::{CpuActivity, Interval};

const GPU_BOUND_FROM: f64 = 0.85;
const CPU_BOUND_BELOW: f64 = 0.5;
const IDLE_FROM: f64 = 0.25;
const MOST: f64 = 0.5;
const WORTH_NAMING: f64 = 0.05;

/// Over ordinary frames: after start-up, wholly timed and no hitches. One loading screen would outweigh them all.
struct Pace<'a> {
    facts: &'a Facts<'a>,
    /// What the shares are of, in words.
    period: &'static str,
    elapsed_ns: u64,
    /// When no queue had work running.
    idle: Vec<Interval>,
    idle_ns: u64,
}

pub fn findings(facts: &Facts<'_>, long_frames: &[LongFrame]) -> Vec<Finding> {
    let Some(pace) = Pace::measure(facts, long_frames) else { return Vec::new() };
    let busy = 1.0 - fraction(pace.idle_ns, pace.elapsed_ns);
    // With a swapchain in step with the display, a program may be held back in a fence wait just as well as in a present.
    let is_synchronized = pace.present_mode().is_some_and(|mode| mode.contains("FIFO"));
    let held =
        pace.idle_share(|activity| activity.waits_for_display() || (is_synchronized && activity.waits_for_gpu()));
    if busy >= GPU_BOUND_FROM {
        return vec![pace.gpu_bound(busy)];
    }
    if held >= MOST {
        return vec![pace.present_bound(busy, held)];
    }
    let is_cpu_bound = busy < CPU_BOUND_BELOW && pace.idle_share(CpuActivity::waits_for_gpu) < MOST;
    let (cpu_bound, idle_gaps) =
        (is_cpu_bound.then(|| pace.cpu_bound(busy)), (1.0 - busy >= IDLE_FROM).then(|| pace.idle_gaps()));
    cpu_bound.into_iter().chain(idle_gaps).collect()
}

impl<'a> Pace<'a> {
    fn measure(facts: &'a Facts<'a>, long_frames: &[LongFrame]) -> Option<Self> {
        let mut busy: Vec<Interval> = facts.rows.batches.iter().filter_map(BatchRow::time).collect();
        join_overlaps(&mut busy);
        // Outside this, the GPU may have been at work that the capture does not hold.
        let observed = busy.first()?.hull(*busy.last()?);
        let is_long = |index| long_frames.binary_search_by_key(&index, |frame| frame.index).is_ok();
        let ordinary = facts.rows.steady().filter(|(row, _)| row.is_whole() && !is_long(row.index));
        let mut windows: Vec<Interval> = ordinary.filter_map(|(_, time)| time.overlap(observed)).collect();
        // Untimed work runs during the frames after its own too, and would pass for idleness.
        if windows.len() < FEWEST_FRAMES.max(facts.rows.starting_at(1).ends.len() / 2) {
            return None;
        }
        join_overlaps(&mut windows);
        let idle: Vec<_> = windows.iter().flat_map(|&window| Times(&busy).gaps(window)).collect();
        let period = if long_frames.is_empty() { "the time" } else { "the time between hitches" };
        Some(Self { facts, period, elapsed_ns: Times(&windows).total_ns(), idle_ns: Times(&idle).total_ns(), idle })
    }

    /// Of the idle time, during which some thread was at any of those activities.
    fn idle_share(&self, counts: impl Fn(CpuActivity) -> bool) -> f64 {
        let chosen = self.facts.cpu.iter().filter(|(activity, _)| counts(*activity));
        let mut union = Vec::new();
        for (_, times) in chosen {
            union.extend(times.0);
            join_overlaps(&mut union);
        }
        fraction(Times(&union).shared_ns(Times(&self.idle)), self.idle_ns)
    }

    fn present_mode(&self) -> Option<&str> {
        self.facts.context.devices.values().find_map(|device| Some(device.swapchain.as_ref()?.present_mode.as_str()))
    }

    fn finding(&self, kind: FindingKind, share: f64, summary: String, evidence: Vec<Option<String>>) -> Finding {
        Finding { kind, summary, evidence: evidence.into_iter().flatten().collect(), share, frames: Vec::new() }
    }

    fn typical_frame(&self) -> Option<String> {
        let (interval, gpu) = (self.facts.frames.interval?.median_ns, self.facts.frames.gpu_time?.median_ns);
        Some(format!("The median frame takes {}, and has {} of GPU work.", duration(interval), duration(gpu)))
    }

    fn gpu_bound(&self, busy: f64) -> Finding {
        let dearest = self.facts.pipelines.iter().max_by_key(|it| it.cost.whole_ns()).and_then(|it| {
            let whole = if self.facts.every.is_some() { "the sampled" } else { "the GPU's" };
            Some(format!("The dearest pipeline is \"{}\", with {} of {whole} time.", it.name, percent(it.cost.share?)))
        });
        let summary = format!("GPU-bound: the GPU is busy {} of {}.", percent(busy), self.period);
        self.finding(FindingKind::GpuBound, busy, summary, vec![self.typical_frame(), dearest])
    }

    fn present_bound(&self, busy: f64, held: f64) -> Finding {
        let summary = format!(
            "Waiting on present: the GPU is busy only {} of {}, and the program is held back for {} of the rest.",
            percent(busy),
            self.period,
            percent(held)
        );
        let mode = self.present_mode().map(|mode| format!("The present mode is {mode}."));
        self.finding(FindingKind::PresentBound, busy, summary, vec![self.typical_frame(), Some(self.meanwhile()), mode])
    }

    fn cpu_bound(&self, busy: f64) -> Finding {
        let summary =
            format!("CPU-bound: the GPU is busy only {} of {}, and waits for work.", percent(busy), self.period);
        let limiter = "A frame limiter or a sleep in the program looks the same.".into();
        self.finding(FindingKind::CpuBound, busy, summary, vec![self.typical_frame(), Some(limiter)])
    }

    fn idle_gaps(&self) -> Finding {
        let share = fraction(self.idle_ns, self.elapsed_ns);
        let longest = self.idle.iter().max_by_key(|gap| gap.duration_ns()).expect("there is idle time");
        let ends = self.facts.rows.ends;
        let frame = ends.get(ends.partition_point(|end| end.end_ns <= longest.start_ns.midpoint(longest.end_ns)));
        let median_ns = Distribution::from_iter(self.idle.iter().map(|gap| gap.duration_ns())).percentiles();
        let gaps = median_ns.zip(frame).map(|(gaps, frame)| {
            let (number, median) = (counted(self.idle.len() as u64, "gap", "gaps"), duration(gaps.median_ns));
            format!(
                "{number}, of {median} at the median. The longest is {}, in frame {}.",
                duration(gaps.worst_ns),
                frame.index
            )
        });
        let summary = format!("Idle gaps: no queue has work for {} of {}.", percent(share), self.period);
        let finding = self.finding(FindingKind::IdleGaps, share, summary, vec![gaps, Some(self.meanwhile())]);
        Finding { frames: Vec::from_iter(frame.map(|frame| frame.index)), ..finding }
    }

    /// Threads work side by side, so the shares may add up to more than all.
    fn meanwhile(&self) -> String {
        let activities =
            self.facts.cpu.iter().map(|&(activity, times)| {
                (fraction(times.shared_ns(Times(&self.idle)), self.idle_ns), doing(activity))
            });
        let mut shares: Vec<_> =
            activities.chain([(1.0 - self.idle_share(|_| true), "outside Vulkan".into())]).collect();
        shares.sort_by_key(|&(share, _)| Reverse((share * 1e6) as u64));
        let named = shares.iter().filter(|(share, _)| *share >= WORTH_NAMING);
        let named: Vec<_> = named.map(|(share, what)| format!("{what} ({})", percent(*share))).collect();
        format!("While the GPU was idle, the CPU was {}.", named.join(", "))
    }
}
