//! Decides when to sample the threads, and does so. It reads no clock, so tests can make time up.

use super::account::Gap;
use super::budget::CpuBudget;
use super::deadline::CurrentFrame;
use super::stacks::{DRAIN_PERIOD_NS, Stacks};
use super::thread_table::{MOST_THREADS, ThreadTable};
use super::window::Window;
use crate::platform::{FoundModule, ThreadSource};
use tickline_capture::model::{StackTime, Watch};

const MS: u64 = 1_000_000;
/// Ordinary samples come this far apart on average, but at random, so that they keep step with no
/// rhythm of the program's.
const ORDINARY_GAP_NS: u64 = 120 * MS;
const SHORTEST_GAP_NS: u64 = 2 * MS;
/// The samples of a late frame are this part of its age apart.
const AGE_PER_GAP: u64 = 8;
const WINDOW_NS: u64 = 500 * MS;
const LISTING_GAP_NS: u64 = 10 * MS;

/// Something that goes into the capture.
pub enum Observed {
    Name(u32, Vec<u8>),
    Module(FoundModule),
    Watch(Watch),
    LostStackSamples(u64),
    Notice(String),
}

/// Where the samples go.
pub trait Output {
    fn add(&self, observed: Observed);

    /// Another thread takes the window when the watching ends.
    fn change_window<T>(&self, change: impl FnOnce(&mut Window) -> T) -> T;
}

pub struct Sampler<'a, S: ThreadSource, O> {
    output: &'a O,
    threads: ThreadTable<S>,
    stacks: Option<Stacks>,
    budget: CpuBudget,
    /// The frame that was late at the latest sample.
    pub late_frame: Option<u64>,
    sampled_ns: u64,
    next_sample_ns: u64,
    listed_ns: u64,
}

impl<'a, S: ThreadSource, O: Output> Sampler<'a, S, O> {
    pub fn new(output: &'a O, source: S, stacks: Option<Stacks>, now_ns: u64) -> Self {
        let mut threads = ThreadTable::new(source);
        threads.add_new_threads(now_ns);
        output.change_window(|window| *window = Window::new(now_ns, None));
        Self {
            output,
            // Opening hundreds of threads is not charged, or the first stalls would be missed.
            budget: CpuBudget::new(stacks.is_some(), threads.source.own_time_ns()),
            threads,
            stacks,
            late_frame: None,
            sampled_ns: now_ns,
            next_sample_ns: now_ns + LISTING_GAP_NS,
            listed_ns: now_ns,
        }
    }

    /// Does what is due, and returns when to call it next. While a frame is late, it must also be
    /// called as soon as that has ended.
    pub fn step(&mut self, now_ns: u64, frame: CurrentFrame) -> u64 {
        // Deep in debt, it attends only to long stalls.
        let deadline_ns =
            frame.deadline_ns + u64::from(self.budget.is_exhausted()) * ORDINARY_GAP_NS;
        let is_late = now_ns >= deadline_ns || self.late_frame == Some(frame.index);
        let late_frame = is_late.then_some(frame.index);
        if let Some(stacks) = &mut self.stacks {
            let (samples, lost) = stacks.of_running();
            self.add_stacks(samples, lost);
        }
        if late_frame != self.late_frame || now_ns >= self.next_sample_ns {
            self.sample(now_ns, late_frame);
            self.next_sample_ns = now_ns + self.gap_ns(now_ns, frame);
        }

        let has_rings = self.stacks.as_ref().is_some_and(Stacks::is_sampling);
        let other_times = [
            (!is_late).then_some(deadline_ns),
            has_rings.then_some(now_ns + DRAIN_PERIOD_NS),
        ];
        (other_times.into_iter().flatten()).fold(self.next_sample_ns, u64::min)
    }

    fn gap_ns(&self, now_ns: u64, frame: CurrentFrame) -> u64 {
        // Start-up is always late, and is never a hitch.
        if self.late_frame.is_none_or(|index| index == 0) || self.budget.is_exhausted() {
            let chance = xxhash_rust::xxh3::xxh3_64(&now_ns.to_ne_bytes()) % ORDINARY_GAP_NS;
            return ORDINARY_GAP_NS / 2 + chance + self.budget.repayment_ns().min(WINDOW_NS);
        }
        let age_ns = now_ns.saturating_sub(frame.start_ns);
        let wanted_ns = (age_ns / AGE_PER_GAP).clamp(SHORTEST_GAP_NS, ORDINARY_GAP_NS);
        wanted_ns.max(self.budget.affordable_gap_ns().min(ORDINARY_GAP_NS))
    }

    fn sample(&mut self, now_ns: u64, late_frame: Option<u64>) {
        let is_transition = late_frame != std::mem::replace(&mut self.late_frame, late_frame);
        let gap = match is_transition {
            _ if now_ns > self.next_sample_ns + ORDINARY_GAP_NS => Gap::Overlong,
            true => Gap::EndsAtTransition,
            false => Gap::Ordinary,
        };
        let elapsed_ns = now_ns - std::mem::replace(&mut self.sampled_ns, now_ns);
        let times = self
            .threads
            .sample(now_ns, elapsed_ns, gap, late_frame.is_some());
        self.list_threads(now_ns);
        if let Some(stacks) = &mut self.stacks {
            if let Some(notice) = stacks.sample_the_busy(&self.threads, &times, now_ns) {
                self.output.add(Observed::Notice(notice));
            }
            if late_frame.is_some() && !is_transition {
                let blocked = stacks.of_blocked(&self.threads, &times);
                self.add_stacks(blocked, 0);
            }
        }

        let watch = self.output.change_window(|window| {
            window.add_times(&times, now_ns);
            let is_due = is_transition || window.time.duration_ns() >= WINDOW_NS;
            let watch = is_due.then(|| window.take()).flatten();
            window.late_frame = late_frame;
            watch
        });
        if let Some(watch) = watch {
            self.output.add(Observed::Watch(watch));
        }
        (self.budget).charge(elapsed_ns, self.threads.source.own_time_ns());
    }

    /// Names go into the capture ahead of the window that refers to them.
    fn list_threads(&mut self, now_ns: u64) {
        if now_ns >= self.listed_ns + LISTING_GAP_NS {
            self.threads.add_new_threads(now_ns);
            self.listed_ns = now_ns;
        }
        for (id, name) in self.threads.new_names.drain(..) {
            self.output.add(Observed::Name(id, name));
        }
        if self.threads.take_first_overflow() {
            self.output.add(Observed::Notice(format!(
                "Only {MOST_THREADS} of the program's threads were watched at a time."
            )));
        }
    }

    /// Modules go into the capture ahead of the stacks that lead through them.
    fn add_stacks(&mut self, stacks: Vec<StackTime>, lost: u64) {
        let unwinder = self.stacks.iter_mut().map(|stacks| &mut stacks.unwinder);
        for module in unwinder.flat_map(|unwinder| unwinder.new_modules.drain(..)) {
            self.output.add(Observed::Module(module));
        }
        let lost = lost + (self.output).change_window(|window| window.add_stacks(stacks));
        if lost > 0 {
            self.output.add(Observed::LostStackSamples(lost));
        }
    }
}
