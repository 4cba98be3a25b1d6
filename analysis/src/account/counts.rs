//! Gives each pipeline what its shaders did: in its counted calls, and so in a usual frame.

use super::Classification;
use crate::FrameRange;
use crate::bounds::{self, Call, Workgroup};
use crate::driver_figures::Figures;
use crate::report::{AccountReport, By, CountsReport, PipelineReport, SizeReport};
use crate::shader_work::ShaderWork;
use crate::tallies::counts::{Counts, PipelineCounts, Size, Stretch};
use std::collections::BTreeMap;
use tickline_capture::model::Peaks;
use tickline_capture::read::Context;

/// A counted frame is not ordinary, and nor are the few after it. It belongs to the usual ones if it is
/// at most this far from them.
const FRAMES_BESIDE_USUAL: u64 = 8;

pub struct CountsAccount<'a> {
    pub counts: &'a Counts,
    pub context: &'a Context,
    pub classification: &'a Classification,
    pub range: Option<FrameRange>,
    pub account: &'a AccountReport,
    pub by: By,
}

/// The calls of one size in one row.
struct OneSize {
    size: Size,
    /// This is how many a usual frame has, or the whole run where there is none.
    usual_calls: f64,
    /// These are the frames whose counts and whose times stand for the usual one best.
    counted: Stretch,
    timed: Stretch,
}

impl OneSize {
    fn work_of_a_call(&self) -> ShaderWork {
        self.counted
            .work
            .times(1.0 / self.counted.counted_calls as f64)
    }

    fn call_ns(&self) -> Option<f64> {
        (self.timed.timed_calls > 0).then(|| self.timed.ns / self.timed.timed_calls as f64)
    }
}

fn sum<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> Stretch {
    let mut sum = Stretch::default();
    stretches.into_iter().for_each(|it| sum.add(it));
    sum
}

fn groups(size: Size) -> Option<f64> {
    Some(size?.map(f64::from).iter().product())
}

impl CountsAccount<'_> {
    pub fn complete(&self, row: &mut PipelineReport) {
        let is_member = |it: &&PipelineCounts| it.id == row.id || row.ids.contains(&it.id);
        let members = Vec::from_iter(self.counts.pipelines.iter().filter(is_member));
        let stretches = self.stretches_by_size(row, &members);
        let all = sum(stretches.values().flatten().copied());
        if all.counted_calls == 0 {
            row.not_counted_because = Some(self.why_not_counted(row));
            return;
        }
        let (mut sizes, mut uncounted): (Vec<_>, Vec<_>) = stretches
            .iter()
            .map(|(&size, all)| self.one_size(size, all))
            .partition(|it| it.counted.counted_calls > 0);
        let is_estimated = uncounted.iter().any(|it| it.usual_calls > 0.0);
        if let Some(at) = uncounted
            .iter()
            .position(|it| it.size.is_none() && it.usual_calls > 0.0)
        {
            share_out(uncounted.remove(at).usual_calls, &mut sizes);
        }
        let weight = |it: &OneSize| {
            (
                it.usual_calls * it.call_ns().unwrap_or(0.0),
                it.usual_calls * it.work_of_a_call().operations(),
                it.counted.work.operations(),
            )
        };
        sizes.sort_by(|one, other| {
            weight(other)
                .partial_cmp(&weight(one))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        let mut usual: ShaderWork = sizes
            .iter()
            .map(|it| it.work_of_a_call().times(it.usual_calls))
            .sum();
        usual += uncounted.iter().map(|it| estimate(it, &sizes)).sum();

        let stages = || members.iter().flat_map(|it| &it.stages);
        let subgroup_size = stages().find_map(|it| it.subgroup_size);
        let workgroup = row.workgroup_size.filter(|_| row.kind == "compute");
        let workgroup = workgroup.map(|size| Workgroup {
            invocations: size.map(f64::from).iter().product(),
            subgroup_size,
        });
        let call = |it: &OneSize| Call {
            work: it.work_of_a_call(),
            ns: it.call_ns(),
            bound_bytes: Some(it.counted.bound_bytes / it.counted.counted_calls as f64)
                .filter(|it| it.is_finite()),
            far_bytes: it.counted.far_bytes / it.counted.counted_calls as f64,
            workgroup,
        };
        let peaks = members
            .iter()
            .find_map(|it| self.context.peaks.get(&it.device));
        let reports = Vec::from_iter(sizes.iter().map(|it| size_report(it, &call(it), peaks)));
        let mut remarks = bounds::remarks(&call(&sizes[0]), reports[0].bound);
        if row
            .shader_statistics
            .values()
            .any(|it| Figures(it).spills().is_some())
        {
            remarks.push("The driver spills some of its registers to memory, and the counts leave that traffic out.".into());
        }
        let has_usual_frame = self.account.usual_count > 0;
        row.per_frame_flops = has_usual_frame.then_some(usual.flops);
        row.per_frame_bytes = has_usual_frame.then_some(usual.bytes());
        row.bound = Some(reports[0].bound);
        let whole = |sum: f64| sum.round() as u64;
        row.counts = Some(CountsReport {
            calls: all.counted_calls,
            invocations: whole(all.work.invocations),
            flops: whole(all.work.flops),
            integer_ops: whole(all.work.integer_ops),
            bytes_loaded: whole(all.work.bytes_loaded),
            bytes_stored: whole(all.work.bytes_stored),
            shared_bytes: whole(all.work.shared_bytes),
            samples: whole(all.work.samples),
            atomics: whole(all.work.atomics()),
            active_lanes: all.work.active_lanes(),
            subgroup_size,
            is_before_tests: stages().any(|it| it.is_before_tests),
            usual,
            is_estimated,
            sizes: reports,
            remarks,
        });
    }

    /// The layer counts a pipeline's first sizes one by one, and all further ones together.
    fn stretches_by_size<'c>(
        &self,
        row: &PipelineReport,
        members: &[&'c PipelineCounts],
    ) -> BTreeMap<Size, Vec<&'c Stretch>> {
        let mut by_size = BTreeMap::<Size, Vec<&Stretch>>::new();
        for pipeline in members {
            let is_counted = |size: &Size| {
                pipeline
                    .sizes
                    .get(size)
                    .is_some_and(|all| all.iter().any(|it| it.counted_calls > 0))
            };
            for (size, stretches) in &pipeline.sizes {
                // By size, no row has all that such counts are of.
                if self.by == By::Size && (size.is_none() || *size != row.size) {
                    continue;
                }
                let is_among_others = self.by != By::Size && !is_counted(size) && is_counted(&None);
                by_size
                    .entry(size.filter(|_| !is_among_others))
                    .or_default()
                    .extend(stretches);
            }
        }
        by_size
    }

    fn one_size(&self, size: Size, stretches: &[&Stretch]) -> OneSize {
        let is_near_usual = |frame: u64| {
            self.account.usual_frames.is_some_and(|[first, last]| {
                (first.saturating_sub(FRAMES_BESIDE_USUAL).max(1)
                    ..=last.saturating_add(FRAMES_BESIDE_USUAL))
                    .contains(&frame)
            })
        };
        let of_frames = |is_wanted: &dyn Fn(u64) -> bool| {
            sum(stretches.iter().copied().filter(|it| is_wanted(it.frame)))
        };
        let best_first = [
            of_frames(&|frame| self.classification.is_steady(frame, self.range)),
            of_frames(&is_near_usual),
            of_frames(&|frame| frame > 0),
            of_frames(&|_| true),
        ];
        let [steady, .., all] = best_first;
        let best = |has_some: fn(&Stretch) -> bool| {
            best_first.into_iter().find(has_some).unwrap_or_default()
        };
        OneSize {
            size,
            usual_calls: match self.account.usual_count {
                0 => all.calls as f64,
                frames => steady.calls as f64 / frames as f64,
            },
            counted: best(|it| it.counted_calls > 0),
            timed: best(|it| it.timed_calls > 0),
        }
    }

    fn why_not_counted(&self, row: &PipelineReport) -> String {
        let obstacles = self
            .context
            .pipelines()
            .filter(|it| it.id == row.id)
            .filter_map(|it| it.twin_obstacle);
        let has_counts_elsewhere = self.counts.prices.keys().any(|(id, _)| *id == row.id);
        match obstacles.min() {
            _ if has_counts_elsewhere && self.by == By::Size => {
                "its calls were not counted by this size".into()
            }
            _ if has_counts_elsewhere => "its counted calls lie in other frames".into(),
            Some(obstacle) if obstacle.is_of_sampling() => {
                format!("{}; --counts=all counts it", obstacle.explanation())
            }
            Some(obstacle) => obstacle.explanation().into(),
            None if self.context.process.settings.counts_all() => {
                "its command buffers were recorded before the capture started".into()
            }
            None => "it ran in too few frames to be both timed and counted; --counts=all counts it"
                .into(),
        }
    }
}

