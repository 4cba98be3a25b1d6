//! The Vulkan calls in which the program's threads spent time.

use super::intervals::{IntervalSet, Times, join_overlaps};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::model::{CpuActivity, CpuSpan, Created, Creation, Interval};

const MOST_CALLERS: usize = 4096;
/// A loading screen may create a hundred thousand pipelines, and no hitch is made of the quick
/// ones.
const SHORTEST_COMPILE_NS: u64 = 200_000;
const MOST_COMPILES: usize = 1 << 15;

#[derive(Default)]
pub struct Calls {
    /// This says when any thread was in each kind of call. Recording is left out: a command buffer
    /// that is open tells nothing of what its thread is doing.
    times: BTreeMap<CpuActivity, IntervalSet>,
    callers: FxHashMap<u32, Caller>,
    compiles: Vec<Compile>,
    /// This waits for its span.
    creations: FxHashMap<(u32, u64), Created>,
}

/// A thread that has called Vulkan.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    /// This has a bit for each activity, by its code.
    activities: u32,
    /// This counts its recordings, submits and presents.
    pub frame_calls: u64,
}

pub struct Compile {
    pub thread: u32,
    pub time: Interval,
    pub pipelines: u64,
    /// Format 1.0 does not say which they were.
    pub first: Option<Created>,
}

/// The calls, in order.
pub struct SortedCalls<'a> {
    pub times: Vec<(CpuActivity, Times<'a>)>,
    pub callers: &'a FxHashMap<u32, Caller>,
    /// These are in the order of their ends.
    pub compiles: &'a [Compile],
}

impl Calls {
    pub fn note_creation(&mut self, creation: &Creation) {
        if let Some(first) = creation.pipelines.first()
            && creation.time().duration_ns() >= SHORTEST_COMPILE_NS
            && self.compiles.len() + self.creations.len() < MOST_COMPILES
        {
            self.creations
                .insert((creation.thread, creation.start_ns), first.clone());
        }
    }

    pub fn add(&mut self, span: CpuSpan) {
        use CpuActivity::{CreatePipelines, Present, Record, Submit};
        if span.activity != Record {
            self.times
                .entry(span.activity)
                .or_default()
                .add(span.time());
        }
        if self.callers.len() < MOST_CALLERS || self.callers.contains_key(&span.thread) {
            let caller = self.callers.entry(span.thread).or_default();
            caller.activities |= 1 << span.activity as u8;
            caller.frame_calls += u64::from(matches!(span.activity, Record | Submit | Present));
        }
        if span.activity == CreatePipelines && span.time().duration_ns() >= SHORTEST_COMPILE_NS {
            if self.compiles.len() + 1 >= MOST_COMPILES {
                self.compiles
                    .sort_by_key(|it| (std::cmp::Reverse(it.time.duration_ns()), it.time.start_ns));
                self.compiles.truncate(MOST_COMPILES / 2);
            }
            self.compiles.push(Compile {
                thread: span.thread,
                time: span.time(),
                pipelines: span.subject.max(1),
                first: self.creations.remove(&(span.thread, span.start_ns)),
            });
        }
    }

    pub fn sorted(&mut self) -> SortedCalls<'_> {
        self.compiles.sort_by_key(|it| (it.time.end_ns, it.thread));
        let times = self
            .times
            .iter_mut()
            .map(|(&activity, times)| (activity, times.tidy()));
        SortedCalls {
            times: times.collect(),
            callers: &self.callers,
            compiles: &self.compiles,
        }
    }
}

impl Caller {
    pub fn ever_does(self, activity: CpuActivity) -> bool {
        self.activities & 1 << activity as u8 != 0
    }
}

impl SortedCalls<'_> {
    /// Returns when some thread was at any of those activities.
    pub fn union(&self, counts: impl Fn(CpuActivity) -> bool) -> Vec<Interval> {
        let mut union = Vec::new();
        for (_, times) in self.times.iter().filter(|(activity, _)| counts(*activity)) {
            union.extend(times.0);
            join_overlaps(&mut union);
        }
        union
    }

    /// Returns each pipeline's time in the compiles that lay mostly in those times of the GPU's.
    /// That is the figure which the pipeline has as its `compile_ns`, in any format.
    pub fn compiles_during(&self, busy: Times<'_>) -> BTreeSet<u64> {
        let is_during =
            |it: &&Compile| 2 * Times(&[it.time]).shared_ns(busy) >= it.time.duration_ns();
        self.compiles
            .iter()
            .filter(is_during)
            .map(|it| it.time.duration_ns() / it.pipelines)
            .collect()
    }

    /// Returns the thread that makes that kind of call, if only one does.
    pub fn only_caller(&self, activity: CpuActivity) -> Option<u32> {
        let mut callers = self.callers.iter().filter(|(_, it)| it.ever_does(activity));
        let (&thread, _) = callers.next()?;
        callers.next().is_none().then_some(thread)
    }
}
