//! What each row of a table cost in each of the first frames.
//!
//! Where a compute program's iterations begin is known only at the end. This is enough to take the
//! work before them out of the totals, without a second pass and in bounded memory.

use crate::report::{Cost, Stage, StageCost, StageReport};
use crate::units::fraction;
use std::collections::BTreeMap;
use tickline_capture::model::Span;

const MOST_ENTRIES: usize = 1 << 15;

#[derive(Default)]
pub struct EarlyLog {
    entries: Vec<Entry>,
    /// This has the index of each row's latest entry.
    latest: Vec<u32>,
    /// It lacks work of this frame and of all later ones.
    incomplete_from: Option<u64>,
}

struct Entry {
    frame: u64,
    row: u32,
    sums: Sums,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    calls: u64,
    timed_calls: u64,
    ns: u64,
}

impl EarlyLog {
    #[inline]
    pub fn add(&mut self, frame: u64, row: u32, span: &Span) {
        if self.incomplete_from.is_none() {
            self.add_while_open(frame, row, span);
        }
    }

    #[inline(never)]
    fn add_while_open(&mut self, frame: u64, row: u32, span: &Span) {
        if self.latest.len() <= row as usize {
            self.latest.resize(row as usize + 1, u32::MAX);
        }
        let latest = &mut self.latest[row as usize];
        if self
            .entries
            .get(*latest as usize)
            .is_none_or(|entry| entry.frame != frame)
        {
            if self.entries.len() == MOST_ENTRIES {
                self.incomplete_from = Some(frame);
                return;
            }
            *latest = self.entries.len() as u32;
            self.entries.push(Entry {
                frame,
                row,
                sums: Sums::default(),
            });
        }
        let calls = u64::from(span.count.max(1));
        self.entries[*latest as usize].sums.add(Sums {
            calls,
            timed_calls: span.time.map_or(0, |_| calls),
            ns: span.time.map_or(0, |time| time.duration_ns()),
        });
    }

    /// A program that presents has no iterations.
    pub fn abandon(&mut self) {
        *self = Self {
            incomplete_from: Some(0),
            ..Self::default()
        };
    }

    /// `costs` are in the order of the rows. The iterations get what is left of each total, which
    /// in a long run takes in the work after them too.
    pub fn share_out<'a>(&self, stages: &[StageReport], costs: impl Iterator<Item = &'a mut Cost>) {
        let is_held = |it: &&StageReport| self.incomplete_from.is_none_or(|from| it.last < from);
        let mut before = stages.iter().take_while(|it| it.stage < Stage::Iterations);
        if stages.is_empty() || !before.all(|it| is_held(&it)) {
            return;
        }
        let others = Vec::from_iter(
            stages
                .iter()
                .filter(is_held)
                .filter(|it| it.stage != Stage::Iterations),
        );
        let mut sums = BTreeMap::<u32, BTreeMap<Stage, Sums>>::new();
        for entry in &self.entries {
            if let Some(it) = others
                .iter()
                .find(|it| (it.first..=it.last).contains(&entry.frame))
            {
                sums.entry(entry.row)
                    .or_default()
                    .entry(it.stage)
                    .or_default()
                    .add(entry.sums);
            }
        }
        for (row, cost) in (0..).zip(costs) {
            share_out_one(cost, sums.remove(&row).unwrap_or_default());
        }
    }
}

fn share_out_one(cost: &mut Cost, mut stages: BTreeMap<Stage, Sums>) {
    let mut rest = Sums {
        calls: cost.calls,
        timed_calls: cost.timed_calls,
        ns: cost.total_ns.unwrap_or(0),
    };
    stages.values().for_each(|&sums| rest.subtract(sums));
    stages.insert(Stage::Iterations, rest);
    stages.retain(|_, sums| sums.calls > 0);
    if let Some((ns, earliest)) = cost.slow_first_call_ns.zip(stages.values_mut().next()) {
        earliest.subtract(Sums {
            calls: 0,
            timed_calls: 1,
            ns,
        });
    }
    let of_stage = |(
        stage,
        Sums {
            calls,
            timed_calls,
            ns,
        },
    )| {
        let total_ns = (timed_calls > 0).then(|| (ns as f64 * fraction(calls, timed_calls)) as u64);
        (stage, StageCost { calls, total_ns })
    };
    cost.by_stage = stages.into_iter().map(of_stage).collect();
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.timed_calls += other.timed_calls;
        self.ns = self.ns.saturating_add(other.ns);
    }

    fn subtract(&mut self, other: Self) {
        self.calls = self.calls.saturating_sub(other.calls);
        self.timed_calls = self.timed_calls.saturating_sub(other.timed_calls);
        self.ns = self.ns.saturating_sub(other.ns);
    }
}