/// A call that `--budget` or `--every` skipped has no size. A counted frame has all its calls with their
/// sizes, and so tells how often each occurs.
fn share_out(skipped_calls: f64, sizes: &mut [OneSize]) {
    let usual_calls = skipped_calls + sizes.iter().map(|it| it.usual_calls).sum::<f64>();
    let counted_calls = sum(sizes.iter().map(|it| &it.counted)).counted_calls;
    for size in sizes {
        size.usual_calls = usual_calls * size.counted.counted_calls as f64 / counted_calls as f64;
    }
}

/// A size that was never counted is taken to do the same in each workgroup as the nearest one that was.
fn estimate(uncounted: &OneSize, counted: &[OneSize]) -> ShaderWork {
    let factor = |it: &OneSize| {
        groups(uncounted.size)
            .zip(groups(it.size))
            .map_or(1.0, |(own, its)| own / its.max(1.0))
    };
    let nearest = counted
        .iter()
        .min_by(|one, other| factor(one).ln().abs().total_cmp(&factor(other).ln().abs()));
    nearest.map_or_else(ShaderWork::default, |it| {
        it.work_of_a_call()
            .times(factor(it) * uncounted.usual_calls)
    })
}

fn size_report(size: &OneSize, call: &Call, peaks: Option<&Peaks>) -> SizeReport {
    let work = &call.work;
    let ratio = |amount: f64, of: Option<f64>| Some(amount / of?).filter(|it| it.is_finite());
    let seconds = call.ns.map(|ns| ns / 1e9);
    let verdict = bounds::judge(call, peaks);
    SizeReport {
        groups: size.size,
        counted_calls: size.counted.counted_calls,
        call_ns: call.ns,
        flops: work.flops,
        bytes: work.needed_bytes(),
        bound_bytes: call.bound_bytes,
        flops_per_second: ratio(work.flops, seconds),
        bytes_per_second: ratio(work.needed_bytes(), seconds),
        flops_per_byte: ratio(work.flops, Some(work.needed_bytes())),
        active_lanes: work.active_lanes(),
        bound: verdict.bound,
        share_of_limit: verdict.share_of_limit,
        explanation: verdict.explanation,
    }
}
