//! The raw sums that the ledger keeps.

use serde::{Deserialize, Serialize};
use tickline_capture::model::{
    Counter, CounterSet, CounterSums, Reason, Span, Statistics, Submission,
};

/// The raw sums over some calls.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    /// This counts a multi-draw as all the draws that it holds.
    pub draws: u64,
    pub timed_calls: u64,
    /// `--budget` or `--every` passed over these.
    pub skipped_calls: u64,
    pub counted_calls: u64,
    /// In how many frames there were any calls.
    pub frames: u32,
    pub ns: f64,
    /// The parts of that time which are Tickline's queries, and gaps between command buffers.
    pub own_ns: f64,
    pub idle_ns: f64,
    /// These two are of the program's time in each timed call.
    pub squared_ns: f64,
    pub longest_ns: f64,
    /// The sums are in the order of the set's bits, without gaps.
    counter_set: CounterSet,
    counters: [u64; Counter::ALL.len()],
}

impl Tally {
    /// Returns the command's time, and how much of that is Tickline's queries.
    #[inline(always)]
    pub fn add_command(
        &mut self,
        submission: &Submission,
        span: &Span,
    ) -> Result<(f64, f64), Reason> {
        let calls = u64::from(span.count.max(1));
        self.calls += calls;
        self.draws += u64::from(span.held);
        if let Some(statistics) = submission.statistics(span) {
            self.add_statistics(calls, statistics);
        }
        if span.time == Err(Reason::NotSampled) {
            self.skipped_calls += calls;
        }
        // A signed number converts faster.
        let ns = span.time?.duration_ns().cast_signed() as f64;
        let query_ns = submission.own_ns_in(span);
        let own_ns = if query_ns < ns { query_ns } else { ns };
        match calls {
            1 => self.add_time(ns, own_ns),
            _ => self.add_merged_time(calls, ns, own_ns),
        }
        Ok((ns, own_ns))
    }

    /// The time is that of one call.
    #[inline(always)]
    pub fn add_time(&mut self, ns: f64, own_ns: f64) {
        let programs_ns = ns - own_ns;
        self.timed_calls += 1;
        self.ns += ns;
        self.own_ns += own_ns;
        self.squared_ns += programs_ns * programs_ns;
        self.longest_ns = if programs_ns > self.longest_ns {
            programs_ns
        } else {
            self.longest_ns
        };
    }

    /// The time is that of several merged draws, which are taken to be equally long.
    #[cold]
    fn add_merged_time(&mut self, calls: u64, ns: f64, own_ns: f64) {
        let each_ns = (ns - own_ns) / calls as f64;
        self.add(&Self {
            timed_calls: calls,
            ns,
            own_ns,
            squared_ns: each_ns * (ns - own_ns),
            longest_ns: each_ns,
            ..Self::default()
        });
    }

    #[inline(always)]
    pub fn add_statistics(&mut self, calls: u64, statistics: Statistics<'_>) {
        self.counted_calls += calls;
        self.add_counters(statistics);
    }

    #[inline(always)]
    fn add_counters(&mut self, statistics: Statistics<'_>) {
        if self.counter_set.is_empty() {
            self.counter_set = statistics.set;
        } else if self.counter_set != statistics.set {
            return self.add_other_counters(statistics);
        }
        for (sum, &value) in self.counters.iter_mut().zip(statistics.values) {
            *sum = sum.wrapping_add(value);
        }
    }

    #[cold]
    fn add_other_counters(&mut self, statistics: Statistics<'_>) {
        let mut sums = CounterSums::default();
        sums.add(self.counter_sums());
        sums.add(statistics);
        self.counter_set = CounterSet::EMPTY;
        self.counters.fill(0);
        self.add_counters(sums.statistics());
    }

    fn counter_sums(&self) -> Statistics<'_> {
        Statistics {
            set: self.counter_set,
            values: &self.counters,
        }
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.draws += other.draws;
        self.timed_calls += other.timed_calls;
        self.skipped_calls += other.skipped_calls;
        self.counted_calls += other.counted_calls;
        self.frames = self.frames.wrapping_add(other.frames);
        self.ns += other.ns;
        self.own_ns += other.own_ns;
        self.idle_ns += other.idle_ns;
        self.squared_ns += other.squared_ns;
        self.longest_ns = if other.longest_ns > self.longest_ns {
            other.longest_ns
        } else {
            self.longest_ns
        };
        if self.counter_set == other.counter_set {
            for (sum, value) in self.counters.iter_mut().zip(&other.counters) {
                *sum = sum.wrapping_add(*value);
            }
        } else if !other.counter_set.is_empty() {
            self.add_counters(other.counter_sums());
        }
    }

    pub fn programs_ns(&self) -> f64 {
        (self.ns - self.own_ns - self.idle_ns).max(0.0)
    }

    pub fn statistics(&self) -> impl Iterator<Item = (Counter, u64)> + '_ {
        self.counter_sums().iter()
    }

    /// The shader invocations of all stages.
    pub fn invocations(&self) -> f64 {
        let of_shaders = self
            .statistics()
            .filter(|(counter, _)| counter.counts_invocations());
        of_shaders.map(|(_, sum)| sum as f64).sum()
    }
}
