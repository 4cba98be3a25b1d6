//! How the time of some ordinary frames divides into the GPU's work and the CPU's waits.

use super::{FEWEST_FRAMES, Facts, Hitches, Unit, doing};
use crate::report::FindingKind;
use crate::sentence::{Sentence, sentence};
use crate::tallies::distribution::Distribution;
use crate::tallies::intervals::{Times, join_overlaps};

use crate::units::{fraction, percent};
use std::cmp::Reverse;
use tickline_capture::model::{CpuActivity, Interval};

const GPU_BOUND_FROM: f64 = 0.85;
/// Where the CPU and the GPU take turns, the GPU sets the pace if it has this much of the time.
const GPU_BOUND_IN_TURNS_FROM: f64 = 0.7;
/// A program that waits for less of the time than this could not go faster with another GPU.
const HARDLY_WAITS_BELOW: f64 = 0.05;
const MOST: f64 = 0.5;
pub const WORTH_NAMING: f64 = 0.05;
/// The steps of a compute program are alike by their definition, so fewer show a pattern.
const FEWEST_ITERATIONS: usize = 2;

/// When the GPU worked and when the program waited, over the whole run.
pub struct Activity {
    busy: Vec<Interval>,
    gpu_waits: Vec<Interval>,
    display_waits: Vec<Interval>,
    all_waits: Vec<Interval>,
}

impl Activity {
    pub fn of(facts: &Facts<'_>) -> Self {
        let calls = facts.calls;
        Self {
            busy: facts.rows.busy(),
            gpu_waits: calls.union(CpuActivity::waits_for_gpu),
            display_waits: calls.union(CpuActivity::waits_for_display),
            all_waits: calls.union(|it| it.waits_for_gpu() || it.waits_for_display()),
        }
    }
}

/// Over ordinary frames: after start-up, wholly timed and no hitches. One loading screen would
/// outweigh them all.
#[derive(Clone, Default)]
pub struct Pace {
    pub elapsed_ns: u64,
    /// When no queue had work running.
    pub idle: Vec<Interval>,
    pub idle_ns: u64,
    /// How much of the busy time is Tickline's own.
    pub own_ns: f64,
    /// How much sooner the program would have been done without Tickline's work on its threads, at most.
    own_cpu_ns: u64,
    /// For how long some thread waited for the GPU or the display, and for how much of the idle time.
    waiting_ns: u64,
    idle_waiting_ns: u64,
    idle_waiting_for_gpu_ns: u64,
    idle_waiting_for_display_ns: u64,
    /// For one phase, the median interval and GPU time as the tables have them.
    pub medians_ns: Option<[u64; 2]>,
    pub has_hitches: bool,
    /// For one phase, whether the GPU's longer frames would not fit in its median interval.
    overruns: bool,
}

