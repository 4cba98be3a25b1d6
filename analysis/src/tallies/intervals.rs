//! The times at which something was going on, on any thread or queue.

use tickline_capture::model::Interval;

#[derive(Default)]
pub struct IntervalSet {
    /// In order and apart, once tidied.
    intervals: Vec<Interval>,
    /// It stays out of the list while it may grow, so that tidying does not change what joins it.
    latest: Option<Interval>,
}

impl IntervalSet {
    /// Bridges a gap that is tiny and under 2% of its length. A run of calls then takes one entry,
    /// and two long waits with submits between them stay two.
    pub fn add(&mut self, time: Interval) {
        const LONGEST_BRIDGE_NS: u64 = 2_000;
        let bridge_ns = (time.duration_ns() / 50).min(LONGEST_BRIDGE_NS);
        match &mut self.latest {
            Some(latest)
                if time.start_ns <= latest.end_ns.saturating_add(bridge_ns)
                    && latest.start_ns <= time.end_ns =>
            {
                *latest = latest.hull(time)
            }
            latest => self.intervals.extend(latest.replace(time)),
        }
    }

    pub fn tidy(&mut self) -> Times<'_> {
        self.intervals.extend(self.latest);
        join_overlaps(&mut self.intervals);
        Times(&self.intervals)
    }
}

pub fn join_overlaps(intervals: &mut Vec<Interval>) {
    intervals.sort_unstable_by_key(|time| time.start_ns);
    intervals.dedup_by(|next, kept| {
        (next.start_ns <= kept.end_ns)
            .then(|| *kept = kept.hull(*next))
            .is_some()
    });
}

/// In order and apart.
#[derive(Clone, Copy)]
pub struct Times<'a>(pub &'a [Interval]);

impl Times<'_> {
    /// Returns them whole.
    pub fn overlapping(self, window: Interval) -> impl Iterator<Item = Interval> {
        let from = self
            .0
            .partition_point(|time| time.end_ns <= window.start_ns);
        let later = self.0[from..].iter().copied();
        later.take_while(move |time| time.start_ns < window.end_ns)
    }

    pub fn within(self, window: Interval) -> impl Iterator<Item = Interval> {
        self.overlapping(window)
            .filter_map(move |time| time.overlap(window))
    }

    pub fn covered_ns(self, window: Interval) -> u64 {
        self.within(window).map(Interval::duration_ns).sum()
    }

    /// How much lies in both.
    pub fn shared_ns(self, other: Times<'_>) -> u64 {
        let mut theirs = other.0;
        let start_ns = theirs.first().map_or(0, |it| it.start_ns);
        let mut ours = &self.0[self.0.partition_point(|it| it.end_ns <= start_ns)..];
        let mut shared_ns = 0;
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            shared_ns += a.overlap(*b).map_or(0, Interval::duration_ns);
            if a.end_ns < b.end_ns {
                ours = our_rest
            } else {
                theirs = their_rest
            }
        }
        shared_ns
    }

    pub fn total_ns(self) -> u64 {
        self.0.iter().map(|time| time.duration_ns()).sum()
    }

    pub fn gaps(self, window: Interval) -> impl Iterator<Item = Interval> {
        let end = Interval {
            start_ns: window.end_ns,
            end_ns: window.end_ns,
        };
        let mut start_ns = window.start_ns;
        self.within(window).chain([end]).filter_map(move |time| {
            let gap = Interval {
                start_ns: std::mem::replace(&mut start_ns, time.end_ns),
                end_ns: time.start_ns,
            };
            (gap.start_ns < gap.end_ns).then_some(gap)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(start_ns: u64, end_ns: u64) -> Interval {
        Interval { start_ns, end_ns }
    }

    #[test]
    fn overlaps_count_once() {
        let mut set = IntervalSet::default();
        for t in [
            time(50, 60),
            time(10, 30),
            time(20, 40),
            time(100, 200),
            time(201, 301),
        ] {
            set.add(t);
        }
        let times = set.tidy();
        assert_eq!(times.0, [time(10, 40), time(50, 60), time(100, 301)]);
        assert_eq!(times.covered_ns(time(35, 110)), 25);
        assert_eq!(
            Vec::from_iter(times.gaps(time(0, 70))),
            [time(0, 10), time(40, 50), time(60, 70)]
        );
        assert_eq!(
            times.shared_ns(Times(&[time(0, 15), time(30, 55), time(300, 400)])),
            21
        );
    }
}
