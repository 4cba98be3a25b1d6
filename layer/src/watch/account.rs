//! Shares one thread's time out among the states, from one sample of it to the next.

use crate::platform::{Activity, Counters};
use tickline_capture::model::{StateTimes, ThreadState};

/// What is known of the time between two samples, apart from the thread itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Ordinary,
    /// A frame has become late, or a late one has ended. What a thread does now then says nothing
    /// of what it did before.
    EndsAtTransition,
    /// The watcher was held up for long, as when the whole process is stopped.
    Overlong,
}

pub struct Account {
    pub counters: Counters,
    pub activity: Activity,
    /// This is the latest state that it was seen blocked in.
    blocked_in: ThreadState,
    /// While a frame is late, this is what `blocked_in` was before that.
    usually_blocked_in: Option<ThreadState>,
    /// This much of a wait for a core was counted before the kernel had added it.
    queued_ahead_ns: u64,
    /// This much of its running came in a step too large for one sample, and goes to the next.
    ran_over_ns: u64,
}

/// Windows adds to a thread's time in steps of up to this.
const COARSEST_STEP_NS: u64 = 16_000_000;
/// A thread's counters are read a little after the sample's time, and not always equally late.
const READING_SKEW_NS: u64 = 1_000_000;

impl Account {
    pub fn new(counters: Counters, activity: Activity) -> Self {
        Self {
            counters,
            activity,
            blocked_in: Some(activity.state)
                .filter(|it| it.is_blocked())
                .unwrap_or(ThreadState::Unknown),
            usually_blocked_in: None,
            queued_ahead_ns: 0,
            ran_over_ns: 0,
        }
    }

    pub fn begin_stall(&mut self) {
        self.usually_blocked_in.get_or_insert(self.blocked_in);
    }

    /// What a thread was blocked in during a stall is no guess for the ordinary frames after it.
    pub fn end_stall(&mut self) {
        if let Some(usual) = self.usually_blocked_in.take()
            && !self.activity.state.is_blocked()
        {
            self.blocked_in = usual;
        }
    }

    /// Returns what the thread did in the time that has elapsed since the previous sample.
    pub fn advance(
        &mut self,
        elapsed_ns: u64,
        gap: Gap,
        counters: Counters,
        activity: Activity,
    ) -> StateTimes {
        let earlier = std::mem::replace(&mut self.counters, counters);
        let before = std::mem::replace(&mut self.activity, activity).state;
        let now = activity.state;
        let mut times = StateTimes::default();
        let counted_ns =
            counters.ran_ns.saturating_sub(earlier.ran_ns) + std::mem::take(&mut self.ran_over_ns);
        let ran_ns = counted_ns.min(elapsed_ns);
        // Where the system tells the state, a late count is made up for by that.
        if now == ThreadState::Unknown {
            self.ran_over_ns = (counted_ns - ran_ns).min(COARSEST_STEP_NS);
        }
        let mut queued_ns = counters.queued_ns.saturating_sub(earlier.queued_ns);
        let has_had_time_slice = counters.time_slices != earlier.time_slices;
        if has_had_time_slice {
            queued_ns = queued_ns.saturating_sub(std::mem::take(&mut self.queued_ahead_ns));
        }
        times[ThreadState::Running] = ran_ns;
        times[ThreadState::Preempted] = queued_ns.min(elapsed_ns - ran_ns);

        let rest_ns = elapsed_ns - times.total_ns();
        let halves = match (before.is_blocked(), now.is_blocked()) {
            _ if gap == Gap::Overlong && has_had_time_slice => [ThreadState::Unknown; 2],
            // It has not blocked. It is still waiting for a core, or has run all along.
            (false, false) if !has_had_time_slice => {
                let is_queued =
                    ran_ns == 0 && self.queued_ahead_ns > 0 || rest_ns > READING_SKEW_NS;
                self.queued_ahead_ns += if is_queued { rest_ns } else { 0 };
                [if is_queued {
                    ThreadState::Preempted
                } else {
                    ThreadState::Running
                }; 2]
            }
            (false, _) if gap == Gap::EndsAtTransition => [self.blocked_in; 2],
            (false, false) => [self.blocked_in; 2],
            (false, true) => [now; 2],
            (true, true) if gap != Gap::EndsAtTransition => [before, now],
            (true, _) => [before; 2],
        };
        times[halves[0]] += rest_ns / 2;
        times[halves[1]] += rest_ns - rest_ns / 2;
        if now.is_blocked() {
            self.blocked_in = now;
        }
        times
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ThreadState::*;

    /// Each sample comes 10 ms after the one before, with the counters in milliseconds.
    fn times(
        first: ThreadState,
        samples: &[([u64; 3], ThreadState, Gap)],
    ) -> Vec<(ThreadState, u64)> {
        const MS: u64 = 1_000_000;
        let mut account = Account::new(Counters::default(), Activity::of(first));
        let mut all = StateTimes::default();
        for &([ran, queued, time_slices], state, gap) in samples {
            let counters = Counters {
                ran_ns: ran * MS,
                queued_ns: queued * MS,
                time_slices,
            };
            all += account.advance(10 * MS, gap, counters, Activity::of(state));
        }
        all.iter().map(|(state, ns)| (state, ns / MS)).collect()
    }

    #[test]
    fn a_wait_for_a_core_counts_while_it_lasts_and_only_once() {
        let starved = ([0, 0, 0], Running, Gap::Ordinary);
        assert_eq!(
            times(
                Running,
                &[starved, starved, ([2, 23, 1], Waiting, Gap::Ordinary)]
            ),
            [(Running, 2), (Preempted, 23), (Waiting, 5)]
        );
    }

    #[test]
    fn a_coarse_clock_loses_none_of_the_running() {
        let samples = [16, 16, 32, 48, 48].map(|ran| ([ran, 0, 0], Unknown, Gap::Ordinary));
        assert_eq!(times(Unknown, &samples)[0], (Running, 46));
    }

    #[test]
    fn the_sleep_that_makes_a_frame_late_is_no_habit() {
        let falls_asleep = |gap| times(Waiting, &[([2, 0, 3], Sleeping, gap)]);
        assert_eq!(
            falls_asleep(Gap::Ordinary),
            [(Running, 2), (Sleeping, 4), (Waiting, 4)]
        );
        assert_eq!(
            falls_asleep(Gap::EndsAtTransition),
            [(Running, 2), (Waiting, 8)]
        );
        assert_eq!(falls_asleep(Gap::Overlong), [(Running, 2), (Unknown, 8)]);
    }
}