impl Pace {
    /// Returns `None` if the phase has too few ordinary frames.
    pub fn of_phase(
        facts: &Facts<'_>,
        activity: &Activity,
        hitches: &Hitches,
        [first, last]: [u64; 2],
    ) -> Option<Self> {
        // Outside this, the GPU may have been at work that the capture does not hold.
        let observed = activity.busy.first()?.hull(*activity.busy.last()?);
        let rows = facts.rows.between(first, last).steady();
        // The uploads of a compute program say nothing of what limits its kernels.
        let has_uploads = facts.terms.are_unlike_submits();
        let ordinary = rows.clone().filter(|(row, _)| {
            row.is_whole() && !hitches.is_long(row.index) && (row.pipelines() != 0 || !has_uploads)
        });
        let mut windows = Vec::from_iter(ordinary.clone().filter_map(|it| it.1.overlap(observed)));
        let fewest = match facts.terms.unit {
            Unit::Iteration => FEWEST_ITERATIONS,
            Unit::Frame | Unit::Submit => FEWEST_FRAMES,
        };
        // Untimed work runs during the frames after its own too, and would pass for idleness.
        if windows.len() < fewest.max(rows.clone().count() / 2) {
            return None;
        }
        join_overlaps(&mut windows);
        let idle = Vec::from_iter(
            windows
                .iter()
                .flat_map(|&it| Times(&activity.busy).gaps(it)),
        );
        let elapsed_ns = Times(&windows).total_ns();
        let idle_ns = Times(&idle).total_ns();
        let (own_ns, gpu_ns) = ordinary.fold((0.0, 0.0), |(own, all), (row, _)| {
            (own + row.own_ns(), all + row.gpu_ns().unwrap_or(0) as f64)
        });
        let interval = Distribution::from_iter(rows.clone().map(|(_, time)| time.duration_ns()));
        let gpu_time = Distribution::from_iter(rows.filter_map(|(row, _)| row.gpu_ns()));
        let medians = interval.percentiles().zip(gpu_time.percentiles());
        let idle_waiting_ns = Times(&activity.all_waits).shared_ns(Times(&idle));
        Some(Self {
            elapsed_ns,
            idle_ns,
            own_cpu_ns: facts
                .own_cpu
                .ns_in(windows.iter().copied())
                .min(idle_ns - idle_waiting_ns),
            own_ns: (elapsed_ns - idle_ns) as f64 * own_ns / gpu_ns.max(1.0),
            waiting_ns: Times(&activity.all_waits).shared_ns(Times(&windows)),
            idle_waiting_ns,
            idle_waiting_for_gpu_ns: Times(&activity.gpu_waits).shared_ns(Times(&idle)),
            idle_waiting_for_display_ns: Times(&activity.display_waits).shared_ns(Times(&idle)),
            idle,
            medians_ns: medians
                .map(|(interval, gpu_time)| [interval.median_ns, gpu_time.median_ns]),
            has_hitches: hitches.has_any_in([first, last]),
            overruns: medians
                .is_some_and(|(interval, gpu_time)| gpu_time.p95_ns > interval.median_ns),
        })
    }

