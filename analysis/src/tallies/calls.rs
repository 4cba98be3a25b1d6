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
    /// Each waits for its span.
    creations: FxHashMap<(u32, u64), CreatedPipelines>,
}

/// The `slowest` and the `own_ns` of a [`Compile`].
type CreatedPipelines = (Created, Option<Vec<u64>>);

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
    /// Format 1.0 does not say which they were. Without their own times, this is the first.
    pub slowest: Option<Created>,
    /// The times of its slower pipelines. Before format 1.2, they all share the call's equally.
    own_ns: Option<Vec<u64>>,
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
        if let Some(slowest) = (creation.pipelines.iter().rev()).max_by_key(|it| it.compile_ns)
            && creation.time().duration_ns() >= SHORTEST_COMPILE_NS
            && self.compiles.len() + self.creations.len() < MOST_COMPILES
        {
            let times = creation.pipelines.iter().filter_map(|it| it.compile_ns);
            let own_ns = (times.clone().next().is_some())
                .then(|| times.filter(|&ns| ns >= SHORTEST_COMPILE_NS).collect());
            self.creations.insert(
                (creation.thread, creation.start_ns),
                (slowest.clone(), own_ns),
            );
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
            let (slowest, own_ns) = self.creations.remove(&(span.thread, span.start_ns)).unzip();
            self.compiles.push(Compile {
                thread: span.thread,
                time: span.time(),
                pipelines: span.subject.max(1),
                slowest,
                own_ns: own_ns.flatten(),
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

    pub fn ever_waits_for_gpu(self) -> bool {
        let mut activities = CpuActivity::ALL.iter();
        activities.any(|&it| it.waits_for_gpu() && self.ever_does(it))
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

    /// Returns when any of those threads was in a long creation of pipelines.
    pub fn compile_times(&self, counts: impl Fn(u32) -> bool) -> Vec<Interval> {
        let own = self.compiles.iter().filter(|it| counts(it.thread));
        let mut times = Vec::from_iter(own.map(|it| it.time));
        join_overlaps(&mut times);
        times
    }

    /// Returns each pipeline's time in the compiles that lay mostly in those times of the GPU's.
    /// That is the figure which the pipeline has as its `compile_ns`, in any format.
    pub fn compiles_during(&self, busy: Times<'_>) -> BTreeSet<u64> {
        let is_during =
            |it: &&Compile| 2 * Times(&[it.time]).shared_ns(busy) >= it.time.duration_ns();
        self.compiles
            .iter()
            .filter(is_during)
            .flat_map(|it| {
                let equal_share = || vec![it.time.duration_ns() / it.pipelines];
                it.own_ns.clone().unwrap_or_else(equal_share)
            })
            .collect()
    }

    /// Returns the thread that makes that kind of call, if only one does.
    pub fn only_caller(&self, activity: CpuActivity) -> Option<u32> {
        let mut callers = self.callers.iter().filter(|(_, it)| it.ever_does(activity));
        let (&thread, _) = callers.next()?;
        callers.next().is_none().then_some(thread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compile_during_gpu_work_gives_each_pipeline_s_own_time() {
        let time = Interval {
            start_ns: 0,
            end_ns: 10_000_000,
        };
        let blocked = |own_ns: [Option<u64>; 2]| {
            let mut calls = Calls::default();
            let created = |compile_ns| Created {
                compile_ns,
                ..Created::default()
            };
            calls.note_creation(&Creation {
                end_ns: time.end_ns,
                pipelines: own_ns.map(created).into(),
                ..Creation::default()
            });
            calls.add(CpuSpan {
                thread: 0,
                activity: CpuActivity::CreatePipelines,
                start_ns: time.start_ns,
                end_ns: time.end_ns,
                subject: 2,
            });
            calls.sorted().compiles_during(Times(&[time]))
        };
        assert_eq!(blocked([Some(9_000_000), Some(1_000)]), [9_000_000].into());
        assert_eq!(blocked([None, None]), [5_000_000].into());
    }
}