    /// Takes phases in their order.
    pub fn joined<'a>(phases: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for phase in phases {
            all.elapsed_ns += phase.elapsed_ns;
            all.idle.extend(&phase.idle);
            all.idle_ns += phase.idle_ns;
            all.own_ns += phase.own_ns;
            all.own_cpu_ns += phase.own_cpu_ns;
            all.waiting_ns += phase.waiting_ns;
            all.idle_waiting_ns += phase.idle_waiting_ns;
            all.idle_waiting_for_gpu_ns += phase.idle_waiting_for_gpu_ns;
            all.idle_waiting_for_display_ns += phase.idle_waiting_for_display_ns;
            all.has_hitches |= phase.has_hitches;
        }
        all
    }

    pub fn verdict(&self, facts: &Facts<'_>) -> Option<FindingKind> {
        let busy = self.busy();
        // If it is the measuring that keeps the GPU busy, the capture cannot tell what would set
        // the pace otherwise.
        if busy >= GPU_BOUND_FROM {
            let is_bound = self.busy_without_measuring() >= GPU_BOUND_IN_TURNS_FROM;
            return is_bound.then_some(FindingKind::GpuBound);
        }
        let is_held = self.held(facts) >= MOST;
        // A present also blocks for a GPU that is late, and then it is not the display that holds.
        if is_held && self.overruns && self.busy_without_measuring() >= GPU_BOUND_IN_TURNS_FROM {
            return Some(FindingKind::GpuBound);
        }

        if is_held && is_synchronized(facts) {
            return Some(FindingKind::PresentBound);
        }
        let busy_waiting_ns = self.waiting_ns - self.idle_waiting_ns;
        let waits_for_work = fraction(busy_waiting_ns, self.elapsed_ns - self.idle_ns) >= MOST;
        if waits_for_work && self.busy_without_measuring() >= GPU_BOUND_IN_TURNS_FROM {
            return Some(FindingKind::GpuBound);
        }
        if is_held {
            return Some(FindingKind::PresentBound);
        }
        let hardly_waits = fraction(self.waiting_ns, self.elapsed_ns) < HARDLY_WAITS_BELOW;
        let works_while_idle = fraction(self.idle_waiting_for_gpu_ns, self.idle_ns) < MOST;
        // If it is Tickline that keeps the GPU waiting, the program is not to blame.
        let busy = 1.0 - self.programs_idleness();
        // A program that polls a fence waits without a traced call, and then keeps the GPU busy.
        let leaves_gpu_idle = busy < MOST || hardly_waits && busy < GPU_BOUND_IN_TURNS_FROM;
        (leaves_gpu_idle && works_while_idle).then_some(FindingKind::CpuBound)
    }

    pub fn busy(&self) -> f64 {
        1.0 - fraction(self.idle_ns, self.elapsed_ns)
    }

    /// The share of the time for which the GPU would be idle without Tickline's work on the CPU.
    pub fn programs_idleness(&self) -> f64 {
        fraction(
            self.idle_ns - self.own_cpu_ns,
            self.elapsed_ns - self.own_cpu_ns,
        )
    }

    /// Says so if Tickline's work on the CPU is a notable part of the time.
    pub fn own_cpu(&self) -> Option<Sentence> {
        let share =
            Some(fraction(self.own_cpu_ns, self.elapsed_ns)).filter(|&it| it >= WORTH_NAMING)?;
        Some(sentence!(
            "About {} of the time is Tickline's own work on the CPU. Without it the GPU would be busy up to {} of the time.",
            percent(share),
            percent(1.0 - self.programs_idleness())
        ))
    }

    /// Without Tickline's queries the GPU's work shrinks, but the frames shrink only as far as the
    /// CPU was waiting.
    pub fn busy_without_measuring(&self) -> f64 {
        let busy_ns = (self.elapsed_ns - self.idle_ns) as f64 - self.own_ns;
        busy_ns / (self.elapsed_ns as f64 - self.own_ns.min(self.waiting_ns as f64)).max(1.0)
    }

    /// The share of the idle time for which the display held the program back. With a swapchain in
    /// step with the display, that may happen in a fence wait just as well as in a present.
    pub fn held(&self, facts: &Facts<'_>) -> f64 {
        let held_ns = match is_synchronized(facts) {
            true => self.idle_waiting_ns,
            false => self.idle_waiting_for_display_ns,
        };
        fraction(held_ns, self.idle_ns)
    }

    /// The share of the idle time in which the program was in any traced call but a compile.
    pub fn idle_share_in_calls(&self, facts: &Facts<'_>) -> f64 {
        self.idle_share(&facts.calls.union(|it| it != CpuActivity::CreatePipelines))
    }

    fn idle_share(&self, times: &[Interval]) -> f64 {
        fraction(Times(times).shared_ns(Times(&self.idle)), self.idle_ns)
    }

    /// Threads work side by side, so each moment goes to only one call: to the one that covers
    /// most. A compile in the background holds no frame up, and is left out.
    pub fn meanwhile(&self, facts: &Facts<'_>) -> Sentence {
        let own_compiles = facts
            .calls
            .compile_times(|thread| facts.makes_frames(thread));
        let mut calls = facts.calls.times.clone();
        calls.retain(|it| it.0 != CpuActivity::CreatePipelines);
        calls.push((CpuActivity::CreatePipelines, Times(&own_compiles)));
        calls.sort_by_cached_key(|(_, times)| Reverse(times.shared_ns(Times(&self.idle))));
        let mut shares = Vec::new();
        let mut so_far = Vec::new();
        let mut named = 0.0;
        for (activity, times) in calls {
            so_far.extend(times.0);
            join_overlaps(&mut so_far);
            let with_it = self.idle_share(&so_far);
            shares.push((
                with_it - std::mem::replace(&mut named, with_it),
                doing(activity),
            ));
        }
        let own = fraction(self.own_cpu_ns, self.idle_ns).min(1.0 - named);
        shares.push((own, "in Tickline".into()));
        shares.push((1.0 - named - own, "outside Vulkan".into()));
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

pub fn present_mode<'a>(facts: &Facts<'a>) -> Option<&'a str> {
    let mut devices = facts.context.devices.values();
    devices.find_map(|device| Some(&*device.swapchain.as_ref()?.present_mode))
}

fn is_synchronized(facts: &Facts<'_>) -> bool {
    present_mode(facts).is_some_and(|mode| mode.contains("FIFO"))
}
